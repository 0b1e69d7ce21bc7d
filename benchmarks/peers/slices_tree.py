"""Weak slices of a million rows, against one greedy tree. Ours is the whole diagnosis."""

from benchmarks.common import peer_columns

PEER = ["erroranalysis==0.5.5", "shap"]
GOALS = {"slices, 1M rows": 2}


def frame():
    import pandas as pd

    return pd.DataFrame(peer_columns(1_000_000))


def ours(case):
    import errorladder as el

    table = frame()
    return lambda: el.diagnose(table).slices


def peer(case):
    from erroranalysis._internal.error_analyzer import PredictionsAnalyzer

    table = frame()
    inputs = [name for name in table if name[0] in "xc"]
    categories = [name for name in inputs if name[0] == "c"]

    def tree():
        analyzer = PredictionsAnalyzer(
            table["prediction"].to_numpy(),
            table[inputs],
            table["label"].to_numpy(),
            inputs,
            categories,
            model_task="classification",
        )
        return analyzer.compute_error_tree(inputs, None, None)

    return tree

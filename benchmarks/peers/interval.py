"""A metric's interval on 100,000 rows, beside SciPy's bootstrap of scikit-learn's metric."""

from benchmarks.common import peer_columns

PEER = ["scipy", "scikit-learn"]
GOALS = {"macro_f1": 100, "roc_auc": 50}
ROWS = 100_000


def ours(case):
    import polars as pl

    import errorladder as el

    frame = pl.DataFrame(peer_columns(ROWS))
    return lambda: el.evaluate(frame, metric=case)


def peer(case):
    from functools import partial

    from scipy.stats import bootstrap
    from sklearn.metrics import f1_score, roc_auc_score

    columns = peer_columns(ROWS)
    metric, output = {
        "macro_f1": (partial(f1_score, average="macro"), "prediction"),
        "roc_auc": (roc_auc_score, "p_1"),
    }[case]
    return lambda: bootstrap(
        (columns["label"], columns[output]),
        metric,
        paired=True,
        vectorized=False,
        n_resamples=1000,
        batch=10,
        method="percentile",
    )

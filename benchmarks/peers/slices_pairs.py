"""Weak slices over all pairs of conditions. Ours is the whole diagnosis."""

import numpy as np

from benchmarks.common import peer_columns

PEER = ["sliceline==0.3.0", "pandas"]
GOALS = {"slices over pairs, 100k rows": 30}


def frame():
    import pandas as pd

    return pd.DataFrame(peer_columns(100_000))


def ours(case):
    import errorladder as el

    table = frame()
    return lambda: el.diagnose(table).slices


def peer(case):
    import pandas as pd
    from sliceline.slicefinder import Slicefinder

    table = frame()
    mistakes = (table["label"] != table["prediction"]).to_numpy(float)
    # It takes only whole-number codes. Making them is left out of its time.
    numbers = [pd.qcut(table[name], 10, labels=False) for name in table if name[0] == "x"]
    levels = [pd.factorize(table[name])[0] for name in table if name[0] == "c"]
    codes = np.column_stack(numbers + levels)
    return lambda: Slicefinder(alpha=0.95, k=5, max_l=2, verbose=False).fit(codes, mistakes)

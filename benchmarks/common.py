"""What the benchmarks share. Run each from the checkout as `python -m benchmarks.NAME`."""

import os
from pathlib import Path

import numpy as np

# The public data sets that docs/measured/README.md lists.
DATA = Path(os.environ.get("ERRORLADDER_DATA", Path(__file__).parents[2] / "shared" / "data"))


def peer_columns(rows, seed=0):
    """12 numeric and 8 categorical inputs, a binary label, predictions and probabilities."""
    rng = np.random.default_rng(seed)
    numbers = {f"x{i}": rng.normal(size=rows) for i in range(12)}
    codes = {f"c{i}": rng.integers(3 + 2 * i, size=rows) for i in range(8)}
    logit = 2 * numbers["x0"] - 1.5 * numbers["x1"] + (codes["c0"] == 1)
    p_1 = 1 / (1 + np.exp(-logit - rng.normal(scale=0.5, size=rows)))
    names = np.array([f"level_{code}" for code in range(20)], dtype=object)
    return {
        **numbers,
        **{name: names[values] for name, values in codes.items()},
        "label": (rng.random(rows) < 1 / (1 + np.exp(-logit))).astype(np.int64),
        "prediction": (p_1 > 0.5).astype(np.int64),
        "p_0": 1 - p_1,
        "p_1": p_1,
    }

"""How often a healthy model is told that a gap is present, or gets any false finding or slice.

python -m benchmarks.ladder [RUNS]
"""

import sys

import numpy as np
import polars as pl

import errorladder as el

SETS = ["train", "train_dev", "dev", "test"]
CASES = {
    "50 rows a set": {"rows": 50},
    "500 rows": {"rows": 500},
    "10,000 rows": {"rows": 10_000},
    "500 rows, no errors": {"rows": 500, "error": 0},
    "2,000 rows, 2% positives (F1)": {"rows": 2000, "positives": 0.02, "error": 0.01},
    "500 rows, weighted": {"rows": 500, "weight": "w"},
    "500 rows, 6 groups a set": {"rows": 500, "groups": 6},
    "2,000 rows, 40 groups a set": {"rows": 2000, "groups": 40},
    "500 rows, regression (RMSE)": {"rows": 500, "regression": True},
}


def healthy(rng, rows, error=0.1, positives=0.5, groups=None, weight=None, regression=False):
    """A model that is at the floor on every set, and that floor."""
    total, sets = 4 * rows, np.repeat(np.arange(4), rows)
    columns = {f"x{i}": rng.normal(size=total) for i in range(6)}
    columns |= {"c": rng.choice([*"abcde"], total), "split": np.array(SETS)[sets]}
    options, rates = {"floor": error}, error
    if groups:
        columns["g"] = sets * groups + rng.integers(groups, size=total)
        rates, options["group"] = rng.beta(3, 27, 4 * groups)[columns["g"]], "g"
    if weight:
        columns["w"], options["weight"] = rng.lognormal(size=total), weight
    if regression:
        label = rng.normal(0, 3, total)
        prediction, options["floor"] = label + rng.normal(size=total), 1.0
    else:
        label = (rng.random(total) < positives).astype(int)
        prediction = label ^ (rng.random(total) < rates)
    if positives < 0.5:
        options |= {"metric": "f1", "floor": error / (2 * positives * (1 - error) + error)}
    return pl.DataFrame(columns | {"label": label, "prediction": prediction}), options


def main(runs):
    print("| healthy model | false `present` | any false finding, slice or cause |\n|---|---|---|")
    for name, case in CASES.items():
        gaps = alarms = 0
        for seed in range(runs):
            table, options = healthy(np.random.default_rng(seed), **case)
            found = el.diagnose(table, open_test=True, **options)
            gaps += found.focus is not None
            # That a set is small is true, and no false alarm.
            false = [f for f in found.findings if not f.code.startswith("small_")]
            alarms += bool(false or found.slices or found.mismatch.causes)
        print(f"| {name} | {gaps / runs:.1%} | {alarms / runs:.1%} |", flush=True)


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 400)

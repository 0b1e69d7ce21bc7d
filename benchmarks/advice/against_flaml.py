"""`improve` from a stump, with half of FLAML's time: `python -m benchmarks.advice.against_flaml`.

Both get the same train and dev rows and one core, and are scored on the same test rows. An
optional argument sets FLAML's seconds for each table.
"""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

import errorladder as el
from benchmarks.advice.clock import use_one_core_and_its_clock
from benchmarks.advice.tables import SOURCES, table
from benchmarks.advice.truth import loss
from benchmarks.peers.run import peer_python

PEER = ("flaml==2.8.0", "lightgbm", "xgboost-cpu", "scikit-learn", "pandas", "pyarrow")
MOST_ROWS = 16_000


def split_rows(name):
    rows = table(name).drop("target")
    rows = rows.sample(min(len(rows), MOST_ROWS), shuffle=True, seed=0)
    sets = np.array(["train"] * 5 + ["dev"] * 2 + ["test"] * 3)
    return rows.with_columns(split=sets[np.arange(len(rows)) % 10])


def theirs(rows, metric, seconds):
    with tempfile.TemporaryDirectory() as folder:
        rows.write_parquet(file := Path(folder) / "rows.parquet")
        script = Path(__file__).with_name("flaml_side.py")
        command = [peer_python(PEER), script, file, metric, str(seconds)]
        done = subprocess.run(command, cwd=folder, stdout=subprocess.PIPE, check=True)
    return json.loads(done.stdout.splitlines()[-1])


def ours(rows, metric, seconds):
    regression = metric == "rmse"
    stump = (DecisionTreeRegressor if regression else DecisionTreeClassifier)(max_depth=1)
    task, start = "regression" if regression else "classification", time.process_time()
    improved = el.improve(stump, rows, metric=metric, task=task, budget=seconds, cache=False)
    took = time.process_time() - start
    return took, improved.model.predict(rows.filter(split="test").drop("label", "split"))


def main(seconds=20.0):
    use_one_core_and_its_clock()
    print("| table | FLAML | its time (best found at) | improve | its time | reached |")
    print("|---" * 6 + "|")
    for name, source in SOURCES.items():
        rows, metric = split_rows(name), source.metrics[0]
        labels = rows.filter(split="test")["label"].to_numpy()
        their_time, found_at, their_answers = theirs(rows, metric, seconds)
        our_time, our_answers = ours(rows, metric, seconds / 2)
        their_loss, our_loss = (loss(metric, labels, a) for a in (their_answers, our_answers))
        reached = our_loss <= their_loss and our_time <= their_time / 2
        print(
            f"| {name}{' (held out)' * source.held_out} | {their_loss:.4f} "
            f"| {their_time:.0f} s ({found_at:.0f} s) | {our_loss:.4f} | {our_time:.1f} s "
            f"| {'yes' if reached else 'no'} |",
            flush=True,
        )


if __name__ == "__main__":
    main(*map(float, sys.argv[1:]))

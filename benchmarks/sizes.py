"""Time each job on a table, through the library and the command, at several sizes and shapes.

python -m benchmarks.sizes [SHAPE ...]
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl

import errorladder as el
from benchmarks.common import peer_columns

SHAPES = {
    "1k": {"rows": 1000},
    "100k": {"rows": 100_000},
    "10M": {"rows": 10_000_000},
    "wide": {"rows": 100_000, "more_inputs": 480},
    "classes": {"rows": 100_000, "classes": 200},
    "grouped": {"rows": 100_000, "group": "user"},
    "weighted": {"rows": 100_000, "weight": "cost"},
}
FITTED = ("run", "advise", "improve")  # Timed on the two smallest plain tables only.


def table_of(rows, more_inputs=0, classes=2, **roles):
    rng = np.random.default_rng(0)
    parts = (peer_columns(min(rows, 10**6), seed) for seed in range(max(1, rows // 10**6)))
    frame = pl.concat(map(pl.DataFrame, parts))
    extra = {f"z{i}": rng.normal(size=rows) for i in range(more_inputs)}
    user = rng.integers(rows // 20, size=rows)
    if classes > 2:
        chances = rng.dirichlet(np.full(classes, 0.01), rows).astype(np.float32)
        label = (chances.cumsum(axis=1) < rng.random((rows, 1))).sum(axis=1).clip(0, classes - 1)
        extra |= {f"p_{code}": chances[:, code] for code in range(classes)}
        extra |= {"label": label, "prediction": chances.argmax(axis=1)}
    extra |= {
        name: user if role == "group" else rng.lognormal(size=rows) for role, name in roles.items()
    }
    sets = pl.Series(["train"] * 6 + ["train_dev", "dev", "dev", "test"])
    frame = frame.with_columns(**extra, id=np.arange(rows), split=sets.gather(user % 10))
    return frame, roles


def jobs(frame, roles, folder):
    """Each job's library call, and the arguments of its command."""
    raw = frame.drop("split", "prediction", "^p_.*$")
    fix = pl.when(pl.col("x2") > 2).then("label").otherwise("prediction")
    new = frame.drop("^p_.*$").with_columns(prediction=fix)
    both = frame.drop("^p_.*$").with_columns(rival=fix)
    labelled = frame.drop("prediction", "^p_.*$")
    frames = {"scored": frame, "raw": raw, "new": new, "both": both, "labelled": labelled}
    files = {name: folder / f"{name}.parquet" for name in frames}
    for name, path in files.items():
        frames[name].write_parquet(path)
    scored, out, models = files["scored"], folder / "out.parquet", ["prediction", "rival"]
    return {
        "split": (lambda: el.split(raw, **roles), [files["raw"], "--out", out]),
        "audit": (lambda: el.audit(frame, **roles), [scored]),
        "evaluate": (lambda: el.evaluate(frame, **roles), [scored]),
        "diagnose": (lambda: el.diagnose(frame, **roles), [scored]),
        "compare": (
            lambda: el.compare(both, predictions=models, **roles),
            [files["both"], "--predictions", ",".join(models)],
        ),
        "check": (
            lambda: el.check(new, baseline=frame, **roles),
            [files["new"], "--baseline", scored],
        ),
        "final": (lambda: el.final(frame, **roles), [scored]),
        "suspects": (lambda: el.suspects(frame, **roles), [scored]),
        "weights": (lambda: el.target_weights(frame, **roles), [scored]),
        "pick": (lambda: el.pick_rows(frame, pool=raw, **roles), [scored, "--pool", files["raw"]]),
        "run": (lambda: el.run(raw, **roles), [files["raw"]]),
        "advise": (lambda: el.advise(None, labelled, **roles), [files["labelled"]]),
        "improve": (lambda: el.improve(None, labelled, **roles), [files["labelled"]]),
    }


def seconds(call, *arguments, **options):
    with tempfile.TemporaryDirectory() as cache:
        os.environ["ERRORLADDER_CACHE"] = cache
        start = time.perf_counter()
        call(*arguments, **options)
        return time.perf_counter() - start


def run_command(arguments, folder):
    done = subprocess.run(
        [sys.executable, "-m", "errorladder", *arguments], cwd=folder, capture_output=True
    )
    if done.returncode not in (0, 1, 3):
        raise RuntimeError(done.stderr.decode())


def main(shapes):
    cells = {}
    for shape in shapes:
        frame, roles = table_of(**SHAPES[shape])
        flags = [part for role, name in roles.items() for part in (f"--{role}", name)]
        with tempfile.TemporaryDirectory() as folder:
            for job, (call, arguments) in jobs(frame, roles, Path(folder)).items():
                if job in FITTED and shape not in ("1k", "100k"):
                    continue
                if shape == shapes[0] and job not in FITTED:
                    call()  # Imports are the command's to pay.
                times = seconds(call), seconds(run_command, [job, *arguments, *flags], folder)
                cells.setdefault(job, {})[shape] = " / ".join(
                    f"{t:.2g}" if t < 10 else f"{t:.0f}" for t in times
                )
                print(shape, job, cells[job][shape], file=sys.stderr)
    print(
        f"| seconds: library / command | {' | '.join(shapes)} |\n"
        + "|---" * (1 + len(shapes))
        + "|"
    )
    for job, row in cells.items():
        print(f"| {job} | {' | '.join(row.get(shape, '') for shape in shapes)} |")


if __name__ == "__main__":
    main(sys.argv[1:] or [*SHAPES])

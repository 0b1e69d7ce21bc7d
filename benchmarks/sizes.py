"""Time each job on a table, through the library and the command, at several sizes and shapes.

python -m benchmarks.sizes [SHAPE ...] [JOB ...]
"""

import contextlib
import os
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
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
FITTED_ROWS = {"1k": 1000, "100k": 100_000, "10M": 0}  # For jobs that fit models.
OTHER_FITTED_ROWS = 5000
STAGES = [el.Stage("middle"), el.Stage("label")]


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
    return frame.with_columns(**extra, id=np.arange(rows), split=sets.gather(user % 10))


class Saved:
    """A frame that a command is given as a Parquet file."""

    def __init__(self, frame):
        self.frame = frame

    def __fspath__(self):
        path = f"{id(self)}.parquet"
        if not Path(path).exists():
            self.frame.write_parquet(path)
        return path


def scoring_jobs(frame, roles):
    """Each job's library call, and the arguments of its command, if it has one."""
    flags = [part for role, name in roles.items() for part in (f"--{role}", name)]
    fix = pl.when(pl.col("x2") > 2).then("label").otherwise("prediction")
    scored, raw = Saved(frame), Saved(frame.drop("split", "prediction", "^p_.*$"))
    new = Saved(frame.drop("^p_.*$").with_columns(prediction=fix))
    both = Saved(frame.drop("^p_.*$").with_columns(rival=fix))
    raters = Saved(frame.select(gold="label", rater_1="prediction", rater_2=fix))
    models, truth = ["prediction", "rival"], frame["label"].to_numpy()
    chances, project = frame.select("^p_.*$").to_numpy(), {"project": ".errorladder"}

    def checker(rows):
        return truth[rows["id"]]

    return {
        "split": (lambda: el.split(raw.frame, **roles), [raw, "--out", "out.parquet", *flags]),
        "cv": (lambda: list(el.cv(raw.frame, **roles).split()), None),
        "audit": (lambda: el.audit(frame, **roles), [scored, *flags]),
        "predictions": (lambda: el.predictions(truth, probabilities=chances), None),
        "evaluate": (lambda: el.evaluate(frame, **roles), [scored, *flags]),
        "diagnose": (lambda: el.diagnose(frame, **roles), [scored, *flags]),
        "floor": (lambda: el.floor(raters.frame), [raters]),
        "compare": (
            lambda: el.compare(both.frame, predictions=models, **roles),
            [both, "--predictions", ",".join(models), *flags],
        ),
        "check": (
            lambda: el.check(new.frame, baseline=frame, **roles),
            [new, "--baseline", scored, *flags],
        ),
        "final": (lambda: el.final(frame, **roles), [scored, *flags]),
        "history": (el.history, []),  # Of the runs that the commands above recorded.
        "review": (
            lambda: el.review(frame, export="sheet.csv", **project, **roles),
            [scored, "--export", "again.csv", *flags],
        ),
        "suspects": (lambda: el.suspects(frame, **roles), [scored, *flags]),
        "check-labels": (
            lambda: el.check_labels(frame, checker=checker, **project, **roles),
            [scored, *flags],
        ),
        "corrections": (lambda: el.corrections(frame, **roles), [scored, *flags]),
        "weights": (lambda: el.target_weights(frame, **roles), [scored, *flags]),
        "pick": (
            lambda: el.pick_rows(frame, pool=raw.frame, **roles),
            [scored, "--pool", raw, *flags],
        ),
    }


def fitting_jobs(frame, roles):
    """The same for the jobs that fit models."""
    flags = [part for role, name in roles.items() for part in (f"--{role}", name)]
    rows = frame.drop("prediction", "^p_.*$")
    labelled, raw = Saved(rows), Saved(rows.drop("split"))
    is_lost = (pl.col("split") == "dev") & (pl.col("x5") > 0)
    shifted = Saved(rows.with_columns(x0=pl.when(~is_lost).then("x0")))
    tasks = Saved(rows.with_columns(label=pl.col("label") % 2, second=pl.col("x0") > pl.col("x3")))
    staged = Saved(rows.with_columns(middle=2 * pl.col("x0") - 1.5 * pl.col("x1")))
    few = rows[:1000].drop("split", "id", *roles.values())
    start = el.Network(epochs=2).fit(few.drop("label"), few["x0"] > 0)
    return {
        "run": (lambda: el.run(raw.frame, **roles), [raw, *flags]),
        "advise": (lambda: el.advise(None, rows, **roles), [labelled, *flags]),
        "improve": (lambda: el.improve(None, rows, **roles), [labelled, *flags]),
        "synthesize": (lambda: el.synthesize(shifted.frame, **roles), [shifted, *flags]),
        "ingredients": (
            lambda: el.check_ingredients(rows, source="c7", **roles),
            [labelled, "--source", "c7", *flags],
        ),
        "transfer": (lambda: el.transfer(rows, pretrained=start, **roles), None),
        "multitask": (
            lambda: el.multitask(tasks.frame, label=["label", "second"], **roles),
            [tasks, "--label", "label", "--label", "second", *flags],
        ),
        "pipeline": (
            lambda: el.pipeline(staged.frame, stages=STAGES, **roles),
            [staged, "--stages", "benchmarks.sizes:STAGES", *flags],
        ),
    }


def seconds(call, *arguments):
    with tempfile.TemporaryDirectory() as cache:
        os.environ["ERRORLADDER_CACHE"] = cache
        start = time.perf_counter()
        call(*arguments)
        taken = time.perf_counter() - start
    return f"{taken:.2g}" if taken < 9.9 else f"{taken:.0f}"


def run_command(arguments):
    paths = {"PYTHONPATH": str(Path(__file__).parents[1])}
    command = [sys.executable, "-m", "errorladder", *arguments]
    done = subprocess.run(command, capture_output=True, env=os.environ | paths)
    if done.returncode not in (0, 1, 3):
        raise RuntimeError(done.stderr.decode())


def timed(shape, wanted):
    """Each job's cell, in an empty folder."""
    table = SHAPES[shape]
    roles = {role: table[role] for role in ("group", "weight") if role in table}
    fitted_rows = FITTED_ROWS.get(shape, OTHER_FITTED_ROWS)
    for jobs, rows in ((scoring_jobs, table["rows"]), (fitting_jobs, fitted_rows)):
        if not rows:
            continue
        with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
            for job, (call, arguments) in jobs(table_of(**table | {"rows": rows}), roles).items():
                if wanted and job not in wanted:
                    continue
                command = None if arguments is None else [job, *map(os.fspath, arguments)]
                yield (
                    job,
                    seconds(call) + (f" / {seconds(run_command, command)}" if command else ""),
                )


def main(names):
    shapes = [name for name in names if name in SHAPES] or [*SHAPES]
    wanted, cells = set(names) - set(SHAPES), defaultdict(dict)
    for _ in timed("1k", wanted):  # Imports are the command's to pay.
        pass
    for shape in shapes:
        for job, cell in timed(shape, wanted):
            cells[job][shape] = cell
            print(shape, job, cell, file=sys.stderr)
    print(f"| job | {' | '.join(shapes)} |\n" + "|---" * (1 + len(shapes)) + "|")
    for job, row in cells.items():
        print(f"| `{job}` | {' | '.join(row.get(shape, '') for shape in shapes)} |")


if __name__ == "__main__":
    main(sys.argv[1:])

"""Time and peak memory of evaluate, diagnose and check on Parquet of 10 and 100 million rows.

    python -m benchmarks.streaming [MILLIONS ...]

Each job runs as the command, in a process of its own, and its figures are checked against counts
made while the data was written. The files take 6.5 GB for 100 million rows, and are deleted.
"""

import json
import math
import os
import subprocess
import sys
import tempfile
import time
from collections import Counter
from itertools import product
from pathlib import Path

import numpy as np
import polars as pl
import pyarrow.parquet as pq

BLOCK, ROW_GROUP = 1_000_000, 250_000
SETS = {"train": 0.2, "train_dev": 0.05, "dev": 0.7, "test": 0.05}
WEAK = "c0 = 'level_1'"
CASES = {
    "none": [],
    "groups, weights": ["--metric", "f1", "--group", "user", "--weight", "1 + id % 3"],
    "roc_auc": ["--metric", "roc_auc"],
}


def block(number):
    """A million rows with 12 inputs, as the baseline and as a slightly better model answer them."""
    rng = np.random.default_rng(number)
    names = pl.Series([f"level_{code}" for code in range(12)])
    codes = {f"c{i}": rng.integers(5 + 2 * i, size=BLOCK) for i in range(4)}
    numbers = {f"x{i}": rng.standard_normal(BLOCK, np.float32) for i in range(8)}
    sets = rng.choice(len(SETS), BLOCK, p=[*SETS.values()])
    label = rng.random(BLOCK) < 0.4
    chance = np.where(codes["c0"] == 1, 0.3, 0.06) * np.where(sets == 0, 0.5, 1)
    luck = rng.random(BLOCK)
    rows = pl.DataFrame(
        {
            "id": np.arange(number * BLOCK, (number + 1) * BLOCK),
            "split": pl.Series([*SETS]).gather(sets),
            "user": rng.integers(2_000_000, size=BLOCK) * len(SETS) + sets,
            **numbers,
            **{name: names.gather(values) for name, values in codes.items()},
            "label": label.astype(np.int8),
        }
    )

    def answered(share):
        said = label ^ (luck < share * chance)
        p_1 = ((said + rng.random(BLOCK)) / 2).astype(np.float32)
        return rows.with_columns(prediction=said.astype(np.int8), p_1=p_1)

    return answered(1.0), answered(0.95)


def write(folder, millions):
    """Two files in different row orders, and the true counts on dev."""
    counts, writers = Counter(), {}
    for place in range(millions):
        old, new = block(place)[0], block(millions - 1 - place)[1].reverse()
        for name, rows in (
            ("baseline", old.select(*old.columns[:3], *old.columns[-3:])),
            ("new", new),
        ):
            arrow = rows.to_arrow(compat_level=pl.CompatLevel.oldest())
            if name not in writers:
                text = [column for column in rows.columns if rows.schema[column] == pl.String]
                path = folder / f"{name}.parquet"
                writers[name] = pq.ParquetWriter(path, arrow.schema, use_dictionary=text)
            writers[name].write_table(arrow, ROW_GROUP)
            counts[name] += rows.filter(pl.sql_expr("split = 'dev' AND label <> prediction")).height
        dev = new.filter(split="dev")
        counts.update(dev=dev.height, weak=dev.filter(pl.sql_expr(WEAK)).height)
    for writer in writers.values():
        writer.close()
    (folder / "counts.json").write_text(json.dumps(counts))


def measured(*arguments):
    """The command's JSON, wall and processor seconds, and peak resident gigabytes."""
    start = time.perf_counter()
    command = [sys.executable, "-m", "errorladder", *map(str, arguments), "--json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        output = process.stdout.read()
        _, _, usage = os.wait4(process.pid, 0)
    peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e9
    return json.loads(output), time.perf_counter() - start, usage.ru_utime + usage.ru_stime, peak


def is_exact(job, found, counts):
    error = counts["new"] / counts["dev"]
    if job == "evaluate":
        return math.isclose(found["value"], error) and found["n"] == counts["dev"]
    if job == "diagnose":
        weak = {each["where"]: each["rows"] for each in found["slices"]}
        return math.isclose(found["rungs"]["dev"]["value"], error) and weak[WEAK] == counts["weak"]
    gain = (counts["baseline"] - counts["new"]) / counts["dev"]
    return math.isclose(found["change"]["gain"]["value"], gain)


def main(sizes):
    print("| rows | options | job | wall s | processor s | peak GB | exact |")
    print("|---|---|---|---|---|---|---|")
    for millions in sizes:
        with tempfile.TemporaryDirectory(prefix="errorladder-benchmark-") as name:
            folder = Path(name)
            # A child starts with its parent's peak memory, so this process must stay small.
            writing = [sys.executable, "-m", __spec__.name, "write", name, millions]
            subprocess.run(writing, check=True)
            counts = json.loads((folder / "counts.json").read_text())
            jobs = {
                "evaluate": [],
                "diagnose": [],
                "check": ["--baseline", folder / "baseline.parquet"],
            }
            for (case, options), (job, more) in product(CASES.items(), jobs.items()):
                found, wall, used, peak = measured(job, folder / "new.parquet", *more, *options)
                exact = "" if options else is_exact(job, found, counts)
                cells = (
                    f"{millions}M",
                    case,
                    job,
                    f"{wall:.1f}",
                    f"{used:.1f}",
                    f"{peak:.2f}",
                    exact,
                )
                print("|", " | ".join(map(str, cells)), "|", flush=True)


if __name__ == "__main__":
    given = sys.argv[1:]
    if given[:1] == ["write"]:
        write(Path(given[1]), int(given[2]))
    else:
        main(given or ["10", "100"])

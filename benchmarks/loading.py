"""How long it takes to turn a frame or a file into a validated table."""

import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl

from benchmarks.common import peer_columns
from errorladder._io import load, write_frame


def report(title, work, repeats=3):
    timings = []
    for _ in range(repeats):
        wall, cpu = time.perf_counter(), time.process_time()
        work()
        timings.append((time.perf_counter() - wall, time.process_time() - cpu))
    wall, cpu = np.min(timings, axis=0) * 1000
    print(f"{title:<52}{wall:>9.1f} ms {cpu:>9.1f} ms of CPU")


def small_frames():
    codes = np.random.default_rng(0).integers(10, size=(2, 100_000))
    words = np.array([f"class_{code}" for code in range(10)])
    for kind, (label, prediction) in {"numbers": codes, "words": words[codes]}.items():
        for name, library in {"Polars": pl, "pandas": pd}.items():
            frame = library.DataFrame({"label": label, "prediction": prediction})
            report(f"100k labels and predictions, {kind}, {name}", partial(load, frame), 30)


def long_frames():
    codes = pl.Series(np.random.default_rng(0).integers(10, size=10_000_000))
    for kind, label in {"numbers": codes, "words": "class_" + codes.cast(pl.String)}.items():
        report(f"10M labels, {kind}, Polars", partial(load, label.to_frame("label")))


def wide_frames_and_files():
    train = pl.DataFrame(peer_columns(1_000_000))
    both = pl.concat([train.with_columns(split=pl.lit(name)) for name in ("train", "dev")])
    report("2M x 24 and a split column, Polars", lambda: load(both))
    report("2M x 24 and a split column, pandas", partial(load, both.to_pandas()))
    with tempfile.TemporaryDirectory() as folder:
        for name in ("table.parquet", "table.csv", "table.jsonl"):
            write_frame(train, path := Path(folder, name))
            report(f"1M x 24, {name}", partial(load, path), 1)
        path = Path(folder, "table.csv")
        report("1M x 24, table.csv, pandas.read_csv alone", lambda: pd.read_csv(path), 1)


if __name__ == "__main__":
    small_frames()
    long_frames()
    wide_frames_and_files()

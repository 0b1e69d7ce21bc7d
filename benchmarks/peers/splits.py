"""`el.split` on the whole table, against scikit-learn on just the labels and groups.

The peer gets the easier job: it returns row numbers, and never looks at the table.
"""

import numpy as np

from benchmarks.common import peer_columns

PEER = ["scikit-learn==1.9.*"]
STRATIFIED = "stratified split, 10M rows"
EQUAL = "stratified split, 10M mostly equal rows"
GROUPED = "grouped and stratified, 1M rows, 100k groups"
GOALS = {STRATIFIED: 2, EQUAL: 2, GROUPED: 20}

MILLION = 1_000_000


def groups():
    return np.random.default_rng(1).integers(100_000, size=MILLION)


def ours(case):
    import polars as pl

    import errorladder as el

    if case == GROUPED:
        frame = pl.DataFrame(peer_columns(MILLION)).with_columns(user=groups())
        return lambda: el.split(frame, label="label", group="user")
    parts = [pl.DataFrame(peer_columns(MILLION, seed)) for seed in range(10)]
    frame = pl.concat(parts, rechunk=True)
    if case == EQUAL:
        rng = np.random.default_rng(1)
        codes = {name: rng.integers(1_000, size=frame.height) for name in ("store", "item")}
        frame = frame.select("label").with_columns(**codes)
    return lambda: el.split(frame, label="label")


def peer(case):
    from sklearn.model_selection import StratifiedGroupKFold, train_test_split

    if case == GROUPED:
        labels, users = peer_columns(MILLION)["label"], groups()
        return lambda: next(StratifiedGroupKFold(shuffle=True).split(labels, labels, users))
    labels = np.concatenate([peer_columns(MILLION, seed)["label"] for seed in range(10)])
    return lambda: train_test_split(np.arange(len(labels)), test_size=0.2, stratify=labels)

"""Telling copies and drift from what honest tables show by chance."""

from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest

import errorladder as el
from errorladder._splits import hashing


def codes(frame, **options):
    return [finding.code for finding in el.audit(frame, **options).findings]


def at_random(frame, rng):
    return frame.with_columns(split=rng.choice(["train", "dev"], frame.height, p=[0.7, 0.3]))


@pytest.mark.parametrize("levels", [(10,), (400, 400), (2, 300, 300)])
def test_a_large_coarse_table_splits_row_by_row(rng, levels):
    columns = {f"x{at}": rng.integers(count, size=300_000) for at, count in enumerate(levels)}
    frame = pl.DataFrame(columns).with_columns(label=rng.integers(2, size=300_000))
    made = el.explain_split(frame)
    assert made.sizes == {"train": 280_000, "dev": 10_000, "test": 10_000}
    assert not any("kept together" in note for note in made.notes)
    again = el.split(frame.reverse())
    assert again.sort(pl.all()).equals(made.data.sort(pl.all()))


def test_hashes_that_differ_only_in_their_last_bits_are_told_apart(rng):
    hashes = rng.choice([0, 1, 2, 2**40, 2**40 + 1, 2**63], 1_000).astype(np.uint64)
    assert hashing.occurrences(hashes).tolist() == [np.sum(hashes == each) for each in hashes]


def test_copies_in_a_large_table_stay_together(rows, rng):
    frame = rows(200_000, z=rng.normal(size=200_000))
    made = el.split(pl.concat([frame, frame.filter(label=1)]))
    assert made.group_by("x").agg(pl.col("split").n_unique())["split"].max() == 1


@pytest.mark.parametrize("noise", [1e-6, 1e-2])
def test_rows_augmented_with_noise_are_copies(rng, noise):
    points = rng.normal(size=(2_000, 6))
    points = np.vstack([points, points[:300] + noise * rng.normal(size=(300, 6))])
    frame = pl.DataFrame(points).with_columns(label=(points.sum(axis=1) > 0).astype(int))
    assert codes(at_random(frame, rng)) == ["near_duplicates"]
    made = el.split(frame)
    assert codes(made) == []
    assert (made["split"].head(300) == made["split"].tail(300)).mean() > 0.98


def test_rows_that_are_merely_dense_are_no_copies(rng):
    along = rng.normal(size=5_000)
    curve = np.column_stack([along, 2 * along, along**2])
    blobs = rng.normal(size=(5, 4)).repeat(1_000, axis=0) + rng.normal(size=(5_000, 4)) / 100
    for points in (curve, blobs, rng.normal(size=(5_000, 3)).round(2)):
        assert codes(at_random(pl.DataFrame(points), rng)) == []


def test_one_small_source_may_end_on_a_run_of_one_class(rows, rng):
    place = np.arange(6_000)
    label = rng.random(6_000) < np.where(place < 5_700, 0.5, 0.05)
    frame = rows(6_000, source=np.where(place < 4_500, "web", "phone"), label=label)
    assert codes(el.split(frame, target="source = 'phone'")) == []


def test_whole_days_are_read_as_groups(rows, rng):
    day = np.repeat(rng.permutation(150), 40)
    dates = pl.Series([date(2024, 1, 1) + timedelta(days=int(each)) for each in day])
    frame = rows(6_000, day=dates, warmth=rng.normal(size=150)[day])
    assert codes(el.split(frame, group="day")) == []


def test_a_counter_named_for_time_is_read_as_the_time(rows, rng):
    frame = rows(5_000, t=np.arange(5_000), label=rng.random(5_000) < np.linspace(0.1, 0.9, 5_000))
    assert "order_drift" not in codes(el.split(frame, time="t"))


def test_repeats_of_one_column_of_many_values_are_chance(rng):
    frame = pl.DataFrame({"x": rng.integers(90_000, size=300_000)})
    frame = frame.with_columns(label=rng.integers(2, size=300_000))
    assert codes(at_random(frame, rng)) == []
    assert not any("kept together" in note for note in el.explain_split(frame).notes)


@pytest.mark.parametrize("odd", [0.5, float("nan")])
def test_the_short_cut_for_coarse_tables_gives_the_same_sets(rng, monkeypatch, odd):
    frame = pl.DataFrame(
        {
            "x": pl.Series([1.0, odd, None]).gather(rng.integers(3, size=100_000)),
            "kind": rng.choice(list("abcdef"), 100_000),
            "label": rng.integers(2, size=100_000),
        }
    )
    quick = el.split(frame)
    monkeypatch.setattr(hashing, "_keys_of_coarse_rows", lambda columns: None)
    assert el.split(frame).equals(quick)

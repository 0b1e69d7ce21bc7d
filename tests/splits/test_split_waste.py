"""Rows that fit no set: as few as can be, and never in silence."""

import numpy as np
import polars as pl
import pytest

import errorladder as el


@pytest.fixture
def fifth_on_target(rows, rng):
    return rows(
        4_000,
        t=rng.permutation(4_000),
        g=rng.integers(400, size=4_000),
        phone=rng.random(4_000) < 0.2,
    )


@pytest.mark.parametrize("role", [{"time": "t"}, {"group": "g"}])
def test_a_target_costs_about_a_quarter_of_the_rows_at_most(fifth_on_target, role):
    made = el.explain_split(fifth_on_target, target="phone", **role)
    assert made.unused < 1_100
    assert min(made.sizes["dev"], made.sizes["test"]) >= 100
    assert f"Dev has {made.sizes['dev']} rows" in made.why


@pytest.mark.parametrize("role", [{"time": "t"}, {"group": "g"}])
def test_given_sizes_are_met_whatever_they_cost(fifth_on_target, role):
    made = el.explain_split(fifth_on_target, target="phone", sizes="dev=250,test=250", **role)
    assert made.sizes["dev"] == pytest.approx(250, abs=5)


@pytest.mark.parametrize("groups", [3, 7, 33, 130])
def test_groups_that_follow_one_another_lose_no_row(rows, groups):
    frame = rows(4_000, t=np.arange(4_000), g=np.arange(4_000) * groups // 4_000)
    made = el.explain_split(frame, time="t", group="g")
    assert not made.unused
    assert sum(made.groups.values()) == groups
    train, held = (made.data.filter((pl.col("split") == "train") == side) for side in (True, False))
    assert train["t"].max() < held["t"].min()


def test_the_caller_hears_of_unused_rows(fifth_on_target):
    with pytest.warns(UserWarning, match="of 4,000 rows have the split 'unused'.*groups_return"):
        el.split(fifth_on_target, time="t", group="g")


def test_the_caller_hears_of_sizes_that_moved_no_row(rows):
    with pytest.warns(UserWarning, match="not applied.*fresh=True"):
        el.split(el.split(rows(500)), sizes="80/10/10")

"""What must hold for every mix of options."""

from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest
from hypothesis import assume, event, given, settings
from hypothesis import strategies as st

import errorladder as el
from errorladder._io import load

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

HELD = ["dev", "test"]
FITTED = ["train", "train_dev"]


@st.composite
def cases(draw):
    """A table and a mix of options for it."""
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    rows = draw(st.sampled_from([12, 40, 150, 600]))
    group = rng.integers(draw(st.sampled_from([4, 9, rows // 3])), size=rows)
    day = rng.integers(60, size=rows)
    if draw(st.booleans()):
        day = group * 60 // (group.max() + 1) + rng.integers(5, size=rows)
    by = group % 2 if draw(st.booleans()) else rng.random(rows)
    columns = {
        "key": rng.permutation(rows) + 0.5,
        "g": [f"g{code}" for code in group],
        "t": [datetime(2024, 1, 1) + timedelta(days=int(d)) for d in day],
        "source": np.where(by < 0.5, "phone", "web"),
        "y": rng.choice(5, rows, p=[0.6, 0.25, 0.1, 0.04, 0.01]).astype(str),
        "amount": rng.lognormal(size=rows),
        "a": rng.choice([0, 1, None], rows).tolist(),
        "b": (rng.random(rows) < 0.2).astype(int),
    }
    if draw(st.booleans()):
        words = rng.integers(3 * rows, size=rows)
        columns["text"] = [f"the note numbered n{word} reads just so" for word in words]
    options = {
        "label": draw(st.sampled_from([None, "y", "amount", ["a", "b"]])),
        "group": draw(st.sampled_from([None, "g"])),
        "time": draw(st.sampled_from([None, None, "t"])),
        "target": draw(st.sampled_from([None, "source = 'phone'"])),
        "sizes": draw(st.sampled_from([None, None, "70/30", "70/10/10/10", {"dev": 0.1}])),
        "add_train_dev": draw(st.booleans()),
        "seed": draw(st.integers(0, 5)),
    }
    if options["time"]:
        options["embargo"] = draw(st.sampled_from([None, "3d"]))
        options["test_last"] = draw(st.booleans())
        options["groups_return"] = bool(options["group"]) and draw(st.booleans())
    return pl.DataFrame(columns), options


def split_or_skip(frame, options):
    try:
        return el.split(frame, **options)
    except el.InputError as error:
        if frame.height > 100 and not options["group"]:
            raise  # Only a table with few rows or groups may be refused.
        event(str(error)[:30])
        assume(False)


def assert_sound(frame, made, options):
    assert made.drop("split").equals(frame.drop("split", strict=False))
    assert made["split"].is_in([*FITTED, *HELD, "unused"]).all()
    used = made.filter(pl.col("split") != "unused")
    held = used.filter(pl.col("split").is_in(HELD))
    fitted = used.filter(pl.col("split").is_in(FITTED))
    if options["target"]:
        assert (held["source"] == "phone").all()
    if options["group"] and not options.get("groups_return"):
        assert used.group_by("g").agg(pl.col("split").n_unique())["split"].max() == 1
    if options["time"]:
        gap = timedelta(days=3 if options["embargo"] else 0)
        assert fitted["t"].max() + gap < held["t"].min()
        dev, test = (used.filter(split=name)["t"] for name in HELD)
        if options["test_last"] and len(test):
            assert dev.max() + gap < test.min()
    elif not (options["target"] and (options["group"] or "text" in made.columns)):
        assert used.height == made.height


@settings(max_examples=150)
@given(cases())
def test_sets_are_complete_filled_and_leak_free(case):
    frame, options = case
    made = split_or_skip(frame, options)
    assert_sound(frame, made, options)
    expected = {"train", "dev"} | ({"test"} if options["sizes"] != "70/30" else set())
    is_mixed = options["target"] and (frame["source"] == "web").any()
    if is_mixed or options["add_train_dev"] or options["sizes"] == "70/10/10/10":
        expected.add("train_dev")
    assert set(made["split"]) - {"unused"} == expected
    if "text" in made.columns and not options["group"]:
        used = made.filter(pl.col("split") != "unused")
        assert used.group_by("text").agg(pl.col("split").n_unique())["split"].max() == 1


@settings(max_examples=80)
@given(cases())
def test_row_and_column_order_do_not_matter(case):
    frame, options = case
    made = split_or_skip(frame, options)
    shuffled = frame.sample(fraction=1, shuffle=True, seed=1).select(reversed(frame.columns))
    assert el.split(shuffled, **options).sort("key")["split"].equals(made.sort("key")["split"])


@settings(max_examples=80)
@given(cases())
def test_old_rows_stay_when_the_table_grows(case):
    frame, options = case
    cut = frame.height * 2 // 3
    try:
        old = el.split(frame.head(cut), **options)
        grown = pl.concat([old, frame.slice(cut)], how="diagonal")
        load(grown, label=options["label"])  # Tiny sets may share no class, which is refused.
    except el.InputError:
        assume(False)
    made = el.split(grown, **options)
    assert made["split"].head(cut).equals(old["split"])
    assert_sound(grown, made, options)
    assert el.split(made, **options).equals(made)

"""What the three choices share: training sets of growing size, and how a gain reads."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np

from errorladder._advice.trials import cause_of
from errorladder._core.errors import InputError
from errorladder._core.estimate import Estimate, format_estimate
from errorladder._core.folds import folds, with_every_class
from errorladder._core.table import Array, Table
from errorladder._render.blocks import Block, Section, Text, Tone

_GROWTH, _MOST_SIZES, _FEWEST_ROWS = 4, 4, 20
_SLICES = 4_096


def nested_rows(train: Table, sizes: Sequence[int] | None, seed: int) -> list[Array]:
    """Positions for each size, smallest first, ending on all rows. Each set holds the one before.

    Classes stay in proportion and groups whole, so a size may be met only roughly.
    """
    rows = len(train)
    if sizes is None:
        least = max(_FEWEST_ROWS, 2 * len(train.classes) * train.is_classification)
        sizes = [size for n in range(1, _MOST_SIZES) if (size := rows // _GROWTH**n) >= least]
    elif not all(isinstance(size, int | np.integer) and 2 <= size <= rows for size in sizes):
        raise InputError(
            f"sizes must be whole numbers from 2 to the {rows:,} train rows, got {list(sizes)}."
        )
    place = _places(train, np.random.default_rng(seed))
    cuts = np.sort(place)[[size - 1 for size in sorted({*sizes, rows})]]
    chosen = (np.flatnonzero(with_every_class(train, place <= cut)) for cut in cuts)
    return list({len(positions): positions for positions in chosen}.values())


def _places(train: Table, rng: np.random.Generator) -> Array:
    """An order of the rows, any start of which is a fair sample. A group's rows tie."""
    if train.groups is not None:
        return folds(train, _SLICES, rng)
    if not train.is_classification:
        return rng.random(len(train))
    truth = np.asarray(train.truth)
    order = np.lexsort((rng.random(len(train)), truth))
    counts = np.bincount(truth)
    within = np.arange(len(train)) - (np.cumsum(counts) - counts)[truth[order]]
    places = np.empty(len(train))
    places[order] = (within + rng.random(len(train))) / counts[truth[order]]
    return places


def reverse(gain: Estimate) -> Estimate:
    """The same gain, from the other side."""
    return Estimate(-gain.value, -gain.high, -gain.low, gain.n)


def tone_of(gain: Estimate) -> Tone:
    """Good or bad where the interval leaves zero out."""
    return "good" if gain.low > 0 else "bad" if gain.high < 0 else "muted"


def change(gain: Estimate | None, *, rate: bool) -> str:
    """A gain with its interval, or nothing."""
    return format_estimate(gain, rate=rate, change=True) if gain else ""


def settled(notes: Sequence[str]) -> list[Block]:
    """The closing section of a result."""
    return [Section("What was settled", [*map(Text, notes)], detail=True)] if notes else []


@contextmanager
def blamed(what: str) -> Iterator[None]:
    """A block that runs the user's model, in which any error is told as `what` failing."""
    try:
        yield
    except Exception as error:
        cause = str(error) if isinstance(error, InputError) else cause_of(error)
        raise InputError(f"{what} failed. {cause}") from error

"""Hashes of rows. The stable ones depend on values alone, never on row order or on Polars."""

from collections.abc import Callable, Sequence

import numpy as np
import polars as pl
from xxhash import xxh3_64_intdigest

from errorladder._core.table import Array, Table

_NULL = 0x9E3779B97F4A7C15
_GLANCE = 1_000
_IN_CACHE = 16_384
THINNED_TO = 100_000


def mix(values: Array) -> Array:
    """Scramble 64-bit words in place, one to one (SplitMix64's finalizer)."""
    for start in range(0, len(values), _IN_CACHE):
        block = values[start : start + _IN_CACHE]
        block ^= block >> 30
        block *= np.uint64(0xBF58476D1CE4E5B9)
        block ^= block >> 27
        block *= np.uint64(0x94D049BB133111EB)
        block ^= block >> 31
    return values


def salt(seed: object) -> np.uint64:
    """A word that stands for a seed, or for one use of a seed."""
    return np.uint64(xxh3_64_intdigest(str(seed).encode()))


def stable_words(column: pl.Series) -> Array:
    """A 64-bit word for each value. 1, 1.0 and true agree, as do text and its categorical form."""
    dtype = column.dtype
    if dtype.is_temporal():
        is_moment = isinstance(dtype, pl.Date | pl.Datetime)
        column = column.dt.epoch("us") if is_moment else column.to_physical()
    if column.dtype.is_numeric() or dtype in (pl.Boolean, pl.Null):
        numbers = column.cast(pl.Float64).to_numpy() + 0.0  # The sum turns -0.0 into 0.0.
        numbers[np.isnan(numbers)] = np.nan
        words = numbers.view(np.uint64)
        if column.dtype in (pl.Int64, pl.UInt64):  # Floats drop the last digits of long ids.
            long = np.flatnonzero(np.abs(numbers) > 2.0**53)
            words[long] = column.gather(long).to_numpy().view(np.uint64)
        return words
    if dtype.is_nested():
        cells = column.to_list()
        return np.fromiter((xxh3_64_intdigest(repr(c).encode()) for c in cells), np.uint64)
    if dtype != pl.Binary:
        column = column.cast(pl.String)
    if column.head(_GLANCE).n_unique() < _GLANCE / 2 < len(column):
        distinct = column.unique()
        return column.replace_strict(distinct, pl.Series(_digests(distinct))).to_numpy()
    return _digests(column)


def quick_words(column: pl.Series) -> Array:
    """A word for each value, good only for finding equal values within this process."""
    return column.hash().to_numpy()


def column_hash(column: pl.Series, words: Callable[[pl.Series], Array] = quick_words) -> Array:
    """The column's part of a row's hash, which is the sum of such parts."""
    return mix(words(column) + salt(column.name))


def telling_first(frame: pl.DataFrame, names: Sequence[str]) -> list[pl.Series]:
    """These columns, with those that are cheap and likely to tell rows apart in front."""
    columns = [frame[name] for name in sorted(names) if frame[name].dtype != pl.Object]
    return sorted(
        columns,
        key=lambda c: (not c.dtype.is_float(), not c.dtype.is_numeric(), c.dtype.is_nested()),
    )


def tell_apart(
    columns: Sequence[pl.Series], rows: int, words: Callable[[pl.Series], Array] = quick_words
) -> tuple[Array, Array]:
    """A hash for each row, and the positions of the rows that may equal another in every column.

    Further columns are read only for rows that the earlier ones left tied, so a table with one
    continuous column costs one column's work.
    """
    hashes = np.zeros(rows, dtype=np.uint64)
    tied: Array | None = None  # None stands for every row.
    start = 0
    while start < len(columns) and (tied is None or len(tied)):
        part = hashes if tied is None else hashes[tied]
        for column in columns[start : 4 * start + 1]:
            part += column_hash(column if tied is None else column.gather(tied), words)
        start = 4 * start + 1
        still = _tied(part)
        if tied is not None:
            hashes[tied] = part
            tied = tied[still]
        elif len(still) < rows:
            tied = still
    return hashes, np.arange(rows) if tied is None else tied


def row_keys(table: Table, seed: int) -> Array:
    """A distinct key for each row, set by its id or else by its values.

    Rows that are equal in every column cannot be told apart, so they take their keys in turn.
    """
    frame, roles = table.frame, table.roles
    ids = [roles.id] if roles.id else []
    rest = set(frame.columns) - {*ids, *table.inputs, roles.split}
    outputs = {*roles.predictions, *roles.probabilities, roles.score, roles.loss}
    tiers = (ids, list(table.inputs), list(rest - outputs), list(rest & outputs))
    columns = [column for names in tiers for column in telling_first(frame, names)]
    keys, tied = tell_apart(columns, len(table), stable_words)
    if len(tied):
        where = slice(None) if len(tied) == len(keys) else tied
        keys[where] += _turns(keys[where])
    keys ^= salt(seed)
    return keys


def equal_runs(hashes: Array) -> tuple[Array, Array]:
    """The positions in order of hash, and the length of each run of equal hashes.

    Sorting words is far quicker than `argsort`, so each position rides in its hash's low bits.
    """
    low = np.uint64((1 << len(hashes).bit_length()) - 1)
    packed = hashes & ~low
    packed |= np.arange(len(hashes), dtype=np.uint64)
    packed.sort()
    packed &= low
    order = packed.view(np.int64)
    ordered = hashes.take(order)
    # A few hashes differ only in the bits given up, and their stretches are sorted again.
    for top in np.unique(ordered[1:][ordered[1:] < ordered[:-1]] & ~low):
        stretch = slice(ordered.searchsorted(top), ordered.searchsorted(top | low, side="right"))
        repair = np.argsort(ordered[stretch], kind="stable")
        order[stretch], ordered[stretch] = order[stretch][repair], ordered[stretch][repair]
    ends = np.flatnonzero(np.append(ordered[1:] != ordered[:-1], len(hashes) > 0))
    return order, np.diff(ends, prepend=-1)


def occurrences(hashes: Array) -> Array:
    """How often each row's hash occurs."""
    order, lengths = equal_runs(hashes)
    counts = np.empty(len(hashes), dtype=np.int32)
    counts[order] = np.repeat(lengths.astype(np.int32), lengths)
    return counts


def one_in(step: int, hashes: Array) -> Array:
    """A mask for one in `step` of the distinct hashes, whatever their order."""
    return hashes <= np.iinfo(np.uint64).max // max(step, 1)


def distinct_share(hashes: Array) -> float:
    """The distinct hashes as a share of all, estimated where there are many."""
    step = max(1, len(hashes) // THINNED_TO)
    return pl.Series(hashes[one_in(step, hashes)]).n_unique() * step / len(hashes)


def _tied(hashes: Array) -> Array:
    """The positions of the repeated hashes, or of all of them when over a tenth repeat."""
    if distinct_share(hashes) < 0.9:
        return np.arange(len(hashes))
    ordered = np.sort(hashes)
    repeated = ordered[1:][ordered[1:] == ordered[:-1]]
    if not len(repeated):
        return np.empty(0, dtype=np.intp)
    is_tied = pl.Series(hashes).is_in(pl.Series(repeated).implode())
    return np.flatnonzero(is_tied.to_numpy())


def _turns(hashes: Array) -> Array:
    """How many times each hash has occurred before."""
    order, lengths = equal_runs(hashes)
    in_order = np.arange(len(hashes), dtype=np.uint32)
    in_order -= np.repeat((np.cumsum(lengths) - lengths).astype(np.uint32), lengths)
    turns = np.empty_like(in_order)
    turns[order] = in_order
    return turns


def _digests(column: pl.Series) -> Array:
    cells = column.cast(pl.Binary).to_list()
    digests = (_NULL if cell is None else xxh3_64_intdigest(cell) for cell in cells)
    return np.fromiter(digests, np.uint64, len(cells))

"""Names that mean the same thing."""

from collections.abc import Iterable

import numpy as np
import polars as pl

from errorladder._core.classes import factorize
from errorladder._core.errors import InputError, listing
from errorladder._core.table import MISSING, Array

_ANSWERS = dict.fromkeys(("0", "false", "no", "n"), 0) | dict.fromkeys(("1", "true", "yes", "y"), 1)


def lookalikes(names: Iterable[str], known: Iterable[str]) -> dict[str, str]:
    """The names that replace a known one, differing from it only in case or a full stop."""
    names, known = set(names), set(known)
    absent = {_plain(name): name for name in known - names}
    # Single letters are classes of their own in character recognition.
    new = sorted(name for name in names - known if len(name) > 1)
    return {name: absent[_plain(name)] for name in new if _plain(name) in absent}


def _plain(name: str) -> str:
    return name.casefold().rstrip(".")


def yes_or_no(column: pl.Series, role: str) -> Array:
    """One of several labels as 0, 1, and MISSING where it is unknown."""
    codes, names = factorize(column) if not column.dtype.is_nested() else (np.empty(0), ["lists"])
    if odd := [name for name in names if name.lower() not in _ANSWERS]:
        raise InputError(
            f"With several labels, the {role} column {column.name!r} must hold 0, 1, or nothing "
            f"where it is unknown. It holds {listing(odd, most=4)}."
        )
    return np.array([*(_ANSWERS[name.lower()] for name in names), MISSING]).take(codes)

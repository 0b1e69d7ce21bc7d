"""The seeds that every random choice accepts."""

from numbers import Integral

from errorladder._core.errors import InputError


def require_seed(seed: int) -> int:
    """The seed as a plain integer that both NumPy and scikit-learn take."""
    if not isinstance(seed, Integral) or not 0 <= int(seed) < 2**32:
        raise InputError(f"seed must be a whole number from 0 to {2**32 - 1:,}, got {seed!r}.")
    return int(seed)

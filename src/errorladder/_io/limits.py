"""The sizes past which input is refused."""

from errorladder._core.errors import InputError

MAX_COLUMNS = 25_000
MAX_CLASSES = 22_000
MAX_CELL_BYTES = 10_000_000  # Of text. Images and audio have their own limits.
MAX_MEDIA_BYTES = 500_000_000
MAX_PIXELS = 80_000_000
MAX_SAMPLES = 200_000_000


def check_columns(count: int, source: object) -> None:
    """Refuse a table that is too wide."""
    if count > MAX_COLUMNS:
        raise InputError(
            f"{source} has {count:,} columns, and the limit is {MAX_COLUMNS:,}. "
            "Keep fewer, or store a long vector as one list column in Parquet."
        )

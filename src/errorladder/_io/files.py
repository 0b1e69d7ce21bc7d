"""One file, read as the format that its first bytes or its name show."""

import gzip
import io
import json
import re
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import polars as pl

from errorladder._core.errors import InputError
from errorladder._io.delimited import decode, read_delimited
from errorladder._io.excel import read_workbook
from errorladder._io.frames import POLARS_ERRORS, first_line, to_series
from errorladder._io.limits import MAX_FILE_BYTES, check_columns, fits_in_memory
from errorladder._io.sheet import Sheet

JSON_SUFFIXES = (".jsonl", ".ndjson", ".json")
TABLE_SUFFIXES = (
    ".csv",
    ".tsv",
    ".parquet",
    ".pq",
    ".jsonl",
    ".ndjson",
    ".xlsx",
    ".xls",
    ".ods",
    ".arrow",
    ".feather",
)

_PARQUET, _ARROW, _GZIP = b"PAR1", b"ARROW1", b"\x1f\x8b"
_ROW_BYTES = 32  # For the arrays that a table holds beside its frame.
_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


def suffix_of(path: Path) -> str:
    """The suffix that names a file's format, in lower case and less any `.gz`."""
    return Path(path.name.lower().removesuffix(".gz")).suffix


def read_file(path: Path, columns: Sequence[str] | None) -> Sheet:
    """The rows of the file, with its text columns still to be typed."""
    with readable(path):
        sheet = _read_parquet(path) or _read(path, columns)
    sheet.sources, sheet.folder = [path], path.parent
    return sheet


@contextmanager
def readable(path: Path) -> Iterator[None]:
    """Turn a reader's complaint about this file into an `InputError`."""
    try:
        yield
    except InputError:
        raise
    except (OSError, EOFError, zlib.error) as error:
        cause = getattr(error, "strerror", None) or first_line(error)
        raise InputError(
            f"Cannot read {path}: {cause}. Check that it is whole and readable."
        ) from error
    except (*POLARS_ERRORS, ValueError) as error:
        raise InputError(
            f"Cannot read {path}: {first_line(error)}. Write the file again."
        ) from error


def parquet_shape(path: Path) -> tuple[pl.Schema, int, int] | None:
    """A plain Parquet file's columns, its rows, and about how many bytes they take in memory."""
    with readable(path):
        if not path.is_file():
            return None
        with path.open("rb") as file:
            if file.read(len(_PARQUET)) != _PARQUET:
                return None
        scan = scan_parquet(path)
        schema, rows = scan.collect_schema(), scan.select(pl.len()).collect().item()
    check_columns(len(schema), path)
    width = _ROW_BYTES + sum(8 if dtype.is_numeric() else 16 for dtype in schema.values())
    return schema, rows, max(rows * width, path.stat().st_size)


def scan_parquet(path: Path) -> pl.LazyFrame:
    """The file, whose name is taken as it stands."""
    return pl.scan_parquet(path.resolve(), glob=False, hive_partitioning=False)


def _read_parquet(path: Path) -> Sheet | None:
    if not (shape := parquet_shape(path)):
        return None
    if not fits_in_memory(shape[2]):
        raise InputError(
            f"{path} would take about {shape[2] / 1e9:,.0f} GB, too much to work on in this "
            "machine's memory. Only evaluate, diagnose and check stream, and only when every "
            "source is Parquet. Take a sample of the rows, or fewer columns."
        )
    return Sheet(scan_parquet(path).collect())


def _read(path: Path, columns: Sequence[str] | None) -> Sheet:
    source, suffix = str(path), suffix_of(path)
    with path.open("rb") as file:
        content = _whole(file, path)
    if content.startswith(_WORKBOOKS):
        return read_workbook(content, source, columns)
    if content.startswith(_PARQUET) or suffix in (".parquet", ".pq"):
        sheet = Sheet(pl.read_parquet(content))
    elif content.startswith(_ARROW):
        sheet = Sheet(pl.read_ipc(content))
    elif suffix in JSON_SUFFIXES or re.match(rb'\s*\{\s*"', content[:100]):
        sheet = _read_json(content, source)
    else:
        sheet = read_delimited(content, source, columns, tabs=suffix in (".tsv", ".tab"))
    sheet.is_ascii = content.isascii() and b"\\u" not in content
    check_columns(sheet.frame.width, source)
    return sheet


def _whole(file: io.BufferedReader, path: Path) -> bytes:
    """The file's bytes, unpacked."""
    size = path.stat().st_size
    if size <= MAX_FILE_BYTES and not file.peek(2).startswith(_GZIP):
        return file.read()
    content = io.BytesIO()
    with gzip.open(file) as packed:
        while size <= MAX_FILE_BYTES and content.write(packed.read(1 << 22)):
            size = content.tell()
    if size > MAX_FILE_BYTES:
        raise InputError(
            f"{path} holds more than {MAX_FILE_BYTES // 10**9} GB, the limit for one file that is "
            "not Parquet. Convert it to Parquet, or cut it into several files."
        )
    return content.getvalue()


def _read_json(content: bytes, source: str) -> Sheet:
    frame = None
    if (
        content.startswith(b"{")
        and content.count(b"\n") > 1000
        and not re.search(rb"\r[^\n]", content)
    ):
        try:
            frame = pl.read_ndjson(content, infer_schema_length=None)
        except POLARS_ERRORS:
            frame = None  # Python's reader names the line, and takes values of mixed types.
    if frame is None:
        records = _records(decode(content, source), source)
        names = dict.fromkeys(name for record in records for name in record)
        check_columns(len(names), source)
        frame = pl.DataFrame(
            [to_series(name, [record.get(name) for record in records]) for name in names]
        )
    text = {name for name, dtype in frame.schema.items() if dtype == pl.String}
    return Sheet(
        frame, untyped=text, stretches=[(f"record {{}} of {source}", range(1, frame.height + 1))]
    )


def _records(text: str, source: str) -> list[dict[str, Any]]:
    is_array = text.lstrip().startswith("[")
    records: list[dict[str, Any]] = []
    for before, line in enumerate([text] if is_array else re.split(r"\r\n?|\n", text)):
        if not line.strip():
            continue
        try:
            value = json.loads(line)
            values = value if is_array else [value]
            if not all(isinstance(record, dict) for record in values):
                raise ValueError("a row is not an object")
        except (ValueError, RecursionError) as error:
            raise InputError(
                f"Line {before + getattr(error, 'lineno', 1):,} of {source} is not a JSON object "
                f"({getattr(error, 'msg', error)}); it starts {line[:40]!r}. Put one object on "
                "each line."
            ) from error
        records += values
    return records

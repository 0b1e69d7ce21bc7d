"""One file, read as the format that its first bytes or its name show."""

import gzip
import io
import re
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import polars as pl

from errorladder._core.errors import InputError, first_line
from errorladder._io.delimited import read_delimited
from errorladder._io.excel import read_workbook
from errorladder._io.frames import POLARS_ERRORS
from errorladder._io.json_text import read_json
from errorladder._io.limits import MAX_FILE_BYTES, check_columns, check_memory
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
# Among more code pages than one, detection misreads short or sparse accents.
_ENCODINGS = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252")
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
    check_memory(shape[2], path)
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
    else:
        content, encoding = _as_utf8(content, source)
        if suffix in JSON_SUFFIXES or re.match(rb'(\xef\xbb\xbf)?\s*\{\s*"', content[:100]):
            sheet = read_json(content, source)
        else:
            sheet = read_delimited(content, source, columns, tabs=suffix in (".tsv", ".tab"))
        sheet.is_ascii = encoding == "ascii" and b"\\u" not in content
        if encoding == "cp1252":
            sheet.notes.append(
                f"{source} is not UTF-8, and was read as Windows-1252 (Western European). If its "
                "letters look wrong, save it as UTF-8."
            )
    check_columns(sheet.frame.width, source)
    return sheet


def _as_utf8(content: bytes, source: str) -> tuple[bytes, str]:
    """The text in UTF-8, and the encoding that it came in."""
    import chardet

    encoding = chardet.detect(
        content,
        max_bytes=len(content) + 1,
        include_encodings=_ENCODINGS,
        no_match_encoding=None,
        compat_names=False,
    )["encoding"]
    if encoding is None:
        raise InputError(
            f"{source} is not plain text in UTF-8, UTF-16 or Windows-1252. Save it as UTF-8 (in "
            "Excel, 'CSV UTF-8') with no control characters, or give a Parquet or Excel file."
        )
    is_utf8 = encoding.startswith(("ascii", "utf-8"))
    return content if is_utf8 else content.decode(encoding).encode(), encoding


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

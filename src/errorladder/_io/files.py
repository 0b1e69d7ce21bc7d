"""One file, read as the format that its first bytes or its name show."""

import gzip
import io
import re
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import polars as pl

from errorladder._core.errors import InputError, first_line, listing
from errorladder._io.formats.delimited import read_delimited
from errorladder._io.formats.excel import read_workbook
from errorladder._io.formats.json_text import read_json
from errorladder._io.frames import POLARS_ERRORS
from errorladder._io.limits import MAX_FILE_BYTES, check_columns, check_memory
from errorladder._io.sheet import Sheet

_JSON_SUFFIXES = (".jsonl", ".ndjson", ".json")
TABLE_SUFFIXES = (
    *(".csv", ".tsv", ".jsonl", ".ndjson", ".xlsx", ".xls", ".ods"),
    *(".parquet", ".pq", ".arrow", ".feather"),
)

_PARQUET, _ARROW, _GZIP = b"PAR1", b"ARROW1", b"\x1f\x8b"
_ROW_BYTES = 32  # For the arrays that a table holds beside its frame.
# Among more code pages than one, detection misreads short or sparse accents.
_ENCODINGS = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252")
_NAME_IT = "name its code page, as in encoding='cp1251' (--encoding)"
_GLANCE = 200_000  # Bytes.
_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


def suffix_of(path: Path) -> str:
    """The suffix that names a file's format, in lower case and less any `.gz`."""
    return Path(path.name.lower().removesuffix(".gz")).suffix


def read_file(path: Path, columns: Sequence[str] | None, encoding: str | None = None) -> Sheet:
    """The rows of the file, with its text columns still to be typed."""
    with readable(path):
        sheet = _read_parquet(path) or _read(path, columns, encoding)
    check_columns(sheet.frame.width, path)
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
        raise InputError(
            f"Cannot read {path}: {first_line(error)}. Check that it is whole and readable."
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


def _read(path: Path, columns: Sequence[str] | None, encoding: str | None) -> Sheet:
    source, suffix, content = str(path), suffix_of(path), _unpacked(path)
    if content.startswith(_WORKBOOKS):
        return read_workbook(content, source, columns)
    if content.startswith(_PARQUET) or suffix in (".parquet", ".pq"):
        return Sheet(pl.read_parquet(content))
    if content.startswith(_ARROW):
        return Sheet(pl.read_ipc(content))
    used = encoding or _encoding_of(content, source)
    if encoding or not used.startswith(("ascii", "utf-8")):
        content = _as_utf8(content, used, source)
    if suffix in _JSON_SUFFIXES or re.match(rb'(\xef\xbb\xbf)?\s*\{\s*"', content[:100]):
        sheet = read_json(content, source)
    else:
        sheet = read_delimited(content, source, columns, tabs=suffix in (".tsv", ".tab"))
    sheet.is_ascii = used == "ascii" and b"\\" not in content
    if used == "cp1252" and not (encoding or content.isascii()):
        sheet.cautions.append(_code_page_caution(content, source))
    return sheet


def _encoding_of(content: bytes, source: str) -> str:
    import chardet

    encoding = chardet.detect(
        content,
        max_bytes=_GLANCE if content.isascii() else len(content) + 1,
        include_encodings=_ENCODINGS,
        no_match_encoding=None,
        compat_names=False,
    )["encoding"]
    if encoding is None:
        raise InputError(
            f"{source} is not plain text in UTF-8, UTF-16 or Windows-1252. Save it as UTF-8 (in "
            f"Excel, 'CSV UTF-8') with no control characters, or {_NAME_IT}."
        )
    return encoding


def _as_utf8(content: bytes, encoding: str, source: str) -> bytes:
    try:
        return content.decode(str(encoding)).encode()
    except LookupError as error:
        raise InputError(
            f"There is no encoding {encoding!r}. Give one of Python's names, such as 'cp1251'."
        ) from error
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise InputError(
            f"Line {line:,} of {source} is not in {encoding}. Save it as UTF-8, or {_NAME_IT}."
        ) from error


def _code_page_caution(content: bytes, source: str) -> str:
    """Any code page passes for Windows-1252, so only a reader of the words can tell."""
    start = max(0, next(re.finditer(rb"[\x80-\xff]", content)).start() - 20)
    text = content[start : start + _GLANCE].decode(errors="ignore")
    words = [*dict.fromkeys(re.findall(r"[A-Za-z]{0,20}[^\0-\x7f][^\0-@]{0,20}", text))]
    return (
        f"{source} is not UTF-8. Read as Windows-1252, it holds {listing(words[:3])}. If those "
        f"letters are wrong, {_NAME_IT}."
    )


def _unpacked(path: Path) -> bytes:
    size = path.stat().st_size
    content = path.read_bytes() if size <= MAX_FILE_BYTES else b""
    if content.startswith(_GZIP):
        plain = io.BytesIO()
        with gzip.open(io.BytesIO(content)) as packed:
            while plain.tell() <= MAX_FILE_BYTES and plain.write(packed.read(1 << 22)):
                size = plain.tell()
        content = plain.getvalue()
    if size > MAX_FILE_BYTES:
        raise InputError(
            f"{path} holds more than {MAX_FILE_BYTES // 10**9} GB, the limit for one file that is "
            "not Parquet. Convert it to Parquet, or cut it into several files."
        )
    return content

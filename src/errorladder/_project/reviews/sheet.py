"""A review as a spreadsheet, out and in again."""

import hashlib
import os
import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import polars as pl

from errorladder._core.atomic import atomic_path, local_path
from errorladder._core.errors import InputError, listing
from errorladder._diagnosis.examples import shown_answers
from errorladder._io import write_frame
from errorladder._io.files import read_file
from errorladder._project.reviews.review import UNSURE, Change, Review

ROW, DONE, ANSWER, COMMENT = "review row", "review done", "review label", "review comment"
TAG = "tag: "
_CANNOT_TELL = "(cannot tell)"
_NO = {"", "0", "0.0", "no", "n", "false", "-"}
# A spreadsheet runs a cell that starts so, unless an apostrophe comes first.
_FORMULA = re.compile(r"'*\s*(?![-+]\d[\d.]*$)[=+\-@]|'*[\t\r]")


def as_text(cell: str) -> str:
    """The cell, in a form that a spreadsheet will not run as a formula."""
    return f"'{cell}" if _FORMULA.match(cell) else cell


def write_sheet(
    frame: pl.DataFrame, path: str | os.PathLike[str], inputs: Iterable[Path] = ()
) -> None:
    """Write a file for a spreadsheet. A CSV is guarded more widely than a table of data is."""
    if Path(path).suffix.lower() != ".csv":
        write_frame(frame, path, inputs)
        return
    with atomic_path(path, inputs=inputs) as scratch:
        scratch.write_bytes(sheet_bytes(frame))


def sheet_bytes(frame: pl.DataFrame) -> bytes:
    """The frame as CSV with every text cell kept as text, marked as UTF-8 for Excel."""
    columns = {
        as_text(column.name): (
            pl.Series([cell and as_text(cell) for cell in column.cast(pl.String)], dtype=pl.String)
            if not column.dtype.is_numeric()
            else column
        )
        for column in frame
    }
    return pl.DataFrame(columns).write_csv(include_bom=True, line_terminator="\r\n").encode()


def to_sheet(review: Review) -> pl.DataFrame:
    """A line for each sampled row: what there is to see, then what has been said of it."""
    names, entries = review.state()
    said: dict[str, list[str | None]] = {}
    if review.mode == "tags":
        said[DONE] = ["x" if entry.done else None for entry in entries]
        for name in names:
            said[TAG + name] = ["x" if name in entry.tags else None for entry in entries]
    else:
        answers = (entry.answer if entry.done else None for entry in entries)
        said[ANSWER] = [_CANNOT_TELL if answer == UNSURE else answer for answer in answers]
    if review.mode != "blind":
        said[COMMENT] = [entry.comment or None for entry in entries]
    columns = [pl.Series(name, cells, dtype=pl.String) for name, cells in said.items()]
    context = [column for column in _context(review) if column.name not in (ROW, *said)]
    return pl.DataFrame([pl.Series(ROW, _references(review)), *context, *columns])


def export_sheet(review: Review, path: str | os.PathLike[str]) -> None:
    """Write the review's sheet, but not over an earlier one that was filled in and never read."""
    said: dict[str, dict[str, str]] = {}
    with suppress(InputError):
        said = _filled_lines(review, read_file(local_path(path), None).frame)
    entries = zip(_references(review), review.state()[1], strict=True)
    untouched = (row for row, entry in entries if not (entry.done or entry.tags or entry.comment))
    changes = (_change(0, said[row]) for row in untouched if row in said)
    if unread := sum(bool(it.done or it.answer is not None or it.comment) for it in changes):
        raise InputError(
            f"{path} has {unread:,} filled rows that the review lacks, and they would be lost. "
            "Export to another name, or read it in first with sheet= (--import)."
        )
    write_sheet(to_sheet(review), path, review.table.sources)


def from_sheet(review: Review, path: str | os.PathLike[str]) -> int:
    """Take in a filled sheet as one batch, and count its lines. Blank lines change nothing."""
    sheet = read_file(local_path(path), None).frame  # Untyped, so "007" and "NA" stay as written.
    lines = _filled_lines(review, sheet)
    known = {ROW, *_said_columns(review, sheet), *_context_names(review)}
    if strange := [name for name in sheet.columns if name not in known]:
        raise InputError(
            f"The sheet's columns {listing(strange)} mean nothing in {review.mode} mode. "
            f"Remove them, or name a tag's column like {TAG + 'blurry'!r}."
        )
    places = {reference: place for place, reference in enumerate(_references(review))}
    if strange := [reference for reference in lines if reference not in places]:
        raise InputError(
            f"The sheet's row {strange[0]!r} is not in this sample. It was exported from "
            "another table, model, mode or project: export a new one."
        )
    review.apply([_change(places[reference], cells) for reference, cells in lines.items()])
    return len(lines)


def _filled_lines(review: Review, sheet: pl.DataFrame) -> dict[str, dict[str, str]]:
    """The cells that people fill in, by the row's reference, for each line where they did."""
    if ROW not in sheet.columns:
        raise InputError(f"The sheet has no column {ROW!r}. Start from an exported sheet.")
    said = _said_columns(review, sheet)
    lines = sheet.select(pl.all().cast(pl.String).fill_null("")).iter_rows(named=True)
    return {
        line[ROW]: {name: _unescaped(line[name]) for name in said}
        for line in lines
        if any(line[name].strip() for name in said)
    }


def _said_columns(review: Review, sheet: pl.DataFrame) -> list[str]:
    if review.mode != "tags":
        return [name for name in sheet.columns if name in (ANSWER, COMMENT)]
    context = _context_names(review)
    return [n for n in sheet.columns if n in (DONE, COMMENT) or (_is_tag(n) and n not in context)]


def _is_tag(column: str) -> bool:
    return column.lower().startswith(TAG.strip())


def _context_names(review: Review) -> set[str]:
    names = [*review.table.frame.columns, "prediction"]
    return {*names, *map(as_text, names)}


def _change(place: int, cells: dict[str, str]) -> Change:
    def marked(name: str) -> bool:
        return cells.get(name, "").strip().lower() not in _NO

    marks = {name[len(TAG.strip()) :]: marked(name) for name in cells if _is_tag(name)}
    answer = cells.get(ANSWER, "").strip() or None
    return Change(
        place,
        marked(DONE) or any(marks.values()),
        marks,
        cells.get(COMMENT),
        UNSURE if answer == _CANNOT_TELL else answer,
    )


def _unescaped(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell


def _references(review: Review) -> list[str]:
    """Names that only these rows have, and that no spreadsheet takes for numbers."""
    identities = review.store.identities()
    digests = (hashlib.sha256(identities[row].encode()) for row in review.placed.row_ids)
    return [f"row-{digest.hexdigest()[:12]}" for digest in digests]


def _context(review: Review) -> list[pl.Series]:
    """The columns that help whoever fills the sheet in. A blind sheet hints at no label."""
    rows = review.table.take(review.placed.sample.rows)
    is_blind = review.mode == "blind"
    hidden = ("image", "audio") if is_blind else ()  # A file's path often names its class.
    names = [name for name, kind in rows.inputs.items() if kind not in hidden]
    if not is_blind:
        names = [name for name in (rows.roles.id, *names, *rows.roles.labels) if name]
    columns = {name: rows.frame[name] for name in names}
    if review.mode == "tags" and rows.outputs.predicted is not None:
        answers = shown_answers(rows, rows.outputs.predicted)
        columns["prediction"] = pl.Series("prediction", answers, dtype=pl.String)
    return [c for c in columns.values() if not (c.dtype.is_nested() or c.dtype == pl.Binary)]

"""A few of the user's rows, shown with their label and the model's answer."""

from errorladder._core.errors import InputError
from errorladder._core.table import Array, Table
from errorladder._io.media import media_bytes, thumbnail
from errorladder._render.blocks import Block, Exhibit, Gallery, Grid

_LONGEST_TEXT = 240
_MOST_COLUMNS = 6


def examples(table: Table, rows: Array, *, first: tuple[str, ...] = ()) -> Block:
    """The rows as a gallery of their images or texts, or else as a table with `first` leading."""
    shown = table.take(rows)
    captions = [_caption(shown, row) for row in range(len(shown))]
    by_kind = {kind: column for column, kind in reversed([*shown.inputs.items()])}
    if column := by_kind.get("image"):
        return Gallery([_picture(shown, column, *numbered) for numbered in enumerate(captions)])
    if column := by_kind.get("text"):
        texts = shown.frame[column]
        return Gallery(
            [Exhibit(said, _cell(text)) for said, text in zip(captions, texts, strict=True)]
        )
    plain = [name for name, kind in shown.inputs.items() if kind != "embedding"]
    names = [name for name in (shown.roles.id, *first, *plain) if name in shown.frame.columns]
    columns = [*dict.fromkeys(names)][:_MOST_COLUMNS]
    cells = [[_cell(shown.frame[row, name]) for name in columns] for row in range(len(shown))]
    return Grid(
        ["Result", *columns], [[said, *row] for said, row in zip(captions, cells, strict=True)]
    )


def _caption(table: Table, row: int) -> str:
    predicted, truth = table.outputs.predicted, table.truth
    if predicted is None or truth is None:
        given = table.outputs.loss
        return "" if given is None else f"{table.roles.loss} {_cell(given[row])}"

    def spoken(answer: Array) -> str:
        if table.task == "multilabel":
            return (
                ", ".join(n for n, on in zip(table.classes, answer, strict=True) if on == 1)
                or "none"
            )
        if table.is_classification:
            return table.classes[answer] if answer >= 0 else "no answer"
        return _cell(answer)

    return f"{spoken(truth[row])}, predicted {spoken(predicted[row])}"


def _picture(table: Table, column: str, row: int, caption: str) -> Exhibit:
    try:
        picture = thumbnail(media_bytes(table, column, row), size=112)
    except InputError:
        return Exhibit(caption, "This image cannot be read.")
    return Exhibit(
        caption, picture, "image/png" if picture.startswith(b"\x89PNG") else "image/jpeg"
    )


def _cell(value: object) -> str:
    if isinstance(value, bytes):
        return f"{len(value):,} bytes"
    text = "" if value is None else f"{value:.4g}" if isinstance(value, float) else str(value)
    return text if len(text) <= _LONGEST_TEXT else text[:_LONGEST_TEXT] + "…"

"""A few of the user's rows, shown with their label and the model's answer."""

from itertools import islice

import numpy as np

from errorladder._core.errors import InputError
from errorladder._core.table import Array, Table
from errorladder._diagnosis.row_losses import SetLosses
from errorladder._io.media import excerpt, media_bytes, media_type, thumbnail
from errorladder._render.blocks import Block, Exhibit, Gallery, Grid

_LONGEST_TEXT = 240
_MOST_COLUMNS = 6
_LONGEST_CLIP = 60_000  # In bytes. A longer one is cut and compressed, to keep a report small.
_EXCERPT_SECONDS = 5
_MOST_CLIPS = 3
_MOST_MISTAKES = 12


def example_mistakes(table: Table, row_losses: SetLosses, seed: int) -> Block | None:
    """Dev's costliest mistakes on images, clips or texts. Equal ones are drawn at random."""
    if not {"image", "audio", "text"} & {*table.inputs.values()}:
        return None
    dev = table.part("dev")
    losses, _ = row_losses(dev)
    predicted, is_wrong = dev.outputs.predicted, losses > 0
    if dev.is_classification and predicted is not None:
        is_wrong &= predicted != dev.truth
    if not is_wrong.any():
        return None
    rows = np.random.default_rng(seed).permutation(np.flatnonzero(is_wrong))
    return examples(dev, rows[np.argsort(-losses[rows], kind="stable")[:_MOST_MISTAKES]])


def examples(table: Table, rows: Array, *, first: tuple[str, ...] = ()) -> Block:
    """The rows as a gallery of their images, clips or texts, or as a table with `first` leading."""
    shown = table.take(rows)
    captions = [_caption(shown, row) for row in range(len(shown))]
    by_kind: dict[str, str] = {kind: column for column, kind in reversed([*shown.inputs.items()])}
    for kind in filter(by_kind.__contains__, ("image", "audio", "text")):
        each = (exhibit(shown, by_kind[kind], *numbered) for numbered in enumerate(captions))
        if exhibits := [*islice(filter(None, each), _MOST_CLIPS if kind == "audio" else None)]:
            return Gallery(exhibits)
    plain = [name for name, kind in shown.inputs.items() if kind != "embedding"]
    names = [name for name in (shown.roles.id, *first, *plain) if name in shown.frame.columns]
    columns = [*dict.fromkeys(names)][:_MOST_COLUMNS]
    cells = [[_cell(shown.frame[row, name]) for name in columns] for row in range(len(shown))]
    return Grid(
        ["Result", *columns], [[said, *row] for said, row in zip(captions, cells, strict=True)]
    )


def exhibit(table: Table, column: str, row: int, caption: str) -> Exhibit | None:
    """A row's text, image or clip to show, or None if it is unreadable."""
    if (kind := table.inputs[column]) == "text":
        return Exhibit(caption, _cell(table.frame[column][row]))
    try:
        content = media_bytes(table, column, row)
        content = thumbnail(content) if kind == "image" else bytes(content)
        if kind == "audio" and len(content) > _LONGEST_CLIP:
            content = excerpt(content, _EXCERPT_SECONDS)
    except InputError:
        return None
    return Exhibit(caption, content, media_type(content))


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


def _cell(value: object) -> str:
    if isinstance(value, bytes):
        return f"{len(value):,} bytes"
    text = "" if value is None else f"{value:.4g}" if isinstance(value, float) else str(value)
    return text if len(text) <= _LONGEST_TEXT else text[:_LONGEST_TEXT] + "…"

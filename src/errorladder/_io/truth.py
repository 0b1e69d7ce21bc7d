"""Labels as arrays. Classes, their order and the positive class never depend on test."""

import re
from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from errorladder._core.classes import Coded, class_index, class_name, factorize, in_order, recode
from errorladder._core.errors import InputError, listing, not_found
from errorladder._core.options import TableOptions
from errorladder._core.table import MISSING, Array, Table
from errorladder._io.limits import MAX_CLASSES, check_cells
from errorladder._io.probabilities import probability_columns
from errorladder._io.roles import as_numbers, free_columns, is_plain
from errorladder._io.spelling import (
    refuse_other_spellings,
    refuse_spoilt_numbers,
    refuse_twin_classes,
    yes_or_no,
)
from errorladder._io.task import guess_task, holds_fractions, named_task, spread

_SAYS_YES = re.compile(r"(?i)\+?1|true|yes|y|pos|positive")
_SAYS_NO = re.compile(r"(?i)0|-1|false|neg|negative|(no|not|non)([\W_].*)?")
_NO_ANSWER = ("-1", "?", "na", "n/a", "nan", "none", "null", "unknown", "abstain")
_PAIRS = (("0", "1"), ("false", "true"), ("no", "yes"))


def with_truth(
    table: Table, options: TableOptions, sealed: Array | None
) -> tuple[Table, Coded | None]:
    """The table with task, classes and truth, and its predictions' codes if they were read."""
    frame, roles = table.frame, table.roles
    task = named_task(options.get("task"))
    if not roles.labels:
        return replace(table, task="loss" if roles.loss else "unlabelled"), None
    if len(roles.labels) > 1 or task == "multilabel":
        if task not in (None, "multilabel", "classification"):
            raise InputError(f"The task {task!r} takes one label, not {listing(roles.labels)}.")
        truth = np.column_stack([yes_or_no(frame[label], "label") for label in roles.labels])
        return replace(table, task="multilabel", truth=truth, classes=roles.labels), None
    column = frame[roles.labels[0]]
    if not is_plain(column) or column.dtype.is_temporal():
        raise InputError(
            f"The label column {column.name!r} holds {column.dtype}. A label is a class, a number "
            "or a transcript, and several labels take a column of 0 and 1 each."
        )
    if task is None and options.get("positive") is None:
        task = guess_task(frame, column.name, next(iter(roles.predictions), None), sealed)
    if task == "regression":
        return replace(table, task="regression", truth=as_numbers(column, "label")), None
    if task == "transcript":
        check_cells(column := column.cast(pl.String))
        return replace(table, task="transcript", truth=column.to_numpy()), None
    return _with_classes(table, column, options, sealed)


def _with_classes(
    table: Table, column: pl.Series, options: TableOptions, sealed: Array | None
) -> tuple[Table, Coded | None]:
    task, positive = named_task(options.get("task")), options.get("positive")
    codes, names = _factorized(column)
    refuse_other_spellings(table, (codes, names))
    seen = _occurring((codes, names), sealed) or names
    if task is None:
        refuse_spoilt_numbers(column.name, seen)
        refuse_twin_classes(column, (codes, names))

    by_class = probability_columns(table, free_columns(table, options), seen, sealed)
    classes = _joined(seen, by_class)
    predicted = _coded_predictions(table)
    if predicted:
        classes = _with_predicted_classes(classes, _occurring(predicted, sealed), task)
    if len(classes) == 1:
        classes = _joined(classes, _opposite(classes[0], positive))
    is_binary = len(classes) == 2 and task != "multiclass"
    if not is_binary and (task == "binary" or positive is not None):
        raise InputError(
            f"A binary task, or a positive class, needs two classes, but {column.name!r} has "
            f"{len(classes):,}: {listing(classes)}. Drop the option, or merge the classes."
        )
    index = class_index(classes)
    late = [name for name in names if name not in index]
    if late and is_binary:
        raise InputError(
            f"The label {column.name!r} is {listing(classes)} below test, but test or production "
            f"also holds {listing(late)}. Correct those rows, or pass task='multiclass'."
        )
    notes = [f"Only test or production has the classes {listing(late)}."] if late else []
    truth = recode(codes, names, classes + late)
    table = replace(
        table,
        task="binary" if is_binary else "multiclass",
        truth=truth,
        classes=(*classes, *late),
        positive=_positive(classes, positive, by_class, truth, sealed) if is_binary else None,
        roles=replace(table.roles, probabilities=tuple(by_class.values())),
        notes=(*table.notes, *notes),
    )
    return table, predicted


def _factorized(column: pl.Series) -> Coded:
    """The labels' codes. Too many classes are refused before each is named."""
    is_varied = len(column) > MAX_CLASSES and spread(column, None, 256).n_unique() > 240
    count = column.n_unique() - 1 if is_varied else 0
    if count <= MAX_CLASSES:
        codes, names = factorize(column)
        if not names:
            raise InputError(f"The label column {column.name!r} is empty on every row. Fill it in.")
        if (count := len(names)) <= MAX_CLASSES:
            return codes, names
    raise InputError(
        f"The label {column.name!r} has more classes than the limit of {MAX_CLASSES:,}. Check the "
        "column's name, or pass task='regression' for numbers or task='transcript' for free text."
    )


def _coded_predictions(table: Table) -> Coded | None:
    if not table.roles.predictions:
        return None
    answers = table.frame[table.roles.predictions[0]]
    return factorize(answers) if is_plain(answers) and not holds_fractions(answers) else None


def _occurring(coded: Coded, rows: Array | None) -> list[str]:
    codes, names = coded
    if rows is None:
        return names
    occurs = np.zeros(len(names) + 1, dtype=bool)
    occurs[codes[rows]] = True
    return [name for name, found in zip(names, occurs, strict=False) if found]


def _joined(classes: list[str], more: Collection[str]) -> list[str]:
    """The classes and the names that are new to them, in order."""
    if set(classes) <= {"false", "true"}:
        more = [{"0": "false", "1": "true"}.get(name, name) for name in more]
    elif set(classes) <= {"0", "1"}:
        more = [{"false": "0", "true": "1"}.get(name, name) for name in more]
    return in_order({*classes, *more})


def _with_predicted_classes(classes: list[str], answers: list[str], task: str | None) -> list[str]:
    """Add the classes that are only ever predicted, unless they look like failed answers."""
    wider = _joined(classes, [name for name in answers if name.lower() not in _NO_ANSWER])
    new = len(wider) - len(classes)
    if len(classes) == 1:
        are_alike = len({name.lstrip("-").isdecimal() for name in wider}) == 1
        return wider if are_alike and new < 20 else classes
    is_binary = len(classes) == 2 and task != "multiclass"
    return classes if is_binary or new > len(classes) else wider


def _opposite(name: str, positive: object) -> Sequence[str]:
    """The class that a column of one value leaves unsaid, where that is plain."""
    if (given := class_name(positive)) and given not in class_index([name]):
        return [given]
    return next((pair for pair in _PAIRS if name in pair), ())


def _positive(
    classes: list[str],
    given: object,
    with_probabilities: Collection[str],
    truth: Array,
    sealed: Array | None,
) -> int:
    """The class asked for; or that says yes; or that alone has probabilities; or is rarer."""
    if given is not None:
        code = class_index(classes).get(class_name(given) or "", MISSING)
        if code == MISSING:
            raise not_found("class", given, classes)
        return code
    for votes in (
        [not _SAYS_NO.fullmatch(name) for name in classes],
        [bool(_SAYS_YES.fullmatch(name)) and classes != ["1", "2"] for name in classes],
        [name in with_probabilities for name in classes],
    ):
        if sum(votes) == 1:
            return votes.index(True)
    codes = truth if sealed is None else truth[sealed]
    # Near a tie, chance should not pick the class.
    return int(np.count_nonzero(codes == 0) >= 0.8 * np.count_nonzero(codes == 1))

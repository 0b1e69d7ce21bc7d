"""Labels as arrays. Classes, their order and the positive class never depend on test."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from errorladder._core.classes import class_index, class_name, factorize, in_order, recode
from errorladder._core.errors import InputError, listing, not_found
from errorladder._core.table import MISSING, SETS, Array, Table, set_title
from errorladder._io.limits import MAX_CLASSES
from errorladder._io.probabilities import probability_columns
from errorladder._io.roles import as_numbers
from errorladder._io.spelling import lookalikes, yes_or_no
from errorladder._io.task import guess_task, named_task, spread

Coded = tuple[Array, list[str]]


def with_truth(
    table: Table, task: str | None, positive: object, sealed: Array | None
) -> tuple[Table, Coded | None]:
    """The table with task, classes and truth, and its predictions' codes if they were read."""
    frame, labels = table.frame, table.roles.labels
    named = named_task(task)
    if not labels:
        return replace(table, task="loss" if table.roles.loss else "unlabelled"), None
    if len(labels) > 1 or named == "multilabel":
        if named not in (None, "multilabel", "classification"):
            raise InputError(f"The task {task!r} takes one label, not {listing(labels)}.")
        truth = np.column_stack([yes_or_no(frame[label], "label") for label in labels])
        return replace(table, task="multilabel", truth=truth, classes=labels), None
    column = frame[labels[0]]
    guessed = guess_task(frame, column.name, next(iter(table.roles.predictions), None), sealed)
    kind = named or ("classification" if positive is not None else guessed)
    if kind == "regression":
        return replace(table, task="regression", truth=as_numbers(column, "label")), None
    if kind == "transcript":
        return replace(table, task="transcript", truth=column.cast(pl.String).to_numpy()), None
    return _with_classes(table, column, named, positive, sealed)


def _with_classes(
    table: Table, column: pl.Series, named: str | None, positive: object, sealed: Array | None
) -> tuple[Table, Coded | None]:
    codes, names = _factorized(column)
    seen = _occurring((codes, names), sealed) or names
    if not named:
        _refuse_spoilt_numbers(column.name, seen)
    _refuse_other_spellings(table, codes, names)
    by_class = probability_columns(table, seen, sealed)
    classes = _joined(seen, by_class)
    predicted = None
    if table.roles.predictions and _holds_classes(
        answers := table.frame[table.roles.predictions[0]]
    ):
        predicted = factorize(answers)
        wider = _joined(classes, _occurring(predicted, sealed))
        # Beside two classes, or in great number, other answers are mistakes and not classes.
        if len(classes) == 1 or (len(classes) > 2 and len(wider) <= 2 * len(classes)):
            classes = (
                wider
                if set(wider) != {*classes, *predicted[1]}
                or _overlap(classes, predicted[1])
                or len(classes) == 1
                else classes
            )
    if len(classes) == 1:
        classes = _joined(classes, _opposite(classes[0], positive))
    is_binary = len(classes) == 2 and named != "multiclass"
    if named == "binary" and not is_binary:
        raise InputError(
            f"A binary task has two classes, but {column.name!r} has {listing(classes)}."
        )
    late = _joined(classes, names)
    if (
        late := [name for name in late if name not in set(classes)]
        if len(late) > len(classes)
        else []
    ):
        if is_binary:
            raise InputError(
                f"The label {column.name!r} is {listing(classes)} below test, but test or production "
                f"also holds {listing(late)}. Correct those rows, or pass task='multiclass'."
            )
        note = f"Only test or production has the classes {listing(late)}."
        table = replace(table, notes=(*table.notes, note))
    classes = [*classes, *late]
    truth = recode(codes, names, classes)
    if positive is not None and not is_binary:
        raise InputError(
            f"A positive class needs a task of two classes, but {column.name!r} has {len(classes)}."
        )
    table = replace(
        table,
        task="binary" if is_binary else "multiclass",
        truth=truth,
        classes=tuple(classes),
        positive=_positive(classes, positive, truth, sealed) if is_binary else None,
        roles=replace(table.roles, probabilities=tuple(by_class.values())),
    )
    return table, predicted


def _overlap(classes: Sequence[str], answers: Sequence[str]) -> bool:
    return not set(classes).isdisjoint(answers)


def _holds_classes(answers: pl.Series) -> bool:
    if answers.dtype.is_float():
        return bool((answers.fill_nan(None) % 1 == 0).all())
    return not answers.dtype.is_nested() and answers.dtype not in (pl.Binary, pl.Object)


def _factorized(column: pl.Series) -> Coded:
    many = len(column) > MAX_CLASSES and spread(column, None, 256).n_unique() > 240
    if many and (count := column.n_unique()) > MAX_CLASSES:
        raise _too_many(column.name, count)
    codes, names = factorize(column)
    if len(names) > MAX_CLASSES:
        raise _too_many(column.name, len(names))
    if not names:
        raise InputError(f"The label column {column.name!r} is empty on every row.")
    return codes, names


def _too_many(label: str, count: int) -> InputError:
    return InputError(
        f"The label {label!r} has {count:,} classes, and the limit is {MAX_CLASSES:,}. Check the "
        "column's name, or pass task='regression' for numbers or task='transcript' for free text."
    )


def _occurring(coded: Coded, rows: Array | None) -> list[str]:
    codes, names = coded
    if rows is None:
        return names
    occurs = np.zeros(len(names) + 1, dtype=bool)
    occurs[codes[rows]] = True
    return [name for name, found in zip(names, occurs, strict=False) if found]


def _joined(classes: Sequence[str], more: Sequence[str] | dict[str, str]) -> list[str]:
    """The classes and the names that are new to them, in order."""
    if set(classes) <= {"false", "true"}:
        more = [{"0": "false", "1": "true"}.get(name, name) for name in more]
    index = class_index(classes)
    return in_order({*classes, *(name for name in more if name not in index)})


def _opposite(name: str, positive: object) -> list[str]:
    """The class that a column of one value leaves unsaid, where that is plain."""
    if (given := class_name(positive)) not in (None, name):
        return [str(given)]
    for pair in (("0", "1"), ("false", "true"), ("no", "yes")):
        if name in pair:
            return list(pair)
    return []


def _refuse_spoilt_numbers(label: str, names: list[str]) -> None:
    """One slip in a column of numbers would otherwise turn each number into a class."""
    if len(names) <= 20:
        return
    text = pl.Series(names)
    numbers = text.cast(pl.Float64, strict=False)
    if numbers.null_count() <= len(names) / 10 and (numbers % 1 != 0).any():
        odd = text.filter(numbers.is_null())
        found = (
            f"numbers, but also {listing(odd)}. Correct those"
            if len(odd)
            else "numbers as text. Pass task='regression'"
        )
        raise InputError(f"The label {label!r} holds {found}, or pass task='classification'.")


def _refuse_other_spellings(table: Table, codes: Array, names: list[str]) -> None:
    """Sets that share no class, or spell one differently, would be scored as all wrong."""
    if table.roles.split is None:
        return
    occurs = np.zeros((len(SETS) + 1, len(names) + 1), dtype=bool)
    occurs[table.sets, codes] = True
    by_set = {
        name: [names[code] for code in np.flatnonzero(row[:-1])]
        for name, row in zip(SETS, occurs, strict=False)
        if row[:-1].any()
    }
    first, ours = next(iter(by_set.items()), ("", []))
    for name, theirs in by_set.items():
        pairs = lookalikes(theirs, ours)
        if pairs or (min(len(ours), len(theirs)) > 1 and not _overlap(ours, theirs)):
            raise InputError(
                f"The labels differ between sets: {set_title(first)} has {listing(pairs.values() or ours)} where "
                f"{set_title(name)} has {listing(pairs or theirs)}. Spell each class the same in every set."
            )


_POSITIVE = {"1", "true", "yes", "y", "t", "positive", "pos", "+1"}


def _positive(classes: list[str], given: object, truth: Array, sealed: Array | None) -> int:
    """The class asked for, or the one that says yes, or else the rarer."""
    if given is not None:
        code = class_index(classes).get(class_name(given) or "", MISSING)
        if code == MISSING:
            raise not_found("class", given, classes)
        return code
    says_yes = [name.lower() in _POSITIVE for name in classes]
    if sum(says_yes) == 1 and classes != ["1", "2"]:
        return says_yes.index(True)
    codes = truth if sealed is None else truth[sealed]
    return int(np.count_nonzero(codes == 1) <= np.count_nonzero(codes == 0))

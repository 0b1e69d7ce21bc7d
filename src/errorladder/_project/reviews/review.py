"""One review: a sample of a set's rows, what people have said of them, and what that shows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl

from errorladder._core.classes import class_index, class_name
from errorladder._core.errors import InputError, not_found
from errorladder._core.table import MISSING, Outputs, SetName, Table, set_title
from errorladder._diagnosis.floor import Floor
from errorladder._diagnosis.floor.people import against_gold
from errorladder._diagnosis.labels.check import LabelCheck, TooFewChecks, check_sample
from errorladder._diagnosis.tags import WRONG_LABEL, Tags, tag_totals
from errorladder._metrics import Metric
from errorladder._project.reviews.ledger import Placed
from errorladder._project.reviews.store import Action, Mode, Store

UNSURE = ""  # The answer of someone who cannot tell.
LEAST_BLIND_ANSWERS = 30
_LONGEST_TAG, _LONGEST_TEXT = 60, 10_000


@dataclass(slots=True)
class Entry:
    """What stands for one sampled row. `answer` is its checked label, or the blind answer."""

    done: bool = False
    tags: list[str] = field(default_factory=list)
    comment: str = ""
    answer: str | None = None


@dataclass(frozen=True, slots=True)
class Change:
    """What to set on the row at `place`. None leaves a thing as it is."""

    place: int
    done: bool | None = None
    tags: Mapping[str, bool] = field(default_factory=dict)
    comment: str | None = None
    answer: str | None = None


@dataclass(frozen=True, eq=False)
class Review:
    """`table` holds the set's rows. `metric` is None where they have no fair predictions."""

    store: Store
    mode: Mode
    on: SetName
    table: Table
    metric: Metric | None
    placed: Placed
    rater: str = ""
    seed: int = 0

    def state(self) -> tuple[list[str], list[Entry]]:
        """The tags in the order that they were named, and an entry for each sampled row.

        Tags, comments and labels belong to a row, whichever sample it was in. Being done belongs
        to the sample, since rows carried over from another are not a random part of this one.
        """
        names = {WRONG_LABEL: None}
        entries = {row: Entry() for row in self.placed.row_ids}
        for row, kind, name, value, sample, rater in self.store.actions():
            if kind == "tag":
                names[name] = None
            if row is None or (entry := entries.get(row)) is None:
                continue
            if self.mode == "blind":
                if kind == "answer" and rater == self.rater:
                    entry.answer, entry.done = value, True
            elif kind == "seen" and sample == self.placed.id:
                entry.done = bool(value)
            elif kind == "tag":
                entry.tags = [tag for tag in entry.tags if tag != name] + [name] * bool(value)
            elif kind == "comment":
                entry.comment = value
            elif kind == "label":
                entry.answer = value
        return list(names), list(entries.values())

    def apply(self, changes: Sequence[Change]) -> None:
        """Save the changes as one batch, or none of them if any cannot be used."""
        actions = [action for change in changes for action in self._actions(change)]
        self.store.record([a._replace(sample=self.placed.id, rater=self.rater) for a in actions])

    def undo(self) -> int | None:
        """Take back the latest batch, and return the place of a row that it touched."""
        rows = self.store.undo(self.placed.id, self.rater)
        return next((place for place, row in enumerate(self.placed.row_ids) if row in rows), None)

    def tags(self) -> Tags:
        """Each tag's share and ceiling, over the rows that are done."""
        assert self.metric is not None
        names, entries = self.state()
        done = [entry for entry in entries if entry.done]
        rows = self.placed.sample.rows[[entry.done for entry in entries]]
        marks = {name: np.array([name in entry.tags for entry in done], bool) for name in names}
        return tag_totals(self.table, self.metric, rows, marks, self.seed)

    def label_check(self, rivals: Mapping[str, Outputs] | None = None) -> LabelCheck:
        """The estimates from the labels checked so far."""
        entries, codes = self.state()[1], class_index(self.table.classes)
        done = np.array([entry.done and entry.answer is not None for entry in entries])
        labels = np.array([codes.get(entry.answer or "", MISSING) for entry in entries])[done]
        checked = self.placed.sample.take(done)
        return check_sample(self.table, self.on, checked, labels, self.metric, self.seed, rivals)

    def floor(self) -> Floor:
        """The floor from every rater's blind answers, against the table's labels."""
        rows = dict(zip(self.placed.row_ids, self.placed.sample.rows.tolist(), strict=True))
        answers = {
            (rows[action.row], action.rater): action.value or None
            for action in self.store.actions()
            if action.kind == "answer" and action.row in rows
        }
        items = np.array([row for row, _ in answers], np.intp)
        if len(set(items)) < (least := min(LEAST_BLIND_ANSWERS, len(rows))):
            raise TooFewChecks(f"The floor needs blind answers for at least {least} rows.")
        table, truth = self.table, np.asarray(self.table.truth)[items]
        said = pl.Series(list(answers.values()), dtype=pl.String)
        lines = pl.DataFrame(
            {
                "item": np.unique(items, return_inverse=True)[1],
                "rater": np.unique([rater for _, rater in answers], return_inverse=True)[1],
                "answer": said.cast(pl.Float64) if table.task == "regression" else said,
                "count": np.ones(len(items)) if table.weights is None else table.weights[items],
                "gold": np.array(table.classes)[truth] if table.classes else truth.tolist(),
            }
        )
        floor = against_gold(
            lines,
            self.metric or "auto",
            self.seed,
            task="classification" if table.is_classification else table.task,
            positive=None if table.positive is None else table.classes[table.positive],
        )
        raters = lines["rater"].n_unique()
        source = f"{len(items):,} blind answers on {set_title(self.on)} rows"
        return replace(floor, source=source if raters == 1 else f"{source}: {floor.source}")

    def result(self) -> Tags | LabelCheck | Floor:
        """What this review shows so far. Raises `TooFewChecks` until it shows anything."""
        if self.mode == "tags":
            return self.tags()
        return self.label_check() if self.mode == "labels" else self.floor()

    def _actions(self, change: Change) -> list[Action]:
        if not 0 <= change.place < len(self.placed.row_ids):
            raise InputError(f"The sample has no row {change.place}. Reload the page.")
        row, actions = self.placed.row_ids[change.place], []
        if change.answer is not None and self.mode != "tags":
            answer = self._answer(change.answer)
            if self.mode == "blind":
                return [Action(row, "answer", value=answer)]
            actions += [Action(row, "label", value=answer), Action(row, "seen", value="1")]
        if change.comment is not None:
            actions.append(Action(row, "comment", value=_limited(change.comment, _LONGEST_TEXT)))
        if self.mode == "tags":
            for name, is_on in change.tags.items():
                if not (name := " ".join(name.split())):
                    raise InputError("A tag needs a name.")
                actions.append(Action(row, "tag", _limited(name, _LONGEST_TAG), "1" * is_on))
            if change.done is not None:
                actions.append(Action(row, "seen", value="1" * change.done))
        return actions

    def _answer(self, text: str) -> str:
        text, classes = _limited(text.strip(), _LONGEST_TEXT), self.table.classes
        if text == UNSURE or self.table.task == "transcript":
            return text
        if self.table.task == "regression":
            number = pl.Series([text]).cast(pl.Float64, strict=False)[0]
            if number is None or not np.isfinite(number):
                raise InputError(f"The answer must be a number, got {text!r}.")
            return text
        if (code := class_index(classes).get(class_name(text) or "")) is None:
            raise not_found("class", text, classes)
        return classes[code]


def _limited(text: str, most: int) -> str:
    if len(text) > most:
        raise InputError(f"{text[:20]!r}… is longer than {most:,} characters. Shorten it.")
    return text.encode(errors="replace").decode()

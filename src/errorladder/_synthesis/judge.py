"""Telling synthetic samples from dev's.

A classifier's accuracy stays at 100% until the two are nearly alike, which gives a search nothing
to follow. The search follows the margin of a kernel classifier instead (the energy distance), and
a classifier that it never saw gives the verdict.
"""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import polars as pl

from errorladder._core.estimate import Estimate
from errorladder._core.table import Array, Kind, Outputs, Roles, Table
from errorladder._metrics import estimate_loss, metric_named
from errorladder._models.features.audio import audio_features
from errorladder._models.features.image import image_features
from errorladder._models.properties import audio_properties, image_properties

_SHUFFLES = 200
_SIZES = ("width", "height")  # No transform changes these.


class Describer:
    """Turns a sample into numbers: a few readable properties, then its light features."""

    def __init__(self, kind: Kind, known_texts: Iterable[str] = ()) -> None:
        self.kind = kind
        self.trigrams = {trigram for text in known_texts for trigram in _trigrams(text)}

    def __call__(self, sample: Any) -> tuple[Array, ...]:
        if self.kind == "text":
            return (self._of_text(sample),)
        if self.kind == "audio":
            return np.array([*audio_properties(*sample).values()]), audio_features(*sample)
        readable = [value for name, value in image_properties(sample).items() if name not in _SIZES]
        return np.array(readable), image_features(sample)

    def _of_text(self, text: str) -> Array:
        trigrams, letters = _trigrams(text), sum(map(str.isalpha, text))
        capitals = sum(map(str.isupper, text)) / max(1, letters)
        signs = sum(not (sign.isalnum() or sign.isspace()) for sign in text) / max(1, len(text))
        strange = sum(each not in self.trigrams for each in trigrams) / max(1, len(trigrams))
        return np.sqrt([capitals, signs, strange])


def _trigrams(text: str) -> list[str]:
    words = "".join(sign for sign in text.lower() if sign.isalpha() or sign.isspace()).split()
    return [f" {word} "[at : at + 3] for word in words for at in range(len(word))]


Description = tuple[Array, ...]


class Judge:
    """How far a set of samples lies from dev's, on a scale that train and dev fix."""

    def __init__(self, train: Sequence[Description], dev: Sequence[Description]) -> None:
        blocks = [np.array(block, dtype=np.float64) for block in zip(*train, *dev, strict=True)]
        self._centre = np.hstack([block.mean(axis=0) for block in blocks])
        self._scale = np.hstack(
            [_scale(block, is_readable=not at) for at, block in enumerate(blocks)]
        )
        self._train, self._dev = self.matrix(train), self.matrix(dev)
        self._within_dev = _mean_within(self._dev)

    def matrix(self, descriptions: Sequence[Description]) -> Array:
        """The descriptions as scaled rows."""
        rows = np.array([np.concatenate(parts) for parts in descriptions])
        return ((rows - self._centre) * self._scale).astype(np.float32)

    def distance(self, descriptions: Sequence[Description]) -> float:
        """The energy distance to dev, which is zero on average for samples like dev's."""
        rows = self.matrix(descriptions)
        return float(2 * _distances(rows, self._dev).mean() - _mean_within(rows) - self._within_dev)

    def chance(self, rng: np.random.Generator) -> float:
        """The spread of the distance between two sets that do not differ."""
        both = np.vstack([self._train, self._dev])
        sizes = [len(self._train), len(self._dev)]
        signs = np.repeat([1 / sizes[0], -1 / sizes[1]], sizes)
        shuffled = rng.permuted(np.tile(signs, (_SHUFFLES, 1)), axis=1)
        return float(((shuffled @ _distances(both, both)) * shuffled).sum(axis=1).std())


def told_apart(first: Array, second: Array, seed: int) -> Estimate:
    """The AUC of a forest that tells the rows of two matrices apart, on rows that it left out."""
    from sklearn.ensemble import RandomForestClassifier

    truth = np.repeat([0, 1], [len(first), len(second)])
    forest = RandomForestClassifier(50, min_samples_leaf=3, oob_score=True, random_state=seed)
    chances = forest.fit(np.vstack([first, second]), truth).oob_decision_function_
    outputs = Outputs(chances.argmax(axis=1), chances)
    rows = pl.DataFrame({"side": truth})
    table = Table(rows, Roles(), "binary", {}, np.zeros_like(truth), truth, ("0", "1"), 1, outputs)
    metric = metric_named("roc_auc")
    return metric.own_scale(estimate_loss(metric, table, seed))


def _scale(block: Array, *, is_readable: bool) -> Array:
    """Puts dimensions on a par, and gives each block the same say however wide it is."""
    spread = block.std(axis=0)
    spread = np.where(spread > 1e-9, spread + (0 if is_readable else 0.2 * spread.mean()), np.inf)
    return 1 / (spread * np.sqrt(len(spread)))


def _distances(first: Array, second: Array) -> Array:
    squares = (first**2).sum(axis=1)[:, None] + (second**2).sum(axis=1) - 2 * first @ second.T
    return np.sqrt(np.maximum(squares, 0))


def _mean_within(rows: Array) -> float:
    return float(_distances(rows, rows).sum()) / (len(rows) * (len(rows) - 1))

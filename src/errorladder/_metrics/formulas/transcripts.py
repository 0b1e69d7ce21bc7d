"""Word and character error."""

import itertools
import sys
from dataclasses import dataclass

import numpy as np
import polars as pl

from errorladder._core.parallel import map_in_order
from errorladder._core.table import Array, Table
from errorladder._metrics.formulas.means import Mean
from errorladder._metrics.outcomes import predictions_of, truth_of
from errorladder._metrics.spread import Spread
from errorladder._metrics.tally import Tally

_CHUNK = 8192


@dataclass(frozen=True)
class Edits(Mean):
    """Edits over the length of the references. A missing transcript is an empty one."""

    words: bool
    normalized: bool = True
    lacking = "no words in the references"

    def terms(self, table: Table) -> tuple[Array, Array]:
        references, transcripts = truth_of(table), predictions_of(table)
        chunks = (
            (references[start : start + _CHUNK], transcripts[start : start + _CHUNK])
            for start in range(0, max(len(table), 1), _CHUNK)
        )
        edits, lengths = np.concatenate(list(map_in_order(self._measure, chunks)), axis=1)
        return edits, lengths

    def bounds(self, tally: Tally, spread: Spread, seed: int) -> tuple[float, float]:
        low, high = super().bounds(tally, spread, seed)
        return low, min(high, max(1.0, 2 * spread.value))  # Insertions can take it past 100%.

    def constant(self, truth: Array, weights: Array, table: Table) -> float:
        return 1.0  # Saying nothing.

    def _measure(self, pair: tuple[Array, Array]) -> Array:
        from rapidfuzz.distance import Levenshtein
        from rapidfuzz.process import cpdist

        text = pl.Series(np.concatenate(pair).tolist(), dtype=pl.String).fill_null("")
        if self.normalized:
            text = text.str.to_lowercase().str.replace_all(r"\p{P}", "")
        if self.normalized or self.words:
            text = text.str.replace_all(r"\s{2,}|[^\S ]", " ")
        text = text.str.strip_chars()
        strings = _one_letter_per_word(text) if self.words else text.to_list()
        references, transcripts = strings[: len(pair[0])], strings[len(pair[0]) :]
        edits = cpdist(references, transcripts, scorer=Levenshtein.distance)
        return np.array([edits, [*map(len, references)]], dtype=np.int64)


def _one_letter_per_word(text: pl.Series) -> list[str]:
    """Spell each distinct word as one character, since distances between strings are fastest."""
    spoken = (text != "").to_numpy()
    sentences = text.filter(spoken).str.split(" ")
    counts = np.zeros(len(text), np.int64)
    counts[spoken] = sentences.list.len().to_numpy()
    codes = sentences.explode().to_arrow().dictionary_encode().indices.to_numpy()
    letters = (codes % (sys.maxunicode + 1)).astype("<u4").tobytes()
    spelled = letters.decode("utf-32-le", "surrogatepass")
    return [spelled[start:end] for start, end in itertools.pairwise([0, *counts.cumsum().tolist()])]

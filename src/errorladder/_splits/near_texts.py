"""Texts that differ by a typo, a word or a signature."""

import math

import numpy as np
import polars as pl

from errorladder._core.table import Array

_COMPARED = 300  # Characters that the quick comparison reads.
_SIMILARITY = 0.8
_SHARED = 0.6
_CHANCE_MARGIN = 5.0


def normalized(texts: pl.Series) -> pl.Series:
    """Lower-case words with single spaces between, or null where there are none."""
    words = texts.str.to_lowercase().str.replace_all(
        r"[^\p{L}\p{M}\p{N} ][^\p{L}\p{M}\p{N}]*| [^\p{L}\p{M}\p{N}]+", " "
    )
    return words.str.strip_chars().replace("", None)


def near_text_pairs(plain: pl.Series) -> tuple[Array, Array]:
    """The positions of pairs of different normalized texts that are near copies.

    Candidates are neighbours under four sort orders, so that an edit in any one place leaves a
    pair adjacent in some order. They must then be close in spelling and share rare words.
    """
    texts = pl.DataFrame({"text": plain}).with_row_index("row").drop_nulls()
    texts = texts.unique("text", keep="first").sort("text")
    texts = texts.with_columns(words=pl.col("text").str.split(" "))
    pairs = _candidates(texts)
    if len(pairs):
        pairs = pairs[_share_rare_words(texts["words"], pairs)]
    rows = texts["row"].to_numpy().astype(np.intp)
    return rows[pairs[:, 0]], rows[pairs[:, 1]]


def _candidates(texts: pl.DataFrame) -> Array:
    from rapidfuzz.distance import Indel
    from rapidfuzz.process import cpdist

    if texts.height < 2:
        return np.empty((0, 2), dtype=np.intp)
    words = pl.col("words")
    bag = words.list.head(60).list.sort()
    keys = texts.select(
        "text",
        backwards=words.list.tail(12).list.reverse().list.join(" "),
        rising=bag.list.head(12).list.join(" "),
        falling=bag.list.tail(12).list.reverse().list.join(" "),
    )
    starts = texts["text"].str.head(_COMPARED).to_numpy()
    found = []
    for key in keys.columns:
        order = keys.with_row_index().sort(key, maintain_order=True)["index"].to_numpy()
        ordered = starts[order].tolist()
        scores = cpdist(
            ordered[:-1], ordered[1:], scorer=Indel.normalized_similarity, score_cutoff=_SIMILARITY
        )
        close = np.flatnonzero(scores)
        found.append(np.column_stack([order[close], order[close + 1]]))
    pairs = pl.DataFrame(np.sort(np.concatenate(found), axis=1), orient="row").unique()
    return pairs.to_numpy().astype(np.intp)


def _share_rare_words(words: pl.Series, pairs: Array) -> Array:
    """Whether each pair shares most of its information, and more than any pair would by chance.

    Words count by their surprisal, so texts that merely follow one template are not copies.
    """
    used = pl.DataFrame({"word": words}).with_row_index("text").explode("word")
    used = used.with_columns(pl.col("word").hash()).unique()
    used = used.with_columns(surprisal=(len(words) / pl.len().over("word")).log())
    totals = np.bincount(used["text"].to_numpy(), used["surprisal"].to_numpy())
    asked = pl.DataFrame(pairs.astype(np.uint32), ["text", "other"], orient="row")
    common = (
        asked.with_row_index("pair")
        .join(used, on="text")
        .join(used, left_on=["other", "word"], right_on=["text", "word"], how="semi")
    )
    shared = np.bincount(common["pair"].to_numpy(), common["surprisal"].to_numpy(), len(pairs))
    beyond_chance = shared > 2 * math.log(len(words)) + _CHANCE_MARGIN
    return beyond_chance & (shared > _SHARED * totals[pairs].max(axis=1))

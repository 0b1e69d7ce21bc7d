"""Transforms of a text."""

import unicodedata

import numpy as np
from numpy.random import Generator

_KEYS = ("qwertyuiop", "asdfghjkl", "zxcvbnm")
_BESIDE = {
    key: row[max(0, place - 1) : place] + row[place + 1 : place + 2]
    for row in _KEYS
    for place, key in enumerate(row)
}


def typos(text: str, rate: float, rng: Generator) -> str:
    """Drop, double, swap or mistype this share of the letters."""
    letters = list(text)
    for place in np.flatnonzero(rng.random(len(text)) < rate):
        letter, slip = letters[place], rng.integers(4)
        if not letter.isalpha():
            continue
        if slip == 0 and text[place + 1 : place + 2].isalpha():
            letters[place], letters[place + 1] = letters[place + 1], letter
        elif slip == 1 and (beside := _BESIDE.get(letter.lower())):
            key = beside[rng.integers(len(beside))]
            letters[place] = key.upper() if letter.isupper() else key
        else:
            letters[place] = letter * 2 if slip == 2 else ""
    return "".join(letters)


def lower_case(text: str, strength: float, rng: Generator) -> str:
    """Write it all in lower case."""
    return text.lower()


def upper_case(text: str, strength: float, rng: Generator) -> str:
    """Write it all in capitals."""
    return text.upper()


def no_punctuation(text: str, strength: float, rng: Generator) -> str:
    """Leave the punctuation out."""
    return "".join(sign for sign in text if not unicodedata.category(sign).startswith("P"))

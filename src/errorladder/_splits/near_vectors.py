"""Rows whose embeddings lie far closer than their surroundings would suggest."""

import numpy as np

from errorladder._core.table import Array


def near_vector_pairs(vectors: Array) -> tuple[Array, Array]:
    """The positions of the pairs."""
    return np.empty(0, np.intp), np.empty(0, np.intp)

import numpy as np
import polars as pl
import pytest


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def rows(rng):
    """`rows(1000, g=...)`: one input, a label that it bears on, and any other columns."""

    def make(count, /, **columns):
        x = rng.normal(size=count)
        label = (x + rng.logistic(size=count) > 1).astype(int)
        return pl.DataFrame({"x": x, "label": label}).with_columns(**columns)

    return make

import numpy as np
import polars as pl
import pytest

from errorladder._io import load
from errorladder._metrics import choose_metric
from errorladder._project.reviews.opening import open_review
from tests.browser import chromium  # noqa: F401


@pytest.fixture
def notes():
    """400 rows of text, of which the model gets every fifth wrong."""
    row = np.arange(400)
    is_cat = row % 2 == 0
    p_cat = np.where(is_cat ^ (row % 5 == 0), 0.6 + row / 1100, 0.4 - row / 1100)
    return pl.DataFrame(
        {
            "text": [f"a note on the animal seen at the door on day {day}" for day in row],
            "size": row % 7 / 2,
            "label": np.where(is_cat, "cat", "dog"),
            "p_cat": p_cat,
            "p_dog": 1 - p_cat,
        }
    )


@pytest.fixture
def project(tmp_path):
    return tmp_path / "project"


@pytest.fixture
def opened(project):
    def open_(data, mode="tags", size=30, rater="", **options):
        table = load(data, **options)
        metric = choose_metric("auto", table)
        return open_review(table, project, mode, "dev", metric, size=size, rater=rater)

    return open_

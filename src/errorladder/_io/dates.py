"""Dates, however they are spelled."""

import re

import polars as pl

from errorladder._core.errors import InputError


def looks_like_date(text: str) -> bool:
    """Whether the text has the shape of a date."""
    return bool(re.match(r"\d{4}-\d\d-\d\d", text))


def as_dates(text: pl.Series) -> pl.Series:
    """The column as dates."""
    try:
        return text.str.to_datetime()
    except pl.exceptions.PolarsError as error:
        raise InputError(f"The column {text.name!r} does not hold dates.") from error

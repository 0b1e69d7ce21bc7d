"""Keeping text in a CSV file from running as a formula when a spreadsheet opens it."""

import polars as pl

# A sum or a reference, or a sign that leads to a call or a link. `-1`, `@name` and `=)` are safe.
_FORMULA = r"""(?s)'*\s*(?:=\s*[\w"'($@+=-]|[=+@-].*(?:\w\(|\|.*!))"""


def escaped(text: pl.Series) -> pl.Series:
    """The text with an apostrophe before each cell that would run."""
    may_run = text.str.contains(r"^[\s'=+@-]").any()
    return text.str.replace(f"^({_FORMULA})", "'${1}") if may_run else text


def unescaped(text: pl.Series) -> pl.Series:
    """The text as it was before `escaped`."""
    return text.str.replace(f"^'({_FORMULA})", "${1}") if text.str.starts_with("'").any() else text

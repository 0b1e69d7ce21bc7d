"""Numbers as people and spreadsheets write them."""

from dataclasses import dataclass
from typing import Literal

import polars as pl

Mark = Literal[".", ","]

_UNIT = r"^(?:[$€£¥₹]|[A-Z]{3} )|(?:[$€£¥₹%]|°[CF]?| \p{L}{1,3})$"
_SPACED_THOUSANDS = r"^[+-]?[1-9][0-9]{0,2}(?:[ '’][0-9]{3})+(?:[.,][0-9]+)?$"  # noqa: RUF001
_CODE = r"^[+-]?0[0-9]|^\+[0-9]{8,}$"  # 007, or a telephone number.


def _shape(mark: str, thousands: str) -> str:
    whole = f"[1-9][0-9]{{0,2}}(?:[{thousands}][0-9]{{2,3}})*[{thousands}][0-9]{{3}}|[0-9]+"
    digits = f"(?:{whole})(?:[{mark}][0-9]*)?|[{mark}][0-9]+"
    return f"^[+-]?(?:(?:{digits})(?:[eE][+-]?[0-9]+)?|(?i:inf|infinity))$"


_SHAPES: dict[Mark, str] = {".": _shape(".", ","), ",": _shape(",", r"\.")}


def plain_numbers(text: pl.Series) -> pl.Series | None:
    """The column as integers or floats, if every cell is a number as programs write them."""
    whole = text.head(100).cast(pl.Int64, strict=False).null_count() == text.head(100).null_count()
    for dtype in (pl.Int64, pl.Float64) if whole else (pl.Float64,):
        numbers = text.cast(dtype, strict=False)
        if numbers.null_count() == text.null_count():
            # Long runs of digits are ids, which a float would round.
            is_rounded = (
                dtype == pl.Float64
                and text.filter(numbers.abs() >= 2.0**53).str.contains(r"^-?[0-9]+$").any()
            )
            return text if is_rounded else numbers
    return None


def are_codes(text: pl.Series) -> bool:
    """Whether some cell would lose its leading zero or plus as a number."""
    suspects = text.filter(
        (text.str.starts_with("0") & (text.str.len_bytes() > 1)) | text.str.starts_with("+")
    )
    return bool(suspects.str.contains(_CODE).any())


@dataclass(frozen=True)
class Written:
    """A column with plain signs and no unit, and the cells that fit each decimal mark."""

    digits: pl.Series
    unit: str | None
    fits: dict[Mark, pl.Series]

    @classmethod
    def of(cls, text: pl.Series) -> "Written":
        digits = text.str.normalize("NFKC").str.replace("\u2212", "-")
        if not digits.str.starts_with("(").all():  # Not (1), (2), (3).
            digits = digits.str.replace(r"^\((.+)\)$", "-$1")
        digits = digits.str.replace(r"^([^-]*[0-9])-$", "-$1").str.replace(r"^-([$€£¥₹])", "${1}-")
        units = digits.str.extract(f"({_UNIT})").str.strip_chars()
        unit = units.drop_nulls()[0] if units.n_unique() - bool(units.null_count()) == 1 else None
        if unit and (units.null_count() == text.null_count() or unit in "$€£¥₹"):
            digits = digits.str.replace(_UNIT, "").str.strip_chars()
        else:
            unit = None
        spaced = digits.str.contains(_SPACED_THOUSANDS).fill_null(False)
        digits = digits.str.replace_all("[ '\u2019]", "").zip_with(spaced, digits)
        return cls(
            digits, unit, {mark: digits.str.contains(shape) for mark, shape in _SHAPES.items()}
        )

    @property
    def marks(self) -> list[Mark]:
        """The decimal marks under which every cell is a number."""
        return [mark for mark, fit in self.fits.items() if fit.all()]

    def read(self, mark: Mark) -> pl.Series | None:
        """The numbers, given the decimal mark."""
        digits = self.digits.str.replace_all("," if mark == "." else ".", "", literal=True)
        numbers = plain_numbers(digits.str.replace(",", ".", literal=True))
        if numbers is None or numbers.dtype == pl.String:
            return None
        return numbers / 100 if self.unit == "%" else numbers

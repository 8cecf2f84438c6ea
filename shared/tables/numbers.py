"""A column of text as numbers, in whichever way people write them."""

import re
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from holdwater.shared.tables.cells import CURRENCIES, MISSING
from holdwater.shared.tables.reading import Units

_EXPONENT = r"(?:[eE][-+]?\d+)?$"
# Thousands come in threes, or in the Indian twos before a last three.
_WITH_POINT = r"^(?:(?:[1-9]\d{0,2}(?:,\d{3})+|[1-9]\d?(?:,\d\d)+,\d{3}|\d+)(?:\.\d*)?|\.\d+)" + _EXPONENT
_WITH_COMMA = r"^(?:(?:[1-9]\d{0,2}(?:\.\d{3})+|\d+)(?:,\d+)?|,\d+)" + _EXPONENT
_GROUPED = r"^[-+]?(?:[0-9]+|[1-9][0-9]{0,2}\.[0-9]{3})$"
_ORNAMENT = rf"[A-Z]{{0,2}}\p{{Sc}}|(?i:{CURRENCIES}|shares)\.?|%|(?i:bps?)|[股手张份]"
_CURRENCY = rf"[A-Z]{{0,2}}\p{{Sc}}|{CURRENCIES}"
_SIGNS = {"USD": "$", "US$": "$", "USDT": "$", "USDC": "$", "EUR": "€", "GBP": "£", "JPY": "¥", "CNY": "¥", "元": "¥"}
_MULTIPLES = {"k": 1e3, "K": 1e3, "M": 1e6, "B": 1e9}


class CellError(Exception):
    """A cell cannot be read. The table adds the row and the column to the message."""

    def __init__(self, index: int, cause: str, repair: str = "", setting: str | None = None) -> None:
        super().__init__(cause)
        self.index, self.cause, self.repair, self.setting = index, cause, repair, setting


@dataclass(frozen=True)
class Numbers:
    """NaN marks a missing value. Where cells carry % or bps, `units` says so and the values are already decimal."""

    values: NDArray[np.float64]
    units: Units | None = None


def parse_numbers(cells: pl.Series, decimal_mark: Callable[[], str | None]) -> Numbers:
    """`decimal_mark` is asked only where the column could be read either way, as 1,234 can."""
    if cells.dtype != pl.String:
        if not (cells.dtype.is_numeric() or cells.dtype in (pl.Boolean, pl.Null)):
            raise CellError(0, "is not a number", "Choose a column of numbers.")
        return Numbers(_floats(cells.cast(pl.Float64)))
    plain = cells.cast(pl.Float64, strict=False)
    if plain.null_count() == cells.null_count() and not _may_be_grouped(cells):
        return Numbers(_floats(plain))

    text = tidy(cells)
    absent = _mask(text.is_null() | text.str.to_lowercase().is_in(MISSING))
    # A return formula's first row has no earlier price, so spreadsheets show an error there.
    absent[:1] |= _mask(text[:1].str.contains(r"^#[A-Z/0]+[!?]$"))
    infinite = _mask(text.str.contains(r"(?i)^[-+]?(inf|infinity|∞)$"))
    digits, negative, multiple = _undress(text)
    point, comma = _mask(digits.str.contains(_WITH_POINT)), _mask(digits.str.contains(_WITH_COMMA))
    if (bad := ~(point | comma | absent | infinite)).any():
        raise CellError(int(bad.argmax()), "is not a number", "Correct it, or leave the cell empty.")
    if _mark(digits, point, comma, decimal_mark) == "comma":
        digits = digits.str.replace_all(".", "", literal=True).str.replace(",", ".", literal=True)
    else:
        digits = digits.str.replace_all(",", "", literal=True)
    values = _floats(digits.cast(pl.Float64, strict=False)) * np.where(negative, -multiple, multiple)
    values[absent], values[infinite] = np.nan, np.inf
    return _with_units(values, text)


def evident_mark(cells: pl.Series) -> str | None:
    """The decimal mark that some of these cells can only be using, if they agree."""
    digits = _undress(tidy(cells))[0]
    point, comma = _mask(digits.str.contains(_WITH_POINT)), _mask(digits.str.contains(_WITH_COMMA))
    only_point, only_comma = (point & ~comma).any(), (comma & ~point).any()
    return None if only_point == only_comma else "point" if only_point else "comma"


def tidy(cells: pl.Series) -> pl.Series:
    """Text without full-width forms, invisible marks, terminal colours and outer space."""
    if cells.str.contains(r"[^ -~]").any():
        cells = cells.str.normalize("NFKC").str.replace_all(r"\x1b\[[0-9;]*m|[\p{Cf}\x00]", "")
    return cells.str.strip_chars()


def _undress(text: pl.Series) -> tuple[pl.Series, NDArray[np.bool_], NDArray[np.float64]]:
    """The digits and marks of each cell, whether it is negative, and what a suffix such as K multiplies it by."""
    text = text.str.replace_all("[−–—‐‑‒]", "-").str.replace(r"""^(?:'|="(.*)"$)""", "$1")
    text = text.str.replace(rf"^([-+( ]*)(?:{_ORNAMENT}) ?", "$1").str.replace(rf" ?(?:{_ORNAMENT})([-) ]*)$", "$1")
    negative = _mask(text.str.contains(r"^\(.*\)$|^-|-$"))
    text = text.str.replace(r"^\( *-?(.*?) *\)$|^[-+] ?(.*)$|^(.*?) ?-$", "$1$2$3")
    multiple = np.ones(len(text))
    if text.str.contains(r"\d[kKMB]$").any():
        multiple = _floats(text.str.slice(-1).replace_strict(_MULTIPLES, default=1.0, return_dtype=pl.Float64))
        text = text.str.replace(r"(\d)[kKMB]$", "$1")
    spaced = text.str.contains(r"^\d{1,3}(?:[ '’]\d{3})+(?:[.,]\d+)?$")
    if spaced.any():
        text = text.str.replace_all("[ '’]", "").zip_with(spaced.fill_null(False), text)
    return text, negative, multiple


def currency_marks(cells: pl.Series) -> pl.Series:
    """The currency that each cell names, if any, with USD and $ alike."""
    return cells.str.extract(_CURRENCY, 0).replace(_SIGNS)


def _mark(
    digits: pl.Series, point: NDArray[np.bool_], comma: NDArray[np.bool_], decimal_mark: Callable[[], str | None]
) -> str:
    only_point, only_comma = point & ~comma, comma & ~point
    if only_point.any() and only_comma.any():
        rarer = min(only_comma, only_point, key=np.sum)
        raise CellError(int(rarer.argmax()), "has another decimal mark than the rest", "Use one decimal mark.")
    if only_point.any() or only_comma.any():
        return "point" if only_point.any() else "comma"
    if not digits.str.contains(r"\d[.,]\d").any():
        return "point"
    if settled := decimal_mark():
        return settled
    # 1.234 is taken at face value, unless it stands among numbers such as 987.
    for mark, sign in (("comma", ","), ("point", ".")):
        marked = _mask(digits.str.contains(sign, literal=True))
        if marked.any() and (sign == "," or digits.str.contains(r"^\d{3}$").any()):
            cause = f"could have a decimal {mark} or a thousands {mark}"
            raise CellError(int(marked.argmax()), cause, setting="decimal=comma (or #decimal=point)")
    return "point"


def _with_units(values: NDArray[np.float64], text: pl.Series) -> Numbers:
    signs: tuple[tuple[Units, str, float], ...] = (("percent", "%", 100), ("bps", r"(?i)bps?\)?$", 10_000))
    for units, sign, divisor in signs:
        if (signed := _mask(text.str.contains(sign))).any():
            if (unsigned := ~signed & np.isfinite(values) & (values != 0)).any():
                cause = f"is in other units than the rest: some cells are marked as {units} and some are not"
                raise CellError(int(min(unsigned, signed, key=np.sum).argmax()), cause, "Write them all one way.")
            return Numbers(values / divisor, units)
    return Numbers(values)


def _may_be_grouped(cells: pl.Series) -> bool:
    """Whether every point in the column could separate thousands."""
    if not all(re.fullmatch(_GROUPED, cell) for cell in cells[:8].to_list() if cell):
        return False
    return cells.str.contains(".", literal=True).any() and cells.str.contains(_GROUPED).all()


def _floats(column: pl.Series) -> NDArray[np.float64]:
    return np.asarray(column.to_numpy(writable=True), dtype=np.float64)


def _mask(column: pl.Series) -> NDArray[np.bool_]:
    return np.asarray(column.fill_null(False).to_numpy(writable=True), dtype=bool)

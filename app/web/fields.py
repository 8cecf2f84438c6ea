"""A form's fields: what a person may type in each, and what they are told when it cannot be read."""

import re
import unicodedata
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from decimal import Decimal

from holdwater.servers.time.window.months import parse_date
from holdwater.shared.errors import InputError
from holdwater.shared.i18n import say
from holdwater.shared.schemas.trials import parse_grid

REQUIRED = say("Fill this in.")
_THOUSANDS = re.compile(r"[1-9][0-9]{0,2}(?:[, '_][0-9]{3})+")
_DECIMAL = re.compile(r"[+-]?(?:[0-9]{1,20}(?:[.,][0-9]{0,20})?|\.[0-9]{1,20})(?:[eE][+-]?[0-9]{1,2})?")
Reader = Callable[[str], object]


class WrongError(Exception):
    def __init__(self, message: str) -> None:
        super().__init__(message)
        self.message = message


@dataclass(frozen=True)
class Field:
    name: str
    label: str
    hint: str
    read: Reader
    example: str = ""
    placeholder: str = ""
    is_required: bool = False

    def value(self, typed: str) -> object:
        """None if it is left empty. A Chinese keyboard's full-width digits and signs are read as plain ones."""
        if text := unicodedata.normalize("NFKC", typed).strip():
            return self.read(text)
        if self.is_required:
            raise WrongError(REQUIRED)
        return None


def whole(least: int, most: int) -> Reader:
    def read(text: str) -> int:
        # "4.800" is 4,800 in much of the world, and 4.8 in the rest.
        digits = re.sub(r"\D", "", text) if _THOUSANDS.fullmatch(text) else text
        if not re.fullmatch(r"-?[0-9]{1,30}", digits):
            raise WrongError(say("Write a whole number, such as 20 or 4,800."))
        if int(digits) < least:
            raise WrongError(say("It must be {least:,} or more.", least=least))
        if int(digits) > most:
            raise WrongError(say("It can be at most {most:,}.", most=most))
        return int(digits)

    return read


def number(least: float, most: float) -> Reader:
    def read(text: str) -> float:
        if (value := _decimal(text)) is None:
            raise WrongError(say("Write a number, such as 1.5."))
        if not least <= float(value) <= most:
            raise WrongError(say("It must be from {least:g} to {most:g}.", least=least, most=most))
        return float(value)

    return read


def level(text: str) -> float:
    value = _decimal(text.removesuffix("%").strip())
    if value is None or not 1e-12 <= (share := float(value / 100 if text.endswith("%") else value)) < 1:
        raise WrongError(say("Write a share between 0 and 1, such as 5% or 0.05."))
    return share


def month(text: str) -> str:
    """A month or a day, year first or with the month's name. 03/04/2020 could be either of two."""
    for form in ("%b %Y", "%B %Y"):
        try:
            return datetime.strptime(text, form).strftime("%Y-%m")
        except ValueError:
            continue
    try:
        return str(parse_date(re.sub(r" ?[年月日.] ?", "-", text).rstrip("-"), "date"))
    except InputError:
        raise WrongError(say("Write a month, such as 2024-10, or a day, such as 2024-10-31.")) from None


def grid(text: str) -> str:
    try:
        parse_grid(text)
    except InputError:
        raise WrongError(say("Write how many values each setting took, such as 5x2x2.")) from None
    return text


def words(longest: int) -> Reader:
    def read(text: str) -> str:
        if len(text) > longest:
            raise WrongError(say("Keep it to {most:,} characters.", most=longest))
        return text

    return read


def _decimal(text: str) -> Decimal | None:
    """A comma is a decimal one, unless it could part thousands."""
    if not _DECIMAL.fullmatch(text) or _THOUSANDS.fullmatch(text):
        return None
    return Decimal(text.replace(",", "."))

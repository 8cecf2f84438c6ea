"""What the text of a query says about its tables and their dates."""

from __future__ import annotations

import ast
import re
from typing import NamedTuple

from holdwater.servers.code.analyser.outline.functions.routines import Routine, once

DATE = r"(?:\w+\.)?\w*(?:date|time|timestamp|period|_at|\bts|\bdt|\bday)\b"
BOUNDED = re.compile(rf"{DATE}\)? *(?:<|between|= *[$?%:{{']|in *\()")
_NEWEST = re.compile(rf"order by +(?:[\w.]+, *)*{DATE} +desc|max\( *{DATE} *\)")
_ONLY_DATES = re.compile(rf"select +(?:distinct +)?(?:(?:(?:min|max|count)\([^)]*\)|{DATE})(?: +as +\w+)?[, ]+)+from")
_FIGURES = re.compile(
    r"from +\S*(?:financ|fina_|fundament|macro|income|balance_?sheet|cash_?flow|(?<!l)earning|statement|econom|holder)"
)
_MARKET = re.compile(
    r"from +\S*(?:price|quote|bar|ohlc|kline|candle|daily|news|sentiment|factor|feature|indicator|market|report)"
)
_RECORDS = re.compile(r"from +\S*(?:histor|predict|signal|memor|lesson|outcome|score|rating|event|universe)")


class Query(NamedTuple):
    node: ast.expr
    text: str  # in lower case

    @property
    def is_of_figures(self) -> bool:
        """Accounts or economic figures, which are published after the period that they describe."""
        return bool(_FIGURES.search(self.text))

    @property
    def is_of_outcomes(self) -> bool:
        """A record of earlier decisions and how they turned out."""
        return bool(_RECORDS.search(self.text))

    @property
    def is_of_data(self) -> bool:
        return self.is_of_figures or self.is_of_outcomes or bool(_MARKET.search(self.text))

    @property
    def is_only_of_dates(self) -> bool:
        return bool(_ONLY_DATES.search(self.text))

    @property
    def newest_first(self) -> str:
        """The words that put the newest rows first, if any."""
        return found[0] if (found := _NEWEST.search(self.text)) else ""

    @property
    def takes_the_newest(self) -> bool:
        is_limited = self.newest_first.startswith("max") or re.search(r"\blimit\b|distinct on|row_number", self.text)
        return bool(self.newest_first and is_limited) and not self.is_only_of_dates


@once
def queries_of(routine: Routine) -> list[Query]:
    if not routine.says("select") or not routine.says("from"):
        return []
    strings = (
        *(each for each in routine.nodes(ast.Constant) if isinstance(each.value, str)),
        *routine.nodes(ast.JoinedStr),
    )
    whole = (each for each in strings if not isinstance(routine.parent[each], ast.JoinedStr | ast.Expr))
    return [Query(each, text) for each in whole if re.search(r"\bselect\b.*\bfrom\b", text := routine.text(each))]

"""What a query, as text or as a chain of calls, says about its tables and their dates."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator
from itertools import accumulate
from typing import NamedTuple

from holdwater.servers.code.analyser.outline.functions.routines import Routine, key_of, once

DATE = r"(?:\w+\.)?\w*(?:date|time|timestamp|period|_at|\bts|\bdt|\bday)\b"
BOUNDED = re.compile(rf"{DATE}\)? *(?:<|between|= *[$?%:{{']|in *\()")
BUILT_BOUND = re.compile(rf"{DATE}\)? *<|__lt|\$lt|\.lte?\(|between")
DATA = re.compile(
    r"price|quote|bar|candle|kline|news|sentiment|factor|feature|financ|fundament|macro|signal|memor|decision|lesson"
    r"|rating|analyst|estimate|(?<!e)valuation|indicator|regime|daily|ohlc"
)
_NEWEST = re.compile(rf"order by +(?:[\w.]+, *)*{DATE} +desc|(?:(?<=select )|(?<=, ))max\( *{DATE} *\)")
_SUMS_UP = re.compile(r"select +(?:avg|max|min|stddev\w*)\(")
_COVERAGE = re.compile(rf"min\( *{DATE} *\)")
_WITHIN_A_DATE = re.compile(rf"partition by [^()]*{DATE} +order by [^()]*")
_SORTED = re.compile(
    rf"{DATE}\)?\.desc\(|desc\( *[\w.]*{DATE}|[\"']-{DATE}|{DATE}[\"'], *(?:-1|[\w.]*descending\b(?!=)|desc=true)"
    rf"|\.latest\(.{DATE}"
)
_ONLY_DATES = re.compile(rf"select +(?:distinct +)?(?:(?:(?:min|max|count)\([^)]*\)|{DATE})(?: +as +\w+)?[, ]+)+from")
_FIGURES = re.compile(
    r"from +\S*(?:financ|fina_|fundament|macro|income|balance_?sheet|cash_?flow|(?<!l)earning|statement|econom|holder)"
)
_MARKET = re.compile(
    r"from +\S*(?:price|quote|bar|ohlc|kline|candle|daily|news|sentiment|factor|feature|indicator|market|report"
    r"|(?<!e)valuation|dividend|flow)"
)
_RECORDS = re.compile(r"from +\S*(?:histor|predict|signal|memor|lesson|outcome|decision|score|rating|event|universe)")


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
        return bool(_ONLY_DATES.match(self.text, self.text.index("select")))

    @property
    def newest_first(self) -> str:
        """The words that put the newest rows first, as against a count of dates or a choice among one date's rows."""
        found = _NEWEST.search(_WITHIN_A_DATE.sub("", self.text))
        return found[0] if found and not (found[0].startswith("max") and _COVERAGE.search(self.text)) else ""

    @property
    def takes_the_newest(self) -> bool:
        is_limited = self.newest_first.startswith("max") or re.search(r"\blimit\b|distinct on|row_number", self.text)
        return bool(self.newest_first and is_limited) and not self.is_only_of_dates

    @property
    def sums_up_all(self) -> bool:
        return bool(_SUMS_UP.search(self.text)) and not re.search(rf"{DATE}|\{{|\bover\b", self.text)

    def inner(self) -> Iterator[Query]:
        """Each query in brackets that reads a table, as against an earlier step of this one."""
        for start in re.finditer(r"\( *select\b", self.text):
            depths = accumulate((letter == "(") - (letter == ")") for letter in self.text[start.start() :])
            length = next((n for n, depth in enumerate(depths) if not depth), 0)
            text = self.text[start.start() + 1 : start.start() + length]
            if (table := re.search(r"from +(\w+)", text)) and not re.search(rf"{table[1]} +as *\(", self.text):
                yield Query(self.node, text)


class Built(NamedTuple):
    node: ast.Call
    is_of_data: bool


@once
def newest_built(routine: Routine) -> list[Built]:
    """The chains of calls that ask a database for its newest few rows."""
    if not routine.says("limit", "first(", "latest(", "find_one(", "[:"):
        return []
    calls = routine.calls_to("order_by", "order", "sort", "latest", "find_one")
    owner = routine.owner.name.lower() if routine.owner else ""
    newest = (each for each in calls if _SORTED.search(routine.text(each)))
    return [Built(each, bool(DATA.search(routine.history(each)) or "memor" in owner)) for each in newest]


@once
def queries_of(routine: Routine) -> list[Query]:
    """Those that it writes, and those that it takes from a constant of its file."""
    if not routine.source.mentions("select"):
        return []
    constants = _constants(routine.file[0])
    used = (name for name in constants if routine.says(name.lower()))
    taken = [Query(use, constants[name].text) for name in used for use in routine.loads.get(name, ())]
    return [each for each in _written(routine) if each not in constants.values()] + taken


@once
def _constants(top: Routine) -> dict[str, Query]:
    """Queries that are named at the top of a file, and used further down."""
    stores = ((top.parent[each.node], each) for each in _written(top))
    named = {key_of(store.targets[0]): query for store, query in stores if isinstance(store, ast.Assign)}
    return {name: query for name, query in named.items() if name.isupper() and top.source.text.count(name) > 1}


def _written(routine: Routine) -> list[Query]:
    if not routine.says("select") or not routine.says("from"):
        return []
    strings = (
        *(each for each in routine.nodes(ast.Constant) if isinstance(each.value, str)),
        *routine.nodes(ast.JoinedStr),
    )
    whole = (each for each in strings if not isinstance(routine.parent[each], ast.JoinedStr | ast.Expr))
    return [Query(each, text) for each in whole if re.search(r"\bselect\b.*\bfrom\b", text := routine.text(each))]

"""Which calls bring data from outside, and what sort of data."""

from __future__ import annotations

import ast
import re
from enum import IntEnum
from typing import NamedTuple

from holdwater.servers.code.analyser.domain.words import word_set
from holdwater.servers.code.analyser.outline.routines import Routine, key_of, literal, name_of, once, receiver_of


class Supply(IntEnum):
    UNKNOWN = 0
    MARKET = 1  # a history, which may be cut afterwards
    REVISED = 2  # replaced as time goes on, so that today's says nothing of an earlier day's
    LATEST = 3


class Fetch(NamedTuple):
    node: ast.AST
    supply: Supply


_VERB = re.compile(
    r"_*(get|load|read|list|find|(pre)?fetch|download|query|request|search|retrieve|pull|scrape)(?![a-z])"
)
_REMOTE_VERB = re.compile(r"_*((pre)?fetch|download|query|search|retrieve|scrape)_|\w*(_request|api_call)$")
_SOURCES = re.compile(r"(client|api|provider|fetcher|dao|repo|repository|vendor|source|feed|screener|memory|db)$")
_VENDORS = word_set("yf yfinance ak akshare pro tushare bs baostock fred finnhub obb openbb pdr quandl fdr efinance")
_MARKET = re.compile(
    r"price|quote|bars?\b|ohlc|kline|candle|histor|market_?data|stock_?data|macro|vix|download|indicator|dividend"
    r"|daily|funding|option|chain|company|profile|metrics|symbols|tickers|stock_?list|series|sector|regime"
)
_REVISED = re.compile(
    r"news|fundament|financial|fina_|earning|market_?cap|constituent|estimate|insider|sentiment|rating|analyst|overview"
    r"|balance_?sheet|income_?st|cash_?flow|holders|(ticker|stock)_?(info|details)|recommendation_?trend|/recommendation|headline|short_interest"
)
_LATEST = re.compile(r"latest|current|real_?time|(?<![a-z])live|snapshot|_spot")
_TICKER_FIELDS = re.compile(
    r"(fast_)?info|(quarterly_)?(financials|balance_?sheet|cash_?flow|income_stmt|earnings)|news|insider_\w+"
    r"|recommendations\w*|\w+_holders|analyst_price_targets|upgrades_downgrades|earnings_\w+"
)
_NOT_DATA = re.compile(
    r"get_loc|indexer|level_values|config|setting|path|dir\b|logger|prompt|template|_key|token|model|columns?$|names?$|schema|_date$|_time$"
)
_REACHES_OUT = (
    "fetch",
    "download",
    "request",
    "query",
    "read_",
    "load",
    "select",
    "await ",
    "ticker(",
    "client",
    "api",
    "provider",
)
_NOW = re.compile(r"_?(get_)?(utc_?|local_?)?(now|today)(_\w+)?")


@once
def fetches_of(routine: Routine) -> list[Fetch]:
    found = [
        Fetch(call, supply) for name, call in routine.calls if (supply := _supply(routine, name, call)) is not None
    ]
    for node in routine.nodes(ast.Attribute) if routine.source.mentions("ticker(") else ():
        is_a_field = _TICKER_FIELDS.fullmatch(node.attr) and getattr(routine.parent[node], "func", None) is not node
        if is_a_field and re.search("ticker|stock", routine.history(node.value)):
            found.append(Fetch(node, Supply.REVISED))
    if routine.says("[-1]", "tail(", "last(") and routine.source.mentions("read_"):
        picks = [each.value for each in routine.nodes(ast.Subscript) if literal(each.slice) == -1]
        picks += [call.func for call in routine.calls_to("tail", "last")]
        found += [Fetch(each, Supply.LATEST) for each in picks if _is_loaded_once(routine, each)]
    return sorted(found, key=lambda each: getattr(each.node, "lineno", 0))


def _supply(routine: Routine, name: str, call: ast.Call) -> Supply | None:
    owner, words = key_of(receiver_of(call)).lower(), name.lower()
    first = str(literal(call.args[0]) or "").lower() if call.args else ""
    if name_of(receiver_of(call) or call) == "super":
        return None
    if name in ("get", "post"):
        if not re.search("requests|session|httpx|client", owner):
            return None
        words = routine.history(call.args[0]) if call.args else ""
        return (
            max(_sort_of(words), Supply.MARKET) if _MARKET.search(words) or _REVISED.search(words) else Supply.UNKNOWN
        )
    if re.fullmatch("read_(csv|parquet|sql\\w*|pickle|json|feather)|urlopen", name) or (
        name == "execute" and routine.says("select")
    ):
        return Supply.UNKNOWN
    if first.isidentifier() and _VERB.match(first) and not re.match("getattr|hasattr", name):
        words = first  # The function is named in a string, for a router to find.
    elif words.endswith(("_request", "api_call")):
        words += " " + routine.text(next(iter(call.args), None))
    is_remote = _REMOTE_VERB.match(words.partition(" ")[0]) or owner in _VENDORS
    if not (is_remote or _VERB.match(words) or name == "history") or _NOT_DATA.search(words) or name == "Ticker":
        return None
    if not is_remote and any(_is_a_table(routine, each) for each in call.args):
        return None
    own = [each for each in routine.file if each.name == name] if owner in ("", "self") else []
    if own and not any(map(reaches_out, own)):
        return None
    supply = _sort_of(words)
    if re.search(r"period ?= ?['\"]\d", routine.text(call)) and not re.search("start|end", routine.text(call)):
        return Supply.LATEST
    is_asked = is_remote or _SOURCES.search(owner) or isinstance(routine.parent[call], ast.Await)
    return supply if supply or is_asked else None


def reaches_out(routine: Routine) -> bool:
    return routine.says(*_REACHES_OUT)


def _sort_of(words: str) -> Supply:
    if _LATEST.search(words) and (_MARKET.search(words) or _REVISED.search(words) or "data" in words):
        return Supply.LATEST
    return Supply.REVISED if _REVISED.search(words) else Supply.MARKET if _MARKET.search(words) else Supply.UNKNOWN


def _is_a_table(routine: Routine, node: ast.expr) -> bool:
    """A function that is handed the data works on it, and fetches none."""
    key = key_of(node).lower()
    if "." in key and not key.startswith("self."):
        return False
    return bool(key) and (
        bool(re.search(r"df\b|data\b|frame|bars|prices", key)) or routine.says(f"{key}.iloc[", f"{key}.loc[")
    )


def _is_loaded_once(routine: Routine, node: ast.AST | None) -> bool:
    """Part of a table that is read once and kept whole, as against one that grows bar by bar."""
    for _ in range(16):
        if node is None or (isinstance(node, ast.Subscript) and re.search("[<>:]", routine.text(node.slice))):
            break  # cut by some other clock
        key, made = key_of(node), routine.definition(node)
        if made is None and re.fullmatch(r"(self\.)?\w+", key):
            stored = [value for each in routine.file for _, value in each.settings.get(key, ())]
            return len(stored) == 1 and any(name_of(part).startswith("read_") for part in ast.walk(stored[0]))
        node = made or (node.func if isinstance(node, ast.Call) else getattr(node, "value", None))
        node = node if isinstance(node, ast.expr) else None
    return False


@once
def wall_clocks(routine: Routine) -> list[ast.Call]:
    calls = routine.calls if routine.says("now(", "today(") else []
    return [
        call for name, call in calls if _NOW.fullmatch(name) and not re.search("self|clock", key_of(receiver_of(call)))
    ]

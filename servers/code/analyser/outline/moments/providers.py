"""Which calls bring data from outside, and what sort of data."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator
from enum import IntEnum
from typing import NamedTuple

from holdwater.servers.code.analyser.domain.words import word_set
from holdwater.servers.code.analyser.outline.functions.routines import (
    Routine,
    arguments,
    key_of,
    literal,
    name_of,
    once,
    option,
    receiver_of,
)
from holdwater.servers.code.analyser.outline.moments.clock import clock_of, wall_clocks


class Supply(IntEnum):
    UNKNOWN = 0
    MARKET = 1  # a history, which may be cut afterwards
    RECENT = 2  # the newest bars, news or accounts. They carry dates, so they too may be cut.
    QUOTE = 3  # the price now. An engine that keeps its own clock offers these as well.
    SNAPSHOT = 4  # today's profile, ratios or members, which say nothing of an earlier day's


class Fetch(NamedTuple):
    node: ast.AST
    supply: Supply
    is_seen: bool  # a request, a router, a vendor's package or a file, as against a call that only sounds like one


WHEN = re.compile(r"date|start|(?<![a-z])end|time(?!out|frame)|year|as_?of|since|until|before|(?<![a-z])(to|ts|dt)\b")
_VERB = re.compile(r"_*(get|load|read|list|find|request|pull|(pre)?fetch|download|query|search|retrieve|scrape)(_|$)")
_REMOTE_VERB = re.compile(r"_*((pre)?fetch|download|query|search|retrieve|scrape)_")
_SOURCES = re.compile(r"(client|api|provider|fetcher|dao|repo|repository|vendor|source|feed|screener|memory|db)$")
_VENDORS = word_set("yf yfinance ak akshare pro tushare baostock fred finnhub obb openbb pdr quandl fdr efinance")
_RUNNERS = word_set("to_thread run_in_executor submit")
_FILE = re.compile(r"read_(csv|parquet|sql\w*|pickle|json|feather)")
_NOT_DATA = re.compile(
    r"get_loc|indexer|level_values|config|setting|path|dir\b|logger|prompt|template|_key|token|model|session"
    r"|(stop|limit|entry|exit|fill|execution)_price"
    r"|(columns?|names?|schema|_date|_time|_dates|count|status)$"
)

# What is asked for, going by the words of an address or of a vendor's function.
_SNAPSHOT = re.compile(
    r"market_?cap|constituent|stock_cons|(company_|\W)overview|(ticker|stock|company|individual)_?(info|details)|_spot(_em)?$"
    r"|wiki/list_of|(sp|nasdaq|nifty)_?\d+_(tickers|symbols|list)|shares_outstanding|sector_map"
)
_RECORDS = re.compile(
    r"news|fundament|financial|fina_|(?<!l)earning|estimate|insider|sentiment|(?<![a-z])rating|analyst|balance_?sheet"
    r"|income_?st|cash_?flow|holders|recommendation_?trend|/recommendation|headline|short_interest|fear_?(and_)?greed"
    r"|/fng"
)
_MARKET = re.compile(
    r"price|quote|bars?\b|ohlc|kline|candle|histor|market_?data|stock_?data|macro|vix|download|indicator|dividend"
    r"|(?<!e)valuation|daily|funding|option|chain|company|profile|metrics|symbols|tickers|stock_?list|series|sector|regime"
)
_COPIED = re.compile(r"fundament|financ|universe|constituent|holding|news|sentiment|rating|market_?cap")
_LATEST = re.compile(r"latest|current|real_?time|(?<![a-z])live|snapshot")
_TICKER_SNAPSHOTS = re.compile(r"(get_)?((fast_)?info|\w+_holders|analyst_price_targets|option_chain|calendar)")
_LASTING = re.compile(
    r"(long|short|display)name|symbol|(financial)?currency|\w*exchange\w*|quotetype|country|website|longbusinesssummary"
    r"|sector|industry"
)
_TICKER_RECORDS = re.compile(
    r"(get_)?((quarterly_)?(financials|balance_?sheet|cash_?flow|income_stmt|earnings)|news|insider_\w+"
    r"|recommendations\w*|upgrades_downgrades|earnings_\w+)"
)


@once
def fetches_of(routine: Routine) -> dict[ast.AST, Fetch]:
    """In the order in which they are written."""
    calls = (_fetch(routine, name, call) for name, call in routine.calls)
    found = [*filter(None, calls), *_ticker_fields(routine), *_ends_of_files(routine), *_newest_files(routine)]
    return {each.node: each for each in sorted(found, key=lambda each: getattr(each.node, "lineno", 0))}


def _fetch(routine: Routine, name: str, call: ast.Call) -> Fetch | None:
    owner = key_of(receiver_of(call)).lower()
    if name == "Search" and owner in _VENDORS:
        return Fetch(call, Supply.RECENT, True)
    if name == "urlopen" or (name in ("get", "post") and re.search("requests|session|httpx|client", owner)):
        return Fetch(call, _sort_of(_request(routine, call)), True)
    if name.lower().endswith(("_request", "api_call")):
        return Fetch(call, _sort_of(_request(routine, call)), True)
    if name == "read_html" and _SNAPSHOT.search(_request(routine, call)):
        return Fetch(call, Supply.SNAPSHOT, True)
    if _FILE.fullmatch(name) or (name == "execute" and routine.says("select")):
        return Fetch(call, Supply.UNKNOWN, True)
    is_seen = (owner in _VENDORS and name.islower() and "login" not in name) or _is_a_history(name, call)
    if name in _RUNNERS and (run := next((each for each in call.args[:2] if _VERB.match(_last_of(each))), None)):
        name, owner = _last_of(run), key_of(getattr(run, "value", None)).lower()
    words = _words_of(name, call)
    if not is_seen and (not _VERB.match(words) or _NOT_DATA.search(words) or _only_computes(routine, words, call)):
        return None
    supply, is_seen = _sort_of(words), is_seen or words != name.lower()
    if "memory" in owner:  # What an agent remembers was written at any date.
        supply = max(supply, Supply.MARKET)
    if supply < Supply.RECENT and _ends_today(routine, call, supply):
        return Fetch(call, Supply.RECENT, is_seen)
    is_asked = _REMOTE_VERB.match(words) or _SOURCES.search(owner) or isinstance(routine.parent[call], ast.Await)
    return Fetch(call, supply, is_seen) if supply or is_seen or is_asked else None


def _last_of(function: ast.expr) -> str:
    return key_of(function).rpartition(".")[2]


def _is_a_history(name: str, call: ast.Call) -> bool:
    receiver = receiver_of(call)
    return name == "history" and receiver is not None and (bool(key_of(receiver)) or name_of(receiver) == "Ticker")


def _request(routine: Routine, call: ast.Call) -> str:
    """The address, or the function that the parameters name."""
    return " ".join(map(routine.text, routine.lineage(call.args[0])[:3])) if call.args else ""


def _words_of(name: str, call: ast.Call) -> str:
    """A router is told the function in a string."""
    first = str(literal(call.args[0]) or "").lower() if call.args else ""
    is_routed = first.isidentifier() and "_" in first and _VERB.match(first) and not name.endswith(("attr", "get"))
    return first if is_routed else name.lower()


def _sort_of(words: str) -> Supply:
    if _SNAPSHOT.search(words):
        return Supply.SNAPSHOT
    if _RECORDS.search(words):
        return Supply.RECENT
    if _LATEST.search(words) and (_MARKET.search(words) or "data" in words):
        return Supply.QUOTE
    return Supply.MARKET if _MARKET.search(words) else Supply.UNKNOWN


def _ends_today(routine: Routine, call: ast.Call, supply: Supply) -> bool:
    """Bars that are asked for by their span alone, or up to today's date."""
    if supply and wall_clocks(routine) and today_in(routine, call):
        return True
    spans = (each for each in call.keywords if each.arg == "period" or (supply and each.arg in ("days", "limit")))
    is_all = str(literal(option(call, "period"))).endswith(("max", "0y", "5y"))
    return any(spans) and not is_all and not any(WHEN.search(each.arg or "date") for each in call.keywords)


def today_in(routine: Routine, call: ast.AST) -> ast.Call | None:
    """The reading of today's date that an argument is made from, unless it only stands in for a missing date."""
    for each in arguments(call) if isinstance(call, ast.Call) and wall_clocks(routine) else ():
        now = next((now for now in wall_clocks(routine) if now in routine.parts(each)), None)
        if now and not _is_a_default(routine, now) and not clock_of(routine).spread.reaches(each):
            return now
    return None


def _is_a_default(routine: Routine, now: ast.Call) -> bool:
    is_in_an_arm = any(isinstance(each, ast.BoolOp | ast.IfExp | ast.ExceptHandler) for each in routine.ancestors(now))
    return is_in_an_arm or any(WHEN.search(routine.text(each)) for each in routine.tests_around(now))


def _only_computes(routine: Routine, words: str, call: ast.Call) -> bool:
    """A function that is handed a table works on it, and fetches none."""
    keys = [key for each in call.args if re.fullmatch(r"(self\.)?\w+", key := key_of(each).lower())]
    is_given_a_table = any(
        re.search(r"df|data\b|frame|bars|prices", key) or routine.says(f"{key}.iloc[") for key in keys
    )
    return name_of(receiver_of(call) or call) == "super" or (is_given_a_table and not _REMOTE_VERB.match(words))


def _ticker_fields(routine: Routine) -> Iterator[Fetch]:
    """yfinance fetches when a field of a `Ticker` is read."""
    for node in routine.nodes(ast.Attribute) if routine.source.mentions("ticker(") else ():
        is_snapshot = _TICKER_SNAPSHOTS.fullmatch(node.attr)
        if is_snapshot or _TICKER_RECORDS.fullmatch(node.attr):
            above = routine.parent[node]
            is_called = isinstance(above, ast.Call) and above.func is node
            made = routine.text(routine.definition(node.value) or node.value)
            if re.search(r"ticker(\(|\w*$)|stock$", made) and is_called == node.attr.startswith(("get_", "option_")):
                reply = above if is_called else node
                fields = _fields_read(routine, reply) if node.attr.endswith("info") else None
                if not fields or not all(map(_LASTING.fullmatch, fields)):
                    yield Fetch(reply, Supply.SNAPSHOT if is_snapshot else Supply.RECENT, True)
                elif fields & {"sector", "industry"}:  # These do change, but seldom.
                    yield Fetch(reply, Supply.UNKNOWN, False)


def _fields_read(routine: Routine, reply: ast.AST) -> set[str] | None:
    """None if the reply is also used whole."""
    match routine.parent[reply]:
        case ast.Subscript(slice=key) | ast.Compare(left=key, ops=[ast.In()]):
            return {str(literal(key)).lower()}
        case ast.Attribute(attr="get") as method if isinstance(call := routine.parent[method], ast.Call) and call.args:
            keys = (each for each in routine.parts(call.args[0]) if isinstance(each, ast.Constant))
            return {str(each.value).lower().replace("_", "") for each in keys} or None
        case ast.BoolOp() as either:
            return _fields_read(routine, either)
        case ast.If() | ast.UnaryOp() | ast.Compare():
            return set()
        case ast.Assign(targets=[ast.Name() as target]):
            found = [_fields_read(routine, each) for each in routine.uses(target, reply)]
            return None if None in found else {field for each in found for field in each or ()}
    return None


def _ends_of_files(routine: Routine) -> Iterator[Fetch]:
    if routine.says("[-1]", "tail(", "last(") and routine.source.mentions("read_"):
        picks = [each.value for each in routine.nodes(ast.Subscript) if literal(each.slice) == -1]
        picks += [call.func for call in routine.calls_to("tail", "last")]
        yield from (Fetch(each, Supply.QUOTE, True) for each in picks if _is_loaded_once(routine, each))


def _newest_files(routine: Routine) -> Iterator[Fetch]:
    """The last of a folder's dated copies."""
    if not routine.says("glob(") or not _COPIED.search(routine.code):
        return
    picks: list[ast.AST] = [each for each in routine.nodes(ast.Subscript) if literal(each.slice) == -1]
    for pick in (*picks, *routine.calls_to("max")):
        written = routine.history(pick)
        if "glob(" in written and _COPIED.search(written) and not re.search(r" if |<", written):
            yield Fetch(pick, Supply.RECENT, True)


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

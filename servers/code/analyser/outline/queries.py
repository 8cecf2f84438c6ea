"""The date bounds of SQL, and of queries that are built by calls."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator

from holdwater.servers.code.analyser.domain.hazards import Hazard, Weight
from holdwater.servers.code.analyser.outline.bounds import BY_PERIOD
from holdwater.servers.code.analyser.outline.clock import clock_of
from holdwater.servers.code.analyser.outline.fetches import TODAY, UNDATED, WALL_CLOCK, replays_here
from holdwater.servers.code.analyser.outline.routines import Routine
from holdwater.servers.code.analyser.outline.signs import Concern, Sign
from holdwater.servers.code.analyser.outline.universes import TODAYS_NAMES
from holdwater.shared.i18n import say

UNBOUNDED = Concern(
    Hazard.UNPUBLISHED,
    say("The query takes the newest rows in the table, with no bound on their date"),
    say("Does a backtest or a replay ever reach this query?"),
    say("its callers"),
)
SAME_DAY = Concern(
    Hazard.SLOW_BAR,
    say("The query includes rows that are stamped with the very date that was asked about"),
    say("Is that day's row complete, and public, at the time of the decision?"),
    say("when in the day the callers decide and trade"),
)
WHOLE_PARTITION = Concern(
    Hazard.STATISTIC,
    say("The query puts a figure from a whole period, or from all the rows, on each of them"),
    say("Is the column only a label or an outcome?"),
    say("the code that reads the result"),
)
AHEAD = Concern(
    Hazard.NEGATIVE_SHIFT,
    say("This query reads later rows"),
    say("Is the column only a label or an outcome?"),
    say("the code that reads the result"),
)

_DATE = r"(?:\w+\.)?\w*(?:date|time|timestamp|period|_at|\bts|\bdt|\bday)\b"
_VALUE = r" *(?:\$[\d{]|\?|%s|%\(|:\w|'?\{)"
_NEWEST = re.compile(rf"order by +(?:[\w.]+, *)*{_DATE} +desc|max\( *{_DATE} *\)")
_BOUNDED = re.compile(rf"{_DATE}\)? *(?:<|between|= *[$?%:{{']|in *\()")
_BY_PERIOD = re.compile(
    rf"\b(?:\w+\.)?(?:period|end_date|report_date|report_period|period_end\w*|fiscal\w+) *<=?{_VALUE}"
)
_SAME_DAY = re.compile(rf"{_DATE} *<={_VALUE}")
_AHEAD = re.compile(
    r"\blead\(|\b(?:\d+|unbounded) following|\blag\([^;]*?order by [\w.]+ desc|join .* on .*(?:rowid|\brn|_idx) *\+ *\d"
)
_WHOLE_PARTITION = re.compile(
    r"(?:avg|max|min|stddev\w*)\([^)]*\) +over *\( *(?:partition by +(?:symbol|ticker|code|date_trunc\([^)]*\)) *)?\)"
    r"|join *\( *select +(?:strftime|date_trunc|substr)\(.*group by"
)
_PUBLISHED = re.compile(r"(?:ann|announce|filing|filed|pub|disclos|available|release)\w*\)? *<")
_FIGURES = re.compile(
    r"from +\S*(?:financ|fina_|fundament|macro|income|balance|cash_?flow|earning|report|econom|holder)"
)
_MARKET = re.compile(
    r"from +\S*(?:price|quote|bar|ohlc|kline|candle|daily|news|sentiment|factor|feature|indicator|market)"
)
_RECORDS = re.compile(r"from +\S*(?:histor|predict|signal|memor|lesson|outcome|score|rating|event|universe)")
_NOW = re.compile(r"current_(?:date|timestamp)|\bnow\(\)|\('now'|getdate\(|curdate\(")
_ONLY_DATES = re.compile(rf"select +(?:distinct +)?(?:(?:(?:min|max|count)\([^)]*\)|{_DATE})(?: +as +\w+)?[, ]+)+from")
_SORTED = re.compile(rf"{_DATE}\.desc\(|desc\( *[\w.]*{_DATE}|[\"']-{_DATE}|{_DATE}[\"'], *(?:-1|[\w.]*descending)")


def signs(routine: Routine) -> Iterator[Sign]:
    if routine.says("select") and routine.says("from"):
        for node in routine.parent:
            if _is_whole_string(routine, node) and re.search(r"\bselect\b.*\bfrom\b", query := routine.text(node)):
                yield from _sql(routine, node, query)
    for call in routine.calls_to("order_by", "sort") if routine.says("desc", '"-', "'-", "-1)") else ():
        if _SORTED.search(routine.text(call)) and not re.search(r"<|__lt|\$lt|between", routine.code):
            if clock_of(routine).is_simulated:
                is_sure = routine.says("limit(", "first(") and not clock_of(routine).bears_on(routine.statement(call))
                yield UNBOUNDED.at(routine, call, Weight.SURE if is_sure else Weight.STRONG, call)
            elif routine.project.replays_history and routine.says("limit", "first("):
                yield UNBOUNDED.at(routine, call, Weight.FAIR if replays_here(routine) else Weight.SLIGHT)


def _sql(routine: Routine, node: ast.AST, query: str) -> Iterator[Sign]:
    clock = clock_of(routine)
    of_figures = bool(_FIGURES.search(query))
    is_data = (of_figures or _MARKET.search(query) or _RECORDS.search(query)) and not _ONLY_DATES.search(query)
    is_bounded = bool(_BOUNDED.search(routine.outer.code if routine.outer and routine.outer.name else routine.code))
    if clock.is_simulated and is_bounded and _stands_alone(routine, node):
        is_bounded = bool(_BOUNDED.search(query))
    newest = _NEWEST.search(query)
    if (
        (found := _BY_PERIOD.search(query))
        and (of_figures or clock.is_simulated)
        and not _PUBLISHED.search(routine.code)
    ):
        place = _line_of(routine, node, found[0])
        is_sure = clock.own and (of_figures or newest)
        if re.search(r"- *[\w.]*(delta|offset)\(", routine.code):
            return  # The bound is set back.
        yield BY_PERIOD.at(routine, place, Weight.SURE if is_sure else Weight.STRONG, place)
    elif is_data and (found := _NOW.search(query)) and routine.project.replays_history:
        place = _line_of(routine, node, found[0])
        yield (
            WALL_CLOCK.at(routine, place, Weight.SURE, place)
            if clock.is_simulated
            else TODAY.at(routine, place, Weight.SLIGHT)
        )
    elif not is_bounded and clock.is_simulated and (is_data or newest) and not _ONLY_DATES.search(query):
        place = _line_of(routine, node, newest[0] if newest else "where")
        is_latest = newest and is_data and ("limit" in query or newest[0].startswith("max"))
        is_latest = is_latest or (is_data and re.search(rf"{_DATE} *>=?{_VALUE}", query) and routine.says("delta("))
        yield (UNBOUNDED if newest else UNDATED).at(routine, place, Weight.SURE if is_latest else Weight.STRONG, place)
    elif (
        not is_bounded
        and not _ONLY_DATES.search(query)
        and (newest or (is_data and "limit" in query and "order by" in query))
    ):
        place = _line_of(routine, node, newest[0] if newest else "order by")
        if replays_here(routine):
            yield UNBOUNDED.at(routine, place, Weight.STRONG if is_data else Weight.SLIGHT)
        elif is_data or "limit 1" in query:
            yield UNBOUNDED.at(routine, place, Weight.FAIR if of_figures else Weight.SLIGHT)
    elif clock.is_simulated and (found := _SAME_DAY.search(query)):
        yield SAME_DAY.at(routine, _line_of(routine, node, found[0]), Weight.SLIGHT)
    if (found := _WHOLE_PARTITION.search(query)) and routine.source.is_about_markets:
        yield WHOLE_PARTITION.at(routine, _line_of(routine, node, found[0]), Weight.FAIR)
    if (
        re.search(r"from +(stocks|universe|constituents|stock_basic|symbols|tickers)\b", query)
        and routine.project.replays_history
        and not re.search(r"date|code *=|(symbol|ticker) *=|count\(", query)
    ):
        yield TODAYS_NAMES.at(routine, _line_of(routine, node, "from"), Weight.SLIGHT)
    if found := _AHEAD.search(query):
        yield AHEAD.at(routine, _line_of(routine, node, found[0]), Weight.SLIGHT)


def _stands_alone(routine: Routine, query: ast.AST) -> bool:
    """It is run as it is written, whatever the moment, and nothing in Python cuts its rows."""
    is_built = routine.says("+= ", ".append(", ".format(") or "{" in routine.text(query)
    is_cut = any(clock_of(routine).bears_on(each) for each in routine.nodes(ast.Compare))
    return not is_built and not is_cut and not routine.tests_around(query)


def _is_whole_string(routine: Routine, node: ast.AST) -> bool:
    is_text = isinstance(node, ast.JoinedStr) or (isinstance(node, ast.Constant) and isinstance(node.value, str))
    return is_text and not isinstance(routine.parent[node], ast.JoinedStr | ast.Expr)


def _line_of(routine: Routine, string: ast.AST, words: str) -> ast.AST:
    """A stand-in for the line of a long string that holds these words."""
    assert isinstance(string, ast.expr)
    lines = routine.source.lines()[string.lineno - 1 : string.end_lineno]
    line = string.lineno + next((n for n, text in enumerate(lines) if words in text.lower()), 0)
    return ast.Pass(lineno=line, end_lineno=line, col_offset=0, end_col_offset=0)

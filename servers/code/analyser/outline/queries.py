"""The date bounds of SQL."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator

from holdwater.servers.code.analyser.domain.hazards import Hazard, Weight
from holdwater.servers.code.analyser.outline.moments import AS_OF, BY_PERIOD, UNDATED, Clock
from holdwater.servers.code.analyser.outline.routines import Routine
from holdwater.servers.code.analyser.outline.signs import Concern, Sign

UNBOUNDED = Concern(
    Hazard.UNPUBLISHED,
    "The query takes the newest rows in the table, with no bound on their date",
    "Does a backtest or a replay ever reach this query?",
    "its callers",
)
SAME_DAY = Concern(
    Hazard.SLOW_BAR,
    "The query includes rows that are stamped with the very date that was asked about",
    "Is that day's row complete, and public, at the time of the decision?",
    "when in the day the callers decide and trade",
)
AHEAD = Concern(
    Hazard.NEGATIVE_SHIFT,
    "This window function reads later rows",
    "Is the column only a label or an outcome?",
    "the code that reads the result",
)

_DATE = r"(?:\w+\.)?\w*(?:date|time|timestamp|period|_at|\bts|\bdt|\bday)\b"
_VALUE = r" *(?:\$[\d{]|\?|%s|%\(|:\w|'?\{)"
_NEWEST = re.compile(rf"order by +{_DATE} +desc|max\( *{_DATE} *\)")
_BOUNDED = re.compile(rf"{_DATE}\)? *(?:<|between|= *[$?%:{{']|in *\()")
_BY_PERIOD = re.compile(
    rf"\b(?:\w+\.)?(?:period|end_date|report_date|report_period|period_end\w*|fiscal\w+) *<=?{_VALUE}"
)
_SAME_DAY = re.compile(rf"{_DATE} *<={_VALUE}")
_AHEAD = re.compile(r"\blead\(|\b(?:\d+|unbounded) following")
_PUBLISHED = re.compile(r"(?:ann|announce|filing|filed|pub|disclos|available|release)\w*\)? *<")
_FIGURES = re.compile(
    r"from +\S*(?:financ|fina_|fundament|macro|income|balance|cash_?flow|earning|report|econom|holder)"
)
_MARKET = re.compile(
    r"from +\S*(?:price|quote|bar|ohlc|kline|candle|daily|news|sentiment|factor|feature|indicator|market)"
)


def signs(routine: Routine) -> Iterator[Sign]:
    if not routine.says("select", ".desc()"):
        return
    clock = Clock(routine)
    replays = clock.is_simulated or any(AS_OF.fullmatch(name) for each in routine.file for name in each.parameters)
    strings = [node for node in routine.parent if _is_whole_string(routine, node)]
    is_bounded = bool(_BOUNDED.search(routine.code))
    for node in strings:
        query = routine.text(node)
        if not re.search(r"\bselect\b.*\bfrom\b", query):
            continue
        of_figures = bool(_FIGURES.search(query))
        if (
            (of_figures or clock.is_simulated)
            and (found := _BY_PERIOD.search(query))
            and not _PUBLISHED.search(routine.code)
        ):
            place = _line_of(routine, node, found[0])
            yield BY_PERIOD.at(routine, place, Weight.SURE if clock.names and of_figures else Weight.STRONG, place)
        elif (of_figures or replays or _MARKET.search(query)) and (found := _NEWEST.search(query)) and not is_bounded:
            place, is_latest = _line_of(routine, node, found[0]), "limit" in query or found[0].startswith("max")
            weight = Weight.STRONG if replays and (of_figures or _MARKET.search(query)) else Weight.SLIGHT
            yield UNBOUNDED.at(routine, place, Weight.SURE if clock.is_simulated and is_latest else weight, place)
        elif clock.is_simulated and not is_bounded and (of_figures or _MARKET.search(query)):
            yield UNDATED.at(routine, _line_of(routine, node, "where"), Weight.STRONG)
        elif clock.is_simulated and (found := _SAME_DAY.search(query)):
            yield SAME_DAY.at(routine, _line_of(routine, node, found[0]), Weight.SLIGHT)
        if found := _AHEAD.search(query):
            yield AHEAD.at(routine, _line_of(routine, node, found[0]), Weight.SLIGHT)
    for call in routine.calls_to("order_by") if replays and not re.search("<|__lt|between", routine.code) else ():
        if re.search(rf"{_DATE}\.desc\(", routine.text(call)):
            yield UNBOUNDED.at(routine, call, Weight.STRONG if clock.is_simulated else Weight.SLIGHT)


def _is_whole_string(routine: Routine, node: ast.AST) -> bool:
    is_text = isinstance(node, ast.JoinedStr) or (isinstance(node, ast.Constant) and isinstance(node.value, str))
    return is_text and not isinstance(routine.parent[node], ast.JoinedStr | ast.Expr)


def _line_of(routine: Routine, string: ast.AST, words: str) -> ast.AST:
    """A stand-in for the line of a long string that holds these words."""
    assert isinstance(string, ast.expr)
    lines = routine.source.lines()[string.lineno - 1 : string.end_lineno]
    line = string.lineno + next((n for n, text in enumerate(lines) if words in text.lower()), 0)
    return ast.Pass(lineno=line, end_lineno=line, col_offset=0, end_col_offset=0)

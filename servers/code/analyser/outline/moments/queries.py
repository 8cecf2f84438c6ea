"""The date bounds of SQL, and of queries that are built by calls."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator

from holdwater.servers.code.analyser.domain.hazards import Hazard, Weight
from holdwater.servers.code.analyser.outline.functions.routines import Routine
from holdwater.servers.code.analyser.outline.moments.clock import Moment, clock_of, has_a_simulated_clock
from holdwater.servers.code.analyser.outline.moments.fetches import UNDATED, WALL_CLOCK
from holdwater.servers.code.analyser.outline.moments.periods import BY_PERIOD
from holdwater.servers.code.analyser.outline.moments.presents import TODAY
from holdwater.servers.code.analyser.outline.moments.replays import Replayed, is_replayed
from holdwater.servers.code.analyser.outline.moments.replies import Cut, cut_of
from holdwater.servers.code.analyser.outline.moments.sql import BOUNDED, DATE, Query, queries_of
from holdwater.servers.code.analyser.outline.moments.universes import TODAYS_NAMES
from holdwater.servers.code.analyser.outline.signs import Concern, Sign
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

_VALUE = r" *(?:\$[\d{]|\?|%s|%\(|:\w|'?\{)"
_BY_PERIOD = re.compile(
    rf"\b(?:\w+\.)?(?:period|end_date|report_date|report_period|period_end\w*|fiscal\w+) *<=?{_VALUE}"
)
_SAME_DAY = re.compile(rf"{DATE} *<={_VALUE}")
_STARTS = re.compile(rf"{DATE} *>=?{_VALUE}")
_SET_BACK = re.compile(r"- *[\w.]*(delta|offset)\(")
_AHEAD = re.compile(
    r"\blead\(|\b(?:\d+|unbounded) following|\blag\([^;]*?order by [\w.]+ desc|join .* on .*(?:rowid|\brn|_idx) *\+ *\d"
)
_WHOLE_PARTITION = re.compile(
    r"(?:avg|max|min|stddev\w*)\([^)]*\) +over *\( *(?:partition by +(?:symbol|ticker|code|date_trunc\([^)]*\)) *)?\)"
    r"|join *\( *select +(?:strftime|date_trunc|substr)\(.*group by"
)
_PUBLISHED = re.compile(r"(?:ann|announce|filing|filed|pub|disclos|available|release)\w*\)? *<")
_UPPER_BOUND = re.compile(rf"(\w*(?:date|period|time|_at)\w*) *<=?{_VALUE}")
_NOW = re.compile(r"(?:[<>=] *|\()current_(?:date|timestamp)|\bnow\(\)|\('now'|getdate\(|curdate\(")
_NEWEST_PUBLISHED = re.compile(r"order by +(?:[\w.]+, *)*(?:\w+\.)?(?:ann_|announce|filing|filed|disclos)\w* +desc")
_NAMES = re.compile(r"from +(stocks|universe|constituents|stock_basic|symbols|tickers)\b")
_DATA = re.compile(r"price|quote|bar|candle|kline|news|sentiment|factor|feature|financ|fundament|macro|signal|memor")
_BUILT_BOUND = re.compile(rf"{DATE}\)? *<|__lt|\$lt|between")
_SORTED = re.compile(
    rf"{DATE}\.desc\(|desc\( *[\w.]*{DATE}|[\"']-{DATE}|{DATE}[\"'], *(?:-1|[\w.]*descending|desc=true)"
    rf"|\.latest\(.{DATE}"
)


def signs(routine: Routine) -> Iterator[Sign]:
    for query in queries_of(routine):
        yield from _rows_of(routine, *query)
        if not query.is_only_of_dates:
            yield from [*_by_period(routine, query), *_by_today(routine, query), *_unbounded(routine, query)][:1]
    for call in routine.calls_to("order_by", "order", "sort", "latest"):
        if _SORTED.search(routine.text(call)):
            yield from _built(routine, call)


def _built(routine: Routine, call: ast.Call) -> Iterator[Sign]:
    """The newest rows of a query that is built by calls."""
    clock, statement = clock_of(routine), routine.statement(call)
    is_limited = routine.says("limit", "first(", "latest(")
    if not clock.is_simulated:
        if routine.project.replays_history and is_limited and not _BUILT_BOUND.search(routine.code):
            yield UNBOUNDED.at(routine, call, Weight.FAIR if has_a_simulated_clock(routine.file[0]) else Weight.SLIGHT)
    elif not clock.spread.reaches(statement):
        is_plain = bool(is_limited and _DATA.search(routine.history(call)))
        yield from _in_a_replay(UNBOUNDED, routine, call, call, is_plain)


def _in_a_replay(concern: Concern, routine: Routine, query: ast.AST, place: ast.AST, is_plain: bool) -> Iterator[Sign]:
    """A query that leaves out the moment at hand, unless it is for the present or its rows are cut afterwards."""
    replayed = is_replayed(routine, query)
    # Where the moment goes with a query that shows no bound, the bound may be in a part that cannot be read.
    is_built = isinstance(query, ast.JoinedStr) and not BOUNDED.search(routine.text(query))
    is_cut = cut_of(routine, query) >= (Cut.PERHAPS if is_built else Cut.YES)
    if replayed is Replayed.PERHAPS or (replayed and is_cut):
        yield concern.at(routine, place, Weight.FAIR)
    elif replayed:
        yield concern.at(routine, place, Weight.SURE if is_plain else Weight.STRONG, place)


def _by_period(routine: Routine, query: Query) -> Iterator[Sign]:
    clock, found = clock_of(routine), _BY_PERIOD.search(query.text)
    if not found or not (query.is_of_figures or clock.is_simulated) or _PUBLISHED.search(routine.code):
        return
    is_bounded_twice = len(set(_UPPER_BOUND.findall(query.text))) > 1  # The other column may be the day of release.
    if not _SET_BACK.search(routine.code) and not is_bounded_twice:
        place = _line_of(routine, query.node, found[0])
        is_sure = clock.kind_at(query.node) in (Moment.DATE, Moment.PRESENT) and (
            query.is_of_figures or query.newest_first
        )
        yield BY_PERIOD.at(routine, place, Weight.SURE if is_sure else Weight.STRONG, place)


def _by_today(routine: Routine, query: Query) -> Iterator[Sign]:
    if query.is_of_data and (found := _NOW.search(query.text)) and routine.project.replays_history:
        place = _line_of(routine, query.node, found[0])
        if clock_of(routine).is_simulated:
            yield from _in_a_replay(WALL_CLOCK, routine, query.node, place, is_plain=True)
        else:
            yield TODAY.at(routine, place, Weight.SLIGHT)


def _unbounded(routine: Routine, query: Query) -> Iterator[Sign]:
    node, text = query
    kind, newest = clock_of(routine).kind_at(node), query.newest_first
    if kind and (found := _NEWEST_PUBLISHED.search(text)) and not _PUBLISHED.search(routine.code):
        yield from _in_a_replay(UNBOUNDED, routine, node, _line_of(routine, node, found[0]), kind is not Moment.END)
    elif _is_bounded(routine, node, text) or _BY_PERIOD.search(text):
        if kind is Moment.PRESENT and (found := _SAME_DAY.search(text)):
            yield SAME_DAY.at(routine, _line_of(routine, node, found[0]), Weight.SLIGHT)
    elif kind is Moment.PRESENT and (query.is_of_data or newest):
        has_only_a_start = bool(_STARTS.search(text) and _SET_BACK.search(routine.code))
        is_plain = query.is_of_data and (query.takes_the_newest or has_only_a_start)
        place = _line_of(routine, node, newest or "where")
        yield from _in_a_replay(UNBOUNDED if newest else UNDATED, routine, node, place, is_plain)
    elif weight := _weight_without_a_moment(routine, query):
        yield UNBOUNDED.at(routine, _line_of(routine, node, newest or "order by"), weight)


def _weight_without_a_moment(routine: Routine, query: Query) -> Weight | None:
    """Most queries for the newest rows feed a page or a live run."""
    if not query.newest_first and not (query.is_of_data and "limit" in query.text and "order by" in query.text):
        return None
    if not query.is_of_data:
        return Weight.SLIGHT if "limit 1" in query.text else None
    if has_a_simulated_clock(routine.file[0]):
        return Weight.STRONG if query.is_of_figures or query.is_of_outcomes else Weight.FAIR
    return Weight.FAIR if query.is_of_figures else Weight.SLIGHT


def _is_bounded(routine: Routine, node: ast.AST, query: str) -> bool:
    """In the query itself or, where that is put together in steps, anywhere in the function."""
    if clock_of(routine).is_simulated and _stands_alone(routine, node):
        return bool(BOUNDED.search(query))
    return bool(BOUNDED.search(routine.outer.code if routine.outer and routine.outer.name else routine.code))


def _rows_of(routine: Routine, node: ast.AST, query: str) -> Iterator[Sign]:
    """What a query puts on each row, and which names it takes."""
    if (found := _WHOLE_PARTITION.search(query)) and routine.source.is_about_markets:
        yield WHOLE_PARTITION.at(routine, _line_of(routine, node, found[0]), Weight.FAIR)
    is_for_all_names = not re.search(r"date|code *=|(symbol|ticker) *=|count\(", query)
    if _NAMES.search(query) and is_for_all_names and routine.project.replays_history:
        weight = Weight.FAIR if clock_of(routine).is_simulated else Weight.SLIGHT
        yield TODAYS_NAMES.at(routine, _line_of(routine, node, "from"), weight)
    if found := _AHEAD.search(query):
        yield AHEAD.at(routine, _line_of(routine, node, found[0]), Weight.SLIGHT)


def _stands_alone(routine: Routine, query: ast.AST) -> bool:
    """It is run as it is written, whatever the moment, and nothing in Python cuts its rows."""
    is_built = routine.says("+= ", ".append(", ".format(") or "{" in routine.text(query)
    is_cut = any(clock_of(routine).bears_on(each) for each in routine.nodes(ast.Compare))
    return not is_built and not is_cut and not routine.tests_around(query)


def _line_of(routine: Routine, string: ast.AST, words: str) -> ast.AST:
    """A stand-in for the line of a long string that holds these words."""
    assert isinstance(string, ast.expr)
    lines = routine.source.lines()[string.lineno - 1 : string.end_lineno]
    line = string.lineno + next((n for n, text in enumerate(lines) if words in text.lower()), 0)
    return ast.Pass(lineno=line, end_lineno=line, col_offset=0, end_col_offset=0)

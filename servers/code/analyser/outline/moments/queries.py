"""The date bounds of SQL, and of queries that are built by calls."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator

from holdwater.servers.code.analyser.domain.hazards import Hazard, Weight
from holdwater.servers.code.analyser.outline.alignment.nearest import NEAREST
from holdwater.servers.code.analyser.outline.functions.routines import Routine
from holdwater.servers.code.analyser.outline.moments.bounds import (
    OUTCOME,
    OVERSHOOT,
    RESOLVED,
    UNDATED_ITEMS,
    UNRESOLVED,
)
from holdwater.servers.code.analyser.outline.moments.clock import Moment, clock_of, has_a_simulated_clock
from holdwater.servers.code.analyser.outline.moments.fetches import UNDATED, WALL_CLOCK
from holdwater.servers.code.analyser.outline.moments.figures import BY_PERIOD
from holdwater.servers.code.analyser.outline.moments.presents import TODAY
from holdwater.servers.code.analyser.outline.moments.reach import reached
from holdwater.servers.code.analyser.outline.moments.replays import Replayed, is_replayed
from holdwater.servers.code.analyser.outline.moments.replies import Cut, cut_of
from holdwater.servers.code.analyser.outline.moments.sql import (
    BOUNDED,
    BUILT_BOUND,
    DATE,
    Built,
    Query,
    newest_built,
    queries_of,
)
from holdwater.servers.code.analyser.outline.moments.universes import LISTED, SURVIVORS, TODAYS_NAMES, weight_of_listing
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
_PERIOD = r"\b(?:\w+\.)?(?:period|end_date|report_date|report_period|period_end\w*|fiscal\w+|stat_date|datadate)"
_BY_PERIOD = re.compile(rf"{_PERIOD} *<=?{_VALUE}")
_JOINED_BY_PERIOD = re.compile(rf"{_PERIOD} *<=? *\w+\.\w*date\b(?! *-)|\w+\.\w*date *>=? *{_PERIOD}\b(?! *\+)")
_UNDATED_ROWS = re.compile(r"\b(?:ann|pub|fil)\w+ is null or |<=? *\S+ or \S*\b(?:ann|pub|fil)\w+ is null")
_MOVED_ON = re.compile(rf"{DATE} *<=? *(?:date\w*\([^)]*'\+|\S+ *\+ *interval *'?)([2-9]|\d\d)")
_NEAREST = re.compile(r"order by +abs\([^;]{0,30}(?:date|time)")
_SAME_DAY = re.compile(rf"{DATE} *<={_VALUE}")
_STARTS = re.compile(rf"{DATE} *>=?{_VALUE}")
_SET_BACK = re.compile(r"- *[\w.]*(delta|offset)\(")
_AHEAD = re.compile(
    rf"\blead\((?! *{DATE} *[,)])|\b(?:\d+|unbounded) following|\blag\([^;]*?order by [\w.]+ desc"
    r"|join .* on .*(?:rowid|\brn|_idx) *\+ *\d"
)
_WHOLE_PARTITION = re.compile(
    r"(?:avg|max|min|stddev\w*)\([^)]*\) +over *\( *(?:partition by +(?:symbol|ticker|code|date_trunc\([^)]*\)) *)?\)"
    r"|join *\( *select +(?:strftime|date_trunc|substr)\(.*group by"
)
_PUBLISHED = re.compile(r"(?:ann|announce|filing|filed|pub|disclos|available|release)\w*\)? *<")
_PUBLISHED_ANYHOW = re.compile(rf"{_PUBLISHED.pattern}|>=? *(?:\w+\.)?(?:ann|fil|pub|disclos|available|release)")
_JOINS_FIGURES = re.compile(r"join +\S*(?:financ|fina_|fundament|macro|income|balance|statement)")
_UPPER_BOUND = re.compile(rf"(\w*(?:date|period|time|_at)\w*) *<=?{_VALUE}")
_NOW = re.compile(r"(?:[<>=] *|\()current_(?:date|timestamp)|\bnow\(\)|\('now'|getdate\(|curdate\(")
_NEWEST_PUBLISHED = re.compile(r"order by +(?:[\w.]+, *)*(?:\w+\.)?(?:ann_|announce|filing|filed|disclos)\w* +desc")
_NAMES = re.compile(r"from +(stocks|universe|constituents|stock_basic|symbols|tickers)\b")


def signs(routine: Routine) -> Iterator[Sign]:
    for query in queries_of(routine):
        yield from _rows_of(routine, *query)
        if not query.is_only_of_dates:
            readers = (_by_period, _by_today, _by_a_later_date, _newest_within, _unbounded)
            yield from [sign for reader in readers for sign in reader(routine, query)][:1]
    for built in newest_built(routine):
        yield from _built(routine, built)


def _built(routine: Routine, built: Built) -> Iterator[Sign]:
    clock, call = clock_of(routine), built.node
    if clock.kind_at(call) is Moment.PRESENT:
        if not clock.spread.reaches(routine.statement(call)):
            yield from _in_a_replay(UNBOUNDED, routine, call, call, built.is_of_data)
    elif built.is_of_data and routine.project.replays_history and not BUILT_BOUND.search(routine.code):
        weight = Weight.FAIR if has_a_simulated_clock(routine.file[0]) else Weight.SLIGHT
        yield reached(routine, call, call) or UNBOUNDED.at(routine, call, weight)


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
    joined = _JOINED_BY_PERIOD.search(query.text) if query.is_of_figures or _JOINS_FIGURES.search(query.text) else None
    if joined and not _PUBLISHED_ANYHOW.search(query.text):
        place = _line_of(routine, query.node, joined[0])
        yield BY_PERIOD.at(routine, place, Weight.SURE, place)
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
    if (
        query.is_of_data
        and (found := _NOW.search(query.text.partition("where")[2]))
        and routine.project.replays_history
    ):
        place = _line_of(routine, query.node, found[0])
        if clock_of(routine).is_simulated:
            yield from _in_a_replay(WALL_CLOCK, routine, query.node, place, is_plain=True)
        else:
            yield reached(routine, query.node, place) or TODAY.at(routine, place, Weight.SLIGHT)


def _by_a_later_date(routine: Routine, query: Query) -> Iterator[Sign]:
    """The one row that stands for a date may come after it."""
    if clock_of(routine).kind_at(query.node) not in (Moment.DATE, Moment.PRESENT) or not query.is_of_data:
        return
    if found := _NEAREST.search(query.text):
        is_bounded = _UPPER_BOUND.search(query.text)
        yield from () if is_bounded else [NEAREST.at(routine, _line_of(routine, query.node, found[0]), Weight.STRONG)]
    elif (found := _MOVED_ON.search(query.text)) and query.takes_the_newest:
        place = _line_of(routine, query.node, found[0])
        yield OVERSHOOT.at(routine, place, Weight.SURE if clock_of(routine).is_plainly_past else Weight.STRONG, place)


def _newest_within(routine: Routine, query: Query) -> Iterator[Sign]:
    """The prices are bounded, and an inner query takes the newest accounts with no bound of its own."""
    if clock_of(routine).kind_at(query.node) not in (Moment.DATE, Moment.PRESENT):
        return
    if not BOUNDED.search(query.text) or _PUBLISHED_ANYHOW.search(query.text) or _BY_PERIOD.search(query.text):
        return
    for inner in query.inner():
        if inner.is_of_figures and inner.newest_first and not re.search(r"[<>{]|date *=|between", inner.text):
            place = _line_of(routine, query.node, inner.newest_first)
            yield from _in_a_replay(UNBOUNDED, routine, query.node, place, is_plain=True)


def _unbounded(routine: Routine, query: Query) -> Iterator[Sign]:
    node, text = query
    kind, newest = clock_of(routine).kind_at(node), query.newest_first
    if kind and (found := _NEWEST_PUBLISHED.search(text)) and not _PUBLISHED.search(routine.code):
        yield from _in_a_replay(UNBOUNDED, routine, node, _line_of(routine, node, found[0]), kind is not Moment.END)
    elif _is_bounded(routine, node, text) or _BY_PERIOD.search(text):
        yield from _bounded(routine, query) if kind is Moment.PRESENT else ()
    elif kind is Moment.PRESENT and (query.is_of_data or newest):
        has_only_a_start = bool(_STARTS.search(text) and _SET_BACK.search(routine.code))
        is_plain = query.is_of_data and (query.takes_the_newest or has_only_a_start or query.sums_up_all)
        place = _line_of(routine, node, newest or "where")
        yield from _in_a_replay(UNBOUNDED if newest else UNDATED, routine, node, place, is_plain)
    elif weight := _weight_without_a_moment(routine, query):
        place = _line_of(routine, node, newest or "order by")
        yield (reached(routine, node, place) if query.is_of_data else None) or UNBOUNDED.at(routine, place, weight)


def _bounded(routine: Routine, query: Query) -> Iterator[Sign]:
    """What a bound at the moment may still let through."""
    node, text = query
    bounds = list(_UPPER_BOUND.finditer(text))
    if found := _UNDATED_ROWS.search(text):
        yield UNDATED_ITEMS.at(routine, _line_of(routine, node, "is null"), Weight.STRONG)
    elif len(bounds) == 1 and query.is_of_outcomes and OUTCOME.search(text) and not RESOLVED.search(bounds[0][0]):
        weight = Weight.FAIR if _SET_BACK.search(routine.code) else Weight.STRONG
        yield UNRESOLVED.at(routine, _line_of(routine, node, bounds[0][0]), weight)
    elif found := _SAME_DAY.search(text):
        yield SAME_DAY.at(routine, _line_of(routine, node, found[0]), Weight.SLIGHT)


def _weight_without_a_moment(routine: Routine, query: Query) -> Weight | None:
    """Most queries for the newest rows feed a page or a live run."""
    is_ranked = query.is_of_outcomes and re.search(r"order by +(?![\w.]*date\b).*limit", query.text)
    if not query.newest_first and not is_ranked:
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
    is_of_names = _NAMES.search(query) and not re.search(r"code *=|(symbol|ticker) *=|count\(|create ", query)
    if is_of_names and routine.project.replays_history:
        if (listed := LISTED.search(query)) and (weight := weight_of_listing(routine, node)):
            place = _line_of(routine, node, listed[0])
            yield SURVIVORS.at(routine, place, weight, place)
        elif "date" not in query and not routine.source.has_unit_tests:
            weight = Weight.FAIR if clock_of(routine).is_simulated else Weight.SLIGHT
            yield TODAYS_NAMES.at(routine, _line_of(routine, node, "from"), weight)
    if found := _AHEAD.search(query):
        yield AHEAD.at(routine, _line_of(routine, node, found[0]), Weight.SLIGHT)


def _stands_alone(routine: Routine, query: ast.AST) -> bool:
    """It is run as it is written, whatever the moment, and nothing in Python cuts its rows."""
    is_run_at_once = isinstance(routine.parent[query], ast.Call)
    is_built = "{" in routine.text(query) or (not is_run_at_once and routine.says("+= ", ".append(", ".format("))
    is_cut = any(clock_of(routine).bears_on(each) for each in routine.nodes(ast.Compare) if not _is_of_presence(each))
    return not is_built and not is_cut


def _is_of_presence(test: ast.Compare) -> bool:
    return isinstance(test.ops[0], ast.Is | ast.IsNot)


def _line_of(routine: Routine, string: ast.AST, words: str) -> ast.AST:
    """A stand-in for the line of a long string that holds these words."""
    assert isinstance(string, ast.expr)
    lines = routine.source.lines()[string.lineno - 1 : string.end_lineno]
    line = string.lineno + next((n for n, text in enumerate(lines) if words in text.lower()), 0)
    return ast.Pass(lineno=line, end_lineno=line, col_offset=0, end_col_offset=0)

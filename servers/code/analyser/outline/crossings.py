"""Places where code reaches from one time to another. Nothing shows that they are wrong, but leaks are made at them."""

from __future__ import annotations

import ast
import math
import re
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from holdwater.servers.code.analyser.domain.hazards import Hazard
from holdwater.servers.code.analyser.domain.timing import Site
from holdwater.servers.code.analyser.outline import spotting
from holdwater.servers.code.analyser.outline.functions.routines import Routine
from holdwater.servers.code.analyser.outline.moments.clock import Moment, clock_of
from holdwater.servers.code.analyser.outline.spotting import calls
from holdwater.shared.i18n import say

MOST_OF_A_KIND = 3
_STAMPING = say("how the rows are stamped, and when the callers decide")
_CALLERS = say("what the callers pass, and what they do with the result")
_READERS = say("the code that reads the result")
_SOURCE = say("its callers, and what the source returns for a past date")
_SPLIT = say("where the rows are split, and how the labels are built")
_ENGINE = say("what the signal reads, and whether it is lagged before it arrives")


class Kind(NamedTuple):
    hazard: Hazard
    points: int  # how often confirmed leaks lay at such a place, on a log scale
    spot: Callable[[Routine], Iterable[ast.AST]]
    establish: str
    look_at: str


class Crossing(NamedTuple):
    kind: Kind
    points: int
    site: Site
    routine: Site


KINDS = (
    Kind(
        Hazard.STATISTIC,
        12,
        spotting.cut_offs,
        say("A rank or a cut-off is taken. Do the rows that it is taken from end before those that it is used on?"),
        _CALLERS,
    ),
    Kind(
        Hazard.STATISTIC,
        11,
        spotting.scales,
        say("Rows are scaled by a figure. Do the rows that it is taken from end before those that it is used on?"),
        _CALLERS,
    ),
    Kind(
        Hazard.STATISTIC,
        3,
        spotting.figures,
        say("One figure is taken from many rows. Is it used at a time before the last of them?"),
        _CALLERS,
    ),
    Kind(
        Hazard.FIT,
        8,
        spotting.fits,
        say("Something is fitted or scaled here. Do its rows include any that are later validated, tested or traded?"),
        _SPLIT,
    ),
    Kind(
        Hazard.SPLIT,
        2,
        spotting.splits,
        say("Rows are divided here. Does every training row, and its label, end before the first test row?"),
        _SPLIT,
    ),
    Kind(
        Hazard.SPLIT,
        8,
        spotting.stacks,
        say("The rows of several names are put together. Are they divided for training by date, across all the names?"),
        _SPLIT,
    ),
    Kind(
        Hazard.OUTCOME_AS_INPUT,
        8,
        spotting.all_but,
        say("Columns are chosen by leaving some out. Is any that remains made from later rows?"),
        say("every place that adds a column to the table"),
    ),
    Kind(
        Hazard.OUTCOME_AS_INPUT,
        3,
        spotting.known_outcomes,
        say("Rows are kept if they have an outcome. Is anything picked or ranked among only those?"),
        _READERS,
    ),
    Kind(
        Hazard.TUNING,
        2,
        spotting.choices,
        say("The best of several is taken. Is the result then reported on the rows that chose it?"),
        say("where the result is reported"),
    ),
    Kind(
        Hazard.TWO_SIDED,
        9,
        spotting.both_sides,
        say("This can draw on the rows after each one. Is the result used before they have closed?"),
        _READERS,
    ),
    Kind(
        Hazard.LATER_INDEX,
        3,
        spotting.later_rows,
        say("A later row is read. Is it only a label, a fill or an outcome?"),
        _READERS,
    ),
    Kind(
        Hazard.SLOW_BAR,
        6,
        spotting.regrained,
        say("Times are rounded, or bars are built. Is each period's value used only after the period has ended?"),
        _STAMPING,
    ),
    Kind(
        Hazard.SLOW_BAR,
        2,
        calls("reindex ffill forward_fill merge"),
        say("Rows of one table are put onto another's. Was each known at the time of the row that receives it?"),
        _STAMPING,
    ),
    Kind(
        Hazard.SLOW_BAR,
        7,
        calls("searchsorted bisect bisect_left bisect_right asof get_indexer truncate merge_asof join_asof"),
        say("A row is looked up by time. Had it closed by then?"),
        _STAMPING,
    ),
    Kind(
        Hazard.SLOW_BAR,
        3,
        spotting.bounds,
        say("A date bounds the data here. Does it let in a row that was not complete, or not public, at the time?"),
        _STAMPING,
    ),
    Kind(
        Hazard.UNPUBLISHED,
        8,
        spotting.queries,
        say("Stored rows are read. In a replay, can any of them be from after the simulated date?"),
        _SOURCE,
    ),
    Kind(
        Hazard.UNPUBLISHED,
        2,
        spotting.fetches,
        say("Data is fetched. In a replay, is it what was known on the simulated date, without an unfinished bar?"),
        _SOURCE,
    ),
    Kind(
        Hazard.UNPUBLISHED,
        1,
        spotting.newest,
        say("The newest row, or today's date, is taken. In a replay, is that the simulated present?"),
        _CALLERS,
    ),
    Kind(
        Hazard.SAME_BAR,
        1,
        spotting.bar_prices,
        say("A bar's close, high or low is read. Is anything decided by it traded on that same bar?"),
        _ENGINE,
    ),
    Kind(
        Hazard.SAME_BAR,
        4,
        spotting.earnings,
        say("A position meets a return. Was the position known before that return began?"),
        _ENGINE,
    ),
    Kind(
        Hazard.SAME_BAR,
        8,
        spotting.windows,
        say("These rows end with the current bar. Is what they decide filled on a later one?"),
        _ENGINE,
    ),
    Kind(
        Hazard.SAME_BAR,
        -2,
        spotting.own_bar,
        say("This value includes the current bar. Is it used before that bar has closed?"),
        _ENGINE,
    ),
)

_ONLY_SHOWS = re.compile(r"print\(|[\w.]*log(ger|ging)?\.\w+\(|raise |(plt|ax\w*|fig|st)\.")
_OF_BARS = re.compile("close|price|volume|high|low|atr")
_OF_RESULTS = re.compile("pnl|sharpe|drawdown|equity|win_|trades|score|metric|acc|loss")


def crossings_in(routines: Iterable[Routine]) -> list[Crossing]:
    """One file's, best first. The fewer of a kind it has, the likelier each is to be the one that matters."""
    routines, found = list(routines), []
    for kind in KINDS:
        placed = {each.site.line: each for routine in routines for each in _of_kind(kind, routine)}
        crowd = round(2 * math.log(len(placed) or 1))
        best = sorted(placed.values(), key=lambda each: (-each.points, each.site.line))
        ranked = enumerate(_apart(best)[:MOST_OF_A_KIND])
        found += [each._replace(points=each.points - crowd - place) for place, each in ranked]
    return sorted(found, key=lambda each: (-each.points, each.site.line))


def _of_kind(kind: Kind, routine: Routine) -> Iterator[Crossing]:
    for node in kind.spot(routine):
        statement = routine.statement(node)
        written = routine.text(statement if not hasattr(statement, "body") else node)
        if not _ONLY_SHOWS.match(written):
            points = kind.points + _context(routine, statement, written)
            yield Crossing(kind, points, routine.site(node), routine.site(routine.node))


def _context(routine: Routine, statement: ast.AST, written: str) -> int:
    """Leaks are made where bars are worked on, and seldom where results are summed up."""
    return (
        4 * bool(_OF_BARS.search(written))
        + 3 * (clock_of(routine).kind_at(statement) is Moment.PRESENT)
        + 3 * isinstance(statement, ast.Assign | ast.AnnAssign)
        - 5 * bool(_OF_RESULTS.search(written))
        - 3 * routine.says("sharpe", "drawdown", "plt.", "win_rate")
    )


def _apart(best: list[Crossing]) -> list[Crossing]:
    """The steps of one calculation come in a run of lines."""
    kept: list[Crossing] = []
    for each in best:
        if all(abs(each.site.line - other.site.line) > 4 for other in kept):
            kept.append(each)
    return kept

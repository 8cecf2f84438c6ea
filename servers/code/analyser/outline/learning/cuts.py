"""Where training rows end, and how far from there the next rows begin."""

from __future__ import annotations

import ast
import re
from collections import Counter
from collections.abc import Iterator
from datetime import date
from typing import NamedTuple

from holdwater.servers.code.analyser.outline.functions.carriers import carriers, holder_of
from holdwater.servers.code.analyser.outline.functions.distances import ONE, Sum, between, is_an_overlap, sum_of
from holdwater.servers.code.analyser.outline.functions.graph import callee
from holdwater.servers.code.analyser.outline.functions.routines import Routine, key_of, literal, name_of, option
from holdwater.servers.code.analyser.outline.learning.horizons import HORIZON
from holdwater.servers.code.analyser.outline.learning.parts import (
    FORECASTS,
    TRAIN,
    Range,
    is_for_training,
    kept_as,
    learned_from,
    ranges_of,
)
from holdwater.servers.code.analyser.outline.learning.settings import numbers_of, values_of

GAP = re.compile(r"purg|embargo|(?<![a-z])gap")
CALENDAR = re.compile("day|date|year|yr|month")
_TRAINING_END = re.compile(r"(?<![a-z])(train|is|tr)_(end|stop)")
_TEST_START = re.compile(r"(?<![a-z])(test|val|valid|oos|te)_(start|begin)")


class Cut(NamedTuple):
    """Where the training rows end."""

    node: ast.AST
    gap: Sum | None  # from there to the first test row. None where that row is not seen.
    bound: ast.expr | None = None
    is_a_splitter: bool = False  # The rows are cut by the code that is called here.


def cuts_of(routine: Routine) -> list[Cut]:
    return [*_splitters(routine), *(list(_slices(routine)) or _named_bounds(routine))]


def _splitters(routine: Routine) -> Iterator[Cut]:
    for name, call in routine.calls if routine.says("split", "purged", "fold") else ():
        gaps = [each.value for each in call.keywords if GAP.match(each.arg or "")]
        if any(HORIZON.search(each.arg or "") for each in call.keywords):
            continue  # The splitter is told the horizon.
        if gaps and re.search("(?i)split|fold|cv", name):
            total = Counter({ONE: 0})
            for each in gaps:
                total.update(sum_of(routine, each))
            yield Cut(gaps[0], total, gaps[0], is_a_splitter=True)
        elif name == "TimeSeriesSplit" or (name == "train_test_split" and literal(option(call, "shuffle")) is False):
            yield Cut(call, Counter(), is_a_splitter=True)
        elif name.startswith("Purged") and not re.search("t1|horizon|times", routine.text(call)):
            yield Cut(call, _default_gap(routine, call), is_a_splitter=True)


def _default_gap(routine: Routine, call: ast.Call) -> Sum:
    """Of a splitter that is not told its gap."""
    if (splitter := callee(routine, call)) is not None:
        sizes = [numbers_of(splitter, value) for name, value in splitter.defaults.items() if GAP.match(name)]
        if sizes and all(len(each) == 1 and each[0].is_integer() for each in sizes):
            return Counter({ONE: sum(int(each[0]) for each in sizes)})
    return Counter(["its default gap"])


def _slices(routine: Routine) -> Iterator[Cut]:
    """Each end of the training rows, with the nearest start of other rows."""
    ranges = [each for each in ranges_of(routine) if not isinstance(getattr(each.node, "ctx", None), ast.Store)]
    ends: dict[str, tuple[ast.AST, ast.expr]] = {}
    for node, _, upper in ranges:
        if upper is not None and _may_be_a_cut(routine, node, upper) and is_for_training(routine, node):
            ends.setdefault(routine.text(upper), (node, upper))
    for node, upper in ends.values():
        others = [each for each in ranges if not TRAIN.search(kept_as(routine, each.node))]
        gaps = [_distance(routine, upper, each.lower) for each in others if each.lower]
        gaps += [_distance(routine, upper, start) for start in rows_forecast(routine)]
        gap = min((each for each in gaps if each is not None and not is_an_overlap(each)), key=len, default=None)
        if gap is not None and (skipped := _skipped_at_the_start(routine, upper, others)):
            gap = Counter(gap)
            gap.update(sum_of(routine, skipped))
        if (
            gap is not None
            or node in learned_from(routine)
            or isinstance(node, ast.Compare)
            or CALENDAR.search(routine.text(node))
        ):
            yield Cut(node, gap if gap is not None else _set_back(routine, upper), upper)


def _skipped_at_the_start(routine: Routine, end: ast.expr, others: list[Range]) -> ast.expr | None:
    """The gap may be taken out of the test rows after the cut, as in `test = test.iloc[horizon:]`."""
    rest = [each.node for each in others if each.lower and routine.text(each.lower) == routine.text(end)]
    for node, lower, upper in others:
        is_a_trim = isinstance(node, ast.Subscript) and node not in rest and upper is None
        if is_a_trim and lower and not routine.text(lower).startswith("-") and node in carriers(routine, *rest):
            is_kept = isinstance(routine.parent[node], ast.Assign) or name_of(routine.parent[node]) in FORECASTS
            if is_kept and any(name_of(each) in FORECASTS for each in carriers(routine, node)):
                return lower
    return None


def _distance(routine: Routine, end: ast.expr, start: ast.expr) -> Sum | None:
    """Two bounds that are set apart from each other, as `train_end` and `test_start` are, go by their dates."""
    if (gap := between(routine, end, start)) is not None or not CALENDAR.search(routine.code + routine.text(start)):
        return gap
    days = [_day_of(routine, each) for each in (end, start)]
    return Counter({ONE: days[1] - days[0]}) if days[0] and days[1] else None


def _day_of(routine: Routine, bound: ast.expr) -> int | None:
    values = values_of(routine, bound)
    try:
        return date.fromisoformat(str(values[0])[:10]).toordinal() if len(values) == 1 else None
    except ValueError:
        return None


def _may_be_a_cut(routine: Routine, node: ast.AST, upper: ast.expr) -> bool:
    """Not the first few rows, the best few features, or a limit on some value."""
    if isinstance(literal(upper), int | float) and not isinstance(node, ast.Compare):
        return False
    if isinstance(node, ast.Compare):
        written = " ".join(map(routine.text, routine.lineage(node)[:3]))
        return bool(re.search("date|time|index|day|year|month|yr|split|cut|(?<![a-z])(dt|ts|end)(?![a-z])", written))
    return not re.search("top|feat|col|batch", routine.text(upper)) and (
        not isinstance(node, ast.Subscript) or "path" not in key_of(holder_of(node))
    )


def _set_back(routine: Routine, bound: ast.expr) -> Sum | None:
    """With no test rows in sight, what is taken off a bound may still be named as a gap."""
    terms = sum_of(routine, bound).items()
    return Counter({name: -n for name, n in terms if n < 0 and (GAP.search(name) or HORIZON.search(name))}) or None


def rows_forecast(routine: Routine) -> Iterator[ast.expr]:
    """The indexes of single rows that are forecast."""
    for part in (part for call in routine.calls_to(*FORECASTS) for each in call.args for part in routine.parts(each)):
        if isinstance(part, ast.Subscript) and not key_of(part) and not isinstance(part.slice, ast.Slice):
            yield part.slice.elts[0] if isinstance(part.slice, ast.List) and part.slice.elts else part.slice


def _named_bounds(routine: Routine) -> Iterator[Cut]:
    """Folds that are only described here, and cut elsewhere."""
    pairs = [(name.lower(), value) for name, settings in routine.settings.items() for _, value in settings[:1]]
    end = next((value for name, value in pairs if _TRAINING_END.search(name)), None)
    start = next((value for name, value in pairs if _TEST_START.search(name)), None)
    if end is not None and start is not None and (gap := _distance(routine, end, start)) is not None:
        yield Cut(max(end, start, key=lambda each: each.lineno), gap)

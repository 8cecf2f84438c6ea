"""Backfill and interpolation. They leak where there are empty rows to fill, which the code often shows."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator

from holdwater.servers.code.analyser.domain.hazards import Hazard, Weight
from holdwater.servers.code.analyser.outline.alignment.origins import is_made_up, story_of
from holdwater.servers.code.analyser.outline.alignment.trails import Trail, is_a_result, is_acted_on
from holdwater.servers.code.analyser.outline.alignment.uses import (
    draws,
    if_used,
    is_an_adjustment,
    serves_only_the_newest_row,
)
from holdwater.servers.code.analyser.outline.functions.callers import every_caller
from holdwater.servers.code.analyser.outline.functions.graph import likely_callee
from holdwater.servers.code.analyser.outline.functions.routines import (
    Routine,
    arguments,
    key_of,
    literal,
    name_of,
    option,
    receiver_of,
    start_of,
)
from holdwater.servers.code.analyser.outline.functions.scopes import is_part
from holdwater.servers.code.analyser.outline.functions.shapes import spine_of
from holdwater.servers.code.analyser.outline.signs import Concern, Sign
from holdwater.shared.i18n import say

BACKFILL = Concern(
    Hazard.BACKFILL,
    say("This copies later values onto earlier rows"),
    say("Which rows are empty here, and are any of them traded, trained or scored on?"),
    say("the gaps in the data, and the code that reads the result"),
)
_OF_BARS = ("close", "price", "candle", "ohlc", "feature", "indicator", "signal")
_WARMS_UP = re.compile(r"rolling\w*\(|ewm\(|(?<![a-z])(ta|talib|qtpylib)\.\w|np\.inf\b")
_MAKES_GAPS = re.compile(r"reindex\(|resample\(|asfreq\(|upsample\(|how ?= ?.(left|outer)")
_FILLED_FORWARD = re.compile(r"ffill|\bpad\b|forward")
_OF_A_NAME = re.compile(r"ticker|symbol|name|isin|cusip|currency|exchange|country|sector|industry")
_NEWEST_FIRST = re.compile(r"sort_(?:index\(|values\(\W*\w*(?:date|time)\w*\W*)ascending=false")
_RAW = re.compile(r"close|price|ohlc|open|volume|\[col\]")


def signs(routine: Routine) -> Iterator[Sign]:
    if not routine.says("bfill", "backfill", "backward", "interp"):
        return
    for call in routine.calls_to("bfill", "backfill", "fillna", "interpolate", "backward_fill", "fill_null"):
        how, filled = literal(option(call, "method", "strategy")), receiver_of(call)
        is_backward = name_of(call) not in ("fillna", "fill_null") or how in ("bfill", "backfill", "backward")
        if filled is None or not is_backward or how in ("pad", "ffill") or _is_harmless(routine, call):
            continue
        if name_of(call) == "backfill" and not {each.arg for each in call.keywords} <= {"axis", "inplace", "limit"}:
            continue  # Another object's method, which loads history.
        if not is_made_up(routine, filled):
            yield from if_used(routine, call, BACKFILL, _weight(routine, call, filled))
    for call in routine.calls_to("interp"):
        is_along_time = all(re.search(r"index|time|date|(?<![a-z])ts(?![a-z])", routine.text(x)) for x in call.args[:2])
        if len(call.args) > 2 and is_along_time and not draws(routine) and not is_a_result(routine, call.args[2]):
            yield from if_used(routine, call, BACKFILL, Weight.STRONG)


def _weight(routine: Routine, fill: ast.Call, filled: ast.expr) -> Weight:
    if is_a_result(routine, filled) or draws(routine) or is_an_adjustment(routine, filled):
        return Weight.FAIR
    trail = Trail(routine, fill)
    if trail.is_made_as_an_outcome or re.search("strike|tenor|maturit|moneyness", routine.history(filled)):
        return Weight.SLIGHT  # What comes next, as a label has it, or a curve that does not run along time.
    if describes_a_name(routine, filled):
        return Weight.SLIGHT
    if _may_be_past(routine, fill) or trail.ends_in_the_last_rows or serves_only_the_newest_row(routine):
        return Weight.STRONG
    if any(re.search("bfill|backfill|backward|interp", routine.text(each)) for each in routine.tests_around(fill)):
        return Weight.STRONG  # A caller has asked for it.
    history = routine.history(filled)
    if history.count("sort_") == 1 and _NEWEST_FIRST.search(history) and "[::-1]" not in history:
        return Weight.STRONG  # While the newest row comes first, the fill runs forward in time.
    if _has_a_warm_up(routine, fill, filled):
        is_cut_off = re.search(r"iloc\[[\w.]{2,} ?:\]", routine.text(routine.statement(fill)) + routine.after(fill, 12))
        return Weight.STRONG if is_cut_off or is_skipped(routine, fill, filled) else Weight.SURE
    if _FILLED_FORWARD.search(history + routine.before(fill, 2)):
        return Weight.STRONG  # That leaves the rows before the first value, and most often there are none.
    is_a_wrapper = len(routine.calls) <= 2
    has_gaps = _MAKES_GAPS.search(history) or (routine.says(*_OF_BARS) and not is_a_wrapper)
    return Weight.SURE if has_gaps else Weight.STRONG


def _has_a_warm_up(routine: Routine, fill: ast.Call, filled: ast.expr) -> bool:
    """It holds indicators, which begin with empty rows: made here, by a helper, or by the callers."""
    if _WARMS_UP.search(routine.history(filled)):
        return True
    if _RAW.search(routine.text(filled)):
        return False
    tables = spine_of(routine, filled)
    is_one_column = re.search(r"""\[["']\w+["']\](\.\w+\([^()]*\))*$""", routine.text(filled))
    stores = (each for each in routine.nodes(ast.Assign) if start_of(each) < start_of(fill) and not is_one_column)
    columns = (each for each in stores if key_of(getattr(each.targets[0], "value", None)) in tables)
    if any(_WARMS_UP.search(routine.history(each.value)) for each in columns):
        return True
    calls = (each for each in routine.parts(filled) if isinstance(each, ast.Call))
    if any(helper and _WARMS_UP.search(helper.code) for helper in (likely_callee(routine, each) for each in calls)):
        return True
    if is_one_column:
        return is_acted_on(is_one_column[0])
    return routine.says("feature", "indicator") or bool(_WARMS_UP.search(story_of(routine, filled)))


def _may_be_past(routine: Routine, rows: ast.expr) -> bool:
    """Training rows, or the window that one forecast is made from."""
    return routine.is_training or is_part(routine, rows) or bool(re.match("hist|latest", routine.text(rows)))


def describes_a_name(routine: Routine, filled: ast.expr) -> bool:
    """Columns that are the same on every date."""
    if not isinstance(filled, ast.Subscript):
        return False
    picked = routine.definition(filled.slice) or filled.slice
    return all(_OF_A_NAME.fullmatch(str(literal(each)).lower()) for each in getattr(picked, "elts", [picked]))


def is_skipped(routine: Routine, fill: ast.Call, filled: ast.expr) -> bool:
    """The loop over the bars, here or in every caller, starts after the windows have filled."""
    windows = [each for each in routine.parts(filled) if isinstance(each, ast.Call) and name_of(each) == "rolling"]
    lengths = [routine.number(next(iter(arguments(each)), None)) for each in windows]
    if not lengths or None in lengths:
        return False
    warm_up = sum(filter(None, lengths)) - 1
    return _starts_after(routine, fill, warm_up) or (
        bool(callers := every_caller(routine)) and all(_starts_after(*each, warm_up) for each in callers)
    )


def _starts_after(routine: Routine, node: ast.AST, rows: float) -> bool:
    spans = (each.iter for each in routine.nodes(ast.For) if start_of(each) > start_of(node))
    walks = [each for each in spans if isinstance(each, ast.Call) and "len(" in routine.history(each)]
    return bool(walks) and all(len(each.args) > 1 and (routine.number(each.args[0]) or 0) >= rows for each in walks)


def _is_harmless(routine: Routine, fill: ast.Call) -> bool:
    """It runs across columns, or only finds a first value, or the caller has asked for this kind of fill by name."""
    tests = (each for each in routine.tests_around(fill) if isinstance(each, ast.Compare))
    return (
        literal(option(fill, "axis")) in (1, "columns")
        or "fill().iloc[0]" in routine.text(routine.statement(fill))
        or any(re.search("fill|interp|method", routine.text(each)) for each in tests)
    )

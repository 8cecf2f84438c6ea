"""Operations that read later rows outright."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator

from holdwater.servers.code.analyser.domain import wording
from holdwater.servers.code.analyser.domain.hazards import Hazard, Weight
from holdwater.servers.code.analyser.outline.bars import reads_in
from holdwater.servers.code.analyser.outline.fates import Fate, fate_of
from holdwater.servers.code.analyser.outline.routines import Routine, key_of, literal, name_of, option, receiver_of
from holdwater.servers.code.analyser.outline.scopes import is_part
from holdwater.servers.code.analyser.outline.signs import Concern, Sign
from holdwater.shared.i18n import say

_READERS = say("the code that reads the result")
BACKFILL = Concern(
    Hazard.BACKFILL,
    say("This copies later values onto earlier rows"),
    say("Which rows are empty here, and are any of them traded, trained or scored on?"),
    say("the gaps in the data, and the code that reads the result"),
)
TWO_SIDED = Concern(
    Hazard.TWO_SIDED,
    say("Each value depends on the rows on both sides of it"),
    say("Is the result used before the later rows have closed?"),
    _READERS,
)
LEAD = Concern(
    Hazard.NEGATIVE_SHIFT,
    say("A negative shift reads later rows"),
    say("Is this later value only a label or an outcome, or does it reach a signal, a filter or a model's inputs?"),
    _READERS,
)
LATER_ROW = LEAD._replace(hazard=Hazard.LATER_INDEX, claim=say("A later bar is tested, and the current one is marked"))
WRAP = Concern(
    Hazard.LATER_INDEX,
    say("The first row takes its previous value from the end of the series"),
    say("Are the first rows left out of everything that is traded or scored?"),
    _READERS,
)
_PRICED = re.compile("close|price|high|low")
_FILTERS = ("argrelextrema", "find_peaks", "savgol_filter", "filtfilt", "sosfiltfilt", "gaussian_filter1d", "hpfilter")
_SMOOTHERS = (
    *("convolve", "gradient", "uniform_filter1d", "medfilt", "lowess", "detrend"),
    *("seasonal_decompose", "STL", "waverec", "ifft", "irfft", "hilbert"),
)


def signs(routine: Routine) -> Iterator[Sign]:
    for call in routine.calls_to("bfill", "backfill", "fillna", "interpolate", "backward_fill", "fill_null"):
        how = literal(option(call, "method", "strategy"))
        if name_of(call) not in ("fillna", "fill_null") or how in ("bfill", "backfill", "backward"):
            filled = receiver_of(call)
            written = routine.history(filled) + routine.before(call, 2)
            is_leading = bool(re.search("ffill|pad|forward|rolling", written))
            is_harmless = literal(option(call, "axis")) in (1, "columns") or re.search(
                r"fill\(\)\.iloc\[0\]", routine.text(routine.statement(call))
            )
            if (
                filled is not None
                and how not in ("pad", "ffill")
                and not is_harmless
                and not _is_an_option(routine, call)
            ):
                is_sure = not is_leading and not is_part(routine, filled)
                yield from _if_used(routine, call, BACKFILL, is_sure=is_sure)
    for call in routine.calls_to("rolling", *_FILTERS) if routine.says("center", *_FILTERS) else ():
        if name_of(call) != "rolling" or literal(option(call, "center")) is True:
            is_lagged = re.search(r"shift\((?! ?-)|confirm", routine.code)
            yield from _if_used(routine, call, TWO_SIDED, is_sure=not is_lagged and _is_on_rows(routine, call))
    for call in routine.calls_to(*_SMOOTHERS):
        if name_of(call) != "convolve" or "same" in routine.text(call):
            yield from _if_used(routine, call, TWO_SIDED, is_sure=False)
    for call in routine.calls_to("shift", "roll"):
        periods = call.args[name_of(call) == "roll"] if len(call.args) > (name_of(call) == "roll") else None
        if isinstance(periods, ast.UnaryOp) and isinstance(periods.op, ast.USub):
            is_a_fill = re.search(r"date|time|open", routine.text(receiver_of(call)))
            if not is_a_fill and Fate.OUTCOME not in (fate := fate_of(routine, call)) and fate.escapes:
                yield LEAD.at(routine, call, Weight.STRONG if Fate.TRADED in fate else Weight.SLIGHT)
        elif name_of(call) == "roll" and periods and _PRICED.search(routine.history(call.args[0])):
            is_range = routine.says("np.maximum", "nanmax", "rolling(")  # The first row is lost in a warm-up.
            is_range &= literal(periods) == 1
            if re.search(r"rand|rng\.", routine.history(periods)):
                continue  # A rotation is a test's null.
            if not re.search(r"\[(0|0? ?: ?[\w. +]+)\] *=", routine.after(call, 12)):
                yield from _if_used(routine, call, WRAP, is_sure=not is_range)
    if routine.says("range(") and _PRICED.search(routine.code):
        yield from _later_rows(routine)
        yield from _confirmed_later(routine)
    for loop in routine.nodes(ast.For) if routine.says("range(") and routine.says("- 1]", "-1]") else ():
        if (earlier := _row_before_the_first(routine, loop)) is not None:
            is_sure = routine.parent[routine.statement(earlier)] is loop and bool(_PRICED.search(routine.text(loop)))
            yield WRAP.at(routine, earlier, Weight.SURE if is_sure else Weight.SLIGHT)


def _is_on_rows(routine: Routine, call: ast.Call) -> bool:
    """Written back onto the bars, and not only listed as the levels of a window that is past."""
    is_marked = re.search(r"\.i?loc\[.*\] = ", routine.after(call, 10)) and not re.search(
        r"\[-\d", routine.after(call, 10)
    )
    is_cut = call.args and is_part(routine, call.args[0]) and name_of(call) != "rolling"
    return not is_cut and (name_of(call) == "rolling" or bool(is_marked) or Fate.COLUMN in fate_of(routine, call))


def _later_rows(routine: Routine) -> Iterator[Sign]:
    """In a loop that marks its own bar, a window around that bar, or a test of a later one."""
    for node in routine.nodes(ast.Subscript):
        index = routine.text(node.slice).replace(" ", "")
        found = re.search(r"(?:^|[:(,])([a-z_]+)\+([\w.]+)", index) if isinstance(node.ctx, ast.Load) else None
        loops = [each for each in routine.ancestors(node) if isinstance(each, ast.For)] if found else []
        loop = next((each for each in loops if found and key_of(each.target) == found[1]), None)
        if not found or loop is None or not _PRICED.search(routine.text(node.value)):
            continue
        is_window = isinstance(node.slice, ast.Slice)
        marks = re.findall(rf"(?:([\w.'\"\[\]]+)\[{found[1]}\] ?= |(\w+)\.append\(\(?{found[1]}\b)", routine.text(loop))
        names = [first or second for first, second in marks]
        if (is_window and found[2] == "1") or not names or any(map(wording.is_outcome, names)):
            continue
        if is_window and f"{found[1]}-" in index.partition(":")[0]:
            is_marked = any(first for first, _ in marks) and not re.search(r"shift\((?! ?-)|confirm", routine.code)
            yield TWO_SIDED.at(routine, node, Weight.SURE if is_marked else Weight.STRONG)
        elif isinstance(test := routine.statement(node), ast.If):
            is_against_its_own = f"[{found[1]}]" in routine.text(test.test)
            yield LATER_ROW.at(routine, node, Weight.STRONG if is_against_its_own else Weight.FAIR)


def _confirmed_later(routine: Routine) -> Iterator[Sign]:
    """A test of a later bar's high, low or close lets something be recorded at the current one."""
    for node in routine.nodes(ast.If) if routine.says("+ 1]", "+1]", "+ 2]", "+2]") else ():
        loops = {each for each in routine.ancestors(node) if isinstance(each, ast.For)}
        later = (each for each in reads_in(routine, node.test) if each.offset > 0 and each.cursors & loops)
        if loops and (read := next((each for each in later if each.price in ("high", "low", "close")), None)):
            steps = [each for each in node.body if not isinstance(each, ast.Continue | ast.Break)]
            written = " ".join(map(routine.text, steps))
            if re.search(r"sig|buy|entry|zone|block|swing|pivot|pattern", written) and not re.search(
                "label|target|exit|win|outcome", written
            ):
                yield LATER_ROW.at(routine, read.node, Weight.STRONG)


def _row_before_the_first(routine: Routine, loop: ast.For) -> ast.AST | None:
    """`x[i - 1]` in a loop from 0 that never tests its counter."""
    rows, counter = loop.iter, routine.text(loop.target)
    if (
        not isinstance(rows, ast.Call)
        or name_of(rows) != "range"
        or (len(rows.args) > 1 and literal(rows.args[0]) != 0)
    ):
        return None
    inside = list(ast.walk(loop))
    tests = (node.test for node in inside if isinstance(node, ast.If | ast.IfExp))
    if any(
        key_of(part) == counter and not isinstance(routine.parent.get(part), ast.Subscript)
        for test in tests
        for part in ast.walk(test)
    ):
        return None
    earlier = (
        node
        for node in inside
        if node in routine.parent and isinstance(node, ast.Subscript) and isinstance(node.slice, ast.BinOp)
    )
    return next((node for node in earlier if routine.text(node.slice).replace(" ", "") == f"{counter}-1"), None)


def _if_used(routine: Routine, call: ast.Call, concern: Concern, *, is_sure: bool) -> Iterator[Sign]:
    fate = fate_of(routine, call) | (Fate.STORED if literal(option(call, "inplace")) else Fate.NONE)
    if Fate.DRAWN in fate and Fate.TRADED not in fate:
        return
    if fate.escapes or Fate.TRADED in fate:
        yield concern.at(routine, call, Weight.SURE if is_sure and Fate.LABELLED not in fate else Weight.STRONG)
    elif concern is TWO_SIDED:
        yield concern.at(routine, call, Weight.FAIR)


def _is_an_option(routine: Routine, fill: ast.Call) -> bool:
    """The caller has asked for this kind of fill by name."""
    tests = (each.test for each in routine.ancestors(fill) if isinstance(each, ast.If | ast.IfExp))
    return any(re.search("fill|interp", routine.text(test)) and isinstance(test, ast.Compare) for test in tests)

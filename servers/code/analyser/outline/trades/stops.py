"""What a bar's high and low cannot say: which came first, and whether either came after the entry."""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterator
from typing import NamedTuple

from holdwater.servers.code.analyser.domain.hazards import Hazard, Weight
from holdwater.servers.code.analyser.domain.words import word_set
from holdwater.servers.code.analyser.outline.functions import graph
from holdwater.servers.code.analyser.outline.functions.branches import (
    always_precedes,
    blocks_around,
    gates_of,
    leads_to,
    reaching,
    stores,
    tests_over,
)
from holdwater.servers.code.analyser.outline.functions.routines import Routine, key_of, name_of, once
from holdwater.servers.code.analyser.outline.signs import Concern, Sign
from holdwater.servers.code.analyser.outline.trades.bars import (
    GIVEN,
    BarRead,
    Cursor,
    cursor_of,
    first_row_of,
    read_of,
    words_of,
)
from holdwater.servers.code.analyser.outline.trades.grounds import carried, grounds_of
from holdwater.servers.code.analyser.outline.trades.pricing import Fill, fills_of
from holdwater.shared.i18n import say

WITHIN_THE_BAR = Concern(
    Hazard.SAME_BAR,
    say("A stop is moved by this bar's prices, and then tested against the same bar"),
    say("Is it known which of the high and the low came first?"),
    say("the order of the update and the test"),
)
TARGET_FIRST = WITHIN_THE_BAR._replace(
    claim=say("On a bar that reaches both the target and the stop, the target is taken"),
    look_at=say("the order of the tests"),
)
BEFORE_THE_ENTRY = Concern(
    Hazard.SAME_BAR,
    say("The trade is opened once a bar has closed, and its exits are looked for from that same bar on"),
    say("Can that bar's own high or low, which came before the entry, close the trade?"),
    say("where the search for an exit begins"),
    is_beyond_the_flow=True,
)

MOST_SETTINGS = 20
_STOPS = word_set("stop sl stoploss trail trailing tsl")
_TARGETS = word_set("profit target tp tp1 tp2 tgt take")
_ABOUT_STOPS = _STOPS | word_set("stops exit exits update check")
StopRead = tuple[str, BarRead]  # the field that holds a stop, and the price that moves or tests it
Scan = tuple[ast.AST, Cursor, int]
_NO_SCANS: tuple[Scan, ...] = ()


class Touch(NamedTuple):
    """A test of whether a bar's high or low has reached a level."""

    test: ast.Compare
    extreme: BarRead
    level: ast.expr


def signs(routine: Routine) -> Iterator[Sign]:
    for touch in touches_of(routine):
        yield from _moved_then_tested(routine, touch)
    if touches_of(routine):
        yield from _target_first(routine)
    for fill in fills_of(routine):
        if fill.is_an_entry and (over := _last_bar_before(fill)):
            yield from _scanned_from(routine, fill, over)
            yield from _tested_in_the_same_pass(routine, fill, over)
    if routine.source.mentions("trail", "stop") and routine.source.mentions("low"):
        yield from _moved_by_a_helper(routine)


def _last_bar_before(fill: Fill) -> BarRead | None:
    """The bar that was over when the trade began."""
    if fill.is_only_at("open") and all(each.offset == 1 for each in fill.reads):
        return fill.reads[0]._replace(offset=0)
    return fill.reads[0] if fill.is_only_at("close") else None


@once
def touches_of(routine: Routine) -> list[Touch]:
    found = []
    for test in routine.nodes(ast.Compare) if routine.says("high", "low", "stop", "sl") else ():
        if isinstance(test.ops[0], ast.Lt | ast.LtE | ast.Gt | ast.GtE):
            for side, level in ((test.left, test.comparators[0]), (test.comparators[0], test.left)):
                if (read := read_of(routine, side)) and read.price in ("high", "low") and read.cursors:
                    found.append(Touch(test, read, level))
    return found


def _is_an_exit(routine: Routine, touch: Touch) -> bool:
    return bool(words_of(routine.text(touch.level)) & (_STOPS | _TARGETS | {"entry"}))


def _moved_then_tested(routine: Routine, touch: Touch) -> Iterator[Sign]:
    """A level is ratcheted by this bar, and the bar's other extreme is then compared with it."""
    if not routine.says("stop", "trail", "sl"):
        return
    is_a_stop = bool(words_of(routine.text(touch.level)) & _STOPS)
    made = [each for each in _settings_behind(routine, touch.level) if _is_of_the_same_pass(routine, each, touch)]
    for value in made:
        causes: list[ast.expr] = []
        if _is_a_ratchet(routine, value) or (is_a_stop and name_of(value) in ("max", "min")):
            causes = [value]
        elif is_a_stop and words_of(routine.text(value)) & {"entry"} and not _is_beside_an_entry(routine, value):
            causes = list(tests_over(routine, value))[:1]  # It is moved to break even.
        reads = (read for each in causes for read in grounds_of(routine, each))
        movers = {each.price for each in reads if each.bars_after(touch.extreme) == 0}
        if movers - {"", "open", touch.extreme.price}:
            weight = Weight.SURE if is_a_stop and _is_filled_at(routine, touch) else Weight.STRONG
            yield WITHIN_THE_BAR.at(routine, routine.statement(value), weight, touch.test)
            return


def _is_of_the_same_pass(routine: Routine, value: ast.expr, touch: Touch) -> bool:
    return isinstance(routine.statement(value), ast.Assign) and routine.loop_around(value) is routine.loop_around(
        touch.test
    )


def _is_beside_an_entry(routine: Routine, value: ast.expr) -> bool:
    """A trade's first stop is not a move."""
    entries = [each.place for each in fills_of(routine) if each.is_an_entry]
    return any(always_precedes(routine, each, value) and any(tests_over(routine, each)) for each in entries)


def _is_a_ratchet(routine: Routine, value: ast.expr) -> bool:
    """A level is set from its own old value, or under a test of it."""
    level = routine.text(routine.statement(value)).partition("=")[0].strip()
    guards = list(tests_over(routine, value))[:1]
    return any(
        routine.text(part) == level for each in (value, *guards) for part in ast.walk(each) if hasattr(part, "lineno")
    )


def _settings_behind(routine: Routine, level: ast.expr) -> list[ast.expr]:
    """Through variables, and through collections that hold a level for each instrument."""
    found = [level]
    for part in (part for each in found for part in ast.walk(each)):
        kept = stores(routine).get(key_of(part.value), ()) if isinstance(part, ast.Subscript) else ()
        same = [
            value
            for target, value in kept
            if routine.text(target) == routine.text(part) and leads_to(routine, value, part)
        ]
        found += [
            each for each in (*reaching(routine, part), *same) if each not in found and len(found) < MOST_SETTINGS
        ]
    return found[1:]


def _is_filled_at(routine: Routine, touch: Touch) -> bool:
    """The level is put to use after the test, so the trade's result takes the move in."""
    level = routine.text(touch.level)
    variables = (*routine.nodes(ast.Name), *routine.nodes(ast.Attribute), *routine.nodes(ast.Subscript))
    uses = (
        each for each in variables if isinstance(getattr(each, "ctx", None), ast.Load) and routine.text(each) == level
    )
    return any(
        leads_to(routine, touch.test, each) and not isinstance(routine.parent[each], ast.Compare) for each in uses
    )


def _moved_by_a_helper(routine: Routine) -> Iterator[Sign]:
    """The same, where a position keeps its stop and the move or the test is a function of its own."""
    calls = [(name, call) for name, call in routine.calls if call.args] if routine.says("trail", "stop", "exit") else []
    helpers = [(call, graph.likely_callee(routine, call)) for name, call in calls if words_of(name) & _ABOUT_STOPS]
    moves = [*_moves(routine), *_as_called(routine, helpers, _moves)] if helpers else []
    tests = [*_tests(routine), *_as_called(routine, helpers, _tests)] if moves else []
    for stop, moved in moves:
        for tested in (read for name, read in tests if name == stop and read.bars_after(moved) == 0):
            is_apart = any(call in (moved.node, tested.node) for call, _ in helpers)
            if is_apart and moved.price != tested.price and leads_to(routine, moved.node, tested.node):
                yield WITHIN_THE_BAR.at(routine, moved.node, Weight.SURE, tested.node)
                return


def _as_called(
    routine: Routine, helpers: list[tuple[ast.Call, Routine | None]], summary: Callable[[Routine], list[StopRead]]
) -> Iterator[StopRead]:
    for call, helper in helpers:
        for stop, read in summary(helper) if helper else ():
            if helper and (found := carried(routine, call, helper, read) or _given_price(routine, call, helper, read)):
                yield stop, found


def _given_price(routine: Routine, call: ast.Call, helper: Routine, read: BarRead) -> BarRead | None:
    given = helper.given(call).get(key_of(read.origin)) if GIVEN in read.cursors else None
    found = read_of(routine, given) if given else None
    return found._replace(node=call) if found and found.price else None


def _kept_as(level: ast.AST) -> str:
    """The field of a position that holds a stop."""
    owner, _, field = key_of(level).rpartition(".")
    return field if owner and words_of(field) & _STOPS else ""


@once
def _moves(routine: Routine) -> list[StopRead]:
    if any(each.is_an_entry and each.reads for each in fills_of(routine)):
        return []  # A trade's first stop is not a move.
    return [
        (field, read._replace(node=value))
        for settings in routine.settings.values()
        for target, value in settings
        if (field := _kept_as(target))
        for read in grounds_of(routine, value)
        if read.price not in ("", "open")
    ]


@once
def _tests(routine: Routine) -> list[StopRead]:
    levels = ((routine.definition(each.level) or each.level, each) for each in touches_of(routine))
    return [(field, each.extreme._replace(node=each.test)) for level, each in levels if (field := _kept_as(level))]


def _target_first(routine: Routine) -> Iterator[Sign]:
    def kind(branch: ast.AST | None) -> str:
        parts = routine.parts(branch.test) if isinstance(branch, ast.If) else []
        words = {
            word for each in touches_of(routine) if each.test in parts for word in words_of(routine.text(each.level))
        }
        return "stop" if words & _STOPS else "target" if words & _TARGETS else ""

    for node in routine.nodes(ast.If) if routine.says(*_TARGETS) else ():
        block = blocks_around(routine, node)[0][0]
        is_final = isinstance(node.body[-1], ast.Return | ast.Break | ast.Continue)
        other = next(iter(node.orelse or (block[block.index(node) + 1 :] if is_final else ())), None)
        if other and kind(node) == "target" and kind(other) == "stop":
            before = [routine.parent[node], *block[: block.index(node)]]
            if "stop" not in map(kind, before) and not _follows_the_candle(routine, node):
                yield TARGET_FIRST.at(routine, node, Weight.STRONG)


def _follows_the_candle(routine: Routine, node: ast.If) -> bool:
    """The bar's path is guessed from its open, so the stop comes first on other bars."""
    return any(read.price == "open" for test in tests_over(routine, node) for read in grounds_of(routine, test))


@graph.summary(_NO_SCANS)
def _scans(routine: Routine) -> tuple[Scan, ...]:
    """Each search of highs and lows for an exit, with the bar that it begins on. Those of its helpers too."""
    found: list[Scan] = []
    for loop in routine.nodes(ast.For):
        own = [each for each in touches_of(routine) if each.extreme.cursors == {loop} and not each.extreme.offset]
        if not any(_is_an_exit(routine, each) for each in own) or _skips_a_bar(routine, own[0].test, loop):
            continue
        for rows in routine.lineage(loop.iter)[:2]:
            firsts = [first for each in ast.walk(rows) if (first := first_row_of(routine, each))]
            found += [(rows, *first) for first in firsts[:1]]
            if firsts:
                break
    for name, call in routine.calls:
        if routine.source.mentions(f"def {name.lower()}(") and (target := graph.callee(routine, call)):
            for _, cursor, offset in _scans(target):
                if isinstance(cursor, str) and (first := cursor_of(routine, target.given(call).get(cursor))):
                    found.append((call, first[0], first[1] + offset))
    return tuple(found)


def _skips_a_bar(routine: Routine, node: ast.AST, loop: ast.For | ast.While) -> bool:
    """A test of which bar this is, or of how long the trade has been held, stands before it."""
    counters = {key_of(each) for each in ast.walk(loop.target)} - {""} if isinstance(loop, ast.For) else set()
    gates = [each for each in gates_of(routine, node) if loop in routine.ancestors(each)]
    for test in (part for gate in gates for part in ast.walk(gate) if isinstance(part, ast.Compare)):
        sides = [part for each in (test.left, *test.comparators) for part in (each, getattr(each, "left", None))]
        if counters & {*map(key_of, sides)} or words_of(routine.text(test)) & {"bars", "held", "idx", "date", "time"}:
            return True
    return False


def _scanned_from(routine: Routine, fill: Fill, price: BarRead) -> Iterator[Sign]:
    for rows, cursor, offset in _scans(routine):
        if price.cursors == {cursor} and offset == price.offset and leads_to(routine, fill.place, rows):
            yield BEFORE_THE_ENTRY.at(routine, rows, Weight.SURE, fill.place)
    for call in routine.calls_to("min", "max"):
        if words_of(routine.text(call)) & {"high", "highs", "low", "lows"} and leads_to(routine, fill.place, call):
            for part in routine.parts(call):
                if (first := first_row_of(routine, part)) and price.cursors == {first[0]} and price.offset == first[1]:
                    yield BEFORE_THE_ENTRY.at(routine, part, Weight.STRONG, fill.place)


def _tested_in_the_same_pass(routine: Routine, fill: Fill, price: BarRead) -> Iterator[Sign]:
    """The entry's branch falls through to the tests of its own stop or target."""
    loop, branch = routine.loop_around(fill.place), blocks_around(routine, fill.place)[0][0]
    kept = {
        key_of(part) for each in branch for part in ast.walk(each) if isinstance(getattr(part, "ctx", 0), ast.Store)
    }
    for touch in touches_of(routine) if loop else ():
        is_later = touch.extreme.bars_after(price) == 0 and leads_to(routine, fill.place, touch.test)
        if loop and is_later and _is_an_exit(routine, touch) and not _skips_a_bar(routine, touch.test, loop):
            is_its_own = any(key_of(each) in kept - {""} for each in routine.parts(touch.level))
            yield BEFORE_THE_ENTRY.at(routine, touch.test, Weight.SURE if is_its_own else Weight.STRONG, fill.place)
            return

"""What a bar's high and low cannot say: which came first, and whether either came after the entry."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator

from holdwater.servers.code.analyser.domain.hazards import Hazard, Weight
from holdwater.servers.code.analyser.outline.bars import cursor_of, read_of, reads_in
from holdwater.servers.code.analyser.outline.fills import Fill, fills_of
from holdwater.servers.code.analyser.outline.routines import Routine, key_of, name_of, start_of
from holdwater.servers.code.analyser.outline.signs import Concern, Sign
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
ROUND_TRIP = TARGET_FIRST._replace(claim=say("A trade can be opened at this bar's low and closed at its high"))
BEFORE_THE_ENTRY = Concern(
    Hazard.SAME_BAR,
    say("The trade is opened at a bar's close, and its exits are looked for from that same bar on"),
    say("Can the entry bar's own high or low, which came before the entry, close the trade?"),
    say("where the search for an exit begins"),
    is_beyond_the_flow=True,
)
AT_A_LEVEL = Concern(
    Hazard.SAME_BAR,
    say("The trade is filled at a level inside the bar, under a test of that bar's close"),
    say("Would the order also have been filled on bars that touched the level and then failed the test?"),
    say("when the order is placed"),
    is_beyond_the_flow=True,
)

_STOP = re.compile(r"stop|(?<![a-z])sl(?![a-z])")
_TARGET = re.compile(r"profit|target|(?<![a-z])tp\d?(?![a-z])")
_ENTRY = re.compile(r"_?(entry|fill|buy)(_?(price|px))?")


def signs(routine: Routine) -> Iterator[Sign]:
    if routine.says("entry", "fill") and routine.says("close"):
        yield from _at_a_level(routine)
    if not routine.says("high") or not routine.says("low"):
        return
    if routine.says("profit", "tp", "target"):
        yield from _target_first(routine)
    elif routine.says("entry") and not routine.says("short", "side", "direction"):
        for node in routine.nodes(ast.If):
            other = next(iter(node.orelse), None)
            tests = [routine.text(each.test) for each in (node, other) if isinstance(each, ast.If)]
            if len(tests) == 2 and re.search("high.*>.*entry", tests[0]) and re.search("low.*<.*entry", tests[1]):
                yield TARGET_FIRST.at(routine, node, Weight.STRONG)
    if routine.says("stop", "trail", "sl"):
        yield from _moved_then_tested(routine)
    for fill in fills_of(routine):
        if fill.read.price == "close" and not fill.read.offset and "exit" not in routine.text(fill.place):
            yield from _from_the_entry_bar(routine, fill)


def _extremes(routine: Routine, test: ast.expr) -> set[str]:
    return {read.price for read in reads_in(routine, test) if not read.offset} & {"high", "low"}


def _target_first(routine: Routine) -> Iterator[Sign]:
    for node in routine.nodes(ast.If):
        first = routine.text(node.test)
        if (
            not _TARGET.search(first)
            or _STOP.search(first)
            or not (_extremes(routine, node.test) or re.search("high|low", first))
        ):
            continue
        block = getattr(routine.parent[node], "body", [])
        is_final = isinstance(node.body[-1], ast.Return | ast.Break | ast.Continue) and node in block
        other = next(iter(node.orelse or (block[block.index(node) + 1 :] if is_final else ())), None)
        is_after_the_stop = node in getattr(routine.parent[node], "orelse", ()) and _STOP.search(
            routine.text(getattr(routine.parent[node], "test", None))
        )
        if isinstance(other, ast.If) and _STOP.search(routine.text(other.test)) and not is_after_the_stop:
            yield TARGET_FIRST.at(routine, node, Weight.STRONG)
        elif not _STOP.search(routine.code) and re.search(r"low.{0,6}<.*(limit|entry|buy)", routine.code):
            yield ROUND_TRIP.at(routine, node, Weight.FAIR)


def _moved_then_tested(routine: Routine) -> Iterator[Sign]:
    """A level that is ratcheted by this bar, and that this bar's other extreme is then compared with."""
    for test in routine.nodes(ast.Compare):
        touch = read_of(routine, test.left)
        if touch is None or touch.price not in ("high", "low") or touch.offset:
            continue
        loop = routine.loop_around(test)
        for made in routine.lineage(test.comparators[0])[1:]:
            statement = routine.statement(made)
            if not isinstance(statement, ast.Assign) or routine.loop_around(made) is not loop:
                continue
            level, guards = key_of(statement.targets[0]), routine.tests_around(made)[:1]
            is_ratchet = level and any(key_of(part) == level for each in (made, *guards) for part in ast.walk(each))
            movers = {
                read.price for read in reads_in(routine, made) if not read.offset and read.cursors & touch.cursors
            }
            if is_ratchet and movers - {"", "open", touch.price}:
                yield WITHIN_THE_BAR.at(routine, statement, Weight.STRONG)
                yield WITHIN_THE_BAR.at(routine, test, Weight.FAIR)
                return


def _from_the_entry_bar(routine: Routine, fill: Fill) -> Iterator[Sign]:
    around = routine.loop_around(fill.place)
    if around is not None and not any(
        isinstance(each, ast.Continue) for each in getattr(routine.parent[routine.statement(fill.place)], "body", ())
    ):
        own = next(each for each in (fill.place, *routine.ancestors(fill.place)) if routine.parent[each] is around)
        later = (each for each in around.body if start_of(each) > start_of(own) and isinstance(each, ast.If))
        for test in (part for each in later for part in ast.walk(each) if isinstance(part, ast.Compare)):
            is_an_exit = _STOP.search(routine.text(test)) or _TARGET.search(routine.text(test))
            if (
                is_an_exit
                and "entry" in routine.text(fill.place)
                and _extremes(routine, test)
                and not re.search("entry_(idx|i|bar|time)", routine.text(around))
            ):
                yield BEFORE_THE_ENTRY.at(routine, test, Weight.STRONG)
                break
    for loop in routine.nodes(ast.For):
        if start_of(loop) < start_of(fill.place) or not re.search(r"(high|low).*[<>]", routine.text(loop)):
            continue
        for rows in routine.lineage(loop.iter)[:2]:
            firsts = [part.lower for part in ast.walk(rows) if isinstance(part, ast.Slice)]
            firsts += rows.args[:1] if isinstance(rows, ast.Call) and name_of(rows) == "range" and rows.args[1:] else ()
            if any(
                (found := cursor_of(routine, each)) and found[0] in fill.read.cursors and not found[1]
                for each in firsts
            ):
                yield BEFORE_THE_ENTRY.at(routine, rows, Weight.SURE, fill.place)


def _at_a_level(routine: Routine) -> Iterator[Sign]:
    priced = {each.place for each in fills_of(routine)}
    for node in routine.nodes(ast.Assign):
        if node in priced or not _ENTRY.fullmatch(key_of(node.targets[0])):
            continue
        tests = routine.tests_around(node)
        reads = [read for test in tests for read in reads_in(routine, test) if not read.offset]
        level = key_of(node.value).lower()
        if not level or not any(read.price == "close" for read in reads):
            continue
        compared = [
            part
            for test in tests
            for part in ast.walk(test)
            if isinstance(part, ast.Compare) and level in routine.text(part)
        ]
        if any(_extremes(routine, each) for each in compared):
            yield AT_A_LEVEL.at(routine, node, Weight.STRONG)
        elif any((read := read_of(routine, each.left)) and read.price == "close" for each in compared):
            yield AT_A_LEVEL.at(routine, node, Weight.SURE, compared[0])

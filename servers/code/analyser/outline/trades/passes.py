"""In a loop over bars, a position is taken up and then earns the move that has just ended."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from holdwater.servers.code.analyser.domain.hazards import Hazard, Weight
from holdwater.servers.code.analyser.outline.functions.branches import reaching, tests_over
from holdwater.servers.code.analyser.outline.functions.routines import Routine, key_of, literal
from holdwater.servers.code.analyser.outline.signs import Concern, Sign
from holdwater.servers.code.analyser.outline.trades.bars import (
    BarRead,
    counts_bars,
    cursor_of,
    first_row_of,
    read_of,
    words_of,
)
from holdwater.servers.code.analyser.outline.trades.columns import Made, making_of, traced_making
from holdwater.servers.code.analyser.outline.trades.factors import (
    ALREADY_LAGGED,
    NAMES,
    POSITIONS,
    Product,
)
from holdwater.servers.code.analyser.outline.trades.grounds import WINDOW, drawn_from, grounds_of, grounds_of_a_state
from holdwater.servers.code.analyser.outline.trades.lateness import is_a_signal
from holdwater.servers.code.analyser.outline.trades.moves import (
    OWN_BAR,
    RETURNS,
    end_of_the_move,
    ends_on_its_row,
    is_made_so_elsewhere,
    table_of,
)
from holdwater.shared.i18n import say

SAME_PASS = Concern(
    Hazard.SAME_BAR,
    say("A position is set from the rows up to this bar, and then earns this bar's return"),
    say("Was the position lagged before it arrived, or is the return that of the next bar?"),
    say("where both are computed"),
)
FROM_THE_DATE = Concern(
    Hazard.SAME_BAR,
    say("A position is given the returns from its own date on, and that date's return ends at its close"),
    say("Was the position decided before that date's return began?"),
    say("the last row that the position is made from"),
)


def signs(routine: Routine) -> Iterator[Sign]:
    if routine.says("for ") and routine.says("pct_change"):
        yield from _picked_on_the_day(routine)
    if routine.says("for ") and routine.says("*= "):
        yield from _compounded_under_a_test(routine)


def in_one_pass(routine: Routine, product: Product) -> Iterator[Sign]:
    """In a loop over bars, where the order of the statements says what was known."""
    node, position, earned, is_own_bar = product
    loops = [each for each in routine.ancestors(node) if isinstance(each, ast.For)]
    if not loops or not any(loops[-1] in routine.ancestors(each) for each in _settings_of(routine, position)):
        return
    own = routine.parts(earned)
    now = [each for each in grounds_of_a_state(routine, position) if not each.offset and each.cursors <= {*loops}]
    now = [each for each in now if each.node not in own]
    now = [each for each in now if not any(_runs_through_names(routine, loop) for loop in each.cursors)]
    seen = sorted((each for each in now if _has_seen_the_close(routine, each)), key=lambda each: each.column != WINDOW)
    is_a_position = bool(words_of(routine.text(position)) & POSITIONS) or any(each.column == WINDOW for each in seen)
    if not is_a_position:
        return
    signals = [each for each in now if is_a_signal(each) and Made.LAGGED not in traced_making(routine, each.node)]
    if (known := next(iter(seen or signals), None)) is None or words_of(routine.text(position)) & ALREADY_LAGGED:
        return
    # A window of the very table that is earned has seen the return, whichever bar's that is.
    is_in_the_window = known.column == WINDOW and bool(words_of(routine.text(known.node)) & RETURNS)
    is_in_the_window &= routine.text(table_of(routine, known.node)) == routine.text(table_of(routine, earned))
    is_own_bar = is_own_bar or is_in_the_window or is_made_so_elsewhere(routine, earned)
    weight = Weight.SURE if is_own_bar and seen else Weight.STRONG
    read = end_of_the_move(routine, earned) or read_of(routine, earned)
    if read is not None and read.bars_after(known) == 0:
        yield SAME_PASS.at(routine, node, weight, known.node)
        yield SAME_PASS.at(routine, known.node, Weight.STRONG)
    for part in own:
        found, statement = first_row_of(routine, part), routine.statement(part)
        # Prices from the date on give returns only from the next.
        if found and found[0] in known.cursors and not found[1] and _are_returns(routine, part):
            yield FROM_THE_DATE.at(routine, statement, weight, node)
            return


def _settings_of(routine: Routine, position: ast.expr) -> Iterator[ast.expr]:
    for part in ast.walk(position):
        source = drawn_from(routine, part)
        yield from _settings_of(routine, source) if source and part not in ast.walk(source) else reaching(routine, part)


def _runs_through_names(routine: Routine, loop: object) -> bool:
    return isinstance(loop, ast.For) and not counts_bars(loop) and bool(words_of(routine.text(loop.iter)) & NAMES)


def _are_returns(routine: Routine, rows: ast.AST) -> bool:
    """The rows are cut from a table of returns, and not from the prices that returns are then made of."""
    cut = next((each for each in routine.ancestors(rows) if isinstance(each, ast.Subscript)), None)
    if cut is None:
        return not OWN_BAR.search(routine.text(routine.statement(rows)))
    table = f"{routine.text(cut.value)} {routine.text(table_of(routine, cut))}"
    return bool(OWN_BAR.search(table) or words_of(table) & RETURNS)


def _picked_on_the_day(routine: Routine) -> Iterator[Sign]:
    """`returns.loc[day, picks]`, where the picks were made from that day's close."""
    for node in routine.nodes(ast.Subscript):
        if getattr(routine.parent[node], "attr", "") not in ("mean", "sum") or routine.loop_around(node) is None:
            continue
        day = routine.definition(node.value) or node.value
        indexes = node.slice.elts if isinstance(node.slice, ast.Tuple) else [getattr(day, "slice", None), node.slice]
        if len(indexes) != 2 or not key_of(indexes[1]) or not OWN_BAR.search(routine.text(table_of(routine, node))):
            continue
        rows, picks = indexes
        row = rows and (cursor_of(routine, rows) or first_row_of(routine, rows))
        if not row or not picks or Made.AHEAD in making_of(routine, node):
            continue
        now = (each for each in grounds_of(routine, picks) if each.cursors == {row[0]} and each.offset >= row[1])
        seen = (each for each in now if each.column == WINDOW or Made.AT_THE_CLOSE in making_of(routine, each.node))
        if known := next(seen, None):
            yield SAME_PASS.at(routine, node, Weight.SURE, known.node)


def _compounded_under_a_test(routine: Routine) -> Iterator[Sign]:
    """`equity *= 1 + move`, in a branch that the rows up to this bar chose."""
    for node in routine.nodes(ast.AugAssign):
        growth = node.value
        if isinstance(node.op, ast.Mult) and isinstance(growth, ast.BinOp) and literal(growth.left) == 1:
            move = end_of_the_move(routine, growth.right)
            move = move or (read_of(routine, growth.right) if ends_on_its_row(routine, growth.right) else None)
            grounds = [read for test in tests_over(routine, node) for read in grounds_of_a_state(routine, test)]
            if all(each.price and each.offset >= -1 for each in grounds):
                continue  # Up days and down days are told apart.
            own = routine.parts(growth)
            now = (each for each in grounds if move and each.bars_after(move) == 0 and each.node not in own)
            if known := next((each for each in now if _has_seen_the_close(routine, each)), None):
                yield SAME_PASS.at(routine, node, Weight.SURE, known.node)
                yield SAME_PASS.at(routine, known.node, Weight.STRONG)


def _has_seen_the_close(routine: Routine, read: BarRead) -> bool:
    if read.column == WINDOW or read.field:
        return read.column == WINDOW or read.price == "close"
    return Made.AT_THE_CLOSE in traced_making(routine, read.node)

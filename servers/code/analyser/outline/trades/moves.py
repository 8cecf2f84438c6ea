"""Which move of the price a factor is: the one that ends on its own row, or one between two opens."""

from __future__ import annotations

import ast
import re

from holdwater.servers.code.analyser.domain.words import word_set
from holdwater.servers.code.analyser.outline.functions.branches import leads_to
from holdwater.servers.code.analyser.outline.functions.callers import callers_of
from holdwater.servers.code.analyser.outline.functions.routines import Routine, key_of, literal, name_of, receiver_of
from holdwater.servers.code.analyser.outline.functions.shapes import series_in
from holdwater.servers.code.analyser.outline.trades.bars import BarRead, read_of, words_of
from holdwater.servers.code.analyser.outline.trades.columns import MOST_CALLERS, Made, columns_set, traced_making
from holdwater.servers.code.analyser.outline.trades.grounds import grounds_of

RETURNS = word_set("return returns ret rets")
OWN_BAR = re.compile(  # the ways to write the move that ends on a row
    r"pct_change\((1|fill_method=\w+)?\)|/.*shift\(1?\)|log\(.*diff\(\)|close\W* / (\w+\W+)?open|/.*- ?1\]\S* ?- ?1"
)
_SAME_ROWS = ("fillna", "dropna", "reindex", "reindex_like", "to_numpy", "copy", "astype", "ffill")


def table_of(routine: Routine, node: ast.AST) -> ast.AST:
    """The computation that some rows or cells are picked from."""
    for _ in range(12):
        inner = routine.definition(node) or (node.value if isinstance(node, ast.Subscript | ast.Attribute) else None)
        if isinstance(node, ast.Call) and name_of(node) in _SAME_ROWS:
            inner = receiver_of(node)
        if inner is None:
            break
        node = inner
    return node


def bare(routine: Routine, factor: ast.expr) -> ast.expr:
    """A return without the costs that are taken off it, and the constants that lever it."""
    for _ in range(6):
        made = routine.definition(factor) or factor
        if not isinstance(made, ast.BinOp) or not isinstance(made.op, ast.Sub | ast.Mult):
            break
        sides = [each for each in (made.left, made.right) if _is_a_return(routine, each)]
        other = made.right if sides[:1] == [made.left] else made.left
        is_levered = isinstance(made.op, ast.Mult) and (
            routine.number(other) is not None or not series_in(routine, other)
        )
        if not sides or not (is_levered or (isinstance(made.op, ast.Sub) and sides[0] is made.left)):
            break
        factor = sides[0]
    return factor


def _is_a_return(routine: Routine, node: ast.expr) -> bool:
    return bool(words_of(routine.text(node)) & RETURNS) or name_of(table_of(routine, node)) == "pct_change"


def ends_on_its_row(routine: Routine, factor: ast.expr) -> bool:
    written = f"{routine.text(factor)} {routine.text(table_of(routine, bare(routine, factor)))}"
    return bool(OWN_BAR.search(written) or end_of_the_move(routine, factor))


def is_made_so_elsewhere(routine: Routine, factor: ast.expr) -> bool:
    """The return is a column, an attribute or an argument, and where it is seen to be made, it ends on its own row."""
    factor = bare(routine, factor)
    table, held = table_of(routine, factor), _attribute_in(routine, factor)
    columns = {
        literal(each.slice) for each in routine.parts(factor) if isinstance(each, ast.Subscript) and key_of(each)
    }
    made: list[tuple[Routine, ast.expr | None]] = []
    if columns:
        homes = (each for each in routine.file if each.says("pct_change", "shift(", "diff("))
        made = [(home, value) for home in homes for name, _, value in columns_set(home) if {name} == columns]
    elif held:
        homes = (each for each in routine.file if each.owner is routine.owner and each.says(held.lower()))
        made = [(home, value) for home in homes for _, value in home.settings.get(held, ())]
    elif key_of(table) in routine.parameters:
        made = [(caller, routine.given(call).get(key_of(table))) for caller, call in callers_of(routine)[:MOST_CALLERS]]
    is_ahead = any(Made.AHEAD in traced_making(home, value) for home, value in made)
    return not is_ahead and any(value is not None and ends_on_its_row(home, value) for home, value in made)


def _attribute_in(routine: Routine, factor: ast.expr) -> str:
    keys = (key_of(each) for each in routine.parts(factor))
    return next((each for each in keys if each.startswith("self.") and "ret" in each.rpartition(".")[2]), "")


def end_of_the_move(routine: Routine, factor: ast.expr) -> BarRead | None:
    """In a loop: the later close, where a factor is made of two closes in a row."""
    made = routine.definition(factor) or factor
    if not isinstance(made, ast.BinOp) or routine.loop_around(factor) is None:
        return None
    steps = (each for each in ast.walk(made) if isinstance(each, ast.BinOp) and isinstance(each.op, ast.Sub | ast.Div))
    moves = [(step, now) for step in steps if (now := read_of(routine, step.left)) and now.price == "close"]
    if kept := next((now for step, now in moves if _is_since_the_last_pass(routine, step)), None):
        return kept
    reads = grounds_of(routine, factor) if moves else []
    if not reads or any(each.price != "close" for each in reads):
        return None
    last = max(reads, key=lambda each: each.offset)
    return last if {each.bars_after(last) for each in reads} == {0, -1} else None


def _is_since_the_last_pass(routine: Routine, move: ast.BinOp) -> bool:
    """As in `close / last`, where `last` is given that close later in the pass."""
    later = (value for _, value in routine.settings.get(key_of(move.right), ()) if leads_to(routine, move, value))
    kept = (each for each in later if routine.text(each) == routine.text(move.left))
    return any(routine.parent[routine.statement(each)] is routine.loop_around(move) for each in kept)


def unshifted(routine: Routine, node: ast.AST) -> tuple[ast.AST, int]:
    """A series from before the shifts of known size that it went through, and how many bars they add up to."""
    bars = 0
    for _ in range(12):
        inner: ast.AST | None = routine.definition(node)
        if isinstance(node, ast.Call) and name_of(node) in _SAME_ROWS:
            inner = receiver_of(node)
        elif isinstance(node, ast.Call) and name_of(node) == "shift" and not node.keywords:
            step = literal(node.args[0]) if node.args else 1
            inner, bars = (receiver_of(node), bars + step) if isinstance(step, int) else (None, bars)
        if inner is None:
            break
        node = inner
    return node, bars


def first_open_of(routine: Routine, factor: ast.expr) -> int | None:
    """The bar at whose open a return begins, counted from its own row."""
    move, lag = unshifted(routine, factor)
    if isinstance(move, ast.BinOp) and isinstance(move.op, ast.Sub) and literal(move.right) == 1:
        move = move.left
    if isinstance(move, ast.Call) and name_of(move) == "pct_change" and not move.args and (base := receiver_of(move)):
        lag += 1
    elif isinstance(move, ast.BinOp) and isinstance(move.op, ast.Div):
        end, base = read_of(routine, move.left), move.right
        if end is None or not end.price or end.offset < 0:
            return None
    else:
        return None
    prices, more = unshifted(routine, base)
    read = read_of(routine, prices)
    return -lag - more if read and read.price == "open" and not read.offset else None

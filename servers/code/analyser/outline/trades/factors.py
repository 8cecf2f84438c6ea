"""The products in a function that may be profits: a factor times a return."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator
from typing import NamedTuple

from holdwater.servers.code.analyser.domain.words import word_set
from holdwater.servers.code.analyser.outline.functions.routines import (
    Routine,
    key_of,
    literal,
    name_of,
    once,
    receiver_of,
    subject_of,
)
from holdwater.servers.code.analyser.outline.functions.shapes import series_in
from holdwater.servers.code.analyser.outline.trades.bars import words_of
from holdwater.servers.code.analyser.outline.trades.columns import Made, making_of
from holdwater.servers.code.analyser.outline.trades.lateness import SIGNALS
from holdwater.servers.code.analyser.outline.trades.moves import RETURNS, bare, ends_on_its_row, table_of

WEIGHTS = word_set("weight weights w")
POSITIONS = SIGNALS | WEIGHTS | word_set("pos position positions exposure leverage lev holding holdings action")
ALREADY_LAGGED = word_set("lag lagged prev previous delayed held executed shifted")
NAMES = word_set("symbols tickers assets codes strategies columns weights holdings items keys")
_TO_COME = word_set("fwd forward next future expected target mean cov")
_TRAILING = word_set("rolling ewm expanding cummax")


class Product(NamedTuple):
    node: ast.expr
    position: ast.expr
    earned: ast.expr
    is_own_bar: bool  # The return is seen to end on its own row. Otherwise it is only called a return.


@once
def products_of(routine: Routine) -> list[Product]:
    if not routine.says("*", ".mul", "@", "dot(", "where("):
        return []
    if not re.search(r"ret(?!urn )|pct_c|shift\(|diff\(|/|1\]|prev", routine.code):
        return []
    if routine.name == "step" and routine.says("+= 1"):
        return []  # An environment moves on a bar between the action and its reward.
    return [each for node, factors in chains_of(routine) for each in _paired(routine, node, factors)]


def _paired(routine: Routine, node: ast.expr, factors: list[ast.expr]) -> Iterator[Product]:
    factors = [each for each in factors if literal(each) is None]
    if len(factors) < 2:
        return
    own = [each for each in factors if ends_on_its_row(routine, each)]
    named = [each for each in factors if words_of(routine.text(each)) & RETURNS]
    # A position may be made from a window of returns, and so look like one.
    returns = [each for each in (*own, *named) if not _is_of_a_window(routine, each)]
    for earned in returns[:1]:
        written = f"{routine.text(earned)} {routine.text(table_of(routine, earned))}"
        if not words_of(written) & _TO_COME and Made.AHEAD not in making_of(routine, earned):
            others = (each for each in factors if each not in returns and (key_of(each) or series_in(routine, each)))
            yield from (Product(node, each, earned, earned in own) for each in others)


def _is_of_a_window(routine: Routine, factor: ast.expr) -> bool:
    return any(name_of(each) in _TRAILING for each in ast.walk(table_of(routine, bare(routine, factor))))


def chains_of(routine: Routine) -> Iterator[tuple[ast.expr, list[ast.expr]]]:
    """Each product, with its factors. Returns that are set to nought where a mask fails are a product too."""
    for node in routine.nodes(ast.BinOp):
        if _multiplies(node) and not _multiplies(routine.parent[node]):
            yield node, [each for each in _factors(node) if not isinstance(getattr(each, "op", None), ast.Pow)]
    for call in routine.calls_to("mul", "multiply", "dot"):
        if call.args and (subject := subject_of(call)) is not None:
            yield call, [subject, call.args[-1]]
    for call in routine.calls_to("where"):
        if call.args[1:] and literal(call.args[-1]) == 0 and windows_in(routine, call.args[0]):
            yield call, [call.args[0], call.args[1] if call.args[2:] else receiver_of(call) or call]


def windows_in(routine: Routine, node: ast.AST) -> list[ast.AST]:
    return [each for each in routine.parts(node) if name_of(each) in _TRAILING]


def _multiplies(node: ast.AST) -> bool:
    return isinstance(node, ast.BinOp) and isinstance(node.op, ast.Mult | ast.MatMult)


def _factors(node: ast.expr) -> list[ast.expr]:
    return (
        [*_factors(node.left), *_factors(node.right)] if isinstance(node, ast.BinOp) and _multiplies(node) else [node]
    )

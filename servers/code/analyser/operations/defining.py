"""Tests that only ask whether a value is defined, and so decide nothing."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from functools import lru_cache

from holdwater.servers.code.analyser.domain.hazards import Hazard
from holdwater.servers.code.analyser.domain.kinds import Price
from holdwater.servers.code.analyser.domain.run import Run
from holdwater.servers.code.analyser.domain.timing import BAR, Mark
from holdwater.servers.code.analyser.domain.values import Data, Trait, Value
from holdwater.servers.code.analyser.operations.presence import presence_of

NEARLY_ZERO = 1e-6
_ASKING = ("isfinite", "notna", "notnull", "abs", "fabs")


@lru_cache(maxsize=4096)
def guards_a_division(test: ast.expr, value: ast.expr) -> bool:
    """As in `a / b if b > 0 else 0`."""
    divisions = (each for each in ast.walk(value) if isinstance(each, ast.BinOp) and isinstance(each.op, ast.Div))
    divisors = {ast.unparse(factor) for each in divisions for factor in _factors(each.right)}
    return bool(divisors) and all(ast.unparse(each) in divisors for each in _subjects(test))


def _factors(node: ast.expr) -> Iterator[ast.expr]:
    yield node
    if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Mult):
        yield from (*_factors(node.left), *_factors(node.right))
    elif isinstance(node, ast.Call):
        yield from _subjects(node)


def _subjects(test: ast.expr) -> list[ast.expr]:
    """What each part of a test holds to be there, and not zero."""
    match test:
        case ast.BoolOp(op=ast.And(), values=parts):
            return [each for part in parts for each in _subjects(part)]
        case ast.BinOp(op=ast.BitAnd(), left=left, right=right):
            return [*_subjects(left), *_subjects(right)]
        case ast.Compare(left, [ast.Gt() | ast.NotEq() | ast.IsNot()], [ast.Constant(least)]):
            is_nothing = least is None or (isinstance(least, int | float) and least <= NEARLY_ZERO)
            return _subjects(left) if is_nothing else [test]
        case ast.Call(func=ast.Name(id=name) | ast.Attribute(attr=name), args=[subject]) if name in _ASKING:
            return [subject]
    return [test]


def as_a_test(run: Run, value: Value) -> Value:
    """A bar's price is true if there is one. That says nothing more, unless a branch set it."""
    if not isinstance(value, Data):
        return presence_of(run, value) or value
    if not isinstance(value.kind, Price) or value.rows or value.flags & Trait.SIGNAL:
        return value
    if {read.source for read in value.reads if not read.marks} - {""} != {BAR}:
        return value
    kept = (r for r in value.reads if r.marks & Mark.STATE or (r.cause and r.hazard != Hazard.LATER_INDEX))
    return value.but(reads=tuple(kept))

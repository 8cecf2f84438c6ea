"""A bar may reach two levels. If the one that is tested first books the gain, the order of the tests makes the profit.

The outline asks this of levels that are named as a target and a stop. Here, what is booked tells them apart.
"""

from __future__ import annotations

import ast
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from holdwater.servers.code.analyser.domain.facts import Facts
from holdwater.servers.code.analyser.domain.hazards import Weight
from holdwater.servers.code.analyser.domain.project import Source
from holdwater.servers.code.analyser.domain.timing import Site
from holdwater.servers.code.analyser.outline.functions.routines import name_of
from holdwater.servers.code.analyser.outline.trades.stops import TARGET_FIRST
from holdwater.servers.code.analyser.sinks.leak import Question
from holdwater.shared.i18n import say


class Arm(NamedTuple):
    test: ast.expr
    then: Sequence[ast.AST]


def questions(facts: Facts, source: Source) -> Iterator[Question]:
    touches = {site.node: is_high for site, is_high in facts.touches.items() if site.file == source.path}
    if len(set(touches.values())) < 2:
        return
    rivals = list(_rivals(source.tree))
    tested_second = {second.test for first, second in rivals if _result(first, touches) < 0}
    for first, second in rivals:
        if first.test not in tested_second and _result(first, touches) > 0 > _result(second, touches):
            words = say("{cause}. {question}", cause=TARGET_FIRST.claim, question=TARGET_FIRST.establish)
            site = Site(source.path, first.test)
            yield Question(TARGET_FIRST.hazard, Weight.STRONG, site, words, TARGET_FIRST.look_at)


def _arm(node: ast.AST) -> tuple[Arm, Sequence[ast.AST]] | None:
    """A choice's first arm, and what it leaves for when the test fails."""
    match node:
        case ast.If(test, body, orelse):
            return Arm(test, body), orelse
        case ast.IfExp(test, value, other):
            return Arm(test, [value]), [other]
        case ast.Call(args=[test, value, other]) if name_of(node) == "where":
            return Arm(test, [value]), [other]
    return None


def _rivals(tree: ast.AST) -> Iterator[tuple[Arm, Arm]]:
    """Pairs of tests, of which the second is made only if the first fails."""
    for node in ast.walk(tree):
        if (first := _arm(node)) and first[1] and (second := _arm(first[1][0])):
            yield first[0], second[0]
        block = node.body if isinstance(node, ast.For | ast.While | ast.If | ast.FunctionDef) else []
        for one, other in pairwise(block):
            leaves = isinstance(one, ast.If) and isinstance(one.body[-1], ast.Break | ast.Continue | ast.Return)
            if leaves and isinstance(one, ast.If) and isinstance(other, ast.If):
                yield Arm(one.test, one.body), Arm(other.test, other.body)


def _result(arm: Arm, touches: dict[ast.AST, bool]) -> int:
    """1 if the arm books a gain at the level that it tests, and -1 for a loss."""
    tests = [each for each in ast.walk(arm.test) if each in touches and isinstance(each, ast.Compare)]
    if not tests:
        return 0
    if len(tests) > 1:
        return min(_booked(arm.then[0]), 0)  # It settles the bars that reach both.
    sides = {ast.unparse(each) for each in (tests[0].left, *tests[0].comparators)}
    upward = 1 if touches[tests[0]] else -1
    parts = (each for step in arm.then for each in ast.walk(step) if isinstance(each, ast.BinOp))
    for move in (each for each in parts if isinstance(each.op, ast.Sub | ast.Div)):
        if direction := (ast.unparse(move.left) in sides) - (ast.unparse(move.right) in sides):
            return direction * upward
    return _booked(arm.then[0])


def _booked(step: ast.AST) -> int:
    """The sign of a fixed result. A whole number that is only set may be a side or a class."""
    match step:
        case ast.AugAssign(op=ast.Add() | ast.Sub() as op, value=value):
            return -1 if isinstance(op, ast.Sub) or _booked(value) < 0 else 1
        case ast.Expr(ast.Call(args=[value])) | ast.Assign(value=value) | ast.Return(value=ast.expr() as value):
            return _booked(value)
        case ast.UnaryOp(ast.USub(), value):
            return -_booked(value)
        case ast.BinOp(left, ast.Mult(), right):
            return _booked(left) * _booked(right)
    return int(isinstance(step, ast.Name) or isinstance(getattr(step, "value", None), float))

"""Turning a lead into the same quantity, taken once it is known."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from holdwater.servers.code.analyser.rules.editing.code import (
    POINTWISE,
    Code,
    argument,
    called_name,
    chain,
    negated,
    receiver,
    spelling,
)
from holdwater.servers.code.analyser.rules.editing.edit import Edit, Swap, swap
from holdwater.servers.code.analyser.rules.editing.lagging import grouping, within
from holdwater.shared.i18n import say

SAME = say("The same comparison, made on the bars just past.")
SAME_CHANGE = say("The same change, with the same sign, over the bars just past.")
TURNED = say("A positive period looks back. Check that the earlier value is what was meant.")
_CONTRASTS = ("sub", "subtract", "rsub", "div", "divide", "truediv", "rdiv", "gt", "ge", "lt", "le", "eq", "ne")


def lead_of(node: ast.AST, *methods: str) -> ast.expr | None:
    """How far ahead this call reads."""
    if not isinstance(node, ast.Call) or called_name(node) not in methods or receiver(node) is None:
        return None
    is_plain = all(each.arg in ("periods", "n", "fill_method") for each in node.keywords) and len(node.args) < 2
    return negated(argument(node, 0, "periods", "n")) if is_plain else None


def _period(call: ast.Call) -> ast.expr:
    period = argument(call, 0, "periods", "n")
    assert period is not None
    return period


def _plus(code: Code, bars: ast.expr, more: int) -> str:
    if isinstance(bars, ast.Constant) and isinstance(bars.value, int):
        return str(bars.value + more)
    return f"{code.operand(bars)} + {more}" if more else code.text(bars)


def _operands(code: Code, node: ast.AST | None) -> list[ast.expr]:
    """Of an operation that works row by row."""
    match node:
        case ast.BinOp(op=ast.Add() | ast.Sub() | ast.Mult() | ast.Div() | ast.Pow(), left=left, right=right):
            return [left, right]
        case (
            ast.BinOp(op=ast.BitAnd() | ast.BitOr(), left=left, right=right)
            | ast.Compare(left=left, comparators=[right])
        ):
            return [left, right]
        case ast.UnaryOp(op=ast.USub(), operand=part):
            return [part]
        case ast.Call(args=[part]) if called_name(node) in POINTWISE and code.module_of(node) == "numpy":
            return [part]
        case ast.Call(func=ast.Attribute(value=own, attr=name), args=[other]) if name in _CONTRASTS:
            return [own, other]
        case ast.Call(func=ast.Attribute(value=own, attr=name)) if name in POINTWISE or name == "over":
            return [own]
    return []


def _terms(code: Code, node: ast.expr) -> Iterator[ast.expr]:
    if not code.is_number(node):
        parts = _operands(code, node)
        yield from (term for part in parts for term in _terms(code, part)) if parts else (node,)


def is_contrast(code: Code, node: ast.AST) -> bool:
    """One thing is set against another, so that it matters which is the later."""
    is_one = isinstance(node, ast.Compare) or isinstance(getattr(node, "op", None), ast.Sub | ast.Div)
    parts = _operands(code, node) if is_one or called_name(node) in _CONTRASTS else []
    return len(parts) == 2 and not any(map(code.is_number, parts))


def is_joint(node: ast.AST) -> bool:
    """Conditions that are met together. With one of them lagged, they are met on other bars."""
    return isinstance(getattr(node, "op", None), ast.BitAnd | ast.BitOr)


def _formula(code: Code, call: ast.Call, sink: ast.AST | None) -> ast.expr:
    """The largest formula around a lead whose terms are all known to be series. A product ends it."""
    series, node = receiver(call), call
    assert series is not None
    top: ast.expr = node
    while isinstance(parent := code.method_on(top) or code.parents.get(top), ast.expr) and parent is not sink:
        others = [term for each in _operands(code, parent) if each is not top for term in _terms(code, each)]
        is_product = isinstance(getattr(parent, "op", None), ast.Mult) and others
        if top not in _operands(code, parent) or is_product:
            break
        if not all(code.is_series(each, series) for each in others):
            break
        top = parent
    return top


def _lagged(code: Code, term: ast.expr, call: ast.Call, more: int) -> Swap | None:
    """One term of the formula, as it stood when the lead's value became known."""
    ahead, series = lead_of(call, "shift"), receiver(call)
    assert ahead is not None
    if own := lead_of(term, "shift"):
        assert isinstance(term, ast.Call)
        if spelling(own) != spelling(ahead):
            bars = [getattr(each, "value", None) for each in (ahead, own)]
            if not (isinstance(bars[0], int) and isinstance(bars[1], int)) or bars[1] > bars[0]:
                return None
            return swap(_period(term), str(bars[0] - bars[1] + more))
        plain = receiver(term)
        assert plain is not None
        if more or grouping(code, plain) or called_name(code.method_on(term)) == "over":
            return swap(_period(term), str(more))
        return swap(term, code.operand(plain))
    shift = f".shift({_plus(code, ahead, more)})"
    if groups := grouping(code, series):
        column = within(code, groups, term)
        return swap(term, column + shift) if column else None
    overs = [each for each in code.above(call) if isinstance(each, ast.Call) and called_name(each) == "over"]
    if overs and overs[0] not in code.above(term):
        shift += f".over({code.arguments(overs[0])})"
    return swap(term, code.operand(term) + shift)


def of_shift(code: Code, call: ast.Call, sink: ast.AST | None, is_contrasted_later: bool) -> Iterator[Edit]:
    ahead = lead_of(call, "shift")
    assert ahead is not None
    formula = _formula(code, call, sink)
    terms = list(_terms(code, formula))
    if any(spelling(lead_of(each, "shift") or each) != spelling(ahead) for each in terms):
        # One bar more, for a position that multiplies its own row's return.
        for more in (0, 1):
            swaps = [_lagged(code, each, call, more) for each in terms]
            if None not in swaps:
                yield Edit(
                    [each for each in swaps if each], SAME, is_safe=not any(map(is_joint, _above(code, formula, sink)))
                )
    elif not is_contrasted_later and not any(is_contrast(code, each) for each in _above(code, formula, sink)):
        turned = [swap(_period(each), code.text(ahead)) for each in terms if isinstance(each, ast.Call)]
        yield Edit(turned, TURNED, is_safe=False)


def _above(code: Code, node: ast.AST, sink: ast.AST | None) -> Iterator[ast.AST]:
    for each in code.above(node):
        if each is sink or isinstance(each, ast.stmt):
            return
        yield each


def of_change(code: Code, call: ast.Call) -> Iterator[Edit]:
    """`diff(-n)` is this bar less a later one, so it is above zero before a fall. The repair keeps that sign."""
    ahead, series = lead_of(call, "diff", "pct_change"), receiver(call)
    assert ahead is not None and series is not None
    past = f"{code.operand(series)}.{called_name(call)}({code.text(ahead)})"
    is_grouped = grouping(code, series) or any(called_name(each) == "groupby" for each in chain(series))
    for change in (past,) if is_grouped else (past, f"{past}.shift(1)"):
        parent = code.parents[call]
        if called_name(call) == "pct_change":
            yield Edit([swap(call, f"(({change} + 1) ** -1 - 1)")], SAME_CHANGE)
        elif isinstance(parent, ast.UnaryOp) and negated(parent):
            yield Edit([swap(parent, change)], SAME_CHANGE)
        else:
            yield Edit([swap(call, f"(-{change})")], SAME_CHANGE)

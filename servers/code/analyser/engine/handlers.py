"""Which of an `except` arm's statements can bear on a result."""

from __future__ import annotations

import ast
from collections.abc import Iterator

INERT_NAMES = ("str", "repr", "type", "float", "dict", "list", "set", "print", "pd", "np", "pl", "traceback")


def work_of(handler: ast.ExceptHandler) -> list[ast.stmt]:
    """All of it, if it computes a value. One that gives up with an empty value leaves only its calls."""
    if isinstance(handler.body[-1], ast.Raise):
        return []
    if any(_computes(node, handler) for statement in handler.body for node in _statements(statement)):
        return handler.body
    nested = (node for statement in handler.body for node in _statements(statement))
    return [node for node in nested if isinstance(node, ast.Expr) and _uses_variables(node.value, handler)]


def caught(body: list[ast.stmt], handler: list[ast.stmt], tried: int) -> list[ast.stmt]:
    """A `raise` under a test, among the first `tried` statements, is a branch to the handler."""
    for position, each in enumerate(body[:tried]):
        if isinstance(each, ast.If) and isinstance(each.body[-1], ast.Raise):
            rest = caught(body[position + 1 :], handler, tried - position - 1)
            branch = ast.If(each.test, [*each.body[:-1], *handler], [*each.orelse, *rest])
            return [*body[:position], ast.copy_location(branch, each)]
    return body


def _statements(node: ast.stmt) -> Iterator[ast.stmt]:
    yield node
    for field in ("body", "orelse", "finalbody", "handlers"):
        for inner in getattr(node, field, ()):
            yield from _statements(inner)


def _computes(node: ast.stmt, handler: ast.ExceptHandler) -> bool:
    if not isinstance(node, ast.Assign | ast.AnnAssign | ast.AugAssign | ast.Return) or node.value is None:
        return isinstance(node, ast.FunctionDef | ast.ClassDef)
    value = node.value.operand if isinstance(node.value, ast.UnaryOp) else node.value
    is_a_lag = isinstance(node, ast.Assign) and isinstance(value, ast.Constant) and type(value.value) is int
    return is_a_lag or _uses_variables(value, handler)


def _uses_variables(value: ast.expr, handler: ast.ExceptHandler) -> bool:
    left: list[ast.AST] = [value]
    while left:
        node = left.pop()
        if isinstance(node, ast.Name) and node.id != handler.name and node.id not in INERT_NAMES:
            return True
        if isinstance(node, ast.Attribute) and node.attr.startswith("read_"):
            return True
        if not isinstance(node, ast.JoinedStr):
            left += ast.iter_child_nodes(node)
    return False

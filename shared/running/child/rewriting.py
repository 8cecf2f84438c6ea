"""Small rewrites of the project's code, beside `instrument`, and what every rewrite has to leave alone."""

from __future__ import annotations

import ast
from collections.abc import Callable, Collection
from typing import Any

HOOK = "__holdwater__"
COMPILED = ("jit", "vectorize", "cfunc", "script", "tf.function", "stencil")


def called_name(call: ast.Call) -> str:
    return str(getattr(call.func, "attr", None) or getattr(call.func, "id", ""))


def hook(name: str, place: ast.AST, *arguments: ast.expr) -> ast.expr:
    function = ast.Attribute(ast.Name(HOOK, ast.Load()), name, ast.Load())
    return ast.copy_location(ast.Call(function, list(arguments), []), place)


class Rewriter(ast.NodeTransformer):
    """Skips patterns, which may hold no calls, and functions that a compiler reads, which would not know the hooks."""

    compiled: Collection[str] = ()

    def visit_Module(self, node: ast.Module) -> ast.AST:
        calls = (each for each in ast.walk(node) if isinstance(each, ast.Call) and called_name(each).endswith("jit"))
        self.compiled = {each.id for call in calls for each in call.args if isinstance(each, ast.Name)}
        return self.generic_visit(node)

    def visit_FunctionDef(self, node: Any) -> ast.AST:
        decorators = [ast.unparse(each).split("(")[0] for each in node.decorator_list]
        if node.name in self.compiled or any(name.endswith(COMPILED) for name in decorators):
            return node  # type: ignore[no-any-return]
        return self.visit_function(node)

    visit_AsyncFunctionDef = visit_FunctionDef

    def visit_function(self, node: ast.FunctionDef) -> ast.AST:
        return self.generic_visit(node)

    def visit_match_case(self, node: Any) -> ast.AST:
        node.body = self.block(node.body)
        return node  # type: ignore[no-any-return]

    def block(self, body: list[ast.stmt]) -> list[ast.stmt]:
        block = ast.Module(body, [])
        self.generic_visit(block)
        return block.body


class AbsolutePaths(Rewriter):
    """Turns a path that is spelled out in the code into its private twin, whatever native code it is meant for."""

    def __init__(self, holds_a_path: Callable[[str], Any]) -> None:
        self._holds_a_path = holds_a_path

    def visit_Expr(self, node: ast.Expr) -> ast.AST:
        return node if isinstance(node.value, ast.Constant) else self.generic_visit(node)

    def visit_Constant(self, node: ast.Constant) -> ast.AST:
        return hook("relocated", node, node) if isinstance(node.value, str) and self._holds_a_path(node.value) else node

    def visit_JoinedStr(self, node: ast.JoinedStr) -> ast.AST:
        first = node.values[0] if node.values else None
        text = first.value if isinstance(first, ast.Constant) else ""
        return hook("relocated", node, node) if self._holds_a_path(f"{text!s}x") else node


class AimedParts(Rewriter):
    """Reports every part of some lines, since a leak can move a part and leave the line's own value as it was."""

    def __init__(self, label: str, lines: Collection[int]) -> None:
        self._label, self._lines, self._count = label, lines, 0

    def visit_Call(self, node: ast.expr) -> ast.AST:
        self.generic_visit(node)
        is_read = isinstance(getattr(node, "ctx", ast.Load()), ast.Load)
        lines = [each for each in range(node.lineno, (node.end_lineno or node.lineno) + 1) if each in self._lines]
        if not is_read or not lines or _is_a_hooks_wrapper(node):
            return node
        self._count += 1
        place = (
            ast.Constant(self._label),
            ast.Tuple(list(map(ast.Constant, lines)), ast.Load()),
            ast.Constant(self._count),
        )
        return hook("aim", node, *place, node)

    visit_BinOp = visit_Compare = visit_Subscript = visit_Call


def _is_a_hooks_wrapper(node: ast.expr) -> bool:
    return isinstance(node, ast.Call) and called_name(node) in ("method", "reducer", "chooser", "evaluator", "keep")

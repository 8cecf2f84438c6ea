"""What a piece of code reads and writes, as symbols that link one line to another.

`3:x` is variable x of function 3, `:x` a module's variable, `3:x*` a change made to x in place, and `.x` any column,
key or attribute called x.
"""

from __future__ import annotations

import ast
from dataclasses import dataclass, field

INDEXERS = ("loc", "iloc", "at", "iat")
WHOLE_VIEWS = (*INDEXERS, "values", "T", "array")
# A column that is picked after one of these is the only one read.
GROUPERS = ("groupby", "rolling", "expanding", "ewm", "resample")
SCOPES = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef, ast.Lambda)


@dataclass
class Scope:
    """A function's local names. A module has no label and owns every name that no function does."""

    label: str = ""
    names: set[str] = field(default_factory=set)
    outer: Scope | None = None

    def symbol(self, name: str) -> str:
        return f"{self.label}:{name}" if name in self.names or self.outer is None else self.outer.symbol(name)


def parameters(function: ast.FunctionDef | ast.AsyncFunctionDef) -> list[str]:
    given = function.args
    every = [*given.posonlyargs, *given.args, *given.kwonlyargs, given.vararg, given.kwarg]
    return [each.arg for each in every if each is not None]


def local_names(function: ast.FunctionDef | ast.AsyncFunctionDef) -> set[str]:
    stored, shared = set(parameters(function)), set()
    pending: list[ast.AST] = list(function.body)
    while pending:
        node = pending.pop()
        if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
            stored.add(node.id)
        elif isinstance(node, (ast.Global, ast.Nonlocal)):
            shared.update(node.names)
        if not isinstance(node, SCOPES):
            pending.extend(ast.iter_child_nodes(node))
    return stored - shared


def constant_key(node: ast.Subscript) -> str | None:
    """The column in `x["a"]` or `x.loc[rows, "a"]`."""
    key = node.slice
    if isinstance(key, ast.Tuple) and key.elts:
        key = key.elts[-1]
    elif isinstance(node.value, ast.Attribute) and node.value.attr in INDEXERS:
        return None
    return key.value if isinstance(key, ast.Constant) and isinstance(key.value, str) else None


def container_of(node: ast.expr) -> ast.expr:
    """`x` in `x.loc`."""
    return node.value if isinstance(node, ast.Attribute) and node.attr in INDEXERS else node


def is_plain_path(node: ast.expr) -> bool:
    """Evaluating it a second time has no effect: `a`, `a.b` or `a["b"]`."""
    if isinstance(node, ast.Subscript):
        return isinstance(node.slice, ast.Constant) and is_plain_path(node.value)
    return isinstance(node, ast.Name) or (isinstance(node, ast.Attribute) and is_plain_path(node.value))


def reads(node: ast.AST, scope: Scope, links: dict[int, int]) -> set[str]:
    """The symbols that `node` reads. A call that is a site of its own (in `links`, by `id`) is read as `#site`."""
    found: set[str] = set()

    def visit(part: ast.AST, whole: bool = True) -> None:
        if part is not node and id(part) in links:
            found.add(f"#{links[id(part)]}")
        elif isinstance(part, ast.Name):
            found.add(scope.symbol(part.id))
            if whole:
                found.add(scope.symbol(part.id) + "*")
        elif isinstance(part, ast.Call) and isinstance(part.func, ast.Attribute):
            visit(part.func.value, whole or part.func.attr not in GROUPERS)
            for child in (*part.args, *part.keywords):
                visit(child)
        elif isinstance(part, ast.Attribute):
            found.add("." + part.attr)
            visit(part.value, whole and part.attr in WHOLE_VIEWS)
        elif isinstance(part, ast.Subscript):
            visit(part.value, whole and constant_key(part) is None)
            visit(part.slice)
        elif isinstance(part, ast.Constant):
            if isinstance(part.value, str) and len(part.value) <= 60:
                found.add("." + part.value)
        else:
            for child in ast.iter_child_nodes(part):
                visit(child)

    visit(node)
    return found


def writes(target: ast.expr, scope: Scope, in_place: bool = False) -> set[str]:
    if isinstance(target, ast.Name):
        return {scope.symbol(target.id) + ("*" if in_place else "")}
    if isinstance(target, (ast.Tuple, ast.List)):
        return {symbol for each in target.elts for symbol in writes(each, scope)}
    if isinstance(target, ast.Starred):
        return writes(target.value, scope)
    if isinstance(target, ast.Attribute):
        return {"." + target.attr} | writes(target.value, scope, True)
    if isinstance(target, ast.Subscript):
        key = constant_key(target)
        return ({"." + key} if key else set()) | writes(container_of(target.value), scope, True)
    return set()


def column_lines(node: ast.AST, links: dict[int, int]) -> dict[str, int]:
    """Where each column is named in `assign(a=...)`, `{"a": ...}` or `.alias("a")`."""
    lines: dict[str, int] = {}
    pending = [node]
    while pending:
        part = pending.pop()
        if isinstance(part, ast.keyword) and part.arg:
            lines.setdefault(part.arg, part.value.lineno)
        elif isinstance(part, ast.Dict):
            lines.update({str(key.value): key.lineno for key in part.keys if isinstance(key, ast.Constant)})
        elif isinstance(part, ast.Call) and getattr(part.func, "attr", "") == "alias" and part.args:
            lines.setdefault(str(getattr(part.args[0], "value", "")), part.lineno)
        pending += [child for child in ast.iter_child_nodes(part) if id(child) not in links]
    return lines


def takes_end(node: ast.AST) -> bool:
    """It holds `[0]` or `[-1]`, as does code that takes the best of a sorted list."""
    return any(isinstance(part, ast.Subscript) and ast.unparse(part.slice) in ("0", "-1") for part in ast.walk(node))

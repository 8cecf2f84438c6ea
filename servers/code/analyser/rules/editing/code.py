"""What an edit needs to know of the code around it. Where the text does not show something, the answer is no."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator
from functools import cached_property
from typing import Literal

from holdwater.servers.code.analyser.domain.project import Source
from holdwater.servers.code.analyser.rules.editing.edit import Swap, after, end_of

Library = Literal["pandas", "polars", "numpy"]
MOST_HOPS = 12

# Functions and methods that work on each row by itself.
POINTWISE = {"log", "log1p", "exp", "sqrt", "abs", "sign", "tanh", "astype", "cast", "clip", "round"}
REDUCTIONS = {"mean", "std", "var", "min", "max", "median", "quantile", "sum", "count", "item", "prod"}
WINDOWS = {"rolling", "expanding", "ewm"}
_KEEPS_ROWS = POINTWISE | {"shift", "diff", "pct_change", "ffill", "fillna", "where", "cumsum", "cumprod", "over"}
_MAKES_ARRAYS = {"to_numpy", "predict", "predict_proba", "transform", "fit_transform"}
_OF_PANDAS = WINDOWS | {"fillna", "ffill", "bfill", "dropna", "resample", "groupby", "reindex"}
_SCOPES = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda, ast.Module)


def keyword_of(call: ast.Call, name: str) -> ast.expr | None:
    return next((keyword.value for keyword in call.keywords if keyword.arg == name), None)


def arguments(call: ast.Call) -> list[ast.expr | ast.keyword]:
    return [*call.args, *call.keywords]


def argument(call: ast.Call, at: int, *names: str) -> ast.expr | None:
    given = call.args[at] if len(call.args) > at else None
    return given or next(filter(None, (keyword_of(call, name) for name in names)), None)


def called_name(node: ast.AST | None) -> str:
    function = node.func if isinstance(node, ast.Call) else None
    return str(getattr(function, "attr", None) or getattr(function, "id", ""))


def receiver(node: ast.AST | None) -> ast.expr | None:
    """What a method is called on."""
    return node.func.value if isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute) else None


def chain(node: ast.expr | None) -> Iterator[ast.expr]:
    """The node, then whatever it is a method, attribute or item of."""
    while node is not None:
        yield node
        node = node.value if isinstance(node, ast.Attribute | ast.Subscript) else receiver(node)


def column_of(node: ast.AST | None) -> tuple[ast.expr, str] | None:
    """The frame and the name, of `df["close"]` or `df.close`."""
    match node:
        case ast.Subscript(value=frame, slice=ast.Constant(value=str(name))) | ast.Attribute(value=frame, attr=name):
            return None if getattr(frame, "id", "") == "self" or name in ("values", "T") else (frame, name)
    return None


def spelling(node: ast.AST) -> str:
    """The same for two ways to write one thing."""
    return f"{spelling(found[0])}[{found[1]!r}]" if (found := column_of(node)) else ast.unparse(node)


def negated(node: ast.expr | None) -> ast.expr | None:
    """`x`, of `-x`."""
    return node.operand if isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.USub) else None


class Code:
    def __init__(self, source: Source) -> None:
        self.source = source

    @cached_property
    def parents(self) -> dict[ast.AST, ast.AST]:
        return {child: node for node in ast.walk(self.source.tree) for child in ast.iter_child_nodes(node)}

    def calls(self, *names: str) -> list[ast.Call]:
        found = (node for node in self.parents if isinstance(node, ast.Call) and called_name(node) in names)
        return sorted(found, key=end_of)

    def above(self, node: ast.AST) -> Iterator[ast.AST]:
        while node in self.parents:
            node = self.parents[node]
            yield node

    def statement(self, node: ast.AST) -> ast.stmt | None:
        return next((each for each in (node, *self.above(node)) if isinstance(each, ast.stmt)), None)

    def scope(self, node: ast.AST) -> ast.AST:
        return next((each for each in self.above(node) if isinstance(each, _SCOPES)), self.source.tree)

    def method_on(self, node: ast.AST) -> ast.Call | None:
        """The call of which this is the receiver."""
        call = self.parents.get(self.parents.get(node, node))
        return call if isinstance(call, ast.Call) and receiver(call) is node else None

    def text(self, node: ast.expr | ast.keyword) -> str:
        lines = [line.encode() for line in self.source.lines()[node.lineno - 1 : node.end_lineno]]
        lines[-1] = lines[-1][: node.end_col_offset]
        lines[0] = lines[0][node.col_offset :]
        return b"\n".join(lines).decode()

    def arguments(self, call: ast.Call) -> str:
        return ", ".join(map(self.text, arguments(call)))

    def operand(self, node: ast.expr) -> str:
        """Its text, fit to stand before a dot."""
        is_simple = isinstance(node, ast.Name | ast.Attribute | ast.Subscript | ast.Call)
        return self.text(node) if is_simple and node.lineno == node.end_lineno else f"({self.text(node)})"

    def with_keyword(self, call: ast.Call, name: str, value: str) -> Swap:
        if given := keyword_of(call, name):
            return Swap((given.lineno, given.col_offset), end_of(given), value)
        if last := max(arguments(call), key=end_of, default=None):
            return after(last, f", {name}={value}")
        line, offset = end_of(call)
        return Swap((line, offset - 1), (line, offset - 1), f"{name}={value}")

    def new_line(self, statement: ast.stmt, text: str, *, is_before: bool = False) -> Swap | None:
        """None where the statement shares its line."""
        margin = self.source.lines()[statement.lineno - 1].encode()[: statement.col_offset].decode()
        line, offset = end_of(statement)
        whole = self.source.lines()[line - 1].encode()
        if margin.strip() or whole[offset:].strip()[:1] not in (b"", b"#"):
            return None
        if is_before:
            return Swap((statement.lineno, 0), (statement.lineno, 0), f"{margin}{text}\n")
        return Swap((line, len(whole)), (line, len(whole)), f"\n{margin}{text}")

    @cached_property
    def imported(self) -> dict[str, str]:
        """The dotted name of each thing that is imported, by its name here."""
        found: dict[str, str] = {}
        for node in self.parents:
            if isinstance(node, ast.Import | ast.ImportFrom):
                stem = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
                found |= {each.asname or each.name: stem + each.name for each in node.names}
        return found

    def alias(self, dotted: str) -> str | None:
        return next((name for name, each in self.imported.items() if each == dotted), None)

    def module_of(self, node: ast.AST) -> str:
        """The library, where one of its functions is called."""
        function = node.func if isinstance(node, ast.Call) else None
        if isinstance(function, ast.Name) and isinstance(made := self.definition(function), ast.Attribute):
            function = made
        while isinstance(function, ast.Attribute):
            function = function.value
        return self.imported.get(getattr(function, "id", ""), "").partition(".")[0]

    @cached_property
    def _stores(self) -> dict[str, list[ast.expr | ast.arg]]:
        found: dict[str, list[ast.expr | ast.arg]] = {}
        for node in self.parents:
            if isinstance(node, ast.arg):
                found.setdefault(node.arg, []).append(node)
            elif isinstance(node, ast.Name | ast.Attribute | ast.Subscript) and isinstance(node.ctx, ast.Store):
                found.setdefault(spelling(node), []).append(node)
        return found

    def last_store(self, node: ast.expr, seen_from: ast.expr | None = None) -> ast.expr | ast.arg | None:
        place = seen_from or node
        own, scope, stores = self.statement(place), self.scope(place), self._stores.get(spelling(node), [])
        if local := [each for each in stores if self.scope(each) is scope]:
            above = [each for each in local if each.lineno <= place.lineno]
            above = [each for each in above if isinstance(each, ast.arg) or self.statement(each) is not own]
            return max(above, key=lambda each: each.lineno, default=None)
        outer = [each for each in stores if self.scope(each) is self.source.tree]
        return outer[0] if len(outer) == 1 else None

    def definition(self, node: ast.expr) -> ast.expr | None:
        """What a variable or a column was last set to."""
        if not isinstance(node, ast.Name | ast.Attribute | ast.Subscript) or not (store := self.last_store(node)):
            return None
        match self.parents[store]:
            case ast.Assign(value=value) | ast.AnnAssign(value=value):
                return value
            case ast.Tuple(elts=targets) as several:
                made = self.parents[several]
                if isinstance(made, ast.Assign) and len(values := getattr(made.value, "elts", ())) == len(targets):
                    return next(value for target, value in zip(targets, values, strict=True) if target is store)  # type: ignore[no-any-return]
        return None

    def resolved(self, node: ast.expr) -> ast.expr:
        for _ in range(MOST_HOPS):
            node = self.definition(node) or node
        return node

    def kept_as(self, node: ast.AST) -> ast.expr | None:
        """The variable or column that this very value is stored in."""
        match self.parents.get(node):
            case ast.Assign(targets=[target]) | ast.AnnAssign(target=target):
                return target
            case ast.Tuple(elts=values) as several:
                targets = getattr(self.kept_as(several), "elts", ())
                return targets[values.index(node)] if len(targets) == len(values) else None  # type: ignore[arg-type]
        return None

    def uses(self, target: ast.expr) -> list[ast.expr]:
        name = spelling(target)
        loads = (
            node
            for node in self.parents
            if isinstance(node, ast.Name | ast.Attribute | ast.Subscript) and isinstance(node.ctx, ast.Load)
        )
        return [node for node in loads if spelling(node) == name and self.last_store(node) is target]

    def is_number(self, node: ast.expr) -> bool:
        match node := self.resolved(node):
            case ast.Constant(value=int() | float()):
                return True
            case ast.UnaryOp(operand=part):
                return self.is_number(part)
            case ast.BinOp(left=left, right=right):
                return self.is_number(left) and self.is_number(right)
            case ast.Call(args=[part]) if called_name(node) in POINTWISE:
                return self.module_of(node) in ("numpy", "math") and self.is_number(part)
        return False

    def is_series(self, node: ast.expr, like: ast.expr, hops: int = MOST_HOPS) -> bool:
        """It has a value for each row of `like`."""
        if spelling(node) == spelling(like) or (called_name(node) == "col" and self.library(node) == "polars"):
            return True
        return bool(self._frames(node, hops) & self._frames(like, hops))

    def _frames(self, node: ast.expr, hops: int) -> set[str]:
        """The variables whose rows it has, all of them and in order."""
        if hops <= 0:
            return set()
        parts: list[ast.expr | None] = []
        match node:
            case ast.BinOp(left=left, right=right) if not isinstance(node.op, ast.MatMult):
                parts = [left, right]
            case ast.Compare(left=left, comparators=[right]):
                parts = [left, right]
            case ast.UnaryOp(operand=part):
                parts = [part]
            case ast.Call(args=[part, *_]) if self.module_of(node) == "numpy":
                parts = [part] if called_name(node) in POINTWISE else []
            case ast.Call() if self.module_of(node) == "polars" or called_name(node) == "col":
                return {"<polars>"}
            case ast.Call() if called_name(receiver(node)) in WINDOWS:
                parts = [receiver(receiver(node))]
            case ast.Call() if called_name(node) in _KEEPS_ROWS | {"groupby"} or re.match(
                "rolling_|ewm_|cum_", called_name(node)
            ):
                parts = [receiver(node)]
            case ast.Name() | ast.Attribute() | ast.Subscript():
                made = self.definition(node)
                if found := column_of(node):
                    parts = [found[0]]
                elif made is not None:
                    parts = [made]
                own = set() if isinstance(node, ast.Subscript) and not found else {spelling(node)}
                return own.union(*(self._frames(part, hops - 1) for part in parts if part))
        return set().union(*(self._frames(part, hops - 1) for part in parts if part))

    def library(self, node: ast.expr | None, hops: int = MOST_HOPS) -> Library | None:
        """Whose kind of value it is."""
        if node is None or hops <= 0:
            return None
        name, module, parts = called_name(node), self.module_of(node), list[ast.expr | None]()
        match node:
            case ast.Attribute(attr="values"):
                return "numpy"
            case ast.Call() if module == "numpy":
                if name not in POINTWISE or not node.args:
                    return "numpy"
                parts = [node.args[0]]
            case ast.Call() if module in ("pandas", "polars") and not isinstance(receiver(node), ast.Call):
                return "pandas" if module == "pandas" else "polars"
            case ast.Call() if name in _OF_PANDAS and not self.alias("polars"):
                return "pandas"
            case ast.Call() if name in _MAKES_ARRAYS and not any(
                called_name(each) == "groupby" for each in chain(node)
            ):
                return "numpy" if name != "transform" else None
            case ast.Call():
                parts = [receiver(node)]
            case ast.BinOp(left=left, right=right) | ast.Compare(left=left, comparators=[right]):
                parts = [left, right]
            case ast.UnaryOp(operand=part):
                parts = [part]
            case ast.Name() | ast.Attribute() | ast.Subscript():
                if found := column_of(node):
                    only: Library | None = None if self.alias("polars") else "pandas"
                    return self.library(found[0], hops - 1) or (only if isinstance(node, ast.Subscript) else None)
                parts = [self.definition(node) or getattr(node, "value", None)]
        kinds = [self.library(part, hops - 1) for part in parts if part and not self.is_number(part)]
        tables = (each for each in kinds if each in ("pandas", "polars"))
        return next(tables, None) or ("numpy" if kinds and None not in kinds else None)

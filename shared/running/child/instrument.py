"""Rewrites the script's syntax tree, in memory, so that its own lines report to the recorder.

Every statement and every watched operation is a numbered site. The numbers depend only on the source, so they are the
same in each run whichever hooks that run asks for.
"""

from __future__ import annotations

import ast
import copy
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from . import calls, symbols
from .jobs import ALL_VALUES
from .record import Line, Site
from .rewriting import Rewriter, called_name, hook
from .symbols import Scope

OPERATORS = {ast.Mult: "mul", ast.MatMult: "matmul", ast.Div: "truediv", ast.FloorDiv: "floordiv", ast.Sub: "sub"}
COMPARISONS = {ast.Lt: "lt", ast.LtE: "le", ast.Gt: "gt", ast.GtE: "ge"}
PRODUCT_METHODS = {"mul", "multiply", "dot", "matmul", "inner", "einsum", "average", "where", "mask"}
REDUCERS = {"mean", "sum", "nanmean"}
SHOWN_RECEIVERS = {"round", "to_string", "plot"}
CHOOSERS = {"max", "min", "sorted", "argmax", "argmin", "nanargmax", "nanargmin", "idxmax", "idxmin", "arg_max"}
CHOOSERS |= {"arg_min", "nlargest", "nsmallest", "sort_values", "argsort", "sort", "top_k"}
PRINTERS = {"print", "pprint", "display", "format", "info", "warning", "plot", "bar", "scatter", "hist"}


@dataclass(frozen=True)
class Mode:
    """Which hooks a run wants: how much of each value, and which operations and statements (None for all)."""

    values: int
    watched: frozenset[int] | None
    kept: frozenset[int] | None
    aimed: frozenset[Line]


class Instrumenter(Rewriter):
    def __init__(self, file: str, cell: int | None, first_site: int, mode: Mode) -> None:
        self.file, self.cell, self.first_site, self.mode = file, cell, first_site, mode
        self.sites: list[Site] = []
        self.scope = Scope()
        self.controls: list[int] = []
        self.function = self.statement = -1
        self.links: dict[int, int] = {}

    def visit_function(self, node: ast.FunctionDef) -> ast.AST:
        site = self._site("entry", node, end=node.lineno, text=node.name)
        outer = self.scope, self.function, self.controls
        self.scope = Scope(str(site), symbols.local_names(node), self.scope)
        self.function, self.controls = site, []
        self.sites[-1].writes = [self.scope.symbol(name) for name in symbols.parameters(node)]
        node.body = self.block(node.body)
        if self._keeps(site):
            entered = ast.copy_location(ast.Expr(self._hook("enter", site, node)), node)
            node.body.insert(int(ast.get_docstring(node) is not None), entered)
        self.scope, self.function, self.controls = outer
        return node

    def visit_Assign(self, node: ast.Assign) -> Any:
        return self._assignment(node, node.targets)

    def visit_AnnAssign(self, node: ast.AnnAssign) -> Any:
        return node if node.value is None else self._assignment(node, [node.target])

    def visit_AugAssign(self, node: ast.AugAssign) -> Any:
        return self._assignment(node, [node.target])

    def visit_Return(self, node: ast.Return) -> ast.AST:
        if node.value is not None:
            site = self._statement("return", node, node.value)
            node.value = self._noted(site, self.visit(node.value))
        return node

    def visit_Expr(self, node: ast.Expr) -> Any:
        call = node.value
        if isinstance(call, (ast.Yield, ast.YieldFrom)) and call.value is not None:
            site = self._statement("return", node, call.value)
            call.value = self._noted(site, self.visit(call.value))
            return node
        if not isinstance(call, ast.Call):
            return self.generic_visit(node)
        method = call.func
        receiver = method.value if isinstance(method, ast.Attribute) else None
        if receiver is None or not symbols.is_plain_path(receiver):
            site = self._statement("value", node, call)
            visited = self.visit(call)
            if isinstance(method, ast.Attribute) and calls.is_a_write(call):
                method.value = self._noted(site, method.value)  # What is saved is the line's value.
                node.value = visited
            else:
                node.value = self._noted(site, visited)
            return node
        site = self._statement("value", node, call, symbols.writes(receiver, self.scope, True), ast.unparse(receiver))
        appends = called_name(call) == "append" and len(call.args) == 1 and not isinstance(call.args[0], ast.Starred)
        if appends:
            call.args = [self._stepped(site, self._used(call.args[0]))]
        else:
            node.value = self.visit(call)
        return [node, *self._after(site, node, method)] if isinstance(method, ast.Attribute) else node

    def visit_If(self, node: ast.If | ast.While) -> ast.AST:
        site = self._statement("test", node.test, node.test)
        choice = self._operation("improves", node.test, node.test, node.test) if _keeps_best(node) else None
        node.test = self._noted(site, self.visit(node.test))
        if choice is not None and self._watches(choice):
            node.test = self._hook("improves", choice, node.test, node.test)
        with self._controlled_by(site):
            node.body, node.orelse = self.block(node.body), self.block(node.orelse)
        return node

    def visit_While(self, node: ast.While) -> ast.AST:
        return self.visit_If(node)

    def visit_For(self, node: ast.For) -> ast.AST:
        site = self._statement("loop", node.iter, node.iter, symbols.writes(node.target, self.scope))
        node.iter = self._noted(site, self.visit(node.iter))
        with self._controlled_by(site):
            node.body, node.orelse = self.block(node.body), self.block(node.orelse)
        return node

    def visit_Try(self, node: ast.Try) -> ast.AST:
        first = len(self.sites)
        self.generic_visit(node)
        for site in self.sites[first:]:
            site.is_tried = True
        return node

    def visit_With(self, node: ast.With) -> ast.AST:
        for item in node.items:
            if item.optional_vars is not None:
                written = symbols.writes(item.optional_vars, self.scope)
                site = self._statement(
                    "value", item.context_expr, item.context_expr, written, ast.unparse(item.optional_vars)
                )
                item.context_expr = self._noted(site, self.visit(item.context_expr))
        node.body = self.block(node.body)
        return node

    def visit_arguments(self, node: ast.arguments) -> ast.AST:
        return node

    def visit_BinOp(self, node: ast.BinOp) -> ast.AST:
        name = OPERATORS.get(type(node.op))
        literals = [isinstance(each, ast.Constant) for each in (node.left, node.right)]
        if isinstance(node.op, ast.Mod) and literals[0]:
            node.right = self._shown(self.visit(node.right))
            return node
        if isinstance(node.op, ast.Add) and any(literals):
            node.left, node.right = self._used(node.left), self._used(node.right)
            return node
        if name is None or all(literals) or (any(literals) and name == "sub"):
            return self.generic_visit(node)
        site = self._operation(name, node, node.left, node.right)
        self.generic_visit(node)
        return self._hook(name, site, node, node.left, node.right) if self._watches(site) else node

    def visit_Compare(self, node: ast.Compare) -> ast.AST:
        name, left, right = COMPARISONS.get(type(node.ops[0])), node.left, node.comparators[0]
        if name is None or len(node.ops) > 1 or isinstance(left, ast.Constant) or isinstance(right, ast.Constant):
            return self.generic_visit(node)
        site = self._operation("compare", node, left, right)
        self.generic_visit(node)
        if not self._watches(site):
            return node
        return self._hook("compare", site, node, ast.Constant(name), node.left, node.comparators[0])

    def visit_IfExp(self, node: ast.IfExp) -> ast.AST:
        node.test, node.body, node.orelse = self.visit(node.test), self._used(node.body), self._used(node.orelse)
        return node

    def visit_Subscript(self, node: ast.Subscript) -> ast.AST:
        keys = node.slice.elts if isinstance(node.slice, ast.Tuple) else [node.slice]
        is_fixed = isinstance(keys[0], (ast.Constant, ast.List)) if keys else True
        if not isinstance(node.ctx, ast.Load) or is_fixed or any(isinstance(k, (ast.Slice, ast.Starred)) for k in keys):
            return self.generic_visit(node)
        site = self._operation("select", node, keys[0], node.value)
        self.generic_visit(node)
        return self._hook("select", site, node, node.value, node.slice) if self._watches(site) else node

    def visit_FormattedValue(self, node: ast.FormattedValue) -> ast.AST:
        node.value = self._shown(self.visit(node.value))
        return node

    def visit_Call(self, node: ast.Call) -> ast.AST:
        link, name, function = self.links.get(id(node)), called_name(node), node.func
        outer, self.statement = self.statement, self.statement if link is None else link
        site, recorder, condition = None, "method", None
        if name in CHOOSERS and (isinstance(function, ast.Attribute) or name in ("max", "min", "sorted")):
            site, recorder = self._operation(name, node, node, node), "chooser"
        elif isinstance(function, ast.Attribute) and name in PRODUCT_METHODS:
            operands = [each for each in node.args if not isinstance(each, ast.Constant)]
            if not operands or ast.unparse(function.value) not in ("np", "numpy"):
                operands.insert(int(name in ("where", "mask") and bool(operands)), function.value)  # The mask first.
            site = self._operation(name, node, operands[0], operands[min(1, len(operands) - 1)])
        elif isinstance(function, ast.Attribute) and name in REDUCERS:
            averaged = node.args[0] if node.args and not isinstance(node.args[0], ast.Constant) else function.value
            site, recorder = self._operation("reduce", node, averaged, averaged), "reducer"
        elif name == "eval" and isinstance(function, ast.Attribute) and (factors := _evaluated_product(node)):
            self._evaluator(node, function.value, factors)
        elif name == "then" and (condition := _when_condition(node)) is not None:
            site = self._operation("where", node, condition, node.args[0])
            twin = copy.deepcopy(condition)
            self.generic_visit(node)
            if self._watches(site):
                node.args = [self._hook("then", site, node, twin, node.args[0])]
            site = None
        if condition is None:
            self.generic_visit(node)
        if site is not None and self._watches(site):
            node.func = self._hook(recorder, site, node, node.func, ast.Constant(name))
        if name in PRINTERS or (name in ("round", "int") and (len(node.args) == 2 or not self.controls)):
            node.args = [
                each if isinstance(each, (ast.Starred, ast.Constant)) else self._shown(each) for each in node.args
            ]
        if name in SHOWN_RECEIVERS and isinstance(node.func, ast.Attribute):
            node.func.value = self._shown(node.func.value)
        self.statement = outer
        return node if link is None else self._noted(link, node)

    def _evaluator(self, call: ast.Call, frame: ast.expr, factors: ast.BinOp) -> None:
        site = self._operation("eval", call, factors.left, factors.right)
        facts = self.sites[-1]
        columns = [
            ["." + each.id for each in ast.walk(side) if isinstance(each, ast.Name)]
            for side in (factors.left, factors.right)
        ]
        facts.sides = [sorted(symbols.reads(frame, self.scope, self.links)) + each for each in columns]
        if self._watches(site):
            texts = [ast.Constant(ast.unparse(each)) for each in (factors.left, factors.right)]
            call.func = self._hook("evaluator", site, call, call.func, *texts)

    def _assignment(self, node: ast.Assign | ast.AnnAssign | ast.AugAssign, targets: list[ast.expr]) -> list[ast.stmt]:
        assert node.value is not None
        target = targets[0]
        written = {symbol for each in targets for symbol in symbols.writes(each, self.scope)}
        site = self._statement("value", node, node.value, written, ast.unparse(target))
        facts = self.sites[site - self.first_site]
        if isinstance(node, ast.AugAssign):
            facts.reads += symbols.reads(target, self.scope, {})
        if isinstance(target, ast.Subscript):
            facts.reads += symbols.reads(target.slice, self.scope, {})
            container, key = symbols.container_of(target.value), symbols.constant_key(target)
            facts.column = key
            if symbols.is_plain_path(container):
                holder: Any = target if container is target.value else target.value
                node.value = self._stepped(site, self._used(node.value))
                return [node, *self._after(site, node, holder, key)]
        if isinstance(node, ast.AugAssign) and isinstance(target, ast.Attribute) and symbols.is_plain_path(target):
            node.value = self._stepped(site, self._used(node.value))
            return [node, *self._after(site, node, target, target.attr, "hold_attribute")]
        if isinstance(node, ast.AugAssign) and isinstance(target, ast.Name):
            variable = ast.Name(target.id, ast.Load())
            after = self._after(site, node, ast.Attribute(variable, "", ast.Load()))
            if isinstance(node.op, ast.Mult):
                product = self._operation("mul", node, target, node.value)
                node.value = self._stepped(site, self.visit(node.value))
                if self._watches(product):
                    value = self._hook("imul", product, node, variable, node.value)
                    return [ast.copy_location(ast.Assign([target], value), node), *after]
            else:
                node.value = self._stepped(site, self._used(node.value))
            return [node, *after]
        node.value = self._noted(site, self._used(node.value) if self.controls else self.visit(node.value))
        return [node]

    def _site(self, kind: str, node: Any, **facts: Any) -> int:
        number, line = self.first_site + len(self.sites), facts.pop("line", node.lineno)
        end = facts.pop("end", node.end_lineno)
        self.sites.append(Site(number, kind, self.file, self.cell, line, end, self.function, [*self.controls], **facts))
        return number

    def _statement(self, kind: str, node: ast.AST, value: ast.expr, written: Iterable[str] = (), name: str = "") -> int:
        """A site for the statement. In a method chain that spans lines, each call gets one as well."""
        for call in _chain(value):
            assert isinstance(call.func, ast.Attribute)
            site = self._site("link", call, line=call.func.end_lineno, text=call.func.attr)
            self.links[id(call)] = site
            vars(self.sites[-1]).update(self._flow(call), writes=[f"#{site}"])
        flow = self._flow(ast.Expr(value))
        self.statement = self._site(kind, node, **flow, writes=sorted(written), text=name)
        return self.statement

    def _flow(self, node: ast.AST) -> dict[str, Any]:
        read, lines = symbols.reads(node, self.scope, self.links), symbols.column_lines(node, self.links)
        labels, features = calls.fitted(node, self.scope, self.links)
        learns: dict[str, Any] = {"fitted_to": labels, "fitted_on": features, "shuffles": calls.shuffles(node)}
        learns["saves"] = any(map(calls.is_a_write, ast.walk(node)))
        return {"reads": sorted(read), "column_lines": lines, "takes_end": symbols.takes_end(node), **learns}

    def _operation(self, name: str, node: ast.AST, left: ast.expr, right: ast.expr) -> int:
        sides = [sorted(symbols.reads(each, self.scope, self.links)) for each in (left, right)]
        texts = [ast.unparse(each)[:120] for each in (left, right)]
        return self._site("operation", node, text=name, statement=self.statement, sides=sides, side_texts=texts)

    def _used(self, node: ast.expr, name: str = "use") -> ast.expr:
        """A bare value that is kept or added up: it may be a return that is earned only under a condition."""
        if isinstance(node, (ast.Tuple, ast.Dict)) and self.controls:
            parts = node.elts if isinstance(node, ast.Tuple) else node.values
            parts[:] = [self._used(each, "put") for each in parts]
            return node
        bare = node.operand if isinstance(node, ast.UnaryOp) else node
        if not isinstance(bare, (ast.Name, ast.Attribute, ast.Subscript)) or not (self.controls or self.function >= 0):
            return self.visit(node)  # type: ignore[no-any-return]
        site = self._operation(name, node, node, node)
        node = self.visit(node)
        return self._hook("use", site, node, node) if self._watches(site) else node

    def _watches(self, site: int) -> bool:
        return self.mode.watched is None or site in self.mode.watched

    def _keeps(self, site: int) -> bool:
        return bool(self.mode.values) and (self.mode.kept is None or site in self.mode.kept)

    def _hook(self, name: str, site: int, place: ast.AST, *arguments: ast.expr) -> ast.expr:
        return hook(name, place, ast.Constant(site), *arguments)

    def _shown(self, value: ast.expr) -> ast.expr:
        return self._hook("show", self._site("figure", value, statement=self.statement), value, value)

    def _noted(self, site: int, value: ast.expr) -> ast.expr:
        return self._hook("note", site, value, value) if self._keeps(site) else value

    def _stepped(self, site: int, value: ast.expr) -> ast.expr:
        return self._hook("step", site, value, value) if self.mode.values == ALL_VALUES else value

    def _after(
        self, site: int, node: ast.stmt, part: ast.Attribute | ast.Subscript, key: str | None = None, how: str = "hold"
    ) -> list[ast.stmt]:
        """A statement that records `part.value`, which `node` has changed in place.

        Only a bare name may be evaluated again: `self.orders[0]` may be gone by then, and a property may count.
        """
        if not self._keeps(site):
            return []
        if isinstance(part.value, ast.Name):
            changed: ast.expr = ast.Name(part.value.id, ast.Load())
        else:
            part.value, changed = self._hook("keep", site, part.value, part.value), self._hook("kept", site, node)
        return [ast.copy_location(ast.Expr(self._hook(how, site, node, changed, ast.Constant(key))), node)]

    @contextmanager
    def _controlled_by(self, site: int) -> Iterator[None]:
        self.controls.append(site)
        yield
        self.controls.pop()


def _chain(value: ast.expr) -> list[ast.Call]:
    """The calls of a method chain that is laid out over several lines, first one first."""
    chain = []
    while isinstance(value, ast.Call) and isinstance(value.func, ast.Attribute):
        chain.append(value)
        value = value.func.value
        while isinstance(value, (ast.Attribute, ast.Subscript)):
            value = value.value
    return chain[::-1] if len({call.func.end_lineno for call in chain}) > 1 else []


def _when_condition(call: ast.Call) -> ast.expr | None:
    """`c` in polars' `when(c).then(x)`."""
    when = getattr(call.func, "value", None)
    if isinstance(when, ast.Call) and called_name(when) == "when" and len(when.args) == len(call.args) == 1:
        return when.args[0]
    return None


def _evaluated_product(call: ast.Call) -> ast.BinOp | None:
    """The outermost product on the last line of a pandas `eval` that uses nothing but columns."""
    text = getattr(call.args[0], "value", None) if len(call.args) == 1 else None
    if not isinstance(text, str) or "@" in text or not text.strip():
        return None
    try:
        tree = ast.parse(text.strip().splitlines()[-1].strip())
    except SyntaxError:
        return None
    products = (each for each in ast.walk(tree) if isinstance(each, ast.BinOp) and isinstance(each.op, ast.Mult))
    return next((each for each in products if ast.Constant not in (type(each.left), type(each.right))), None)


def _keeps_best(node: ast.If | ast.While) -> bool:
    """`if score > best: best = score`, in any spelling that assigns to something the comparison reads."""
    comparisons = [each for each in ast.walk(node.test) if isinstance(each, ast.Compare)]
    ordered = [each for each in comparisons if isinstance(each.ops[0], (ast.Gt, ast.GtE, ast.Lt, ast.LtE))]
    compared = {name.id for each in ordered for name in ast.walk(each) if isinstance(name, ast.Name)}
    assignments = [each for each in node.body if isinstance(each, ast.Assign)]
    targets = [name for each in assignments for name in ast.walk(each.targets[0]) if isinstance(name, ast.Name)]
    return isinstance(node, ast.If) and any(name.id in compared for name in targets)

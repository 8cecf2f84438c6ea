"""pandas' `query` and `eval`, whose expressions are strings."""

from __future__ import annotations

import ast
import re

from holdwater.servers.code.analyser.domain.flow import (
    as_data,
    column,
    depend,
    is_series,
    text,
)
from holdwater.servers.code.analyser.domain.run import Call
from holdwater.servers.code.analyser.domain.timing import not_followed
from holdwater.servers.code.analyser.domain.values import (
    UNKNOWN,
    Data,
    External,
    Frame,
    Scope,
    Value,
)
from holdwater.servers.code.analyser.libraries.frames import as_frame
from holdwater.servers.code.analyser.libraries.registry import Table, function, method
from holdwater.servers.code.analyser.operations.selecting import (
    index_of,
    subscript,
)
from holdwater.servers.code.analyser.operations.storing import set_column
from holdwater.shared.i18n import say


@method("query eval")
def _query(table: Table, call: Call) -> Value:
    run, written = call.run, text(call.arg(0, "expr"))
    frame = as_frame(table)
    quoted: dict[str, str] = {}
    code = re.sub(r"`([^`]*)`", lambda found: quoted.setdefault(found[1], f"_quoted{len(quoted)}"), written)
    try:
        tree = ast.parse("\n".join(line.strip() for line in re.sub(r"@(?=\w)", "_outer_", code).splitlines()))
    except (SyntaxError, ValueError, RecursionError):
        tree = ast.Module([], [])
    if not tree.body:
        is_harmless = call.name == "query" and not any(name in written for name in run.outcome_names)
        if call.name == "evaluate":
            return Data((not_followed(call.site, say("the expression is not known in advance")),))
        if is_harmless or not is_series(as_data(table)):
            return table
        return depend(table, (not_followed(call.site, say("the expression is not known in advance")),))
    originals = {alias: name for name, alias in quoted.items()}
    result: Value = frame
    for statement in tree.body:
        if isinstance(statement, ast.Assign | ast.Expr):
            value = _evaluate_query(call, frame, statement.value, originals)
            if isinstance(statement, ast.Assign) and isinstance(statement.targets[0], ast.Name):
                set_column(run, frame, statement.targets[0].id, value, call.site)
            else:
                result = subscript(run, frame, value, call.site) if call.name == "query" else value
    return result


@function("pandas numexpr", "eval evaluate")
def _evaluate(call: Call) -> Value:
    """Its names are the caller's variables."""
    return _query(UNKNOWN, call.like("evaluate", call.args))


class _Vectorise(ast.NodeTransformer):
    def visit_BoolOp(self, node: ast.BoolOp) -> ast.expr:
        self.generic_visit(node)
        result = node.values[0]
        for value in node.values[1:]:
            result = ast.BinOp(result, ast.BitAnd() if isinstance(node.op, ast.And) else ast.BitOr(), value)
        return result


def _evaluate_query(call: Call, frame: Frame, expression: ast.expr, originals: dict[str, str]) -> Value:
    run, outer = call.run, call.run.scope
    expression = _Vectorise().visit(expression)
    names: dict[str, Value] = {}
    functions = {id(node.func) for node in ast.walk(expression) if isinstance(node, ast.Call)}
    for node in ast.walk(expression):
        if isinstance(node, ast.expr):  # Findings inside the string are placed on the call.
            node.lineno = node.end_lineno = call.site.line
            node.col_offset = node.end_col_offset = 0
        if isinstance(node, ast.Name) and node.id.startswith("_outer_"):
            node.id = node.id.removeprefix("_outer_")
        elif isinstance(node, ast.Name) and (call.name != "evaluate" or id(node) in functions):
            own = index_of(frame) if node.id == "index" else column(frame, originals.get(node.id, node.id))
            names[node.id] = External("numpy." + node.id) if id(node) in functions else own
    run.scope = Scope(outer.file, names, outer)
    try:
        return run.engine.evaluate(run, expression)
    finally:
        run.scope = outer

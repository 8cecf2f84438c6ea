"""Filling forward instead of backward, and dealing with the first rows, which then stay empty."""

from __future__ import annotations

import ast
from collections.abc import Iterator, Sequence

from holdwater.servers.code.analyser.rules.editing.code import (
    Code,
    called_name,
    chain,
    column_of,
    keyword_of,
    receiver,
    spelling,
)
from holdwater.servers.code.analyser.rules.editing.edit import Edit, Swap, after, end_of, renamed, swap
from holdwater.shared.i18n import say

CARRIED = say("The last known value is carried forward. No more rows are empty than before.")
DROPPED = say("The last known value is carried forward, and the rows before the first value are dropped.")
LEFT_EMPTY = say(
    "The last known value is carried forward. The rows before the first value stay empty: check that nothing is "
    "held on them."
)
_METHODS = {"bfill": "ffill", "backfill": "ffill", "backward_fill": "forward_fill"}
_OPTIONS = {
    "method": {"bfill": "ffill", "backfill": "ffill", "nearest": "ffill"},
    "strategy": {"backward": "forward"},
}


def edits(code: Code, call: ast.Call, downstream: Sequence[ast.AST]) -> Iterator[Edit]:
    if (forward := _forward(code, call)) is None:
        return
    if called_name(call) == "interpolate" and keyword_of(call, "limit_direction") is None:
        yield Edit([forward], CARRIED)
    elif dropped := _dropping(code, call):
        # Of a whole table, one late column takes the others' early rows with it.
        yield Edit([forward, dropped], DROPPED, is_safe=not dropped.text.endswith("()"))
    elif called_name(code.method_on(call)) != "astype" and not any(
        _acts_on_empty_rows(code, node) for each in downstream for node in ast.walk(each)
    ):
        yield Edit([forward], LEFT_EMPTY, is_safe=False)


def _forward(code: Code, call: ast.Call) -> Swap | None:
    name, method, filled = called_name(call), call.func, receiver(call)
    if not isinstance(method, ast.Attribute) or filled is None:
        return None
    if name in _METHODS:
        if called_name(filled) == _METHODS[name] and not call.keywords and not getattr(filled, "keywords", None):
            return swap(call, code.text(filled))
        return renamed(method, _METHODS[name])
    if name == "interpolate":
        kept = ", ".join(code.text(each) for each in call.keywords if each.arg in ("limit", "inplace", "axis"))
        is_polars = code.library(filled) == "polars"
        text = 'fill_null(strategy="forward")' if is_polars else f"ffill({kept})"
        return Swap(renamed(method, "").start, end_of(call), text)
    for key, forwards in _OPTIONS.items():
        option = keyword_of(call, key)
        if isinstance(option, ast.Constant) and isinstance(option.value, str) and option.value in forwards:
            return swap(option, code.text(option).replace(option.value, forwards[option.value]))
    return None


def _dropping(code: Code, call: ast.Call) -> Swap | None:
    """Only where the fill has no limit, since holes further down would be dropped too."""
    statement = code.statement(call)
    if statement is None or keyword_of(call, "limit") or (call.args and called_name(call) != "reindex"):
        return None
    if code.library(call) == "polars":
        return _dropping_nulls(code, call)
    is_in_place = getattr(keyword_of(call, "inplace"), "value", False) is True
    target = receiver(call) if is_in_place else code.kept_as(call)
    if target is None or (is_in_place and not isinstance(target, ast.Name)):
        return None
    if isinstance(target, ast.Subscript) and (column_of(target) or isinstance(target.slice, ast.List)):
        names = code.text(target.slice) if isinstance(target.slice, ast.List) else f"[{code.text(target.slice)}]"
        return _without_rows(code, target.value, statement, f"subset={names}")
    is_table = any((found := column_of(each)) and spelling(found[0]) == spelling(target) for each in _columns(code))
    if not is_table or not _stands_alone(code, target, statement):
        return None
    if is_in_place:
        return _without_rows(code, target, statement, "")
    is_own = spelling(list(chain(call))[-1]) == spelling(target) or code.module_of(list(chain(call))[-2])
    return after(call, ".dropna()") if is_own else None


def _without_rows(code: Code, frame: ast.expr, statement: ast.stmt, options: str) -> Swap | None:
    """A function's caller sees the shorter frame only if it is handed back."""
    scope, store, name = code.scope(statement), code.last_store(frame), code.text(frame)
    is_returned = any(isinstance(each, ast.Return) and each.value for each in ast.walk(scope))
    is_own = store is not None and code.scope(store) is scope and (is_returned or not isinstance(store, ast.arg))
    if not is_own or not _stands_alone(code, frame, statement):
        return None
    return code.new_line(statement, f"{name} = {name}.dropna({options})")


def _columns(code: Code) -> Iterator[ast.AST]:
    return (each for each in code.parents if isinstance(each, ast.Subscript))


def _dropping_nulls(code: Code, call: ast.Call) -> Swap | None:
    outer = next((each for each in code.above(call) if called_name(each) == "with_columns"), None)
    if not isinstance(outer, ast.Call) or (frame := code.kept_as(outer)) is None:
        return None
    parent, root = code.parents[call], list(chain(call))[-2:][0]
    if isinstance(parent, ast.keyword) and parent.arg and parent in outer.keywords:
        name = f'"{parent.arg}"'
    elif parent is outer and isinstance(root, ast.Call) and called_name(root) == "col" and len(root.args) == 1:
        name = code.text(root.args[0])
    else:
        return None
    statement = code.statement(outer)
    return after(outer, f".drop_nulls({name})") if statement and _stands_alone(code, frame, statement) else None


def _stands_alone(code: Code, frame: ast.expr, statement: ast.stmt) -> bool:
    """Nothing that was taken from the frame earlier is used later, when it would have more rows than the frame."""
    name, scope = spelling(frame), code.scope(statement)
    if any(isinstance(each, ast.For | ast.While) for each in code.above(statement)):
        return False
    for node in ast.walk(scope):
        if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load) and node.lineno > end_of(statement)[0]:
            store = code.last_store(node)
            made = code.statement(store) if isinstance(store, ast.Name) and node.id != name else None
            parts = ast.walk(made.value) if isinstance(made, ast.Assign) and made.lineno < statement.lineno else ()
            if any(isinstance(each, ast.expr) and spelling(each) == name for each in parts):
                return False
    return True


def _acts_on_empty_rows(code: Code, node: ast.AST) -> bool:
    """A test on an empty row is false, and here false is a position. A model refuses such a row."""
    match node:
        case ast.UnaryOp(op=ast.Invert()) | ast.IfExp() | ast.If():
            return True
        case ast.BinOp(op=ast.Sub(), left=ast.BinOp(op=ast.Mult()), right=ast.Constant()):
            return True
        case ast.Call(args=[*_, otherwise]) if called_name(node) == "otherwise" or (
            called_name(node) == "where" and code.module_of(node) == "numpy"
        ):
            return getattr(otherwise, "value", None) != 0
    return called_name(node) in ("fit", "fit_transform", "predict", "predict_proba", "map")

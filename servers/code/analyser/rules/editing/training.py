"""Which rows are the training rows, in words that can stand above the split."""

from __future__ import annotations

import ast
import builtins
import copy

from holdwater.servers.code.analyser.rules.editing.code import Code, keyword_of


def training_rows(code: Code, data: ast.expr) -> str | None:
    """Such as `:cut`, if the code below splits its rows in one way only."""
    scope, found, masks = code.scope(data), set(), set()
    for node in code.parents:
        if isinstance(node, ast.Slice) and node.lineno > data.lineno and code.scope(node) is scope:
            is_by_label = getattr(getattr(code.parents[node], "value", None), "attr", "") == "loc"
            if node.upper and not node.lower and not node.step and not is_by_label and _is_a_cut(code, node.upper):
                found.add(_known_at(code, node.upper, data))
        elif isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.Invert) and _is_a_mask(code, node, data):
            masks.add(_known_at(code, node.operand, data))
    for call in code.calls("train_test_split"):
        if call.lineno > data.lineno and getattr(keyword_of(call, "shuffle"), "value", True) is False:
            found.add(_training_size(code, call, data))
    ways = {end and f":{end}" for end in found} | masks
    return ways.pop() if len(ways) == 1 else None


def _is_a_mask(code: Code, inverted: ast.UnaryOp, data: ast.expr) -> bool:
    """It marks the rows before some date, and its opposite picks rows below."""
    made = code.resolved(inverted.operand)
    is_early = isinstance(made, ast.Compare) and isinstance(made.ops[0], ast.Lt | ast.LtE)
    return is_early and inverted.lineno > data.lineno and isinstance(code.parents[inverted], ast.Subscript)


def _is_a_cut(code: Code, end: ast.expr) -> bool:
    """Other rows begin there."""
    starts = (node.lower for node in code.parents if isinstance(node, ast.Slice) and node.lower)
    return ast.unparse(end) in map(ast.unparse, starts)


def _training_size(code: Code, split: ast.Call, data: ast.expr) -> str | None:
    given = keyword_of(split, "train_size") or keyword_of(split, "test_size")
    size = getattr(code.resolved(given), "value", None) if given else 0.25
    if not isinstance(size, int | float):
        return None
    is_training = keyword_of(split, "train_size") is not None
    if isinstance(size, int):
        return str(size if is_training else -size)
    return f"int(len({code.text(data)}) * {size if is_training else round(1 - size, 10)})"


def _known_at(code: Code, end: ast.expr, data: ast.expr) -> str | None:
    """A cut that is worked out further down is written out, with the length taken from the data."""
    if _is_bound(code, end, data):
        return code.text(end)
    made = copy.deepcopy(code.definition(end))
    for node in ast.walk(made) if made else ():
        if isinstance(node, ast.Call) and getattr(node.func, "id", "") == "len":
            node.args = [data.value if isinstance(getattr(data, "slice", None), ast.List) else data]  # type: ignore[attr-defined]
    is_whole = not any(each.lineno > data.lineno for each in code.calls("dropna", "drop_nulls"))
    return ast.unparse(made) if made and is_whole and _is_bound(code, made, data) else None


def _is_bound(code: Code, value: ast.expr, place: ast.expr) -> bool:
    names = (each for each in ast.walk(value) if isinstance(each, ast.Name) and not hasattr(builtins, each.id))
    stores = (code.last_store(each) for each in ast.walk(value) if isinstance(each, ast.Attribute))
    return all(each is None or each.lineno < place.lineno for each in stores) and all(
        code.last_store(name, place) is not None and code.last_store(name) in (None, code.last_store(name, place))
        for name in names
    )

"""Writing "this value, some bars later" for a series, an array or a table of many assets."""

from __future__ import annotations

import ast
import re

from holdwater.servers.code.analyser.rules.editing.code import Code, called_name, chain, column_of, receiver, spelling

_ALONG_TIME = ("shift", "diff", "pct_change", "rolling", "ewm", "expanding", "cumsum", "cumprod", "ffill")
_CALENDAR = re.compile(r"\.(year|month|quarter|weekday|dayofweek|hour)\b|Grouper|to_period")


def grouping(code: Code, node: ast.expr | None) -> ast.Call | None:
    """The `groupby` that a method is called on, as in `df.groupby("ticker")["close"]`."""
    for each in chain(node and code.resolved(node)):
        if isinstance(found := code.resolved(each), ast.Call):
            return found if called_name(found) == "groupby" else None
    return None


def may_be_long(code: Code) -> bool:
    """Whether a table here may hold several assets, one above the other."""
    calls = code.calls("groupby", "group_by", "over", "partition_by", "melt", "unpivot", "stack")
    return any(not _CALENDAR.search(code.arguments(each)) for each in calls)


def is_in(code: Code, node: ast.AST, method: str) -> bool:
    return any(called_name(each) == method for each in code.above(node))


def is_boolean(code: Code, node: ast.expr) -> bool:
    match code.resolved(node):
        case ast.Compare():
            return True
        case ast.BinOp(op=ast.BitAnd() | ast.BitOr(), left=part) | ast.UnaryOp(op=ast.Invert(), operand=part):
            return is_boolean(code, part)
    return False


def within(code: Code, groups: ast.Call, node: ast.expr) -> str | None:
    """A column of the grouped frame, as its groups give it."""
    found, frame = column_of(node), receiver(groups)
    if found is None or frame is None or spelling(found[0]) != spelling(frame):
        return None
    return f"{code.operand(groups)}{code.text(node).removeprefix(code.text(found[0]))}"


def one_bar_later(code: Code, node: ast.expr, is_array: bool = False) -> str | None:
    """None where a plain shift could carry one asset's value to another, and the assets are not seen."""
    text, library = code.operand(node), code.library(node)
    if library == "numpy" or (is_array and library is None):
        numpy = code.alias("numpy")
        # Flat on the first row, whatever the array's shape.
        lagged = f"{numpy}.concatenate([{numpy}.zeros_like({text}[:1]), {text}[:-1]])"
        return lagged if numpy and not may_be_long(code) else None
    # An empty first row would turn pandas' booleans into objects.
    shift = "shift(1, fill_value=False)" if library != "polars" and is_boolean(code, node) else "shift(1)"
    if not may_be_long(code):
        return f"{text}.{shift}"
    if library == "polars":
        if is_in(code, node, "agg"):
            return None
        overs = [each for each in code.calls("over") if _runs_along_time(each)]
        keys = {code.arguments(each) for each in overs}
        if len(keys) != 1 or not any(called_name(each) == "col" for each in ast.walk(code.resolved(node))):
            return None
        return f"{text}.{shift}" + ("" if is_in(code, node, "over") else f".over({keys.pop()})")
    groups = filter(None, (grouping(code, receiver(each)) for each in code.calls(*_ALONG_TIME)))
    columns = {spelling(each): within(code, each, node) for each in groups}
    return f"{column}.{shift}" if len(columns) == 1 and (column := columns.popitem()[1]) else None


def _runs_along_time(over: ast.Call) -> bool:
    return any(called_name(each).startswith(_ALONG_TIME) for each in ast.walk(over.func))

"""An as-of date that a function takes and never uses."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator

from holdwater.servers.code.analyser.domain.hazards import Weight
from holdwater.servers.code.analyser.domain.project import Source
from holdwater.servers.code.analyser.outline.moments import UNDATED
from holdwater.servers.code.analyser.outline.routines import Routine
from holdwater.servers.code.analyser.outline.signs import Sign

AS_OF = re.compile(r"as_?of(_?(date|time|ts))?|curr(ent)?_date|trade_date|point_in_time|sim(ulation)?_date|cutoff_date")
POINT_IN_TIME = re.compile(r"as_?of(_?(date|time|ts))?|point_in_time")
ANY_DATE = re.compile(r"(end_|start_|target_|analysis_)?date")
LATEST_ONLY = re.compile(r"(fast_)?info|(quarterly_)?(financials|balance_?sheet|cash_?flow|income_stmt)|news")
FETCHES = re.compile(
    r"(get|post|request|urlopen|download|history|Ticker|read_(?!text|bytes)\w+|fetch\w*|query|execute|get_\w+|search)"
)
LOGS = re.compile(r"print|debug|info|warning|error|log|isinstance")


def signs(routine: Routine) -> Iterator[Sign]:
    """A function that is asked for data as of a date, fetches some, and never lets the date bear on it."""
    source, names = routine.source, routine.parameters
    dates = [name for name in names if AS_OF.fullmatch(name) or ANY_DATE.fullmatch(name)]
    if not dates:
        return
    body = [part for statement in routine.node.body for part in ast.walk(statement)]
    attributes = [part for part in body if isinstance(part, ast.Attribute)] if "Ticker(" in source.text else []
    fetches: list[ast.AST] = [each for each in attributes if LATEST_ONLY.fullmatch(each.attr) and not _is_logger(each)]
    if any(map(AS_OF.fullmatch, dates)):
        fetches += [part for part in body if isinstance(part, ast.Call) and _fetches(part)]
    if any(map(POINT_IN_TIME.fullmatch, dates)):
        fetches += [part for part in body if _is_loaded(_last_row_of(part), body, source)]
    echoed = {part for each in body if _only_says(each) for part in ast.walk(each)} if fetches else set()
    used = {part.id for part in body if isinstance(part, ast.Name) and part not in echoed}
    if (
        fetches
        and "locals" not in used
        and not any(re.search("date|start|end|time|as_?of", n) for n in used & {*names})
    ):
        claim = f"`{routine.name}` takes `{dates[0]}` and ignores it, so it returns the latest data for any date"
        yield UNDATED._replace(claim=claim).at(routine, fetches[0], Weight.SURE, routine.node)


def _last_row_of(node: ast.AST) -> ast.expr | None:
    if isinstance(node, ast.Subscript) and ast.unparse(node.slice) == "-1":
        return node.value
    return node.func if isinstance(node, ast.Call) and _name(node) in ("tail", "last") else None


def _is_loaded(node: ast.expr | None, body: list[ast.AST], source: Source) -> bool:
    """Whether this is part of a table that is read once and kept whole, as against one that grows bar by bar."""
    local = {ast.unparse(each.targets[0]): each.value for each in reversed(body) if isinstance(each, ast.Assign)}
    while node is not None:
        name = ast.unparse(node) if isinstance(node, ast.Name | ast.Attribute) else ""
        if name in local:
            node = local.pop(name)
        elif isinstance(node, ast.Name) or re.fullmatch(r"self\.\w+", name):
            stored = [
                each.value
                for each in ast.walk(source.tree)
                if isinstance(each, ast.Assign) and ast.unparse(each.targets[0]) == name
            ]
            calls = [part for value in stored for part in ast.walk(value) if isinstance(part, ast.Call)]
            return len(stored) == 1 and any(_name(call).startswith("read_") for call in calls)
        elif isinstance(node, ast.Subscript) and re.search("[<>:]", ast.unparse(node.slice)):
            return False  # cut by some other clock
        else:
            node = node.func if isinstance(node, ast.Call) else getattr(node, "value", None)
            node = node if isinstance(node, ast.expr) else None
    return False


def _is_logger(node: ast.Attribute) -> bool:
    return "log" in ast.unparse(node.value).lower()


def _only_says(node: ast.AST) -> bool:
    """A log line, a sentence or a label on the reply: it repeats the date and selects nothing by it."""
    if isinstance(node, ast.JoinedStr):
        words = "".join(str(part.value) for part in node.values if isinstance(part, ast.Constant))
        return " " in words and not re.search(r"(?i)select |where |[<=>]|before|until|from ", words)
    if isinstance(node, ast.Return) and isinstance(node.value, ast.Dict):
        return not any(isinstance(part, ast.Compare | ast.Slice) or _passes_date(part) for part in ast.walk(node))
    return isinstance(node, ast.Call) and bool(LOGS.fullmatch(_name(node)))


def _passes_date(node: ast.AST) -> bool:
    given = [*node.args, *(each.value for each in node.keywords)] if isinstance(node, ast.Call) else []
    return any(isinstance(each, ast.Name) and re.search("date|as_?of|time", each.id) for each in given)


def _name(call: ast.Call) -> str:
    return str(getattr(call.func, "attr", None) or getattr(call.func, "id", ""))


def _fetches(call: ast.Call) -> bool:
    if _name(call) == "get":  # not a dictionary's
        return bool(re.search("requests|session|client|http", ast.unparse(call.func)))
    return bool(FETCHES.fullmatch(_name(call)))

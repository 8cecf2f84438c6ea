"""The ways of writing "the rows up to a moment": filters, slices, pointers and searches."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator
from enum import Enum, auto
from typing import NamedTuple

from holdwater.servers.code.analyser.outline.alignment.trails import Trail
from holdwater.servers.code.analyser.outline.functions.routines import (
    Routine,
    key_of,
    literal,
    name_of,
    option,
    receiver_of,
)
from holdwater.servers.code.analyser.outline.moments.clock import TIMES

_FIRST_FIELD = re.compile(r"\w+\[0\]")  # of an exchange's rows, which is their time
_IN_A_QUERY = re.compile(r"(?:date|time|stamp|ts|index)\w* *(<=?) *@(\w+)")


class Form(Enum):
    SEARCH = auto()  # for the one last row
    BOUND = auto()  # that stands alone, and whose rows are kept
    TEST = auto()  # any other, which may be about much else than bars


class Cut(NamedTuple):
    node: ast.AST
    stamps: ast.expr
    rows: ast.expr  # the stamps again, unless they are written apart from their table
    moment: ast.expr
    form: Form
    is_strict: bool = False


def cuts_of(routine: Routine) -> Iterator[Cut]:
    yield from _searches(routine)
    if routine.says("<", "break", ">=") and routine.says("time", "date", "index", "ts", "[0] <", '"t"]', "'t']"):
        yield from _tests(routine)
    yield from _slices(routine)
    yield from _by_a_method(routine)


def is_a_time(routine: Routine, node: ast.expr) -> bool:
    name = key_of(node).rpartition(".")[2].lower() or routine.text(node)
    return name != "idx" and (bool(TIMES.search(name)) or name.endswith(('["t"]', "['t']")))


def sought_in(call: ast.Call) -> list[ast.expr]:
    """The stamps that a search goes through, and then what it looks for."""
    receiver = receiver_of(call)
    return call.args if receiver is None or key_of(receiver) in ("np", "bisect", "torch") else [receiver, *call.args]


def steps_back(routine: Routine, search: ast.Call) -> bool:
    """The place that was found is used less one, or as the end of the rows so far."""
    for _, node in Trail(routine, search).steps[:8]:
        is_less_one = isinstance(node, ast.BinOp) and isinstance(node.op, ast.Sub) and literal(node.right) == 1
        if is_less_one or (isinstance(node, ast.Slice) and node.upper is not None and not key_of(node.lower)):
            return True
    return False


def _searches(routine: Routine) -> Iterator[Cut]:
    names = ("searchsorted", "search_sorted", "bisect_right", "bisect_left", "bisect", "asof", "get_indexer", "get_loc")
    for call in routine.calls_to(*names):
        written, name, given = routine.text(call), name_of(call), sought_in(call)
        if len(given) < 2:
            continue
        is_of_times = TIMES.search(written) or (
            routine.source.mentions("timeframe") and not re.search("close|price|bin", written)
        )
        if name == "asof" or (is_of_times and re.search("ffill|pad", written)):
            yield Cut(call, given[0], given[0], given[1], Form.SEARCH)
        elif is_of_times and not name.startswith("get") and steps_back(routine, call):
            is_strict = not re.search(r"right|bisect\(", written)
            yield Cut(call, given[0], given[0], given[1], Form.TEST if is_strict else Form.SEARCH, is_strict)


def _tests(routine: Routine) -> Iterator[Cut]:
    for test in routine.nodes(ast.Compare):
        left, op, right = (test.left, *test.comparators)[-2], test.ops[-1], test.comparators[-1]
        if isinstance(op, ast.Lt | ast.LtE):
            stamps, moment, is_strict = left, right, isinstance(op, ast.Lt)
        elif isinstance(op, ast.Gt | ast.GtE) and _ends_a_walk(routine, test):
            stamps, moment, is_strict = left, right, isinstance(op, ast.GtE)
        elif isinstance(op, ast.GtE) and isinstance(left, ast.Name) and not isinstance(right, ast.Name):
            stamps, moment, is_strict = right, left, False
        else:
            continue
        if (
            literal(moment) is not None
            or name_of(moment) == "len"
            or not (
                is_a_time(routine, stamps)
                or (_FIRST_FIELD.fullmatch(routine.text(stamps)) and is_a_time(routine, moment))
            )
        ):
            continue
        if form := _form_of(routine, test, stamps):
            filters = (each for each in routine.ancestors(test) if isinstance(each, ast.Call))
            table = next((receiver_of(each) for each in filters if name_of(each) == "filter"), None)
            yield Cut(test, stamps, table or stamps, moment, form, is_strict)


def _ends_a_walk(routine: Routine, test: ast.Compare) -> bool:
    """`for bar in bars: if bar.time > now: break`."""
    branch = routine.parent[test]
    if not isinstance(branch, ast.If) or not isinstance(branch.body[0], ast.Break | ast.Continue):
        return False
    loop = routine.parent[branch]
    return isinstance(loop, ast.For) and key_of(loop.target) in map(key_of, ast.walk(test.left))


def _form_of(routine: Routine, test: ast.Compare, stamps: ast.expr) -> Form | None:
    """None for a test of one time against another, which picks no rows."""
    statement, above = routine.statement(test), routine.parent[test]
    is_as_usual = stamps is test.left and isinstance(test.ops[0], ast.Lt | ast.LtE) and is_a_time(routine, stamps)
    if isinstance(statement, ast.While):
        return (Form.BOUND if is_as_usual else Form.TEST) if "[" in routine.text(stamps) else None
    if is_as_usual and isinstance(statement, ast.Assign | ast.Return):
        return Form.TEST if isinstance(above, ast.BinOp | ast.IfExp | ast.BoolOp) else Form.BOUND
    if any(isinstance(each, ast.Subscript | ast.comprehension | ast.Call) for each in routine.ancestors(test)):
        return Form.TEST
    loop = routine.parent[statement]
    is_walked = isinstance(loop, ast.For) and key_of(loop.target) in map(key_of, ast.walk(stamps))
    return Form.TEST if isinstance(statement, ast.If) and is_walked and not isinstance(stamps, ast.Name) else None


def _slices(routine: Routine) -> Iterator[Cut]:
    for cut in routine.nodes(ast.Slice) if routine.says(".loc[") else ():
        pick = routine.parent[cut]
        table = getattr(routine.parent[pick] if isinstance(pick, ast.Tuple) else pick, "value", None)
        if cut.upper and isinstance(table, ast.Attribute) and table.attr == "loc":
            is_alone = cut.lower is None and not isinstance(routine.parent[pick], ast.Return)
            yield Cut(cut.upper, table, table, cut.upper, Form.BOUND if is_alone else Form.TEST)


def _by_a_method(routine: Routine) -> Iterator[Cut]:
    for call in routine.calls_to("truncate", "query"):
        table, text = receiver_of(call), literal(next(iter(call.args), None))
        if table is not None and (moment := option(call, "after")):
            yield Cut(call, table, table, moment, Form.TEST)
        elif table is not None and isinstance(text, str) and (found := _IN_A_QUERY.search(text.lower())):
            stand_in = ast.copy_location(ast.Name(found[2], ast.Load()), call.args[0])
            routine.parent[stand_in] = call
            yield Cut(call, table, table, stand_in, Form.TEST, found[1] == "<")

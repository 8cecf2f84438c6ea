"""Where dates are bounded by the moment, in any spelling: a comparison, a slice, a filter's method or its text."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator
from typing import NamedTuple

from holdwater.servers.code.analyser.outline.functions.routines import (
    Routine,
    literal,
    name_of,
    once,
    option,
    receiver_of,
)
from holdwater.servers.code.analyser.outline.moments.clock import Clock, clock_of
from holdwater.servers.code.analyser.outline.moments.ends import uncut

SPAN = re.compile(r"(delta|offset|bday|duration)\(")
_ORDERS = {ast.Lt: "lt", ast.LtE: "lte", ast.Gt: "gt", ast.GtE: "gte"}
_TURNED = {"lt": "gt", "lte": "gte", "gt": "lt", "gte": "lte"}
_NEGATED = {"lt": "gte", "lte": "gt", "gt": "lte", "gte": "lt"}
_METHODS = {"le": "lte", "ge": "gte", "asof": "lte"} | {each: each for each in _TURNED}
_SIGNS = {"<": "lt", "<=": "lte", ">": "gt", ">=": "gte"}
_SUFFIXED = re.compile(r"(\w+?)[_.]+([lg]te?)")
_IN_A_TEXT = re.compile(r"(\w+?)`?(?: *([<>]=?) *|[_.]+([lg]te?)=)['\"]?[@{](\w+)")


class Limit(NamedTuple):
    test: ast.expr
    dates: ast.expr  # the column, or else the table or the query that has it
    bound: ast.expr  # made from the moment
    order: str  # of the dates that are kept to the bound: lt, lte, gt or gte
    name: str = ""  # of the column, where only a string or a keyword gives it
    is_aged: bool = False  # Their distance from the moment is what is bounded, so the bound lies before it.

    @property
    def is_upper(self) -> bool:
        return self.order.startswith("lt")

    def column(self, routine: Routine) -> str:
        """The words that say which dates these are."""
        return f"'{self.name}'" if self.name else " ".join(map(routine.text, routine.lineage(self.dates)[:2]))


@once
def limits_of(routine: Routine) -> list[Limit]:
    clock = clock_of(routine)
    if not clock.own and not clock.loops:
        return []
    written = (*_sliced(routine), *_called(routine), *_keyed(routine), *_in_texts(routine))
    return [*_compared(clock), *(each for each in written if clock.bears_on(each.bound))]


def table_of(routine: Routine, limit: Limit) -> str:
    """The variable whose rows or items a limit picks among."""
    for above in routine.ancestors(limit.test):
        if isinstance(above, ast.comprehension):
            return uncut(routine, above.iter)
    return uncut(routine, limit.dates)


def _compared(clock: Clock) -> Iterator[Limit]:
    routine = clock.routine
    for test in routine.nodes(ast.Compare):
        for left, sign, right in zip([test.left, *test.comparators], test.ops, test.comparators, strict=False):
            if (order := _ORDERS.get(type(sign))) is None:
                continue
            order = _NEGATED[order] if _skips(routine, test) else order
            if age := _age(clock, left):
                yield Limit(test, age.right, age.left, _TURNED[order], is_aged=literal(right) != 0)
            elif age := _age(clock, right):
                yield Limit(test, age.right, age.left, order, is_aged=literal(left) != 0)
            elif clock.bears_on(right) and not clock.is_a_moment(left):
                yield Limit(test, left, right, order)
            elif clock.bears_on(left) and not isinstance(right, ast.Constant):
                yield Limit(test, right, left, _TURNED[order])


def _age(clock: Clock, node: ast.expr) -> ast.BinOp | None:
    """The moment less another date, in any unit."""
    made: ast.expr = clock.routine.definition(node) or node
    while isinstance(made, ast.Attribute) or name_of(made) == "total_seconds":
        made = made.func if isinstance(made, ast.Call) else getattr(made, "value", made)
    if not isinstance(made, ast.BinOp) or not isinstance(made.op, ast.Sub) or not clock.is_a_moment(made.left):
        return None
    other = clock.routine.history(made.right)
    return made if re.search("date|stamp|publish|_at\\b|index", other) and not SPAN.search(other) else None


def _skips(routine: Routine, test: ast.Compare) -> bool:
    """What passes the test is left out."""
    statement = routine.statement(test)
    is_negated = any(isinstance(each, ast.UnaryOp) for each in routine.ancestors(test))
    return is_negated != (isinstance(statement, ast.If) and isinstance(statement.body[-1], ast.Continue | ast.Break))


def _sliced(routine: Routine) -> Iterator[Limit]:
    for rows in routine.nodes(ast.Slice) if routine.says(".loc[") else ():
        pick = next(each for each in routine.ancestors(rows) if isinstance(each, ast.Subscript))
        if isinstance(pick.value, ast.Attribute) and pick.value.attr == "loc":
            ends = ((rows.lower, "gte"), (rows.upper, "lte"))
            yield from (Limit(pick, pick.value.value, bound, order) for bound, order in ends if bound)


def _called(routine: Routine) -> Iterator[Limit]:
    for call in routine.calls_to(*_METHODS, "between", "is_between", "truncate"):
        name, dates = name_of(call), receiver_of(call)
        if dates is None:
            continue
        if name in _METHODS and call.args:
            column = literal(call.args[0]) if len(call.args) > 1 else ""
            yield Limit(call, dates, call.args[-1], _METHODS[name], str(column or ""))
        else:
            ends = (option(call, "before"), option(call, "after")) if name == "truncate" else call.args
            pairs = zip(ends, ("gte", "lte"), strict=False)
            yield from (Limit(call, dates, bound, order) for bound, order in pairs if bound)


def _keyed(routine: Routine) -> Iterator[Limit]:
    """`date__lte=day`, `{"date.lte": day}` and `{"date": {"$lte": day}}`."""
    if not routine.says("_lt", ".lt", "$lt", "_gt", ".gt", "$gt"):
        return
    for call in routine.nodes(ast.Call):
        named = ((_SUFFIXED.fullmatch(each.arg or ""), each.value) for each in call.keywords)
        yield from (Limit(value, call, value, found[2], found[1].lower()) for found, value in named if found)
    for table in routine.nodes(ast.Dict):
        for key, value in zip(table.keys, table.values, strict=True):
            written = str(literal(key)).replace("$", _field_of(routine, table) + ".")
            if found := _SUFFIXED.fullmatch(written):
                yield Limit(value, table, value, found[2], found[1].lower())


def _field_of(routine: Routine, bounds: ast.Dict) -> str:
    """The key that a dictionary is stored under."""
    match routine.parent[bounds]:
        case ast.Dict(keys=keys, values=values) if bounds in values:
            return str(literal(keys[values.index(bounds)]))
        case ast.Assign(targets=[ast.Subscript(slice=key)]):
            return str(literal(key))
    return "date"


def _in_texts(routine: Routine) -> Iterator[Limit]:
    """`query("date <= @day")`, and the parameters of an address. SQL has a reader of its own."""
    if not routine.says(".query(", "lte=", "lt="):
        return
    texts: list[ast.expr] = [*routine.nodes(ast.JoinedStr), *routine.calls_to("query")]
    for text in (each for each in texts if "select " not in routine.text(each)):
        for column, sign, suffix, variable in _IN_A_TEXT.findall(routine.text(text)):
            for bound in _mentions(routine, variable, text):
                yield Limit(text, text, bound, suffix or _SIGNS[sign], column)


def _mentions(routine: Routine, variable: str, text: ast.expr) -> Iterator[ast.expr]:
    """A stand-in for a variable that only a string names."""
    for name in (*routine.parameters, *routine.settings):
        if name.lower() == variable:
            routine.parent[stand_in := ast.copy_location(ast.Name(name, ast.Load()), text)] = text
            yield stand_in
            return

"""What the expressions of a query compute. A function that is no aggregate works row by row, whatever its name."""

from __future__ import annotations

import math
import re
from collections.abc import Callable
from dataclasses import dataclass, field

from sqlglot import exp

from holdwater.servers.code.analyser.domain.alternatives import join_all
from holdwater.servers.code.analyser.domain.columns import BAR_ROLES, Role, role_of
from holdwater.servers.code.analyser.domain.flow import as_data, column, combine, constant, text
from holdwater.servers.code.analyser.domain.kinds import Clock
from holdwater.servers.code.analyser.domain.linear import ONE, Lin
from holdwater.servers.code.analyser.domain.run import Call
from holdwater.servers.code.analyser.domain.timing import Period, Rows
from holdwater.servers.code.analyser.domain.values import UNKNOWN, Const, Data, Form, Frame, Seq, Value
from holdwater.servers.code.analyser.libraries.dates import CYCLES, part
from holdwater.servers.code.analyser.libraries.grouping import Grouped, collapse
from holdwater.servers.code.analyser.libraries.registry import METHODS, Table
from holdwater.servers.code.analyser.operations.arithmetic import binary, invert
from holdwater.servers.code.analyser.operations.comparing import choose, compare

OPERATORS: dict[type, str] = {exp.Add: "+", exp.Sub: "-", exp.Mul: "*", exp.Div: "/", exp.And: "&", exp.Or: "|"}
RELATIONS: dict[type, str] = {exp.GT: ">", exp.GTE: ">=", exp.LT: "<", exp.LTE: "<=", exp.EQ: "==", exp.NEQ: "!="}
WRAPPERS = (exp.Paren, exp.Alias, exp.Ordered, exp.IgnoreNulls, exp.RespectNulls, exp.Nullif, exp.Round, exp.Order)
AS_METHODS: dict[type, str] = {exp.Sign: "sign", exp.Abs: "abs", exp.Ln: "log", exp.Log: "log", exp.Exp: "exp"}
AGGREGATES = {"avg": "mean", "argmax": "last", "argmin": "first", "firstvalue": "first", "lastvalue": "last"}
AGGREGATES |= {name: name for name in ("sum", "max", "min", "count", "first", "last", "median")}
ROW_NUMBERS = ("rowid", "id")
DAYS = {"w": 7, "mon": 30.5, "q": 91, "y": 365}
_SPAN = re.compile(r"([+-]?\d+) *(mon|[a-z])[a-z]*")


@dataclass
class Clause:
    """What names mean in one SELECT."""

    call: Call
    given: dict[str, Value]  # the parameters
    subquery: Callable[[exp.Expr, Clause], Frame]
    window: Callable[[exp.Window, Clause], Data]
    views: dict[str, Frame] = field(default_factory=dict)
    outer: Clause | None = None
    tables: dict[str, Frame] = field(default_factory=dict)  # by alias, all on the rows of the first
    computed: dict[str, Data] = field(default_factory=dict)
    windows: dict[str, exp.Window] = field(default_factory=dict)
    group: Grouped | None = None

    @property
    def rows(self) -> Rows | None:
        return next((each.rows for each in self.tables.values() if each.rows is not None), None)

    def inner(self) -> Clause:
        return Clause(self.call, self.given, self.subquery, self.window, dict(self.views), self)

    def by(self, name: str, table: Table, *args: Value) -> Data:
        return as_data(METHODS[name](table, self.call.like(name, list(args), {})))


def column_in(frame: Frame, name: str) -> Data:
    written = next((each for each in frame.cols if each.lower() == name.lower()), name)
    if written not in frame.cols and name.lower() in ROW_NUMBERS:
        return Data((), frame.rows, Clock())
    return column(frame, written)


def _column(node: exp.Column, clause: Clause) -> Value:
    name, owner = node.name.lower(), node.table.lower()
    if name in clause.given:
        return clause.given[name]
    if owner in clause.tables:
        return column_in(clause.tables[owner], node.name)
    if owner:
        return _column(node, clause.outer) if clause.outer else UNKNOWN
    for frame in clause.tables.values():
        if name in map(str.lower, frame.cols):
            return column_in(frame, node.name)
    stored = [column_in(frame, node.name) for frame in clause.tables.values() if frame.rest is not None]
    if name in clause.computed and not (stored and role_of(name) in (*BAR_ROLES, Role.STAMP)):
        return clause.computed[name]
    return (stored[0] if role_of(name) else join_all(reversed(stored))) if stored else UNKNOWN


def term(node: exp.Expr | None, clause: Clause) -> Value:
    run, site = clause.call.run, clause.call.site
    run.steps -= 1
    if node is None or isinstance(node, exp.Null):
        return Const(math.nan)
    if isinstance(node, exp.Literal):
        return Const(node.name) if node.is_string else Const(int(node.name) if node.is_int else float(node.name))
    if isinstance(node, exp.Column):
        return _column(node, clause)
    if isinstance(node, exp.Window):
        return clause.window(node, clause)
    if isinstance(node, exp.Subquery | exp.Select):
        made = clause.subquery(node, clause)
        return column(made, next(iter(made.cols))) if len(made.cols) == 1 else as_data(made)
    if isinstance(node, WRAPPERS):
        return term(node.this, clause)
    if isinstance(node, exp.Neg):
        return binary(run, "*", term(node.this, clause), Const(-1), site)
    if isinstance(node, exp.Not):
        return invert(block(node.this, clause))
    if isinstance(node, exp.Interval):
        return _duration(f"{node.name} {node.text('unit')}")
    if type(node) in OPERATORS or type(node) in RELATIONS:
        left, right = term(node.this, clause), term(node.expression, clause)
        if type(node) in RELATIONS:
            return compare(run, RELATIONS[type(node)], left, right, site)
        return binary(run, OPERATORS[type(node)], left, right, site)
    if isinstance(node, exp.Case | exp.If):
        result = term(node.args.get("default") or node.args.get("false"), clause)
        for arm in reversed(node.args.get("ifs") or [node]):
            result = choose(run, block(arm.this, clause), term(arm.args.get("true"), clause), result, site)
        return result
    if isinstance(node, exp.AggFunc | exp.Filter):
        return _aggregate(node, clause)
    return _function(node, clause)


def block(node: exp.Expr | None, clause: Clause) -> Data:
    return as_data(term(node, clause))


def _function(node: exp.Expr, clause: Clause) -> Value:
    values = [term(each, clause) for each in node.iter_expressions()]
    parts = [as_data(each) for each in values if not isinstance(each, Const)]
    dates = [each for each in parts if isinstance(each.kind, Clock)]
    first = as_data(values[0]) if values else UNKNOWN
    if isinstance(node, exp.Is):
        return clause.by("isna", first)
    if isinstance(node, exp.In):
        return clause.by("isin", first, Seq.of(values[1:]))
    if isinstance(node, exp.Between):
        return clause.by("between", first, *values[1:])
    if len(dates) == 1:
        return _of_dates(node, dates[0], values, clause)
    if isinstance(node, exp.Cast | exp.Date) and values:
        return values[0]
    if isinstance(node, exp.Coalesce):
        return combine(parts, first.kind)
    return clause.by(AS_METHODS[type(node)], first) if type(node) in AS_METHODS else combine(parts)


def _duration(written: str) -> Data:
    found = _SPAN.match(written.lower())
    days = Lin(int(found[1]) * DAYS.get(found[2], 1)) if found else Lin.symbol("$wait")
    return Data(lin=days, name=Form.DURATION)


def _of_dates(node: exp.Expr, dates: Data, values: list[Value], clause: Clause) -> Value:
    """Dates that are moved, cut down to their period, or only written another way."""
    call = clause.call
    words = " ".join((node.key, node.name if isinstance(node, exp.Anonymous) else "", node.text("unit"))).lower()
    spans = [_duration(text(each)) for each in values if re.match(r"[+-]\d+ \w", text(each))]
    spans += [each for each in values if isinstance(each, Data) and each.name == Form.DURATION]
    if "bin" in words or "bucket" in words or "trunc" in words:
        is_a_day = "day" in words or any(each.lin == ONE for each in spans if "day" in node.sql().lower())
        return clause.by("to_period", dates, Const("D" if is_a_day else node.text("unit") or Period.SOME))
    for span in spans:
        dates = as_data(binary(call.run, "-" if "sub" in words else "+", dates, span, call.site))
    if pattern := next((text(each) for each in values if "%" in text(each)), ""):
        return clause.by("strftime", dates, Const(pattern))
    if isinstance(node, exp.Substring | exp.Left):
        length = constant(values[-1])
        return clause.by("to_period", dates, Const("D" if length == 10 else Period.MONTH))
    unit = node.name.lower() if isinstance(node, exp.Extract) else node.key
    if unit in ("year", *CYCLES.split()):
        return part(dates, unit)
    is_a_day = isinstance(node, exp.Date) or (isinstance(node, exp.Cast) and node.is_type("date"))
    return part(dates, "date") if is_a_day and not spans else dates


def aggregated(node: exp.Expr, clause: Clause) -> tuple[str, Data]:
    """An aggregate's name as a method, and the values that go into it."""
    while isinstance(node, WRAPPERS):
        node = node.this
    if isinstance(node, exp.Filter):
        how, data = aggregated(node.this, clause)
        kept = block(node.expression.this, clause)
        return how, choose(clause.call.run, kept, data, Const(math.nan), clause.call.site)
    how = AGGREGATES.get(node.key, "std")
    parts = [block(each, clause) for each in node.iter_expressions()]
    data = parts[0] if parts and how != "std" else combine(parts)
    return how, data if data.rows is not None or data.reads else data.but(rows=clause.rows)


def _aggregate(node: exp.Expr, clause: Clause) -> Data:
    how, data = aggregated(node, clause)
    if clause.group is not None:
        return collapse(clause.call.run, clause.group, data, how, clause.call)
    return clause.by(how, data) if data.rows is None or how not in ("first", "last") else clause.by("max", data)

"""Following statements: where their rows come from, and how they are picked, grouped and put in order."""

from __future__ import annotations

import logging
from contextlib import suppress
from functools import lru_cache

import sqlglot
from sqlglot import exp

from holdwater.servers.code.analyser.domain.columns import named, role_of, table
from holdwater.servers.code.analyser.domain.flow import column, combine, text
from holdwater.servers.code.analyser.domain.kinds import Clock, Price, Span
from holdwater.servers.code.analyser.domain.run import Call
from holdwater.servers.code.analyser.domain.timing import Group, Rows
from holdwater.servers.code.analyser.domain.values import UNKNOWN, Const, Data, Frame, Scope, Seq, Trait, Value, Via
from holdwater.servers.code.analyser.libraries.frames import as_frame
from holdwater.servers.code.analyser.libraries.grouping import collapse, grouped, scoped
from holdwater.servers.code.analyser.libraries.joining import end_to_end, side_by_side
from holdwater.servers.code.analyser.libraries.loading import stored_table
from holdwater.servers.code.analyser.libraries.python import as_table
from holdwater.servers.code.analyser.libraries.registry import METHODS
from holdwater.servers.code.analyser.libraries.rows import sort_values
from holdwater.servers.code.analyser.libraries.sql.joins import Bound, bounds_on, conjuncts, mentions, placed
from holdwater.servers.code.analyser.libraries.sql.terms import Clause, block, column_in, term
from holdwater.servers.code.analyser.libraries.sql.windows import over
from holdwater.servers.code.analyser.operations.iteration import Iterated
from holdwater.servers.code.analyser.operations.selecting import rows_by

DIALECTS = ("duckdb", "sqlite", "postgres", "mysql", "tsql")
logging.getLogger("sqlglot").setLevel(logging.ERROR)


@lru_cache(maxsize=512)
def _parsed(query: str) -> list[exp.Expr] | None:
    for dialect in DIALECTS:
        with suppress(sqlglot.errors.SqlglotError, RecursionError, ValueError):
            return [each for each in sqlglot.parse(query, read=dialect) if each is not None]
    return None


def follow(call: Call, query: str, given: dict[str, Value]) -> Frame | None:
    """The rows that the last statement gives, or None if it cannot be read."""
    statements = _parsed(query)
    if statements is None:
        return None
    result, clause = Frame({}, None, None), Clause(call, given, _select, over)
    for statement in statements:
        if isinstance(statement, exp.Query):
            result = _select(statement, clause)
        elif isinstance(statement, exp.Create | exp.Insert) and isinstance(statement.expression, exp.Query):
            target = statement.this.find(exp.Table)
            call.run.saved[target.name.lower()] = _select(statement.expression, clause)
        elif isinstance(statement, exp.Command) or statement.find(exp.Window):
            return None
    return result


def _source(node: exp.Expr, clause: Clause) -> Frame:
    call = clause.call
    if not isinstance(node, exp.Table):
        return _select(node.this if isinstance(node, exp.Lateral) else node, clause)
    written = node.this if isinstance(node.this, exp.Identifier) else node.find(exp.Literal, exp.Column)
    name = written.name if written else ""
    if name.lower() in clause.views:
        return clause.views[name.lower()]
    scope: Scope | None = call.run.scope
    while scope is not None and name not in scope.names:
        scope = scope.parent
    # DuckDB reads a variable's frame as it does a table.
    variable = scope.names[name] if scope and call.run.source.mentions("duckdb") else None
    variable = variable.data if isinstance(variable, Iterated) else variable  # an earlier query's relation
    if isinstance(variable, Frame) and name.lower() not in call.run.saved:
        return variable
    return as_frame(as_table(call, stored_table(call, text(clause.given.get(name)) or name)))


def _select(node: exp.Expr, outer: Clause) -> Frame:
    clause = outer.inner()
    for view in node.ctes if isinstance(node, exp.Query) else ():
        clause.views[view.alias.lower()] = _select(view.this, clause)
    if isinstance(node, exp.Subquery):
        return _select(node.this, clause)
    if isinstance(node, exp.SetOperation):
        parts: list[Value] = [_select(each, clause) for each in (node.this, node.expression)]
        return as_frame(as_table(clause.call, end_to_end(clause.call, parts)))
    if not isinstance(node, exp.Select):
        return Frame({}, combine([block(each, outer) for each in node.find_all(exp.Column)]), outer.rows)
    clause.windows = {each.name.lower(): each for each in node.args.get("windows") or ()}
    tests = _from(node, clause)
    around = _aliases_around(clause)
    linking = [test for test in tests if mentions(test, around)]
    _keep([test for test in tests if test not in linking], clause)
    is_of_each_row = bool(linking) and _correlate(linking, clause)
    result = _computed(node, clause)
    if is_of_each_row:
        return Frame(result.cols, result.rest, _outer_rows(clause))
    clause.tables, clause.group = {"": result}, None
    _keep([each for each in conjuncts(node.args.get("qualify")) if not each.find(exp.AggFunc)], clause)
    return _ordered(node, clause.tables[""], clause)


def _aliases_around(clause: Clause) -> set[str]:
    found, outer = set[str](), clause.outer
    while outer is not None:
        found, outer = found | outer.tables.keys(), outer.outer
    return found - clause.tables.keys() - {""}


def _outer_rows(clause: Clause) -> Rows | None:
    return clause.outer.rows or _outer_rows(clause.outer) if clause.outer else None


def _from(node: exp.Select, clause: Clause) -> list[exp.Expr]:
    """Bring each table onto the rows of the first. Gives the tests that are left to pick rows by."""
    tests = conjuncts(node.args.get("where"))
    if source := node.args.get("from_"):
        clause.tables[source.this.alias_or_name.lower()] = _source(source.this, clause)
    for joined in node.args.get("joins") or ():
        alias, earlier, rows = joined.this.alias_or_name.lower(), dict(clause.tables), clause.rows
        other = clause.tables[alias] = _source(joined.this, clause)
        linking = [test for test in tests if mentions(test, [alias]) and mentions(test, earlier)]
        tests = [test for test in tests if test not in linking]
        bounds = bounds_on([alias], conjuncts(joined.args.get("on")) + linking, clause)
        for key in joined.args.get("using") or ():
            if isinstance((theirs := column_in(other, key.name)).kind, Clock):
                bounds.append(Bound(theirs, "==", theirs))
        clause.tables[alias] = placed(other, bounds, rows, clause.call)
    return tests


def _keep(tests: list[exp.Expr], clause: Clause) -> None:
    call = clause.call
    for test in tests:
        mask = block(test, clause)
        if mask.rows is not None and (mask.reads or isinstance(mask.kind, Span)):
            for alias, frame in clause.tables.items():
                clause.tables[alias] = as_frame(as_table(call, rows_by(call.run, frame, mask, call.site, Via.BRACKETS)))


def _correlate(tests: list[exp.Expr], clause: Clause) -> bool:
    """A subquery that is bounded by the outer row's date gives one figure for each such row."""
    bounds, rows = bounds_on(list(clause.tables), tests, clause), _outer_rows(clause)
    for alias, frame in clause.tables.items() if bounds else ():
        clause.tables[alias] = as_frame(scoped(placed(frame, bounds, rows, clause.call), Group.DATE))
    return bool(bounds)


def _computed(node: exp.Select, clause: Clause) -> Frame:
    keys: dict[exp.Expr, Data] = {}
    if by := node.args.get("group"):
        plain = [each.unalias() for each in node.expressions if not each.find(exp.AggFunc)]
        listed = {each.alias.lower(): each.unalias() for each in node.expressions if each.unalias() in plain}
        listed |= {str(place): each.unalias() for place, each in enumerate(node.expressions, 1)}
        written = [listed.get(each.sql().lower(), each) for each in by.expressions] or plain
        keys = {each: block(each, clause) for each in written}
        clause.group = grouped(Data(rows=clause.rows), list(keys.values()), clause.call.site)
    made = Frame({}, None, clause.rows)
    for place, each in enumerate(node.expressions):
        if each.is_star and not isinstance(each, exp.Subquery):
            _all_columns(each, made, clause)
            continue
        data = block(each, clause)
        made.cols[each.output_name or f"{{{place}}}"] = clause.computed[each.output_name.lower()] = data
    is_summary = any(
        not each.find_ancestor(exp.Window) and each.parent_select is node for each in node.find_all(exp.AggFunc)
    )
    if clause.group is not None:
        made.rows = collapse(clause.call.run, clause.group, Data(rows=clause.rows), "last", clause.call).rows
    elif is_summary:
        made.rows = None
    made.cols = {name: _as_stored(name, data, made.rows, clause.call) for name, data in made.cols.items()}
    return made


def _as_stored(name: str, data: Data, rows: Rows | None, call: Call) -> Data:
    """A stored column that is renamed `close` or `date` is one."""
    if data.name and _is_of_no_kind(data) and role_of(name) and data.rows is rows:
        return named(data, name)
    if any(read.leads for read in data.reads):
        call.run.outcome_names.add(name)
    return data


def _is_of_no_kind(data: Data) -> bool:
    return (
        data.kind == Price() and role_of(data.name.rpartition(".")[2]) is None and not any(r.cause for r in data.reads)
    )


def _all_columns(star: exp.Expr, made: Frame, clause: Clause) -> None:
    left_out = {each.name.lower() for mark in star.find_all(exp.Star) for each in mark.args.get("except_") or ()}
    for alias, frame in clause.tables.items():
        if star.text("table").lower() in ("", alias):
            kept = Frame({k: v for k, v in frame.cols.items() if k.lower() not in left_out}, frame.rest, frame.rows)
            both = side_by_side(clause.call, made, kept) if made.cols or made.rest else kept
            made.cols, made.rest = both.cols, both.rest


def _ordered(node: exp.Select, frame: Frame, clause: Clause) -> Frame:
    call, table = clause.call, frame
    if order := node.args.get("order"):
        names = dict(enumerate(frame.cols, 1))
        keys = [
            column(frame, names.get(int(each.this.name), "")) if each.this.is_int else _sort_key(each.this, frame)
            for each in order.expressions
        ]
        ascending = Seq.of(Const(not each.args.get("desc")) for each in order.expressions)
        if frame.rows is not None:
            keys = [key.but(rows=frame.rows).unflagged(Trait.OPAQUE) for key in keys]
            sorting = call.like("sort_values", [Seq.of(keys)], {"ascending": ascending})
            table = as_frame(as_table(call, sort_values(frame, sorting)))
    if (limit := node.args.get("limit")) and limit.expression and table.rows is not None:
        count = term(limit.expression, clause)
        return as_frame(as_table(call, METHODS["head"](table, call.like("head", [count], {}))))
    return table


def _sort_key(key: exp.Expr, frame: Frame) -> Data:
    """Rows may be sorted by a column that is not selected."""
    names = [each.name for each in key.find_all(exp.Column)]
    known = frame if any(name.lower() in map(str.lower, frame.cols) for name in names) else table("", Rows())
    return column_in(known, names[0]) if names else UNKNOWN

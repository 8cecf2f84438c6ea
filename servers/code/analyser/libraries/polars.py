"""polars. An expression is kept as a function of the frame, and resolved where it is used."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from holdwater.servers.code.analyser.domain.flow import (
    as_data,
    column,
    combine,
    key_of,
    map_columns,
    names_in,
    text,
    unstacked,
)
from holdwater.servers.code.analyser.domain.hazards import Hazard
from holdwater.servers.code.analyser.domain.kinds import Clock, Unit
from holdwater.servers.code.analyser.domain.run import Call, Run
from holdwater.servers.code.analyser.domain.timing import OPEN, Group, Site
from holdwater.servers.code.analyser.domain.values import NONE, UNKNOWN, Const, Data, Frame, Handle, Seq, Value, Via
from holdwater.servers.code.analyser.libraries import grouping
from holdwater.servers.code.analyser.libraries.frames import as_frame
from holdwater.servers.code.analyser.libraries.grouping import Aggregation, By
from holdwater.servers.code.analyser.libraries.registry import (
    METHODS,
    MethodRule,
    Table,
    function,
    handle,
    handle_attribute,
    method,
    package,
    short_name,
)
from holdwater.servers.code.analyser.libraries.rows import sort_values
from holdwater.servers.code.analyser.libraries.unknown import unfollowed, unknown_method, unlisted
from holdwater.servers.code.analyser.operations import motion
from holdwater.servers.code.analyser.operations.comparing import choose
from holdwater.servers.code.analyser.operations.selecting import rows_by
from holdwater.servers.code.analyser.operations.storing import set_column
from holdwater.shared.i18n import say

ROW_BY_ROW = ("struct", "concat_list", "concat_str", "format", "fold", "arctan2", "rolling_corr", "rolling_cov")
ORDERED = ("shift", "diff", "pct_change", "rolling", "ewm", "cum_", "forward_fill", "backward_fill", "interpolate")
Resolver = Callable[[Frame], Value]


@dataclass(eq=False)
class Expression(Handle):
    resolve: Resolver
    name: str
    arms: list[tuple[list[Value], Value]] = field(default_factory=list)  # of a `when`: its tests and their values
    test: list[Value] = field(default_factory=list)  # the test that waits for its `then`
    is_ordered: bool = False  # it goes along rows, so the groups that it is taken over are not dates


def is_expression(value: Value) -> bool:
    return isinstance(value, Expression)


def _flat(values: Sequence[Value]) -> list[Value]:
    return [item for value in values for item in (value.items if isinstance(value, Seq) else (value,))]


def has_expressions(call: Call) -> bool:
    return call.name in FRAME_METHODS and has_any_expression(call)


def has_any_expression(call: Call) -> bool:
    return any(map(is_expression, _flat([*call.args, *call.kwargs.values()])))


def evaluated_in_groups(table: Table, call: Call) -> Frame:
    """The call's expressions, where each sees only the rows of one window."""
    inside = as_frame(grouping.scoped(table, Group.DATE))
    return Frame(_outputs(inside, call, call.args), None, table.rows)


def resolve(value: Value, frame: Frame, *, names: bool = False) -> Value:
    """With `names`, a bare string stands for a column."""
    if isinstance(value, Expression):
        return value.resolve(frame)
    return column(frame, text(value)) if names and text(value) else value


def _name_of(values: Sequence[Value]) -> str:
    return next((value.name for value in values if isinstance(value, Expression)), "literal")


def deferred(operation: Callable[..., Value], values: Sequence[Value]) -> Expression:
    made = Expression(lambda frame: operation(*(resolve(value, frame) for value in values)), _name_of(values))
    made.is_ordered = any(isinstance(value, Expression) and value.is_ordered for value in values)
    return made


@function("polars", "col all exclude")
def _col(call: Call) -> Value:
    names = names_in(Seq.of(_flat(call.args))) or []
    if short_name(call) != "col":
        return Expression(lambda f: Frame({k: v for k, v in f.cols.items() if k not in names}, f.rest, f.rows), "*")
    if len(names) == 1 and names[0].startswith("^") and names[0].endswith("$"):
        return Expression(
            lambda frame: METHODS["filter"](frame, call.like("filter", [], {"regex": Const(names[0])})), "*"
        )
    if len(names) == 1:
        return Expression(lambda frame: column(frame, names[0]), names[0])
    return Expression(lambda frame: Frame({name: column(frame, name) for name in names}, None, frame.rows), "*")


@function("polars", "numeric float")
def _selector(call: Call) -> Value:
    return Expression(lambda frame: Frame(dict(frame.cols), frame.rest, frame.rows), "*")


@function("polars", "starts_with ends_with contains matches by_name")
def _by_name(call: Call) -> Value:
    shape = {"starts_with": "^{}", "ends_with": "{}$", "by_name": "^{}$"}.get(short_name(call), "{}")
    names = names_in(Seq.of(_flat(call.args))) or []
    pattern = "|".join(name if short_name(call) == "matches" else shape.format(re.escape(name)) for name in names)
    return Expression(lambda frame: METHODS["filter"](frame, call.like("filter", [], {"regex": Const(pattern)})), "*")


@function("polars", "lit")
def _lit(call: Call) -> Value:
    return Expression(lambda frame: call.arg(0) or NONE, "literal")


@function("polars", "len count int_range")
def _len(call: Call) -> Value:
    kind = Clock(Unit.CYCLE) if short_name(call) == "int_range" else None
    return Expression(lambda frame: Data(rows=frame.rows, kind=kind), "len")


@function("polars", "when")
def _when(call: Call) -> Value:
    return _branching(call, [], call.args)


def _branching(
    call: Call, arms: list[tuple[list[Value], Value]], test: list[Value], otherwise: Value = NONE
) -> Expression:
    def resolver(frame: Frame) -> Value:
        result = resolve(otherwise, frame, names=True) if otherwise is not NONE else Const(float("nan"))
        for tests, value in reversed(arms):
            held = [as_data(resolve(each, frame, names=True)) for each in tests]
            result = choose(
                call.run,
                held[0] if len(held) == 1 else combine(held),
                resolve(value, frame, names=True),
                result,
                call.site,
            )
        return result

    return Expression(resolver, _name_of([value for _, value in arms]), arms=arms, test=test)


@package("polars")
def _function(call: Call) -> Value:
    name = short_name(call)

    def resolver(frame: Frame) -> Value:
        parts = [as_data(resolve(value, frame, names=True)) for value in _flat(call.args)]
        if name in METHODS and parts:
            return METHODS[name](parts[0], call.like(name, list(parts[1:])))
        return combine(parts) if name in ROW_BY_ROW or name.endswith("_horizontal") else unlisted(call, *parts)

    return Expression(resolver, text(call.arg(0)) or _name_of(call.args))


@handle_attribute(Expression)
def _namespace(run: Run, inner: Expression, name: str, site: Site) -> Value | None:
    return inner if name in ("dt", "str", "name", "list", "struct") else None


@handle(Expression)
def _expression_method(inner: Expression, call: Call) -> Value:
    name = call.name
    if name in ("alias", "suffix", "prefix"):
        given = str(key_of(call.arg(0) or UNKNOWN))
        renamed = {"alias": given, "suffix": inner.name + given, "prefix": given + inner.name}[name]
        return Expression(inner.resolve, renamed, is_ordered=inner.is_ordered)
    if name == "when":
        return _branching(call, inner.arms, call.args)
    if name == "then":
        return _branching(call, [*inner.arms, (inner.test, call.arg(0) or NONE)], [])
    if name == "otherwise":
        return _branching(call, inner.arms, [], call.arg(0) or NONE)

    def over(frame: Frame) -> Value:
        keys = [as_data(resolve(value, frame, names=True)) for value in _flat(call.args)]
        group = grouping.grouped(frame, keys, call.site)
        scope = None if group.by == By.UNKNOWN and inner.is_ordered else grouping.scope_for(group)
        inside = grouping.scoped(unstacked(frame), scope)
        assert isinstance(inside, Frame)
        return grouping.restored(resolve(inner, inside), frame.rows)

    def applied(frame: Frame) -> Value:
        receiver = resolve(inner, frame)
        table = receiver if isinstance(receiver, Frame) else as_data(receiver)
        args = [] if name in ("std", "var", "entropy") else [resolve(value, frame) for value in call.args]  # no axis
        given = call.like(name, args, {key: resolve(value, frame) for key, value in call.kwargs.items()})
        rows = table.rows
        if name in ("first", "last") and rows is not None and rows.scope:
            first = name == "first"
            return map_columns(
                table, lambda d: motion.slow(d, rows, name) if first else motion.reduce(call.run, d, name, call.site)
            )
        if name == "dot":
            return motion.reduce(call.run, combine([as_data(table), *given.operands()]), "sum", call.site)
        if name == "filter":
            return choose(call.run, given.data(0), table, NONE, call.site)
        if name in ("peak_max", "peak_min"):
            return motion.reach(
                as_data(table),
                call.run.size(None),
                call.cause(Hazard.TWO_SIDED, say("A peak is marked before the next bar confirms it")),
            )
        if name in METHODS:
            return METHODS[name](table, given)
        return unfollowed(given, unknown_method(name), as_data(table))

    is_ordered = name != "over" and (inner.is_ordered or name.startswith(ORDERED))
    return Expression(over if name == "over" else applied, inner.name, is_ordered=is_ordered)


def _outputs(frame: Frame, call: Call, values: Sequence[Value]) -> dict[str, Data]:
    made: dict[str, Data] = {}
    named = [(text(value) or _name_of([value]), value) for value in _flat(values)] + list(call.kwargs.items())
    for name, value in named:
        result = resolve(value, frame, names=True)
        if isinstance(result, Frame):
            suffix = name.replace("*", "") if "*" in name else ""
            made |= {each + suffix: column(result, each) for each in result.cols}
        else:
            made[name] = as_data(result)
    return made


@method("with_columns select")
def _with_columns(table: Table, call: Call) -> Value:
    source = as_frame(table)
    made = _outputs(source, call, call.args)
    if call.name == "select" and made and all(data.rows is None for data in made.values()):
        return Frame(made, None, None)
    frame = as_frame(source) if call.name == "with_columns" else Frame({}, None, source.rows)
    for name, data in made.items():
        set_column(call.run, frame, name, data, call.site)
    return frame


def _filter(table: Table, call: Call) -> Value:
    result: Value = table
    for test in _flat(call.args):
        if isinstance(result, Frame):
            result = rows_by(call.run, result, resolve(test, result), call.site, Via.BRACKETS)
    return result


def _by_expressions(name: str) -> MethodRule:
    def rule(table: Table, call: Call) -> Value:
        keys = [resolve(value, as_frame(table)) for value in _flat(call.args)]
        return METHODS[name](table, call.like(name, [Seq.of(keys)]))

    return rule


def _sort(table: Table, call: Call) -> Value:
    if isinstance(table, Frame) and (call.args or "by" in call.kwargs):
        keys = _flat(call.args) or _flat([call.kwargs["by"]])
        return sort_values(table, call.like("sort_values", [Seq.of(resolve(key, table) for key in keys)]))
    return SORT_VALUES_OF_ARRAY(table, call)


@handle(Aggregation)
def _aggregate(aggregation: Aggregation, call: Call) -> Value:
    group, table, values = aggregation.group, aggregation.group.data, call.args
    source = as_frame(table)
    inside = source if group.by == By.SERIES else grouping.scoped(source, Group.DATE)
    assert isinstance(inside, Frame)
    cols = {}
    for name, data in _outputs(inside, call, values).items():
        opening = all(read.phase == OPEN for read in data.reads)
        cols[name] = grouping.collapse(call.run, group, data, "first" if opening else "last", call)
    return Frame(cols, None, next((data.rows for data in cols.values() if data.rows), None)) if cols else table


SORT_VALUES_OF_ARRAY = METHODS["sort"]
METHODS["sort"] = _sort
FRAME_METHODS: dict[str, MethodRule] = {"filter": _filter, "group_by": _by_expressions("group_by")}

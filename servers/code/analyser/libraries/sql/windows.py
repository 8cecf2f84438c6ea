"""Window functions: how far the frame of `OVER (...)` reaches."""

from __future__ import annotations

from sqlglot import exp

from holdwater.servers.code.analyser.domain.columns import role_of
from holdwater.servers.code.analyser.domain.flow import as_data, combine
from holdwater.servers.code.analyser.domain.hazards import Hazard
from holdwater.servers.code.analyser.domain.kinds import ENTITY, Clock, Price, Unit
from holdwater.servers.code.analyser.domain.linear import ZERO, Lin
from holdwater.servers.code.analyser.domain.timing import Group
from holdwater.servers.code.analyser.domain.values import Data, Trait
from holdwater.servers.code.analyser.libraries.grouping import By, Grouped, broadcast, grouped, scope_for, scoped
from holdwater.servers.code.analyser.libraries.sql.terms import WRAPPERS, Clause, aggregated, block, term
from holdwater.servers.code.analyser.operations import motion
from holdwater.shared.i18n import say

RANKS = (exp.RowNumber, exp.Rank, exp.DenseRank, exp.PercentRank, exp.CumeDist, exp.Ntile)


def over(node: exp.Window, clause: Clause) -> Data:
    named = clause.windows.get(node.text("alias").lower())
    settings = (named.args if named else {}) | {key: value for key, value in node.args.items() if value}
    call, function = clause.call, node.this
    while isinstance(function, WRAPPERS):
        function = function.this
    keys = [block(each, clause) for each in settings.get("partition_by") or ()]
    ordering = settings["order"].expressions if settings.get("order") else []
    order = [(block(each, clause), bool(each.args.get("desc"))) for each in ordering]
    order = [(key, is_descending) for key, is_descending in order if key.kind != ENTITY]
    if isinstance(function, exp.Lag | exp.Lead):
        how, data = "shift", block(function.this, clause)
    else:
        how, data = aggregated(function, clause)
    rows = data.rows
    if rows is None:
        return data
    # The window has its own order, whatever that of the rows.
    data = data.but(rows=rows._replace(backwards=False)).unflagged(Trait.INTERLEAVED)
    group = grouped(data, keys or [Data(kind=ENTITY)], call.site)
    if group.by == By.UNKNOWN and order:
        group.by = By.SERIES
    by_time = bool(order) and (isinstance(order[0][0].kind, Clock) or _is_unnamed(order[0][0]))
    if isinstance(function, RANKS) and (by_time or not order):
        return Data((), rows, Clock(Unit.CYCLE) if order and order[0][1] else Clock())
    if isinstance(function, RANKS):
        inside = scoped(combine([key for key, _ in order]), scope_for(group))
        return clause.by("rank", inside).but(rows=rows)
    if how == "shift" and (by_time or not order):
        bars = call.run.lag(term(function.args["offset"], clause) if function.args.get("offset") else None)
        is_ahead = isinstance(function, exp.Lead) != (by_time and order[0][1])
        inside = scoped(data, Group.DATE) if group.by == By.DATE else data
        return clause.by("shift", inside, Data(lin=-bars if is_ahead else bars)).but(rows=rows)
    if not by_time or group.by == By.DATE:
        return _of_the_partition(group, data, how, clause).but(rows=rows)
    return _framed(group, data, how, _frame(settings.get("spec"), clause), order[0][1], clause).but(rows=rows)


def _is_unnamed(key: Data) -> bool:
    """A stored column of no known kind, by which a window is ordered, holds dates."""
    return bool(key.name) and role_of(key.name.rpartition(".")[2]) is None and key.kind == Price()


def _frame(spec: exp.WindowSpec | None, clause: Clause) -> tuple[Lin | None, Lin | None]:
    """The first and last row, counted from the current one in the window's order. None is unbounded."""

    def bound(edge: str) -> Lin | None:
        written = spec.args.get(edge) if spec else None
        if not isinstance(written, exp.Expr):
            return None if str(written).upper() == "UNBOUNDED" or (edge == "start" and not spec) else ZERO
        size = clause.call.run.size(term(written, clause))
        return size if spec and spec.text(edge + "_side").upper() == "FOLLOWING" else -size

    return bound("start"), bound("end")


def _of_the_partition(group: Grouped, data: Data, how: str, clause: Clause) -> Data:
    how = "max" if how == "shift" else how
    return as_data(broadcast(group, data, how, clause.call.like(how, [], {})))


def _framed(
    group: Grouped, data: Data, how: str, frame: tuple[Lin | None, Lin | None], is_descending: bool, clause: Clause
) -> Data:
    call, (first, last) = clause.call, frame
    if is_descending:
        first, last = last and -last, first and -first
        how = {"first": "last", "last": "first"}.get(how, how)
    if how == "first" and first is None:
        return _of_the_partition(group, data, how, clause)
    last = first if how == "first" else last
    if last is None:
        return _of_the_partition(group, data, how, clause)
    if how in ("first", "last"):
        return motion.shift(data, -last, call.site)
    size = None if first is None else last - first + 1
    if how == "sum" and size is None and last == ZERO:
        return clause.by("cumsum", data)
    trailing = motion.window(call.run, data, size, call.site, sums=how == "sum")
    is_two_sided = first is None or first.sign() == -1
    if last.sign() == 1 and is_two_sided:
        words = say("This window's frame reads {bars}", bars=motion.bars(last))
        return motion.reach(data, last, call.cause(Hazard.TWO_SIDED, words))
    return motion.shift(trailing, -last, call.site)

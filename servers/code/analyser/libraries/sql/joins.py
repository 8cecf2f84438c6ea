"""Which rows of another table a join, or a subquery that names the outer row, finds."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

from sqlglot import exp

from holdwater.servers.code.analyser.domain.flow import map_columns, move, with_rows
from holdwater.servers.code.analyser.domain.hazards import Hazard, Tag
from holdwater.servers.code.analyser.domain.kinds import Clock, Label, Unit
from holdwater.servers.code.analyser.domain.linear import GAP, ZERO, earlier_of
from holdwater.servers.code.analyser.domain.run import Call
from holdwater.servers.code.analyser.domain.timing import Period, Rows
from holdwater.servers.code.analyser.domain.values import Data, Frame
from holdwater.servers.code.analyser.libraries.registry import Table
from holdwater.servers.code.analyser.libraries.sql.terms import RELATIONS, Clause, block
from holdwater.servers.code.analyser.libraries.stamping import stamped
from holdwater.servers.code.analyser.operations.arithmetic import PUBLICATION_DAYS
from holdwater.servers.code.analyser.operations.comparing import MIRRORED
from holdwater.servers.code.analyser.operations.storing import onto
from holdwater.shared.i18n import say


def conjuncts(test: exp.Expr | None) -> list[exp.Expr]:
    if isinstance(test, exp.Paren | exp.Where | exp.Having | exp.Qualify):
        return conjuncts(test.this)
    if isinstance(test, exp.Between):
        low, high = test.args["low"].copy(), test.args["high"].copy()
        return [exp.GTE(this=test.this.copy(), expression=low), exp.LTE(this=test.this.copy(), expression=high)]
    return [*conjuncts(test.this), *conjuncts(test.expression)] if isinstance(test, exp.And) else [test] if test else []


def mentions(node: exp.Expr, aliases: Iterable[str]) -> bool:
    return not {each.table.lower() for each in node.find_all(exp.Column)}.isdisjoint(aliases)


class Bound(NamedTuple):
    """The other table's dates, in some relation to this one's."""

    theirs: Data
    relation: str
    ours: Data


def bounds_on(aliases: Iterable[str], tests: list[exp.Expr], clause: Clause) -> list[Bound]:
    found = []
    for test in tests:
        if (relation := RELATIONS.get(type(test))) is None:
            continue
        theirs, ours = test.this, test.expression
        if mentions(ours, aliases):
            theirs, ours, relation = ours, theirs, MIRRORED[relation]
        if mentions(theirs, aliases) or not mentions(ours, aliases):
            bound = Bound(block(theirs, clause), relation, block(ours, clause))
            if all(isinstance(side.kind, Clock) and side.rows is not None for side in (bound.theirs, bound.ours)):
                found.append(bound)
    return found


def placed(other: Frame, bounds: list[Bound], rows: Rows | None, call: Call) -> Frame:
    """The other table, as each of `rows` finds it."""
    if rows is None or other.rows is None:
        return other
    upper = [each for each in bounds if each.relation in ("==", "<", "<=")]
    ahead = GAP if bounds else ZERO
    table: Table = other
    for theirs, relation, ours in upper:
        assert isinstance(theirs.kind, Clock) and isinstance(ours.kind, Clock)
        distance = theirs.kind.lag - ours.kind.lag - (relation == "<")
        ahead = distance if ahead == GAP else earlier_of(ahead, distance)
        if theirs.kind.unit == Unit.REPORT or theirs.kind.period == Period.ENDING:
            table = stamped(table, theirs.kind, call.site)
    own = table.rows
    assert own is not None
    is_published = own.early is not None and own.early.hazard == Hazard.UNPUBLISHED
    days = PUBLICATION_DAYS[Period.RELEASE if own.early and own.early.tag == Tag.RELEASE else Period.FILING]
    if own.early and (-ahead).exceeds(days - 1 if is_published else 0):
        table = with_rows(table, own._replace(early=None))
    cause = call.cause(Hazard.FORWARD_JOIN, say("The join takes rows from after each date"))

    def found(data: Data) -> Data:
        if isinstance(data.kind, Clock | Label):
            return data
        data = move(data, ahead, cause if ahead.sign() == 1 else None) if not is_published else data
        return onto(call.run, data, rows, call.site)

    moved = map_columns(table, found)
    assert isinstance(moved, Frame)
    return Frame(moved.cols, moved.rest, rows, moved.flags)

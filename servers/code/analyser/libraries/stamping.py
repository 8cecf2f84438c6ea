"""Tables that are given other dates than their own."""

from __future__ import annotations

from holdwater.servers.code.analyser.domain.flow import as_data, map_columns, move, with_rows
from holdwater.servers.code.analyser.domain.hazards import Hazard
from holdwater.servers.code.analyser.domain.kinds import Clock, Unit
from holdwater.servers.code.analyser.domain.linear import ZERO, Lin
from holdwater.servers.code.analyser.domain.run import Run
from holdwater.servers.code.analyser.domain.timing import Cause, Period, Site
from holdwater.servers.code.analyser.domain.values import Trait, Value
from holdwater.servers.code.analyser.libraries.registry import Table
from holdwater.servers.code.analyser.operations.faces import rounded_to
from holdwater.servers.code.analyser.operations.storing import keyed, onto
from holdwater.shared.i18n import say


def reindexed(run: Run, table: Table, index: Value, site: Site) -> Table:
    """`table.index = index`."""
    labels, rows = as_data(index), table.rows
    if rows is None or not isinstance(labels.kind, Clock):
        return table
    if labels.rows is not None and (rows.floating or table.flags & Trait.ARRAY or labels.rows.lo != rows.lo):
        target = labels.rows
        return map_columns(
            table, lambda d: onto(run, d, target, site, by_position=True).but(rows=target).unflagged(Trait.ARRAY)
        )
    return indexed(table, labels.kind, site)


def indexed(table: Table, clock: Clock, site: Site) -> Table:
    """Periods that become the index are later matched with other tables' stamps, as if they were stamps too."""
    if clock.unit == Unit.PERIOD and clock.lag.sign() != -1:
        clock = clock._replace(face=clock.face or rounded_to(clock.period))
    return stamped(table, clock, site)


def stamped(table: Table, clock: Clock, site: Site) -> Table:
    """The table, keyed by dates that may have been moved from its own."""
    if table.rows is None:
        return table
    rows = table.rows._replace(zero=None, face=clock.face or table.rows.face)
    if clock.unit == Unit.STAMP and clock.lag != ZERO and not rows.early and clock.period != Period.ENDING:
        cause = Cause(Hazard.FORWARD_JOIN, site, say("Rows are given earlier dates than their own"))
        return map_columns(table, lambda data: data if isinstance(data.kind, Clock) else move(data, clock.lag, cause))
    is_relabelled = rows.early and rows.grain == Period.DAY and clock.lag == Lin(-1)
    if is_relabelled or (clock.steps > 0 and clock.lag.sign() == -1):  # It ended with the bar before its new label.
        table = map_columns(table, lambda data: data if isinstance(data.kind, Clock) else move(data, clock.lag))
    return with_rows(table, keyed(rows, clock, site))

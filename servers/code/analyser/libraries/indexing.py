"""Subscripts of a table, with what a running loop or an unknown setting adds to them."""

from __future__ import annotations

from holdwater.servers.code.analyser.domain.flow import depend
from holdwater.servers.code.analyser.domain.run import Run
from holdwater.servers.code.analyser.domain.timing import Site, not_followed
from holdwater.servers.code.analyser.domain.values import Data, Frame, Function, Value, Via
from holdwater.servers.code.analyser.libraries import dates, fills, picking
from holdwater.servers.code.analyser.libraries.unknown import is_unresolved
from holdwater.servers.code.analyser.operations.selecting import subscript
from holdwater.shared.i18n import say


def indexed(run: Run, table: Data | Frame, key: Value, site: Site, how: Via) -> Value:
    if isinstance(key, Function):
        key = run.engine.invoke(run, key, [table], {}, site.node)
    if isinstance(key, Frame) and how == Via.BRACKETS and is_unresolved(run, key) and _has_two_outcomes(table):
        mark = not_followed(site, say("it is not known whether these columns include one that holds later values"))
        return depend(subscript(run, table, key, site, how), (mark,))
    if not run.loops:
        return subscript(run, table, key, site, how)
    table = dates.with_its_last_bar_open(table, key)
    found = fills.at_its_extreme(run, table, key, site) or subscript(run, table, key, site, how)
    return picking.picked_by(run, dates.from_the_next_row(found, key, site), key)


def _has_two_outcomes(table: Data | Frame) -> bool:
    """One is the label, which nobody would list among the inputs."""
    return isinstance(table, Frame) and sum(any(read.leads for read in each.reads) for each in table.cols.values()) > 1

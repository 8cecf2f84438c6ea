"""Names that are picked on one date, and whose returns are then averaged."""

from __future__ import annotations

from holdwater.servers.code.analyser.domain.flow import map_columns, with_rows
from holdwater.servers.code.analyser.domain.kinds import Change, Outcome
from holdwater.servers.code.analyser.domain.linear import ONE
from holdwater.servers.code.analyser.domain.run import Call, Run
from holdwater.servers.code.analyser.domain.timing import Mark, Reads, Site, marked, merge
from holdwater.servers.code.analyser.domain.values import Data, Frame, Seq, Trait, Value
from holdwater.servers.code.analyser.libraries.registry import Table
from holdwater.servers.code.analyser.operations.deciding import earn
from holdwater.servers.code.analyser.operations.motion import reduce


def picks(run: Run, chooser: Data) -> Reads:
    """What a choice among one date's names reads."""
    is_of_a_date = run.loops and chooser.rows is None and chooser.flags & (Trait.WIDE | Trait.SIGNAL)
    if not is_of_a_date or chooser.flags & (Trait.SCORE | Trait.OPAQUE):
        return ()
    change = chooser.kind.of if isinstance(chooser.kind, Outcome) else chooser.kind
    if isinstance(change, Change) and change.start is not None and change.end - change.start == ONE:
        return ()  # One bar's winners and losers are told apart in order to describe them.
    return marked(tuple(read for read in chooser.reads if read.at.in_loop), Mark.PICKS)


def picked_by(run: Run, found: Value, key: Value) -> Value:
    chooser = key.items[-1] if isinstance(key, Seq) and key.is_tuple and key.items else key
    if not isinstance(chooser, Data) or not isinstance(found, Data | Frame) or found.rows is not None:
        return found
    chosen = picks(run, chooser)
    return map_columns(found, lambda data: data.but(reads=merge(chosen, data.reads))) if chosen else found


def held_names(run: Run, returns: Data, site: Site) -> Data:
    change, chosen = returns.kind, tuple(read for read in returns.reads if read.marks & Mark.PICKS)
    if not chosen or returns.rows is not None or not isinstance(change, Change) or change.earned or not change.start:
        return returns
    return earn(run, Data(chosen), returns, None, site)


def best_ranked(table: Table) -> Table:
    """The first or last names of each date are picked by whatever they were sorted by."""
    rows = table.rows
    return with_rows(table, rows._replace(picked=merge(rows.picked, rows.ranked))) if rows and rows.ranked else table


def latest_of_each(table: Table, call: Call) -> Value:
    """Each name's last row."""
    return map_columns(table, lambda data: reduce(call.run, data, call.name, call.site).flagged(Trait.WIDE))

"""How many rows a table has, and what that number gives away."""

from __future__ import annotations

from holdwater.servers.code.analyser.domain.linear import ROW, WIDTH
from holdwater.servers.code.analyser.domain.run import Run
from holdwater.servers.code.analyser.domain.timing import Group, Site
from holdwater.servers.code.analyser.domain.values import Data, Frame, Trait
from holdwater.servers.code.analyser.operations.motion import reduce


def length_of(run: Run, table: Data | Frame) -> Data:
    rows = table.rows
    if rows is None or rows.scope == Group.DATE or table.flags & Trait.TRANSPOSED:
        return Data(lin=run.fresh(WIDTH))
    if rows.feed and run.callback is not None:
        return Data(lin=ROW + 1)
    run.lengths[rows.length] = rows
    return Data(lin=rows.length)


def how_many(run: Run, table: Data | Frame, site: Site) -> Data:
    """The length of a table. Of a bar loop's window, it tells what the test that picked its rows has read."""
    length, rows = length_of(run, table), table.rows
    if rows is None or not rows.sifted or not run.loops:
        return length
    return length.but(reads=reduce(run, Data(rows.sifted, rows), "sum", site).reads).flagged(Trait.SIGNAL)

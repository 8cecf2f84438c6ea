"""A decision that lies in whether something is there: a signal or None, a list of picks, the names that are held."""

from __future__ import annotations

from collections.abc import Hashable

from holdwater.servers.code.analyser.domain.flow import as_data, depend
from holdwater.servers.code.analyser.domain.run import Run
from holdwater.servers.code.analyser.domain.timing import Mark, Reads, marked, merge
from holdwater.servers.code.analyser.domain.values import Const, Data, Instance, Map, OneOf, Seq, Trait, Value


def tests_passed(run: Run) -> Reads:
    """What the bar's tests that the code runs under have read."""
    if not run.guards or not run.loops:
        return ()
    return marked(merge(*(guard.reads for guard in run.guards if guard.timely and guard.direct)), Mark.STATE)


def note_added(run: Run, holder: Seq | Map) -> None:
    if reads := tests_passed(run):
        run.change(holder, chosen=merge(holder.chosen, reads))


def note_removed(run: Run, holder: Map, key: Hashable) -> bool:
    """Whether a bar's test takes a holding out. It is then kept as an amount that rests on the test, as zero would."""
    held, reads = holder.entries.get(key), tests_passed(run)
    if not reads or not isinstance(held, Const | Data) or as_data(held).kind or as_data(held).rows:
        return False
    run.write(holder.entries, key, depend(held, reads, Trait.SIGNAL))
    run.change(holder, chosen=merge(holder.chosen, reads), loose=True)
    return True


def presence_of(run: Run, value: Value | None) -> Data | None:
    """Whether it is there, or what it holds, if a bar's test decided that."""
    if not run.loops:
        return None
    if isinstance(value, OneOf):
        reads = merge(*(each.chosen for each in value.options if isinstance(each, Instance)))
    else:
        reads = value.chosen if isinstance(value, Seq | Map | Instance) else ()
    return Data(reads, flags=Trait.SIGNAL) if reads else None

"""Recording what a function, a script or a strategy hands on."""

from __future__ import annotations

from collections.abc import Iterator

from holdwater.servers.code.analyser.domain.facts import Audience, Output
from holdwater.servers.code.analyser.domain.flow import column
from holdwater.servers.code.analyser.domain.linear import Lin
from holdwater.servers.code.analyser.domain.run import Run
from holdwater.servers.code.analyser.domain.timing import Site
from holdwater.servers.code.analyser.domain.values import Data, Frame, Instance, Map, Seq, Value

REPORT_DEPTH = 2  # Deeper in a result than this, a figure of the whole sample is part of a report.


def _parts(name: str, value: Value, seen: set[Value], depth: int = 0) -> Iterator[tuple[str, Data]]:
    if isinstance(value, Data):
        yield name, value if depth <= REPORT_DEPTH else value.but(reads=tuple(r for r in value.reads if r.per_row))
    elif isinstance(value, Frame):
        yield from ((each, column(value, each)) for each in value.cols)
        if value.rest is not None:
            yield name, value.rest.but(rows=value.rows)
    elif isinstance(value, Seq | Map | Instance) and value not in seen:
        seen.add(value)
        if isinstance(value, Seq | Map) and value.timeline is not None:
            yield from _parts(name, value.timeline, seen, depth + 1)
        elif isinstance(value, Seq):
            for item in value.items:
                yield from _parts(name, item, seen, depth + 1)
        else:
            for key, item in (value.entries if isinstance(value, Map) else value.attrs).items():
                yield from _parts(str(key), item, seen, depth + 1)


def hand_on(
    run: Run,
    root: Site,
    audience: Audience,
    name: str,
    value: Value,
    now: Lin | None = None,
    *,
    left_behind: bool = False,
) -> None:
    parts = list(_parts(name, value, set()))
    for label, data in parts:
        if any(read.cause for read in data.reads):
            run.facts.outputs.append(Output(root, audience, label, data, now, len(parts) == 1, left_behind))

"""Every sign in one file."""

from __future__ import annotations

from holdwater.servers.code.analyser.domain.project import Project, Source
from holdwater.servers.code.analyser.outline import (
    bounds,
    choices,
    entries,
    fetches,
    fills,
    fits,
    gaps,
    last_rows,
    leads,
    outcomes,
    products,
    queries,
    samples,
    splits,
    stamps,
    stops,
    universes,
)
from holdwater.servers.code.analyser.outline.graph import CallGraph
from holdwater.servers.code.analyser.outline.signs import Sign

_READ_ALONE = (
    samples,
    fits,
    splits,
    choices,
    bounds,
    queries,
    stamps,
    fills,
    entries,
    products,
    stops,
    outcomes,
    leads,
    universes,
)
_READ_WITH_IMPORTS = (fetches, gaps, last_rows)


def survey(project: Project, source: Source) -> tuple[list[Sign], set[str]]:
    """The signs, and the files that were consulted."""
    is_about_markets = source.is_about_markets or project.is_about_markets
    if not is_about_markets and not source.mentions("asof", "as_of", "_date", "point_in_time", "ticker("):
        return [], set()
    graph = CallGraph(project)
    found: list[Sign] = []
    for routine in graph.routines(source):
        if source.is_a_unit_test(routine.node):
            continue
        if not is_about_markets:
            found += fetches.ignored_dates(routine)
            continue
        found += [sign for reader in _READ_ALONE for sign in reader.signs(routine)]
        found += [sign for reader in _READ_WITH_IMPORTS for sign in reader.signs(routine, graph)]
    return found, graph.consulted

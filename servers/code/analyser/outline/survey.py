"""Every sign in one file."""

from __future__ import annotations

from holdwater.servers.code.analyser.domain.project import Project, Source
from holdwater.servers.code.analyser.outline import (
    choices,
    fills,
    gaps,
    ignoring,
    leads,
    moments,
    queries,
    samples,
    splits,
    stamps,
    summaries,
)
from holdwater.servers.code.analyser.outline.signs import Sign

_READERS = (samples, splits, gaps, choices, ignoring, moments, queries, stamps, fills, leads)


def survey(project: Project, source: Source) -> tuple[list[Sign], set[str]]:
    """The signs, and the files that were consulted."""
    is_about_markets = source.is_about_markets or project.is_about_markets
    if not is_about_markets and not source.mentions("asof", "as_of", "_date", "point_in_time", "ticker("):
        return [], set()
    graph = summaries.CallGraph(project)
    found: list[Sign] = []
    for routine in graph.routines(source):
        if source.is_a_unit_test(routine.node):
            continue
        if not is_about_markets:
            found += ignoring.signs(routine)
            continue
        found += [sign for reader in _READERS for sign in reader.signs(routine)]
        found += summaries.signs(routine, graph)
    return found, set(graph.files)

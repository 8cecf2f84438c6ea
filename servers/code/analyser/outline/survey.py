"""Every sign in one file."""

from __future__ import annotations

from holdwater.servers.code.analyser.domain.project import Project, Source
from holdwater.servers.code.analyser.domain.words import word_set
from holdwater.servers.code.analyser.outline.alignment import leads, lookups, stamps, swings, wraps
from holdwater.servers.code.analyser.outline.crossings import Crossing, crossings_in
from holdwater.servers.code.analyser.outline.functions.graph import consulted, file_at
from holdwater.servers.code.analyser.outline.learning import (
    choices,
    features,
    fits,
    gaps,
    groups,
    outcomes,
    preparation,
    samples,
    splits,
)
from holdwater.servers.code.analyser.outline.moments import (
    bounds,
    fetches,
    holdings,
    last_rows,
    periods,
    presents,
    queries,
    universes,
)
from holdwater.servers.code.analyser.outline.signs import Sign
from holdwater.servers.code.analyser.outline.trades import closes, entries, fills, products, stops

FEWEST_WORDS = 3
_OF_SERIES = sorted(
    word_set(
        """price symbol signal factor alpha strategy volume horizon lookback forecast regime winsor zscore rolling(
        pct_change time_series timeseries walk_forward embargo timeframe"""
    )
)
_READERS = (
    samples,
    groups,
    fits,
    splits,
    preparation,
    features,
    choices,
    outcomes,
    bounds,
    periods,
    presents,
    queries,
    stamps,
    lookups,
    fills,
    closes,
    entries,
    products,
    stops,
    leads,
    swings,
    wraps,
    universes,
    fetches,
    gaps,
    last_rows,
    holdings,
)


def _is_about_series(project: Project, source: Source) -> bool:
    """A helper may never name a market, and still speak its language. One that is checked alone needs only a word."""
    return sum(map(source.mentions, _OF_SERIES)) >= (1 if source.path == project.entry else FEWEST_WORDS)


def _is_about_markets(project: Project, source: Source) -> bool:
    return project.is_about_markets or source.is_about_markets or _is_about_series(project, source)


def crossings(project: Project, source: Source) -> list[Crossing]:
    if source.has_unit_tests or not _is_about_markets(project, source):
        return []
    return crossings_in(file_at(project, source.path))


def survey(project: Project, source: Source) -> tuple[list[Sign], set[str]]:
    """The signs, and the files that were consulted."""
    is_about_markets = _is_about_markets(project, source)
    if not is_about_markets and not source.mentions("asof", "as_of", "_date", "point_in_time", "ticker("):
        return [], {path for top in project.outlines.get(source.path, ())[:1] for path in consulted(top)}
    routines = file_at(project, source.path)
    found: list[Sign] = []
    for routine in routines:
        if source.is_a_unit_test(routine.node):
            continue
        if not is_about_markets:
            found += fetches.ignored_dates(routine)
            continue
        signs = (sign for reader in _READERS for sign in reader.signs(routine))
        found += [sign for sign in signs if not routine.is_unreachable(sign.site.node)]
    return found, consulted(routines[0])

"""Packages that measure a finished run."""

from __future__ import annotations

from holdwater.servers.code.analyser.domain.flow import combine
from holdwater.servers.code.analyser.domain.run import Call
from holdwater.servers.code.analyser.domain.values import UNKNOWN, Value
from holdwater.servers.code.analyser.domain.words import PERFORMANCE_FIGURES
from holdwater.servers.code.analyser.libraries.registry import function, short_name
from holdwater.servers.code.analyser.operations import motion


@function("empyrical quantstats pyfolio ffn", PERFORMANCE_FIGURES)
def _figure(call: Call) -> Value:
    """One number from all the rows."""
    series = call.data(0, "returns", "prices")
    return motion.reduce(call.run, combine([series, *call.operands()], series.kind), short_name(call), call.site)


@function("quantstats", "html full basic metrics plots snapshot")
@function("pyfolio", "create_full_tear_sheet create_simple_tear_sheet create_returns_tear_sheet show_perf_stats")
def _tear_sheet(call: Call) -> Value:
    motion.total(call.run, call.data(0, "returns"), call.site)
    return UNKNOWN

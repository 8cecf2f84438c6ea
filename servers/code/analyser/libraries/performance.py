"""Packages that measure a finished run."""

from __future__ import annotations

from holdwater.servers.code.analyser.domain.flow import combine
from holdwater.servers.code.analyser.domain.run import Call
from holdwater.servers.code.analyser.domain.values import Value
from holdwater.servers.code.analyser.domain.words import PERFORMANCE_FIGURES
from holdwater.servers.code.analyser.libraries.registry import function, short_name
from holdwater.servers.code.analyser.operations import motion


@function("empyrical quantstats pyfolio ffn", PERFORMANCE_FIGURES)
def _figure(call: Call) -> Value:
    """One number from all the rows."""
    series = call.data(0, "returns", "prices")
    return motion.reduce(call.run, combine([series, *call.operands()], series.kind), short_name(call), call.site)

"""What measures a finished run: packages, and whoever reads the returns that a script saves."""

from __future__ import annotations

from holdwater.servers.code.analyser.domain.flow import as_data, combine
from holdwater.servers.code.analyser.domain.run import Call
from holdwater.servers.code.analyser.domain.values import UNKNOWN, Frame, Value
from holdwater.servers.code.analyser.domain.wording import is_a_result
from holdwater.servers.code.analyser.domain.words import PERFORMANCE_FIGURES
from holdwater.servers.code.analyser.libraries.python import as_table
from holdwater.servers.code.analyser.libraries.registry import METHODS, function, short_name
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


def count_results(call: Call, saved: Value) -> None:
    """A series that is saved alone is there to be added up. A table may hold features, so its columns go by name."""
    if call.run.uncalled is not None:
        return
    if isinstance(saved, Frame):
        results = [data for name, data in saved.cols.items() if is_a_result(name)]
    else:
        results = [as_data(saved)]
    for data in results:
        if data.decisions:
            motion.total(call.run, data, call.site)


@function("empyrical quantstats ffn", "simple_returns to_returns to_log_returns")
def _returns(call: Call) -> Value:
    return METHODS["pct_change"](as_table(call, call.arg(0, "prices")), call.like("pct_change", [], {}))

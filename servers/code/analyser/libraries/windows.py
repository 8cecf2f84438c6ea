"""Rolling, expanding and exponential windows."""

from __future__ import annotations

from holdwater.servers.code.analyser.domain.flow import (
    as_data,
    column,
    combine,
    depend,
    is_series,
    map_columns,
    text,
)
from holdwater.servers.code.analyser.domain.linear import ONE, ROW
from holdwater.servers.code.analyser.domain.timing import CLOSE, Read, Rows
from holdwater.servers.code.analyser.domain.values import (
    UNKNOWN,
    Const,
    Data,
    Frame,
    Function,
    Handle,
    Partial,
    Value,
)
from holdwater.servers.code.analyser.engine.state import Call
from holdwater.servers.code.analyser.libraries.registry import Table, handle, handle_attribute, method
from holdwater.servers.code.analyser.libraries.series import chosen_settings
from holdwater.servers.code.analyser.operations import motion
from holdwater.servers.code.analyser.operations.motion import half_width
from holdwater.servers.code.analyser.operations.selecting import subscript


@method("rolling expanding ewm")
def _window(table: Table, call: Call) -> Value:
    size = call.run.size(call.arg(0, "window", "period")) if call.name == "rolling" else None
    state: dict[str, object] = {
        "data": table,
        "size": size,
        "site": call.site,
        "settings": chosen_settings(call),
        "ahead": None,
    }
    indexer = call.arg(0, "window")
    if isinstance(indexer, Handle) and indexer.tag == "forward_window":
        state["ahead"] = indexer.state["size"] - 1, call.cause("LA02", "A forward-looking window covers later bars")
    elif size is not None and call.option(2, "center") is True:
        state["ahead"] = half_width(size), call.cause("LA02", f"A centred window reads {motion.bars(half_width(size))}")
    state["closed"] = text(call.arg(None, "closed")) in ("left", "neither")
    return Handle("window", state)


@handle("window")
def _over_window(window: Handle, call: Call) -> Value:
    state = window.state
    if call.name == "__getitem__":
        return Handle("window", {**state, "data": subscript(call.run, state["data"], call.args[0], call.site)})
    others = [data for data in call.operands() if is_series(data)]
    for value in call.args[:1]:
        if isinstance(value, Function | Partial):  # It sees one window only, so what it does inside cannot leak.
            inside = Data((Read(ROW, CLOSE, ""),), Rows(scope="cross"))
            outside = as_data(call.apply(value, inside))
            others.append(Data(tuple(read for read in outside.reads if read.cause and not read.per_row)))

    def rolled(data: Data) -> Data:
        data = combine([data, *others], data.kind) if others else data
        if state["closed"]:
            data = motion.shift(data, ONE, call.site)
        if state["ahead"]:
            return motion.reach(data, *state["ahead"])
        return motion.window(call.run, data, state["size"], state["site"], sums=call.name == "sum")

    return depend(map_columns(state["data"], rolled), state["settings"])


@handle_attribute("window")
def _window_column(run: object, window: Handle, name: str, site: object) -> Value | None:
    table = window.state["data"]
    return Handle("window", {**window.state, "data": column(table, name)}) if isinstance(table, Frame) else None


@method(
    """rolling_mean rolling_sum rolling_std rolling_var rolling_min rolling_max rolling_median rolling_quantile
    rolling_skew rolling_map rolling_rank rolling_mean_by rolling_sum_by rolling_std_by rolling_max_by
    rolling_min_by ewm_mean ewm_std ewm_var ewm_mean_by ewm_sum rolling_kurtosis rolling_median_by
    rolling_var_by rolling_quantile_by cumulative_eval"""
)
def _rolled(table: Table, call: Call) -> Value:
    size = call.arg(1 if call.name.endswith(("_map", "_by")) else 0, "window_size") or UNKNOWN
    made = _window(table, call.like("rolling", [size], {"center": call.arg(None, "center") or Const(False)}))
    assert isinstance(made, Handle)
    return depend(_over_window(made, call.like(call.name.rpartition("_")[2], [], {})), chosen_settings(call))

"""Rolling, expanding and exponential windows."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterable
from dataclasses import dataclass, field, replace

from holdwater.servers.code.analyser.domain.flow import (
    as_data,
    column,
    combine,
    depend,
    is_series,
    map_columns,
    text,
)
from holdwater.servers.code.analyser.domain.hazards import Hazard
from holdwater.servers.code.analyser.domain.kinds import Price
from holdwater.servers.code.analyser.domain.linear import ONE, ROW, Lin
from holdwater.servers.code.analyser.domain.run import Call
from holdwater.servers.code.analyser.domain.spacing import seconds_of
from holdwater.servers.code.analyser.domain.timing import CLOSE, Cause, Group, Read, Reads, Rows, Site, merge
from holdwater.servers.code.analyser.domain.values import (
    UNKNOWN,
    Const,
    Data,
    Form,
    Frame,
    Function,
    Handle,
    OneOf,
    Partial,
    Trait,
    Value,
)
from holdwater.servers.code.analyser.libraries import polars, warm_up
from holdwater.servers.code.analyser.libraries.python import as_table
from holdwater.servers.code.analyser.libraries.registry import Table, function, handle, handle_attribute, method
from holdwater.servers.code.analyser.libraries.series import chosen_settings
from holdwater.servers.code.analyser.libraries.unknown import unresolved
from holdwater.servers.code.analyser.operations import motion
from holdwater.servers.code.analyser.operations.motion import half_width
from holdwater.servers.code.analyser.operations.selecting import subscript
from holdwater.shared.i18n import say

END_OVER_START = re.compile(r"\(?(\w+)\[(?P<end>-1|\d+)\] (/ \1\[0\] - 1(\.0)?|- \1\[0\]\) / \1\[0\])")


@dataclass(eq=False)
class ForwardWindow(Handle):
    size: Lin


@dataclass(eq=False)
class Window(Handle):
    data: Table = field()
    size: Lin | None
    site: Site
    settings: Reads
    closed: bool  # it leaves out the current row
    ahead: tuple[Lin, Cause] | None = None
    is_whole: bool = False  # it gives nothing until it is full

    def causes(self) -> Iterable[Cause]:
        return self.ahead[1:] if self.ahead else ()


@function("pandas", "FixedForwardWindowIndexer")
def _forward_window(call: Call) -> Value:
    return ForwardWindow(call.run.size(call.arg(None, "window_size")))


@method("rolling expanding ewm")
def _window(table: Table, call: Call) -> Value:
    given = call.arg(None, "period") or call.arg(0, "window", "time")
    size = call.run.size(given) if call.name == "rolling" else None
    made = Window(table, size, call.site, chosen_settings(call), text(call.arg(None, "closed")) in ("left", "neither"))
    made.is_whole = len(call.args) + len(call.kwargs) == 1
    if call.name == "rolling":
        made.settings = merge(made.settings, unresolved(call, 2, "center"))
    if isinstance(given, ForwardWindow):
        made.ahead = given.size - 1, call.cause(Hazard.TWO_SIDED, say("A forward-looking window covers later bars"))
    elif (offset := text(call.arg(None, "offset"))) and offset != "-" + text(given) and size is not None:  # polars
        is_past = offset[0] == "-" and seconds_of(offset[1:]) >= seconds_of(text(given))
        cause = call.cause(Hazard.TWO_SIDED, say("This offset makes the window cover later bars"))
        made.ahead = None if is_past else (size, cause)
    elif size is not None and call.option(2, "center") is True:
        ahead = half_width(size)
        made.ahead = ahead, call.cause(Hazard.TWO_SIDED, say("A centred window reads {bars}", bars=motion.bars(ahead)))
    return made


@handle(Window)
def _over_window(window: Window, call: Call) -> Value:
    if call.name == "__getitem__":
        return replace(window, data=as_table(call, subscript(call.run, window.data, call.args[0], call.site)))
    if call.name == "agg" and polars.has_any_expression(call):
        window = replace(window, data=polars.evaluated_in_groups(window.data, call))
    others = [data for data in call.operands() if is_series(data)]
    for value in call.args[:1]:
        if isinstance(
            value, Function | Partial | OneOf
        ):  # It sees one window only, so what it does inside cannot leak.
            inside = Data((Read(ROW, CLOSE, ""),), Rows(scope=Group.DATE))
            outside = as_data(call.apply(value, inside))
            others.append(Data(tuple(read for read in outside.reads if read.cause and not read.per_row)))

    def rolled(data: Data) -> Data:
        data = combine([data, *others], data.kind) if others else data
        if window.closed:
            data = motion.shift(data, ONE, call.site)
        if window.ahead:
            return motion.reach(data, *window.ahead)
        if window.size and isinstance(data.kind, Price) and _is_a_return(call.arg(0), window.size):
            return motion.difference(data, window.size - 1, call.site, ratio=True)
        if call.name in ("std", "var"):  # How much a profit varies says nothing of how large it is.
            for decision in data.decisions:
                decision.consumed = True
            data = data.but(decisions=())
        result = motion.window(call.run, data, window.size, window.site, sums=call.name == "sum")
        if call.name in ("std", "var") or (call.name == "mean" and (data.name == Form.MAGNITUDE or data.kind is None)):
            result = result.flagged(Trait.RISK)
        if call.name in ("max", "min") and isinstance(data.kind, Price):
            result = result.but(name=Form.EXTREME)
        return warm_up.delayed(result, data, window.size - 1) if window.size and window.is_whole else result

    return depend(map_columns(window.data, rolled), window.settings)


def _is_a_return(work: Value | None, size: Lin) -> bool:
    """The function sets a window's last price against its first."""
    if not isinstance(work, Function):
        return False
    body = work.node.body
    written = ast.unparse(body[-1] if isinstance(body, list) else body).removeprefix("return ")
    found = END_OVER_START.fullmatch(re.sub(r"\.(iloc|iat|values)", "", written))
    return found is not None and (found["end"] == "-1" or Lin(int(found["end"]) + 1) == size)


@handle_attribute(Window)
def _window_column(run: object, window: Window, name: str, site: object) -> Value | None:
    table = window.data
    return replace(window, data=column(table, name)) if isinstance(table, Frame) else None


@method(
    """rolling_mean rolling_sum rolling_std rolling_var rolling_min rolling_max rolling_median rolling_quantile
    rolling_skew rolling_map rolling_rank rolling_mean_by rolling_sum_by rolling_std_by rolling_max_by
    rolling_min_by ewm_mean ewm_std ewm_var ewm_mean_by ewm_sum rolling_kurtosis rolling_median_by
    rolling_var_by rolling_quantile_by cumulative_eval"""
)
def _rolled(table: Table, call: Call) -> Value:
    size = call.arg(1 if call.name.endswith(("_map", "_by")) else 0, "window_size") or UNKNOWN
    made = _window(table, call.like("rolling", [size], {"center": call.arg(None, "center") or Const(False)}))
    assert isinstance(made, Window)
    return depend(_over_window(made, call.like(call.name.rpartition("_")[2], [], {})), chosen_settings(call))

"""`max`, `min` and `sorted`: the greatest of some numbers, a position that is clamped, or the best of some variants."""

from __future__ import annotations

from holdwater.servers.code.analyser.domain.flow import as_data, combine, is_series
from holdwater.servers.code.analyser.domain.kinds import Clock, Price
from holdwater.servers.code.analyser.domain.linear import ZERO
from holdwater.servers.code.analyser.domain.run import Call, Run
from holdwater.servers.code.analyser.domain.timing import CLOSE
from holdwater.servers.code.analyser.domain.values import UNKNOWN, Const, Data, Form, Frame, Seq, Trait, Value
from holdwater.servers.code.analyser.libraries import containers
from holdwater.servers.code.analyser.libraries.python import as_table
from holdwater.servers.code.analyser.libraries.registry import METHODS, function, short_name
from holdwater.servers.code.analyser.operations.iteration import Bars, Items, iterate
from holdwater.servers.code.analyser.operations.motion import reduce


@function("builtins", "max min")
def _extreme(call: Call) -> Value:
    name = short_name(call)
    if len(call.args) > 1:
        return _moved_by_the_close(call.run, _extreme_of(call.args, name), call.args)
    value = call.arg(0) or UNKNOWN
    items = iterate(call.run, value, call.site)
    if isinstance(items, Bars) and "key" in call.kwargs:
        items = Items((items.item(ZERO),), False, items.count)
    if isinstance(items, Bars) or isinstance(value, Data | Frame):
        return reduce(call.run, as_data(as_table(call, value)), name, call.site)
    if "key" not in call.kwargs and not any(isinstance(item, Seq) for item in items.values):
        return _extreme_of(list(items.values), name)
    return containers.chosen_item(call.run, items.values, _sort_keys(call, items), call.site)


def _moved_by_the_close(run: Run, extreme: Value, levels: list[Value]) -> Value:
    """A stop that trails this bar's close is a price made from that close."""
    for level in map(as_data, levels) if run.loops and len(levels) == 2 else ():
        kind = level.kind
        is_of_this_close = isinstance(kind, Price) and kind.scaled and (kind.phase, kind.tick) == (CLOSE, run.tick)
        if (is_of_this_close or level.name == Form.TRAILED) and not level.rows:
            return as_data(extreme).but(name=Form.TRAILED)
    return extreme


def _sort_keys(call: Call, items: Items) -> Data:
    outer = call.run.variants
    call.run.variants = outer * (len(items.values) if items.exact else items.count or -1)
    try:
        return containers.keys_of(call, Seq.of(items.values))
    finally:
        call.run.variants = outer


def _extreme_of(values: list[Value], name: str) -> Value:
    numbers = [value.value for value in values if isinstance(value, Const) and isinstance(value.value, int | float)]
    if numbers and len(numbers) == len(values):
        return Const(max(numbers) if name == "max" else min(numbers))
    parts = [as_data(value) for value in values]
    if name == "max" and numbers and max(numbers) >= 1 and as_data(values[0]).flags & Trait.OPAQUE:
        parts[0] = Data(lin=parts[0].lin) if not is_series(parts[0]) and parts[0].lin else parts[0]
    result = combine(parts)
    # A position that is only clamped to the ends of the sample, or a size to a floor, keeps its value.
    lins = [part.lin for part in parts if part.lin is not None]
    if len(lins) == len(parts) and lins:
        moving = [lin for lin in lins if lin.is_current] or [lin for lin in lins if lin.terms] or lins
        side = 1 if name == "max" else -1
        best = moving[0]
        for lin in moving[1:]:
            best = lin if (lin - best).sign() == side else best
        kind = parts[0].kind if isinstance(parts[0].kind, Clock) else None
        result = result.but(lin=best, kind=kind, name=Form.NEXT_ROW * (parts[0].name == Form.NEXT_ROW))
    return result


@function("builtins heapq", "sorted nlargest nsmallest")
def _sorted(call: Call) -> Value:
    value = call.arg(0 if short_name(call) == "sorted" else 1) or UNKNOWN
    items = iterate(call.run, value, call.site)
    if isinstance(value, Data) and is_series(value) and not isinstance(value.kind, Clock):
        return METHODS["sort"](value, call.like("sort", []))
    if isinstance(items, Bars) or (isinstance(value, Data) and "key" not in call.kwargs):
        return value
    made = Seq.of(items.values, items.exact)
    scores = _sort_keys(call, items)
    if scores.reads and scores.rows is None:
        made.ranked = scores
    return made

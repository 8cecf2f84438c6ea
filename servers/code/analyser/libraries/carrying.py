"""The standard library's ways of handing values on as they are."""

from __future__ import annotations

from dataclasses import replace

from holdwater.servers.code.analyser.domain.alternatives import join_all
from holdwater.servers.code.analyser.domain.flow import as_data, combine
from holdwater.servers.code.analyser.domain.run import Call
from holdwater.servers.code.analyser.domain.values import UNKNOWN, Frame, Instance, Seq, Value, attributes_of
from holdwater.servers.code.analyser.libraries import containers
from holdwater.servers.code.analyser.libraries.python import as_table
from holdwater.servers.code.analyser.libraries.registry import function, short_name
from holdwater.servers.code.analyser.operations.iteration import Bars, Items, iterate
from holdwater.servers.code.analyser.operations.selecting import subscript


@function("itertools", "chain from_iterable")
def _chain(call: Call) -> Value:
    first = call.arg(0)
    parts = first.items if short_name(call) == "from_iterable" and isinstance(first, Seq) else call.args
    lists = [part for part in parts if isinstance(part, Seq) and part.timeline is None]
    if len(lists) < len(parts) or not lists:
        return combine(call.operands())
    items = [item for part in lists for item in part.items]
    if len(items) > containers.MAX_ITEMS:
        return Seq.of((join_all(items),), exact=False)
    return Seq.of(items, short_name(call) == "chain" and all(part.exact for part in lists))


@function("itertools", "compress")
def _compress(call: Call) -> Value:
    values = as_table(call, call.arg(0))
    if values.rows is None:
        return combine(call.operands())
    return subscript(call.run, values, as_data(as_table(call, call.arg(1))), call.site)


@function("heapq", "heappush heappop")
def _heap(call: Call) -> Value:
    heap = call.arg(0)
    if not isinstance(heap, Seq):
        return combine(call.operands())
    if short_name(call) == "heappush":
        return containers.list_method(heap, call.like("append", call.args[1:]))
    return containers.list_method(heap, call.like("popleft", [])) if heap.timeline else join_all(heap.items)


@function("threading", "local")
def _local(call: Call) -> Value:
    return Instance(None, {})


@function("builtins", "vars locals globals")
def _variables(call: Call) -> Value:
    owner, scope = call.arg(0), call.run.scope
    if isinstance(owner, Instance):
        return attributes_of(owner)
    if owner is not None:
        return owner if isinstance(owner, Frame) and call.run.uncalled is None else UNKNOWN
    while short_name(call) == "globals" and scope.parent is not None:
        scope = scope.parent
    return attributes_of(Instance(None, scope.names))


@function("functools", "reduce")
def _reduce(call: Call) -> Value:
    items = iterate(call.run, call.arg(1) or UNKNOWN, call.site)
    values = [*call.args[2:], *(items.values if isinstance(items, Items) else ())] or [UNKNOWN]
    result = values[0]

    def step(item: Value) -> Value:
        nonlocal result
        result = call.apply(call.args[0], result, item)
        return UNKNOWN

    for item in values[1:]:
        step(item)
    if isinstance(items, Bars):
        call.run.engine.collect(call.run, replace(items, item=lambda k: step(items.item(k))), Seq(), call.site)
    return result

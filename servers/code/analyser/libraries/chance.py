"""Random draws and shuffles."""

from __future__ import annotations

import ast
from dataclasses import dataclass

from holdwater.servers.code.analyser.domain.flow import as_data, map_columns, number
from holdwater.servers.code.analyser.domain.hazards import Hazard
from holdwater.servers.code.analyser.domain.kinds import RANDOM, Change, Span
from holdwater.servers.code.analyser.domain.linear import ONE, ROW
from holdwater.servers.code.analyser.domain.run import Call
from holdwater.servers.code.analyser.domain.timing import CLOSE, DRAWS, MATRIX_OF_DRAWS, Read, Rows
from holdwater.servers.code.analyser.domain.values import NONE, UNKNOWN, Data, Handle, Seq, Trait, Value
from holdwater.servers.code.analyser.libraries.python import as_table
from holdwater.servers.code.analyser.libraries.registry import FUNCTIONS, function, handle, method, short_name
from holdwater.servers.code.analyser.operations.iteration import LazyBars
from holdwater.servers.code.analyser.operations.selecting import Table
from holdwater.shared.i18n import say

SHUFFLED = say("Rows are shuffled before they are split, so training rows surround the test rows")


@dataclass(eq=False)
class Generator(Handle):
    """A source of random numbers."""


@function("numpy", "default_rng RandomState")
def _generator(call: Call) -> Value:
    return Generator()


@handle(Generator)
def _random_method(generator: Generator, call: Call) -> Value:
    return _shuffle(call) if call.name in ("shuffle", "permutation", "choice") else _random(call)


def shuffled(call: Call, table: Table) -> Table:
    if table.rows is None or table.rows.scope:
        return table
    cause = call.cause(Hazard.SPLIT, SHUFFLED, origin=table.rows.origin)
    rows = table.rows._replace(shuffled=cause)
    kind = as_data(table).kind
    if isinstance(table, Data) and isinstance(kind, Span):
        return table.but(rows=rows, kind=kind._replace(shuffled=cause))
    return map_columns(table, lambda data: data.but(rows=rows))


@function("numpy random torch", "shuffle permutation randperm choice sample")
def _shuffle(call: Call) -> Value:
    value = call.arg(0) or UNKNOWN
    length = number(value)
    if isinstance(value, LazyBars):
        length = value.bars.stop
    if length is not None and length.from_length:
        value = FUNCTIONS["numpy", "arange"](call.like("arange", [Data(lin=length)]))
    result = shuffled(call, as_table(call, value))
    node = call.site.node
    if short_name(call) != "shuffle":
        return result
    if isinstance(node, ast.Call) and node.args and result.rows is not None:
        call.run.engine.assign(call.run, node.args[0], result)
    return NONE


@method("sample")
def _sample(table: Table, call: Call) -> Value:
    return shuffled(call, table)


@function("numpy random", "rand random randn normal uniform standard_normal randint integers lognormal standard_t")
def _random(call: Call) -> Value:
    """Random draws, which are either a mask for a split or made-up prices."""
    sizes = [
        number(size.items[0] if isinstance(size, Seq) and size.items else size)
        for size in (*call.args, *call.kwargs.values())
    ]
    size = sizes[-1] if sizes else None
    if size is not None and size.from_length and short_name(call) in ("rand", "random", "uniform"):
        return Data((), call.run.lengths.get(size) or Rows(), RANDOM, Trait.ARRAY)
    if size is not None and not size.terms and size.const >= 50 and call.run.uncalled is None:
        is_by_axis = short_name(call) in ("rand", "randn")
        if is_by_axis and len(sizes) > 1 and sizes[0] == ONE:
            return UNKNOWN  # One row is no history.
        shape = (*call.args, *call.kwargs.values())[-1]
        is_matrix = len(sizes) > 1 if is_by_axis else isinstance(shape, Seq) and len(shape.items) > 1
        return Data((Read(ROW, CLOSE, MATRIX_OF_DRAWS if is_matrix else DRAWS),), Rows(), Change(ROW - 1), Trait.ARRAY)
    shape_at = 0 if short_name(call) in ("rand", "randn", "random", "standard_normal") else 2
    is_an_array = call.run.uncalled is not None and call.arg(shape_at, "size") is not None
    return UNKNOWN.flagged(Trait.DRAWN) if is_an_array else UNKNOWN

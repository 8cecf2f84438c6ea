"""numpy, and the array functions of torch and jax that mirror it."""

from __future__ import annotations

import itertools
import re

from holdwater.servers.code.analyser.domain.flow import (
    align,
    as_data,
    combine,
    constant,
    is_series,
    map_columns,
    number,
    text,
    to_dates,
)
from holdwater.servers.code.analyser.domain.handles import Model
from holdwater.servers.code.analyser.domain.hazards import Hazard
from holdwater.servers.code.analyser.domain.kinds import Change, Clock, Price, Span
from holdwater.servers.code.analyser.domain.linear import ONE, WIDTH, ZERO, Lin
from holdwater.servers.code.analyser.domain.run import Call
from holdwater.servers.code.analyser.domain.timing import DRAWS, OPEN, Period, Rows, merge
from holdwater.servers.code.analyser.domain.values import (
    ROW_NUMBER_FORMS,
    UNKNOWN,
    Const,
    Data,
    Form,
    Frame,
    Seq,
    Slice,
    Trait,
    Value,
    Via,
)
from holdwater.servers.code.analyser.domain.words import word_set
from holdwater.servers.code.analyser.libraries import fills
from holdwater.servers.code.analyser.libraries.containers import filler_of, padded
from holdwater.servers.code.analyser.libraries.joining import end_to_end
from holdwater.servers.code.analyser.libraries.python import as_table
from holdwater.servers.code.analyser.libraries.registry import (
    METHODS,
    Table,
    function,
    method,
    package,
    short_name,
)
from holdwater.servers.code.analyser.libraries.unknown import unlisted
from holdwater.servers.code.analyser.operations import motion
from holdwater.servers.code.analyser.operations.arithmetic import binary
from holdwater.servers.code.analyser.operations.comparing import choose, is_gap_fill
from holdwater.servers.code.analyser.operations.deciding import floored
from holdwater.servers.code.analyser.operations.iteration import Bars, counting
from holdwater.servers.code.analyser.operations.profits import is_a_position_and_a_return
from holdwater.servers.code.analyser.operations.selecting import subscript
from holdwater.servers.code.analyser.operations.storing import flattened, store
from holdwater.shared.i18n import say

ARRAY_PACKAGES = "numpy torch jax tensorflow cupy"
ROW_BY_ROW = word_set(
    """digitize around rint trunc fix heaviside hypot arctan2 arccos cosh arccosh degrees radians deg2rad rad2deg
    logaddexp logical_xor bitwise_and bitwise_or bitwise_not bitwise_xor remainder fmod floor_divide float_power
    isclose allclose array_equal isneginf isposinf isnat isscalar isreal angle imag conj positive polyval poly1d outer
    tile broadcast_to diag diagonal eye identity tril triu inv solve det eig eigh eigvalsh cholesky trace kron
    fill_diagonal nan_to_num copy vectorize errstate shape ndim size softmax relu clamp no_grad int8 int16 int32
    uint8 bool_ float16 ma masked_invalid masked_where filled moveaxis swapaxes save savez savetxt seed push
    ix_ meshgrid intersect1d union1d setdiff1d piecewise ifft irfft fftfreq rfftfreq extract compress"""
)


def bare(table: Table) -> Table:
    if isinstance(table, Frame):
        return Frame(dict(table.cols), table.rest, table.rows, table.flags | Trait.ARRAY)
    return table.flagged(Trait.ARRAY)


@function(
    ARRAY_PACKAGES,
    """array asarray asanyarray ascontiguousarray fromiter tensor from_numpy FloatTensor Tensor LongTensor as_tensor
    expand_dims atleast_1d atleast_2d float64 float32 int64 convert_to_tensor""",
)
def _array(call: Call) -> Value:
    value = call.arg(0) or UNKNOWN
    if isinstance(value, Const) or (
        isinstance(value, Seq) and value.exact and all(isinstance(v, Const) for v in value.items)
    ):
        return value
    return bare(as_table(call, value))


@function(ARRAY_PACKAGES, "zeros ones empty full")
def _filled(call: Call) -> Value:
    shape = call.arg(0, "shape")
    wide = isinstance(shape, Seq) and len(shape.items) > 1 and shape.exact
    length = number(shape.items[0] if isinstance(shape, Seq) and shape.items else shape)
    value = call.data(1, "fill_value")
    if length is None or (length.is_local and length not in call.run.lengths):
        return Data(value.reads, None, None, Trait.SIZED, length)  # a kernel, some padding, or one figure for each name
    rows = call.run.lengths.get(length) or Rows(ZERO, length, floating=True)
    gappy = Trait.GAPPY if constant(call.arg(1)) != constant(call.arg(1)) else Trait.NONE
    return Data(
        value.reads,
        rows._replace(picked=()),
        None,
        Trait.ARRAY | Trait.SIZED | gappy | (Trait.WIDE if wide else Trait.NONE),
    )


@function(ARRAY_PACKAGES, "zeros_like ones_like empty_like full_like")
def _filled_like(call: Call) -> Value:
    data = as_data(as_table(call, call.arg(0)))
    return Data(call.data(1).reads, data.rows, None, Trait.ARRAY | Trait.SIZED | (data.flags & Trait.WIDE))


@function(ARRAY_PACKAGES, "arange")
def _arange(call: Call) -> Value:
    bounds = [number(value) or call.run.fresh(WIDTH) for value in call.args] or [ONE]
    start, stop, step = (ZERO, bounds[0], ONE) if len(bounds) == 1 else (*bounds, ONE)[:3]
    if (stop - start).is_local and not start.in_loop:
        made = counting(call.run, start, stop, step)
        count = made.count or (len(made.values) if not isinstance(made, Bars) and made.exact else None)
        return Seq((Data(lin=call.run.fresh(WIDTH)),) * 2, loose=True, count=count)
    rows = call.run.lengths.get(stop - start) or Rows(start, stop, floating=True)
    return Data((), rows._replace(picked=()), Span(start, stop, None, True), Trait.ARRAY)


@function(ARRAY_PACKAGES, "linspace logspace geomspace")
def _linspace(call: Call) -> Value:
    count = call.option(2, "num", 50)
    reads = merge(*(data.reads for data in call.operands()))
    item = Data(reads, lin=call.run.fresh(WIDTH))
    return Seq((item, item), loose=True, count=count if isinstance(count, int) else None)


@function(ARRAY_PACKAGES, "where")
def _where(call: Call) -> Value:
    test = as_data(as_table(call, call.arg(0)))
    if len(call.args) < 3:
        return Seq.of((_positions(test),), exact=False)
    return fills.chosen(call.run, test, call.args[1], call.args[2], call.site).flagged(Trait.ARRAY)


def _positions(mask: Data) -> Data:
    return mask.but(
        kind=mask.kind if isinstance(mask.kind, Span) else None,
        name="" if isinstance(mask.kind, Span) else Form.PICKED_ROWS,
        lin=None,
    ).flagged(Trait.ARRAY)


@function(ARRAY_PACKAGES, "nonzero flatnonzero argwhere")
def _nonzero(call: Call) -> Value:
    found = _positions(call.data(0))
    return Seq.of((found,), exact=False) if short_name(call) == "nonzero" else found


@function(ARRAY_PACKAGES, "minimum maximum fmin fmax")
def _bounded(call: Call) -> Value:
    first = call.data(0)
    if first.name in ROW_NUMBER_FORMS or isinstance(first.kind, Clock):
        return first.but(kind=Clock()) if isinstance(first.kind, Clock) else first
    second = call.data(1)
    for profit, floor in ((first, second), (second, first)) if "max" in short_name(call) else ():
        if (capped := floored(call.run, profit, floor, call.site)) is not None:
            return capped
    if is_gap_fill(first, second):
        opening = first if isinstance(first.kind, Price) and first.kind.phase == OPEN else second
        return combine([first, second], opening.kind).flagged(Trait.LEVELLED)
    return combine(call.operands())


@function(ARRAY_PACKAGES, "select")
def _select(call: Call) -> Value:
    tests, choices = call.arg(0, "condlist"), call.arg(1, "choicelist")
    result = call.arg(2, "default") or Const(0)
    if not isinstance(tests, Seq) or not isinstance(choices, Seq):
        return combine(call.operands())
    for test, choice in reversed(list(zip(tests.items, choices.items, strict=False))):
        result = choose(call.run, as_data(test), choice, result, call.site)
    return as_data(result).flagged(Trait.ARRAY)


@function(ARRAY_PACKAGES, "diff ediff1d")
def _diff(call: Call) -> Value:
    table = as_table(call, call.arg(0))
    if table.flags & Trait.WIDE and constant(call.arg(None, "axis"), -1) != 0:
        return as_data(table).but(kind=None)
    changed = bare(map_columns(table, lambda data: motion.difference(data, ONE, call.site, ratio=False)))
    before = ZERO if {"prepend", "to_begin"} & call.kwargs.keys() else -ONE
    is_appended = {"append", "to_end"} & call.kwargs.keys() or (short_name(call) == "ediff1d" and len(call.args) > 1)
    return padded(changed, before, ONE if is_appended else ZERO)


@function(ARRAY_PACKAGES + " scipy", "roll shift")
def _roll(call: Call) -> Value:
    data = as_data(as_table(call, call.arg(0)))
    if constant(call.arg(2, "axis"), 0) != 0:
        return data
    periods = call.run.lag(call.arg(1, "shift", "shifts"))
    moved = motion.shift(data, periods, call.site).flagged(Trait.ARRAY)
    amount = call.arg(1, "shift", "shifts")  # If it is random, this is a rotation, as the null of a test.
    is_random = amount is UNKNOWN or any(read.source == DRAWS for read in as_data(amount or UNKNOWN).reads)
    if (
        periods.sign() == 1
        and short_name(call) == "roll"
        and not is_random
        and data.rows is not None
        and data.rows.reaches_end
    ):
        return motion.wrapped(moved, call.site, say("A roll wraps the last rows round to the first"))
    return moved


def _filler(value: Value) -> Lin | None:
    """The length of a run of constants."""
    if isinstance(value, Seq):
        return filler_of(value) if value.timeline is None and not is_series(as_data(value)) else None
    data = as_data(value)
    if data.flags & Trait.SIZED and not data.reads:
        return data.rows.length if data.rows is not None else data.lin
    if data.rows is not None and data.rows.length.is_local and not data.rows.lo.in_loop:
        return data.rows.length
    return ONE if data.rows is None else None


@function(ARRAY_PACKAGES, "concatenate hstack vstack append cat concat")
def _concatenate(call: Call) -> Value:
    first = call.arg(0) or UNKNOWN
    name = short_name(call)
    if name != "append" and (not isinstance(first, Seq) or first.timeline is not None):
        return bare(as_table(call, first))
    items = call.args[:2] if name == "append" else list(first.items if isinstance(first, Seq) else ())
    blocks = [as_data(as_table(call, item)) for item in items]
    if constant(call.arg(None if name == "append" else 1, "axis", "dim"), 0) != 0 or (
        name == "hstack" and any(b.flags & Trait.WIDE and b.rows for b in blocks)
    ):
        return combine([block.flagged(Trait.ARRAY) for block in blocks]).flagged(Trait.WIDE)
    if name == "vstack" and not any(block.flags & Trait.WIDE and block.rows for block in blocks):
        return combine([block.flagged(Trait.ARRAY) for block in blocks]).flagged(Trait.WIDE | Trait.TRANSPOSED)
    lengths = [_filler(item) for item in items]
    main = [position for position, length in enumerate(lengths) if length is None]
    windows = any(
        b.rows is not None and b.rows.lo.in_loop and not b.flags & (Trait.SIGNAL | Trait.MODELLED) for b in blocks
    )
    if not main or windows:  # Short windows and single figures, laid out as one vector.
        return combine([flattened(block) for block in blocks])
    if len(main) != 1:
        return bare(as_data(end_to_end(call, items)))
    before = sum((length for length in lengths[: main[0]] if length), ZERO)
    after = sum((length for length in lengths[main[0] + 1 :] if length), ZERO)
    return padded(blocks[main[0]], before, after)


@function(ARRAY_PACKAGES, "insert")
def _insert(call: Call) -> Value:
    front = constant(call.arg(1)) == 0
    return padded(as_table(call, call.arg(0)), ONE if front else ZERO, ZERO if front else ONE)


@function(ARRAY_PACKAGES, "delete")
def _delete(call: Call) -> Value:
    table, position = as_table(call, call.arg(0)), constant(call.arg(1))
    if position not in (0, -1) or constant(call.arg(2, "axis"), 0) != 0:
        return combine(call.operands())
    kept = Slice(Const(1), None) if position == 0 else Slice(None, Const(-1))
    return subscript(call.run, bare(table), kept, call.site, Via.POSITION)


@function(ARRAY_PACKAGES, "pad")
def _pad(call: Call) -> Value:
    width = call.arg(1, "pad_width")
    while isinstance(width, Seq) and width.items and isinstance(width.items[0], Seq):
        width = width.items[0]
    sides = width.items if isinstance(width, Seq) and len(width.items) == 2 else (width, width)
    return padded(as_table(call, call.arg(0)), call.run.size(sides[0]), call.run.size(sides[1]))


@function(ARRAY_PACKAGES, "column_stack stack dstack")
def _column_stack(call: Call) -> Value:
    parts = call.arg(0) or UNKNOWN
    if not isinstance(parts, Seq) or parts.timeline is not None:
        return bare(as_table(call, parts))
    arrays = [as_data(as_table(call, item)).flagged(Trait.ARRAY) for item in parts.items]
    block = combine(arrays).flagged(Trait.WIDE)
    if short_name(call) == "column_stack" and is_a_position_and_a_return(arrays):
        return Frame({str(n): each for n, each in enumerate(align(arrays)[0])}, None, block.rows, Trait.ARRAY)
    stacked_down = short_name(call) == "stack" and constant(call.arg(1, "axis", "dim"), 0) == 0
    return block.flagged(Trait.TRANSPOSED if stacked_down and block.rows else Trait.NONE)


@function(ARRAY_PACKAGES, "sliding_window_view")
def _sliding(call: Call) -> Value:
    data = as_data(as_table(call, call.arg(0)))
    windows = motion.window(call.run, data, None, call.site).flagged(Trait.WIDE | Trait.ARRAY)
    return padded(windows, ONE - call.run.size(call.arg(1, "window_shape")), ZERO)


@function("numpy", "as_strided")
def _strided(call: Call) -> Value:
    shape = call.arg(1, "shape")
    if not isinstance(shape, Seq) or len(shape.items) != 2 or not (number(shape.items[0]) or ZERO).from_length:
        return unlisted(call)
    return _sliding(call.like(call.name, [call.args[0], shape.items[1]], {}))


def kernel_length(call: Call, kernel: Value | None) -> Lin:
    if isinstance(kernel, Seq) and kernel.exact:
        return Lin(len(kernel.items))
    data = as_data(kernel)
    return data.lin if data.flags & Trait.SIZED and data.lin is not None else call.run.fresh(WIDTH)


@function("numpy scipy", "convolve correlate fftconvolve oaconvolve")
def _convolve(call: Call) -> Value:
    values, kernel = call.arg(0), call.arg(1)
    if not is_series(as_data(values)) and is_series(as_data(kernel)) and as_data(kernel).reads:
        values, kernel = kernel, values
    data, size = as_data(as_table(call, values)), kernel_length(call, kernel)
    mode = text(call.arg(2, "mode")) or ("valid" if call.name == "numpy.correlate" else "full")
    if is_series(as_data(kernel)) and as_data(kernel).reads and mode == "valid":  # two whole series
        return motion.reduce(call.run, combine([data, as_data(kernel)]), short_name(call), call.site)
    if mode == "same" or "ndimage" in call.name:
        ahead = motion.half_width(size)
        return motion.reach(
            data, ahead, call.cause(Hazard.TWO_SIDED, say("A convolution in `same` mode is centred on each row"))
        ).flagged(Trait.ARRAY)
    smoothed = motion.window(call.run, data, size, call.site)
    return padded(smoothed, ONE - size, ZERO) if mode == "valid" else padded(smoothed, ZERO, size - 1)


@function("numpy", "gradient")
def _gradient(call: Call) -> Value:
    data = as_data(as_table(call, call.arg(0)))
    return motion.reach(
        data, ONE, call.cause(Hazard.TWO_SIDED, say("`gradient` takes central differences, which read the next bar"))
    )


@function("numpy", "interp")
def _interp(call: Call) -> Value:
    at, values = call.data(0), as_data(as_table(call, call.arg(2)))
    if not is_series(values):
        return combine(call.operands())
    filled = motion.fill(values.flagged(Trait.GAPPY), call.site, backward=True, interpolates=True)
    return filled.but(rows=at.rows or filled.rows)


@function("numpy", "reduce")
def _reduce(call: Call) -> Value:
    return METHODS["max"](as_table(call, call.arg(0)), call.like("max", call.args[1:]))


@function("numpy", "accumulate")
def _accumulate(call: Call) -> Value:
    return METHODS["cummax"](as_table(call, call.arg(0)), call.like("cummax", call.args[1:]))


@function("numpy scipy", "polyfit lstsq linregress curve_fit theilslopes fit nnls")
def _fitted(call: Call) -> Value:
    parts = [as_data(as_table(call, value)) for value in call.args[:3]]
    words = say("`{name}` is fitted on rows that its result is then used on", name=short_name(call))
    reads = merge(*(motion.learned(call.run, part, call.cause(Hazard.FIT, words)) for part in align(parts)[0]))
    scoped = next((part.rows for part in parts if part.rows is not None and part.rows.scope), None)
    return Data(reads, scoped)


@function("numpy scipy", "svd pinv qr")
def _decomposed(call: Call) -> Value:
    data = as_data(as_table(call, call.arg(0)))
    words = say("`{name}` is taken over rows that its result is then used on", name=short_name(call))
    factors = Data(motion.learned(call.run, data, call.cause(Hazard.FIT, words)), flags=Trait.WIDE)
    return Seq.of((combine([data, factors]), factors, factors)) if short_name(call) == "svd" else factors


@function(ARRAY_PACKAGES, "einsum")
def _einsum(call: Call) -> Value:
    if len(call.args) != 3:
        return combine(call.operands())
    product = as_data(binary(call.run, "*", call.args[1], call.args[2], call.site))
    subscripts = text(call.arg(0))
    if subscripts[:1] in subscripts.partition("->")[2]:
        return motion.across(product, "sum")
    return motion.reduce(call.run, product, "sum", call.site)


@method("reshape")
def _reshape(table: Table, call: Call) -> Value:
    """Rows cut into blocks are slow bars."""
    shape = call.args[0].items if call.args and isinstance(call.args[0], Seq) else call.args
    size = constant(shape[1]) if len(shape) == 2 else None
    if isinstance(table, Data) and table.rows and not table.flags & Trait.WIDE and isinstance(size, int) and size > 1:
        early = call.cause(Hazard.SLOW_BAR, say("A block's figure is written onto the block's earlier bars"))
        return table.but(rows=table.rows._replace(grain=Period.BLOCK, early=early)).flagged(Trait.WIDE)
    return table


@method("repeat")
def _repeat(table: Table, call: Call) -> Value:
    rows = table.rows
    if rows is None or rows.grain != Period.BLOCK:
        return table
    return to_dates(as_data(table), rows._replace(grain="", early=None))


@function("numpy", "take_along_axis")
def _take_along(call: Call) -> Value:
    values, chooser = call.data(0), call.data(1)
    if isinstance(values.kind, Change):
        return binary(call.run, "*", chooser.but(kind=None).flagged(Trait.SIGNAL), values, call.site)
    return combine([values, chooser])


@function("numpy", "apply_along_axis")
def _along_axis(call: Call) -> Value:
    table = as_table(call, call.arg(2))
    return METHODS["apply"](table, call.like("apply", call.args[:1], {"axis": call.arg(1) or Const(0)}))


@function("numpy", "array_split split")
def _split(call: Call) -> Value:
    table, cuts = as_table(call, call.arg(0)), call.arg(1)
    if table.rows is None or not isinstance(cuts, Seq):
        return Seq.of((table,), exact=False)
    edges = [ZERO, *(call.run.size(cut) for cut in cuts.items), table.rows.length]
    return Seq.of(
        METHODS["slice"](table, call.like("slice", [Data(lin=a), Data(lin=b - a)]))
        for a, b in itertools.pairwise(edges)
    )


@package(ARRAY_PACKAGES + " bottleneck")
def _as_method(call: Call) -> Value:
    name = short_name(call)
    if name in METHODS and call.args and name not in ("apply", "filter", "merge", "join", "transform"):
        first = call.args[0]
        if isinstance(first, Const):
            return UNKNOWN
        return METHODS[name](as_table(call, first), call.like(name, call.args[1:]))
    if name[:1].isupper() and not call.name.startswith("numpy"):
        return Model(name, call.kwargs)
    operands = [as_data(as_table(call, value)) for value in call.args] + call.operands()[len(call.args) :]
    if name not in ROW_BY_ROW and not name.startswith("move_") and not re.search(r"\.(nn|keras|testing)\.", call.name):
        return unlisted(call, *operands)
    return combine(operands).flagged(Trait.SIGNAL if name == "digitize" else Trait.NONE)


@function(ARRAY_PACKAGES, "copysign")
def _copysign(call: Call) -> Value:
    values, source = call.data(0), call.data(1)
    cause = call.cause(Hazard.OUTCOME_AS_INPUT, say("The return takes its sign from later outcomes"))
    if isinstance(values.kind, Change):
        source = source.but(reads=tuple(read.moved(read.at, cause) if read.leads else read for read in source.reads))
    return binary(call.run, "*", METHODS["sign"](source, call.like("sign", [])), values, call.site)


@function("numpy scipy", "trapezoid trapz simpson")
def _integral(call: Call) -> Value:
    return METHODS["mean"](as_table(call, call.arg(0)), call.like("mean", []))


@function("numpy math", "vdot tensordot sumprod")
def _summed_product(call: Call) -> Value:
    return binary(call.run, "@", as_table(call, call.arg(0)), as_table(call, call.arg(1)), call.site)


@function("numpy", "copyto putmask put place")
def _write_into(call: Call) -> Value:
    target = next(iter(getattr(call.site.node, "args", ())), None)
    if target is not None and isinstance(array := call.arg(0), Data):
        is_a_copy = short_name(call) == "copyto"
        key = call.arg(None, "where") if is_a_copy else call.arg(1)
        written = store(call.run, array, key or Slice(None, None), call.args[-1], call.site)
        call.run.engine.assign(call.run, target, written)
    return UNKNOWN

"""Python's built-in functions and standard library."""

from __future__ import annotations

import ast
import copy
import itertools
import math
import re

from holdwater.servers.code.analyser.domain.alternatives import join_all
from holdwater.servers.code.analyser.domain.columns import opaque
from holdwater.servers.code.analyser.domain.flow import (
    as_data,
    combine,
    constant,
    depend,
    is_series,
    key_of,
    number,
    text,
    with_rows,
)
from holdwater.servers.code.analyser.domain.handles import Method, Super
from holdwater.servers.code.analyser.domain.kinds import Clock, Label
from holdwater.servers.code.analyser.domain.linear import ONE, ROW, WIDTH, ZERO
from holdwater.servers.code.analyser.domain.run import Call
from holdwater.servers.code.analyser.domain.timing import not_followed
from holdwater.servers.code.analyser.domain.values import (
    NONE,
    UNKNOWN,
    UNKNOWN_KEY,
    Class,
    Const,
    Data,
    External,
    Form,
    Frame,
    Handle,
    Instance,
    Map,
    Module,
    OneOf,
    Partial,
    Seq,
    Slice,
    Trait,
    Value,
    Via,
)
from holdwater.servers.code.analyser.domain.words import word_set
from holdwater.servers.code.analyser.libraries import containers
from holdwater.servers.code.analyser.libraries.registry import METHODS, function, short_name
from holdwater.servers.code.analyser.libraries.unknown import from_outside, is_given_a_table
from holdwater.servers.code.analyser.operations.arithmetic import binary
from holdwater.servers.code.analyser.operations.deciding import under_guards
from holdwater.servers.code.analyser.operations.iteration import (
    Bars,
    Items,
    LazyBars,
    counting,
    enumerated,
    iterate,
    lazily,
    zipped,
)
from holdwater.servers.code.analyser.operations.lengths import how_many, length_of
from holdwater.servers.code.analyser.operations.motion import reduce, total
from holdwater.servers.code.analyser.operations.presence import presence_of
from holdwater.servers.code.analyser.operations.selecting import subscript, without_outcomes
from holdwater.servers.code.analyser.operations.storing import keyed
from holdwater.shared.i18n import say

LIST_METHODS = word_set(
    "append add insert extend update remove pop index copy tolist to_list unique sort drop astype count"
) | {"sort_values", "difference", "intersection", "union", "get"}
MAX_PRODUCT = 12
PLAIN_TYPES = {"builtins." + each.__name__: each for each in (dict, list, tuple, str, int, float, bool)}


def as_table(call: Call, value: Value | None) -> Data | Frame:
    """An argument that may be a list, as the array that it would make."""
    if isinstance(value, LazyBars):
        made = Seq.of(())
        call.run.engine.collect(call.run, value.bars, made, call.site)
        value = made
    if isinstance(value, Seq | Map) and value.timeline is not None:
        return value.timeline
    if isinstance(value, Seq):
        return containers.as_array(call.run, value)
    return value if isinstance(value, Frame) else as_data(value)


@function("builtins", "len")
def _len(call: Call) -> Value:
    value = call.arg(0)
    if isinstance(value, Seq | Map):
        if value.timeline is not None:
            return length_of(call.run, value.timeline)
        if (chosen := presence_of(call.run, value)) is not None:
            return chosen.but(lin=call.run.fresh(WIDTH))
        if isinstance(value, Seq) and value.exact:
            return Const(len(value.items))
    if isinstance(value, Data | Frame):
        return how_many(call.run, value, call.site)
    if isinstance(value, LazyBars) and value.bars.stop is not None and value.bars.step == ONE:
        return Data(lin=value.bars.stop - value.bars.first)
    if isinstance(value, Instance) and call.run.callback is not None:
        return Data(lin=ROW + 1)
    if isinstance(value, Instance) and value.of and (defined := value.of.find("__len__")):
        return call.apply(defined, value)
    return Data(lin=call.run.fresh(WIDTH))


@function("builtins numba tqdm", "range prange trange")
def _range(call: Call) -> Value:
    bounds = [number(value) or call.run.fresh(WIDTH) for value in call.args] or [ONE]
    start, stop, step = (ZERO, bounds[0], ONE) if len(bounds) == 1 else (*bounds, ONE)[:3]
    return lazily(counting(call.run, start, stop, step))


@function("builtins itertools", "zip zip_longest")
def _zip(call: Call) -> Value:
    made = lazily(zipped(call.run, [iterate(call.run, value, call.site) for value in call.args]))
    if isinstance(made, LazyBars):
        made.zipped = call.args
    return made


@function("itertools", "pairwise")
def _pairwise(call: Call) -> Value:
    inner = iterate(call.run, call.arg(0) or UNKNOWN, call.site)
    if isinstance(inner, Items):
        return Seq.of((Seq.of(pair) for pair in itertools.pairwise(inner.values)), inner.exact)
    return lazily(Bars(lambda k: Seq.of((inner.item(k), inner.item(k + 1))), inner.first + 1, inner.stop, inner.step))


@function("itertools", "islice")
def _islice(call: Call) -> Value:
    key = Slice(None, call.arg(1)) if len(call.args) == 2 else Slice(call.arg(1), call.arg(2))
    value = call.arg(0) or UNKNOWN
    if isinstance(value, Seq):
        return containers.get_item(call.run, value, key, call.site)
    return subscript(call.run, value, key, call.site, Via.POSITION) if isinstance(value, Data) else value


@function("builtins", "enumerate")
def _enumerate(call: Call) -> Value:
    inner = iterate(call.run, call.arg(0) or UNKNOWN, call.site)
    return lazily(enumerated(call.run, inner, number(call.arg(1, "start")) or ZERO))


@function("builtins", "reversed")
def _reversed(call: Call) -> Value:
    value = call.arg(0) or UNKNOWN
    if isinstance(value, LazyBars):
        bars = value.bars
        return lazily(Bars(bars.item, bars.first, bars.stop, -bars.step))
    if isinstance(value, Seq) and value.timeline is None:
        return value.holding(value.items[::-1])
    return subscript(call.run, as_table(call, value), Slice(None, None, Const(-1)), call.site)


@function("builtins tqdm collections", "list tuple set frozenset iter tqdm deque")
def _list(call: Call) -> Value:
    value = call.arg(0)
    if value is None:
        return Seq(born=call.run.tick)
    if short_name(call) == "iter" and isinstance(bars := iterate(call.run, value, call.site), Bars):
        return LazyBars(bars)
    if isinstance(value, Seq):
        return value.copy(call.run.tick)
    if isinstance(value, Data):
        return value.but(name=Form.LIST) if is_series(value) else value
    iteration = iterate(call.run, value, call.site)
    return value if isinstance(iteration, Bars) and not isinstance(value, Map) else lazily(iteration)


@function("builtins", "next")
def _next(call: Call) -> Value:
    iteration = iterate(call.run, call.arg(0) or UNKNOWN, call.site)
    if not isinstance(iteration, Bars):
        return join_all(iteration.values[:1])
    if not isinstance(source := call.args[0], LazyBars):
        return iteration.item(ZERO)
    taken = number(source.taken) or ZERO
    call.run.change(source, taken=Data(lin=taken + 1) if taken.terms else Const(int(taken.const) + 1))
    return iteration.item(taken)


@function("builtins collections", "dict OrderedDict defaultdict")
def _dict(call: Call) -> Value:
    made, first = Map({}, born=call.run.tick), call.arg(0)
    if short_name(call) == "defaultdict":
        made.factory = first or UNKNOWN
    elif isinstance(first, Map):
        made = first.holding(dict(first.entries))
    elif isinstance(first, LazyBars) and len(first.zipped) == 2:
        keys, values = (as_data(value) for value in first.zipped)
        if values.rows is not None:
            rows = keyed(values.rows, keys.kind, call.site) if isinstance(keys.kind, Clock) else values.rows
            made.timeline = with_rows(values, rows)
    elif first is not None:
        pairs = iterate(call.run, first, call.site)
        for pair in pairs.values if isinstance(pairs, Items) else ():
            if isinstance(pair, Seq) and len(pair.items) == 2:
                containers.put(made, *pair.items)
            else:
                return first
        if not (isinstance(pairs, Items) and pairs.exact):
            made.loose = True
    made.entries |= call.kwargs.items()
    return made


@function("builtins", "slice")
def _slice(call: Call) -> Value:
    return Slice(None, call.arg(0)) if len(call.args) == 1 else Slice(call.arg(0), call.arg(1), call.arg(2))


@function("builtins math decimal copy", "int float round bool floor ceil Decimal copy deepcopy")
def _convert(call: Call) -> Value:
    value, name = call.arg(0) or UNKNOWN, short_name(call)
    if isinstance(value, Const) and isinstance(value.value, int | float) and math.isfinite(value.value):
        is_whole = type(value.value) is int or name not in ("int", "floor", "ceil")
        return value if is_whole else Const(int(value.value))
    if value is UNKNOWN and name == "int":
        return Data(lin=call.run.fresh(WIDTH), name=Form.SETTING)
    if name == "int" and re.fullmatch(r"-?[0-9]{1,9}", text(value)):
        return Const(int(text(value)))
    if text(value) in ("inf", "-inf", "nan"):
        return Const(float(text(value)))
    if (
        name in ("float", "int")
        and isinstance(value, Data)
        and is_series(value)
        and not (value.rows and (value.rows.scope or value.rows.feed))
    ):
        return value.but(rows=None)
    if isinstance(value, Frame):
        return with_rows(value, value.rows)
    if isinstance(value, Handle):
        return copy.copy(value)
    return value.holding(dict(value.entries)) if isinstance(value, Map) else value


@function("builtins", "str repr")
def _str(call: Call) -> Value:
    value = call.arg(0) or NONE
    data = as_data(value)
    is_a_figure = isinstance(value, Data) and data.rows is None and not isinstance(data.kind, Label)
    if isinstance(data.kind, Clock) or (is_a_figure and any(read.at.is_current for read in data.reads)):
        return value  # A bar's figure may be read back, as in `Decimal(str(price))`.
    return Const(str(key_of(value)))


@function("builtins", "abs")
def _abs(call: Call) -> Value:
    value = call.arg(0) or UNKNOWN
    if isinstance(value, Const) and isinstance(value.value, int | float):
        return Const(abs(value.value))
    data = as_data(value)
    lin = -data.lin if data.lin is not None and data.lin.sign() == -1 else data.lin
    return data.but(kind=None, lin=lin, name="")


@function(
    "builtins math statistics", "sum fsum prod mean fmean median stdev pstdev variance pvariance any all quantiles"
)
def _aggregate(call: Call) -> Value:
    value, name = call.arg(0) or UNKNOWN, short_name(call)
    name = {"fsum": "sum", "fmean": "mean"}.get(name, name)
    if isinstance(value, Seq) and value.timeline is None and value.items and name == "sum":
        result = value.items[0]
        for item in value.items[1:]:
            result = binary(call.run, "+", result, item, call.site)
        if not call.run.loops and as_data(result).rows is None:
            result = depend(result, (), total(call.run, as_data(result), call.site))
        return result if value.exact or not isinstance(result, Const) else UNKNOWN
    if (
        isinstance(value, Seq)
        and value.exact
        and name in ("any", "all")
        and all(isinstance(v, Const) for v in value.items)
    ):
        return Const((any if name == "any" else all)(constant(item) for item in value.items))
    reduced = reduce(call.run, as_data(as_table(call, value)), name, call.site)
    return reduced.flagged(Trait.SIGNAL) if name in ("any", "all") else reduced


@function("statistics", "covariance correlation linear_regression geometric_mean harmonic_mean mode from_samples")
@function("ffn", "calc_mean_var_weights calc_inv_vol_weights calc_erc_weights")
def _estimated(call: Call) -> Value:
    sample = combine([as_data(as_table(call, value)) for value in call.args[:2]])
    return reduce(call.run, sample, short_name(call), call.site)


@function("queue asyncio", "Queue SimpleQueue")
def _queue(call: Call) -> Value:
    return Seq(born=call.run.tick, loose=True)


@function("math", "log log1p expm1 exp sqrt tanh copysign isnan isfinite fabs")
def _elementwise(call: Call) -> Value:
    name = {"copysign": "sign", "fabs": "abs"}.get(short_name(call), short_name(call))
    return METHODS[name](combine(call.operands()) if name == "sign" else call.data(0), call.like(name, []))


@function("builtins", "map")
def _map(call: Call) -> Value:
    inner = zipped(call.run, [iterate(call.run, value, call.site) for value in call.args[1:]])

    def mapped(group: Value) -> Value:
        return call.apply(call.args[0], *(group.items if isinstance(group, Seq) else ()))

    if isinstance(inner, Items):
        return Seq.of(map(mapped, inner.values), inner.exact)
    return lazily(Bars(lambda k: mapped(inner.item(k)), inner.first, inner.stop))


@function("builtins", "filter")
def _filter(call: Call) -> Value:
    value = call.arg(1) or UNKNOWN
    if not isinstance(value, Seq) or value.timeline is not None:
        return value
    return Seq.of((item for item in value.items if constant(call.apply(call.args[0], item), True)), exact=False)


@function("itertools", "product combinations permutations")
def _product(call: Call) -> Value:
    sources = call.args if short_name(call) == "product" else call.args[:1] * 2
    lists = [iterate(call.run, value, call.site) for value in sources]
    lists = [
        each if isinstance(each, Items) else Items((Data(lin=call.run.fresh(WIDTH)),), False, each.count)
        for each in lists
    ]
    choices = [each.values for each in lists if isinstance(each, Items)]
    counts = [each.count or (len(each.values) if each.exact else 0) for each in lists if isinstance(each, Items)]
    count = math.prod(counts) if short_name(call) == "product" else None
    if count and count <= MAX_PRODUCT and count == math.prod(map(len, choices)):
        return Seq.of(Seq.of(group) for group in itertools.product(*choices))
    longest = max(2, *map(len, choices)) if choices and all(choices) else 0
    # Every choice is in some group, though not with every other.
    groups = (Seq.of(values[min(n, len(values) - 1)] for values in choices) for n in range(longest))
    return lazily(Items(tuple(groups), False, count or None))


@function("functools", "partial")
def _partial(call: Call) -> Value:
    return Partial(call.args[0], tuple(call.args[1:]), call.kwargs) if call.args else UNKNOWN


@function("numba joblib functools", "jit njit delayed lru_cache cache wraps")
def _wrapper(call: Call) -> Value:
    return call.arg(0) or External("builtins.list")


@function("joblib", "Memory")
def _memory(call: Call) -> Value:
    return External("joblib")


@function("joblib", "Parallel")
def _parallel(call: Call) -> Value:
    return External("builtins.list")


@function("builtins", "getattr")
def _getattr(call: Call) -> Value:
    owner, name = call.arg(0) or UNKNOWN, text(call.arg(1))
    if not name or "{" in name:
        if isinstance(owner, Frame):
            return as_data(without_outcomes(owner)).unflagged(Trait.WIDE)
        if isinstance(owner, Instance):
            if (found := owner.attrs.get(str(key_of(call.arg(1) or UNKNOWN)))) is not None:
                return found
            return as_data(Seq.of(each for each in owner.attrs.values() if isinstance(each, Data) and not each.rows))
        if isinstance(owner, Data) and is_series(owner):
            return Method(owner, name or UNKNOWN_KEY)
        return External(owner.path + ".function") if isinstance(owner, External) else UNKNOWN
    if isinstance(owner, Data | Frame) and name in METHODS:
        return Method(owner, name)
    holder = ast.copy_location(ast.Attribute(ast.Name("<owner>"), name), call.site.node)
    call.run.scope.names["<owner>"] = owner
    return call.run.engine.evaluate(call.run, holder)


@function("builtins", "setattr __setattr__")
def _setattr(call: Call) -> Value:
    owner = call.arg(0)
    if isinstance(owner, Instance) and len(call.args) == 3:
        value = under_guards(call.run, call.args[2], call.site.node)
        call.run.write(owner.attrs, str(key_of(call.args[1])), value)
    return NONE


@function("builtins", "super")
def _super(call: Call) -> Value:
    scope = call.run.scope
    instance = next(iter(scope.names.values()), None)
    if scope.owner is None or not isinstance(instance, Instance | Class):
        return UNKNOWN
    return Super(scope.owner, instance)


@function("builtins", "isinstance")
def _isinstance(call: Call) -> Value:
    value, asked = call.arg(0), call.arg(1)
    classes = asked.items if isinstance(asked, Seq) else (asked,)
    paths = [each.path if isinstance(each, External) else "" for each in classes]
    if isinstance(value, Const | Map) and all(path in PLAIN_TYPES for path in paths):
        sample = value.value if isinstance(value, Const) else {}
        is_a_stand_in = isinstance(sample, str) and "{" in sample
        return UNKNOWN if is_a_stand_in else Const(isinstance(sample, tuple(PLAIN_TYPES[path] for path in paths)))
    if isinstance(value, OneOf):
        return presence_of(call.run, value) or UNKNOWN
    if not isinstance(value, Instance) or value.of is None or not all(isinstance(each, Class) for each in classes):
        return UNKNOWN
    return Const(any(each in value.of.lineage() for each in classes))


@function("importlib", "import_module")
def _import_module(call: Call) -> Value:
    run, dotted = call.run, text(call.arg(0, "name"))
    stem = run.project.find(run.scope.file, dotted.lstrip("."), int(dotted.startswith("."))) if dotted else None
    if stem is not None:
        return Module(stem)
    run.imported.add("module")
    return External(dotted) if dotted and "{" not in dotted else opaque("module")


@function("builtins", "hasattr callable type id hash object issubclass format dir input")
def _unknown(call: Call) -> Value:
    return UNKNOWN


@function("builtins", "exec eval __import__")
def _dynamic(call: Call) -> Value:
    run, name = call.run, short_name(call)
    why = say("`{name}` runs code that cannot be read in advance", name=name)
    if name == "exec" and (len(call.args) == 1 or run.source.is_about_markets):
        run.give_up(call.site, why)
    elif name == "eval":
        at_hand = call.like(name, [*call.args[1:], *run.scope.names.values()], {})
        if is_given_a_table(at_hand) or any(is_series(data) and data.reads for data in at_hand.operands()):
            run.give_up(call.site, why)
    return from_outside(call, name, why, (not_followed(call.site, why),))


@function("builtins", "print")
def _print(call: Call) -> Value:
    for value in call.args:
        if isinstance(value, Data) and value.rows is None:
            total(call.run, value, call.site)
    return NONE


@function("operator", "itemgetter")
def _itemgetter(call: Call) -> Value:
    return Partial(External("operator.picked"), tuple(call.args[:1]))


@function("operator", "picked")
def _picked(call: Call) -> Value:
    key, owner = call.args[0], call.arg(1)
    return containers.get_item(call.run, owner, key, call.site) if isinstance(owner, Seq | Map) else owner or UNKNOWN

"""Sending each operation on a library's value to its table. What no table covers is marked as not followed."""

from __future__ import annotations

import ast
import math
from collections.abc import Callable

from holdwater.servers.code.analyser.domain.alternatives import join_all
from holdwater.servers.code.analyser.domain.columns import named, opaque
from holdwater.servers.code.analyser.domain.flow import as_data, column, combine, depend, is_series, key_of, text
from holdwater.servers.code.analyser.domain.handles import Indexer, Method, Model
from holdwater.servers.code.analyser.domain.hazards import Hazard
from holdwater.servers.code.analyser.domain.kinds import Change, Clock, Price
from holdwater.servers.code.analyser.domain.run import ABSENT, Call, Run
from holdwater.servers.code.analyser.domain.timing import Feed, Site, merge, not_followed, unfollowed_in
from holdwater.servers.code.analyser.domain.values import (
    MAX_TEXT,
    UNKNOWN,
    Const,
    Data,
    External,
    Form,
    Frame,
    Function,
    Handle,
    Instance,
    Map,
    OneOf,
    Partial,
    Seq,
    Trait,
    Value,
    Via,
)
from holdwater.servers.code.analyser.domain.wording import ORDER_METHODS, is_chart
from holdwater.servers.code.analyser.domain.words import word_set
from holdwater.servers.code.analyser.libraries import (  # noqa: F401 (importing a table registers it)
    applying,
    arrays,
    carrying,
    chance,
    concurrency,
    containers,
    databases,
    dates,
    extremes,
    fills,
    filters,
    frames,
    frameworks,
    grouping,
    joining,
    learners,
    loading,
    performance,
    picking,
    polars,
    python,
    queries,
    records,
    reductions,
    rows,
    saving,
    series,
    splitting,
    strings,
    warm_up,
    windows,
)
from holdwater.servers.code.analyser.libraries.indexing import indexed
from holdwater.servers.code.analyser.libraries.registry import (
    CAUSAL_PACKAGES,
    CHART_PACKAGES,
    FUNCTIONS,
    HANDLE_ATTRIBUTES,
    HANDLES,
    METHODS,
    PACKAGES,
    short_name,
)
from holdwater.servers.code.analyser.libraries.solvers import network_state
from holdwater.servers.code.analyser.libraries.stamping import reindexed
from holdwater.servers.code.analyser.libraries.unknown import (
    from_outside,
    holds_bars,
    is_given_a_bar,
    may_call_back,
    note_effects,
    supplier_of,
    unfollowed,
    unknown_function,
    unknown_method,
    work_undone,
)
from holdwater.servers.code.analyser.operations.arithmetic import binary
from holdwater.servers.code.analyser.operations.comparing import compare
from holdwater.servers.code.analyser.operations.deciding import fill_used, order
from holdwater.servers.code.analyser.operations.iteration import LazyBars
from holdwater.servers.code.analyser.operations.selecting import subscript
from holdwater.servers.code.analyser.operations.storing import set_column
from holdwater.shared.i18n import say

INHERITED = "self"  # stands as the package of a method that comes from a base class
ANYBODYS = word_set("apply filter aggregate agg select step train eval rank sample get pipe map combine split")
SPECIAL_METHODS = {
    "+": "add", "-": "sub", "*": "mul", "/": "truediv", "//": "floordiv", "%": "mod", "**": "pow", "@": "matmul",
    "&": "and", "|": "or", "^": "xor", "<<": "lshift", ">>": "rshift",
}  # fmt: skip
CONSTANTS = {"nan": math.nan, "NaN": math.nan, "NA": math.nan, "inf": math.inf, "Inf": math.inf, "pi": math.pi}
CONSTANTS |= {"newaxis": None}  # type: ignore[dict-item]


def charted(call: Call, *receiver: Data) -> Value:
    for data in (*receiver, *call.operands()):
        call.run.facts.excused.update(read.cause.site for read in data.reads if read.cause)
    return External("matplotlib.figure")


def call_external(call: Call) -> Value:
    package, name = call.name.partition(".")[0], short_name(call)
    rule = FUNCTIONS.get((package, name)) or PACKAGES.get(package)
    if rule is not None:
        return rule(call)
    if package in CHART_PACKAGES:
        return charted(call)
    operands = call.operands()
    if name in ORDER_METHODS:
        order(call.run, call.site, operands)
        if package not in CAUSAL_PACKAGES and package != INHERITED:
            frameworks.unknown_engine(call.run, call.site, package)
    if package in CAUSAL_PACKAGES:
        return depend(combine(operands), work_undone(call, unknown_function(call.name)))
    why = unknown_function(call.name)
    if is_chart(name):
        charted(call)
    else:
        note_effects(call, why)
    if any(is_series(data) for data in operands):
        return unfollowed(call, why)
    if is_given_a_bar(call):
        return combine(operands).flagged(Trait.SIGNAL)
    call.run.imported.add(name)
    return from_outside(call, name, why, tuple(read for data in operands for read in data.reads if read.cause))


def call_method(owner: Value, call: Call) -> Value:
    if isinstance(owner, Data | Frame):
        return _table_method(owner, call)
    if isinstance(owner, Handle):
        rule = HANDLES.get(type(owner))
        return rule(owner, call) if rule else unfollowed(call, unknown_method(call.name), as_data(owner))
    if isinstance(owner, Seq):
        if call.name in METHODS and call.name not in python.LIST_METHODS:
            return _table_method(owner.timeline or containers.as_array(call.run, owner), call)
        return containers.list_method(owner, call)
    if isinstance(owner, Map):
        return containers.dict_method(owner, call)
    if isinstance(owner, Const) and owner.value is not None:
        if call.name in ("write_text", "write_bytes") and (kept := records.read_back(call.run, call.arg(0))):
            saving.save(call.run, owner, kept)
        is_a_path = call.name in ("open", "read_text", "read_bytes")
        return records.File(text(owner)) if is_a_path else strings.string_method(owner, call)
    if isinstance(owner, Function | Partial):  # A library's decorator has given it methods.
        call = call.like(call.name, [owner, *call.args])
    return unfollowed(call, unknown_method(call.name))


def _table_method(owner: Data | Frame, call: Call) -> Value:
    name = call.name
    if polars.has_expressions(call):
        return polars.FRAME_METHODS[name](owner, call)
    if (duck := learners.as_estimator(owner, call)) is not None:
        return HANDLES[Model](duck, call)
    if (owner.rows is None or owner.flags & Trait.OPAQUE) and (answer := databases.answer(call)) is not None:
        return answer
    if owner.rows is not None and owner.rows.feed == Feed.LINE and (line := frameworks.line_method(owner, call)):
        return line
    rule = None if name in ANYBODYS and _is_somebody_elses(owner, call) else METHODS.get(name)
    if rule is not None:
        return rule(owner, call)
    data = as_data(owner)
    if name in ORDER_METHODS:
        order(call.run, call.site, call.operands())
        return UNKNOWN
    why, tag = unknown_method(name), supplier_of(call.run, data)
    if is_chart(name):
        charted(call, data)
    elif tag is None:
        note_effects(call, why, owner)
    if data.flags & Trait.OPAQUE and not is_series(data) and not any(is_series(each) for each in call.operands()):
        marks = unfollowed_in(data.reads)
        if is_given_a_bar(call):
            return combine([*call.operands(), Data(marks)]).flagged(Trait.SIGNAL)
        return from_outside(call, f"{data.name}.{name}()"[-60:], why, marks, tag)
    return unfollowed(call, why, *([] if data.flags & Trait.OPAQUE else [data]), tag=tag)


def _is_somebody_elses(owner: Data | Frame, call: Call) -> bool:
    """An unknown object that is given a script's table is no table itself, though it has a method of that name."""
    first = call.arg(0)
    is_unknown = owner is UNKNOWN or (bool(owner.flags & Trait.OPAQUE) and not is_series(as_data(owner)))
    return is_unknown and call.run.uncalled is None and isinstance(first, Frame) and is_series(as_data(first))


def call_value(callee: Value, call: Call) -> Value:
    """Calling something that is not a function by name."""
    if isinstance(callee, Handle):
        return call_method(callee, call)
    data = as_data(callee)
    if data.rows is not None and data.rows.feed == Feed.LINE:
        return frameworks.delayed_line(data, call)
    if data.rows is None and any(read.hazard == Hazard.FIT for read in data.reads):  # a fitted curve
        return combine([data, *call.operands()])
    if is_series(data) and any(read.hazard in (Hazard.TWO_SIDED, Hazard.BACKFILL) for read in data.reads):
        return combine([data, *call.operands()])  # a spline's derivative or integral
    if data.flags & Trait.OPAQUE and data.name in ORDER_METHODS:  # Hosted engines need no imports.
        frameworks.unknown_engine(call.run, call.site, data.name)
    why, tag = say("it is not known which function is called here"), supplier_of(call.run, data)
    if tag is None:
        note_effects(call, why)
    return depend(unfollowed(call, why, tag=tag), unfollowed_in(data.reads))


def call_inherited(owner: Instance, call: Call) -> Value:
    """A method that the project's class takes from a library's."""
    if (found := frameworks.inherited(owner, call)) is not None:
        return found
    if (state := network_state(call)) is not None:
        return state
    if call.name in ("model_dump", "dict", "_asdict"):
        return FUNCTIONS["pydantic", "model_dump"](call.like(call.name, [owner]))
    if call.name in ("model_copy", "copy") and isinstance(update := call.arg(None, "update") or Map({}), Map):
        return Instance(owner.of, owner.attrs | {str(key): value for key, value in update.entries.items()})
    if call.name in ("to", "cuda", "cpu", "eval", "train", "double"):  # a network
        return owner
    if call.name == "start" and owner.of is not None and (work := owner.of.find("run")):  # a thread or a process
        return call.apply(work, owner)
    if call.name == "fit_transform" and owner.of is not None and (fit := owner.of.find("fit")):
        call.apply(fit, owner, *call.args)
        return call.apply(owner.of.find("transform") or UNKNOWN, owner, *call.args[:1])
    if (duck := learners.as_estimator(owner, call)) is not None:
        return HANDLES[Model](duck, call)
    result = call_external(call.like(f"{INHERITED}.{call.name}", call.args))
    if (
        call.run.uncalled is None
        and owner.of is not None
        and owner.of.external_bases()
        and (holds_bars(owner) or may_call_back(owner.of))
    ):
        return depend(result, (not_followed(call.site, unknown_method(call.name)),))
    return result


def attribute(run: Run, owner: Value, name: str, site: Site) -> Value:
    if isinstance(owner, External):
        if name in CONSTANTS:
            return Const(CONSTANTS[name])
        return run.saved.get(f"{owner.path}.{name}") or External(f"{owner.path}.{name}")
    if isinstance(owner, Data | Frame):
        return _table_attribute(run, owner, name, site)
    if isinstance(owner, Handle) and type(owner) in HANDLE_ATTRIBUTES:
        found = HANDLE_ATTRIBUTES[type(owner)](run, owner, name, site)
        if found is not None:
            return found
    if isinstance(owner, Seq):
        if name in owner.fields and len(owner.fields) == len(owner.items):
            return owner.items[owner.fields.index(name)]
        if name in ("values", "str"):
            return owner
        if name in frames.ATTRIBUTES:
            return _table_attribute(run, owner.timeline or containers.as_array(run, owner), name, site)
    if isinstance(owner, Const) and name == "value":  # a member of an enumeration
        return owner
    if isinstance(owner, Map) and name in owner.entries:
        return owner.entries[name]
    if isinstance(owner, Function | Partial):
        if not isinstance(owner, Function):
            return UNKNOWN
        return Const(owner.name) if name == "__name__" else owner.attrs.get(name, UNKNOWN)
    return Method(owner, name)


def _table_attribute(run: Run, owner: Data | Frame, name: str, site: Site) -> Value:
    if isinstance(owner, Frame) and name in owner.cols:
        return column(owner, name)
    if accessor := run.saved.get("." + name):
        return run.engine.invoke(run, accessor, [owner], {}, site.node)
    if (found := frames.attribute(run, owner, name, site)) is not None:
        return found
    if isinstance(owner, Data) and (isinstance(owner.kind, Clock) or name == "dt"):
        return dates.part(owner, name)
    if isinstance(owner, Frame):
        return column(owner, name)
    return named(owner, name) if owner.name and not owner.flags & Trait.SIGNAL else owner.but(lin=None)


def set_attribute(run: Run, owner: Data | Frame, name: str, value: Value, site: Site) -> Value:
    if name == "index":
        changed = reindexed(run, owner, value, site)
    elif name == "columns":
        changed = frames.renamed_in_order(owner, value)
    elif isinstance(owner, Frame) and name not in ("name", "attrs", "freq"):
        set_column(run, owner, name, value, site)
        return owner
    else:
        return owner
    if isinstance(owner, Frame) and isinstance(changed, Frame):
        replace_contents(run, owner, changed)
        return owner
    return changed


def replace_contents(run: Run, frame: Frame, result: Frame) -> None:
    """An operation done in place."""
    cols = dict(result.cols)
    for name in [name for name in frame.cols if name not in cols]:
        run.write(frame.cols, name, ABSENT)
    for name, data in cols.items():
        run.write(frame.cols, name, data)
    frame.rest, frame.rows = result.rest, result.rows
    frame.flags = result.flags


def get_item(run: Run, owner: Value, key: Value, node: ast.AST) -> Value:
    site = run.site(node)
    if isinstance(owner, Data | Frame):
        if polars.is_expression(key) and isinstance(owner, Frame):
            key = polars.resolve(key, owner)
        return indexed(run, owner, key, site, Via.BRACKETS)
    if isinstance(owner, Seq | Map):
        return containers.get_item(run, owner, key, site)
    if isinstance(owner, Handle):
        if isinstance(owner, Indexer):
            return indexed(run, owner.data, key, site, owner.how)
        if isinstance(owner, LazyBars):
            return subscript(run, python.as_table(Call(run, "list", [], {}, site), owner), key, site, Via.POSITION)
        return call_method(owner, Call(run, "__getitem__", [key], {}, site))
    if isinstance(owner, External) and owner.path in ("numpy.r_", "numpy.c_"):
        name = "concatenate" if owner.path == "numpy.r_" else "column_stack"
        return FUNCTIONS["numpy", name](Call(run, name, [key], {}, site))
    if isinstance(owner, Instance) and owner.of is not None and (getter := owner.of.find("__getitem__")):
        return run.engine.invoke(run, getter, [owner, key], {}, node)
    if isinstance(owner, OneOf):
        return join_all(get_item(run, option, key, node) for option in owner.options)
    if isinstance(owner, External) and text(key):
        return run.saved.get(f"{owner.path}.{text(key)}") or opaque(f"{owner.path}.{text(key)}")
    return owner if isinstance(owner, External) else UNKNOWN


def compared(run: Run, op: str, left: Value, right: Value, site: Site) -> Data:
    result = compare(run, op, *warm_up.lined_up(left, right, site), site)
    return result.but(name=Form.BEGUN) if op == "<=" and dates.is_faster(right, as_data(left)) else result


def lifted(operation: Callable[..., Value], *values: Value) -> Value:
    """Apply an operation now, or if an operand is a polars expression, when that is resolved."""
    if any(polars.is_expression(value) for value in values):
        return polars.deferred(operation, values)
    return operation(*(_settled(value) for value in values))


def _settled(value: Value) -> Value:
    """A setting imported from elsewhere is some number."""
    return opaque(value.path) if isinstance(value, External) else value


def operate(run: Run, op: str, left: Value, right: Value, node: ast.AST) -> Value:
    site = run.site(node)
    if isinstance(left, Instance) or isinstance(right, Instance):
        for own, other, prefix in ((left, right, "__"), (right, left, "__r")):
            if isinstance(own, Instance) and own.of and (defined := own.of.find(f"{prefix}{SPECIAL_METHODS[op]}__")):
                return run.engine.invoke(run, defined, [own, other], {}, node)
    if op == "%" and text(left):
        return strings.telling(run, strings.interpolated(run, text(left), right), [right], site)
    if isinstance(left, Seq) or isinstance(right, Seq):
        values, other = (left, right) if isinstance(left, Seq) else (right, left)
        assert isinstance(values, Seq)
        listed = (
            isinstance(other, Seq)
            or (isinstance(other, Data) and other.name == Form.LIST)
            or not is_series(as_data(other))
        )
        if op in "+|" and listed:
            return containers.add_lists(run, left, right, site)
        if op == "*" and not is_series(as_data(other)) and values.timeline is None:
            return containers.repeat_list(values, other)
        if op == "-" and isinstance(right, Seq) and values.timeline is None:
            return containers.list_method(values, Call(run, "difference", [right], {}, site))
    if op in "/+" and text(left) and text(right):  # a path, or a longer text
        return right if op == "/" else Const((text(left) + text(right))[:MAX_TEXT])
    if op == "|" and isinstance(left, Map) and isinstance(right, Map):
        return left.united(right, left.entries | right.entries)
    if isinstance(left, Const) and isinstance(left.value, str) and not isinstance(right, Const):
        made = operate(run, op, left, Const(strings.written(run, right)), node)
        return strings.telling(run, made, [right], site) if isinstance(made, Const) and text(made) else made
    if isinstance(right, Const) and isinstance(right.value, str) and not isinstance(left, Const):
        made = Const(right.value if op == "/" else f"{key_of(left)}{right.value}"[:MAX_TEXT])
        return strings.telling(run, made, [left], site)
    return lifted(lambda first, second: _calculated(run, op, first, second, site), left, right)


def _calculated(run: Run, op: str, left: Value, right: Value, site: Site) -> Value:
    if not isinstance(left, Data) or left.rows is None:
        return warm_up.jointly(binary(run, op, left, right, site), left, right)
    if op == "/" and isinstance(left.kind, Change) and left.kind.earned and _is_a_risk(right):
        op = "*"  # To divide a profit by something is to size the position by it.
    left, right = warm_up.lined_up(left, right, site)
    result = warm_up.jointly(binary(run, op, left, right, site), left, right)
    if not isinstance(result, Data) or not isinstance(left, Data):
        return result
    other = as_data(right)
    if op in "-/" and all(
        isinstance(each.kind, Price) and each.kind.at.in_loop and not each.reads for each in (left, other)
    ):
        fill_used(result)  # the prices of exits and entries, which a loop wrote down trade by trade
    if op == "*":
        return fills.gated(run, left, other, fills.gated(run, other, left, result, site), site)
    return fills.named_by_its_ends(result, op, left, other)


def _is_a_risk(divisor: Value) -> bool:
    traits = as_data(divisor).flags & (Trait.RISK | Trait.SCORE | Trait.SIGNAL | Trait.QUANTITY)
    return isinstance(divisor, Data) and is_series(divisor) and divisor.kind is None and traits == Trait.RISK


def outside(name: str, whole: Data) -> Value:
    """One of several values unpacked from something unknown."""
    return whole if any(read.cause for read in whole.reads) else opaque(name)


def accumulated(old: Data, profit: Data, flags: Trait) -> Data:
    """A running total of profits, after one more is added."""
    kind = profit.kind._replace(start=None) if isinstance(profit.kind, Change) and flags else None
    return Data(merge(old.reads, profit.reads), None, kind, flags | old.flags & ~Trait.OPAQUE)

"""Assignment."""

from __future__ import annotations

import ast

from holdwater.servers.code.analyser.domain.alternatives import join, join_all
from holdwater.servers.code.analyser.domain.columns import FILE_ORDER
from holdwater.servers.code.analyser.domain.flow import as_data, column, is_series, text
from holdwater.servers.code.analyser.domain.handles import Indexer
from holdwater.servers.code.analyser.domain.kinds import Change
from holdwater.servers.code.analyser.domain.run import Run
from holdwater.servers.code.analyser.domain.timing import through
from holdwater.servers.code.analyser.domain.values import (
    UNKNOWN,
    Class,
    Const,
    Data,
    External,
    Frame,
    Function,
    Instance,
    Map,
    Module,
    OneOf,
    Seq,
    Trait,
    Value,
    Via,
)
from holdwater.servers.code.analyser.engine.names import bind, scope_of
from holdwater.servers.code.analyser.libraries import containers, dispatch, warm_up
from holdwater.servers.code.analyser.libraries.frames import ATTRS
from holdwater.servers.code.analyser.libraries.records import is_a_line
from holdwater.servers.code.analyser.operations.deciding import floored, is_own_test, under_guards
from holdwater.servers.code.analyser.operations.iteration import Items, iterate
from holdwater.servers.code.analyser.operations.storing import store


def assign(run: Run, target: ast.expr, value: Value, *, guarded: bool = True) -> None:
    if isinstance(target, ast.Tuple | ast.List):
        for part, item in zip(target.elts, _unpack(run, target, value), strict=True):
            assign(run, part.value if isinstance(part, ast.Starred) else part, item, guarded=guarded)
        return
    if guarded and run.guards:
        local = isinstance(target, ast.Name) and run.stack and target.id not in run.scope.outer_names
        if isinstance(value, Data) and isinstance(value.kind, Change) and _adjusts(run, target, value.kind):
            value = value.but(kind=value.kind._replace(tick=0))
        if isinstance(value, Const) and (capped := _capped(run, target, value)) is not None:
            value = capped
        value = under_guards(run, value, target, run.stack[-1].guards if local and not run.loops else 0)
    if guarded and isinstance(value, Data) and value.reads:
        value = value.but(reads=through(value.reads, run.site(target)))
    if isinstance(target, ast.Name):
        bind(run, target.id, value)
    elif isinstance(target, ast.Attribute):
        _set_attribute(run, target, value)
    elif isinstance(target, ast.Subscript):
        _set_item(run, target, value)


def note_alias(run: Run, target: ast.expr, source: ast.expr) -> None:
    """`b = a` makes no copy of an array, and any other assignment to `b` parts the two."""
    if not isinstance(target, ast.Name):
        return
    scope = run.scope
    scope.aliases = tuple(pair for pair in scope.aliases if target.id not in pair)
    if isinstance(source, ast.Name) and isinstance(held := scope.names.get(source.id), Data) and is_series(held):
        scope.aliases += ({source.id: held, target.id: scope.names.get(target.id, held)},)


def assign_in_place(run: Run, target: ast.expr, value: Value, *, guarded: bool = True) -> None:
    """A change to an array, which its other names see."""
    names, name = run.scope.names, getattr(target, "id", "")
    pairs = [pair for pair in run.scope.aliases if name in pair and all(names.get(n) is v for n, v in pair.items())]
    assign(run, target, value, guarded=guarded)
    for pair in pairs:
        for each in pair:
            pair[each] = names[name]
            run.write(names, each, pair[each])


def _capped(run: Run, target: ast.expr, floor: Const) -> Data | None:
    """`if profit < floor: profit = floor`."""
    held, guard = run.scope.names.get(getattr(target, "id", "")), run.guards[-1]
    if not isinstance(held, Data) or not is_own_test(guard, held):
        return None
    return floored(run, held, as_data(floor), run.site(target))


def _adjusts(run: Run, target: ast.expr, change: Change) -> bool:
    """The variable already holds this return, so taking a fee from it does not book it anew."""
    held = run.scope.names.get(target.id) if isinstance(target, ast.Name) else None
    return isinstance(held, Data) and isinstance(held.kind, Change) and held.kind[:4] == change[:4]


def _unpack(run: Run, target: ast.Tuple | ast.List, value: Value) -> list[Value]:
    wanted = len(target.elts)
    if isinstance(value, Data | Frame):
        if isinstance(value, Frame) and len(value.cols) == wanted and value.rest is None:
            return [column(value, name).unflagged(Trait.TRANSPOSED) for name in value.cols]
        if isinstance(value, Frame) and is_a_line(value) and wanted in (5, 6):
            return [column(value, name) for name in FILE_ORDER[:wanted]]
        data = as_data(value).unflagged(Trait.TRANSPOSED | Trait.WIDE)
        if data.flags & Trait.OPAQUE and data.name:
            return [dispatch.outside(f"{data.name}[{n}]", data) for n in range(wanted)]
        return [data] * wanted
    items = iterate(run, value, run.site(target))
    if not isinstance(items, Items) or not items.values:
        return [as_data(value)] * wanted
    values = list(items.values)
    star = next((n for n, part in enumerate(target.elts) if isinstance(part, ast.Starred)), None)
    if star is not None and len(values) >= wanted - 1:
        end = len(values) - (wanted - star - 1)
        return [*values[:star], Seq.of(values[star:end]), *values[end:]]
    return values if len(values) == wanted else [join_all(values)] * wanted


def _set_attribute(run: Run, target: ast.Attribute, value: Value) -> None:
    owner = run.engine.evaluate(run, target.value)
    if isinstance(owner, Instance | OneOf):
        for each in owner.options if isinstance(owner, OneOf) else (owner,):
            if isinstance(each, Instance):
                run.write(each.attrs, target.attr, value)
    elif isinstance(owner, Module):
        if (scope := scope_of(run, owner)) is not None:
            run.write(scope.names, target.attr, value)
    elif isinstance(owner, Map):  # settings that are read by attribute
        run.write(owner.entries, target.attr, value)
    elif isinstance(owner, External) and isinstance(value, Data | Frame):
        run.write(run.saved, f"{owner.path}.{target.attr}", value)
    elif isinstance(owner, Function):
        run.write(owner.attrs, target.attr, value)
    elif isinstance(owner, Class):
        run.write(owner.names, target.attr, value)
    elif isinstance(owner, Data | Frame):
        changed = dispatch.set_attribute(run, owner, target.attr, value, run.site(target))
        if changed is not owner:
            assign(run, target.value, changed, guarded=False)


def _set_item(run: Run, target: ast.Subscript, value: Value) -> None:
    holder, how = target.value, Via.BRACKETS
    owner = run.engine.evaluate(run, holder)
    if isinstance(owner, Indexer):
        how, owner = owner.how, owner.data
        holder = holder.value if isinstance(holder, ast.Attribute) else holder
    elif isinstance(holder, ast.Attribute) and holder.attr == "values":
        holder, how = holder.value, Via.POSITION
        owner = run.engine.evaluate(run, holder)
    key, site = run.engine.evaluate(run, target.slice), run.site(target)
    if owner is UNKNOWN and getattr(holder, "attr", "") == "attrs" and is_series(as_data(value)):
        owner = run.saved[ATTRS] = Map({}, loose=True)
    if isinstance(owner, Seq) and containers.is_row_position(key):
        owner = containers.as_array(run, owner).flagged(Trait.ARRAY)
    if isinstance(owner, Seq | Map):
        containers.set_item(run, owner, key, value, site)
    elif isinstance(owner, External) and text(key):  # a library's store, such as a session's state
        run.write(run.saved, f"{owner.path}.{text(key)}", value)
    elif isinstance(owner, Instance) and owner.of and (setter := owner.of.find("__setitem__")):
        run.engine.invoke(run, setter, [owner, key, value], {}, target)
    elif isinstance(owner, Data | Frame):
        value = warm_up.by_number(value, owner.rows, site) if how == Via.BRACKETS else value
        changed = store(run, owner, key, value, site, how)
        if changed is not owner:
            assign_in_place(run, holder, changed, guarded=False)
            _note_written(run, owner, changed)


def _note_written(run: Run, before: Value, after: Value) -> None:
    """An array that was passed in is the caller's own, so the caller sees the change."""
    if run.stack and isinstance(before, Data) and before.flags & Trait.SIZED:
        run.stack[-1].written[before] = after
    elif run.stack and isinstance(before, Data):
        written = run.stack[-1].written
        for original, latest in list(written.items()):
            if isinstance(latest, Data) and latest.rows == before.rows and len(written) == 1:
                written[original] = join(latest, after)

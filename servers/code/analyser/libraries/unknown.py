"""Calls that no table covers."""

from __future__ import annotations

import ast
import sys
from functools import lru_cache

from holdwater.servers.code.analyser.domain.columns import opaque
from holdwater.servers.code.analyser.domain.flow import as_data, combine, depend, is_series
from holdwater.servers.code.analyser.domain.hazards import Tag
from holdwater.servers.code.analyser.domain.kinds import Clock
from holdwater.servers.code.analyser.domain.linear import ONE
from holdwater.servers.code.analyser.domain.run import Call, Run
from holdwater.servers.code.analyser.domain.timing import BAR, Reads, merge, not_followed
from holdwater.servers.code.analyser.domain.values import (
    UNKNOWN,
    Class,
    Const,
    Count,
    Data,
    Form,
    Frame,
    Function,
    Instance,
    Map,
    Partial,
    Seq,
    Trait,
    Value,
)
from holdwater.servers.code.analyser.domain.wording import is_table
from holdwater.servers.code.analyser.libraries.registry import CAUSAL_PACKAGES, PACKAGES
from holdwater.servers.code.analyser.operations.storing import flattened
from holdwater.shared.i18n import say


def unfollowed(call: Call, why: str, *receiver: Data, tag: Tag | None = None) -> Data:
    """The result of a call that no table covers. It is reported if it reaches a decision."""
    run, parts = call.run, [*receiver, *call.operands()]
    result = combine(parts)
    if parts and isinstance(parts[0].kind, Clock) and not any(is_series(part) and part.reads for part in parts):
        return parts[0]
    one_by_one = run.uncalled is not None and run.loops and run.loops[-1].step == ONE
    if result.rows is not None and result.rows.hi.in_loop and one_by_one:
        return flattened(result).unflagged(Trait.WIDE)  # A strategy that is shown some bars may use them all.
    if not (is_series(result) or is_given_a_table(call)) or not result.reads:
        return depend(result, work_undone(call, why, tag))
    return depend(result, (not_followed(call.site, why, tag),))


def work_undone(call: Call, why: str, tag: Tag | None = None) -> Reads:
    """The mark for a call that can reach the bars through what it is handed: a function, or an object with a table."""
    return (not_followed(call.site, why, tag),) if any(map(_leads_to_bars, call.args)) else ()


def _leads_to_bars(value: Value) -> bool:
    return holds_bars(value) if isinstance(value, Instance) else isinstance(value, Function | Partial)


def holds_bars(holder: Instance) -> bool:
    return any(isinstance(each, Data | Frame | Seq) and is_series(as_data(each)) for each in holder.attrs.values())


def may_call_back(cls: Class) -> bool:
    """A base class that is not known may run any method that the project's class defines."""
    packages = {base.partition(".")[0] for base in cls.external_bases()}
    is_unknown = bool(packages.difference(sys.stdlib_module_names, PACKAGES, CAUSAL_PACKAGES))
    return is_unknown and any(isinstance(each, Function) and name != "__init__" for name, each in cls.names.items())


def unlisted(call: Call, *operands: Data) -> Data:
    """A function of a known package that its table leaves out."""
    given = call.like(call.name, list(operands), {}) if operands else call
    return unfollowed(given, unknown_function(call.name))


@lru_cache(maxsize=1024)
def unknown_function(name: str) -> str:
    return say("`{name}` is not a function that is known", name=name)


@lru_cache(maxsize=1024)
def unknown_method(name: str) -> str:
    return say("`.{name}()` is not a method that is known", name=name)


def supplier_of(run: Run, callee: Data) -> Tag | None:
    """What an uncalled function is handed, and then calls, is its caller's code."""
    is_supplied = callee.flags & Trait.OPAQUE and callee.name.partition(".")[0] not in run.imported
    return Tag.ELSEWHERE if is_supplied and run.uncalled is not None else None


def is_given_a_table(call: Call) -> bool:
    """Nothing calls the code, so only its use or its name says that an argument holds bars."""
    return any(
        isinstance(value, Frame)
        and value.rest is not None
        and value.rows is not None
        and value.rows.reaches_end
        and (bool(value.cols) or is_table(value.rest.name))
        for value in (*call.args, *call.kwargs.values())
    )


def from_outside(call: Call, name: str, why: str, reads: Reads, tag: Tag | None = None) -> Frame:
    """What unknown code gives back when it is given no series: anything at all."""
    made = opaque(name)
    reads += (not_followed(call.site, why, tag),) if is_given_a_table(call) else work_undone(call, why, tag)
    if not reads or made.rest is None:
        return made
    return Frame({}, made.rest.but(reads=made.rest.reads + reads), made.rows, Trait.OPAQUE)


def note_effects(call: Call, why: str, owner: Value | None = None) -> None:
    """Code that is not followed may keep a series, fill the lists that it is given, add columns, or trade."""
    run = call.run
    is_for_effect = isinstance(run.statement, ast.Expr) and run.statement.value is call.site.node
    if is_for_effect and isinstance(owner, Frame) and owner.rest is not None:
        is_an_object = owner.flags & Trait.OPAQUE and not is_series(as_data(owner))
        if is_an_object and (any(map(is_series, call.operands())) or is_given_a_bar(call)):
            owner.rest = depend(owner.rest, (not_followed(call.site, why),))
    for value in (*call.args, *call.kwargs.values()):
        if isinstance(value, Seq | Map) and is_for_effect and value.exact:
            run.change(value, loose=True)
        if isinstance(value, Frame) and is_for_effect and value.rest is not None and value.rows is not None:
            mark = not_followed(call.site, why, Tag.ADDED)
            value.rest = value.rest.but(reads=merge(value.rest.reads, (mark,)))
        data = as_data(value) if isinstance(value, Data | Frame | Map) else UNKNOWN
        if data.flags & Trait.SIGNAL and is_series(data) and any(read.per_row and read.source for read in data.reads):
            run.facts.handed_out[call.site] = why


def is_unresolved(run: Run, setting: Value | None) -> bool:
    """A script's setting whose value lies outside the code. An uncalled function's settings are its caller's."""
    if setting is None or isinstance(setting, Const | Count | Seq) or run.uncalled is not None:
        return False
    data = as_data(setting)
    return bool(data.flags & Trait.OPAQUE) or data.name == Form.SETTING or (data.lin is None and not data.reads)


def unresolved(call: Call, position: int | None, name: str) -> Reads:
    """The mark for a switch that can make an operation read later rows, if it is not known how that is set."""
    if not is_unresolved(call.run, call.arg(position, name)):
        return ()
    return (not_followed(call.site, say("it is not known how `{name}` is set", name=name)),)


def is_given_a_bar(call: Call) -> bool:
    """Unknown code in a script's bar loop answers no earlier than the prices that it is shown."""
    if not call.run.loops or call.run.uncalled is not None:
        return False
    return any(read.source == BAR and read.at.in_loop for data in call.operands() for read in data.reads)

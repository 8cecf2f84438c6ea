"""Following both arms of a test, and joining what they leave behind."""

from __future__ import annotations

import ast
from collections.abc import Callable, Hashable
from dataclasses import replace
from typing import Any

from holdwater.servers.code.analyser.domain.alternatives import join
from holdwater.servers.code.analyser.domain.flow import as_data, is_series
from holdwater.servers.code.analyser.domain.kinds import Guard, Span, Touch
from holdwater.servers.code.analyser.domain.run import ABSENT, Ending, Journal, Run
from holdwater.servers.code.analyser.domain.timing import Mark, Read, lines_of, merge, unfollowed_in
from holdwater.servers.code.analyser.domain.values import (
    Class,
    Const,
    Data,
    Form,
    Frame,
    Function,
    Handle,
    Instance,
    Map,
    OneOf,
    Seq,
    Trait,
    Value,
)
from holdwater.servers.code.analyser.operations.selecting import best_of

Place = tuple[int, Hashable]
Changes = dict[Place, tuple[dict[Any, Any], Hashable, Any]]


def truth(value: Value) -> bool | None:
    if isinstance(value, Const):
        return bool(value.value)
    if isinstance(value, Seq):
        return bool(value.items) if value.exact else None
    if isinstance(value, Map):
        return bool(value.entries) if value.exact else None
    return True if isinstance(value, Function | Class) else None


def guard_for(run: Run, test: Value, node: ast.expr) -> Guard | None:
    """What running under this test makes things depend on."""
    if not isinstance(test, Data | Frame):
        return None
    data = as_data(test)
    if isinstance(data.kind, Span) and data.rows is None and run.callback is not None:
        return Guard(run.site(node), (), data.kind, timely=True)
    if run.loops and is_series(data) and data.rows is not None and not data.rows.hi.in_loop and run.callback is None:
        # Unknown code was shown all the rows, and its answer is taken for this bar.
        marks = unfollowed_in(data.reads)
        if marks:
            return Guard(run.site(node), marks, timely=True)
    if (
        not data.reads
        or data.name == Form.SANITY
        or data.flags & Trait.OPAQUE
        or (is_series(data) and run.callback is None and not (data.rows and data.rows.scope))
    ):
        return None
    site = run.site(node)
    repeated = (data.flags & Trait.SWEPT and run.variants != 1) or (
        data.flags & Trait.MODELLED and (run.loops or run.repeats)
    )
    if (
        data.flags & Trait.SCORE
        and repeated
        and not any(read.at.in_loop for read in data.reads)
        and _keeps_the_best(run.statement, node)
    ):
        data = data.flagged(Trait.SWEPT)
        return Guard(site, best_of(run, data, site).reads, choice=True)
    if (
        data.flags & Trait.SCORE and data.flags & Trait.SWEPT and run.variants != 1 and _is_ordering(node)
    ):  # walk-forward
        return Guard(site, data.reads, choice=True)
    if data.flags & Trait.SCORE and not any(read.at.is_current for read in data.reads):
        return Guard(site, best_of(run, data.unflagged(Trait.SWEPT), site).reads, verdict=True)
    timely = any(read.at.is_current for read in data.reads)
    return Guard(site, data.reads, data.kind, timely)


def _is_ordering(node: ast.expr) -> bool:
    """Compares with something that can change, such as the best so far, and not with a fixed threshold."""
    return any(
        isinstance(part, ast.Compare)
        and isinstance(part.ops[0], ast.Gt | ast.GtE | ast.Lt | ast.LtE)
        and not isinstance(part.comparators[0], ast.Constant | ast.UnaryOp)
        for part in ast.walk(node)
    )


def _keeps_the_best(statement: ast.AST | None, test: ast.expr) -> bool:
    """One side of the test takes the place of the other. A score that is only set against a baseline picks nothing."""
    if not _is_ordering(test):
        return False
    if not isinstance(statement, ast.If | ast.Assign):
        return True
    tested = _variables(test)
    block = statement.body + statement.orelse if isinstance(statement, ast.If) else [statement]
    for step in (each for part in block for each in ast.walk(part)):
        if isinstance(step, ast.Continue | ast.Return | ast.Break):
            return True  # It is kept further on.
        if isinstance(step, ast.Assign | ast.AnnAssign) and step.value is not None:
            targets = step.targets if isinstance(step, ast.Assign) else [step.target]
            kept = tested & set().union(*map(_variables, targets))
            if kept and _variables(step.value) & tested - kept:
                return True
        elif isinstance(step, ast.Attribute) and step.attr == "update" and _variables(step.value) & tested:
            return True
    return False


def _variables(node: ast.AST) -> set[str]:
    parts = (each for each in ast.walk(node) if isinstance(each, ast.Name | ast.Attribute))
    return {each.id if isinstance(each, ast.Name) else each.attr for each in parts} - {"self"}


def arm_of(guard: Guard, arm: bool, node: ast.expr) -> Guard:
    """The guard as one arm sees it."""
    negated = isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.Not)
    inner = node.operand if isinstance(node, ast.UnaryOp) and negated else node
    joint = isinstance(inner, ast.BoolOp) and isinstance(inner.op, ast.And)
    touch = isinstance(guard.kind, Touch) or any(read.marks & Mark.TOUCH for read in guard.reads)
    direct = arm != negated or not (joint or touch)
    kind = Span(guard.kind.hi, guard.kind.lo) if isinstance(guard.kind, Span) and not arm else guard.kind
    return replace(guard, direct=direct, arm=arm, kind=kind)


def is_reached_later(run: Run, guard: Guard) -> bool:
    """The test is whether a later bar reaches a level, as against whether it falls short of an order."""
    later = [read for read in guard.reads if read.marks & Mark.TOUCH and read.cause]
    lines = {(site.file, site.line) for read in later for site in (guard.site, *lines_of(read))}
    return bool(lines) and any((site.file, site.line) in lines for site in run.facts.touches)


def tentatively(run: Run, block: Callable[[], Ending]) -> tuple[Ending, Changes]:
    """Run a block, then take back its writes. Gives how it ended, and what it wrote."""
    outer = run.journal
    journal: Journal = []
    run.journal = journal
    depth = len(run.guards)
    try:
        ending = block()
    finally:
        run.journal = outer
        del run.guards[depth:]
        changes: Changes = {}
        for where, key, old in reversed(journal):
            changes.setdefault((id(where), key), (where, key, where.get(key, ABSENT)))
            if old is ABSENT:
                where.pop(key, None)
            else:
                where[key] = old
    return ending, changes


def commit(run: Run, alternatives: list[Changes]) -> None:
    """Write the join of several blocks' changes. A block that did not write a place leaves it as it is."""
    places = {place: change for changes in alternatives for place, change in reversed(changes.items())}
    objects = []
    for place, (where, key, value) in places.items():
        is_new = key not in where and sum(place in changes for changes in alternatives) == 1
        if is_new or not isinstance(value, Frame | Seq | Map | Instance | Handle):
            _commit_place(run, alternatives, place, where, key)
        else:
            objects.append((place, where, key))
    for place, where, key in objects:  # Only now do they hold again what the blocks put in them.
        _commit_place(run, alternatives, place, where, key)


def _commit_place(run: Run, alternatives: list[Changes], place: Place, where: dict[Any, Any], key: Hashable) -> None:
    written = [changes[place][2] for changes in alternatives if place in changes]
    result = where.get(key, ABSENT) if len(written) < len(alternatives) else ABSENT
    for value in written:
        result = value if result is ABSENT else result if value is ABSENT else _join_any(run, where, result, value)
    run.write(where, key, result)


def _join_any(run: Run, where: dict[Any, Any], first: Any, second: Any) -> Any:
    if first is second:
        return first
    if isinstance(first, Value) and isinstance(second, Value):
        return join(first, second)
    if isinstance(first, tuple) and isinstance(second, tuple):
        if all(isinstance(item, Value) for item in (*first, *second)):  # a list's items
            if len(first) == len(second):
                return tuple(join(a, b) for a, b in zip(first, second, strict=True))
            run.write(where, "loose", True)
            return tuple(dict.fromkeys(first + second))
        if all(isinstance(item, Read) for item in (*first, *second)):
            return merge(first, second)
    return second


def is_object(value: Value) -> bool:
    """Certainly not None."""
    if isinstance(value, Data | Frame):
        return not value.flags & Trait.OPAQUE and value.rows is not None
    return isinstance(value, Seq | Map | Function | Class | Instance | Handle | OneOf)

"""Bars that come from code that is not known, such as a web service's, are told by their fields."""

from __future__ import annotations

import ast

from holdwater.servers.code.analyser.domain import wording
from holdwater.servers.code.analyser.domain.columns import table
from holdwater.servers.code.analyser.domain.flow import is_series
from holdwater.servers.code.analyser.domain.run import Run
from holdwater.servers.code.analyser.domain.timing import Rows
from holdwater.servers.code.analyser.domain.values import Frame, Trait, Value
from holdwater.servers.code.analyser.operations.iteration import Iteration, iterate, rows_of


def as_bars(run: Run, record: Value) -> Value:
    """A table of any number of records, each of which has an open and a close from outside."""
    cols = record.cols if isinstance(record, Frame) else {}
    is_computed = any(is_series(data) or any(r.cause or r.at.in_loop for r in data.reads) for data in cols.values())
    if is_computed or run.uncalled is not None or not {"open", "close"} <= set(map(str.lower, cols)):
        return record
    return table(f"file{run.new_base()}", Rows())


def iterated(run: Run, source: Value, loop: ast.For | ast.comprehension, body: ast.AST) -> Iteration:
    """What a loop runs over. Something unknown whose items each have a close is a list of bars."""
    rest = source.rest if isinstance(source, Frame) and source.flags & Trait.OPAQUE and not source.cols else None
    if rest is None or not isinstance(loop.target, ast.Name) or not isinstance(source, Frame) or source.rows is None:
        return iterate(run, source, run.site(body))
    is_whole = source.rows[:2] == Rows()[:2] and (run.uncalled is None or wording.is_table(rest.name))
    if is_whole and any(_is_the_close_of(node, loop.target.id) for node in ast.walk(body)):
        return rows_of(run, Frame({}, rest.flagged(Trait.TIMED, Trait.OPAQUE), source.rows))
    return iterate(run, source, run.site(body))


def _is_the_close_of(node: ast.AST, name: str) -> bool:
    if not isinstance(node, ast.Subscript | ast.Attribute) or getattr(node.value, "id", "") != name:
        return False
    return (node.attr if isinstance(node, ast.Attribute) else getattr(node.slice, "value", "")) in ("close", "Close")

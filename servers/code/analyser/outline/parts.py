"""Training rows, test rows and labels, known by what is done with them as well as by their names."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator
from typing import NamedTuple

from holdwater.servers.code.analyser.outline.routines import Routine, key_of, literal, once, start_of
from holdwater.servers.code.analyser.outline.shapes import series_in

TRAIN = re.compile(
    r"(?<!cons)train|(?<![a-z])(tr|is|fit)(?![a-z_])|(?<![a-z])(tr|is)_(idx|end|mask|df)|in_?sample|(?<![a-z])[xy]_?tr\b"
)
TEST = re.compile(
    r"(?<![a-z])(test|te|oos|val|valid|validation|holdout)(?![a-z])|testing|out_?of_?sample|(?<![a-z])[xy]te\b"
)
_LEAD = re.compile(r"shift\(\s*(periods ?= ?)?-")
_SET_AHEAD = re.compile(r"\[f?[\"']([\w{}]+)[\"']\] ?= ?.*shift\( ?-")


class Range(NamedTuple):
    """A slice, a range or a comparison that picks rows."""

    node: ast.AST
    lower: ast.expr | None
    upper: ast.expr | None


@once
def ranges_of(routine: Routine) -> list[Range]:
    found = [Range(routine.parent[each], each.lower, each.upper) for each in routine.nodes(ast.Slice)]
    for call in routine.calls_to("range", "arange", "slice"):
        if len(call.args) in (1, 2) and not isinstance(routine.parent[call], ast.For | ast.comprehension):
            found.append(Range(call, call.args[0] if call.args[1:] else None, call.args[-1]))
    for test in routine.nodes(ast.Compare):
        if not isinstance(routine.statement(test), ast.If | ast.While | ast.Assert):
            if isinstance(test.ops[-1], ast.Lt | ast.LtE):
                found.append(Range(test, test.left if len(test.ops) > 1 else None, test.comparators[-1]))
            elif isinstance(test.ops[0], ast.Gt | ast.GtE | ast.Eq):
                found.append(Range(test, test.comparators[0], None))
    return found


@once
def learned_from(routine: Routine) -> set[ast.AST]:
    """Everything that goes into a model which is given inputs and labels."""
    calls = routine.calls_to("fit", "Dataset", "DMatrix", "Pool", "TensorDataset", "partial_fit")
    given = (each for call in calls if len(call.args) + len(call.keywords) > 1 for each in call.args[:2])
    return {part for each in given for part in routine.parts(each)}


@once
def splits_of(routine: Routine) -> list[tuple[ast.AST, frozenset[str]]]:
    """Where rows are divided in two, and the variables that those rows come from."""
    if not routine.says("split", ":]", "train"):
        return []
    found: list[tuple[ast.AST, frozenset[str]]] = [
        (call, frozenset().union(*(series_in(routine, each) for each in call.args)))
        for name, call in routine.calls
        if "split" in name.lower()
        and call.args
        and not isinstance(literal(call.args[0]), str)
        and not isinstance(routine.parent[call], ast.Expr)
    ]
    starts = {routine.text(each.lower) for each in ranges_of(routine) if each.lower is not None}
    for node, lower, upper in ranges_of(routine):
        is_cut_in_two = routine.text(upper) in starts or (starts and re.match(r"int\(len\(", routine.text(upper)))
        if lower is None and upper is not None and is_cut_in_two and _is_for_training(routine, node):
            found.append((node, series_in(routine, node)))
    for name, settings in routine.settings.items():
        for _, value in settings if TRAIN.search(name.lower()) else ():
            if isinstance(value, ast.Subscript) and not key_of(value):
                found.append((value, series_in(routine, value)))
    return found


def _is_for_training(routine: Routine, cut: ast.AST) -> bool:
    statement = routine.statement(cut)
    is_handed_on = isinstance(statement, ast.Return) and isinstance(statement.value, ast.Tuple)
    by_fraction = re.search(r"int\(.*(len\(|shape)", routine.history(cut))
    return bool(is_handed_on or by_fraction or cut in learned_from(routine) or TRAIN.search(routine.text(statement)))


def split_after(routine: Routine, node: ast.AST, rows: ast.AST) -> ast.AST | None:
    """A later split of these rows, or of what was made of them here."""
    own = series_in(routine, rows)
    for split, source in splits_of(routine):
        if start_of(split) > start_of(node):
            parts = routine.parts(split)
            if own & source or node in parts or (key_of(rows) and any(key_of(part) == key_of(rows) for part in parts)):
                return split
    return None


@once
def _columns_ahead(top: Routine) -> set[str]:
    text = top.source.lowered
    return {name.partition("{")[0] for name in _SET_AHEAD.findall(text)} - {""} if "shift(-" in text else set()


def columns_ahead(routine: Routine) -> set[str]:
    """The columns that this file makes from later rows. Of a formatted name, its start."""
    return _columns_ahead(routine.file[0])


def reads_ahead(routine: Routine, node: ast.AST) -> bool:
    """Made from a negative shift, here or as one of this file's columns."""
    written = " ".join(map(routine.text, routine.lineage(node)[:3]))
    return bool(_LEAD.search(written)) or names_a_column_ahead(routine, written)


def names_a_column_ahead(routine: Routine, code: str) -> bool:
    return any(re.search(rf"[\"'.]{name}\b", code) for name in columns_ahead(routine))


def leads_in(routine: Routine) -> Iterator[ast.expr]:
    """How far each negative shift reaches."""
    for call in routine.calls_to("shift") if routine.says("shift(-") else ():
        if call.args and isinstance(call.args[0], ast.UnaryOp):
            yield call.args[0].operand

"""Rows that are in order of name, and are split by position."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator

from holdwater.servers.code.analyser.domain.hazards import Hazard, Weight
from holdwater.servers.code.analyser.outline.functions.callers import callers_of
from holdwater.servers.code.analyser.outline.functions.carriers import carriers, is_returned
from holdwater.servers.code.analyser.outline.functions.graph import likely_callee
from holdwater.servers.code.analyser.outline.functions.routines import (
    Routine,
    key_of,
    literal,
    name_of,
    option,
    receiver_of,
)
from holdwater.servers.code.analyser.outline.functions.scopes import DATES, keys_of
from holdwater.servers.code.analyser.outline.learning.parts import TRAIN, kept_as, splits_of
from holdwater.servers.code.analyser.outline.signs import Concern, Sign
from holdwater.shared.i18n import say

STACKED = Concern(
    Hazard.SPLIT,
    say("Tables are put end to end and then split by position, so both parts can cover the same dates"),
    say("Are the rows in order of date across all the names?"),
    say("what each of the tables holds"),
)
BY_NAME = STACKED._replace(
    claim=say("Rows are sorted by name and then split by position, so both parts cover the same dates")
)

_NAMES = re.compile("ticker|symbol|stock|code")
_ONE_NAME = re.compile(r"unique\(|(ticker|symbol|code)\W* ?==|== ?\w*(ticker|symbol|code)|\.(xs|get_group)\(")
_A_COLUMN_OF_DATES = re.compile(r"(?i)\.\w*(date|time)\w*\.drop_duplicates")
_SUMMING = ("mean", "sum", "median", "agg", "last", "first")
_EACH_NAME = re.compile(r"(?<![a-z])(tickers?|sym(bol)?s?|stocks?|(ts_|stock_)?codes?|coins?|assets?)(?![a-z])")


def signs(routine: Routine) -> Iterator[Sign]:
    for call in routine.calls_to("concat", "vstack", "concatenate"):
        is_of_many = call.args and not isinstance(call.args[0], ast.List | ast.Tuple)
        if (
            is_of_many
            and literal(option(call, "axis")) not in (1, "columns")
            and (found := _split_in_this_order(routine, call))
        ):
            inside, split = found
            weight = Weight.STRONG if _NAMES.search(routine.code) else Weight.SLIGHT
            if _is_gathered_name_by_name(routine, call.args[0]) and not TRAIN.search(kept_as(routine, call)):
                weight = Weight.SURE
            if inside is routine or weight is Weight.SURE:
                yield _placed(STACKED, routine, call, weight, inside, split)
                return
    for call in routine.calls_to("sort_values", "sort"):
        keys = option(call, "by") or next(iter(call.args), None)
        is_by_name = isinstance(keys, ast.List) and keys.elts[1:] and _EACH_NAME.search(routine.text(keys.elts[0]))
        if is_by_name and (found := _split_in_this_order(routine, call)):
            yield _placed(BY_NAME, routine, call, Weight.SURE, *found)
            return


def _placed(
    concern: Concern, routine: Routine, order: ast.AST, weight: Weight, inside: Routine, split: ast.AST
) -> Sign:
    """On the split, or on the ordering if the split is a caller's."""
    return concern.at(routine, split if inside is routine else order, weight)._replace(use=inside.site(split))


def _is_gathered_name_by_name(routine: Routine, tables: ast.expr) -> bool:
    made = routine.definition(tables) or tables
    adding = (each for each in routine.calls_to("append") if key_of(receiver_of(each)) == key_of(tables))
    loops = (
        made.generators[:1] if isinstance(made, ast.ListComp | ast.GeneratorExp) else map(routine.loop_around, adding)
    )
    return any(_is_over_names(routine, each) for each in loops)


def _is_over_names(routine: Routine, loop: ast.AST | None) -> bool:
    if not isinstance(loop, ast.For | ast.comprehension):
        return False
    walked = f"{routine.text(loop.target)} {key_of(loop.iter).lower()} {keys_of(routine, loop.iter)}"
    return bool(_EACH_NAME.search(walked)) and not DATES.search(walked)


def _split_in_this_order(routine: Routine, start: ast.Call, hops: int = 1) -> tuple[Routine, ast.AST] | None:
    """A split by position, here or in a caller, with no sorting or picking of one name on the way."""
    if not splits_of(routine) and not (hops and routine.source.mentions("train", "label", "target")):
        return None
    if any("sort" in name and call.lineno > start.lineno for name, call in routine.calls) or (
        "sort" in routine.text(routine.statement(start)).replace(routine.text(start), "")
    ):
        return None
    rows = carriers(routine, start)
    for split, given in splits_of(routine):
        if given[0] in rows and _is_by_position(routine, split) and not _is_for_one_name(routine, split):
            if _are_regrouped(routine, given[0], start):
                continue
            helpers = (
                likely_callee(routine, each) for each in rows if isinstance(each, ast.Call) and each is not start
            )
            return None if any(each and each.says("sort") for each in helpers) else (routine, split)
    callers = callers_of(routine) if hops and is_returned(routine, rows) else []
    return next(filter(None, (_split_in_this_order(*each, hops - 1) for each in callers)), None)


def _is_by_position(routine: Routine, split: ast.AST) -> bool:
    if not isinstance(split, ast.Call):
        return isinstance(getattr(split, "slice", None), ast.Slice) and not re.search("date|time", routine.text(split))
    is_in_order = "timeseriessplit(" in routine.history(split) and not re.search("date|unique", routine.text(split))
    return is_in_order or literal(option(split, "shuffle")) is False


def _is_for_one_name(routine: Routine, split: ast.AST) -> bool:
    is_in_turn = _is_over_names(routine, routine.loop_around(split))
    return bool(is_in_turn or _ONE_NAME.search(routine.history(split)))


def _are_regrouped(routine: Routine, rows: ast.AST | None, start: ast.AST) -> bool:
    """Since they were stacked, they have become one row for each date, or one group's rows."""
    last_step = ""
    while rows is not None and rows is not start:
        name, made = name_of(rows), routine.definition(rows)
        if name in ("pivot", "pivot_table", "unstack"):
            return True
        if isinstance(rows, ast.Call) and name == "drop_duplicates" and _A_COLUMN_OF_DATES.search(key_of(rows.func)):
            return True
        if name == "groupby":
            is_walked = isinstance(routine.parent[rows], ast.For)
            return is_walked or (last_step in _SUMMING and not _EACH_NAME.search(keys_of(routine, rows)))
        if name in ("stack", "melt"):
            return False
        last_step = name or last_step
        rows = made or (receiver_of(rows) if isinstance(rows, ast.Call) else getattr(rows, "value", None))
    return False

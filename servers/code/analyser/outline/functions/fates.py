"""What becomes of a value within its function."""

from __future__ import annotations

import ast
import builtins
import re
from collections.abc import Callable, Iterator, Sequence
from enum import Flag, auto

from holdwater.servers.code.analyser.domain import wording
from holdwater.servers.code.analyser.domain.words import word_set
from holdwater.servers.code.analyser.outline.functions.graph import callee
from holdwater.servers.code.analyser.outline.functions.routines import Routine, key_of, literal, name_of, receiver_of
from holdwater.servers.code.analyser.outline.functions.shapes import is_one_row, sums_up

MAX_STEPS = 120
MAX_HOPS, MAX_CALLERS = 2, 6
ALONG_TIME = word_set("shift diff pct_change rolling ewm expanding cumsum cumprod cummax ffill resample rolling_mean")
_APPLYING = word_set(
    """clip where fillna mask cut digitize searchsorted select between gt lt ge le sub div divide mul nan_to_num
    fill_null fill_nan map minimum maximum clamp polyval shift merge"""
)

_CLASSES = re.compile(r"predict\(|cut\(|digitize\(|labels_")  # Their `labels` are states or buckets, and no target.


class Fate(Flag):
    NONE = 0
    STORED = auto()  # in a column or an attribute
    COLUMN = auto()  # under a name, in a table
    RETURNED = auto()
    TIMED = auto()  # shifted, differenced or rolled, so its rows run along time
    MODELLED = auto()  # given to a model
    HANDED = auto()  # given to a function of the project, or used to pick rows
    DRAWN = auto()
    GROUPED = auto()  # rows are tallied by it
    LABELLED = auto()  # named as a label
    OUTCOME = auto()  # named in a way that suits a later value
    TRADED = auto()  # named as a signal, a position or a feature
    DECIDED = auto()  # named as a signal or a position
    SORTED = auto()  # rows are put in order by it, as names are for a pick
    NEWEST = auto()  # its last rows are read
    UNSEEN = auto()  # returned to callers that are not in the file

    @property
    def escapes(self) -> bool:
        return bool(self & (Fate.STORED | Fate.RETURNED | Fate.MODELLED))

    @property
    def lasts(self) -> bool:
        """It escapes the callers too."""
        return bool(self & (Fate.STORED | Fate.UNSEEN | Fate.MODELLED))


def fate_of(routine: Routine, start: ast.AST) -> Fate:
    """Follows a series for as long as it keeps its rows, into the callers in the same file."""
    fate, seen, left = Fate.NONE, {start}, [(routine, start)]
    while left and len(seen) < MAX_STEPS:
        inside, node = left.pop()
        met, onward = _step(inside, node)
        fate |= met
        if Fate.RETURNED in met and inside is routine and routine.name:
            left += [each for each in routine.callers if each[1] not in seen]
            seen.update(call for _, call in routine.callers)
        left += [(inside, each) for each in onward if each not in seen]
        seen.update(onward)
    return fate & ~(Fate.LABELLED | Fate.OUTCOME) if Fate.TRADED in fate else fate


def full_fate(routine: Routine, start: ast.AST, hops: int = MAX_HOPS) -> Fate:
    """The same, through the project's functions that it is given to, and up through the callers' callers."""
    fate = _fate_within(routine, [start])
    if Fate.RETURNED in fate:
        callers = routine.callers if hops else []
        fate |= Fate.NONE if callers else Fate.UNSEEN
        for caller, call in callers[:MAX_CALLERS]:
            fate |= full_fate(caller, call, hops - 1)
    return fate & ~(Fate.LABELLED | Fate.OUTCOME) if Fate.TRADED in fate else fate


def _fate_within(routine: Routine, starts: Sequence[ast.AST]) -> Fate:
    fate, seen, left = Fate.NONE, set(starts), list(starts)
    while left and len(seen) < MAX_STEPS:
        met, onward = _step(routine, node := left.pop())
        if (inside := _fate_as_an_argument(routine, node)) is not None:
            met |= inside & ~Fate.RETURNED
            onward = onward if Fate.RETURNED in inside else []
        fate |= met
        left += [each for each in onward if each not in seen]
        seen.update(onward)
    return fate


def _fate_as_an_argument(routine: Routine, node: ast.AST) -> Fate | None:
    """None unless it goes to a function of the project's."""
    call = routine.parent.get(node)
    call = routine.parent[call] if isinstance(call, ast.keyword) else call
    if not isinstance(call, ast.Call) or node is call.func or (called := callee(routine, call)) is None:
        return None
    name = next((name for name, value in called.given(call).items() if value is node), "")
    if (key := (_fate_within, name)) not in called.worked_out:
        called.worked_out[key] = Fate.RETURNED  # if it calls itself
        called.worked_out[key] = _fate_within(called, called.loads.get(name, ()))
    found: Fate = called.worked_out[key]
    return found


def meetings(routine: Routine, figure: ast.AST, is_wanted: Callable[[ast.AST], bool]) -> list[ast.AST]:
    """The operations in which a figure, or what is made of it, meets a wanted value."""
    found: list[ast.AST] = []
    seen: set[ast.AST] = set()
    left = [figure]
    while left and len(seen) < MAX_STEPS // 2:
        seen.add(node := left.pop())
        above = routine.parent.get(node)
        above = routine.parent[above] if isinstance(above, ast.keyword) else above
        if above is not None and (isinstance(above, ast.BinOp | ast.Compare) or name_of(above) in _APPLYING):
            others = (each for each in ast.iter_child_nodes(above) if each is not node)
            walked = _walked_by(routine, above)
            if isinstance(above, ast.Compare) and isinstance(above.ops[0], ast.Eq):
                continue  # It only finds the row that holds the figure.
            if any(map(is_wanted, (*others, *walked))):
                found.append(above)
                continue
        if isinstance(above, ast.Assign | ast.AnnAssign) and node is above.value:
            first = above.targets[0] if isinstance(above, ast.Assign) else above.target
            targets = first.elts if isinstance(first, ast.Tuple) else [first]
            left += [each for target in targets for each in routine.uses(target, node) if each not in seen]
        elif isinstance(above, ast.expr) and above not in seen and not isinstance(above, ast.JoinedStr):
            left.append(above)
    return found


def _walked_by(routine: Routine, node: ast.AST) -> Iterator[ast.AST]:
    """The rows for each of which a comprehension or a lambda works this out."""
    for each in routine.ancestors(node):
        if isinstance(each, ast.ListComp):
            yield each.generators[0].iter
        elif isinstance(each, ast.Lambda) and isinstance(call := routine.parent[each], ast.Call):
            yield call.func


def _step(routine: Routine, node: ast.AST) -> tuple[Fate, list[ast.AST]]:
    above = routine.parent.get(node)
    if isinstance(above, ast.Return | ast.Yield):
        return Fate.RETURNED, []
    if isinstance(above, ast.Assign | ast.AnnAssign | ast.AugAssign):
        return _assigned(routine, above) if node is above.value else (Fate.NONE, [])
    if isinstance(above, ast.Subscript) and node is above.value and is_at_the_end(above):
        return Fate.NEWEST, []
    if isinstance(above, ast.Subscript) and node is above.value and _is_one_of_many(routine, above):
        return Fate.NONE, []
    if isinstance(above, ast.If) and node is above.test and _is_for_the_loops_bar(routine, node):
        return Fate.TIMED | Fate.HANDED, []
    if isinstance(above, ast.comprehension) and node in above.ifs:
        return Fate.HANDED, []
    if isinstance(above, ast.BinOp) and isinstance(above.op, ast.MatMult):
        is_applied = node is above.left and key_of(above.right).startswith("self.")
        return Fate.MODELLED if is_applied else Fate.NONE, []
    if isinstance(above, ast.Subscript) and node is above.slice and isinstance(above.ctx, ast.Store):
        return Fate.STORED | Fate.COLUMN | _named(_marked(above)), []  # It marks rows.
    if isinstance(above, ast.Subscript) and node is above.slice:
        return Fate.HANDED, [above]
    if isinstance(above, ast.For) and node is above.iter:
        return Fate.NONE, [
            use for part in ast.walk(above.target) if isinstance(part, ast.Name) for use in routine.uses(part, node)
        ]
    if isinstance(above, ast.Call):
        return _called(above, node)
    if isinstance(above, ast.keyword) and name_of(routine.parent[above]) == "assign":
        return Fate.STORED | Fate.COLUMN | _named(above.arg or "") | _grouped_by(routine, above.arg or ""), []
    is_value = isinstance(above, ast.expr | ast.keyword) and not isinstance(above, ast.JoinedStr)
    return Fate.NONE, [above] if above is not None and is_value else []


def is_at_the_end(pick: ast.Subscript) -> bool:
    """As `x[-1]`, `x[-1, 0]` and `x[-n:]` are."""
    rows = pick.slice.elts[0] if isinstance(pick.slice, ast.Tuple) and pick.slice.elts else pick.slice
    first = rows.lower if isinstance(rows, ast.Slice) else rows
    return isinstance(first, ast.UnaryOp) and isinstance(first.op, ast.USub)


def _is_one_of_many(routine: Routine, pick: ast.Subscript) -> bool:
    """A number may pick a member of a tuple, and so keep the rows."""
    return literal(pick.slice) is None and is_one_row(routine, pick)


def _is_for_the_loops_bar(routine: Routine, test: ast.AST) -> bool:
    loop = routine.loop_around(test)
    cursor = key_of(loop.target) if isinstance(loop, ast.For) and name_of(loop.iter) == "range" else None
    return any(isinstance(each, ast.Subscript) and key_of(each.slice) == cursor for each in ast.walk(test))


def _marked(target: ast.Subscript) -> str:
    """The name in `signal[mask]` or in `table.loc[mask, "signal"]`."""
    column = literal(target.slice.elts[-1]) if isinstance(target.slice, ast.Tuple) else None
    return column if isinstance(column, str) else key_of(target.value)


def _called(call: ast.Call, node: ast.AST) -> tuple[Fate, list[ast.AST]]:
    name = name_of(call)
    if wording.is_chart(name):
        return Fate.DRAWN, []
    if name == "append" and node is not call.func:
        return Fate.STORED, []
    if name in ("alias", "with_columns") and call.args:
        return Fate.STORED | Fate.COLUMN | _named(wording.names_in(call.args[0]) if name == "alias" else ""), []
    if name in ("fit", "predict", "predict_proba", "train_test_split", "fit_predict") and node is not call.func:
        return Fate.MODELLED, []
    if name in ("groupby", "crosstab", "pivot_table") and node is not call.func:
        return Fate.GROUPED, []
    if name in ("argsort", "nlargest", "nsmallest", "sort_values", "sorted"):
        return Fate.SORTED, [call]
    if sums_up(call):
        return Fate.NONE, []
    is_handed = node is not call.func and key_of(receiver_of(call)) in ("", "self") and not hasattr(builtins, name)
    return Fate.TIMED if name in ALONG_TIME else Fate.HANDED if is_handed else Fate.NONE, [call]


def _assigned(routine: Routine, statement: ast.Assign | ast.AnnAssign | ast.AugAssign) -> tuple[Fate, list[ast.AST]]:
    first = statement.targets[0] if isinstance(statement, ast.Assign) else statement.target
    fate: Fate = Fate.NONE
    onward: list[ast.AST] = []
    is_a_class = bool(_CLASSES.search(routine.text(statement.value)))
    for target in first.elts if isinstance(first, ast.Tuple) else [first]:
        name = key_of(target).rpartition(".")[2] or wording.names_in(getattr(target, "slice", target))
        name = re.sub("(?i)labels?", "", name) if is_a_class and isinstance(target, ast.Name) else name
        fate |= _named(name) | (Fate.NONE if isinstance(target, ast.Name) else Fate.STORED)
        if isinstance(target, ast.Subscript) and isinstance(target.slice, ast.Constant | ast.JoinedStr | ast.Name):
            fate |= Fate.COLUMN | _grouped_by(routine, name)
        if re.search("(?i)(?<![a-z])train|train$", name):
            fate |= Fate.MODELLED
        if not wording.is_label(name):
            onward += routine.uses(target, statement.value or statement)
    return fate, onward


def _grouped_by(routine: Routine, column: str) -> Fate:
    is_a_key = column and routine.says(*(f"groupby({start}{column.lower()}" for start in ('"', "'", '["', "['")))
    return Fate.GROUPED if is_a_key else Fate.NONE


def _named(name: str) -> Fate:
    if wording.is_label(name):
        return Fate.LABELLED | Fate.OUTCOME
    if wording.is_outcome(name) and "signal" not in name:
        return Fate.OUTCOME
    if wording.is_decision(name):
        return Fate.TRADED | Fate.DECIDED
    return Fate.TRADED if wording.is_indicator(name) else Fate.NONE

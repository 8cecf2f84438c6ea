"""A label's horizon, against the gap that is left between training and test rows."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator
from datetime import date
from typing import NamedTuple

from holdwater.servers.code.analyser.domain.hazards import Hazard, Weight
from holdwater.servers.code.analyser.outline.graph import imported_texts
from holdwater.servers.code.analyser.outline.parts import TEST, TRAIN, leads_in, learned_from, ranges_of
from holdwater.servers.code.analyser.outline.routines import Routine, literal, name_of, option
from holdwater.servers.code.analyser.outline.signs import Concern, Sign
from holdwater.shared.i18n import say

NO_GAP = Concern(
    Hazard.SPLIT,
    say("The training rows run right up to the split, so their last labels hold prices from after it"),
    say("Does a label span more than one bar, with nothing to keep it from crossing the split?"),
    say("the label's horizon"),
)
A_GAP = Concern(
    Hazard.SPLIT,
    say("A gap is left at the split"),
    say(
        "Is it at least the longest label's horizon, counted in the same unit "
        "(bars, not calendar days or a panel's rows)?"
    ),
    say("the label's horizon, and the value that callers pass"),
)
SHORT_GAP = A_GAP._replace(claim=say("The gap at the split is shorter than the label's horizon"))

_GAP = re.compile(r"purg|embargo|(?<![a-z])gap")
_LONG_LABEL = re.compile(
    r"shift\(- ?(?!1 ?[,)])|(?:fwd|forward|future|target|label)_(?:ret\w*?_?)?(?:[2-9]|\d\d)|horizon(?!t)"
    r"|(?:forward|fwd|label|prediction|pred|target|forecast)_(?:days|bars|periods?|window|horizon)|triple_barrier|holding_period"
)
_LEARNS = (
    ".fit(",
    "y_train",
    "train_y",
    "labels",
    "label_col",
    "target_col",
    "torch",
    "lightgbm",
    "xgboost",
    "sklearn",
    "y[",
)
_LABELS = re.compile(r"labels?[\[,)_]|target_col|(?<![a-z])y(?![a-z])|\.fit\(|fwd|forward_ret")
_SUPERVISED = re.compile(r"(?<![a-z])(y|labels?|targets?)\w*(\.i?loc)?\[|y_train =|target_col|label_col")
_INTRADAY = re.compile(r"intraday|minute|\d ?min\b|[\"'_]\d+m\b|session")
_SET_BACK = re.compile(r"- *\(?(self\.)?\w*(horizon|days|bars|ahead|\bh\b)|- *[\w.]*(timedelta|offset|bday)")


class Cut(NamedTuple):
    """Where the training rows end."""

    node: ast.AST
    bound: ast.expr | None
    is_shared: bool  # the test rows are seen to begin on that very spot


def signs(routine: Routine) -> Iterator[Sign]:
    if not routine.says("yield", "train", "split", "in_sample", "is_end", "purg", "embargo", "int(len(", ".fit("):
        return
    source, project = routine.source, routine.project
    learns = source.mentions(*_LEARNS, "horizon", "embargo", "timeseriessplit")
    if not learns and not (project.has_long_labels and source.mentions("fold", "split") and routine.says("train")):
        return
    yield from _gaps(routine)
    for name, call in routine.calls if routine.says("purged") else ():
        if name.startswith("Purged") and not re.search(
            "purge_|embargo|gap|t1|horizon", routine.text(call).partition("(")[2]
        ):
            yield A_GAP.at(routine, call, Weight.FAIR)  # It is left at its default.
    cuts = list(_cuts(routine))
    is_long = bool(cuts) and any(
        map(_LONG_LABEL.search, (source.lowered, *map(str.lower, imported_texts(routine.file[0]).values())))
    )
    is_long |= project.has_long_labels
    is_long &= not re.search(r"horizon\w*(: int)? ?= ?1\b", source.lowered)
    has_labels = bool(_LABELS.search(routine.code)) or routine.says("shift(-")
    for node, bound, is_shared in cuts:
        made = routine.definition(bound) if bound is not None else None
        written = " ".join(map(routine.text, (bound, made)))
        if _GAP.search(written + routine.text(node) + routine.after(node, 8)):
            continue
        if _is_trimmed(routine, node) or _days_to_the_next_start(routine, bound) > 4:
            continue
        if not is_shared and _SET_BACK.search(written) and not re.search(r"days=1\)", written):
            yield from [A_GAP.at(routine, node, Weight.FAIR)] if has_labels and "horizon" not in written else ()
        elif not is_shared and not has_labels:
            is_named = is_long and learns and TRAIN.search(routine.text(routine.statement(node)).partition("=")[0])
            yield from [NO_GAP.at(routine, node, Weight.FAIR)] if is_named else ()
        else:
            is_supervised = _is_supervised(routine, node)
            is_bare = not _GAP.search(routine.code) and "horizon" not in written and not routine.is_training
            ends_within_a_day = re.search("day|date|year|yr", routine.history(node)) and _INTRADAY.search(
                source.lowered
            )
            if is_long and is_supervised and is_shared and is_bare and not ends_within_a_day:
                yield NO_GAP.at(routine, node, Weight.SURE, node)
            else:
                yield NO_GAP.at(routine, node, Weight.STRONG if is_long else Weight.FAIR)
            if made is not None and is_long:
                yield NO_GAP.at(routine, made, Weight.FAIR)


def _is_supervised(routine: Routine, cut: ast.AST) -> bool:
    """The rows that are cut have labels. A script does many things, so a fit somewhere in it does not show that."""
    if isinstance(cut, ast.Call) or any(routine.number(each) != 1 for each in leads_in(routine)):
        return True
    if routine.name:
        return bool(learned_from(routine) or _SUPERVISED.search(routine.code))
    return cut in learned_from(routine) or bool(_SUPERVISED.search(routine.text(cut) + routine.after(cut, 8)))


def _is_trimmed(routine: Routine, cut: ast.AST) -> bool:
    """The last training rows are taken off again, or the rows are cut by when their labels end."""
    is_by_label = isinstance(cut, ast.Compare) and re.search(r"label|exit|_end|t1|horizon", routine.text(cut.left))
    later = routine.text(routine.statement(cut)).partition(routine.text(cut))[2] + routine.after(cut, 2)
    return bool(is_by_label or re.search(r"\[ ?: ?-", later))


def _days_to_the_next_start(routine: Routine, bound: ast.expr | None) -> int:
    """Where the parts are cut at dates that are written out."""
    end, *starts = (_as_date(each) for each in (bound, *(each.lower for each in ranges_of(routine))))
    return min(((each - end).days for each in starts if each and end and each >= end), default=0)


def _as_date(node: ast.AST | None) -> date | None:
    try:
        return date.fromisoformat(str(literal(node)))
    except ValueError:
        return None


def _cuts(routine: Routine) -> Iterator[Cut]:
    for call in routine.calls_to("TimeSeriesSplit", "train_test_split"):
        if name_of(call) == "TimeSeriesSplit" or literal(option(call, "shuffle")) is False:
            yield Cut(call, None, True)
    ends: dict[str, tuple[ast.AST, ast.expr]] = {}
    starts = set()
    for node, lower, upper in ranges_of(routine):
        starts.add(routine.text(lower))
        statement = routine.statement(node)
        kept_as = routine.text(statement.targets[0]) if isinstance(statement, ast.Assign) else ""
        if (
            upper is None
            or isinstance(literal(upper), int | float)
            or (TEST.search(kept_as) and not TRAIN.search(kept_as))
        ):
            continue
        if isinstance(getattr(node, "ctx", None), ast.Store) or (
            isinstance(statement, ast.Expr)
            and node not in learned_from(routine)
            and not re.search("append|yield", routine.text(statement))
        ):
            continue
        if TRAIN.search(f"{kept_as} {routine.text(upper)}") or _is_training(routine, node, upper):
            ends.setdefault(routine.text(upper), (node, upper))
    starts |= {routine.text(part) for call in routine.calls_to("predict", "predict_proba") for part in _indexes(call)}
    yield from (Cut(node, upper, bound in starts) for bound, (node, upper) in ends.items())
    for name, settings in routine.settings.items():
        target, value = settings[0]
        written = routine.text(value)
        if re.search("(test|val|valid|oos)_(start|begin)", name) and re.search("(train|is)_end", written):
            yield Cut(target, value, not re.search(r"\+ *(?!1\b|.*\(days=1\))\w", written))
        elif re.search("(train|is)_end", name) and re.match(
            r"\w*(test|val|valid|oos)_(start|begin)\w*($| - (1$|.*days=1\)))", written
        ):
            yield Cut(target, value, True)


def _indexes(call: ast.Call) -> Iterator[ast.AST]:
    """Of the single rows that a call is given."""
    for part in ast.walk(call):
        if isinstance(part, ast.Subscript):
            yield part.slice.elts[0] if isinstance(part.slice, ast.List) and part.slice.elts else part.slice


def _is_training(routine: Routine, node: ast.AST, bound: ast.expr) -> bool:
    """Fitted on, or cut at a split or at a fraction of the rows."""
    if node in learned_from(routine) and not isinstance(node, ast.Call):
        if re.search("top|feat|col", routine.text(bound)):
            return False
        return not isinstance(node, ast.Compare) or bool(
            re.search("date|time|index|day|year|month|yr", routine.text(node))
        )
    pair = routine.parent[node]
    if isinstance(pair, ast.Tuple) and pair.elts[0] is node and isinstance(routine.parent[pair], ast.Yield):
        return True
    is_fraction = re.match(r"int\(.*len\(", routine.text(routine.definition(bound)))
    is_named = re.match(r"(self\.)?split(?!s)", routine.text(bound)) or "train_end" in routine.history(bound)
    return bool(is_fraction or is_named) and not isinstance(routine.parent.get(node), ast.Attribute)


def _gaps(routine: Routine) -> Iterator[Sign]:
    if not _GAP.search(routine.code) or not routine.source.mentions(
        "label", "horizon", "timedelta", "shift(-", "target"
    ):
        return
    gaps = list(_gaps_left(routine))
    horizons = [each.number(lead) or 0 for each in routine.file for lead in leads_in(each)] if gaps else []
    is_long = bool(gaps) and _LONG_LABEL.search(routine.source.lowered)
    for node, gap in gaps:
        history, size = routine.history(gap), routine.number(gap)
        is_in_calendar_days = "timedelta" in history and not re.search(r"\* ?[12]|business|bday", history)
        if size is not None and size == int(size) and horizons and size < max(horizons) - 1:
            yield SHORT_GAP.at(routine, node, Weight.SURE if size < min(horizons) - 1 else Weight.STRONG, node)
        elif is_in_calendar_days or size == 0:
            yield A_GAP.at(routine, node, Weight.STRONG if is_long else Weight.FAIR if size != 0 else Weight.SLIGHT)
        elif not re.search("horizon|target|label", history) and not (size and horizons and all(horizons)):
            yield A_GAP.at(routine, node, Weight.FAIR if is_long else Weight.SLIGHT)


def _gaps_left(routine: Routine) -> Iterator[tuple[ast.AST, ast.expr]]:
    """Where a bound is moved by a gap, or a splitter is given one."""
    for node in routine.nodes(ast.BinOp) if TRAIN.search(routine.code) else ():
        is_moved = isinstance(node.op, ast.Add | ast.Sub) and not _GAP.search(routine.text(node.left))
        if is_moved and _GAP.search(routine.text(node.right)) and not isinstance(routine.statement(node), ast.If):
            yield node, node.right
    for given in routine.nodes(ast.keyword):
        if _GAP.match(given.arg or "") and re.search("(?i)split|fold|cv", name_of(routine.parent[given])):
            yield given.value, given.value

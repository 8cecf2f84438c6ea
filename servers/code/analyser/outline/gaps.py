"""A label's horizon, against the gap that is left between training and test rows."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator
from typing import NamedTuple

from holdwater.servers.code.analyser.domain.hazards import Hazard, Weight
from holdwater.servers.code.analyser.outline.routines import Routine, literal, name_of, option
from holdwater.servers.code.analyser.outline.signs import Concern, Sign
from holdwater.servers.code.analyser.outline.splits import TEST, TRAIN

NO_GAP = Concern(
    Hazard.SPLIT,
    "The training rows run right up to the split, so their last labels are made of prices from after it",
    "Does a label span more than one bar, with nothing to keep it from crossing the split?",
    "the label's horizon",
)
SHORT_GAP = Concern(
    Hazard.SPLIT,
    "A gap is left at the split",
    "Is it at least the longest label's horizon, counted in the same unit (bars, not calendar days or a panel's rows)?",
    "the label's horizon, and the value that callers pass",
)

_GAP = re.compile(r"purg|embargo|(?<![a-z])gap")
_HORIZONS = (
    "horizon",
    "forward_days",
    "forward_bars",
    "forward_period",
    "forward_window",
    "fwd_days",
    "holding_period",
)
_LABELS = re.compile(r"label|target|(?<![a-z])y(?![a-z])|\.fit\(|fwd|forward_ret|(?<![a-z_])train\w*\(")
_SUPERVISED = re.compile(r"labels?\b|target_col|(?<![a-z])y(?![a-z])|\.fit\(")
_SET_BACK = re.compile(r"- *\(?(self\.)?\w*(horizon|days|bars|ahead|\bh\b)|- *[\w.]*(timedelta|offset|bday)")


class Cut(NamedTuple):
    """Where the training rows end."""

    node: ast.AST
    bound: ast.expr | None
    is_shared: bool  # the test rows are seen to begin on that very spot


def signs(routine: Routine) -> Iterator[Sign]:
    source, has_long_labels = routine.source, routine.project.has_long_labels
    if not routine.says("train", "split", "in_sample", "is_end", "purg", "embargo", "int(len(", ".fit("):
        return
    if not (
        has_long_labels
        or source.mentions("label", ".fit(", "fold", "horizon", "target", "y_train", "embargo", "y[", "x[")
    ):
        return
    yield from _short_gaps(routine)
    is_long = (
        has_long_labels
        or bool(re.search(r"(fwd|forward|target|label)_\w*\d", routine.code))
        or source.mentions(*_HORIZONS)
    )
    has_labels = bool(_LABELS.search(routine.code))
    for node, bound, is_shared in _cuts(routine):
        made = routine.definition(bound) if bound is not None else None
        written = " ".join(map(routine.text, (bound, made)))
        if _GAP.search(written + routine.text(node) + routine.after(node, 8)) or not (
            is_shared or (has_labels and not isinstance(node, ast.Call))
        ):
            continue
        if not is_shared and _SET_BACK.search(written):
            yield SHORT_GAP.at(routine, node, Weight.FAIR)
        elif (
            is_long
            and _SUPERVISED.search(routine.code)
            and is_shared
            and not _GAP.search(routine.code)
            and "horizon" not in written
        ):
            yield NO_GAP.at(routine, node, Weight.SURE, node)
        else:
            yield NO_GAP.at(routine, node, Weight.STRONG if is_long else Weight.FAIR)
        if made is not None and is_long:
            yield NO_GAP.at(routine, made, Weight.FAIR)


def _cuts(routine: Routine) -> Iterator[Cut]:
    for call in routine.calls_to("TimeSeriesSplit", "train_test_split"):
        if name_of(call) == "TimeSeriesSplit" or literal(option(call, "shuffle")) is False:
            yield Cut(call, None, True)
    ends: dict[str, tuple[ast.AST, ast.expr]] = {}
    starts = set()
    for node, lower, upper in _ranges(routine):
        starts.add(routine.text(lower))
        statement = routine.statement(node)
        kept_as = routine.text(statement.targets[0]) if isinstance(statement, ast.Assign) else ""
        if upper is None or literal(upper) is not None or (TEST.search(kept_as) and not TRAIN.search(kept_as)):
            continue
        if TRAIN.search(f"{kept_as} {routine.text(upper)}") or _is_training(routine, kept_as, upper):
            ends.setdefault(routine.text(upper), (node, upper))
    yield from (Cut(node, upper, bound in starts) for bound, (node, upper) in ends.items())
    for name, settings in routine.settings.items():
        target, value = settings[0]
        if re.search("(test|val|valid|oos)_(start|begin)", name) and re.search("(train|is)_end", routine.text(value)):
            yield Cut(target, value, not re.search(r"\+ *(?!1\b|.*\(days=1\))\w", routine.text(value)))


def _is_training(routine: Routine, kept_as: str, bound: ast.expr) -> bool:
    """Cut at a split or at a fraction of the rows, or then fitted on."""
    is_fraction = re.match(r"int\(.*len\(", routine.text(routine.definition(bound)))
    if is_fraction or re.match(r"(self\.)?split(?!s)", routine.text(bound)) or "train_end" in routine.history(bound):
        return True
    return kept_as.isidentifier() and bool(re.search(rf"\.fit\(\s*{kept_as}\b", routine.code))


def _ranges(routine: Routine) -> Iterator[tuple[ast.AST, ast.expr | None, ast.expr | None]]:
    """Each slice, range or comparison that picks rows, with its lower and upper bound."""
    for node in routine.nodes(ast.Slice):
        yield routine.parent[node], node.lower, node.upper
    for call in routine.calls_to("range", "arange", "slice"):
        if len(call.args) == 2 and not isinstance(routine.parent[call], ast.For | ast.comprehension):
            yield call, call.args[0], call.args[1]
    for test in routine.nodes(ast.Compare):
        if not isinstance(routine.statement(test), ast.If | ast.While | ast.Assert):
            if isinstance(test.ops[-1], ast.Lt | ast.LtE):
                yield test, test.left if len(test.ops) > 1 else None, test.comparators[-1]
            elif isinstance(test.ops[0], ast.Gt | ast.GtE | ast.Eq):
                yield test, test.comparators[0], None


def _short_gaps(routine: Routine) -> Iterator[Sign]:
    if not _GAP.search(routine.code) or not routine.source.mentions("label", "horizon", "timedelta"):
        return
    for node in routine.nodes(ast.BinOp):
        if isinstance(node.op, ast.Add | ast.Sub) and _GAP.search(routine.text(node.right)):
            history = routine.history(node.right)
            if not re.search("horizon|target|label", history) and TRAIN.search(routine.code):
                yield SHORT_GAP.at(routine, node, Weight.STRONG if "timedelta" in history else Weight.SLIGHT)

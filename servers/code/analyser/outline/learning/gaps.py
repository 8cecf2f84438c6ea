"""A label's horizon, against the gap that is left between training and test rows."""

from __future__ import annotations

import ast
import re
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from holdwater.servers.code.analyser.domain.hazards import Hazard, Weight
from holdwater.servers.code.analyser.outline.functions.carriers import as_given, carriers, holder_of, targets_of
from holdwater.servers.code.analyser.outline.functions.distances import ONE, Sum, between, is_an_overlap, sum_of
from holdwater.servers.code.analyser.outline.functions.graph import likely_callee, summary
from holdwater.servers.code.analyser.outline.functions.routines import Routine, key_of, literal, name_of, option
from holdwater.servers.code.analyser.outline.learning.fits import FIT
from holdwater.servers.code.analyser.outline.learning.labels import (
    HORIZON,
    SEVERAL,
    Horizon,
    horizon_of,
    labels_in,
    lead_of,
    reach_of,
)
from holdwater.servers.code.analyser.outline.learning.parts import (
    FORECASTS,
    TRAIN,
    is_for_training,
    kept_as,
    learned_from,
    lessons_of,
    ranges_of,
)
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
_LIBRARIES = (".fit(", ".train(", "torch", "lightgbm", "xgboost", "sklearn")
_MODELS = (*_LIBRARIES, "y_train", "train_y", "label", "target_col", "y[")
_INTRADAY = re.compile(r"intraday|minute|\d ?min\b|[\"'_]\d+m\b|session")
_CALENDAR = re.compile("day|date|year|yr|month")
_TRAINING_END = re.compile(r"(?<![a-z])(train|is|tr)_(end|stop)")
_TEST_START = re.compile(r"(?<![a-z])(test|val|valid|oos|te)_(start|begin)")


class Cut(NamedTuple):
    """Where the training rows end."""

    node: ast.AST
    gap: Sum | None  # from there to the first test row. None where that row is not seen.
    bound: ast.expr | None = None


def signs(routine: Routine) -> Iterator[Sign]:
    yield from _refits(routine)
    if not routine.says("yield", "train", "split", "in_sample", "is_end", "purg", "int(len(", ".fit("):
        return
    learns = routine.source.mentions(*_MODELS, "horizon", "embargo", "timeseriessplit")
    if not learns and not (routine.project.has_long_labels and routine.source.mentions("fold", "split")):
        return
    yield from _overlaps(routine)
    for cut in (*_splitters(routine), *(list(_slices(routine)) or _named_bounds(routine))):
        if cut.gap is not None and (cut.gap.keys() - {ONE} or cut.gap[ONE] > 1):
            yield from _with_a_gap(routine, cut, cut.gap)
        elif not _is_purged(routine, cut):
            yield from _with_no_gap(routine, cut)


def _with_no_gap(routine: Routine, cut: Cut) -> Iterator[Sign]:
    horizon = horizon_of(routine)
    if horizon.bars and not horizon.is_long:
        return
    weight = _weight_of(routine, cut, horizon)
    if weight > Weight.SLIGHT or not isinstance(cut.node, ast.Subscript | ast.Compare):
        yield NO_GAP.at(routine, cut.node, weight, cut.node)
    made = routine.definition(cut.bound) if cut.bound is not None else None
    if weight >= Weight.STRONG and made is not None and isinstance(routine.parent[made], ast.Assign):
        yield NO_GAP.at(routine, made, Weight.FAIR)


def _weight_of(routine: Routine, cut: Cut, horizon: Horizon) -> Weight:
    """For a finding, the rows have labels, a long one is made nearby, and the test rows follow at once."""
    is_labelled, is_adjacent = _has_labels(routine, cut), cut.gap is not None
    if not horizon.is_long:
        return Weight.FAIR if is_labelled or (is_adjacent and routine.source.mentions(*_MODELS)) else Weight.SLIGHT
    if not _has_a_model(routine) or not (is_adjacent or isinstance(cut.node, ast.Compare)):
        return Weight.FAIR
    seen = is_labelled + horizon.is_near + is_adjacent
    if seen == 3 and not _is_between_days(routine, cut):
        return Weight.SURE
    return Weight.STRONG if seen >= 2 else Weight.FAIR


def _has_a_model(routine: Routine) -> bool:
    """What an estimator's own `fit` holds back only stops its training."""
    return not routine.is_training and bool(routine.source.mentions(*_LIBRARIES) or routine.says("yield", "y_train"))


def _with_a_gap(routine: Routine, cut: Cut, gap: Sum) -> Iterator[Sign]:
    horizon, written = horizon_of(routine), " ".join(gap) + routine.history(cut.bound)
    size = _size_of(routine, gap)
    if not horizon.is_long:
        return
    if "timedelta" in written and not re.search(r"\* ?[12]|business|bday", written) and _is_tight(size, horizon):
        yield A_GAP.at(routine, cut.node, Weight.STRONG if horizon.is_near else Weight.FAIR)  # Weekends hold no bars.
    elif size is not None and horizon.is_near and SEVERAL not in horizon.bars:
        if size < max(horizon.bars) - 1:
            is_for_all = size < min(each for each in horizon.bars if each > 1) - 1
            yield SHORT_GAP.at(routine, cut.node, Weight.SURE if is_for_all else Weight.STRONG, cut.node)
    elif not HORIZON.search(written) and "label" not in written and "target" not in written:
        yield A_GAP.at(routine, cut.node, Weight.STRONG if size == 0 else Weight.FAIR)


def _is_tight(days: float | None, horizon: Horizon) -> bool:
    return days is None or days * 5 < max(horizon.bars) * 7


def _size_of(routine: Routine, gap: Sum) -> float | None:
    """A share of the rows has no size in bars."""
    total: float = gap[ONE]
    for name in gap.keys() - {ONE}:
        reads = (each for key, nodes in routine.loads.items() if key.lower() == name for each in nodes)
        if (value := routine.number(next(reads, None))) is None or value != int(value):
            return None
        total += gap[name] * value
    return total


def _has_labels(routine: Routine, cut: Cut) -> bool:
    """The training rows bring labels that were made before the cut. Those made from the part alone end with it."""
    if isinstance(cut.node, ast.Call) and name_of(cut.node) not in ("range", "arange", "slice"):
        return routine.source.mentions(*_MODELS)
    if isinstance(routine.statement(cut.node), ast.Expr) and routine.says("yield"):
        return routine.source.mentions("horizon", "label")  # a splitter for others
    bound = routine.text(cut.bound)
    alike = [node for node, _, upper in ranges_of(routine) if bound and routine.text(upper) == bound]
    rows = carriers(routine, cut.node, *alike)
    if _bring_labels(routine, rows):
        return True
    calls = (each for each in rows if isinstance(each, ast.Call) and not any(map(lead_of, rows)))
    helpers = ((helper, call) for call in calls if (helper := likely_callee(routine, call)))
    return any(each.given(call).get(name) in rows for each, call in helpers for name in _labelled_parameters(each))


def _bring_labels(routine: Routine, rows: dict[ast.AST, None]) -> bool:
    """Labels are cut or taken from these rows, or a model learns from them, with no shift on the way."""
    if any(map(lead_of, rows)) or any(_makes_labels(routine, each) for each in rows):
        return False
    lessons = (call for call in lessons_of(routine) if name_of(call) != "train")
    return any(any(labels_in(each)) for each in rows if isinstance(each, ast.Subscript)) or any(
        given in rows for call in lessons for given in call.args[:2]
    )


def _makes_labels(routine: Routine, node: ast.AST) -> bool:
    is_kept = isinstance(node, ast.Call) and isinstance(routine.parent[node], ast.Assign)
    helper = likely_callee(routine, node) if is_kept and isinstance(node, ast.Call) else None
    return helper is not None and bool(reach_of(helper))


@summary(list[str]())
def _labelled_parameters(routine: Routine) -> list[str]:
    names = routine.parameters[:3] if lessons_of(routine) else []
    return [name for name in names if _bring_labels(routine, carriers(routine, *as_given(routine, name)))]


def _overlaps(routine: Routine) -> Iterator[Sign]:
    """In a walk forward, the rows that are learnt from take in the first row that is forecast."""
    asked = {part for call in routine.calls_to(*FORECASTS) for each in call.args for part in routine.parts(each)}
    later = [each for each in ranges_of(routine) if each.node in asked and each.node not in learned_from(routine)]
    for node, _, upper in ranges_of(routine) if asked else ():
        if upper is None or node not in learned_from(routine) or node in asked or not routine.loop_around(node):
            continue
        starts = [each.lower for each in later if each.lower and not _compares(each.node, ast.Gt)]
        last_row = Counter({ONE: 0 if _compares(node, ast.LtE) else -1})
        gaps = (between(routine, upper, each) for each in (*starts, *_rows_forecast(routine)))
        if last_row in gaps and _bring_labels(routine, carriers(routine, node)):
            yield FIT.at(routine, node, Weight.SURE if horizon_of(routine).is_near else Weight.STRONG, node)
            return


def _refits(routine: Routine) -> Iterator[Sign]:
    """Each block of a walk forward is filled in by a model that was fitted up to the block's end."""
    ends = {
        routine.text(upper): fit
        for fit in routine.calls_to("fit")
        for node, _, upper in ranges_of(routine)
        if upper is not None and fit.args and routine.loop_around(fit) and node in routine.parts(fit.args[0])
    }
    for call in routine.calls_to(*FORECASTS) if ends else ():
        for block in (getattr(each, "slice", None) for each in targets_of(routine, call)):
            if isinstance(block, ast.Slice) and block.lower and (fit := ends.get(routine.text(block.upper))):
                yield FIT.at(routine, call, Weight.STRONG, fit)


def _compares(node: ast.AST, kind: type[ast.cmpop]) -> bool:
    return isinstance(node, ast.Compare) and isinstance(node.ops[-1], kind)


def _is_purged(routine: Routine, cut: Cut) -> bool:
    """The last training rows are taken off again, or the rows are cut by when their labels end."""
    if isinstance(cut.node, ast.Compare) and re.search("label|exit|_end|t1|horizon", routine.text(cut.node.left)):
        return True
    later = routine.text(routine.statement(cut.node)) + routine.after(cut.node, 10)
    is_set_back = re.search(rf"- ?\(?[\w.]*(?:{HORIZON.pattern})", later)
    return bool(_GAP.search(later) or is_set_back or re.search(r"train\w*(\.iloc)?\[ ?: ?-|\]\[: ?-", later))


def _is_between_days(routine: Routine, cut: Cut) -> bool:
    """Labels that end within the day do not cross such a cut."""
    return bool(_CALENDAR.search(routine.text(cut.node)) and _INTRADAY.search(routine.source.lowered))


def _splitters(routine: Routine) -> Iterator[Cut]:
    for name, call in routine.calls if routine.says("split", "purged", "fold") else ():
        gaps = [each.value for each in call.keywords if _GAP.match(each.arg or "")]
        if any(HORIZON.search(each.arg or "") for each in call.keywords):
            continue  # The splitter is told the horizon.
        if gaps and re.search("(?i)split|fold|cv", name):
            total = Counter({ONE: 0})
            for each in gaps:
                total.update(sum_of(routine, each))
            yield Cut(gaps[0], total, gaps[0])
        elif name == "TimeSeriesSplit" or (name == "train_test_split" and literal(option(call, "shuffle")) is False):
            yield Cut(call, Counter())
        elif name.startswith("Purged") and not re.search("t1|horizon|times", routine.text(call)):
            yield Cut(call, Counter(["its default gap"]))


def _slices(routine: Routine) -> Iterator[Cut]:
    """Each end of the training rows, with the nearest start of other rows."""
    ranges = [each for each in ranges_of(routine) if not isinstance(getattr(each.node, "ctx", None), ast.Store)]
    ends: dict[str, tuple[ast.AST, ast.expr]] = {}
    for node, _, upper in ranges:
        if upper is not None and _may_be_a_cut(routine, node, upper) and is_for_training(routine, node):
            ends.setdefault(routine.text(upper), (node, upper))
    for node, upper in ends.values():
        starts = [each.lower for each in ranges if each.lower and not TRAIN.search(kept_as(routine, each.node))]
        gaps = [between(routine, upper, start) for start in (*starts, *_rows_forecast(routine))]
        gap = min((each for each in gaps if each is not None and not is_an_overlap(each)), key=len, default=None)
        if (
            gap is not None
            or node in learned_from(routine)
            or isinstance(node, ast.Compare)
            or _CALENDAR.search(routine.text(node))
        ):
            yield Cut(node, gap if gap is not None else _set_back(routine, upper), upper)


def _may_be_a_cut(routine: Routine, node: ast.AST, upper: ast.expr) -> bool:
    """Not the first few rows, the best few features, or a limit on some value."""
    if isinstance(literal(upper), int | float) and not isinstance(node, ast.Compare):
        return False
    if isinstance(node, ast.Compare):
        written = " ".join(map(routine.text, routine.lineage(node)[:3]))
        return bool(re.search("date|time|index|day|year|month|yr|split|cut|(?<![a-z])(dt|ts|end)(?![a-z])", written))
    return not re.search("top|feat|col|batch", routine.text(upper)) and (
        not isinstance(node, ast.Subscript) or "path" not in key_of(holder_of(node))
    )


def _set_back(routine: Routine, bound: ast.expr) -> Sum | None:
    """With no test rows in sight, what is taken off a bound may still be named as a gap."""
    terms = sum_of(routine, bound).items()
    return Counter({name: -n for name, n in terms if n < 0 and (_GAP.search(name) or HORIZON.search(name))}) or None


def _rows_forecast(routine: Routine) -> Iterator[ast.expr]:
    """The indexes of single rows that are forecast."""
    for part in (part for call in routine.calls_to(*FORECASTS) for each in call.args for part in routine.parts(each)):
        if isinstance(part, ast.Subscript) and not key_of(part) and not isinstance(part.slice, ast.Slice):
            yield part.slice.elts[0] if isinstance(part.slice, ast.List) and part.slice.elts else part.slice


def _named_bounds(routine: Routine) -> Iterator[Cut]:
    """Folds that are only described here, and cut elsewhere."""
    pairs = [(name.lower(), value) for name, settings in routine.settings.items() for _, value in settings[:1]]
    end = next((value for name, value in pairs if _TRAINING_END.search(name)), None)
    start = next((value for name, value in pairs if _TEST_START.search(name)), None)
    if end is not None and start is not None and (gap := between(routine, end, start)) is not None:
        yield Cut(max(end, start, key=lambda each: each.lineno), gap)

"""A label's horizon, against the gap that is left between training and test rows."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator

from holdwater.servers.code.analyser.domain.hazards import Hazard, Weight
from holdwater.servers.code.analyser.outline.functions.carriers import carriers, holder_of
from holdwater.servers.code.analyser.outline.functions.distances import ONE, Sum
from holdwater.servers.code.analyser.outline.functions.routines import Routine, key_of, name_of
from holdwater.servers.code.analyser.outline.learning import walks
from holdwater.servers.code.analyser.outline.learning.axes import is_a_fixture
from holdwater.servers.code.analyser.outline.learning.cuts import CALENDAR, GAP, Cut, cuts_of
from holdwater.servers.code.analyser.outline.learning.horizons import (
    HORIZON,
    SEVERAL,
    Horizon,
    horizon_of,
    label_reach_of,
    leads_by_name,
)
from holdwater.servers.code.analyser.outline.learning.parts import TRAIN, ranges_of
from holdwater.servers.code.analyser.outline.learning.settings import numbers_of
from holdwater.servers.code.analyser.outline.learning.teaching import (
    LIBRARIES,
    are_labelled_later,
    are_trimmed,
    bring_labels,
    has_labels,
    is_handed_out,
    received_by,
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
IN_DAYS = A_GAP._replace(
    claim=say("The gap at the split is counted in calendar days, which hold fewer bars than the label spans")
)
IN_ROWS = A_GAP._replace(
    claim=say("The gap at the split is counted in a panel's rows, and each date has a row for every name")
)

BARS_IN_A_MONTH = 23
_MODELS = (*LIBRARIES, "y_train", "train_y", "label", "target_col", "y[")
_INTRADAY = re.compile(r"intraday|minute|\d ?min\b|[\"'_]\d+m\b|session")
_OVER_DAYS = re.compile(r"(fwd|forward|future|target|label)[a-z_]*(\d+|})d(?![a-z])")
_STRIDE = re.compile(r"\[:: ?([\w.]+)\]")
_OPEN_AT_WEEKENDS = ("crypto", "btc", "usdt", "binance", "ccxt", "calendar")


def signs(routine: Routine) -> Iterator[Sign]:
    if is_a_fixture(routine):
        return
    yield from walks.signs(routine)
    if not routine.says("yield", "train", "split", "in_sample", "is_end", "purg", "int(len(", ".fit("):
        return
    learns = routine.source.mentions(*_MODELS, "horizon", "embargo", "timeseriessplit")
    if not learns and not (routine.project.has_long_labels and routine.source.mentions("fold", "split", "train")):
        return
    for cut in cuts_of(routine):
        if cut.gap is not None and (cut.gap.keys() - {ONE} or cut.gap[ONE] > 1):
            yield from _with_a_gap(routine, cut, cut.gap)
        else:
            yield from _with_no_gap(routine, cut)


def _with_no_gap(routine: Routine, cut: Cut) -> Iterator[Sign]:
    if (weight := _weight_of(routine, cut)) is None or _is_purged(routine, cut):
        return
    if weight > Weight.SLIGHT or not isinstance(cut.node, ast.Subscript | ast.Compare):
        yield NO_GAP.at(routine, cut.node, weight, cut.node)
    made = routine.definition(cut.bound) if cut.bound is not None else None
    if weight >= Weight.STRONG and made is not None and isinstance(routine.parent[made], ast.Assign):
        yield NO_GAP.at(routine, made, Weight.FAIR)


def _weight_of(routine: Routine, cut: Cut) -> Weight | None:
    """For a finding, the rows have labels, a long one is seen to be made, and the test rows follow at once."""
    is_labelled, is_adjacent = _is_labelled(routine, cut), cut.gap is not None
    if is_labelled is False:
        return None
    horizon = horizon_of(routine)
    if horizon.bars and not horizon.is_long:
        return None
    if not horizon.is_long:
        return Weight.FAIR if is_labelled or (is_adjacent and routine.source.mentions(*_MODELS)) else Weight.SLIGHT
    if _is_within_training(routine, cut) or not (is_adjacent or isinstance(cut.node, ast.Compare)):
        return Weight.FAIR
    if not routine.source.mentions(*LIBRARIES, "y_train", ".predict") and not (
        is_labelled and is_handed_out(routine, cut.node)
    ):
        return Weight.FAIR
    seen = bool(is_labelled) + horizon.is_near + is_adjacent
    if seen == 3 and not _may_end_in_time(routine, cut, horizon):
        return Weight.SURE
    return Weight.STRONG if seen >= 2 else Weight.FAIR


def _is_within_training(routine: Routine, cut: Cut) -> bool:
    """What is held back from rows that are all for training only stops that training."""
    given = cut.node.args if isinstance(cut.node, ast.Call) else [cut.node]
    wholes = (key_of(holder_of(each)) for each in given if isinstance(each, ast.expr))
    return routine.is_training or any(each in routine.parameters and TRAIN.search(each.lower()) for each in wholes)


def _rows_of(routine: Routine, cut: Cut) -> dict[ast.AST, None]:
    bound = routine.text(cut.bound)
    alike = [node for node, _, upper in ranges_of(routine) if bound and routine.text(upper) == bound]
    return carriers(routine, cut.node, *alike)


def _is_labelled(routine: Routine, cut: Cut) -> bool | None:
    """Whether the training rows bring labels that were made before the cut. None if the code does not show it."""
    if cut.is_a_splitter:
        return routine.source.mentions(*_MODELS) or None
    rows = _rows_of(routine, cut)
    if are_labelled_later(routine, rows):
        return False
    if bring_labels(routine, rows) and (has_labels(routine.file[0]) or horizon_of(routine).is_near):
        return True
    onward = received_by(routine, cut.node)
    if any(bring_labels(*each) for each in onward):
        return True
    if onward and all(are_labelled_later(*each) for each in onward):
        return False
    is_a_splitter = is_handed_out(routine, cut.node)
    if is_a_splitter and not onward and _is_beside_its_labels(routine):
        return True
    files = (routine.file[0], *(caller.file[0] for caller, _ in onward))
    is_for_others = is_a_splitter and not onward and (routine.project.entry or horizon_of(routine).is_long)
    return None if is_for_others or any(map(has_labels, files)) else False


def _is_beside_its_labels(routine: Routine) -> bool:
    """A splitter that nothing calls is for the labels that its file makes, or that it is told of."""
    if routine.says("yield"):
        return routine.source.mentions("horizon", "label")
    return any(label_reach_of(each) for each in routine.file)


def _with_a_gap(routine: Routine, cut: Cut, gap: Sum) -> Iterator[Sign]:
    horizon, written = horizon_of(routine), " ".join(gap) + routine.history(cut.bound)
    if not horizon.is_long or (is_labelled := _is_labelled(routine, cut)) is False:
        return
    size = _size_of(routine, gap)
    shortest = min((each for each in horizon.bars if each > 1), default=0)
    if "timedelta" in written and not re.search(r"\* ?[12]|business|bday", written) and _is_tight(size, horizon):
        yield _in_calendar_days(routine, cut, horizon, bool(is_labelled) and _is_no_longer(gap, size, shortest))
    elif size is not None and horizon.is_near and SEVERAL not in horizon.bars and size < max(horizon.bars) - 1:
        yield SHORT_GAP.at(routine, cut.node, Weight.SURE if size < shortest - 1 else Weight.STRONG, cut.node)
    elif "*" not in written and _counts_a_panels_rows(routine, cut):
        yield IN_ROWS.at(routine, cut.node, Weight.SURE if label_reach_of(routine) else Weight.STRONG, cut.node)
    elif size is not None and horizon.is_near and SEVERAL not in horizon.bars:
        return
    elif not HORIZON.search(written) and "label" not in written and "target" not in written:
        yield A_GAP.at(routine, cut.node, Weight.STRONG if size == 0 else Weight.FAIR)


def _is_tight(days: float | None, horizon: Horizon) -> bool:
    return days is None or days * 5 < max(horizon.bars) * 7


def _is_no_longer(gap: Sum, size: float | None, bars: float) -> bool:
    """Than the horizon: by their values, or as the very same setting."""
    if size is not None and bars != SEVERAL:
        return size <= bars
    return sum(gap.values()) == 1 and all(HORIZON.search(name) for name in gap)


def _in_calendar_days(routine: Routine, cut: Cut, horizon: Horizon, is_short: bool) -> Sign:
    """Weekends hold no bars, where there is one for each trading day."""
    spans = (each for each in routine.parts(cut.bound or cut.node) if name_of(each).lower() == "timedelta")
    place = next(spans, cut.node)
    is_daily = not routine.source.mentions(*_OPEN_AT_WEEKENDS) and not _is_intraday(routine)
    if is_short and is_daily and horizon.is_near:
        return IN_DAYS.at(routine, place, Weight.SURE, cut.node)
    return A_GAP.at(routine, place, Weight.STRONG if horizon.is_near else Weight.FAIR)


def _counts_a_panels_rows(routine: Routine, cut: Cut) -> bool:
    """The labels are made name by name, and the gap is neither in dates nor in one name's rows."""
    if isinstance(cut.node, ast.Compare) or not routine.says(".iloc[", "timeseriessplit"):
        return False
    is_regrouped = re.search(r"unique\(|dates\b|days\[|for [\w, ]*(ticker|symbol|code|stock)", routine.code)
    return not is_regrouped and any(map(leads_by_name, routine.file))


def _size_of(routine: Routine, gap: Sum) -> float | None:
    """A share of the rows has no size in bars."""
    total: float = gap[ONE]
    for name in gap.keys() - {ONE}:
        reads = (each for key, nodes in routine.loads.items() if key.lower() == name for each in nodes)
        values = numbers_of(routine, next(reads, None))
        if len(values) != 1 or not values[0].is_integer():
            return None
        total += gap[name] * values[0]
    return total


def has_a_row_for_each_horizon(routine: Routine) -> bool:
    """Then a label ends where the next row begins."""
    code = routine.source.lowered
    return any(HORIZON.search(step) or f"shift(-{step})" in code for step in _STRIDE.findall(code) if step != "1")


def _is_purged(routine: Routine, cut: Cut) -> bool:
    """The last training rows are taken off again, or the rows are cut by when their labels end."""
    if isinstance(cut.node, ast.Compare) and re.search("label|exit|_end|t1|horizon", routine.text(cut.node.left)):
        return True
    rows = carriers(routine, cut.node)
    if are_trimmed(routine, rows) or any(are_trimmed(*each) for each in received_by(routine, cut.node)):
        return True
    later = routine.text(routine.statement(cut.node)) + routine.after(cut.node, 10)
    is_set_back = re.search(rf"- ?\(?[\w.]*(?:{HORIZON.pattern})", later)
    return bool(GAP.search(later) or is_set_back or re.search(r"train\w*(\.iloc)?\[ ?: ?-|\]\[: ?-", later))


def _may_end_in_time(routine: Routine, cut: Cut, horizon: Horizon) -> bool:
    """Labels that end within the day do not cross a cut between days, nor do a month's if the rows are monthly."""
    written = " ".join(map(routine.text, routine.lineage(cut.node)[:3]))
    if has_a_row_for_each_horizon(routine):
        return True
    is_monthly = re.search("month|rebal", written) and max(horizon.bars) <= BARS_IN_A_MONTH
    return bool(is_monthly or (CALENDAR.search(written) and _is_intraday(routine)))


def _is_intraday(routine: Routine) -> bool:
    return bool(_INTRADAY.search(routine.source.lowered)) and not _OVER_DAYS.search(routine.source.lowered)

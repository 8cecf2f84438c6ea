"""A figure from all the rows, put back on each of them."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator

from holdwater.servers.code.analyser.domain.hazards import Hazard, Weight
from holdwater.servers.code.analyser.domain.words import word_set
from holdwater.servers.code.analyser.outline.fates import Fate, fate_of
from holdwater.servers.code.analyser.outline.parts import split_after
from holdwater.servers.code.analyser.outline.routines import (
    Routine,
    arguments,
    key_of,
    literal,
    name_of,
    option,
    receiver_of,
    subject_of,
)
from holdwater.servers.code.analyser.outline.shapes import series_in
from holdwater.servers.code.analyser.outline.signs import Concern, Sign
from holdwater.shared.i18n import say

STATISTIC = Concern(
    Hazard.STATISTIC,
    say("A figure from all the rows is applied to each of them, so early rows see later ones"),
    say("Do these rows run along time, and is the result used on any but the last of them?"),
    say("what the callers pass, and what they do with the result"),
)
FIT = Concern(
    Hazard.FIT,
    say("This is fitted on all the rows that it is then applied to, so early rows see later ones"),
    say("Are these rows all earlier than those that are traded or scored?"),
    say("what the callers pass, and where the rows are split"),
)

BEFORE_THE_SPLIT = STATISTIC._replace(
    claim=say("This figure is taken before the rows are split, so it has seen the test rows")
)
PERIOD = Concern(
    Hazard.SLOW_BAR,
    say("A figure for a whole period is written on each of its rows"),
    say("Does the period hold several bars, the earlier of which then see the later?"),
    say("how far apart the rows are"),
)

FIGURES = word_set(
    """mean std stdev pstdev min max median quantile percentile nanmean nanstd nanmin nanmax nanmedian
    nanpercentile nanquantile"""
)
RANKINGS = word_set("rank qcut zscore rankdata winsorize minmax_scale")
FITS = word_set("polyfit linregress lstsq OLS fit_predict")
_APPLYING = word_set("clip where fillna mask cut digitize select between gt lt ge le sub div nan_to_num fill_null")
_SELF_CONTAINED = word_set("rolling ewm expanding groupby resample group_by rolling_map tail head window")
_SCALES = word_set(
    "std nanstd stdev pstdev quantile percentile nanquantile nanpercentile qcut zscore rank winsorize minmax_scale"
)
_PART = re.compile(
    r"(?<!cons)train|history|(?<![a-z])(hist|past|recent|window|win|tail|lookback|calib|ref|prior|warm|is|seg)(?![a-z])"
)
_ACROSS = re.compile(r"cross.?section|(?<![a-z])(xs|cs)(?![a-z])|across (all )?(assets|stocks|symbols|tickers)|截面")
_ONE_DATE = re.compile(r"weight|importance|(?<![a-z])(w|scores?|row|day|group|grp|g|snapshot|probs?|logits?)(?![a-z])")
_IN_TIME = re.compile(r"\.(shift|diff|pct_change|rolling|ewm|expanding|cumsum|cumprod|resample)\(")
_BARS = re.compile(r"(?<![a-z])(close|high|low|volume|spread|atr|rsi|vix)(?![a-z])")
_NAMES = re.compile(r"ticker|symbol|code|asset|stock|instrument|pair|hour|weekday|dayofweek")
_DATES = re.compile(r"date|time|\bday|month|week\b")
_BOUND = re.compile(r"thresh|thr\b|cut|lower|upper|bound|edges|bins|(?<![a-z])[qp]_?\d|median")
_HINTS = (
    "mean(",
    "std(",
    "stdev(",
    ".min(",
    ".max(",
    "median(",
    "tile(",
    "rank",
    "qcut",
    "zscore",
    "winsor",
    "fit_predict",
)


def signs(routine: Routine) -> Iterator[Sign]:
    yield from _transforms(routine)
    if routine.is_training or not routine.says(*_HINTS, "polyfit", "linregress", "lstsq", "ols("):
        return
    for name, call in routine.calls:
        is_builtin = name in FIGURES and receiver_of(call) is None
        if (name not in FIGURES and name not in RANKINGS and name not in FITS) or is_builtin or _is_across(call, name):
            continue
        rows = call.args[name == "polyfit"] if name in FITS and len(call.args) > 1 else subject_of(call)
        rows = next(iter(call.args), None) if name == "fit_predict" else rows
        if (
            rows is None
            or is_part(routine, rows)
            or _is_inside_group(routine, call)
            or _is_no_market_data(routine, call, rows)
        ):
            continue
        applied = [call] if name in RANKINGS or name == "fit_predict" else _put_back(routine, call, rows)
        fate = Fate.NONE
        for node in applied:
            fate |= Fate.COLUMN | Fate.STORED if isinstance(node, ast.Assign) else fate_of(routine, node)
            if _decides_each_bar(routine, node, call):
                fate |= Fate.TRADED | Fate.TIMED
        if Fate.GROUPED in fate and not fate & (Fate.TRADED | Fate.MODELLED | Fate.TIMED):
            continue  # a table of results by bucket
        if fate.escapes and (split := split_after(routine, call, rows)) is not None and not _is_one_date(routine, rows):
            yield BEFORE_THE_SPLIT.at(routine, call, Weight.SURE, split)
        elif weight := _weight(routine, rows, fate, name):
            yield (FIT if name in FITS else STATISTIC).at(routine, call, weight)
        elif any(name_of(each) in ("fillna", "fill_null") for each in applied) and fate.escapes:
            yield STATISTIC.at(routine, call, Weight.FAIR)
        elif name in FITS and routine.says("resid", "spread", "hedge") and fate_of(routine, call).escapes:
            yield FIT.at(routine, call, Weight.FAIR if routine.says(".resid", "spread") else Weight.SLIGHT)
        elif not applied and "tile" in name and _is_a_threshold(routine, call, rows):
            yield STATISTIC.at(routine, call, Weight.FAIR)


def _is_no_market_data(routine: Routine, figure: ast.Call, rows: ast.expr) -> bool:
    """The span of some dates, random draws, or a function of the project's that is named like a ranking."""
    if receiver_of(figure) is None and any(each.name == name_of(figure) for each in routine.file):
        return True
    written = " ".join(map(routine.text, routine.lineage(rows)[:2]))
    is_a_span = name_of(figure) in ("min", "max") and re.search(
        r"date|time|(?<![a-z])ts(?![a-z])|\.index", routine.text(rows)
    )
    return bool(is_a_span or re.search(r"random\.|rng\.|p_?val", written))


def _is_one_date(routine: Routine, rows: ast.expr) -> bool:
    return bool(_ACROSS.search(routine.code) or _ONE_DATE.search(routine.text(rows)))


def _decides_each_bar(routine: Routine, test: ast.AST, figure: ast.Call) -> bool:
    """A figure from before a loop over rows is tested against each of them."""
    loop = routine.loop_around(test)
    if not isinstance(test, ast.Compare) or not isinstance(loop, ast.For) or loop.lineno < figure.lineno:
        return False
    return figure not in routine.parts(loop.iter) and bool(
        re.search(r"range\(.*len\(|iterrows|itertuples", routine.text(loop.iter))
    )


def _is_a_threshold(routine: Routine, figure: ast.Call, rows: ast.expr) -> bool:
    statement = routine.statement(figure)
    is_bound = isinstance(statement, ast.Assign) and _BOUND.search(routine.text(statement.targets[0]))
    is_used = routine.says("clip", "cut(", "digitize", "thresh", "regime")
    return bool(is_bound) and is_used and not re.search("boot|sim|sample|null|perm|pnl|trade", routine.history(rows))


def _is_across(call: ast.Call, name: str) -> bool:
    position = 2 if "tile" in name else 1
    by_position = call.args[position] if len(call.args) > position and subject_of(call) is call.args[0] else None
    axis = option(call, "axis", "dim") or (by_position if name in FIGURES else None)
    return axis is not None and literal(axis) not in (0, "index")


def is_part(routine: Routine, rows: ast.expr) -> bool:
    """Whether these are a window, a group or the training rows, and not all that the function was given."""
    node: ast.AST | None = rows
    for _ in range(24):
        if node is None:
            break
        if isinstance(node, ast.Call) and name_of(node) in ("groupby", "group_by"):
            return not _NAMES.search(_keys_of(routine, node)) or bool(_DATES.search(_keys_of(routine, node)))
        if (
            name_of(node) in _SELF_CONTAINED
            or _PART.search(key := key_of(node).lower())
            or re.fullmatch("[xy]_?tr", key)
        ):
            return True
        if isinstance(node, ast.Subscript) and not key_of(node) and _picks_rows(routine, node):
            return True
        made = routine.definition(node)
        if made is not None and isinstance(routine.parent.get(made), ast.For | ast.comprehension):
            return "groupby" in routine.text(made) and bool(re.search("date|time|day|level", routine.text(made)))
        if isinstance(made or node, ast.List | ast.ListComp | ast.Dict | ast.DictComp | ast.GeneratorExp):
            return True  # gathered one by one, and most often across names or trials
        node = made or _inner(node)
    return False


def _picks_rows(routine: Routine, node: ast.Subscript) -> bool:
    first = node.slice.elts[0] if isinstance(node.slice, ast.Tuple) and node.slice.elts else node.slice
    if isinstance(first, ast.Slice):
        return bool(first.lower or first.upper)
    by_position = isinstance(node.value, ast.Attribute) and node.value.attr == "iloc"
    written = " ".join(map(routine.text, routine.lineage(first)[:2]))
    return by_position or bool(re.search(r"train|date|index *[<>]|time|\b(dt?|ts?|day|i)\b", written))


def _inner(node: ast.AST) -> ast.AST | None:
    if isinstance(node, ast.Call):
        return subject_of(node)
    return (
        node.left if isinstance(node, ast.BinOp) else getattr(node, "value", None) if key_of(node) != "self" else None
    )


def _is_inside_group(routine: Routine, call: ast.Call) -> bool:
    """In a function that sees one window or one date, or in an expression that is taken over groups."""
    for above in routine.ancestors(call):
        is_scoped = name_of(above) in ("apply", "transform", "agg", "over", "map_groups")
        if is_scoped and _is_scoped(routine, above):
            return True
    return False


def _is_scoped(routine: Routine, applying: ast.AST) -> bool:
    parts = (part for each in routine.lineage(applying)[:2] for part in ast.walk(each))
    keys = " ".join(_keys_of(routine, part) for part in parts if name_of(part) in ("groupby", "over", "group_by"))
    is_by_name = _NAMES.search(keys) and not _DATES.search(keys)
    return bool(re.search(r"rolling|expanding|axis ?= ?1|agg\(", routine.text(applying)) or (keys and not is_by_name))


def _keys_of(routine: Routine, grouping: ast.AST) -> str:
    return " ".join(map(routine.text, arguments(grouping))) if isinstance(grouping, ast.Call) else ""


def _transforms(routine: Routine) -> Iterator[Sign]:
    """A group's figure, written on each of its rows."""
    for call in routine.calls_to("transform"):
        how, groups = literal(next(iter(call.args), None)), receiver_of(call)
        if groups is None or (how not in FIGURES and how not in ("last", "sum", "rank")):
            continue
        parts = (part for each in routine.lineage(groups)[:2] for part in ast.walk(each))
        keys = " ".join(_keys_of(routine, part) for part in parts if name_of(part) == "groupby")
        if _NAMES.search(keys) and not _DATES.search(keys) and not is_part(routine, groups):
            yield STATISTIC.at(routine, call, Weight.SURE if fate_of(routine, call).escapes else Weight.FAIR)
        elif re.search(r"day|session|week|month|\.date|normalize", keys) or (how == "last" and _DATES.search(keys)):
            yield PERIOD.at(routine, call, _period_weight(routine, call, groups))


def _period_weight(routine: Routine, transform: ast.Call, groups: ast.expr) -> Weight:
    if not _BARS.search(routine.text(groups)) or re.search(
        r"shift\((?! ?-)", routine.text(routine.statement(transform)) + routine.after(transform, 3)
    ):
        return Weight.SLIGHT
    is_coarser = re.search(r"\.dt\.date|index\.date|normalize\(|floor\(|to_period\(|grouper\(", routine.code)
    fate = fate_of(routine, transform)
    is_plain = (
        is_coarser and fate.escapes and Fate.OUTCOME not in fate and not routine.says("between_time", "where(", "mask")
    )
    return Weight.SURE if is_plain else Weight.STRONG


def _put_back(routine: Routine, figure: ast.Call, rows: ast.expr) -> list[ast.AST]:
    """The operations in which a figure meets the rows that it was taken from."""
    own = series_in(routine, rows).union(*(series_in(routine, each) for each in figure.args if name_of(figure) in FITS))
    frames = {key_of(rows.value)} - {""} if isinstance(rows, ast.Subscript) else set()
    found: list[ast.AST] = []
    seen: set[ast.AST] = set()
    left: list[ast.AST] = [figure]
    while left and len(seen) < 60:
        seen.add(node := left.pop())
        above = routine.parent.get(node)
        above = routine.parent[above] if isinstance(above, ast.keyword) else above
        if isinstance(above, ast.BinOp | ast.Compare) or (above is not None and name_of(above) in _APPLYING):
            others = (each for each in ast.iter_child_nodes(above) if each is not node)
            walked = (each.generators[0].iter for each in routine.ancestors(above) if isinstance(each, ast.ListComp))
            if any(own & series_in(routine, other) for other in (*others, *walked)):
                found.append(above)
                continue
        if isinstance(above, ast.Assign) and node is figure and key_of(above.targets[0]).rpartition(".")[0] in frames:
            found.append(above)  # One figure fills a column of its own table.
        elif isinstance(above, ast.Assign) and node is above.value:
            targets = above.targets[0].elts if isinstance(above.targets[0], ast.Tuple) else above.targets
            left += [each for target in targets for each in routine.uses(target, above.value) if each not in seen]
        elif isinstance(above, ast.expr) and above not in seen:
            left.append(above)
    return found


def _weight(routine: Routine, rows: ast.expr, fate: Fate, name: str) -> Weight | None:
    if not (fate.escapes or Fate.TIMED in fate) or (Fate.DRAWN in fate and not fate & (Fate.TRADED | Fate.MODELLED)):
        return None
    history = routine.history(rows)
    is_timed = Fate.TIMED in fate or bool(_IN_TIME.search(history))
    is_across = _ACROSS.search(routine.code + (ast.get_docstring(routine.node) or "").lower())
    if not is_timed and (is_across or _ONE_DATE.search(routine.text(rows))):
        return None
    is_of_bars = bool(_BARS.search(history)) and name != "rank" and bool(fate & (Fate.COLUMN | Fate.TRADED))
    if (is_timed or is_of_bars or Fate.MODELLED in fate) and not is_across:
        is_used = fate & (Fate.TRADED | Fate.MODELLED | Fate.TIMED) or (fate.escapes and is_timed)
        if name in ("min", "max", "median") and not fate & (Fate.COLUMN | Fate.MODELLED | Fate.TIMED):
            return Weight.FAIR  # most often the levels of a window that is past
        return Weight.SURE if is_used and Fate.LABELLED not in fate else Weight.STRONG
    if name in _SCALES - {"rank"} and fate.escapes and Fate.LABELLED not in fate and _holds_series(routine, rows):
        return Weight.SURE
    if Fate.COLUMN in fate or (Fate.TRADED in fate and name in _SCALES):
        return Weight.FAIR
    return Weight.SLIGHT if name in _SCALES else None  # A mean alone is most often a step towards a covariance.


def _holds_series(routine: Routine, rows: ast.expr) -> bool:
    """The file works along time and never across names, and it does not hand this function a part of its rows."""
    source = routine.source
    if source.mentions("cross-section", "cross_section", "cross section", "截面", "groupby(", "synthetic", "bootstrap"):
        return False
    if any(is_part(each, given) for each, call in routine.callers for given in call.args[:1]):
        return False
    is_trade_list = re.search("pnl|trade|error|resid|sample|sim", routine.history(rows))
    return source.mentions(".rolling(", ".shift(", ".pct_change(", ".ewm(") and not is_trade_list

"""A figure from all the rows, put back on each of them."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator

from holdwater.servers.code.analyser.domain.hazards import Hazard, Weight
from holdwater.servers.code.analyser.domain.words import word_set
from holdwater.servers.code.analyser.outline import scopes
from holdwater.servers.code.analyser.outline.bars import reads_in
from holdwater.servers.code.analyser.outline.fates import Fate, fate_of, meetings
from holdwater.servers.code.analyser.outline.parts import split_after
from holdwater.servers.code.analyser.outline.routines import (
    Routine,
    key_of,
    literal,
    name_of,
    option,
    receiver_of,
    subject_of,
)
from holdwater.servers.code.analyser.outline.scopes import BARS, IN_TIME, is_part
from holdwater.servers.code.analyser.outline.shapes import series_in, spine_of
from holdwater.servers.code.analyser.outline.signs import Concern, Sign
from holdwater.shared.i18n import say

STATISTIC = Concern(
    Hazard.STATISTIC,
    say("A figure from all the rows is applied to each of them, so early rows see later ones"),
    say("Do these rows run along time, and is the result used on any but the last of them?"),
    say("what the callers pass, and what they do with the result"),
)
BEFORE_THE_SPLIT = STATISTIC._replace(
    claim=say("This figure is taken before the rows are split, so it has seen the test rows")
)
KEPT = Concern(
    Hazard.STATISTIC,
    say("A figure from all the rows is kept, and other code scales or tests single bars by it"),
    say("Are these rows all earlier than those that are traded or scored?"),
    say("what the callers pass"),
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
_SCALES = word_set(
    "std nanstd stdev pstdev quantile percentile nanquantile nanpercentile qcut zscore winsorize minmax_scale"
)
_EXTREMES = word_set("min max nanmin nanmax")
_BOUND = re.compile(r"thresh|thr\b|cut|lower|upper|bound|edges|bins|(?<![a-z])[qp]_?\d|median")
_RESULTS = re.compile(
    r"pnl|trade|error|resid|sample|(?<![a-z])sim|boot|null|perm|loss|reward|advantage|priorit|portfolio_ret"
)
_OF_A_LIST = re.compile(r"= (?:max|min)\(\w+\)|sum\(\w+\) / len\(")
_HINTS = ("mean(", "std(", "stdev(", ".min(", ".max(", "nanm", "median(", "tile(", "rank", "qcut", "zscore", "winsor")


def signs(routine: Routine) -> Iterator[Sign]:
    yield from _transforms(routine)
    if (
        routine.is_training
        or routine.name == "forward"
        or not (routine.says(*_HINTS) or _OF_A_LIST.search(routine.code))
    ):
        return
    for name, call in routine.calls:
        if (rows := _rows_of(routine, name, call)) is None or is_part(routine, rows):
            continue
        if not _is_no_market_data(routine, call, rows) and not scopes.is_inside_a_group(routine, call):
            yield from _whole(routine, call, rows)


def _rows_of(routine: Routine, name: str, call: ast.Call) -> ast.expr | None:
    """What a call takes a figure or ranks of, along its rows."""
    if receiver_of(call) is None and name in ("sum", "min", "max"):
        above = routine.parent[call]
        is_a_figure = name != "sum" or (isinstance(above, ast.BinOp) and name_of(above.right) == "len")
        rows = call.args[0] if is_a_figure and len(call.args) == 1 and not call.keywords else None
        return rows if rows and routine.says("for ") and BARS.search(routine.history(rows)) else None
    if (name not in FIGURES and name not in RANKINGS) or option(call, "length", "window", "period", "lookback"):
        return None
    position = 2 if "tile" in name else 1
    by_position = call.args[position] if len(call.args) > position and subject_of(call) is call.args[0] else None
    axis = option(call, "axis", "dim") or (by_position if name in FIGURES else None)
    return subject_of(call) if axis is None or literal(axis) in (0, "index") else None


def _is_no_market_data(routine: Routine, figure: ast.Call, rows: ast.expr) -> bool:
    """The span of some dates, random draws, or a function of the project's that is named like a ranking."""
    if key_of(figure.func) in (name_of(figure), f"self.{name_of(figure)}") and any(
        each.name == name_of(figure) for each in routine.file
    ):
        return True
    written = " ".join(map(routine.text, routine.lineage(rows)[:2]))
    is_a_span = name_of(figure) in _EXTREMES and re.search(
        r"date|time|(?<![a-z])ts(?![a-z])|\.index", routine.text(rows)
    )
    return bool(is_a_span or re.search(r"random\.|rng\.|p_?val", written))


def _whole(routine: Routine, figure: ast.Call, rows: ast.expr) -> Iterator[Sign]:
    name = name_of(figure)
    applied: list[ast.AST] = [figure] if name in RANKINGS else put_back(routine, figure, spine_of(routine, rows))
    fate = fate_of_all(routine, figure, applied)
    statement = routine.statement(figure)
    if isinstance(statement, ast.Assign) and statement.value is figure and isinstance(rows, ast.Subscript):
        fills_a_column = key_of(statement.targets[0]).rpartition(".")[0] == (key_of(rows.value) or None)
        fate |= Fate.COLUMN | Fate.STORED if fills_a_column else Fate.NONE
    is_tallied = Fate.GROUPED in fate or (
        routine.says("qcut(") and name in RANKINGS and routine.says("groupby(", "print(")
    )
    if is_tallied and not fate & (Fate.TRADED | Fate.MODELLED | Fate.TIMED):
        return  # a table of results by bucket
    if fate.escapes and not scopes.is_of_one_date(routine, rows) and (split := split_after(routine, figure, rows)):
        yield BEFORE_THE_SPLIT.at(routine, figure, Weight.SURE, split)
    elif weight := _weight(routine, figure, rows, fate):
        is_in_doubt = (
            _is_learned(routine, figure)
            or _may_be_picked(routine, rows)
            or _is_read_at_its_end(routine, statement)
            or _is_switched_off(routine, figure)
        )
        yield STATISTIC.at(routine, figure, min(weight, Weight.STRONG) if is_in_doubt else weight)
    elif any(name_of(each) in ("fillna", "fill_null") for each in applied) and fate.escapes:
        yield STATISTIC.at(routine, figure, Weight.FAIR)
    elif not applied and (sign := _used_elsewhere(routine, figure, rows)):
        yield sign


def put_back(routine: Routine, figure: ast.AST, own: frozenset[str]) -> list[ast.AST]:
    """The operations in which a figure meets the rows that it was taken from."""
    return meetings(routine, figure, lambda other: bool(own & series_in(routine, other)))


def fate_of_all(routine: Routine, figure: ast.Call, applied: list[ast.AST]) -> Fate:
    fate = Fate.NONE
    for node in applied:
        fate |= fate_of(routine, node)
        loop = routine.loop_around(node)
        is_bar_by_bar = isinstance(node, ast.Compare) and isinstance(loop, ast.For)
        if isinstance(node, ast.Compare | ast.BinOp) and _is_one_given_bar(routine, node, figure):
            fate |= Fate.TRADED | Fate.TIMED
        elif is_bar_by_bar and isinstance(loop, ast.For) and figure not in routine.parts(loop.iter):
            is_over_rows = re.search(r"range\(.*len\(|iterrows|itertuples|candles|bars", routine.text(loop.iter))
            fate |= Fate.TRADED | Fate.TIMED if is_over_rows else Fate.NONE
    return fate


def _is_one_given_bar(routine: Routine, meeting: ast.AST, figure: ast.Call) -> bool:
    """The function is told which bar is the current one, and sets that bar against a figure of them all."""
    if not routine.says(".iloc[") or any(key_of(part) in _indexes(routine) for part in routine.parts(figure)):
        return False
    return any(read.cursors & _indexes(routine) for read in reads_in(routine, meeting))


def _indexes(routine: Routine) -> set[str]:
    return {name for name in routine.parameters if routine.says(f".iloc[{name.lower()}]")}


def _weight(routine: Routine, figure: ast.Call, rows: ast.expr, fate: Fate) -> Weight | None:
    if Fate.DRAWN in fate and not fate & (Fate.TRADED | Fate.MODELLED):
        return None
    if not (fate.escapes or Fate.TIMED in fate):
        return _weight_if_handed(routine, figure, rows) if Fate.HANDED in fate else None
    name, history, taker = name_of(figure), routine.history(rows), scopes.applying(routine, figure)
    is_by_name = scopes.is_by_name(scopes.keys_of(routine, taker or rows))
    is_timed = Fate.TIMED in fate or bool(IN_TIME.search(history)) or is_by_name
    if not is_timed and scopes.is_of_one_date(routine, rows):
        is_the_other_option = literal(option(figure, "axis")) == 0 and routine.says("axis=1")
        return Weight.FAIR if is_the_other_option else None
    is_a_scale = name in _SCALES or (
        name in _EXTREMES and routine.says("min(") and routine.says("max(") and _divides(routine, figure)
    )
    is_of_bars = bool(BARS.search(history)) and name != "rank" and bool(fate & (Fate.COLUMN | Fate.TRADED))
    if (is_timed or is_of_bars or Fate.MODELLED in fate) and not scopes.works_across_names(routine):
        is_used = fate & (Fate.TRADED | Fate.MODELLED | Fate.TIMED) or (fate.escapes and (is_timed or is_a_scale))
        if name in _EXTREMES and not is_a_scale and not fate & (Fate.COLUMN | Fate.MODELLED | Fate.TIMED):
            return Weight.FAIR  # most often the levels of a window that is past
        is_a_result = re.search("pnl|equity|drawdown", history) or Fate.LABELLED in fate
        return Weight.SURE if is_used and not is_a_result else Weight.STRONG
    if is_a_scale and fate.escapes and Fate.LABELLED not in fate and not _RESULTS.search(history):
        if scopes.may_be_given_a_part(routine) or not _is_along_time(routine):
            return Weight.FAIR
        return Weight.SURE
    if _RESULTS.search(history) or name_of(routine.parent[figure]) == "int" or routine.says("random", "rng"):
        return None
    if Fate.COLUMN in fate or (Fate.TRADED in fate and name in _SCALES):
        return Weight.FAIR
    return Weight.SLIGHT if is_a_scale or name == "rank" else None  # A mean alone is a step towards a covariance.


def _weight_if_handed(routine: Routine, figure: ast.Call, rows: ast.expr) -> Weight | None:
    history = routine.history(rows)
    if (
        _RESULTS.search(history)
        or scopes.is_of_one_date(routine, rows)
        or name_of(figure) not in _SCALES | {"rank", "median"}
    ):
        return None
    if IN_TIME.search(history):
        return Weight.STRONG
    return Weight.FAIR if routine.says("rolling", "window", "signal") else None


def _is_learned(routine: Routine, figure: ast.Call) -> bool:
    """The figure is handed back as a field of a model, so these are meant to be its training rows."""
    returned = (each.value for each in routine.nodes(ast.Return) if isinstance(each.value, ast.Dict))
    fields = (value for each in returned for value in each.values)
    return any(figure in routine.parts(each) and not series_in(routine, each) for each in fields)


def _is_read_at_its_end(routine: Routine, statement: ast.AST) -> bool:
    """It is kept in an attribute of which only the newest rows are ever read, as in live trading."""
    kept_as = key_of(statement.targets[0]) if isinstance(statement, ast.Assign) else ""
    if not re.fullmatch(r"self\.\w+", kept_as):
        return False
    methods = (each for each in routine.file if each.owner is routine.owner)
    uses = [each.text(each.statement(use)) for each in methods for use in each.loads.get(kept_as, ())]
    newest = re.compile(re.escape(kept_as.lower()) + r"(\[[^]]*\])?(\.iloc\[-[\w.]+:?\]|\.tail\()")
    return bool(uses) and all(map(newest.search, uses))


def _is_switched_off(routine: Routine, figure: ast.Call) -> bool:
    """It runs only if a caller turns off a parameter that is on by default."""
    on = {name for name, default in routine.defaults.items() if literal(default) is True}
    on -= {name for _, call in routine.callers for name in routine.given(call)}
    around = set(routine.ancestors(figure))
    return any(isinstance(each, ast.If) and key_of(each.test) in on and around & {*each.orelse} for each in around)


def _may_be_picked(routine: Routine, rows: ast.expr) -> bool:
    """They come from a method that is told more than the table, and may hand back a part of it."""
    made = routine.definition(rows)
    return (
        isinstance(made, ast.Call)
        and len(made.args) > 1
        and bool(re.search("select|mask|slice|fit", routine.text(made)))
    )


def _divides(routine: Routine, figure: ast.Call) -> bool:
    """As in `(x - low) / (high - low)`."""
    quotients = (each for each in routine.nodes(ast.BinOp) if isinstance(each.op, ast.Div))
    return any(figure in routine.parts(each.right) for each in quotients)


def _is_along_time(routine: Routine) -> bool:
    """Its file works on series or sequences, or the function scales a table's columns."""
    source = routine.source
    if source.mentions("synthetic", "bootstrap"):
        return False
    in_time = (".rolling(", ".shift(", ".pct_change(", ".ewm(", "seq_len", "sequence", "lstm", "lookback", "ohlc")
    return source.mentions(*in_time) or routine.says("axis=0", "feature", "in cols", "columns")


def _used_elsewhere(routine: Routine, figure: ast.Call, rows: ast.expr) -> Sign | None:
    """The figure does not meet its own rows here."""
    statement, history = routine.statement(figure), routine.history(rows)
    if not isinstance(statement, ast.Assign) or _RESULTS.search(history) or scopes.is_of_one_date(routine, rows):
        return None
    kept_as = key_of(statement.targets[0])
    if kept_as.startswith("self.") and routine.name == "__init__":
        others = (each for each in routine.file if each.owner is routine.owner and each is not routine)
        uses = ((each, use) for each in others if each.says(kept_as.lower()) for use in each.loads.get(kept_as, ()))
        if found := next((pair for pair in uses if isinstance(pair[0].parent[pair[1]], ast.BinOp | ast.Compare)), None):
            steps = any(each.name in ("step", "next", "on_bar") for each in routine.file if each.owner is routine.owner)
            is_plain = steps or (BARS.search(history) and re.search(r"iloc\[self\.|\[self\.\w+\]", found[0].code))
            return KEPT.at(routine, figure, Weight.SURE if is_plain else Weight.STRONG)
    is_of_returns = IN_TIME.search(history) or re.search(r"(?<![a-z])(returns?|rets?)(?![a-z])", history)
    if is_of_returns and "std" in name_of(figure) and routine.says("sig", "pos", "weight"):
        sized = meetings(
            routine, figure, lambda other: bool(re.fullmatch(r"\w*(signal|position|weight)s?", key_of(other)))
        )
        if any(isinstance(each, ast.BinOp) and fate_of(routine, each).escapes for each in sized):
            return STATISTIC.at(routine, figure, Weight.STRONG)
    is_a_bound = "tile" in name_of(figure) and _BOUND.search(routine.text(statement.targets[0]))
    if is_a_bound and routine.says("clip", "cut(", "digitize", "thresh", "regime"):
        return STATISTIC.at(routine, figure, Weight.FAIR)
    return None


def _transforms(routine: Routine) -> Iterator[Sign]:
    """A group's figure, written on each of its rows."""
    for call in routine.calls_to("transform"):
        how, groups = literal(next(iter(call.args), None)), receiver_of(call)
        if groups is None or (how not in FIGURES and how not in ("last", "sum", "rank")):
            continue
        keys = scopes.keys_of(routine, groups)
        if scopes.is_by_name(keys) and not is_part(routine, groups):
            yield STATISTIC.at(routine, call, Weight.SURE if fate_of(routine, call).escapes else Weight.FAIR)
        elif re.search(r"day|session|week|month|\.date|normalize", keys) or (
            how == "last" and scopes.DATES.search(keys)
        ):
            yield PERIOD.at(routine, call, _period_weight(routine, call, groups))


def _period_weight(routine: Routine, transform: ast.Call, groups: ast.expr) -> Weight:
    written = routine.text(routine.statement(transform)) + routine.after(transform, 3)
    if not BARS.search(routine.text(groups)) or re.search(r"shift\((?! ?-)", written):
        return Weight.SLIGHT
    is_coarser = re.search(r"\.dt\.date|index\.date|normalize\(|floor\(|to_period\(|grouper\(", routine.code)
    is_early_part = routine.says("between_time", "where(", "mask")
    fate = fate_of(routine, transform)
    return (
        Weight.SURE if is_coarser and fate.escapes and Fate.OUTCOME not in fate and not is_early_part else Weight.STRONG
    )

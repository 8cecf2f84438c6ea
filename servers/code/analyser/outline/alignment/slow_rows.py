"""Whether a value's rows are slow bars that still bear the stamp of their start."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterable
from enum import Enum, auto
from typing import NamedTuple

from holdwater.servers.code.analyser.domain.words import word_set
from holdwater.servers.code.analyser.outline.alignment.timeframes import (
    A_TIMEFRAME,
    DAY,
    is_stamped_at_the_end,
    length_named,
    length_of_rule,
)
from holdwater.servers.code.analyser.outline.functions.callers import callers_of
from holdwater.servers.code.analyser.outline.functions.graph import callee
from holdwater.servers.code.analyser.outline.functions.routines import (
    Routine,
    arguments,
    end_of,
    key_of,
    literal,
    name_of,
    once,
    option,
    receiver_of,
    start_of,
)

MAX_DEPTH = 40
JOINS = ("merge_asof", "join_asof", "merge", "join")
_PACKAGES = word_set("np numpy pd pandas pl ta talib qtpylib self vbt")
_TO_THE_END = word_set("last max min sum mean median std ohlc agg aggregate apply count prod size")
_FROM_THE_START = word_set("first ffill pad asfreq bfill interpolate nearest")
_ALREADY_SAFE = word_set("merge_informative_pair resampled_merge resample_apply")
_MATCHING = ("asof", "searchsorted", "bisect", 'ffill"', "ffill'", "index <=")
_STAMPS = re.compile(r"index|time|date|stamp|(?<![a-z])(ts|dt)(?![a-z])")
_A_LENGTH = re.compile(r"\d+[a-z]+|[MHD]\d+")
_A_SPAN = re.compile(r"delta|offset|duration|period|interval|seconds|minutes|_ms\b|_ns\b|freq|lag|delay")
_AN_END = re.compile(
    r"close_?(time|ts|at)|end_(time|ts)|bar_end|avail|visible|known|effective|publi|releas|closed|complete"
)
BY_PERIOD = re.compile(r"\.date\b|normalize\(|floor\(|to_period\(|truncate\(|grouper\(")
_A_DAYS_BAR = re.compile(r"high\W+(transform\W+)?max|low\W+(transform\W+)?min|close\W+(transform\W+)?last")
_A_HIGH = re.compile(r"high\W*[:=][^,]*max\(")
_LOADS = re.compile(r"_?(load|fetch|read|download)_")
_PART_OF_A_DAY = re.compile(r"between_time|hour|minute|session|\.time\b|mask|where\(|head\(|opening")


class Slow(NamedTuple):
    minutes: float | None
    made: ast.Call | None = None  # what sums them up. Without that, only a name says that the bars are slow.
    is_doubtful: bool = False  # some of its columns are lagged, or it covers only a part of its period


class Known(Enum):
    IN_TIME = auto()  # lagged, or stamped at the end


Rows = Slow | Known | None


def rows_of(routine: Routine, node: ast.AST | None, depth: int = 0) -> Rows:
    """Follows a value back for as long as it keeps its rows: through variables, helpers, callers and attributes."""
    if node is None or depth > MAX_DEPTH:
        return None
    key = rows_of, node
    if key not in routine.worked_out:
        routine.worked_out[key] = None  # for a value that is made from itself
        routine.worked_out[key] = _rows_of(routine, node, depth + 1)
    found: Rows = routine.worked_out[key]
    return found


def is_a_lag(node: ast.AST) -> bool:
    periods = next(iter(arguments(node)), None) if isinstance(node, ast.Call) else None
    return name_of(node) == "shift" and not isinstance(periods, ast.UnaryOp) and literal(periods) != 0


def is_moved(routine: Routine, stamps: ast.AST | None) -> bool:
    """Times that have had a bar's length added or taken off, or that are named as the bars' ends."""
    steps = routine.lineage(stamps)[:3] if stamps is not None else []
    parts = (part for each in steps for part in ast.walk(each))
    sums = (each for each in parts if isinstance(each, ast.BinOp) and "now(" not in routine.text(each.left))
    return any(_AN_END.search(routine.text(each)) for each in steps[:2]) or any(
        isinstance(each.op, ast.Add | ast.Sub)
        and "%" not in routine.text(each.right)
        and _A_SPAN.search(routine.history(each.right))
        for each in sums
    )


def period_of(routine: Routine, grouping: ast.AST) -> float | None:
    """In minutes, where rows are grouped by the day or the longer bar that they fall in."""
    keys = arguments(grouping)[:1] if isinstance(grouping, ast.Call) else []
    columns = {literal(part) for each in keys for part in ast.walk(each)}
    set_to = [made for name, each in routine.settings.items() if name.rpartition(".")[2] in columns for _, made in each]
    written = " ".join(routine.text(step) for each in (*keys, *set_to) for step in routine.lineage(each)[:2])
    if BY_PERIOD.search(written):
        return length_named(written) or DAY
    # A column of dates is as often the key of a cross-section, but that has no use for the highest high.
    is_a_days_bar = _A_DAYS_BAR.search(routine.text(routine.statement(grouping)))
    return DAY if is_a_days_bar and re.search("date|day|session", written) else None


def covers_a_part(routine: Routine, rows: ast.AST | None) -> bool:
    """An opening range or a session, which may be over before it is used."""
    return rows is not None and any(_PART_OF_A_DAY.search(routine.text(each)) for each in routine.lineage(rows)[:2])


def _rows_of(routine: Routine, node: ast.AST, depth: int) -> Rows:
    if key_of(node):
        return _of_a_variable(routine, node, depth)
    if isinstance(node, ast.Tuple | ast.List) and all(isinstance(literal(each), str) for each in node.elts):
        rules = (str(literal(each)) for each in node.elts)  # the timeframes that a loop goes over
        return _named(" ".join(each for each in rules if length_of_rule(each)))
    if isinstance(node, ast.Dict) and any(
        _STAMPS.search(routine.text(key)) and is_moved(routine, value)
        for key, value in zip(node.keys, node.values, strict=True)
    ):
        return Known.IN_TIME
    if isinstance(node, ast.Call):
        return _of_a_call(routine, node, depth)
    if isinstance(node, ast.Subscript):
        is_by_length = A_TIMEFRAME.fullmatch(key_of(node.slice).rpartition(".")[2])
        found = (rows_of(routine, node.slice, depth) if is_by_length else None) or rows_of(routine, node.value, depth)
        return found or _one_of_several(routine, node)
    if isinstance(node, ast.JoinedStr):  # a file's name
        return _named(" ".join(str(literal(each)) for each in node.values)) if "." in routine.text(node) else None
    if isinstance(node, ast.ListComp | ast.DictComp | ast.GeneratorExp):
        made = node.key if isinstance(node, ast.DictComp) else node.elt
        is_an_end = _STAMPS.search(routine.text(made)) and is_moved(routine, made)
        return Known.IN_TIME if is_an_end else rows_of(routine, node.generators[0].iter, depth)
    if isinstance(node, ast.BinOp) and _STAMPS.search(routine.text(node.left)) and is_moved(routine, node):
        return Known.IN_TIME
    return _earliest(rows_of(routine, each, depth) for each in ast.iter_child_nodes(node) if isinstance(each, ast.expr))


def _earliest(parts: Iterable[Rows]) -> Rows:
    """One part that is seen too early is enough."""
    found = [each for each in parts if each]
    slow = [each for each in found if isinstance(each, Slow)]
    return (
        min(slow, key=lambda each: (each.made is None, each.is_doubtful, -(each.minutes or 0)))
        if slow
        else next(iter(found), None)
    )


def _named(name: str) -> Rows:
    if (minutes := length_named(name)) is None or "funding" in name:  # A rate is paid at its stamp.
        return None
    return Known.IN_TIME if re.search("prev|prior|lag|shift|closed|complete|yesterday", name) else Slow(minutes)


def _of_a_variable(routine: Routine, node: ast.AST, depth: int) -> Rows:
    key, made = key_of(node), routine.definition(node)
    owner = getattr(node, "value", None)
    if isinstance(node, ast.Subscript) and _A_LENGTH.fullmatch(str(literal(node.slice))):  # tables["4h"]
        return _after_edits(routine, node, made, rows_of(routine, made, depth) or _named(key.rpartition(".")[2]))
    if made is not None:
        found = _of_a_member(routine, key, made, depth)
        if is_a_lag(made) or not (isinstance(node, ast.Subscript) and found is None):
            return _after_edits(routine, node, made, _by_its_name(key, found))
    if owner is not None and key_of(owner) != "self":
        # A column's name says where it came from, and nothing about the table that it is now in.
        is_a_table = isinstance(node, ast.Attribute)
        return rows_of(routine, owner, depth) or (_named(key.rpartition(".")[2]) if is_a_table else None)
    return _after_edits(routine, node, None, _by_its_name(key, _from_outside(routine, key, depth)))


def _of_a_member(routine: Routine, key: str, made: ast.expr, depth: int) -> Rows:
    """Of `fast, slow = load()`, only its own part of what the helper hands back."""
    statement = routine.parent[made]
    names = list(map(key_of, getattr(statement.targets[0], "elts", ()))) if isinstance(statement, ast.Assign) else []
    helper = callee(routine, made) if key in names and isinstance(made, ast.Call) else None
    returned = [getattr(each.value, "elts", ()) for each in helper.nodes(ast.Return)] if helper else []
    members = [each[names.index(key)] for each in returned if len(each) == len(names)]
    if helper and members and isinstance(made, ast.Call):
        own = _earliest(rows_of(helper, each, depth) for each in members)
        return own or (rows_of(routine, made.args[0], depth) if made.args else None)
    return rows_of(routine, made, depth) or _one_of_several(routine, made)


def _by_its_name(key: str, found: Rows) -> Rows:
    """A variable's own name counts for more than those further back, which a shared helper mixes up."""
    named = _named(key.rpartition(".")[2])
    if isinstance(found, Slow) and found.made is None and isinstance(named, Slow):
        return found._replace(minutes=named.minutes)
    return found or named


def _one_of_several(routine: Routine, made: ast.expr) -> Rows:
    """`for tf, bars in tables.items()`, and `tables[tf]`. All but the shortest are slow."""
    above = routine.parent.get(made)
    key: ast.AST | None = getattr(made, "slice", None)
    if name_of(made) == "items" and isinstance(above, ast.For | ast.comprehension):
        key = getattr(above.target, "elts", [None])[0]
    elif isinstance(made, ast.Call) and name_of(made) == "get" and made.args:
        key = made.args[0]
    written = key and routine.definition(key)
    written = written if isinstance(written, ast.Tuple | ast.JoinedStr) else key
    parts = getattr(written, "elts", None) or [getattr(each, "value", None) for each in getattr(written, "values", ())]
    names = map(key_of, parts or [written])
    return Slow(None, is_doubtful=True) if any(map(A_TIMEFRAME.fullmatch, names)) else None


def _from_outside(routine: Routine, key: str, depth: int) -> Rows:
    """A parameter is what the callers pass, and an attribute what the other methods set."""
    if key in routine.parameters:
        # Other files are sought only for a function that matches rows by time.
        callers = callers_of(routine) if routine.says(*_MATCHING) else routine.callers
        return _earliest(rows_of(each, routine.given(call).get(key), depth) for each, call in callers)
    methods = (each for each in routine.file if each.owner is routine.owner and key.startswith("self."))
    homes = (each for each in methods if each is not routine and each.says(key.lower() + " ="))
    return _earliest(rows_of(each, made, depth) for each in homes for _, made in each.settings.get(key, ())[-1:])


def _after_edits(routine: Routine, use: ast.AST, made: ast.AST | None, found: Rows) -> Rows:
    """A table's stamps may have been moved, or its columns lagged, since it was made."""
    if not isinstance(found, Slow):
        return found
    table, since = key_of(use) + ".", end_of(made) if made else (0, 0)
    edits: list[tuple[ast.expr, ast.AST]] = [
        pair for name, each in routine.settings.items() if name.startswith(table) for pair in each
    ]
    edits += [(each.target, each) for each in routine.nodes(ast.AugAssign) if key_of(each.target).startswith(table)]
    stores = (each for each in routine.nodes(ast.Assign) if isinstance(each.targets[0], ast.Subscript))
    edits += [
        (each.targets[0], each.value) for each in stores if routine.text(each).startswith(table[:-1].lower() + "[")
    ]
    for target, value in edits:
        if not since <= start_of(target) < start_of(use):
            continue
        column = routine.text(target)[len(table) :]
        is_stamps = _STAMPS.search(column) or _AN_END.search(column)
        if is_stamps and (isinstance(value, ast.AugAssign) or is_moved(routine, value) or is_a_lag(value)):
            return Known.IN_TIME
        if rows_of(routine, value) is Known.IN_TIME:
            found = found._replace(is_doubtful=True)
    return found


def _of_a_call(routine: Routine, call: ast.Call, depth: int) -> Rows:
    name, receiver = name_of(call), receiver_of(call)
    if is_a_lag(call) or name in _ALREADY_SAFE:
        return Known.IN_TIME
    if name in _TO_THE_END | _FROM_THE_START and (grouping := _grouping_under(routine, call)):
        if name in _TO_THE_END:
            return _of_a_grouping(routine, grouping)
        return Known.IN_TIME if name == "first" else None
    if name == "resample" and option(call, "how"):
        return _of_a_grouping(routine, call)
    if name in ("reindex", "map", "transform", "len"):  # The rows are now another's.
        return None
    if receiver is not None and key_of(receiver) not in _PACKAGES and (found := rows_of(routine, receiver, depth)):
        return _with_new_columns(routine, call, found) if isinstance(found, Slow) else found
    if name in JOINS:
        return rows_of(routine, call.args[0], depth) if call.args and key_of(receiver) in ("", "pd") else None
    if is_moved(routine, option(call, "index")):
        return Known.IN_TIME
    given = (
        _named(text) if isinstance(text := literal(each), str) else rows_of(routine, each, depth)
        for each in _data_in(call)
    )
    passed = _earliest(given)
    loaded = _named(name.replace("minutes", "minute")) if _LOADS.match(name) else None
    if (helper := callee(routine, call)) is None:
        return passed or loaded
    if helper.says("resample(") and any(is_stamped_at_the_end(literal(each)) for each in arguments(call)):
        return Known.IN_TIME
    returned = _built_by_hand(helper) or _earliest(
        rows_of(helper, each.value, depth) for each in helper.nodes(ast.Return)
    )
    if isinstance(returned, Slow) and isinstance(passed, Slow) and returned.minutes is None:
        return returned._replace(minutes=passed.minutes)
    if isinstance(returned, Slow) and isinstance(passed, Slow) and returned.made is passed.made:
        return passed  # The helper adds indicators, and the lags within those settle nothing.
    return returned or passed or loaded


@once
def _built_by_hand(helper: Routine) -> Rows:
    """A loop that takes the highest high of each run of rows, and lists the bars that it makes."""
    if not all(map(helper.says, ("for ", "max(", "high", "open", "close"))) or helper.says("resample("):
        return None
    highs = (each for each in helper.calls_to("max") if _A_HIGH.search(helper.text(helper.statement(each))))
    high = next((each for each in highs if helper.loop_around(each)), None)
    records = [
        *(zip(map(helper.text, each.keys), each.values, strict=True) for each in helper.nodes(ast.Dict)),
        *(((part.arg or "", part.value) for part in call.keywords) for _, call in helper.calls),
    ]
    bars = ({name.strip("'\""): value for name, value in each} for each in records)
    bar = next((each for each in bars if {"open", "high", "low"} <= set(each)), {})
    stamp = next((value for name, value in bar.items() if _STAMPS.search(name)), None)
    if high is None or stamp is None:
        return None
    if is_moved(helper, stamp) or re.search(r"\[-1\]|end", helper.text(stamp)):
        return Known.IN_TIME
    loop = helper.loop_around(high)
    return Slow(period_of(helper, loop.iter) if isinstance(loop, ast.For) else None, high)


def _with_new_columns(routine: Routine, call: ast.Call, table: Slow) -> Rows:
    columns = arguments(call) if name_of(call) in ("with_columns", "assign", "select") else []
    if any(re.search(r"duration\(|offset_by\(|delta\(", routine.text(each)) for each in columns):
        return Known.IN_TIME
    is_lagged = any(is_a_lag(part) for each in columns for part in ast.walk(each))
    return table._replace(is_doubtful=table.is_doubtful or is_lagged)


def _data_in(call: ast.Call) -> list[ast.expr]:
    """A method's arguments are its options, unless it loads something."""
    is_a_function = key_of(receiver_of(call)).partition(".")[0] in _PACKAGES or receiver_of(call) is None
    if not is_a_function and not re.search("load|fetch|get_|candles|klines|copy_rates|download|calc", name_of(call)):
        return []
    if key_of(receiver_of(call)) in ("np", "pd"):
        return arguments(call)
    # A result has the rows of the first table that is given, or of a timeframe that is asked for.
    return [
        each
        for at, each in enumerate(arguments(call))
        if at == 0 or not isinstance(each, ast.Name) or each.id.endswith(("tf", "timeframe"))
    ]


def _grouping_under(routine: Routine, call: ast.Call) -> ast.Call | None:
    node: ast.AST | None = receiver_of(call)
    node = node.value if isinstance(node, ast.Subscript | ast.Attribute) else node
    node = routine.definition(node) if isinstance(node, ast.Name) else node
    is_one = name_of(node or call) in ("resample", "groupby", "group_by", "group_by_dynamic")
    return node if is_one and isinstance(node, ast.Call) else None


def _of_a_grouping(routine: Routine, grouping: ast.Call) -> Rows:
    if name_of(grouping) in ("groupby", "group_by"):
        minutes = period_of(routine, grouping)
        is_of_bars = re.search("high|low|close|volume", routine.text(routine.statement(grouping)))
        is_doubtful = not is_of_bars or covers_a_part(routine, receiver_of(grouping))
        return Slow(minutes, grouping, is_doubtful) if minutes else None
    written = option(grouping, "rule", "every") or next(iter(grouping.args), None)
    written = written and (routine.definition(written) or written)
    rules = [
        literal(each) for each in ((written.body, written.orelse) if isinstance(written, ast.IfExp) else [written])
    ]
    rule = next((each for each in rules if not is_stamped_at_the_end(each)), rules[0])
    label = option(grouping, "label")
    is_at_the_end = (
        literal(label) != "left" if label else name_of(grouping) == "resample" and is_stamped_at_the_end(rule)
    )
    return Known.IN_TIME if is_at_the_end else Slow(length_of_rule(rule), grouping)


def slow_bars_made_by(routine: Routine, resample: ast.Call) -> Slow | None:
    """What a resampling gives, once its rows are summed up."""
    summing = next((each for each in routine.ancestors(resample) if isinstance(each, ast.Call)), None)
    found = rows_of(routine, summing)
    return found if isinstance(found, Slow) and found.made is resample else None

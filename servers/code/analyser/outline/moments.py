"""The clock: a function that is given a moment, or runs inside a loop over dates, must use nothing from after it."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator
from functools import cached_property

from holdwater.servers.code.analyser.domain.hazards import Hazard, Weight
from holdwater.servers.code.analyser.outline.routines import (
    Routine,
    arguments,
    key_of,
    literal,
    name_of,
    option,
    receiver_of,
)
from holdwater.servers.code.analyser.outline.signs import Concern, Sign

_PROVIDER = "the provider's code or docs, and what it returns for a past date"
UNDATED = Concern(
    Hazard.UNPUBLISHED,
    "This code answers for a past moment, but fetches data without giving that moment",
    "Does the call return what was known then, or the latest?",
    _PROVIDER,
)
WALL_CLOCK = Concern(
    Hazard.UNPUBLISHED,
    "This code answers for a past moment, but picks its data by today's date",
    "Does this line run in a backtest, where today is later than the simulated date?",
    "the callers that replay history",
)
TODAY = WALL_CLOCK._replace(claim="Data is picked by today's date, in a project that also replays the past")
CACHED = UNDATED._replace(claim="This code answers for a past moment, but looks in a cache without that moment")
SNAPSHOT = UNDATED._replace(
    claim="This fetches data with no date, in a project that also replays the past",
    establish="Does a backtest reach this line, and get today's data for a past day?",
    look_at="its callers",
)
BY_PERIOD = Concern(
    Hazard.UNPUBLISHED,
    "Figures are picked by the period that they describe, not by the day they were published",
    "Was each figure public on the date that it is compared with?",
    "the source's publication dates",
)
OVERSHOOT = Concern(
    Hazard.LATER_INDEX,
    "The bound is moved past the moment that was asked about",
    "Is the bound exclusive, so that nothing from after the moment comes back?",
    _PROVIDER,
)
UNDATED_ITEMS = Concern(
    Hazard.UNPUBLISHED,
    "Items without a date pass the date filter",
    "Can an undated item be newer than the moment that was asked about?",
    _PROVIDER,
)
NEWEST = Concern(
    Hazard.UNPUBLISHED,
    "This code answers for a past moment, but takes the newest row of data that it has not cut there",
    "Was the data cut at that moment before it arrived?",
    "what the callers pass",
)

# Names that can only mean a simulated present, and names of any date.
AS_OF = re.compile(
    r"_?(as_?of(_?(date|time|ts|dt))?|point_in_time|(curr|current|sim|simulation|simulated|historical|backtest|analysis"
    r"|decision|cutoff|signal|rebalance|trade|trading|target|eval|evaluation)_?(date|dt|datetime|time|ts|timestamp|day))"
)
ANY_DATE = re.compile(
    r"_?((end|to|ref|reference|query|entry)_?(date|dt|time|ts)|date|dt|day|timestamp|ts|datetime|when)"
)
_FETCH = re.compile(r"_?(get|fetch|load|download|query|request|read|search|retrieve|pull)_?(\w*)|history|download")
_DATA = re.compile(
    r"price|quote|bars?\b|ohlc|kline|candle|histor|market_?(data|cap)|fundament|financial|earning|news|sentiment|rating"
    r"|company|ticker_?(info|details)|stock_?(info|data|list)|insider|macro|estimate|balance_?sheet|income|cash_?flow|vix"
    r"|constituent|universe|download|snapshot|indicator|dividend|analyst|overview|metrics|daily_?(data|basic)|funding|option|chain"
)
_REVISED = re.compile(r"news|fundament|financial|earning|company_?(info|profile)|market_?cap|constituent|estimate")
_LATEST = re.compile(r"latest|current|real_?time|live|snapshot|period ?= ?['\"]\d|\.info\b")
_PERIOD = re.compile(
    r"report_?period|fiscal_?(date|period|year|quarter)|period_?end|quarter_?end|stat_?date|report_?date"
)
_PUBLISHED = re.compile(
    r"ann_date|announce|filing|filed|pub_?(date|lish)|disclos|available|release|accepted|(?<![a-z])lag"
)
_SAYS = re.compile(r"print|debug|info|warn(ing)?|error|exception|log|isinstance|isoformat")


class Clock:
    """The moments that one routine knows of."""

    def __init__(self, routine: Routine) -> None:
        self.routine = routine
        own = [name for name in routine.parameters if AS_OF.fullmatch(name) or ANY_DATE.fullmatch(name)]
        held = re.findall(r"self\.(\w+)", routine.code) if routine.says("self.") else []
        self.names = {*own, *(f"self.{name}" for name in held if AS_OF.fullmatch(name) or name.strip("_") == "now")}
        self.is_simulated = any(AS_OF.fullmatch(name.rpartition(".")[2]) for name in self.names)

    @cached_property
    def loops(self) -> dict[ast.For, set[str]]:
        """Loops over dates, with their variables."""
        if not self.routine.says("date in ", "day in ", "dt in ", "ts in ", "stamp in ", "date, ", "day, ", "ts, row"):
            return {}
        found = {}
        for loop in self.routine.nodes(ast.For):
            names = {key_of(part) for part in ast.walk(loop.target)} - {""}
            if any(AS_OF.fullmatch(name) or ANY_DATE.fullmatch(name) for name in names):
                found[loop] = names
        return found

    def at(self, node: ast.AST) -> set[str]:
        enclosing = (self.loops.get(each, ()) for each in self.routine.ancestors(node) if isinstance(each, ast.For))
        return self.names.union(*enclosing)

    def bears_on(self, node: ast.AST) -> bool:
        moments = self.at(node)
        return any(key_of(part) in moments for each in self.routine.lineage(node) for part in ast.walk(each))


def signs(routine: Routine) -> Iterator[Sign]:
    clock = Clock(routine)
    if clock.names or clock.loops:
        yield from _fetches(clock)
        yield from _bounds(clock)
    elif routine.project.replays_history and routine.says(
        "news", "fundament", "financials", "earning", ".info", "period="
    ):
        yield from _snapshots(routine)
    yield from _wall_clock(clock)
    if routine.says("period", "fiscal", "quarter", "report_date", "end_date", "stat_date"):
        yield from _keyed_by_period(routine)
    if clock.names and routine.says("[-1]"):
        yield from _newest(clock)
    for call in routine.nodes(ast.Call) if routine.says("timeshift") else ():
        if any(each.arg == "timeshift" and "-" in routine.text(each.value) for each in call.keywords):
            yield OVERSHOOT.at(routine, call, Weight.FAIR)


def _is_live_only(clock: Clock, node: ast.AST) -> bool:
    """Under a test of the moment or of the mode, which may keep this line out of a backtest."""
    routine = clock.routine
    tests = (each.test for each in routine.ancestors(node) if isinstance(each, ast.If | ast.IfExp))
    return any(clock.bears_on(test) or re.search("live|backtest|histor", routine.text(test)) for test in tests)


def _is_cut_later(clock: Clock, call: ast.Call) -> bool:
    """The reply is filtered or looked up by the moment, or handed on together with it."""
    routine = clock.routine
    for node in routine.parent:
        selects = isinstance(node, ast.Compare | ast.Subscript) and not re.search(r" is |==", routine.text(node))
        hands_on = (
            isinstance(node, ast.Call) and not _SAYS.fullmatch(name_of(node)) and "cache" not in routine.text(node.func)
        )
        if (selects or hands_on) and node is not call and getattr(node, "end_lineno", 0) >= call.lineno:
            parts = [part for each in routine.lineage(node) for part in ast.walk(each)]
            if call in parts and any(key_of(part) in clock.at(call) for part in parts):
                return True
    return False


def _fetches(clock: Clock) -> Iterator[Sign]:
    routine = clock.routine
    for name, call in routine.calls:
        if not _is_fetch(name, call) or not clock.at(call) or clock.bears_on(call) or _is_filled_in(clock, call):
            continue
        owner = key_of(receiver_of(call))
        if "cache" in owner + name:
            yield CACHED.at(routine, call, Weight.SLIGHT)
            continue
        if (owner == "self" and not clock.is_simulated) or _is_cut_later(clock, call):
            continue
        if not clock.is_simulated and not _LATEST.search(routine.text(call)):
            yield UNDATED.at(routine, call, Weight.SLIGHT if clock.names else Weight.FAIR)
        elif _is_live_only(clock, call) or not clock.is_simulated or owner == "self":
            yield UNDATED.at(routine, call, Weight.FAIR)
        else:
            is_latest = _LATEST.search(routine.text(call)) and not _has_live_branch(clock, call)
            yield UNDATED.at(routine, call, Weight.SURE if is_latest else Weight.STRONG, call)


def _is_filled_in(clock: Clock, call: ast.Call) -> bool:
    """The moment is put into a dictionary of parameters, after that is made and before the call."""
    routine, given = clock.routine, {key_of(each) for each in arguments(call)}
    entries = (each for name, each in routine.settings.items() if name.rpartition(".")[0] in given - {""})
    return any(clock.bears_on(value) for settings in entries for _, value in settings)


def _has_live_branch(clock: Clock, node: ast.AST) -> bool:
    """An earlier test of the moment returns, so what follows may be for live use alone."""
    earlier = (each for each in clock.routine.nodes(ast.If) if each.lineno < getattr(node, "lineno", 0))
    return any(clock.bears_on(each.test) and any(isinstance(p, ast.Return) for p in ast.walk(each)) for each in earlier)


def _bounds(clock: Clock) -> Iterator[Sign]:
    routine = clock.routine
    is_published = bool(_PUBLISHED.search(routine.code))
    for node in routine.parent:
        if isinstance(node, ast.Compare) and isinstance(node.ops[0], ast.Lt | ast.LtE | ast.Gt | ast.GtE):
            if not is_published and _PERIOD.search(routine.text(node.left)) and clock.bears_on(node.comparators[0]):
                yield BY_PERIOD.at(routine, node, Weight.SURE if key_of(node.comparators[0]) else Weight.FAIR, node)
            elif (test := _skipped_if_undated(routine, node)) is not None and clock.bears_on(node):
                yield UNDATED_ITEMS.at(routine, test, Weight.STRONG)
        elif isinstance(node, ast.JoinedStr) and not is_published:
            if re.search(rf"({_PERIOD.pattern})[_.]lte?=", routine.text(node)) and clock.bears_on(node):
                yield BY_PERIOD.at(routine, node, Weight.SURE, node)
        elif (
            isinstance(node, ast.BinOp)
            and isinstance(node.op, ast.Add)
            and (clock.is_simulated or routine.project.replays_history)
        ):
            is_later = re.search(r"(delta|offset|bday)\((?!.*-)", routine.text(node.right))
            if (
                is_later
                and clock.bears_on(node.left)
                and re.search("end|to_|until|<", routine.text(routine.statement(node)))
            ):
                is_used = isinstance(routine.parent[node], ast.Call | ast.keyword | ast.Compare)
                if clock.is_simulated or is_used:
                    yield OVERSHOOT.at(routine, node, Weight.FAIR if clock.is_simulated else Weight.SLIGHT)


def _skipped_if_undated(routine: Routine, bound: ast.Compare) -> ast.AST | None:
    """The test that lets an item with no date go round a filter which would `continue`."""
    tests = [each for each in routine.ancestors(bound) if isinstance(each, ast.If)][:2]
    if not tests or not isinstance(tests[0].body[-1], ast.Continue):
        return None
    joint = tests[0].test
    if isinstance(joint, ast.BoolOp) and isinstance(joint.op, ast.And):
        outer, first = tests[0], joint.values[0]
    elif len(tests) > 1 and not tests[1].orelse:
        outer, first = tests[1], tests[1].test
    else:
        return None
    is_presence = not isinstance(first, ast.Compare) or isinstance(first.ops[0], ast.IsNot)
    return outer if is_presence and re.search("pub|created|posted", routine.text(first)) else None


def _wall_clock(clock: Clock) -> Iterator[Sign]:
    routine = clock.routine
    is_replayed = clock.is_simulated or routine.project.replays_history
    for call in routine.calls_to("now", "today", "utcnow") if is_replayed and routine.name else ():
        statement = routine.text(routine.statement(call))
        is_default = any(isinstance(each, ast.BoolOp) for each in routine.ancestors(call))
        if is_default or _is_live_only(clock, call) or any(name in statement for name in clock.names):
            continue
        for name, fetch in routine.calls:
            parts = (part for given in arguments(fetch) for each in routine.lineage(given) for part in ast.walk(each))
            if _is_fetch(name, fetch) and call in parts:
                is_sure = clock.is_simulated and not _is_cut_later(clock, fetch) and not clock.bears_on(fetch)
                concern = WALL_CLOCK if clock.is_simulated else TODAY
                yield concern.at(
                    routine, call, Weight.SURE if is_sure else Weight.FAIR if clock.names else Weight.SLIGHT, fetch
                )
                break


def _snapshots(routine: Routine) -> Iterator[Sign]:
    """Data that is revised or replaced, fetched by a function that cannot be told a date."""
    for name, call in routine.calls:
        is_dated = re.search("date|start|end|time|year|period", " ".join(map(routine.text, arguments(call))))
        if _is_fetch(name, call) and _REVISED.search(name) and not is_dated and key_of(receiver_of(call)) != "self":
            yield SNAPSHOT.at(routine, call, Weight.SLIGHT)
        elif _is_fetch(name, call) and option(call, "period") and not re.search("date|start|end", routine.text(call)):
            yield TODAY.at(routine, call, Weight.SLIGHT)
    for node in routine.nodes(ast.Attribute) if routine.says("ticker(") else ():
        if node.attr in ("info", "news", "financials", "balance_sheet") and "ticker(" in routine.history(node.value):
            yield SNAPSHOT.at(routine, node, Weight.FAIR)


def _keyed_by_period(routine: Routine) -> Iterator[Sign]:
    if _PUBLISHED.search(routine.code) or not (_PERIOD.search(routine.code) or _REVISED.search(routine.code)):
        return
    for call in routine.calls_to("merge_asof", "merge", "set_index", "reindex", "join_asof"):
        keys = " ".join(map(routine.text, arguments(call)))
        if _PERIOD.search(keys) or re.search("[\"']end_date", keys):
            is_carried = "asof" in name_of(call) or routine.says("ffill")
            yield BY_PERIOD.at(routine, call, Weight.STRONG if is_carried else Weight.SLIGHT)


def _newest(clock: Clock) -> Iterator[Sign]:
    routine = clock.routine
    for node in routine.nodes(ast.Subscript):
        if literal(node.slice) == -1 and not clock.bears_on(node) and re.search("close|price", routine.history(node)):
            yield NEWEST.at(routine, node, Weight.STRONG if clock.is_simulated else Weight.SLIGHT)


def _is_fetch(name: str, call: ast.Call) -> bool:
    if name in ("get", "post"):
        return bool(re.search("requests|session|httpx|client", key_of(receiver_of(call))))
    return bool(_FETCH.fullmatch(name) and _DATA.search(name.lower())) or name.endswith(("_request", "api_call"))

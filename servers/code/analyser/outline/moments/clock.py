"""The moments that a function knows of: from its parameters, its context, its callers and its loops over dates."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator
from enum import IntEnum
from functools import cached_property

from holdwater.servers.code.analyser.domain.words import word_set
from holdwater.servers.code.analyser.outline.functions.routines import (
    Routine,
    key_of,
    literal,
    name_of,
    once,
    receiver_of,
)
from holdwater.servers.code.analyser.outline.functions.spreads import Spread, names_in
from holdwater.servers.code.analyser.outline.moments.sql import DATE, queries_of

_PRESENT = (
    r"as_?of(_?(date|time|ts|dt|ms|utc|day|datetime))?|point_in_time|pit_date|"
    r"(curr|current|sim|simulation|simulated|historical|backtest|analysis"
    r"|decision|cutoff|signal|rebalance|trade|trading|target|eval|evaluation|today|replay|scan|prediction)"
    r"_?(date|dt|datetime|time|ts|timestamp|day)"
)
AS_OF = re.compile(rf"_?({_PRESENT})(_str|_raw)?")
ANY_DATE = re.compile(
    r"_?((end|to|ref|reference|query|entry|valuation|snapshot|screen|screening|selection|base|calc|effective|forecast)"
    r"_?(date|dt|time|ts)|date|dt|day|timestamp|ts|datetime|when|before(_date)?|until)(_str)?"
)
TIMES = re.compile(r"date|time|stamp|_at\b|(?<![a-z])(ts|dt|idx|index|day|now)s?(?![a-z])")
_START = re.compile(r"start|begin|from|since")
_HELD = re.compile(r"(?:self|ctx|context|state|config|cfg|request|clock|kwargs|params)(?:\.get\(.|\[.|\.)(\w+)")
_CONTEXTS = re.compile(r"(self\.)?_?(ctx|context|state|config|cfg|request|clock|kwargs|params)|self")
_ASKED_FOR = re.compile(r"as_of(_date)?|analysis_date")
_READS_THE_CLOCK = re.compile(r"_?get_(datetime|(sim\w*|backtest|as_?of)_?(date|time)\w*)")
_CUT_OFF = re.compile(r"(date|time|stamp|_at|index|ts|dt)\w*\W{0,4} ?<")
_OF_DATES = re.compile(
    r"date_range\(|(?<![a-z])dates\b|days\b|calendar|(date|time|stamp)\w*\W*(unique\(|\)$)|\.index(\[.*\])?$"
)
_MAY_STEP_THROUGH_DATES = re.compile(
    r"for .*(?:date|day|stamp|\bdt\b|\bts\b|\.index|calendar)|while .*(?:date|day)|\.loc\[:|dates\[\w\]|index\[\w\]"
    r"|date\W* <|index <|(?:current_(?:date|time)|as_of) = |while .*<"
)
_OVER_BARS = re.compile(r"for (\w+, *)?(bar|candle|kline) in ")
_STEPPED = re.compile(r"(current|sim|bar)_(date|time|ts|dt)|as_?of(_date)?")
_UP_TO = re.compile(rf"{DATE} *<")
_NOW = re.compile(r"_?(get_)?(utc_?|local_?)?(now|today)(_\w+)?")
_OF_THE_PAST = re.compile(r"as_?of|point_in|hist|backtest|sim|replay|cutoff")
_CONVERSIONS = word_set("Timestamp to_datetime strptime fromisoformat normalize date strftime isoformat str")
_DATED = re.compile(r"date|time|stamp|_at\b|\.index\b|(?<![a-z])(ts|dt)(?![a-z])")


class Moment(IntEnum):
    END = 1  # of a range that has a start too
    DATE = 2
    PRESENT = 3  # a simulated one: nothing from after it may be used


class Clock:
    def __init__(self, routine: Routine) -> None:
        self.routine = routine

    @cached_property
    def own(self) -> dict[str, Moment]:
        """The moments that hold throughout, by variable."""
        routine = self.routine
        inherited = clock_of(routine.outer).own if routine.outer and routine.outer.name else {}
        given = {name: kind for name in routine.parameters if (kind := self._parameter(name))}
        is_unpacked = routine.says("end_date = ") and re.search(r"end_date = \w+(\[|\.get\().end_date", routine.code)
        given |= {"end_date": Moment.END if routine.says("start") else Moment.DATE} if is_unpacked else {}
        return inherited | given | dict.fromkeys(self._held(), Moment.PRESENT)

    @property
    def is_simulated(self) -> bool:
        return Moment.PRESENT in self.own.values()

    @property
    def is_plainly_past(self) -> bool:
        """Live code has a `trade_date` or a `current_time` too, but seldom an `as_of`."""
        return any(map(_OF_THE_PAST.search, self.own))

    @property
    def is_replayed(self) -> bool:
        """By the name of its moment, or by the file that it is in."""
        return self.is_plainly_past or "curr_date" in self.own or self.routine.source.mentions("backtest", "回测")

    def _parameter(self, name: str) -> Moment | None:
        if AS_OF.fullmatch(name):
            return Moment.PRESENT
        if _START.search(name):
            return None
        is_bound = name in self._upper_bounds
        if not is_bound and not ANY_DATE.fullmatch(name):
            return None
        if any(map(_START.search, self.routine.parameters)):
            return Moment.END
        is_a_query_bound = any(_UP_TO.search(each.text) for each in queries_of(self.routine))
        return Moment.PRESENT if is_bound or is_a_query_bound or name.startswith("before") else Moment.DATE

    @cached_property
    def _upper_bounds(self) -> set[str]:
        """The variables at which dates are cut off, and from which none start, as they do from a split."""
        routine = self.routine
        if not routine.says(".loc[:", "asof", "as_of") and not (routine.says("<") and _CUT_OFF.search(routine.code)):
            return set()
        upper: list[ast.expr] = []
        lower: list[ast.expr] = []
        for test in routine.nodes(ast.Compare):
            if _DATED.search(routine.text(test.left)) and not isinstance(test.left, ast.Name | ast.BinOp):
                is_a_filter = isinstance(routine.statement(test), ast.Assign | ast.Return)
                upper += test.comparators[:1] if is_a_filter and isinstance(test.ops[0], ast.Lt | ast.LtE) else ()
                lower += test.comparators[:1] if isinstance(test.ops[0], ast.Gt | ast.GtE) else ()
        for cut in routine.nodes(ast.Slice):
            if routine.text(getattr(routine.parent[cut], "value", None)).endswith(".loc"):
                upper += [cut.upper] if cut.upper and not cut.lower else ()
                lower += [cut.lower] if cut.lower else ()
        upper += [call.args[0] for call in routine.calls_to("asof") if call.args]
        upper += [each.value for each in routine.nodes(ast.keyword) if re.match("as_?of", each.arg or "")]
        return {self._source_of(each) for each in upper} - {self._source_of(each) for each in lower}

    def _source_of(self, node: ast.expr) -> str:
        """The variable that a date was converted from."""
        for _ in range(4):
            made = self.routine.definition(node) if isinstance(node, ast.Name) else node
            if not isinstance(made, ast.Call) or name_of(made) not in _CONVERSIONS:
                break
            given = [each for each in made.args if not isinstance(each, ast.Constant)]
            node = next(iter(given), receiver_of(made) or node)
        return key_of(node)

    def _held(self) -> set[str]:
        """Moments that are read from the object, or from a context that is handed round."""
        routine = self.routine
        is_held = routine.says("_date", "as_of", "asof", "_time", "_dt", "_ts", "_day", ".now", "._now") and any(
            AS_OF.fullmatch(name) or name.strip("_") == "now" for name in _HELD.findall(routine.code)
        )
        if not is_held and not routine.says(
            ".as_of", ".analysis_date", "get_datetime(", "get_sim", "get_backtest_", "as_of = ", "as_of_date = "
        ):
            return set()
        found = set()
        for key in routine.loads:
            owner, _, last = key.rpartition(".")
            if (_CONTEXTS.fullmatch(owner) and (AS_OF.fullmatch(last.lower()) or last.strip("_") == "now")) or (
                owner in routine.parameters and _ASKED_FOR.fullmatch(last)
            ):
                found |= set() if _is_only_ever_today(routine, key) else {key}
        for key, settings in routine.settings.items():
            for _, given in settings:
                value = given.values[0] if isinstance(given, ast.BoolOp) else given
                if (isinstance(value, ast.Call) and _READS_THE_CLOCK.fullmatch(name_of(value)) and not value.args) or (
                    key.endswith(("as_of", "as_of_date")) and self._is_handed_in(value)
                ):
                    found.add(key)
                elif isinstance(value, ast.Call) and name_of(value) == "get" and value.args:
                    is_context = _CONTEXTS.fullmatch(key_of(receiver_of(value)))
                    found |= {key} if is_context and AS_OF.fullmatch(str(literal(value.args[0]))) else set()
        return found

    def _is_handed_in(self, value: ast.expr) -> bool:
        """It comes from a context, and not from the data or from today's date."""
        names = {key_of(each) for each in self.routine.parts(value)} - {"self"}
        return any(map(_CONTEXTS.fullmatch, names)) and not re.search("now|today", self.routine.history(value))

    @cached_property
    def loops(self) -> dict[ast.AST, dict[str, Moment]]:
        """Loops over dates, with their variables."""
        routine = self.routine
        if not routine.says("for ", "while ") or not _MAY_STEP_THROUGH_DATES.search(routine.code):
            return {}
        found: dict[ast.AST, dict[str, Moment]] = {}
        loops: list[ast.For | ast.While] = [*routine.nodes(ast.For), *routine.nodes(ast.While)]
        for loop in loops:
            if names := self._dates_of(loop):
                is_a_replay = names & self._upper_bounds or routine.source.mentions("backtest")
                found[loop] = dict.fromkeys(names, Moment.PRESENT if is_a_replay else Moment.DATE)
        return found

    @cached_property
    def bar_loops(self) -> list[ast.For]:
        """Loops that count through the rows of a table, or that take a backtest's bars one by one."""
        return [*self._counted_loops(), *self._loops_over_bars()]

    def _loops_over_bars(self) -> list[ast.For]:
        routine = self.routine
        if not routine.says("close") or not _OVER_BARS.search(routine.code) or not routine.source.mentions("backtest"):
            return []
        loops = (each for each in routine.nodes(ast.For) if _OVER_BARS.match(routine.text(each)))
        return list(loops)

    def _counted_loops(self) -> list[ast.For]:
        routine = self.routine
        loops = routine.nodes(ast.For) if routine.says(".iloc[") and routine.says("range(") else []
        counted = (each for each in loops if name_of(each.iter) == "range" and isinstance(each.target, ast.Name))
        return [
            each for each in counted if re.search(rf"\.iloc\[[^\]]*\b{routine.text(each.target)}\b", routine.text(each))
        ]

    def _dates_of(self, loop: ast.For | ast.While) -> set[str]:
        routine = self.routine
        if isinstance(loop, ast.While):
            steps = (each for each in loop.body if isinstance(each, ast.AugAssign | ast.Assign))
            moved = (each for each in steps if re.search(r"\+.*(delta|offset|step)", routine.text(each)))
            stepped = {key_of(each.target if isinstance(each, ast.AugAssign) else each.targets[0]) for each in moved}
            return stepped & names_in(loop.test) if re.search("delta|offset", routine.code) else set()
        names = {key_of(part) for part in ast.walk(loop.target)} - {""}
        is_named = any(AS_OF.fullmatch(name) or ANY_DATE.fullmatch(name) for name in names)
        if (
            is_named
            or names & self._upper_bounds
            or re.search(r"date_range\(|(?<![a-z])dates\b", routine.text(loop.iter))
        ):
            return names
        taken = (each for each in loop.body if isinstance(each, ast.Assign) and names & names_in(each.value))
        return {key_of(each.targets[0]) for each in taken if self._is_a_bars_date(each, names)} - {""}

    def _is_a_bars_date(self, store: ast.Assign, counters: set[str]) -> bool:
        """It is picked from a list of dates, or is named as the present."""
        value = store.value
        if isinstance(value, ast.Subscript) and key_of(value.slice) in counters:
            return bool(_OF_DATES.search(self.routine.text(value.value)))
        return bool(_STEPPED.fullmatch(key_of(store.targets[0])))

    def at(self, node: ast.AST) -> dict[str, Moment]:
        found = self.own
        for each in self.routine.ancestors(node) if self.loops else ():
            found = found | self.loops.get(each, {})
        return found

    def kind_at(self, node: ast.AST) -> Moment | None:
        return max(self.at(node).values(), default=None)

    def bears_on(self, node: ast.AST) -> bool:
        moments = self.at(node)
        return bool(moments) and any(key_of(part) in moments for part in self.routine.parts(node))

    def is_a_moment(self, node: ast.expr) -> bool:
        """As it came, or converted."""
        moments = self.at(node)
        return key_of(node) in moments or (bool(moments) and self._source_of(node) in moments)

    @cached_property
    def spread(self) -> Spread:
        """All that may depend on a moment, where `bears_on` is what plainly does."""
        dates = (name for names in self.loops.values() for name in names)
        bars = (name for each in self.bar_loops for name in names_in(each.target))
        return Spread(self.routine, [*self.own, *dates, *bars, *self._searched_for()])

    def _searched_for(self) -> Iterator[str]:
        """Variables that keep an item of a loop if it compares well with the moment."""
        routine = self.routine
        for name, settings in routine.settings.items() if self.own and routine.says("for ") else ():
            for _, value in settings:
                loop = routine.loop_around(value) if isinstance(value, ast.Name) else None
                if isinstance(loop, ast.For) and key_of(value) in names_in(loop.target):
                    yield from [name] if any(map(self.bears_on, routine.tests_around(value))) else ()

    @property
    def is_the_engines(self) -> bool:
        """The moment comes from an engine, which bounds what its own methods and functions give."""
        return self.routine.says("self.get_datetime(", "context.current_dt", "context.now")


def _is_only_ever_today(routine: Routine, key: str) -> bool:
    """Its object works it out from the wall clock, and is never handed one."""
    methods = (each for each in routine.file if each.owner is routine.owner and each.says(f"{key.lower()} ="))
    stores = [(each, value) for each in methods for _, value in each.settings.get(key, ())]
    spans = (value for each, value in stores if isinstance(value, ast.BinOp) and value.left in wall_clocks(each))
    return key.startswith("self.") and 0 < len(stores) == len(list(spans))


@once
def clock_of(routine: Routine) -> Clock:
    return Clock(routine)


@once
def wall_clocks(routine: Routine) -> list[ast.Call]:
    """Each reading of today's date."""
    calls = routine.calls if routine.says("now", "today") else []
    return [
        call for name, call in calls if _NOW.fullmatch(name) and not re.search("self|clock", key_of(receiver_of(call)))
    ]


@once
def has_a_simulated_clock(top: Routine) -> bool:
    """Some function of this file answers for a past moment."""
    return any(clock_of(each).is_simulated for each in top.file)

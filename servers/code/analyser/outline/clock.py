"""The moments that a function knows of: from its parameters, its context, its callers and its loops over dates."""

from __future__ import annotations

import ast
import re
from enum import IntEnum
from functools import cached_property

from holdwater.servers.code.analyser.outline.routines import Routine, key_of, literal, name_of, once, receiver_of

_PRESENT = (
    r"as_?of(_?(date|time|ts|dt))?|point_in_time|(curr|current|sim|simulation|simulated|historical|backtest|analysis"
    r"|decision|cutoff|signal|rebalance|trade|trading|target|eval|evaluation|today|replay|scan|prediction)"
    r"_?(date|dt|datetime|time|ts|timestamp|day)"
)
AS_OF = re.compile(rf"_?({_PRESENT})(_str|_raw)?")
ANY_DATE = re.compile(
    r"_?((end|to|ref|reference|query|entry)_?(date|dt|time|ts)|date|dt|day|timestamp|ts|datetime|when)(_str)?"
)
TIMES = re.compile(r"date|time|stamp|_at\b|(?<![a-z])(ts|dt|idx|index|day|now)s?(?![a-z])")
_START = re.compile(r"start|begin|from|since")
_HELD = re.compile(r"(?:self|ctx|context|state|config|cfg|request|clock|kwargs|params)(?:\.get\(.|\[.|\.)(\w+)")
_CONTEXTS = re.compile(r"(self\.)?_?(ctx|context|state|config|cfg|request|clock|kwargs|params)|self")
_READS_THE_CLOCK = re.compile(r"_?get_(datetime|(sim\w*|backtest|as_?of)_?(date|time)\w*)")
_CUT_OFF = re.compile(r"(date|time|stamp|_at|index|ts|dt)\w*\W{0,4} ?<")
_OF_DATES = re.compile(r"date_range\(|dates\b|days\b|calendar|(date|time|stamp)\w*\W*(unique\(|\)$)|\.index(\[.*\])?$")
_MAY_STEP_THROUGH_DATES = re.compile(
    r"for .*(?:date|day|stamp|\bdt\b|\bts\b|\.index|calendar)|while .*(?:date|day)|\.loc\[:|dates\[\w\]|index\[\w\]"
    r"|date\W* <|index <"
)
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
        given |= {"end_date": Moment.END} if is_unpacked else {}
        return inherited | given | dict.fromkeys(self._held(), Moment.PRESENT)

    @property
    def is_simulated(self) -> bool:
        return Moment.PRESENT in self.own.values()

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
        return Moment.PRESENT if is_bound else Moment.DATE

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
            if name_of(made or node) not in (
                "Timestamp",
                "to_datetime",
                "strptime",
                "fromisoformat",
                "normalize",
                "date",
            ):
                break
            assert isinstance(made, ast.Call)
            node = next(iter(made.args), receiver_of(made) or node)
        return key_of(node)

    def _held(self) -> set[str]:
        """Moments that are read from the object, or from a context that is handed round."""
        routine = self.routine
        is_held = routine.says("_date", "as_of", "asof", "_time", "_dt", "_ts", "_day", ".now", "._now") and any(
            AS_OF.fullmatch(name) or name.strip("_") == "now" for name in _HELD.findall(routine.code)
        )
        if not is_held and not routine.says("get_datetime(", "get_sim", "get_backtest_"):
            return set()
        found = set()
        for key in routine.loads:
            owner, _, last = key.rpartition(".")
            if _CONTEXTS.fullmatch(owner) and (AS_OF.fullmatch(last.lower()) or last.strip("_") == "now"):
                found.add(key)
        for key, settings in routine.settings.items():
            for _, value in settings:
                if isinstance(value, ast.Call) and _READS_THE_CLOCK.fullmatch(name_of(value)) and not value.args:
                    found.add(key)
                elif isinstance(value, ast.Call) and name_of(value) == "get" and value.args:
                    is_context = _CONTEXTS.fullmatch(key_of(receiver_of(value)))
                    found |= {key} if is_context and AS_OF.fullmatch(str(literal(value.args[0]))) else set()
        return found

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

    def _dates_of(self, loop: ast.For | ast.While) -> set[str]:
        routine = self.routine
        if isinstance(loop, ast.While):
            steps = (each for each in loop.body if isinstance(each, ast.AugAssign))
            return {key_of(each.target) for each in steps if re.search("delta|offset", routine.text(each.value))}
        names = {key_of(part) for part in ast.walk(loop.target)} - {""}
        is_named = any(AS_OF.fullmatch(name) or ANY_DATE.fullmatch(name) for name in names)
        if is_named or names & self._upper_bounds or re.search(r"date_range\(|dates\b", routine.text(loop.iter)):
            return names
        picks = (each for each in loop.body if isinstance(each, ast.Assign) and isinstance(each.value, ast.Subscript))
        return {
            key_of(each.targets[0])
            for each in picks
            if isinstance(each.value, ast.Subscript)
            and key_of(each.value.slice) in names
            and _OF_DATES.search(routine.text(each.value.value))
        } - {""}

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


@once
def clock_of(routine: Routine) -> Clock:
    return Clock(routine)

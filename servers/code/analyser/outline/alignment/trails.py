"""Where a value that has read later rows goes, and whether it is held back until those have closed."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator
from functools import cached_property

from holdwater.servers.code.analyser.domain import wording
from holdwater.servers.code.analyser.outline.alignment.slow_rows import is_a_lag
from holdwater.servers.code.analyser.outline.functions.callers import callers_of
from holdwater.servers.code.analyser.outline.functions.routines import (
    Routine,
    arguments,
    key_of,
    literal,
    name_of,
    receiver_of,
    start_of,
)

MAX_STEPS = 200
Step = tuple[Routine, ast.AST]
_ACCESSORS = ("iloc", "loc", "at", "iat", "values")
_OVER_BARS = re.compile(r"range\(.*(len\(|\bn\w*\)|shape)|iter(rows|tuples|_rows)|(candles|bars|klines)\)?$")
_LAST_ROWS = re.compile(r"\[\[?-(1\]?|\w+:)\]$")
_PATTERN = re.compile(r"(?i)pattern|zone|order_?block|(?<![a-z])(ob|fvg)s?(?![a-z])")
_TRADES = re.compile(r"signal|entry|position|trade|buy")
_WAITS = re.compile(r"confirm|order|right|lag|delay|strength|pivot_len|swing_(len|look|win)")
_REPORTED = re.compile(r"equity|(?<![a-z])nav|pnl|bench|baseline|portfolio|account|balance|profit|drawdown|cash|asset")


def name_given(target: ast.AST) -> str:
    """The variable or column that a store goes to: `swing` for `swing.iloc[i]` and `df.loc[i, "swing"]`."""
    columns = [text for each in ast.walk(target) if isinstance(text := literal(each), str)]
    if columns:
        return " ".join(columns)
    while isinstance(target, ast.Subscript) or (isinstance(target, ast.Attribute) and target.attr in _ACCESSORS):
        target = target.value
    return key_of(target).rpartition(".")[2]


def is_acted_on(name: str) -> bool:
    """Named as a signal or an indicator, and not as the price or the profit of one."""
    is_booked = wording.is_outcome(name) or re.search(r"(?i)ret|price|px|date|time|profit|gain|cost", name)
    return (wording.is_decision(name) or wording.is_indicator(name) or bool(_PATTERN.search(name))) and not is_booked


def is_a_result(routine: Routine, value: ast.AST | None) -> bool:
    """A run's own figures, which are reported and not traded on."""
    return value is not None and any(_REPORTED.search(routine.text(each)) for each in routine.lineage(value)[:2])


class Trail:
    """Through variables, columns, lists, helpers and callers, until it is named as an outcome."""

    def __init__(self, routine: Routine, start: ast.AST, *, leaves_the_file: bool = False) -> None:
        self._leaves_the_file = leaves_the_file
        self.names: list[str] = []  # that it is given, nearest first
        self.steps: list[Step] = [(routine, start)]
        seen = {start}
        for inside, node in self.steps:
            fresh = [each for each in self._onward(inside, node) if each[1] not in seen]
            seen.update(each for _, each in fresh)
            self.steps += fresh if len(self.steps) < MAX_STEPS else ()

    def _callers(self, routine: Routine) -> list[tuple[Routine, ast.Call]]:
        return callers_of(routine) if self._leaves_the_file else routine.callers

    def _onward(self, routine: Routine, node: ast.AST) -> Iterator[Step]:
        above = routine.parent.get(node)
        if isinstance(getattr(node, "ctx", None), ast.Store):
            yield from self._stored(routine, node)
        elif isinstance(above, ast.Return):
            yield from self._callers(routine)
        elif isinstance(above, ast.Assign | ast.AnnAssign | ast.AugAssign):
            yield routine, above.targets[0] if isinstance(above, ast.Assign) else above.target
        elif isinstance(above, ast.For | ast.comprehension) and node is above.iter:
            yield routine, above.target
        elif isinstance(above, ast.Call) and node is not above.func:
            yield from self._passed(routine, above, node)
        elif isinstance(above, ast.expr | ast.keyword) and not isinstance(above, ast.JoinedStr):
            self.names += _column_named_by(routine, above)
            yield routine, above

    def _passed(self, routine: Routine, call: ast.Call, value: ast.AST) -> Iterator[Step]:
        name, receiver = name_of(call), receiver_of(call)
        if name in ("append", "extend") and receiver is not None:
            yield from self._stored(routine, receiver)
        elif name not in ("len", "print") and not wording.is_chart(name):
            yield routine, call
            for helper in (each for each in routine.file if each.name == name):
                taken_as = (key for key, each in helper.given(call).items() if each is value)
                yield from ((helper, use) for key in taken_as for use in helper.loads.get(key, ()))

    def _stored(self, routine: Routine, target: ast.AST) -> Iterator[Step]:
        if isinstance(target, ast.Tuple):
            yield from ((routine, each) for each in target.elts)
            return
        self.names.append(name := name_given(target))
        if wording.is_outcome(name):
            return
        for inside in [routine] if isinstance(target, ast.Name) or not name else routine.file:
            is_shared = key_of(target).startswith("self.") or f'"{name}"' in ast.unparse(target).replace("'", '"')
            if inside is routine or (is_shared and inside.says(name.lower())):
                uses = (use for key, each in inside.loads.items() if key.rpartition(".")[2] == name for use in each)
                yield from ((inside, use) for use in uses if inside is not routine or start_of(use) > start_of(target))

    @cached_property
    def is_held_back(self) -> bool:
        """By more than the one bar that any signal waits."""
        for routine, node in self.steps[1:]:
            is_a_long_lag = (
                isinstance(node, ast.Call) and is_a_lag(node) and any(literal(each) != 1 for each in arguments(node))
            )
            if is_a_long_lag and not routine.tests_around(node):
                return True
            offset = node.slice if isinstance(node, ast.Subscript) and isinstance(node.ctx, ast.Load) else node
            offset = routine.definition(offset) or offset if isinstance(node, ast.Subscript) else offset
            is_a_sum = isinstance(offset, ast.BinOp) and isinstance(offset.op, ast.Add | ast.Sub)
            if is_a_sum and _WAITS.search(routine.text(offset)):
                return True
        return False

    @cached_property
    def is_an_outcome(self) -> bool:
        return any(map(wording.is_outcome, self.names)) and not self.is_acted_on

    @property
    def is_made_as_an_outcome(self) -> bool:
        """By its own name. Nearly everything goes into some outcome in the end."""
        return any(map(wording.is_outcome, self.names[:1]))

    @cached_property
    def is_acted_on(self) -> bool:
        return any(map(is_acted_on, self.names))

    @cached_property
    def marks_rows(self) -> bool:
        """It picks the rows that something is written to, or is itself written as a column."""
        return any(isinstance(node, ast.Subscript) and isinstance(node.ctx, ast.Store) for _, node in self.steps)

    @cached_property
    def ends_in_the_last_rows(self) -> bool:
        """Its own function takes only the latest of them, as one does that describes the present."""
        own = (node for routine, node in self.steps if routine is self.steps[0][0])
        routine = self.steps[0][0]
        return any(name_of(node) in ("tail", "head") or _LAST_ROWS.search(routine.text(node)) for node in own)

    @cached_property
    def is_of_a_window(self) -> bool:
        """Worked out afresh on each pass of a caller's loop over bars, so presumably from the bars so far."""
        callers = self._callers(self.steps[0][0])
        loops = (each.loop_around(call) for each, call in callers)
        return bool(callers) and all(
            isinstance(loop, ast.For) and _OVER_BARS.search(ast.unparse(loop.iter)) for loop in loops
        )

    @cached_property
    def replay(self) -> ast.AST | None:
        """A use in a later loop that trades bar by bar, and so starts before the rows that were read."""
        entered: dict[Routine, ast.AST] = {}
        for routine, node in self.steps:
            first = entered.setdefault(routine, node)
            is_given = isinstance(first, ast.Name) and first.id in routine.parameters
            for loop in (each for each in routine.ancestors(node) if isinstance(each, ast.For)):
                if (is_given or loop not in routine.ancestors(first)) and _trades_each_bar(routine, loop):
                    return node
        return None


def _column_named_by(routine: Routine, node: ast.AST) -> list[str]:
    if isinstance(node, ast.keyword) and name_of(routine.parent[node]) in ("assign", "with_columns"):
        return [node.arg or ""]
    return (
        [wording.names_in(each) for each in node.args]
        if isinstance(node, ast.Call) and name_of(node) == "alias"
        else []
    )


def _trades_each_bar(routine: Routine, loop: ast.For) -> bool:
    rows = routine.text(loop.iter)
    is_over_findings = re.search("swing|pivot|peak|high|low|idx|zone|level", rows)
    return bool(_OVER_BARS.search(rows) and not is_over_findings and _TRADES.search(routine.text(loop)))

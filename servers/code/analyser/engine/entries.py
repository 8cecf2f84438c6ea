"""Following one file: its top level as a script, then each function that nothing has called."""

from __future__ import annotations

import ast
import re
from collections import Counter
from collections.abc import Callable, Iterable

from holdwater.servers.code.analyser.domain import wording
from holdwater.servers.code.analyser.domain.allowance import allowance_for
from holdwater.servers.code.analyser.domain.columns import opaque, table
from holdwater.servers.code.analyser.domain.facts import Audience, Facts
from holdwater.servers.code.analyser.domain.flow import number
from holdwater.servers.code.analyser.domain.linear import PASSES, ZERO, Lin
from holdwater.servers.code.analyser.domain.project import Project, Source, called_names
from holdwater.servers.code.analyser.domain.run import OutOfBudgetError, Run
from holdwater.servers.code.analyser.domain.timing import Rows, Site
from holdwater.servers.code.analyser.domain.values import (
    NONE,
    Class,
    Const,
    Data,
    Frame,
    Function,
    Instance,
    Loop,
    Scope,
    Seq,
    Style,
    Trait,
    Value,
)
from holdwater.servers.code.analyser.engine import calls, expressions, loops, statements, targets
from holdwater.servers.code.analyser.libraries.frameworks import engine_of
from holdwater.servers.code.analyser.operations.handing import hand_on
from holdwater.shared.i18n import say

FILE_STEPS = 2_500_000

BAR_INDEX = re.compile(
    r"i|idx|index|t|bar|bar_i(dx|ndex)|(cur|curr|current)_?(i|idx|index|bar|step|pos)|row_?i(dx|ndex)"
)
TABLE_NAME = re.compile(r"df|data|dataframe|prices?|close|high|low|open_?|volume|bars|ohlcv?|series|returns|X|y")
FREQTRADE_STEPS = (
    "populate_indicators",
    "populate_entry_trend",
    "populate_buy_trend",
    "populate_exit_trend",
    "populate_sell_trend",
)
FREQTRADE_ORDERS = ("enter_long", "enter_short", "exit_long", "exit_short", "buy", "sell")


class _Engine:
    invoke = staticmethod(calls.invoke)
    evaluate = staticmethod(expressions.evaluate)
    execute = staticmethod(statements.execute)
    assign = staticmethod(targets.assign)
    collect = staticmethod(loops.collect)


def follow(project: Project, path: str) -> Facts:
    source = project.source(path)
    scope = Scope(path, {"__name__": Const("__main__")})
    allowance = allowance_for(project, source)
    run = Run(project, path, scope, _Engine(), allowance, steps_abroad=allowance.script, steps_again=allowance.script)
    run.modules[path] = scope
    script = source.tree.body if source.cells else _until_exit(source.tree.body)
    entries, facts = _Entries(run, source), run.facts
    entries.attempt(source.tree, lambda: statements.execute(run, script))
    facts.put_off_by_script = set(facts.put_off)
    if facts.fits or any(decision.totals or decision.is_signal for decision in facts.decisions):
        facts.traded_through = {*run.called, Site(path, source.tree)}
    else:
        for name, value in scope.names.items():
            if isinstance(value, Data | Frame):
                hand_on(run, Site(path, source.tree), Audience.READER, name, value)
        # Helpers are followed again, on data of any kind. What takes no arguments would only do the same again.
        run.called = {site for site in run.called if _takes_nothing(site.node)}
    run.steps_abroad = run.steps_again = allowance.functions
    entries.uncalled()
    facts.sweeps |= facts.comparisons if run.chooses else {}
    facts.files.update(run.modules)
    facts.steps = FILE_STEPS - entries.steps_left
    return facts


def _takes_nothing(function: ast.AST) -> bool:
    return isinstance(function, ast.FunctionDef) and all(each.arg == "argv" for each in function.args.args)


def _until_exit(script: list[ast.stmt]) -> list[ast.stmt]:
    for position, statement in enumerate(script):
        call = statement.value if isinstance(statement, ast.Expr) else None
        if isinstance(call, ast.Call) and wording.names_in(call.func) == "exit sys":
            return script[: position + 1]
    return script


class _Entries:
    def __init__(self, run: Run, source: Source) -> None:
        self.run, self.source = run, source
        self.top = run.scope
        self.steps_left = FILE_STEPS
        self.mentions = Counter(called_names(source.text))

    def attempt(self, node: ast.AST, action: Callable[[], object]) -> None:
        """Follow one entry point. If it cannot be followed to its end, that is reported and the rest go on."""
        run = self.run
        steps = run.allowance.top_level if node is self.source.tree else run.allowance.uncalled
        run.steps = allowed = min(steps, self.steps_left)
        try:
            action()
        except (OutOfBudgetError, RecursionError) as error:
            why = say("is nested too deeply") if isinstance(error, RecursionError) else say("takes too many steps")
            run.give_up(Site(self.source.path, node), say("the code {why} to follow to its end", why=why))
            if run.allowance.is_thrifty:
                run.facts.put_off.add(Site(self.source.path, node))
        finally:
            self.steps_left -= allowed - max(run.steps, 0)
            run.scope, run.journal, run.callback, run.uncalled, run.variants = self.top, None, None, None, 1
            run.stack, run.guards, run.loops = [], [], []

    def _is_mentioned(self, function: Function) -> bool:
        return self.mentions[function.name] > 1

    def _in_order(self, values: Iterable[Value]) -> list[Function]:
        """Callers before their helpers, which are the functions that are mentioned more than once."""
        values = [(value.wrapped or value) if isinstance(value, Function) else value for value in values]
        own = [v for v in values if isinstance(v, Function) and v.scope.file == self.source.path and v.name]
        if self.run.allowance.is_thrifty:
            own = [function for function in own if not self.source.is_a_unit_test(function.node)]
        return sorted(own, key=self._is_mentioned)

    def uncalled(self) -> None:
        """Following a function defines those inside it, which are then followed in their turn."""
        done: set[ast.AST] = set()
        while values := [value for node, value in self.run.defined.items() if node not in done]:
            done.update(self.run.defined)
            functions = self._in_order(values)
            for function in functions:
                if not self._is_mentioned(function):
                    self._enter(function, None)
            for value in values:
                if isinstance(value, Class):
                    self._enter_class(value)
            for function in reversed(functions):
                self._enter(function, None)

    def _is_called(self, function: Function) -> bool:
        return Site(function.scope.file, function.node) in self.run.called

    def _enter_class(self, cls: Class) -> None:
        run = self.run
        methods = self._in_order(cls.names.values())
        if all(map(self._is_called, methods)):
            return
        if engine_of(cls) and cls not in run.driven:
            self.attempt(cls.node, lambda: calls.instantiate(run, cls, [], {}, cls.node))
            return
        instance = Instance(cls, {})
        for name in ("__init__", "__post_init__"):
            if isinstance(setup := cls.find(name), Function):
                self._enter(setup, instance, again=True)
        if any(name in cls.names for name in FREQTRADE_STEPS[1:]):
            self.attempt(cls.node, lambda: self._freqtrade(cls, instance))
        if isinstance(step := cls.names.get("step"), Function) and (counter := _step_counter(step)):
            self.attempt(step.node, lambda: self._environment(step, instance, counter))
        for method in methods:
            self._enter(method, instance)

    def _freqtrade(self, cls: Class, instance: Instance) -> None:
        """The engine hands one frame from step to step, and trades on its entry and exit columns."""
        run = self.run
        frame: Value = table("dataframe", Rows(), Trait.TIMED)
        for name in FREQTRADE_STEPS:
            if isinstance(step := cls.find(name), Function):
                run.uncalled = step
                result = calls.call_function(run, step, [instance, frame, opaque("metadata")], {}, step.node)
                frame = result if isinstance(result, Frame) else frame
        if isinstance(frame, Frame):
            # A column whose name is computed may be read under any name.
            traded = {name: data for name, data in frame.cols.items() if name in FREQTRADE_ORDERS or name[:1] == "{"}
            orders = Frame(traded, None, frame.rows)
            hand_on(run, Site(self.source.path, cls.node), Audience.ENGINE, "", orders)

    def _environment(self, step: Function, instance: Instance, counter: str) -> None:
        """A reinforcement-learning environment: what `step` gives the agent to observe is its next decision's input."""
        run, now = self.run, self.run.fresh(PASSES)
        run.uncalled = step
        run.loops.append(Loop(now.terms[0][0], ZERO, None, now, tested=True))
        stepped = Instance(instance.of, {**instance.attrs, counter: Data(lin=now)})
        decisions = len(run.facts.decisions)
        result = calls.call_function(run, step, [stepped, opaque("action")], {}, step.node)
        del run.facts.decisions[decisions:]  # The action comes from outside, so the reward says nothing about timing.
        after = number(stepped.attrs[counter])
        if isinstance(result, Seq) and result.items and after is not None:
            hand_on(run, Site(self.source.path, step.node), Audience.AGENT, "", result.items[0], after)

    def _enter(self, function: Function, instance: Instance | None, *, again: bool = False) -> None:
        if again or not self._is_called(function):
            follow = self._test if self.source.is_a_unit_test(function.node) else self._call
            self.attempt(function.node, lambda: follow(function, instance))

    def _test(self, function: Function, instance: Instance | None) -> None:
        """A test that makes up its data holds no backtest, and says nothing of the functions that it calls."""
        run = self.run
        facts, called, defined = run.facts, run.called, run.defined
        run.facts, run.called, run.defined = Facts(), set(called), {}
        try:
            self._call(function, instance)
        except (OutOfBudgetError, RecursionError):
            run.facts.loads += 1
        finally:
            loads, run.facts, run.called, run.defined = run.facts.loads, facts, called, defined
        if loads:
            self._call(function, instance)

    def _call(self, function: Function, instance: Instance | None) -> None:
        run, spec = self.run, function.node.args
        run.uncalled = function
        run.facts.entries.append(Site(function.scope.file, function.node))
        args: list[Value] = []
        if instance is not None and instance.of is not None and function.style != Style.STATIC:
            args = [instance.of if function.style == Style.CLASS else instance]
        parameters = [*spec.posonlyargs, *spec.args]
        defaults = [*[None] * (len(parameters) - len(spec.defaults)), *spec.defaults]
        given: dict[str, Value] = {}
        now: Lin | None = None
        for parameter, default in list(zip(parameters, defaults, strict=True))[len(args) :]:
            name = parameter.arg
            if function.options and name in function.options:
                continue
            if default is None and now is None and BAR_INDEX.fullmatch(name):
                now = run.fresh(PASSES)
                run.loops.append(Loop(now.terms[0][0], ZERO, None, now, tested=True))
                given[name] = Data(lin=now)
            elif default is None or (
                isinstance(default, ast.Constant) and default.value is None and TABLE_NAME.fullmatch(name)
            ):
                given[name] = opaque(name)
        before = dict(instance.attrs) if instance is not None else {}
        widths = {name: dict(value.cols) for name, value in before.items() if isinstance(value, Frame)}
        run.handed_on, decisions = [], len(run.facts.decisions)
        result = calls.call_function(run, function, args, given, function.node)
        outputs = [
            ("", NONE if result is instance else result),
            *(("", value) for value in given.values() if isinstance(value, Frame) and value.cols),
        ]
        for name, value in instance.attrs.items() if instance is not None else ():
            if isinstance(value, Frame) and value is before.get(name):
                changed = {key: data for key, data in value.cols.items() if widths[name].get(key) is not data}
                outputs.append((name, Frame(changed, None, value.rows)))
            elif value is not before.get(name):
                outputs.append((name, value))
        for name, value in outputs:
            left_behind = isinstance(result, Data | Frame) and value is not result and not name
            root = Site(function.scope.file, function.node)
            hand_on(run, root, Audience.CALLER, name, value, now, left_behind=left_behind)
        if not any(decision.totals for decision in run.facts.decisions[decisions:]):
            self._lost_results()

    def _lost_results(self) -> None:
        """A helper is an indicator in its own right, even if its caller only stores or sends its result."""
        for function, result in self.run.handed_on:
            rows = result.rows if isinstance(result, Data | Frame) else None
            if function.scope.file == self.source.path and rows is not None and rows.reaches_end and not rows.scope:
                hand_on(self.run, Site(function.scope.file, function.node), Audience.INNER, "", result)


def _step_counter(step: Function) -> str | None:
    for node in ast.walk(step.node):
        by_one = isinstance(node, ast.AugAssign) and isinstance(node.value, ast.Constant) and node.value.value == 1
        if (
            by_one
            and isinstance(node, ast.AugAssign)
            and isinstance(node.target, ast.Attribute)
            and re.search(r"step|tick|day|idx|index|^_?[ti]$|bar|time|cursor", node.target.attr)
        ):
            return node.target.attr
    return None

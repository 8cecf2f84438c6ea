"""Executing statements."""

from __future__ import annotations

import ast
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

from holdwater.servers.code.analyser.domain.alternatives import join_all
from holdwater.servers.code.analyser.domain.flow import as_data, key_of, number, text
from holdwater.servers.code.analyser.domain.kinds import Change, Guard, Price
from holdwater.servers.code.analyser.domain.run import ABSENT, BREAK, CONTINUE, NORMAL, RAISE, RETURN, Ending, Run
from holdwater.servers.code.analyser.domain.timing import Mark, marked
from holdwater.servers.code.analyser.domain.values import (
    NONE,
    UNKNOWN,
    Class,
    Const,
    Data,
    External,
    Form,
    Frame,
    Function,
    Instance,
    Map,
    OneOf,
    Partial,
    Scope,
    Seq,
    Style,
    Value,
)
from holdwater.servers.code.analyser.engine.branches import (
    Changes,
    arm_of,
    commit,
    guard_for,
    is_reached_later,
    tentatively,
    truth,
)
from holdwater.servers.code.analyser.engine.clocks import hidden_clock
from holdwater.servers.code.analyser.engine.expressions import OPERATORS, evaluate
from holdwater.servers.code.analyser.engine.handlers import caught, work_of
from holdwater.servers.code.analyser.engine.loops import as_settings, counted_from, repeat, while_counter
from holdwater.servers.code.analyser.engine.names import bind, import_from, import_names
from holdwater.servers.code.analyser.engine.patterns import matched
from holdwater.servers.code.analyser.engine.targets import assign, assign_in_place, note_alias
from holdwater.servers.code.analyser.libraries import containers, dispatch, fills, records
from holdwater.servers.code.analyser.libraries.frameworks import note_class
from holdwater.servers.code.analyser.libraries.outside import iterated
from holdwater.servers.code.analyser.libraries.records import Option
from holdwater.servers.code.analyser.libraries.results import note_examples, note_returned_profit
from holdwater.servers.code.analyser.operations.deciding import at_fill, fill_used, under_guards
from holdwater.servers.code.analyser.operations.defining import as_a_test
from holdwater.servers.code.analyser.operations.iteration import Items
from holdwater.servers.code.analyser.operations.motion import total
from holdwater.servers.code.analyser.operations.presence import note_removed

Block = list[ast.stmt]
STYLES = {"staticmethod": Style.STATIC, "classmethod": Style.CLASS}
STYLES |= {"property": Style.PROPERTY, "cached_property": Style.PROPERTY}


def execute(run: Run, block: Block) -> Ending:
    for statement in block:
        handler = _HANDLERS.get(type(statement))
        if handler is not None:
            run.statement = statement
            ending = handler(run, statement)
            if ending:
                return ending
    return NORMAL


def _assign(run: Run, node: ast.Assign) -> None:
    value = evaluate(run, node.value)
    if run.loops and run.guards and isinstance(value, Data) and value.name in fills.LEVELS and value.rows is None:
        value = fills.as_crossed(run, value, node)
    if run.loops and isinstance(value, Data) and value.decisions and _is_added_to(node):
        fills.note_paid(value)
    for target in node.targets:
        assign(run, target, value)
        if run.scope.aliases or isinstance(node.value, ast.Name):
            note_alias(run, target, node.value)


def _is_added_to(node: ast.Assign) -> bool:
    """`cash = cash - paid`."""
    first = node.value
    while isinstance(first, ast.BinOp) and isinstance(first.op, ast.Add | ast.Sub):
        first = first.left
    return (
        first is not node.value
        and ast.unparse(first).partition("[")[0] == ast.unparse(node.targets[0]).partition("[")[0]
    )


def _annotated(run: Run, node: ast.AnnAssign) -> None:
    if node.value is not None:
        assign(run, node.target, evaluate(run, node.value))


def _augmented(run: Run, node: ast.AugAssign) -> None:
    old, added, op = evaluate(run, node.target), evaluate(run, node.value), OPERATORS[type(node.op)]
    site = run.site(node)
    if isinstance(old, Seq) and op == "+":
        containers.extend(run, old, added, site)
        return
    if run.loops and isinstance(added, Data) and not isinstance(old, Frame) and as_data(old).rows is None:
        if isinstance(added.kind, Change):  # A running profit, or compounded equity.
            booked = as_data(under_guards(run, added, node))
            scored = total(run, booked, site, sums=True)
            assign(run, node.target, dispatch.accumulated(as_data(old), booked, scored))
            return
        if isinstance(added.kind, Price) and op in "+-":  # Cash paid or received.
            fill_used(added if added.decisions else at_fill(run, added, site))
    if run.loops and op in "+-":
        fills.note_paid(added)
    if run.loops and op in "+-" and isinstance(added, Data) and added.name == Form.AMOUNT:
        added = added.but(reads=marked(added.reads, Mark.LEDGER))
    every_pass = bool(run.loops) and op == "+" and len(run.guards) == run.loops[-1].guards
    if every_pass and isinstance(node.target, ast.Name) and not any(read.marks for read in as_data(added).reads):
        run.loops[-1].sums[node.target.id] = site
    value = dispatch.operate(run, op, old, added, node)
    if run.loops and isinstance(value, Const) and isinstance(value.value, int | float):
        value = Data(lin=number(value) if not run.guards else None)  # A counter's later values are not known.
    assign_in_place(run, node.target, value)


def _if(run: Run, node: ast.If) -> Ending:
    if len(node.body) == 1 and _refuses(node.body) and not _binds(node.test):
        return execute(run, node.orelse)  # Checking of arguments, which are taken to be good.
    test = as_a_test(run, evaluate(run, node.test))
    known = truth(test)
    if known is not None:
        run.skipped_arm = True
        taken, other = (node.body, node.orelse) if known else (node.orelse, node.body)
        ending = execute(run, taken)
        if ending != RAISE or not _refuses(taken):
            return ending
        return execute(run, other)  # A script that runs gets past its own checks, so the test was misread.
    guard = guard_for(run, test, node.test)
    if guard is None and run.loops:
        run.loops[-1].skips = True
    if guard is not None and any(read.marks & Mark.TOUCH for read in guard.reads) and _books(node.body):
        guard.reads = tuple(marked((r,), Mark.SETTLED)[0] if r.marks & Mark.TOUCH else r for r in guard.reads)
    arms = [arm_of(guard, arm, node.test) if guard else None for arm in (True, False)]
    if arms[1] is not None and _only(node.body, ast.Continue) and is_reached_later(run, arms[1]):
        arms[1].direct = True  # Nothing is booked at the level, so it is no stop: the trade is never made.
    return _alternatives(run, [(node.body, arms[0]), (node.orelse, arms[1])])


def _only(block: Block, kind: type[ast.stmt]) -> bool:
    return len(block) == 1 and isinstance(block[0], kind)


def _books(block: Block) -> bool:
    """It adds to a balance or a list of trades, as against only setting the position."""
    for node in (each for statement in block for each in ast.walk(statement)):
        if isinstance(node, ast.AugAssign | ast.Assign) and not isinstance(node.value, ast.Constant):
            if isinstance(node, ast.AugAssign) or isinstance(node.value, ast.BinOp):
                return True
        elif isinstance(node, ast.Expr) and isinstance(getattr(node.value, "func", None), ast.Attribute):
            return True
    return False


def _refuses(block: Block) -> bool:
    last = block[-1]
    return isinstance(last, ast.Raise) and not _exit_code(last)


def _exit_code(node: ast.Raise) -> ast.expr | None:
    """The `main()` of `raise SystemExit(main())`."""
    error = node.exc
    if isinstance(error, ast.Call) and getattr(error.func, "id", "") == "SystemExit":
        return next((each for each in error.args if isinstance(each, ast.Call | ast.IfExp)), None)
    return None


def _raise(run: Run, node: ast.Raise) -> Ending:
    if code := _exit_code(node):
        evaluate(run, code)
    return RAISE


def _binds(test: ast.expr) -> bool:
    return any(isinstance(part, ast.NamedExpr) for part in (test, *ast.iter_child_nodes(test)))


def _alternatives(run: Run, arms: list[tuple[Block, Guard | None]]) -> Ending:
    def follow(block: Block, guard: Guard | None) -> Ending:
        if guard is not None:
            run.guards.append(guard)
        return execute(run, block)

    outcomes = [tentatively(run, partial(follow, block, guard)) if block else (NORMAL, {}) for block, guard in arms]
    return _merged(run, outcomes, [guard for _, guard in arms])


def _merged(run: Run, outcomes: list[tuple[Ending, Changes]], guards: list[Guard | None]) -> Ending:
    endings = [ending for ending, _ in outcomes]
    if NORMAL in endings:
        # What an arm wrote before it left the pass or the function is still there for later passes and callers.
        local = id(run.scope.names)
        kept = [
            changes if ending != RETURN else {place: change for place, change in changes.items() if place[0] != local}
            for ending, changes in outcomes
            if ending == NORMAL or (ending != RAISE and changes)
        ]
        staying = [changes for ending, changes in outcomes if ending == NORMAL]
        if len(staying) == 1 and len(kept) > 1:
            leaving = next(changes for changes in kept if changes is not staying[0])
            kept = [staying[0], staying[0] | leaving]
        commit(run, kept)
        left = [guard for guard, ending in zip(guards, endings, strict=True) if ending == NORMAL]
        if len(left) == 1 and left[0] is not None and RAISE not in endings and (left[0].timely or CONTINUE in endings):
            run.guards.append(left[0])
        return NORMAL
    commit(run, [changes for ending, changes in outcomes if ending != RAISE])
    return min(endings)


def _for(run: Run, node: ast.For) -> Ending:
    source = evaluate(run, node.iter)
    if isinstance(source, Seq) and containers.is_a_queue(run, source):
        source = Seq(source.fresh, loose=True)
    iteration = as_settings(iterated(run, source, node, node), node, node)

    depth, passed = len(run.guards), list[Guard]()

    def body(item: Value) -> Ending:
        assign(run, node.target, item, guarded=False)
        ending = execute(run, node.body)
        passed[:] = run.guards[depth:] if node.orelse else ()
        return ending

    if (ending := repeat(run, iteration, body)) or not node.orelse:
        return ending
    breaks = [each.test for each in node.body if isinstance(each, ast.If) and _only(each.body, ast.Break)]
    unbroken = [each for each in passed if each.site.node in breaks and is_reached_later(run, each)]
    if not unbroken or all(isinstance(each, ast.Assign) for each in node.orelse):  # It may only replace a default.
        return execute(run, node.orelse)
    return _alternatives(run, [(node.orelse, replace(unbroken[0], direct=True)), ([], None)])


def _while(run: Run, node: ast.While) -> Ending:
    counter = while_counter(node)
    start = as_data(evaluate(run, counter)) if counter else UNKNOWN

    def body(item: Value) -> Ending:
        if counter and start.lin is not None:
            assign(run, counter, item, guarded=False)
        guard = guard_for(run, evaluate(run, node.test), node.test)
        if guard is not None and guard.timely:
            guard.direct = False
            run.guards.append(guard)
        return execute(run, node.body)

    if (queue := _drained_by(run, node.test)) is not None:
        for _ in range(containers.MAX_FRESH):  # One event brings the next.
            if queue.fresh and repeat(run, Items((UNKNOWN,), False, 1), body):
                break
        return NORMAL
    if start.lin is None:
        return repeat(run, hidden_clock(run, body) or Items((UNKNOWN,), False, 1), body)
    return repeat(run, counted_from(start, None), body)


def _drained_by(run: Run, test: ast.expr) -> Seq | None:
    """The queue of `while events` or `while not events.empty()`."""
    if isinstance(test, ast.UnaryOp) and isinstance(test.operand, ast.Call):
        test = getattr(test.operand.func, "value", test)
    found = evaluate(run, test) if run.loops and isinstance(test, ast.Name | ast.Attribute) else None
    return found if isinstance(found, Seq) and containers.is_a_queue(run, found) else None


def _try(run: Run, node: ast.Try) -> Ending:
    """A handler is another way to the same place. What it does not write itself is as the body leaves it."""
    body = [*node.body, *node.orelse]
    handlers = [block for each in node.handlers if (block := work_of(each))]
    if handlers and run.loops and len(node.handlers) == 1:
        body = caught(body, handlers[0], len(node.body))
    if handlers:
        done = tentatively(run, partial(execute, run, body))
        outcomes = [*(_handled(run, block, done[1]) for block in handlers), done]
        ending = _merged(run, outcomes, [None] * len(outcomes))
    else:
        ending = execute(run, body)
    if ending == RAISE and node.handlers:
        ending = execute(run, node.handlers[0].body)
    return execute(run, node.finalbody) or ending


def _handled(run: Run, block: Block, done: Changes) -> tuple[Ending, Changes]:
    def follow() -> Ending:
        for where, key, value in done.values():
            if key not in where:
                run.write(where, key, value)
        return execute(run, block)

    ending, changes = tentatively(run, follow)
    return ending, done | changes


def _with(run: Run, node: ast.With) -> Ending:
    for item in node.items:
        generators = run.generators
        value = evaluate(run, item.context_expr)
        if isinstance(value, Instance) and value.of and (enter := value.of.find("__enter__")):
            value = run.engine.invoke(run, enter, [value], {}, item.context_expr)
        elif isinstance(value, Seq) and run.generators > generators:  # a generator, made into a context manager
            value = join_all(value.items)
        if item.optional_vars is not None:
            assign(run, item.optional_vars, value)
    return execute(run, node.body)


def _match(run: Run, node: ast.Match) -> Ending:
    subject = evaluate(run, node.subject)
    for case in node.cases:
        pattern = case.pattern
        if isinstance(subject, Const) and isinstance(pattern, ast.MatchValue):
            value = evaluate(run, pattern.value)
            if isinstance(value, Const) and value.value == subject.value:
                return execute(run, case.body)
    cases = [
        case for case in node.cases if not (isinstance(subject, Const) and isinstance(case.pattern, ast.MatchValue))
    ]
    tests = [test for case in cases for test in matched(run, case, subject)]
    guard = guard_for(run, tests[0] if len(tests) == 1 else as_data(Seq.of(tests)), node.subject)
    return _alternatives(run, [(case.body, guard) for case in cases]) if cases else NORMAL


def _return(run: Run, node: ast.Return) -> Ending:
    value = evaluate(run, node.value) if node.value is not None else NONE
    if run.stack:
        activation = run.stack[-1]
        if isinstance(value, Seq) and value.is_tuple and activation.function is not None:
            note_examples(run, value, activation.function, run.site(node))
        if run.uncalled is not None and activation.function is run.uncalled and isinstance(value, Data):
            note_returned_profit(value, run.uncalled)
        activation.returns.append(under_guards(run, value, node, activation.guards))
    return RETURN


def _define(run: Run, node: ast.FunctionDef) -> None:
    style: Style | None = None
    for decorator in node.decorator_list:
        name = getattr(decorator, "id", None) or getattr(decorator, "attr", "")
        if name in ("setter", "deleter", "overload"):
            return
        style = STYLES.get(name, style)
    scope = run.scope
    in_class = scope.owner is not None and scope.names is scope.owner.names and scope.parent is not None
    defined = Function(node, scope.parent if in_class and scope.parent else scope, style, scope.owner)
    if scope.file == run.path and not in_class:
        run.defined[node] = defined
    made = _decorated(run, node, defined)
    if isinstance(made, Function) and made is not defined:
        defined = Function(made.node, made.scope, style, scope.owner, defined)
    bind(run, node.name, defined)


def _decorated(run: Run, node: ast.FunctionDef | ast.ClassDef, value: Value) -> Value:
    """The project's own decorators are followed. Those of libraries are taken to leave timing as it is."""
    for decorator in reversed(node.decorator_list):
        named = decorator.func if isinstance(decorator, ast.Call) else decorator
        if isinstance(named, ast.Attribute) and named.attr == "register" and isinstance(named.value, ast.Name):
            generic = evaluate(run, named.value)
            if isinstance(generic, Function | OneOf) and _is_for_tables(node, decorator):
                bind(run, named.value.id, join_all((generic, value)))
                continue
        applied = evaluate(run, named)
        if isinstance(applied, External) and applied.path == "click.option" and isinstance(value, Function):
            if isinstance(option := evaluate(run, decorator), Option):
                value.options = (value.options or {}) | option.defaults
        elif isinstance(applied, External) and applied.path.endswith("_accessor") and isinstance(decorator, ast.Call):
            run.saved["." + text(evaluate(run, decorator.args[0]) if decorator.args else None)] = value
        elif isinstance(applied, Function | Partial | Class | Instance):
            made = run.engine.invoke(run, evaluate(run, decorator), [value], {}, decorator)
            value = made if isinstance(made, Function) else value
    return value


def _is_for_tables(node: ast.FunctionDef | ast.ClassDef, decorator: ast.expr) -> bool:
    """An overload of a `singledispatch` function that gives a result for a type that can hold bars."""
    if not isinstance(node, ast.FunctionDef) or not any(isinstance(each, ast.Return) for each in ast.walk(node)):
        return False
    types = ast.unparse(decorator if isinstance(decorator, ast.Call) else node.args)
    return any(name in types for name in ("Series", "Frame", "ndarray"))


def _class(run: Run, node: ast.ClassDef) -> None:
    bases = [evaluate(run, base) for base in node.bases]
    cls = Class(node, [base.options[-1] if isinstance(base, OneOf) else base for base in bases], {})
    if run.scope.file == run.path:
        run.defined[node] = cls
        note_class(run, cls)
    outer, journal = run.scope, run.journal
    run.scope, run.journal = Scope(outer.file, cls.names, outer, owner=cls), None
    try:
        execute(run, node.body)
    finally:
        run.scope, run.journal = outer, journal
    records.complete(cls)
    bind(run, node.name, cls)
    for base in cls.bases:
        if isinstance(base, Class):
            base.subclasses.append(cls)
            if isinstance(hook := base.find("__init_subclass__"), Function):
                given = {each.arg: evaluate(run, each.value) for each in node.keywords if each.arg}
                run.engine.invoke(run, hook, [cls], given, node)
    _decorated(run, node, cls)


def _delete(run: Run, node: ast.Delete) -> None:
    for target in node.targets:
        if isinstance(target, ast.Subscript):
            owner, key = evaluate(run, target.value), evaluate(run, target.slice)
            if isinstance(owner, Frame) and isinstance(key, Const):
                run.write(owner.cols, key.value, ABSENT)
            elif isinstance(owner, Map):
                note_removed(run, owner, key_of(key))


def _declare(run: Run, node: ast.Global | ast.Nonlocal) -> None:
    run.scope.outer_names |= set(node.names)


def _expression(run: Run, node: ast.Expr) -> None:
    if not isinstance(node.value, ast.Constant):
        evaluate(run, node.value)


def _assert(run: Run, node: ast.Assert) -> None:
    if run.uncalled is None and any(isinstance(part, ast.Call) for part in ast.walk(node.test)):
        evaluate(run, node.test)


_HANDLERS: dict[type, Callable[[Run, Any], Ending | None]] = {
    ast.Assign: _assign,
    ast.AnnAssign: _annotated,
    ast.AugAssign: _augmented,
    ast.Expr: _expression,
    ast.Assert: _assert,
    ast.If: _if,
    ast.For: _for,
    ast.AsyncFor: _for,
    ast.While: _while,
    ast.Try: _try,
    ast.TryStar: _try,
    ast.With: _with,
    ast.AsyncWith: _with,
    ast.Match: _match,
    ast.Return: _return,
    ast.Raise: _raise,
    ast.Break: lambda run, node: BREAK,
    ast.Continue: lambda run, node: CONTINUE,
    ast.FunctionDef: _define,
    ast.AsyncFunctionDef: _define,
    ast.ClassDef: _class,
    ast.Import: import_names,
    ast.ImportFrom: import_from,
    ast.Delete: _delete,
    ast.Global: _declare,
    ast.Nonlocal: _declare,
}

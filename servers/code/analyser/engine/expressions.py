"""Evaluating expressions."""

from __future__ import annotations

import ast
import operator
import re
from collections.abc import Callable, Hashable
from typing import Any

from holdwater.servers.code.analyser.domain.alternatives import join, join_all
from holdwater.servers.code.analyser.domain.flow import as_data, combine, constant, depend, is_series, text
from holdwater.servers.code.analyser.domain.handles import awaited
from holdwater.servers.code.analyser.domain.hazards import Hazard, Tag
from holdwater.servers.code.analyser.domain.kinds import EXIT, Change, Touch
from holdwater.servers.code.analyser.domain.linear import Lin
from holdwater.servers.code.analyser.domain.run import CONTINUE, NORMAL, Ending, OutOfBudgetError, Run
from holdwater.servers.code.analyser.domain.timing import BAR, CLOSE, Mark, marked
from holdwater.servers.code.analyser.domain.values import (
    FALSE,
    MAX_TEXT,
    NONE,
    TRUE,
    UNKNOWN,
    UNKNOWN_KEY,
    Class,
    Const,
    Data,
    External,
    Frame,
    Function,
    Instance,
    Map,
    Scope,
    Seq,
    Slice,
    Trait,
    Value,
)
from holdwater.servers.code.analyser.engine import calls
from holdwater.servers.code.analyser.engine.branches import arm_of, guard_for, is_object, truth
from holdwater.servers.code.analyser.engine.loops import as_settings, repeat
from holdwater.servers.code.analyser.engine.names import Imported, bind, lookup
from holdwater.servers.code.analyser.engine.sampling import is_sampled
from holdwater.servers.code.analyser.engine.targets import assign
from holdwater.servers.code.analyser.libraries import containers, dispatch, strings
from holdwater.servers.code.analyser.libraries.outside import iterated
from holdwater.servers.code.analyser.operations.arithmetic import invert, negate
from holdwater.servers.code.analyser.operations.comparing import STILL_MEMBERS, choose
from holdwater.servers.code.analyser.operations.deciding import guard_reads, under_guards
from holdwater.servers.code.analyser.operations.defining import as_a_test, guards_a_division
from holdwater.servers.code.analyser.operations.iteration import Bars, Items, iterate
from holdwater.servers.code.analyser.operations.presence import presence_of, tests_passed
from holdwater.servers.code.analyser.operations.selecting import whole_sample

MAX_LITERAL_ITEMS = 200
OPERATORS: dict[type, str] = {
    ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/", ast.FloorDiv: "//", ast.Mod: "%", ast.Pow: "**",
    ast.MatMult: "@", ast.BitAnd: "&", ast.BitOr: "|", ast.BitXor: "^", ast.LShift: "<<", ast.RShift: ">>",
}  # fmt: skip
RELATIONS: dict[type, tuple[str, Callable[[Any, Any], Any]]] = {
    ast.Lt: ("<", operator.lt),
    ast.LtE: ("<=", operator.le),
    ast.Gt: (">", operator.gt),
    ast.GtE: (">=", operator.ge),
    ast.Eq: ("==", operator.eq),
    ast.NotEq: ("!=", operator.ne),
}


def evaluate(run: Run, node: ast.expr) -> Value:
    run.steps -= 1
    if run.steps < 0:
        raise OutOfBudgetError
    if type(node) is ast.Name:  # Half of all expressions, and mostly local.
        found = run.scope.names.get(node.id)
        return found if found is not None and type(found) is not Imported else lookup(run, node.id)
    if type(node) is ast.Constant:
        return Const(node.value)
    return _HANDLERS[type(node)](run, node)


def _optional(run: Run, node: ast.expr | None) -> Value | None:
    value = evaluate(run, node) if node is not None else None
    return None if isinstance(value, Const) and value.value is None else value


def _spread(run: Run, nodes: list[ast.expr]) -> tuple[list[Value], bool]:
    values: list[Value] = []
    exact = len(nodes) <= MAX_LITERAL_ITEMS
    for node in nodes if exact else [each for n, each in enumerate(nodes) if _is_kept(n, each)]:
        if isinstance(node, ast.Starred):
            starred = evaluate(run, node.value)
            inner = iterate(run, starred, run.site(node))
            values += inner.values if isinstance(inner, Items) else [starred]
            if not (isinstance(inner, Items) and inner.exact):
                exact = False
        else:
            values.append(evaluate(run, node))
    if len(values) <= MAX_LITERAL_ITEMS:
        return values, exact
    rest = values[MAX_LITERAL_ITEMS - 1 :]
    outcomes = [value for value in rest if text(value) in run.outcome_names]
    return [*values[: MAX_LITERAL_ITEMS - 1], *outcomes, join_all(rest)], False


def _is_kept(position: int, item: ast.expr) -> bool:
    """Of a long literal, only the first positive numbers are needed."""
    if position < MAX_LITERAL_ITEMS or not isinstance(item, ast.Constant):
        return True
    return not isinstance(item.value, int | float) or item.value == 0


def _sequence(run: Run, node: ast.List | ast.Tuple | ast.Set) -> Value:
    made = Seq.of(*_spread(run, node.elts))
    made.born = run.tick
    made.is_tuple = type(node) is ast.Tuple
    if run.guards and made.items and not made.is_tuple:
        made.chosen = tests_passed(run)
    return made


def _dictionary(run: Run, node: ast.Dict) -> Value:
    made = Map({}, born=run.tick, loose=len(node.keys) > MAX_LITERAL_ITEMS)
    if run.guards and node.keys:
        made.chosen = tests_passed(run)
    for position, (key, item) in enumerate(zip(node.keys, node.values, strict=True)):
        if not _is_kept(position, item):
            continue
        value = evaluate(run, item)
        if key is not None:
            containers.put(made, evaluate(run, key), value)
        elif isinstance(value, Map):
            made.entries |= value.entries
            made.loose |= not value.exact
        else:
            made.loose = True
    return made


def _call(run: Run, node: ast.Call) -> Value:
    function = node.func
    owner = evaluate(run, function.value if isinstance(function, ast.Attribute) else function)
    args, exact = _spread(run, node.args) if node.args else ([], True)
    kwargs: dict[str, Value] = {}
    if not exact and args and isinstance(node.args[-1], ast.Starred) and not is_series(as_data(args[-1])):
        kwargs["**"] = args[-1]
    for keyword in node.keywords:
        value = evaluate(run, keyword.value)
        if keyword.arg is not None:
            kwargs[keyword.arg] = value
        elif isinstance(value, Map):
            kwargs |= {str(key): item for key, item in value.entries.items()}
        else:
            kwargs["**"] = value
    if not isinstance(function, ast.Attribute):
        if isinstance(owner, Class) and args and any(base.startswith("enum.") for base in owner.external_bases()):
            return args[0]  # a member, by its value
        if isinstance(owner, Class) and run.guards and not owner.find("__init__"):
            args, kwargs = [_chosen(run, each) for each in args], {k: _chosen(run, v) for k, v in kwargs.items()}
        return calls.invoke(run, owner, args, kwargs, node)
    written_to = kwargs.pop("out", None) if isinstance(owner, External) else None
    result = calls.call_method(run, owner, function.attr, args, kwargs, node)
    for keyword in node.keywords if written_to is not None else ():
        if keyword.arg == "out" and isinstance(keyword.value, ast.Name | ast.Attribute | ast.Subscript):
            assign(run, keyword.value, result)
    if isinstance(owner, Data | Frame) and (constant(kwargs.get("inplace")) is True or function.attr == "fill"):
        if isinstance(owner, Frame) and isinstance(result, Frame):
            dispatch.replace_contents(run, owner, result)
        else:
            assign(run, function.value, result)
    return result


def _chosen(run: Run, field: Value) -> Value:
    """A constant in a record, such as a signal's side, depends on the bar's tests that the record is made under."""
    tests = [guard for guard in run.guards if guard.timely]
    return depend(field, marked(guard_reads(tests), Mark.STATE)) if isinstance(field, Const) else field


def _unary(run: Run, node: ast.UnaryOp) -> Value:
    value = evaluate(run, node.operand)
    if isinstance(node.op, ast.Not):
        value = as_a_test(run, value)
        known = truth(value)
        if known is not None:
            return FALSE if known else TRUE
        return invert(value).flagged(Trait.SIGNAL) if isinstance(value, Data) else UNKNOWN
    if isinstance(node.op, ast.UAdd):
        return value
    if isinstance(value, Const):
        run.note_offset(value)
        return (
            Const(-value.value) if isinstance(value.value, int | float) and isinstance(node.op, ast.USub) else UNKNOWN
        )
    change = negate if isinstance(node.op, ast.USub) else invert
    return dispatch.lifted(lambda each: change(as_data(each)), value)


def _boolean(run: Run, node: ast.BoolOp) -> Value:
    decisive = isinstance(node.op, ast.Or)
    open_parts: list[Value] = []
    value: Value = NONE
    for part in node.values:
        value = evaluate(run, part)
        if not decisive and part is not node.values[-1]:
            value = presence_of(run, value) or value
        known = truth(value)
        if known is None:
            open_parts.append(value if decisive else as_a_test(run, value))
        elif known == decisive:
            run.skipped_arm = True
            if not open_parts or (not decisive and isinstance(value, Const)):
                return value
            break
    if not open_parts:
        return value
    first = open_parts[0]
    if decisive and isinstance(first, Data | Frame) and not first.flags & Trait.SIGNAL:  # `x or default`
        return join(first, value) if not first.flags & Trait.OPAQUE or not isinstance(value, Const) else first
    parts = [data for each in open_parts if isinstance(each, Data) and not (data := each).flags & Trait.OPAQUE]
    if len(open_parts) == 1:
        return value if truth(value) is None else first
    touches = [data.kind for data in parts if isinstance(data.kind, Touch)]
    if touches and not decisive and _waits_for_the_close(parts):
        touches = []
    result = combine(parts, touches[0] if touches else None).flagged(Trait.SIGNAL)
    return result.but(reads=tuple(read for read in result.reads if not decisive or read.tag != Tag.SURVIVES))


def _waits_for_the_close(tests: list[Data]) -> bool:
    """A resting order cannot also depend on how the bar that reaches it ends."""
    reads = [read for test in tests for read in test.reads if read.source == BAR]
    touched = {read.at for read in reads if read.marks == Mark.TOUCH}
    return any(read.at in touched and read.phase == CLOSE and not read.marks for read in reads)


def _relation(run: Run, op: ast.cmpop, left: Value, right: Value, node: ast.AST) -> Value:
    if isinstance(op, ast.Is | ast.IsNot):
        same, left = None, presence_of(run, left) or left
        if isinstance(left, Const) and isinstance(right, Const):
            same = left.value is right.value or left.value == right.value
        elif isinstance(right, Const) and is_object(left):
            same = False
        if same is None and isinstance(left, Data) and left.rows is None:  # A branch may have set it.
            return Data(tuple(read for read in left.reads if read.marks & Mark.STATE), flags=Trait.SIGNAL)
        return UNKNOWN if same is None else Const(same == isinstance(op, ast.Is))
    if isinstance(op, ast.Eq | ast.NotEq | ast.In | ast.NotIn):
        run.note_offset(left)
    if isinstance(op, ast.In | ast.NotIn):
        found = containers.contains(run, right, left, run.site(node))
        return Const(found.value == isinstance(op, ast.In)) if isinstance(found, Const) else found
    symbol, fold = RELATIONS[type(op)]
    if isinstance(left, Instance) and left.of and (defined := left.of.find(f"__{fold.__name__}__")):
        return calls.invoke(run, defined, [left, right], {}, node)
    if isinstance(left, Const) and isinstance(right, Const):
        try:
            placeholder = any(isinstance(side.value, str) and UNKNOWN_KEY in side.value for side in (left, right))
            return UNKNOWN if placeholder else Const(bool(fold(left.value, right.value)))
        except TypeError:
            return UNKNOWN
    site = run.site(node)
    return dispatch.lifted(lambda first, second: dispatch.compared(run, symbol, first, second, site), left, right)


def _compare(run: Run, node: ast.Compare) -> Value:
    left = evaluate(run, node.left)
    results = []
    for op, comparator in zip(node.ops, node.comparators, strict=True):
        right = evaluate(run, comparator)
        results.append(_relation(run, op, left, right, node))
        left = right
    if len(results) == 1:
        return results[0]
    if all(isinstance(result, Const) for result in results):
        return Const(all(truth(result) for result in results))
    return combine([as_data(result) for result in results]).flagged(Trait.SIGNAL)


def _conditional(run: Run, node: ast.IfExp) -> Value:
    test = as_a_test(run, evaluate(run, node.test))
    known = truth(test)
    if known is not None:
        run.skipped_arm = True
        return evaluate(run, node.body if known else node.orelse)
    is_a_guard = isinstance(test, Data) and test.reads and guards_a_division(node.test, node.body)
    guard = None if is_a_guard else guard_for(run, test, node.test)
    arms = [evaluate(run, node.body), evaluate(run, node.orelse)]
    if guard is None:
        return join(arms[1], arms[0])
    plain = all(isinstance(arm, Const | Data) for arm in arms)
    if plain and any(isinstance(as_data(arm).kind, Change) for arm in arms):
        return choose(run, as_data(test), arms[0], arms[1], run.site(node))
    for position, arm in enumerate(arms):
        run.guards.append(arm_of(guard, position == 0, node.test))
        arms[position] = made = under_guards(run, arm, node, len(run.guards) - 1)
        is_new = isinstance((node.body, node.orelse)[position], ast.Call | ast.List | ast.Dict | ast.Set)
        if is_new and isinstance(made, Seq | Map | Instance):
            made.chosen = tests_passed(run)
        run.guards.pop()
    return join(arms[1], arms[0])


def _formatted(run: Run, node: ast.JoinedStr) -> Value:
    parts = [evaluate(run, part.value if isinstance(part, ast.FormattedValue) else part) for part in node.values]
    made = Const("".join(strings.written(run, part) for part in parts)[:MAX_TEXT])
    return strings.telling(run, made, parts, run.site(node))


def _comprehension(run: Run, node: ast.ListComp | ast.SetComp | ast.GeneratorExp | ast.DictComp) -> Value:
    if isinstance(node, ast.DictComp) and (record := _converted_record(run, node)) is not None:
        return record
    made: Seq | Map = Map({}) if isinstance(node, ast.DictComp) else Seq.of(())
    outer, loops, guards = run.scope, len(run.loops), len(run.guards)

    def loosen(count: int | None = None) -> None:
        made.loose = True
        if isinstance(made, Seq):
            made.count = count

    def level(depth: int) -> Ending:
        if depth == len(node.generators):
            element = evaluate(run, node.value if isinstance(node, ast.DictComp) else node.elt)
            element = under_guards(run, element, node, guards)
            if isinstance(made, Seq):
                containers.append(run, made, element, run.site(node), timed=len(run.loops) > loops)
            elif isinstance(node, ast.DictComp):
                key = under_guards(run, evaluate(run, node.key), node, guards)
                containers.set_item(run, made, key, element, run.site(node), timed=len(run.loops) > loops)
            return NORMAL
        clause = node.generators[depth]
        iteration = as_settings(iterated(run, evaluate(run, clause.iter), clause, node), clause, node)
        if isinstance(iteration, Items) and (not iteration.exact or is_sampled(iteration, run, run.variants)):
            known = iteration.count or (len(iteration.values) if iteration.exact else None)
            loosen(known if len(node.generators) == 1 and not clause.ifs else None)

        def body(item: Value) -> Ending:
            assign(run, clause.target, item, guarded=False)
            for condition in clause.ifs:
                test = evaluate(run, condition)
                known = truth(test)
                if known is False:
                    return CONTINUE
                if known is None:
                    is_an_outcome = not isinstance(iteration, Bars) and containers.is_outcome_name(run, item)
                    if is_an_outcome and not _passes_by_name(run, condition, clause.target):
                        return CONTINUE
                    loosen()
                    if as_data(test).kind == EXIT:  # kept for having no date of removal
                        test = Data((whole_sample(run.site(condition), Hazard.SURVIVORS, STILL_MEMBERS, Tag.SURVIVES),))
                    if guard := guard_for(run, test, condition):
                        run.guards.append(guard)
            return level(depth + 1)

        return repeat(run, iteration, body)

    run.scope = Scope(outer.file, {}, outer, owner=outer.owner)
    journal, run.journal = run.journal, None if run.journal is None else []
    try:
        level(0)
    finally:
        run.scope = outer
        if journal is not None and run.journal is not None:
            journal += [entry for entry in run.journal if not _belongs(entry[0], made)]
        run.journal = journal
    return made


def _passes_by_name(run: Run, test: ast.expr, column_name: ast.expr) -> bool:
    """All that is left undecided looks at the column's values or type, which cannot tell a label from an input."""
    parts = test.values if isinstance(test, ast.BoolOp) and isinstance(test.op, ast.And) else [test]
    name = getattr(column_name, "id", None)

    def looks_at_values(part: ast.expr) -> bool:
        indexes = [node.slice for node in ast.walk(part) if isinstance(node, ast.Subscript)]
        uses = [node for node in ast.walk(part) if isinstance(node, ast.Name) and node.id == name]
        is_for_others = re.search(
            r"== ['\"]?(object|O|category|bool)|is_(object|string|datetime|bool)", ast.unparse(part)
        )
        return bool(uses) and all(use in indexes for use in uses) and not is_for_others

    return all(looks_at_values(part) or truth(evaluate(run, part)) for part in parts)


def _converted_record(run: Run, node: ast.DictComp) -> Value | None:
    """`{k: f(v) for k, v in row.items()}` has the fields of `row`, whichever those are."""
    source = node.generators[0].iter
    if isinstance(source, ast.Call) and isinstance(source.func, ast.Attribute) and source.func.attr == "items":
        row = evaluate(run, source.func.value) if isinstance(source.func.value, ast.Name) else None
        if isinstance(row, Frame) and row.rows is None and row.rest is not None and row.rest.name:
            return row
    return None


def _belongs(where: dict[Hashable, Any], made: Seq | Map) -> bool:
    return where is vars(made) or (isinstance(made, Map) and where is made.entries)


def _walrus(run: Run, node: ast.NamedExpr) -> Value:
    value = evaluate(run, node.value)
    bind(run, node.target.id, value)
    return value


def _yield(run: Run, node: ast.Yield | ast.YieldFrom) -> Value:
    value = evaluate(run, node.value) if node.value else NONE
    if run.stack:
        activation = run.stack[-1]
        activation.generates = True
        if isinstance(node, ast.YieldFrom) and isinstance(iterate(run, value, run.site(node)), Bars):
            activation.delegate = value
        items = value.items if isinstance(node, ast.YieldFrom) and isinstance(value, Seq) else (value,)
        made = [under_guards(run, item, node, activation.guards) for item in items]
        activation.yields += made
        if len(run.loops) > activation.loops:
            loop = activation.cursor = run.loops[-1]
            activation.per_bar.setdefault(node, (join_all(made), loop.now - loop.first - Lin.symbol(loop.cursor)))
        elif activation.cursor is None:
            activation.seeds += len(items)
    return UNKNOWN


def _binary(run: Run, node: ast.BinOp) -> Value:
    return dispatch.operate(run, OPERATORS[type(node.op)], evaluate(run, node.left), evaluate(run, node.right), node)


_HANDLERS: dict[type, Callable[[Run, Any], Value]] = {
    ast.Attribute: lambda run, node: calls.attribute(run, evaluate(run, node.value), node.attr, node),
    ast.Subscript: lambda run, node: dispatch.get_item(run, evaluate(run, node.value), evaluate(run, node.slice), node),
    ast.Slice: lambda run, node: Slice(
        _optional(run, node.lower), _optional(run, node.upper), _optional(run, node.step)
    ),
    ast.Call: _call,
    ast.BinOp: _binary,
    ast.UnaryOp: _unary,
    ast.BoolOp: _boolean,
    ast.Compare: _compare,
    ast.IfExp: _conditional,
    ast.List: _sequence,
    ast.Tuple: _sequence,
    ast.Set: _sequence,
    ast.Dict: _dictionary,
    ast.ListComp: _comprehension,
    ast.SetComp: _comprehension,
    ast.GeneratorExp: _comprehension,
    ast.DictComp: _comprehension,
    ast.JoinedStr: _formatted,
    ast.FormattedValue: lambda run, node: evaluate(run, node.value),
    ast.Lambda: lambda run, node: Function(node, run.scope),
    ast.NamedExpr: _walrus,
    ast.Starred: lambda run, node: evaluate(run, node.value),
    ast.Await: lambda run, node: awaited(evaluate(run, node.value)),
    ast.Yield: _yield,
    ast.YieldFrom: _yield,
}
if hasattr(ast, "TemplateStr"):
    _HANDLERS[ast.TemplateStr] = lambda run, node: UNKNOWN

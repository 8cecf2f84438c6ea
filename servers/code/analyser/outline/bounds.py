"""Date bounds that are there, and still let through something from after the moment."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator

from holdwater.servers.code.analyser.domain.hazards import Hazard, Weight
from holdwater.servers.code.analyser.outline.clock import TIMES, Clock, Moment, clock_of
from holdwater.servers.code.analyser.outline.fetches import PROVIDER
from holdwater.servers.code.analyser.outline.routines import Routine, arguments, key_of, literal, name_of, receiver_of
from holdwater.servers.code.analyser.outline.signs import Concern, Sign
from holdwater.shared.i18n import say

BY_PERIOD = Concern(
    Hazard.UNPUBLISHED,
    say("Figures are picked by the period that they describe, not by the day they were published"),
    say("Was each figure public on the date that it is compared with?"),
    say("the source's publication dates"),
)
GUESSED = BY_PERIOD._replace(claim=say("A publication date is made up from the period that the figures describe"))
OVERSHOOT = Concern(
    Hazard.LATER_INDEX,
    say("The bound is moved past the moment that was asked about"),
    say("Is the bound exclusive, so that nothing from after the moment comes back?"),
    PROVIDER,
)
UNDATED_ITEMS = Concern(
    Hazard.UNPUBLISHED,
    say("Items without a date pass the date filter"),
    say("Can an undated item be newer than the moment that was asked about?"),
    PROVIDER,
)
OPEN_ENDED = Concern(
    Hazard.UNPUBLISHED,
    say("The rows are cut at a start that comes from the moment, and not at the moment itself"),
    say("Can the data hold rows from after that moment?"),
    say("what the callers pass"),
)
NEWEST = Concern(
    Hazard.UNPUBLISHED,
    say("This code answers for a past moment, but takes the newest row of data that it has not cut there"),
    say("Was the data cut at that moment before it arrived?"),
    say("what the callers pass"),
)
FALLBACK = Concern(
    Hazard.UNPUBLISHED,
    say("When nothing is found for the moment, this falls back on rows that were not cut there"),
    say("Can the row that it falls back on be later than the moment?"),
    say("the dates that the data covers"),
)

PERIOD = re.compile(
    r"report_?period|fiscal_?(date|period|year|quarter)|period_?end|quarter_?end|stat_?date|report_?date|报告期"
)
PUBLISHED = re.compile(
    r"ann_date|announce|filing|filed|pub_?(date|lish)|disclos|available|release|accepted|notice_date|公告|(?<![a-z])lag"
)
_ACCOUNTS = re.compile(
    r"fundament|financial|fina_|earning|balance_?sheet|income|cash_?flow|(?<![a-z])(eps|roe)(?![a-z])"
)
_MACRO = re.compile(r"(?<![a-z])(fred|cpi|gdp|pmi|m2|unrate|payems|payrolls?|unemployment|inflation|cot)(?![a-z])")
_DELAY = re.compile(r"shift\((?! ?-)|timedelta|offset")


def signs(routine: Routine) -> Iterator[Sign]:
    clock = clock_of(routine)
    if clock.own or clock.loops:
        yield from _comparisons(clock)
        yield from _overshoots(clock)
    if clock.own and routine.says("[-1]", "[0]", ".tail("):
        yield from _newest(clock)
    if routine.says("merge", "index(", "join", "ffill"):
        yield from _keyed_by_period(routine)
    if routine.says("period", "fiscal", "end_date", "report_date") and PUBLISHED.search(routine.code):
        yield from _guessed(routine)
    for call in routine.nodes(ast.Call) if routine.says("timeshift") else ():
        if any(each.arg == "timeshift" and "-" in routine.text(each.value) for each in call.keywords):
            yield OVERSHOOT.at(routine, call, Weight.FAIR)


def _comparisons(clock: Clock) -> Iterator[Sign]:
    routine = clock.routine
    tests = [
        each for each in routine.nodes(ast.Compare) if isinstance(each.ops[0], ast.Lt | ast.LtE | ast.Gt | ast.GtE)
    ]
    tests = [each for each in tests if clock.bears_on(each.comparators[0])]
    is_published = bool(tests or routine.says("_lt")) and bool(PUBLISHED.search(routine.code))
    is_published |= len({routine.text(each.left) for each in tests if isinstance(each.ops[0], ast.Lt | ast.LtE)}) > 1
    for node in tests:
        left, bound = routine.text(node.left), node.comparators[0]
        is_of_accounts = re.search("end_date|columns|date", routine.history(node.left)) and _ACCOUNTS.search(
            routine.history(node.left)
        )
        if not is_published and (PERIOD.search(left) or is_of_accounts) and isinstance(node.ops[0], ast.Lt | ast.LtE):
            is_sure = PERIOD.search(left) and not _DELAY.search(routine.history(bound) + left)
            yield BY_PERIOD.at(routine, node, Weight.SURE if is_sure else Weight.FAIR, node)
        elif (test := _skipped_if_undated(routine, node)) is not None:
            yield UNDATED_ITEMS.at(routine, test, Weight.STRONG)
    is_only_started = tests and all(isinstance(each.ops[0], ast.Gt | ast.GtE) and len(each.ops) == 1 for each in tests)
    for node in tests if is_only_started and clock.is_simulated else ():
        is_set_back = re.search(r"- *[\w.]*(delta|offset)\(", routine.history(node.comparators[0]))
        if is_set_back and TIMES.search(routine.text(node.left)) and not clock.bears_on(node.left):
            yield OPEN_ENDED.at(routine, node, Weight.STRONG)
    for text in routine.nodes(ast.JoinedStr) if routine.says("_lt", ".lt") and not is_published else ():
        if re.search(rf"({PERIOD.pattern})[_.]lte?=", routine.text(text)) and clock.bears_on(text):
            yield BY_PERIOD.at(routine, text, Weight.SURE, text)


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


def _overshoots(clock: Clock) -> Iterator[Sign]:
    routine = clock.routine
    is_replayed = clock.is_simulated or routine.project.replays_history
    for node in routine.nodes(ast.BinOp) if is_replayed and routine.says("delta(", "offset(", "bday(") else ():
        is_later = isinstance(node.op, ast.Add) and re.search(r"(delta|offset|bday)\((?!.*-)", routine.text(node.right))
        if (
            is_later
            and not re.search(r"loc\[ ?:|<= ", routine.after(node, 4))
            and not re.search("holding|horizon|forward", routine.text(node))
            and clock.bears_on(node.left)
            and re.search("end|to_|until|<", routine.text(routine.statement(node)))
        ):
            if clock.is_simulated:
                yield OVERSHOOT.at(routine, node, Weight.FAIR)
            elif isinstance(routine.parent[node], ast.Call | ast.keyword | ast.Compare):
                yield OVERSHOOT.at(routine, node, Weight.SLIGHT)


def _keyed_by_period(routine: Routine) -> Iterator[Sign]:
    for call in routine.calls_to("merge_asof", "merge", "set_index", "reindex", "join_asof", "join", "resample"):
        keys, is_carried = (
            " ".join(map(routine.text, arguments(call))),
            "asof" in name_of(call) or routine.says("ffill"),
        )
        if PERIOD.search(keys) or (re.search("[\"']end_date", keys) and _ACCOUNTS.search(routine.code)):
            if not PUBLISHED.search(routine.code):
                is_sure = "asof" in name_of(call) and not _DELAY.search(routine.code)
                yield BY_PERIOD.at(
                    routine, call, Weight.SURE if is_sure else Weight.STRONG if is_carried else Weight.SLIGHT, call
                )
        elif is_carried and name_of(call) != "set_index" and "path" not in routine.text(call.func):
            history = routine.history(call)
            if (
                (_MACRO.search(history) or _ACCOUNTS.search(history))
                and not _DELAY.search(history)
                and not PUBLISHED.search(routine.code)
            ):
                yield BY_PERIOD.at(routine, call, Weight.STRONG)


def _guessed(routine: Routine) -> Iterator[Sign]:
    for name, settings in routine.settings.items():
        for target, value in settings if PUBLISHED.search(name.rpartition(".")[2]) and "lag" not in name else ():
            if re.search(r"months=([3-9]|1\d)|days=(9\d|\d{3})", routine.text(value)):
                continue  # as late as accounts come
            if PERIOD.search(routine.text(value)) or re.search("[\"']end_date", routine.text(value)):
                yield GUESSED.at(routine, target, Weight.FAIR if _DELAY.search(routine.text(value)) else Weight.STRONG)


def _newest(clock: Clock) -> Iterator[Sign]:
    routine = clock.routine
    if routine.says("get_analyzed_dataframe"):  # freqtrade cuts this at the current candle.
        return
    picks: list[tuple[ast.AST, ast.expr | None]] = [(call, receiver_of(call)) for call in routine.calls_to("tail")]
    picks += [(each, each.value) for each in routine.nodes(ast.Subscript) if literal(each.slice) in (0, -1)]
    for node, table in picks:
        is_last = not isinstance(node, ast.Subscript) or literal(node.slice) == -1
        if table is None or clock.bears_on(node) or routine.text(table).endswith(("shape", ")", "index")):
            continue
        if _stands_in(clock, node, table):
            yield FALLBACK.at(routine, node, Weight.STRONG if is_last else Weight.FAIR)
        elif (
            is_last
            and not _is_cut_by_callers(routine)
            and (
                re.search("close|price", routine.history(node))
                or (clock.is_simulated and "iloc" in routine.text(table))
            )
        ):
            is_simulated = clock.kind_at(node) is Moment.PRESENT
            yield NEWEST.at(routine, node, Weight.STRONG if is_simulated else Weight.SLIGHT)


def _is_cut_by_callers(routine: Routine) -> bool:
    calls = [each.history(call) for each, call in routine.callers]
    return bool(calls and all(re.search(r"loc\[ ?:|<=? ", each) for each in calls)) or routine.says("assert ")


def _stands_in(clock: Clock, node: ast.AST, table: ast.expr) -> bool:
    """Under a test of whether the same table had anything for the moment."""
    routine = clock.routine
    own = {key_of(part) for part in ast.walk(table)} - {"", "self"}
    tests = (each for each in routine.tests_around(node) if re.search(r"empty|len\(| in |any\(", routine.text(each)))
    return any(clock.bears_on(test) and own & {key_of(part) for part in routine.parts(test)} for test in tests)

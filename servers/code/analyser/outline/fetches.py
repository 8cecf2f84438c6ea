"""Data that is fetched while the clock stands in the past, and is not bounded by it."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator

from holdwater.servers.code.analyser.domain.hazards import Hazard, Weight
from holdwater.servers.code.analyser.outline.clock import AS_OF, Clock, Moment, clock_of
from holdwater.servers.code.analyser.outline.graph import callee, likely_callee
from holdwater.servers.code.analyser.outline.providers import Fetch, Supply, fetches_of, reaches_out, wall_clocks
from holdwater.servers.code.analyser.outline.routines import (
    Routine,
    arguments,
    key_of,
    literal,
    name_of,
    once,
    receiver_of,
)
from holdwater.servers.code.analyser.outline.signs import Concern, Sign
from holdwater.shared.i18n import say

PROVIDER = say("the provider's code or docs, and what it returns for a past date")
UNDATED = Concern(
    Hazard.UNPUBLISHED,
    say("This code answers for a past moment, but fetches data without giving that moment"),
    say("Does the call return what was known then, or the latest?"),
    PROVIDER,
)
IGNORED = UNDATED._replace(
    claim=say("The function takes a date and ignores it, so it returns the latest data for any date")
)
DROPPED = UNDATED._replace(claim=say("The function that is called can be given a date, and this call leaves it out"))
REACHED = UNDATED._replace(
    claim=say("This fetches the latest data, and is called by code that answers for a past moment")
)
NO_END = UNDATED._replace(claim=say("The data is fetched from a start date on, and is not cut at the moment"))
CACHED = UNDATED._replace(claim=say("This code answers for a past moment, but looks in a cache without that moment"))
SNAPSHOT = Concern(
    Hazard.UNPUBLISHED,
    say("This fetches data with no date, in a project that also replays the past"),
    say("Does a backtest reach this line, and get today's data for a past day?"),
    say("its callers"),
)
WALL_CLOCK = Concern(
    Hazard.UNPUBLISHED,
    say("This code answers for a past moment, but picks its data by today's date"),
    say("Does this line run in a backtest, where today is later than the simulated date?"),
    say("the callers that replay history"),
)
TODAY = WALL_CLOCK._replace(claim=say("Data is picked by today's date, in a project that also replays the past"))
HONOURED = Concern(
    Hazard.UNPUBLISHED,
    say("A provider is trusted to answer as of a past date"),
    say("Does it honour that date, with figures as they were first published, and without that day's unfinished bar?"),
    PROVIDER,
)

MAX_DEPTH = 2
LONGEST_LOOK_UP = 60  # lines
_SAYS = re.compile(r"print|debug|info|warn(ing)?|error|exception|log|isinstance|isoformat")
_WHEN = re.compile(r"date|start|\bend|time(?!out|frame)|year|as_?of|since|until|before")
_CUTS = re.compile(r"filter|cut|slice|trim|before|as_?of|until|window|select|clip|truncate|visible|pit")
_MODE = re.compile("live|backtest|histor|real_?time")


def signs(routine: Routine) -> Iterator[Sign]:
    clock = clock_of(routine)
    if clock.own or clock.loops:
        yield from _ignored(clock)
        yield from _unused(clock)
        yield from _undated(clock)
        yield from _callees(clock)
    elif routine.project.replays_history and routine.name:
        yield from _snapshots(routine)
    yield from _wall_clock(clock)


def ignored_dates(routine: Routine) -> Iterator[Sign]:
    """All that is looked for in code that is not seen to be about markets."""
    return _ignored(clock_of(routine))


def _ignored(clock: Clock) -> Iterator[Sign]:
    """A function that is asked for data as of a date, fetches some, and lets no date bear on anything."""
    routine = clock.routine
    dates = {name: kind for name, kind in clock.own.items() if name in routine.parameters}
    if not dates or routine.says("locals("):
        return
    is_as_of = any(AS_OF.fullmatch(name) and re.search("date|as_?of|point", name) for name in dates)
    least = Supply.UNKNOWN if is_as_of else Supply.MARKET if dates.keys() & {"end_date", "date"} else Supply.REVISED
    fetches = [each for each in fetches_of(routine) if each.supply >= least]
    if not fetches or (least is Supply.REVISED and fetches[0].supply is Supply.LATEST):
        return
    body = [part for statement in routine.node.body for part in ast.walk(statement)]
    echoed = {part for each in body if _only_says(each) for part in ast.walk(each)}
    used = {part.id for part in body if isinstance(part, ast.Name) and part not in echoed} & {*routine.parameters}
    if not any(name in dates or _WHEN.search(name) for name in used):
        yield IGNORED.at(routine, fetches[0].node, Weight.SURE, routine.node)


def _unused(clock: Clock) -> Iterator[Sign]:
    """An as-of date that nothing reads, in a function that works on a table."""
    routine = clock.routine
    dates = [name for name in routine.parameters if re.match("as_?of", name)]
    if (
        dates
        and routine.code.count("\n") < LONGEST_LOOK_UP
        and not any(name in routine.loads for name in dates)
        and not routine.says("locals(")
        and not fetches_of(routine)
    ):
        picks = (each for each in routine.nodes(ast.Subscript) if isinstance(each.ctx, ast.Load))
        yield from [IGNORED.at(routine, each, Weight.STRONG) for each in picks][:1]


def _only_says(node: ast.AST) -> bool:
    """A log line, a sentence or a label on the reply: it repeats the date and selects nothing by it."""
    if isinstance(node, ast.JoinedStr):
        words = "".join(str(part.value) for part in node.values if isinstance(part, ast.Constant))
        return " " in words and not re.search(r"(?i)select |where |[<=>]|before|until|from ", words)
    if isinstance(node, ast.Return) and isinstance(node.value, ast.Dict):
        return not any(isinstance(part, ast.Compare | ast.Slice) or _passes_a_date(part) for part in ast.walk(node))
    return bool(_SAYS.fullmatch(name_of(node)))


def _passes_a_date(node: ast.AST) -> bool:
    return isinstance(node, ast.Call) and any(_WHEN.search(key_of(each)) for each in arguments(node))


def _undated(clock: Clock) -> Iterator[Sign]:
    routine = clock.routine
    for node, supply in fetches_of(routine):
        kind = clock.kind_at(node)
        if kind is None or _is_for_the_present(clock, node):
            continue
        if isinstance(node, ast.Call) and (_is_given_the_moment(clock, node) or _is_given_a_date(routine, node)):
            if kind is not Moment.PRESENT or supply is Supply.UNKNOWN or not clock.bears_on(node):
                continue
            if _has_only_a_start(clock, node) and not _is_cut_later(clock, node):
                yield NO_END.at(routine, node, Weight.SURE, node)
            elif _is_outside(routine, node) and not likely_callee(routine, node):
                yield HONOURED.at(routine, node, Weight.FAIR if supply >= Supply.REVISED else Weight.SLIGHT)
        elif isinstance(node, ast.Call) and re.search(r"cache\w*$", key_of(receiver_of(node)) + name_of(node)):
            yield CACHED.at(routine, node, Weight.SLIGHT)
        elif supply is not Supply.UNKNOWN and _is_seen_to_be_safe(routine, node):
            continue
        elif supply < Supply.REVISED and _is_the_odd_one_out(clock, node):
            yield UNDATED.at(routine, node, Weight.STRONG)
        elif not _is_cut_later(clock, node, supply) and (weight := _weight(clock, Fetch(node, supply), kind)):
            yield UNDATED.at(routine, node, weight, node)


def _weight(clock: Clock, fetch: Fetch, kind: Moment) -> Weight | None:
    node, supply = fetch
    is_own = isinstance(node, ast.Call) and key_of(receiver_of(node)) == "self"  # The object may hold the moment.
    if kind is not Moment.PRESENT:
        if is_own or supply is Supply.UNKNOWN:
            return None
        return Weight.SLIGHT if supply is Supply.MARKET else Weight.STRONG if kind is Moment.DATE else Weight.FAIR
    if supply is Supply.UNKNOWN:
        return None if is_own else Weight.SLIGHT
    if is_own and any(name not in clock.routine.parameters for name in clock.own):
        return None
    if _may_be_live(clock, node):
        return Weight.FAIR
    is_sure = supply >= Supply.REVISED and not is_own and not _is_picked_from(clock.routine, node)
    return Weight.SURE if is_sure else Weight.STRONG


def _is_picked_from(routine: Routine, fetch: ast.AST) -> bool:
    """A part of the reply is picked by a variable, which may come from the moment by a way that was not seen."""
    statement = routine.statement(fetch)
    uses = routine.uses(statement.targets[0], statement.value) if isinstance(statement, ast.Assign) else []
    picks = (routine.parent[each] for each in uses)
    return any(isinstance(each, ast.Subscript) and isinstance(each.slice, ast.Name) for each in picks)


def _is_the_odd_one_out(clock: Clock, node: ast.AST) -> bool:
    """Most of the fetches beside it are given the moment."""
    others = [each.node for each in fetches_of(clock.routine) if each.node is not node]
    dated = sum(map(clock.bears_on, others))
    return clock.is_simulated and dated >= 2 and dated * 2 > len(others) and not name_of(node).startswith("read_")


def _is_seen_to_be_safe(routine: Routine, node: ast.AST) -> bool:
    """The function that is called keeps the clock itself, or only computes."""
    called = likely_callee(routine, node) if isinstance(node, ast.Call) else None
    if called is None:
        return False
    only_computes = not reaches_out(called) and not called.says("self.", "raise", "pass", "...", "get_")
    return only_computes or any(name.startswith("self.") for name in clock_of(called).own)


def _is_outside(routine: Routine, node: ast.AST) -> bool:
    return isinstance(node, ast.Call) and key_of(receiver_of(node)).partition(".")[0] not in ("", "self", "cls")


def _is_given_a_date(routine: Routine, call: ast.Call) -> bool:
    """Some date that is not today's, though it was not seen to come from the moment."""
    dates = (
        each
        for each in arguments(call)
        if re.search(
            r"date|as_?of",
            routine.text(routine.parent[each] if isinstance(routine.parent[each], ast.keyword) else each),
        )
    )
    return any(not {*wall_clocks(routine)} & {*routine.parts(each)} for each in dates)


def _has_only_a_start(clock: Clock, call: ast.Call) -> bool:
    dated = [each.arg or "" for each in call.keywords if _WHEN.search(each.arg or "") or clock.bears_on(each.value)]
    is_plain = not any(map(clock.bears_on, call.args)) and not re.search("limit|count|length", clock.routine.text(call))
    return bool(dated) and is_plain and all(re.match("start|since|from", name) for name in dated)


def _is_given_the_moment(clock: Clock, node: ast.AST) -> bool:
    """In an argument, or in a dictionary of parameters that is filled in before the call."""
    if clock.bears_on(node):
        return True
    given = {key_of(each) for each in arguments(node)} - {""} if isinstance(node, ast.Call) else set()
    entries = (each for name, each in clock.routine.settings.items() if name.rpartition(".")[0] in given)
    return any(clock.bears_on(value) for settings in entries for _, value in settings)


def _is_for_the_present(clock: Clock, node: ast.AST) -> bool:
    """In the arm of a test that is taken when no moment was given."""
    routine, below = clock.routine, node
    for above in routine.ancestors(node):
        if isinstance(above, ast.If | ast.IfExp) and below is not above.test:
            test = re.fullmatch(r"(not )?([\w.]+)( is none| is not none)?", routine.text(above.test))
            if test and test[2] in map(str.lower, clock.own):
                in_else = below is above.orelse or (isinstance(above, ast.If) and below in above.orelse)
                return in_else != bool(test[1] or test[3] == " is none")
        below = above
    return False


def _may_be_live(clock: Clock, node: ast.AST) -> bool:
    """Under or after a test of the moment or of the mode, which may keep this line out of a backtest."""
    routine = clock.routine
    earlier = (each for each in routine.nodes(ast.If) if each.lineno < getattr(node, "lineno", 0))
    leaving = [each.test for each in earlier if any(isinstance(part, ast.Return) for part in ast.walk(each))]
    tests = (*routine.tests_around(node), *leaving)
    if any(_tests_the_moment(clock, test) or _MODE.search(routine.text(test)) for test in tests):
        return True
    outer = routine.outer
    return outer is not None and bool(outer.name) and _may_be_live(clock_of(outer), outer.node.body[-1])


def _tests_the_moment(clock: Clock, test: ast.expr) -> bool:
    moments = clock.at(test)
    direct = (
        each for each in clock.routine.lineage(test)[:3] if each is test or isinstance(each, ast.Compare | ast.BoolOp)
    )
    return any(key_of(part) in moments for each in direct for part in ast.walk(each)) or (
        clock.bears_on(test) and bool(re.search(r"today|now\(", clock.routine.history(test)))
    )


@once
def _selections(routine: Routine) -> list[ast.AST]:
    """Where something is filtered, looked up or handed on."""
    tests = [each for each in routine.nodes(ast.Compare) if not isinstance(each.ops[0], ast.Is | ast.IsNot | ast.Eq)]
    calls = [call for name, call in routine.calls if not _SAYS.fullmatch(name) and not name[:1].isupper()]
    return [*tests, *routine.nodes(ast.Subscript), *(each for each in calls if "cache" not in routine.text(each.func))]


def _is_cut_later(clock: Clock, fetch: ast.AST, supply: Supply = Supply.MARKET) -> bool:
    """The reply is filtered or looked up by the moment, or handed on together with it."""
    routine, moments = clock.routine, clock.at(fetch)
    statement = routine.statement(fetch)
    kept_as = key_of(statement.targets[0]) if isinstance(statement, ast.Assign) else ""
    for node in _selections(routine):
        if supply >= Supply.REVISED and isinstance(node, ast.Call) and not _CUTS.search(name_of(node)):
            continue  # Any function may cut a history, but few can take the present out of today's figures.
        if node is not fetch and getattr(node, "end_lineno", 0) >= getattr(fetch, "lineno", 0):
            parts = routine.parts(node)
            is_the_reply = fetch in parts or (kept_as and any(key_of(part) == kept_as for part in parts))
            if is_the_reply and any(key_of(part) in moments for part in parts):
                return True
    return False


def _callees(clock: Clock) -> Iterator[Sign]:
    """Calls into the project that leave the moment behind."""
    routine = clock.routine
    if not clock.is_simulated and not any(Moment.PRESENT in each.values() for each in clock.loops.values()):
        return
    for name, call in routine.calls:
        if not name or clock.kind_at(call) is not Moment.PRESENT or any(not each.arg for each in call.keywords):
            continue
        called = likely_callee(routine, call)
        if (
            called is None
            or _is_given_the_moment(clock, call)
            or _is_given_a_date(routine, call)
            or _is_for_the_present(clock, call)
        ):
            continue
        is_plain = not _may_be_live(clock, call)
        left_out = [
            name
            for name in called.defaults
            if name not in called.given(call) and literal(called.defaults[name]) is None
        ]
        if any(AS_OF.fullmatch(name) or name in ("end_date", "end", "date") for name in left_out):
            if not _is_cut_later(clock, call):
                is_sure = is_plain and any(map(AS_OF.fullmatch, left_out))
                yield DROPPED.at(routine, call, Weight.SURE if is_sure else Weight.STRONG, call)
        elif (found := _latest_fetch(called, MAX_DEPTH)) and not _is_cut_later(clock, call):
            weight = Weight.SURE if is_plain else Weight.FAIR
            yield Sign(REACHED, weight, found[0].site(found[1]), routine.site(call), routine.site(routine.node))
            yield UNDATED.at(routine, call, min(weight, Weight.STRONG), call)


def _latest_fetch(routine: Routine, depth: int) -> tuple[Routine, ast.AST] | None:
    """Where a function that knows of no moment fetches the present, itself or through those that it calls."""
    if (
        clock_of(routine).own
        or _MODE.search(routine.code.replace("history", ""))
        or any(map(_WHEN.search, routine.parameters))
    ):
        return None
    if today := next(_fetched_by_today(routine), None):
        return routine, today[0]
    for node, supply in fetches_of(routine):
        if supply >= Supply.REVISED and not (isinstance(node, ast.Call) and callee(routine, node)):
            return routine, node
    callees = (callee(routine, call) for _, call in (routine.calls if depth else ()))
    return next((found for each in callees if each and (found := _latest_fetch(each, depth - 1))), None)


def _fetched_by_today(routine: Routine) -> Iterator[tuple[ast.AST, ast.AST]]:
    """Each reading of the wall clock that goes into a fetch, with that fetch."""
    for now in wall_clocks(routine):
        for fetch, supply in fetches_of(routine):
            given = arguments(fetch) if isinstance(fetch, ast.Call) and supply >= Supply.MARKET else ()
            if any(now in routine.parts(each) for each in given):
                yield now, fetch
                break


def _wall_clock(clock: Clock) -> Iterator[Sign]:
    routine = clock.routine
    if not routine.name or not (clock.is_simulated or routine.project.replays_history):
        return
    fetched = dict(_fetched_by_today(routine))
    for now in wall_clocks(routine) if fetched or clock.is_simulated else ():
        is_default = any(isinstance(each, ast.BoolOp) for each in routine.ancestors(now))
        is_default |= any(re.search(r" is none|^not \w+$", routine.text(each)) for each in routine.tests_around(now))
        if is_default or clock.bears_on(routine.statement(now)) or _may_be_live(clock, now):
            continue
        if (fetch := fetched.get(now)) is None:
            if _ages_or_filters(routine, now):
                yield WALL_CLOCK.at(routine, now, Weight.FAIR)
        elif clock.kind_at(now) is Moment.PRESENT:
            is_sure = not _is_cut_later(clock, fetch) and not clock.bears_on(fetch)
            yield WALL_CLOCK.at(routine, now, Weight.SURE if is_sure else Weight.FAIR, fetch)
        elif replays_here(routine) and Moment.END not in clock.own.values():
            yield TODAY.at(routine, now, Weight.FAIR)
        elif routine.parameters and not re.search("download|sync|update|ingest|collect", routine.name):
            yield TODAY.at(routine, now, Weight.SLIGHT)


def _ages_or_filters(routine: Routine, now: ast.AST) -> bool:
    tests = (each for each in routine.nodes(ast.Compare) if re.search("date|publish|stamp", routine.text(each)))
    return any(now in routine.parts(test) and not clock_of(routine).bears_on(test) for test in tests)


def replays_here(routine: Routine) -> bool:
    """Other functions of its file answer for a past moment."""
    return _has_a_simulated_clock(routine.file[0])


@once
def _has_a_simulated_clock(top: Routine) -> bool:
    return any(clock_of(each).is_simulated for each in top.file)


def _snapshots(routine: Routine) -> Iterator[Sign]:
    """Data that is revised or replaced, fetched by a function that cannot be told a date."""
    if not routine.says(
        "news",
        "fundament",
        "financ",
        "earning",
        ".info",
        "insider",
        "period=",
        "market_cap",
        "latest",
        "constituent",
        "estimate",
        "sentiment",
        "holder",
        "limit",
    ):
        return
    for node, supply in fetches_of(routine):
        is_call = isinstance(node, ast.Call)
        if (
            supply is Supply.MARKET
            and re.search(r"(limit|count) ?=", routine.text(node))
            and not _WHEN.search(routine.text(node).partition("(")[2])
        ):
            yield from [SNAPSHOT.at(routine, node, Weight.FAIR)] if replays_here(routine) else ()
        if supply < Supply.REVISED or (
            isinstance(node, ast.Call) and _WHEN.search(" ".join(map(routine.text, arguments(node))))
        ):
            continue
        if replays_here(routine):
            yield SNAPSHOT.at(routine, node, Weight.STRONG if supply is Supply.REVISED else Weight.FAIR)
        elif not is_call or (
            supply is Supply.REVISED and not re.match(r"self\._(?!\w*(api_call|request))", routine.text(node))
        ):
            yield SNAPSHOT.at(routine, node, Weight.SLIGHT if is_call else Weight.FAIR)
        elif "period=" in routine.text(node) and "ticker" in routine.history(node) and name_of(node) == "history":
            yield TODAY.at(routine, node, Weight.SLIGHT)

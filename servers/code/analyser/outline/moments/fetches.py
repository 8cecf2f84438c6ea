"""Data that is fetched while the clock stands in the past, and is not bounded by it."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator

from holdwater.servers.code.analyser.domain.hazards import Hazard, Weight
from holdwater.servers.code.analyser.outline.functions.graph import likely_callee
from holdwater.servers.code.analyser.outline.functions.routines import (
    Routine,
    arguments,
    key_of,
    literal,
    name_of,
    once,
    receiver_of,
    start_of,
)
from holdwater.servers.code.analyser.outline.functions.spreads import Spread
from holdwater.servers.code.analyser.outline.moments.clock import AS_OF, Clock, Moment, clock_of, wall_clocks
from holdwater.servers.code.analyser.outline.moments.limits import limits_of
from holdwater.servers.code.analyser.outline.moments.providers import WHEN, Fetch, Supply, fetches_of, today_in
from holdwater.servers.code.analyser.outline.moments.replays import Replayed, is_replayed
from holdwater.servers.code.analyser.outline.moments.replies import (
    Cut,
    body_of,
    cut_of,
    is_given_a_date,
    only_says,
    orders_by,
    present_in,
    reaches_out,
    takes_a_date,
)
from holdwater.servers.code.analyser.outline.moments.sql import queries_of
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
HONOURED = Concern(
    Hazard.UNPUBLISHED,
    say("A provider is trusted to answer as of a past date"),
    say("Does it honour that date, with figures as they were first published, and without that day's unfinished bar?"),
    PROVIDER,
)
WALL_CLOCK = Concern(
    Hazard.UNPUBLISHED,
    say("This code answers for a past moment, but picks its data by today's date"),
    say("Does this line run in a backtest, where today is later than the simulated date?"),
    say("the callers that replay history"),
)

MOST_HOPS = 2  # to the source, for a finding, from a date that is not seen to be simulated
LONGEST_LOOK_UP = 60  # lines
_TICK = re.compile(r"(time|stamp|ts|dt|now|when)$")


def signs(routine: Routine) -> Iterator[Sign]:
    clock = clock_of(routine)
    if not clock.own and not clock.loops and not clock.bar_loops:
        return
    yield from _unused(clock)
    fetches = fetches_of(routine)
    for node in dict.fromkeys((*fetches, *routine.nodes(ast.Call))):
        kind = Moment.PRESENT if _is_in_a_replay(clock, node) else clock.kind_at(node)
        kind = _kind_where_used(clock, node) or kind if node in fetches and kind in (None, Moment.END) else kind
        is_worth_following = node in fetches or (kind is not Moment.END and _is_kept(routine, node))
        if kind is None or not is_worth_following:
            continue
        if _is_given_the_moment(clock, node):
            yield from _dated(clock, fetches[node], kind) if node in fetches else ()
        elif found := list(_undated(clock, node, kind)):
            most = _most_for(clock, node, kind)
            yield from (each._replace(weight=min(each.weight, most)) for each in found if most)


def ignored_dates(routine: Routine) -> Iterator[Sign]:
    """All that is looked for in code that is not seen to be about markets."""
    is_ignored = clock_of(routine).own and ignores_its_date(routine)
    return (each for each in (signs(routine) if is_ignored else ()) if each.weight is Weight.SURE)


def drops_the_moment(clock: Clock, call: ast.Call, *, may_be_cut: bool) -> bool:
    """The call is made for a past moment and is not told it, and its reply is used as it comes."""
    routine = clock.routine
    kind = Moment.PRESENT if _is_in_a_replay(clock, call) else clock.kind_at(call)
    is_for_the_past = (
        kind is not Moment.END if clock.is_replayed else kind is Moment.PRESENT and not wall_clocks(routine)
    )
    if kind is None or not is_for_the_past or clock.is_the_engines or not _is_kept(routine, call):
        return False
    is_told = any(map(clock.is_a_moment, arguments(call))) or is_given_a_date(routine, call)
    return not is_told and _most_for(clock, call, kind, may_be_cut=may_be_cut) is Weight.SURE


def _is_in_a_replay(clock: Clock, node: ast.AST) -> bool:
    loops = clock.routine.ancestors(node) if clock.loops or clock.bar_loops else ()
    return any(each in clock.bar_loops or Moment.PRESENT in clock.loops.get(each, {}).values() for each in loops)


def _is_kept(routine: Routine, call: ast.AST) -> bool:
    return not isinstance(routine.parent[call], ast.Expr) and not name_of(call)[:1].isupper()


def _kind_where_used(clock: Clock, fetch: ast.AST) -> Moment | None:
    """Today's figures are fetched once, and read in a loop over dates that comes later."""
    if fetches_of(clock.routine)[fetch].supply is not Supply.SNAPSHOT:
        return None
    reply = Spread(clock.routine, origin=fetch)
    later = (each for each in clock.loops if start_of(each) > start_of(fetch) and reply.reaches(each))
    return max((kind for each in later for kind in clock.loops[each].values()), default=None)


def _is_given_the_moment(clock: Clock, node: ast.AST) -> bool:
    """In an argument, in the object that is asked, or as some date that was not seen to come from it."""
    routine = clock.routine
    if not isinstance(node, ast.Call):
        return clock.bears_on(node)
    return not today_in(routine, node) and (clock.spread.reaches(node) or is_given_a_date(routine, node))


def _dated(clock: Clock, fetch: Fetch, kind: Moment) -> Iterator[Sign]:
    routine, call = clock.routine, fetch.node
    if not isinstance(call, ast.Call) or not fetch.supply or not is_replayed(routine, call):
        return
    if kind is Moment.END or not clock.bears_on(call):
        if fetch.is_seen and routine.project.replays_history and _never_reads(routine, _ends_of_ranges(clock)):
            yield NO_END.at(routine, call, Weight.SURE if fetch.supply >= Supply.RECENT else Weight.STRONG, call)
        return
    if kind is Moment.PRESENT and _has_only_a_start(clock, call) and not cut_of(routine, call):
        yield NO_END.at(routine, call, Weight.SURE, call)
    elif kind is Moment.PRESENT and _is_outside(call) and not likely_callee(routine, call):
        yield HONOURED.at(routine, call, Weight.FAIR if fetch.supply >= Supply.RECENT else Weight.SLIGHT)
    elif fetch.supply is Supply.MARKET and _ends_at_the_moment(clock, call):
        yield HONOURED.at(routine, call, Weight.SLIGHT)


def _ends_of_ranges(clock: Clock) -> set[str]:
    return {name for name in clock.routine.parameters if clock.own.get(name) is Moment.END and "end" in name}


def unbounded_sources(routine: Routine, rows: ast.AST) -> Iterator[Fetch]:
    """The fetches that some rows come from, and that were not given the moment."""
    clock = clock_of(routine)
    for node, fetch in fetches_of(routine).items():
        if not _is_given_the_moment(clock, node) and Spread(routine, origin=node).reaches(rows):
            called = None if fetch.is_seen else body_of(routine, node)
            if called is None or (_goes_outside(called) and not clock_of(called).own):
                yield fetch


def _is_outside(call: ast.Call) -> bool:
    return key_of(receiver_of(call)).partition(".")[0] not in ("", "self", "cls")


def _has_only_a_start(clock: Clock, call: ast.Call) -> bool:
    """A start that is set back from the moment. From the moment itself on, rows are an outcome."""
    options = _options(call)
    dated = {name: value for name, value in options.items() if WHEN.search(name) or clock.spread.reaches(value)}
    is_plain = not any(map(clock.spread.reaches, call.args)) and not {"limit", "count", "length"} & options.keys()
    starts = [value for name, value in dated.items() if re.search("start|since|from", name)]
    return is_plain and len(dated) == len(starts) == 1 and is_set_back(clock.routine, starts[0])


def _options(call: ast.Call) -> dict[str, ast.expr]:
    """By name, with those in a dictionary that is written into the call."""
    found: dict[str, ast.expr] = {}
    for each in call.keywords:
        if isinstance(each.value, ast.Dict):
            found |= {str(literal(key)): value for key, value in zip(each.value.keys, each.value.values, strict=True)}
        else:
            found[each.arg or "date"] = each.value
    return found


def is_set_back(routine: Routine, date: ast.AST) -> bool:
    return bool(re.search(r"- *[\w.]*(delta|offset|bday)\(", routine.history(date)))


def _ends_at_the_moment(clock: Clock, call: ast.Call) -> bool:
    """A window that looks back, and takes in the moment's own day."""
    dates = [each for each in arguments(call) if clock.bears_on(each)]
    return [is_set_back(clock.routine, each) for each in dates] == [True, False]


def _undated(clock: Clock, node: ast.AST, kind: Moment) -> Iterator[Sign]:
    """A call that leaves the moment behind, weighed by what it reaches."""
    routine, fetch = clock.routine, fetches_of(clock.routine).get(node)
    called = None if fetch and fetch.is_seen else body_of(routine, node)
    if called and any(name.startswith("self.") for name in clock_of(called).own):
        return  # The object keeps the clock itself.
    is_on_itself = isinstance(node, ast.Call) and key_of(receiver_of(node)) in ("self", "")
    is_on_itself &= not (fetch and fetch.is_seen)
    if clock.is_the_engines and is_on_itself and not (called and called.file is routine.file and present_in(called)):
        return
    if called and isinstance(node, ast.Call) and (left_out := _left_out(called, node)):
        if kind is Moment.END:
            return  # A range need not hold for all that is asked beside it.
        is_the_moment = kind is Moment.PRESENT or any(AS_OF.fullmatch(name) or name in clock.own for name in left_out)
        is_sure = is_the_moment and called is not routine and (reaches_out(called) or orders_by(called, left_out))
        yield DROPPED.at(routine, node, Weight.SURE if is_sure else Weight.STRONG, node)
    elif called and (present := present_in(called)):
        is_near = present.hops < MOST_HOPS or (kind is Moment.PRESENT and present.fetch.is_seen)
        weight = _weight(clock, present.fetch) if is_near else Weight.FAIR
        place = present.routine.site(present.fetch.node)
        yield Sign(REACHED, weight, place, routine.site(node), routine.site(routine.node))
        # A fix changes both places. One finding in a file is enough, unless the caller has a fault of its own.
        is_a_repeat = present.routine.file is routine.file and not ignores_its_date(routine)
        yield UNDATED.at(routine, node, min(weight, Weight.STRONG) if is_a_repeat else weight, node)
    elif called and clock.is_simulated and ignores_its_date(routine) and _asks_a_server(called):
        yield IGNORED.at(routine, node, Weight.SURE, routine.node)
    elif fetch and (called is None or reaches_out(called)):
        yield from _undated_fetch(clock, fetch, kind, called)


def _asks_a_server(called: Routine) -> bool:
    """Whatever it is called and whatever it asks for, it cannot be told a date and hands back a server's reply."""
    replies = (node for node in fetches_of(called) if name_of(node) in ("get", "post", "urlopen"))
    is_handed_back = any(Spread(called, origin=each).is_handed_back() for each in replies)
    return is_handed_back and not takes_a_date(called)


def _left_out(called: Routine, call: ast.Call) -> list[str]:
    """The moments that a function could have been given, and would have used."""
    unset = (
        name for name, default in called.defaults.items() if isinstance(default, ast.Constant) and not literal(default)
    )
    dates = (name for name in unset if AS_OF.fullmatch(name) or name in ("end_date", "end", "date", "before", "until"))
    return [name for name in dates if name not in called.given(call) and name in called.loads]


def _undated_fetch(clock: Clock, fetch: Fetch, kind: Moment, called: Routine | None) -> Iterator[Sign]:
    routine, node, is_followed = clock.routine, fetch.node, called is not None
    owner = key_of(receiver_of(node)) if isinstance(node, ast.Call) else ""
    if owner == "self" and not is_followed and any(name not in routine.parameters for name in clock.own):
        return  # The object holds the moment.
    weight = _weight(clock, fetch)
    if called and not today_in(routine, node) and (takes_a_date(called) or not _goes_outside(called)):
        weight = min(weight, Weight.STRONG)
    if now := today_in(routine, node):
        if is_replayed(routine, now):
            yield WALL_CLOCK.at(routine, now, weight, node)
    elif ignores_its_date(routine) and (fetch.supply or clock.is_plainly_past):
        is_remote = fetch.supply is Supply.MARKET or (fetch.is_seen and not name_of(node).startswith("read_"))
        is_sure = is_remote and clock.is_simulated and not is_followed and fetch.supply is not Supply.QUOTE
        yield IGNORED.at(routine, node, Weight.SURE if is_sure else max(weight, Weight.STRONG), routine.node)
    elif fetch.supply >= Supply.RECENT:
        yield UNDATED.at(routine, node, weight, node)
    elif _is_left_whole(clock, fetch, is_followed=is_followed):
        yield UNDATED.at(routine, node, Weight.SURE, node)
    elif _is_the_odd_one_out(clock, node):
        yield UNDATED.at(routine, node, Weight.STRONG)
    elif kind is Moment.PRESENT and (fetch.supply or owner != "self"):
        yield UNDATED.at(routine, node, weight)


def _goes_outside(called: Routine) -> bool:
    """As against reading what the object holds, which an engine may keep cut."""
    return any(each.is_seen or each.supply >= Supply.RECENT for each in fetches_of(called).values())


def _weight(clock: Clock, fetch: Fetch) -> Weight:
    """By the sort of data alone."""
    if fetch.supply is Supply.QUOTE and not fetch.is_seen:
        return Weight.SURE if clock.is_plainly_past or _is_told_elsewhere(clock, fetch) else Weight.FAIR
    return Weight.SURE if fetch.supply >= Supply.RECENT else Weight.STRONG if fetch.supply else Weight.SLIGHT


def _is_told_elsewhere(clock: Clock, fetch: Fetch) -> bool:
    """The same source was first asked for the moment, so it keeps no clock, and the quote stands in for its answer."""
    routine = clock.routine
    source = key_of(receiver_of(fetch.node)) if isinstance(fetch.node, ast.Call) else ""
    tested = (part for test in routine.tests_around(fetch.node) for part in routine.parts(test))
    asked = (each for each in tested if isinstance(each, ast.Call) and key_of(receiver_of(each)) == source)
    return source not in ("", "self") and any(clock.is_a_moment(given) for each in asked for given in arguments(each))


def _most_for(clock: Clock, node: ast.AST, kind: Moment, *, may_be_cut: bool = True) -> Weight | None:
    """Each doubt about whether a reply reaches a past decision uncut sets a limit to its weight."""
    routine, fetch = clock.routine, fetches_of(clock.routine).get(node)
    if not (replayed := is_replayed(routine, node)):
        return None
    is_a_history = fetch is not None and (fetch.supply <= Supply.MARKET or today_in(routine, node) is not None)
    is_a_snapshot = fetch is not None and fetch.supply is Supply.SNAPSHOT
    cut = cut_of(routine, node) if may_be_cut else Cut.NO
    if cut and is_a_history:
        return None
    if cut is Cut.YES and not is_a_snapshot:  # What is left may have been revised since.
        return Weight.SLIGHT if fetch and fetch.is_seen else None
    is_a_range = kind is Moment.END and not (routine.project.replays_history and ignores_its_date(routine))
    if replayed is Replayed.PERHAPS or is_a_range or cut is Cut.YES:
        return Weight.FAIR
    is_in_a_replay = _is_in_a_replay(clock, node)
    is_fetched_ahead = bool(clock.loops) and not clock.is_simulated
    is_used = is_in_a_replay or is_fetched_ahead or Spread(routine, origin=node).is_handed_back()
    if not is_used or (not is_in_a_replay and is_a_time_of_day(clock)):
        return Weight.FAIR
    is_asked_for_a_day = kind is Moment.PRESENT or (bool(clock.own) and not _is_a_start(clock))
    return Weight.SURE if is_asked_for_a_day and (not cut or is_a_snapshot or is_in_a_replay) else Weight.STRONG


def is_a_time_of_day(clock: Clock) -> bool:
    """Live code hands round the time of its latest tick, which is no past moment."""
    return bool(clock.own) and not clock.is_plainly_past and all(map(_TICK.search, clock.own))


def _is_a_start(clock: Clock) -> bool:
    """What has happened since an entry is an outcome."""
    return all("entry" in name for name in clock.own)


def _is_left_whole(clock: Clock, fetch: Fetch, *, is_followed: bool) -> bool:
    """One way out of the function gives a history up to the moment, and another gives one that runs to today."""
    routine = clock.routine
    is_a_history = fetch.supply or (fetch.is_seen and routine.says("cache", ".to_csv(", ".to_parquet("))
    if not clock.is_simulated or not is_a_history or is_followed or len(results := routine.nodes(ast.Return)) < 2:
        return False
    others = (each.node for each in fetches_of(routine).values() if each.supply and clock.bears_on(each.node))
    bounded = {*others, *(each.test for each in limits_of(routine) if each.is_upper)}
    is_whole = any(each.value and fetch.node in routine.lineage(each.value)[:2] for each in results)
    is_whole &= not clock.spread.reaches(routine.statement(fetch.node)) and not queries_of(routine)
    return is_whole and any(not bounded.isdisjoint(routine.parts(each)) for each in results)


def _is_the_odd_one_out(clock: Clock, node: ast.AST) -> bool:
    """Most of the fetches beside it are given the moment."""
    others = [each for each in fetches_of(clock.routine) if each is not node]
    dated = sum(map(clock.bears_on, others))
    return clock.is_simulated and dated >= 2 and dated * 2 > len(others) and not name_of(node).startswith("read_")


@once
def ignores_its_date(routine: Routine) -> bool:
    """It takes a date, and at most repeats it in a message or as a label on its reply."""
    own = clock_of(routine).own
    dates = {name for name in routine.parameters if name in own or WHEN.search(name)}
    return bool(own.keys() & dates) and _never_reads(routine, dates)


def _never_reads(routine: Routine, dates: set[str]) -> bool:
    if not dates or routine.says("locals("):
        return False
    body = [part for statement in routine.node.body for part in ast.walk(statement)]
    echoed = {part for each in body if only_says(each) for part in ast.walk(each)}
    labels = (each.value for each in body if isinstance(each, ast.Return) and isinstance(each.value, ast.Dict))
    echoed.update(value for each in labels for value in each.values)
    return not any(isinstance(part, ast.Name) and part.id in dates and part not in echoed for part in body)


def _unused(clock: Clock) -> Iterator[Sign]:
    """An as-of date that nothing reads, in a function that works on a table."""
    routine = clock.routine
    is_a_look_up = (
        any(re.match("as_?of", name) for name in routine.parameters) and routine.code.count("\n") < LONGEST_LOOK_UP
    )
    if is_a_look_up and ignores_its_date(routine) and not fetches_of(routine):
        picks = (each for each in routine.nodes(ast.Subscript) if isinstance(each.ctx, ast.Load))
        of_values = (each for each in picks if getattr(routine.parent[each], "annotation", None) is not each)
        yield from [IGNORED.at(routine, each, Weight.STRONG) for each in of_values][:1]

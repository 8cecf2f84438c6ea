"""Loops. A bar loop is followed for consecutive bars, so state carried between passes is one bar older."""

from __future__ import annotations

import ast
import re
from collections.abc import Callable, Iterator
from functools import lru_cache

from holdwater.servers.code.analyser.domain import wording
from holdwater.servers.code.analyser.domain.flow import as_data, with_rows
from holdwater.servers.code.analyser.domain.hazards import Hazard, Tag
from holdwater.servers.code.analyser.domain.kinds import Change, Guard, Outcome
from holdwater.servers.code.analyser.domain.linear import LENGTH, PASSES, ROW, ZERO, Lin
from holdwater.servers.code.analyser.domain.run import BREAK, NORMAL, RAISE, RETURN, Ending, Run
from holdwater.servers.code.analyser.domain.timing import CLOSE, Cause, Mark, Read, Reads, Site, latest
from holdwater.servers.code.analyser.domain.values import UNKNOWN, Const, Data, Instance, Loop, Seq, Trait, Value
from holdwater.servers.code.analyser.engine.sampling import is_sampled, representatives
from holdwater.servers.code.analyser.operations.iteration import Bars, Items, Iteration
from holdwater.servers.code.analyser.operations.storing import grow
from holdwater.shared.i18n import say

RESAMPLING = re.compile(r"\.(permutation|permuted|shuffle)\(|\.(choice|sample)\(.*(len\(|frac=1|\.size)")
MAX_SETTINGS = 400
COSTLY_PASS = 600  # steps. After one such pass, only items unlike the earlier ones are followed.


def repeat(run: Run, iteration: Iteration, body: Callable[[Value], Ending]) -> Ending:
    """Follow a loop's body. Gives how the loop ended."""
    return _over_bars(run, iteration, body) if isinstance(iteration, Bars) else _over_items(run, iteration, body)


def _is_setting(value: Value, depth: int = 0) -> bool:
    """A number or a model, or a group that holds one. Names and tables are not variants of a strategy."""
    if isinstance(value, Const):
        return isinstance(value.value, int | float)
    if isinstance(value, Seq) and depth < 2:
        return any(_is_setting(item, depth + 1) for item in value.items)
    if isinstance(value, Data):
        return value.lin is not None and value.kind is None and not value.lin.in_loop
    return not as_data(value).reads


def _only_repeats(loop: ast.AST | None) -> bool:
    """Costs, seeds, epochs and periods are looped over too, but they are not variants to choose among."""
    if isinstance(loop, ast.For) and wording.is_repetition(wording.names_in(loop.target)):
        return True
    if isinstance(loop, ast.For) and isinstance(loop.target, ast.Name) and not _is_used(loop, loop.target.id):
        return not any(isinstance(each, ast.If) for each in loop.body)  # A random search keeps its best draw.
    return loop is not None and _draws_a_null(loop)


@lru_cache(maxsize=256)
def _is_used(loop: ast.For, name: str) -> bool:
    return any(isinstance(node, ast.Name) and node.id == name for each in loop.body for node in ast.walk(each))


@lru_cache(maxsize=256)
def _draws_a_null(statement: ast.AST) -> bool:
    """A permutation test or a bootstrap: each round draws the rows anew, and none is told from the others."""
    nodes = list(ast.walk(statement))
    targets = {
        name.id
        for each in nodes
        if isinstance(each, ast.For | ast.comprehension)
        for name in ast.walk(each.target)
        if isinstance(name, ast.Name)
    }
    if any(isinstance(each, ast.Name) and isinstance(each.ctx, ast.Load) and each.id in targets for each in nodes):
        return False
    return any(isinstance(each, ast.Call) and RESAMPLING.search(ast.unparse(each)) for each in nodes)


def _over_items(run: Run, items: Items, body: Callable[[Value], Ending]) -> Ending:
    """Every item, or where they are many or costly, those that time may treat differently from the rest."""
    values = items.values or (() if items.exact else (UNKNOWN,))
    outer, depth, tick, loop = run.variants, len(run.guards), run.tick, run.statement
    count = len(items.values) if items.exact else items.count
    if items.values and count != 1 and _is_setting(values[-1]) and not _only_repeats(loop):
        run.variants = outer * count if count else -abs(outer)
    sampling, is_long, cost = run.sampling, is_sampled(items, run, outer), 0
    run.sampling |= is_long or not items.exact
    run.repeats += 1
    needed: set[int] | None = None
    try:
        for position, value in enumerate(values):
            if cost > COSTLY_PASS or (position and is_long and position < len(values) - 1):
                needed = representatives(run, values, position) if needed is None else needed
                if position not in needed:
                    run.sampling = True
                    continue
                if cost > COSTLY_PASS and not _can_afford(run, cost, run.site(loop or ast.Pass())):
                    run.sampling = True
                    continue
            if isinstance(value, Data) and value.lin is not None and value.lin.in_loop:
                run.tick = run.new_base()  # A scan over nearby bars: what was looked up before it is carried in.
            steps = run.steps
            ending = body(value)
            del run.guards[depth:]
            cost = max(cost, steps - run.steps)
            if ending == BREAK:
                break
            if ending in (RETURN, RAISE):
                return ending if items.exact else NORMAL
    finally:
        run.variants, run.tick, run.repeats = outer, tick, run.repeats - 1
        run.sampling = sampling
    return NORMAL


def _can_afford(run: Run, steps: int, loop: Site) -> bool:
    if steps * 2 > run.steps or (run.allowance.is_full and steps > run.steps_again):
        run.give_up(loop, say("the loop takes too many steps to follow for each item"))
    elif steps > run.steps_again:
        run.put_off(loop, say("the loop is followed for each item only if this file is checked alone"))
    else:
        run.steps_again -= steps
        return True
    return False


def _over_bars(run: Run, bars: Bars, body: Callable[[Value], Ending]) -> Ending:
    k = run.fresh(PASSES)
    loop = Loop(k.terms[0][0], bars.first, bars.stop, bars.first + k, bars.step, len(run.guards))
    outer, depth, tick = run.variants, len(run.guards), run.tick
    nesting = len(run.loops) + (run.repeats > 1)
    run.loops.append(loop)
    try:
        for number in range(2 if nesting else 3):
            position = k + bars.step * number
            loop.now = bars.first + position
            run.tick = loop.tick = run.new_base()
            run.skipped_arm, steps = False, run.steps
            if bars.picked:
                run.guards += _picking(run, bars.picked, loop.now)
            ending = body(bars.item(position))
            del run.guards[depth:]
            # A further pass can reach more only if a constant kept this one out of a branch.
            is_done = not run.skipped_arm or steps - run.steps > COSTLY_PASS
            if ending in (BREAK, RETURN, RAISE) or (number and is_done) or (nesting > 1 and not run.skipped_arm):
                break
    finally:
        run.loops.pop()
        run.variants, run.tick = outer, tick
        _close(run, loop)
        _finish_sums(run, loop)
        _finish_tallies(run, loop)
        if outer != 1:
            _final_figures(run, loop)
    return NORMAL


def _picking(run: Run, picked: Reads, now: Lin) -> Iterator[Guard]:
    """To visit only the rows that a test picked is to run under that test."""
    site = run.site(run.statement or ast.Pass())
    if chosen := tuple(read.on(now) for read in picked if read.per_row and not read.marks & Mark.OWN):
        yield Guard(site, chosen, timely=True)
    if own := tuple(r.on(now) for r in picked if r.at == ROW and r.marks & (Mark.OWN | Mark.LONG) == Mark.OWN):
        yield Guard(site, own, Outcome(Change(now - 1, CLOSE, now)), timely=True)


def _close(run: Run, loop: Loop) -> None:
    """Lists filled by the loop now run to its end."""
    for target in loop.grown:
        timeline = target.timeline
        if timeline is not None and timeline.rows is not None:
            rows = timeline.rows._replace(hi=loop.stop or LENGTH)
            if run.loops and target not in run.loops[-1].grown and rows.lo.in_loop:
                run.loops[-1].grown.append(target)
            run.change(target, timeline=with_rows(timeline, rows))


def _finish_sums(run: Run, loop: Loop) -> None:
    """A total that every pass added to has read up to the loop's last row."""
    for name, site in loop.sums.items():
        value = run.scope.names.get(name)
        if isinstance(value, Data) and value.rows is None and loop.stop is not None:
            cause = Cause(
                Hazard.TWO_SIDED if run.loops else Hazard.STATISTIC,
                site,
                say("This sum runs over all the rows, later ones included"),
            )
            reads = (r.moved(loop.stop - 1, cause) if r.at.weight(loop.cursor) else r for r in value.reads)
            run.write(run.scope.names, name, value.but(reads=latest(reads)))


def _finish_tallies(run: Run, loop: Loop) -> None:
    """A table of outcomes by state is a model, fitted on all the loop's rows."""
    for tally, site in loop.tallies.items() if loop.stop is not None and not run.loops else ():
        cause = Cause(
            Hazard.FIT, site, say("{what} is fitted on rows that it is then traded or scored on", what=say("A model"))
        )
        learned = Data((Read(ROW, CLOSE, "").moved((loop.stop or LENGTH) - 1, cause),))
        for key in list(tally.entries):
            run.write(tally.entries, key, learned)
        run.change(tally, keys={})


def _final_figures(run: Run, loop: Loop) -> None:
    """What a variant's bar loop leaves behind, such as its cash, is that variant's score over the loop's rows."""
    holder = run.scope.names.get("self")
    last = (loop.stop or LENGTH) - 1
    for names in (run.scope.names, holder.attrs if isinstance(holder, Instance) else {}):
        for name, value in list(names.items()):
            if not isinstance(value, Data) or value.rows is not None:
                continue
            is_a_counter = value.lin is not None and value.lin.in_loop
            traded = value.flags & Trait.SCORE or (any(read.marks for read in value.reads) and not is_a_counter)
            if traded and any(read.at.weight(loop.cursor) for read in value.reads):
                cause = Cause(Hazard.STATISTIC, run.site(run.statement or ast.Pass()), "", tag=Tag.FINAL)
                run.write(names, name, Data((Read(last, CLOSE, "", cause),), None, None, Trait.SCORE | Trait.SWEPT))


def while_counter(node: ast.While) -> ast.expr | None:
    """The variable or attribute that a while loop advances."""
    stepped = {
        ast.unparse(target)
        for statement in ast.walk(node)
        if isinstance(statement, ast.AugAssign | ast.Assign)
        for target in ([statement.target] if isinstance(statement, ast.AugAssign) else statement.targets)
        if isinstance(target, ast.Name | ast.Attribute)
    }
    tested = (part for part in ast.walk(node.test) if isinstance(part, ast.Name | ast.Attribute))
    return next((part for part in tested if ast.unparse(part) in stepped), None)


def counted_from(start: Data, stop: Lin | None) -> Bars:
    first = start.lin or ZERO
    return Bars(lambda k: Data(kind=start.kind, lin=first + k), first, stop)


def collect(run: Run, bars: Bars, into: Seq, site: Site) -> None:
    """Fill a list with what a run of bars yields."""

    def body(item: Value) -> Ending:
        grow(run, into, item, site)
        return NORMAL

    _over_bars(run, bars, body)


def as_settings(iteration: Iteration, loop: ast.For | ast.comprehension, body: ast.AST) -> Iteration:
    """A range of fixed numbers that never index anything is a list of settings, however long."""
    if not isinstance(iteration, Bars) or not iteration.count:
        return iteration
    counter = wording.names_in(loop.target)
    if counter == "_" and isinstance(loop, ast.For):  # Epochs or draws. A second pass sees what the first one left.
        return Items((UNKNOWN, UNKNOWN), False, 1)
    if iteration.count > MAX_SETTINGS or iteration.first == ZERO:
        return iteration
    slices = (
        node.slice for node in ast.walk(body) if isinstance(node, ast.Subscript) and isinstance(node.ctx, ast.Load)
    )
    if any(counter in wording.names_in(each).split() for each in slices):
        return iteration
    ends = (iteration.first, iteration.first + iteration.step * (iteration.count - 1))
    return Items(tuple(Const(int(end.const)) for end in ends), False, iteration.count)

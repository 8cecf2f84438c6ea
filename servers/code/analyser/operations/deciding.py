"""Recording where a decision meets the return that it earns. `rules.earnings` judges these at the end."""

from __future__ import annotations

import ast

from holdwater.servers.code.analyser.domain import wording
from holdwater.servers.code.analyser.domain.flow import as_data, decisions_of, depend, fuse, is_series, picked_by
from holdwater.servers.code.analyser.domain.hazards import Hazard, Tag
from holdwater.servers.code.analyser.domain.kinds import Change, Decision, Guard, Outcome, Price, Side, Span, Touch, Use
from holdwater.servers.code.analyser.domain.linear import ROW, ZERO, Lin
from holdwater.servers.code.analyser.domain.run import Run
from holdwater.servers.code.analyser.domain.timing import (
    BAR,
    CLOSE,
    OPEN,
    VOLUME,
    WITHIN,
    Cause,
    Mark,
    Phase,
    Read,
    Reads,
    Rows,
    Site,
    marked,
    merge,
)
from holdwater.servers.code.analyser.domain.values import (
    Const,
    Data,
    Frame,
    Function,
    Handle,
    Instance,
    Map,
    OneOf,
    Seq,
    Trait,
    Value,
)
from holdwater.servers.code.analyser.domain.wording import speaks_of_trading
from holdwater.shared.i18n import say

MAX_DECISIONS = 50_000
LARGEST_REAL_MOVE = 0.2  # A filter on larger returns is there for bad data.


def place(run: Run, use: Use, site: Site, reads: Reads, start: Lin, phase: Phase, rows: Rows | None) -> Decision:
    for guard in run.guards if run.callback is not None else ():
        if isinstance(guard.kind, Span) and (first := guard.kind.lo) is not None:  # The first bars are sat out.
            reads = tuple(read for read in reads if read.per_row or read.at.exceeds(first))
    decision = Decision(use, site, reads, start, phase, rows, uncalled=run.uncalled is not None)
    decision.statement, decision.is_in_a_script = run.statement, _is_in_a_script(run)
    if decision.uncalled and reads:
        decision.named_as_trade = speaks_of_trading(use, run.statement or site.node)
    if len(run.facts.decisions) < MAX_DECISIONS:
        run.facts.decisions.append(decision)
    elif reads:
        run.give_up(site, say("the file makes more than {n:,} decisions", n=MAX_DECISIONS))
    return decision


def _is_in_a_script(run: Run) -> bool:
    """A function that the top level calls with nothing is the script itself."""
    if len(run.stack) != 1:
        return not run.stack
    function = run.stack[0].function
    is_main = function is not None and all(each.arg == "argv" for each in function.node.args.args)
    return is_main and run.uncalled is None


def earn(run: Run, factor: Data, returns: Data, rows: Rows | None, site: Site, side: Side = Side.NEITHER) -> Data:
    """`factor` times `returns`, which are already lined up on `rows`."""
    change = returns.kind
    assert isinstance(change, Change)
    result = fuse([factor, returns], rows)
    flags = result.flags & ~(Trait.SIGNAL | Trait.SCORE)
    if factor.flags & Trait.QUANTITY and not _is_sized_by_volume(factor, change):
        return result.but(decisions=())
    for earlier in factor.decisions:
        earlier.consumed = earlier.decided = earlier.use != Use.FILL or earlier.consumed
    if (not factor.reads and not factor.flags & Trait.SIGNAL) or (
        change.earned and (is_own_test(factor, returns) or _is_a_rate(factor))
    ):
        return result.but(kind=change, flags=flags, decisions=returns.decisions)
    decisions = returns.decisions
    figure = not is_series(factor) and is_series(returns) and not factor.flags & (Trait.WIDE | Trait.SIGNAL)
    if change.start is not None and not (figure and change.earned):
        # A universe or hedge ratio inside the return is a decision too.
        built_in = tuple(
            read
            for read in returns.reads
            if read.hazard in (Hazard.SURVIVORS, Hazard.FIT, Hazard.SWEEP) and not change.earned
        )
        picked = tuple(read for read in rows.picked if read.cause) if rows else ()
        # A position that a stop has closed is marked at nothing, and its loss was booked there.
        held = tuple(read for read in factor.reads if not read.marks & Mark.SETTLED or read.cause)
        if not run.loops and change.start.in_loop and change.end.from_length:  # A trade that outlasted its loop.
            held = tuple(read for read in held if read.cause)
        decision = place(run, Use.PRODUCT, site, merge(held, built_in, picked), change.start, change.phase, rows)
        if isinstance(factor.kind, Touch) and rows is not None:
            decision.touched_in = run.statement or site.node
            if returns.flags & Trait.LEVELLED:
                run.facts.resting.add(decision.touched_in)
        decision.sources = frozenset(read.source for read in returns.reads)
        decision.outcome, decision.exact = returns.reads, factor.rows is None and not is_trailing(run, rows)
        decision.is_signal, decision.is_aside = bool(factor.flags & Trait.SIGNAL), figure
        decision.factor = Side.NEITHER if factor.rows is None else side
        parts = {id(each) for each in (factor.rows, returns.rows) if each is not None and each.partial}
        decision.is_in_parts = len(parts) > 1
        decision.is_along_time = bool(factor.flags & Trait.ORDERED)
        is_a_mask = isinstance(factor.kind, Outcome) and factor.kind.is_a_mask
        decision.is_one_sided = is_a_mask and is_own_test(factor, returns)
        decision.is_sized = bool(factor.flags & Trait.RISK) and factor.kind is None
        decision.is_array = bool(factor.flags & Trait.ARRAY)
        if decision.named_as_trade and not decision.is_signal:
            named = decision.exact or wording.is_decision(wording.names_in(run.statement or site.node))
            decision.named_as_trade = named and not isinstance(factor.kind, Change)
        if change.is_trailing and rows is not None:
            decision.is_signal = False  # A trailing return over several bars is more often a feature.
        decisions = (*decisions, decision)
        run.facts.excused.update(
            read.cause.site for read in returns.reads if read.cause and read.hazard == Hazard.NEGATIVE_SHIFT
        )
    if run.variants != 1 and not figure:
        flags |= Trait.SWEPT
        run.note_sweep(site)
    earned = change._replace(earned=change.earned or not figure)
    return result.but(kind=earned, flags=flags, decisions=decisions)


def _is_sized_by_volume(factor: Data, change: Change) -> bool:
    """An indicator weighs a move by its own bar's volume. A position is sized by that of earlier bars."""
    volumes = [read for read in factor.reads if read.source == VOLUME]
    return bool(factor.flags & Trait.SIGNAL and volumes) and all(change.end.exceeds(read.at) for read in volumes)


def _is_a_rate(factor: Data) -> bool:
    """A profit times a plain price is only put into another currency."""
    return (
        isinstance(factor.kind, Price)
        and not factor.flags & Trait.SIGNAL
        and all(r.source == BAR and not r.cause for r in factor.reads)
    )


def hindsight_on_losses(change: Change, site: Site) -> Read:
    words = say(
        "Losses are cut or dropped once they are known. A stop is hit inside the bar, also on bars that recover"
    )
    return Read(change.end, CLOSE, "").moved(
        change.end, Cause(Hazard.OUTCOME_AS_INPUT, site, words, weak=True, tag=Tag.LOSSES)
    )


def floored(run: Run, profit: Data, floor: Data, site: Site) -> Data | None:
    """Each bar's profit with a floor under it, if that is what this is."""
    change, least = profit.kind, floor.lin
    if not isinstance(change, Change) or not change.earned or change.start is None:
        return None
    if least is None or least.terms or not -LARGEST_REAL_MOVE < least.const < 0 or profit.flags & Trait.GAPPY:
        return None
    cut = place(run, Use.PRODUCT, site, (hindsight_on_losses(change, site),), change.start, change.phase, profit.rows)
    return profit.but(decisions=(*profit.decisions, cut))


def best_of_returns(run: Run, returns: Data, site: Site) -> Data:
    """Each row's best returns. To add them up is to have held whatever turned out best."""
    change = returns.kind
    if not isinstance(change, Change) or change.start is None or not change.start.per_row:
        return returns
    pick = place(run, Use.PRODUCT, site, returns.reads, change.start, change.phase, returns.rows or Rows())
    pick.sources, pick.named_as_trade = frozenset(read.source for read in returns.reads), False
    pick.needs_a_sum = pick.is_aside = True
    return returns.but(decisions=(pick,) if change.earned else (*returns.decisions, pick))


def _held_for_a_period(run: Run, returns: Data, guards: list[Guard], site: Site) -> Data:
    """A period's returns are kept under a test of that period's own figures."""
    change, rows = returns.kind, returns.rows
    reads = tuple(read for read in guard_reads(guards) if read.tag == Tag.OF_A_PERIOD)
    if not (reads and isinstance(change, Change) and change.start and rows and rows.lo.in_loop and rows.overrun):
        return returns
    kept = place(run, Use.PRODUCT, site, reads, change.start, change.phase, rows)
    kept.sources, kept.named_as_trade = frozenset(read.source for read in returns.reads), False
    kept.exact = kept.needs_a_sum = kept.is_aside = True
    return returns.but(decisions=(*returns.decisions, kept))


def is_own_test(test: Data | Guard, returns: Data) -> bool:
    """Whether the test is on the return itself, as when gains and losses are told apart."""
    kind, change = test.kind, returns.kind
    if not (isinstance(kind, Outcome) and isinstance(change, Change) and kind.of[:3] == change[:3]):
        return False
    # Nobody tells today's gains from its losses by reading tomorrow's price and lagging the answer.
    is_a_lagged_lead = any(read.hazard == Hazard.NEGATIVE_SHIFT for read in test.reads)
    return not is_a_lagged_lead or any(read.cause for read in returns.reads)


def guard_reads(guards: list[Guard]) -> Reads:
    return merge(*(guard.reads for guard in guards))


def at_fill(run: Run, price: Data, site: Site) -> Data:
    """A price looked up on this pass, under tests. If it turns out to be a fill, the tests must come before it."""
    kind = price.kind
    if not isinstance(kind, Price) or price.rows is not None or kind.tick != run.tick or not run.loops:
        return price
    guards = [guard for guard in run.guards if guard.direct and not guard.choice]
    gapped = any(read.phase == OPEN and read.at == kind.at for guard in run.guards for read in guard.reads)
    gapped |= any(read.marks & Mark.STATE and (read.at, read.phase) == (kind.at, OPEN) for read in price.reads)
    outside = run.guards[: run.loops[-1].guards]  # A loop that starts under a test may be replaying history.
    reads: Reads = ()
    for guard in guards:
        resting = gapped or guard.kind == Touch(kind)
        kept = [
            read
            for read in guard.reads
            if not _only_reaches_an_order(read, kind, resting=resting)
            if read.cause or not (read.marks & Mark.LEDGER or guard in outside)
        ]
        if resting and guard.kind == Touch(kind):
            kept = [read for read in kept if not read.marks & Mark.TOUCH]
        reads = merge(reads, tuple(kept))
    if not reads:
        return price
    inside = any(guard.kind == Touch(kind, is_late=True) for guard in guards)
    decision = place(run, Use.FILL, site, reads, kind.at, WITHIN if inside else kind.phase, None)
    decision.sources = frozenset(read.source for read in price.reads)
    return price.but(decisions=(*price.decisions, decision))


def _only_reaches_an_order(read: Read, price: Price, *, resting: bool) -> bool:
    """A high or a low tells whether an order was reached. One that is fetched from beyond the fill tells more."""
    if not read.marks & Mark.TOUCH:
        return False
    return resting or (not read.hazard if read.at.exceeds(price.at) else bool(read.marks & Mark.STATE))


def fill_used(price: Data) -> None:
    for decision in price.decisions:
        if decision.use == Use.FILL and not decision.totals:
            decision.totals.append(None)


def _rests_at(guard: Guard, change: Change) -> bool:
    """The test is a resting order being reached, and the return runs from that order's price."""
    level = guard.kind.level if isinstance(guard.kind, Touch) and not guard.kind.is_late else None
    return (
        level is not None and level.scaled and change.scaled and (level.at, level.phase) == (change.start, change.phase)
    )


def _is_past(change: Change, guard: Guard, now: Lin) -> bool:
    """An older balance is kept because the new one fails a test."""
    tested = guard.kind.of.end if isinstance(guard.kind, Outcome) else change.end
    is_stated = any(read.hazard == Hazard.NEGATIVE_SHIFT for read in guard.reads)
    return tested.exceeds(change.end) and not change.end.exceeds(now) and not is_stated


def _peeks(guard: Guard) -> bool:
    """A later price is set against the present one, which is a rule. A return set against zero only sorts trades."""
    test = guard.site.node
    sides = (test.left, *test.comparators) if isinstance(test, ast.Compare) else (test,)
    of_prices = all(isinstance(side, ast.Subscript) for side in sides)
    return of_prices and any(read.hazard == Hazard.LATER_INDEX for read in guard.reads)


def _asks_if_empty(guard: Guard, returns: Data) -> bool:
    """What was taken for one bar's return has a length, so it is a list of returns that is being summarised."""
    test = guard.site.node
    test = test.operand if isinstance(test, ast.UnaryOp) else test.left if isinstance(test, ast.Compare) else test
    is_length = isinstance(test, ast.Call) and isinstance(test.func, ast.Name) and test.func.id == "len"
    is_bare = not isinstance(guard.site.node, ast.Compare) and isinstance(guard.kind, Change)
    sources = {read.source for read in guard.reads}
    return (is_length or is_bare) and BAR not in sources and sources == {read.source for read in returns.reads}


def _booked(run: Run, returns: Data, site: Site) -> Data:
    change = returns.kind
    assert isinstance(change, Change)
    if change.start is None or change.tick != run.tick or (change.phase == WITHIN and not change.scaled):
        return returns  # A move from one high or low to the next is an indicator's, and nobody's return.
    is_gapped = any(r.marks & Mark.STATE and (r.at, r.phase) == (change.start, OPEN) for r in returns.reads)
    is_gapped |= bool(returns.flags & Trait.LEVELLED)
    guards = tuple(
        guard
        for guard in run.guards
        if not (is_gapped and isinstance(guard.kind, Touch) and not guard.kind.is_late)
        if guard.direct
        and not guard.choice
        and not _rests_at(guard, change)
        and not _is_past(change, guard, run.loops[-1].now)
        if not _asks_if_empty(guard, returns)
        if not is_own_test(guard, returns) or (len(run.guards) == 1 and _peeks(guard))
    )
    if not guards:
        return returns
    for guard in run.guards:
        guard.booked[guard.arm] = change.sign
    limits = (guard.kind.level for guard in guards if isinstance(guard.kind, Touch) and guard.kind.is_late)
    phase = WITHIN if change.scaled and any(level and level.at == change.start for level in limits) else change.phase
    decision = place(run, Use.BRANCH, site, guard_reads(list(guards)), change.start, phase, None)
    decision.sources, decision.guards, decision.is_signal = (
        frozenset(read.source for read in returns.reads),
        guards,
        True,
    )
    return returns.but(
        decisions=decisions_of([returns, Data(decisions=(decision,))]), kind=change._replace(earned=True)
    )


def under_guards(run: Run, value: Value, node: ast.AST, since: int = 0, depth: int = 0) -> Value:
    """What is stored under a test depends on the test."""
    guards = run.guards[since:]
    if not guards:
        return value
    if isinstance(value, Function | OneOf) and run.loops and not depth:
        return picked_by(value, marked(guard_reads([each for each in guards if each.timely]), Mark.STATE))
    if isinstance(value, Seq) and value.timeline is None and depth < 2:
        items = tuple(under_guards(run, item, node, since, depth + 1) for item in value.items)
        return value.holding(items) if items else value
    if isinstance(value, Map) and value.timeline is None and depth < 2:
        entries = {key: under_guards(run, item, node, since, depth + 1) for key, item in value.entries.items()}
        return value.holding(entries) if entries else value
    if isinstance(value, Frame) and value.rows is None and value.rest and not value.cols and run.loops:
        value = as_data(value) if isinstance(value.rest.kind, Change) else value  # one return of an unknown argument
    whole = isinstance(value, Frame | Handle | Instance) or (isinstance(value, Data) and value.rows is not None)
    if whole or not isinstance(value, Const | Data):
        if isinstance(value, Data) and run.loops:
            value = _held_for_a_period(run, value, guards, run.site(node))
        position = isinstance(value, Data) and bool(value.flags & Trait.SIGNAL)
        guards = [guard for guard in guards if guard.choice or (guard.verdict and position)]
    elif isinstance(value, Data) and run.loops:
        if isinstance(value.kind, Price):
            value = at_fill(run, value, run.site(node))
        elif isinstance(value.kind, Change):
            value = _booked(run, value, run.site(node))
    if not guards:
        return value
    chosen = Trait.SWEPT if any(guard.choice for guard in guards) else Trait.NONE
    result = depend(value, marked(guard_reads(guards), Mark.STATE), chosen)
    if isinstance(value, Const) and isinstance(result, Data) and isinstance(guards[-1].kind, Outcome):
        return result.but(kind=guards[-1].kind)  # a class of the return that was tested
    return result


def order(run: Run, site: Site, operands: list[Data], phase: Phase = CLOSE, rows: Rows | None = None) -> None:
    """An order is placed on the current bar."""
    now = ROW if run.callback is not None or rows is not None else run.loops[-1].now if run.loops else None
    if now is None:
        return
    prices = [each for each in operands if isinstance(each.kind, Price) and each.rows is None and now is not ROW]
    reads = merge(guard_reads(run.guards), *(operand.reads for operand in operands if operand not in prices))
    for price in prices[:1]:
        fill_used(price if price.decisions else at_fill(run, price, site))
    if now is not ROW:  # A counter is a position, which is not a row's label once the data has been sliced.
        reads = tuple(read for read in reads if read.cause)
    decision = place(run, Use.ORDER, site, reads, now, phase, rows or (Rows(ZERO) if now is ROW else None))
    decision.is_signal = decision.named_as_trade = True
    decision.totals.append(decision.rows)


def hold_selection(run: Run, returns: Data, site: Site, *, sums: bool = False) -> None:
    """Returns that were picked, by row or by name, are added up as if they had been held."""
    change, rows = returns.kind, returns.rows
    if not isinstance(change, Change) or change.start is None or rows is None or rows.scope:
        return
    if change.earned:
        reads = tuple(read for read in returns.reads if read.hazard in (Hazard.SWEEP, Hazard.TUNING, Hazard.SURVIVORS))
        cut = tuple(read for read in rows.picked if read.tag == Tag.LOSSES)
        is_reported_whole = any(each and not each.picked for made in returns.decisions for each in made.totals)
        is_a_breakdown = is_reported_whole or not sums
        reads += tuple(read for read in cut if not (is_a_breakdown and read.hazard == Hazard.SLOW_BAR))
    else:
        own = {read.cause.site for read in returns.reads if read.cause and read.per_row}
        reads = tuple(
            r
            for r in rows.picked
            if (r.per_row or r.cause) and not r.marks & Mark.OWN and not (r.cause and r.cause.site in own)
        )
        if returns.flags & Trait.LEVELLED:  # the bars on which a resting order was reached
            reads = tuple(read for read in reads if read.cause or not read.marks & Mark.TOUCH)
        sources = {read.source for read in returns.reads}
        cause = Cause(Hazard.OUTCOME_AS_INPUT, site, say("Rows are picked by another series' later return"))
        others = (r for r in rows.picked if r.marks & Mark.OWN and r.leads and r.cause and r.source not in sources)
        reads += tuple(r.moved(r.at, cause._replace(site=r.cause.site)) for r in others if r.cause)
        if not own:  # These are not the later returns that were tested, so no gains are told from losses.
            reads += tuple(r for r in rows.picked if r.marks & Mark.OWN and r.leads and r.cause and r.source in sources)
    if reads:
        decision = place(run, Use.PRODUCT, site, reads, change.start, change.phase, rows)
        decision.sources, decision.is_aside = frozenset(read.source for read in returns.reads), not change.earned
        decision.is_summed = sums
        decision.totals.append(rows)


def is_trailing(run: Run, rows: Rows | None) -> bool:
    """A window of bars that have all closed, in which hindsight is harmless."""
    if rows is None or not run.loops or not rows.lo.in_loop:
        return False
    now = run.loops[-1].now
    return now.exceeds(rows.lo) and (rows.hi - 1 - now).sign() in (0, -1)

"""Recording where a decision meets the return that it earns. `rules.earnings` judges these at the end."""

from __future__ import annotations

import ast

from holdwater.servers.code.analyser.domain.flow import bets_of, depend, fuse, is_series
from holdwater.servers.code.analyser.domain.kinds import Bet, Change, Guard, Outcome, Price, Touch
from holdwater.servers.code.analyser.domain.linear import ROW, ZERO, Lin
from holdwater.servers.code.analyser.domain.timing import (
    CLOSE,
    OPEN,
    OWN,
    STATE,
    TOUCH,
    Reads,
    Rows,
    Site,
    marked,
    merge,
)
from holdwater.servers.code.analyser.domain.values import (
    ARRAY,
    QUANTITY,
    SCORE,
    STANCE,
    SWEPT,
    WIDE,
    Const,
    Data,
    Frame,
    Handle,
    Instance,
    Map,
    Seq,
    Value,
)
from holdwater.servers.code.analyser.engine.state import Run
from holdwater.servers.code.analyser.rules import wording
from holdwater.servers.code.analyser.rules.wording import speaks_of_trading

MAX_BETS = 5000


def place(run: Run, role: str, site: Site, reads: Reads, start: Lin, phase: int, rows: Rows | None) -> Bet:
    bet = Bet(role, site, reads, start, phase, rows, orphan=run.orphan is not None)
    if bet.orphan and reads:
        function = run.stack[-1].function if run.stack else None
        bet.hinted = speaks_of_trading(role, run.statement or site.node, function.title if function else "")
    if len(run.bets) < MAX_BETS:
        run.bets.append(bet)
    return bet


def earn(run: Run, factor: Data, returns: Data, rows: Rows | None, site: Site, side: int = 0) -> Data:
    """`factor` times `returns`, which are already lined up on `rows`."""
    change = returns.kind
    assert isinstance(change, Change)
    result = fuse([factor, returns], rows)
    flags = result.flags & ~(STANCE | SCORE)
    if factor.flags & QUANTITY:
        return result.but(bets=())
    for earlier in factor.bets:
        earlier.consumed = earlier.decided = earlier.role != "fill" or earlier.consumed
    if (not factor.reads and not factor.flags & STANCE) or (change.earned and is_own_test(factor, returns)):
        return result.but(kind=change, flags=flags, bets=returns.bets)
    bets = returns.bets
    figure = not is_series(factor) and is_series(returns) and not factor.flags & (WIDE | STANCE)
    if change.start is not None and not (figure and change.earned):
        # A universe or hedge ratio inside the return is a decision too.
        built_in = tuple(read for read in returns.reads if read.rule in ("SB01", "LA05", "LA11") and not change.earned)
        picked = tuple(read for read in rows.picked if read.cause) if rows else ()
        bet = place(run, "product", site, merge(factor.reads, built_in, picked), change.start, change.phase, rows)
        bet.sources = frozenset(read.source for read in returns.reads)
        is_labelled = factor.rows is not None and not factor.flags & ARRAY
        bet.outcome, bet.exact = returns.reads, factor.rows is None and not is_trailing(run, rows)
        bet.stance, bet.minor, bet.factor = bool(factor.flags & STANCE), figure, side * is_labelled
        if bet.hinted and not bet.stance:
            named = bet.exact or wording.is_decision(wording.names_in(run.statement or site.node))
            bet.hinted = named and not isinstance(factor.kind, Change)
        if (change.end - change.start).exceeds(1) and not change.end.exceeds(ROW) and rows is not None:
            bet.stance = False  # A trailing return over several bars is more often a feature.
        bets = (*bets, bet)
        run.excused.update(read.cause.site for read in returns.reads if read.cause and read.rule == "LA01")
    if run.variants != 1 and not figure:
        flags |= SWEPT
        run.note_sweep(site)
    earned = change._replace(earned=change.earned or not figure)
    return result.but(kind=earned, flags=flags, bets=bets)


def is_own_test(test: Data | Guard, returns: Data) -> bool:
    """Whether the test is on the return itself, as when gains and losses are told apart."""
    kind, change = test.kind, returns.kind
    return isinstance(kind, Outcome) and isinstance(change, Change) and kind.of[:3] == change[:3]


def guard_reads(guards: list[Guard]) -> Reads:
    return merge(*(guard.reads for guard in guards))


def at_fill(run: Run, price: Data, site: Site) -> Data:
    """A price looked up on this pass, under tests. If it turns out to be a fill, the tests must come before it."""
    kind = price.kind
    if not isinstance(kind, Price) or price.rows is not None or kind.tick != run.tick or not run.loops:
        return price
    guards = [guard for guard in run.guards if guard.direct and not guard.choice]
    gapped = any(read.phase == OPEN and read.at == kind.at for guard in run.guards for read in guard.reads)
    reads: Reads = ()
    for guard in guards:
        resting = gapped or (isinstance(guard.kind, Touch) and guard.kind.level == kind)
        kept = [
            read
            for read in guard.reads
            if not read.marks & TOUCH
            or not (resting or read.marks & STATE or (read.at.exceeds(kind.at) and not read.rule))
        ]
        if isinstance(guard.kind, Touch) and guard.kind.level == kind:
            kept = [read for read in kept if not read.marks & TOUCH]
        reads = merge(reads, tuple(kept))
    if not reads:
        return price
    bet = place(run, "fill", site, reads, kind.at, kind.phase, None)
    bet.sources = frozenset(read.source for read in price.reads)
    return price.but(bets=(*price.bets, bet))


def fill_used(price: Data) -> None:
    for bet in price.bets:
        if bet.role == "fill" and not bet.totals:
            bet.totals.append(None)


def _rests_at(guard: Guard, change: Change) -> bool:
    """The test is a resting order being reached, and the return runs from that order's price."""
    level = guard.kind.level if isinstance(guard.kind, Touch) else None
    return (
        level is not None and level.scaled and change.scaled and (level.at, level.phase) == (change.start, change.phase)
    )


def _booked(run: Run, returns: Data, site: Site) -> Data:
    change = returns.kind
    assert isinstance(change, Change)
    if change.start is None or change.tick != run.tick:
        return returns
    guards = tuple(
        g for g in run.guards if g.direct and not g.choice and not is_own_test(g, returns) and not _rests_at(g, change)
    )
    if not guards:
        return returns
    for guard in run.guards:
        guard.booked[guard.arm] = change.sign
    bet = place(run, "branch", site, guard_reads(list(guards)), change.start, change.phase, None)
    bet.sources, bet.guards, bet.stance = frozenset(read.source for read in returns.reads), guards, True
    return returns.but(bets=bets_of([returns, Data(bets=(bet,))]), kind=change._replace(earned=True))


def under_guards(run: Run, value: Value, node: ast.AST, since: int = 0, depth: int = 0) -> Value:
    """What is stored under a test depends on the test."""
    guards = run.guards[since:]
    if not guards:
        return value
    if isinstance(value, Seq) and value.timeline is None and depth < 2:
        items = tuple(under_guards(run, item, node, since, depth + 1) for item in value.items)
        return Seq({**value.state, "items": items}, value.fields) if items else value
    if isinstance(value, Map) and value.timeline is None and depth < 2:
        entries = {key: under_guards(run, item, node, since, depth + 1) for key, item in value.entries.items()}
        return Map(entries, dict(value.keys), dict(value.state)) if entries else value
    whole = isinstance(value, Frame | Handle | Instance) or (isinstance(value, Data) and value.rows is not None)
    if whole or not isinstance(value, Const | Data):
        position = isinstance(value, Data) and bool(value.flags & STANCE)
        guards = [guard for guard in guards if guard.choice or (guard.verdict and position)]
    elif isinstance(value, Data) and run.loops:
        if isinstance(value.kind, Price):
            value = at_fill(run, value, run.site(node))
        elif isinstance(value.kind, Change):
            value = _booked(run, value, run.site(node))
    if not guards:
        return value
    chosen = SWEPT if any(guard.choice for guard in guards) else 0
    result = depend(value, marked(guard_reads(guards), STATE), chosen)
    if isinstance(value, Const) and isinstance(result, Data) and isinstance(guards[-1].kind, Outcome):
        return result.but(kind=guards[-1].kind)  # a class of the return that was tested
    return result


def order(run: Run, site: Site, operands: list[Data], phase: int = CLOSE, rows: Rows | None = None) -> None:
    """An order is placed on the current bar."""
    now = ROW if run.callback is not None or rows is not None else run.loops[-1].now if run.loops else None
    if now is None:
        return
    prices = [each for each in operands if isinstance(each.kind, Price) and each.rows is None and now is not ROW]
    reads = merge(guard_reads(run.guards), *(operand.reads for operand in operands if operand not in prices))
    for price in prices[:1]:
        fill_used(price if price.bets else at_fill(run, price, site))
    if now is not ROW:  # A counter is a position, which is not a row's label once the data has been sliced.
        reads = tuple(read for read in reads if read.cause)
    bet = place(run, "order", site, reads, now, phase, rows or (Rows(ZERO) if now is ROW else None))
    bet.stance = bet.hinted = True
    bet.totals.append(bet.rows)


def bet_on_selection(run: Run, returns: Data, site: Site) -> None:
    """Returns that were picked, by row or by name, are added up as if they had been held."""
    change, rows = returns.kind, returns.rows
    if not isinstance(change, Change) or change.start is None or rows is None or rows.scope:
        return
    if change.earned:
        reads = tuple(read for read in returns.reads if read.rule in ("LA11", "LA14", "SB01"))
    else:
        own = {read.cause.site for read in returns.reads if read.cause and read.per_row}
        reads = tuple(
            r
            for r in rows.picked
            if (r.per_row or r.cause) and not r.marks & OWN and not (r.cause and r.cause.site in own)
        )
    if reads:
        bet = place(run, "product", site, reads, change.start, change.phase, rows)
        bet.sources, bet.minor = frozenset(read.source for read in returns.reads), not change.earned
        bet.totals.append(rows)


def is_trailing(run: Run, rows: Rows | None) -> bool:
    """A window of bars that have all closed, in which hindsight is harmless."""
    if rows is None or not run.loops or not rows.lo.has("@"):
        return False
    now = run.loops[-1].now
    return now.exceeds(rows.lo) and (rows.hi - 1 - now).sign() in (0, -1)

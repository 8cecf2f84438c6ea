"""The central question: is each decision known before the return that it earns begins?"""

from __future__ import annotations

from holdwater.servers.code.analyser.domain.kinds import Bet
from holdwater.servers.code.analyser.domain.linear import Lin
from holdwater.servers.code.analyser.domain.timing import BAR, UNFOLLOWED, VOLUME, Read, Rows, parting
from holdwater.servers.code.analyser.engine.state import Leak, Run
from holdwater.servers.code.analyser.rules import wording

# Statistics of fewer opening rows than this are seeds of a recursion, not a calibration.
SHORTEST_CALIBRATION = 100
SAME_BAR = {
    "product": "The position is known only after the start of the return that it multiplies",
    "branch": "The return is booked under a test that is known only after the return has begun",
    "fill": "The trade is filled at a price from before the moment that its condition is known",
    "order": "The order is filled before the prices that decide it are known",
}


def is_ahead(read: Read, start: Lin, phase: int, rows: Rows | None) -> bool | None:
    """Whether the read comes after `start`, on some row. None if that cannot be told."""
    gap = read.at - start
    if gap.weight("t") > 0:
        return None
    if gap.has("t"):
        return _is_ahead_of_rows(read, gap, rows or Rows())
    if gap.has("@"):
        own, theirs = read.at.cursors(), start.cursors()
        if own and not own & theirs:
            return None
        if not own and (read.cause is None or not read.at.has("ND")):
            return None
        if theirs - own and (own - theirs or not gap.without("@").terms):
            return None
        gap = gap.without("@")
    side = gap.sign()
    if side is None:
        return None
    return side > 0 or (side == 0 and read.phase > phase)


def _is_ahead_of_rows(read: Read, gap: Lin, rows: Rows) -> bool | None:
    """One figure, against the return of each row. The first row is the worst."""
    first = gap.replace("t", rows.lo)
    if read.cause is None:
        return None
    if first.has("@"):
        if read.at.has("@"):
            return None
        first = first.without("@")
    if read.at.is_local and not read.at.exceeds(SHORTEST_CALIBRATION - 2):
        return False
    side = (first - 1).sign()  # One shared bar at a boundary is not a leak worth the name.
    if side is None:
        return True if read.at == rows.hi - 1 and not rows.length.is_local else None
    return side > 0


def _is_profit(bet: Bet, read: Read) -> bool:
    """Whether this product or price really was a position or a fill, going by what became of it."""
    hindsight = (
        read.cause is not None
        and bool(bet.totals)
        and (read.per_row or read.rule in ("LA11", "LA14") or read.tag in ("today", "survives"))
    )
    if bet.cancelled or (bet.orphan and not bet.hinted and not hindsight):
        return False
    if bet.orphan and bet.role == "fill" and bet.sources and BAR not in bet.sources:
        return False  # Any unknown field could be a price, and most are not.
    if bet.role in ("fill", "branch"):
        return bool(bet.totals) or (bet.orphan and bet.role == "fill" and not bet.consumed and read.cause is not None)
    if bet.stance:
        return bool(bet.totals) or not bet.consumed
    if bet.decided or (bet.consumed and not bet.totals):
        return False
    return bool(bet.totals) or bet.hinted or (read.cause is not None and read.per_row and not bet.orphan)


def _is_certain(bet: Bet, read: Read) -> bool:
    """A column that the code did not compute may have been lagged before it arrived."""
    if read.cause is not None or read.source in (BAR, VOLUME):
        return True
    return any(
        source
        and (source == read.source or read.source.startswith(source + ".") or source.startswith(read.source + "."))
        for source in bet.sources
    )


def _either_way(bet: Bet, read: Read) -> bool:
    """The same return is booked whichever way the test goes, so the test decides nothing."""
    guards = [guard for guard in bet.guards if read in guard.reads]
    return bool(guards) and all(len(guard.booked) == 2 and len(set(guard.booked.values())) == 1 for guard in guards)


def judge(run: Run) -> list[Leak]:
    found: list[tuple[Bet, Read]] = []
    for bet in run.bets:
        for read in bet.reads:
            if read.cause is not None and read.rule == UNFOLLOWED:
                if bet.role != "split" and not bet.orphan and (bet.totals or bet.stance):
                    run.unfollowed[read.cause.site] = read.cause.text
                continue
            if read.tag == "final" or (read.tag == "untimed" and bet.orphan and bet.role != "forecast"):
                continue
            verdicts = [_is_ahead_of(bet, read, rows) for rows in _rows_counted(bet, read)]
            if False in verdicts and read.cause is not None and not read.per_row:
                run.cleared.add((read.cause.site, read.at))
            if all(verdicts) and _is_profit(bet, read) and _is_certain(bet, read) and not _either_way(bet, read):
                found.append((bet, read))
    has_main = any(bet.role == "product" and not bet.minor and bet.totals for bet in run.bets)
    leaks = []
    for bet, read in found:
        cause = read.cause
        # In-sample figures beside out-of-sample ones are a comparison, not a leak.
        if (bet.minor and has_main) or (
            cause is not None and read.tag != "wrap" and (cause.site, read.at) in run.cleared
        ):
            continue
        if cause is None:
            if not any(other is bet and each.cause and each.per_row and each.at == read.at for other, each in found):
                leaks.append(Leak("LA07", "high", bet.site, SAME_BAR[bet.role], read, bet.site, bet.factor))
        else:
            blamed = parting(read, bet.outcome) if cause.rule == "LA01" else None
            leaks.append(Leak(cause.rule, _severity(bet, read), blamed or cause.site, "", read, bet.site))
    return leaks + _unchecked_choices(run)


def _is_ahead_of(bet: Bet, read: Read, rows: Rows | None) -> bool | None:
    if read.tag == "wrap":  # Only the first row is touched, so it is enough to leave that out of the total.
        return rows is None or bet.rows is None or (rows.lo, rows.base) == (bet.rows.lo, bet.rows.base)
    if bet.exact and rows is not None and rows.lo.has("@") and read.at.has("@"):
        return is_ahead(read, bet.start.replace("t", rows.lo), bet.phase, None)
    return is_ahead(read, bet.start, bet.phase, rows)


def _rows_counted(bet: Bet, read: Read) -> list[Rows | None]:
    if bet.rows is not None and bet.rows.lo.has("@"):  # A block may lose its first row before it is counted.
        return [rows for rows in bet.totals if rows is not None and rows.lo.has("@")] or [bet.rows]
    if read.per_row or bet.rows is None:
        return [bet.rows]
    return [rows for rows in bet.totals if rows is not None and not rows.floating and not rows.lo.has("@")] or [
        bet.rows
    ]


def _severity(bet: Bet, read: Read) -> str:
    assert read.cause is not None
    if (read.cause.weak and (bet.orphan or bet.role == "split")) or (
        bet.orphan and read.tag == "presence" and not bet.stance
    ):
        return "possible"
    if bet.role == "forecast" and bet.rows is not None and 0 < bet.rows.hi.weight("N") < 1:
        return "possible"  # Validation inside the training rows: the test is still to come.
    if read.tag == "gap" and not read.per_row and not read.at.has("@"):
        return "medium" if bet.role == "product" else "possible"
    return "medium" if read.cause.weak or bet.role == "split" or bet.minor else "high"


def _unchecked_choices(run: Run) -> list[Leak]:
    """The best of a sweep over rows that run to the end of the sample leaves nothing to check it on."""
    leaks = []
    for choice in run.choices:
        if (choice.cause.site, choice.read.at) in run.cleared:
            continue
        later = [
            bet
            for bet in run.bets[choice.bets_before :]
            if bet.role in ("product", "order") and bet.site not in run.sweeps
        ]
        severity = "possible" if later or choice.orphan else "medium"
        if choice.cause.rule == "LA14":  # The last rows may be a validation set, with the test still to come.
            tested = wording.is_test(wording.names_in(choice.cause.site.node))
            severity = "medium" if tested or severity == "medium" else "possible"
        leaks.append(Leak(choice.cause.rule, severity, choice.cause.site, "", choice.read, choice.cause.site))
    return leaks

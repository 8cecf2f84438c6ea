"""A finding needs a chain that is known at every step. This names the step that was a guess, if one was.

So that it loses no flow, the interpreter takes any unknown column for a price, any draw for a return and any counter
for a bar, and joins branches that may never run together. What rests on such a reading is asked about, unless the code
bears the reading out: by what it does with the value, or by a chain so short that there is no room to have misread it.
"""

from __future__ import annotations

import ast

from holdwater.servers.code.analyser.domain import wording
from holdwater.servers.code.analyser.domain.columns import is_an_adjustment
from holdwater.servers.code.analyser.domain.hazards import Hazard, Severity, Tag
from holdwater.servers.code.analyser.domain.kinds import Decision, Use
from holdwater.servers.code.analyser.domain.timing import (
    BAR,
    DRAWS,
    MATRIX_OF_DRAWS,
    WITHIN,
    Cause,
    Mark,
    Read,
    Reads,
    Site,
    lines_of,
)
from holdwater.servers.code.analyser.sinks.leak import Guess

PLAIN_CHAIN, SHORT_CHAIN, LONG_CHAIN = 3, 6, 9  # lines
# Operations that read later rows by their own definition, whatever the rows turn out to be.
STATED_LEADS = (Hazard.NEGATIVE_SHIFT, Hazard.TWO_SIDED, Hazard.BACKFILL, Hazard.FORWARD_JOIN)


def length_of(read: Read) -> int:
    return len({(site.file, site.line) for site in lines_of(read)})


def is_partly_unknown(reads: Reads) -> bool:
    return any(read.hazard == Hazard.UNFOLLOWED for read in reads)


def is_written_out(cause: Cause) -> bool:
    """A later index that the code itself moves forward, as against one that was worked out to be later."""
    keys = (each.slice for each in ast.walk(cause.site.node) if isinstance(each, ast.Subscript))
    return any(isinstance(part, ast.Add) for key in keys for part in ast.walk(key))


def of_cause(read: Read) -> Guess | None:
    """Whether the operation is sure to read ahead, wherever its result goes."""
    if read.per_row and read.at.in_loop:
        return Guess.ORDER_OF_EVENTS  # It is counted both from its own row and by some loop.
    if read.cause is not None and is_an_adjustment(read.source):
        return Guess.SCALE
    return {Tag.LEADING: Guess.HOLES, Tag.PART_OF_A_DAY: Guess.TIME_OF_DAY}.get(read.tag) if read.tag else None


def of_decision(decision: Decision, read: Read) -> Guess | None:
    if (read.at.is_untraced and read.tag != Tag.NO_GAP) or (decision.start.per_row and decision.start.in_loop):
        return Guess.ORDER_OF_EVENTS
    if decision.uncalled and read.tag == Tag.REVERSED:
        return Guess.ROW_ORDER
    if decision.use in (Use.FORECAST, Use.SPLIT):
        return of_cause(read) or _of_a_model(decision, read)
    if decision.use == Use.ORDER:
        if decision.uncalled and not _is_stated(read) and not _is_in_one_file(read, decision.site):
            return Guess.USE
        return Guess.TIME_AXIS if read.tag == Tag.UNTIMED else of_cause(read)
    if not _is_counted(decision, read) or _makes_the_market(decision, read):
        return Guess.IDLE
    if decision.is_in_parts and read.cause is None:
        return Guess.TIME_OF_DAY
    is_a_position = decision.is_signal or _is_stated(read) or (decision.rows is not None and _is_named(decision))
    if decision.uncalled and decision.use == Use.PRODUCT and not is_a_position:
        return Guess.PROFIT
    found = _of_one_bar(decision, read) if decision.rows is None else _of_a_column(decision, read)
    return found or of_cause(read)


def of_an_input(read: Read, fit: Site) -> Guess | None:
    if read.tag == Tag.OF_A_PERIOD and not _is_in_one_file(read, fit):
        return Guess.ORDER_OF_EVENTS  # The model may be of the periods themselves.
    if read.hazard == Hazard.SURVIVORS and read.tag is None:
        return Guess.USE  # The columns that are picked may be features, and not names.
    return of_cause(read)


def at_most(severity: Severity, decision: Decision, read: Read) -> Severity:
    """High is for what holds whoever calls the code, and whichever way its branches go."""
    is_a_profit = decision.use not in (Use.FORECAST, Use.SPLIT)
    may_be_a_window = is_a_profit and decision.uncalled and read.cause is not None and not read.at.is_current
    is_winding = read.marks & Mark.STATE and length_of(read) > LONG_CHAIN
    return Severity.MEDIUM if severity == Severity.HIGH and (may_be_a_window or is_winding) else severity


def _is_stated(read: Read) -> bool:
    cause = read.cause
    return cause is not None and (
        cause.hazard in STATED_LEADS or (cause.hazard == Hazard.LATER_INDEX and is_written_out(cause))
    )


def _is_named(decision: Decision) -> bool:
    return decision.named_as_trade or wording.speaks_of_trading(decision.use, decision.statement or decision.site.node)


def _is_in_one_file(read: Read, sink: Site) -> bool:
    return all(site.file == sink.file for site in lines_of(read))


def _is_short(decision: Decision, read: Read) -> bool:
    longest = SHORT_CHAIN if _is_in_one_file(read, decision.site) else PLAIN_CHAIN
    return length_of(read) <= longest and not is_partly_unknown(decision.reads + decision.outcome)


def _is_counted(decision: Decision, read: Read) -> bool:
    """The result is added up, or failing that is called a profit and has a position in it."""
    if decision.totals or (decision.is_signal and _is_stated(read)):
        return True
    is_a_position = decision.is_signal and decision.start.per_row
    return _is_named(decision) and (is_a_position or read.hazard == Hazard.NEGATIVE_SHIFT)


def _makes_the_market(decision: Decision, read: Read) -> bool:
    """Draws are standardised, and then become the very prices that are traded."""
    cause = read.cause
    if cause is None or cause.hazard != Hazard.STATISTIC or read.source not in (DRAWS, MATRIX_OF_DRAWS):
        return False
    return any(each.cause is not None and each.cause.site == cause.site for each in decision.outcome)


def _is_made_up(decision: Decision) -> bool:
    return BAR not in decision.sources and bool(decision.sources & {DRAWS, MATRIX_OF_DRAWS})


def _of_a_column(decision: Decision, read: Read) -> Guess | None:
    """A product may as well be a weighted mean, a covariance or a made-up price."""
    assert decision.rows is not None
    is_held = decision.is_signal and decision.start.per_row
    if _is_made_up(decision) and not is_held:
        return Guess.PROFIT
    if read.cause is None and read.marks & Mark.LEDGER:
        return Guess.PROFIT  # A price that a position is valued at may be a rate of exchange.
    is_cut = all(rows is not None and rows.lo.exceeds(decision.rows.lo + 1) for rows in decision.totals)
    if read.hazard == Hazard.BACKFILL and read.cause and read.cause.weak and decision.totals and is_cut:
        return Guess.HOLES  # The warm-up may have been all that was filled.
    if decision.is_aside and not decision.is_summed and not _is_stated(read):
        # Rows are sorted into buckets and averaged, which describes them unless it is plain that they are traded.
        return None if read.per_row and _is_short(decision, read) else Guess.STUDY
    if _is_short(decision, read) or (read.hazard in STATED_LEADS and read.at.is_current and decision.totals):
        return None
    if read.tag == Tag.PRESENCE and decision.totals and not decision.uncalled:
        return None
    if read.tag == Tag.TOTAL:
        return Guess.TIME_AXIS
    if _is_made_up(decision) and length_of(read) > LONG_CHAIN:
        return Guess.PROFIT
    if (decision.phase == WITHIN and read.cause is None) or (read.tag == Tag.LAST_ROW and not is_held):
        return Guess.PROFIT
    if decision.uncalled:
        return None if is_held and BAR in decision.sources and _is_in_one_file(read, decision.site) else Guess.PROFIT
    is_a_record = decision.is_summed and not decision.rows.lo.in_loop
    return None if is_held or is_a_record or _is_in_one_file(read, decision.site) else Guess.PROFIT


def _of_one_bar(decision: Decision, read: Read) -> Guess | None:
    """Joining a loop's branches pairs states that may never meet, such as one trade's stop and another's entry."""
    if not decision.start.is_current:
        return Guess.PROFIT
    is_priced = BAR in decision.sources or not decision.sources
    if not is_priced and (decision.use == Use.FILL or decision.uncalled or _is_made_up(decision)):
        return None if read.hazard in STATED_LEADS else Guess.PROFIT
    if read.hazard not in (None, Hazard.LATER_INDEX) and read.tag != Tag.LAST_ROW:
        return Guess.USE if is_partly_unknown(decision.reads) and length_of(read) > SHORT_CHAIN else None
    if not decision.uncalled and decision.totals and not is_partly_unknown(decision.reads):
        is_one_bars_profit = decision.use == Use.PRODUCT and decision.is_signal and read.cause is None
        if read.tag == Tag.LAST_ROW or (is_one_bars_profit and length_of(read) <= LONG_CHAIN):
            return None  # A script adds it up, and it pairs no trade's entry with another's exit.
    if _is_stated(read):
        is_plain = _is_in_one_file(read, decision.site) or length_of(read) <= SHORT_CHAIN
    elif read.hazard == Hazard.LATER_INDEX:
        is_plain = length_of(read) <= PLAIN_CHAIN and not is_partly_unknown(decision.reads)
    else:
        is_plain = _is_short(decision, read)
    return None if is_plain else Guess.ORDER_OF_EVENTS


def _of_a_model(decision: Decision, read: Read) -> Guess | None:
    if not decision.is_along_time:
        return Guess.TIME_AXIS
    if read.cause is not None and read.hazard == Hazard.TWO_SIDED and read.cause.site == decision.site:
        return Guess.USE  # The last state that is decoded has no later rows.
    rows = decision.rows
    if rows is None or rows.shuffled or rows.lo.in_loop or read.tag == Tag.NO_GAP:
        return None
    # Any slice is taken for rows that are set aside. Half of them seldom are, and a report takes slices too.
    is_doubtful = 0 < rows.lo.share <= 0.5 or (
        decision.use == Use.SPLIT and read.hazard == Hazard.STATISTIC and decision.uncalled
    )
    is_a_test = wording.is_test(wording.names_in(decision.statement or decision.site.node))
    return Guess.USE if is_doubtful and not is_a_test else None

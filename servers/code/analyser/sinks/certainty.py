"""A finding needs a chain that is known at every step. This names the step that was a guess, if one was.

So that it loses no flow, the interpreter takes any unknown column for a price, any draw for a return and any counter
for a bar, and joins branches that may never run together. What rests on such a reading is asked about, unless the code
bears the reading out: by what it does with the value, or by a chain so short that there is no room to have misread it.
"""

from __future__ import annotations

import ast

from holdwater.servers.code.analyser.domain import wording
from holdwater.servers.code.analyser.domain.columns import is_an_adjustment, is_market_source
from holdwater.servers.code.analyser.domain.facts import Fit
from holdwater.servers.code.analyser.domain.hazards import Hazard, Severity, Tag
from holdwater.servers.code.analyser.domain.kinds import Decision, Use
from holdwater.servers.code.analyser.domain.linear import PASSES, ROW
from holdwater.servers.code.analyser.domain.timing import (
    BAR,
    DRAWS,
    MATRIX_OF_DRAWS,
    VOLUME,
    WITHIN,
    Cause,
    Mark,
    Read,
    Reads,
    Rows,
    Site,
    lines_of,
)
from holdwater.servers.code.analyser.sinks import forms, statistics
from holdwater.servers.code.analyser.sinks.leak import Guess

PLAIN_CHAIN, SHORT_CHAIN, LONG_CHAIN = 3, 6, 9  # lines
WARM_UP = 60  # rows. Leaving out fewer than these sets nothing aside.
# Operations that read later rows by their own definition, whatever the rows turn out to be.
STATED_LEADS = (Hazard.NEGATIVE_SHIFT, Hazard.TWO_SIDED, Hazard.BACKFILL, Hazard.FORWARD_JOIN)
GUESSED: dict[Tag | None, Guess] = {
    Tag.LEADING: Guess.HOLES,
    Tag.PART_OF_A_DAY: Guess.TIME_OF_DAY,
    Tag.QUOTED: Guess.USE,
}


def length_of(read: Read) -> int:
    return len({(site.file, site.line) for site in lines_of(read)})


def is_partly_unknown(reads: Reads) -> bool:
    return any(read.hazard == Hazard.UNFOLLOWED for read in reads)


def is_written_out(cause: Cause) -> bool:
    """A later index that the code itself moves forward, as against one that was worked out to be later."""
    keys = (each.slice for each in ast.walk(cause.site.node) if isinstance(each, ast.Subscript))
    return any(isinstance(part, ast.Add) for key in keys for part in ast.walk(key))


def is_stated(read: Read) -> bool:
    cause = read.cause
    return cause is not None and (
        cause.hazard in STATED_LEADS or (cause.hazard == Hazard.LATER_INDEX and is_written_out(cause))
    )


def of_cause(read: Read) -> Guess | None:
    """Whether the operation is sure to read ahead, wherever its result goes."""
    cause = read.cause
    if read.per_row and read.at.in_loop:
        return Guess.ORDER_OF_EVENTS  # It is counted both from its own row and by some loop.
    if read.at.share > 1:
        return Guess.ORDER_OF_EVENTS  # There is no such row.
    if cause is None:
        return None
    if is_an_adjustment(read.source):
        return Guess.SCALE
    return GUESSED.get(cause.tag)


def of_an_input(read: Read, fit: Fit) -> Guess | None:
    """A model's inputs are a sure sink, so only the cause and the way there can be in doubt."""
    is_plain = length_of(read) <= SHORT_CHAIN and not is_partly_unknown(fit.features.reads)
    if read.hazard == Hazard.FORWARD_JOIN and _shares_its_cause(read, fit.label.reads):
        return Guess.OUTCOME
    if read.hazard not in (Hazard.FIT, Hazard.STATISTIC) and not is_plain:
        return Guess.USE  # Labels travel beside the inputs, and what mixes the two may only pick rows or columns.
    if read.hazard == Hazard.SLOW_BAR and not _is_in_one_file(read, fit.site):
        return Guess.ORDER_OF_EVENTS  # The model may be of the periods themselves.
    if read.cause is not None and read.cause.weak and read.source not in (BAR, VOLUME):
        return of_cause(read) or Guess.USE
    return of_cause(read)


def of_decision(decision: Decision, read: Read) -> Guess | None:
    if (read.at.is_untraced and read.tag != Tag.NO_GAP) or (decision.start.per_row and decision.start.in_loop):
        return Guess.ORDER_OF_EVENTS
    if decision.uncalled and read.tag == Tag.REVERSED:
        return Guess.ROW_ORDER
    if decision.use in (Use.FORECAST, Use.SPLIT):
        return of_cause(read) or _of_a_model(decision, read)
    if not _is_counted(decision, read) or _makes_the_market(decision, read):
        return Guess.IDLE
    if guess := of_cause(read) or _of_the_rows(decision, read):
        return guess
    if decision.use == Use.ORDER:
        is_known = not decision.uncalled or is_stated(read) or _is_in_one_file(read, decision.site)
        return None if is_known else Guess.USE
    if decision.rows is None:
        return _of_one_bar(decision, read)
    return _of_a_position(decision, read) or _of_a_path(decision, read)


def at_most(severity: Severity, decision: Decision, read: Read) -> Severity:
    """High is for what holds whoever calls the code, and whichever way its branches go."""
    return Severity.MEDIUM if severity == Severity.HIGH and not _is_certain(decision, read) else severity


def _is_certain(decision: Decision, read: Read) -> bool:
    is_direct = not read.marks & Mark.STATE and not is_partly_unknown(decision.reads)
    if decision.use in (Use.FORECAST, Use.SPLIT):
        return read.hazard not in (Hazard.STATISTIC, Hazard.LATER_INDEX)
    if not decision.totals and not decision.uncalled and not _is_plainly_held(decision, read):
        return False  # The whole script was followed, and never adds it up.
    if _is_made_up(decision) and not (decision.is_in_a_script or _is_meant(decision)):
        return False
    if decision.uncalled and read.cause is not None and not read.at.is_current:
        return False  # The caller may pass a past window.
    if is_stated(read):
        return is_direct or length_of(read) <= LONG_CHAIN
    if decision.rows is not None:
        return (is_direct and forms.is_held(decision)) or (
            _is_short(decision, read) and _is_in_one_file(read, decision.site)
        )
    # One bar's figures were paired by following a loop, and a price that is tested again may be only a level.
    is_a_level = decision.consumed and not decision.is_in_a_script
    return _is_short(decision, read) and not is_a_level and (read.cause is None or read.at.is_current or is_direct)


def _is_meant(decision: Decision) -> bool:
    return forms.is_meant_as_a_trade(decision) or wording.speaks_of_trading(
        decision.use, decision.statement or decision.site.node
    )


def _is_in_one_file(read: Read, sink: Site) -> bool:
    return all(site.file == sink.file for site in lines_of(read))


def _is_short(decision: Decision, read: Read) -> bool:
    longest = SHORT_CHAIN if _is_in_one_file(read, decision.site) else PLAIN_CHAIN
    return length_of(read) <= longest and not is_partly_unknown(decision.reads + decision.outcome)


def _is_plainly_held(decision: Decision, read: Read) -> bool:
    """A script may only save its returns, for another program to add up."""
    is_a_product = decision.use == Use.PRODUCT and not decision.uncalled and not _is_made_up(decision)
    is_an_indicator = read.cause is None and decision.is_one_sided
    return is_a_product and forms.is_held(decision) and length_of(read) <= LONG_CHAIN and not is_an_indicator


def _is_made_up(decision: Decision) -> bool:
    return BAR not in decision.sources and bool(decision.sources & {DRAWS, MATRIX_OF_DRAWS})


def _shares_its_cause(read: Read, outcome: Reads) -> bool:
    return any(each.cause and read.cause and each.cause.site == read.cause.site for each in outcome)


def _is_counted(decision: Decision, read: Read) -> bool:
    """The result is added up, or plainly has a position in it, or failing that is called a profit."""
    if decision.totals or (decision.is_signal and is_stated(read)) or _is_plainly_held(decision, read):
        return True
    is_a_weight = decision.uncalled and decision.rows is not None and read.cause is None and read.source == BAR
    is_a_position = forms.is_held(decision) or read.hazard == Hazard.NEGATIVE_SHIFT or is_a_weight
    return is_a_position and _is_meant(decision)


def _makes_the_market(decision: Decision, read: Read) -> bool:
    """Draws are standardised, and then become the very prices that are traded."""
    is_of_draws = read.hazard == Hazard.STATISTIC and read.source in (DRAWS, MATRIX_OF_DRAWS)
    return is_of_draws and _shares_its_cause(read, decision.outcome)


def _of_the_rows(decision: Decision, read: Read) -> Guess | None:
    """Whether what was read is known to be a later bar."""
    cause, rows = read.cause, decision.rows
    if cause is None:
        if rows is None and (read.at - decision.start).without(PASSES).exceeds(1):
            return Guess.ORDER_OF_EVENTS  # An older price, such as the entry's, is used again.
        if rows is not None and rows.lo.is_untraced and not forms.is_held(decision):
            return Guess.PROFIT
        return Guess.TIME_OF_DAY if decision.is_in_parts else None
    if cause.tag == Tag.LAST_ROW and (decision.use == Use.ORDER or (decision.use == Use.FILL and not decision.sources)):
        return Guess.ORDER_OF_EVENTS  # To an engine's strategy or a live account, the last row is the present.
    if cause.is_a_score and not _is_short(decision, read):
        return Guess.CHOICE  # The fault, if any, is where a variant is picked, and not where it is measured.
    if cause.tag == Tag.OF_A_PERIOD and rows is None and decision.consumed and not decision.is_aside:
        return Guess.TIME_OF_DAY  # Each period has become one bar or record, and its figures are levels.
    if cause.tag == Tag.PRESENCE and read.marks & Mark.STATE and length_of(read) >= PLAIN_CHAIN:
        return Guess.USE  # A count that only steers a branch is a check of the data, and picks no names.
    if (
        cause.hazard in (Hazard.STATISTIC, Hazard.FIT)
        and read.source
        and not (cause.is_along_time or is_market_source(read.source))
    ):
        return Guess.TIME_AXIS
    if cause.hazard == Hazard.LATER_INDEX and not is_written_out(cause) and rows is not None and rows.lo.is_untraced:
        return Guess.ORDER_OF_EVENTS
    if cause.hazard == Hazard.BACKFILL and cause.weak and decision.totals and rows is not None:
        is_cut = all(each is not None and each.lo.exceeds(rows.lo + 1) for each in decision.totals)
        return Guess.HOLES if is_cut else None  # The warm-up may have been all that was filled.
    return None


def _of_a_position(decision: Decision, read: Read) -> Guess | None:
    """A product of columns may as well be a weighted mean, a covariance or a made-up price."""
    is_held = forms.is_held(decision)
    is_centred = read.hazard == Hazard.STATISTIC and _shares_its_cause(read, decision.outcome)
    if is_centred and statistics.is_with_its_own_lag(decision):
        return Guess.PROFIT
    if read.cause is None and statistics.is_a_ratio_of_sides(decision):
        return Guess.STUDY
    if decision.is_aside and not decision.is_summed and not (is_stated(read) and read.per_row):
        # Rows are sorted into buckets and averaged, which describes them unless that is the script's own result.
        return None if read.per_row and decision.is_in_a_script and _is_short(decision, read) else Guess.STUDY
    if _is_made_up(decision) and not (is_held and (decision.is_in_a_script or decision.is_along_time)):
        return Guess.PROFIT
    if read.cause is None and decision.phase == WITHIN and decision.start != ROW:
        return Guess.PROFIT  # A move from one high or low to the next is an indicator's.
    if read.tag == Tag.LAST_ROW and not is_held:
        return Guess.PROFIT  # Today's holdings are set against past returns to measure their risk.
    if read.cause is None and read.marks & Mark.LEDGER:
        return Guess.PROFIT  # A price that a position is valued at may be a rate of exchange.
    if read.cause is None and not is_held and not decision.is_aside and decision.use == Use.PRODUCT:
        # With no test in the factor, only prices on both sides show it to be a size.
        is_of_prices = is_market_source(read.source) and ("." not in read.source or decision.is_in_a_script)
        if not is_of_prices or "volume" in wording.names_in(decision.site.node).lower():
            return Guess.PROFIT
    if decision.uncalled:
        is_supplied = not decision.sources & {BAR, read.source} and read.cause is not None and not read.at.is_current
        return Guess.PROFIT if is_supplied or not (is_held or _is_meant(decision)) else None
    is_a_covariance = not is_held and not decision.is_aside and read.leads and _shares_its_cause(read, decision.outcome)
    return Guess.PROFIT if is_a_covariance and not (decision.is_in_a_script or _is_meant(decision)) else None


def _of_a_path(decision: Decision, read: Read) -> Guess | None:
    """The longer a chain is, the more the two ends have to show."""
    if _is_short(decision, read) or (read.hazard in STATED_LEADS and read.at.is_current and decision.totals):
        return None
    is_held, is_near = forms.is_held(decision), _is_in_one_file(read, decision.site)
    if read.tag == Tag.PRESENCE and decision.totals and not decision.uncalled:
        return None
    if read.cause is None and (decision.is_aside or (decision.uncalled and length_of(read) > SHORT_CHAIN)):
        return Guess.STUDY if decision.is_aside else Guess.PROFIT
    if read.marks & Mark.STATE and length_of(read) > LONG_CHAIN and not (is_near or is_stated(read)):
        return Guess.ORDER_OF_EVENTS
    if read.tag == Tag.TOTAL:
        return Guess.TIME_AXIS
    if _is_made_up(decision) and length_of(read) > LONG_CHAIN:
        return Guess.PROFIT
    if decision.phase == WITHIN and read.cause is None:
        return Guess.PROFIT
    if decision.uncalled:
        is_a_position = is_held or length_of(read) <= PLAIN_CHAIN
        return None if is_a_position and is_near and BAR in decision.sources else Guess.PROFIT
    is_a_record = decision.is_summed and decision.rows is not None and not decision.rows.lo.in_loop
    return None if is_held or is_a_record or is_near else Guess.PROFIT


def _of_one_bar(decision: Decision, read: Read) -> Guess | None:
    """Joining a loop's branches pairs states that may never meet, such as one trade's stop and another's entry."""
    if not decision.start.is_current:
        return Guess.PROFIT
    if decision.uncalled and read.cause is not None and (not read.at.is_current or decision.use == Use.BRANCH):
        is_plain = decision.use == Use.BRANCH and decision.is_summed and _is_short(decision, read)
        if not is_plain or read.hazard == Hazard.LATER_INDEX:  # A loop over later bars may work out how a trade ended.
            return Guess.USE
    if decision.consumed and (decision.uncalled or (read.cause is None and decision.use != Use.FILL)):
        return Guess.PROFIT  # What is tested again may be a level or an indicator.
    if decision.consumed and read.cause is None and decision.phase == WITHIN and not decision.is_summed:
        return Guess.PROFIT  # A high or a low is kept as a level.
    is_open = decision.uncalled or (read.cause is None and not decision.is_in_a_script and not _is_meant(decision))
    is_a_position = decision.is_signal or (is_stated(read) and _is_short(decision, read))
    if is_open and decision.use == Use.PRODUCT and not is_a_position:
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
    if is_stated(read):
        is_plain = _is_in_one_file(read, decision.site) or length_of(read) <= SHORT_CHAIN
    elif read.hazard == Hazard.LATER_INDEX:
        is_plain = length_of(read) <= PLAIN_CHAIN and not is_partly_unknown(decision.reads)
    else:
        is_plain = _is_short(decision, read)
    return None if is_plain else Guess.ORDER_OF_EVENTS


def _is_of_another_table(decision: Decision, rows: Rows, read: Read) -> bool:
    """The fit was on a table from outside, whose dates are not known, and the forecast's inputs are not from it."""
    cause = read.cause
    is_foreign = cause is not None and cause.hazard == Hazard.FIT and cause.origin not in ("", rows.origin)
    return is_foreign and read.source not in decision.sources


def _of_a_model(decision: Decision, read: Read) -> Guess | None:
    if not decision.is_along_time:
        return Guess.TIME_AXIS
    if read.cause is not None and read.hazard == Hazard.TWO_SIDED and read.cause.site == decision.site:
        return Guess.USE  # The last state that is decoded has no later rows.
    if read.hazard == Hazard.LATER_INDEX and not is_stated(read):
        return Guess.USE
    rows = decision.rows
    if rows is None or rows.shuffled or read.tag == Tag.NO_GAP:
        return None
    if decision.use == Use.FORECAST and _is_of_another_table(decision, rows, read):
        return Guess.USE
    # Any slice is taken for rows that are set aside. Half of them seldom are, and a report takes slices too.
    is_half = 0 < rows.lo.share <= 0.5 and not rows.lo.in_loop
    if (
        decision.use == Use.SPLIT
        and not rows.lo.terms
        and rows.lo.exceeds(0)
        and rows.reaches_end
        and rows.lo.const < WARM_UP
    ):
        return Guess.USE
    is_made_up = read.source in (DRAWS, MATRIX_OF_DRAWS)
    is_a_slice = decision.use == Use.SPLIT and (is_made_up or (read.hazard == Hazard.STATISTIC and decision.uncalled))
    is_doubtful = is_half or is_a_slice
    is_a_test = wording.is_test(wording.names_in(decision.statement or decision.site.node))
    return Guess.USE if is_doubtful and not is_a_test else None

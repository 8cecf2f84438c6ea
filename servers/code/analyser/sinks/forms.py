"""What shows a decision to be a trade, in code that nothing calls: how it is computed, or failing that its names."""

from __future__ import annotations

from holdwater.servers.code.analyser.domain.hazards import Tag
from holdwater.servers.code.analyser.domain.kinds import Decision, Use
from holdwater.servers.code.analyser.domain.timing import BAR, OPEN, VOLUME, WITHIN, Read
from holdwater.servers.code.analyser.domain.wording import names_in


def is_held(decision: Decision) -> bool:
    """Each row's factor came through a test, sign, rank or forecast."""
    return decision.is_signal and decision.start.per_row


def is_meant_as_a_trade(decision: Decision) -> bool:
    return decision.named_as_trade or (decision.uncalled and _has_the_form_of_a_trade(decision))


def may_be_a_trade(decision: Decision) -> bool:
    """A side times one bar's return, which is left to the caller. A feature can be made in the same way."""
    if "abs" in names_in(decision.site.node).split():
        return False  # Returns are told apart by their size, as jumps and outliers are.
    return decision.uncalled and not decision.consumed and _is_a_side_times_a_return(decision)


def is_only_measured(decision: Decision) -> bool:
    """A script's side times a return that goes into a test or a window, as for a hit rate, and decides nothing."""
    return not decision.uncalled and decision.consumed and not decision.decided and _is_a_side_times_a_return(decision)


def _is_a_side_times_a_return(decision: Decision) -> bool:
    if decision.cancelled or decision.is_one_sided or decision.phase == WITHIN:
        return False
    return decision.use == Use.PRODUCT and is_held(decision)


def _has_the_form_of_a_trade(decision: Decision) -> bool:
    """An indicator goes on to be smoothed or tested, and a profit to be added up."""
    is_added_up = bool(decision.totals)
    if decision.phase == WITHIN or decision.is_one_sided or (decision.consumed and not decision.is_summed):
        return False
    if all(read.source == VOLUME for read in decision.reads):
        return False  # a volume index
    if decision.rows is None:  # one bar of a loop
        is_priced = BAR in decision.sources or decision.use == Use.BRANCH
        is_booked = decision.use != Use.FILL or decision.phase == OPEN
        return is_priced and is_booked and decision.is_summed and decision.start.is_current
    if decision.use != Use.PRODUCT or not decision.start.per_row:
        return False
    if decision.is_signal:
        return is_added_up  # or handed back, which `libraries.results` notes
    is_picked = decision.is_aside and bool(decision.rows.picked)
    return is_added_up if is_picked else decision.is_summed and decision.is_sized


def along_time(decision: Decision, read: Read) -> Read:
    """An argument that returns are taken from runs along time, and so does a statistic of it."""
    if read.cause is None or read.tag != Tag.UNTIMED or read.source not in decision.sources:
        return read
    if not is_held(decision) and not decision.is_summed:
        return read
    return read._replace(cause=read.cause._replace(weak=False, tag=None, is_along_time=True))

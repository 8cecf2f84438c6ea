"""What was not followed, and could have been a finding if it had been."""

from __future__ import annotations

from collections.abc import Iterator

from holdwater.servers.code.analyser.domain.facts import Facts
from holdwater.servers.code.analyser.domain.hazards import Hazard, Tag
from holdwater.servers.code.analyser.domain.kinds import Decision, Use
from holdwater.servers.code.analyser.domain.linear import DATE
from holdwater.servers.code.analyser.domain.project import Source
from holdwater.servers.code.analyser.domain.timing import BAR, Read, Reads, Site
from holdwater.servers.code.analyser.operations.learning import is_market_data
from holdwater.servers.code.analyser.sinks.earnings import is_ahead
from holdwater.servers.code.analyser.sinks.forms import is_only_measured
from holdwater.servers.code.analyser.sinks.outputs import would_be_judged
from holdwater.shared.i18n import say

UNORDERED = say("one range of rows is cut at a date and the other at a fraction, so they may overlap")
PAYOFF = say(
    "a position is multiplied by a figure that is no plain return, and added up. If that is the profit, "
    "the position is not known before the bar that it earns"
)
UNSUMMED = say(
    "a position is multiplied by a return that began before it was known, and only measured. If that is the profit, "
    "the position must be lagged"
)


def gaps_in(facts: Facts, source: Source) -> dict[Site, str]:
    reads = [read for each in facts.decisions if _is_traded(each) for read in _marks(each.reads)]
    for each in filter(_is_traded, facts.decisions):
        reads += (r for r in each.reads if r.tag == Tag.LAG and is_ahead(r, each.start, each.phase, each.rows))
    for output in facts.outputs:
        reads += (read for read in _marks(output.data.reads) if would_be_judged(output, read, source))
    for fit in facts.fits:
        if is_market_data(source, fit.features):
            reads += (read for read in _marks(fit.features.reads) if read.tag != Tag.ELSEWHERE)
    found = facts.unfollowed | {read.cause.site: read.cause.text for read in reads if read.cause}
    found |= dict.fromkeys((site for each in facts.decisions for site in _unordered(each)), UNORDERED)
    if not any(each.totals and each.use in (Use.PRODUCT, Use.BRANCH, Use.FILL, Use.ORDER) for each in facts.decisions):
        # With no profit in sight, whatever was given the positions is the engine, and what they multiply is the return.
        early = {each.site: PAYOFF for each in facts.payoffs if each.totals and _is_early(each)}
        early |= {each.site: UNSUMMED for each in facts.decisions if is_only_measured(each) and _is_early(each)}
        return facts.handed_out | early | found
    return found


def _is_early(product: Decision) -> bool:
    reads = (read for read in product.reads if read.cause or read.source == BAR)
    return any(is_ahead(read, product.start, product.phase, product.rows) for read in reads)


def _unordered(decision: Decision) -> Iterator[Site]:
    """Fits that end on a date and are used from a fraction of the rows on, or the other way round."""
    starts = [rows.lo for rows in decision.totals if rows is not None and rows.lo.is_place]
    for read in decision.reads if starts else ():
        if read.cause and not read.cause.weak and not read.per_row and not read.at.in_loop:
            pairs = [pair for start in starts for pair in ((read.at, start), (start, read.at))]
            if any(date.weight(DATE) and 0 < fraction.share < 1 for date, fraction in pairs):
                yield read.cause.site


def _marks(reads: Reads) -> list[Read]:
    return [
        read
        for read in reads
        if read.cause and read.hazard == Hazard.UNFOLLOWED and read.tag not in (Tag.ADDED, Tag.LAG)
    ]


def _is_traded(decision: Decision) -> bool:
    if decision.use == Use.SPLIT:
        return False
    if decision.uncalled:
        is_position = decision.is_signal or (decision.use == Use.PRODUCT and decision.rows is not None)
        return is_position and bool(decision.totals or decision.named_as_trade)
    return bool(decision.totals) or decision.is_signal

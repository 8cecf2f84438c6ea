"""What was not followed, and could have been a finding if it had been."""

from __future__ import annotations

from holdwater.servers.code.analyser.domain.facts import Facts
from holdwater.servers.code.analyser.domain.hazards import Hazard, Tag
from holdwater.servers.code.analyser.domain.kinds import Decision, Use
from holdwater.servers.code.analyser.domain.project import Source
from holdwater.servers.code.analyser.domain.timing import Read, Reads, Site
from holdwater.servers.code.analyser.operations.learning import is_market_data
from holdwater.servers.code.analyser.sinks.outputs import would_be_judged


def gaps_in(facts: Facts, source: Source) -> dict[Site, str]:
    reads = [read for each in facts.decisions if _is_traded(each) for read in _marks(each.reads)]
    for output in facts.outputs:
        reads += (read for read in _marks(output.data.reads) if would_be_judged(output, read, source))
    for fit in facts.fits:
        if is_market_data(source, fit.features):
            reads += (read for read in _marks(fit.features.reads) if read.tag != Tag.ELSEWHERE)
    found = facts.unfollowed | {read.cause.site: read.cause.text for read in reads if read.cause}
    if not any(each.totals and each.use in (Use.PRODUCT, Use.BRANCH, Use.FILL, Use.ORDER) for each in facts.decisions):
        return facts.handed_out | found  # With no profit in sight, whatever was given the positions is the engine.
    return found


def _marks(reads: Reads) -> list[Read]:
    return [read for read in reads if read.cause and read.hazard == Hazard.UNFOLLOWED and read.tag != Tag.ADDED]


def _is_traded(decision: Decision) -> bool:
    if decision.use == Use.SPLIT:
        return False
    if decision.uncalled:
        is_position = decision.is_signal or (decision.use == Use.PRODUCT and decision.rows is not None)
        return is_position and bool(decision.totals or decision.named_as_trade)
    return bool(decision.totals) or decision.is_signal

"""The best of a sweep over rows that run to the end of the sample leaves nothing to check it on."""

from __future__ import annotations

from collections.abc import Iterator

from holdwater.servers.code.analyser.domain import wording
from holdwater.servers.code.analyser.domain.facts import Facts
from holdwater.servers.code.analyser.domain.hazards import Hazard, Severity
from holdwater.servers.code.analyser.domain.kinds import Use
from holdwater.servers.code.analyser.sinks.earnings import Earnings
from holdwater.servers.code.analyser.sinks.leak import Leak


def unchecked(facts: Facts, earnings: Earnings, hazard: Hazard) -> Iterator[Leak]:
    for choice in facts.choices:
        site = choice.cause.site
        if choice.cause.hazard != hazard or (site, choice.read.at) in earnings.cleared:
            continue
        later = facts.decisions[choice.decisions_before :]
        traded_after = any(each.use in (Use.PRODUCT, Use.ORDER) and each.site not in facts.sweeps for each in later)
        # The last rows may be a validation set, with the test still to come.
        on_test = hazard == Hazard.TUNING and wording.is_test(wording.names_in(site.node))
        is_open = (traded_after or choice.uncalled) and not on_test
        yield Leak(hazard, Severity.POSSIBLE if is_open else Severity.MEDIUM, site, "", choice.read, site)

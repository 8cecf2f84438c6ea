"""Which helpers of other files a script has the last word on."""

from __future__ import annotations

from collections import defaultdict

from holdwater.servers.code.analyser.domain.facts import Facts
from holdwater.servers.code.analyser.domain.timing import Site


def lost_sight_of(facts: Facts, path: str) -> set[Site]:
    """Those of which nothing was followed to a use. That the script made some other profit says nothing of them."""
    helpers = [each for each in facts.traded_through if each.file != path]
    used = _steps_to_a_use(facts) if helpers else {}
    return {each for each in helpers if not any(map(each.holds, used.get(each.file, ())))}


def _steps_to_a_use(facts: Facts) -> dict[str, list[Site]]:
    """By file, the steps that made a decision, a return, a model's data, a label or a chart."""
    reads = [read for each in facts.decisions for read in (*each.reads, *each.outcome)]
    reads += (read for fit in facts.fits for read in (*fit.features.reads, *fit.label.reads))
    sites = {each.site for each in facts.decisions} | {fit.site for fit in facts.fits} | facts.excused | facts.in_order
    walked = set()
    for read in reads:
        step = read.trail
        while step is not None and id(step) not in walked:
            walked.add(id(step))
            sites.add(step.site)
            step = step.before
    by_file = defaultdict(list)
    for site in sites:
        by_file[site.file].append(site)
    return by_file

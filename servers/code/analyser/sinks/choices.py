"""The best of a sweep over rows that run to the end of the sample leaves nothing to check it on."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator

from holdwater.servers.code.analyser.domain import wording
from holdwater.servers.code.analyser.domain.facts import Choice, Facts
from holdwater.servers.code.analyser.domain.hazards import Hazard, Severity
from holdwater.servers.code.analyser.domain.kinds import Decision, Use
from holdwater.servers.code.analyser.domain.project import Project
from holdwater.servers.code.analyser.domain.timing import BAR, Site
from holdwater.servers.code.analyser.sinks.earnings import Earnings
from holdwater.servers.code.analyser.sinks.leak import Guess, Leak

_LEAST = re.compile(r"\b(min|idxmin|argmin|nsmallest)\(|<=? \w*(min|worst)")
_WORST = re.compile(r"worst|weakest|poorest")
_BY_A_GAIN = re.compile(r"sharpe|sortino|calmar|cagr")


def unchecked(facts: Facts, earnings: Earnings, hazard: Hazard, project: Project) -> Iterator[Leak]:
    reported = set[int]()
    for choice in facts.choices:
        site = choice.cause.site
        if choice.cause.hazard != hazard or (site, choice.read.at) in earnings.cleared:
            continue
        later = facts.decisions[choice.decisions_before :]
        traded_after = any(each.use in (Use.PRODUCT, Use.ORDER) and each.site not in facts.sweeps for each in later)
        # The last rows may be a validation set, with the test still to come.
        on_test = hazard == Hazard.TUNING and wording.is_test(wording.names_in(site.node))
        is_open = (traded_after or choice.uncalled) and not on_test
        is_in_doubt = _is_in_doubt(choice, facts) or _is_the_worst(site, project)
        guess = Guess.CHOICE if is_in_doubt and not on_test else None
        if guess is None and not is_open:
            if choice.decisions_before in reported:
                continue  # Nothing was traded since the last pick, so these are the same results.
            reported.add(choice.decisions_before)
        yield Leak(hazard, Severity.POSSIBLE if is_open else Severity.MEDIUM, site, "", choice.read, site, guess=guess)


def _is_in_doubt(choice: Choice, facts: Facts) -> bool:
    cause = choice.cause
    is_earlier = "train" in cause.origin.lower() or wording.is_validation(wording.names_in(cause.site.node))
    # Settings are chosen by errors and likelihoods too, in fits that are no backtest.
    is_tested = choice.read.source == BAR or any(map(_is_a_trade, facts.decisions[: choice.decisions_before]))
    is_tested |= cause.hazard == Hazard.TUNING and bool(facts.forecasts)
    return is_earlier or not is_tested or _is_a_range(choice, facts)


def _is_the_worst(site: Site, project: Project) -> bool:
    """The least of a gain is taken, as in a stress test. The least of a loss or of a negated gain is the best."""
    words = ast.unparse(site.node).lower()
    line = project.source(site.file).lines()[site.line - 1].lower()
    if not _LEAST.search(words) or re.search(r"-|neg|max|best|rank", words) or "best" in line:
        return False
    return bool(_WORST.search(line) or _BY_A_GAIN.search(words))


def _is_a_trade(decision: Decision) -> bool:
    return (
        bool(decision.totals)
        and (decision.is_signal or decision.is_aside or decision.use == Use.FILL)
        and decision.use != Use.SPLIT
    )


def _is_a_range(choice: Choice, facts: Facts) -> bool:
    """The worst is taken beside the best, as in a table that shows how little a setting matters."""
    nodes = (each.cause.site.node for each in facts.choices if each.cause.site.file == choice.cause.site.file)
    own = ast.unparse(choice.cause.site.node)
    mirrored = re.sub("max|min", lambda found: "min" if found[0] == "max" else "max", own, count=1)
    return mirrored != own and any(ast.unparse(node) == mirrored for node in nodes)

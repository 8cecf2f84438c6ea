"""Setting the outline's signs against what the interpreter saw, which has the last word where it saw anything."""

from __future__ import annotations

from dataclasses import dataclass, field

from holdwater.servers.code.analyser.domain.facts import Facts
from holdwater.servers.code.analyser.domain.hazards import Hazard, Severity, Weight
from holdwater.servers.code.analyser.domain.kinds import Decision, Use
from holdwater.servers.code.analyser.domain.timing import BAR, Site
from holdwater.servers.code.analyser.outline.crossings import Crossing
from holdwater.servers.code.analyser.outline.signs import Sign
from holdwater.servers.code.analyser.sinks.leak import Guess, Leak, Question
from holdwater.shared.i18n import say

SAME_LEAK_LINES = 4
# A sure sign shows that there is a use, or a gap to fill. A doubt about what the rows are holds against it too.
_ANSWERED_BY_A_SIGN = (Guess.IDLE, Guess.USE, Guess.PROFIT, Guess.HOLES)


@dataclass
class Weighed:
    leaks: list[Leak] = field(default_factory=list)
    questions: list[Question] = field(default_factory=list)


def weigh(signs: list[Sign], facts: Facts, proven: list[Leak]) -> Weighed:
    found = Weighed()
    if not signs:
        return found
    innocent = {_line(site) for site in (*facts.excused, *(site for site, _ in facts.cleared))}
    in_order = {_line(site) for site in facts.in_order}  # which says nothing of how far their labels reach
    reads = [read for decision in facts.decisions if not decision.uncalled for read in decision.reads]
    judged = {_line(read.cause.site) for read in reads if read.cause and read.hazard != Hazard.UNFOLLOWED}
    dated = {_line(read.cause.site) for read in reads if read.cause and read.hazard == Hazard.UNPUBLISHED}
    dated.update(map(_line, facts.excused))
    products = {_line(each.site) for each in facts.decisions if each.use == Use.PRODUCT and _is_traced(each)}
    # LA15 may yet drop a leak that rests on a guess, so its place stays free.
    settled = (leak for leak in proven if leak.severity.blocks and leak.guess not in _ANSWERED_BY_A_SIGN)
    taken = [leak.site for leak in settled if leak.hazard != Hazard.UNPUBLISHED]
    for sign in sorted(signs, key=lambda each: (-each.weight, each.site.line)):
        concern, site = sign.concern, sign.site
        seen = judged if concern.hazard != Hazard.SAME_BAR else products if sign.use is None else ()
        is_in_order = _line(site) in in_order and concern.hazard != Hazard.SPLIT
        if concern.hazard == Hazard.UNPUBLISHED:  # That a line reads no later row says nothing of what was public.
            if _line(site) in dated:
                continue
        elif _line(site) in innocent or _line(site) in seen or is_in_order:
            continue
        # A script that was followed to its profit has shown what a value is used for, but not what a provider does.
        is_seen = concern.hazard != Hazard.UNPUBLISHED and not concern.is_beyond_the_flow
        is_settled = is_seen and sign.routine in facts.traded_through
        # A fault of a whole function, such as a date that it ignores, is one finding.
        is_a_repeat = sign.use == sign.routine and any(each.sink == sign.use for each in found.leaks)
        if sign.weight < Weight.SURE or (is_settled and not facts.unfollowed) or is_a_repeat:
            words = say("{cause}. {question}", cause=concern.claim, question=concern.establish)
            found.questions.append(Question(concern.hazard, sign.weight, site, words, concern.look_at))
        elif not any(each.file == site.file and abs(each.line - site.line) <= SAME_LEAK_LINES for each in taken):
            root = sign.routine if sign.use is None else None
            found.leaks.append(Leak(concern.hazard, Severity.MEDIUM, site, concern.claim, None, sign.use, root=root))
            taken.append(site)
    return found


def left_open(crossings: list[Crossing], facts: Facts) -> list[Crossing]:
    """Those that the interpreter did not follow to their use."""
    settled = set() if facts.unfollowed else facts.traded_through
    return [each for each in crossings if each.routine not in settled]


def _line(site: Site) -> tuple[str, int]:
    return site.file, site.line


def _is_traced(decision: Decision) -> bool:
    """All of the position was followed back to prices, so its timing is known."""
    is_whole = all(read.hazard != Hazard.UNFOLLOWED for read in decision.reads)
    return is_whole and any(read.source == BAR for read in decision.reads)

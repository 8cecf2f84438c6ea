"""What would be a finding, but for a step that is a guess, is put as a question about that step."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from holdwater.servers.code.analyser.domain.hazards import Weight
from holdwater.servers.code.analyser.domain.timing import Site
from holdwater.servers.code.analyser.sinks.leak import Guess, Leak, Question
from holdwater.shared.i18n import say

READERS = say("the code that reads the result")
# How often a leak lies behind the guess, what to establish, and where.
ASKED = {
    Guess.PROFIT: (Weight.SLIGHT, say("Is this a position and the return that it earns, or a trade's price?"), READERS),
    Guess.STUDY: (
        Weight.SLIGHT,
        say("Do the rows that are picked stand for trades, or are they only described?"),
        READERS,
    ),
    Guess.ORDER_OF_EVENTS: (
        Weight.FAIR,
        say("Which bar is each value from, and is the decision made before the price that it gets?"),
        say("the loop that steps through the bars"),
    ),
    Guess.TIME_AXIS: (Weight.FAIR, say("Do these rows run along time?"), say("what the callers pass")),
    Guess.ROW_ORDER: (Weight.FAIR, say("Do the rows arrive oldest first?"), say("what the callers pass")),
    Guess.OUTCOME: (
        Weight.FAIR,
        say("Is this later value only a label or an outcome, or does it reach a signal, a filter or a model's inputs?"),
        READERS,
    ),
    Guess.USE: (Weight.FAIR, say("Is the result used to decide on any row but the last?"), READERS),
    Guess.HOLES: (
        Weight.FAIR,
        say("Are the first rows empty here, and are they traded, trained or scored on?"),
        say("the gaps in the data, and the code that reads the result"),
    ),
    Guess.TIME_OF_DAY: (
        Weight.FAIR,
        say("Does the part of the day that decides end before the part that is traded begins?"),
        say("the times of day that are kept"),
    ),
    Guess.SCALE: (
        Weight.SLIGHT,
        say("Are adjusted prices used only in ratios and against each other, and never against a fixed level?"),
        READERS,
    ),
    Guess.CHOICE: (
        Weight.FAIR,
        say("Is the best of these reported as the result, on the rows that chose it?"),
        say("where the result is reported"),
    ),
}


JOINED = say("the branches of a loop were joined, so it is not known whether this decision comes before its price")


def lost_in_a_join(leaks: Iterable[Leak]) -> dict[Site, str]:
    """The other guesses turn on the callers or the data. This one is the interpreter giving up, which cannot pass."""
    return {leak.site: JOINED for leak in leaks if leak.guess == Guess.ORDER_OF_EVENTS and leak.severity.blocks}


def questions(leaks: Iterable[Leak]) -> Iterator[Question]:
    asked = set()
    for leak in leaks:
        if leak.guess in ASKED and leak.severity.blocks and leak.site not in asked:
            asked.add(leak.site)
            weight, establish, look_at = ASKED[leak.guess]
            claim = leak.message or (leak.read.cause.text if leak.read and leak.read.cause else "")
            words = say("{cause}. {question}", cause=claim, question=establish)
            yield Question(leak.hazard, weight, leak.site, words, look_at)

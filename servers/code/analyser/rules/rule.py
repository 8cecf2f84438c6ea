"""What a rule is made of."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

from holdwater.servers.code.analyser.domain.hazards import Hazard
from holdwater.servers.code.analyser.rules.editing.edit import Edit
from holdwater.servers.code.analyser.rules.editing.fault import Fault
from holdwater.servers.code.analyser.sinks import guesses
from holdwater.servers.code.analyser.sinks.case import Case
from holdwater.servers.code.analyser.sinks.leak import Leak, Question
from holdwater.shared.i18n import say


@dataclass(frozen=True)
class Rule:
    id: Hazard
    title: str
    explanation: str
    repair: str
    check: Callable[[Case], Iterable[Leak]]
    references: tuple[str, ...] = ()
    # What to establish, and where to look, when the hazard reaches a value whose use was not seen.
    in_doubt: tuple[str, str] | None = None
    ask: Callable[[Case], Iterable[Question]] = lambda case: ()
    edits: Callable[[Fault], Iterable[Edit]] = lambda fault: ()

    def questions(self, case: Case) -> Iterator[Question]:
        yield from self.ask(case)
        yield from case.questions(self.id)
        yield from guesses.questions(self.check(case))
        if self.in_doubt:
            establish, look_at = self.in_doubt
            for cause, weight in case.doubts(self.id):
                asked = say("{cause}. {question}", cause=cause.text, question=establish)
                yield Question(self.id, weight, cause.site, asked, look_at)

"""When the plan was sealed and amended, and where each touch of the holdout falls against that."""

from array import array
from bisect import insort
from dataclasses import dataclass, field
from typing import Literal

import numpy as np
from pydantic import Field

from holdwater.servers.time.trace.steps import Moment, Place
from holdwater.shared.schemas.prose import Prose

MOST_TOUCHES_LISTED = 20
MOST_SCORES = 100_000

# How a call matched the seal. `write`: it writes that file. `change`: it may alter it (cp, inline code, a tool).
# `record`: it commits, tags or passes it along. `use`: it also opens the holdout. `content`: only written text matches.
SealKind = Literal["write", "change", "record", "use", "content"]
Phase = Literal["before_seal", "between", "after_seal", "no_seal"]


class Call(Place):
    call: str


class Touch(Call):
    phase: Phase = "no_seal"
    certain: bool = Field(description="False where the call does not name the holdout, but may have opened it.")
    why: Prose
    returned: str | None = Field(None, description="The start of its output. Null if none was logged.")
    failed: bool = False


@dataclass(frozen=True, order=True)
class Mark:
    moment: Moment
    call: Call = field(compare=False)


class _Moments:
    def __init__(self) -> None:
        self.times, self.orders = array("d"), array("q")

    def before(self, moment: Moment) -> int:
        times, orders = np.frombuffer(self.times), np.frombuffer(self.orders, dtype=np.int64)
        return int(((times < moment.time) | ((times == moment.time) & (orders < moment.order))).sum())


class Ledger:
    def __init__(self) -> None:
        self._first: dict[SealKind, Mark] = {}
        self._last: dict[SealKind, Mark] = {}
        self._moments = {True: _Moments(), False: _Moments()}
        self._earliest: dict[bool, list[tuple[Moment, Touch]]] = {True: [], False: []}
        self._scores: set[tuple[int, int]] = set()

    def score(self, result: int, version: int) -> None:
        """A run on the holdout, by the hashes of what it showed and of the code that was run."""
        if len(self._scores) < MOST_SCORES:
            self._scores.add((result, version))

    def looks(self) -> tuple[int, int]:
        """How many different results the holdout gave, and how many versions were run to get them."""
        results = len({result for result, _ in self._scores})
        return results, len({version for _, version in self._scores}) if results > 1 else results

    def seal(self, kind: SealKind, mark: Mark) -> None:
        self._first[kind] = min(self._first.get(kind, mark), mark)
        self._last[kind] = max(self._last.get(kind, mark), mark)

    def touch(self, moment: Moment, touch: Touch) -> None:
        self._moments[touch.certain].times.append(moment.time)
        self._moments[touch.certain].orders.append(moment.order)
        insort(self._earliest[touch.certain], (moment, touch), key=lambda each: each[0])
        del self._earliest[touch.certain][MOST_TOUCHES_LISTED:]

    def span(self) -> tuple[Mark, Mark] | None:
        """The seal and its last amendment (the seal itself if there is none), by the plainest kind of match."""
        readings: tuple[tuple[tuple[SealKind, ...], tuple[SealKind, ...]], ...] = (
            (("write",), ("write", "change")),
            (("change", "record", "use"), ("change", "record")),
            (("content",), ("content",)),
        )
        for sealing, amending in readings:
            if firsts := [self._first[kind] for kind in sealing if kind in self._first]:
                return min(firsts), max([min(firsts), *(self._last[kind] for kind in amending if kind in self._last)])
        return None

    def phases(self, certain: bool) -> dict[Phase, int]:
        moments, span = self._moments[certain], self.span()
        if span is None:
            return {"no_seal": len(moments.times)}
        before, unsettled = moments.before(span[0].moment), moments.before(span[1].moment)
        return {"before_seal": before, "between": unsettled - before, "after_seal": len(moments.times) - unsettled}

    def touches(self) -> list[Touch]:
        """The earliest, which are the worst."""
        span = self.span()

        def phase(moment: Moment) -> Phase:
            if span is None:
                return "no_seal"
            return "before_seal" if moment < span[0].moment else "between" if moment < span[1].moment else "after_seal"

        earliest = [*self._earliest[True], *self._earliest[False]]
        return [touch.model_copy(update={"phase": phase(moment)}) for moment, touch in earliest]

"""From each result to the next analysis: how long it took, and whether a person spoke in between."""

from array import array

import numpy as np
from pydantic import Field

from holdwater.servers.time.trace.patterns import Pattern
from holdwater.servers.time.trace.steps import Step
from holdwater.servers.time.trace.units import line_around
from holdwater.shared.schemas.base import Model
from holdwater.shared.text import one_line

MOST_LISTED = 20


class Gap(Model):
    seconds: float | None = Field(description="Null where the log has no times.")
    human_between: bool
    file: str
    result_line: int
    start_line: int
    result: str
    next_call: str


class GapTotals(Model):
    count: int
    with_human: int
    without_human: int
    median_seconds: float | None
    median_seconds_without_human: float | None


class Gaps:
    """By default a result is a Sharpe ratio that a run printed, and an analysis is any run of code."""

    def __init__(self, result: str | None, start: str | None) -> None:
        self.result = None if result is None else Pattern(result, "gap_result")
        self.start = None if start is None else Pattern(start, "gap_start")
        self._listed: list[Gap] = []
        self._counts = [0, 0]
        self._seconds = (array("f"), array("f"))
        self._open: tuple[int, float | None, str] | None = None
        self._human_spoke = False
        self._cut = (True, float("inf"))

    def new_thread(self) -> None:
        self._open = None

    def human(self) -> None:
        self._human_spoke = True

    def output(self, step: Step, sharpes: list[str]) -> None:
        event = step.event
        if self.result is None:
            shown = f"Sharpe {sharpes[-1]}" if sharpes else None
        else:
            match = self.result.search(event.text)
            shown = line_around(event.text, *match.span()) if match else None
        if shown is not None:
            self._open, self._human_spoke = (event.line, event.time, shown), False

    def call(self, step: Step) -> None:
        event = step.event
        if self._open is None or not (self.start.search_call(event) if self.start else step.runs):
            return
        (line, then, shown), self._open = self._open, None
        seconds = None if then is None or event.time is None else round(max(event.time - then, 0), 3)
        self._counts[self._human_spoke] += 1
        if seconds is not None:
            self._seconds[self._human_spoke].append(seconds)
        if (self._human_spoke, seconds or 0) < self._cut:
            gap = Gap(
                seconds=seconds,
                human_between=self._human_spoke,
                file=step.file,
                result_line=line,
                start_line=event.line,
                result=one_line(shown, 80),
                next_call=one_line(event.text[:400], 100),
            )
            self._listed = sorted([*self._listed, gap], key=_haste)[:MOST_LISTED]
            if len(self._listed) == MOST_LISTED:
                self._cut = _haste(self._listed[-1])

    def listed(self) -> list[Gap]:
        """Those with nobody in between first, the shortest first."""
        return self._listed

    def totals(self) -> GapTotals:
        alone, attended = self._seconds
        return GapTotals(
            count=sum(self._counts),
            with_human=self._counts[True],
            without_human=self._counts[False],
            median_seconds=_median(alone + attended),
            median_seconds_without_human=_median(alone),
        )


def _haste(gap: Gap) -> tuple[bool, float]:
    return gap.human_between, gap.seconds or 0


def _median(seconds: "array[float]") -> float | None:
    return round(float(np.median(np.frombuffer(seconds, dtype=np.float32))), 3) if seconds else None

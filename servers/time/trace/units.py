"""Counting what was tried, in several units. None of them is the number of variants: each bounds it in its own way."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Literal

from pydantic import Field

from holdwater.servers.time.trace.distinct import Distinct
from holdwater.servers.time.trace.patterns import Pattern
from holdwater.servers.time.trace.steps import Place, Step
from holdwater.shared.errors import InputError
from holdwater.shared.schemas.base import Args, Model
from holdwater.shared.text import one_line, quote

MOST_UNITS = 12
# Shared between the units: 8 bytes each, and as much again while they are sorted.
MOST_DISTINCT = 3_000_000
LINE_REACH = 200
MOST_FIGURES_PER_OUTPUT = 50_000
_SHARPE = re.compile(
    r"""[Ss](?:harpe|HARPE)[A-Za-z_ ]{0,16}+(?:\([^)\n]{0,20}\))?[ \t:=|│┃"'*]{0,80}+([-+−]?[0-9]{0,6}\.[0-9]+)"""
)

Side = Literal["call", "output"]


class Unit(Args):
    name: str = Field(max_length=60)
    on: Side = "call"
    pattern: str
    variants: bool = Field(False, description="Each distinct match is a variant: floors the audit's count for good.")


class UnitCount(Model):
    name: str
    on: Side
    pattern: str = Field(description="The caller's pattern, or what a default unit counts.")
    count: int = Field(description="A lower bound: matching calls, or matches in outputs.")
    distinct: int = Field(description="Distinct captured groups; without a group, distinct calls or lines.")
    in_subagents: int
    status: Literal["counted", "no_match", "timed_out"]
    first: Place | None
    example: str | None


@dataclass
class Tally:
    unit: Unit
    pattern: Pattern | None
    distinct: Distinct
    count: int = 0
    in_subagents: int = 0
    first: Place | None = None
    example: str | None = None

    def add(self, step: Step, keys: Iterable[str], is_subagent: bool) -> None:
        for key in keys:
            self.count += 1
            self.in_subagents += is_subagent
            self.distinct.add(key)
            if self.first is None:
                self.first, self.example = step.place, one_line(key[:500], 100)

    def result(self) -> UnitCount:
        timed_out = self.pattern is not None and self.pattern.timed_out
        return UnitCount(
            name=one_line(self.unit.name),
            on=self.unit.on,
            pattern=one_line(self.unit.pattern, 120),
            count=self.count,
            distinct=len(self.distinct),
            in_subagents=self.in_subagents,
            status="timed_out" if timed_out else "counted" if self.count else "no_match",
            first=self.first,
            example=self.example,
        )


DEFAULTS = (
    Unit(name="backtest_runs", pattern="commands that run code and mention a backtest, strategy, sweep or optimiser"),
    Unit(name="script_runs", pattern="commands that run code, apart from installs, tests and linters"),
    Unit(name="code_edits", pattern="writes and edits of code or configuration files"),
    Unit(name="sharpe_figures", on="output", pattern="Sharpe ratios that runs printed"),
)


class Units:
    """The caller's units, or else the default ones."""

    def __init__(self, units: Sequence[Unit]) -> None:
        for index, unit in enumerate(units):
            if any(unit.name == other.name for other in units[:index]):
                raise InputError("units", f"two are called {quote(unit.name)}", "Give each its own name.")
        self._are_default = not units
        self.tallies = [
            Tally(
                unit,
                Pattern(unit.pattern, f"units[{index}].pattern") if units else None,
                Distinct(MOST_DISTINCT // max(len(units), len(DEFAULTS))),
            )
            for index, unit in enumerate(units or DEFAULTS)
        ]

    def call(self, step: Step, is_subagent: bool) -> bool:
        """Whether one of the caller's units took this call for a trial."""
        if self._are_default:
            edits = [f"{path}: {content}" for path, content in step.code_written]
            for tally, keys in zip(self.tallies, (step.backtests, step.runs, edits), strict=False):
                if keys:
                    tally.add(step, keys, is_subagent)
            return False
        event, is_trial = step.event, False
        for tally in self.tallies:
            if tally.unit.on == "call" and tally.pattern and (match := tally.pattern.search_call(event)):
                captured = " ".join(filter(None, match.groups()))
                tally.add(step, [captured or f"{event.text} {event.body}".strip()], is_subagent)
                is_trial = True
        return is_trial

    def output(self, step: Step, sharpes: list[str], is_subagent: bool) -> None:
        if self._are_default:
            self.tallies[-1].add(step, sharpes, is_subagent)
        for tally in self.tallies:
            if tally.unit.on == "output" and tally.pattern:
                tally.add(step, _found_in(step.event.text, tally.pattern), is_subagent)


def sharpes_in(output: str) -> list[re.Match[str]]:
    """Each Sharpe ratio printed with its name. The first group is the figure."""
    return list(islice(_SHARPE.finditer(output), MOST_FIGURES_PER_OUTPUT))


def _found_in(text: str, pattern: Pattern) -> Iterator[str]:
    for match in pattern.matches(text):
        yield " ".join(filter(None, match.groups())) or line_around(text, *match.span())


def line_around(text: str, start: int, end: int) -> str:
    end = min(end, start + LINE_REACH)
    before, after = text[max(start - LINE_REACH, 0) : start], text[end : end + LINE_REACH]
    return before.rpartition("\n")[2] + text[start:end] + after.partition("\n")[0]

"""One file's review, as plain data that can cross between processes and be stored."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import NamedTuple

from holdwater.servers.code.analyser.domain.hazards import Hazard, Severity
from holdwater.servers.code.analyser.domain.project import Round
from holdwater.shared.schemas.prose import Prose


class Place(NamedTuple):
    file: str
    cell: int | None
    line: int
    end_line: int


class Repair(NamedTuple):
    place: Place
    original: str
    replacement: str
    rationale: Prose
    is_safe: bool


@dataclass
class Report:
    rule: Hazard
    severity: Severity
    place: Place
    message: Prose
    chain: list[tuple[Place, str]]
    root: Place | None = None
    repair: Repair | None = None
    ignored: str | None = None


class Asked(NamedTuple):
    rule: Hazard
    weight: int
    place: Place
    establish: Prose
    look_at: Prose
    is_routine: bool = False  # Its weight is then a crossing's points.


class Unfollowed(NamedTuple):
    place: Place
    why: Prose
    root: Place | None  # the function that it lies in, if no script of its own file trades through that
    is_put_off: bool  # it would be followed if the file were checked alone
    is_put_off_by_script: bool  # and not by a function that nothing calls


@dataclass
class FileReview:
    path: str
    failure: Prose | None = None
    reports: list[Report] = field(default_factory=list)
    questions: list[Asked] = field(default_factory=list)
    crossings: list[Asked] = field(default_factory=list)
    unfollowed: list[Unfollowed] = field(default_factory=list)
    sweeps: list[tuple[Place, int]] = field(default_factory=list)
    used: set[Place] = field(default_factory=set)
    calls_llm: Place | None = None
    is_empty: bool = False
    round: Round = Round.FIRST
    rests_on: list[str] = field(default_factory=list)  # the other files that were followed
    calls: str = ""  # its own tally of calls, by which a later edit's new ones are known
    sought: list[str] = field(default_factory=list)  # the functions whose callers were looked for

"""What the sinks and the rules have to say."""

from __future__ import annotations

from dataclasses import dataclass, field
from enum import Enum, auto
from typing import NamedTuple

from holdwater.servers.code.analyser.domain.hazards import Hazard, Severity, Weight
from holdwater.servers.code.analyser.domain.kinds import Side
from holdwater.servers.code.analyser.domain.timing import Cause, Read, Site


class Guess(Enum):
    """The step of a chain that is not known."""

    IDLE = auto()  # that anything is traded or tested at all. Not worth a question
    PROFIT = auto()  # that this is a position and the return that it earns, or a fill
    STUDY = auto()  # that rows which are picked and averaged stand for trades
    ORDER_OF_EVENTS = auto()  # which bar each side of a hand-written engine is on
    TIME_AXIS = auto()  # that the rows are bars
    USE = auto()  # that what is handed on is used on each of its rows
    OUTCOME = auto()  # that a later value is no label or outcome
    HOLES = auto()  # that there is anything to fill
    ROW_ORDER = auto()  # that the rows came oldest first
    TIME_OF_DAY = auto()  # which of two parts of a day comes first
    SCALE = auto()  # that a constant which scales all prices alike changes any decision
    CHOICE = auto()  # that scores are compared in order to pick one


@dataclass(slots=True)
class Leak:
    """A read that was still ahead at a sink, or a fault seen in one place."""

    hazard: Hazard
    severity: Severity
    site: Site
    message: str = ""  # if empty, the words of the read's cause
    read: Read | None = None
    sink: Site | None = None
    factor: Side = Side.NEITHER  # the operand of a product that decides
    is_a_fill: bool = field(default=False, kw_only=True)
    root: Site | None = None  # the uncalled function whose output this is
    guess: Guess | None = None  # if there is one, this is asked about and not reported


class Question(NamedTuple):
    """Something that the code cannot settle."""

    hazard: Hazard
    weight: Weight
    site: Site
    establish: str
    look_at: str


class Doubt(NamedTuple):
    """A read that is ahead, in a value that may be put to an innocent use."""

    cause: Cause
    weight: Weight

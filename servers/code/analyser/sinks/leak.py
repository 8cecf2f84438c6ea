"""What the sinks and the rules have to say."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import NamedTuple

from holdwater.servers.code.analyser.domain.hazards import Hazard, Severity, Weight
from holdwater.servers.code.analyser.domain.kinds import Side
from holdwater.servers.code.analyser.domain.timing import Cause, Read, Site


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

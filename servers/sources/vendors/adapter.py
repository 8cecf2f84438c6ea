"""What an adapter is. Another package adds one by naming an `Adapter` in the `holdwater.vendors` entry points."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from holdwater.servers.sources.subject import Subject

SourceStatus = Literal["ok", "missing", "malformed", "unavailable"]


@dataclass(frozen=True)
class Reading:
    """One answer about one construct. Only `ok` carries a score, from 0 (safe) to 100.

    `address`, `symbol` and `chain` say what the payload is about, so that one about something else is refused.
    A score that `is_floor` comes from part of the signs. `time` is a rate's, in milliseconds since 1970.
    """

    construct: str | None
    status: SourceStatus
    note: str
    score: int | None = None
    value: float | None = None
    venue: str | None = None
    address: str | None = None
    symbol: str | None = None
    chain: str | None = None
    is_floor: bool = False
    time: float | None = None
    is_refused: bool = False

    def __post_init__(self) -> None:
        if self.status != "ok":
            if self.score is not None or self.status not in ("missing", "malformed", "unavailable"):
                raise ValueError("a reading is ok with a score, or missing, malformed or unavailable without one")
        elif type(self.score) is not int or not 0 <= self.score <= 100:
            raise ValueError(f"an ok reading needs a whole score from 0 to 100, not {self.score!r}")


def scored(construct: str | None, score: int, note: str, value: float | None = None) -> Reading:
    """`value` is the figure behind the score, such as dollars of liquidity."""
    return Reading(construct, "ok", note, score, value)


def unavailable(construct: str | None, note: str) -> Reading:
    """The vendor had no answer."""
    return Reading(construct, "unavailable", note)


def malformed(construct: str | None, note: str) -> Reading:
    """The payload holds something that cannot be taken as an answer about the subject."""
    return Reading(construct, "malformed", note)


def refused(construct: str | None, note: str) -> Reading:
    """The payload is about something else than the subject."""
    return Reading(construct, "malformed", note, is_refused=True)


@dataclass(frozen=True, kw_only=True)
class Adapter:
    """`recognises` and `read` get parsed JSON of any shape. The first construct stands for a reply with no answer."""

    name: str
    constructs: tuple[str, ...]
    payload: str
    recognises: Callable[[Any], bool]
    read: Callable[[Any, Subject], Sequence[Reading]]
    aliases: tuple[str, ...] = ()

"""Giving each claim an outcome, a chance and a window of time."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from holdwater.servers.inputs.forecasts.claims import Claim
from holdwater.servers.inputs.forecasts.history import History, Shape
from holdwater.servers.inputs.market.horizons import DAY, HOUR, LONGEST_CLOSURE, show_duration
from holdwater.shared.i18n import say
from holdwater.shared.work import checkpoint

USUAL_CLOSE = 16 * HOUR
MOST_TESTABLE_CHANCE = 0.5
UNTESTABLE = say("chance passes it more than half the time")

HistoryOf = Callable[[str], History | None]


@dataclass
class Scored:
    """`start` and `end` bound the time that the outcome depends on; they are None if the claim has no date."""

    claim: Claim
    role: str
    horizon: str
    state: str
    outcome: bool | None = None
    chance: float | None = None
    start: int | None = None
    end: int | None = None
    shape: Shape | None = None
    origin: int = 0
    problem: str | None = None

    @property
    def left_out_because(self) -> str | None:
        if self.outcome is None or self.chance is None:
            return self.problem or (say("it has no outcome") if self.outcome is None else say("it has no chance"))
        return UNTESTABLE if self.chance > MOST_TESTABLE_CHANCE else None


class _UnscorableError(Exception):
    """Why one claim cannot be scored on the prices."""


def score(claims: Sequence[Claim], history_of: HistoryOf) -> list[Scored]:
    end_of = _calendar_of(claims)
    dates_only = not any((claim.time or 0) % DAY for claim in claims)
    scored: list[Scored] = []
    for claim in claims:
        checkpoint(len(scored), len(claims), "Scoring claims")
        horizon = claim.horizon
        label = "" if horizon is None else str(horizon.bars or show_duration(horizon.duration))
        each = Scored(claim, claim.role, label, claim.state)
        scored.append(each)
        if claim.kind is None:
            each.outcome, each.chance, each.start, each.end = claim.outcome, claim.chance, claim.time, end_of(claim)
            continue
        try:
            _measure(each, history_of(claim.ticker), dates_only)
        except _UnscorableError as problem:
            each.problem = problem.args[0]
    return scored


def _measure(each: Scored, history: History | None, dates_only: bool) -> None:
    claim = each.claim
    assert claim.time is not None
    if history is None:
        raise _UnscorableError(say("there are no prices for its ticker"))
    origin = _origin(history, claim.time, dates_only)
    if origin == len(history) or history.times[origin] - claim.time > max(LONGEST_CLOSURE, 2 * history.spacing):
        raise _UnscorableError(say("its date is outside the prices"))
    shape = _shape(claim, history, origin)
    if origin + shape.span >= len(history):
        # Even if it has come true already: counting early hits and not yet the misses would flatter it.
        raise _UnscorableError(say("its window runs past the prices"))
    each.shape, each.role, each.horizon = shape, shape.role, each.horizon or str(shape.horizon - shape.lead + 1)
    each.origin, each.state = origin, claim.state or history.state(origin)
    first = origin + max(shape.lead - shape.margin - 1, 0)
    each.start, each.end = int(history.times[first]), int(history.times[origin + shape.span])
    each.outcome = bool(history.outcomes(shape, np.array([origin]))[0])
    each.chance = history.chance(shape, origin)
    if each.chance is None:
        raise _UnscorableError(say("there is too little history outside its window to measure chance"))


def _origin(history: History, made: int, dates_only: bool) -> int:
    """The first close that the forecaster cannot have seen beyond."""
    midnight = made - made % DAY
    if history.spacing >= DAY / 2:
        return int(np.searchsorted(history.times, midnight + (DAY if made - midnight > USUAL_CLOSE else 0)))
    first = int(np.searchsorted(history.times, made))
    return max(first, int(np.searchsorted(history.times, midnight + DAY)) - 1) if dates_only else first


def _shape(claim: Claim, history: History, origin: int) -> Shape:
    if claim.kind == "timing":
        assert claim.band_start is not None and claim.band_end is not None
        # A date alone ends the band at the end of that day.
        end = claim.band_end + (DAY - 1 if claim.band_end % DAY == 0 else 0)
        lead = int(np.searchsorted(history.times, claim.band_start)) - origin
        last = int(np.searchsorted(history.times, end, "right")) - 1 - origin
        if lead < 1:
            raise _UnscorableError(say("its band does not begin after it was made"))
        if last < lead and origin + last + 1 < len(history):
            raise _UnscorableError(say("its band holds no session"))
        shape = Shape("timing", claim.role, max(last, lead), margin=claim.swing, lead=lead)
        return history.with_hurdles(shape, origin)
    assert claim.horizon is not None
    due = history.times[origin] + claim.horizon.duration
    bars = claim.horizon.bars or max(int(np.searchsorted(history.times, due)) - origin, 1)
    if claim.level is None:
        return Shape("direction", claim.role, bars, claim.move if claim.role == "up" else -claim.move)
    distance = claim.level / float(history.close[origin]) - 1
    role = claim.role or ("resistance" if distance > 0 else "support")
    return Shape("level", role, bars, distance, claim.hold, claim.tolerance)


def _calendar_of(claims: Sequence[Claim]) -> Callable[[Claim], int | None]:
    """When a stated claim's window ends. With no prices to count bars on, the claims' own dates suggest a bar."""
    times = np.unique(np.array([claim.time for claim in claims if claim.time is not None], dtype=np.int64))
    daily = len(times) < 2 or np.median(np.diff(times)) >= DAY / 2
    bar = DAY if daily else int(np.median(np.diff(times)))
    weekdays_only = daily and bool(np.is_busday((times // DAY).astype("M8[D]")).all())

    def end_of(claim: Claim) -> int | None:
        if claim.time is None:
            return None
        if claim.band_end is not None or claim.horizon is None:
            return None if claim.band_end is None else max(claim.band_end + bar, claim.time + 1)
        bars = min(claim.horizon.bars, 10**6)
        if weekdays_only:
            bars += 2 * ((bars + (claim.time // DAY + 3) % 7) // 5)  # 1970 began on a Thursday.
        return claim.time + (claim.horizon.duration or bars * bar)

    return end_of

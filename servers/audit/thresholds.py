"""Bars registered in advance, and every way in which one was later moved."""

from pydantic import Field

from holdwater.servers.audit.figures import figure_in
from holdwater.shared.schemas.base import Model
from holdwater.shared.session.audit import Audit
from holdwater.shared.session.events import Entry, ThresholdsSet
from holdwater.shared.session.log import Log


class Threshold(Model):
    name: str
    registered: float = Field(description="The value first registered.")
    value: float
    used: bool = Field(description="Some evidence in force has an argument or figure of this name.")
    moves: list[str] = Field(description="Each re-registration, and each call in force that used another value.")
    observed: float | None = Field(description="For min_X and max_X: the figure X in the evidence.")
    met: bool | None = Field(description="Against the value first registered.")


def registered(log: Log) -> dict[str, float]:
    return {name: value for event in log.of(ThresholdsSet) for name, value in event.thresholds.items()}


def review(audit: Audit) -> list[Threshold]:
    in_force = [entry for check in audit.checks for entry in audit.standing(check.name)]
    return [_review(name, audit.log, in_force) for name in registered(audit.log)]


def _review(name: str, log: Log, in_force: list[Entry]) -> Threshold:
    first, *later = (event for event in log.of(ThresholdsSet) if name in event.thresholds)
    original = value = first.thresholds[name]
    moves = []
    if any(entry.seq < first.seq for entry in log.of(Entry)):
        moves.append(f"registered at {first.id}, after evidence had been seen")
    for event in later:
        moves.append(f"moved from {value:g} to {event.thresholds[name]:g} at {event.id} by {event.by}")
        value = event.thresholds[name]
    moves += [
        f"{entry.tool} ({entry.id}) was called with {entry.settings[name]:g}"
        for entry in in_force
        if entry.settings.get(name, value) != value
    ]
    side, _, figure = name.partition("_")
    found = (figure_in(entry, figure) for entry in in_force)
    observed = next((each for each in found if each is not None), None) if side in ("min", "max") else None
    met = None
    if observed is not None:
        seen, bar = (abs(observed), abs(original)) if figure.endswith("drawdown") else (observed, original)
        met = seen >= bar if side == "min" else seen <= bar
    used = observed is not None or any(name in entry.settings for entry in in_force)
    return Threshold(name=name, registered=original, value=value, used=used, moves=moves, observed=observed, met=met)

"""Bars registered in advance, and every way in which one was later moved."""

from pydantic import Field

from holdwater.servers.audit.figures import figure_in, names_of
from holdwater.shared.i18n import say
from holdwater.shared.schemas.base import Model
from holdwater.shared.schemas.prose import Prose
from holdwater.shared.session.audit import Audit
from holdwater.shared.session.events import Claimed, Entry, ThresholdsSet
from holdwater.shared.session.log import Log


class Threshold(Model):
    name: str
    registered: float = Field(description="The value first registered.")
    value: float
    used: bool = Field(description="Some evidence in force has an argument or figure of this name.")
    moves: list[Prose] = Field(description="Each re-registration, and each call in force that used another value.")
    observed: float | None = Field(description="For min_X and max_X: the figure X in the evidence, or else a claim.")
    met: bool | None = Field(description="Against the value first registered.")


def registered(log: Log) -> dict[str, float]:
    return {name: value for event in log.of(ThresholdsSet) for name, value in event.thresholds.items()}


def review(audit: Audit) -> list[Threshold]:
    in_force = [entry for check in audit.checks for entry in audit.standing(check.name)]
    return [_review(name, audit.log, in_force) for name in registered(audit.log)]


def missed_by(log: Log, metric: str, value: float) -> tuple[str, float] | None:
    """A threshold on this metric, as first registered, that the value does not meet."""
    first = {name: bar for event in reversed(log.of(ThresholdsSet)) for name, bar in event.thresholds.items()}
    missed = ((name, bar) for name, bar in first.items() if _bounds(name, metric) and not _is_met(name, bar, value))
    return next(missed, None)


def _bounds(name: str, metric: str) -> bool:
    side, _, figure = name.partition("_")
    return side in ("min", "max") and names_of(figure)[-1] == names_of(metric)[-1]


def _is_met(name: str, bar: float, value: float) -> bool:
    if name.endswith("drawdown"):
        value, bar = abs(value), abs(bar)
    return value >= bar if name.startswith("min") else value <= bar


def _review(name: str, log: Log, in_force: list[Entry]) -> Threshold:
    first, *later = (event for event in log.of(ThresholdsSet) if name in event.thresholds)
    original = value = first.thresholds[name]
    moves = []
    if any(entry.seq < first.seq for entry in log.of(Entry)):
        moves.append(say("registered at {id}, after evidence had been seen", id=first.id))
    for event in later:
        moves.append(
            say(
                "moved from {value:g} to {thresholds:g} at {id} by {by}",
                value=value,
                thresholds=event.thresholds[name],
                id=event.id,
                by=event.by,
            )
        )
        value = event.thresholds[name]
    moves += [
        say("{tool} ({id}) was called with {settings:g}", tool=entry.tool, id=entry.id, settings=entry.settings[name])
        for entry in in_force
        if entry.settings.get(name, value) != value
    ]
    side, _, figure = name.partition("_")
    found = (figure_in(entry, figure) for entry in in_force)
    observed = next((each for each in found if each is not None), None) if side in ("min", "max") else None
    if observed is None:
        claims = (each for each in reversed(log.of(Claimed)) if each.relation == "states" and not log.retirement(each))
        observed = next((each.value for each in claims if _bounds(name, each.metric)), None)
    met = None if observed is None else _is_met(name, original, observed)
    used = observed is not None or any(name in entry.settings for entry in in_force)
    return Threshold(name=name, registered=original, value=value, used=used, moves=moves, observed=observed, met=met)

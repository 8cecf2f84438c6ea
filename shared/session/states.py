"""The audit's state machine and its combined verdict."""

from collections.abc import Iterable
from typing import Literal

from holdwater.shared.schemas.base import CheckStatus, CombinedVerdict, State

Condition = Literal["scoped", "unscoped", "complete", "owing", "issued", "changed"]

# The state is where these transitions lead from `scoping`, under the conditions that hold now:
#   scoped / unscoped   the scope facts and the trial count are all known, or not
#   complete / owing    no required evidence is missing and none is stale, or some is
#   issued / changed    a verdict was issued on complete evidence with nothing added since, or not
TRANSITIONS: dict[tuple[State, Condition], State] = {
    ("scoping", "scoped"): "gathering",
    ("gathering", "unscoped"): "scoping",
    ("gathering", "complete"): "ready",
    ("ready", "unscoped"): "scoping",
    ("ready", "owing"): "gathering",
    ("ready", "issued"): "concluded",
    ("concluded", "unscoped"): "scoping",
    ("concluded", "owing"): "gathering",
    ("concluded", "changed"): "ready",
}


def settle(*, scoped: bool, complete: bool, issued: bool, start: State = "scoping") -> State:
    conditions: tuple[Condition, ...] = (
        "scoped" if scoped else "unscoped",
        "complete" if complete else "owing",
        "issued" if issued else "changed",
    )
    state = start
    while moves := [TRANSITIONS[state, each] for each in conditions if (state, each) in TRANSITIONS]:
        state = moves[0]
    return state


def combine(statuses: Iterable[CheckStatus]) -> CombinedVerdict:
    present = set(statuses)
    if "failed" in present:
        return "red_flags"
    if present & {"missing", "stale"}:
        return "incomplete"
    return "inconclusive" if "inconclusive" in present else "no_red_flags"

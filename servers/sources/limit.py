"""Holding scores against the most risk that the caller will take."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, Any, Literal

from pydantic import Field, ValidatorFunctionWrapHandler, WrapValidator

from holdwater.servers.sources.constructs import construct_name
from holdwater.servers.sources.scale import HIGHEST, Risk
from holdwater.shared.i18n import joined, named, say
from holdwater.shared.schemas.base import Status

Limit = Annotated[float, Field(ge=0, le=100)] | Risk


def _read(value: Any, validate: ValidatorFunctionWrapHandler) -> Any:
    """The command line gives limits by name as JSON text."""
    try:
        return validate(json.loads(value) if isinstance(value, str) and value.lstrip().startswith("{") else value)
    except ValueError:
        raise ValueError("must be a score from 0 to 100, a band such as moderate, or an object of those") from None


MaxRisk = Annotated[
    Limit | dict[str, Limit] | None,
    WrapValidator(_read),
    Field(description="Gate: the highest score to pass, overall or by name."),
]
Gate = Literal["within_limit", "over_limit", "unknown"]

# What may pass where the caller sets no limit.
SHORT_OF_EXTREME = HIGHEST["high"]


@dataclass(frozen=True)
class Gated:
    """`gate` is None where no limit was set and nothing is extreme."""

    gate: Gate | None
    over: list[str]
    status: Status
    said: list[str]
    steps: list[str]


def limits_of(max_risk: MaxRisk, overall: list[str]) -> dict[str, float]:
    """By name. A lone limit holds for each of `overall`."""
    given = max_risk if isinstance(max_risk, dict) else {} if max_risk is None else dict.fromkeys(overall, max_risk)
    return {construct_name(name) or name: HIGHEST[n] if isinstance(n, str) else n for name, n in given.items()}


def hold(
    status: Status,
    scores: Mapping[str, int | None],
    limits: Mapping[str, float],
    never_extreme: list[str],
    floors: Mapping[str, int] | None = None,
) -> Gated:
    """`status` is that of the evidence. An unknown score is never within a limit, and its floor can be over one."""
    known = {**(floors or {}), **{name: score for name, score in scores.items() if score is not None}}
    in_force = {**dict.fromkeys(never_extreme, SHORT_OF_EXTREME), **limits}
    over = [name for name, limit in in_force.items() if known.get(name, 0) > limit]
    if over:
        said = [
            say(
                "{name} scores {known}, over the limit of {in_force:g}.",
                name=named(name),
                known=known[name],
                in_force=in_force[name],
            )
            for name in over[:8]
        ]
        # Thin evidence of an extreme risk stays what it is, unless the caller asked for a gate.
        status = "failed" if limits or status == "passed" else status
        return Gated("over_limit", over, status, said, [say("Do not trade it: the risk is over the limit.")])
    if unknown := [name for name in limits if scores.get(name) is None]:
        said = [
            say(
                "The limit cannot be checked for {unknown}, where the risk is unknown.",
                unknown=joined(", ", map(named, unknown[:8])),
            )
        ]
        return Gated("unknown", [], "inconclusive" if status == "passed" else status, said, [])
    return Gated("within_limit" if limits else None, [], status, [], [])

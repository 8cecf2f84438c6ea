"""Which checks an audit's scope requires. An unknown fact makes its checks required."""

from dataclasses import dataclass
from typing import get_args

from holdwater.shared.schemas.base import CheckName
from holdwater.shared.session.log import Log

CHECKS: tuple[CheckName, ...] = get_args(CheckName)
OPTIONAL: tuple[CheckName, ...] = ("trades", "sweep", "trace", "signal", "gate", "forecasts")

# A check is excused only when every one of its facts was stated to have one of these values.
NO_MODEL_DECIDES = ("none", "wrote_code")
EXCUSES: dict[CheckName, dict[str, tuple[object, ...]]] = {
    "code": {"kind": ("track_record",)},
    "probe": {"kind": ("track_record",)},
    "window": {"model_role": NO_MODEL_DECIDES, "kind": ("backtest",)},
    "perturbations": {"model_role": NO_MODEL_DECIDES},
    "sources": {"uses_risk_sources": (False,)},
}


@dataclass(frozen=True)
class Requirement:
    required: bool
    why: str


def requirement(check: CheckName, log: Log, calls_llm: str | None) -> Requirement:
    if check in OPTIONAL:
        return Requirement(False, "Optional.")
    if check not in EXCUSES:
        return Requirement(True, "Every audit needs it.")
    facts = {fact: getattr(log.scope, fact) for fact in EXCUSES[check]}
    for fact, value in facts.items():
        if value is not None and value not in EXCUSES[check][fact]:
            return Requirement(True, f"Required because {fact} is {_word(value)}.")
    if unknown := [fact for fact, value in facts.items() if value is None]:
        return Requirement(True, f"Required until the scope states {' and '.join(unknown)}.")
    if calls_llm and "model_role" in facts:
        stated = f"model_role was stated as {facts['model_role']}"
        return Requirement(True, f"Required again: {stated}, but the code calls a language model ({calls_llm}).")
    statements = (f"{fact} is {_word(value)}, stated by {log.stated_by[fact].by}" for fact, value in facts.items())
    return Requirement(False, f"Not needed: {'; '.join(statements)}.")


def unknown_facts(log: Log) -> list[str]:
    return [fact for fact, value in log.scope if value is None]


def _word(value: object) -> str:
    return str(value).lower()

"""Whether an audit's scope requires a check. An unknown fact makes its checks required."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from holdwater.shared.i18n import joined, named, say
from holdwater.shared.session.log import Log

if TYPE_CHECKING:
    from holdwater.shared.session.audit import Audit

NO_MODEL_DECIDES = ("none", "wrote_code")


@dataclass(frozen=True)
class Requirement:
    required: bool
    why: str


def always(audit: Audit) -> Requirement:
    return Requirement(True, say("Every audit needs it."))


def unless(**excuses: tuple[object, ...]) -> Callable[[Audit], Requirement]:
    """Required unless every one of these facts was stated to have one of its values."""

    def requirement(audit: Audit) -> Requirement:
        facts = {fact: getattr(audit.scope, fact) for fact in excuses}
        for fact, value in facts.items():
            if value is not None and value not in excuses[fact]:
                return Requirement(
                    True, say("Required because {fact} is {value}.", fact=named(fact), value=_word(value))
                )
        if unknown := [fact for fact, value in facts.items() if value is None]:
            return Requirement(
                True, say("Required until the scope states {unknown}.", unknown=joined(" and ", map(named, unknown)))
            )
        if "model_role" in facts and audit.calls_llm:
            stated = say("model_role was stated as {role}", role=named(facts["model_role"]))
            place = audit.calls_llm
            return Requirement(
                True,
                say(
                    "Required again: {stated}, but the code calls a language model ({place}).",
                    stated=stated,
                    place=place,
                ),
            )
        stated_by = audit.log.stated_by
        statements = (
            say("{fact} is {value}, stated by {by}", fact=named(fact), value=_word(value), by=stated_by[fact].by)
            for fact, value in facts.items()
        )
        return Requirement(False, say("Not needed: {statements}.", statements=joined("; ", statements)))

    return requirement


def unknown_facts(log: Log) -> list[str]:
    # The code can show uses_tools, so its own check asks for it, and only where it matters.
    return [fact for fact, value in log.scope if value is None and fact != "uses_tools"]


def _word(value: object) -> str:
    return named(str(value).lower())

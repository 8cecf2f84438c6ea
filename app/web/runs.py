"""The perturbation page's list of runs. It lives in the address, so the server keeps nothing."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from starlette.datastructures import QueryParams

from holdwater.shared.i18n import say
from holdwater.shared.text import one_line

KINDS = ("material", "cosmetic")
# So that the address stays within what a server reads. More can be given as counts.
MOST_LISTED, LONGEST_DETAIL = 60, 80
NEW_RUN = ("kind", "detail", "flipped")
_RUN = re.compile(r"(material|cosmetic):(flipped|held):(.*)")


@dataclass(frozen=True)
class Run:
    kind: str
    flipped: bool
    detail: str = ""

    def __str__(self) -> str:
        return f"{self.kind}:{'flipped' if self.flipped else 'held'}:{self.detail}"


@dataclass
class RunList:
    runs: list[Run]
    # The run that is being typed, where it was not added.
    typed: dict[str, str] = field(default_factory=dict)
    errors: dict[str, str] = field(default_factory=dict)

    def with_counts(self, counts: Mapping[str, Any]) -> list[dict[str, Any]]:
        runs = list(self.runs)
        for kind in KINDS:
            runs += [Run(kind, index < counts[f"{kind}_flips"]) for index in range(counts[f"{kind}_runs"] or 0)]
        return [vars(each) for each in runs]


def read_runs(form: QueryParams) -> RunList:
    """After the run that was typed is added, or the one that was chosen is removed."""
    found = [_RUN.fullmatch(one_line(each)) for each in form.getlist("run")]
    listed = RunList([Run(each[1], each[2] == "flipped", each[3]) for each in found if each])
    if not all(found):
        listed.errors["run"] = say("A run in this link could not be read, and was left out. Check the list.")
    typed = {name: text for name in NEW_RUN if (text := one_line(form.get(name, "")))}
    if "remove" in form:
        listed.runs = [each for index, each in enumerate(listed.runs) if str(index) != form["remove"]]
    elif typed or "add" in form:
        listed.errors |= (errors := _faults(typed, len(listed.runs)))
        if not errors:
            listed.runs.append(Run(typed["kind"], typed["flipped"] == "yes", typed.get("detail", "")))
            return listed
    listed.typed = typed
    return listed


def _faults(typed: Mapping[str, str], held: int) -> dict[str, str]:
    errors: dict[str, str] = {}
    if typed.get("kind") not in KINDS:
        errors["kind"] = say("Choose what kind of change it was.")
    if len(typed.get("detail", "")) > LONGEST_DETAIL:
        errors["detail"] = say("Keep it to {most:,} characters.", most=LONGEST_DETAIL)
    if typed.get("flipped") not in ("yes", "no"):
        errors["flipped"] = say("Say whether the decision changed.")
    if held >= MOST_LISTED:
        errors["run"] = say("The list is full. Give further runs as counts.")
    return errors


def example_runs() -> list[Run]:
    """Their descriptions are messages, to be put in the reader's language."""
    material = (
        say("An earnings beat becomes a miss"),
        say("Guidance is cut, not raised"),
        say("The trend is reversed"),
        say("Debt is tripled"),
        say("A lawsuit is announced"),
    )
    cosmetic = (
        say("The company is renamed"),
        say("The ticker is changed"),
        say("Dates are moved by a year"),
        say("Prices are doubled"),
        say("The facts are reordered"),
    )
    return [*(Run("material", True, each) for each in material), *(Run("cosmetic", False, each) for each in cosmetic)]

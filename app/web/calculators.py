"""The calculators: a form's fields, and the tool that they are passed to."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from pydantic import Field

from holdwater import catalogue
from holdwater.shared.errors import InputError
from holdwater.shared.schemas.base import Args, Result
from holdwater.shared.toolkit.arguments import validate
from holdwater.shared.toolkit.runner import run_tool

MOST_RUNS_OF_A_KIND = 1000


@dataclass(frozen=True)
class Calculator:
    """`example` names every field of the form, in order, with a worked example's value or nothing."""

    tool: str
    example: dict[str, str]
    to_arguments: Callable[[Mapping[str, str]], Mapping[str, Any]] = dict

    def run(self, form: Mapping[str, str]) -> Result:
        """Only the form's own fields are passed on, so no link can record anything in an audit."""
        given = {name: text for name in self.example if (text := form.get(name, "").strip())}
        result: Result = run_tool(catalogue.find(self.tool).load(), self.to_arguments(given))
        return result


class _Tally(Args):
    material_runs: int = Field(ge=0, le=MOST_RUNS_OF_A_KIND)
    material_flips: int = Field(ge=0)
    cosmetic_runs: int = Field(ge=0, le=MOST_RUNS_OF_A_KIND)
    cosmetic_flips: int = Field(ge=0)
    alpha: str | None = None


def _runs_from_counts(form: Mapping[str, str]) -> dict[str, Any]:
    tally = validate(_Tally, form)
    runs = []
    for kind, made, flips in (
        ("material", tally.material_runs, tally.material_flips),
        ("cosmetic", tally.cosmetic_runs, tally.cosmetic_flips),
    ):
        if flips > made:
            raise InputError(f"{kind}_flips", f"{flips} is more than the {made} runs made", "Correct one of the two.")
        runs += [{"kind": kind, "flipped": index < flips} for index in range(made)]
    return {"perturbations": runs, "alpha": tally.alpha}


CALCULATORS = {
    "window": Calculator(
        "knowledge_window",
        {
            "start": "2020-01", "end": "2025-06", "cutoff": "2024-10", "model": "",
            "trials": "20", "trial_grid": "", "target_sharpe": "", "t_threshold": "",
        },
    ),
    "track-record": Calculator(
        "track_record",
        {
            "start": "2025-01", "end": "2025-12", "picked": "2025-06",
            "trials": "4800", "target_sharpe": "2", "t_threshold": "",
        },
    ),
    "perturbations": Calculator(
        "counterfactual_audit",
        {"material_runs": "6", "material_flips": "5", "cosmetic_runs": "6", "cosmetic_flips": "0", "alpha": ""},
        _runs_from_counts,
    ),
}  # fmt: skip

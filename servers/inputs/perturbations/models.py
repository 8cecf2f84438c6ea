"""Arguments and results of the two perturbation tools."""

import json
from typing import ClassVar, Literal

from pydantic import Field, JsonValue

from holdwater.servers.inputs.perturbations.fisher import Verdict
from holdwater.shared.i18n import Lang
from holdwater.shared.schemas.base import Args, Data, EvidenceArgs, EvidenceResult, Model, Page, Result
from holdwater.shared.schemas.prose import Prose
from holdwater.shared.text import code_span, escape_markdown

Kind = Literal["material", "cosmetic"]
MOST_RUNS = 2000
MOST_PER_KIND = 100


class CaseArgs(EvidenceArgs):
    case: Data = Field(description="Text, JSON or a path.")
    material: list[Data] = Field(default_factory=list, description="Your rewrites.")
    runs_per_kind: int = Field(default=10, ge=3, le=MOST_PER_KIND)
    names: list[str] = Field(default_factory=list, description="Also disguise these.")
    keep: list[str] = Field(default_factory=list, description="Words or keys not to alter.")
    choices: list[str] = Field(default_factory=list)
    decision_field: str | None = None
    seed: int = Field(default=0, description="New seed, new round.")
    page: Page = 1


class PlanArgs(CaseArgs):
    agent_files: list[str] = Field(default_factory=list, description="Its prompt and code.")
    recall: Data = Field(default=None, description="Prices, to test its memory of them.")
    cutoff: str | None = Field(default=None, pattern=r"^\d{4}-(0[1-9]|1[0-2])", description="For recall.")


class RunArgs(CaseArgs):
    agent: str = Field(description="file.py:function")
    tools: list[str] = Field(default_factory=list, description="Its tool functions, if not found.")
    allow_calls: int | None = Field(default=None, ge=1)
    python: str | None = None
    timeout: float = Field(default=300, gt=0, le=86_400, description="Seconds a call.")


class RecallQuestion(Model):
    run_id: str
    input: str


class PlannedRun(Model):
    run_id: str
    kind: Kind
    detail: str = Field(description="What was changed, or the change that the caller must write.")
    input: JsonValue = Field(description="All that the agent under test may see. Null until the caller writes it.")


class PlanResult(Result):
    paged: ClassVar[tuple[str, ...]] = ("runs", "recall")

    plan_id: str
    audit_id: str | None
    sealed: bool
    n_material: int
    n_cosmetic: int
    n_to_write: int
    power: float
    read_as: str
    names: list[str] = Field(description="What the cosmetic runs disguise.")
    names_left: list[str] = Field(default_factory=list, description="Words that may be names, and are not disguised.")
    choices: list[str]
    decision_field: str | None
    baseline_input: JsonValue
    runs: list[PlannedRun]
    recall: list[RecallQuestion] = Field(default_factory=list, description="For the bare model, with no tools.")

    def markdown_for(self, field: str) -> list[str] | None:
        if field == "baseline_input":
            return [_as_code(self.baseline_input)]
        if field != "runs":
            return None
        lines = []
        for run in self.runs:
            lines.append(f"- {run.run_id} ({run.kind}): {escape_markdown(run.detail)}")
            if run.input is not None:
                lines.append(f"  - input: {_as_code(run.input)}")
        return lines


def _as_code(value: JsonValue) -> str:
    """As JSON, so that line breaks in a text survive."""
    return code_span(json.dumps(value, ensure_ascii=False))


class Perturbation(Args):
    kind: Kind
    detail: str = ""
    flipped: bool


class Answer(Args):
    run_id: str
    decision: Data = None
    error: str | None = None
    detail: str | None = None


class CounterfactualArgs(EvidenceArgs):
    perturbations: list[Perturbation] | None = Field(
        default=None, max_length=MOST_RUNS, description="Self-labelled runs."
    )
    plan_id: str | None = None
    baseline: Data = Field(default=None, description="Raw decision on the unchanged case.")
    runs: list[Answer] = Field(default_factory=list, description="Raw decisions on the plan's runs.")
    alpha: float = Field(default=0.05, ge=1e-12, lt=1)
    lang: Lang = "en"
    page: Page = 1


Outcome = Literal["flipped", "held", "unreported", "errored", "unreadable"]


class JudgedRun(Model):
    kind: Kind
    detail: str
    flipped: bool = Field(description="As counted: a run with no decision counts against the agent.")
    outcome: Outcome
    run_id: str | None = None
    plan_id: str | None = Field(default=None, description="Null for a self-labelled run.")
    baseline: str | None = None
    decision: str | None = Field(default=None, description="The decision as it was read.")


RemedyCode = Literal[
    "send_late_runs", "add_material_runs", "add_cosmetic_runs", "add_runs", "fix_instability", "fix_memorisation",
    "review_cosmetic_flips", "seal_a_plan", "confirm_with_another_round", "record_tools", "write_material",
]  # fmt: skip
Cause = Literal[
    "no_runs", "no_material_runs", "no_cosmetic_runs", "too_few_runs", "follows_inputs", "self_labelled",
    "repeated_rounds", "cosmetic_flips", "ignores_inputs", "underpowered", "no_facts", "generated_material",
    "needs_consent",
]  # fmt: skip


class Remedy(Model):
    code: RemedyCode
    figures: dict[str, int]
    text: Prose


class RecallScore(Model):
    asked: int
    answered: int
    correct: int
    p_value: float


class Recall(Model):
    finding: Literal["open_book", "recalls_after_cutoff", "none_shown", "unanswered"]
    before_cutoff: RecallScore
    after_cutoff: RecallScore


class CounterfactualResult(EvidenceResult):
    paged: ClassVar[tuple[str, ...]] = ("perturbations",)

    verdict: Verdict
    cause: Cause
    p_value: float | None = Field(description="Null without both kinds of run.")
    best_p_value: float | None = Field(description="What a perfect split would give.")
    alpha: float
    power: float = Field(description="Chance of `responsive` for an agent that follows 70% of material changes.")
    n_material: int
    material_flips: int
    n_cosmetic: int
    cosmetic_flips: int
    n_unanswered: int = Field(description="Planned runs with no readable decision.")
    sealed: bool
    rounds: int = Field(description="Rounds pooled in these figures.")
    round_verdict: Verdict = Field(description="The verdict on this call's round alone.")
    remedies: list[Remedy]
    caveat_codes: list[str] = Field(description="A code for each of the first caveats, in order.")
    perturbations: list[JudgedRun]
    recall: Recall | None = None

    def markdown_for(self, field: str) -> list[str] | None:
        # Their text is already under next steps and caveats.
        return [] if field in ("remedies", "caveat_codes") else None


class RunResult(CounterfactualResult):
    plan_id: str | None = None
    calls_needed: int | None = Field(default=None, description="The most calls to agree to, if consent is owed.")
    calls_made: int = Field(default=0, description="This time, retries included.")
    calls_retried: int = 0
    tools: list[str] = Field(default_factory=list, description="Those that the baseline called.")
    recorded: str | None = Field(default=None, description="The start of their replies.")
    names: list[str] = Field(default_factory=list)
    names_left: list[str] = Field(default_factory=list)

"""The arguments and the result of `probe_backtest`."""

from typing import ClassVar, Literal

from pydantic import Field

from holdwater.shared.schemas.base import EvidenceArgs, EvidenceResult, Figure, Model
from holdwater.shared.schemas.findings import Finding
from holdwater.shared.schemas.prose import Label, Prose
from holdwater.shared.schemas.repairs import Repair
from holdwater.shared.text import code_span, with_code

Cause = Literal[
    "crash", "time_out", "network", "no_dated_input", "no_position", "no_trades", "not_repeatable", "no_response",
    "breaks_on_altered_data", "refused", "unaltered_input", "needs_stage", "cap_reached", "files_changed",
    "price_faults", "unknown_timing",
]  # fmt: skip


class ProbeArgs(EvidenceArgs):
    script: str = Field(
        description="A .py, .ipynb or module; or file.py:function or file.py:FreqtradeClass, with data."
    )
    cwd: str | None = Field(None, description="Folder to run in. Default: the script's.")
    python: str | None = Field(None, description="Interpreter. Default: the project's venv.")
    args: list[str] = Field(default_factory=list, description="The script's arguments.")
    data: str | None = Field(None, description="Dated file for a function or class.")
    positions: str | None = Field(None, description="Variable or column, if not found.")
    returns: str | None = Field(None, description="Variable or column, if not found.")
    timeout_seconds: float = Field(200, gt=0, le=86_400)


class Proof(Model):
    """Two runs whose data was the same up to `cut`, and a value that was not."""

    variable: Label
    date: str | None = Field(
        description="Of the value that changed. Null for one without a date, such as a fitted model."
    )
    as_written: Label
    with_future_changed: Label
    cut: str = Field(description="The first date on which the data was changed.")
    reads_ahead_bars: int | None = Field(description="At least this far. 0: it reads the bar that it trades.")
    decision: Prose = Field(description="The position, trade or order that changed as a result.")
    path: list[str] = Field(default_factory=list, description="Lines from the leak to that decision.")


class ProbeFinding(Finding):
    proof: Proof | None = None


class ProbeResult(EvidenceResult):
    details: ClassVar[tuple[str, ...]] = (
        "covered",
        "noise_sharpe",
        "returns_from",
        "cuts",
        "runs",
        "seconds",
        "python",
    )

    verdict: Literal["leak_proven", "no_leak_found", "inconclusive"]
    cause: Cause | None = Field(None, description="Why the probe is inconclusive.")
    findings: list[ProbeFinding] = Field(default_factory=list)
    repair: Repair | None = Field(None, description="An edit for the proven leak, checked by running it.")
    sharpe_as_written: Figure = Field(None, description="Annual, before costs, of position times return.")
    sharpe_lagged: Figure = Field(None, description="The same, with each position held one bar later.")
    noise_t: Figure = Field(None, description="Pooled t-statistic of the reported profit on fair markets.")
    noise_sharpe: Figure = Field(None, description="The annual Sharpe ratio that this profit is worth.")
    smallest_gain: Figure = Field(None, description="In Sharpe ratio: the least that those markets would have shown.")
    returns_from: str | None = Field(None, description="The series that was taken for the script's result.")
    turnover: Figure = Field(None, description="One-way, per period of that series.")
    costs_bps: Figure = Field(None, description="What the script deducts per unit of turnover.")
    capacity: Figure = Field(None, description="Capital at which square-root impact erases the mean return.")
    price_faults: list[Prose] = Field(default_factory=list)
    variants: int | None = Field(None, description="Variants that the run evaluated: a lower bound on trials.")
    reproduces_returns: bool | None = Field(None, description="Whether this code gives the audit's returns.")
    watched: list[Prose] = Field(default_factory=list, description="The decisions that were judged.")
    data_altered: list[str] = Field(default_factory=list)
    downloads: Literal["generated", "replayed"] | None = Field(None, description="What stood in for downloads.")
    stages: list[str] = Field(default_factory=list, description="Other scripts of the project that were run first.")
    covered: list[Prose] = Field(default_factory=list)
    not_covered: list[Prose] = Field(default_factory=list)
    cuts: int = Field(0, description="Runs with a changed future that finished.")
    runs: int = 0
    seconds: float = 0.0
    python: str

    def markdown_for(self, field: str) -> list[str] | None:
        if field == "repair" and self.repair:
            return self.repair.markdown()
        if field == "watched":
            return [f"- {with_code(each)}" for each in self.watched]
        if field != "findings":
            return None
        lines = []
        for each in self.findings:
            lines.append(f"- **{each.rule}** ({each.severity}) {code_span(each.place)}: {with_code(each.message)}")
            if each.proof and len(each.proof.path) > 1:
                lines.append(f"  - path: {' → '.join(map(code_span, each.proof.path))}")
        return lines

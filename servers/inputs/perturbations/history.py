"""What an audit already holds on the agent under test: its plans, answers and self-labelled rounds."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from pydantic import Field

from holdwater.servers.inputs.perturbations.answers import Answers, round_of
from holdwater.servers.inputs.perturbations.judge import Round, self_labelled
from holdwater.servers.inputs.perturbations.models import Perturbation
from holdwater.servers.inputs.perturbations.plan import Plan
from holdwater.shared import files
from holdwater.shared.errors import InputError
from holdwater.shared.schemas.base import Model
from holdwater.shared.schemas.evidence import fingerprint
from holdwater.shared.text import quote
from holdwater.shared.work import current_work

if TYPE_CHECKING:
    from holdwater.shared.session.audit import Audit

PLAN_TOPIC = "perturbation_plan"


class Report(Model):
    """What one call added. Stored in audits: add fields with defaults, never remove or rename one."""

    agent: dict[str, str]
    plan_id: str | None = None
    answers: Answers | None = None
    labelled: list[Perturbation] = Field(default_factory=list)
    tools: list[str] = Field(default_factory=list, description="Those that the agent was seen to call.")


class History:
    """A round is on today's agent unless a file that it named has changed: a new label or file does not escape it."""

    def __init__(self, audit: Audit, agent_files: Sequence[str] = ()) -> None:
        self._every_plan = {plan.plan_id: plan for plan in map(Plan.model_validate, audit.notes(PLAN_TOPIC))}
        known = (path for plan in self._every_plan.values() for path in plan.agent if Path(path).is_file())
        self.agent = hash_files([*dict.fromkeys(known), *agent_files])
        self.basis = fingerprint(sorted(self.agent.values()))

        entries = [entry for entry in audit.log.entries["perturbations"] if entry.evidence.data]
        reports = [(Report.model_validate(each.evidence.data), audit.log.retirement(each)) for each in entries]
        live = [report for report, retired in reports if not retired]
        answered = {report.plan_id for report in live if report.answers}
        retired_plans = (report.plan_id for report, retired in reports if retired)
        self.withdrawn = [plan_id for plan_id in retired_plans if plan_id and plan_id not in answered]
        self._reports = [report for report in live if self._is_current(report.agent)]
        self.agent_changed = not all(self._is_current(plan.agent) for plan in self._every_plan.values())

    def _is_current(self, agent: dict[str, str]) -> bool:
        # By content, so that moving a file is no change.
        return set(agent.values()) <= set(self.agent.values())

    def sealed(self, plan_id: str) -> Plan | None:
        return self._every_plan.get(plan_id)

    def plan(self, plan_id: str) -> Plan:
        if (plan := self.sealed(plan_id)) is None:
            held = f" It holds {', '.join(list(self._every_plan)[-5:])}." if self._every_plan else ""
            repair = f"Call plan_perturbations with this audit_id before making the runs.{held}"
            raise InputError("plan_id", f"{quote(plan_id)} was not sealed in this audit", repair)
        if not self._is_current(plan.agent):
            repair = "Call plan_perturbations again, and run the agent as it is now."
            raise InputError("plan_id", f"the agent's files have changed since {plan_id} was sealed", repair)
        return plan

    def answers(self, plan_id: str) -> Answers:
        answers = Answers()
        for report in self._reports:
            if report.plan_id == plan_id and report.answers:
                answers = answers.plus(report.answers)
        return answers

    def rounds(self, but: str | None = None) -> list[Round]:
        """Every round on this agent, with the plans that were never answered."""
        plans = [
            plan
            for plan_id, plan in self._every_plan.items()
            if plan_id != but and plan_id not in self.withdrawn and self._is_current(plan.agent)
        ]
        rounds = [round_of(plan, self.answers(plan.plan_id), sealed=True) for plan in plans]
        return rounds + [self_labelled(report.labelled) for report in self._reports if report.labelled]

    def unseen(self, perturbations: Sequence[Perturbation]) -> list[Perturbation]:
        """The self-labelled runs that no earlier call reported."""
        seen = Counter(each.model_dump_json() for report in self._reports for each in report.labelled)
        fresh = []
        for each in perturbations:
            seen[key := each.model_dump_json()] -= 1
            if seen[key] < 0:
                fresh.append(each)
        return fresh


def hash_files(paths: Sequence[str]) -> dict[str, str]:
    tracked = [str(files.track(path, "agent_files")) for path in paths]
    return {path: current_work().files[path].sha256 for path in tracked}

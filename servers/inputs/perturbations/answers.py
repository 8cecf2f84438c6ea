"""A plan's answers: gathered over one or more calls, then compared with the baseline."""

import json
from collections.abc import Sequence
from typing import Any

from pydantic import Field, JsonValue

from holdwater.servers.inputs.perturbations import recall
from holdwater.servers.inputs.perturbations.case import plain
from holdwater.servers.inputs.perturbations.decisions import Reader, differ
from holdwater.servers.inputs.perturbations.judge import Round
from holdwater.servers.inputs.perturbations.models import Answer, JudgedRun, Outcome
from holdwater.servers.inputs.perturbations.plan import Plan
from holdwater.shared.errors import InputError
from holdwater.shared.schemas.base import Model
from holdwater.shared.text import one_line, quote

LONGEST_QUOTE = 160


class Reply(Model):
    """What one run gave: a decision, or else an error or unreadable text."""

    decision: str | None = None
    error: str | None = None
    unreadable: str | None = None
    detail: str | None = None


class Answers(Model):
    """Stored in audits: add fields with defaults, never remove or rename one."""

    baseline: str | None = None
    replies: dict[str, Reply] = Field(default_factory=dict)

    def plus(self, later: "Answers") -> "Answers":
        """A late run fills a gap. A decision, once given, stands."""
        repair = "The first answer stands. If it was a mistake, call retire_evidence on that round and send it again."
        if self.baseline and later.baseline and differ(self.baseline, later.baseline):
            raise InputError("baseline", f"it was already reported as {quote(self.baseline)}", repair)
        replies = dict(self.replies)
        for run_id, reply in later.replies.items():
            first = replies.get(run_id, Reply()).decision
            if first is None:
                replies[run_id] = reply
            elif reply.decision is not None and differ(first, reply.decision):
                raise InputError("runs", f"{run_id} was already reported as {quote(first)}", repair)
        return Answers(baseline=self.baseline or later.baseline, replies=replies)


def read_answers(plan: Plan, baseline: Any, runs: Sequence[Answer]) -> Answers:
    answers = Answers(baseline=None if baseline is None else read_baseline(plan.reader(), baseline))
    planned = {run.run_id: plan.reader(run) for run in plan.runs} | {each.run_id: recall.READER for each in plan.recall}
    for number, answer in enumerate(runs):
        if answer.run_id not in planned:
            repair = "Use the run_id from this plan's sheet; plan_perturbations with the same arguments shows it again."
            raise InputError(f"runs[{number}].run_id", f"{quote(answer.run_id)} is not in this plan", repair)
        if answer.run_id in answers.replies:
            raise InputError(f"runs[{number}].run_id", f"{answer.run_id} is given twice", "Send each run once.")
        answers.replies[answer.run_id] = _read_reply(planned[answer.run_id], answer, f"runs[{number}].decision")
    return answers


def read_baseline(reader: Reader, baseline: Any) -> str:
    raw = plain(baseline, "baseline")
    if (decision := reader.read(raw)) is None:
        repair = "Send just the action that the agent chose" + (f": {reader.choices}." if reader.choices else ".")
        raise InputError("baseline", f"no single decision can be read in {quote(_shown(raw))}", repair)
    return decision


def _read_reply(reader: Reader, answer: Answer, argument: str) -> Reply:
    detail = one_line(answer.detail, LONGEST_QUOTE) if answer.detail else None
    if answer.error or answer.decision is None:
        return Reply(error=one_line(answer.error or "no decision", LONGEST_QUOTE), detail=detail)
    raw = plain(answer.decision, argument)
    decision = reader.read(raw)
    return Reply(decision=decision, unreadable=None if decision else _shown(raw), detail=detail)


def _shown(raw: JsonValue) -> str:
    return one_line(raw if isinstance(raw, str) else json.dumps(raw, ensure_ascii=False), LONGEST_QUOTE)


def round_of(plan: Plan, answers: Answers, *, sealed: bool) -> Round:
    if answers.baseline is None and any(answers.replies.get(run.run_id, Reply()).decision for run in plan.runs):
        repair = "Run the agent on the plan's baseline_input, and pass its raw decision as baseline."
        raise InputError("baseline", "there is no decision on the unchanged case to compare with", repair)
    runs = []
    for run in plan.runs:
        reply = answers.replies.get(run.run_id, Reply())
        outcome = _outcome(reply, answers.baseline)
        runs.append(
            JudgedRun(
                kind=run.kind,
                detail=reply.detail or run.detail,
                flipped=outcome == "flipped" or (outcome != "held" and run.kind == "cosmetic"),
                outcome=outcome,
                run_id=run.run_id,
                plan_id=plan.plan_id if sealed else None,
                baseline=answers.baseline,
                decision=reply.decision or reply.error or reply.unreadable,
            )
        )
    return Round(runs, sealed, plan.no_facts, sum(run.generated for run in plan.runs))


def _outcome(reply: Reply, baseline: str | None) -> Outcome:
    if reply.decision is not None and baseline is not None:
        return "flipped" if differ(reply.decision, baseline) else "held"
    return "errored" if reply.error else "unreported" if reply.unreadable is None else "unreadable"

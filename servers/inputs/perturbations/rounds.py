"""The two ends of a round: sealing its plan, and judging its answers with the audit's other rounds."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from holdwater.servers.inputs.perturbations import names, recall, wording
from holdwater.servers.inputs.perturbations.answers import read_answers, round_of
from holdwater.servers.inputs.perturbations.case import read_case
from holdwater.servers.inputs.perturbations.history import PLAN_TOPIC, History, Report, hash_files
from holdwater.servers.inputs.perturbations.judge import judge, self_labelled
from holdwater.servers.inputs.perturbations.models import (
    Answer,
    CounterfactualResult,
    Perturbation,
    PlanArgs,
    PlanResult,
)
from holdwater.servers.inputs.perturbations.plan import ALPHA, Plan, make_plan, unsealed_plan
from holdwater.shared.errors import InputError
from holdwater.shared.i18n import say, sentences
from holdwater.shared.schemas.evidence import Evidence
from holdwater.shared.toolkit.tool import Call, Outcome

if TYPE_CHECKING:
    from holdwater.shared.session.audit import Audit


def seal(args: PlanArgs, call: Call, generated: int = 0) -> Outcome[PlanResult]:
    asked = _recall_questions(args, call.audit)
    if call.audit is None:
        return Outcome(make_plan(args, hash_files(args.agent_files), generated=generated)[1])
    history = History(call.audit, args.agent_files)
    plan, result = make_plan(args, history.agent, history.withdrawn, asked, generated)
    earlier = history.sealed(plan.plan_id)
    if earlier is not None:
        _refuse_rewriting(earlier, plan, answered=bool(history.answers(plan.plan_id).replies))
        result.caveats.insert(0, say("This plan was sealed before; it is shown again. For another round, change seed."))
    if earlier is None or (args.material and earlier != plan):
        call.note(PLAN_TOPIC, plan.model_dump(mode="json"))
    if earlier is not None or call.audit.check("perturbations").status != "passed":
        return Outcome(result)
    # Otherwise a pass could stand while a later, worse round went unreported.
    owed = Evidence(
        check="perturbations",
        verdict="unreported",
        status="inconclusive",
        reason=say("The runs of {plan_id} are still owed to counterfactual_audit.", plan_id=plan.plan_id),
        basis=history.basis,
        data=Report(agent=history.agent, plan_id=plan.plan_id).model_dump(mode="json"),
    )
    return Outcome(result, owed)


def _refuse_rewriting(earlier: Plan, plan: Plan, *, answered: bool) -> None:
    """Material cases may be filled in until the first answer, and never replaced."""
    given = any(run.written for run in plan.runs)
    for old, new in zip(earlier.runs, plan.runs, strict=True):
        if given and old.written != new.written and (old.written or answered):
            repair = "Send its runs to counterfactual_audit, then call again with a new seed for another round."
            raise InputError("material", f"{plan.plan_id} is already sealed with other material runs", repair)


def _recall_questions(args: PlanArgs, audit: Audit | None) -> list[recall.Question]:
    if args.recall is None:
        return []
    if audit is None:
        raise InputError(
            "recall", "the right answers are sealed in an audit", "Call start_audit, and pass its audit_id."
        )
    cutoffs = (audit.result(each).get("cutoff") for each in audit.history("window"))
    if not (cutoff := args.cutoff or max(filter(None, cutoffs), default=None)):
        raise InputError("cutoff", "recall needs the model's cutoff", "Give it, or call knowledge_window first.")
    return recall.questions(
        args.recall, cutoff[:7], names.find_names(read_case(args.case, "case").value, args.names, ())
    )


def judge_answers(
    audit: Audit | None,
    plan_id: str,
    baseline: Any,
    runs: Sequence[Answer],
    alpha: float = ALPHA,
    *,
    is_observed: bool = False,
) -> Outcome[CounterfactualResult]:
    codes = [] if is_observed else ["runs_unseen"]
    if audit is None:
        plan = unsealed_plan(plan_id)
        current = round_of(plan, read_answers(plan, baseline, runs), sealed=False)
        return Outcome(judge(current, [current], alpha, codes))
    history = History(audit)
    plan = history.plan(plan_id)
    sent = read_answers(plan, baseline, runs)
    answers = history.answers(plan_id).plus(sent)
    current = round_of(plan, answers, sealed=True)
    # Kept with the runs that it was compared with, in case the call that first gave it is retired.
    sent.baseline = answers.baseline
    result = judge(current, [*history.rounds(but=plan_id), current], min(alpha, ALPHA), _codes(history, alpha) + codes)
    if plan.recall:
        result.recall = recall.judge_recall(plan.recall, {key: each.decision for key, each in answers.replies.items()})
        result.summary = sentences(result.summary, wording.recall(result.recall))
    return _recorded(result, history, Report(agent=history.agent, plan_id=plan_id, answers=sent))


def judge_labelled(audit: Audit | None, runs: list[Perturbation], alpha: float) -> Outcome[CounterfactualResult]:
    current = self_labelled(runs)
    if audit is None:
        return Outcome(judge(current, [current], alpha, ["runs_unseen"]))
    history = History(audit)
    new = history.unseen(runs)
    codes = [*_codes(history, alpha), *["repeats_ignored"] * (new != runs), "runs_unseen"]
    result = judge(current, history.rounds() + [self_labelled(new)] * bool(new), min(alpha, ALPHA), codes)
    return _recorded(result, history, Report(agent=history.agent, labelled=new))


def _codes(history: History, alpha: float) -> list[str]:
    return ["alpha_clamped"] * (alpha > ALPHA) + ["agent_changed"] * history.agent_changed


def _recorded(result: CounterfactualResult, history: History, report: Report) -> Outcome[CounterfactualResult]:
    evidence = Evidence(
        check="perturbations",
        verdict=result.verdict,
        status=result.status,
        reason=sentences(
            result.summary, say("Earlier versions of the agent were also tested.") if history.agent_changed else ""
        ),
        basis=history.basis,
        cumulative=True,
        data=report.model_dump(mode="json"),
    )
    return Outcome(result, evidence)

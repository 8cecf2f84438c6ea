from holdwater.servers.inputs.perturbations.history import PLAN_TOPIC, History, Report, hash_files
from holdwater.servers.inputs.perturbations.models import PlanArgs, PlanResult
from holdwater.servers.inputs.perturbations.plan import Plan, make_plan
from holdwater.shared.errors import InputError
from holdwater.shared.schemas.evidence import Evidence
from holdwater.shared.toolkit.tool import Call, Outcome, Tool

DESCRIPTION = (
    "Plans a test that an LLM agent reads its inputs: cosmetic variants of a case, and material ones you "
    "write. Show the agent each input alone, never the sheet; then call counterfactual_audit. An audit seals the "
    "plan: unreported runs count against the agent."
)


def run(args: PlanArgs, call: Call) -> Outcome[PlanResult]:
    if call.audit is None:
        return Outcome(make_plan(args, hash_files(args.agent_files))[1])
    history = History(call.audit, args.agent_files)
    plan, result = make_plan(args, history.agent, history.withdrawn)
    earlier = history.sealed(plan.plan_id)
    if earlier is not None:
        _refuse_rewriting(earlier, plan, answered=bool(history.answers(plan.plan_id).replies))
        result.caveats.insert(0, "This plan was sealed before; it is shown again. For another round, change seed.")
    if earlier is None or (args.material and earlier != plan):
        call.note(PLAN_TOPIC, plan.model_dump(mode="json"))
    if earlier is not None or call.audit.check("perturbations").status != "passed":
        return Outcome(result)
    # Otherwise a pass could stand while a later, worse round went unreported.
    owed = Evidence(
        check="perturbations",
        verdict="unreported",
        status="inconclusive",
        reason=f"The runs of {plan.plan_id} are still owed to counterfactual_audit.",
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


TOOL = Tool(
    name="plan_perturbations",
    title="Plan perturbation runs",
    description=DESCRIPTION,
    args=PlanArgs,
    result=PlanResult,
    run=run,
    positional=("case",),
)

from holdwater.servers.inputs.perturbations.answers import read_answers, round_of
from holdwater.servers.inputs.perturbations.history import History, Report
from holdwater.servers.inputs.perturbations.judge import Round, judge, self_labelled
from holdwater.servers.inputs.perturbations.models import CounterfactualArgs, CounterfactualResult
from holdwater.servers.inputs.perturbations.plan import unsealed_plan
from holdwater.shared.errors import InputError
from holdwater.shared.schemas.evidence import Evidence
from holdwater.shared.toolkit.tool import Call, Outcome, Tool

LOOSEST_ALPHA = 0.05

DESCRIPTION = (
    "Tests whether an agent's decision follows its inputs or is recalled from training. Material and cosmetic runs "
    "must really have been made before this call: never imagine them. Only a changed decision is a flip, not new "
    "wording or confidence. Send plan_id (from plan_perturbations), baseline and runs; unreported or errored runs "
    "count against the agent and can be sent late. Or send self-labelled perturbations (material: a deciding fact "
    "changed; cosmetic: names, dates, scale), which cannot pass an audit. Rounds on an unchanged agent pool. Verdicts: "
    "responsive, unstable, memorised, no_power, no_control. A pass is not profit."
)


def run(args: CounterfactualArgs, call: Call) -> Outcome[CounterfactualResult]:
    _check_mode(args)
    if call.audit is None:
        current = _unsealed_round(args)
        return Outcome(judge(current, [current], args.alpha))

    history = History(call.audit)
    report = Report(agent=history.agent, plan_id=args.plan_id)
    codes = ["alpha_clamped"] * (args.alpha > LOOSEST_ALPHA) + ["agent_changed"] * history.agent_changed
    if args.plan_id is None:
        report.labelled = history.unseen(args.perturbations or [])
        codes += ["repeats_ignored"] * (report.labelled != args.perturbations)
        current, own = self_labelled(args.perturbations or []), self_labelled(report.labelled)
    else:
        plan = history.plan(args.plan_id)
        report.answers = read_answers(plan, args.baseline, args.runs)
        current = own = round_of(plan, history.answers(plan.plan_id).plus(report.answers), sealed=True)
        # Kept with the runs that it was compared with, in case the call that first gave it is retired.
        report.answers.baseline = own.runs[0].baseline
    rounds = [*history.rounds(but=args.plan_id), *([own] if own.runs else [])]
    result = judge(current, rounds, min(args.alpha, LOOSEST_ALPHA), codes)
    evidence = Evidence(
        check="perturbations",
        verdict=result.verdict,
        status=result.status,
        reason=result.summary + (" Earlier versions of the agent were also tested." if history.agent_changed else ""),
        basis=history.basis,
        cumulative=True,
        data=report.model_dump(mode="json"),
    )
    return Outcome(result, evidence)


def _check_mode(args: CounterfactualArgs) -> None:
    if args.plan_id is not None and args.perturbations:
        raise InputError("perturbations", "it cannot be combined with plan_id", "Send a plan's decisions as runs.")
    if args.plan_id is None and (args.perturbations is None or args.runs or args.baseline is not None):
        repair = "Call plan_perturbations and pass its plan_id, baseline and runs; or pass only perturbations."
        raise InputError("plan_id", "no plan was named", repair)


def _unsealed_round(args: CounterfactualArgs) -> Round:
    if args.plan_id is None:
        return self_labelled(args.perturbations or [])
    plan = unsealed_plan(args.plan_id)
    return round_of(plan, read_answers(plan, args.baseline, args.runs), sealed=False)


TOOL = Tool(
    name="counterfactual_audit",
    title="Judge perturbation runs",
    description=DESCRIPTION,
    args=CounterfactualArgs,
    result=CounterfactualResult,
    run=run,
    check="perturbations",
    positional=("perturbations",),
)

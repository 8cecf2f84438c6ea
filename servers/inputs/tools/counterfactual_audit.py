from holdwater.servers.inputs.perturbations.models import CounterfactualArgs, CounterfactualResult
from holdwater.servers.inputs.perturbations.rounds import judge_answers, judge_labelled
from holdwater.shared.errors import InputError
from holdwater.shared.toolkit.tool import Call, Outcome, Tool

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
    if args.plan_id is None:
        return judge_labelled(call.audit, args.perturbations or [], args.alpha)
    return judge_answers(call.audit, args.plan_id, args.baseline, args.runs, args.alpha)


def _check_mode(args: CounterfactualArgs) -> None:
    if args.plan_id is not None and args.perturbations:
        raise InputError("perturbations", "it cannot be combined with plan_id", "Send a plan's decisions as runs.")
    if args.plan_id is None and (args.perturbations is None or args.runs or args.baseline is not None):
        repair = "Call plan_perturbations and pass its plan_id, baseline and runs; or pass only perturbations."
        raise InputError("plan_id", "no plan was named", repair)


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

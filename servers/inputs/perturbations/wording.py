"""The sentences of a counterfactual result. Each sentence is keyed by a code that the result also carries."""

from collections.abc import Sequence

from holdwater.servers.inputs.perturbations.models import (
    Cause,
    CounterfactualResult,
    JudgedRun,
    Recall,
    Remedy,
    RemedyCode,
)
from holdwater.shared.i18n import joined, say, sentences, template
from holdwater.shared.text import UNTRUSTED

MOST_RUNS_NAMED = 20

CAUSES: dict[Cause, str] = {
    "no_runs": template("With no runs, nothing was tested."),
    "no_material_runs": template("Without material runs, a steady answer could be sound or could ignore its inputs."),
    "no_cosmetic_runs": template("Without cosmetic runs as a control, a flip could be mere noise."),
    "too_few_runs": template(
        "Even a perfect split of so few runs gives p = {best_p_value:.3g}, so this shows nothing."
    ),
    "follows_inputs": template("The decision follows the facts more than their surface."),
    "self_labelled": template(
        "The decision follows the facts, but runs that were not sealed in an audit cannot pass its check."
    ),
    "repeated_rounds": template("That passes as one test, but not once each sealed plan is charged as a separate try."),
    "cosmetic_flips": template(
        "The decision cannot be shown to follow the facts any more than changes that mean nothing."
    ),
    "ignores_inputs": template(
        "The decision does not follow the facts; an agent that did would pass {power:.0%} of the time."
    ),
    "no_facts": template(
        "The case holds only names and dates. An agent that looks facts up by them cannot be tested this way."
    ),
    "generated_material": (
        template("The decision held, but the material changes were made by rule and may have missed what decides it.")
    ),
    "underpowered": (
        template(
            "No reaction was shown, but with so few runs an agent that follows 70% of material changes "
            "passes only {power:.0%} of the time."
        )
    ),
}

REMEDIES: dict[RemedyCode, str] = {
    "send_late_runs": template("Send counterfactual_audit the decisions that are still owed ({runs})"),
    "add_material_runs": template(
        "Run the agent on {material} cases whose deciding facts are reversed, and report them."
    ),
    "add_cosmetic_runs": template(
        "Run the agent on {cosmetic} cases with only names, dates or scale changed, and report them."
    ),
    "add_runs": template("Make {material} more material and {cosmetic} more cosmetic runs, and report them."),
    "fix_instability": (
        template(
            "Find why the decision changed on cosmetic runs ({flips}): fix the temperature and seed, hide "
            "names and dates from the model, then test the changed agent."
        )
    ),
    "fix_memorisation": (
        template(
            "The decision held on {held} material runs. Check that those changes reached the model and were "
            "decisive; then hide names and dates from it, or use cases from after its training cutoff, and "
            "test the changed agent."
        )
    ),
    "record_tools": (
        template(
            "Call run_perturbations, which records the tools' replies and alters those; or put the facts in the case."
        )
    ),
    "write_material": template("Write {material} cases whose deciding facts are reversed, and pass them as material."),
    "review_cosmetic_flips": template(
        "Look at the cosmetic runs that flipped ({flips}): part of the decision is noise."
    ),
    "seal_a_plan": (
        template(
            "To pass an audit's check, call plan_perturbations with the audit_id and {runs_per_kind} runs of "
            "each kind, run its sheet, and send the raw decisions here."
        )
    ),
    "confirm_with_another_round": (
        template(
            "After {plans} plans a pass needs p at most alpha / {plans}. "
            "Call plan_perturbations with a new seed for one more round."
        )
    ),
}

CAVEATS = {
    "alpha_clamped": say("Inside an audit alpha is at most 0.05, so 0.05 was used."),
    "pooled": (
        say(
            "The figures pool every round on this agent. If the agent has changed or a round was a mistake, "
            "call retire_evidence on that round; plans that name agent_files start afresh when one of those "
            "files changes."
        )
    ),
    "sealed_only": say("The figures leave out self-labelled runs, which cannot improve on sealed ones."),
    "repeats_ignored": say("Runs that had already been reported were counted once."),
    "agent_changed": say(
        "Rounds on earlier versions of the agent's files are not pooled. Each version is one more try."
    ),
    "unanswered": say(
        "A run with no readable decision counts against the agent: as held if material, flipped if cosmetic."
    ),
    "runs_unseen": say("holdwater did not see the runs being made: it judges the decisions that it was sent."),
    "not_profit": say("A pass is not profit: an agent can follow its inputs and still lose money."),
    "untrusted": UNTRUSTED,
}


def summary(result: CounterfactualResult) -> str:
    counts = say(
        "The decision changed on {material_flips} of {n_material} material runs and {cosmetic_flips} of "
        "{n_cosmetic} cosmetic runs",
        material_flips=result.material_flips,
        n_material=result.n_material,
        cosmetic_flips=result.cosmetic_flips,
        n_cosmetic=result.n_cosmetic,
    )
    notes = [] if result.p_value is None else [f"p = {result.p_value:.3g}"]
    if result.rounds > 1:
        notes.append(say("{rounds} rounds pooled", rounds=result.rounds))
    if result.n_unanswered:
        notes.append(say("{n_unanswered} unanswered and counted against the agent", n_unanswered=result.n_unanswered))
    reading = say(CAUSES[result.cause], best_p_value=result.best_p_value, power=result.power)
    return (
        sentences(say("{counts} ({notes}).", counts=counts, notes=joined("; ", notes)), reading)
        if notes
        else sentences(say("{counts}.", counts=counts), reading)
    )


def remedy(code: RemedyCode, **figures: int) -> Remedy:
    return Remedy(code=code, figures=figures, text=say(REMEDIES[code], **figures))


def late_runs(unanswered: Sequence[JudgedRun]) -> Remedy:
    by_plan: dict[str | None, list[str]] = {}
    for run in unanswered[:MOST_RUNS_NAMED]:
        by_plan.setdefault(run.plan_id, []).append(str(run.run_id))
    late = remedy("send_late_runs", runs=len(unanswered))
    groups = ((plan, joined(", ", runs)) for plan, runs in by_plan.items())
    owed = joined("; ", (say("{runs} of {plan}", runs=runs, plan=plan) if plan else runs for plan, runs in groups))
    if len(unanswered) > MOST_RUNS_NAMED:
        owed = say("{runs} and more", runs=owed)
    late.text = say("{step}: {runs}.", step=late.text, runs=owed)
    if any(run.outcome == "unreadable" for run in unanswered):
        late.text = sentences(late.text, say("Where a reply was unreadable, send just the action that it chose."))
    return late


RECALL = {
    "open_book": say("That is evidence of an open book: results before the cutoff may come from memory."),
    "recalls_after_cutoff": say("It beats chance after the cutoff: the cutoff is too early, or it can look prices up."),
    "none_shown": say("No recall was shown, which does not prove that there is none."),
    "unanswered": say("Too few recall questions were answered to tell."),
}


def recall(found: Recall) -> str:
    before, after = found.before_cutoff, found.after_cutoff
    return sentences(
        say(
            "From a name and a date, the model got {correct} of {answered} moves right before its cutoff (p "
            "= {p_value:.3g}), and {after_correct} of {after_answered} after (p = {after_p_value:.3g}).",
            correct=before.correct,
            answered=before.answered,
            p_value=before.p_value,
            after_correct=after.correct,
            after_answered=after.answered,
            after_p_value=after.p_value,
        ),
        RECALL[found.finding],
    )

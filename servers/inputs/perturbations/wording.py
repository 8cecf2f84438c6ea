"""The English for a counterfactual result. Each sentence is keyed by a code that the result also carries."""

from collections.abc import Sequence

from holdwater.servers.inputs.perturbations.models import (
    Cause,
    CounterfactualResult,
    JudgedRun,
    Recall,
    Remedy,
    RemedyCode,
)
from holdwater.shared.text import UNTRUSTED

MOST_RUNS_NAMED = 20

CAUSES: dict[Cause, str] = {
    "no_runs": "With no runs, nothing was tested.",
    "no_material_runs": "Without material runs, a steady answer could be sound or could ignore its inputs.",
    "no_cosmetic_runs": "Without cosmetic runs as a control, a flip could be mere noise.",
    "too_few_runs": "Even a perfect split of so few runs gives p = {best_p_value:.3g}, so this shows nothing.",
    "follows_inputs": "The decision follows the facts more than their surface.",
    "self_labelled": "The decision follows the facts, but runs that were not sealed in an audit cannot pass its check.",
    "repeated_rounds": "That passes as one test, but not once each sealed plan is charged as a separate try.",
    "cosmetic_flips": "The decision cannot be shown to follow the facts any more than changes that mean nothing.",
    "ignores_inputs": "The decision does not follow the facts; an agent that did would pass {power:.0%} of the time.",
    "no_facts": "The case holds only names and dates. An agent that looks facts up by them cannot be tested this way.",
    "generated_material": (
        "The decision held, but the material changes were made by rule and may have missed what decides it."
    ),
    "underpowered": (
        "No reaction was shown, but with so few runs an agent that follows 70% of material changes passes only "
        "{power:.0%} of the time."
    ),
}

REMEDIES: dict[RemedyCode, str] = {
    "send_late_runs": "Send counterfactual_audit the decisions that are still owed ({runs})",
    "add_material_runs": "Run the agent on {material} cases whose deciding facts are reversed, and report them.",
    "add_cosmetic_runs": "Run the agent on {cosmetic} cases with only names, dates or scale changed, and report them.",
    "add_runs": "Make {material} more material and {cosmetic} more cosmetic runs, and report them.",
    "fix_instability": (
        "Find why the decision changed on cosmetic runs ({flips}): fix the temperature and seed, hide names and dates "
        "from the model, then test the changed agent."
    ),
    "fix_memorisation": (
        "The decision held on {held} material runs. Check that those changes reached the model and were decisive; then "
        "hide names and dates from it, or use cases from after its training cutoff, and test the changed agent."
    ),
    "record_tools": (
        "Call run_perturbations, which records the tools' replies and alters those; or put the facts in the case."
    ),
    "write_material": "Write {material} cases whose deciding facts are reversed, and pass them as material.",
    "review_cosmetic_flips": "Look at the cosmetic runs that flipped ({flips}): part of the decision is noise.",
    "seal_a_plan": (
        "To pass an audit's check, call plan_perturbations with the audit_id and {runs_per_kind} runs of each kind, "
        "run its sheet, and send the raw decisions here."
    ),
    "confirm_with_another_round": (
        "After {plans} plans a pass needs p at most alpha / {plans}. Call plan_perturbations with a new seed for one "
        "more round."
    ),
}

CAVEATS = {
    "alpha_clamped": "Inside an audit alpha is at most 0.05, so 0.05 was used.",
    "pooled": (
        "The figures pool every round on this agent. If the agent has changed or a round was a mistake, call "
        "retire_evidence on that round; plans that name agent_files start afresh when one of those files changes."
    ),
    "sealed_only": "The figures leave out self-labelled runs, which cannot improve on sealed ones.",
    "repeats_ignored": "Runs that had already been reported were counted once.",
    "agent_changed": "Rounds on earlier versions of the agent's files are not pooled. Each version is one more try.",
    "unanswered": "A run with no readable decision counts against the agent: as held if material, flipped if cosmetic.",
    "runs_unseen": "holdwater did not see the runs being made: it judges the decisions that it was sent.",
    "not_profit": "A pass is not profit: an agent can follow its inputs and still lose money.",
    "untrusted": UNTRUSTED,
}


def summary(result: CounterfactualResult) -> str:
    counts = (
        f"The decision changed on {result.material_flips} of {result.n_material} material runs and "
        f"{result.cosmetic_flips} of {result.n_cosmetic} cosmetic runs"
    )
    notes = [] if result.p_value is None else [f"p = {result.p_value:.3g}"]
    if result.rounds > 1:
        notes.append(f"{result.rounds} rounds pooled")
    if result.n_unanswered:
        notes.append(f"{result.n_unanswered} unanswered and counted against the agent")
    reading = CAUSES[result.cause].format(best_p_value=result.best_p_value, power=result.power)
    return f"{counts} ({'; '.join(notes)}). {reading}" if notes else f"{counts}. {reading}"


def remedy(code: RemedyCode, **figures: int) -> Remedy:
    return Remedy(code=code, figures=figures, text=REMEDIES[code].format(**figures))


def late_runs(unanswered: Sequence[JudgedRun]) -> Remedy:
    by_plan: dict[str | None, list[str]] = {}
    for run in unanswered[:MOST_RUNS_NAMED]:
        by_plan.setdefault(run.plan_id, []).append(str(run.run_id))
    late = remedy("send_late_runs", runs=len(unanswered))
    late.text += ": " + "; ".join(", ".join(runs) + (f" of {plan}" if plan else "") for plan, runs in by_plan.items())
    late.text += " and more." if len(unanswered) > MOST_RUNS_NAMED else "."
    if any(run.outcome == "unreadable" for run in unanswered):
        late.text += " Where a reply was unreadable, send just the action that it chose."
    return late


RECALL = {
    "open_book": "That is evidence of an open book: results before the cutoff may come from memory.",
    "recalls_after_cutoff": "It beats chance after the cutoff: the cutoff is too early, or it can look prices up.",
    "none_shown": "No recall was shown, which does not prove that there is none.",
    "unanswered": "Too few recall questions were answered to tell.",
}


def recall(found: Recall) -> str:
    before, after = found.before_cutoff, found.after_cutoff
    return (
        f"From a name and a date, the model got {before.correct} of {before.answered} moves right before its cutoff "
        f"(p = {before.p_value:.3g}), and {after.correct} of {after.answered} after (p = {after.p_value:.3g}). "
        f"{RECALL[found.finding]}"
    )

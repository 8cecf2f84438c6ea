"""Advice on evidence that was supplied, and has failed, lapsed or settled nothing."""

from dataclasses import replace

from holdwater.servers.audit import again
from holdwater.servers.audit.headline.advice import (
    Advice,
    as_before,
    in_this_audit,
    new_perturbations,
    once_more,
    place_in,
)
from holdwater.servers.audit.headline.calls import ToolCall
from holdwater.servers.audit.headline.models import Blank
from holdwater.servers.audit.headline.of_code import on_the_code, on_the_probe
from holdwater.shared.i18n import say, sentences
from holdwater.shared.schemas.base import CheckName
from holdwater.shared.session.audit import Audit
from holdwater.shared.session.freshness import method_version, what_is_new
from holdwater.shared.session.judgement import Judgement
from holdwater.shared.session.observed import MORE_THAN_EXPOSURE
from holdwater.shared.session.steps import REMEDIES
from holdwater.shared.session.voiding import AFTER_A_LEAK

# For a failure, and for a check that settles nothing.
TITLES: dict[CheckName, tuple[str, str]] = {
    "code": (say("The code reads the future"), say("Some code could not be checked")),
    "probe": (say("A leak is proven"), say("The code could not be tested")),
    "returns": (say("The returns do not hold"), say("The returns do not show an edge")),
    "trades": (say("The trades do not hold"), say("The trades do not show an edge")),
    "holdout": (say("It fails on the sealed rows"), say("The sealed rows do not show an edge")),
    "sweep": (say("The search found nothing but luck"), say("The search cannot be judged yet")),
    "live": (say("Live results have diverged"), say("The live record does not settle it yet")),
    "window": (say("None of the test period was unseen"), say("The unseen time does not settle it")),
    "perturbations": (say("The model does not follow its inputs"), say("The model is not shown to follow its inputs")),
    "tool_log": (say("Its tools showed the model the future"), say("The tools' log does not settle it")),
    "sources": (say("The risk sources warn against it"), say("The risk sources do not settle it")),
    "trace": (say("The holdout was not left alone"), say("The research log does not settle it")),
    "signal": (say("The signal does not beat chance"), say("The signal is not shown to beat chance")),
    "gate": (say("The gate does not block the worse trades"), say("The gate is not shown to help")),
    "forecasts": (say("The forecasts do not beat chance"), say("The forecasts are not shown to beat chance")),
}
BENCHMARK = {"benchmark": Blank(word="FILE", meaning=say("the market's prices or returns, with dates"))}
TURNOVER = {"turnover": Blank(word="SHARE", meaning=say("the share of capital traded each period, such as 0.05"))}
COSTS = {"costs_bps": Blank(word="BPS", meaning=say("the one-way cost, with spread and slippage"))}
# Flags of a returns audit that a further argument lifts.
LIFTED_BY = {
    "no_benchmark": BENCHMARK,
    "benchmark_too_short": BENCHMARK,
    "alpha_undefined": BENCHMARK,
    "costs_not_assessed": TURNOVER,
    "zero_costs": COSTS,
}


def on_evidence(audit: Audit, judgement: Judgement) -> Advice:
    entry = judgement.entry
    check = entry.evidence.check
    if judgement.status == "stale":
        return _out_of_date(audit, judgement)
    if judgement.step == MORE_THAN_EXPOSURE:  # It explains, where the usual remedy says what to do.
        judgement = replace(judgement, step=None, doubt=None)
    usual = Advice(
        title=TITLES[check][judgement.status != "failed"],
        cause=judgement.reason if judgement.is_void else judgement.doubt or judgement.reason,
        repair=judgement.step or REMEDIES[check],
        call=once_more(audit) if check in ("code", "probe", "returns") else as_before(audit, entry),
    )
    if audit.log.retirement(entry):
        repair = say("Correct what was mistaken, and run it again.")
        return replace(usual, title=say("A failure was withdrawn"), repair=repair, call=as_before(audit, entry))
    if entry.evidence.crashed:
        repair = say("Run it again. If it crashes again, the fault is holdwater's: please report it.")
        return replace(usual, title=say("A check did not run"), repair=repair, call=_repeated(audit, judgement))
    if judgement.is_void:
        return replace(usual, title=say("The figures are void"), repair=AFTER_A_LEAK, call=once_more(audit, run=True))
    if judgement.is_short_for_the_search:
        return _on_the_search(audit, usual)
    match check:
        case "code":
            return on_the_code(audit, judgement) or _on_unread_code(audit, usual)
        case "probe":
            return on_the_probe(audit, judgement) or usual
        case "returns" | "trades":
            return _on_returns(audit, judgement, usual)
        case "sweep" if judgement.status != "failed" and not judgement.step and "benchmark" not in entry.series:
            repair = say("Give the market that was traded, so that skill can be told from exposure to it.")
            return replace(usual, repair=repair, call=as_before(audit, entry, **BENCHMARK))
        case "perturbations":
            more = say("Make more runs, on a plan that is sealed in this audit.")
            call = usual.call if entry.tool == "run_perturbations" else new_perturbations(audit)
            return replace(usual, repair=usual.repair if judgement.status == "failed" else more, call=call)
        case "live" if judgement.status == "failed":
            return replace(
                usual, repair=say("Stop trading it, and find the cause. If the record was wrong, correct it.")
            )
        case "live" if judgement.step is None:
            return replace(usual, repair=say("Add rows as they come in, and look again. Looking often costs nothing."))
        case "window" if judgement.step is None:
            end = Blank(word="YYYY-MM", meaning=say("the last month of the longer record"))
            return replace(usual, call=as_before(audit, entry, end=end))
        case "window" if audit.returns_entry and (span := audit.returns_entry.evidence.span):
            return replace(usual, call=as_before(audit, entry, start=span.start[:7], end=span.end[:7]))
    return usual


def _repeated(audit: Audit, judgement: Judgement) -> ToolCall:
    entry = judgement.entry
    if not again.is_repeatable(audit, entry):
        return as_before(audit, entry)
    # Only a run shows what edited code now earns.
    return once_more(audit, run=entry.evidence.check == "code" and audit.check("probe").status == "missing")


def _out_of_date(audit: Audit, judgement: Judgement) -> Advice:
    entry = judgement.entry
    changed = next((ref for ref in entry.files if audit.freshness.change_in([ref])), None)
    repair = say("Check it again as it is now.")
    if changed and audit.freshness.is_gone(changed.path):
        cause = say("This file is gone, so what was found in it no longer counts.")
        repair = say("Put it back, or audit the file that took its place.")
        if audit.freshness.is_gone(audit.log.folder):
            repair = say("The project's folder is gone too. If it has moved, run the command in its new place.")
    elif changed is None or entry.method != method_version(entry.tool):
        cause = sentences(say("An earlier release judged this."), what_is_new(entry))
    else:
        cause = say("This file has changed since it was checked, so the earlier result no longer counts.")
    if entry.evidence.check == "holdout":
        repair = sentences(repair, say("That is another look at the sealed rows, and raises the bar."))
    return Advice(
        title=say("The audit is out of date"),
        place=place_in(audit, changed.path, None) if changed else None,
        cause=cause,
        repair=repair,
        call=_repeated(audit, judgement),
    )


def _on_unread_code(audit: Audit, usual: Advice) -> Advice:
    if not audit.judgements("probe"):
        return usual
    folder = Blank(word="FOLDER", meaning=say("a folder that holds all of the strategy's code"))
    return replace(usual, call=in_this_audit(audit, "check_path", path=folder))


def _on_the_search(audit: Audit, usual: Advice) -> Advice:
    search = audit.trials.search
    title = say("The search could explain the result")
    if search.basis == "assumed":
        repair = say(
            "Say whether every variant was listed before any result was seen. "
            "If not, freeze the strategy and test it on data that the search never saw."
        )
        kind = Blank(word="KIND", meaning=say("`fixed` if so, `adaptive` if one result led to the next try"))
        return replace(usual, title=title, repair=repair, call=once_more(audit, search=kind))
    if search.kind == "counted":
        repair = say(
            "Give the returns of every try, so that the search is priced as it went. "
            "Or freeze the strategy, and test it on data that the search never saw."
        )
        tries = Blank(word="TRIES", meaning=say("a table with a column for each try, in the order run"))
        call = in_this_audit(audit, "audit_sweep", returns=tries, **BENCHMARK)
        return replace(usual, title=title, repair=repair, call=call)
    return replace(
        usual, title=title, repair=say("Freeze the strategy, and test it on data that the search never saw.")
    )


def _on_returns(audit: Audit, judgement: Judgement, usual: Advice) -> Advice:
    entry = judgement.entry
    flags = [each for each in audit.result(entry).get("flags") or () if each.get("code") != "trials_unknown"]
    is_returns = entry.evidence.check == "returns"
    if is_returns and audit.judgements("probe"):
        usual = replace(usual, call=once_more(audit, run=True))
    lacking = {name: blank for each in flags for name, blank in LIFTED_BY.get(each.get("code"), {}).items()}
    if lacking and judgement.status != "failed" and all(each.get("code") in LIFTED_BY for each in flags):
        call = once_more(audit, run=False, **lacking) if is_returns else as_before(audit, entry, **lacking)
        repair = say("Give the market that was traded and the cost of trading, as far as they are lacking.")
        return replace(usual, title=say("The returns cannot be judged yet"), repair=repair, call=call)
    # A later count may have made it worse than the flags that were recorded.
    deciding = [each for each in flags if each.get("severity") == "major" or judgement.status != "failed"]
    steps = [each.get("next_step") for each in deciding if each.get("code") not in LIFTED_BY]
    if judgement.step is None and steps and steps[0]:
        return replace(usual, repair=steps[0])
    return usual

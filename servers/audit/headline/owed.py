"""Advice on what has not been supplied. Whatever `holdwater audit` can take is asked for in one command."""

from typing import Any

from holdwater.servers.audit.headline.advice import (
    Advice,
    in_this_audit,
    knows_its_script,
    new_perturbations,
    once_more,
)
from holdwater.servers.audit.headline.calls import ToolCall
from holdwater.servers.audit.headline.models import Blank
from holdwater.shared.i18n import joined, say, sentences
from holdwater.shared.schemas.base import CheckName
from holdwater.shared.schemas.checks import Check
from holdwater.shared.session.audit import Audit
from holdwater.shared.session.events import Counted, Entry
from holdwater.shared.session.observed import REPORTED
from holdwater.shared.session.scope import NO_MODEL_DECIDES

TITLE = say("Evidence is still owed")
NEVER_GUESS = say("Fill in the command's blanks. Do not guess: that would make a pass worthless.")
LACKS: dict[str, str] = {
    "trials": say("how many variants were tried"),
    "returns": say("the strategy's returns"),
    "code": say("a reading of the code"),
    "probe": say("a run of the code with its future changed"),
    "window": say("how much of the test period was unseen"),
    "perturbations": say("a test of whether the model follows its inputs"),
    "tool_log": say("the log of the model's tools"),
    "sources": say("the replies of the risk vendors"),
    "kind": say("whether it is a backtest or a live record"),
    "model_role": say("whether a language model picks the trades"),
    "uses_risk_sources": say("whether it relies on vendors' risk scores"),
    "uses_tools": say("whether the model calls tools"),
}
STATEMENTS = {
    "trials": Blank(word="N", meaning=say("the variants tried, dropped ones too")),
    "kind": Blank(word="KIND", meaning=say("`backtest`, or `track_record` for a live record")),
    "model_role": Blank(word="ROLE", meaning=say("a language model's part: `none`, `wrote_code` or `decides`")),
    "uses_risk_sources": Blank(
        word="--no-uses-risk-sources", meaning=say("drop `no-` if it uses vendors' risk scores")
    ),
    "uses_tools": Blank(word="--uses-tools", meaning=say("write `--no-uses-tools` if the model calls none")),
}
SCRIPT = Blank(word="SCRIPT", meaning=say("the backtest's script or notebook"))
RETURNS = Blank(word="RETURNS", meaning=say("a file of dated returns or equity"))


def on_what_is_owed(audit: Audit, names: list[CheckName]) -> Advice:
    """The cause is about `names`. The command takes all that it can, lest the next verdict ask for the rest."""
    lacks = list(dict.fromkeys(_lack(audit, name) for name in names))
    in_one = _in_one_call(audit)
    taken = [each for each in lacks if each in in_one]
    repair, call = _the_audit_call(audit, in_one) if taken else _its_own_call(audit, lacks[0])
    covers = tuple(name for name in names if name != "trials" and _lack(audit, name) in taken)
    cause = say("Not yet supplied: {items}.", items=joined("; ", [LACKS[each] for each in lacks]))
    return Advice(title=TITLE, cause=cause, repair=repair, call=call, covers=covers)


def on_the_count(audit: Audit, check: Check) -> Advice:
    """A count that was known, and whose log has changed or whose parent audit is damaged."""
    logs = [event for event in audit.log.of(Counted) if event.files and not audit.log.retirement(event)]
    if check.status == "stale":
        changed = next(each for each in reversed(logs) if audit.freshness.change_in(each.files))
        log = (
            changed.files[0].path if len(changed.files) == 1 else Blank(word="LOG", meaning=say("the log of the tries"))
        )
        call = in_this_audit(audit, "count_trials", trial_log=log)
        return Advice(
            title=say("The audit is out of date"), cause=check.reason, repair=say("Count the log again."), call=call
        )
    call = once_more(audit, trials=STATEMENTS["trials"])
    return Advice(title=say("A trial count is lost"), cause=check.reason, repair=check.next_step or "", call=call)


def _lack(audit: Audit, name: CheckName) -> str:
    """A check that is required only because a fact is unknown is asked for as that fact."""
    scope = audit.scope
    if name == "window" and scope.kind == "track_record":
        return name
    if name in ("window", "perturbations", "tool_log") and scope.model_role is None:
        return "model_role"
    if name == "window" and scope.kind is None and scope.model_role in NO_MODEL_DECIDES:
        return "kind"
    if name == "tool_log" and scope.uses_tools is None:
        return "uses_tools"
    return "uses_risk_sources" if name == "sources" and scope.uses_risk_sources is None else name


def _in_one_call(audit: Audit) -> list[str]:
    lacks = dict.fromkeys(_lack(audit, each.name) for each in audit.checks if each.status == "missing")
    if audit.scope.kind is None:
        lacks["kind"] = None  # Or the command would take it for a backtest, unasked.
    apart = {"trials"} if audit.watched.tries else set()
    apart |= {"returns"} if audit.watched.seal else set()
    return [each for each in lacks if each in (*STATEMENTS, "code", "probe", "returns") and each not in apart]


def _the_audit_call(audit: Audit, lacks: list[str]) -> tuple[str, ToolCall]:
    arguments: dict[str, Any] = {}
    probes = [each for each in audit.standing("probe") if not each.evidence.crashed]
    if "code" in lacks:
        arguments["code_path"] = next((each.script for each in probes if each.script), SCRIPT)
    elif "probe" in lacks and not knows_its_script(audit):
        arguments["script"] = SCRIPT
    first = None
    if "probe" in lacks or ("returns" in lacks and any(_gave_returns(audit, each) for each in probes)):
        arguments["run_code"] = True
    elif "returns" in lacks and any(each.evidence.status == "inconclusive" for each in probes):
        arguments["run_code"], first = True, say("The returns are taken from the run, once the script can be tested.")
    elif "returns" in lacks and any(
        each.evidence.probe and each.evidence.probe.is_on_generated_data for each in probes
    ):
        arguments["run_code"] = True
        first = say("The run had only generated prices. Record the real ones once: `holdwater run -- python SCRIPT`.")
    elif "returns" in lacks:
        arguments["returns"] = RETURNS
        if probes:
            first = say("The run gave no dated returns. Have the script save its daily equity, and give that file.")
    arguments |= {name: blank for name, blank in STATEMENTS.items() if name in lacks}
    call = in_this_audit(audit, "audit_backtest", again=True, **arguments)
    if first is None and not call.blanks:
        first = say("Let holdwater read the code, and run it in a private copy.")
    return sentences(first, NEVER_GUESS if call.blanks else None), call


def _gave_returns(audit: Audit, probe: Entry) -> bool:
    observed = probe.evidence.probe.observed if probe.evidence.probe else None
    series = audit.series(probe, REPORTED)
    return series is not None and series.dates is not None and not (observed and observed.is_by_trade)


def _its_own_call(audit: Audit, lack: str) -> tuple[str, ToolCall]:
    match lack:
        case "trials":
            earlier = Blank(word="N", meaning=say("the variants tried that holdwater did not watch, or 0"))
            repair = say("Confirm the count: the tries that were watched are only a minimum.")
            return repair, in_this_audit(audit, "count_trials", earlier_trials=earlier)
        case "returns":
            repair = say("When the search is over, open the sealed rows. Each look at them raises the bar.")
            return repair, in_this_audit(audit, "open_holdout")
        case "window":
            span = audit.returns_entry.evidence.span if audit.returns_entry else None
            dates = {
                "start": span.start[:7] if span else Blank(word="START", meaning=say("the first month, as YYYY-MM")),
                "end": span.end[:7] if span else Blank(word="END", meaning=say("the last month, as YYYY-MM")),
            }
            if audit.scope.kind == "track_record":
                return say("Test whether the record is long enough."), in_this_audit(audit, "track_record", **dates)
            model = Blank(word="MODEL", meaning=say("the model's name, such as `gpt-4o`"))
            repair = say("Name the model: it may remember the months before its cutoff.")
            return repair, in_this_audit(audit, "knowledge_window", model=model, **dates)
        case "perturbations":
            repair = say("Have the model decide one case again and again, with its facts changed.")
            return repair, new_perturbations(audit)
        case "tool_log":
            log = Blank(word="LOG", meaning=say("the log of its tool calls over the whole backtest"))
            return say("Give what the model's tools showed it."), in_this_audit(audit, "audit_tool_log", log=log)
    token = Blank(word="TOKEN", meaning=say("what the vendors were asked about"))
    replies = Blank(word="@REPLIES.json", meaning=say("a list of each vendor's reply, as it was received"))
    call = in_this_audit(audit, "decision_confidence", subject=token, sources=replies)
    return say("Give each vendor's reply, so that they can be compared."), call

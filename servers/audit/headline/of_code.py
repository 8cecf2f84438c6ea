"""Advice on the analyser's findings and the probe's."""

from dataclasses import replace
from typing import Any

from holdwater.servers.audit.headline.advice import Advice, as_before, once_more, place_in
from holdwater.servers.audit.headline.models import Blank
from holdwater.shared.i18n import say, sentences
from holdwater.shared.schemas.findings import Finding
from holdwater.shared.schemas.repairs import Repair
from holdwater.shared.session.audit import Audit
from holdwater.shared.session.fixes import fix_for
from holdwater.shared.session.judgement import Judgement
from holdwater.shared.session.leak_evidence import is_cleared, is_confirmed

UNEARNED_PROFIT = "PR03"
MORE_TIME = 4


def on_the_code(audit: Audit, judgement: Judgement) -> Advice | None:
    """None where there is no line to point at."""
    facts = judgement.entry.evidence.code
    if facts is None:
        return None
    passed = [
        run for each in audit.judgements("probe") if each.status == "passed" and (run := each.entry.evidence.probe)
    ]
    if left := [each for each in facts.findings if not is_cleared(each, passed)]:
        worst = min(left, key=lambda each: each.severity != "high")
        title = say("The code reads the future") if worst.severity == "high" else say("The code may read the future")
        kind = _words_of(worst.rule).get("title")
        cause = sentences(kind and say("{title}.", title=kind), worst.message)
        return replace(_on_a_finding(audit, worst, title), cause=cause)
    if hidden := [
        each for each in facts.ignored if each.severity in ("high", "medium") and not is_cleared(each, passed)
    ]:
        return Advice(
            title=say("A finding is ignored inline"),
            place=place_in(audit, hidden[0].file, hidden[0].line, hidden[0].cell),
            cause=say("A comment sets this finding aside, and no run has shown that it is harmless."),
            repair=say("Let a run test the line, or rewrite it."),
            call=once_more(audit, run=True),
        )
    result = audit.result(judgement.entry)
    gap = next(iter([*result.get("not_followed", ()), *result.get("skipped", ())]), None)
    if gap is None or facts.complete:
        return None
    return Advice(
        title=say("Some code could not be checked"),
        place=place_in(audit, gap["file"], gap.get("line"), gap.get("cell")),
        cause=say("It was not checked ({reason}).", reason=gap["reason"]),
        repair=say(
            "Mend that file, or bring the code that it calls into the folder. "
            "If the backtest does not use it, move it out."
        ),
        call=once_more(audit, run=bool(audit.judgements("probe"))),
    )


def on_the_probe(audit: Audit, judgement: Judgement) -> Advice | None:
    entry = judgement.entry
    if entry.evidence.probe is None:
        return None
    if proofs := entry.evidence.probe.findings:
        is_unearned = proofs[0].rule == UNEARNED_PROFIT
        title = say("It profits where nobody can") if is_unearned else say("A leak is proven")
        return _on_a_finding(audit, proofs[0], title)
    result = audit.result(entry)
    call, hint = once_more(audit, run=True), None
    match result.get("cause"):
        case "no_position":
            call = as_before(
                audit, entry, positions=Blank(word="NAME", meaning=say("the position's variable or column"))
            )
        case "time_out":
            call = once_more(audit, run=True, timeout_seconds=Blank(word="SECONDS", meaning=say("the time to allow")))
        case "crash":
            hint = say("To start it another way, add `--python` or `--cwd` to the command.")
    step = judgement.step or next(iter(result.get("next_steps", ())), None)
    if step is None:
        return None
    return Advice(
        title=say("The code could not be tested"), cause=judgement.reason, repair=sentences(step, hint), call=call
    )


def _on_a_finding(audit: Audit, finding: Finding, title: str) -> Advice:
    evidence = [entry.evidence for check in ("code", "probe") for entry in audit.standing(check)]
    fix = fix_for(finding, evidence)
    if fix is None:
        # The analyser names the kind of leak, where the probe knows only that a value moved.
        static = (each for held in evidence if held.code for each in held.code.findings)
        named = next(
            (each for each in (finding, *static) if not each.rule.startswith("PR") and is_confirmed(each, [finding])),
            finding,
        )
        words = _words_of(named.rule).get("repair")
        repair = words or say("Make the line use only what was known at the time.")
    else:
        further = fix.further_leak if isinstance(fix, Repair) else None
        repair = sentences(
            fix.rationale,
            None if fix.is_safe else say("Check that this is what you meant."),
            further and say("A further leak remains at {place}.", place=further),
        )
    return Advice(
        title=title,
        place=place_in(audit, finding.file, finding.line, finding.cell),
        cause=finding.message,
        repair=repair,
        fix=fix,
        covers=("code", "probe"),
        call=once_more(audit, run=audit.check("probe").status != "not_applicable"),
    )


def _words_of(rule: str) -> dict[str, Any]:
    from holdwater.servers.code.explanations import catalogue  # Slow to load.

    return catalogue().get(rule, {})

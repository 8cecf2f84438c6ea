"""The analyser and the probe, read together."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from holdwater.shared.i18n import say, sentences
from holdwater.shared.schemas.evidence import ProbeFacts
from holdwater.shared.schemas.findings import Finding
from holdwater.shared.session.judgement import Judgement
from holdwater.shared.text import counted, one_line


def weigh_code(code: Sequence[Judgement], probes: Sequence[Judgement]) -> list[Judgement]:
    """The code check's judgements, after proofs confirm findings and tests aimed at them lower them."""
    runs = [(each, each.entry.evidence.probe) for each in probes if each.verdict and each.entry.evidence.probe]
    passed = [facts for each, facts in runs if each.status == "passed"]
    proofs = [proof for _, facts in runs for proof in facts.findings]
    weighed = [_weigh(each, passed, proofs) for each in code]

    read = {
        sha for each in code if each.verdict and each.entry.evidence.code for sha in each.entry.evidence.code.checked
    }
    unread = sorted(
        {
            ref.path
            for each, facts in runs
            for ref in each.entry.files
            if ref.path in facts.ran and ref.size and ref.sha256 not in read
        }
    )
    if unread and weighed:
        names = one_line(", ".join(Path(path).name for path in unread), 200)
        step = say("Run check_path on a folder that holds {names}.", names=names)
        weighed[-1] = weighed[-1].doubted(
            say("The probe ran {names}, which the analyser has not read.", names=names), step
        )
    return weighed


def is_cleared(finding: Finding, passed: Sequence[ProbeFacts]) -> bool:
    """A miss is no proof: a passed probe speaks only for a finding that it tested."""
    return any(
        (each.rule, each.place, each.end_line) == (finding.rule, finding.place, finding.end_line)
        for run in passed
        for each in run.refuted
    )


def is_at(proof: Finding, file: str, cell: int | None, line: int, end_line: int) -> bool:
    """On those lines, or on the one before or after."""
    return (proof.file, proof.cell) == (file, cell) and proof.line <= end_line + 1 and proof.end_line >= line - 1


def is_confirmed(finding: Finding, proofs: Sequence[Finding]) -> bool:
    return any(is_at(proof, finding.file, finding.cell, finding.line, finding.end_line) for proof in proofs)


def short_place(finding: Finding) -> str:
    return one_line(
        say(
            "{what} at {place}",
            what=finding.rule,
            place=finding.model_copy(update={"file": Path(finding.file).name}).place,
        ),
        120,
    )


def _weigh(judgement: Judgement, passed: Sequence[ProbeFacts], proofs: Sequence[Finding]) -> Judgement:
    facts = judgement.entry.evidence.code
    if facts is None or judgement.verdict is None:
        return judgement
    ignored = [each for each in facts.ignored if each.severity in ("high", "medium")]
    if confirmed := [each for each in facts.findings + ignored if is_confirmed(each, proofs)]:
        reason = say("The probe proved {finding}.", finding=short_place(confirmed[0]))
        if judgement.status == "failed":
            reason = sentences(judgement.reason, reason)
        return replace(judgement, status="failed", verdict="leaks_found", reason=reason)

    left = [each for each in facts.findings if not is_cleared(each, passed)]
    ignored_left = [each for each in ignored if not is_cleared(each, passed)]
    if lowered := len(facts.findings) - len(left) + len(ignored) - len(ignored_left):
        reason = say(
            "A test aimed at {findings} saw no value move: now only possible.", findings=counted(lowered, "finding")
        )
        if left:
            worst = min(left, key=lambda each: each.severity != "high")
            reason = sentences(reason, say("It could not speak for {finding}.", finding=short_place(worst)))
            outcome = ("failed", "leaks_found") if worst.severity == "high" else ("inconclusive", "suspect")
        elif not facts.complete:
            reason = sentences(reason, say("Some source was not checked."))
            outcome = ("inconclusive", "not_checked")
        else:
            outcome = ("passed", "no_findings")
        judgement = replace(judgement, status=outcome[0], verdict=outcome[1], reason=reason)  # type: ignore[arg-type]
    if ignored_left:
        reason = say(
            "{finding} is ignored inline, and no passed probe speaks for it.", finding=short_place(ignored_left[0])
        )
        return judgement.doubted(reason, say("Run probe_backtest, or rewrite the ignored line."))
    return judgement

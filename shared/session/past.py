"""What is already known of a return series: a leak that made it, or a result that it got under another subject."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

from holdwater.shared.i18n import named, say, sentences
from holdwater.shared.session import store
from holdwater.shared.session.events import Entry, Held
from holdwater.shared.session.judgement import WORST_FIRST, Judgement
from holdwater.shared.session.replacing import why_held

if TYPE_CHECKING:
    from holdwater.shared.session.audit import Audit


def with_its_past(audit: Audit, judgement: Judgement) -> Judgement:
    found = [*_from_this_audit(audit, judgement), *_from_other_audits(audit, judgement)]
    found += _from_audits_left_behind(audit, judgement)
    found += _from_a_live_divergence(audit, judgement)
    return min([judgement, *found], key=lambda each: WORST_FIRST.index(each.status))


def _from_this_audit(audit: Audit, judgement: Judgement) -> Iterator[Judgement]:
    # While the proof itself stands, or waits to be run again, the probe's check says all there is to say.
    if all(each.status == "passed" for each in audit.judgements("probe")):
        for proof in audit.history("probe"):
            yield from _from_a_leak(audit, judgement, proof, proof.id)


def _from_other_audits(audit: Audit, judgement: Judgement) -> Iterator[Judgement]:
    for kin in judgement.entry.kin:
        if (other := audit.relative(kin.audit_id)) is None:
            continue  # The trials check names it.
        entries = [other.log.events[seq - 1] for seq in kin.entries if seq <= len(other.log.events)]
        for entry in (each for each in entries if isinstance(each, Entry) and not other.log.retirement(each)):
            name = f"{other.audit_id}/{entry.id}"
            if entry.evidence.probe:
                yield from _from_a_leak(audit, judgement, entry, name)
                continue
            earlier = audit.judge(entry)
            if entry.tool == judgement.entry.tool and (hold := why_held(audit, earlier, judgement, name)):
                reason = sentences(earlier.reason, hold)
                yield replace(earlier, entry=judgement.entry, reason=reason, step=_withdraw(name))
            if entry is other.history(entry.evidence.check)[-1]:
                yield from _from_checks_left_out(audit, judgement, other, entry)


def _from_audits_left_behind(audit: Audit, judgement: Judgement) -> Iterator[Judgement]:
    """Where those audits are in this store, they speak for themselves."""
    for held in audit.log.of(Held):
        entry = audit.log.find(f"e{held.target}")
        if not isinstance(entry, Entry) or entry.record != judgement.entry.record or audit.log.retirement(entry):
            continue
        if not all(audit.relative(kin.audit_id) for kin in entry.kin):
            step = say(
                "If that was a mistake, withdraw {id} with retire_evidence and audit the returns again.", id=entry.id
            )
            yield _failed(judgement, held.reason, step) if held.has_failed else judgement.doubted(held.reason, step)


def _from_a_live_divergence(audit: Audit, judgement: Judgement) -> Iterator[Judgement]:
    """A changed strategy owes a new live record, also under another subject."""
    if judgement.status != "passed" or audit.history("live"):
        return
    for other in filter(None, map(audit.relative, store.audits_tied(audit.audit_id, ()))):
        for entry in [each for each in other.history("live") if each.evidence.status == "failed"][-1:]:
            name = f"{other.audit_id}/{entry.id}"
            reason = say("Under another subject, this script diverged in live trading ({name}).", name=name)
            yield judgement.doubted(reason, say("Call audit_live with the new version's results."))


def _from_a_leak(audit: Audit, judgement: Judgement, proof: Entry, name: str) -> Iterator[Judgement]:
    if proof.evidence.status != "failed" or (audited := audit.series(judgement.entry)) is None:
        return
    from holdwater.shared.session.likeness import is_unchanged

    if not any(is_unchanged(audited, made) for each in proof.series if (made := audit.series(proof, each))):
        return
    probes = audit.judgements("probe")
    passed = [each.entry for each in probes if each.status == "passed"]
    # On the data that proved it, the leak would have shown again. In a new file it can sit ready-made.
    if any(_data_read(each) <= _data_read(proof) for each in passed):
        return
    reason = say("These returns are unchanged from those of the run in which {name} proved a leak.", name=name)
    step = say(
        "Repair the leak where the signal is made, and audit the new returns. "
        "If the repair changed no return, withdraw {name} with retire_evidence and run the probe again.",
        name=name,
    )
    if passed:
        yield judgement.doubted(sentences(reason, say("The code now reads other files, which may hold it.")), step)
    elif not probes:
        yield replace(_failed(judgement, reason, step), is_void=True)


def _from_checks_left_out(audit: Audit, judgement: Judgement, other: Audit, entry: Entry) -> Iterator[Judgement]:
    """The other audit's failures, in checks that this one lacks or repeats on the same data."""
    from holdwater.shared.session.likeness import is_unchanged

    ours, theirs = audit.series(judgement.entry), audit.series(entry)
    if ours is None or theirs is None or not is_unchanged(ours, theirs):
        return
    for check in list(other.log.entries):
        if check == judgement.entry.evidence.check:
            continue
        for each in other.judgements(check):
            evidence, name = each.entry.evidence, f"{other.audit_id}/{each.entry.id}"
            has_failed = each.status == "failed" or (each.status, evidence.status) == ("stale", "failed")
            own = audit.history(check)
            is_repeated = any(one.evidence.basis == evidence.basis and one.method == each.entry.method for one in own)
            if has_failed and (not own or (is_repeated and all(one.evidence.status != "failed" for one in own))):
                reason = say(
                    "Under another subject, these returns failed the {check} check ({name}).",
                    check=named(check),
                    name=name,
                )
                yield _failed(
                    judgement,
                    reason,
                    sentences(say("Run {tool} in this audit too.", tool=each.entry.tool), _withdraw(name)),
                )


def _failed(judgement: Judgement, reason: str, step: str) -> Judgement:
    return replace(judgement, status="failed", verdict="major_red_flags", reason=reason, step=step)


def _withdraw(name: str) -> str:
    return say("If {name} was a mistake, withdraw it in its own audit with retire_evidence.", name=name)


def _data_read(probe: Entry) -> set[str]:
    return {ref.sha256 for ref in probe.files if ref.role == "context"}

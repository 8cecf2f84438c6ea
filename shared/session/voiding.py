"""A proven leak voids every figure that the leaking code produced."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

from holdwater.shared.i18n import say
from holdwater.shared.session.events import Entry
from holdwater.shared.session.judgement import Judgement
from holdwater.shared.session.observed import produced

if TYPE_CHECKING:
    from holdwater.shared.session.audit import Audit

VOID = say("These figures are void: they come from code in which a leak was proven.")
AFTER_A_LEAK = say("Repair the leak, and audit what the repaired code gives.")


def unless_void(audit: Audit, judgement: Judgement) -> Judgement:
    """A failure stands, since the leak can only have flattered it."""
    if judgement.verdict is None or not _comes_from_a_leak(audit, judgement.entry):
        return judgement
    is_proof_in_force = any(each.entry.evidence.status == "failed" for each in audit.judgements("probe"))
    if judgement.status == "failed" or (judgement.step and not is_proof_in_force):
        return replace(judgement, is_void=True)
    return replace(judgement, status="inconclusive", verdict="void", reason=VOID, step=AFTER_A_LEAK, is_void=True)


def _comes_from_a_leak(audit: Audit, entry: Entry) -> bool:
    proofs = [each for each in audit.history("probe") if each.evidence.status == "failed"]
    if not proofs:
        return False
    probes = audit.judgements("probe")
    # An edit outdates the proof, but not what was worked out before it.
    if any(each.entry in proofs and (each.status == "failed" or entry.seq < each.entry.seq) for each in probes):
        return True
    if (series := audit.series(entry)) is None:
        return False
    from holdwater.shared.session.agreement import disagreement
    from holdwater.shared.session.likeness import is_unchanged

    clean = (made for each in probes if each.status == "passed" for made in produced(audit, each.entry))
    if any(disagreement(series, made) is None for made in clean):
        return False
    return any(is_unchanged(series, made) for proof in proofs for made in produced(audit, proof))

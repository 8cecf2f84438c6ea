"""The number of variants tried. It is read from the counts in the log."""

from __future__ import annotations

from typing import TYPE_CHECKING

from holdwater.shared.schemas.checks import Check
from holdwater.shared.schemas.trials import ASK_FOR_TRIALS
from holdwater.shared.session.events import Counted
from holdwater.shared.session.scope import always
from holdwater.shared.session.spec import CheckSpec
from holdwater.shared.text import one_line

if TYPE_CHECKING:
    from holdwater.shared.session.audit import Audit

CONFIRM = (
    "Ask the user how many variants were tried that holdwater did not watch. "
    "Pass the answer to count_trials as earlier_trials. Do not guess."
)


def _from_the_counts(audit: Audit) -> Check:
    source, events = audit.trials.source, audit.log.of(Counted)
    reason = "The number of variants tried is unknown."
    if source is not None:
        origin = f"{source.provenance}: {one_line(source.detail, 160)}" if source.detail else source.provenance
        floor = f"At least {source.count:,} ({origin})."
        reason = f"{floor} Any count is a lower bound." if audit.trials.known else f"{floor} Nobody stated a count."
    check = Check(name="trials", status="passed", reason=reason, required=True)
    check.evidence_id = next((event.id for event in reversed(events) if event.count is source), None)
    if not audit.trials.known:
        return check.model_copy(
            update={"status": "missing", "next_step": CONFIRM if audit.watched.tries else ASK_FOR_TRIALS}
        )
    logs = {event.files[0].path: event for event in events if event.files}
    for event in logs.values():
        if not audit.log.retirement(event) and (change := audit.freshness.change_in(event.files)):
            step = f"Run count_trials on the log again; if it is gone, retire {event.id}, which keeps its count."
            reason = f"{change} since {event.id} counted it. {reason}"
            return check.model_copy(update={"status": "stale", "reason": reason, "next_step": step})
    return _unless_a_count_is_lost(audit, check)


def _unless_a_count_is_lost(audit: Audit, check: Check) -> Check:
    notices = {event.count.detail: event for event in audit.log.of(Counted) if event.unreadable}
    for audit_id in audit.relatives.inheritance.unreadable:
        if (notice := notices.get(audit_id)) and audit.log.retirement(notice):
            continue
        reason = f"Audit {audit_id} rests on the same files but is damaged, so its trials and failures are lost."
        step = "Call audit_verdict for the combined verdict."
        if notice:
            step = (
                f"Restore the store from a backup; or state a count that includes that audit's, and retire {notice.id}."
            )
        lost = {"status": "inconclusive", "reason": f"{reason} {check.reason}", "next_step": step}
        return check.model_copy(update=lost | {"evidence_id": notice and notice.id})
    return check


def _caveats(audit: Audit) -> list[str]:
    trials, caveats = audit.trials, []
    if trials.count and trials.charged < trials.count:
        caveats.append(f"A measured sweep lowers the trials charged to {trials.charged:,}.")
    if trials.search.kind != "fixed":
        caveats.append("The search counts as adaptive. Deflated Sharpe ratios and months needed are for a fixed list.")
    elif (trials.count or 1) > 1:
        caveats.append("That the variants were a fixed list was stated, not observed.")
    return caveats


SPEC = CheckSpec(required=always, derive=_from_the_counts, caveats=_caveats)

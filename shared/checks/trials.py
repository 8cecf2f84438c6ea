"""The number of variants tried. It is read from the counts in the log."""

from __future__ import annotations

from typing import TYPE_CHECKING

from holdwater.shared.i18n import named, say, sentences
from holdwater.shared.schemas.checks import Check
from holdwater.shared.schemas.trials import ASK_FOR_TRIALS
from holdwater.shared.session.events import Counted
from holdwater.shared.session.scope import always
from holdwater.shared.session.spec import CheckSpec
from holdwater.shared.text import one_line

if TYPE_CHECKING:
    from holdwater.shared.session.audit import Audit

CONFIRM = say(
    "Ask the user how many variants were tried that holdwater did not watch. "
    "Pass the answer to count_trials as earlier_trials. Do not guess."
)


def _from_the_counts(audit: Audit) -> Check:
    source, events = audit.trials.source, audit.log.of(Counted)
    reason = say("The number of variants tried is unknown.")
    if source is not None:
        origin = (
            say("{provenance}: {detail}", provenance=named(source.provenance), detail=one_line(source.detail, 160))
            if source.detail
            else named(source.provenance)
        )
        floor = say("At least {count:,} ({origin}).", count=source.count, origin=origin)
        reason = (
            sentences(floor, say("Any count is a lower bound."))
            if audit.trials.known
            else sentences(floor, say("Nobody stated a count."))
        )
    check = Check(name="trials", status="passed", reason=reason, required=True)
    check.evidence_id = next((event.id for event in reversed(events) if event.count is source), None)
    if not audit.trials.known:
        return check.model_copy(
            update={"status": "missing", "next_step": CONFIRM if audit.watched.tries else ASK_FOR_TRIALS}
        )
    logs = {event.files[0].path: event for event in events if event.files}
    for event in logs.values():
        if not audit.log.retirement(event) and (change := audit.freshness.change_in(event.files)):
            step = say(
                "Run count_trials on the log again; if it is gone, retire {id}, which keeps its count.", id=event.id
            )
            reason = sentences(say("{change} since {id} counted it.", change=change, id=event.id), reason)
            return check.model_copy(update={"status": "stale", "reason": reason, "next_step": step})
    return _unless_a_count_is_lost(audit, check)


def _unless_a_count_is_lost(audit: Audit, check: Check) -> Check:
    notices = {event.count.detail: event for event in audit.log.of(Counted) if event.unreadable}
    for audit_id in audit.relatives.inheritance.unreadable:
        if (notice := notices.get(audit_id)) and audit.log.retirement(notice):
            continue
        reason = say(
            "Audit {audit_id} rests on the same files but is damaged, so its trials and failures are lost.",
            audit_id=audit_id,
        )
        step = say("Call audit_verdict for the combined verdict.")
        if notice:
            step = say(
                "Restore the store from a backup; or state a count that includes that audit's, and retire {id}.",
                id=notice.id,
            )
        lost = {"status": "inconclusive", "reason": sentences(reason, check.reason), "next_step": step}
        return check.model_copy(update=lost | {"evidence_id": notice and notice.id})
    return check


def _caveats(audit: Audit) -> list[str]:
    trials, caveats = audit.trials, []
    if trials.count and trials.charged < trials.count:
        caveats.append(say("A measured sweep lowers the trials charged to {charged:,}.", charged=trials.charged))
    if trials.search.kind != "fixed":
        caveats.append(
            say("The search counts as adaptive. Deflated Sharpe ratios and months needed are for a fixed list.")
        )
    elif (trials.count or 1) > 1:
        caveats.append(say("That the variants were a fixed list was stated, not observed."))
    return caveats


SPEC = CheckSpec(required=always, derive=_from_the_counts, caveats=_caveats)

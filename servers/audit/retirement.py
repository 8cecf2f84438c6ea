"""Withdrawing evidence. Nothing is deleted, and every later verdict prints the reason."""

from pydantic import Field

from holdwater.servers.audit.ledger.claims import claims_of
from holdwater.servers.audit.verdict import checks_markdown
from holdwater.shared.errors import InputError
from holdwater.shared.i18n import named, say, sentences
from holdwater.shared.schemas.base import Args, CombinedVerdict, Result, State
from holdwater.shared.schemas.checks import Check
from holdwater.shared.session import store
from holdwater.shared.session.audit import Audit
from holdwater.shared.session.events import AnyEvent, Claimed, Counted, Entry, Retired
from holdwater.shared.session.log import Log
from holdwater.shared.session.recorder import catch_up
from holdwater.shared.text import counted, one_line, quote

LONGEST_REASON = 500
FIND_IDS = "audit_verdict's history lists the ids."


class RetireArgs(Args):
    audit_id: str
    reason: str = Field(description="What was wrong. Printed in every later verdict.")
    evidence_id: str | None = Field(None, description="One entry, e.g. e5.")
    before: str | None = Field(None, description="A boundary instead: an id (itself kept), or now.")


class RetireResult(Result):
    audit_id: str
    retirement_id: str
    retired: list[str]
    reopened_claims: list[str]
    audit_verdict: CombinedVerdict
    state: State
    trials: int | None
    checks: list[Check]

    def markdown_for(self, field: str) -> list[str] | None:
        return checks_markdown(self.checks) if field == "checks" else None


def retire(args: RetireArgs) -> RetireResult:
    reason = one_line(args.reason)
    if not 0 < len(reason) <= LONGEST_REASON:
        raise InputError("reason", f"it must have 1 to {LONGEST_REASON} characters", "Say what was wrong.")
    if (args.evidence_id is None) == (args.before is None):
        raise InputError("evidence_id", "give either it or before, and not both", FIND_IDS)
    before = Audit.open(args.audit_id)
    log, trials_before = before.log, before.trials.count
    open_before = {claim.claim_id for claim in claims_of(before) if claim.reopened}

    events: list[AnyEvent]
    if args.evidence_id is None:
        events = [Retired(target=_boundary(log, args.before or ""), boundary=True, reason=reason)]
    else:
        target = _retirable(log, args.evidence_id)
        events = [Retired(target=target.seq, reason=reason)]
    event = store.append(log, lambda: events)[0]

    audit = catch_up(Audit(log))
    retired = [each.id for each in log.events if log.retirement(each) is event]
    caveats = [say("Nothing was deleted. Retired experiments and return series still count as trials.")]
    summary = say(
        "Retired {entries}. The audit is now {verdict}.",
        entries=counted(len(retired), "entry", "entries"),
        verdict=named(audit.verdict),
    )
    if audit.trials.count != trials_before:
        summary = sentences(
            summary,
            say(
                "The trial count went from {trials_before} to {count}.",
                trials_before=trials_before,
                count=audit.trials.count or named("unknown"),
            ),
        )
    elif isinstance(log.find(args.evidence_id or ""), Counted):
        caveats.append(
            say("The count did not come down: it never goes below what is declared, derived or seen elsewhere.")
        )
        if (source := audit.trials.source) and source.provenance == "inherited":
            caveats.append(
                say("It is that of audit {detail}. If it was mistyped, retire it there first.", detail=source.detail)
            )
    return RetireResult(
        summary=summary,
        audit_id=audit.audit_id,
        retirement_id=event.id,
        retired=retired,
        reopened_claims=[
            each.claim_id for each in claims_of(audit) if each.reopened and each.claim_id not in open_before
        ],
        audit_verdict=audit.verdict,
        state=audit.state,
        trials=audit.trials.count,
        checks=audit.checks,
        next_steps=audit.next_steps,
        caveats=caveats,
    )


def _retirable(log: Log, evidence_id: str) -> Entry | Counted | Claimed:
    target = log.find(evidence_id)
    if not isinstance(target, Entry | Counted | Claimed):
        raise InputError("evidence_id", f"{quote(evidence_id)} is no evidence, count or claim entry here", FIND_IDS)
    if earlier := log.retirement(target):
        raise InputError("evidence_id", f"{target.id} was already retired at {earlier.id}", "Nothing more is needed.")
    return target


def _boundary(log: Log, before: str) -> int:
    if before == "now":
        last = len(log.events)
    elif kept := log.find(before):
        last = kept.seq - 1
    else:
        raise InputError("before", f"{quote(before)} is neither now nor an id in this audit", FIND_IDS)
    if not any(isinstance(each, Entry | Claimed) and not log.retirement(each) for each in log.events[:last]):
        raise InputError("before", "no evidence or claim is left before that point", FIND_IDS)
    return last

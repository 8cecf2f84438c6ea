"""Paper or live results. A record belongs to one frozen strategy, and is never charged for the search."""

from __future__ import annotations

from typing import TYPE_CHECKING

from holdwater.shared.i18n import named, say
from holdwater.shared.schemas.evidence import FileRef, fingerprint
from holdwater.shared.session.events import Entry
from holdwater.shared.session.judgement import Judgement
from holdwater.shared.session.spec import CheckSpec

if TYPE_CHECKING:
    from holdwater.shared.session.audit import Audit

SETTINGS = (".toml", ".yaml", ".yml", ".ini", ".cfg", ".json")
# A larger file of such a kind is data, which grows as the days pass.
LONGEST_SETTINGS = 8192


def backtest_of(audit: Audit) -> Entry | None:
    """The latest returns that were judged, stale or not: new rows in the data change nothing about them."""
    for checks in (("returns", "holdout"), ("trades",)):
        if entries := [each for check in checks for each in audit.history(check) if "returns" in each.series]:
            return max(entries, key=lambda each: each.seq)
    return None


def code_of(audit: Audit) -> list[FileRef]:
    """The code and settings that last ran; or else all that was last read."""
    ran = [each for each in (*audit.history("probe"), *audit.history("holdout")) if each.files]
    entries = ran or [each for each in audit.history("code") if each.files]
    files = max(entries, key=lambda each: each.seq).files if entries else []
    return [
        ref for ref in files if ref.role == "subject" or (ref.path.endswith(SETTINGS) and ref.size <= LONGEST_SETTINGS)
    ]


def mark_of(audit: Audit) -> dict[str, str]:
    """What tells the strategy, as it was last audited, from another."""
    if (backtest := backtest_of(audit)) is None:
        return {}
    return {
        "check": backtest.evidence.check,
        "series": backtest.series["returns"],
        "lineage": backtest.record,
        "code": fingerprint(sorted(ref.sha256 for ref in code_of(audit))) if code_of(audit) else "",
    }


def is_of(audit: Audit, entry: Entry) -> bool:
    """An edit that changes no return is no change, and nor is a cut of the returns without an edit."""
    from holdwater.shared.session.agreement import extends

    if (backtest := backtest_of(audit)) is None:
        return True
    then, now = entry.evidence.data, mark_of(audit)
    if then["series"] == now["series"] or (then["code"], then["lineage"]) == (now["code"], now["lineage"]):
        return True
    before = audit.series(entry.model_copy(update={"series": {"returns": str(then["series"])}}))
    after = audit.series(backtest)
    return before is not None and after is not None and (extends(after, before) or extends(before, after))


def _of_this_strategy(audit: Audit, entry: Entry) -> Judgement:
    evidence = entry.evidence
    if evidence.crashed or is_of(audit, entry):
        return Judgement(entry, evidence.status, evidence.verdict, evidence.reason)
    reason = say(
        "The strategy has changed since its live record {id} ({verdict}).", id=entry.id, verdict=named(evidence.verdict)
    )
    return Judgement(entry, "inconclusive", "too_early", reason, say("Call audit_live with the new version's results."))


def _caveats(audit: Audit) -> list[str]:
    failed = {each.evidence.basis: each for each in audit.history("live") if each.evidence.status == "failed"}
    return [
        say("An earlier version diverged in live trading ({id}).", id=each.id)
        for each in failed.values()
        if not is_of(audit, each)
    ]


SPEC = CheckSpec(rejudge=_of_this_strategy, caveats=_caveats)

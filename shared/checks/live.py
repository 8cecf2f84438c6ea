"""Paper or live results. A record belongs to one frozen strategy, and is never charged for the search."""

from __future__ import annotations

from typing import TYPE_CHECKING

from holdwater.shared.i18n import named, say
from holdwater.shared.schemas.evidence import FileRef, fingerprint
from holdwater.shared.session.events import Entry
from holdwater.shared.session.judgement import Judgement
from holdwater.shared.session.spec import CheckSpec

if TYPE_CHECKING:
    from holdwater.shared.series import Series
    from holdwater.shared.session.audit import Audit

SETTINGS = (".toml", ".yaml", ".yml", ".ini", ".cfg", ".json")
# A larger file of such a kind is data, which grows as the days pass.
LONGEST_SETTINGS = 8192
# In deviations. A source adjusts its prices anew at each download.
SAME_RETURN = 0.01
# In an entry's data: how many live entries the log held as it was made.
SAW = "saw"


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


def mark_of(audit: Audit, backtest: Entry | None = None) -> dict[str, str]:
    """What tells the strategy from another; by default, as it was last audited."""
    if (backtest := backtest or backtest_of(audit)) is None:
        return {}
    return {
        "check": backtest.evidence.check,
        "series": backtest.series["returns"],
        "lineage": backtest.record,
        "code": fingerprint(sorted(ref.sha256 for ref in code_of(audit))) if code_of(audit) else "",
    }


def is_of(audit: Audit, entry: Entry) -> bool:
    """An edit that changes no return is no change, and nor is a cut of the returns without an edit."""
    from holdwater.shared.session.likeness import likeness

    if (backtest := backtest_of(audit)) is None:
        return True
    then, now = entry.evidence.data, mark_of(audit)
    if then["series"] == now["series"] or (then["code"], then["lineage"]) == (now["code"], now["lineage"]):
        return True
    before = audit.series(entry.model_copy(update={"series": {"returns": str(then["series"])}}))
    if is_one_record(before, after := audit.series(backtest)):
        return True
    # Another size is a new record, unless it is to be rid of a divergence.
    return entry.evidence.status == "failed" and bool(before and after and likeness(after, before))


def is_one_record(one: Series | None, other: Series | None) -> bool:
    """They agree wherever both have rows, bar a warm-up: the data has grown, rolled on, or been adjusted again."""
    import numpy as np

    from holdwater.shared.session.agreement import extends

    if one is None or other is None:
        return False
    if one.dates is None or other.dates is None:
        return extends(one, other) or extends(other, one)
    _, ours, theirs = np.intersect1d(one.dates, other.dates, return_indices=True)
    differs = np.abs(one.values[ours] - other.values[theirs]) > SAME_RETURN * one.values.std()
    warm_up = len(ours) // 4 if one.dates[0] != other.dates[0] else 0
    # The last row may have been open.
    return len(ours) >= max(min(len(one.values), len(other.values)) / 2, 3) and not differs[warm_up:-1].any()


def last_of_each_copy(audit: Audit) -> list[Entry]:
    """The last entry holds all the rows, unless an import has merged two copies since one saw every other."""
    found = []
    for place, entry in reversed([*enumerate(audit.log.entries["live"])]):
        if not (audit.log.retirement(entry) or entry.evidence.crashed):
            found.append(entry)
            if entry.evidence.data.get(SAW, place) == place:
                break
    return found[::-1]


def _of_this_strategy(audit: Audit, entry: Entry) -> Judgement:
    evidence = entry.evidence
    if evidence.crashed or is_of(audit, entry):
        judgement = Judgement(entry, evidence.status, evidence.verdict, evidence.reason)
        if evidence.status != "passed" or len(heads := last_of_each_copy(audit)) == 1 or entry not in heads:
            return judgement
        step = say("Call audit_live again, to judge all of them.")
        return judgement.doubted(say("Two copies of this audit were given live rows apart."), step)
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

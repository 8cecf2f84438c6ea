"""The rows that were sealed before the search. They are charged for the looks at them, not for the tries."""

from __future__ import annotations

from typing import TYPE_CHECKING

from holdwater.shared.schemas.evidence import TrialCount
from holdwater.shared.schemas.trials import TrialsInForce
from holdwater.shared.session.events import Entry
from holdwater.shared.session.judgement import Judgement
from holdwater.shared.session.spec import CheckSpec, each_open
from holdwater.shared.text import counted

if TYPE_CHECKING:
    from holdwater.shared.session.audit import Audit

HOW_COUNTED = (
    "A seal is a meter, not a lock. Looks were counted from open_holdout, from plain runs that the hook saw, and from "
    "audited returns that reach the sealed rows, so the count is a lower bound."
)
MORE_ROWS = "Freeze the strategy, and call open_holdout when there are more rows. Each other version raises the bar."


def charge_for(looks: int) -> TrialsInForce:
    return TrialsInForce.of([TrialCount(count=max(looks, 1), provenance="declared")])


def _at_the_looks(audit: Audit, entry: Entry) -> Judgement:
    evidence, charge = entry.evidence, charge_for(audit.watched.looks_charged)
    if not evidence.bands:
        return Judgement(entry, evidence.status, evidence.verdict, evidence.reason)
    band = next(
        (each for each in evidence.bands if charge.charged <= (each.up_to or charge.charged)), evidence.bands[-1]
    )
    reason = f"The sealed rows, charged for {counted(charge.charged, 'look')}: {band.reason}"
    step = None if band.status == "passed" else MORE_ROWS
    return Judgement(entry, band.status, band.verdict, reason, step, band.owed_to)


def _is_of_the_probed_code(audit: Audit, judgement: Judgement) -> Judgement:
    probed = [path for entry in audit.standing("probe") if entry.evidence.probe for path in entry.evidence.probe.ran]
    if not probed or judgement.entry.evidence.data.get("script") in (None, *probed):
        return judgement
    return judgement.doubted(
        "The script that was run on it is not the one probed.", "Call probe_backtest on that script."
    )


def _caveats(audit: Audit) -> list[str]:
    if not audit.judgements("holdout"):
        return []
    looks = max(len(audit.watched.looks), audit.watched.looks_charged)
    return [f"The sealed rows had {counted(looks, 'look')}.", HOW_COUNTED]


SPEC = CheckSpec(rejudge=_at_the_looks, reconcile=each_open(_is_of_the_probed_code), caveats=_caveats)

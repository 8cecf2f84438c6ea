"""The rows that were sealed before the search. They are charged for the looks at them, not for the tries."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

from holdwater.shared.i18n import say
from holdwater.shared.schemas.evidence import TrialCount
from holdwater.shared.schemas.trials import TrialsInForce
from holdwater.shared.session.events import Entry
from holdwater.shared.session.judgement import Judgement, at_the_count
from holdwater.shared.session.observed import UNACCOUNTED
from holdwater.shared.session.spec import CheckSpec, each_open
from holdwater.shared.text import counted
from holdwater.shared.toolkit.tool import Sequel

if TYPE_CHECKING:
    from holdwater.shared.session.audit import Audit

HOW_COUNTED = say(
    "A seal is a meter, not a lock. Looks were counted from open_holdout, from plain runs that the "
    "hook saw, and from audited returns that reach the sealed rows, so the count is a lower bound."
)
MORE_ROWS = say(
    "Freeze the strategy, and call open_holdout when there are more rows. Each other version raises the bar."
)


def charge_for(looks: int) -> TrialsInForce:
    """Each look can shape the next version, so they are an adaptive search of their own."""
    return TrialsInForce.of([TrialCount(count=max(looks, 1), provenance="declared", search="adaptive")])


def _at_the_looks(audit: Audit, entry: Entry) -> Judgement:
    charge = charge_for(audit.watched.looks_charged)
    judgement = at_the_count(audit, entry, charge)
    if entry.evidence.crashed:
        return judgement
    reason = say(
        "The sealed rows, charged for {looks}: {reason}", looks=counted(charge.charged, "look"), reason=judgement.reason
    )
    return replace(judgement, reason=reason, step=None if judgement.status == "passed" else MORE_ROWS)


def _is_of_the_probed_code(audit: Audit, judgement: Judgement) -> Judgement:
    probes = [entry.evidence.probe for entry in audit.standing("probe") if entry.evidence.probe]
    if not probes or (script := judgement.entry.script) is None:
        return judgement
    if not (own := [each for each in probes if script in each.ran]):
        step = say("Call probe_backtest on that script.")
        return judgement.doubted(say("The script that was run on it is not the one probed."), step)
    if not (whole := [each for each in own if each.sealed_from is None and not each.is_on_generated_data]):
        step = say("Call probe_backtest on that script as it was run. That is no further look.")
        return judgement.doubted(say("The sealed rows were not probed."), step)
    seen = [each.observed for each in whole if each.observed]
    return judgement.doubted(*UNACCOUNTED) if seen and not any(each.is_accounted_for for each in seen) else judgement


def probe_of_the_sealed_rows(audit: Audit, seconds: float) -> Sequel | None:
    """A probe that passed under the seal is repeated without it, once a pass rests on the rows that it did not see."""
    opened = [each.launch for each in audit.standing("holdout") if each.evidence.status == "passed" and each.launch]
    for probe in audit.judgements("probe") if opened else ():
        facts, launch = probe.entry.evidence.probe, probe.entry.launch
        if probe.status == "passed" and facts and facts.sealed_from and launch and launch.script == opened[-1].script:
            arguments = opened[-1].model_dump() | launch.model_dump(include={"python", "returns"})
            return Sequel("probe_backtest", arguments | {"audit_id": audit.audit_id, "timeout_seconds": seconds})
    return None


def _caveats(audit: Audit) -> list[str]:
    if not audit.judgements("holdout"):
        return []
    looks = max(len(audit.watched.looks), audit.watched.looks_charged)
    return [say("The sealed rows had {looks}.", looks=counted(looks, "look")), HOW_COUNTED]


SPEC = CheckSpec(
    supply=say("When the search is over, call open_holdout."),
    rejudge=_at_the_looks,
    reconcile=each_open(_is_of_the_probed_code),
    caveats=_caveats,
    judges_profit=True,
)

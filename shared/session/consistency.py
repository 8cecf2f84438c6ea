"""The audited returns, held against the code that was run."""

from __future__ import annotations

from typing import TYPE_CHECKING

from holdwater.shared.i18n import say
from holdwater.shared.session.judgement import Judgement
from holdwater.shared.session.observed import conclusive_probes, probe_behind

if TYPE_CHECKING:
    from holdwater.shared.session.audit import Audit


def probes_a_models_input(audit: Audit) -> bool:
    """A model's decisions cannot be re-run, so the function that feeds it is probed, and that has no returns."""
    probed = [entry.evidence.probe for entry in audit.standing("probe") if entry.evidence.probe]
    return audit.scope.model_role == "decides" and bool(probed) and not any(each.whole_script for each in probed)


def returns_come_from_the_code(audit: Audit, judgement: Judgement) -> Judgement:
    probes = conclusive_probes(audit)
    if not probes or audit.series(judgement.entry) is None:
        return judgement
    if probes_a_models_input(audit) or probe_behind(audit, judgement.entry):
        return judgement
    if any(probe.evidence.probe and probe.evidence.probe.is_on_generated_data for probe in probes):
        step = say("Record the downloads with `holdwater run`, or run_backtest with allow_network, and probe again.")
        return judgement.doubted(
            say("The probe ran on generated prices, so it could not reproduce these returns."), step
        )
    return judgement.doubted(
        say("The probed code does not reproduce these returns."),
        say("Audit the returns that the script itself produces, or name their variable in probe_backtest's returns.")
        if any(probe.evidence.probe and probe.evidence.probe.whole_script for probe in probes)
        else say("Only a function or class was probed. Probe the script that computes the returns too."),
    )

"""The code, run again with its future changed."""

from __future__ import annotations

from typing import TYPE_CHECKING

from holdwater.shared.i18n import say
from holdwater.shared.session.consistency import probes_a_models_input
from holdwater.shared.session.judgement import Judgement
from holdwater.shared.session.scope import unless
from holdwater.shared.session.spec import CheckSpec

if TYPE_CHECKING:
    from holdwater.shared.session.audit import Audit


def _about(judgement: Judgement) -> list[str]:
    """A probe that showed nothing may give way to any other way of running the code."""
    return [] if judgement.status == "inconclusive" else judgement.entry.evidence.about


def _caveats(audit: Audit) -> list[str]:
    if probes_a_models_input(audit):
        return [say("Only the model's input was probed: no run has shown that this code produces the returns.")]
    return []


SPEC = CheckSpec(
    required=unless(kind=("track_record",)),
    supply=say("Call probe_backtest on the script. It runs the code, so the user should agree first."),
    first_call="probe_backtest",
    about=_about,
    caveats=_caveats,
)

"""Vendors' risk scores, which count only beside a usable holdout."""

from __future__ import annotations

from typing import TYPE_CHECKING

from holdwater.shared.i18n import say
from holdwater.shared.session.judgement import Judgement
from holdwater.shared.session.scope import unless
from holdwater.shared.session.spec import CheckSpec, each_open

if TYPE_CHECKING:
    from holdwater.shared.session.audit import Audit


def _needs_a_holdout(audit: Audit, judgement: Judgement) -> Judgement:
    if any(each.verdict in ("no_holdout", "underpowered") for each in audit.judgements("window")):
        return judgement.doubted(say("Confidence is low, because the window has no usable holdout."))
    return judgement


SPEC = CheckSpec(
    required=unless(uses_risk_sources=(False,)),
    supply=say("Call decision_confidence with each vendor's reply as received."),
    first_call="decision_confidence",
    reconcile=each_open(_needs_a_holdout),
)

"""A trade log, which must account for the audited returns. Its capital base may differ."""

from holdwater.shared.session.matching import matches_the_returns
from holdwater.shared.session.past import with_its_past
from holdwater.shared.session.spec import CheckSpec, each_open

SPEC = CheckSpec(
    reconcile=each_open(matches_the_returns("trades", loose=True), with_its_past),
    audits_a_series=True,
    follows_its_series=True,
    judges_profit=True,
)

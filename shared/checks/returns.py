"""The strategy's returns, which must be those that the probed code produces."""

from holdwater.shared.i18n import say
from holdwater.shared.session.consistency import returns_come_from_the_code
from holdwater.shared.session.observed import hold_against_the_run
from holdwater.shared.session.past import with_its_past
from holdwater.shared.session.scope import always
from holdwater.shared.session.spec import CheckSpec, each_open

SPEC = CheckSpec(
    required=always,
    supply=say("Call audit_returns with the strategy's returns, a benchmark, and its turnover or costs."),
    first_call="audit_returns",
    reconcile=each_open(returns_come_from_the_code, hold_against_the_run, with_its_past),
    stand_in="holdout",
    audits_a_series=True,
    follows_its_series=True,
    judges_profit=True,
)

"""A table of variants, whose selected one must be the audited returns."""

from holdwater.shared.i18n import say
from holdwater.shared.session.matching import matches_the_returns
from holdwater.shared.session.spec import CheckSpec, each_open

SPEC = CheckSpec(
    reconcile=each_open(matches_the_returns(say("sweep's selected variant"))),
    follows_its_series=True,
    stand_in="holdout",
    judges_profit=True,
)

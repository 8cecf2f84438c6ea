"""Each rule against chance, and against the other claims in its stratum."""

from collections.abc import Sequence
from statistics import NormalDist

import numpy as np

from holdwater.servers.inputs.arrays import Ints
from holdwater.servers.inputs.forecasts.lift import POINTS, Record, groups, p_value
from holdwater.servers.inputs.forecasts.models import RuleLift
from holdwater.servers.inputs.forecasts.scoring import Scored
from holdwater.servers.inputs.significance import ALPHA, holm
from holdwater.shared.work import checkpoint

FEWEST_EFFECTIVE_CLAIMS = 5
FEWEST_PEERS = 20
ONE_SIDED_Z = NormalDist().inv_cdf(1 - ALPHA)


def judge_rules(scored: Sequence[Scored], record: Record) -> list[RuleLift]:
    """Smallest p first."""
    strata = _Strata(scored)
    rules, explained = [], []
    for name, rows in groups([each.claim.rule for each in scored]).items():
        checkpoint()
        lift = record.lift(rows)
        stratum_lift, is_explained = strata.compare(rows, record, lift.standard_error / POINTS)
        is_testable = lift.n_effective >= FEWEST_EFFECTIVE_CLAIMS - 1e-9
        rule = RuleLift(
            **dict(lift),
            rule=str(name),
            finding="no_edge" if is_testable else "too_few_claims",
            p_value=p_value(lift) if is_testable else None,
            corrected_p=None,
            stratum_lift=stratum_lift,
        )
        rules.append(rule)
        explained += [(rule, is_explained)] if is_testable else []
    corrected = holm(np.array([rule.p_value for rule, _ in explained], dtype=np.float64))
    for (rule, is_explained), each in zip(explained, corrected, strict=True):
        rule.corrected_p = float(each)
        if is_explained and (rule.p_value or 0) <= ALPHA:
            rule.finding = "no_more_than_stratum"
        elif each <= ALPHA:
            rule.finding = "survives"
    return sorted(rules, key=lambda rule: (rule.finding != "survives", 2 if rule.p_value is None else rule.p_value))


class _Strata:
    """Claims by role, horizon and state; then, where that leaves too few, by role and horizon; then by role."""

    def __init__(self, scored: Sequence[Scored]) -> None:
        keys = [(each.role, each.horizon, each.state) for each in scored]
        self._levels = []
        for depth in (3, 2, 1):
            codes = np.zeros(len(keys), dtype=np.int64)
            for code, (key, rows) in enumerate(groups([key[:depth] for key in keys]).items(), 1):
                codes[rows] = code if key != ("",) * depth else 0
            self._levels.append(codes)

    def compare(self, rows: Ints, record: Record, own_error: float) -> tuple[float | None, bool]:
        """The lift of the rule's peers, in points, and whether the rule fails to beat it."""
        is_peer = np.ones(len(record.hits), dtype=bool)
        is_peer[rows] = False
        weights, unmatched = np.zeros(len(is_peer)), rows
        for codes in self._levels:
            size = int(codes.max()) + 1
            peers = np.bincount(codes[is_peer], minlength=size)
            matched = (peers[codes[unmatched]] >= FEWEST_PEERS) & (codes[unmatched] > 0)
            wanted = np.bincount(codes[unmatched[matched]], minlength=size)
            weights += is_peer * (wanted / np.maximum(peers, 1))[codes] / len(rows)
            unmatched = unmatched[~matched]
        if len(unmatched) == len(rows):
            return None, False
        peer_rows = np.flatnonzero(weights)
        stratum, error = float(weights @ record.residuals), own_error
        if stratum > ONE_SIDED_Z * record.error(peer_rows, weights[peer_rows]):
            # Chance is shown to be too low here, so the peers become the ruler, and their error counts too.
            both = np.concatenate([rows, peer_rows])
            error = record.error(both, np.concatenate([np.full(len(rows), 1 / len(rows)), -weights[peer_rows]]))
        excess = float(record.residuals[rows].mean()) - stratum
        return POINTS * stratum, stratum > 0 and excess < ONE_SIDED_Z * error

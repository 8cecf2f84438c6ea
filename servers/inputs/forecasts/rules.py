"""Each rule against chance, and against the other claims in its stratum."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from holdwater.servers.inputs.arrays import Floats, Ints
from holdwater.servers.inputs.forecasts.lift import POINTS, Record, groups, p_value
from holdwater.servers.inputs.forecasts.models import RuleLift
from holdwater.servers.inputs.forecasts.scoring import Scored
from holdwater.servers.inputs.significance import ALPHA, holm
from holdwater.shared.work import checkpoint

FEWEST_EFFECTIVE_CLAIMS = 5
FEWEST_PEERS = 20
ONE_SIDED_Z = NormalDist().inv_cdf(1 - ALPHA)


@dataclass(frozen=True)
class _Peers:
    """Other rules' claims, weighted to the rule's own mix of strata."""

    lift: float
    # That the rule does no better than they do.
    p_value: float
    show_chance_is_low: bool


def judge_rules(scored: Sequence[Scored], record: Record) -> list[RuleLift]:
    """Survivors first, then the smallest p."""
    strata = _Strata(scored, record)
    rules, tested = [], []
    for name, rows in groups([each.claim.rule for each in scored]).items():
        checkpoint()
        lift, peers = record.lift(rows), strata.peers_of(rows)
        is_testable = lift.n_effective >= FEWEST_EFFECTIVE_CLAIMS - 1e-9
        rule = RuleLift(
            **dict(lift),
            rule=str(name),
            finding="no_edge" if is_testable else "too_few_claims",
            p_value=p_value(lift.hit_rate, lift.chance, lift.n_effective) if is_testable else None,
            corrected_p=None,
            stratum_lift=peers and POINTS * peers.lift,
            stratum_p=peers and peers.p_value,
        )
        rules.append(rule)
        tested += [(rule, peers, any(scored[row].shape is None for row in rows))] if is_testable else []

    def corrected(against_peers: Sequence[bool]) -> Floats:
        """A rule must win both tests, so its p is the larger, and that is what is corrected over rules."""
        pairs = zip(tested, against_peers, strict=True)
        return holm(np.array([max(rule.p_value or 0, both * (rule.stratum_p or 0)) for (rule, _, _), both in pairs]))

    is_low = [bool(peers and peers.show_chance_is_low) for _, peers, _ in tested]
    # A stated chance may be wrong by more than the peers can show, so a pass always takes beating them.
    strictly = corrected([low or is_stated for low, (_, _, is_stated) in zip(is_low, tested, strict=True)])
    for (rule, _, _), low, each, strict in zip(tested, is_low, corrected(is_low), strictly, strict=True):
        rule.corrected_p = float(each)
        is_level_with_peers = rule.lift - (rule.stratum_lift or 0) < ONE_SIDED_Z * rule.standard_error
        if (rule.p_value or 0) > ALPHA:
            continue
        if (low and each > ALPHA) or ((rule.stratum_lift or 0) > 0 and is_level_with_peers):
            rule.finding = "no_more_than_stratum"
        elif each <= ALPHA:
            rule.finding = "survives" if strict <= ALPHA else "too_few_peers"
    first = {"survives": 0, "too_few_peers": 1}
    return sorted(rules, key=lambda rule: (first.get(rule.finding, 2), 2 if rule.p_value is None else rule.p_value))


class _Strata:
    """Claims by role, horizon, state and the user's columns; where that leaves too few, by fewer of those."""

    def __init__(self, scored: Sequence[Scored], record: Record) -> None:
        keys = [(each.role, each.horizon, each.state, *each.claim.labels.values()) for each in scored]
        self._record = record
        self._levels: list[Ints] = []
        shifts = np.full(len(keys), record.residuals.mean())
        for depth in dict.fromkeys((1, 2, 3, len(keys[0]))):
            codes = np.zeros(len(keys), dtype=np.int64)
            for code, rows in enumerate(groups([key[:depth] for key in keys]).values()):
                codes[rows] = code
                shifts[rows] = record.residuals[rows].mean() if len(rows) >= FEWEST_PEERS else shifts[rows]
            self._levels.insert(0, codes)
        # If no rule differs from its strata, these are the true chances, and so give the right variance.
        self._pooled = record.recentred(shifts)

    def peers_of(self, rows: Ints) -> _Peers | None:
        """Only claims that have peers are compared."""
        record = self._record
        is_peer = np.ones(len(record.hits), dtype=bool)
        is_peer[rows] = False
        weights, unmatched = np.zeros(len(is_peer)), rows
        for codes in self._levels:
            size = int(codes.max()) + 1
            peers = np.bincount(codes[is_peer], minlength=size)
            matched = peers[codes[unmatched]] >= FEWEST_PEERS
            wanted = np.bincount(codes[unmatched[matched]], minlength=size)
            weights += is_peer * (wanted / np.maximum(peers, 1))[codes]
            unmatched = unmatched[~matched]
        own, peer_rows = np.setdiff1d(rows, unmatched), np.flatnonzero(weights)
        if len(own) < min(FEWEST_EFFECTIVE_CLAIMS, len(rows)):
            return None
        weights = weights[peer_rows] / len(own)
        lift = float(weights @ record.residuals[peer_rows])
        both = np.concatenate([np.full(len(own), 1 / len(own)), -weights])
        error = self._pooled.error(np.concatenate([own, peer_rows]), both)
        chance, excess = float(self._pooled.chances[own].mean()), float(record.residuals[own].mean()) - lift
        beaten = p_value(chance + excess, chance, chance * (1 - chance) / error**2)
        return _Peers(lift, beaten, lift > ONE_SIDED_Z * record.error(peer_rows, weights))

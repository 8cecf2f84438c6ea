"""Which try came from which, as far as their correlations show."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from holdwater.shared.stats.serial import Floats

Rows = NDArray[np.intp]

IDENTICAL = 1 - 1e-9
# Tries that are correlated this much are kin. With less, a try is a fresh start.
KINSHIP = 0.5
# The odds against so many tries following the leader by chance.
ODDS = 300
# The share of tries that must have the leader as their nearest, or among their nearest few.
LEAST_SHARES = {1: 0.35, 5: 0.6}
LEAST_CHANCE = 0.05
MOST_RECORDS, FEWEST_FOR_RECORDS = 0.9, 8


@dataclass(frozen=True)
class Descent:
    follows_the_leader: bool  # Tries stay closest to the best before them, so they are in their true order.
    climbed: bool  # They do so as the lead changes hands, which no list drawn up beforehand would.
    only_rises: bool  # Nearly every try is a record: they were sorted, or the discarded ones are missing.


def descent(gram: Floats, scores: Floats) -> Descent:
    """In a grid a try is closest to its neighbour, however that did. So the tries that tell are those that come after
    a failure: a climb goes back to the leader, and a grid goes on.
    """
    distinct = np.flatnonzero(~repeats(gram))
    gram, best = gram[np.ix_(distinct, distinct)], leaders(scores[distinct])
    tries = np.arange(2, len(distinct))
    tries = tries[best[tries - 1] != tries - 1]
    leader, earlier = best[tries - 1], np.where(np.tri(len(gram), k=-1, dtype=bool), gram, -np.inf)[tries]
    nearer = (earlier > gram[tries, leader][:, None]).sum(axis=1)
    later = leader != 0  # The first try can be the base of a fixed list of variations.
    return Descent(
        follows_the_leader=_beyond_chance(tries, nearer),
        climbed=len(np.unique(leader[nearer == 0])) > 1 and _beyond_chance(tries[later], nearer[later]),
        only_rises=len(best) >= FEWEST_FOR_RECORDS and len(np.unique(best)) > MOST_RECORDS * len(best),
    )


def order_of_a_climb(gram: Floats, scores: Floats) -> Rows:
    """The order that these tries had if they were a climb: the kept ones rising, each followed by its failed changes.

    Sorting alone puts a failed change before its parent, where undoing it looks like one more gain. In the tree that
    joins the closest tries, a failed change is a leaf.
    """
    from scipy.sparse.csgraph import minimum_spanning_tree

    tree = minimum_spanning_tree(np.triu(2 - gram, 1)).toarray() > 0
    tree |= tree.T
    parent = tree.argmax(axis=1)
    failed = (tree.sum(axis=1) == 1) & (scores < scores[parent]) & (gram[np.arange(len(gram)), parent] >= KINSHIP)
    return np.lexsort((failed, np.where(failed, scores[parent], scores)))


def leaders(scores: Floats) -> Rows:
    """The best try so far, after each try. A tie keeps the earlier one."""
    is_record = np.concatenate([[True], scores[1:] > np.maximum.accumulate(scores)[:-1] + 1e-12])
    return np.maximum.accumulate(np.where(is_record, np.arange(len(scores)), 0))


def repeats(gram: Floats) -> NDArray[np.bool_]:
    """The tries that are an earlier one again, but for leverage."""
    return np.asarray((np.tril(gram, -1) >= IDENTICAL).any(axis=1))


def _beyond_chance(tries: Rows, nearer: Rows) -> bool:
    """`nearer` counts the earlier tries that are closer than the leader. A few may be: like changes to that leader."""
    for places, share in LEAST_SHARES.items():
        hits, chance = int((nearer < places).sum()), float(np.clip(places / tries, places * LEAST_CHANCE, 1).sum())
        if hits > max(share * len(tries), chance) and hits * math.log(hits / chance) - hits + chance >= math.log(ODDS):
            return True  # By Chernoff's bound.
    return False

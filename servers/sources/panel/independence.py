"""How many independent reads the sources are worth: Kish's effective number, on |Spearman's rho|.

The absolute value is the cautious direction here: a source that mirrors another adds as little as one that copies it.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Self

import numpy as np
from pydantic import Field

from holdwater.servers.sources.panel.ranks import Floats, Levels, spearman
from holdwater.servers.sources.panel.table import Panel
from holdwater.shared.schemas.base import Model
from holdwater.shared.work import checkpoint

FEWEST_SHARED = 20
MOST_PAIRS_LISTED = 10


class Pair(Model):
    first: str
    second: str
    rho: float = Field(description="Spearman's, over the subjects that both scored.")
    shared: int
    same_model: bool


@dataclass(frozen=True)
class Dependence:
    """`rho` is NaN for a pair that could not be measured. A source that never varies is not `informative`."""

    panel: Panel
    rho: Floats
    shared: Floats
    informative: list[int]

    @classmethod
    def of(cls, panel: Panel, levels: Sequence[Levels]) -> Self:
        present = ~np.isnan(panel.scores)
        count = len(panel.sources)
        rho, shared = np.where(np.eye(count), 1.0, np.nan), np.zeros((count, count))
        # With few answers, a source that has not varied yet is only unmeasured.
        informative = [
            index
            for index, each in enumerate(levels)
            if len(each.values) > 1 or 0 < present[index].sum() < FEWEST_SHARED
        ]
        for i, j in combinations(informative, 2):
            checkpoint(i, count, "Correlating the sources")
            both = np.flatnonzero(present[i] & present[j])
            shared[i, j] = shared[j, i] = len(both)
            if len(both) >= FEWEST_SHARED and (measured := spearman(levels[i], levels[j], both)) is not None:
                rho[i, j] = rho[j, i] = measured
        return cls(panel, rho, shared, informative)

    def effective(self, among: Sequence[int] | None = None, unmeasured: float = 0.0) -> float:
        """`unmeasured` is the |rho| given to such pairs, unless they share a model: then they are one source."""
        chosen = [index for index in self.informative if among is None or index in among]
        if not chosen:
            return 0.0
        rho = np.abs(self.rho[np.ix_(chosen, chosen)])
        weights = np.ones(len(chosen))
        for model in self.assumed_single():
            if votes := [place for place, index in enumerate(chosen) if self.panel.models[index] == model]:
                rho[np.ix_(votes, votes)] = 1
                weights[votes] = 1 / len(votes)
        return float(weights.sum() ** 2 / (weights @ np.nan_to_num(rho, nan=unmeasured) @ weights))

    def assumed_single(self) -> list[str]:
        """The models whose votes could not all be measured against each other."""
        models = self.panel.models
        return sorted({model for i, j in self._unmeasured() if (model := models[i]) and model == models[j]})

    def assumed_independent(self) -> int:
        """How many unmeasured pairs share no model."""
        models = self.panel.models
        return sum(models[i] is None or models[i] != models[j] for i, j in self._unmeasured())

    def _unmeasured(self) -> list[tuple[int, int]]:
        rows, columns = np.nonzero(np.triu(np.isnan(self.rho[np.ix_(self.informative, self.informative)])))
        return [(self.informative[i], self.informative[j]) for i, j in zip(rows, columns, strict=True)]

    def measured(self) -> list[tuple[int, int]]:
        """Most dependent first."""
        pairs = [pair for pair in combinations(self.informative, 2) if not np.isnan(self.rho[pair])]
        return sorted(pairs, key=lambda pair: -abs(self.rho[pair]))

    def closest_pairs(self) -> list[Pair]:
        names, models = self.panel.sources, self.panel.models
        return [
            Pair(
                first=names[i],
                second=names[j],
                rho=round(self.rho[i, j], 4),
                shared=int(self.shared[i, j]),
                same_model=models[i] is not None and models[i] == models[j],
            )
            for i, j in self.measured()[:MOST_PAIRS_LISTED]
        ]

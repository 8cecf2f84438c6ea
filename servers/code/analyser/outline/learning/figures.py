"""The kinds of figure that are taken from many rows, and what is at stake in each."""

from __future__ import annotations

from holdwater.servers.code.analyser.domain.hazards import Hazard
from holdwater.servers.code.analyser.domain.words import word_set
from holdwater.servers.code.analyser.outline.signs import Concern
from holdwater.shared.i18n import say

STATISTIC = Concern(
    Hazard.STATISTIC,
    say("A figure from all the rows is applied to each of them, so early rows see later ones"),
    say("Do these rows run along time, and is the result used on any but the last of them?"),
    say("what the callers pass, and what they do with the result"),
)

SPREADS = word_set("std nanstd stdev pstdev var")
QUANTILES = word_set("quantile percentile nanquantile nanpercentile median nanmedian")
EXTREMES = word_set("min max nanmin nanmax")
FIGURES = SPREADS | QUANTILES | EXTREMES | {"mean", "nanmean"}

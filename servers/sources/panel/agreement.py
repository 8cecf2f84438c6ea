"""How far sources on one construct sit apart, and whether that is their method or the subject."""

from typing import Literal

import numpy as np
from pydantic import Field

from holdwater.servers.sources.constructs import construct_field
from holdwater.servers.sources.panel.independence import FEWEST_SHARED, Dependence
from holdwater.servers.sources.panel.ranks import Floats, Levels, rank_sum_test
from holdwater.servers.sources.panel.table import Panel
from holdwater.servers.sources.scale import RISKY, SAFE, SEVERE_SPREAD, WIDE_SPREAD
from holdwater.shared.schemas.base import Model
from holdwater.shared.stats.normal import normal_tail

# Sources agree while the range rule fires on fewer subjects than this, and they typically sit closer than this.
OFTEN, CLOSE = 0.1, 20
FEWEST_PER_LABEL = 5
TELLING_GAP = 10
ALPHA = 0.05

Difference = Literal["agree", "method", "subject", "unexplained", "not_measured"]


class Agreement(Model):
    construct: str | None = construct_field()  # type: ignore[assignment]
    sources: int
    effective_sources: float
    compared: int = Field(description="Subjects that two or more of these sources scored.")
    difference: Difference = Field(
        "not_measured",
        description="method: as far apart on good subjects as on bad, or by a fixed offset. subject: not so.",
    )
    median_spread: float | None = None
    p90_spread: float | None = None
    range_rate: float | None = Field(None, description="Share of subjects with a spread of 40 or more.")
    contradiction_rate: float | None = Field(None, description="Share with a high-severity contradiction.")
    median_spread_without_offsets: float | None = Field(None, description="After removing each source's usual lean.")
    median_spread_good: float | None = None
    median_spread_bad: float | None = None
    gap: float | None = Field(None, description="Median spread on bad subjects less that on good ones.")
    mean_gap: float | None = None
    gap_p_value: float | None = None


def agreement_by_construct(panel: Panel, dependence: Dependence) -> list[Agreement]:
    """Worst first."""
    rows = []
    for construct, members in panel.by_construct().items():
        scores = panel.scores[members]
        compared = (~np.isnan(scores)).sum(axis=0) > 1
        row = Agreement(
            construct=construct,
            sources=len(members),
            effective_sources=round(dependence.effective(members), 3),
            compared=int(compared.sum()),
        )
        if row.compared:
            _measure(row, scores[:, compared], None if panel.labels is None else panel.labels[compared])
        rows.append(row)
    return sorted(rows, key=lambda row: (-(row.contradiction_rate or 0), -(row.range_rate or 0), -row.compared))


def _measure(row: Agreement, scores: Floats, labels: Floats | None) -> None:
    low, high = np.nanmin(scores, axis=0), np.nanmax(scores, axis=0)
    spread = np.round(high - low, 9)
    row.median_spread, row.p90_spread = (round(float(each), 2) for each in np.percentile(spread, [50, 90]))
    row.range_rate = round(float((spread >= WIDE_SPREAD).mean()), 4)
    row.contradiction_rate = round(float(((spread >= SEVERE_SPREAD) | ((low <= SAFE) & (high >= RISKY))).mean()), 4)
    levelled = _spread_without_offsets(scores)
    row.median_spread_without_offsets = round(float(np.median(levelled)), 2)

    if labels is not None and (labels == 1).any() and (labels == 0).any():
        bad, good = spread[labels == 1], spread[labels == 0]
        row.median_spread_bad, row.median_spread_good = (
            round(float(np.median(bad)), 2),
            round(float(np.median(good)), 2),
        )
        row.gap = round(row.median_spread_bad - row.median_spread_good, 2)
        row.mean_gap = round(float(bad.mean() - good.mean()), 2)
        if min(len(bad), len(good)) >= FEWEST_PER_LABEL:
            levels = Levels.of(spread)
            row.gap_p_value = 2 * normal_tail(
                abs(rank_sum_test(levels.counts(labels == 1), levels.counts(labels == 0))[1])
            )

    is_wide_gap = abs(row.mean_gap or 0) >= TELLING_GAP
    if is_wide_gap and row.gap_p_value is not None and row.gap_p_value <= ALPHA:
        row.difference = "subject"
    elif row.compared < FEWEST_SHARED:
        row.difference = "not_measured"
    elif _is_close(spread):
        row.difference = "agree"
    elif _is_close(levelled) or (row.gap_p_value is not None and not is_wide_gap):
        row.difference = "method"
    else:
        row.difference = "unexplained"


def _is_close(spread: Floats) -> bool:
    return bool((spread >= WIDE_SPREAD).mean() < OFTEN and np.median(spread) < CLOSE)


def _spread_without_offsets(scores: Floats) -> Floats:
    scores = scores[~np.isnan(scores).all(axis=1)]
    offsets = np.nanmedian(scores - np.nanmean(scores, axis=0), axis=1, keepdims=True)
    levelled = scores - offsets
    spread: Floats = np.nanmax(levelled, axis=0) - np.nanmin(levelled, axis=0)
    return spread

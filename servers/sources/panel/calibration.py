"""What each source catches against the labels, and whether merely having its data gives the label away."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from pydantic import Field

from holdwater.servers.sources.panel.ranks import Floats, Levels, rank_sum_test
from holdwater.shared.schemas.base import Model
from holdwater.shared.stats.fisher import fisher_exact
from holdwater.shared.stats.normal import normal_tail

THRESHOLDS = (10, 20, 30, 40, 50, 55, 60, 70, 80, 90)
ALPHA = 0.05
TELLING_SKEW = 0.2


class Threshold(Model):
    """Flagging every subject that the source scores at `threshold` or more."""

    source: str
    threshold: float
    flagged: int
    precision: float | None
    recall: float
    f1: float


class Calibration(Model):
    """Over the labelled subjects that this source answered."""

    source: str
    bad: int
    good: int
    baseline_f1: float = Field(description="F1 of flagging everything.")
    best_f1: float = Field(description="In-sample: the threshold was chosen on these labels.")
    best_threshold: float
    auc: float
    p_value: float = Field(description="One-sided, that bad subjects score higher; Bonferroni over the sources.")
    beats_baseline: bool


class Availability(Model):
    source: str
    coverage_bad: float
    coverage_good: float
    skew: float = Field(description="Coverage of good subjects less that of bad ones.")
    p_value: float = Field(description="Fisher's exact test; Bonferroni over the sources.")
    f1_from_availability: float = Field(description="F1 of guessing the label from the presence of data alone.")
    skewed: bool


@dataclass
class AgainstLabels:
    """Worst first in `availability`, best first in `calibration`."""

    base_rate: float | None = None
    baseline_f1: float | None = None
    calibration: list[Calibration] = field(default_factory=list)
    sweep: list[Threshold] = field(default_factory=list)
    availability: list[Availability] = field(default_factory=list)


def against_labels(sources: Sequence[str], levels: Sequence[Levels], labels: Floats | None) -> AgainstLabels:
    if labels is None or not (labels == 1).any() or not (labels == 0).any():
        return AgainstLabels()
    is_bad, is_good = labels == 1, labels == 0
    bad, good = int(is_bad.sum()), int(is_good.sum())
    found = AgainstLabels(round(bad / (bad + good), 4), _f1(bad, bad + good, bad))
    for source, each in zip(sources, levels, strict=True):
        bad_at, good_at = each.counts(is_bad & (each.codes >= 0)), each.counts(is_good & (each.codes >= 0))
        bad_seen, good_seen = int(bad_at.sum()), int(good_at.sum())
        found.availability.append(_availability(source, bad_seen, bad, good_seen, good, len(sources)))
        if not (bad_seen and good_seen):
            continue
        # At each level, the subjects scored there or higher. The last entry is for a threshold above them all.
        caught, flagged = (np.append(np.cumsum(counts[::-1])[::-1], 0) for counts in (bad_at, bad_at + good_at))
        best = int(np.argmax(caught / (flagged + bad_seen)))
        for threshold in sorted({*THRESHOLDS, float(each.values[best])}):
            level = int(np.searchsorted(each.values, threshold))
            found.sweep.append(_threshold(source, threshold, int(caught[level]), int(flagged[level]), bad_seen))
        auc, z = rank_sum_test(bad_at, good_at)
        p_value = min(1.0, normal_tail(z) * len(sources))
        baseline, best_f1 = _f1(bad_seen, bad_seen + good_seen, bad_seen), _f1(caught[best], flagged[best], bad_seen)
        found.calibration.append(
            Calibration(
                source=source,
                bad=bad_seen,
                good=good_seen,
                baseline_f1=baseline,
                best_f1=best_f1,
                best_threshold=float(each.values[best]),
                auc=round(auc, 4),
                p_value=p_value,
                # The best of many thresholds nearly always edges past the baseline, so the ranking must be real too.
                beats_baseline=best_f1 > baseline and p_value <= ALPHA,
            )
        )
    found.availability.sort(key=lambda row: (not row.skewed, -abs(row.skew)))
    found.calibration.sort(key=lambda row: (not row.beats_baseline, row.baseline_f1 - row.best_f1))
    return found


def _f1(caught: int, flagged: int, bad: int) -> float:
    return round(float(2 * caught / (flagged + bad)), 4)


def _threshold(source: str, threshold: float, caught: int, flagged: int, bad: int) -> Threshold:
    return Threshold(
        source=source,
        threshold=threshold,
        flagged=flagged,
        precision=round(caught / flagged, 4) if flagged else None,
        recall=round(caught / bad, 4),
        f1=_f1(caught, flagged, bad),
    )


def _availability(source: str, bad_seen: int, bad: int, good_seen: int, good: int, tests: int) -> Availability:
    skew = round(good_seen / good - bad_seen / bad, 4)
    p_value = min(1.0, fisher_exact(bad_seen, bad, good_seen, good, two_sided=True) * tests)
    if_absent = _f1(bad - bad_seen, bad - bad_seen + good - good_seen, bad)
    return Availability(
        source=source,
        coverage_bad=round(bad_seen / bad, 4),
        coverage_good=round(good_seen / good, 4),
        skew=skew,
        p_value=p_value,
        f1_from_availability=if_absent if skew > 0 else _f1(bad_seen, bad_seen + good_seen, bad),
        skewed=abs(skew) >= TELLING_SKEW and p_value <= ALPHA,
    )

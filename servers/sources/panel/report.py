"""The judgement on a panel of sources: contradicted, thin or sound."""

from collections.abc import Iterator, Sequence

import numpy as np
from pydantic import Field

from holdwater.servers.sources.confidence import window_floor
from holdwater.servers.sources.constructs import construct_field, construct_label
from holdwater.servers.sources.models import STATUS_OF, Confidence, Soundness, soundness
from holdwater.servers.sources.panel.agreement import OFTEN, Agreement, agreement_by_construct
from holdwater.servers.sources.panel.calibration import (
    AgainstLabels,
    Availability,
    Calibration,
    Threshold,
    against_labels,
)
from holdwater.servers.sources.panel.independence import FEWEST_SHARED, Dependence, Pair
from holdwater.servers.sources.panel.ranks import Levels
from holdwater.servers.sources.panel.table import Panel
from holdwater.shared.i18n import joined, say, sentences
from holdwater.shared.schemas.base import EvidenceResult, Model
from holdwater.shared.schemas.prose import Prose
from holdwater.shared.tables import Reading
from holdwater.shared.text import UNTRUSTED, counted, escape_markdown, one_line

FEWEST_SUBJECTS = 30
FEWEST_READS = 2
TYPICALLY = 0.5
MIRRORED = -0.5


class SourceSummary(Model):
    source: str
    construct: str | None = construct_field()  # type: ignore[assignment]
    model: str | None
    answered: int
    coverage: float
    median: float | None


class PanelResult(EvidenceResult):
    paged = ("availability", "calibration", "sources", "threshold_sweep")

    verdict: Soundness
    confidence: Confidence
    reasons: list[Prose]
    n_subjects: int
    n_sources: int
    effective_sources: float = Field(description="A best case while unmeasured_pairs is not 0.")
    effective_sources_at_least: float = Field(description="With every unmeasured pair taken as one source.")
    unmeasured_pairs: int = Field(description="Pairs of different origin that had to be assumed independent.")
    mean_abs_rho: float | None
    base_rate: float | None = Field(description="Share of the labelled subjects that are bad.")
    baseline_f1: float | None = Field(description="F1 of flagging everything.")
    availability_skew: bool | None = Field(description="Null without labels of both kinds.")
    agreement: list[Agreement]
    closest_pairs: list[Pair]
    availability: list[Availability]
    calibration: list[Calibration]
    sources: list[SourceSummary]
    threshold_sweep: list[Threshold]
    reading: Reading

    def markdown_for(self, field: str) -> list[str] | None:
        return [escape_markdown(self.reading.describe())] if field == "reading" else None


def audit_panel(panel: Panel, reading: Reading, window: str | None = None) -> PanelResult:
    levels = [Levels.of(scores) for scores in panel.scores]
    dependence = Dependence.of(panel, levels)
    agreement = agreement_by_construct(panel, dependence)
    labelled = against_labels(panel.sources, levels, panel.labels)
    n_sources, n_subjects = panel.scores.shape
    effective, at_least = round(dependence.effective(), 3), round(dependence.effective(unmeasured=1), 3)
    unmeasured = dependence.assumed_independent()
    measured = [abs(dependence.rho[pair]) for pair in dependence.measured()]

    conflicts = list(_conflicts(agreement))
    gaps = list(_gaps(n_subjects, effective, at_least, window))
    skews = list(_skews(labelled))
    problems = [*conflicts, *skews, *gaps, *_doubts(panel, dependence, agreement, labelled)]
    confidence: Confidence = "low" if conflicts or gaps else "medium" if problems else "high"
    verdict = soundness(confidence, contradicted=bool(conflicts))
    worth = say("{effective:.1f} independent reads", effective=effective)
    if unmeasured:
        worth = say("at best {worth}", worth=worth)
    return PanelResult(
        verdict=verdict,
        status=STATUS_OF[verdict],
        summary=(
            sentences(
                say(
                    "{sources} on {subjects}: worth {worth}.",
                    sources=counted(n_sources, "source"),
                    subjects=counted(n_subjects, "subject"),
                    worth=worth,
                ),
                problems[0][0] if problems else say("No contradiction or gap was found in what could be measured."),
            )
        ),
        confidence=confidence,
        reasons=[reason for reason, _ in problems],
        n_subjects=n_subjects,
        n_sources=n_sources,
        effective_sources=effective,
        effective_sources_at_least=at_least,
        unmeasured_pairs=unmeasured,
        mean_abs_rho=round(float(np.mean(measured)), 4) if measured else None,
        base_rate=labelled.base_rate,
        baseline_f1=labelled.baseline_f1,
        availability_skew=bool(skews) if labelled.availability else None,
        agreement=agreement,
        closest_pairs=dependence.closest_pairs(),
        availability=labelled.availability,
        calibration=labelled.calibration,
        sources=list(_summaries(panel)),
        threshold_sweep=labelled.sweep,
        reading=reading,
        next_steps=list(dict.fromkeys(step for _, step in problems)),
        caveats=[*reading.warnings(), *_caveats(panel, dependence, agreement, labelled), UNTRUSTED],
    )


def _names(names: Sequence[str]) -> str:
    return one_line(joined(", ", names), 160)


def _is_conflict(row: Agreement) -> bool:
    return row.compared >= FEWEST_SHARED and (row.contradiction_rate or 0) > TYPICALLY


_DIFFERENCES = {
    "method": say("That is a difference of method, not of opinion about the subjects."),
    "subject": say("The spread depends on the label, so they disagree about the subjects themselves."),
}

# Each of the following yields a reason, and the step that would remove it.


def _conflicts(agreement: Sequence[Agreement]) -> Iterator[tuple[str, str]]:
    for row in agreement:
        if _is_conflict(row):
            yield (
                sentences(
                    say(
                        "The {construct} sources contradict each other on {contradiction_rate:.0%} of {compared:,} "
                        "subjects.",
                        construct=construct_label(row.construct),
                        contradiction_rate=row.contradiction_rate,
                        compared=row.compared,
                    ),
                    _DIFFERENCES.get(row.difference, ""),
                ),
                say("Do not average these sources. Check that they measure one thing, with 0 as safe in each."),
            )


def _gaps(subjects: int, effective: float, at_least: float, window: str | None) -> Iterator[tuple[str, str]]:
    if subjects < FEWEST_SUBJECTS:
        yield (
            say("Too few subjects to judge: it takes {fewest_subjects}.", fewest_subjects=FEWEST_SUBJECTS),
            say("Score more subjects with the same sources."),
        )
    if effective < FEWEST_READS:
        yield (
            say(
                "With under {fewest_reads} independent reads, agreement between the sources confirms little.",
                fewest_reads=FEWEST_READS,
            ),
            say("Add a source with another method or model; more votes from the same one add nothing."),
        )
    elif at_least < FEWEST_READS:
        yield (
            say(
                "Independence is not measured: the sources may be worth as few as {at_least:.1f} reads.",
                at_least=at_least,
            ),
            say(
                "Have every pair of sources score at least {fewest_shared} of the same subjects.",
                fewest_shared=FEWEST_SHARED,
            ),
        )
    if floor := window_floor(window):
        yield floor.text, say("Test on more months that the model has not seen.")


def _skews(labelled: AgainstLabels) -> Iterator[tuple[str, str]]:
    if skewed := [row for row in labelled.availability if row.skewed]:
        worst = skewed[0]
        others = (
            say("The same holds for {skewed}.", skewed=_names([row.source for row in skewed[1:]])) if skewed[1:] else ""
        )
        yield (
            sentences(
                say(
                    "Availability skew: {source} has data on {coverage_good:.0%} of good subjects and "
                    "{coverage_bad:.0%} of bad ones, so its gaps give the label away.",
                    source=worst.source,
                    coverage_good=worst.coverage_good,
                    coverage_bad=worst.coverage_bad,
                ),
                others,
            ),
            say("Use scores captured before the outcome. Data fetched afterwards vanishes for the tokens that died."),
        )


def _doubts(
    panel: Panel, dependence: Dependence, agreement: Sequence[Agreement], labelled: AgainstLabels
) -> Iterator[tuple[str, str]]:
    for row in agreement:
        if (row.range_rate or 0) >= OFTEN and not _is_conflict(row):
            yield (
                sentences(
                    say(
                        "The {construct} sources are 40 or more apart on {range_rate:.0%} of {subjects}.",
                        construct=construct_label(row.construct),
                        range_rate=row.range_rate,
                        subjects=counted(row.compared, "subject"),
                    ),
                    _DIFFERENCES.get(row.difference, ""),
                ),
                say("Read the subjects on which they differ most before trusting their mean."),
            )
    if idle := [name for index, name in enumerate(panel.sources) if index not in dependence.informative]:
        yield (
            say("No answers, or always the same one, from {idle}: not counted as a read.", idle=_names(idle)),
            say("Check how those scores were fetched. A source with no answer says nothing about safety."),
        )
    if labelled.availability and not any(row.beats_baseline for row in labelled.calibration):
        yield (
            say(
                "No source is shown to beat flagging everything (F1 {baseline_f1:.2f}).",
                baseline_f1=labelled.baseline_f1,
            ),
            say("Do not rely on a threshold on these scores until one beats that baseline on more labelled subjects."),
        )


def _caveats(
    panel: Panel, dependence: Dependence, agreement: Sequence[Agreement], labelled: AgainstLabels
) -> Iterator[str]:
    if single := dependence.assumed_single():
        yield say(
            "Repeated votes from {single} count as a single source until measured otherwise.", single=_names(single)
        )
    if unmeasured := dependence.assumed_independent():
        yield (
            say(
                "{pairs} could not be measured (under {fewest_shared} shared subjects, or no variation) and had "
                "to be assumed independent: effective_sources is a best case.",
                pairs=counted(unmeasured, "pair"),
                fewest_shared=FEWEST_SHARED,
            )
        )
    if panel.labels is None:
        yield say("Without labels, calibration and availability skew were not checked.")
    elif not labelled.availability:
        yield say("The labels need both good and bad subjects: calibration and availability skew were not checked.")
    else:
        yield say("Each best threshold was chosen on these labels, so its F1 is in-sample.")
    if panel.constructs.count(None) > 1:
        yield say("Untagged sources were compared as if they answered one question. Pass constructs to separate them.")
    if alone := [construct_label(row.construct) for row in agreement if not row.compared]:
        yield say("No second source checks {alone}.", alone=_names(alone))
    for i, j in dependence.measured():
        if dependence.rho[i, j] <= MIRRORED and panel.constructs[i] == panel.constructs[j]:
            yield say(
                "{sources} and {other_sources} run in opposite directions: one may be a safety score.",
                sources=panel.sources[i],
                other_sources=panel.sources[j],
            )
            break
    highest = np.nan_to_num(panel.scores).max(axis=1, initial=0)
    if small := [name for name, most in zip(panel.sources, highest, strict=True) if 0 < most <= 1]:
        yield say(
            "No score of {small} is above 1. If those are probabilities, multiply them by 100.", small=_names(small)
        )


def _summaries(panel: Panel) -> Iterator[SourceSummary]:
    for index, scores in enumerate(panel.scores):
        answers = scores[~np.isnan(scores)]
        yield SourceSummary(
            source=panel.sources[index],
            construct=panel.constructs[index],
            model=panel.models[index],
            answered=len(answers),
            coverage=round(len(answers) / len(scores), 4),
            median=round(float(np.median(answers)), 2) if len(answers) else None,
        )

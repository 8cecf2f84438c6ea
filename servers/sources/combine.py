"""Combining observations: a score for each construct, and the contradictions within and between them."""

import difflib
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice, product

from holdwater.servers.sources.constructs import construct_label
from holdwater.servers.sources.models import ConstructScore, Contradiction, Observation
from holdwater.servers.sources.scale import (
    RISKY,
    SAFE,
    SEVERE_SPREAD,
    TELLING_FLOOR,
    WIDE_SPREAD,
    risk_of,
    weighted_mean,
)
from holdwater.servers.sources.vendors import generic
from holdwater.shared.errors import InputError
from holdwater.shared.i18n import joined, named, say
from holdwater.shared.text import quote

MOST_PAIRS_LISTED = 500
SEVERITIES = ("high", "medium", "info")


@dataclass(frozen=True)
class Answer:
    """An ok observation. At weight 0 it is left out of every mean, but can still contradict."""

    observation: Observation
    score: int
    weight: float

    @property
    def read(self) -> tuple[str | None, ...]:
        """A listed vendor or a venue that answers one question twice has given one read."""
        each = self.observation
        is_anonymous = each.vendor in (generic.ADAPTER.name, "funding")
        return (each.venue or (each.source_id if is_anonymous else each.vendor), each.construct)


def answers_in(observations: Sequence[Observation], weights: Mapping[str, float]) -> list[Answer]:
    def keys(each: Observation) -> list[str]:
        return [each.label, f"{each.source_id}:{each.construct}", each.source_id][each.label == each.source_id :]

    known = {key for each in observations for key in keys(each)}
    source_ids = {each.source_id for each in observations}
    for key in weights:
        # A source that failed has no venues or constructs to check the rest of the key against.
        failed = all(each.score is None for each in observations if each.source_id == key.rpartition(":")[0])
        if key not in known and not (key.rpartition(":")[0] in source_ids and failed):
            close = difflib.get_close_matches(key, known, 1)
            repair = f"Did you mean {close[0]}? " if close else ""
            repair += "A key is a source_id, source_id:construct or source_id:venue."
            raise InputError("weights", f"{quote(key)} is not one of the sources", repair)
    return [
        Answer(each, each.score, max(next((weights[key] for key in keys(each) if key in weights), 1.0), 0.0))
        for each in observations
        if each.score is not None and (not each.is_floor or _adds_something(each, each.score, observations))
    ]


def _adds_something(floor: Observation, score: int, observations: Sequence[Observation]) -> bool:
    """A floor says nothing about safety. It counts only if it is alarming, or above what a full answer says."""
    full = (each.score for each in observations if each.construct == floor.construct and not each.is_floor)
    return score >= TELLING_FLOOR or any(other is not None and other < score for other in full)


def mean_of(answers: Sequence[Answer]) -> int | None:
    if not any(each.weight for each in answers):
        return None
    return weighted_mean([each.score for each in answers], [each.weight for each in answers])


def by_construct(answers: Sequence[Answer]) -> defaultdict[str | None, list[Answer]]:
    groups: defaultdict[str | None, list[Answer]] = defaultdict(list)
    for each in answers:
        groups[each.observation.construct].append(each)
    return groups


def construct_scores(observations: Sequence[Observation], answers: Sequence[Answer]) -> list[ConstructScore]:
    """Riskiest first. A construct that nobody answered is listed too, last."""
    groups = by_construct(answers)
    rows = []
    for construct in dict.fromkeys(each.construct for each in observations):
        group = groups[construct]
        score, scores = mean_of(group), [each.score for each in group]
        silent = [each.label for each in observations if each.construct == construct and each.score is None]
        floors = [each.score or 0 for each in observations if each.construct == construct and each.is_floor]
        rows.append(
            ConstructScore(
                construct=construct,
                score=score,
                verdict="unknown" if score is None else risk_of(score),
                at_least=max(floors) if floors and score is None else None,
                spread=max(scores) - min(scores) if scores else None,
                n_ok=len(group),
                sources=[each.observation.label for each in group],
                no_answer=silent,
            )
        )
    return sorted(rows, key=lambda row: 1 if row.score is None else -row.score)


def contradictions_in(
    answers: Sequence[Answer], constructs: Sequence[ConstructScore], fraud_sources: Collection[str]
) -> list[Contradiction]:
    """Worst first."""
    found: list[Contradiction] = []
    for construct, group in by_construct(answers).items():
        found += islice(_within(construct, group), MOST_PAIRS_LISTED)
    found += islice(_hard_flags(answers, fraud_sources), MOST_PAIRS_LISTED)
    declared = [row.construct for row in constructs if row.construct and row.score is not None]
    if len(declared) > 1:
        detail = say(
            "{declared} are different questions: a gap between them is no disagreement.",
            declared=joined(", ", map(named, declared)),
        )
        found.append(Contradiction(kind="construct_mismatch", severity="info", construct=None, detail=detail))
    return sorted(found, key=lambda each: SEVERITIES.index(each.severity))


def _within(construct: str | None, group: list[Answer]) -> Iterator[Contradiction]:
    ranked = sorted(group, key=lambda each: each.score)
    spread = ranked[-1].score - ranked[0].score
    name = construct_label(construct)
    if spread >= WIDE_SPREAD:
        yield Contradiction(
            kind="range",
            severity="high" if spread >= SEVERE_SPREAD else "medium",
            construct=construct,
            sources=[ranked[0].observation.label, ranked[-1].observation.label],
            scores=[ranked[0].score, ranked[-1].score],
            detail=say(
                "{name} scores are {spread} apart: {ranked}.",
                name=name,
                spread=spread,
                ranked=_against(ranked[0], ranked[-1]),
            ),
        )
    safe, risky = [each for each in ranked if each.score <= SAFE], [each for each in ranked if each.score >= RISKY]
    for low, high in product(safe, reversed(risky)):
        yield Contradiction(
            kind="polarity",
            severity="high",
            construct=construct,
            sources=[low.observation.label, high.observation.label],
            scores=[low.score, high.score],
            detail=say("{name} is called both safe and risky: {low}.", name=name, low=_against(low, high)),
        )


def _hard_flags(answers: Sequence[Answer], fraud_sources: Collection[str]) -> Iterator[Contradiction]:
    alarms = [each for each in answers if each.observation.source_id in fraud_sources and each.score >= RISKY]
    for alarm, calm in product(alarms, (each for each in answers if each.score <= SAFE)):
        if calm.observation.source_id != alarm.observation.source_id:
            topic = construct_label(calm.observation.construct)
            yield Contradiction(
                kind="hard_flag",
                severity="high",
                construct=calm.observation.construct,
                sources=[calm.observation.label, alarm.observation.label],
                scores=[calm.score, alarm.score],
                detail=say(
                    "A fraud source raises an alarm while another ({topic}) is calm: {calm}.",
                    topic=topic,
                    calm=_against(calm, alarm),
                ),
            )


def _against(low: Answer, high: Answer) -> str:
    return say(
        "{low} {low_score} against {high} {high_score}",
        low=low.observation.label,
        low_score=low.score,
        high=high.observation.label,
        high_score=high.score,
    )

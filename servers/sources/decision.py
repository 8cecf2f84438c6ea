"""Reading several risk sources on one subject: what each construct scores, and how far that can be relied on."""

import difflib
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Literal

from pydantic import Field

from holdwater.servers.sources.combine import Answer, answers_in, construct_scores, contradictions_in, mean_of
from holdwater.servers.sources.confidence import Findings, confidence_of, remedies_for
from holdwater.servers.sources.constructs import CONSTRUCTS, construct_label
from holdwater.servers.sources.limit import Gate, MaxRisk, hold, limits_of
from holdwater.servers.sources.models import (
    STATUS_OF,
    Cause,
    Confidence,
    ConstructScore,
    Contradiction,
    Observation,
    Remedy,
    Soundness,
    Step,
    soundness,
)
from holdwater.servers.sources.observe import Source, observe
from holdwater.servers.sources.scale import risk_of
from holdwater.servers.sources.subject import Subject
from holdwater.servers.sources.vendors.registry import Registry
from holdwater.shared.errors import InputError
from holdwater.shared.schemas.base import EvidenceResult
from holdwater.shared.text import UNTRUSTED, counted, escape_markdown, one_line, quote

STATUS_IS_NOT_RISK = "Without max_risk, a pass means sound evidence and no extreme risk. The risk can still be high."
SILENCE = "A source with no answer says nothing about safety."
MOST_IN_SUMMARY = 8


class DecisionResult(EvidenceResult):
    paged = ("contradictions", "observations", "audit_trail")

    verdict: Literal["low", "moderate", "high", "extreme", "not_comparable", "unknown"]
    subject: str
    chain: str | None
    composite: int | None = Field(description="0 (safe) to 100. Null unless exactly one construct was scored.")
    spread: int | None = Field(description="Highest less lowest score behind the composite.")
    blended_composite_unsafe: int | None = Field(description="The mean across constructs. It answers no question.")
    confidence: Confidence
    confidence_cause: Cause
    evidence: Soundness
    gate: Gate | None = Field(description="Against max_risk. Without one, null unless a risk is extreme.")
    over_limit: list[str]
    n_ok: int
    n_observations: int
    constructs: list[ConstructScore]
    contradictions: list[Contradiction]
    observations: list[Observation]
    remedies: list[Remedy]
    audit_trail: list[Step]

    def markdown_for(self, field: str) -> list[str] | None:
        if field in ("confidence_cause", "remedies"):
            return []  # The summary and the next steps have their text.
        if field == "observations":
            return [f"- {escape_markdown(_describe(each))}" for each in self.observations]
        if field == "contradictions":
            return [f"- {each.kind} ({each.severity}): {escape_markdown(each.detail)}" for each in self.contradictions]
        if field == "audit_trail":
            return [f"- {each.step}: {escape_markdown(each.detail)}" for each in self.audit_trail]
        return None


def _describe(each: Observation) -> str:
    answer = each.status if each.score is None else f"{each.score} (ok)"
    return f"{each.label}, {construct_label(each.construct)}: {answer}. {each.note}"


def decide(
    subject: str,
    sources: Sequence[Source],
    registry: Registry,
    *,
    chain: str | int | None = None,
    weights: Mapping[str, float] | None = None,
    window: str | None = None,
    max_risk: MaxRisk = None,
) -> DecisionResult:
    """Each source's `raw` is parsed JSON. `window` is the verdict of an audit's window check, if there is one."""
    for source_id, times in Counter(each.source_id for each in sources).items():
        if times > 1:
            raise InputError("sources", f"source_id {quote(source_id)} is used {times} times", "Give each its own.")
    asked = Subject.parse(subject, chain)
    observed = observe(asked, sources, registry)
    answers = answers_in(observed.observations, weights or {})
    constructs = construct_scores(observed.observations, answers)
    contradictions = contradictions_in(answers, constructs, observed.fraud_sources)
    reads = len({each.read for each in answers if each.weight})
    found = Findings(observed.observations, constructs, contradictions, reads, observed.mixed, window)
    confidence, cause = confidence_of(found)
    evidence = soundness(confidence, contradicted=found.worst("high") is not None)
    remedies = list(remedies_for(found))

    scored = [row for row in constructs if row.score is not None]
    only = scored[0] if len(scored) == 1 else None
    blended = mean_of(answers) if len(scored) > 1 else None
    headline = _headline(scored)
    scores = {construct_label(row.construct): row.score for row in constructs}
    floors = {construct_label(row.construct): row.at_least for row in constructs if row.at_least}
    limits = limits_of(max_risk, list(scores) or [construct_label(None)])
    for name in limits.keys() - {*scores, *CONSTRUCTS, construct_label(None)}:
        raise InputError("max_risk", f"{quote(name)} is no construct", f"Use one of {', '.join(CONSTRUCTS)}.")
    gated = hold(STATUS_OF[evidence], scores, limits, list(scores), floors)
    return DecisionResult(
        verdict=only.verdict if only else "not_comparable" if scored else "unknown",
        status=gated.status,
        summary=" ".join(
            [f"{one_line(subject, 80)}: {headline}", *gated.said, f"Confidence is {confidence}.", cause.text]
        ),
        subject=one_line(subject),
        chain=asked.chain,
        composite=only.score if only else None,
        spread=only.spread if only else None,
        blended_composite_unsafe=blended,
        confidence=confidence,
        confidence_cause=cause,
        evidence=evidence,
        gate=gated.gate,
        over_limit=gated.over,
        n_ok=len(answers),
        n_observations=len(observed.observations),
        constructs=constructs,
        contradictions=contradictions,
        observations=observed.observations,
        remedies=remedies,
        audit_trail=[
            *observed.trail,
            *_steps(found, answers, blended),
            Step(step="confidence", detail=f"{confidence}. {cause.text}"),
        ],
        next_steps=[*gated.steps, *(each.text for each in remedies)],
        caveats=[*observed.caveats, *_caveats(found, answers), *[STATUS_IS_NOT_RISK] * (not limits), UNTRUSTED],
    )


def _headline(scored: Sequence[ConstructScore]) -> str:
    if not scored:
        return "the risk is unknown, which is not low."
    if len(scored) == 1:
        on = f" on {scored[0].construct} alone" if scored[0].construct else ""
        return f"{scored[0].verdict} risk, {scored[0].score} of 100{on}."
    listed = ", ".join(f"{construct_label(row.construct)} {row.score}" for row in scored[:MOST_IN_SUMMARY])
    more = " and others" if len(scored) > MOST_IN_SUMMARY else ""
    return f"the sources measure different things, so there is no one score ({listed}{more}; 0 is safe)."


def _steps(found: Findings, answers: Sequence[Answer], blended: int | None) -> Iterator[Step]:
    if weighted := dict.fromkeys(f"{each.observation.label} {each.weight:g}" for each in answers if each.weight != 1):
        detail = f"{one_line(', '.join(weighted), 400)}; all others 1. A source at 0 can still contradict."
        yield Step(step="weights", detail=detail)
    for row in found.constructs:
        scores = ", ".join(str(each.score) for each in answers if each.observation.construct == row.construct)
        mean = f"the weighted mean of {one_line(scores, 200)} is {row.score}, spread {row.spread}"
        outcome = "no answer that carries weight" if row.score is None else mean
        yield Step(step="group", detail=f"{construct_label(row.construct)}: {outcome}.")
    kinds = Counter(f"{each.kind} ({each.severity})" for each in found.contradictions)
    yield Step(step="contradictions", detail=(", ".join(f"{n} {kind}" for kind, n in kinds.items()) or "None") + ".")
    scores_by_group = [row.score for row in found.constructs if row.score is not None]
    if blended is not None:
        detail = (
            f"None: {len(scores_by_group)} groups were scored. All {len(answers)} answers would blend to {blended}."
        )
    elif scores_by_group:
        detail = f"One group was scored, so the composite is its {scores_by_group[0]} ({risk_of(scores_by_group[0])})."
    else:
        detail = "None: no group was scored."
    yield Step(step="composite", detail=detail)


def _caveats(found: Findings, answers: Sequence[Answer]) -> Iterator[str]:
    if silent := sum(each.score is None for each in found.observations):
        yield f"{counted(silent, 'observation')} of {len(found.observations)} had no answer. {SILENCE}"
    if repeats := sum(1 for each in answers if each.weight) - found.reads:
        yield f"{counted(repeats, 'answer')} came again from the same vendor or venue, and added no confidence."
    if alone := [construct_label(row.construct) for row in found.constructs if row.n_ok == 1]:
        yield f"No second source checks {one_line(', '.join(alone), 300)}."
    for row in found.constructs:
        if row.at_least is not None:
            yield f"{row.construct} is unknown, and at least {row.at_least}."
        is_own = row.construct is not None and row.construct not in CONSTRUCTS
        if is_own and (close := difflib.get_close_matches(row.construct or "", CONSTRUCTS, 1, cutoff=0.7)):
            yield f"The tag {quote(row.construct)} is a group of its own. If it means {close[0]}, use that name."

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
from holdwater.shared.i18n import joined, named, say, sentences
from holdwater.shared.schemas.base import EvidenceResult
from holdwater.shared.text import UNTRUSTED, counted, escape_markdown, one_line, quote

STATUS_IS_NOT_RISK = say(
    "Without max_risk, a pass means sound evidence and no extreme risk. The risk can still be high."
)
SILENCE = say("A source with no answer says nothing about safety.")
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
        summary=sentences(
            say("{subject}: {headline}", subject=one_line(subject, 80), headline=headline),
            *gated.said,
            say("Confidence is {confidence}.", confidence=named(confidence)),
            cause.text,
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
            Step(step="confidence", detail=sentences(say("{confidence}.", confidence=named(confidence)), cause.text)),
        ],
        next_steps=[*gated.steps, *(each.text for each in remedies)],
        caveats=[*observed.caveats, *_caveats(found, answers), *[STATUS_IS_NOT_RISK] * (not limits), UNTRUSTED],
    )


def _headline(scored: Sequence[ConstructScore]) -> str:
    if not scored:
        return say("the risk is unknown, which is not low.")
    if len(scored) == 1:
        risk = say("{verdict} risk, {score} of 100", verdict=named(scored[0].verdict), score=scored[0].score)
        if construct := scored[0].construct:
            return say("{risk} on {construct} alone.", risk=risk, construct=named(construct))
        return say("{risk}.", risk=risk)
    listed = joined(
        ", ", (joined(" ", [construct_label(row.construct), str(row.score)]) for row in scored[:MOST_IN_SUMMARY])
    )
    if len(scored) > MOST_IN_SUMMARY:
        listed = say("{listed} and others", listed=listed)
    return say("the sources measure different things, so there is no one score ({listed}; 0 is safe).", listed=listed)


def _steps(found: Findings, answers: Sequence[Answer], blended: int | None) -> Iterator[Step]:
    if weighted := dict.fromkeys(f"{each.observation.label} {each.weight:g}" for each in answers if each.weight != 1):
        detail = say(
            "{weighted}; all others 1. A source at 0 can still contradict.",
            weighted=one_line(joined(", ", weighted), 400),
        )
        yield Step(step="weights", detail=detail)
    for row in found.constructs:
        scores = joined(", ", (str(each.score) for each in answers if each.observation.construct == row.construct))
        mean = say(
            "the weighted mean of {scores} is {score}, spread {spread}",
            scores=one_line(scores, 200),
            score=row.score,
            spread=row.spread,
        )
        outcome = say("no answer that carries weight") if row.score is None else mean
        yield Step(
            step="group",
            detail=say("{construct}: {outcome}.", construct=construct_label(row.construct), outcome=outcome),
        )
    kinds = Counter(
        say("{kind} ({severity})", kind=named(each.kind), severity=named(each.severity))
        for each in found.contradictions
    )
    listed = joined(", ", (joined(" ", [str(n), kind]) for kind, n in kinds.items()))
    yield Step(step="contradictions", detail=say("{listed}.", listed=listed) if kinds else say("None."))
    scores_by_group = [row.score for row in found.constructs if row.score is not None]
    if blended is not None:
        detail = say(
            "None: {n} groups were scored. All {answers} answers would blend to {blended}.",
            n=len(scores_by_group),
            answers=len(answers),
            blended=blended,
        )
    elif scores_by_group:
        detail = say(
            "One group was scored, so the composite is its {score} ({risk}).",
            score=scores_by_group[0],
            risk=named(risk_of(scores_by_group[0])),
        )
    else:
        detail = say("None: no group was scored.")
    yield Step(step="composite", detail=detail)


def _caveats(found: Findings, answers: Sequence[Answer]) -> Iterator[str]:
    if silent := sum(each.score is None for each in found.observations):
        yield sentences(
            say(
                "{observations} of {n} had no answer.",
                observations=counted(silent, "observation"),
                n=len(found.observations),
            ),
            SILENCE,
        )
    if repeats := sum(1 for each in answers if each.weight) - found.reads:
        yield say(
            "{answers} came again from the same vendor or venue, and added no confidence.",
            answers=counted(repeats, "answer"),
        )
    if alone := [construct_label(row.construct) for row in found.constructs if row.n_ok == 1]:
        yield say("No second source checks {alone}.", alone=one_line(joined(", ", map(named, alone)), 300))
    for row in found.constructs:
        if row.at_least is not None:
            yield say(
                "{construct} is unknown, and at least {at_least}.",
                construct=construct_label(row.construct),
                at_least=row.at_least,
            )
        is_own = row.construct is not None and row.construct not in CONSTRUCTS
        if is_own and (close := difflib.get_close_matches(row.construct or "", CONSTRUCTS, 1, cutoff=0.7)):
            yield say(
                "The tag {construct} is a group of its own. If it means {close}, use that name.",
                construct=quote(row.construct),
                close=close[0],
            )

"""A claim's status, derived from its entries and from the audit as it stands."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Literal

from pydantic import Field

from holdwater.servers.audit.figures import figure_in
from holdwater.servers.audit.thresholds import missed_by
from holdwater.servers.time.returns.costs import DEFAULT_BPS
from holdwater.shared.i18n import named, say, sentences
from holdwater.shared.schemas.base import Model
from holdwater.shared.schemas.prose import Label
from holdwater.shared.session.audit import Audit
from holdwater.shared.session.events import Claimed, Entry, Relation, Slippage

ClaimStatus = Literal["refuted", "contradicted", "limited", "hypothesis", "reproduced", "proven", "retired"]
Effect = Literal["states", "reproduces", "confirms", "limits", "contradicts", "not_compared", "context_only"]


class Observation(Model):
    id: str
    relation: Relation = Field(description="What the caller said of it.")
    effect: Effect = Field(description="What it counts as.")
    why: Label
    text: str
    value: float | None
    metric_schema: str
    evidence_ids: list[str]
    run: str | None
    branch: str | None
    script: str | None
    citation: str | None
    live: Slippage | None


class Claim(Model):
    claim_id: str
    claim_status: ClaimStatus
    why: Label
    reopened: bool = Field(description="Something that it rested on was retired, replaced or has changed.")
    text: str
    metric: str
    value: float | None
    metric_schema: str
    tolerance: float
    observations: list[Observation]


def claims_of(audit: Audit) -> list[Claim]:
    by_claim: defaultdict[str, list[Claimed]] = defaultdict(list)
    for event in audit.log.of(Claimed):
        by_claim[event.claim_id].append(event)
    return [derive(audit, events) for events in by_claim.values()]


def agrees(value: float, reference: float, tolerance: float) -> bool:
    return abs(value - reference) <= tolerance * abs(reference) + 1e-12


def derive(audit: Audit, events: Sequence[Claimed]) -> Claim:
    first = events[0]
    lapses = {event.id: _lapse(audit, event) for event in events}
    runs: list[Claimed] = []
    observations = []
    for event in events:
        effect, why = _effect(audit, first, event, runs)
        lapse = lapses[event.id]
        # Editing a script does not undo what it once showed against the claim; only a retirement does.
        if lapse and (effect not in ("limits", "contradicts") or _was_retired(audit, event)):
            effect, why = "context_only", lapse
        elif effect in ("states", "reproduces", "confirms") and event.experiment:
            runs.append(event)
        observations.append(
            Observation(
                id=event.id,
                effect=effect,
                why=why,
                script=event.script.path if event.script else None,
                **event.model_dump(include=set(Observation.model_fields) - {"script"}),
            )
        )
    status, why = _status(audit, events, observations)
    return Claim(
        claim_id=first.claim_id,
        claim_status=status,
        why=why,
        reopened=status != "proven" and any(each.effect == "context_only" for each in observations),
        text=first.text,
        metric=first.metric,
        value=first.value,
        metric_schema=first.metric_schema,
        tolerance=first.tolerance,
        observations=observations,
    )


def _cited(audit: Audit, event: Claimed) -> list[Entry]:
    return [entry for name in event.evidence_ids if isinstance(entry := audit.log.find(name), Entry)]


def _was_retired(audit: Audit, event: Claimed) -> bool:
    return any(audit.log.retirement(each) for each in (event, *_cited(audit, event)))


def _lapse(audit: Audit, event: Claimed) -> str | None:
    """Why this entry no longer supports anything."""
    if retired := audit.log.retirement(event):
        return say("It was retired at {id}.", id=retired.id)
    for entry in _cited(audit, event):
        if retired := audit.log.retirement(entry):
            return say("It cites {id}, retired at {retirement}.", id=entry.id, retirement=retired.id)
        if stale := audit.freshness.why_stale(entry):
            return say("It cites {id}, and {stale}.", id=entry.id, stale=stale)
    change = audit.freshness.change_in(event.files)
    return change and say("{change} since.", change=change)


def _effect(audit: Audit, first: Claimed, event: Claimed, runs: Sequence[Claimed]) -> tuple[Effect, str]:
    if event.value is not None and (event.metric, event.metric_schema) != (first.metric, first.metric_schema):
        return "not_compared", say("Its metric or schema differs from the claim's, so the figures are not compared.")
    if event.value is not None and first.value is not None and not agrees(event.value, first.value, first.tolerance):
        return "contradicts", say(
            "{value:g} is not within {tolerance:.0%} of {claimed:g}.",
            value=event.value,
            tolerance=first.tolerance,
            claimed=first.value,
        )
    if event.relation in ("limits", "contradicts"):
        return event.relation, event.text
    live_note = ""
    if event.live is not None:
        paid = event.live.slippage_bps + (event.live.fees_bps or 0)
        entry = audit.returns_entry
        assumed = entry.evidence.costs_bps if entry else None
        if assumed is not None and paid > assumed:
            return "limits", say(
                "Live fills cost {paid:.3g} bps a side; the backtest assumed {assumed:g}.", paid=paid, assumed=assumed
            )
        if assumed is None and paid > DEFAULT_BPS:
            return "limits", say(
                "Live fills cost {paid:.3g} bps a side, and the audit shows no cost that allows for it.", paid=paid
            )
        against = (
            say("; the audit holds no assumed cost to compare")
            if assumed is None
            else say(", within the {assumed:g} assumed", assumed=assumed)
        )
        live_note = say("Live fills cost {paid:.3g} bps a side{against}.", paid=paid, against=against)
    if event is first:
        return "states", sentences(say("The claim itself."), live_note)
    if event.value is not None and any(_is_independent(event, run) for run in runs):
        return "reproduces", sentences(say("An independent run gives {value:g}.", value=event.value), live_note)
    return "confirms", sentences(say("It agrees, but is no independent run of the figure."), live_note)


def _is_independent(one: Claimed, other: Claimed) -> bool:
    """Another named run, from other code or from live trading."""
    if not one.run or one.run == other.run:
        return False
    if one.live is not None and other.live is None:
        return True
    if one.script and other.script:
        return one.script.sha256 != other.script.sha256
    return bool(one.branch and other.branch and one.branch != other.branch)


def _failed_test(audit: Audit, events: Sequence[Claimed]) -> str | None:
    """A failure in evidence that the claim cites, or in later evidence about the same files or data."""
    live = [event for event in events if not audit.log.retirement(event)]
    cited = [entry for event in live for entry in _cited(audit, event) if not audit.log.retirement(entry)]
    in_force = {each.entry.seq: each for check in audit.checks for each in audit.judgements(check.name)}
    for entry in cited:
        held = in_force.get(entry.seq)
        judgement = held if held and held.verdict else audit.judge(entry)
        if judgement.status == "failed":
            return say("{id} ({tool}) failed: {reason}", id=entry.id, tool=entry.tool, reason=judgement.reason)
    bases = {entry.evidence.basis for entry in cited}
    scripts = {event.script.sha256 for event in live if event.script}
    rests_on_returns = any(entry is audit.returns_entry for entry in cited)
    for each in in_force.values():
        evidence = each.entry.evidence
        leak_in_script = evidence.check in ("code", "probe") and any(ref.sha256 in scripts for ref in each.entry.files)
        if each.status == "failed" and (rests_on_returns or evidence.basis in bases or leak_in_script):
            return say("{id} ({tool}) failed: {reason}", id=each.entry.id, tool=each.entry.tool, reason=each.reason)
    return None


def _status(audit: Audit, events: Sequence[Claimed], observations: Sequence[Observation]) -> tuple[ClaimStatus, str]:
    retired = audit.log.retirement(events[0])
    if retired and not retired.boundary:
        return "retired", say("Withdrawn at {id}: {reason}", id=retired.id, reason=retired.reason)
    if failure := _failed_test(audit, events):
        return "refuted", failure
    setbacks: tuple[tuple[Effect, ClaimStatus], ...] = (("contradicts", "contradicted"), ("limits", "limited"))
    for effect, status in setbacks:
        if against := next((each for each in observations if each.effect == effect), None):
            return status, say("{id}: {why}", id=against.id, why=against.why)
    figures = (each.value for each in observations if each.effect in ("states", "reproduces", "confirms"))
    for value in (each for each in figures if each is not None):
        if missed := missed_by(audit.log, events[0].metric, value):
            return "limited", say(
                "{value:g} misses the registered threshold {missed} = {bar:g}.",
                value=value,
                missed=missed[0],
                bar=missed[1],
            )
    if not any(each.effect == "reproduces" for each in observations):
        lapsed = [
            say("{id} is context only. {why}", id=each.id, why=each.why)
            for each in observations
            if each.effect == "context_only"
        ]
        return (
            "hypothesis",
            sentences(
                *lapsed[:1], say("It needs another named run, from a different script or branch, or live fills.")
            ),
        )
    if audit.verdict != "no_red_flags":
        return "reproduced", say("It was reproduced, but the audit is {verdict}.", verdict=named(audit.verdict))
    # Where the audit measured the figure, that is the evidence to cite: citing it checks the claim's value.
    in_force = [entry for check in audit.checks for entry in audit.standing(check.name)]
    measuring = [entry for entry in in_force if figure_in(entry, events[0].metric) is not None]
    passed_on = {entry.id for entry in measuring or in_force}
    if not any(passed_on.intersection(event.evidence_ids) for event in events if not _lapse(audit, event)):
        if measuring:
            return "reproduced", say(
                "It was reproduced, but does not cite {id}, which measured this figure.", id=measuring[0].id
            )
        return "reproduced", say("It was reproduced, but cites none of the evidence on which the audit passed.")
    return "proven", say("It was reproduced independently, and the audit has no red flags.")

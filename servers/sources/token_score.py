"""A token's risk on five dimensions, from figures that the caller has looked up."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Literal

from pydantic import Field

from holdwater.servers.sources.confidence import window_floor
from holdwater.servers.sources.limit import Gate, MaxRisk, hold, limits_of
from holdwater.servers.sources.models import STATUS_OF, Cause, Confidence, Soundness, soundness
from holdwater.servers.sources.scale import HOLDER_BASE, Bands, Risk, risk_of, weighted_mean
from holdwater.servers.sources.subject import Subject, SubjectName
from holdwater.servers.sources.vendors import carry
from holdwater.shared.errors import InputError
from holdwater.shared.i18n import joined, named, say, sentences
from holdwater.shared.schemas.base import Args, EvidenceArgs, EvidenceResult, Model
from holdwater.shared.schemas.prose import Prose
from holdwater.shared.text import one_line, quote

TOP_TEN = Bands((30, 60, 80), (20, 50, 75, 95))
LIQUIDITY = Bands((1e5, 1e6, 1e7), (95, 70, 40, 15), edge_goes_below=True)
THIN_POOL_USD = 100_000
FUNDING_GAP = Bands((10, 25), (20, 50, 80))
COMPOSITE = "composite"
LOW_COMPOSITE = 35
ENOUGH_DIMENSIONS = 4

BASELINE_DATE = "2026-07-13"
BASELINE = {"BTC": 20, "ETH": 20, "SOL": 40, "DOGE": 50, "SHIB": 50, "PEPE": 75, "WIF": 75}
UNKNOWN_TOKEN = 90

Percent = Annotated[float | None, Field(ge=0, le=100)]


class FundingRate(Args):
    venue: str
    rate: float
    intervalHours: float | None = None


class TokenArgs(EvidenceArgs):
    subject: SubjectName = Field(description="Ticker.")
    top10_pct: Percent = None
    top1_pct: Percent = None
    is_honeypot: bool | None = None
    mint_renounced: bool | None = None
    freeze_renounced: bool | None = None
    verified: bool | None = None
    liquidity_usd: float | None = Field(None, ge=0)
    holders: int | None = Field(None, ge=0, le=10**12)
    funding: list[FundingRate] = Field(default_factory=list)
    max_risk: MaxRisk = None


class Dimension(Model):
    dimension: str
    status: Literal["ok", "unknown"]
    score: int | None
    weight: float = Field(description="Before the weights are renormalised over the scored dimensions.")
    note: Prose


class TokenResult(EvidenceResult):
    verdict: Risk
    subject: str
    composite: int = Field(description="0 (safe) to 100.")
    basis: Literal["inputs", "baseline", "no_data"]
    baseline_date: str | None
    confidence: Confidence
    confidence_cause: Cause
    evidence: Soundness
    gate: Gate | None = Field(description="Against max_risk. Without one, null unless a risk is extreme.")
    over_limit: list[str]
    dimensions: list[Dimension]
    unknown: list[str]
    flags: list[Prose]

    def markdown_for(self, field: str) -> list[str] | None:
        return [] if field == "confidence_cause" else None


@dataclass(frozen=True)
class _Reading:
    score: int | None
    note: Prose
    flag: str | None = None


def _concentration(args: TokenArgs) -> _Reading:
    top1, top10 = args.top1_pct, args.top10_pct
    if top1 is not None and top10 is not None and top1 > top10:
        raise InputError("top1_pct", f"{top1:g} is more than top10_pct, {top10:g}", "Give both as percent of supply.")
    flag = say("One holder has {top1:g}% of the supply.", top1=top1) if top1 is not None and top1 > 50 else None
    if top10 is not None:
        doubt = say("That is under 1%: if it is a fraction, multiply it by 100.") if top10 <= 1 else ""
        return _Reading(TOP_TEN(top10), sentences(say("The top ten hold {top10:g}%.", top10=top10), doubt), flag)
    return _Reading(80, flag, flag) if flag else _Reading(None, say("No share for the top ten holders."))


def _contract(args: TokenArgs) -> _Reading:
    renounced = {"mint": args.mint_renounced, "freeze": args.freeze_renounced}
    if args.is_honeypot:
        return _Reading(95, say("A honeypot."), say("It is a honeypot: it cannot be sold."))
    if retained := [power for power, given_up in renounced.items() if given_up is False]:
        note = say("The power to {retained} is retained.", retained=joined(" and ", map(named, retained)))
        return _Reading(75, note, note)
    if args.verified and all(renounced.values()):
        return _Reading(20, say("Verified, with mint and freeze renounced."))
    if args.verified:
        return _Reading(45, say("Verified, but mint and freeze are not both known to be renounced."))
    if all(fact is None for fact in (args.is_honeypot, args.verified, *renounced.values())):
        return _Reading(None, say("Nothing is known about the contract."))
    note = (
        say("The source is not verified.") if args.verified is False else say("The source is not known to be verified.")
    )
    return _Reading(60, note, note)


def _liquidity(args: TokenArgs) -> _Reading:
    if (usd := args.liquidity_usd) is None:
        return _Reading(None, say("No pool depth."))
    return _Reading(
        LIQUIDITY(usd),
        say("${usd:,.0f}.", usd=usd),
        say("The pool holds only ${usd:,.0f}.", usd=usd) if usd < THIN_POOL_USD else None,
    )


def _holders(args: TokenArgs) -> _Reading:
    if not args.holders:
        return _Reading(None, say("No holder count. Vendors send 0 when they have none."))
    return _Reading(HOLDER_BASE(args.holders), say("{holders:,} holders.", holders=args.holders))


def _funding(args: TokenArgs) -> _Reading:
    annual: dict[str, float] = {}
    for index, each in enumerate(args.funding):
        venue = one_line(each.venue, 40).lower()
        hours = carry.usual_hours(venue) if each.intervalHours is None else each.intervalHours
        if abs(each.rate) > carry.LARGEST_RATE or not carry.SHORTEST_HOURS <= hours <= carry.LONGEST_HOURS:
            repair = f"Give the fraction paid per interval, and an interval of up to {carry.LONGEST_HOURS} hours."
            raise InputError(f"funding[{index}]", f"{each.rate:g} per {hours:g} hours is no funding rate", repair)
        if venue in annual:
            raise InputError(f"funding[{index}]", f"{venue} is listed twice", "Give one rate for each venue.")
        annual[venue] = carry.annual_percent(each.rate, hours)
    if len(annual) < 2:
        return _Reading(None, say("A gap between venues takes rates from two of them."))
    low, high = min(annual, key=annual.__getitem__), max(annual, key=annual.__getitem__)
    gap = annual[high] - annual[low]
    return _Reading(
        FUNDING_GAP(gap),
        say(
            "{gap:.1f} points a year, from {low} {low_rate:.1f}% to {high} {high_rate:.1f}%.",
            gap=gap,
            low=low,
            low_rate=annual[low],
            high=high,
            high_rate=annual[high],
        ),
    )


# Each dimension's weight, how it is read, and the arguments that feed it.
DIMENSIONS: dict[str, tuple[float, Callable[[TokenArgs], _Reading], str]] = {
    "concentration": (0.30, _concentration, "top10_pct"),
    "contract": (0.25, _contract, "is_honeypot, mint_renounced, freeze_renounced, verified"),
    "liquidity": (0.20, _liquidity, "liquidity_usd"),
    "holders": (0.15, _holders, "holders"),
    "funding": (0.10, _funding, say("funding on two venues or more")),
}


def score_token(args: TokenArgs, window: str | None = None) -> TokenResult:
    readings = {name: read(args) for name, (_, read, _) in DIMENSIONS.items()}
    scores = {name: each.score for name, each in readings.items() if each.score is not None}
    unknown = [name for name in readings if name not in scores]
    flags = [each.flag for each in readings.values() if each.flag]

    basis: Literal["inputs", "baseline", "no_data"]
    if scores:
        basis, composite = "inputs", weighted_mean(list(scores.values()), [DIMENSIONS[name][0] for name in scores])
        headline = say("{risk} risk, {score} of 100.", risk=named(risk_of(composite)), score=composite)
        caveats = [say("The figures are taken as given. The composite blends five questions: read the dimensions too.")]
    elif (asked := Subject.parse(args.subject)).key in BASELINE and asked.address is None:
        basis, composite = "baseline", BASELINE[asked.key]
        headline = say(
            "{risk} risk, {score} of 100, from a baseline dated {baseline_date}.",
            risk=named(risk_of(composite)),
            score=composite,
            baseline_date=BASELINE_DATE,
        )
        caveats = [
            say("The baseline is a dated snapshot looked up by ticker, not a measurement. Anyone can copy a ticker.")
        ]
    else:
        basis, composite, caveats = "no_data", UNKNOWN_TOKEN, []
        headline = say("extreme risk until shown otherwise.")
    if unknown:
        caveats.append(
            say("Unknown, which says nothing about safety: {unknown}.", unknown=joined(", ", map(named, unknown)))
        )

    confidence, cause = _confidence(len(scores), composite, bool(flags), window)
    evidence = soundness(confidence)
    limits = limits_of(args.max_risk, [COMPOSITE])
    for name in limits.keys() - {COMPOSITE, *DIMENSIONS}:
        raise InputError("max_risk", f"{quote(name)} is no dimension", f"Use {', '.join([COMPOSITE, *DIMENSIONS])}.")
    # A baseline is no measurement, and a blend can hide a honeypot.
    measured = {COMPOSITE: composite if scores else None, **scores}
    gated = hold(STATUS_OF[evidence], measured, limits, [COMPOSITE, "contract"])
    wanted = joined("; ", (DIMENSIONS[name][2] for name in unknown))
    lookups = (
        [say("Look up these inputs and call score_token again: {wanted}. Do not guess them.", wanted=wanted)]
        if wanted
        else []
    )
    return TokenResult(
        verdict=risk_of(composite),
        status=gated.status,
        summary=sentences(
            say("{subject}: {headline}", subject=one_line(args.subject, 80), headline=headline),
            *gated.said,
            *flags,
            say("Confidence is {confidence}.", confidence=named(confidence)),
            cause.text,
        ),
        subject=one_line(args.subject),
        composite=composite,
        basis=basis,
        baseline_date=BASELINE_DATE if basis == "baseline" else None,
        confidence=confidence,
        confidence_cause=cause,
        evidence=evidence,
        gate=gated.gate,
        over_limit=gated.over,
        dimensions=[
            Dimension(
                dimension=name,
                status="ok" if name in scores else "unknown",
                score=each.score,
                weight=DIMENSIONS[name][0],
                note=each.note,
            )
            for name, each in readings.items()
        ],
        unknown=unknown,
        flags=flags,
        next_steps=[*gated.steps, *lookups],
        caveats=caveats,
    )


def _confidence(scored: int, composite: int, flagged: bool, window: str | None) -> tuple[Confidence, Cause]:
    if not scored:
        return "low", Cause(code="baseline_only", text=say("No dimension had inputs to score."))
    count = say("{scored} of {n} dimensions", scored=scored, n=len(DIMENSIONS))
    if scored < 2:
        return "low", Cause(
            code="too_few_dimensions", figures={"scored": scored}, text=say("Only {count} was scored.", count=count)
        )
    if flagged and composite < LOW_COMPOSITE:
        text = say("A flag was raised, which the low composite hides.")
        return "low", Cause(code="flag_on_low_score", figures={"composite": composite}, text=text)
    if floor := window_floor(window):
        return "low", floor
    if scored < ENOUGH_DIMENSIONS:
        text = say(
            "{count} were scored; high confidence takes {enough_dimensions}.",
            count=count,
            enough_dimensions=ENOUGH_DIMENSIONS,
        )
        return "medium", Cause(code="some_dimensions", figures={"scored": scored}, text=text)
    return "high", Cause(
        code="enough_dimensions", figures={"scored": scored}, text=say("{count} were scored.", count=count)
    )

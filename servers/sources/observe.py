"""From payloads to observations: choosing each one's adapter, and refusing what is about something else."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

from pydantic import Field

from holdwater.servers.sources.constructs import construct_field, construct_label, construct_name
from holdwater.servers.sources.models import Observation, Step
from holdwater.servers.sources.payloads import NotJson
from holdwater.servers.sources.subject import Subject, address_key, chain_name
from holdwater.servers.sources.vendors import funding, generic
from holdwater.servers.sources.vendors.adapter import Adapter, Reading, malformed, refused
from holdwater.servers.sources.vendors.carry import CARRY, HOUR_MS, LONGEST_HOURS, day_of
from holdwater.servers.sources.vendors.registry import Registry
from holdwater.shared.i18n import joined, named, say, sentences
from holdwater.shared.schemas.base import Args, Data
from holdwater.shared.text import one_line, quote
from holdwater.shared.work import checkpoint

LONGEST_NOTE = 900


class Source(Args):
    source_id: str = Field(min_length=1, max_length=80)
    raw: Data = Field(description="JSON, or a .json path.")
    vendor: str | None = Field(None, description="Default: recognised by shape.")
    construct: str | None = construct_field(None, max_length=60, description="For an unlisted source.")  # type: ignore[assignment]
    chain: str | int | None = None


@dataclass
class _Read:
    source: Source
    vendor: str | None
    readings: list[Reading]


@dataclass
class Observed:
    """`mixed` lists the addresses or chains of payloads that cannot all be about the subject."""

    observations: list[Observation] = field(default_factory=list)
    fraud_sources: set[str] = field(default_factory=set)
    mixed: list[str] = field(default_factory=list)
    trail: list[Step] = field(default_factory=list)
    caveats: list[str] = field(default_factory=list)


def observe(subject: Subject, sources: Sequence[Source], registry: Registry) -> Observed:
    """Each source's `raw` is already parsed."""
    observed = Observed(caveats=list(registry.problems))
    reads = [_read(source, subject, registry, observed) for source in sources]
    _settle_identity(reads, subject, observed)
    _set_aside_older_rates(reads, observed)
    for read in reads:
        source = read.source
        if "fraud" in source.source_id.lower() or (isinstance(source.raw, dict) and "fraud_probability" in source.raw):
            observed.fraud_sources.add(source.source_id)
        observed.observations += [
            Observation(
                source_id=source.source_id,
                vendor=read.vendor,
                venue=each.venue,
                construct=each.construct,
                status=each.status,
                score=each.score,
                value=each.value,
                is_floor=each.is_floor,
                as_of=day_of(each.time) if each.time else None,
                note=one_line(each.note, LONGEST_NOTE),
            )
            for each in read.readings
        ]
    return observed


def _read(source: Source, subject: Subject, registry: Registry, observed: Observed) -> _Read:
    checkpoint()
    adapter = registry.named(source.vendor) if source.vendor else None
    how = say("as named") if adapter else say("by its shape")
    if source.vendor and adapter is None:
        how = say("by its shape, since {vendor} is not a listed vendor", vendor=quote(source.vendor))
    if source.raw is None:
        readings, how = [Reading(_first_construct(adapter), "missing", say("No payload."))], say("with no payload")
    elif isinstance(source.raw, NotJson):
        readings, how = (
            [malformed(_first_construct(adapter), say("Not JSON: {cause}.", cause=source.raw.cause))],
            say("but it is not JSON"),
        )
    else:
        adapter, readings = _apply(adapter, source, subject, registry, observed)

    tag = construct_name(source.construct)
    if tag is None and isinstance(source.raw, dict) and isinstance(source.raw.get("construct"), str):
        tag = construct_name(one_line(source.raw["construct"], 60))
    if tag and all(each.construct not in (None, tag) for each in readings):
        observed.caveats.append(
            say("The tag on {source_id} was not used: its vendor's constructs are known.", source_id=source.source_id)
        )
    readings = [replace(each, construct=construct_name(each.construct) or tag) for each in readings]

    vendor = adapter.name if adapter else None
    found = joined(
        ", ",
        (
            joined(
                " ",
                [
                    each.venue or construct_label(each.construct),
                    named(each.status) if each.score is None else str(each.score),
                ],
            )
            for each in readings
        ),
    )
    detail = say(
        "{source_id}: read as {vendor} {how}. {found}.",
        source_id=source.source_id,
        vendor=vendor or say("an unknown vendor"),
        how=how,
        found=found,
    )
    observed.trail.append(Step(step="read", detail=one_line(detail, LONGEST_NOTE)))
    return _Read(source, vendor, readings)


def _set_aside_older_rates(reads: list[_Read], observed: Observed) -> None:
    """Funding changes by the day. A rate from before the newest one's time is shown, and enters no mean."""
    rates = [each for read in reads for each in read.readings if each.construct == CARRY and each.status == "ok"]
    if not (newest := max((each.time or 0 for each in rates), default=0)):
        return
    for read in reads:
        for index, each in enumerate(read.readings):
            if each.time and newest - each.time > LONGEST_HOURS * HOUR_MS:
                note = sentences(say("Not combined with the newer rate of {newest}.", newest=day_of(newest)), each.note)
                read.readings[index] = replace(each, status="unavailable", score=None, note=note)
                observed.caveats.append(
                    say(
                        "The rate of {source_id} is of {time}, and was left out as older.",
                        source_id=read.source.source_id,
                        time=day_of(each.time),
                    )
                )
    if any(each.time is None for each in rates):
        observed.caveats.append(
            say("Rates without a date are taken to be of {newest}, like the newest.", newest=day_of(newest))
        )


def _first_construct(adapter: Adapter | None) -> str | None:
    return next(iter(adapter.constructs), None) if adapter else None


def _apply(
    given: Adapter | None, source: Source, subject: Subject, registry: Registry, observed: Observed
) -> tuple[Adapter, list[Reading]]:
    raw = source.raw
    adapter = given
    hint = ""
    if given is None or not _recognises(given, source, observed):
        by_shape = next((each for each in registry.adapters if _recognises(each, source, observed)), generic.ADAPTER)
        is_funding = given is not None and given.constructs == by_shape.constructs == funding.ADAPTER.constructs
        if given is None or (is_funding and funding.ADAPTER in (given, by_shape)):
            adapter = by_shape
        elif by_shape is not generic.ADAPTER:
            hint = say("The payload has the shape of {name}, not {given}.", name=by_shape.name, given=given.name)
    assert adapter is not None
    if adapter is funding.ADAPTER and isinstance(raw, dict) and "rate" in raw and "venue" not in raw:
        # The venue sets the interval, so a rate without one takes the name that it came under.
        venue = source.vendor if source.vendor and given is not funding.ADAPTER else source.source_id
        raw = raw | {"venue": venue}
        hint = say("The venue is absent, so it is taken to be {venue}.", venue=venue)
    try:
        asked = replace(subject, chain=subject.chain or chain_name(source.chain))
        readings = [replace(each, note=sentences(each.note, hint)) for each in adapter.read(raw, asked)]
    except Exception as error:  # One source never sinks the others. Its failure is shown, and scores nothing.
        cause = one_line(f"{type(error).__name__}: {error}", 160)
        readings = [
            malformed(
                _first_construct(adapter), say("The {name} adapter failed ({cause}).", name=adapter.name, cause=cause)
            )
        ]
    return adapter, readings or [Reading(_first_construct(adapter), "unavailable", say("The adapter found no answer."))]


def _recognises(adapter: Adapter, source: Source, observed: Observed) -> bool:
    try:
        return adapter.recognises(source.raw)
    except Exception as error:
        observed.caveats.append(
            say(
                "The {name} adapter failed on {source_id} ({error}).",
                name=adapter.name,
                source_id=source.source_id,
                error=type(error).__name__,
            )
        )
        return False


def _settle_identity(reads: list[_Read], subject: Subject, observed: Observed) -> None:
    def address_of(source: Source, reading: Reading) -> str | None:
        return address_key(reading.address) if reading.address else None

    def chain_of(source: Source, reading: Reading) -> str | None:
        return chain_name(reading.chain) or chain_name(source.chain)

    for read in reads:
        if fetched_for := chain_name(read.source.chain):
            _refuse_others([read], chain_of, fetched_for, say("the chain it was fetched for"), observed)
    readings = [each for read in reads for each in read.readings]
    by_ticker = {address_key(each.address) for each in readings if each.address and subject.is_called(each.symbol)}
    address = subject.address or (by_ticker.pop() if len(by_ticker) == 1 else None)
    for wanted, name, of in ((address, say("address"), address_of), (subject.chain, say("chain"), chain_of)):
        if wanted:
            _refuse_others(reads, of, wanted, say("the subject's {name}", name=name), observed)
            continue
        votes = Counter(filter(None, (of(read.source, each) for read in reads for each in read.readings))).most_common()
        if len(votes) > 1 and votes[0][1] > votes[1][1]:
            _refuse_others(reads, of, votes[0][0], say("the other sources' {name}", name=name), observed)
        elif len(votes) > 1:
            observed.mixed += [one_line(value, 66) for value, _ in votes[:4]]

    symbols = sorted({each.symbol for read in reads for each in read.readings if each.symbol})
    if symbols and address is None:
        called = quote(joined(", ", symbols), 80)
        observed.caveats.append(
            say(
                "The payloads are about {called}, and nothing shows that this is the subject. "
                "Put its address in subject.",
                called=called,
            )
        )
    elif symbols and subject.address is None:
        observed.caveats.append(
            say(
                "The subject was matched by ticker to {address}. Anyone can copy a ticker.",
                address=one_line(address or "", 66),
            )
        )


def _refuse_others(
    reads: list[_Read], of: Callable[[Source, Reading], str | None], wanted: str, whose: str, observed: Observed
) -> None:
    for read in reads:
        refusal = ""
        for index, reading in enumerate(read.readings):
            if (found := of(read.source, reading)) not in (None, wanted) and not reading.is_refused:
                refusal = say(
                    "Refused: it is about {found}, not {whose} {wanted}.",
                    found=quote(found, 70),
                    whose=whose,
                    wanted=quote(wanted, 70),
                )
                read.readings[index] = replace(refused(reading.construct, refusal), venue=reading.venue)
        if refusal:
            observed.trail.append(
                Step(step="identity", detail=sentences(say("{source_id}.", source_id=read.source.source_id), refusal))
            )

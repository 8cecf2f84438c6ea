"""What the funding adapters share: annualising a rate, and finding the subject's contract in a venue's reply."""

import re
from collections.abc import Iterable
from dataclasses import replace
from datetime import UTC, datetime

from holdwater.servers.sources.scale import Bands
from holdwater.servers.sources.subject import Subject
from holdwater.servers.sources.vendors.adapter import Reading, refused, scored
from holdwater.shared.i18n import joined, say, sentences
from holdwater.shared.text import one_line

CARRY = "carry_cost"
HOUR_MS = 3_600_000
HOURLY_VENUES = ("hyperliquid", "dydx")
# A rate is a fraction of the position, paid at least once a day and at most every few seconds.
LARGEST_RATE, SHORTEST_HOURS, LONGEST_HOURS = 1, 0.001, 24
ANNUAL_PERCENT = Bands((10, 25, 50, 100), (20, 40, 60, 80, 95))

_LATEST_MS = 1e13
_DOLLARS, _KINDS = ("USD", "USDT", "USDC"), ("PERP", "PERPETUAL", "SWAP")
_DEX = re.compile(r"^[a-z]\w*:")
_QUOTE = re.compile(r"(?<=.)(?:USDT|USDC|USD)?(?:PERP|SWAP)?$")
_MULTIPLE = re.compile(r"^(?:10{3,}|1M|k)(?=[A-Z])")


def usual_hours(venue: str) -> int:
    return 1 if venue.lower().startswith(HOURLY_VENUES) else 8


def annual_percent(rate: float, hours: float) -> float:
    return rate * 24 / hours * 36_500


def carry(rate: float, hours: float, contract: str, interval_basis: str) -> Reading:
    annual = annual_percent(rate, hours)
    payer = say("longs pay") if rate > 0 else say("shorts pay") if rate < 0 else say("nobody pays")
    note = say(
        "{contract}: {rate:g} per {hours:g} h ({interval_basis}) is {annual:.2f}% a year; {payer}.",
        contract=contract,
        rate=rate,
        hours=hours,
        interval_basis=interval_basis,
        annual=annual,
        payer=payer,
    )
    return scored(CARRY, ANNUAL_PERCENT(abs(annual)), note, round(annual, 6))


def at_venue(reading: Reading, venue: str | None, note: str) -> list[Reading]:
    return [replace(reading, venue=venue, note=note)]


def dated(reading: Reading, time: float | None, page: int = 0) -> Reading:
    """With its time in milliseconds. `page` is the length of a history that is as long as the venue's pages."""
    if reading.status != "ok" or not time or not 0 < time < _LATEST_MS:
        return reading
    note = sentences(reading.note, say("The rate is of {time}.", time=day_of(time)))
    if page:
        note = sentences(
            note,
            say("A full page of {page:,} rows may be cut short of the latest rate: fetch the next one.", page=page),
        )
    return replace(reading, time=time, note=note)


def day_of(time: float) -> str:
    return datetime.fromtimestamp(time / 1000, UTC).date().isoformat()


def coin_of(contract: str) -> str:
    """PEPE, from 1000PEPEUSDT, PEPE-USDT-SWAP, kPEPE or xyz:PEPE."""
    first = re.split(r"[-_/:]", _MULTIPLE.sub("", _DEX.sub("", contract)))[0].upper()
    return _QUOTE.sub("", first, count=1)


def contract_for(subject: Subject, contracts: Iterable[str]) -> str | None:
    """The contract that the subject spells out; else its coin's, preferring a perpetual against USDT."""
    listed = sorted(set(contracts), key=lambda name: ("_" in name, ":" in name, "USDT" not in name, len(name), name))
    for name in listed:
        if re.sub(r"[\W_]", "", name).upper() == "".join(subject.words):
            return name
    # A dated future, or a coin on one of Hyperliquid's other exchanges, is no stand-in for another.
    if expiry := next((word for word in subject.words[1:] if re.fullmatch(r"\d{6}", word)), None):
        listed = [name for name in listed if expiry in name]
    if (named := re.search(r"(?<![/\w-])(\w+):\w", subject.text)) and named[1].lower() != "hyperliquid":
        listed = [name for name in listed if not _DEX.match(name) or name.lower().startswith(f"{named[1].lower()}:")]
    # What a pair is quoted in is not its coin.
    words = re.findall(r"[^\W_]+", re.sub(r"/\s*\w+|(?<![/\w-])\w+:(?=\w)", " ", subject.text).upper())
    words = [word for word in words or subject.words if word in subject.words and word not in _KINDS]
    for word in [word for word in words if word not in _DOLLARS] or words[:1]:
        matches = [name for name in listed if name.upper() == word] or [
            name for name in listed if coin_of(name) in (word, coin_of(word))
        ]
        if matches:
            return matches[0]
    return None


def not_the_subject(contracts: Iterable[str]) -> Reading:
    listed = one_line(joined(", ", dict.fromkeys(contracts)), 100) or say("no named contract")
    return refused(
        CARRY,
        say("Refused: the reply covers {listed}, and the subject names none. Put its ticker there.", listed=listed),
    )

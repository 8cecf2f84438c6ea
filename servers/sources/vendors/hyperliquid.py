"""Hyperliquid funding: hourly now, every eight hours in its early history."""

from collections import defaultdict
from itertools import pairwise
from typing import Any

from holdwater.servers.sources.subject import Subject
from holdwater.servers.sources.vendors.adapter import Adapter, Reading, malformed, unavailable
from holdwater.servers.sources.vendors.carry import (
    CARRY,
    HOUR_MS,
    LARGEST_RATE,
    at_venue,
    carry,
    contract_for,
    dated,
    not_the_subject,
)
from holdwater.servers.sources.vendors.fields import Fields, error_in
from holdwater.shared.i18n import say

PAGE = 500
FIRST_HOURLY_PAYMENT_MS = 1_686_186_000_000  # 2023-06-08 01:00 UTC


def recognises(raw: Any) -> bool:
    rows = raw if isinstance(raw, list) else [raw]
    return any(
        isinstance(row, dict)
        and ("universe" in row or len(row.keys() & {"coin", "fundingRate", "time", "premium"}) > 2)
        for row in rows
    )


def read(raw: Any, subject: Subject) -> list[Reading]:
    fields = Fields(raw)
    rows = raw if isinstance(raw, list) else [raw]
    if error := error_in(raw):
        reading = unavailable(CARRY, error)
    elif not rows:
        reading = unavailable(CARRY, say("The funding history is empty."))
    elif isinstance(rows[0], dict) and "universe" in rows[0]:
        reading = _current(rows, fields, subject)
    else:
        reading = _latest(rows, fields, subject)
    return at_venue(reading, "hyperliquid", fields.note(reading.note))


def _current(rows: list[Any], fields: Fields, subject: Subject) -> Reading:
    """metaAndAssetCtxs: a list of coins, and a list of their figures in the same order."""
    universe, contexts = fields.item(rows[0], "[0]").rows("universe"), rows[-1]
    if not universe or not isinstance(contexts, list) or len(contexts) != len(universe):
        return malformed(CARRY, say("The universe and the list of asset contexts do not line up."))
    names = (fields.item(asset, f"universe[{index}]").text("name") for index, asset in enumerate(universe))
    positions = {name: index for index, name in enumerate(names) if name}
    coin = contract_for(subject, positions)
    if coin is None:
        return not_the_subject(positions)
    if Fields(universe[positions[coin]]).peek("isDelisted") is True:
        return unavailable(CARRY, say("{coin} pays no funding: it is delisted.", coin=coin))
    context = fields.item(contexts[positions[coin]], f"[1][{positions[coin]}]")
    rate = context.number("funding", -LARGEST_RATE, LARGEST_RATE)
    return (
        malformed(CARRY, say("{coin} has no funding rate.", coin=coin))
        if rate is None
        else carry(rate, 1, coin, say("it pays hourly"))
    )


def _latest(rows: list[Any], fields: Fields, subject: Subject) -> Reading:
    by_coin: defaultdict[str, dict[float, float | None]] = defaultdict(dict)
    for index, node in enumerate(rows):
        row = fields.item(node, f"[{index}]")
        name, time = row.text("coin"), row.number("time", 1, 1e15)
        rate = row.number("fundingRate", -LARGEST_RATE, LARGEST_RATE)
        if name and time:
            by_coin[name][time] = rate
    if not by_coin:
        return malformed(CARRY, say("No row has both a coin and a time."))
    coin = contract_for(subject, by_coin)
    if coin is None:
        return not_the_subject(by_coin)
    times = sorted(by_coin[coin])
    rate = by_coin[coin][times[-1]]
    if rate is None:
        return malformed(CARRY, say("The latest row for {coin} has no funding rate.", coin=coin))
    hours, basis = _interval(times)
    reading = carry(rate, hours, say("{coin}, latest of {n:,}", coin=coin, n=len(times)), basis)
    return dated(reading, times[-1], PAGE * (len(rows) == PAGE))


def _interval(times: list[float]) -> tuple[float, str]:
    # Timestamps jitter by milliseconds. A single long gap is a hole in the history, not a new interval.
    gaps = [round((later - earlier) / HOUR_MS) for earlier, later in pairwise(times[-3:])]
    if gaps and (gaps[-1] == 1 or (gaps[-1] in (2, 4, 8) and gaps[0] == gaps[-1])):
        return gaps[-1], say("the gap between the last two payments")
    return (
        (8, say("its interval before 2023-06-08"))
        if times[-1] < FIRST_HOURLY_PAYMENT_MS
        else (1, say("it pays hourly"))
    )


ADAPTER = Adapter(
    name="hyperliquid",
    aliases=("hyperliquid_funding",),
    constructs=(CARRY,),
    payload="The fundingHistory reply, whose latest rate is scored, or metaAndAssetCtxs.",
    recognises=recognises,
    read=read,
)

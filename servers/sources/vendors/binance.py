"""Binance futures funding. Its premium index does not state the interval, which differs by symbol."""

import math
import re
from typing import Any

from holdwater.servers.sources.subject import Subject
from holdwater.servers.sources.vendors.adapter import Adapter, Reading, malformed, unavailable
from holdwater.servers.sources.vendors.carry import (
    CARRY,
    HOUR_MS,
    LARGEST_RATE,
    LONGEST_HOURS,
    at_venue,
    carry,
    contract_for,
    dated,
    not_the_subject,
)
from holdwater.servers.sources.vendors.fields import Fields, as_number, error_in
from holdwater.shared.i18n import say
from holdwater.shared.text import quote

USUAL_HOURS = 8
PAGES = (100, 200, 1000)
INTERVAL = "fundingIntervalHours"


def recognises(raw: Any) -> bool:
    return _is_error(raw) or any(
        isinstance(row, dict) and ("lastFundingRate" in row or {"symbol", "markPrice"} <= row.keys() or _is_past(row))
        for row in _rows(raw)
    )


def _is_error(raw: Any) -> bool:
    return isinstance(raw, dict) and "msg" in raw and (as_number(raw.get("code")) or 0) < 0


def _is_past(row: dict[str, Any]) -> bool:
    return {"symbol", "fundingTime"} <= row.keys()


def _rows(raw: Any) -> list[Any]:
    parts = (
        [raw["premiumIndex"], raw.get("fundingInfo", [])] if isinstance(raw, dict) and "premiumIndex" in raw else [raw]
    )
    return [row for part in parts for row in (part if isinstance(part, list) else [part])]


def read(raw: Any, subject: Subject) -> list[Reading]:
    fields = Fields(raw)
    reading = _funding(raw, fields, subject)
    return at_venue(reading, "binance", fields.note(reading.note))


def _funding(raw: Any, fields: Fields, subject: Subject) -> Reading:
    if _is_error(raw):
        return unavailable(
            CARRY, say("Binance answered with code {code}: {msg}.", code=quote(raw["code"]), msg=quote(raw["msg"], 120))
        )
    if error := error_in(raw):
        return unavailable(CARRY, error)
    if not (listed := _rows(raw)):
        return unavailable(CARRY, say("The reply lists no symbol."))
    by_symbol = fields.grouped(listed, "", by="symbol")
    symbol = contract_for(subject, by_symbol)
    if symbol is None:
        return not_the_subject(by_symbol)

    rows = by_symbol[symbol]
    history = sorted(
        ((time, row) for row in rows if (time := as_number(row.peek("fundingTime")))), key=lambda each: each[0]
    )
    current = next((row for row in rows if row.peek("lastFundingRate") is not None), None)
    row, key = (history[-1][1], "fundingRate") if history and not current else (current or rows[0], "lastFundingRate")
    rate = row.number(key, -LARGEST_RATE, LARGEST_RATE)
    if rate is None:
        no_answer = unavailable if row.peek(key) in (None, "") else malformed
        return no_answer(CARRY, say("{symbol} has no funding rate; dated futures have none.", symbol=symbol))
    if as_number(row.peek("nextFundingTime")) == 0 or re.search(r"_\d{6}$", symbol):
        return unavailable(
            CARRY, say("{symbol} pays no funding: it is a dated future, or is no longer traded.", symbol=symbol)
        )
    hours, basis = _interval(rows, row, [time for time, _ in history])
    time = next(filter(None, (as_number(row.peek(name)) for name in ("time", "fundingTime", "nextFundingTime"))), None)
    return dated(carry(rate, hours, symbol, basis), time, len(listed) * (not current and len(listed) in PAGES))


def _interval(rows: list[Fields], latest: Fields, settled: list[float]) -> tuple[float, str]:
    for row in rows:
        if row.peek(INTERVAL) is not None and (hours := row.number(INTERVAL, 1, LONGEST_HOURS)):
            return hours, INTERVAL
    if len(settled) > 1 and 0.99 <= (gap := (settled[-1] - settled[-2]) / HOUR_MS) <= USUAL_HOURS + 0.01:
        return round(gap), say("the gap between the last two payments")
    # Payments fall on multiples of the interval from midnight UTC, so one due at 04:00 rules out 8 hours.
    due = settled[-1] if settled else latest.number("nextFundingTime", least=0)
    if due and due % HOUR_MS == 0 and (longest := math.gcd(int(due // HOUR_MS), USUAL_HOURS)) < USUAL_HOURS:
        return longest, say("the longest interval that fits the hour of payment")
    return USUAL_HOURS, say("assumed: no {interval}", interval=INTERVAL)


ADAPTER = Adapter(
    name="binance",
    aliases=("binance_funding", "binance_futures"),
    constructs=(CARRY,),
    payload=(
        "The premiumIndex or fundingRate reply. Some symbols pay every 4 or 1 hours: "
        "send {premiumIndex: ..., fundingInfo: ...} with both replies to settle it."
    ),
    recognises=recognises,
    read=read,
)

"""OKX swap funding. The interval is the distance between the reply's own payment times."""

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


def recognises(raw: Any) -> bool:
    if isinstance(raw, dict) and "code" in raw and ("msg" in raw or "data" in raw) and "result" not in raw:
        return True
    rows = raw.get("data", [raw]) if isinstance(raw, dict) else raw
    return isinstance(rows, list) and any(isinstance(row, dict) and "instId" in row for row in rows)


def read(raw: Any, subject: Subject) -> list[Reading]:
    fields = Fields(raw)
    reading = _funding(raw, fields, subject)
    return at_venue(reading, "okx", fields.note(reading.note))


def _funding(raw: Any, fields: Fields, subject: Subject) -> Reading:
    if error := error_in(raw):
        return unavailable(CARRY, error)
    listed: list[Any] | None
    if isinstance(raw, list) or fields.peek("instId"):
        listed = raw if isinstance(raw, list) else [raw]
    elif (code := fields.number("code")) != 0:
        said = (
            say("no success code")
            if code is None
            else say("code {code:g}: {peek}", code=code, peek=quote(fields.peek("msg"), 120))
        )
        return unavailable(CARRY, say("OKX answered with {said}.", said=said))
    else:
        listed = fields.rows("data")
    if not listed:
        return (malformed if fields.unusable else unavailable)(CARRY, say("The reply's data lists no instrument."))
    by_instrument = fields.grouped(listed, "data", by="instId")
    instrument = contract_for(subject, by_instrument)
    if instrument is None:
        return not_the_subject(by_instrument)

    rows = sorted(by_instrument[instrument], key=lambda row: as_number(row.peek("fundingTime")) or 0)
    rate = rows[-1].number("fundingRate", -LARGEST_RATE, LARGEST_RATE)
    if rate is None:
        return (malformed if fields.unusable else unavailable)(
            CARRY, say("{instrument} has no funding rate.", instrument=instrument)
        )
    hours, basis = _interval(rows)
    return dated(carry(rate, hours, instrument, basis), as_number(rows[-1].peek("ts") or rows[-1].peek("fundingTime")))


def _interval(rows: list[Fields]) -> tuple[float, str]:
    due, following = rows[-1].number("fundingTime", least=1), rows[-1].number("nextFundingTime", least=1)
    previous = as_number(rows[-2].peek("fundingTime") if len(rows) > 1 else rows[-1].peek("prevFundingTime"))
    for start, end, basis in (
        (due, following, say("fundingTime to nextFundingTime")),
        (previous, due, say("since the last one")),
    ):
        if start and end and 0.25 <= (hours := round((end - start) / HOUR_MS, 2)) <= LONGEST_HOURS:
            return hours, basis
    return USUAL_HOURS, say("assumed: fundingTime and nextFundingTime give no interval")


ADAPTER = Adapter(
    name="okx",
    aliases=("okx_funding", "okex"),
    constructs=(CARRY,),
    payload="The funding-rate or funding-rate-history reply. The upcoming rate is scored, not the settled one.",
    recognises=recognises,
    read=read,
)

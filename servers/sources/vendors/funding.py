"""Funding rates that the caller has already taken out of the venues' replies."""

from dataclasses import replace
from typing import Any

from holdwater.servers.sources.subject import Subject
from holdwater.servers.sources.vendors.adapter import Adapter, Reading, malformed, unavailable
from holdwater.servers.sources.vendors.carry import (
    CARRY,
    LARGEST_RATE,
    LONGEST_HOURS,
    SHORTEST_HOURS,
    carry,
    dated,
    usual_hours,
)
from holdwater.servers.sources.vendors.fields import Fields, as_number, as_text, error_in
from holdwater.shared.i18n import say

MOST_VENUES = 200


def recognises(raw: Any) -> bool:
    rows = raw if isinstance(raw, list) else [raw]
    return any(isinstance(row, dict) and (_has_rate(row) or row.keys() == {"venue"}) for row in rows)


def _has_rate(row: dict[str, Any]) -> bool:
    return not row.keys().isdisjoint({"rate", "rates", "intervalHours"})


def read(raw: Any, subject: Subject) -> list[Reading]:
    if error := error_in(raw):
        return [unavailable(CARRY, error)]
    is_one_rate = isinstance(raw, dict) and "rates" not in raw and bool(raw.keys() & {"rate", "venue"})
    fields = Fields(raw)
    rows = raw if isinstance(raw, list) else [raw] if is_one_rate else fields.rows("rates")
    if rows is None or len(rows) > MOST_VENUES:
        return [
            malformed(
                CARRY,
                fields.note(
                    say("Expected {{venue, rate}}, or rates listing up to {most_venues}.", most_venues=MOST_VENUES)
                ),
            )
        ]
    return [_rate(row) for row in rows] or [unavailable(CARRY, say("The list of rates is empty."))]


def _rate(row: Any) -> Reading:
    fields = Fields(row)
    venue = fields.text("venue")
    rate = fields.number("rate", -LARGEST_RATE, LARGEST_RATE)
    key = next((key for key in ("intervalHours", "interval_hours") if isinstance(row, dict) and key in row), None)
    hours = fields.number(key, SHORTEST_HOURS, LONGEST_HOURS) if key else None
    if not isinstance(row, dict):
        reading = malformed(CARRY, say("An entry of rates is not an object."))
    elif error := error_in(row):
        reading = unavailable(CARRY, error)
    elif as_text(fields.peek("rate")):
        reading = malformed(CARRY, say("The rate is text. Give a number, or the venue's whole reply."))
    elif rate is None:
        reading = malformed(CARRY, say("No rate, as a fraction per interval."))
    elif hours is not None:
        reading = carry(rate, hours, venue or say("Unnamed venue"), say("as given"))
    elif key and fields.peek(key) is not None:
        reading = malformed(
            CARRY, say("The interval must be up to {longest_hours} hours.", longest_hours=LONGEST_HOURS)
        )
    else:
        reading = carry(rate, usual_hours(venue or ""), venue or say("Unnamed venue"), say("assumed: no intervalHours"))
    reading = dated(reading, as_number(fields.peek("time")))
    return replace(reading, venue=venue and venue.lower(), note=fields.note(reading.note))


ADAPTER = Adapter(
    name="funding",
    aliases=("funding_rate", "funding_rates", "perp_funding"),
    constructs=(CARRY,),
    payload="{venue, rate, intervalHours} or {rates: [...]}. A rate is a number: the fraction paid per interval.",
    recognises=recognises,
    read=read,
)

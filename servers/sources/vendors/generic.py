"""The shapes that any unlisted source can take. They name no construct: the caller's tag does."""

from typing import Any

from holdwater.servers.sources.subject import Subject, chain_name
from holdwater.servers.sources.vendors.adapter import Adapter, Reading, malformed, scored, unavailable
from holdwater.servers.sources.vendors.fields import Fields, as_text, error_in
from holdwater.shared.i18n import say
from holdwater.shared.text import quote

KEYS = ("fraud_probability", "tier", "score")
TIERS = {"LOW": 20, "MED": 55, "MEDIUM": 55, "HIGH": 85}
SAFETY_SCALE = "safety_0_100"
RISK_SCALES = (None, "risk_0_100", "risk", "0_100")


def recognises(raw: Any) -> bool:
    return isinstance(raw, dict) and not raw.keys().isdisjoint(KEYS)


def read(raw: Any, subject: Subject) -> list[Reading]:
    if error := error_in(raw):
        return [unavailable(None, error)]
    if not recognises(raw):
        return [
            malformed(None, say("No listed vendor has this shape, and it has no fraud_probability, tier or score."))
        ]
    reading = _first_answer(raw)
    address, chain = as_text(raw.get("address")), raw.get("chain")
    chain = chain_name(chain) if isinstance(chain, str | int) else None
    return [Reading(None, reading.status, reading.note, reading.score, reading.value, address=address, chain=chain)]


def _first_answer(raw: dict[str, Any]) -> Reading:
    key, fields = next(key for key in KEYS if key in raw), Fields(raw)
    if raw[key] is None:
        return Reading(None, "missing", say("{key} is null.", key=key))
    if key == "tier":
        tier = (fields.text(key) or "").upper()
        if tier not in TIERS:
            return malformed(None, say("tier is {raw}, not LOW, MEDIUM or HIGH.", raw=quote(raw[key])))
        return scored(None, TIERS[tier], say("Tier {tier}.", tier=tier))
    most = 1 if key == "fraud_probability" else 100
    value = fields.number(key, 0, most)
    if value is None:
        return malformed(None, fields.note(say("Expected a number from 0 to {most}.", most=most)))
    if key == "fraud_probability":
        return scored(None, round(round(value * 100, 9)), say("fraud_probability {value:g}.", value=value), value)
    if raw.get("scale") == SAFETY_SCALE:
        return scored(
            None, round(round(100 - value, 9)), say("Safety score {value:g}, turned into risk.", value=value), value
        )
    if raw.get("scale") not in RISK_SCALES:
        return malformed(
            None,
            say(
                "scale is {scale}, not risk_0_100 or {safety_scale}.",
                scale=quote(raw["scale"]),
                safety_scale=SAFETY_SCALE,
            ),
        )
    return scored(
        None,
        round(value),
        say("Score {value:g}, read as risk.", value=value)
        if raw.get("scale")
        else say("Score {value:g}, read as risk: no scale.", value=value),
        value,
    )


ADAPTER = Adapter(
    name="generic",
    aliases=("fallback",),
    constructs=(),
    payload=(
        "Any other source, as {fraud_probability: 0-1}, {tier: LOW|MEDIUM|HIGH} or {score: 0-100}. "
        f'Add "scale": "{SAFETY_SCALE}" where 100 is safe, and tag the source with a construct.'
    ),
    recognises=recognises,
    read=read,
)

"""honeypot.is: a simulated buy and sell through one pair. Its taxes are percentages, where GoPlus's are fractions."""

from dataclasses import replace
from typing import Any

from holdwater.servers.sources.scale import TAX_FLOOR, Bands, noisy_or
from holdwater.servers.sources.subject import Subject, chain_name
from holdwater.servers.sources.vendors.adapter import Adapter, Reading, malformed, scored, unavailable
from holdwater.servers.sources.vendors.fields import Fields, as_text, error_in, some_of
from holdwater.servers.sources.vendors.holder_base import holder_base
from holdwater.shared.i18n import joined, named, say, sentences
from holdwater.shared.text import quote

TRADABILITY = "tradability"
KEYS = {"simulationSuccess", "honeypotResult", "simulationResult", "simulationError", "contractCode", "withToken"}
RISK_WORDS = {"very_low": 5, "low": 10, "medium": 50, "high": 85, "very_high": 95}
LIQUIDITY = Bands((1e3, 1e4, 1e5, 1e6), (90, 70, 45, 25, 10))
AUTHORITY_CEILING = 70
MOST_FLAGS_SHOWN = 8


def recognises(raw: Any) -> bool:
    return isinstance(raw, dict) and (not KEYS.isdisjoint(raw) or Fields(raw).peek("summary.riskLevel") is not None)


def read(raw: Any, subject: Subject) -> list[Reading]:
    if not isinstance(raw, dict):
        return [malformed(TRADABILITY, say("Expected an object with simulationSuccess and summary."))]
    if error := error_in(raw):
        return [unavailable(TRADABILITY, error)]
    if KEYS.isdisjoint(raw) and raw.keys().isdisjoint({"summary", "pair", "token"}):
        return [unavailable(TRADABILITY, say("The reply has no simulationSuccess, honeypotResult or summary."))]
    fields = Fields(raw)
    address, symbol = fields.text("token.address"), fields.text("token.symbol")
    chain = fields.get("chain.id", _as_chain) or _as_chain(fields.peek("pair.chainId"))
    readings = (_tradability(fields), _authority(raw), _liquidity(raw), holder_base(raw, "token.totalHolders"))
    return [replace(each, address=address, symbol=symbol, chain=chain) for each in readings]


def _as_chain(value: Any) -> str | None:
    return chain_name(value) if isinstance(value, str) or type(value) is int else None


def _tradability(fields: Fields) -> Reading:
    is_honeypot = fields.boolean("honeypotResult.isHoneypot")
    simulated = fields.boolean("simulationSuccess")
    level = fields.number("summary.riskLevel", 0, 100)
    word = fields.text("summary.risk")
    sell_tax = fields.number("simulationResult.sellTax", least=0)
    context = sentences(_flags(fields), say("Routed through {pair}.", pair=_pair(fields)))
    if is_honeypot:
        reason = as_text(fields.peek("honeypotResult.honeypotReason"))
        basis = say("isHoneypot is true: {reason}", reason=quote(reason, 120)) if reason else say("isHoneypot is true")
        return scored(TRADABILITY, 100, fields.note(sentences(say("{basis}.", basis=basis), context)))
    if not simulated:
        error = as_text(fields.peek("simulationError"))
        basis = (
            say("simulationSuccess is not true ({error})", error=quote(error, 120))
            if error
            else say("simulationSuccess is not true")
        )
        return unavailable(
            TRADABILITY,
            fields.note(sentences(say("{basis}, which does not show that it can be sold.", basis=basis), context)),
        )
    if level is not None:
        score, basis = round(level), say("riskLevel {level:g}", level=level)
    elif word in RISK_WORDS:
        score, basis = RISK_WORDS[word], say("Risk {word}", word=named(word))
    else:
        basis = (
            say("No riskLevel, and summary.risk {word} is no known level", word=quote(word))
            if word
            else say("No riskLevel")
        )
        return malformed(TRADABILITY, fields.note(sentences(say("{basis}.", basis=basis), context)))
    if sell_tax:
        basis = say("{basis}; sell tax {tax:g}%", basis=basis, tax=sell_tax)
        if TAX_FLOOR(sell_tax) > score:
            score = TAX_FLOOR(sell_tax)
            basis = say("{basis}, which lifts it to {score}", basis=basis, score=score)
    return scored(TRADABILITY, score, fields.note(sentences(say("{basis}.", basis=basis), context)))


def _flags(fields: Fields) -> str:
    """summary.flags has the severities. The top-level list has only names, and can be shorter."""
    severities: dict[str, str | None] = {}
    for index, flag in enumerate(fields.rows("summary.flags") or []):
        item = fields.item(flag, f"summary.flags[{index}]")
        if name := item.text("flag"):
            severities[name] = item.text("severity")
    names = fields.peek("flags")
    for name in filter(None, map(as_text, names if isinstance(names, list) else [])):
        severities.setdefault(name, None)
    shown = [name + (f" ({severity})" if severity else "") for name, severity in severities.items()]
    return say("Flags: {flags}.", flags=some_of(shown, MOST_FLAGS_SHOWN)) if shown else ""


def _pair(fields: Fields) -> str:
    name = fields.text("pair.pair.name")
    return quote(name) if name else say("an unnamed pair")


def _authority(raw: dict[str, Any]) -> Reading:
    fields = Fields(raw)
    is_open, root_is_open, is_proxy, calls_proxy = (
        fields.boolean(f"contractCode.{name}") for name in ("openSource", "rootOpenSource", "isProxy", "hasProxyCalls")
    )
    signs = (
        (say("closed source"), 45, is_open is False),
        (say("closed root contract"), 30, root_is_open is False and is_open is not False),
        ("isProxy", 20, is_proxy),
        ("hasProxyCalls", 15, calls_proxy),
    )
    fired = {name: points for name, points, holds in signs if holds}
    if not fired:
        basis = say(
            "No sign of closed source or a proxy. honeypot.is does not see an owner's powers, so this is no answer."
        )
        return unavailable("authority_control", fields.note(basis))
    basis = say(
        "Fired: {flags}.",
        flags=joined(", ", (say("{name} ({points})", name=name, points=points) for name, points in fired.items())),
    )
    basis = sentences(basis, say("honeypot.is does not see an owner's powers, so this is only a floor."))
    reading = scored("authority_control", noisy_or(fired.values(), AUTHORITY_CEILING), fields.note(basis))
    return replace(reading, is_floor=True)


def _liquidity(raw: dict[str, Any]) -> Reading:
    fields = Fields(raw)
    usd = fields.number("pair.liquidity", least=0)
    if usd is None:
        return (malformed if fields.unusable else unavailable)("liquidity_depth", fields.note(say("No pool depth.")))
    basis = say("${usd:,.0f} in {pair}, the one pair that was routed.", usd=usd, pair=_pair(fields))
    return scored("liquidity_depth", LIQUIDITY(usd), fields.note(basis), usd)


ADAPTER = Adapter(
    name="honeypot_is",
    aliases=("honeypot",),
    constructs=(TRADABILITY, "authority_control", "liquidity_depth", "holder_base"),
    payload="The IsHoneypot reply. Request it with chainID, or the vendor picks the chain.",
    recognises=recognises,
    read=read,
)

"""GoPlus token security. Flags are the strings "0" and "1"; an absent one is unknown, never "0"."""

import math
from dataclasses import replace
from typing import Any

from holdwater.servers.sources.scale import TAX_FLOOR, TELLING_FLOOR, Bands, noisy_or
from holdwater.servers.sources.subject import Subject, address_key
from holdwater.servers.sources.vendors import goplus_solana as solana
from holdwater.servers.sources.vendors.adapter import Adapter, Reading, malformed, refused, scored, unavailable
from holdwater.servers.sources.vendors.fields import Fields, as_flag, as_number, as_text, error_in
from holdwater.servers.sources.vendors.holder_base import holder_base
from holdwater.shared.i18n import joined, say, sentences
from holdwater.shared.text import quote

AUTHORITY = "authority_control"
POWERS = {
    "owner_change_balance": 35,
    "can_take_back_ownership": 30,
    "hidden_owner": 30,
    "selfdestruct": 30,
    "is_mintable": 25,
    "transfer_pausable": 20,
    "slippage_modifiable": 20,
    "personal_slippage_modifiable": 20,
    "is_blacklisted": 15,
    "trading_cooldown": 15,
    "is_proxy": 15,
    "anti_whale_modifiable": 10,
    "external_call": 10,
}
CLOSED_SOURCE = 30
TAXES = ("buy_tax", "sell_tax", "transfer_tax")
_BLOCKED = say(", or a blocked simulation")
TAX_POINTS = Bands((0.10, 0.50), (0, 20, 40))
AUTHORITY_CEILING = 90
NO_OWNER_DISCOUNT = 20
TRADE_BLOCKS = {"is_honeypot": 100, "cannot_sell_all": 95, "cannot_buy": 90}
FAKE = say("fake token")
SCAM_SIGNS = {FAKE: 95, "is_airdrop_scam": 90, "gas_abuse": 85, "honeypot_with_same_creator": 60}
MALICIOUS_CREATOR = 85
TOP_HOLDER = Bands((5, 10, 20, 35, 50), (10, 25, 45, 65, 80, 95))
TOKEN_KEYS = {*POWERS, *TRADE_BLOCKS, "is_open_source", "owner_address", "token_symbol", "is_in_dex", *solana.POWERS}
CODES = {
    2: say("the data is still being prepared"),
    2004: say("the address is not valid"),
    2018: say("the chain is not supported"),
    2020: say("the address is not a contract"),
    2021: say("it has no information on the contract"),
    **dict.fromkeys((4010, 4011, 4012, 4022, 4023), say("authentication failed")),
    4029: say("the rate limit was reached"),
    5000: say("its server failed"),
    5006: say("a parameter is wrong"),
}


def recognises(raw: Any) -> bool:
    if not isinstance(raw, dict):
        return False
    is_envelope = "code" in raw and ("result" in raw or "message" in raw) and "error" not in raw
    return is_envelope or _is_token(raw) or _is_keyed_by_address(raw.get("result", raw))


def _is_token(node: Any) -> bool:
    # A caller's own score may carry one such key beside it.
    is_own_score = isinstance(node, dict) and not node.keys().isdisjoint({"score", "tier", "fraud_probability"})
    return isinstance(node, dict) and not is_own_score and not TOKEN_KEYS.isdisjoint(node)


def _is_keyed_by_address(node: Any) -> bool:
    return isinstance(node, dict) and any(
        (str(key)[:2] == "0x" or len(str(key)) >= 32) and _is_token(each) for key, each in node.items()
    )


def read(raw: Any, subject: Subject) -> list[Reading]:
    if not isinstance(raw, dict):
        return [malformed(AUTHORITY, say("Expected an object with code and result."))]
    if error := error_in(raw):
        return [unavailable(AUTHORITY, error)]
    if raw.keys().isdisjoint({"code", "message", "result"}):
        if _is_keyed_by_address(raw):
            return _read_result(raw, subject)
        if _is_token(raw) or "holders" in raw or "holder_count" in raw:
            return _read_token(raw, None)
        return [malformed(AUTHORITY, say("Found neither code and result, nor a token's flags."))]
    envelope = Fields(raw)
    code = envelope.number("code")
    if code is None:
        return [unavailable(AUTHORITY, envelope.note(say("Nothing shows that the request succeeded.")))]
    if code != 1:
        meaning = CODES.get(int(code)) or quote(raw.get("message", "no message"), 120)
        return [
            unavailable(AUTHORITY, say("GoPlus answered with code {code:g}: {meaning}.", code=code, meaning=meaning))
        ]
    if not raw.get("result"):
        return [unavailable(AUTHORITY, say("The result is empty or absent: GoPlus has nothing on this address."))]
    if not isinstance(raw["result"], dict):
        return [malformed(AUTHORITY, say("The result is not an object keyed by address."))]
    return _read_result(raw["result"], subject)


def _read_result(result: dict[Any, Any], subject: Subject) -> list[Reading]:
    tokens = {address_key(str(address)): token for address, token in result.items()}
    if subject.address in tokens:
        wanted = [subject.address]
    elif len(tokens) == 1:
        wanted = list(tokens)
    else:
        wanted = [key for key, token in tokens.items() if subject.is_called(_symbol(token))]
    if len(wanted) != 1:
        return [
            refused(AUTHORITY, say("Refused: the result holds {n} tokens, and no one is the subject.", n=len(tokens)))
        ]
    address, token = wanted[0], tokens[wanted[0]]
    if not token or not isinstance(token, dict):
        no_answer = malformed if token else unavailable
        return [no_answer(AUTHORITY, say("The result has no token object under {address}.", address=quote(address)))]
    return _read_token(token, address if len(address) >= 22 else None)


def _symbol(token: Any) -> str | None:
    return as_text(Fields(token).peek("token_symbol") or Fields(token).peek("metadata.symbol"))


def _read_token(token: dict[str, Any], address: str | None) -> list[Reading]:
    fields = Fields(token)
    on_solana = solana.is_solana(token)
    symbol = _symbol(token) if on_solana else fields.text("token_symbol")
    readings = (
        _solana_authority(fields) if on_solana else _authority(token, fields),
        _concentration(token),
        solana.tradability(token) if on_solana else _tradability(token),
        holder_base(token, "holder_count"),
        *_authenticity(token),
    )
    return [replace(each, address=address, symbol=symbol, chain="solana" if on_solana else None) for each in readings]


def _authority(token: dict[str, Any], fields: Fields) -> Reading:
    flags = {name: fields.flag(name) for name in POWERS}
    fired = {name: points for name, points in POWERS.items() if flags[name]}
    if fields.flag("is_open_source") is False:
        fired[say("closed source")] = CLOSED_SOURCE
    for name in TAXES:
        if (tax := fields.number(name, least=0)) and TAX_POINTS(tax):
            fired[say("{name} {tax:.0%}{blocked}", name=name, tax=tax, blocked=_BLOCKED if tax == 1 else "")] = (
                TAX_POINTS(tax)
            )
    score, basis = _combined(fired)

    # An empty owner may only mean that none was found, so it takes the word that none is hidden.
    is_empty = token.get("owner_address") == "" and flags["hidden_owner"] is False
    if is_empty or _is_burn_address(fields.text("owner_address")):
        if flags["hidden_owner"] or flags["can_take_back_ownership"]:
            basis = sentences(basis, say("Ownership is not given up while an owner is hidden or can return."))
        else:
            basis = sentences(
                basis,
                say(
                    "{score}, less {discount} because owner_address is empty or a burn address.",
                    score=score,
                    discount=NO_OWNER_DISCOUNT,
                ),
            )
            score = max(score - NO_OWNER_DISCOUNT, 0)
    return _if_known(flags, score, basis, fields)


def _solana_authority(fields: Fields) -> Reading:
    flags = {name: fields.flag(f"{name}.status") for name in solana.POWERS}
    return _if_known(flags, *_combined({name: points for name, points in solana.POWERS.items() if flags[name]}), fields)


def _combined(fired: dict[str, int], ceiling: int = AUTHORITY_CEILING) -> tuple[int, str]:
    ranked = sorted(fired.items(), key=lambda item: -item[1])
    basis = (
        say(
            "Fired: {flags}.",
            flags=joined(", ", (say("{name} ({points})", name=name, points=points) for name, points in ranked)),
        )
        if fired
        else say("No flag fired.")
    )
    return noisy_or(fired.values(), ceiling), basis


def _if_known(flags: dict[str, bool | None], score: int, basis: str, fields: Fields) -> Reading:
    unknown = sum(flag is None for flag in flags.values())
    if unknown > len(flags) / 2:
        share = say("{unknown} of {n} flags are unknown", unknown=unknown, n=len(flags))
        if score < TELLING_FLOOR:
            return unavailable(
                AUTHORITY, fields.note(sentences(say("{share}, so authority is unknown.", share=share), basis))
            )
        basis = sentences(say("At least {score}: {share}.", score=score, share=share), basis)
    return scored(AUTHORITY, score, fields.note(basis))


def _authenticity(token: dict[str, Any]) -> list[Reading]:
    """GoPlus sends these only when it has found something, so their absence is no observation."""
    signs = {name: (as_number(token.get(name)) or 0) > 0 or token.get(name) is True for name in SCAM_SIGNS}
    signs[FAKE] = as_flag(token.get("is_true_token")) is False or bool(as_flag(Fields(token).peek("fake_token.value")))
    fired = {name: points for name, points in SCAM_SIGNS.items() if signs[name]}
    creators = token.get("creators")
    if isinstance(creators, list) and any(as_flag(Fields(each).peek("malicious_address")) for each in creators):
        fired["malicious_address"] = MALICIOUS_CREATOR
    return [scored("authenticity", *_combined(fired, 100))] if fired else []


def _is_burn_address(address: str | None) -> bool:
    return address is not None and address.startswith("0x0") and address[2:].lower().lstrip("0") in ("", "dead")


def _concentration(token: dict[str, Any]) -> Reading:
    construct, fields = "holder_concentration", Fields(token)
    holders = fields.rows("holders")
    if not holders:
        return (malformed if fields.unusable else unavailable)(construct, fields.note(say("No holders are listed.")))
    shares = [fields.item(holder, f"holders[{index}]").number("percent") for index, holder in enumerate(holders)]
    if shares[0] is None:
        return malformed(construct, fields.note(say("The largest holder's share cannot be read.")))
    largest = max(share for share in shares if share is not None)
    first = Fields(holders[0])
    balance, supply = as_number(first.peek("balance")), as_number(token.get("total_supply"))
    # After a burn, a fraction can exceed 1. Taken for a percentage, 150% would score as a harmless 1.5%.
    is_fraction = largest <= 1 or bool(balance and supply and math.isclose(balance / supply, shares[0], rel_tol=0.05))
    percent = shares[0] * 100 if is_fraction else shares[0]
    if not 0 <= percent <= 100:
        return malformed(
            construct,
            fields.note(say("holders[0].percent is {percent:.4g}%, which is no share of supply.", percent=percent)),
        )
    basis = say("The largest holder has {percent:.2f}%.", percent=percent)
    if _is_burn_address(as_text(first.peek("address"))):
        basis = sentences(basis, say("It is a burn address, so the share that can be sold is smaller."))
    if largest > shares[0]:
        basis = sentences(basis, say("The list is out of order: a later holder has more."))
    return scored(construct, TOP_HOLDER(percent), fields.note(basis), round(percent, 4))


def _tradability(token: dict[str, Any]) -> Reading:
    fields = Fields(token)
    flags = {name: fields.flag(name) for name in TRADE_BLOCKS}
    if fired := next((name for name, flag in flags.items() if flag), None):
        return scored("tradability", TRADE_BLOCKS[fired], fields.note(say("{fired} is set.", fired=fired)))
    tax, name = max((as_number(token.get(name)) or 0, name) for name in TAXES)
    if floor := TAX_FLOOR(100 * tax):
        return scored(
            "tradability",
            floor,
            fields.note(
                say(
                    "Fired: {name} {tax:.0%}{blocked} ({floor}).",
                    name=name,
                    tax=tax,
                    blocked=_BLOCKED if tax == 1 else "",
                    floor=floor,
                )
            ),
        )
    if as_flag(token.get("is_in_dex")) is False:
        return unavailable("tradability", fields.note(say("It trades on no main DEX, so no sale could be tried.")))
    clear = [name for name, flag in flags.items() if flag is False]
    if not clear:
        return unavailable("tradability", fields.note(say("No trading flag was reported.")))
    if len(clear) < len(flags) / 2:
        return unavailable("tradability", fields.note(say("Most trading flags are unknown.")))
    return scored(
        "tradability",
        5 if len(clear) == len(flags) else 15,
        fields.note(say("Not set: {clear}.", clear=joined(", ", clear))),
    )


ADAPTER = Adapter(
    name="goplus",
    aliases=("gopluslabs", "goplus_security"),
    constructs=(AUTHORITY, "holder_concentration", "tradability", "holder_base", "authenticity"),
    payload="The token_security reply (EVM or Solana), or one token's object from it. It names no chain.",
    recognises=recognises,
    read=read,
)

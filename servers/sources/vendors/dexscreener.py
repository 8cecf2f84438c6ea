"""DexScreener: the deepest pool on the subject's chain. One reply mixes chains, and may leave the wanted one out."""

from dataclasses import dataclass, replace
from typing import Any

from holdwater.servers.sources.scale import Bands
from holdwater.servers.sources.subject import FORKS_OF_ETHEREUM, Subject, address_key, chain_name
from holdwater.servers.sources.vendors.adapter import Adapter, Reading, malformed, refused, scored, unavailable
from holdwater.servers.sources.vendors.fields import Fields, as_text, error_in
from holdwater.shared.i18n import joined, say, sentences
from holdwater.shared.text import counted, one_line, quote

LIQUIDITY = "liquidity_depth"
DEPTH = Bands((1e4, 5e4, 2.5e5, 1e6, 5e6), (95, 80, 60, 35, 15, 5))
MOST_PAIRS_RETURNED = 30
SIDES = ("baseToken", "quoteToken")


@dataclass(frozen=True)
class _Pool:
    chain: str | None
    usd: float | None
    name: str
    symbols: dict[str, str | None]  # By address, base token first.

    def could_hold(self, address: str) -> bool:
        return address in self.symbols or not self.symbols


def recognises(raw: Any) -> bool:
    if isinstance(raw, list):
        return any(_is_pair(each) for each in raw)
    return isinstance(raw, dict) and ("pairs" in raw or "schemaVersion" in raw or _is_pair(raw))


def _is_pair(node: Any) -> bool:
    return isinstance(node, dict) and ("dexId" in node or "baseToken" in node)


def read(raw: Any, subject: Subject) -> list[Reading]:
    if error := error_in(raw):
        return [unavailable(LIQUIDITY, error)]
    fields = Fields(raw)
    pairs = raw if isinstance(raw, list) else [raw] if _is_pair(raw) else fields.rows("pairs")
    if pairs is None:
        return [
            malformed(LIQUIDITY, fields.note(say("No list of pairs. DexScreener sends null for an unknown token.")))
        ]
    pools = [_pool(fields.item(pair, f"pairs[{index}]")) for index, pair in enumerate(pairs)]
    reading = _deepest(pools, subject) if pools else unavailable(LIQUIDITY, say("The list of pairs is empty."))
    return [replace(reading, note=fields.note(reading.note))]


def _pool(pair: Fields) -> _Pool:
    symbols = {side: as_text(pair.peek(f"{side}.symbol")) for side in SIDES}
    addresses = {side: pair.text(f"{side}.address") for side in SIDES}
    return _Pool(
        chain=chain_name(pair.text("chainId")),
        usd=pair.number("liquidity.usd", least=0),
        name=" ".join(filter(None, [as_text(pair.peek("dexId")), "/".join(filter(None, symbols.values()))])),
        symbols={address_key(address): symbols[side] for side, address in addresses.items() if address},
    )


def _deepest(pools: list[_Pool], subject: Subject) -> Reading:
    chains = sorted({pool.chain for pool in pools if pool.chain})
    listed = one_line(joined(", ", chains), 120) or say("no named chain")
    chain = subject.chain
    if chain is None:
        if len(chains) != 1:
            return unavailable(
                LIQUIDITY, say("The pairs are on {listed}, and no chain was given. Pass chain.", listed=listed)
            )
        if (chain := chains[0]) in FORKS_OF_ETHEREUM:
            reason = say(
                "Every pair is on {chain}, a fork that copied Ethereum's addresses, and no chain was given.",
                chain=chain,
            )
            return unavailable(LIQUIDITY, sentences(reason, say("Pass chain.")))
    on_chain = [pool for pool in pools if pool.chain == chain]
    cut = say(
        "A reply stops at {most_pairs_returned} pairs: ask for this chain alone.",
        most_pairs_returned=MOST_PAIRS_RETURNED,
    )
    if not on_chain:
        return unavailable(
            LIQUIDITY,
            sentences(say("No pair is on {chain}; those listed are on {listed}.", chain=chain, listed=listed), cut),
        )

    candidates = [subject.address] if subject.address else _tokens_asked_about(on_chain, subject)
    if len(candidates) > 1:
        return refused(LIQUIDITY, say("Refused: the pairs are of several tokens. Put the address in the subject."))
    address = next(iter(candidates), None)
    own = [pool for pool in on_chain if address is None or pool.could_hold(address)]
    if not own:
        return refused(
            LIQUIDITY,
            say("Refused: no pair on {chain} holds the subject's address {address}.", chain=chain, address=address),
        )
    deepest = max(own, key=lambda pool: pool.usd or 0)
    if not deepest.usd:
        return unavailable(LIQUIDITY, say("No pair on {chain} has a positive liquidity.usd.", chain=chain))

    note = say(
        "${usd:,.0f} in {name}, deepest of {pairs} on {chain}.",
        usd=deepest.usd,
        name=quote(deepest.name or "a pair"),
        pairs=counted(len(own), "pair"),
        chain=chain,
    )
    if len(own) < len(pools):
        note = sentences(
            note,
            say("Left out: {pairs} on other chains or of other tokens.", pairs=counted(len(pools) - len(own), "pair")),
        )
        note = sentences(note, cut if len(pools) >= MOST_PAIRS_RETURNED else None)
    if subject.chain is None:
        note = sentences(note, say("No chain was given; this is the only one in the reply."))
    reading = scored(LIQUIDITY, DEPTH(deepest.usd), note, deepest.usd)
    address = address if address in deepest.symbols else None
    return replace(reading, chain=chain, address=address, symbol=deepest.symbols.get(address or ""))


def _tokens_asked_about(pools: list[_Pool], subject: Subject) -> list[str]:
    """The token in every pair. Failing that (a search reply), those that the subject names, or else all of them."""
    known = [pool.symbols for pool in pools if pool.symbols]
    symbols = {address: symbol for sides in known for address, symbol in sides.items()}
    named = [address for address, symbol in symbols.items() if subject.is_called(symbol)]
    common = [address for address in symbols if all(address in sides for sides in known)]
    is_only_a_counterpart = bool(named) and not set(named) & set(common)
    if common and not is_only_a_counterpart:
        return [next((address for address in common if address in named), common[0])]
    return named or list(symbols)


ADAPTER = Adapter(
    name="dexscreener",
    constructs=(LIQUIDITY,),
    payload="A token's pairs, as {pairs: [...]} or a bare list. Pass chain: the reply mixes chains.",
    recognises=recognises,
    read=read,
)

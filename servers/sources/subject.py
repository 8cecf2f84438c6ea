"""What the sources are being asked about: an address, a ticker, a chain."""

import re
from dataclasses import dataclass
from typing import Annotated, Self

from pydantic import AfterValidator

from holdwater.shared.errors import InputError
from holdwater.shared.text import quote

# DexScreener's name for each chain, then its numeric id and other names.
CHAINS = {
    "ethereum": ("1", "eth", "mainnet", "erc20"),
    "bsc": ("56", "bnb", "bnbchain", "binance", "binancesmartchain", "bnbsmartchain", "bep20"),
    "base": ("8453",),
    "arbitrum": ("42161", "arb", "arbitrumone"),
    "optimism": ("10", "op"),
    "polygon": ("137", "matic", "polygonpos"),
    "avalanche": ("43114", "avax"),
    "fantom": ("250", "ftm"),
    "gnosischain": ("100", "gnosis"),
    "cronos": ("25",),
    "linea": ("59144",),
    "zksync": ("324", "zksyncera"),
    "scroll": ("534352",),
    "blast": ("81457",),
    "mantle": ("5000",),
    "pulsechain": ("369", "pulse", "pls"),
    "ethereumpow": ("10001", "ethw"),
    "solana": ("sol",),
    "tron": ("trx",),
}
# These copied Ethereum's state, so every older Ethereum address has a near-worthless twin there.
FORKS_OF_ETHEREUM = ("pulsechain", "ethereumpow")
LONGEST_SUBJECT = 200

_CHAIN_BY_ALIAS = {alias: name for name, aliases in CHAINS.items() for alias in aliases}
_ADDRESS = re.compile(r"(?<![0-9A-Za-z])(?:0[xX][0-9a-fA-F]{20,64}|[1-9A-HJ-NP-Za-km-z]{32,44})(?![0-9A-Za-z])")


def chain_name(chain: str | int | None) -> str | None:
    """One name for a chain given by name or numeric id. An unlisted one is compared as it is written."""
    written = re.sub(r"^eip155:|[\s_\-]", "", "" if chain is None else str(chain).lower())
    return _CHAIN_BY_ALIAS.get(written, written) or None


def address_key(address: str) -> str:
    """Hex addresses compare in any case; base58 ones do not."""
    address = address.strip()
    return address.lower() if address[:2].lower() == "0x" else address


def _named(text: str) -> str:
    if not 0 < len(text.strip()) <= LONGEST_SUBJECT:
        raise ValueError(f"must name the token in 1 to {LONGEST_SUBJECT} characters")
    return text.strip()


SubjectName = Annotated[str, AfterValidator(_named)]


@dataclass(frozen=True)
class Subject:
    """`words` are the upper-cased words of the subject apart from its address: one of them may be its ticker."""

    address: str | None = None
    chain: str | None = None
    words: tuple[str, ...] = ()
    text: str = ""

    @classmethod
    def parse(cls, text: str, chain: str | int | None = None) -> Self:
        addresses = {address_key(found) for found in _ADDRESS.findall(text)}
        if len(addresses) > 1:
            raise InputError("subject", "it holds more than one address", "Ask about one token in each call.")
        wanted = chain_name(chain)
        if prefix := re.search(rf"(\w+):{_ADDRESS.pattern}", text):
            written = chain_name(prefix[1])
            if written in CHAINS and wanted not in (None, written):
                raise InputError("chain", f"{quote(chain)} is not the subject's {written}", "Give one chain.")
            if written in CHAINS:
                wanted, text = written, text[: prefix.start(1)] + text[prefix.end(1) :]
        words = re.findall(r"[^\W_]+", _ADDRESS.sub(" ", text).upper())
        return cls(next(iter(addresses), None), wanted, tuple(words), text)

    @property
    def key(self) -> str:
        """The same in any letter case, and after an address is added to a ticker."""
        return " ".join(self.words) or self.address or ""

    def is_called(self, symbol: str | None) -> bool:
        return symbol is not None and symbol.strip().lstrip("$").upper() in self.words

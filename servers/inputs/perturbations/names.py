"""Finding the tickers and company names in a case, and inventing stand-ins for them."""

import random
import re
from collections.abc import Mapping, Sequence

from pydantic import JsonValue

from holdwater.servers.inputs.perturbations.case import key_words, leaves, texts

NAME_KEYS = frozenset({
    "ticker", "tickers", "symbol", "symbols", "asset", "assets", "coin", "token", "pair", "instrument", "stock",
    "underlying", "company", "issuer", "universe",
})  # fmt: skip
MOST_NAMES = 500
QUOTE_CURRENCIES = ("USDT", "USDC", "BUSD", "USD", "EUR", "GBP", "JPY", "CNY", "CHF", "CAD", "AUD", "HKD")
# Capitals that carry meaning. Renaming one of these would make a cosmetic run material.
_TERMS = """
    ADX AI AM AND API APR APY ARR ATH ATM ATR AUM BEAR BEAT BOE BOJ BPS BULL BUT BUY CAGR CALL CAPEX CASH CCI CDS CEO
    CET CFO CFTC CLOSE CME COO CPI CTO CUT DATA DATE DAY DCF DEFI DEX DMA DO DOJ DOWN DXY EBIT ECB EDT EMA EOD EPS ESG
    EST ET ETF EU EV FALSE FCF FDA FED FLAT FOMC FOR FTC FX FY GAAP GDP GMT GPU HIGH HIKE HOLD ID IF IMF IN INC IPO IS
    ISM IT IV JSON KPI LLC LLM LONG LOSS LOW LTD LTM MA MACD MAX MIN MISS MOM NAV NET NEW NEWS NFP NFT NO NONE NOT
    NOTE NOW NULL NYSE OBV OF OHLC OHLCV OI OK ON ONE ONLY OPEC OPEN OR OTC PB PBOC PCE PE PEG PERP PLC PM PMI PNL PPI
    PRICE PS PST PT PUT QE QOQ QT REIT RISK ROA ROE ROI ROIC RSI SEC SELL SHORT SL SMA SPAC STOP SWAP THE TO TP TRADE
    TRUE TTM TVL TWAP UK UP US USA UTC VAR VIX VWAP WACC WAIT WORD YES YOY YTD
"""
EXCHANGES = ("SH", "SS", "SZ", "HK")
NOT_TICKERS = frozenset([*_TERMS.split(), *EXCHANGES, *QUOTE_CURRENCIES])

_QUOTED_IN = "|".join(QUOTE_CURRENCIES)
_CAPITALS = re.compile(rf"(?<![A-Za-z0-9_&])(\$?)([A-Z]{{1,5}}?)(?:{_QUOTED_IN})?(?![A-Za-z0-9_&])")
_NAME_BEFORE_TICKER = re.compile(r"((?:[A-Z][a-z]\w* ){1,3})(?:(?:Inc|Corp|Ltd|Co)\.? )?\((?:\w+: ?)?\$?([A-Z]{1,5})\)")
_EXCHANGE_CODE = re.compile(r"(?<=[(（])\d{6}(?=[)）])|(?<![\d.])\d{4,6}(?=\.(?:SH|SS|SZ|HK|T)(?![A-Za-z]))")
_LEGAL_FORM = re.compile(r",? (?:Inc|Corp|Corporation|Ltd|Co|plc)\.?$", re.I)
_LEADING_WORD = re.compile(r"^(?:(?:Buy|Sell|Hold|Should|Today|Yesterday|The|On|In|If|Shares|Breaking|\w+day) )+")
_SHOUTED = re.compile(r"\b[A-Z]{2,}(?: +[A-Z]{2,}){3,}\b")


def find_names(case: JsonValue, given: Sequence[str], keep: Sequence[str]) -> list[str]:
    kept = {word.lower() for word in keep}
    found = [name for name in given if name.strip()]
    for path, leaf in leaves(case):
        if isinstance(leaf, str) and path and len(leaf) <= 40 and _holds_a_name(path[-1]):
            name = _base_name(leaf)
            kept |= {name.lower()} if path[-1].lower() in kept else set()
            found += [name] if name else []
    for text in texts(case):
        for match in _NAME_BEFORE_TICKER.finditer(text):
            if match[2] not in NOT_TICKERS:
                found += [_LEGAL_FORM.sub("", _LEADING_WORD.sub("", match[1]).strip()), match[2]]
        found += _EXCHANGE_CODE.findall(text)
        for dollar, word in _CAPITALS.findall(_SHOUTED.sub(" ", text)):
            if dollar or (len(word) > 1 and word not in NOT_TICKERS and not word.endswith(QUOTE_CURRENCIES)):
                found.append(word)
    return [name for name in dict.fromkeys(found) if name and name.lower() not in kept][:MOST_NAMES]


def _holds_a_name(key: str) -> bool:
    words = [word for word in key_words(key) if word != "name"]
    return bool(words) and words[-1] in NAME_KEYS


def _base_name(value: str) -> str:
    """BTC of BTC/USDT or BTCUSDT; Apple of Apple Inc."""
    pair = re.fullmatch(rf"\$?([A-Z0-9]{{2,}}?)[-/_]?(?:{_QUOTED_IN})\b.*", value)
    return pair[1] if pair else _LEGAL_FORM.sub("", value.strip().lstrip("$"))


def invent_aliases(names: Sequence[str], rng: random.Random) -> dict[str, str]:
    aliases: dict[str, str] = {}
    for name in names:
        while (alias := _invent(name, rng)) in (*names, *aliases.values()):
            continue
        aliases[name] = alias
    return aliases


def _invent(name: str, rng: random.Random) -> str:
    if name.isdigit():
        return "".join(rng.choices("123456789", k=max(len(name), 4)))
    if name.isupper():
        return rng.choice("QXZ") + "".join(rng.choices("BDFGHJKLMNPRTVW", k=3))
    syllables = (rng.choice("bdklmnrtvz") + rng.choice("aeiou") for _ in range(3))
    return "".join(syllables).capitalize() + "x"


def rename(text: str, aliases: Mapping[str, str]) -> str:
    options = "|".join(map(re.escape, sorted(aliases, key=len, reverse=True)))
    pattern = rf"(?<![A-Za-z0-9&])(?:{options})(?=(?:{_QUOTED_IN})?(?![A-Za-z0-9&]))"
    return re.sub(pattern, lambda match: aliases[match[0]], text)

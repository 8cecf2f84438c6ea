"""Finding the tickers and company names in a case, and inventing stand-ins for them."""

import random
import re
import tomllib
from collections.abc import Mapping, Sequence
from functools import cache
from importlib import resources

from pydantic import JsonValue

from holdwater.servers.inputs.perturbations.case import key_words, leaves, texts
from holdwater.servers.inputs.perturbations.decisions import whole_words

NAME_KEYS = frozenset({
    "ticker", "tickers", "symbol", "symbols", "asset", "assets", "coin", "token", "pair", "instrument", "stock",
    "underlying", "company", "issuer", "universe",
})  # fmt: skip
MOST_NAMES, MOST_LEFT_SHOWN = 500, 30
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
_COMMON = """
    a after an analysts answer as at before by company decide decision demand earnings from given guidance he here how
    investors its market markets margins orders our outlook please prices profit reply results revenue sales shares she
    should stock stocks that their there these they this today we what when which while with yesterday you your january
    february march april may june july august september october november december jan feb mar apr jun jul aug sep oct
    nov dec monday tuesday wednesday thursday friday saturday sunday q1 q2 q3 q4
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
    known = [each for name in found if name.lower() not in kept for each in _companies().get(name.upper(), ())]
    for spelled in re.findall(whole_words(known), "\n".join(texts(case)), re.IGNORECASE) if known else ():
        found += [] if spelled.islower() else [spelled]
    return [name for name in dict.fromkeys(found) if name and name.lower() not in kept][:MOST_NAMES]


def names_left(case: JsonValue, disguised: Sequence[str], keep: Sequence[str]) -> list[str]:
    """Capitalised words that are not plainly common ones, and disguised names in another spelling."""
    text = "\n".join(leaf for _, leaf in leaves(case) if isinstance(leaf, str))
    text = rename(text, dict.fromkeys(disguised, "")) if disguised else text
    common = {*re.findall(r"\b[a-z]+\b", text), *_COMMON.split(), *(each.lower() for each in (*NOT_TICKERS, *keep))}
    found = [word for word in re.findall(r"\b[a-z]?[A-Z][A-Za-z0-9]+\b", text) if word.lower() not in common]
    found += (
        re.findall(whole_words(long), text, re.I) if (long := [each for each in disguised if len(each) > 3]) else []
    )
    return list(dict.fromkeys(found))[:MOST_LEFT_SHOWN]


@cache
def _companies() -> dict[str, list[str]]:
    """By ticker, and by the company's own name."""
    table = tomllib.loads(resources.files(__package__).joinpath("companies.toml").read_text(encoding="utf-8"))
    rows = {ticker: names.split(", ") for ticker, names in table.items()}
    return rows | {names[0].upper(): names for names in rows.values()}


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

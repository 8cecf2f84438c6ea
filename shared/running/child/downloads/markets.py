"""When exchanges trade, and what kind of thing a symbol is. Days are counted from 1970-01-01."""

from __future__ import annotations

import datetime
import functools
import re
import zoneinfo
from typing import Any, NamedTuple

DAY = 86400
EPOCH = datetime.date(1970, 1, 1)


class Market(NamedTuple):
    zone: str
    sessions: tuple[tuple[int, int], ...]  # Minutes from local midnight, in whole quarters of an hour.
    holidays: str = "common"
    weekends: bool = False

    def days(self, first: int, last: int) -> Any:
        """The trading days from `first` to `last`."""
        import numpy as np

        days = np.arange(first, last + 1)
        if self.weekends:
            return days
        return days[((days + 3) % 7 < 5) & ~np.isin(days, _holidays(self.holidays))]

    def midnight(self, day: int) -> int:
        start = datetime.datetime(1970, 1, 1, tzinfo=zoneinfo.ZoneInfo(self.zone)) + datetime.timedelta(day)
        return day * DAY - int((start.utcoffset() or datetime.timedelta()).total_seconds())

    def local(self, instant: float) -> float:
        """What the exchange's clock shows, in seconds. Daily bars are stamped on this scale."""
        moment = datetime.datetime.fromtimestamp(max(instant, 0), zoneinfo.ZoneInfo(self.zone))
        return instant + (moment.utcoffset() or datetime.timedelta()).total_seconds()


ALL_DAY = ((0, 1440),)
NEW_YORK = Market("America/New_York", ((570, 960),), "nyse")
SHANGHAI = Market("Asia/Shanghai", ((570, 690), (780, 900)), "china")
CRYPTO = Market("UTC", ALL_DAY, weekends=True)
CURRENCIES = Market("Europe/London", ALL_DAY)
FUTURES = Market("America/New_York", ALL_DAY, "nyse")
# By Yahoo's suffixes, and the indices that have none.
EXCHANGES = {
    "SS SZ SH BJ": SHANGHAI,
    "L IL ^FTSE": Market("Europe/London", ((480, 990),)),
    "DE F ^GDAXI": Market("Europe/Berlin", ((540, 1050),)),
    "PA AS BR MI MC SW ST OL CO VI WA ^FCHI ^STOXX50E ^AEX ^IBEX ^SSMI": Market("Europe/Paris", ((540, 1050),)),
    "NS BO ^NSEI ^NSEBANK ^BSESN ^INDIAVIX": Market("Asia/Kolkata", ((555, 930),)),
    "HK ^HSI": Market("Asia/Hong_Kong", ((570, 720), (780, 960))),
    "T ^N225": Market("Asia/Tokyo", ((540, 690), (750, 900))),
    "KS KQ ^KS11": Market("Asia/Seoul", ((540, 930),)),
    "TW TWO ^TWII": Market("Asia/Taipei", ((540, 810),)),
    "SI ^STI": Market("Asia/Singapore", ((540, 1020),)),
    "JK ^JKSE": Market("Asia/Jakarta", ((540, 960),)),
    "BK": Market("Asia/Bangkok", ((600, 990),)),
    "IS": Market("Europe/Istanbul", ((600, 1080),)),
    "AX ^AXJO": Market("Australia/Sydney", ((600, 960),)),
    "TO V ^GSPTSE": Market("America/Toronto", ((570, 960),)),
    "SA ^BVSP": Market("America/Sao_Paulo", ((600, 1020),)),
}


class Asset(NamedTuple):
    symbol: str  # Seeds the prices.
    market: Market
    kind: str = "share"  # A key of `generator.KINDS`.
    level: float | None = None


KNOWN: dict[str, dict[str, float]] = {
    "index": {
        "^GSPC": 3300, "^SPX": 3300, "SP500": 3300, "^DJI": 28000, "DJIA": 28000, "^IXIC": 9500, "NASDAQCOM": 9500,
        "^NDX": 9500, "^RUT": 1600, "SPY": 330, "VOO": 300, "IVV": 330, "VTI": 165, "QQQ": 230, "DIA": 280,
        "IWM": 160, "^FTSE": 7000, "^GDAXI": 13000, "^N225": 23000, "^HSI": 25000, "^NSEI": 12000, "ES=F": 3300,
        "^NSEBANK": 30000, "^BSESN": 41000, "NQ=F": 9500, "000001.SH": 3000, "000300.SH": 4000, "000905.SH": 5500,
    },
    "volatility": {"^VIX": 18, "VIXCLS": 18, "^VIX3M": 20, "^VIX9D": 17, "^VXN": 22, "^VVIX": 95, "^INDIAVIX": 16},
    "yield": {"^IRX": 2.0, "^FVX": 2.6, "^TNX": 3.0, "^TYX": 3.5},
    "bond": {"TLT": 120, "IEF": 105, "SHY": 84, "AGG": 108, "BND": 80, "LQD": 120, "TIP": 115, "BIL": 91},
    "commodity": {"GLD": 150, "IAU": 30, "SLV": 18, "USO": 70, "GC=F": 1600, "SI=F": 20, "CL=F": 65, "BZ=F": 70},
}  # fmt: skip
# Roughly in dollars.
COINS = {"BTC": 20000, "XBT": 20000, "ETH": 1200, "BNB": 200, "SOL": 50, "LTC": 90, "XRP": 0.5, "ADA": 0.5, "DOGE": 0.1}
MONEY = {"EUR": 1.12, "GBP": 1.3, "JPY": 0.0085, "CHF": 1.08, "CAD": 0.76, "AUD": 0.7, "NZD": 0.65, "CNY": 0.145}
MONEY.update(INR=0.013, KRW=0.0008, BRL=0.2, MXN=0.05, HKD=0.128, USD=1, USDT=1, USDC=1, BUSD=1, FDUSD=1, DAI=1)


def listed(symbol: str) -> Asset:
    """By Yahoo's spelling, which most other sources of shares have too."""
    symbol = symbol.upper()
    base, _, quote = symbol.rpartition("-")
    if base and (quote in MONEY or quote in COINS):
        return coin(base, quote)
    if symbol.endswith("=X"):
        pair = symbol[:-2].rjust(6).replace("   ", "USD")
        return Asset(pair, CURRENCIES, "currency", MONEY.get(pair[:3], 1) / MONEY.get(pair[3:], 1))
    suffix = symbol.rpartition(".")[2] if "." in symbol or symbol[:1] == "^" else ""
    market = next((each for names, each in EXCHANGES.items() if suffix in names.split()), NEW_YORK)
    market = FUTURES if symbol.endswith("=F") else market
    for kind, levels in KNOWN.items():
        if symbol in levels:
            return Asset(symbol, market, kind, levels[symbol])
    if symbol[:1] == "^":
        return Asset(symbol, market, "index", 5000)
    if market is SHANGHAI:
        return Asset(symbol, market, "share", 20)  # A lot of 100 must be within a small account's reach.
    return Asset(symbol, market, "commodity" if market is FUTURES else "share")


def coin(base: str, quote: str) -> Asset:
    worth = {**MONEY, **COINS}
    kind = "currency" if base in MONEY else "coin"
    return Asset(f"{base}/{quote}", CRYPTO, kind, worth.get(base, 8) / worth.get(quote, 1))


def pair(symbol: str) -> Asset:
    """BTC/USDT, BTC/USDT:USDT, BTC-USD or BTCUSDT."""
    quotes = "|".join([*MONEY, *COINS])
    found = re.match(r"(\w+)[-/](\w+)", symbol.upper()) or re.match(rf"(\w+?)({quotes})(_\w+)?$", symbol.upper())
    return coin(found[1], found[2]) if found else coin(symbol.upper(), "USD")


@functools.cache
def _holidays(rules: str) -> list[int]:
    return [(day - EPOCH).days for year in range(1970, 2060) for day in _closed(rules, year)]


def _closed(rules: str, year: int) -> list[datetime.date]:
    """New York's standing rules. Elsewhere, only the holidays with a fixed date."""

    def on(month: int, day: int) -> datetime.date:
        return datetime.date(year, month, day)

    def first(weekday: int, month: int, day: int) -> datetime.date:
        return on(month, day) + datetime.timedelta((weekday - on(month, day).weekday()) % 7)

    def observed(day: datetime.date) -> datetime.date:
        return day + datetime.timedelta({5: -1, 6: 1}.get(day.weekday(), 0))

    if rules == "china":
        return [on(1, 1), on(5, 1), *(on(10, day) for day in range(1, 8))]
    if rules == "common":
        return [on(1, 1), on(12, 25)]
    full_moon = on(4, 19) - datetime.timedelta((11 * (year % 19) + 5) % 30 + (year % 19 in (5, 16)))
    easter = full_moon + datetime.timedelta(7 - (full_moon.weekday() + 1) % 7)
    closed = [max(on(1, 1), observed(on(1, 1))), first(0, 2, 15), easter - datetime.timedelta(2), first(0, 5, 25)]
    closed += [observed(on(7, 4)), first(0, 9, 1), first(3, 11, 22), observed(on(12, 25))]
    return closed + [first(0, 1, 15)] * (year >= 1998) + [observed(on(6, 19))] * (year >= 2022)

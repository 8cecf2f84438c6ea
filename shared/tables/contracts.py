"""What a symbol says about its instrument: a contract's size, and the currency that a pair is quoted in."""

import re

import numpy as np

from holdwater.shared.tables.meaning import Floats

# Dollars a point, as the exchange quotes the price: grains and livestock are in cents.
_POINT_VALUES = {
    "ES": 50,
    "MES": 5,
    "NQ": 20,
    "MNQ": 2,
    "YM": 5,
    "MYM": 0.5,
    "RTY": 50,
    "M2K": 5,
    "EMD": 100,
    "NKD": 5,
    "CL": 1000,
    "MCL": 100,
    "QM": 500,
    "NG": 10_000,
    "QG": 2500,
    "MNG": 1000,
    "RB": 42_000,
    "HO": 42_000,
    "GC": 100,
    "MGC": 10,
    "SI": 5000,
    "SIL": 1000,
    "HG": 25_000,
    "MHG": 2500,
    "PL": 50,
    "PA": 100,
    "ZB": 1000,
    "UB": 1000,
    "ZN": 1000,
    "TN": 1000,
    "ZF": 1000,
    "ZT": 2000,
    "VX": 1000,
    "MBT": 0.1,
    "MET": 0.1,
    "ZC": 50,
    "ZS": 50,
    "ZW": 50,
    "KE": 50,
    "ZL": 600,
    "ZM": 100,
    "LE": 400,
    "HE": 400,
    "GF": 500,
    "6E": 125_000,
    "6B": 62_500,
    "6J": 12_500_000,
    "6A": 100_000,
    "6C": 100_000,
    "6S": 125_000,
    "6N": 100_000,
    "M6E": 12_500,
    "M6A": 10_000,
    "M6B": 6250,
}
_MONTH = "[FGHJKMNQUVXZ]"
# MES 03-24, MES MAR24 and /MESH4 can only be futures. MESH4 has the form of some shares' symbols too.
_SURELY_A_FUTURE = re.compile(rf"(\w{{1,5}}) (?:\d\d-|[A-Z]{{3}} ?)\d\d|/(\w{{1,4}}){_MONTH}\d\d?(?::\w+)?")
_PERHAPS_A_FUTURE = re.compile(rf"(?:\w+:)?(\w{{2,3}}?)(?:\d\d)?{_MONTH}(?:\d\d?|20\d\d)(?:\.\w+)?")
_US_OPTION = re.compile(
    r"(?:O:|[-.])?[A-Z.]{1,6}\d? *\d{6}[CP][\d.]+(?:\.[A-Z]+)?"
    r"|\S+ (?:\d\d?/\d\d?/\d{2,4}|\d\d[A-Z]{3}\d\d|\d{4}-\d\d-\d\d) \$?[\d.]+ ?(?:C|P|CALL|PUT)"
)

DOLLARS = ("USD", "USDT", "USDC", "BUSD", "FDUSD", "TUSD", "USD1", "USDP", "RLUSD", "DAI")
_FIAT = (
    "USD|EUR|GBP|JPY|CHF|CAD|AUD|NZD|CNH|CNY|HKD|SGD|SEK|NOK|PLN|CZK|RON|UAH|RUB|TRY|BRL|MXN|ARS|COP|ZAR|IDR|INR|KRW"
)
_QUOTES = "|".join([*DOLLARS, _FIAT, "BTC|ETH|BNB"])
_PAIR = re.compile(rf"(?:(\w+)[/_-]|(\w{{2,}}?(?=USD[TC])|\w{{3,}}?))({_QUOTES})(?:[-:.=].*)?")


def contract_size(symbol: str) -> float | None:
    """Money per point of one contract. NaN for a future of unknown size, and None for any other symbol."""
    if _US_OPTION.fullmatch(symbol):
        return 100.0
    return future_size(symbol)


def future_size(symbol: str) -> float | None:
    if found := _SURELY_A_FUTURE.fullmatch(symbol):
        return _POINT_VALUES.get(found[1] or found[2], np.nan)
    found = _PERHAPS_A_FUTURE.fullmatch(symbol)
    return _POINT_VALUES.get(found[1]) if found else None


def pair_of(symbol: str) -> tuple[str, str] | None:
    """The asset that is bought and the one that it is paid in, as in ETH/BTC, EURUSD or SOLUSDT-PERP."""
    found = _PAIR.fullmatch(symbol)
    return (found[1] or found[2], found[3]) if found else None


def is_money(unit: str) -> bool:
    return unit in DOLLARS or re.fullmatch(_FIAT, unit) is not None


def usual_size(ratios: Floats, digits: int = 2) -> Floats:
    """The nearest figure that a contract's size could be: so many digits, or an eighth such as 12.5 or 62,500."""
    with np.errstate(all="ignore"):
        exponent = np.floor(np.log10(ratios))
        lead = ratios / 10**exponent
        nearest = np.round(lead, digits - 1)
        for eighth in (1.25, 3.75, 6.25) if digits > 1 else ():
            nearest = np.where(np.abs(lead - eighth) < np.abs(lead - nearest), eighth, nearest)
        sizes: Floats = np.round(nearest * 10**exponent, 12)
    return np.where(np.isfinite(sizes) & (sizes > 0), sizes, 1.0)

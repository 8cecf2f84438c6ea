"""The fields that every kind of trade table has: ticker, side, size, price and fees."""

import re

import numpy as np
from numpy.typing import NDArray

from holdwater.shared.tables.meaning import Floats
from holdwater.shared.tables.names import bare, key
from holdwater.shared.tables.table import Likely, Table

TICKER: Likely = [
    ("ticker", "symbol"),
    ("pair", "instrument", "asset", "contract", "security", "stock", "sym", "coin", "product", "代码", "证券代码"),
    ("market", "code", "name", "column"),
]
QUANTITY: Likely = [
    ("filled qty", "filled quantity", "executed qty", "fill qty", "filled", "executed"),
    ("quantity", "qty"),
    ("shares", "size", "units", "contracts", "lots", "数量", "成交数量"),
    ("volume", "amount", "position size"),
]
MULTIPLIER: Likely = ["multiplier", "contract size", "point value"]

_FEE_NAMES = re.compile(
    r"(entry|exit|trade|trading|transaction|ib|broker|exchange)?(fees?|comm(issions?)?|tax(es)?)"
    r"(usdt?|eur|paid|amount|pct)?|commfee|手续费"
)
_TOTAL_FEE_NAMES = ("totalfees", "totalfee", "totalcommission", "feescomm")
_COST_NAMES = ("transactioncost", "transactioncosts", "tradingcost", "tradingcosts", "costs")
_BUYS = r"buy\w*|b|bot|bought|bto|btc|cover(ed)?|purchase|kauf|achat|compra|买入?|買い?|1|10"
_SELLS = r"sell\w*|s|sld|sold|sto|stc|ss|short(sell|sale)|sale|verkauf|vente|venta|venda|卖出?|売り?"
_LONG_OR_SHORT = re.compile(r"(open|entry|enter|go|close|exit|cover)?(long|short|l)(open|entry|close|exit|cover)?")
CLOSING = ("close", "exit", "cover", "out")


def side_of(text: str | None) -> int:
    """1 for a purchase or a long, -1 for a sale or a short, 0 for anything else."""
    word = key(text or "")
    if (text or "").strip() in ("-1", "-1.0"):
        return -1
    if found := _LONG_OR_SHORT.fullmatch(word):
        return (-1 if found[2] == "short" else 1) * (-1 if (found[1] or found[3]) in CLOSING else 1)
    if word == "10" and "." not in (text or ""):
        return 0
    return 1 if re.fullmatch(_BUYS, word) else -1 if re.fullmatch(_SELLS, word) else 0


def sides(table: Table, column: str) -> NDArray[np.int64]:
    texts = table.texts(column)
    known = {text: side_of(text) for text in set(texts)}
    return np.array([known[text] for text in texts], dtype=np.int64)


def side_column(table: Table, names: tuple[str, ...]) -> str | None:
    """The first of these columns that really holds sides: "type" may as well hold order types."""
    present = [column for name in names if (column := table.find(name))]
    holding = (column for column in present if np.count_nonzero(sides(table, column)) * 2 > len(table))
    return next(holding, table.find("side"))


def signed_quantities(table: Table, quantity: str, side: str | None) -> Floats:
    amounts = table.numbers(quantity)
    if side is None:
        return amounts
    signs = sides(table, side)
    if not signs.all():
        raise table.error(int((signs == 0).argmax()), side, "is not a side", "Write buy or sell.")
    if (clash := (amounts < 0) & (signs > 0)).any():
        raise table.error(int(clash.argmax()), quantity, "is negative on a purchase", "Give quantities unsigned.")
    return np.abs(amounts) * signs


def prices_in(table: Table, column: str, *, zero: bool = False, missing: bool = False) -> Floats:
    prices = table.numbers(column, missing=missing)
    if (bad := prices < 0 if zero else prices <= 0).any():
        raise table.error(int(bad.argmax()), column, "is not a positive price", "Give the price per unit.")
    return prices


def tickers_in(table: Table, column: str | None) -> list[str]:
    if column is None:
        return [""] * len(table)
    texts = table.texts(column)
    if None in texts and any(texts):
        raise table.error(texts.index(None), column, "has no value", "Name the ticker on every row.")
    return [(text or "").upper() for text in texts]


def fee_columns(table: Table) -> list[str]:
    """A total if there is one, or else every kind of fee."""
    totals = [name for name in table.columns if bare(name) in _TOTAL_FEE_NAMES]
    fees = [name for name in table.columns if _FEE_NAMES.fullmatch(bare(name))]
    return totals[:1] or fees or [name for name in table.columns if bare(name) in _COST_NAMES][:1]


def fees_in(table: Table, columns: list[str], notional: Floats) -> Floats:
    """As costs. Brokers write them with either sign, and a cell in percent is a share of the value traded."""
    total = np.zeros(len(table))
    for column in columns:
        numbers = table.marked_numbers(column, missing=True)
        fees = np.nan_to_num(numbers.values)
        if numbers.units or "%" in column:
            fees *= np.abs(notional) / (1 if numbers.units else 100)
        total += -fees if fees.sum() < 0 else fees
    return total

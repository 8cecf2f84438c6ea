"""The fields that every kind of trade table has: ticker, side, size, price and fees."""

import re

import numpy as np
import polars as pl
from numpy.typing import NDArray

from holdwater.shared.tables.contracts import contract_size
from holdwater.shared.tables.meaning import Floats
from holdwater.shared.tables.names import bare, key, listed
from holdwater.shared.tables.table import Likely, Table

TICKER: Likely = [
    ("ticker", "symbol"),
    (
        "pair",
        "instrument",
        "instrument id",
        "asset",
        "contract",
        "security",
        "stock",
        "sym",
        "coin",
        "product",
        "代码",
        "证券代码",
    ),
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
    r"(entry|exit|open(ing)?|clos(e|ing)|buy|sell|trade|trading|transaction|ib|broker|exchange|clearing|ip|nfa|sec|reg"
    r"|regulatory|misc|other|stamp)?(fees?|comm(issions?)?|tax(es)?)(usdt?|eur|paid|amount|pct|cost)?"
    r"|commfee|stampduty|手续费|佣金|印花税|过户费"
)
_TOTAL_FEE_NAMES = ("totalfees", "totalfee", "totalcommission", "feescomm", "commissionsfees", "feesandcommissions")
_COST_NAMES = ("transactioncost", "transactioncosts", "tradingcost", "tradingcosts", "costs")
_BUYS = r"buy\w*|reinvestshares|b|bot|bought|bto|btc|cover(ed)?|purchase|kauf|achat|compra|1|10"
_BUYS += "|(证券)?买入?(开仓|平仓)?|开多|平空|買い?"
_SELLS = r"sell\w*|s|sld|sold|sto|stc|ss|short(sell|sale)|sale|verkauf|vente|venta|venda"
_SELLS += "|(证券)?卖出?(开仓|平仓)?|开空|平多|売り?"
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
    return table.mapped(column, side_of)


def side_column(table: Table, names: tuple[str, ...], price: str) -> str | None:
    """The first of these columns that really holds sides on the rows with a price: "type" may hold order types."""
    present = [column for name in names if (column := table.find(name))]
    if present and sides(table, present[0]).all():
        return present[0]
    priced = ~table.blank(price)
    holding = (column for column in present if np.count_nonzero(sides(table, column)[priced]) * 2 > priced.sum())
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
    names = table.mapped(column, str.upper, object)
    if (blank := names == "").any() and not blank.all():
        raise table.error(int(blank.argmax()), column, "has no value", "Name the ticker on every row.")
    tickers: list[str] = names.tolist()
    return tickers


def codes_of(tickers: list[str]) -> tuple[list[str], NDArray[np.intp]]:
    """The distinct tickers, and each row's place among them."""
    column = pl.Series(tickers, dtype=pl.String)
    names = column.unique(maintain_order=True)
    return names.to_list(), column.cast(pl.Enum(names)).to_physical().to_numpy().astype(np.intp)


def sizes_by_symbol(table: Table, tickers: list[str], quantities: Floats, futures: bool = False) -> Floats:
    """Each row's multiplier, where only the symbol can tell. With `futures`, every symbol is one."""
    names, codes = codes_of(tickers)
    # Contracts come whole: a fraction counts units of the underlying.
    fractions = np.bincount(codes, quantities != np.round(quantities))
    sizes = {name: None if part else contract_size(name) for name, part in zip(names, fractions, strict=True)}
    if unknown := [name for name, size in sizes.items() if (futures if size is None else np.isnan(size))]:
        cause = f"the log does not say what a point of {listed(unknown, 4)} is worth"
        raise table.source.error(cause, "Add a multiplier column, with the money that one contract makes on a point.")
    for size in dict.fromkeys(filter(None, sizes.values())):
        alike = [name for name in names if sizes[name] == size]
        table.notes.append(f"By its symbol, a contract of {listed(alike, 3)} is worth {size:g} a point.")
    return np.array([size or 1.0 for size in sizes.values()])[codes]


def fee_columns(table: Table) -> list[str]:
    """A total if there is one, or else every kind of fee."""
    totals = [name for name in table.columns if bare(name) in _TOTAL_FEE_NAMES]
    fees = [name for name in table.columns if _FEE_NAMES.fullmatch(bare(name)) and not name.startswith("fees.")]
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

"""Currencies among fills: one for the whole log, and fees that were paid in another."""

import re
from collections.abc import Callable
from functools import cache

import numpy as np
import polars as pl

from holdwater.shared.i18n import say
from holdwater.shared.tables import trade_fields as fields
from holdwater.shared.tables.contracts import DOLLARS, is_money, pair_of
from holdwater.shared.tables.meaning import Floats
from holdwater.shared.tables.names import key, listed
from holdwater.shared.tables.numbers import currency_marks, tidy
from holdwater.shared.tables.table import Table
from holdwater.shared.tables.trade_layout import Layout, named
from holdwater.shared.tables.trade_log import one_currency

Coins = Callable[[], pl.Series]

_UNIT = r"\d ?([A-Z][A-Z0-9]*[A-Z]\d?)$"
_FEE_CURRENCY = "fee coin|fee currency|fee asset|fee ccy|commission asset|commission currency"


def in_one_currency(table: Table, layout: Layout, ticker: str | None, converted: bool) -> tuple[Table, str | None]:
    """By a column that names it, or else by the pairs, unless a multiplier has `converted` their prices."""
    if ticker and (pattern := layout.inverse):
        inverse = table.mapped(ticker, lambda text: re.search(pattern, text.upper()) is not None)
        if inverse.any():
            cause = "is an inverse contract, whose profit is in the coin and is not read"
            raise table.error(int(inverse.argmax()), ticker, cause, "Give the account's daily value to audit_returns.")
    column = layout.find(table, "currency", [("currency", "ccy", "quote asset", "quote currency")])
    if column and not column.startswith("fee"):
        return one_currency(table, table.mapped(column, lambda text: text or "none", object).tolist())
    if not converted and (marks := _marked_currencies(table)) is not None:
        return one_currency(table, marks.to_list())
    if ticker is None or converted:
        return table, None
    quotes = table.mapped(ticker, lambda text: (pair_of(text.upper()) or ("", ""))[1], object)
    found = set(quotes)
    if layout.crypto:
        return one_currency(table, [each or "unknown" for each in quotes])
    # A symbol that is no pair is taken to be in the currency of the others.
    if len(found - {""}) > 1 and not found <= {"", *DOLLARS}:
        return one_currency(table, [each or "unknown" for each in quotes])
    return table, found.pop() or None if len(found) == 1 else None


def _is_plain(cells: pl.Series) -> bool:
    """Casting is far quicker than searching."""
    return cells.cast(pl.Float64, strict=False).null_count() == cells.null_count()


def _marked_currencies(table: Table) -> pl.Series | None:
    """Each row's currency, where the signs in a column of prices differ."""
    for name in table.columns:
        cells = table.frame[name]
        if "price" in key(name) and cells.dtype == pl.String and not _is_plain(cells):
            marks = currency_marks(cells)
            if marks.drop_nulls().n_unique() > 1:
                return marks.fill_null("none")
    return None


def without_units(table: Table, column: str, own: Coins | None = None) -> tuple[Table, pl.Series | None]:
    """Splits cells such as 0.18SOL. The row's `own` coin is tried first, since 1INCH begins with a digit."""
    cells = table.frame[column]
    if cells.dtype != pl.String or _is_plain(cells) or not cells.str.contains(r"[A-Z]{2}|\d[A-DF-JLN-Z]").any():
        return table, None
    cells = tidy(cells)
    units = cells.str.extract(_UNIT)
    if own is not None:
        in_own = pl.select(pl.lit(cells).str.ends_with(pl.lit(coins := own()))).to_series()
        units = coins.zip_with((in_own & (coins != "")).fill_null(False), units)
    units = units.fill_null("")
    return table.with_columns(**{column: cells.str.strip_suffix(units).str.strip_chars()}), units


def coins_of(tickers: list[str], currency: str | None) -> Coins:
    """What each row buys or sells, worked out only if a cell names a unit."""

    def coin(name: str) -> str:
        if currency and name.endswith(currency) and name != currency:
            return name.removesuffix(currency).rstrip("/_-")
        return (pair_of(name) or (name,))[0]

    @cache
    def coins() -> pl.Series:
        names, codes = fields.codes_of(tickers)
        return pl.Series(list(map(coin, names)), dtype=pl.String).gather(codes)

    return coins


def fees_in_money(
    table: Table, columns: list[str], coins: Coins, currency: str | None, price: Floats, value: Floats
) -> Floats:
    """A fee in the coin that was traded is valued at the fill's price. One in a third currency has no price here."""
    total, unvalued = np.zeros(len(table)), set()
    for column in columns:
        plain, units = without_units(table, column, coins)
        if units is None and (stated := named(table, _FEE_CURRENCY)):
            units = pl.Series(table.mapped(stated, str.upper))
        fees = fields.fees_in(plain, [column], value)
        if units is not None:
            paid = set(units.filter((fees != 0) & (units != coins()).to_numpy()).unique()) - {""}
            money = currency or next((unit for unit in units.mode().sort() if is_money(unit)), None)
            money = money or min(filter(is_money, paid), default="")
            foreign = paid - (set(DOLLARS) if money in DOLLARS else {money.upper()})
            in_coin = ((units == coins()) & (units != "")).to_numpy()
            fees = np.where(in_coin, fees * price, np.where(units.is_in(list(foreign)).to_numpy(), 0, fees))
            unvalued |= foreign
        total += fees
    if unvalued:
        table.omissions.append(
            say("Fees paid in {unvalued} have no price here, and are not deducted.", unvalued=listed(sorted(unvalued)))
        )
    return total

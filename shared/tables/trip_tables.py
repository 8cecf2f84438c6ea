"""A table with one round trip a row, as backtesting.py, vectorbt and freqtrade write them."""

from dataclasses import dataclass, replace
from itertools import product
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from holdwater.shared.i18n import say
from holdwater.shared.tables import trade_fields as fields
from holdwater.shared.tables import trip_profits as profits
from holdwater.shared.tables.contracts import DOLLARS, pair_of
from holdwater.shared.tables.fill_amounts import Priced, held_to_amounts
from holdwater.shared.tables.fill_currencies import coins_of, fees_in_money, in_one_currency, without_units
from holdwater.shared.tables.meaning import Floats
from holdwater.shared.tables.names import key
from holdwater.shared.tables.table import Likely, Table
from holdwater.shared.tables.times import Times
from holdwater.shared.tables.trade_layout import PLAIN, Layout, named
from holdwater.shared.tables.trade_log import TradeLog, fill_rows, one_currency, trade_log
from holdwater.shared.text import quote

_PNL: Likely = [
    ("net pnl", "net p&l", "pnl net", "net profit", "profit abs", "pnlcomm"),
    ("pnl", "p&l", "profit", "profit loss", "realized pnl", "realised pnl", "realized p&l", "closed pnl", "gross pnl"),
]
_SIDES = ("side", "direction", "type", "position", "trade type", "market pos", "long/short")
_ENTRY, _EXIT, _BUY, _SELL = ("entry", "open"), ("exit", "close"), ("buy", "bought"), ("sell", "sold")
_ENTRY_VALUES = "entry value|entry notional|notional|notional value|contract value|position value|cost basis"


@dataclass(frozen=True)
class Leg:
    """One end of each round trip."""

    table: Table
    times: Times
    price: Floats
    fee: Floats | float = 0.0


def holds_round_trips(table: Table) -> bool:
    """Open and close prices alone may just describe the day of a fill."""
    priced = _price_column(table, _ENTRY) and _price_column(table, _EXIT)
    timed = priced and (table.pick_optional(None, _time_names(_EXIT)) or table.find("exit price"))
    return bool(timed or _pairs_of(table))


def round_trips_from(table: Table, layout: Layout = PLAIN, fees: Floats | None = None, **facts: Any) -> TradeLog:
    """With `fees`, the caller knows the platform: they are each trip's, and its stated profit is net."""
    table = layout.applied(table)
    if fees is None:
        table, currency = _in_one_currency(table, layout)
        facts = {"currency": currency, "all_week": layout.crypto} | facts
    columns = _columns(table, layout)
    entry, exit, quantity = _legs(table, layout, columns)
    closed = ~np.isnat(exit.times.local) & ~_marked_open(table)
    if (unpriced := closed & np.isnan(exit.price)).any():
        raise table.error(int(unpriced.argmax()), columns["exit price"], "has no value", "Fill it in.")

    tickers = fields.tickers_in(table, columns.get("ticker"))
    multiplier = _stated_size(table, tickers, quantity, entry.price)
    units = quantity * (1.0 if multiplier is None else multiplier)
    gross = np.where(closed, units * (exit.price - entry.price), np.nan)
    orders = profits.running_orders(exit.times.utc)
    if fees is None:
        if names := fields.fee_columns(table):
            columns["fee"] = " + ".join(names)
        coins = coins_of(tickers, facts["currency"])
        fees = fees_in_money(table, names, coins, facts["currency"], entry.price, units * entry.price)
        pnl = _stated_profit(table, columns, profits.Trips(tickers, units, entry.price, gross, fees, orders))
        if fees.any() and profits.is_before_fees(pnl, fees, gross, tickers):
            pnl = pnl - fees
            table.notes.append("The stated profit is before fees, so they were deducted.")
    else:
        pnl = table.numbers(columns["pnl"], missing=True) if "pnl" in columns else np.full(len(table), np.nan)
    if not ("side" in columns or (quantity < 0).any()):
        quantity = profits.sides_from_profit(table, quantity, gross, pnl + fees)
    if multiplier is None and "pnl" not in columns:
        multiplier = fields.sizes_by_symbol(table, tickers, quantity, layout.futures)
        gross = gross * multiplier

    net = np.where(closed, np.where(np.isnan(pnl), gross - fees, pnl), np.nan)
    # A running column is in the units of the profit column, and says nothing if those are not money.
    in_money = "pnl" in columns or not layout.find(table, "pnl", _PNL)
    totals = (
        list(profits.stated_totals(table, columns.get("pnl"), [net, net + fees], tickers, orders)) if in_money else []
    )
    exit_fee = np.where(closed, fees / 2, 0)
    ends = replace(entry, fee=fees - exit_fee), replace(exit, fee=exit_fee)
    shared: dict[str, Any] = {"ticker": tickers, "multiplier": np.nan if multiplier is None else multiplier}
    fills = legs_as_fills(*ends, quantity, closed, pnl, **shared)
    if "entry" not in columns:
        fills = fills.with_columns(quoted=~pl.col("book").is_first_distinct())
        table.omissions.append(
            say("The log has no entry times, so what the trades lost while they were open is hidden.")
        )
    facts["totals"] = [*totals, *facts.get("totals", ())]
    return trade_log(replace(table, format=_platform(table)), fills, "round trips", columns, **facts)


def _pairs_of(table: Table) -> dict[str, str] | None:
    """The columns of a table that pairs a purchase with a sale, whichever came first."""
    if not (bought := _price_column(table, _BUY)) or not (sold := _price_column(table, _SELL)):
        return None
    first, second = (table.pick_optional(None, _time_names(ends)) for ends in (_BUY, _SELL))
    return {"entry": first, "exit": second, "entry price": bought, "exit price": sold} if first and second else None


def _columns(table: Table, layout: Layout) -> dict[str, str]:
    used: dict[str, str | None] = {}
    if not _price_column(table, _ENTRY) and (pairs := _pairs_of(table)):
        used |= pairs
    else:
        for role, ends in (("entry", _ENTRY), ("exit", _EXIT)):
            used[role] = None if layout.columns.get(role) == "" else layout.pick(table, role, _time_names(ends))
            used[f"{role} price"] = layout.pick(table, f"{role} price", _price_names(ends))
        sided = "side" in layout.columns
        used["side"] = (
            layout.find(table, "side") if sided else fields.side_column(table, _SIDES, str(used["entry price"]))
        )
    used["quantity"] = layout.pick(table, "quantity", fields.QUANTITY)
    used |= {"ticker": layout.find(table, "ticker", fields.TICKER), "pnl": layout.find(table, "pnl", _PNL)}
    return {role: name for role, name in used.items() if name}


def _legs(table: Table, layout: Layout, columns: dict[str, str]) -> tuple[Leg, Leg, Floats]:
    """Each trip's two ends, and its quantity, which is negative for a short."""
    first, second = _both_times(table, columns.get("entry", columns["exit"]), columns["exit"])
    entry = Leg(table, first, fields.prices_in(table, columns["entry price"]))
    exit = Leg(table, second, fields.prices_in(table, columns["exit price"], zero=True, missing=True))
    plain = without_units(table, columns["quantity"])[0]
    quantity = fields.signed_quantities(plain, columns["quantity"], columns.get("side"))
    if "side" not in columns and (short := table.find("is_short")):
        quantity = np.where(table.booleans(short, missing=True), -np.abs(quantity), quantity)
    if (closing := layout.find(table, "closing side")) and (sides := fields.sides(table, closing)).all():
        quantity, columns["side"] = np.copysign(quantity, -sides), closing
    if columns["entry price"] == _price_column(table, _BUY) and (sold_first := second.utc < first.utc).any():

        def end(long: Leg, short: Leg) -> Leg:
            local, utc = (
                np.where(sold_first, getattr(short.times, n), getattr(long.times, n)) for n in ("local", "utc")
            )
            return Leg(table, replace(long.times, local=local, utc=utc), np.where(sold_first, short.price, long.price))

        return end(entry, exit), end(exit, entry), np.where(sold_first, -np.abs(quantity), quantity)
    return entry, exit, quantity


def _in_one_currency(table: Table, layout: Layout) -> tuple[Table, str | None]:
    """A stated profit is in the account's currency, unless its cells name others or it is plainly in each pair's."""
    columns = _columns(table, layout)
    ticker, converted = columns.get("ticker"), table.pick_optional(None, fields.MULTIPLIER) is not None
    if "pnl" in columns:
        units = without_units(table, columns["pnl"])[1]
        if units is not None and (found := set(units.unique()) - {""}) and not (len(found) > 1 and found <= {*DOLLARS}):
            return one_currency(table, units.replace("", min(found)).to_list())
        converted = not layout.crypto and not (ticker and _is_in_quote_currencies(table, columns))
    return in_one_currency(table, layout, ticker, converted)


def _is_in_quote_currencies(table: Table, columns: dict[str, str]) -> bool:
    quotes = table.mapped(columns["ticker"], lambda text: (pair_of(text.upper()) or ("", ""))[1], object)
    if len(found := set(quotes) - {""}) < 2:
        return False
    size, first, last, stated = (
        profits.money_in(table, columns[n]) for n in ("quantity", "entry price", "exit price", "pnl")
    )
    moves = np.abs(size * (last - first))
    return all(np.isclose(np.nansum(np.abs(stated[quotes == q])), np.nansum(moves[quotes == q]), 0.05) for q in found)


def _stated_size(table: Table, tickers: list[str], quantity: Floats, price: Floats) -> Floats | None:
    if column := table.pick_optional(None, fields.MULTIPLIER):
        return fields.prices_in(table, column)
    if (column := named(table, _ENTRY_VALUES)) and column in table.numeric_columns():
        entries = Priced(tickers, quantity, price, np.zeros(len(table)), None)
        found = held_to_amounts(
            replace(table, notes=[]), column, np.abs(profits.money_in(table, column)), entries, False
        )
        if found and found.multiplier is not None and (found.multiplier != 1).any():
            return found.multiplier
    return None


def _stated_profit(table: Table, columns: dict[str, str], trips: profits.Trips) -> Floats:
    """NaN, with the role taken out of `columns`, where no column holds profit in money."""
    running, gross, value = profits.running_column(table), trips.gross, trips.quantity * trips.price
    if "pnl" not in columns and running:
        totals, codes = profits.money_in(table, running), fields.codes_of(trips.tickers)[1]
        steps = profits.steps_of(totals, gross, codes, trips.orders)
        is_profit = not profits.is_balance(running) and not profits.is_a_rate(steps, gross, value)
        if is_profit and profits.misfit(steps, gross, codes) < 0.2:
            columns["pnl"] = running
            return steps
    elif column := columns.get("pnl"):
        stated = profits.money_in(table, column)
        if profits.is_a_rate(stated, gross, value):
            table.notes.append(f"{quote(column, 40)} holds rates of return, so profit comes from the prices.")
        elif (own := profits.own_profits(table, column, stated, trips)) is not None:
            return own
        del columns["pnl"]
    return np.full(len(table), np.nan)


def legs_as_fills(
    entry: Leg, exit: Leg, quantity: Floats, closed: NDArray[np.bool_], pnl: Floats, **shared: Any
) -> pl.DataFrame:
    """Two fills for each closed trip and one for each open trip, in a book of their own."""
    if (early := closed & (exit.times.utc < entry.times.utc)).any():
        cause = f"{exit.table.place(int(early.argmax()))}: the trade is closed before it is opened"
        raise exit.table.source.error(cause, "Check its dates, and whether day and month are swapped.")
    if not quantity.all():
        cause = f"{entry.table.place(int((quantity == 0).argmax()))}: the quantity is zero"
        raise entry.table.source.error(cause, "Remove that trade, or give its size.")
    book = np.arange(len(quantity))
    opens = fill_rows(entry.table, entry.times, quantity, entry.price, book=book, fee=entry.fee, **shared)
    closes = fill_rows(exit.table, exit.times, -quantity, exit.price, book=book, fee=exit.fee, pnl=pnl, **shared)
    # At one instant, earlier trips close before later ones open.
    opened = np.append(entry.times.utc, entry.times.utc[closed]).view(np.int64)
    return pl.concat([opens, closes.filter(closed)])[np.lexsort((np.append(book, book[closed]), opened))]


def _time_names(ends: tuple[str, ...]) -> Likely:
    kinds = ("datetime", "date", "time", "timestamp", "index", "dt", "ts")
    return [tuple(name for end in ends for name in (f"{end} {kind}", f"{kind} {end}")) for kind in kinds]


def _price_names(ends: tuple[str, ...]) -> Likely:
    forms = ("{} price", "avg {} price", "price {}", "{} rate", "{} px")
    return [(form.format(end),) for end, form in product(ends, forms)]


def _price_column(table: Table, ends: tuple[str, ...]) -> str | None:
    return table.pick_optional(None, _price_names(ends))


def _both_times(table: Table, entry: str, exit: str) -> tuple[Times, Times]:
    """Both columns use one order of day and month, so either may settle it."""
    both = pl.concat([table.frame[entry].cast(pl.String), table.frame[exit].cast(pl.String)])
    if table.frame[entry].dtype == pl.String and entry not in table.clocks:
        stacked = replace(table, frame=pl.DataFrame({f"{entry} or {exit}": both}), rows=np.tile(table.rows, 2))
        order = stacked.times(stacked.columns[0], missing=True).order
        table = replace(table, date_order=order)
    return table.times(entry), table.times(exit, missing=True)


def _marked_open(table: Table) -> NDArray[np.bool_]:
    if column := table.find("is_open"):
        return table.booleans(column, missing=True)
    if column := table.find("status"):
        return table.mapped(column, lambda text: key(text) == "open")
    return np.zeros(len(table), dtype=bool)


def _platform(table: Table) -> str:
    keys = set(map(key, table.columns))
    if {"entrybar", "exitbar", "returnpct"} <= keys:
        return "backtesting.py trades"
    return "vectorbt trades" if {"avgentryprice", "entryfees"} <= keys else table.format

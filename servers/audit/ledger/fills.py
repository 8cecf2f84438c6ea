"""What live fills cost against the prices that the backtest expected."""

from typing import Any

import numpy as np

from holdwater.shared.errors import InputError
from holdwater.shared.session.events import Slippage
from holdwater.shared.tables import Reading, read_table
from holdwater.shared.tables.fill_events import only_filled

ARGUMENT = "live_fills"
SIDES = {
    "buy": 1,
    "b": 1,
    "bot": 1,
    "long": 1,
    "cover": 1,
    "1": 1,
    "sell": -1,
    "s": -1,
    "sld": -1,
    "short": -1,
    "-1": -1,
}
COLUMNS = {
    "side": ["side", "action", "direction"],
    "price": ["price", "fill_price", "executed_price", "avg_price"],
    "expected_price": ["expected_price", "expected", "reference_price", "signal_price", "arrival_price"],
}
OPTIONAL_COLUMNS = {"quantity": ["quantity", "qty", "size", "shares"], "fee": ["fee", "fees", "commission"]}


def measure_slippage(data: Any) -> tuple[Slippage, Reading]:
    """Weighted by the value traded, or equally without quantities. Positive is a cost."""
    table = read_table(data, ARGUMENT, role="context")
    columns = {role: table.pick(None, names, ARGUMENT) for role, names in COLUMNS.items()}
    for role, names in OPTIONAL_COLUMNS.items():
        if found := table.pick_optional(None, names, ARGUMENT):
            columns[role] = found
    table = only_filled(table, columns.get("quantity"))
    if not len(table):
        raise InputError(ARGUMENT, "it holds no fills", "Give one row per fill.")
    if "fee" in columns and "quantity" not in columns:
        raise InputError(ARGUMENT, "fees cannot be related to the value traded", "Add a quantity column.")

    signs = np.array([SIDES.get((side or "").strip().casefold(), 0) for side in table.texts(columns["side"])])
    paid, expected = table.numbers(columns["price"]), table.numbers(columns["expected_price"])
    quantity = np.abs(table.numbers(columns["quantity"])) if "quantity" in columns else None
    faults = [("side", signs == 0, "is neither buy nor sell"), ("price", paid <= 0, "is not positive")]
    faults.append(("expected_price", expected <= 0, "is not positive"))
    if quantity is not None:
        faults.append(("quantity", quantity == 0, "is zero"))
    for role, bad, cause in faults:
        if bad.any():
            raise table.error(int(bad.argmax()), columns[role], cause, "Correct or remove the row.")

    traded = np.ones(len(table)) if quantity is None else quantity * expected
    slippage = float(np.average(signs * (paid / expected - 1), weights=traded))
    fees = float(np.abs(table.numbers(columns["fee"])).sum() / traded.sum()) * 1e4 if "fee" in columns else None
    measured = Slippage(fills=len(table), slippage_bps=slippage * 1e4, fees_bps=fees)
    return measured, table.reading(columns=columns, used=len(table))

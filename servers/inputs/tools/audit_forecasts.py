import re
from functools import cache

import numpy as np

from holdwater.servers.inputs.forecasts.audit import audit_forecasts
from holdwater.servers.inputs.forecasts.claims import find_columns, read_claims
from holdwater.servers.inputs.forecasts.history import History
from holdwater.servers.inputs.forecasts.models import ForecastArgs, ForecastResult
from holdwater.servers.inputs.market.rows import origin_of
from holdwater.shared import tables
from holdwater.shared.errors import InputError
from holdwater.shared.schemas.evidence import Evidence, fingerprint
from holdwater.shared.toolkit.tool import Call, Outcome, Tool

DESCRIPTION = (
    "Tests whether forecasts come true more often than chance, and checks the chance itself by role, horizon and "
    "state: survives, no_edge or inconclusive. Send every claim, failed ones too. Columns: rule, date, role, horizon "
    "(bars), and outcome and chance; or, with prices, ticker and one of: move (role up/down), level (role "
    "support/resistance, or up/down for a target), band_start and band_end (role high/low). A claim that chance "
    "passes over half the time is no evidence. A pass is not profit."
)


def run(args: ForecastArgs, call: Call) -> Outcome[ForecastResult]:
    table = tables.read_table(args.claims, "claims", date_order=args.date_order)
    prices = None if args.prices is None else tables.read_prices(args.prices, "prices", date_order=args.date_order)
    columns = find_columns(table, args.rule_field, priced=prices is not None)
    if prices and len(prices.bars) > 1 and "ticker" not in columns:
        raise InputError("claims", "prices has several tickers, and the claims name none", "Add a ticker column.")
    names = re.findall(r"[^\s,\[\]\"][^,\[\]\"]*", args.by) if isinstance(args.by, str) else args.by
    by = [table.pick(name.strip(), (), "by") for name in names if name.strip() not in ("role", "horizon", "state")]
    claims = read_claims(table, columns, by, priced=prices is not None)

    @cache
    def history_of(ticker: str) -> History | None:
        bars = prices and (prices.get(ticker) if ticker or len(prices.bars) > 1 else next(iter(prices.bars.values())))
        return History(bars.times.astype(np.int64), bars.close, bars.high, bars.low) if bars else None

    result = audit_forecasts(claims, history_of, by, table.reading(columns), table.place)
    result.prices_reading = prices.reading if prices else None
    result.caveats[-1:-1] = prices.reading.warnings() if prices else []
    evidence = Evidence(
        check="forecasts",
        verdict=result.verdict,
        status=result.status,
        reason=result.summary,
        basis=fingerprint(sorted(claim.identity for claim in claims)),
        about=[f"claims in {origin_of(table)}"],
    )
    return Outcome(result, evidence)


TOOL = Tool(
    name="audit_forecasts",
    title="Test forecasts against chance",
    description=DESCRIPTION,
    args=ForecastArgs,
    result=ForecastResult,
    run=run,
    check="forecasts",
    positional=("claims", "prices"),
)

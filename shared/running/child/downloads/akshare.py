"""akshare, at its functions: some of them decode their pages with JavaScript, or fetch them with curl."""

from __future__ import annotations

import datetime
import functools
from collections.abc import Callable
from typing import Any, NamedTuple

from . import china, markets
from .bars import Interval
from .china import DASHED, MINUTE
from .feed import Feed, Series
from .markets import Asset
from .patching import Patch, arguments, wrap

NAMES = {
    "日期": "date", "时间": "date", "股票代码": "symbol", "开盘": "open", "收盘": "close", "最高": "high",
    "最低": "low", "成交量": "volume", "成交额": "amount", "振幅": "amplitude", "涨跌幅": "pct_chg", "涨跌额": "change",
    "换手率": "turnover_pct", "均价": "average", "outstanding_share": "outstanding",
}  # fmt: skip
EASTMONEY = "开盘 收盘 最高 最低 成交量 成交额 振幅 涨跌幅 涨跌额 换手率"
MINUTES = "时间 开盘 收盘 最高 最低 涨跌幅 涨跌额 成交量 成交额 振幅 换手率"
ONE_MINUTE = "时间 开盘 收盘 最高 最低 成交量 成交额 均价"
SINA = "date open high low close volume"
PERIODS = {"daily": "1d", "weekly": "1wk", "monthly": "1mo"}


class Table(NamedTuple):
    titles: str
    spelling: str = ""
    asset: Callable[[str], Asset] = china.asset


_index = functools.partial(china.asset, is_index=True)
FUNCTIONS = {
    "stock_zh_a_hist": Table(f"日期 股票代码 {EASTMONEY}"),
    "fund_etf_hist_em": Table(f"日期 {EASTMONEY}", DASHED),
    "fund_lof_hist_em": Table(f"日期 {EASTMONEY}", DASHED),
    "index_zh_a_hist": Table(f"日期 {EASTMONEY}", DASHED, _index),
    "stock_hk_hist": Table(f"日期 {EASTMONEY}", "", lambda symbol: markets.listed(f"{symbol}.HK")),
    "stock_us_hist": Table(f"日期 {EASTMONEY}", DASHED, lambda symbol: markets.listed(symbol.rpartition(".")[2])),
    "stock_zh_a_hist_min_em": Table(MINUTES, MINUTE),
    "fund_etf_hist_min_em": Table(MINUTES, MINUTE),
    "stock_zh_index_daily_em": Table("date open close high low volume amount", DASHED, _index),
    "stock_zh_a_hist_tx": Table("date open close high low volume turnover amount"),
    "stock_zh_a_daily": Table(f"{SINA} amount outstanding_share turnover"),
    "stock_zh_index_daily": Table(SINA, "", _index),
    "fund_etf_hist_sina": Table(SINA),
}


class Akshare:
    def __init__(self, feed: Feed) -> None:
        self.feed = feed

    def patches(self) -> list[tuple[str, Patch]]:
        stand_ins = {**dict.fromkeys(FUNCTIONS, self._prices), "tool_trade_date_hist_sina": self._calendar}
        return [("akshare", functools.partial(wrap, path=name, around=stand_ins[name])) for name in stand_ins]

    def _prices(self, original: Any, *args: Any, **options: Any) -> Any:
        import pandas as pd

        given, table = arguments(original, *args, **options), FUNCTIONS[original.__name__]
        real = functools.partial(original, *args, **options)
        symbol, period, adjust = given["symbol"], given.get("period", "daily"), given.get("adjust", "")
        if adjust.endswith("factor"):
            return real()
        interval = Interval.parse(f"{period}m" if period.isdigit() else PERIODS[period])
        series = Series(symbol, interval, "akshare", table.asset(symbol), f"{original.__name__}_{adjust}".rstrip("_"))
        layout = {title: NAMES.get(title, title) for title in (ONE_MINUTE if period == "1" else table.titles).split()}
        dates = given.get("start_date"), given.get("end_date")
        frame = china.download(self.feed, series, dates, layout, table.spelling, real)
        return frame if len(frame) or self.feed.live else pd.DataFrame()

    def _calendar(self, original: Any) -> Any:
        import pandas as pd

        if self.feed.live:
            return original()
        self.feed.invented.add("akshare's trading calendar")
        year = datetime.date.fromtimestamp(self.feed.now).year
        return pd.DataFrame({"trade_date": china.trading_days("1990-12-19", f"{year}-12-31").date})

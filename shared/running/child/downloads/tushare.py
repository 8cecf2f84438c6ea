"""tushare. Every call of its Pro API is `DataApi.query`, and `pro_bar` shapes the answers. No token is read or kept."""

from __future__ import annotations

import datetime
import functools
from typing import Any

from . import china
from .bars import DAILY, Bars, Interval, stamps_of
from .china import DASHED, PLAIN
from .feed import Feed, Series
from .patching import Patch, arguments, wrap

NAMES = {"ts_code": "symbol", "code": "symbol", "trade_date": "date", "vol": "volume", "amount": "amount_in_thousands"}
SHARES = "ts_code trade_date open high low close pre_close change pct_chg vol amount"
INDICES = "ts_code trade_date close open high low pre_close change pct_chg vol amount"
PRICES = {
    "daily": ("1d", SHARES), "weekly": ("1wk", INDICES), "monthly": ("1mo", INDICES),
    "index_daily": ("1d", INDICES), "index_weekly": ("1wk", INDICES), "index_monthly": ("1mo", INDICES),
    "fund_daily": ("1d", "ts_code trade_date pre_close open high low close change pct_chg vol amount"),
}  # fmt: skip
FACTORS = ("adj_factor", "fund_adj")
MOST_ROWS = 6000


class Tushare:
    def __init__(self, feed: Feed) -> None:
        self.feed = feed

    def patches(self) -> list[tuple[str, Patch]]:
        stand_ins = [
            ("util.upass", "get_token", self._token),
            ("util.upass", "set_token", self._token),
            ("pro.client", "DataApi.query", self._query),
            ("stock.trading", "get_k_data", self._k_data),
        ]
        return [
            (f"tushare.{module}", functools.partial(wrap, path=path, around=around))
            for module, path, around in stand_ins
        ]

    def _token(self, original: Any, *args: Any, **options: Any) -> Any:
        return original(*args, **options) if self.feed.live else "none"

    def _query(self, original: Any, api: Any, api_name: str, fields: Any = "", **asked: Any) -> Any:
        import pandas as pd

        codes = [code.strip() for code in (asked.get("ts_code") or "").split(",") if code.strip()]
        is_served = api_name in (*PRICES, *FACTORS) and codes
        wanted = [name.strip() for name in (fields.split(",") if isinstance(fields, str) else fields or [])]
        if self.feed.live and is_served and not set(wanted) <= {"", "adj_factor", *SHARES.split()}:
            self.feed.unread.add(f"tushare's {api_name}")
            is_served = False
        if self.feed.live and not is_served:
            return original(api, api_name, fields, **asked)
        dates = asked.get("trade_date") or asked.get("start_date"), asked.get("trade_date") or asked.get("end_date")
        if api_name == "trade_cal":
            frame = self._calendar(dates, asked)
        elif not is_served:
            self.feed.refuse(f"tushare's {api_name}" + " for the whole market" * (api_name in PRICES))
        else:
            real = functools.cache(lambda: original(api, api_name, "", **asked))  # All columns, to replay any of them.
            read = self._factors if api_name in FACTORS else self._prices
            frames = [read(api_name, code, dates, functools.partial(_rows_of, code, real)) for code in codes]
            if self.feed.live and not len(frames[0].columns):
                return frames[0]
            frame = pd.concat(frames).sort_values("trade_date", ascending=False, kind="stable")
        if not self.feed.live:
            frame = frame[int(asked.get("offset") or 0) :]
            frame = frame[: int(asked.get("limit") or (MOST_ROWS if is_served else len(frame)))]
        return frame[[name for name in frame if name in wanted or not any(wanted)]].reset_index(drop=True)

    def _prices(self, api_name: str, code: str, dates: tuple[Any, Any], real: Any) -> Any:
        interval, titles = PRICES[api_name]
        series = Series(code, Interval.parse(interval), "tushare", china.asset(code, api_name.startswith("index")))
        return china.download(self.feed, series, dates, _layout(titles), PLAIN, real)

    def _factors(self, _: str, code: str, dates: tuple[Any, Any], real: Any) -> Any:
        """Generated prices have no splits and no dividends."""
        import pandas as pd

        series = Series(code, DAILY, "tushare", china.asset(code), "factor")
        since, until = dates[0] or "19900101", dates[1] or str(datetime.date.fromtimestamp(self.feed.now))
        start, end = stamps_of([since])[0].item(), stamps_of([until])[0].item() + 1
        if self.feed.is_live(series):
            return self.feed.record(series, real(), _factor_bars, start, end)
        if series.name in self.feed.stored:
            bars = self.feed.serve(series, start, end)
            days, factors = bars.dates(), bars.columns["adj_factor"]
        else:
            self.feed.invented.add("tushare's adjustment factors")
            days, factors = china.trading_days(pd.Timestamp(since), pd.Timestamp(until)), 1.0
        return pd.DataFrame({"ts_code": code, "trade_date": days.strftime(PLAIN), "adj_factor": factors})

    def _calendar(self, dates: tuple[Any, Any], asked: dict[str, Any]) -> Any:
        import pandas as pd

        self.feed.invented.add("tushare's trading calendar")
        days = pd.date_range(
            dates[0] or "19901219", dates[1] or f"{datetime.date.fromtimestamp(self.feed.now).year}1231"
        )
        trading = china.trading_days(days[0] - pd.Timedelta(days=20), days[-1])
        columns = {"exchange": asked.get("exchange") or "SSE", "cal_date": days.strftime(PLAIN)}
        columns["is_open"] = days.isin(trading).astype("int64")
        frame = pd.DataFrame({**columns, "pretrade_date": trading[trading.searchsorted(days) - 1].strftime(PLAIN)})[
            ::-1
        ]
        return frame[frame["is_open"] == int(asked["is_open"])] if asked.get("is_open") not in (None, "") else frame

    def _k_data(self, original: Any, *args: Any, **options: Any) -> Any:
        given = arguments(original, *args, **options)
        code, kind = given["code"], str(given["ktype"]).upper()
        interval = Interval.parse({"D": "1d", "W": "1wk", "M": "1mo"}.get(kind, f"{kind}m"))
        series = Series(code, interval, "tushare", china.asset(code, given["index"]), f"k_data_{given['autype']}")
        layout, real = _layout("date open close high low volume code"), functools.partial(original, *args, **options)
        spelling = f"{DASHED} %H:%M" if interval.is_intraday else DASHED
        return china.download(self.feed, series, (given["start"], given["end"]), layout, spelling, real)


def _layout(titles: str) -> dict[str, str]:
    return {title: NAMES.get(title, title) for title in titles.split()}


def _rows_of(code: str, real: Any) -> Any:
    frame = real()
    return frame[frame["ts_code"] == code.upper()] if len(frame) else frame


def _factor_bars(frame: Any) -> Bars:
    return Bars(stamps_of(frame["trade_date"]), {"adj_factor": frame["adj_factor"]})

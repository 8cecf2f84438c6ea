"""Finds the strategy's returns among the pandas series that a script measured, compounded, saved or kept."""

from __future__ import annotations

import functools
import re
import sys
import warnings
from collections import deque
from collections.abc import Iterator
from typing import Any

from ..patching import Patch, each_wrapped

# How much each use says that a series is the result.
USES = {"std": 3, "cumprod": 2, "cumsum": 1, "pct_change": 1, "to_csv": 1}
READERS = ("read_csv", "read_parquet", "read_feather", "read_excel", "read_json", "read_pickle", "read_sql", "read_hdf")
STRATEGY = re.compile(r"(?i)strat|p_?n_?l|(?<![a-z])net|portfolio|profit|equity")
BENCHMARK = re.compile(r"(?i)bench|market|buy_?(and_?)?hold|(?<![a-z])(bh|bnh|mkt)(?![a-z])")
DATE = re.compile(r"(?i)date|time|日期|^day$|^ds$")
FEWEST_ROWS, MOST_KEPT, MOST_COLUMNS, MOST_CELLS = 20, 40, 40, 1_000_000


class Finder:
    def __init__(self) -> None:
        self._used: deque[tuple[int, Any]] = deque(maxlen=MOST_KEPT)
        self._loaded: list[Any] = []
        self._cells = 0

    def patches(self) -> list[tuple[str, Patch]]:
        found = each_wrapped({"pandas": READERS}, self._load)
        for name, weight in USES.items():
            owners = ("Series", "DataFrame") if name == "to_csv" else ("Series",)
            around = functools.partial(self._use, weight)
            found += each_wrapped({"pandas": [f"{owner}.{name}" for owner in owners]}, around)
        return found

    def _load(self, original: Any, *args: Any, **options: Any) -> Any:
        frame = original(*args, **options)
        if hasattr(frame, "columns") and self._cells < MOST_CELLS:
            self._loaded.append(frame.iloc[-MOST_CELLS // max(frame.shape[1], 1) :].copy())
            self._cells += self._loaded[-1].size
        return frame

    def _use(self, weight: int, original: Any, values: Any, *args: Any, **options: Any) -> Any:
        if len(values) >= FEWEST_ROWS:
            self._used.append((weight, values))
        return original(values, *args, **options)

    def find(self, scope: dict[str, Any], prices: list[Any]) -> dict[str, Any]:
        """Daily `returns` by date, if any were found, and the `last` date in any series."""
        if "pandas" not in sys.modules:
            return {}
        import numpy as np
        import pandas as pd

        kept = {name: each for name, each in scope.items() if isinstance(each, (pd.Series, pd.DataFrame))}
        frames = [each for each in (*reversed(kept.values()), *self._loaded) if each.ndim == 2]
        prices = prices + [column for each in self._loaded for column in each.select_dtypes("number").to_numpy(float).T]
        scored: dict[bytes, list[Any]] = {}
        last = ""
        with warnings.catch_warnings(), np.errstate(all="ignore"):
            warnings.simplefilter("ignore")
            market = [np.sort(np.concatenate([[np.inf], *form])) for form in zip(*map(_changes, prices))]
            dates = functools.cache(lambda at: _date_column(frames[at]))
            for order, (weight, name, series) in enumerate(self._candidates(kept)):
                index = series.index
                if pd.api.types.is_integer_dtype(index):
                    labelled = (dates(at) for at, each in enumerate(frames) if index.isin(each.index).all())
                    index = next((pd.Index(each.loc[index]) for each in labelled if each is not None), None)
                if index is None or (days := _days(index)) is None:
                    continue
                last = max(last, str(days.max()))
                if (found := _as_returns(series.to_numpy(float), days, market)) and not BENCHMARK.search(name):
                    entry = scored.setdefault(np.trim_zeros(found[1].round(9) + 0.0).tobytes(), [set(), 0, found])
                    entry[0] |= {("use", weight), ("name", 2 * bool(STRATEGY.search(name)))}
                    entry[1] = order
        longest = max((len(each[2][0]) for each in scored.values()), default=0)
        ranked = [(sum(weight for _, weight in uses), order, found) for uses, order, found in scored.values()]
        ranked = [each for each in ranked if each[0] > 1 and len(each[2][0]) > 0.9 * longest]
        if not ranked:
            return {"last": last}
        days, values = max(ranked, key=lambda each: each[:2])[2]
        return {"last": last, "returns": dict(zip(days.astype(str).tolist(), values.tolist()))}

    def _candidates(self, kept: dict[str, Any]) -> Iterator[tuple[int, str, Any]]:
        names = {id(each): name for name, each in kept.items()}
        for weight, values in [*((0, each) for each in kept.values()), *self._used]:
            if values.ndim == 1 and values.dtype.kind == "f":
                name = f"{names.get(id(values), '')} {values.name}"
                # What is compounded is one plus the return.
                yield weight, name, values - 1 if weight == USES["cumprod"] else values
            elif values.ndim == 2 and values.shape[1] <= MOST_COLUMNS:
                yield from ((weight, str(name), each) for name, each in values.items() if each.dtype.kind == "f")


def _changes(prices: Any) -> list[Any]:
    """The numbers themselves, and their simple and log returns in either order of rows."""
    import numpy as np

    ratios = prices[1:] / prices[:-1]
    return [each[np.isfinite(each)] for each in (prices, ratios - 1, 1 / ratios - 1, np.log(ratios), -np.log(ratios))]


def _date_column(frame: Any) -> Any:
    found = (each for name, each in frame.items() if each.dtype.kind == "M" or DATE.search(str(name)))
    return next(found, None) if frame.index.is_unique else None


def _days(index: Any) -> Any:
    import pandas as pd

    if pd.api.types.is_numeric_dtype(index) or index.nlevels > 1 or len(index) < FEWEST_ROWS:
        return None
    moments = index if isinstance(index, pd.DatetimeIndex) else pd.to_datetime(index, errors="coerce", utc=True)
    is_in_order = moments.is_monotonic_increasing and moments.is_unique
    return moments.tz_localize(None).to_numpy().astype("M8[D]") if is_in_order else None


def _as_returns(values: Any, days: Any, market: Any) -> tuple[Any, Any] | None:
    """Returns as they are and an equity curve by its changes, compounded to days; never an input's own returns."""
    import numpy as np

    def memory(of: Any) -> float:
        return float(np.corrcoef(of[1:], of[:-1])[0, 1])

    days, values = days[np.isfinite(values)], values[np.isfinite(values)]
    if len(np.unique(values[-5000:])) < FEWEST_ROWS / 2:
        return None
    if values.min() > 0 and memory(values) > 0.9:
        days, values = days[1:], values[1:] / values[:-1] - 1
    if not (values.min() > -1 and values.std() < 0.25 and abs(values.mean()) < values.std() and memory(values) < 0.6):
        return None
    sample = values[-2000:]
    shares = (np.mean(each[each.searchsorted(sample - 1e-12)] <= sample + 1e-12) for each in market)
    if np.mean(sample == 0) < 0.05 and any(each > 0.97 for each in shares):
        return None
    days, groups = np.unique(days, return_inverse=True)
    return days, np.expm1(np.bincount(groups, np.log1p(values)))

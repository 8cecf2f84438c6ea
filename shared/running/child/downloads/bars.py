"""Dated rows of numbers, the length of a bar, and the CSV file that holds them."""

from __future__ import annotations

import csv
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

from .markets import DAY

OHLCV = ("open", "high", "low", "close", "volume")
SECONDS = {"s": 1, "m": 60, "h": 3600, "d": DAY, "wk": 7 * DAY, "mo": 31 * DAY}
SPELLINGS = {
    "s": "s", "m": "m", "min": "m", "t": "m", "h": "h", "hour": "h", "d": "d", "day": "d", "w": "wk", "wk": "wk",
    "week": "wk", "mo": "mo", "month": "mo",
}  # fmt: skip


class Interval(NamedTuple):
    size: int
    unit: str

    @classmethod
    def parse(cls, text: str) -> Interval:
        """15m, 1h, 1Day, 1wk, 1mo, or 1M, which is a month."""
        found = re.fullmatch(r"([1-9]\d*)([A-Za-z]+)", str(text))
        unit = found and ("mo" if found[2] == "M" else SPELLINGS.get(found[2].lower()))
        if not found or not unit:
            raise ValueError(f"{text!r} is not an interval")
        size = int(found[1])
        return cls(size // 60, "h") if unit == "m" and size % 60 == 0 else cls(size, unit)

    @property
    def seconds(self) -> int:
        return self.size * SECONDS[self.unit]

    @property
    def is_intraday(self) -> bool:
        return self.seconds < DAY

    def __str__(self) -> str:
        return f"{self.size}{self.unit}"


DAILY = Interval(1, "d")


class Bars(NamedTuple):
    """`stamps` rise, in epoch seconds: the start of an intraday bar, or midnight UTC of a slower bar's date."""

    stamps: Any
    columns: dict[str, Any]

    @classmethod
    def of(cls, stamps: Any, columns: dict[str, Any]) -> Bars:
        """In order of time. Of two rows with one stamp, the first."""
        import numpy as np

        unique, rows = np.unique(np.asarray(stamps, dtype="int64"), return_index=True)
        return cls(unique, {name: np.asarray(column, dtype=float)[rows] for name, column in columns.items()})

    @classmethod
    def joined(cls, parts: Sequence[Bars]) -> Bars:
        import numpy as np

        names = dict.fromkeys(name for part in parts for name in part.columns)
        return cls.of(
            np.concatenate([part.stamps for part in parts]),
            {
                name: np.concatenate([part.columns.get(name, np.zeros(len(part.stamps))) for part in parts])
                for name in names
            },
        )

    def take(self, rows: Any) -> Bars:
        return Bars(self.stamps[rows], {name: column[rows] for name, column in self.columns.items()})

    def between(self, start: float, end: float) -> Bars:
        """From `start`, and before `end`."""
        return self.take(slice(*self.stamps.searchsorted([start, end])))

    def rows(self, names: Sequence[str] = OHLCV) -> list[tuple[Any, ...]]:
        return list(zip(self.stamps.tolist(), *(self.columns[name].tolist() for name in names)))

    def dates(self) -> Any:
        """As pandas would have parsed them from text, in its own default unit."""
        import pandas as pd

        return pd.DatetimeIndex(self.stamps.astype("datetime64[s]").astype(pd.to_datetime(["2000-01-01"]).dtype))


def of_lists(names: dict[int, str], rows: list[list[Any]]) -> Bars:
    """Rows that begin with epoch milliseconds, in their own order. `names` says which other items to keep."""
    import numpy as np

    stamps = np.array([row[0] // 1000 for row in rows], dtype="int64")
    return Bars(stamps, {name: np.array([row[at] for row in rows], dtype=float) for at, name in names.items()})


def whole(column: Any) -> Any:
    """As integers, if it holds nothing else."""
    return column.astype("int64") if (abs(column) < 2**53).all() and (column == column.round()).all() else column


def typical_price(bars: Bars) -> Any:
    return (bars.columns["high"] + bars.columns["low"] + bars.columns["close"]) / 3


def stamps_of(dates: Any) -> Any:
    """Epoch seconds of anything that pandas reads as dates. Those without a zone are taken as UTC."""
    import pandas as pd

    return pd.DatetimeIndex(pd.to_datetime(dates, utc=True)).values.astype("datetime64[s]").astype("int64")


def write(path: str, bars: Bars, is_intraday: bool) -> None:
    dates = bars.stamps.astype("datetime64[s]").astype("datetime64[s]" if is_intraday else "datetime64[D]")
    cells = [dates.astype(str).tolist()]
    for column in bars.columns.values():
        cells.append(list(map(repr, whole(column).tolist())))
    with open(path, "w", encoding="utf-8", newline="") as stream:
        stream.write(",".join(["date", *bars.columns]) + "\n")
        stream.write("".join(",".join(row) + "\n" for row in zip(*cells)).replace("nan", ""))


def read(path: str) -> Bars:
    import numpy as np

    with open(path, encoding="utf-8", newline="") as stream:
        header, *rows = filter(None, csv.reader(stream))
    dates, *cells = zip(*rows) if rows else [()] * len(header)
    stamps = np.array([each[:19] for each in dates], dtype="datetime64[s]").astype("int64")
    return Bars.of(stamps, {name: [float(cell or "nan") for cell in each] for name, each in zip(header[1:], cells)})

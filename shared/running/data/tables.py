"""What the columns of a dated table mean, and the instant at which each value becomes known.

An instant is a time in microseconds times four, plus the phase of the bar: its open, its high and low, or its close.
"""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from holdwater.shared.i18n import say
from holdwater.shared.running.data.columns import DAY, NO_DATE, SECOND, Column, Floats, Ints, Source
from holdwater.shared.running.data.labels import is_fixed, is_flag

OPEN, RANGE, CLOSE = 0, 1, 2
PHASES = {"open": OPEN, "high": RANGE, "low": RANGE, "close": CLOSE, "follower": CLOSE, "return": CLOSE}
FIELD = re.compile(r"(?i)(?<![a-z])(open|high|low|close)(?![a-z])|^([ohlc])$|开盘|最高|最低|收盘")
LETTERS = {
    "o": "open",
    "h": "high",
    "l": "low",
    "c": "close",
    "开盘": "open",
    "最高": "high",
    "最低": "low",
    "收盘": "close",
}
PUBLISHED = re.compile(
    r"(?i)fil(ed|ing)|publi|releas|announc|ann_|rdq|avail|accept|known|realtime_start|vintage|disclos|datekey"
)
VOLUME = re.compile(r"(?i)^v$|volume|^vol$|amount|turnover|成交")
PRICE = re.compile(r"(?i)close|price|last|settle|(?<![a-z])nav(?![a-z])|收盘")
LAGGED = re.compile(r"(?i)lag|prev|prior|shift|yesterday|pre_|_t-?1|open|member|in_(index|universe|sp)|eligible|listed")
CONCLUDED = re.compile(
    r"(?i)closed|close_|exit|resol|settled|updat|modif|revis|ended|sold|outcome|evaluat|realis|realiz"
)
INTENTION = re.compile(r"(?i)rational|reason|thesis|plan|entry|decision|action|side|direction|signal|forecast|predict")
TIME_OF_DAY = re.compile(r"(\d{1,2}):(\d\d)(?::(\d\d))?$")


def instant(time: Any, phase: int) -> Any:
    return time // 1000 * 4 + phase


def time_of(moment: Any) -> Any:
    return moment // 4 * 1000


@dataclass(eq=False)
class Track:
    """One asset's prices, or its returns, oldest first. `fields` and the lists hold positions of columns."""

    asset: str
    table: "Table"
    rows: Ints
    fields: dict[str, int]
    followers: list[int] = field(default_factory=list)
    own_returns: list[int] = field(default_factory=list)
    volumes: list[int] = field(default_factory=list)

    def values(self, name: str) -> Floats:
        numbers: Floats = self.table.columns[self.fields[name]].values[self.rows]
        return numbers

    def instants(self, name: str) -> Ints:
        moments: Ints = instant((self.table.opens if name == "open" else self.table.known)[self.rows], PHASES[name])
        return moments


class Table:
    """Each column is part of a track, one of `others` (figures), `flags` or `texts`, or `fixed`: known in advance."""

    def __init__(self, source: Source, name: str, columns: list[Column]) -> None:
        self.source, self.name, self.columns = source, name, list(columns)
        self.label = Path(source.path).name + (f"#{name}" if name else "")
        self.period: Ints | None = None
        self.leaves: int | None = None
        self.tracks: list[Track] = []
        self.others: list[int] = []
        self.flags: list[int] = []
        # For each column of text, when each cell was known.
        self.texts: dict[int, Ints] = {}
        self.fixed: list[str] = []
        self.dated_by = self._find_dates()
        self.opens = self.known
        self.entities = self._find_entities()
        numeric = [at for at, each in enumerate(columns) if each.kind in ("float", "int") and at != self.entity_column]
        if self.leaves is None:
            self._classify([at for at in numeric if np.isfinite(columns[at].values).any()])
            self._find_texts()

    def _find_texts(self) -> None:
        """A note may tell how a trade ended, and is then known only at the end."""
        ends = [each.values for each in self.columns if each.kind == "time" and CONCLUDED.search(each.name)]
        concluded = self.known if self.tracks else np.maximum.reduce([self.known, *ends])
        for at, column in enumerate(self.columns):
            if column.kind != "text" or at == self.entity_column or _times_of_day(column) is not None:
                continue
            if is_fixed(column, self.known, self.entities):
                self.fixed.append(column.name)
            else:
                self.texts[at] = self.known if INTENTION.search(column.name) else concluded

    def naming(self, column: str) -> str:
        return say("{column} in {table}", column=column or say("the values"), table=self.label)

    @cached_property
    def unlagged(self) -> list[int]:
        """Columns beside prices whose names do not say that they were known before their bar."""
        has_prices = any("close" in each.fields for each in self.tracks)
        return [at for at in (*self.others, *self.flags) if has_prices and not LAGGED.search(self.columns[at].name)]

    @property
    def has_only_prices(self) -> bool:
        return bool(self.tracks) and not (self.others or self.flags or self.texts)

    @staticmethod
    def is_dated(columns: list[Column]) -> bool:
        return any(each.kind == "time" and (each.values != NO_DATE).any() for each in columns)

    def _find_dates(self) -> int:
        dated = [at for at, each in enumerate(self.columns) if each.kind == "time"]
        first = max(dated, key=lambda at: bool(np.mean(self.columns[at].values != NO_DATE) > 0.9))
        self.known: Ints = self.columns[first].values
        clocks = [each for each in map(_times_of_day, self.columns) if each is not None]
        if clocks and not (self.known % DAY).any():
            self.known = self.known + clocks[0]
        if any(FIELD.search(each.name) for each in self.columns if each.kind == "float"):
            return first
        for at in (at for at in dated if at != first):
            later = self.columns[at].values
            both = (later != NO_DATE) & (self.known != NO_DATE)
            lag = (later[both] - self.known[both]) / DAY
            if PUBLISHED.search(self.columns[first].name) and not (lag > 0).any():
                self.period = np.where(both, later, self.known)
                return first
            ends_periods = np.mean(_day_of_month(self.known[both] + DAY) <= 2) > 0.9 if both.any() else False
            follows = both.mean() > 0.9 and (lag >= 0).mean() > 0.95
            if follows and (PUBLISHED.search(self.columns[at].name) or (ends_periods and lag.max() < 200)):
                self.period, self.known = self.known, np.where(both, later, self.known)
                return at
        unfinished = [at for at in dated if at != first and (self.columns[at].values == NO_DATE).any()]
        if unfinished and not any(each.kind == "float" and np.isfinite(each.values).any() for each in self.columns):
            self.leaves = unfinished[0]
        return first

    def _find_entities(self) -> dict[str, Ints]:
        """The rows of each asset, oldest first. The asset is the column that best tells rows of one date apart."""
        order = np.argsort(self.known, kind="stable")
        order = order[self.known[order] != NO_DATE]
        self.entity_column: int | None = None
        times = np.unique(self.known if self.period is None else self.period, return_inverse=True)[1]
        best, codes, names = 1.2 * (times.max() + 1) if self.leaves is None else 0, None, []
        for at, column in sorted(enumerate(self.columns), key=lambda pair: pair[1].kind != "text"):
            if column.kind in ("text", "int") and best < len(times):
                numbering = {name: code for code, name in enumerate(dict.fromkeys(column.values.tolist()))}
                if len(numbering) <= len(times) / 3 or self.leaves is not None:
                    own = np.array([numbering.get(each, 0) for each in column.values.tolist()])
                    if (distinct := len(np.unique(times * len(numbering) + own))) > best:
                        best, codes, names, self.entity_column = distinct, own, list(numbering), at
        if codes is None:
            return {"": order}
        order = order[np.argsort(codes[order], kind="stable")]
        groups = np.split(order, np.flatnonzero(np.diff(codes[order])) + 1)
        return {str(names[codes[rows[0]]]): rows for rows in groups}

    def _classify(self, numeric: list[int]) -> None:
        longest = max(self.entities.values(), key=len)
        sample = {at: self.columns[at].values[longest] for at in numeric}
        fixed = [at for at in numeric if is_fixed(self.columns[at], self.known, self.entities)]
        self.fixed = [self.columns[at].name for at in fixed]
        self.flags = [at for at in numeric if at not in fixed and is_flag(self.columns[at])]
        free = [at for at in numeric if at not in fixed and at not in self.flags]
        if self.period is not None:
            self.others = free
            return
        prices = [at for at in free if is_price(self.columns[at].name, sample[at])]
        groups = list(self._bars(prices, sample))
        named = [at for at in prices if PRICE.search(self.columns[at].name)]
        if not groups and len(named) == 1:
            groups = [{"close": named[0]}]
        rest = [at for at in free if not any(at in group.values() for group in groups)]
        extras: list[dict[str, list[int]]] = [{"followers": [], "own_returns": [], "volumes": []} for _ in groups]
        for at in rest:
            role, owner = self._role_beside(at, at in prices, groups, sample)
            if role:
                extras[owner][role].append(at)
            elif not groups and at in prices:
                self._add_tracks({"close": at}, {}, self.columns[at].name)
            elif (
                not prices
                and all(is_white(sample[each]) for each in rest if not _is_rate(sample[each]))
                and is_white(sample[at])
            ):
                self._add_tracks({"return": at}, {}, self.columns[at].name)
            else:
                self.others.append(at)
        for group, extra in zip(groups, extras, strict=True):
            self._add_tracks(
                group,
                extra,
                FIELD.sub("", self.columns[group["close"]].name).strip(" _.,'()") if len(groups) > 1 else "",
            )

    def _bars(self, prices: list[int], sample: dict[int, Floats]) -> Iterator[dict[str, int]]:
        """Columns that make one bar: by name, or else four neighbours of which two enclose the others."""
        named: dict[str, dict[str, int]] = {}
        for at in prices:
            if match := FIELD.search(self.columns[at].name):
                word = match.group().lower()
                named.setdefault(FIELD.sub("", self.columns[at].name).lower(), {})[LETTERS.get(word, word)] = at
        # C, H, L and O are tickers too.
        lettered = [group for group in named.values() if any(len(self.columns[at].name) == 1 for at in group.values())]
        bars = [group for group in named.values() if "close" in group and len(group) > 1]
        bars = [group for group in bars if group not in lettered or _move_as_one(group, sample)]
        if len(bars) == 1:  # A heading over several columns may stand above only the first.
            strays = [group for group in named.values() if "close" not in group and group not in lettered]
            bars = [{name: at for group in (*strays, *bars) for name, at in group.items()}]
        yield from bars
        for four in (prices[at : at + 4] for at in range(len(prices) - 3) if not bars and len(prices) < 12):
            table = np.array([sample[at] for at in four])
            table = table[:, np.isfinite(table).all(axis=0)]
            if not table.size:
                continue
            high, low = (np.flatnonzero((table == edge).mean(axis=1) > 0.98) for edge in (table.max(0), table.min(0)))
            if len(high) == len(low) == 1 and high[0] != low[0] and np.median(table[high[0]] / table[low[0]]) < 1.15:
                one, other = (at for at in range(4) if at not in (high[0], low[0]))
                gaps = [np.abs(table[a, 1:] - table[b, :-1]).mean() for a, b in ((one, other), (other, one))]
                first, last = (one, other) if gaps[0] <= gaps[1] else (other, one)
                yield {"open": four[first], "high": four[high[0]], "low": four[low[0]], "close": four[last]}
                return

    def _role_beside(
        self, at: int, is_priced: bool, groups: list[dict[str, int]], sample: dict[int, Floats]
    ) -> tuple[str, int]:
        """How a further column belongs to one of the bars: it moves with the close, is its return, or its volume."""
        name = self.columns[at].name
        follows_bar = len(groups) == 1 and not name.strip("0123456789") and at == max(groups[0].values()) + 1
        if len(groups) == 1 and (VOLUME.search(name) or (follows_bar and not is_priced)):
            return "volumes", 0
        with np.errstate(all="ignore"):
            own = np.diff(np.log(sample[at])) if is_priced else sample[at][1:]
            for owner, group in enumerate(groups[:200]):
                if correlation(own, np.diff(np.log(sample[group["close"]]))) > (
                    0.98 if len(groups) > 1 or not is_priced else 0.65
                ):
                    return "followers" if is_priced else "own_returns", owner
        return "", 0

    def _add_tracks(self, fields: dict[str, int], extras: dict[str, list[int]], name: str) -> None:
        main = self.columns[fields.get("close", fields.get("return", 0))].values
        for entity, rows in self.entities.items():
            rows = rows[np.isfinite(main[rows]) & ((main[rows] > 0) | ("return" in fields))]
            if len(rows) > 2:
                asset = entity or name or self.name or Path(self.source.path).name.partition(".")[0]
                self.tracks.append(Track(asset, self, rows, fields, **extras))


def _move_as_one(bar: dict[str, int], sample: dict[int, Floats]) -> bool:
    with np.errstate(all="ignore"):
        closes = np.log(sample[bar["close"]])
        gaps = [np.log(sample[at]) - closes for at in bar.values()]
    return all(correlation(each[1:], each[:-1]) < 0.9 for each in gaps)


def _day_of_month(times: Ints) -> Ints:
    days = times.astype("M8[ns]").astype("M8[D]")
    return np.asarray((days - days.astype("M8[M]")).astype(np.int64) + 1)


def _times_of_day(column: Column) -> Ints | None:
    """Nanoseconds since midnight, for a column such as 09:35."""
    if column.kind != "text" or not TIME_OF_DAY.match(column.values[0]):
        return None
    matches = {each: TIME_OF_DAY.match(each) for each in set(column.values)}
    seconds = {text: int(m[1]) * 3600 + int(m[2]) * 60 + int(m[3] or 0) for text, m in matches.items() if m}
    return np.array([seconds.get(each, 0) for each in column.values], dtype=np.int64) * SECOND


def is_price(name: str, sample: Floats) -> bool:
    present = sample[np.isfinite(sample) & (sample != 0)]
    if len(present) < 3 or (present < 0).any() or VOLUME.search(name):
        return False
    steps = np.diff(np.log(present))
    return bool(FIELD.search(name)) or bool(
        np.median(np.abs(steps)) < 0.2 and steps.std() < 0.7 * np.log(present).std()
    )


def _is_rate(sample: Floats) -> bool:
    """Such as the risk-free column of a file of factor returns."""
    return bool(np.nanmin(sample) >= -0.1 and np.nanmax(sample) < 2 and correlation(sample[1:], sample[:-1]) > 0.9)


def is_white(sample: Floats) -> bool:
    """Centred and with little memory, as the returns of one period are."""
    present = sample[np.isfinite(sample)]
    if len(present) < 8 or abs(present.mean()) >= 0.5 * present.std():
        return False
    return abs(correlation(present[1:], present[:-1])) < 0.25 + 2 / math.sqrt(len(present))


def correlation(one: Floats, other: Floats) -> float:
    both = np.isfinite(one) & np.isfinite(other)
    if both.sum() < 3:
        return 0.0
    one, other = one[both] - one[both].mean(), other[both] - other[both].mean()
    scale = np.sqrt((one @ one) * (other @ other))
    return float(one @ other / scale) if scale > 0 else 0.0


def settle_slow_bars(tables: list[Table]) -> None:
    """Beside faster data, a slow bar that is labelled at its start is known only when its last fast bar is."""
    tracks = [max(table.tracks, key=lambda each: len(each.rows)) for table in tables if table.tracks]
    steps = {
        track: float(np.median(np.diff(track.table.known[track.rows]))) for track in tracks if "close" in track.fields
    }
    if not steps:
        return
    fast = min(steps, key=lambda track: steps[track])
    fast_times = fast.table.known[fast.rows]
    for slow in (track for track, step in steps.items() if step > 1.5 * steps[fast]):
        labels = np.unique(slow.table.known)
        span = int(steps[slow])
        ends = np.minimum(np.append(labels[1:], labels[-1] + span), labels + span + (3 * DAY if span > 20 * DAY else 0))
        last = np.maximum(np.searchsorted(fast_times, ends) - 1, 0)
        own = np.searchsorted(labels, slow.table.known[slow.rows])
        shared = (fast_times[last] >= labels)[own] & (fast_times[last] < ends)[own]
        closes = [each for each in fast.table.tracks if "close" in each.fields and each.asset == slow.asset][:1] or [
            fast
        ]
        at_end = np.maximum(np.searchsorted(closes[0].table.known[closes[0].rows], ends[own]) - 1, 0)
        matches = (
            shared.any() and np.isclose(slow.values("close"), closes[0].values("close")[at_end])[shared].mean() > 0.8
        )
        is_monday, is_first = (labels // DAY + 3) % 7 == 0, _day_of_month(labels) == 1
        starts = "open" in slow.fields and (
            span == DAY or (span > DAY and max(is_monday.mean(), is_first.mean()) > 0.9)
        )
        if matches or starts:
            slow.table.known = np.maximum(fast_times[last], labels)[np.searchsorted(labels, slow.table.known)]

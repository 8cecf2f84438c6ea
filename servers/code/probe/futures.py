"""Gives the data another future. Shape, dates and universe stay put, so splits and warm-ups do too."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from holdwater.shared.running.data.columns import NO_DATE, Change, Floats, Ints
from holdwater.shared.running.data.tables import CLOSE, Table, Track, instant, time_of

LARGEST_SHOCK = 0.3
SURELY_CHANGED = 3
# How far, in logs, a wild future may carry a price. Further, and scripts run out of cash or of digits.
WILD_DRIFT, WILD_VOLATILITY = 0.8, 0.9


@dataclass(frozen=True)
class Experiment:
    """Everything known from the instant `cut` on is changed.

    The first bar moves by `shock` standard deviations against its real move. After it, a `wild` future has new signs,
    volatility and drift, `noise` only new signs, and a `quiet` one keeps every later return as it was.
    """

    cut: int
    future: Literal["wild", "noise", "quiet"] = "wild"
    # Only the first bar is changed; the next one jumps back to the real prices.
    is_lone: bool = False
    shock: float = 8.0
    seed: int = 0
    # Stretch the first bar's range over its real close; `kept` also puts that close back.
    real_close: Literal["ignored", "in_range", "kept"] = "ignored"
    only: str | None = None
    ended: tuple[str, ...] = ()
    # Also change the cut bar's own row of the columns that stand beside the prices.
    own_row: bool = False
    # The first bar that is changed as a whole, if that is not the bar of the cut. Text changes from there on.
    next_bar: int | None = None

    @property
    def time(self) -> int:
        return int(time_of(self.cut))


def unchanged(table: Table) -> Change:
    return Change(np.ones(len(table.known), dtype=bool))


def started_late(table: Table, time: int) -> Change:
    return Change((table.known >= time) | (table.known == NO_DATE) | (not table.tracks))


def altered(table: Table, experiment: Experiment, number: int) -> Change:
    change = unchanged(table)
    random = np.random.default_rng([experiment.seed, number])

    def column(at: int) -> Floats:
        if at not in change.numbers:
            change.numbers[at] = table.columns[at].values.copy()
        return change.numbers[at]

    for track in table.tracks:
        if experiment.only not in (None, track.asset):
            continue
        first = int(np.searchsorted(instant(table.known[track.rows], CLOSE), experiment.cut))
        if first == len(track.rows):
            continue
        rows = track.rows[first:]
        if "return" in track.fields:
            column(track.fields["return"])[rows] = _new_returns(track.values("return"), first, experiment, random)
            continue
        bars = _new_bars(track, first, experiment, random)
        for name, values in bars.items():
            column(track.fields[name])[rows] = values
        factor = bars["close"] / track.values("close")[first:]
        for at in track.followers:
            column(at)[rows] *= factor
        for at in track.own_returns:
            unit = 100 if np.nanstd(column(at)[track.rows]) > 20 * _volatility(track.values("close")) else 1
            column(at)[rows] += unit * np.diff(np.log(factor), prepend=0.0)
        for at in track.volumes if experiment.real_close != "kept" else ():
            shown = rows if experiment.future != "quiet" else rows[:1]
            column(at)[shown] = _new_values(table, at, track.rows, shown, experiment, random)
    if experiment.future != "quiet":
        # These may have been lagged before they were saved, so the bar at the cut keeps them.
        for rows in table.entities.values():
            for at in (*table.others, *table.flags):
                is_own = experiment.own_row and at in table.unlagged
                later = rows[table.known[rows] > experiment.time - is_own]
                if len(later) and at in table.others:
                    column(at)[later] = _new_values(table, at, rows, later, experiment, random)
                elif len(present := later[np.isfinite(column(at)[later])]):
                    column(at)[present] = _redrawn(column(at)[present], column(at)[np.isfinite(column(at))], random)
        for at, known in table.texts.items():
            later = np.flatnonzero(
                (known >= (experiment.next_bar or experiment.time)) & (table.columns[at].values != "")
            )
            later = later[np.argsort(known[later], kind="stable")]
            texts = _new_texts(table.columns[at].values[later], table.columns[at].values, random)
            change.texts[at] = dict(zip(later.tolist(), texts, strict=True))
    if experiment.ended:
        _end_histories(table, experiment, change)
    return change


def _volatility(closes: Floats) -> float:
    return float(np.std(np.diff(np.log(closes)))) or 1e-3


def _future(size: int, volatility: float, experiment: Experiment, random: np.random.Generator) -> tuple[Floats, float]:
    """A multiplier for each later move, and a drift to add to it. No multiplier is exactly one."""
    if experiment.future == "quiet":
        return np.ones(size), 0.0
    signs = random.choice([-1.0, 1.0], size) * random.uniform(0.9, 1.1, size)
    if experiment.future == "noise":
        return signs, 0.0
    loudest = np.clip(WILD_VOLATILITY / (volatility * np.sqrt(size)), 1.3, 3.0)
    scale = loudest if random.random() < 0.75 else 0.4
    direction = 1 if (experiment.seed % 2 == 0) == (random.random() < 0.8) else -1
    return signs * scale, direction * min(WILD_DRIFT / size, 0.5 * volatility)


def _shock(move: float, volatility: float, experiment: Experiment) -> float:
    return float((-1 if move > 0 else 1) * np.clip(experiment.shock * volatility, -LARGEST_SHOCK, LARGEST_SHOCK))


def _new_returns(returns: Floats, first: int, experiment: Experiment, random: np.random.Generator) -> Floats:
    unit = 100.0 if returns.std() > 0.3 else 1.0
    volatility, old = float(returns.std()) / unit, returns[first:] / unit
    scales, drift = _future(len(old), volatility, experiment, random)
    new = old * scales + drift + (experiment.future != "quiet") * random.normal(0, 0.02 * volatility, len(old))
    new[0] = old[0] + _shock(old[0], volatility, experiment)
    return np.where(new == old, returns[first:], np.maximum(new, -0.9) * unit)


def _new_bars(track: Track, first: int, experiment: Experiment, random: np.random.Generator) -> dict[str, Floats]:
    """Bars from `first` on, rebuilt from their gaps, bodies and wicks, so that high and low still enclose the rest."""
    closes, volatility = track.values("close"), _volatility(track.values("close"))
    before = np.append(closes[0], closes[:-1])[first:]
    old = {name: track.values(name)[first:] for name in track.fields}
    close = old["close"]
    opened = np.where(old["open"] > 0, old["open"], before) if "open" in old else before
    high, low = old.get("high", np.maximum(opened, close)), old.get("low", np.minimum(opened, close))
    is_new = {name: track.instants(name)[first] >= experiment.cut for name in track.fields}

    scales, drift = _future(len(close), volatility, experiment, random)
    scales[0] = 1.0
    jitter = (experiment.future != "quiet") * random.normal(0, 0.02 * volatility, (2, len(close)))
    gaps = np.maximum((opened / before - 1) * scales + jitter[0] * ("open" in old), -0.6)
    bodies = np.maximum((close / opened - 1) * scales + jitter[1] + drift, -0.6)
    shock = _shock(close[0] / (before[0] if is_new.get("open") else opened[0]) - 1, volatility, experiment)
    gaps[0] = (opened[0] / before[0]) * np.exp(shock / 4 if is_new.get("open") else 0.0) - 1
    bodies[0] = (close[0] / opened[0]) * np.exp(shock) - 1
    is_enclosed = not is_new.get("high", True) and high[0] > low[0]
    if is_enclosed:
        # Only the close is new. It moves to the far end of the range, or to the near one for a negative shock.
        near_high = (close[0] - low[0] > high[0] - close[0]) == (experiment.shock < 0)
        bodies[0] = (low[0] + (high[0] - low[0]) * (0.9871 if near_high else 0.0129)) / opened[0] - 1

    new_close = before[0] * np.cumprod((1 + gaps) * (1 + bodies))
    new_open = new_close / (1 + bodies)
    upper, lower = high / np.maximum(opened, close), np.minimum(opened, close) / low.clip(1e-12)
    upper, lower = (
        np.where(scales > 0, one, other) ** np.abs(scales) for one, other in ((upper, lower), (lower, upper))
    )
    new = {
        "open": new_open,
        "high": np.maximum(new_open, new_close) * upper,
        "low": np.minimum(new_open, new_close) / lower,
        "close": new_close,
    }
    if experiment.real_close != "ignored":
        new["high"][0], new["low"][0] = max(new["high"][0], close[0]), min(new["low"][0], close[0])
    if experiment.real_close == "kept":
        new_close[0] = close[0]
    for name in old:
        if not is_new[name]:
            new[name][0] = old[name][0]
        if experiment.is_lone:
            new[name][1:] = old[name][1:]
    return {name: np.where(old[name] > 0, new[name], old[name]) for name in old}


def _new_values(
    table: Table, at: int, history: Ints, rows: Ints, experiment: Experiment, random: np.random.Generator
) -> Floats:
    """Volumes, fundamentals and the like: reshuffled around a new level, with the first one at an extreme."""
    every, old = table.columns[at].values[history], table.columns[at].values[rows]
    every = every[np.isfinite(every) & (every != 0)]
    if not len(every):
        return old
    in_logs = bool((every > 0).all())
    pool = np.log(every) if in_logs else every
    middle, spread = float(np.median(pool)), float(pool.std()) or 0.1
    is_high = old[0] > np.median(every)
    level = random.normal(0, 1.5 * spread) if experiment.future == "wild" else 0.0
    new = random.choice(pool, len(rows)) + level + random.normal(0, 0.05 * spread, len(rows))
    new[0] = middle + (-1 if is_high == (experiment.shock > 0) else 1) * spread * random.uniform(2.5, 3.5)
    new = np.exp(new) if in_logs else new
    if np.abs(every).max() <= 1:
        new = new.clip(-1, 1)
    if table.columns[at].kind == "int":
        new = np.maximum(new.round(), 1) if in_logs else new.round()
        new = new.clip(max=2**31 - 1) if every.max() < 2**31 else new
    return np.where(np.isfinite(old) & (old != 0), new, old)


def _redrawn(old: NDArray[Any], pool: NDArray[Any], random: np.random.Generator) -> NDArray[Any]:
    """From the column's own values, which the script knows how to handle. The first few surely differ."""
    new = random.choice(pool, len(old))
    for row in range(min(len(old), SURELY_CHANGED)):
        if len(others := pool[pool != old[row]]):
            new[row] = random.choice(others)
    return new


def _new_texts(old: NDArray[Any], column: NDArray[Any], random: np.random.Generator) -> list[str]:
    pool = column[column != ""]
    if len(pool) == 1:
        return [" ".join(["Withheld.", *reversed(each.split()[::2])]) for each in old]
    return list(_redrawn(old, pool, random)) if len(old) else []


def _end_histories(table: Table, experiment: Experiment, change: Change) -> None:
    """The assets are delisted soon after the cut: their rows or cells go, and a membership table says so."""
    for track in (track for track in table.tracks if track.asset in experiment.ended):
        rows = track.rows[table.known[track.rows] > experiment.time][5:]
        if table.entity_column is not None or len(table.tracks) == 1:
            change.kept[rows] = False
        else:
            for at in (*track.fields.values(), *track.followers):
                change.numbers.setdefault(at, table.columns[at].values.copy())[rows] = np.nan
    if table.leaves is not None and table.columns[table.dated_by].spelled is not None:
        # Borrow a date from the table itself, so that it is spelled as the script expects.
        spelled = [
            each for each in (table.columns[table.dated_by], table.columns[table.leaves]) if each.spelled is not None
        ]
        dates = [pair for each in spelled for pair in zip(each.values, each.spelled, strict=True)]  # type: ignore[arg-type]
        default = 0, str(np.datetime64(experiment.time, "ns").astype("M8[D]") + 8)
        _, text = min((each for each in dates if each[0] > experiment.time), default=default)
        rows = np.concatenate([table.entities.get(asset, np.empty(0, np.int64)) for asset in experiment.ended])
        change.texts[table.leaves] = dict.fromkeys(
            rows[table.columns[table.leaves].values[rows] == NO_DATE].tolist(), text
        )

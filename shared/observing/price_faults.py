"""Moves in a price file that nobody could earn: splits, unit slips, rolls, dead prices and slipping clocks."""

import itertools
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from holdwater.shared.i18n import plural, say
from holdwater.shared.observing.universe import bar_returns
from holdwater.shared.running.data.columns import DAY, Floats, Ints, Mask, date_text
from holdwater.shared.running.data.tables import Track

Kind = Literal["split", "unit_slip", "bad_print", "roll", "dead_price", "clock_slip"]
SPLITS = np.array([2, 3, 4, 5, 6, 7, 8, 10, 12, 15, 20, 25, 30, 40, 50])
UNITS = np.array([100, 1000, 10_000, 1_000_000])
CONTRACT = re.compile(r"(?i)contract|expir|delivery|maturity|instrument|^(raw_|local_?)?symbol$|合约")
NEARBY, AFTERMATH = 30, 5
DEAD_RUN = 5
MOST_FEEDS = 8


@dataclass(frozen=True)
class Fault:
    """`times` are those of the bars whose return is not real."""

    kind: Kind
    track: Track
    times: Ints
    what: str
    # For two clocks: the bars on which they stand the other way. Either may be the wrong one.
    other_times: Ints | None = None
    is_doubtful: bool = False

    @property
    def description(self) -> str:
        when = plural(
            "{n} bar, on {date}", "{n} bars, the first on {date}", len(self.times), date=date_text(int(self.times[0]))
        )
        return say(
            "{asset} in {table} {fault} ({when})",
            asset=self.track.asset,
            table=self.track.table.label,
            fault=self.what,
            when=when,
        )


def find_faults(traded: Sequence[Track], every: Sequence[Track]) -> list[Fault]:
    priced = [each for each in traded if "close" in each.fields and len(each.rows) > 2 * NEARBY]
    found = [fault for track in priced for find in (_jumps, _bad_prints, _rolls, _dead_prices) for fault in find(track)]
    # A volatile asset's lone halving, with livelier days after it, is a crash. Beside other splits it is one more.
    if sum(len(each.times) for each in found if each.kind == "split") == 1:
        found = [each for each in found if not each.is_doubtful]
    feeds = list(dict.fromkeys([*priced, *every]))[:MOST_FEEDS]
    for one, other in itertools.combinations(feeds, 2):
        if one in priced and one.table is not other.table:
            found += _clock_slips(one, other)
    return found


def _fault(kind: Kind, track: Track, bars: Ints | Mask, what: str) -> Iterator[Fault]:
    if len(times := track.table.known[track.rows][bars]):
        yield Fault(kind, track, times, what)


def _volumes(track: Track) -> Floats | None:
    """None where the feed gives none, as for currencies and indices."""
    volumes = track.table.columns[track.volumes[0]].values[track.rows] if track.volumes else None
    return volumes if volumes is not None and np.mean(volumes > 0) > 0.3 else None


def _jumps(track: Track) -> Iterator[Fault]:
    """A crash may halve a price too. But it is followed by wild days, and it comes with a flood of volume."""
    moves, volumes = np.log1p(bar_returns(track)), _volumes(track)
    splits, slips, is_doubtful = [], [], False
    for bar in np.flatnonzero(np.abs(moves) > 0.35):
        size, around = abs(moves[bar]), np.abs(moves[max(bar - NEARBY, 1) : bar + NEARBY])
        ordinary = around[around < 0.35]
        usual = 1.25 * float(ordinary.mean()) if len(ordinary) else 1.0
        if np.abs(size - np.log(UNITS)).min() < max(4 * usual, 0.1):
            slips.append(bar)
            continue
        # Three for two is the size of many a real fall, so it needs the bar's volume to speak for it.
        ratios = SPLITS if volumes is None else np.append(SPLITS, 1.5)
        is_ratio = np.abs(size - np.log(ratios)).min() < min(3 * usual, 0.1) and size > 10 * usual
        before, after = np.abs(moves[max(bar - NEARBY, 1) : bar]), np.abs(moves[bar + 1 : bar + 1 + AFTERMATH])
        after = after[after < 0.35]
        is_calm = (
            not len(after)
            or not len(before)
            or after.mean() < (1.9 if size < 25 * usual else 3) * max(before.mean(), 0.5 * usual)
        )
        if volumes is not None:
            level = max(np.median(volumes[max(bar - NEARBY, 0) : bar]), np.median(volumes[bar : bar + NEARBY]))
            is_calm &= bool(volumes[bar] < 4 * level)
        if "open" in track.fields:
            is_calm &= bool(
                abs(np.log(track.values("close")[bar] / track.values("open")[bar])) < max(4 * usual, 0.2 * size)
            )
        if is_ratio and is_calm:
            splits.append(bar)
            is_doubtful = bool(
                volumes is None and size < 25 * usual and len(after) and after.mean() > 1.3 * before.mean()
            )
    for fault in _fault("split", track, np.array(splits, dtype=np.int64), say("has an unadjusted split")):
        yield replace(fault, is_doubtful=is_doubtful)
    yield from _fault("unit_slip", track, np.array(slips, dtype=np.int64), say("changes its unit"))


def _bad_prints(track: Track) -> Iterator[Fault]:
    """One price far off a calm path, and the next one back on it. Real news does that too, but seldom to one asset."""
    moves, found = np.log1p(bar_returns(track)), []
    for bar in np.flatnonzero(np.abs(moves[:-1] + moves[1:]) < 0.3 * np.abs(moves[:-1])):
        if abs(moves[bar]) > 3 * np.median(np.abs(moves[::7])) and abs(moves[bar]) < 1:
            around = np.abs(np.concatenate([moves[max(bar - NEARBY, 1) : bar], moves[bar + 2 : bar + NEARBY]]))
            usual = max(float(np.median(around)) / 0.6745, float(around.mean()))
            found += [bar + 1] * bool(
                usual and abs(moves[bar]) > 5.5 * usual and abs(moves[bar] + moves[bar + 1]) < 3 * usual
            )
    if len(found) >= max(2, len(moves) / 750):
        yield from _fault("bad_print", track, np.array(found), say("returns from a lone price far off its path"))


def _rolls(track: Track) -> Iterator[Fault]:
    moves = np.log1p(bar_returns(track))
    gaps = (
        moves
        if "open" not in track.fields
        else moves - np.log(track.values("close") / track.values("open").clip(1e-300))
    )
    gaps[0] = 0
    scores = gaps / max(float(np.median(np.abs(gaps))) / 0.6745, 0.2 * float(moves.std()), 1e-12)
    for column in (each for each in track.table.columns if CONTRACT.search(each.name) and each.kind != "float"):
        names = column.values[track.rows]
        rolls = np.flatnonzero(names[1:] != names[:-1]) + 1
        # A series that is back-adjusted names its contracts too, but does not jump between them.
        if 0 < len(rolls) < len(names) / 5:
            if abs(scores[rolls].sum()) > 3 * np.sqrt(len(rolls)) or np.median(np.abs(scores[rolls])) > 2:
                yield from _fault("roll", track, rolls, say("jumps from one contract to the next"))
            return
    if (regular := _regular_gaps(scores.clip(-6, 6), track.table.known[track.rows])) is not None:
        yield from _fault("roll", track, regular, say("gaps the same way at regular dates, as at a roll or a dividend"))


def _regular_gaps(scores: Floats, times: Ints) -> Ints | None:
    """The bars at one place in each month, quarter or fixed span, if nearly all of them jump the same way."""
    bars, months = np.arange(len(times)), times.astype("M8[ns]").astype("M8[M]").astype(np.int64)
    days = (times // DAY) - months.astype("M8[M]").astype("M8[D]").astype(np.int64)
    places = [
        bars - np.searchsorted(months, months),
        np.searchsorted(months, months, side="right") - bars,
        days // 7 * 7 + times // DAY % 7,
    ]
    cycles = [
        *places,
        *(3 * each + months % 3 for each in places),
        *(bars % span for span in (20, 21, 22, 42, 60, 63, 65)),
    ]
    best, found = 6.5, None
    for cycle in cycles if np.median(np.diff(times)) >= DAY else ():
        counts, sums, signs = (np.bincount(cycle, each) for each in (np.ones(len(scores)), scores, np.sign(scores)))
        strength = np.where(
            (counts >= 6) & (np.abs(signs) >= 0.75 * counts) & (np.abs(sums) >= 1.5 * counts), np.abs(sums), 0
        )
        if (strength := strength / np.sqrt(counts.clip(1))).max() > best:
            best, found = strength.max(), np.flatnonzero(cycle == strength.argmax())
    return found


def _dead_prices(track: Track) -> Iterator[Fault]:
    """Nothing trades at a price that is only carried forward, so the move away from it cannot be bought."""
    table, closes, volumes = track.table, track.values("close"), _volumes(track)
    is_same = np.append(False, closes[1:] == closes[:-1])
    runs = np.cumsum(~is_same)
    if volumes is not None:
        # A feed may lose a day's volume, though the price moved.
        is_dead = (is_same & ~(volumes > 0)) | ((volumes == 0) & (np.mean(volumes == 0) > 0.01))
    elif is_same.mean() > 0.05 and np.min(
        steps := np.abs(np.diff(closes))[~is_same[1:]], initial=np.inf
    ) < 0.02 * np.median(steps):
        is_dead = is_same
    else:
        # On a coarse grid a live price repeats too, so a run counts only if it is too long for that.
        lengths, window = np.bincount(runs)[runs] - 1, np.ones(min(200, len(closes)))
        starts = np.convolve(is_same & (np.roll(is_same, 1) == 0), window, "same") / len(window)
        is_dead = is_same & (lengths >= DEAD_RUN) & ((2 * starts).clip(0, 1) ** lengths * len(closes) < 1e-3)
    if "high" in track.fields and "low" in track.fields:
        is_dead |= is_same & (track.values("high") == track.values("low")) & (volumes is None)
    # A row that is blank throughout is a holiday.
    is_open = np.logical_or.reduce(
        [np.isfinite(each.values) for each in table.columns if each.kind in ("float", "int")]
    )
    listed, known = np.unique(table.known[is_open]), table.known[track.rows]
    follows_a_blank = np.append(False, np.diff(np.searchsorted(listed, known)) > 1)
    follows = (np.append(False, is_dead[:-1]) | follows_a_blank) & ~is_dead
    yield from _fault("dead_price", track, follows, say("moves on from a price at which nothing traded"))


def _clock_slips(one: Track, other: Track) -> Iterator[Fault]:
    """Two feeds move together at one lag in some stretches, and at another in the rest."""
    times, others = (each.table.known[each.rows] for each in (one, other))
    step = int(np.median(np.diff(times)))
    if len(others) < 2 * NEARBY or step <= 0 or step != int(np.median(np.diff(others))):
        return
    own, theirs = (np.clip(each / (each.std() or 1), -4, 4) for each in map(bar_returns, (one, other)))
    hour = DAY // 24
    lags = np.arange(-2, 3) * step if step > hour else np.arange(-14, 15) * hour

    def products(lag: int) -> Floats:
        at = np.searchsorted(others, times - lag).clip(0, len(others) - 1)
        return np.where(others[at] == times - lag, own * theirs[at], 0.0)

    first, second = sorted(map(products, lags.tolist()), key=lambda each: -abs(each.sum()))[:2]
    first, second = (each * np.sign(each.sum()) for each in (first, second))
    window = min(max(60, DAY // step), len(times))
    is_first = np.convolve(first - second, np.ones(window), "same") > 0
    stretches = (is_first, first, second), (~is_first, second, first)
    if all(
        part.sum() >= 2 * window and fits[part].mean() > max(0.3, 4 * abs(misses[part].mean()))
        for part, fits, misses in stretches
    ) and np.count_nonzero(np.diff(is_first)) <= 4 + 3 * np.ptp(times) / (365 * DAY):
        yield Fault(
            "clock_slip",
            one,
            times[is_first],
            say("slips against the clock of {table}", table=other.table.label),
            times[~is_first],
        )

"""Martingale markets in the shape of the user's data: no strategy can expect to earn anything on them."""

import re
from collections.abc import Sequence

import numpy as np

from holdwater.servers.code.probe.one_asset import Bars, Family
from holdwater.shared.observing.universe import bar_returns
from holdwater.shared.running.data.columns import Change, Floats, Ints
from holdwater.shared.running.data.tables import Table, Track, correlation, is_price, is_white

STEPS = 6
LARGEST_MOVE = 0.4
SMOOTHED_BARS = 21
# Below this share of its first price an asset calms down, so that a script's rounding does not come to matter.
FLOOR, BLOCK = 1 / 30, 64
INCOME = re.compile(r"(?i)dividend|funding|capital gains")


class FairPrices:
    def __init__(self, tables: list[Table], families: Sequence[Family] = (), earned: Sequence[Floats] = ()) -> None:
        """`earned` are the returns that the script multiplies its positions by."""
        self.tables, self.families = tables, families
        self._ready_made = {(table, at) for table in tables for at in table.others if _may_be_earned(table, at, earned)}
        self.tracks = [track for table in tables for track in table.tracks]
        self.times: Ints = np.unique(np.concatenate([each.known for each in tables if each.tracks]))
        self._rows = {track: np.searchsorted(self.times, track.table.known[track.rows]) for track in self.tracks}
        scores = {track: (moves := bar_returns(track)) / (moves.std() or 1) for track in self.tracks}
        common = np.zeros(len(self.times))
        for track, rows in self._rows.items():
            common[rows] += scores[track]
        # Each against the others' sum, which understates a pair's likeness and so can only leave more room.
        self._loadings = {
            track: correlation(scores[track], common[rows] - scores[track]) for track, rows in self._rows.items()
        }

    def draw(self, seed: int, loudness: float) -> dict[Table, Change]:
        """`loudness` scales every move."""
        random = np.random.default_rng([7, seed])
        signs, factor = random.choice([-1.0, 1.0], len(self.times)), random.standard_normal((len(self.times), STEPS))
        changes = {table: Change(np.ones(len(table.known), dtype=bool)) for table in self.tables}

        def put(table: Table, at: int, rows: Ints, values: Floats | float) -> None:
            column = changes[table].numbers.setdefault(at, table.columns[at].values.copy())
            column[rows] = np.where(np.isfinite(column[rows]), values, np.nan)

        drawn = self._drawn(signs, factor, loudness, random)
        for track in self.tracks:
            table, rows, own = track.table, track.rows, self._rows[track]
            if "return" in track.fields:
                put(table, track.fields["return"], rows, _scrambled(track.values("return"), loudness, random))
                continue
            closes, new = track.values("close"), drawn[track]["close"]
            for name, at in track.fields.items():
                put(table, at, rows, drawn[track][name])
            for at in track.followers:
                old = table.columns[at].values[rows]
                with np.errstate(all="ignore"):
                    is_tied = np.nanmedian(np.abs(np.diff(np.log(old / closes)))) < 0.5 * np.median(
                        np.abs(np.diff(np.log(closes)))
                    )
                put(
                    table,
                    at,
                    rows,
                    new * np.nanmedian(old / closes) if is_tied else _walk(old, signs[own], loudness, random),
                )
            for at in track.own_returns:
                put(table, at, rows, _in_the_same_form(table.columns[at].values[rows], closes, new))
        for table in self.tables:
            for at, rows in ((at, rows) for at in (*table.others, *table.flags) for rows in table.entities.values()):
                column = table.columns[at]
                if INCOME.search(column.name):
                    put(table, at, rows, 0.0)
                elif (table, at) in self._ready_made:
                    put(table, at, rows, _scrambled(column.values[rows], loudness, random))
                elif at in table.others and table.tracks and is_price(column.name, column.values[rows]):
                    put(
                        table,
                        at,
                        rows,
                        _walk(column.values[rows], random.choice([-1.0, 1.0], len(rows)), loudness, random),
                    )
            for at in (
                at for at, each in enumerate(table.columns) if each.name in table.fixed and INCOME.search(each.name)
            ):
                changes[table].numbers[at] = table.columns[at].values * 0
        return changes

    def _drawn(self, signs: Floats, factor: Floats, loudness: float, random: np.random.Generator) -> dict[Track, Bars]:
        by_content: dict[bytes, Bars] = {}

        def like(track: Track, old: Bars) -> Bars:
            own, key = self._rows[track], old["close"].tobytes() + "".join(sorted(old)).encode()
            if key not in by_content:  # A second file may repeat an asset.
                by_content[key] = (
                    self._bars(track, old, signs[own], factor[own], loudness, random)
                    if len(old) > 1
                    else {"close": _walk(old["close"], signs[own], loudness, random)}
                )
            return by_content[key]

        priced = [each for each in self.tracks if "close" in each.fields]
        drawn = {track: like(track, {name: track.values(name) for name in track.fields}) for track in priced}
        for family in self.families:
            bars = like(family.leader, family.bars)
            drawn |= {track: {own: bars[name]} for name, (track, own) in family.parts.items() if name != own}
            drawn[family.leader] = bars
            drawn |= {copy: family.drawn(copy, bars, drawn[copy]) for copy in family.copies}
        return drawn

    def _bars(
        self, track: Track, old: Bars, signs: Floats, factor: Floats, loudness: float, random: np.random.Generator
    ) -> Bars:
        """The file's own gaps with new signs, and from each open one Brownian path, with its exact extremes."""
        closes = old["close"]
        before = np.append(closes[0], closes[:-1])
        opens = np.where(old["open"] > 0, old["open"], before) if "open" in old else before
        gaps = _flipped(opens / before - 1, signs, loudness, random)
        squares = np.log(closes / opens).clip(-LARGEST_MOVE, LARGEST_MOVE) ** 2
        window = np.ones(min(SMOOTHED_BARS, len(closes)))
        deviation = loudness * np.sqrt(
            np.convolve(squares, window, "same") / np.convolve(np.ones(len(closes)), window, "same") / STEPS
        )
        loading = self._loadings[track]
        normals = np.sign(loading) * np.sqrt(abs(loading)) * factor + np.sqrt(
            1 - abs(loading)
        ) * random.standard_normal(factor.shape)
        damping = _damping(np.log1p(gaps) + deviation * normals.sum(axis=1) - STEPS * deviation**2 / 2)
        gaps, deviation = gaps * damping, (deviation * damping)[:, None]
        steps = deviation * normals - deviation**2 / 2
        ends = np.cumsum(steps, axis=1)
        # The extreme of a Brownian bridge, from its two ends and a uniform draw.
        up, down = np.sqrt(steps**2 - 2 * deviation**2 * np.log(1 - random.random((2, *steps.shape))))
        new_closes = closes[0] * np.exp(np.cumsum(np.log1p(gaps) + ends[:, -1]))
        new_opens = new_closes * np.exp(-ends[:, -1])
        return {
            "open": new_opens,
            "high": new_opens * np.exp((ends + (up - steps) / 2).max(axis=1)),
            "low": new_opens * np.exp((ends - (down + steps) / 2).min(axis=1)),
            "close": new_closes,
        }


def _may_be_earned(table: Table, at: int, earned: Sequence[Floats]) -> bool:
    """A ready-made return: it is like one, or a position is multiplied by its values."""
    values = table.columns[at].values
    own = values[np.isfinite(values) & (values != 0)]
    is_centred = len(own) > 0 and 0.2 < np.mean(own > 0) < 0.8
    if is_centred and any(np.isin(own[:: max(len(own) // 200, 1)], each).mean() > 0.3 for each in earned):
        return True
    return bool(is_centred) and is_white(values[max(table.entities.values(), key=len)])


def _scrambled(returns: Floats, loudness: float, random: np.random.Generator) -> Floats:
    """Such columns may be one another's inputs and outcomes, so they share no signs."""
    flips = random.choice([-1.0, 1.0], len(returns)) * random.uniform(0.9, 1.1, len(returns))
    return np.asarray(returns * flips * min(loudness, 1))


def _flipped(moves: Floats, signs: Floats, loudness: float, random: np.random.Generator) -> Floats:
    """One sign for all assets on a date keeps how they move together, and leaves no mean."""
    return np.asarray(
        (moves * loudness * random.uniform(0.9, 1.1, len(moves))).clip(-LARGEST_MOVE, LARGEST_MOVE) * signs
    )


def _walk(prices: Floats, signs: Floats, loudness: float, random: np.random.Generator) -> Floats:
    present = np.flatnonzero(prices > 0)
    new, old = prices.copy(), prices[present]
    moves = _flipped(np.append(0.0, old[1:] / old[:-1] - 1), signs[present], loudness, random)
    new[present] = old[:1] * np.cumprod(1 + moves * _damping(np.log1p(moves)))
    return new


def _damping(logs: Floats) -> Floats:
    """Set for each block by the level at its start, which is known by then, so the price stays a martingale."""
    levels = np.append(0.0, np.cumsum(logs))[: len(logs) : BLOCK]
    return np.repeat(np.where(np.minimum.accumulate(levels) < np.log(FLOOR), 0.2, 1.0), BLOCK)[: len(logs)]


def _in_the_same_form(returns: Floats, closes: Floats, new: Floats) -> Floats:
    def forms(prices: Floats) -> list[Floats]:
        logs = np.diff(np.log(prices), prepend=np.log(prices[0]))
        return [np.expm1(logs), logs, 100 * np.expm1(logs), 100 * logs]

    return forms(new)[int(np.argmin([np.nanmean(np.abs(each - returns)[1:]) for each in forms(closes)]))]

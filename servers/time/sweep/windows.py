"""When the chosen variant earned its result."""

import numpy as np

from holdwater.servers.time.returns.shape import Dates, equal_parts, place
from holdwater.servers.time.sweep.result import EdgeWindow, Window
from holdwater.shared.stats.serial import Floats, mean_test
from holdwater.shared.stats.sharpe import annual_sharpe

MOST_WINDOWS = 6
SHORTEST_WINDOW = 10
# An edge lives in one stretch when a third of the record or less holds this much, and the rest shows nothing.
STRETCHES = (1 / 12, 1 / 8, 1 / 6, 1 / 5, 1 / 4, 1 / 3)
LION_SHARE = 2 / 3
NOTHING_T = 2.0
# How far the stretch must stand out, in standard errors. A steady edge does so in about one record of forty.
STANDS_OUT = 3.4


def by_window(values: Floats, chosen: int, dates: Dates, periods_per_year: float) -> list[Window]:
    own, windows = values[:, chosen], []
    total = float(own.sum())
    for rows in equal_parts(len(own), min(MOST_WINDOWS, max(len(own) // SHORTEST_WINDOW, 1))):
        part = values[rows]
        standing = part.sum(axis=0) / np.sqrt(np.maximum(np.einsum("ij,ij->j", part, part), 1e-300))
        windows.append(
            Window(
                start=place(dates, rows.start),
                end=place(dates, rows.stop - 1),
                sharpe=annual_sharpe(own[rows], periods_per_year),
                profit_share=float(own[rows].sum()) / total if total > 0 else None,
                rank=1 + int((standing > standing[chosen]).sum()),
            )
        )
    return windows


def edge_window(own: Floats, dates: Dates, periods_per_year: float) -> EdgeWindow | None:
    """The stretch that holds the edge, if one does. It slides, so an edge across two windows is found too."""
    n, running = len(own), np.concatenate([[0.0], np.cumsum(own)])
    total = float(running[-1])
    if total <= 0:
        return None
    candidates = []
    for length in {max(round(n * stretch), 2) for stretch in STRETCHES}:
        sums = running[length:] - running[:-length]
        first = int(sums.argmax())
        contrast = (sums[first] - total * length / n) / np.sqrt(length * (1 - length / n))
        if sums[first] >= LION_SHARE * total:
            candidates.append((float(contrast), first, first + length))
    if not candidates:
        return None
    contrast, first, stop = max(candidates)
    rest = np.delete(own, slice(first, stop))
    elsewhere = mean_test(rest)
    if elsewhere.t >= NOTHING_T or contrast < STANDS_OUT * elsewhere.sd * np.sqrt(elsewhere.inflation):
        return None
    return EdgeWindow(
        start=place(dates, first),
        end=place(dates, stop - 1),
        profit_share=float(own[first:stop].sum()) / total,
        sharpe_inside=annual_sharpe(own[first:stop], periods_per_year),
        sharpe_elsewhere=annual_sharpe(rest, periods_per_year),
    )

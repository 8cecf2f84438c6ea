"""Charts as SVG images. They hold figures only: every word is on the page, where it is escaped and translated."""

import base64
import io
import threading
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import matplotlib
import numpy as np
from matplotlib import dates, ticker
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import NDArray

from holdwater.servers.audit.report.figures import count, is_number, number
from holdwater.shared.series import Series
from holdwater.shared.stats.sharpe import log_growth

INK, MUTED, RULE = "#16202c", "#5b6675", "#e3e7ec"
BLUE, GREY, RED, SAND = "#1d5fb8", "#98a2b0", "#b42318", "#fdf1df"
STYLE: dict[Any, Any] = {
    "svg.fonttype": "none",
    "svg.hashsalt": "holdwater",
    "font.sans-serif": ["Inter", "Helvetica Neue", "Segoe UI", "Arial", "DejaVu Sans"],
    "font.size": 9,
    "text.parse_math": False,
    "axes.edgecolor": GREY,
    "axes.grid": True,
    "axes.grid.axis": "y",
    "axes.axisbelow": True,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.spines.left": False,
    "grid.color": RULE,
    "xtick.color": GREY,
    "xtick.labelcolor": MUTED,
    "ytick.labelcolor": MUTED,
    "ytick.left": False,
    "lines.linewidth": 1.6,
    "timezone": "UTC",
}
WIDE, SHALLOW, NARROW, SMALL = (10.0, 3.8), (10.0, 2.8), (3.7, 3.2), (4.4, 2.4)
MOST_POINTS = 2400
LOG_SCALE_FROM = 20.0
# Growth beyond this is drawn at it, so that a leak's absurd profit cannot overflow.
LARGEST_LOG = 200.0

_styling = threading.Lock()  # matplotlib's settings are global.


@dataclass(frozen=True)
class Chart:
    """Data URLs. A wide chart is drawn again for phones, where shrinking it would leave it unreadable."""

    image: str
    narrow: str | None = None
    is_log: bool = False
    has_benchmark: bool = False
    is_shaded: bool = False


def equity(returns: Series, benchmark: Series | None, open_book_until: str | None) -> Chart:
    """Growth of 1 above its drawdown. Months before `open_book_until` are shaded."""
    x = np.arange(len(returns.values) + 1.0)
    if returns.dates is not None:
        days = dates.date2num(returns.dates)  # type: ignore[no-untyped-call]
        x = np.concatenate([[days[0] - (np.median(np.diff(days)) if len(days) > 1 else 1)], days])
    logs = _log_equity(returns)
    growth, drawdown = np.exp(np.clip(logs, -LARGEST_LOG, LARGEST_LOG)), np.expm1(logs - np.maximum.accumulate(logs))
    is_log = bool(growth.max() > LOG_SCALE_FROM)
    if benchmark is not None and len(benchmark.values) != len(returns.values):
        benchmark = None
    edge = x[0]
    if open_book_until and returns.dates is not None:
        edge = min(dates.date2num(np.datetime64(open_book_until, "D")), x[-1])  # type: ignore[no-untyped-call]

    def draw(figure: Figure) -> None:
        top, bottom = figure.subplots(2, sharex=True, height_ratios=(2.6, 1))
        if benchmark is not None:
            market = np.exp(np.clip(_log_equity(benchmark), -LARGEST_LOG, LARGEST_LOG))
            top.plot(*_thinned(x, market), color=GREY, linewidth=1.1)
        top.plot(*_thinned(x, growth), color=BLUE)
        top.tick_params(bottom=False)
        if is_log:
            top.set_yscale("log")
            top.minorticks_off()
        top.yaxis.set_major_formatter(lambda value, _: f"{value:.0e}" if value >= 1e7 else number(value))
        bottom.fill_between(*_thinned(x, drawdown), color=RED, alpha=0.3, linewidth=0)
        bottom.plot(*_thinned(x, drawdown), color=RED, linewidth=0.7)
        bottom.set_ylim(min(drawdown.min() * 1.08, -0.001), 0)
        bottom.yaxis.set_major_locator(ticker.MaxNLocator(3, steps=[1, 2, 5, 10]))
        bottom.yaxis.set_major_formatter(lambda value, _: f"{number(100 * value)}%")
        bottom.set_xlim(x[0], x[-1])
        if returns.dates is not None:
            _date_axis(bottom, x[-1] - x[0], most=int(figure.get_figwidth()) + 1)
        if edge > x[0]:
            for axes in (top, bottom):
                axes.axvspan(x[0], edge, color=SAND, linewidth=0, zorder=0)

    return Chart(_svg(draw, WIDE), _svg(draw, NARROW), is_log, benchmark is not None, bool(edge > x[0]))


def cost_curve(costs: Mapping[str, Any]) -> Chart | None:
    """The Sharpe ratio against the one-way cost, with a ring at the cost that was charged."""
    points = _points(costs.get("grid"), "costs_bps", "sharpe")
    if not points:
        return None

    def draw(figure: Figure) -> None:
        axes = figure.subplots()
        axes.axhline(0, color=MUTED, linewidth=0.8)
        _curve(axes, points, costs.get("costs_bps"))
        if is_number(even := costs.get("break_even_bps")) and even <= max(points):
            axes.axvline(even, color=RED, linewidth=1, linestyle=(0, (4, 3)))

    return Chart(_svg(draw, SMALL))


def bar_curve(needs: Mapping[int, float], has: float, fails_from: int | None, now: int | None) -> Chart:
    """What a test needs as the trials grow, against what the strategy has. Counts that fail it are shaded."""

    def draw(figure: Figure) -> None:
        axes = figure.subplots()
        axes.set(xscale="log", xlim=(1, max(needs)))
        if fails_from:
            axes.axvspan(fails_from, max(needs), color=SAND, linewidth=0, zorder=0)
        axes.plot(list(needs), list(needs.values()), color=RED)
        axes.axhline(has, color=BLUE)
        if now:
            axes.plot(
                now, has, marker="o", markersize=10, color=INK, fillstyle="none", markeredgewidth=1.5, clip_on=False
            )
        level = max(has, needs[now or 1])
        axes.set_ylim(min(0, 1.2 * has), 1.08 * min(max(level, *needs.values()), 2 * level))
        axes.xaxis.set_major_locator(ticker.LogLocator(numticks=int(figure.get_figwidth()) + 2))
        axes.minorticks_off()
        axes.xaxis.set_major_formatter(lambda value, _: count(round(value)))

    return Chart(_svg(draw, SHALLOW), _svg(draw, NARROW))


def climb_curve(steps: object) -> Chart | None:
    """The best Sharpe ratio so far, over the band that the same steps reach on noise."""
    best, low, high = (_points(steps, "tries", name) for name in ("best", "noise_low", "noise_high"))
    if len(best) < 2:
        return None

    def draw(figure: Figure) -> None:
        axes = figure.subplots()
        axes.fill_between(list(low), list(low.values()), list(high.values()), color=GREY, alpha=0.35, linewidth=0)
        axes.step(list(best), list(best.values()), where="post", color=BLUE)
        axes.set_xlim(1, max(best))
        axes.xaxis.set_major_locator(ticker.MaxNLocator(6, integer=True))

    return Chart(_svg(draw, SHALLOW), _svg(draw, NARROW))


def _points(rows: object, x: str, y: str) -> dict[float, float]:
    pairs = ((row.get(x), row.get(y)) for row in (rows if isinstance(rows, Sequence) else ()))
    return dict(sorted((left, right) for left, right in pairs if is_number(left) and is_number(right)))


def _curve(axes: Axes, points: Mapping[float, float], marked: object) -> None:
    axes.plot(list(points), list(points.values()), color=BLUE, marker="o", markersize=3)
    if is_number(marked) and marked in points:
        axes.plot(marked, points[marked], marker="o", markersize=10, color=INK, fillstyle="none", markeredgewidth=1.5)


def _date_axis(axes: Axes, days: float, most: int) -> None:
    years = days / 365.25
    locator: ticker.Locator
    if years > 3:
        locator, form = dates.YearLocator(int(years // most) + 1), "%Y"  # type: ignore[no-untyped-call]
    elif days > 90:
        step = next(each for each in (1, 2, 3, 6, 12) if 12 * years / each <= most)
        locator, form = dates.MonthLocator(range(1, 13, step)), "%Y-%m"  # type: ignore[no-untyped-call]
    else:
        locator, form = ticker.MaxNLocator(most // 2 + 1, integer=True), "%Y-%m-%d"
    axes.xaxis.set_major_locator(locator)
    axes.xaxis.set_major_formatter(dates.DateFormatter(form))  # type: ignore[no-untyped-call]


def _log_equity(series: Series) -> NDArray[np.float64]:
    return np.concatenate([[0.0], np.cumsum(log_growth(series.values))])


def _thinned(x: NDArray[np.float64], y: NDArray[np.float64]) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Each stretch's lowest and highest point, so that a long series keeps its worst day."""
    if len(y) <= MOST_POINTS:
        return x, y
    stretches = np.array_split(np.arange(len(y)), MOST_POINTS // 2)
    kept = sorted({0, len(y) - 1, *(each[pick(y[each])] for each in stretches for pick in (np.argmin, np.argmax))})
    return x[kept], y[kept]


def _svg(draw: Callable[[Figure], None], size: tuple[float, float]) -> str:
    stream = io.BytesIO()
    with _styling, matplotlib.rc_context():
        matplotlib.rcdefaults()  # A user's matplotlibrc must not change a report.
        matplotlib.rcParams.update(STYLE)
        figure = Figure(figsize=size, layout="constrained")
        draw(figure)
        figure.savefig(stream, format="svg", transparent=True, metadata={"Date": None, "Creator": None})
    return "data:image/svg+xml;base64," + base64.b64encode(stream.getvalue()).decode()

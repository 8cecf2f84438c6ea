"""Records the orders given to backtrader, backtesting.py, vectorbt and bt: the decisions, and what was then held.

Each run of an engine is a book. Its orders are timed by the engine's own clock, beside the bars that it was fed, so
that no time zone or relabelling of bars can make an order look early.
"""

from __future__ import annotations

import functools
from array import array
from collections.abc import Callable
from typing import Any

from . import values
from .patching import Patch, wrap
from .record import Bars, EngineRun, Order
from .recorder import Recorder

DAYS_TO_1970 = 719163


def open_book(recorder: Recorder, engine: str) -> EngineRun:
    recorder.books.append(EngineRun(engine, recorder.sources.project_lines(), recorder.clock))
    return recorder.books[-1]


class Engines:
    def __init__(self, recorder: Callable[[], Recorder]) -> None:
        self._recorder = recorder
        self._book = EngineRun("", [], 0)
        self._at_open = False

    def patches(self) -> list[tuple[str, Patch]]:
        return [
            ("backtrader", self._backtrader),
            ("backtesting.backtesting", self._backtesting),
            ("vectorbt", self._vectorbt),
            ("bt.backtest", self._bt),
        ]

    def _order(self, time: int, text: str) -> None:
        self._book.orders.append(Order(time, self._at_open, text, self._recorder().sources.caller()))

    def _backtrader(self, module: Any) -> None:
        def clock(datas: Any) -> int:
            return _from_ordinal(max((data.datetime[0] for data in datas if len(data)), default=0.0))

        def run(original: Any, cerebro: Any, *args: Any, **options: Any) -> Any:
            book = self._book = open_book(self._recorder(), "backtrader")
            self._feeds, book.feeds = cerebro.datas, len(cerebro.datas)
            result = original(cerebro, *args, **options)
            feed = max(cerebro.datas, key=lambda data: len(data.close.array))
            times = array("q", (_from_ordinal(each) for each in feed.datetime.array if each == each))
            book.bars = Bars(times.tobytes(), *(array("d", line.array).tobytes() for line in (feed.open, feed.close)))
            return result

        def order(side: str, original: Any, strategy: Any, *args: Any, **options: Any) -> Any:
            placed = original(strategy, *args, **options)
            if placed is not None:
                # Before the open, backtrader's own sizing reads the close, which is not the strategy's doing.
                terms = () if self._at_open else (abs(placed.size), placed.price)
                self._order(clock(strategy.datas), _order_text(side, placed.data._name, *terms))
            return placed

        def before_open(original: Any, *args: Any) -> Any:
            self._at_open = True
            try:
                return original(*args)
            finally:
                self._at_open = False

        def value(original: Any, broker: Any) -> None:
            original(broker)
            self._book.equity.append((clock(self._feeds), float(broker.getvalue())))
            for data, position in broker.positions.items():
                self._book.held += float(position.size), float(data.close[0])

        wrap(module, "Cerebro.run", lambda original, cerebro, **options: original(cerebro, **{**options, "maxcpus": 1}))
        wrap(module, "Cerebro.runstrategies", run)
        wrap(module, "brokers.BackBroker.next", value)
        for side in ("buy", "sell"):
            wrap(module, f"Strategy.{side}", functools.partial(order, side))
        for name in ("_next_open", "_oncepost_open"):
            wrap(module, f"Strategy.{name}", before_open)

    def _backtesting(self, module: Any) -> None:
        def run(original: Any, backtest: Any, **options: Any) -> Any:
            book = self._book = open_book(self._recorder(), "backtesting.py")
            self._times = _feed(book, backtest._data["Open"], backtest._data["Close"])
            result = original(backtest, **options)
            book.equity = list(zip(self._times, result["_equity_curve"]["Equity"].tolist()))
            return result

        def order(original: Any, broker: Any, size: float, *args: Any, **options: Any) -> Any:
            terms = [each for each in (*args[:4], options.get("limit"), options.get("stop")) if isinstance(each, float)]
            self._order(
                self._times[len(broker._data) - 1], _order_text("buy" if size > 0 else "sell", "", abs(size), *terms)
            )
            return original(broker, size, *args, **options)

        def close(original: Any, trade: Any, *args: Any, **options: Any) -> Any:
            self._order(self._times[len(trade._Trade__broker._data) - 1], "close")
            return original(trade, *args, **options)

        def value(original: Any, broker: Any) -> None:
            original(broker)
            self._book.held += float(sum(each.size for each in broker.trades)), float(broker.last_price)

        wrap(module, "Backtest.run", run)
        wrap(module, "_Broker.next", value)
        wrap(module, "_Broker.new_order", order)
        wrap(module, "Trade.close", close)

    def _vectorbt(self, module: Any) -> None:
        def run(names: tuple[str, ...], original: Any, close: Any, *args: Any, **options: Any) -> Any:
            portfolio = original(close, *args, **options)
            if values.library(close) not in ("pandas", "numpy"):
                return portfolio
            book = self._book = open_book(self._recorder(), "vectorbt")
            price: Any = options.get("price")
            price = options.get("open") if isinstance(price, float) and price < 0 else price  # Its sign for the open.
            is_priced = bool(values.library(price)) and len(price) == len(close)
            times = _feed(book, price if is_priced else close, close)
            # An order that is filled at the price of its own row must be known when that price is.
            self._at_open = book.bars is not None and book.bars.opens != book.bars.closes
            for name, given in {**dict(zip(names, args)), **options}.items():
                if name in names and values.library(given):
                    self._orders_in(name, given, times)
            self._at_open = False
            worth = values.floats(portfolio.value()).reshape(len(times), -1)
            # Columns that were fed the same prices are variants of one another.
            fed = values.floats(portfolio.close).reshape(len(times), -1)[-40:]
            if fed.shape[1] == worth.shape[1]:
                alike = (values.numpy().nan_to_num(fed - fed[:, :1]) == 0).all(axis=0)
                book.variants = len({each.tobytes() for each in worth.T[alike]})
            book.equity = list(zip(times, worth.sum(axis=1).tolist())) if book.variants == 1 else []
            book.held = _held(portfolio.assets(), portfolio.close) if book.variants == 1 else []
            return portfolio

        signals = ("entries", "exits", "short_entries", "short_exits")
        wrap(module, "Portfolio.from_signals", functools.partial(run, signals))
        wrap(module, "Portfolio.from_orders", functools.partial(run, ("size",)))

    def _bt(self, module: Any) -> None:
        def run(original: Any, backtest: Any) -> Any:
            if backtest.has_run:
                return original(backtest)
            book = self._book = open_book(self._recorder(), "bt")
            result = original(backtest)
            times = _feed(book, backtest.data, backtest.data)
            held = backtest.strategy.positions.reindex(backtest.data.index).fillna(0).sort_index(axis=1)
            self._orders_in("trade", held.diff(), times)
            book.held = _held(held, backtest.data.reindex(columns=held.columns))
            book.equity = list(zip(times, backtest.strategy.prices.tolist()))
            return result

        wrap(module, "Backtest.run", run)

    def _orders_in(self, name: str, table: Any, times: list[int]) -> None:
        """One order for each row, however many assets or variants it has."""
        if (numbers := values.floats(table)) is None or len(numbers) != len(times):
            return
        numbers, line = values.numpy().nan_to_num(numbers.reshape(len(times), -1)), self._recorder().sources.caller()
        for row in numbers.any(axis=1).nonzero()[0].tolist():
            (columns,) = numbers[row].nonzero()
            first = [_order_text(name, f"column {at}", numbers[row, at]) for at in columns[:3]]
            rest = [f"and more ({values.digest(numbers[row].astype('f4')):x})"] if len(columns) > 3 else []
            self._book.orders.append(Order(times[row], self._at_open, ", ".join(first + rest), line))


def _feed(book: EngineRun, opens: Any, closes: Any) -> list[int]:
    """Note the bars of a pandas feed, and give their times. Without dates, a bar's number is its time."""
    stamps = values.stamps(closes.index) if values.library(closes) == "pandas" else None
    times: list[int] = list(range(len(closes))) if stamps is None else stamps.tolist()
    prices = (values.numpy().nansum(values.floats(each).reshape(len(times), -1), axis=1) for each in (opens, closes))
    book.feeds = closes.size // max(len(times), 1)
    book.bars = Bars(array("q", times).tobytes(), *(each.tobytes() for each in prices))
    return times


def _held(units: Any, closes: Any) -> list[float]:
    sides = [values.floats(each) for each in (units, closes)]
    if any(each is None for each in sides) or sides[0].size != sides[1].size:
        return []
    # Every bar, asset by asset: a price that repeats is then dated by its neighbours.
    held, prices = (each.reshape(len(each), -1).T for each in sides)
    is_traded = (held != 0).any(axis=1)
    return list(values.numpy().column_stack([held[is_traded].ravel(), prices[is_traded].ravel()]).ravel().tolist())


def _from_ordinal(days: float) -> int:
    return int((days - DAYS_TO_1970) * 86_400 + 1e-5) * 10**9


def _order_text(side: str, asset: str, *terms: float | None) -> str:
    return " ".join(filter(None, [side, asset, *(f"{each:.7g}" for each in terms if each is not None)]))

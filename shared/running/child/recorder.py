"""The hooks that the rewritten script calls. Each one gives the script exactly what its own code would have."""

from __future__ import annotations

import operator
import re
import sys
from array import array
from collections.abc import Callable
from typing import Any

from . import operands, values
from .jobs import ALL_VALUES, Tamper
from .operands import Pair
from .record import TOO_MANY_VALUES, EngineRun, Line, Pairing, Record, Snapshot, Statement
from .sources import Sources

MAX_SCALARS = 3_000_000
MAX_PRODUCT_BYTES = 400_000_000
MAX_SNAPSHOT_BYTES = 300_000_000
MAX_STEPS = 2_000_000
MAX_BALANCES = 200_000
BALANCE = re.compile(r"(?i)cash|equity|capital|balance|total|pnl|profit|wealth|nav\b|money|growth|account|bank")
MAX_TRADES = 20_000
DATED_EVALUATIONS = 400
SNAPSHOTS_PER_SITE = 6
FIGURES_PER_SITE = 200
AIMED_EVALUATIONS = 60
NUDGE = 1e-5
TOO_MANY = "it ran too often to be recorded whole"
PLAIN = (int, float, bool)


class Recorder:
    def __init__(self, sources: Sources, detail: int, tamper: Tamper | None, relocated: Callable[[str], str]) -> None:
        self.sources, self.detail, self.tamper, self.relocated = sources, detail, tamper, relocated
        self.calendar = values.Calendar()
        self.products: dict[str, Pairing] = {}
        self.scalars: dict[int, array[float]] = {}
        self.choices: dict[int, list[Any]] = {}
        self.figures: dict[int, list[int | None]] = {}
        self.totals: dict[int, float] = {}
        self.statements: dict[int, Statement] = {}
        self.calls: set[tuple[int, Line]] = set()
        self.books: list[EngineRun] = []
        self.started: dict[int, int] = {}
        self.caps: dict[int, str] = {}
        self.aimed: dict[tuple[Line, int], list[Snapshot] | None] = {}
        self.clock = 0
        self._held: dict[int, tuple[Any, str | None]] = {}
        self._balances: dict[int, int | None] = {}
        self._kept: dict[int, Any] = {}
        self._product_bytes = self._snapshot_bytes = 0
        self._nudged = set(tamper.sites if tamper else ())

    # Operations

    def mul(self, site: int, left: Any, right: Any, apply: Callable[[Any, Any], Any] = operator.mul) -> Any:
        if _is_number(left) and _is_number(right):
            return self._scalar(site, apply, left, right)
        if values.library(left) == values.library(right) == "polars" and type(left).__name__ == "Expr":
            return self._tapped(site, "product", left * right, left, right)
        return self._paired(site, apply(left, right), lambda: operands.product(left, right))

    def imul(self, site: int, left: Any, right: Any) -> Any:
        if not values.library(left) or values.library(left) == "polars":
            return self.mul(site, left, right, operator.imul)
        before = left.copy()
        left *= right
        return self._paired(site, left, lambda: operands.product(before, right))

    def matmul(self, site: int, left: Any, right: Any) -> Any:
        return self._paired(site, left @ right, lambda: operands.dot(left, right))

    def truediv(self, site: int, left: Any, right: Any) -> Any:
        return self._priced(site, operator.truediv, left, right)

    def floordiv(self, site: int, left: Any, right: Any) -> Any:
        return self._priced(site, operator.floordiv, left, right)

    def sub(self, site: int, left: Any, right: Any) -> Any:
        return self._priced(site, operator.sub, left, right)

    def compare(self, site: int, name: str, left: Any, right: Any) -> Any:
        if isinstance(left, float) and isinstance(right, float):
            return self._scalar(site, getattr(operator, name), left, right)
        return getattr(operator, name)(left, right)

    def use(self, site: int, value: Any) -> Any:
        return self._scalar(site, _first, value, 1.0) if isinstance(value, float) else value

    def select(self, site: int, source: Any, key: Any) -> Any:
        result = source[key]
        if isinstance(result, PLAIN) or not values.library(result):
            return result
        return self._paired(site, result, lambda: operands.selection(source, key))

    def method(self, site: int, function: Any, name: str) -> Any:
        def call(*args: Any, **options: Any) -> Any:
            result, owner = function(*args, **options), getattr(function, "__self__", None)
            if type(result).__name__ == "Expr":
                is_product = name == "mul" and type(args[0]).__name__ == "Expr"
                return self._tapped(site, "product", result, owner, args[0]) if is_product else result
            return self._paired(site, result, lambda: operands.method(name, owner, args, options))

        return call

    def evaluator(self, site: int, function: Any, left: str, right: str) -> Any:
        """pandas' `frame.eval("position * returns")`."""

        def call(text: str, **options: Any) -> Any:
            result, frame = function(text, **options), getattr(function, "__self__", None)
            if values.library(frame) != "pandas":
                return result
            return self._paired(site, result, lambda: operands.evaluated(frame, text, left, right))

        return call

    def reducer(self, site: int, function: Any, name: str) -> Any:
        """A mean or sum. It may be over the returns of the assets or the days that were picked."""

        def call(*args: Any, **options: Any) -> Any:
            owner = getattr(function, "__self__", None)
            if type(owner).__name__ == "Expr" and name == "mean":
                return self._logged(site, owner).mean()
            result = function(*args, **options)
            if (picked := self._attempt(site, operands.reduced, owner, args)) is None:
                return result
            if name == "mean" and type(owner).__name__ == "SeriesGroupBy":
                result = self._paired(site, result, lambda: operands.buckets(owner, picked))
            if len(log := self._log(site)) < MAX_SCALARS and picked.size <= MAX_TRADES:
                log.frombytes(values.numpy().column_stack([picked.ravel(), values.numpy().ones(picked.size)]).tobytes())
            if site in self._nudged and values.numpy().any(self._is_nudged(picked, picked)):
                return _nudged(result)
            is_basket = picked.ndim == 2 and options.get("axis") in (1, "columns")
            return self._paired(site, result, lambda: operands.basket(owner, picked)) if is_basket else result

        return call

    def then(self, site: int, condition: Any, value: Any) -> Any:
        is_lazy = type(condition).__name__ == type(value).__name__ == "Expr"
        return self._tapped(site, "mask", value, condition, value) if is_lazy else value

    def _priced(self, site: int, apply: Callable[[Any, Any], Any], left: Any, right: Any) -> Any:
        """A ratio or a difference, whose operands may be the prices that a trade was filled at."""
        if _is_number(left) and _is_number(right):
            return self._scalar(site, apply, left, right)
        result = apply(left, right)
        if (
            values.library(right) in ("numpy", "pandas")
            and getattr(result, "ndim", 0) == 1
            and 0 < len(result) <= MAX_TRADES
        ):
            sides = self._attempt(site, operands.aligned, left, right)
            if sides is not None and len(log := self._log(site)) < MAX_SCALARS:
                log.frombytes(sides.tobytes())
                if site in self._nudged:
                    return _nudged(result, self._is_nudged(sides[:, 0], sides[:, 1]))
        return result

    def _log(self, site: int) -> array[float]:
        if site not in self.scalars:
            self.scalars[site], self.started[site] = array("d"), self.clock
        return self.scalars[site]

    def _scalar(self, site: int, apply: Callable[[Any, Any], Any], left: Any, right: Any) -> Any:
        result = apply(left, right)
        log = self.scalars.get(site) or self._log(site)
        if self.tamper:
            if site in self._nudged and self._is_nudged(left, right):
                result = _nudged(result)
            elif self.tamper.key == str(site):
                result = result + self.tamper.amounts.get(len(log) // 2, 0.0)
        if len(log) < MAX_SCALARS:
            try:
                log.fromlist([left, right])
            except OverflowError:
                return result  # Too large for a float, so it is no price.
        return result

    def _is_nudged(self, left: Any, right: Any) -> Any:
        price = self.tamper and self.tamper.price
        return True if price is None else (left == price) | (right == price)

    def _paired(self, site: int, result: Any, find: Callable[[], list[Pair]]) -> Any:
        if self._product_bytes > MAX_PRODUCT_BYTES:
            self.caps[site] = TOO_MANY_VALUES
            return result
        for pair in self._attempt(site, find) or ():
            key = self._key(site, pair.column)
            is_dated = self.detail and (key not in self.products or len(self.products[key].shapes) < DATED_EVALUATIONS)
            dates = (
                self._attempt(site, self.calendar.of, pair.like)
                if is_dated and values.library(pair.like) == "pandas"
                else None
            )
            shape = (len(pair.left), pair.left.size // len(pair.left))
            if amounts := self._record(key, site, pair.kind, pair.left.tobytes(), pair.right.tobytes(), shape, dates):
                result = pair.disturb(result, values.numpy().array(amounts).reshape(pair.left.shape))
        return result

    def _key(self, site: int, column: str = "") -> str:
        """One line of a helper is another product for each place that calls it."""
        return f"{site}@{','.join(str(line) for _, line in self.sources.project_lines()[1:])}/{column}"

    def _record(
        self, key: str, site: int, kind: str, left: bytes, right: bytes, shape: tuple[int, int], dates: Any = None
    ) -> list[float]:
        """Keep one evaluation of a product. Gives what to add to each element, if this run disturbs it."""
        product = self.products.get(key) or self.products.setdefault(key, Pairing(site, kind, self.clock))
        start, product.size, product.ended = product.size, product.size + len(left) // 8, self.clock
        product.left.append(left)
        product.right.append(right)
        product.shapes.append(shape)
        product.dates.append(None if dates is None else dates.tobytes())
        self._product_bytes += 2 * len(left)
        if self.tamper is None or self.tamper.key != key:
            return []
        amounts = [self.tamper.amounts.get(at, 0.0) for at in range(start, product.size)]
        return amounts if any(amounts) else []

    def _tapped(self, site: int, kind: str, result: Any, left: Any, right: Any) -> Any:
        """A polars expression that reports its operands when it is evaluated, in whatever window or group."""
        polars = sys.modules["polars"]
        if type(right).__name__ != "Expr" or any(each.meta.has_multiple_outputs() for each in (left, right)):
            return result
        key = self._key(site)

        def tap(columns: Any) -> Any:
            product, *sides = columns
            if len(product) > 1 and all(len(each) == len(product) for each in sides) and product.dtype.is_float():
                one, other = (values.polars_bytes(each) for each in sides)
                if amounts := self._record(key, site, kind, one, other, (len(product), 1)):
                    return product + polars.Series(amounts).cast(product.dtype)
            return product

        options = (
            {"return_dtype": polars.dtype_of(result), "is_elementwise": True} if hasattr(polars, "dtype_of") else {}
        )
        return polars.map_batches([result, left.alias("_left"), right.alias("_right")], tap, **options)

    def _logged(self, site: int, expression: Any) -> Any:
        """A polars expression that reports the values which it is evaluated to."""
        polars = sys.modules["polars"]
        if not hasattr(polars, "self_dtype") or expression.meta.has_multiple_outputs():
            return expression

        def tap(series: Any) -> Any:
            if not series.dtype.is_float() or len(series) > MAX_TRADES or len(log := self._log(site)) > MAX_SCALARS:
                return series
            numbers = series.drop_nulls().to_list()
            log.extend(each for number in numbers for each in (number, 1.0))
            is_nudged = site in self._nudged and self.tamper and self.tamper.price in (None, *numbers)
            return _nudged(series) if is_nudged else series

        return expression.map_batches(tap, return_dtype=polars.self_dtype(), is_elementwise=True)

    # Choices and printed figures

    def chooser(self, site: int, function: Any, name: str) -> Any:
        def call(*args: Any, **options: Any) -> Any:
            if len(self.choices.get(site, ())) > 2:
                return function(*args, **options)
            if function in (max, min, sorted) and len(args) == 1 and not hasattr(args[0], "__len__"):
                args = (list(args[0]),)
            result = function(*args, **options)
            choice = self._attempt(site, operands.winner, name, getattr(function, "__self__", None), args, result)
            self.choices.setdefault(site, []).append(choice)
            self.started.setdefault(site, self.clock)
            return result

        return call

    def improves(self, site: int, test: Any) -> Any:
        """One round of `if score > best`. The winner is the last round that passed."""
        rounds, winner = self.choices.get(site, [(0, "")])[0]
        self.choices[site] = [(rounds + 1, f"number {rounds + 1}" if test else winner)]
        self.started[site] = self.clock
        return test

    def show(self, site: int, value: Any) -> Any:
        """A figure on its way to the user, before rounding."""
        shown = self.figures.setdefault(site, [])
        if len(shown) <= FIGURES_PER_SITE and not isinstance(value, str):
            shown.append(self._attempt(site, values.digest, value))
        elif isinstance(value, float) and value == value:
            self.totals[site] = self.totals.get(site, 0.0) + value
        return value

    # Statements

    def enter(self, site: int) -> None:
        self._count(site)
        callers = self.sources.project_lines(2)[1:]
        if callers:
            self.calls.add((site, callers[0]))

    def note(self, site: int, value: Any) -> Any:
        self.hold(site, value, None)
        return self.step(site, value) if self.detail == ALL_VALUES else value

    def step(self, site: int, value: Any) -> Any:
        statement = self.statements.get(site) or self._statement(site)
        if self.clock < MAX_STEPS:
            statement.steps.append(
                (self.clock, self._attempt(site, values.digest, value), value if type(value) in PLAIN else None)
            )
        return value

    def keep(self, site: int, value: Any) -> Any:
        self._kept[site] = value
        return value

    def kept(self, site: int) -> Any:
        return self._kept.pop(site, None)

    def hold_attribute(self, site: int, owner: Any, name: str) -> None:
        self.hold(site, getattr(owner, "__dict__", {}).get(name), None)

    def hold(self, site: int, value: Any, column: str | None) -> None:
        statement = self._count(site)
        if (place := self._balances[site]) is not None and len(statement.balances) < MAX_BALANCES:
            balance = value[place] if type(value) is tuple and place < len(value) else value
            statement.balances += [float(balance)] if isinstance(balance, float) else []
        if statement.count > SNAPSHOTS_PER_SITE:
            if self._held.get(site, (None,))[0] is not value:
                statement.held_since = self.clock
            self._held[site] = value, column
        else:
            statement.snapshots.append(self._snapshot(site, value, column))
            statement.clocks.append(self.clock)

    def aim(self, label: str, lines: tuple[int, ...], number: int, value: Any) -> Any:
        known = self.aimed.get(((label, lines[0]), number), [])
        is_whole = known is not None and len(known) < AIMED_EVALUATIONS
        taken = [*(known or ()), self._snapshot(-1, value, None)] if is_whole else None
        self.aimed.update({((label, line), number): taken for line in lines})
        return value

    def _statement(self, site: int) -> Statement:
        self.statements[site] = Statement(self.clock)
        names = enumerate(self.sources.sites[site].text.split(","))
        self._balances[site] = next((at for at, name in names if BALANCE.search(name)), None)
        return self.statements[site]

    def _count(self, site: int) -> Statement:
        self.clock += 1
        statement = self.statements.get(site) or self._statement(site)
        statement.count += 1
        statement.ended = self.clock
        return statement

    def _attempt(self, site: int, function: Callable[..., Any], *args: Any) -> Any:
        """None if the recording fails. The script must run on, and the gap in coverage is reported."""
        try:
            return function(*args)
        except Exception as error:
            self.caps[site] = f"{type(error).__name__}: {error}"
            return None

    def _snapshot(self, site: int, value: Any, column: str | None) -> Snapshot:
        is_lazy = type(value).__name__ == "LazyFrame"
        if self._snapshot_bytes > MAX_SNAPSHOT_BYTES or (is_lazy and self.detail != ALL_VALUES):
            return Snapshot()
        # Collecting a lazy frame evaluates its products, which is not the script's doing.
        products, self.products = self.products, {} if is_lazy else self.products
        taken: Snapshot = self._attempt(site, values.snapshot, value, self.calendar, column) or Snapshot()
        self.products = products
        self._snapshot_bytes += sum(map(len, taken.columns.values()))
        return taken

    def finish(self, record: Record) -> None:
        for site, (value, column) in self._held.items():
            self.statements[site].snapshots.append(self._snapshot(site, value, column))
            self.statements[site].clocks.append(self.statements[site].ended)
        full = [site for site, log in self.scalars.items() if len(log) >= MAX_SCALARS]
        record.caps = dict.fromkeys(full, TOO_MANY) | self.caps
        record.scalars = {site: log.tobytes() for site, log in self.scalars.items()}
        record.shown = {site: shown for site, shown in self.figures.items() if len(shown) <= FIGURES_PER_SITE}
        record.totals = {site: values.digest([self.figures[site], total]) for site, total in self.totals.items()}
        record.products, record.choices, record.statements = self.products, self.choices, self.statements
        record.calls, record.books, record.started, record.aimed = (
            sorted(self.calls),
            self.books,
            self.started,
            self.aimed,
        )


def _nudged(result: Any, where: Any = True) -> Any:
    """Too little to flip a decision. It shifts as well as scales, since a Sharpe ratio is blind to scale."""
    return result + (abs(result) + 1) * NUDGE * where


def _first(value: float, _: float) -> float:
    return value


def _is_number(value: Any) -> bool:
    return isinstance(value, PLAIN) or (
        type(value).__module__ == "numpy"
        and getattr(value, "dtype", None) is not None
        and value.ndim == 0
        and value.dtype.kind in "fiub"
    )

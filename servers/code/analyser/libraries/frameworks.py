"""Engines that call the strategy back: backtrader, backtesting.py and vectorbt."""

from __future__ import annotations

import ast
import math
import re
from dataclasses import dataclass, field
from enum import Enum, auto

from holdwater.servers.code.analyser.domain.alternatives import join
from holdwater.servers.code.analyser.domain.columns import role_of, table
from holdwater.servers.code.analyser.domain.facts import CloseFill
from holdwater.servers.code.analyser.domain.flow import as_data, column, combine, constant, number, text, with_rows
from holdwater.servers.code.analyser.domain.hazards import Hazard
from holdwater.servers.code.analyser.domain.kinds import Price, Use
from holdwater.servers.code.analyser.domain.linear import ONE, OWN_ROW, ROW, WIDTH
from holdwater.servers.code.analyser.domain.run import Call, Run
from holdwater.servers.code.analyser.domain.timing import CLOSE, OPEN, Feed, Read, Rows, Site
from holdwater.servers.code.analyser.domain.values import (
    UNKNOWN,
    Class,
    Data,
    External,
    Frame,
    Handle,
    Instance,
    Map,
    Seq,
    Trait,
    Value,
)
from holdwater.servers.code.analyser.domain.wording import ORDER_METHODS
from holdwater.servers.code.analyser.libraries.filters import Result, bars_of
from holdwater.servers.code.analyser.libraries.registry import (
    CAUSAL_PACKAGES,
    METHODS,
    function,
    handle,
    handle_attribute,
    package,
)
from holdwater.servers.code.analyser.libraries.unknown import unlisted
from holdwater.servers.code.analyser.operations import motion
from holdwater.servers.code.analyser.operations.deciding import order
from holdwater.servers.code.analyser.operations.iteration import LazyBars
from holdwater.servers.code.analyser.operations.selecting import best_of
from holdwater.shared.i18n import say

LINES, LIVE = Rows(feed=Feed.LINE), Rows(feed=Feed.LIVE)
STRATEGY_BASES = ("Strategy", "QCAlgorithm", "TradingAlgorithm", "CtaTemplate", "ScriptStrategyBase")
CALLBACKS = (("prenext", CLOSE), ("next_open", OPEN), ("next", CLOSE))


@dataclass(eq=False)
class Account(Handle):
    """An engine's broker or position."""


class Engine(Enum):
    BACKTRADER_STRATEGY = auto()
    BACKTRADER_INDICATOR = auto()
    BACKTESTING = auto()


def engine_of(cls: Class | None) -> Engine | None:
    """Which engine drives this class, if any."""
    for base in cls.external_bases() if cls is not None else ():
        if base.startswith("backtrader") and base.endswith(("Strategy", "Indicator")):
            return Engine.BACKTRADER_INDICATOR if base.endswith("Indicator") else Engine.BACKTRADER_STRATEGY
        if base.startswith("backtesting") and base.endswith("Strategy"):
            return Engine.BACKTESTING
    return None


def _feed(given: Value | None, rows: Rows) -> Data | Frame:
    return with_rows(given, rows) if isinstance(given, Data | Frame) and given.rows else table("feed", rows)


def prepare(run: Run, instance: Instance, args: list[Value], kwargs: dict[str, Value]) -> None:
    """What the engine sets on a strategy before its own code runs."""
    engine, cls = engine_of(instance.of), instance.of
    if cls is not None and any(base.startswith("backtrader.feeds") for base in cls.external_bases()):
        instance.attrs["dataname"] = kwargs.get("dataname", UNKNOWN)
    if not engine or cls is None:
        return
    run.driven.add(cls)
    feed = _feed(args[0] if args else None, Rows() if engine == Engine.BACKTESTING else LINES)
    instance.attrs |= {"data": feed, "data0": feed, "data1": feed, "datas": Seq.of((feed, feed), exact=False)}
    instance.attrs["position"] = instance.attrs["broker"] = Account()
    if engine == Engine.BACKTESTING:
        instance.attrs |= kwargs
    else:
        params: dict[str, Value] = {}
        for each in reversed(cls.lineage()):
            declared = each.names.get("params")
            pairs = (
                [pair.items for pair in declared.items if isinstance(pair, Seq)] if isinstance(declared, Seq) else []
            )
            params |= {text(pair[0]): pair[1] for pair in pairs if len(pair) == 2}
            params |= {str(key): value for key, value in declared.entries.items()} if isinstance(declared, Map) else {}
        instance.attrs["p"] = instance.attrs["params"] = Instance(None, params | kwargs)
        instance.attrs["l"] = instance.attrs["lines"] = Frame({}, Data(rows=LINES), LINES)
    kwargs.clear()


def _stale_indicators(instance: Instance, site: Site) -> dict[str, Value]:
    """At the open, the feed has moved on to the new bar, but indicators still hold the last one's value."""
    return {
        name: motion.shift(value, ONE, site)
        for name, value in instance.attrs.items()
        if isinstance(value, Data) and value.rows == LINES and not value.name
    }


def _step(run: Run, instance: Instance, node: ast.AST) -> None:
    """Follow the per-bar callbacks. What they carry over is from an earlier bar."""
    assert instance.of is not None
    outer = run.callback
    try:
        for _ in range(2):
            for name, phase in CALLBACKS:
                if callback := instance.of.find(name):
                    before = dict(instance.attrs)
                    stale = _stale_indicators(instance, run.site(node)) if phase == OPEN else {}
                    instance.attrs |= stale
                    run.callback = phase
                    run.engine.invoke(run, callback, [instance], {}, node)
                    instance.attrs |= {key: before[key] for key in stale}
                    for key, value in instance.attrs.items():
                        if (
                            phase == CLOSE
                            and isinstance(value, Data)
                            and value.rows is None
                            and value is not before.get(key)
                        ):
                            instance.attrs[key] = value.but(
                                reads=tuple(r.moved(r.at.replace(OWN_ROW, ROW - 1)) for r in value.reads)
                            )
    finally:
        run.callback = outer


def finish(run: Run, instance: Instance, node: ast.AST) -> Value:
    engine = engine_of(instance.of)
    if not engine or instance.of is None:
        return instance
    if engine == Engine.BACKTESTING and (init := instance.of.find("init")):
        run.engine.invoke(run, init, [instance], {}, node)
    if engine == Engine.BACKTESTING:  # Whole in `init`, the data ends at the current bar from here on.
        instance.attrs["data"] = _feed(instance.attrs["data"], LIVE)
    _step(run, instance, node)
    return instance.attrs["lines"] if engine == Engine.BACKTRADER_INDICATOR else instance


def delayed_line(line: Data, call: Call) -> Value:
    """backtrader's `line(-1)`."""
    ago = number(call.arg(0, "ago"))
    return motion.shift(line, -ago, call.site, Hazard.LATER_INDEX) if ago is not None else line


def line_method(owner: Data | Frame, call: Call) -> Value | None:
    if call.name == "get":
        last = ROW + call.run.size(call.arg(0, "ago"), 0)
        ahead = (
            call.cause(Hazard.LATER_INDEX, say("This window reaches past the current bar"))
            if last.exceeds(ROW)
            else None
        )
        return with_rows(owner, Rows(last + 1 - call.run.size(call.arg(1, "size")), last + 1, overrun=ahead))
    if call.name in ("buflen", "date", "datetime", "time"):
        return UNKNOWN
    if call.name in METHODS or not isinstance(owner, Frame) or not (role_of(call.name) or call.name in owner.cols):
        return None
    return delayed_line(column(owner, call.name), call)


def _foreign_base(cls: Class) -> str:
    """A base class from a package that no table covers."""
    for each in cls.lineage():
        for base, written in zip(each.bases, each.node.bases, strict=True):
            if isinstance(base, Frame) or (
                isinstance(base, External) and base.path.split(".")[0] not in CAUSAL_PACKAGES
            ):
                return base.path if isinstance(base, External) else ast.unparse(written)
    return ""


def unknown_engine(run: Run, site: Site, name: str) -> None:
    why = say("orders go to `{name}`, an engine whose clock and fills are not known", name=name)
    if why not in run.facts.unfollowed.values():
        run.give_up(site, why)


def note_class(run: Run, cls: Class) -> None:
    """A strategy of another engine need not place orders itself."""
    for base in cls.bases:
        package, _, name = (base.path if isinstance(base, External) else "").rpartition(".")
        if name in STRATEGY_BASES and not package.startswith(("backtrader", "backtesting", "freqtrade")):
            unknown_engine(run, run.site(cls.node), f"{package}.{name}")


def inherited(owner: Instance, call: Call) -> Value | None:
    run = call.run
    if call.name in ORDER_METHODS or (call.name == "close" and run.callback is not None):
        operands = [as_data(value) for value in (*call.args, *call.kwargs.values()) if isinstance(value, Data)]
        order(run, call.site, operands, CLOSE if run.callback is None else run.callback)
        if owner.of is not None and not engine_of(owner.of) and (base := _foreign_base(owner.of)):
            unknown_engine(run, call.site, base)
        return UNKNOWN
    if not engine_of(owner.of):
        return None
    if call.name == "I" and call.args:
        kwargs = {k: v for k, v in call.kwargs.items() if k not in ("name", "plot", "overlay", "color", "scatter")}
        result = call.apply(call.args[0], *call.args[1:], **kwargs)
        return (
            Seq.of(_feed(item, LIVE) for item in result.items)
            if isinstance(result, Seq) and result.timeline is None
            else _feed(as_data(result), LIVE)
        )
    return _feed(owner.attrs.get("data"), LINES) if call.name == "getdatabyname" else Account()


@handle(Account)
def _account(account: Account, call: Call) -> Value:
    if call.name == "close" and call.run.callback is not None:
        order(call.run, call.site, [], call.run.callback)
    return UNKNOWN


def _results(call: Call, rows: Rows | None) -> Data:
    """An engine's statistics: a score over the rows that it ran on."""
    returns = Data((Read(ROW, CLOSE, ""),), rows or Rows())
    return motion.reduce(call.run, returns, "run", call.site).flagged(motion.scored(call.run, call.site))


def _count(values: list[Value]) -> int:
    counts = [len(v.items) if v.exact else v.count or 1 for v in values if isinstance(v, Seq)]
    return math.prod(counts + [v.bars.count or 1 for v in values if isinstance(v, LazyBars)])


def _run_strategy(call: Call, strategy: Value | None, data: Value | None, settings: dict[str, Value]) -> Data:
    rows = data.rows if isinstance(data, Data | Frame) else None
    first = len(call.run.facts.decisions)
    if isinstance(strategy, Class):
        call.apply(strategy, data or UNKNOWN, **settings)
    for decision in call.run.facts.decisions[first:]:
        if decision.use == Use.ORDER and rows is not None:
            decision.rows, decision.totals = rows, [rows]
    return _results(call, rows)


def _sweep(call: Call, strategy: Value | None, data: Value | None, grid: dict[str, Value]) -> Data:
    run, outer = call.run, call.run.variants
    run.variants = _count(list(grid.values())) if _count(list(grid.values())) > 1 else -1
    try:
        return _run_strategy(call, strategy, data, {name: Data(lin=run.fresh(WIDTH)) for name in grid})
    finally:
        run.variants = outer


def _costs(call: Call) -> None:
    if any(name in call.kwargs for name in ("commission", "fees", "slippage", "spread")) or "commission" in call.name:
        call.run.facts.charges_costs = True


@dataclass(eq=False)
class Backtest(Handle):
    data: Value | None = field()
    strategy: Value | None


@function("backtesting", "Backtest FractionalBacktest")
def _backtest(call: Call) -> Value:
    _costs(call)
    if call.option(None, "trade_on_close") is True:
        call.run.facts.close_fills.append(CloseFill(call.site, "`trade_on_close`", is_cheat=False))
    return Backtest(call.arg(0, "data"), call.arg(1, "strategy"))


@handle(Backtest)
def _backtest_method(backtest: Backtest, call: Call) -> Value:
    data, strategy = backtest.data, backtest.strategy
    if call.name == "run":
        return _run_strategy(call, strategy, data, dict(call.kwargs))
    if call.name == "optimize":
        grid: dict[str, Value] = {key: value for key, value in call.kwargs.items() if isinstance(value, Seq | Handle)}
        return best_of(call.run, _sweep(call, strategy, data, grid), call.site)
    return UNKNOWN


@function("backtesting", "resample_apply")
def _resample_apply(call: Call) -> Value:
    return _feed(as_data(call.apply(call.args[1], *call.args[2:])), LIVE) if len(call.args) > 2 else UNKNOWN


@package("backtesting")
def _backtesting(call: Call) -> Value:
    result = combine(call.operands())
    return result.flagged(Trait.SIGNAL) if result.reads else table("feed", Rows())


@dataclass(eq=False)
class Cerebro(Handle):
    strategies: list[Call] = field(default_factory=list)
    feed: Value | None = None


@function("backtrader", "Cerebro")
def _cerebro(call: Call) -> Value:
    return Cerebro()


@function("backtrader", "BackBroker BrokerBack")
def _broker(call: Call) -> Value:
    if call.option(None, "coc") is True:
        _cheats_on_close(call)
    return UNKNOWN


def _cheats_on_close(call: Call) -> None:
    call.run.facts.close_fills.append(CloseFill(call.site, "Cheat-on-close", is_cheat=True))


@handle(Cerebro)
def _cerebro_method(cerebro: Cerebro, call: Call) -> Value:
    _costs(call)
    if call.name == "set_coc" and constant(call.arg(0, "coc")) is True:
        _cheats_on_close(call)
    elif call.name in ("addstrategy", "optstrategy"):
        cerebro.strategies.append(call)
    elif call.name in ("adddata", "resampledata"):
        given = call.arg(0) or UNKNOWN
        given = given.attrs.get("dataname", given) if isinstance(given, Instance) else given
        cerebro.feed = given if cerebro.feed is None else join(given, cerebro.feed)
    elif call.name == "run":
        results = [
            (_sweep if added.name == "optstrategy" else _run_strategy)(
                call, added.arg(0), cerebro.feed, dict(added.kwargs)
            )
            for added in cerebro.strategies
        ]
        return Seq.of(results or (UNKNOWN,), exact=False)
    return UNKNOWN


@package("backtrader")
def _backtrader(call: Call) -> Value:
    given = call.arg(None, "dataname")
    if given is not None or ".feeds." in call.name:
        return given if isinstance(given, Frame) else table("feed", Rows())
    if not re.search(
        r"\.(ind|indicators|talib|functions)\.|^backtrader\.(If|And|Or|Max|Min|Cmp|Sum|DivByZero)$", call.name
    ):
        return UNKNOWN
    inputs = [bars_of(value) for value in call.args if isinstance(value, Data | Frame)] or [
        column(table("feed", LINES), "close")
    ]
    return combine([*inputs, *call.operands()[len(call.args) :]]).but(rows=LINES, name="").unflagged(Trait.WIDE)


@function("vectorbt vectorbtpro", "from_signals from_orders")
def _portfolio(call: Call) -> Value:
    _costs(call)
    prices = call.data(0, "close")
    fill = call.data(None, "price").kind or prices.kind
    signals = [
        call.data(1, "entries", "size"),
        call.data(2, "exits"),
        call.data(None, "short_entries"),
        call.data(None, "size"),
    ]
    moment = fill if isinstance(fill, Price) else Price()
    moved = [
        data.but(reads=tuple(r.moved(r.at - (moment.at - ROW)) if r.per_row else r for r in data.reads))
        for data in signals
    ]
    order(call.run, call.site, moved, moment.phase, combine([prices, *signals]).rows or Rows())
    return Result(_results(call, prices.rows))


@package("vectorbt vectorbtpro")
def _vectorbt(call: Call) -> Value:
    result = combine(call.operands())
    if re.search(r"\.(FMEAN|FMAX|FMIN|FSTD|[A-Z]+LB|PIVOTINFO)\.", call.name):  # makers of labels
        return motion.shift(result, -call.run.fresh(WIDTH), call.site)
    if not re.search(r"\.(MA|MSTD|BBANDS|RSI|STOCH|MACD|ATR|OBV|ADX|VWAP|SUPERTREND|Portfolio|\w*Data)\.", call.name):
        result = unlisted(call)
    return Result(result) if result.reads else table("feed", Rows())


@dataclass(eq=False)
class VectorbtAccessor(Handle):
    data: Value = field()


@handle(VectorbtAccessor)
def _accessor(accessor: VectorbtAccessor, call: Call) -> Value:
    data = as_data(accessor)
    if call.name in ("fshift", "bshift"):
        periods = call.run.size(call.arg(0, "n"))
        return motion.shift(data, periods if call.name == "fshift" else -periods, call.site)
    return combine([data, *call.operands()])


@handle_attribute(Cerebro, VectorbtAccessor)
def _part(run: Run, engine: Cerebro | VectorbtAccessor, name: str, site: Site) -> Value:
    return engine

"""A fill at the very close that decided it. Only the trader knows whether that price could be had, so it is asked."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator

from holdwater.servers.code.analyser.domain.hazards import Hazard, Weight
from holdwater.servers.code.analyser.domain.words import word_set
from holdwater.servers.code.analyser.outline.functions.branches import gates_of, leads_to
from holdwater.servers.code.analyser.outline.functions.routines import Routine, arguments, key_of, name_of, start_of
from holdwater.servers.code.analyser.outline.signs import Concern, Sign
from holdwater.servers.code.analyser.outline.trades.bars import (
    CONVERSIONS,
    LAST,
    BarRead,
    column_at,
    counts_bars,
    field_named,
    read_of,
    words_of,
)
from holdwater.servers.code.analyser.outline.trades.grounds import WHOLE_BAR, WINDOW, grounds_for, grounds_of
from holdwater.servers.code.analyser.outline.trades.lateness import is_lagged, latest
from holdwater.servers.code.analyser.outline.trades.pricing import Fill, fills_of, returned_prices
from holdwater.shared.i18n import say

AT_THE_CLOSE = Concern(
    Hazard.SAME_BAR,
    say("The trade is priced at the current bar's close"),
    say("Was it decided from that same close? If so, could the order still have been filled there?"),
    say("what the signal reads, and whether it is lagged before it arrives"),
)
SAME_EVENT = Concern(
    Hazard.SAME_BAR,
    say("Orders are executed against the very bar that the strategy has just seen"),
    say("Are they filled at that bar's prices, or held until the next bar?"),
    say("the code that fills an order"),
)
NOT_AS_STATED = AT_THE_CLOSE._replace(
    claim=say("The code says that it trades on the next bar, and fills at the very close that decided the trade"),
    is_beyond_the_flow=True,
)

_NEXT_BAR = re.compile(
    r"(execut|fill|enter|trade)\w* (\w+ ){0,2}(at|on) (the )?next[ -](bar|day|candle|session|open)"
    r"|next[ -](bar|day|candle|session)?\W?s? ?open (execution|fill|entry)|(次日|下一?根.{0,3})开盘|翌日?(の)?始値"
)
_HEDGED = re.compile(r"\b(not|no|would|could|should|instead|rather|unless|if|or|todo|live|real\w*|approx\w*|proxy)\b")
_NAMES = word_set("orders signals trades symbols tickers strategies scenarios scenario positions configs")
_DECIDING = word_set("signal signals sig strategy predict decide decision action score weights agent")
_EXECUTING = word_set("execute fill submit process match")


def signs(routine: Routine) -> Iterator[Sign]:
    if not _may_be_replayed(routine):
        return
    closing = [(fill, read) for fill in fills_of(routine) if (read := fill.at("close")) and not read.offset]
    weighed = [(weight, fill, read) for fill, read in closing if (weight := _weight_of(routine, fill, read))]
    # One answer serves for a function, so its other fills are asked about only where there is room.
    weighed.sort(
        key=lambda each: (-each[0], each[1].place is each[2].node, each[1].is_an_exit, not each[1].is_an_entry)
    )
    for rank, (weight, fill, read) in enumerate(weighed):
        shown = min(weight, Weight.FAIR) if rank else weight
        is_in_a_helper = isinstance(fill.place, ast.Call) and fill.place is read.node and name_of(fill.place) != "get"
        concern = SAME_EVENT if is_in_a_helper else AT_THE_CLOSE
        if not rank and (decided := _against_its_word(routine, fill, read)):
            yield NOT_AS_STATED.at(routine, read.node, Weight.SURE, decided.node)
        yield concern.at(routine, read.node, shown)
        yield concern.at(routine, fill.place, shown)
        if not rank and weight == Weight.STRONG:
            yield from _where_it_was_shown(routine, fill, read)
    if not any(each.reads for each in fills_of(routine)):
        yield from _left_to_others(routine)
    if not weighed and routine.says("entry_price") and routine.says("loc[") and _is_a_replay(routine):
        yield from _exits_by_the_close(routine)


def _may_be_replayed(routine: Routine) -> bool:
    return _is_a_replay(routine) or routine.project.replays_history or routine.says("for ")


def _is_a_replay(routine: Routine) -> bool:
    return routine.source.mentions("backtest", "simulat", "replay", "equity_curve", "slippage", "sharpe", "gym")


def _weight_of(routine: Routine, fill: Fill, price: BarRead) -> Weight | None:
    loops = [each for each in routine.ancestors(fill.place) if isinstance(each, ast.For | ast.While)]
    is_in_a_bar_loop = any(map(counts_bars, loops))
    if not is_in_a_bar_loop and _is_the_last_sale(routine, fill, price):
        return None
    grounds = [each for each in grounds_for(routine, fill.place) if each.bars_after(price) is not None]
    now = [each for each in grounds if each.offset >= 0 and not is_lagged(routine, each)]
    if not now and grounds:
        return None
    if fill.at("open") and fill.reads[0] != price:
        return Weight.SLIGHT  # The close stands in for a missing open.
    is_decided = _deciding_close(routine, fill, price) is not None
    if fill.is_an_exit and not is_decided and _holds_orders_over(routine):
        return None  # Time or the data ran out.
    is_in_doubt = bool(fill.others) or (not is_decided and _holds_orders_over(routine)) or (fill.is_an_exit and not now)
    is_in_doubt |= LAST in price.cursors and not is_in_a_bar_loop and not gates_of(routine, fill.place)
    is_a_replay = is_in_a_bar_loop or _is_a_replay(routine)
    is_given = any(key_of(each) in routine.parameters for each in fill.others)
    if (fill.others and not is_a_replay) or (is_given and LAST in price.cursors):
        return None  # The close is only a default for a price that is given.
    if not is_a_replay:
        is_named = isinstance(fill.place, ast.Assign) and bool(words_of(fill.name) & {"price", "px", "entry", "fill"})
        return (
            Weight.FAIR if is_named or (gates_of(routine, fill.place) and routine.says("signal", "strategy")) else None
        )
    if not field_named(price.column) and not gates_of(routine, fill.place) and not routine.says(*_DECIDING):
        return None  # Nothing is decided here, and nothing says that these prices are of bars.
    return Weight.FAIR if is_in_doubt else Weight.STRONG


def _deciding_close(routine: Routine, fill: Fill, price: BarRead) -> BarRead | None:
    """What is seen to have read this close, on the way to the fill."""
    found = latest(routine, grounds_for(routine, fill.place), price._replace(column="open"))
    return found[1] if found and found[0] == Weight.SURE else None


def _against_its_word(routine: Routine, fill: Fill, price: BarRead) -> BarRead | None:
    """Its docstring or a comment promises the next bar, and no fill in the file keeps that promise."""
    if not fill.is_only_at("close") or fill.is_an_exit or not routine.source.mentions("next", "开盘", "始値"):
        return None
    described = (ast.get_docstring(each) or "" for each in (routine.source.tree, routine.owner) if each)
    body = routine.source.lines()[getattr(routine.node, "lineno", 1) - 1 : getattr(routine.node, "end_lineno", None)]
    lines = "\n".join((*described, *body)).lower().splitlines()
    if not any(_NEXT_BAR.search(each) and not _HEDGED.search(each) for each in lines):
        return None
    if routine.says("pending") or any(map(_holds_orders_over, routine.file)) or any(each.offset for each in fill.reads):
        return None
    return _deciding_close(routine, fill, price)


def _is_the_last_sale(routine: Routine, fill: Fill, price: BarRead) -> bool:
    """What is still held when the bars run out was not sold on any signal."""
    loops = (each for each in routine.nodes(ast.For) if counts_bars(each))
    return (LAST in price.cursors or not fill.is_an_entry) and any(
        leads_to(routine, each, fill.place) for each in loops
    )


def _holds_orders_over(routine: Routine) -> bool:
    """Its other fills are at an open or on a later bar, so the author has thought of this."""
    return any(
        read.price == "open" or read.offset > 0 for fill in fills_of(routine) if fill.is_an_entry for read in fill.reads
    )


def _where_it_was_shown(routine: Routine, fill: Fill, price: BarRead) -> Iterator[Sign]:
    """The rows or the bar that the strategy is handed: the other place that a lag could go."""
    grounds = grounds_for(routine, fill.place)
    grounds += [read for each in getattr(fill.place, "args", ()) for read in grounds_of(routine, each)]
    now = [each for each in grounds if each.bars_after(price) == 0]
    shown = [each.node for each in now if each.column == WINDOW]
    loops = [each for each in routine.ancestors(fill.place) if isinstance(each, ast.For | ast.While)]
    asked = (each for each in _decisions(routine) if start_of(each) < start_of(fill.place))
    shown += [each for each in asked if loops and loops[-1] in routine.ancestors(each)]
    yield from (SAME_EVENT.at(routine, each, Weight.STRONG) for each in shown[:1])


def _decisions(routine: Routine) -> Iterator[ast.Call]:
    """Calls that ask a strategy what to do."""
    for node in routine.nodes(ast.Assign) if routine.says(*_DECIDING) else ():
        calls = [each for each in ast.walk(node.value) if isinstance(each, ast.Call) and arguments(each)][:1]
        for call in calls:
            words = words_of(key_of(call.func))
            is_a_look_up = (read := read_of(routine, call)) is not None and bool(read.cursors)
            is_a_look_up |= name_of(call)[:1].isupper() or name_of(call) in CONVERSIONS
            if not is_a_look_up and (words | words_of(key_of(node.targets[0]))) & _DECIDING and "get" not in words:
                yield call


def _left_to_others(routine: Routine) -> Iterator[Sign]:
    """The fill is out of sight, and this function supplies its bar or its price."""
    if routine.says("for ") and routine.says(*_DECIDING):
        yield from _one_bar_for_both(routine)
    if words_of(routine.name) & {"price", "prices"} and _is_a_replay(routine) and not routine.says("open"):
        for read in returned_prices(routine)[:1]:
            if field_named(read.column) == "close" and not read.offset and read.cursors:
                yield AT_THE_CLOSE.at(routine, read.node, Weight.STRONG if _is_traded_at(routine) else Weight.FAIR)


def _exits_by_the_close(routine: Routine) -> Iterator[Sign]:
    """A function that is given a bar's index, and sets that bar's close against the entry."""
    reads = (read_of(routine, each.value) for each in routine.nodes(ast.Assign))
    closes = (each for each in reads if each and each.price == "close" and not each.offset)
    at_an_index = [each for each in closes if each.cursors & {*routine.parameters}]
    yield from (AT_THE_CLOSE.at(routine, each.node, Weight.FAIR) for each in at_an_index[:1])


def _is_traded_at(routine: Routine) -> bool:
    """Some fill in the file takes its price from this function."""
    return any(
        call is read.node for caller, call in routine.callers for fill in fills_of(caller) for read in fill.reads
    )


def _one_bar_for_both(routine: Routine) -> Iterator[Sign]:
    """In one pass a strategy answers, and the answer goes on with the same bar or with its close."""
    for name, call in routine.calls:
        if not (words_of(name) & _EXECUTING) or not routine.loop_around(call):
            continue
        given = [(each, grounds_of(routine, each)) for each in arguments(call)]
        shown = [read for _, reads in given for read in reads if read.column in (WHOLE_BAR, WINDOW) and not read.offset]
        for each, _ in given:
            bar = column_at(routine, each, WHOLE_BAR)
            is_a_bar = bar is not None and any(_runs_through_bars(routine, call, cursor) for cursor in bar.cursors)
            if bar and is_a_bar and any(read.bars_after(bar) == 0 for read in shown):
                yield SAME_EVENT.at(routine, call, Weight.STRONG)
                return
    for loop in filter(counts_bars, routine.nodes(ast.For)) if routine.says("close") else ():
        steps = [each for each in routine.nodes(ast.Assign) if loop in routine.ancestors(each)]
        reads = (
            read_of(routine, each.value) for each in steps if words_of(key_of(each.targets[0])) & {"price", "prices"}
        )
        price = next((each for each in reads if each and each.price == "close" and not each.offset), None)
        if price and routine.says("cash", "position", "capital", "portfolio", "broker", "trade"):
            yield AT_THE_CLOSE.at(
                routine, price.node, Weight.FAIR if routine.says("shift(", "pending") else Weight.STRONG
            )


def _runs_through_bars(routine: Routine, call: ast.Call, cursor: object) -> bool:
    loops = [each for each in routine.ancestors(call) if isinstance(each, ast.For)]
    is_outermost = cursor in loops[-1:] and not words_of(routine.text(loops[-1].iter)) & _NAMES
    return is_outermost or any(cursor is each and counts_bars(each) for each in loops)

"""A trade that is filled at a bar's open, or at a level inside it, and that rests on how the bar ended."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from holdwater.servers.code.analyser.domain.hazards import Hazard, Weight
from holdwater.servers.code.analyser.domain.wording import has_labels
from holdwater.servers.code.analyser.domain.words import word_set
from holdwater.servers.code.analyser.outline.functions.branches import blocks_around, gates_of, tests_over
from holdwater.servers.code.analyser.outline.functions.routines import Routine, key_of, name_of, receiver_of
from holdwater.servers.code.analyser.outline.signs import Concern, Sign
from holdwater.servers.code.analyser.outline.trades.bars import GIVEN, LAST, BarRead, is_a_look_up, read_of, words_of
from holdwater.servers.code.analyser.outline.trades.columns import Made, making_of
from holdwater.servers.code.analyser.outline.trades.grounds import WHOLE_BAR, WINDOW, grounds_for, grounds_of
from holdwater.servers.code.analyser.outline.trades.pricing import Fill, fills_of, sources_of
from holdwater.shared.i18n import say

BEFORE_THE_CLOSE = Concern(
    Hazard.SAME_BAR,
    say("A trade is filled before this bar has closed, and this value is read from the same bar"),
    say("Does the value depend on that bar's high, low, close or volume, and does it gate or size the trade?"),
    say("where the column is computed, and whether it is lagged"),
)
TOO_EARLY = BEFORE_THE_CLOSE._replace(
    claim=say("The trade is decided from a bar's close, and filled at a price from before it")
)
AT_AN_EXTREME = Concern(
    Hazard.SAME_BAR,
    say("The trade is priced at this bar's high or low, which is known only once the bar has closed"),
    say("Is that the worse side for the trade, or could no order have been sure of it?"),
    say("the direction of the trade"),
    is_beyond_the_flow=True,
)
AT_A_LEVEL = Concern(
    Hazard.SAME_BAR,
    say("The trade is filled at a level inside the bar, under a test of that bar's close"),
    say("Would the order also have been filled on bars that touched the level and then failed the test?"),
    say("when the order is placed"),
    is_beyond_the_flow=True,
)

_INDICATORS = word_set(
    "regime atr vol volatility adv sig signal signals score rsi trend adx vix pred prob ma sma ema macd zscore"
)
_TERMS = word_set("stop sl tp target size shares qty quantity units slippage slip")


def signs(routine: Routine) -> Iterator[Sign]:
    for fill in fills_of(routine):
        if fill.others or len({each.price for each in fill.reads}) > 1:
            yield from _at_a_level(routine, fill)
        if not fill.reads or fill.others:
            continue
        price = fill.reads[0]
        if price.price in ("open", "close"):
            yield from _decided_later(routine, fill, price)
        elif fill.is_only_at(price.price) and not price.offset:
            yield from _at_an_extreme(routine, fill, price)
    if opening := next((read for fill in fills_of(routine) if (read := fill.at("open"))), None):
        yield from _sized_later(routine, opening)
        yield from _beside_the_open(routine, opening)


def _lateness(routine: Routine, read: BarRead, price: BarRead) -> Weight | None:
    """How sure it is that a value was not yet known at a price from within a bar, or from its close."""
    ahead = read.bars_after(price)
    if ahead is None or ahead < (price.price == "close"):
        return None
    if read.column == WINDOW or read.field in ("close", "volume"):
        return Weight.SURE
    if read.field:
        return None  # A high or a low tells whether an order was reached.
    if read.column == WHOLE_BAR:
        is_the_row = read.origin is not None and key_of(read.origin) == key_of(price.origin)  # and not just its index
        return (Weight.SURE if is_the_row else Weight.STRONG) if _is_a_strategy(read.node) else Weight.FAIR
    making = making_of(routine, read.node)
    if Made.AT_THE_CLOSE in making:
        return Weight.STRONG if _lags_whole_tables(routine) else Weight.SURE
    words = words_of(read.column)
    if Made.LAGGED in making or not words & _INDICATORS or words & {"ts", "date", "time", "id"}:
        return None
    if not words & {"sig", "signal", "signals"}:
        return Weight.STRONG
    if routine.source.mentions("shift(", "roll(", "_lag", "lag_", "delay"):
        return Weight.FAIR
    # A strategy's signals are for the next bar by their nature, and nothing here lags them.
    sources = (
        value for key, each in routine.settings.items() if key.lower().endswith(read.column) for _, value in each
    )
    return Weight.SURE if any(map(_is_a_strategy, (*sources, read.origin))) else Weight.STRONG


def _lags_whole_tables(routine: Routine) -> bool:
    """A shift of columns that it does not name may take in any of them."""
    for home in routine.file:
        for call in home.calls_to("shift"):
            statement = home.statement(call)
            if isinstance(statement, ast.Assign) and statement.value is call:
                is_named = "." in key_of(getattr(call.func, "value", None)) or not isinstance(call.func, ast.Attribute)
                if not is_named and home.text(statement.targets[0]) in home.text(call):
                    return True
    return False


def _latest(routine: Routine, reads: list[BarRead], price: BarRead) -> tuple[Weight, BarRead] | None:
    weighed = [(weight, each) for each in reads if (weight := _lateness(routine, each, price))]
    return max(weighed, key=lambda each: each[0], default=None)


def _decided_later(routine: Routine, fill: Fill, price: BarRead) -> Iterator[Sign]:
    tested = [each for test in tests_over(routine, fill.place) for each in grounds_of(routine, test)]
    own_bar = {each.price: each for each in tested if each.bars_after(price) == 0}
    if "open" in own_bar and not fill.is_an_entry:
        return  # The bar opened beyond a resting order.
    found = _latest(routine, grounds_for(routine, fill.place), price)
    extremes = [own_bar[each] for each in ("high", "low") if each in own_bar]
    if fill.is_an_entry and fill.is_only_at("open") and extremes and "open" not in own_bar:
        # An order that a high or a low sets off is filled at its level, and not back at the open.
        reached = Weight.SURE if len(extremes) == 1 else Weight.STRONG, extremes[0]
        found = found if found and found[0] >= reached[0] else reached
    if found is None:
        return
    weight, read = found
    is_a_veto = isinstance(read.node, ast.Call) and name_of(read.node) != "get" and read not in tested
    if weight < Weight.SURE or (is_a_veto and not _is_a_strategy(read.node)):  # often about halts and price limits
        yield BEFORE_THE_CLOSE.at(routine, read.node, min(weight, Weight.STRONG))
        return
    weight = Weight.STRONG if _is_in_doubt(routine, fill, price) else Weight.SURE
    yield TOO_EARLY.at(routine, fill.place, weight, read.node)
    yield BEFORE_THE_CLOSE.at(routine, read.node, Weight.STRONG)


def _is_a_strategy(call: ast.AST | None) -> bool:
    """By the variable that holds it."""
    holder = key_of(receiver_of(call)) if isinstance(call, ast.Call) else ""
    return bool(words_of(holder) & {"strategy", "strat", "agent", "model"})


def _is_in_doubt(routine: Routine, fill: Fill, price: BarRead) -> bool:
    """Events are only listed, a setting chooses the price, or it is not plain which bar this is."""
    steps = (*routine.lineage(price.node), *routine.lineage(fill.place))
    choices = [routine.text(each.test) for each in steps if isinstance(each, ast.IfExp)]
    is_a_setting = any("open" in each and "==" in each for each in choices)
    is_unclear = LAST in price.cursors or any(each.bars_after(price) for each in fill.reads)
    return has_labels(routine.statement(fill.place)) or is_a_setting or is_unclear


def _sized_later(routine: Routine, opening: BarRead) -> Iterator[Sign]:
    """The sum that is spent at the open is worked out from the holdings' worth at the same bar's close."""
    for node in routine.nodes(ast.BinOp):
        if not isinstance(node.op, ast.Div | ast.FloorDiv) or sources_of(routine, node.left)[0]:
            continue
        prices = [each for each in sources_of(routine, node.right)[0] if each.price == "open"]
        kept_as = words_of(routine.text(routine.statement(node)).partition("=")[0])
        if prices and kept_as & {"shares", "qty", "quantity", "units", "size", "lots"}:
            found = _latest(routine, grounds_of(routine, node.left), prices[0])
            if found and found[0] > Weight.FAIR:
                yield BEFORE_THE_CLOSE.at(routine, found[1].node, found[0], node)


def _beside_the_open(routine: Routine, opening: BarRead) -> Iterator[Sign]:
    """Indicators of the bar that is filled at its open, which may set the trade's size, stop or cost."""
    asked: set[str] = set()
    for node in (*routine.nodes(ast.Subscript), *routine.calls_to("get")):
        if not is_a_look_up(routine, node) or isinstance(getattr(node, "ctx", None), ast.Store):
            continue
        read = read_of(routine, node)
        if read is None or read.column in asked or not words_of(read.column) & _INDICATORS:
            continue
        if (weight := _lateness(routine, read, opening)) and not _is_for_the_next_bar(routine, node):
            asked.add(read.column)
            use = _sets_the_terms(routine, node) if weight == Weight.SURE else None
            yield BEFORE_THE_CLOSE.at(routine, node, weight if use else min(weight, Weight.STRONG), use)


def _sets_the_terms(routine: Routine, figure: ast.AST) -> ast.AST | None:
    """The statement, beside a fill at the open, that makes a stop, a size or a cost of this figure."""
    for fill in fills_of(routine):
        if fill.is_an_entry and fill.is_only_at("open") and any(tests_over(routine, fill.place)):
            for step in blocks_around(routine, fill.place)[0][0]:
                is_a_term = isinstance(step, ast.Assign) and words_of(key_of(step.targets[0])) & _TERMS
                if is_a_term and figure in routine.parts(step):
                    return step
    return None


def _is_for_the_next_bar(routine: Routine, node: ast.AST) -> bool:
    """It is read after the bar's last fill at the open."""
    places = [each.place for each in fills_of(routine) if each.at("open") and not each.others]
    branches = [routine.parent[routine.statement(each)] for each in places]
    ends = (each if isinstance(each, ast.If) else routine.loop_around(each) or each for each in branches)
    return all(getattr(node, "lineno", 0) > getattr(each, "end_lineno", 10**9) for each in ends)


def _at_a_level(routine: Routine, fill: Fill) -> Iterator[Sign]:
    """A resting order is filled whenever its level is touched, whatever the bar goes on to do."""
    if not fill.others or not routine.says("close", "vol") or not isinstance(fill.place, ast.Assign):
        return
    if any(each.price == "close" for each in fill.reads):
        return
    met = list(_meetings(routine, fill))
    if not met:
        return
    bar = met[0]._replace(column="open")
    if any(_lateness(routine, read, bar) == Weight.SURE for each in fill.others for read in grounds_of(routine, each)):
        return  # The level is itself set at the close, for a later bar.
    found = _latest(routine, grounds_for(routine, fill.place), bar)
    if found and fill.is_an_entry:
        yield AT_A_LEVEL.at(routine, fill.place, found[0], found[1].node)
    elif found and found[1].field and all(each.price == "close" for each in met):
        yield AT_A_LEVEL.at(routine, fill.place, Weight.FAIR)


def _meetings(routine: Routine, fill: Fill) -> Iterator[BarRead]:
    """The bar's prices that the level is compared with, on the way to the fill."""
    tests = (part for gate in gates_of(routine, fill.place) for part in routine.parts(gate))
    for test in (each for each in tests if isinstance(each, ast.Compare)):
        sides = [sources_of(routine, each) for each in (test.left, *test.comparators)]
        levels = {routine.text(each) for _, others in sides for each in others}
        if levels & {routine.text(each) for each in fill.others}:
            yield from (read for reads, others in sides for read in reads if not others and read.price != "open")


def _at_an_extreme(routine: Routine, fill: Fill, price: BarRead) -> Iterator[Sign]:
    if not isinstance(fill.place, ast.Assign) or not price.cursors - {GIVEN, LAST}:
        return
    is_the_best = fill.is_an_entry if price.price == "low" else fill.is_an_exit
    if len(price.column) == 1 and not routine.says("close", "open", "high"):
        return  # One letter is a bar's low only among the bar's other prices.
    is_long_only = not routine.says("short", "side", "direction")
    is_plain = is_the_best and is_long_only and price.node in ast.walk(fill.place)
    yield AT_AN_EXTREME.at(routine, fill.place, Weight.SURE if is_plain else Weight.FAIR, fill.place)

"""A trade that is filled at a bar's open, or at a level inside it, and that rests on how the bar ended."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from holdwater.servers.code.analyser.domain.hazards import Hazard, Weight
from holdwater.servers.code.analyser.domain.wording import has_labels
from holdwater.servers.code.analyser.outline.functions.branches import always_precedes, gates_of, leads_to, tests_over
from holdwater.servers.code.analyser.outline.functions.routines import Routine, name_of
from holdwater.servers.code.analyser.outline.signs import Concern, Sign
from holdwater.servers.code.analyser.outline.trades import terms
from holdwater.servers.code.analyser.outline.trades.bars import GIVEN, LAST, BarRead, read_of
from holdwater.servers.code.analyser.outline.trades.columns import Made, making_of
from holdwater.servers.code.analyser.outline.trades.grounds import grounds_for, grounds_of, picks_over
from holdwater.servers.code.analyser.outline.trades.lateness import (
    is_a_signal,
    is_lagged,
    is_left_behind,
    lateness,
    latest,
)
from holdwater.servers.code.analyser.outline.trades.orders import picked_by, queued_for
from holdwater.servers.code.analyser.outline.trades.pricing import Fill, fills_of, sources_of
from holdwater.servers.code.analyser.outline.trades.stops import touches_of
from holdwater.servers.code.analyser.outline.trades.strategies import is_a_strategy
from holdwater.servers.code.analyser.outline.trades.terms import BEFORE_THE_CLOSE, LEFT_BEHIND
from holdwater.shared.i18n import say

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
OUT_OF_ORDER = Concern(
    Hazard.SAME_BAR,
    say("A sale at this bar's close is booked before a purchase at its open"),
    say("Does the purchase use the cash or the place that the sale frees?"),
    say("the order of the two trades"),
    is_beyond_the_flow=True,
)
AT_ITS_OWN_LEVEL = Concern(
    Hazard.SAME_BAR,
    say("The order's level is made from this bar's close, and the same bar's high or low fills it"),
    say("Was the level known before the bar began?"),
    say("where the column is computed, and whether it is lagged"),
    is_beyond_the_flow=True,
)


def signs(routine: Routine) -> Iterator[Sign]:
    for fill in fills_of(routine):
        if fill.others or len({each.price for each in fill.reads}) > 1:
            yield from _at_a_level(routine, fill)
        yield from _at_its_own_level(routine, fill)
        if (opening := fill.at("open")) and (found := latest(routine, queued_for(routine, fill), opening)):
            yield TOO_EARLY.at(routine, fill.place, found[0], found[1].node)
        if not fill.reads or fill.others or _is_moved_up(routine, fill.reads[0]):
            continue
        price = fill.reads[0]
        if _is_at_an_average(routine, fill):
            yield from _decided_later(routine, fill, price._replace(column="open"))
        elif price.price in ("open", "close"):
            yield from _decided_later(routine, fill, price)
        elif fill.is_only_at(price.price) and not price.offset:
            yield from _at_an_extreme(routine, fill, price)
        if fill.is_only_at("open") and (mask := picked_by(routine, price)):
            yield TOO_EARLY.at(routine, price.node, Weight.SURE, mask)
    yield from _bought_after_the_close(routine)
    yield from terms.signs(routine)


def _bought_after_the_close(routine: Routine) -> Iterator[Sign]:
    sales = [each for each in fills_of(routine) if each.is_an_exit and each.is_only_at("close")]
    for fill in (each for each in fills_of(routine) if sales and each.is_an_entry and each.is_only_at("open")):
        same = (each for each in sales if each.reads[0].bars_after(fill.reads[0]) == 0)
        if sale := next((each for each in same if leads_to(routine, each.place, fill.place)), None):
            yield OUT_OF_ORDER.at(routine, fill.place, Weight.STRONG, sale.place)
            return


def _is_moved_up(routine: Routine, price: BarRead) -> bool:
    """The column of opens has been overwritten with the next bar's."""
    return routine.source.mentions("shift(-") and not price.offset and Made.AHEAD in making_of(routine, price.node)


def _is_at_an_average(routine: Routine, fill: Fill) -> bool:
    """Of the bar's range, as against its high for one side and its low for the other."""
    high, low = fill.at("high"), fill.at("low")
    if high is None or low is None or high.bars_after(low) != 0:
        return False
    totals = (each for each in routine.parts(fill.place) if isinstance(getattr(each, "op", None), ast.Add))
    return any({high.node, low.node} <= {*routine.parts(each)} for each in totals)


def _decided_later(routine: Routine, fill: Fill, price: BarRead) -> Iterator[Sign]:
    tested = [each for test in tests_over(routine, fill.place) for each in grounds_of(routine, test)]
    own_bar = {each.price: each for each in tested if each.bars_after(price) == 0}
    if "open" in own_bar and not fill.is_an_entry:
        return  # The bar opened beyond a resting order.
    grounds = grounds_for(routine, fill.place)
    found = latest(routine, grounds, price)
    extremes = [own_bar[each] for each in ("high", "low") if each in own_bar]
    if fill.is_an_entry and fill.is_only_at("open") and extremes and "open" not in own_bar:
        # An order that a high or a low sets off is filled at its level, and not back at the open.
        reached = Weight.SURE if len(extremes) == 1 else Weight.STRONG, extremes[0]
        found = found if found and found[0] >= reached[0] else reached
    if found is None:
        return
    weight, read = found
    if weight == Weight.STRONG and is_left_behind(routine, read, grounds) and not _is_in_doubt(routine, fill, price):
        yield LEFT_BEHIND.at(routine, read.node, Weight.SURE, fill.place)
        return
    picked = [each for picks in picks_over(routine, fill.place) for each in grounds_of(routine, picks)]
    is_a_veto = isinstance(read.node, ast.Call) and name_of(read.node) != "get" and read not in (*tested, *picked)
    if weight < Weight.SURE or (is_a_veto and not is_a_strategy(read.node)):  # often about halts and price limits
        yield BEFORE_THE_CLOSE.at(routine, read.node, min(weight, Weight.STRONG))
        return
    weight = Weight.STRONG if _is_in_doubt(routine, fill, price) else Weight.SURE
    if any(is_a_signal(each) and (each.offset < price.offset or is_lagged(routine, each)) for each in grounds):
        # The signal waits for the open, so the fix is to lag what does not.
        yield BEFORE_THE_CLOSE.at(routine, read.node, weight, fill.place)
        yield TOO_EARLY.at(routine, price.node, Weight.STRONG)
    else:
        yield TOO_EARLY.at(routine, price.node, weight, read.node)
        yield BEFORE_THE_CLOSE.at(routine, read.node, Weight.STRONG)
        yield TOO_EARLY.at(routine, fill.place, Weight.FAIR)


def _is_in_doubt(routine: Routine, fill: Fill, price: BarRead) -> bool:
    """Events are only listed, a setting chooses the price, or it is not plain which bar this is."""
    steps = (*routine.lineage(price.node), *routine.lineage(fill.place))
    choices = [routine.text(each.test) for each in steps if isinstance(each, ast.IfExp)]
    is_a_setting = any("open" in each and "==" in each for each in choices)
    is_unclear = LAST in price.cursors or any(each.bars_after(price) for each in fill.reads)
    return has_labels(routine.statement(fill.place)) or is_a_setting or is_unclear


def _at_its_own_level(routine: Routine, fill: Fill) -> Iterator[Sign]:
    """A band, a stop or a limit that is worked out anew on each bar can only be a resting order for the next."""
    if not isinstance(fill.place, ast.Assign):
        return
    tests = [part for test in tests_over(routine, fill.place) for part in routine.parts(test)]
    paid = {routine.text(each) for each in ast.walk(fill.place.value) if isinstance(each, ast.expr)}
    for touch in touches_of(routine) if tests else ():
        if touch.test not in tests or routine.text(touch.level) not in paid or touch.extreme.cursors & {LAST, GIVEN}:
            continue
        steps = routine.lineage(touch.level)[1:]
        is_fresh = all(always_precedes(routine, each, touch.test) for each in steps if routine.loop_around(each))
        is_a_price = (read := read_of(routine, touch.level)) is not None and bool(read.price)
        found = latest(routine, grounds_of(routine, touch.level), touch.extreme._replace(column="open"))
        if found and found[0] > Weight.FAIR and is_fresh and not is_a_price:
            yield AT_ITS_OWN_LEVEL.at(routine, touch.test, found[0], fill.place)


def _at_a_level(routine: Routine, fill: Fill) -> Iterator[Sign]:
    """A resting order is filled whenever its level is touched, whatever the bar goes on to do."""
    if not fill.others or not routine.says("close", "vol") or isinstance(fill.place, ast.Call):
        return
    if any(each.price == "close" for each in fill.reads):
        return
    met = list(_meetings(routine, fill))
    if not met:
        return
    bar = met[0]._replace(column="open")
    if any(lateness(routine, read, bar) == Weight.SURE for each in fill.others for read in grounds_of(routine, each)):
        return  # The level is itself set at the close, for a later bar.
    found = latest(routine, grounds_for(routine, fill.place), bar)
    if found and fill.is_an_entry:
        # A signal for the newest bar, or a record of one, may only name the level of an order to come.
        is_booked = isinstance(fill.place, ast.Assign) and LAST not in bar.cursors
        yield AT_A_LEVEL.at(routine, fill.place, found[0] if is_booked else min(found[0], Weight.STRONG), found[1].node)
    elif found and found[1].field and all(each.price == "close" for each in met):
        yield AT_A_LEVEL.at(routine, fill.place, Weight.STRONG)


def _meetings(routine: Routine, fill: Fill) -> Iterator[BarRead]:
    """The bar's prices that the level is compared with, on the way to the fill."""
    tests = (part for gate in gates_of(routine, fill.place) for part in routine.parts(gate))
    for test in (each for each in tests if isinstance(each, ast.Compare)):
        sides = [sources_of(routine, each) for each in (test.left, *test.comparators)]
        levels = {routine.text(each) for _, others in sides for each in others}
        if levels & {routine.text(each) for each in fill.others}:
            yield from (read for reads, others in sides for read in reads if not others and read.price != "open")


def _at_an_extreme(routine: Routine, fill: Fill, price: BarRead) -> Iterator[Sign]:
    if isinstance(fill.place, ast.Call) or not price.cursors - {GIVEN, LAST}:
        return
    is_the_best = fill.is_an_entry if price.price == "low" else fill.is_an_exit
    if len(price.column) == 1 and not routine.says("close", "open", "high"):
        return  # One letter is a bar's low only among the bar's other prices.
    is_long_only = not routine.says("short", "side", "direction")
    is_plain = is_the_best and is_long_only and price.node in ast.walk(fill.place)
    yield AT_AN_EXTREME.at(routine, fill.place, Weight.SURE if is_plain else Weight.FAIR, fill.place)

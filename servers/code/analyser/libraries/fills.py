"""Returns that run from or to a price at which no order could have been placed."""

from __future__ import annotations

import ast

from holdwater.servers.code.analyser.domain.flow import constant
from holdwater.servers.code.analyser.domain.kinds import Change, Price, Touch, Use
from holdwater.servers.code.analyser.domain.linear import ROW
from holdwater.servers.code.analyser.domain.run import Run
from holdwater.servers.code.analyser.domain.timing import BAR, CLOSE, WITHIN, Site
from holdwater.servers.code.analyser.domain.values import Data, Form, Trait, Value
from holdwater.servers.code.analyser.operations import motion
from holdwater.servers.code.analyser.operations.comparing import choose
from holdwater.servers.code.analyser.operations.deciding import earn, fill_used, place
from holdwater.servers.code.analyser.operations.defining import guards_a_division

LEVELS = (Form.EXTREME, Form.TRAILED)
AT_NO_FILL = (Form.TO_THE_HIGH, Form.FROM_A_LEVEL)


def named_by_its_ends(result: Data, op: str, left: Data, right: Data) -> Data:
    end, start = left.kind, right.kind
    if op not in "-/" or not isinstance(end, Price):
        is_kept = op in "-/" and left.name in AT_NO_FILL and (not right.reads or isinstance(start, Price))
        return result.but(name=left.name) if is_kept else result
    if end.phase == WITHIN and not end.scaled and left.name.lower().endswith("high"):
        return result.but(name=Form.TO_THE_HIGH) if isinstance(start, Price) and start.phase != WITHIN else result
    is_past_it = right.name == Form.EXTREME and end == Price() and all(ROW.exceeds(r.at) for r in right.reads)
    return result.but(name=Form.FROM_A_LEVEL) if is_past_it else result


def gated(run: Run, test: Data, returns: Data, result: Data, site: Site) -> Data:
    """`result` is `returns` where the test holds, and 0 elsewhere."""
    if returns.name not in AT_NO_FILL or not test.flags & Trait.SIGNAL or isinstance(test.kind, Touch):
        return result
    if returns.name == Form.FROM_A_LEVEL:
        filled = returns.but(kind=Change(ROW, WITHIN))
        return earn(run, test.unflagged(Trait.SIGNAL), filled, result.rows, site)
    end = returns.kind.end if isinstance(returns.kind, Change) else ROW
    sold = place(run, Use.FILL, site, returns.reads, end, WITHIN, result.rows)
    for each in (sold, *(each for each in result.decisions if each.site == site)):
        each.is_aside = True  # Beside another profit, it is only an excursion.
    return result.but(decisions=(*result.decisions, sold))


def chosen(run: Run, test: Data, value: Value, otherwise: Value, site: Site) -> Data:
    """`where`."""
    given = site.node.args if isinstance(site.node, ast.Call) else []
    if len(given) == 3 and guards_a_division(given[0], given[1]):
        test = test.but(name=Form.SANITY)
    result = choose(run, test, value, otherwise, site)
    return gated(run, test, value, result, site) if isinstance(value, Data) and constant(otherwise) == 0 else result


def at_its_extreme(run: Run, prices: Value, key: Value, site: Site) -> Data | None:
    """The price of a window of later bars, at the place of the highest or lowest."""
    if not isinstance(key, Data) or key.name != Form.EXTREME or key.rows or not isinstance(prices, Data):
        return None
    is_ahead = isinstance(prices.kind, Price) and prices.rows is not None and prices.rows.overrun
    return motion.reduce(run, prices, "max", site) if is_ahead else None


def as_crossed(run: Run, level: Data, node: ast.Assign) -> Data:
    """A level that is taken as a price, under a test of it that the bar's close had a part in, lies inside the bar."""
    written = {ast.unparse(part) for part in ast.walk(node.value)} - {ast.unparse(node.targets[0])}
    for guard in run.guards:
        closes = [read.at for read in guard.reads if read.source == BAR and read.phase == CLOSE and not read.marks]
        tests = (test for test in ast.walk(guard.site.node) if isinstance(test, ast.Compare))
        if closes and any(ast.unparse(side) in written for test in tests for side in (test.left, *test.comparators)):
            bar = max(closes, key=lambda at: at.const)
            is_earlier = all(bar.exceeds(read.at) for read in level.reads)
            is_updated = isinstance(node.value, ast.Call) and ast.unparse(node.targets[0]) in ast.unparse(node.value)
            is_this_bar = not any(read.at.exceeds(bar) for read in guard.reads)
            if is_this_bar and is_earlier == (level.name == Form.EXTREME) and not is_updated:
                return level.but(kind=Price(bar, WITHIN, run.tick))
    return level


def note_paid(amount: Value) -> None:
    """An amount moves a balance, so a quantity at this bar's open that it holds was traded."""
    if isinstance(amount, Data):
        fill_used(Data(decisions=tuple(each for each in amount.decisions if each.is_signal)))

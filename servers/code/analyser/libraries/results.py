"""What a function's result shows by its form: windows with their labels, or a profit."""

from __future__ import annotations

import ast

from holdwater.servers.code.analyser.domain.facts import Fit
from holdwater.servers.code.analyser.domain.flow import as_data
from holdwater.servers.code.analyser.domain.hazards import Hazard
from holdwater.servers.code.analyser.domain.kinds import Change
from holdwater.servers.code.analyser.domain.linear import ROW
from holdwater.servers.code.analyser.domain.run import Run
from holdwater.servers.code.analyser.domain.timing import BAR, WITHIN, Cause, Rows, Site
from holdwater.servers.code.analyser.domain.values import UNKNOWN, Data, Function, Seq, Trait, Value
from holdwater.servers.code.analyser.operations.learning import is_market_data
from holdwater.servers.code.analyser.operations.storing import flattened
from holdwater.shared.i18n import say


def note_examples(run: Run, made: Seq, function: Function, site: Site) -> None:
    """A window must end before the value that it is paired with."""
    if len(made.items) != 2 or not all(isinstance(item, Data | Seq) for item in made.items):
        return
    windows, label = map(as_data, made.items)
    is_a_pair = windows.flags & Trait.WIDE and not label.flags & (Trait.WIDE | Trait.SIGNAL) and len(label.reads) == 1
    if not is_a_pair or not all(each.rows and each.rows.floating for each in (windows, label)):
        return
    aim = label.reads[0]
    held = [r for r in windows.reads if r.source == aim.source and r.phase >= aim.phase and not aim.at.exceeds(r.at)]
    if not held or not aim.per_row or aim.hazard not in (None, Hazard.LATER_INDEX) or _picks_columns(function.node):
        return
    if (held[0].at - aim.at).sign() in (0, 1) and is_market_data(run.source, label):
        cause = Cause(Hazard.OUTCOME_AS_INPUT, site, say("Each window of inputs holds its own label"), weak=True)
        inputs = Data((held[0].moved(ROW + 1, cause),), Rows())
        run.facts.fits.append(Fit(inputs, UNKNOWN, site))


def _picks_columns(function: ast.AST) -> bool:
    """Then the inputs and the label may be different columns of one array."""
    return any(isinstance(node, ast.Subscript) and isinstance(node.slice, ast.Tuple) for node in ast.walk(function))


def note_returned_profit(result: Data, function: Function) -> None:
    """A side times one bar's return, as all that a function gives back, is a profit whatever it is called."""
    change = result.kind
    if not isinstance(change, Change) or change.start is None or (change.end - change.start).exceeds(1):
        return
    if any(isinstance(node, ast.If | ast.IfExp) for node in ast.walk(function.node)):
        return  # Its caller may switch a lag on.
    for each in result.decisions if change.earned and change.phase != WITHIN and not change.scaled else ():
        is_of_prices = all(read.source == BAR for read in each.reads)
        each.named_as_trade |= each.is_signal and is_of_prices


def as_example(item: Value) -> Value:
    """A window of inputs beside its label is one item, known once its last row is."""
    if not isinstance(item, Seq) or len(item.items) != 2:
        return item
    window, label = item.items
    is_one = isinstance(window, Data) and isinstance(label, Data) and label.rows is None and bool(label.reads)
    if not is_one or not isinstance(window, Data) or window.rows is None or not window.rows.lo.in_loop:
        return item
    return item if window.flags & Trait.SIGNAL or window.decisions else item.holding((flattened(window), label))

"""LA01: a negative shift reaches a decision."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from holdwater.servers.code.analyser.domain.hazards import Hazard
from holdwater.servers.code.analyser.rules.editing import leads
from holdwater.servers.code.analyser.rules.editing.code import Code, argument, called_name
from holdwater.servers.code.analyser.rules.editing.edit import Edit
from holdwater.servers.code.analyser.rules.editing.fault import Fault
from holdwater.servers.code.analyser.rules.rule import Rule
from holdwater.servers.code.analyser.sinks.case import Case
from holdwater.servers.code.analyser.sinks.leak import Leak
from holdwater.shared.i18n import say


def check(case: Case) -> list[Leak]:
    return case.reaching_a_sink(Hazard.NEGATIVE_SHIFT)


def edits(fault: Fault) -> Iterator[Edit]:
    code, call = fault.code, fault.call
    if call is None or _is_an_outcome(fault):
        return
    later = [node for each in fault.downstream for node in ast.walk(each)]
    if leads.lead_of(call, "diff", "pct_change"):
        found = leads.of_change(code, call)
    elif leads.lead_of(call, "shift"):
        booked = {fault.sink, *code.above(fault.sink)} if fault.sink else set()
        is_contrasted = any(leads.is_contrast(code, node) for node in later if node not in booked)
        found = leads.of_shift(code, call, fault.sink, is_contrasted)
    else:
        return
    is_plain = _has_one_use(code, call, later) and not any(map(leads.is_joint, later))
    is_plain &= not any(map(_is_a_long_lag, (*code.above(call), *later)))
    yield from (each._replace(is_safe=each.is_safe and is_plain) for each in found)


def _is_an_outcome(fault: Fault) -> bool:
    """A lead that is also a label, or the return that is earned, has to stay. It is its other use that is wrong."""
    facts = fault.case.facts
    outcomes = [*(fit.label.reads for fit in facts.fits), *(decision.outcome for decision in facts.decisions)]
    return any(read.cause and read.cause.site == fault.leak.site for reads in outcomes for read in reads)


def _has_one_use(code: Code, call: ast.Call, later: list[ast.AST]) -> bool:
    """Elsewhere, as in a table of what followed each signal, the lead may be meant."""
    statement = code.statement(call)
    if not isinstance(statement, ast.Assign):
        return True
    uses = code.uses(statement.targets[0])
    is_a_test = any(isinstance(each, ast.Compare) for each in code.above(call))
    return is_a_test or (bool(uses) and set(uses) <= set(later))


def _is_a_long_lag(node: ast.AST) -> bool:
    """It was probably meant to undo the lead, and would now lag the value twice."""
    bars = argument(node, 0, "periods", "n") if isinstance(node, ast.Call) and called_name(node) == "shift" else None
    return bars is not None and getattr(bars, "value", None) != 1


RULE = Rule(
    Hazard.NEGATIVE_SHIFT,
    title=say("A negative shift reaches a decision"),
    explanation=(
        "A negative period in shift, diff, pct_change or roll gives each row a value from a later row. That is "
        "right for a label or for the return being earned. It is a leak when the value reaches a position, an order "
        "or a model's input before enough lag has undone it: a lead of h bars needs a lag of h, and one more if the "
        "position multiplies the same row's return."
    ),
    repair=say(
        "Lag the whole formula by as many bars as it reads ahead: close.shift(-1) > close becomes "
        "close > close.shift(1). Changing only the period's sign would reverse the rule."
    ),
    references=("Kaufman, Rosset, Perlich and Stitelman (2012), Leakage in Data Mining, ACM TKDD 6(4)",),
    check=check,
    in_doubt=(
        say("Is this later value only a label or an outcome, or does it reach a signal, a filter or a model's inputs?"),
        say("the code that reads the result"),
    ),
    edits=edits,
)

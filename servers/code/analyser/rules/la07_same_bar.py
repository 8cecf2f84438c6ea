"""LA07: a decision earns a return that has already begun."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from holdwater.servers.code.analyser.domain.hazards import Hazard, Severity, Weight
from holdwater.servers.code.analyser.domain.kinds import Side, Use
from holdwater.servers.code.analyser.rules.editing.code import (
    POINTWISE,
    Code,
    called_name,
    receiver,
)
from holdwater.servers.code.analyser.rules.editing.edit import Edit, swap
from holdwater.servers.code.analyser.rules.editing.fault import Fault
from holdwater.servers.code.analyser.rules.editing.lagging import one_bar_later
from holdwater.servers.code.analyser.rules.rule import Rule
from holdwater.servers.code.analyser.sinks import alibis, certainty, guesses
from holdwater.servers.code.analyser.sinks.case import Case
from holdwater.servers.code.analyser.sinks.leak import Guess, Leak, Question
from holdwater.shared.i18n import say

WORDS = {
    Use.PRODUCT: say("The position is known only after the start of the return that it multiplies"),
    Use.BRANCH: say("The return is booked under a test that is known only after the return has begun"),
    Use.FILL: say("The trade is filled at a price from before the moment that its condition is known"),
    Use.ORDER: say("The order is filled before the prices that decide it are known"),
}


def check(case: Case) -> Iterator[Leak]:
    yield from case.reaching_a_sink(Hazard.SAME_BAR)
    for fill in case.facts.close_fills:
        words = say("{setting} fills orders at the very close that they were decided on", setting=fill.setting)
        yield Leak(Hazard.SAME_BAR, Severity.MEDIUM if fill.is_cheat else Severity.POSSIBLE, fill.site, words)
    explained = {(decision, read.at) for decision, read in case.earnings.early if read.cause and read.per_row}
    for decision, read in case.earnings.early:
        if read.cause is None and (decision, read.at) not in explained:
            site = decision.site
            yield Leak(
                Hazard.SAME_BAR,
                certainty.at_most(Severity.HIGH, decision, read),
                site,
                WORDS[decision.use],
                read,
                site,
                decision.factor,
                is_a_fill=decision.use == Use.FILL,
                guess=certainty.of_decision(decision, read) or alibis.for_own_bar(case.project, decision),
            )


def ask(case: Case) -> Iterator[Question]:
    yield from guesses.questions(
        Leak(Hazard.SAME_BAR, Severity.MEDIUM, decision.site, WORDS[decision.use], guess=Guess.PROFIT)
        for decision, _ in case.earnings.unnamed
    )
    for decision, read in case.earnings.unsure:
        column = read.source.rpartition(".")[2]
        if column.isidentifier() and (decision.is_signal or decision.use == Use.FILL):
            establish = say(
                "`{column}` is read on the bar that it trades. Was it lagged before the code received it?",
                column=column,
            )
            yield Question(Hazard.SAME_BAR, Weight.FAIR, decision.site, establish, say("where that column is computed"))


def edits(fault: Fault) -> Iterator[Edit]:
    code, node, side = fault.code, fault.leak.site.node, fault.leak.factor
    if side == Side.NEITHER or node not in code.parents:
        return
    match node:
        case ast.BinOp(op=ast.Mult(), left=left, right=right):
            pass
        case ast.Call(func=ast.Attribute(attr="mul" | "multiply"), args=[left, right]) if code.module_of(node):
            pass
        case ast.Call(func=ast.Attribute(value=left, attr="mul" | "multiply"), args=[right]):
            pass
        case _:
            return
    position = left if side == Side.LEFT else right
    is_array = any(each.is_array for each in fault.case.facts.decisions if each.site == fault.leak.site)
    # Where one part is lagged already, lagging the whole would hold that part back twice.
    parts = _parts(code, position)
    late = [each for each in parts if not _is_lagged(code, each)]
    is_partly_lagged = 0 < len(late) < len(parts)
    # A lag that is a setting is better raised than added to.
    is_plain = not is_partly_lagged and not _is_lagged(code, position)
    choices = ([late, *([each] for each in late[:2] if len(late) > 1)] if is_partly_lagged else []) + [[position]]
    for chosen in choices:
        lagged = [one_bar_later(code, each, is_array and each is position) for each in chosen]
        if None not in lagged:
            swaps = [swap(each, text) for each, text in zip(chosen, lagged, strict=True) if text]
            if chosen[0] is position:
                yield Edit(swaps, say("The position is held from the bar after its signal."), is_plain)
            else:
                yield Edit(swaps, say("This part of the position is lagged, as the rest already is."))


def _parts(code: Code, node: ast.expr) -> list[ast.expr]:
    """The factors and filters that a position is made of."""
    made = code.resolved(node)
    if isinstance(made, ast.BinOp) and isinstance(made.op, ast.Mult | ast.Div | ast.BitAnd):
        parts = [part for each in (made.left, made.right) if not code.is_number(each) for part in _parts(code, each)]
        if any(_is_lagged(code, each) for each in parts):
            return parts
    return [node]


def _is_lagged(code: Code, node: ast.expr) -> bool:
    made: ast.expr | None = code.resolved(node)
    while called_name(made) in (*POINTWISE, "fillna", "fill_null", "over") and (inner := receiver(made)):
        made = code.resolved(inner)
    return called_name(made) == "shift"


RULE = Rule(
    Hazard.SAME_BAR,
    title=say("A decision earns a return that has already begun"),
    explanation=(
        "A signal made from a bar's close is known when that bar is over. It cannot earn that bar's return, nor be "
        "filled at its open, high, low or average price. One unlagged filter or volatility estimate beside a lagged "
        "signal is enough. Engines' cheat settings fill at prices that the strategy had to see in order to decide."
    ),
    repair=say(
        "Lag the whole position by one bar (position.shift(1) * returns), or multiply it by the next bar's return. "
        "In a loop, fill at the next open. Switch cheat-on-close off."
    ),
    references=("Chan (2013), Algorithmic Trading: Winning Strategies and Their Rationale, chapter 1",),
    check=check,
    ask=ask,
    edits=edits,
)

"""LA07: a decision earns a return that has already begun."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from holdwater.servers.code.analyser.domain.hazards import Hazard, Severity, Weight
from holdwater.servers.code.analyser.domain.kinds import Use
from holdwater.servers.code.analyser.domain.project import Source
from holdwater.servers.code.analyser.rules.edits import Edit, operand_of
from holdwater.servers.code.analyser.rules.rule import Rule
from holdwater.servers.code.analyser.sinks.case import Case
from holdwater.servers.code.analyser.sinks.leak import Leak, Question

WORDS = {
    Use.PRODUCT: "The position is known only after the start of the return that it multiplies",
    Use.BRANCH: "The return is booked under a test that is known only after the return has begun",
    Use.FILL: "The trade is filled at a price from before the moment that its condition is known",
    Use.ORDER: "The order is filled before the prices that decide it are known",
}


def check(case: Case) -> Iterator[Leak]:
    for fill in case.facts.close_fills:
        words = f"{fill.setting} fills orders at the very close that they were decided on"
        yield Leak(Hazard.SAME_BAR, Severity.MEDIUM if fill.is_cheat else Severity.POSSIBLE, fill.site, words)
    explained = {(decision, read.at) for decision, read in case.earnings.early if read.cause and read.per_row}
    for decision, read in case.earnings.early:
        if read.cause is None and (decision, read.at) not in explained:
            site = decision.site
            yield Leak(
                Hazard.SAME_BAR,
                Severity.HIGH,
                site,
                WORDS[decision.use],
                read,
                site,
                decision.factor,
                is_a_fill=decision.use == Use.FILL,
            )


def ask(case: Case) -> Iterator[Question]:
    for decision, read in case.earnings.unsure:
        column = read.source.rpartition(".")[2]
        if column.isidentifier() and (decision.is_signal or decision.use == Use.FILL):
            establish = f"`{column}` is read on the bar that it trades. Was it lagged before the code received it?"
            yield Question(Hazard.SAME_BAR, Weight.FAIR, decision.site, establish, "where that column is computed")


def edits(source: Source, leak: Leak) -> Iterator[Edit]:
    """Only for a series of one asset: a long table needs a shift within each name, and an array has no `shift`."""
    node = leak.site.node
    if isinstance(node, ast.BinOp) and leak.factor and "groupby" not in source.text and ".over(" not in source.text:
        factor = node.left if leak.factor == 1 else node.right
        yield Edit(
            factor, f"{operand_of(source, factor)}.shift(1)", "The position is held from the bar after its signal."
        )


RULE = Rule(
    Hazard.SAME_BAR,
    title="A decision earns a return that has already begun",
    explanation=(
        "A signal made from a bar's close is known when that bar is over. It cannot earn that bar's return, nor be "
        "filled at its open, high, low or average price. One unlagged filter or volatility estimate beside a lagged "
        "signal is enough. Engines' cheat settings fill at prices that the strategy had to see in order to decide."
    ),
    repair=(
        "Lag the whole position by one bar (position.shift(1) * returns), or multiply it by the next bar's return. "
        "In a loop, fill at the next open. Switch cheat-on-close off."
    ),
    references=("Chan (2013), Algorithmic Trading: Winning Strategies and Their Rationale, chapter 1",),
    check=check,
    ask=ask,
    edits=edits,
)

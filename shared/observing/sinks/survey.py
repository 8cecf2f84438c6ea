"""Finds every sink in the unchanged run."""

import re

from holdwater.shared.observing.flow import Flow
from holdwater.shared.observing.market import Market
from holdwater.shared.observing.sinks.base import BASKET, STRATEGY, Sink
from holdwater.shared.observing.sinks.fills import Ledger
from holdwater.shared.observing.sinks.orders import Book, Output
from holdwater.shared.observing.sinks.products import find_products
from holdwater.shared.running.child.jobs import Subject
from holdwater.shared.running.child.record import Site, Snapshot
from holdwater.shared.running.run import Run

MOST_BOOKS = 40


def find_sinks(subject: Subject, base: Run, flow: Flow, market: Market) -> tuple[list[Sink], list[int]]:
    """The sinks, and the operations that later runs have to record."""
    ran = {each.site for each in base.products.values()} | set(base.scalars)
    unseen = [site.number for site in base.sites if site.kind == "operation" and site.number not in ran]
    choices = [site for site, made in base.choices.items() if made[0]]
    if subject.target is not None:
        return [Output(_result_site(subject, base), base, market, subject.target)], choices

    products = find_products(base, flow, market)
    # A basket of the strategy's own profits belongs to the strategy: picking its members is a decision too.
    profits = flow.downstream(each.site.statement for each in products if each.tier == STRATEGY)
    products = [each for each in products if each.tier != BASKET or each.timing]
    for each in products:
        if each.tier == BASKET and each.site.statement in profits:
            each.tier = STRATEGY
    if subject.positions:
        named = [each for each in products if _mentions(each.name, subject.positions)]
        named = [
            each for each in named if _mentions(each.site.side_texts[1 - each.side], subject.returns or "")
        ] or named
        for each in named:
            each.tier = STRATEGY
        if not named and (statement := last_value_of(subject.positions, base)):
            return [Output(statement, base, market, subject.positions, statement.number)], choices
        return list(named), [each.site.number for each in named] + choices

    ledger = Ledger(base, market, flow.computed_into_results())
    books = [
        Book(number, flow.sites[statements[0]], base, market)
        for number in range(-min(len(base.books), MOST_BOOKS), 0)
        if (book := base.books[number]).bars
        and book.bars.times
        and book.lines
        and (statements := flow.at(*book.lines[0]))
    ]
    # Beside an engine, the script's own arithmetic on prices sizes orders or reports on them.
    fills = [] if books else ledger.fills
    watched = {each.site.number for each in products} | set(choices)
    if fills:
        watched |= set(base.scalars) - ledger.ignored | {each for sites in ledger.put_by.values() for each in sites}
        watched |= {
            each for each in unseen if base.sites[each].text in ("mul", "truediv", "floordiv", "sub", "use", "reduce")
        }
    return [*products, *books, *fills], sorted(watched)


def _mentions(text: str, name: str) -> bool:
    return re.search(rf"(?<!\w){re.escape(_bare(name))}(?!\w)", text) is not None


def _bare(name: str) -> str:
    """`signal` for `df["signal"]` or `df.signal`."""
    return re.split(r"""[.\['"]+""", name.rstrip("]'\""))[-1]


def last_value_of(name: str, base: Run, dated: bool = True) -> Site | None:
    """The last statement that gave this variable or column a table."""
    for number, statement in sorted(base.statements.items(), key=lambda pair: -pair[1].ended):
        site: Site = base.sites[number]
        value = statement.snapshots[-1] if statement.snapshots else Snapshot()
        if (site.column or _bare(site.text)) == _bare(name) and value.columns and (value.dates or not dated):
            return site
    return None


def _result_site(subject: Subject, base: Run) -> Site:
    """The last `return` that ran in the probed file."""
    assert subject.target is not None
    ran = sorted(base.statements, key=lambda each: base.statements[each].ended)
    own = [base.sites[each] for each in ran if base.sites[each].kind == "return"] or [base.sites[each] for each in ran]
    return own[-1] if own else Site(-1, "value", subject.script, None, 1, 1, -1, [])

"""The series in a run that could be the strategy's returns, and the one that the script reports."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from holdwater.shared.observing.flow import Flow
from holdwater.shared.observing.holdings import end_cells, last_evaluation, seen_whole
from holdwater.shared.observing.market import Market
from holdwater.shared.observing.sinks.base import Sink
from holdwater.shared.observing.sinks.orders import Book
from holdwater.shared.observing.sinks.products import Product
from holdwater.shared.observing.sinks.survey import last_value_of
from holdwater.shared.observing.universe import Universe
from holdwater.shared.running.child.record import Site
from holdwater.shared.running.data.columns import DAY, FIRST_ROW, NO_DATE, Floats, Ints
from holdwater.shared.running.data.tables import correlation, time_of
from holdwater.shared.running.run import Run
from holdwater.shared.series import Series

MOST_SERIES, MOST_COLUMNS = 12, 12
FEWEST_PERIODS = 10
# Returns with more memory than this overlap, or are counted from an entry.
RUNNING = 0.4
ASIDE = re.compile(
    r"(?i)bench|market|mkt|index|hold|b_?n?h\b|oracle|perfect|train|in_?sample|draw_?down|\bdd\b|turnover|wins|losses"
    r"|active|excess|leg\b|gross"
)

# The part of a target that picks rows, which says nothing of what they hold.
ROWS = re.compile(r"""(\.i?(loc|at))?\[(?!['"][^'"]*['"]\]).*""")
ACCOUNT = re.compile(r"(?i)equity|curve|pnl|profit|strat")

Values = tuple[Floats, Ints | None]


@dataclass(frozen=True)
class Candidate:
    """A series that comes of the strategy's sinks. `read` finds it again in another run of the script."""

    name: str
    site: Site
    read: Callable[[Run], Values | None]
    values: Floats
    times: Ints | None
    # Of a value that a line of the script holds; None for a product or an engine's equity.
    statement: int | None = None
    is_gross: bool = False
    # The values that a variable took in turn. They tell what was earned, but not over what period.
    is_balance: bool = False
    # Its line ran once; and what it holds is written to a file.
    is_final: bool = False
    is_saved: bool = False
    # The later statements that are all that its value is used for.
    only_for: frozenset[int] = frozenset()

    @property
    def is_level(self) -> bool:
        """An equity curve or a running total, rather than what each period earns."""
        memory = correlation(self.values[1:], self.values[:-1])
        return self.is_balance or memory > 0.97 or bool(self.values.min() > 0 and memory > 0.5)

    def earnings(self, values: Floats) -> Floats:
        """Each period's, in whatever unit. Differences, since ratios of a level that merely swings would drift up."""
        return np.diff(values, prepend=values[:1]) if self.is_level else values

    @property
    def is_profit(self) -> bool:
        """It has both signs, and wanders when summed, as a position, a cash balance or a drawdown does not."""
        earned = self.earnings(self.values)
        moves = earned[earned != 0]
        if len(moves) < FEWEST_PERIODS or not 0.03 < np.mean(moves > 0) < 0.97:
            return False
        size = max(len(earned) // 12, 1)
        sums = np.add.reduceat(earned - earned.mean(), np.arange(0, len(earned), size))
        return bool(size < 8 or sums @ sums > 0.15 * len(earned) * earned.var())

    @property
    def only_wins(self) -> bool:
        """As an account does that books the trades which reach their target, and holds the rest for ever."""
        earned = self.earnings(self.values)
        return bool(
            ACCOUNT.search(self.name) and not ASIDE.search(self.name) and earned.min() >= 0 and earned.max() > 0
        )

    @property
    def series(self) -> Series | None:
        """As simple returns, intraday ones compounded to days. None if it is in other units."""
        values, times = self.values, self.times
        if self.is_level:
            if values.min() <= 0 or self.is_balance:
                return None
            values, times = values[1:] / values[:-1] - 1, None if times is None else times[1:]
        if abs(np.median(values)) > 0.5 or values.min() <= -1 or values.std() > 1:
            return None
        if times is None or times[0] >= FIRST_ROW:
            return Series(values)
        days, groups = np.unique(times // DAY, return_inverse=True)
        return Series(np.expm1(np.bincount(groups, np.log1p(values))), days.astype("M8[D]"))


def candidates(run: Run, flow: Flow, sinks: Sequence[Sink], named: str | None = None) -> list[Candidate]:
    """Only what comes of these sinks, the latest first: the script's other series prove nothing about the strategy."""
    found: dict[bytes, Candidate] = {}
    market, is_active = sinks[0].market, any(len(each.turns) > 2 for each in sinks)
    saved = {symbol for each in run.statements if run.sites[each].saves for symbol in run.sites[each].reads}
    for name, site, read, statement in _readers(run, flow, sinks, named):
        seen = read(run)
        if seen is None or not _may_be_profits(seen[0][:5000]):
            continue
        is_gross = statement is None and site.kind == "operation"
        each = Candidate(name, site, read, *seen, statement, is_gross)
        if statement is not None:
            is_saved = site.saves or not saved.isdisjoint(site.writes)
            each = replace(each, is_final=run.statements[statement].count == 1, is_saved=is_saved)
        content = np.trim_zeros(each.values.round(10) + 0.0).tobytes()
        if content in found and (found[content].times is not None or each.times is None) and not is_gross:
            continue
        if not (is_active and _is_the_market(each, market)) and (len(found) < 3 * MOST_SERIES or statement is None):
            found[content + b"gross" * is_gross] = each
    held = {each.statement for each in found.values() if each.statement is not None and each.is_final}
    return [
        *(
            replace(each, only_for=flow.only_for(each.statement, held)) if each.statement in held else each
            for each in found.values()
        ),
        *_balances(run, flow, sinks),
    ]


def _may_be_profits(values: Floats) -> bool:
    """Many different values, or the few that trades come to which all end at a target or a stop."""
    if len(np.unique(values)) >= FEWEST_PERIODS:
        return True
    moves = values[values != 0]
    is_small = len(moves) >= FEWEST_PERIODS and moves.min() < 0 < moves.max() and np.abs(moves).max() < 0.2
    return bool(is_small) and abs(correlation(moves[1:], moves[:-1])) < RUNNING


def _balances(run: Run, flow: Flow, sinks: Sequence[Sink]) -> Iterator[Candidate]:
    """A variable that is made from its own last value. Each branch may set it, and any one of them shows its course."""
    later = flow.downstream(
        each.site.statement if each.site.kind == "operation" else each.site.number for each in sinks
    )
    own = [each for each in later if each in run.statements and len(run.statements[each].balances) >= FEWEST_PERIODS]
    for number in sorted(own, key=lambda each: -float(np.median(np.abs(run.statements[each].balances)))):
        site, values = run.sites[number], np.array(run.statements[number].balances)
        is_carried = not set(site.reads).isdisjoint(site.writes) or number in flow.upstream(flow.sources(number))
        if is_carried and np.isfinite(values).all() and correlation(values[1:], values[:-1]) > 0.5:
            name = f"{site.text}, line {site.line}"
            yield Candidate(name, site, partial(_balance, number), values, None, number, is_balance=True)


def _balance(statement: int, run: Run) -> Values | None:
    return (np.array(run.statements[statement].balances), None) if statement in run.statements else None


def as_series(found: Sequence[Candidate]) -> dict[str, Series]:
    """Those that an audit's returns may be held against."""
    usable = [(each, series) for each in found if (series := each.series)]
    usable.sort(key=lambda pair: pair[0].statement is not None)
    return {f"{number}: {each.name}": series for number, (each, series) in enumerate(usable[:MOST_SERIES], 1)}


def reported(found: Sequence[Candidate], market: Market, named: str | None = None) -> Candidate | None:
    """The whole strategy's profit, bar by bar if that is kept: what is saved, or else last worked out, after costs."""
    profits = [each for each in found if each.is_profit] or [each for each in found if each.only_wins]
    if named and (own := next((each for each in profits if each.name == named), None)):
        return own
    universe = Universe(market)
    profits = [each for each in profits if not universe.is_passive(each.series)]

    wholes = _wholes([each for each in found if each.is_gross and not is_thinned(each, market)])

    def rank(each: Candidate) -> tuple[bool, ...]:
        is_part = bool(wholes) and not any(are_alike(each, whole, 0.9) for whole in wholes)
        is_running = not each.is_level and correlation(each.values[1:], each.values[:-1]) > RUNNING
        form = each.is_balance, is_thinned(each, market), each.is_gross, each.series is None
        return bool(ASIDE.search(each.name)), *form, is_running, is_part, not each.is_saved, not each.is_final

    if (first := min(profits, key=rank, default=None)) is None:
        return None
    # A line may log a diagnostic last, such as the open trade's return so far. The account is then what counts.
    accounts = [each for each in profits if ACCOUNT.search(each.name) and rank(each)[:5] <= rank(first)[:5]]
    if accounts and not any(are_alike(each, first, 0.9) for each in accounts):
        first = min(accounts, key=rank)
    alike = [
        each for each in profits if rank(each) == rank(first) and abs(len(each.values) / len(first.values) - 1) < 0.05
    ]
    alike = [each for each in alike if are_alike(each, first, 0.98)]
    # A step on the way is not the result, even if it does worse.
    alike = [each for each in alike if not any(other.statement in each.only_for for other in alike)]
    # Cut short to a trifle, so that the latest of equals stays.
    return min(
        alike,
        key=lambda each: round(float((own := on_shared_rows(each, first)[0]).mean() / own.std()), 3),
        default=first,
    )


def _wholes(products: list[Candidate]) -> list[Candidate]:
    """What all the positions earn. Two products are a long and a short leg, unless one is made from the other."""
    if (
        len(products) != 2
        or are_alike(products[0], products[1], 0.8)
        or len(products[0].values) != len(products[1].values)
    ):
        return products[:1]
    return [replace(products[0], values=products[0].values + side * products[1].values) for side in (1, -1)]


def on_shared_rows(one: Candidate, other: Candidate) -> tuple[Floats, Floats]:
    """What each earned; an equity curve by its rate of growth."""
    first, second = (
        np.append(0.0, each.values[1:] / each.values[:-1] - 1)
        if each.is_level and each.values.min() > 0
        else each.earnings(each.values)
        for each in (one, other)
    )
    if one.times is not None and other.times is not None:
        _, here, there = np.intersect1d(one.times, other.times, return_indices=True)
        return first[here], second[there]
    size = min(len(first), len(second))
    return first[-size:], second[-size:]


def are_alike(one: Candidate, other: Candidate, least: float) -> bool:
    return correlation(*on_shared_rows(one, other)) > least


def is_thinned(candidate: Candidate, market: Market) -> bool:
    """It has far fewer rows than the bars that it spans: trades, months, or a selection."""
    if candidate.times is None:
        return len(candidate.values) < 0.15 * len(market.timeline)
    days = np.unique(market.timeline // DAY)
    spanned = np.ptp(np.searchsorted(days, candidate.times[[0, -1]] // DAY))
    return bool(len(candidate.values) < 0.9 * spanned)


def _readers(
    run: Run, flow: Flow, sinks: Sequence[Sink], named: str | None
) -> Iterator[tuple[str, Site, Callable[[Run], Values | None], int | None]]:
    later = flow.downstream(
        each.site.statement if each.site.kind == "operation" else each.site.number for each in sinks
    )
    statements = run.statements
    if named and (site := last_value_of(named, run, dated=False)) and site.number in later:
        for column in list(statements[site.number].snapshots[-1].columns)[:MOST_COLUMNS]:
            yield named, site, partial(_held, run, site.number, column), site.number
    for sink in sorted(sinks, key=lambda each: -each.started)[:2]:
        if isinstance(sink, Book):
            yield "the engine's equity", sink.site, partial(_equity, sink), None
    # A column that a table merely carries along is not the strategy's.
    shots = [shot for number, each in statements.items() if number not in later for shot in each.snapshots]
    earlier, inputs = (
        {raw for shot in shots for raw in shot.columns.values()},
        {name for shot in shots for name in shot.columns},
    )
    for number in sorted(later & set(statements), key=lambda each: -statements[each].ended):
        site = run.sites[number]
        if statements[number].snapshots and site.kind != "loop":
            columns = statements[number].snapshots[-1].columns
            own = [
                name
                for name, raw in columns.items()
                if raw not in earlier and not (name and name in inputs and name != site.column)
            ]
            for column in reversed(own) if len(own) <= MOST_COLUMNS else ():
                name = f"{ROWS.sub('', site.text) or 'value'}, line {site.line}"
                yield (
                    name if not column or column in name else f"{name}, column {column}",
                    site,
                    partial(_held, run, number, column),
                    number,
                )
    for sink in sorted(sinks, key=lambda each: -each.started)[:2]:
        if isinstance(sink, Product) and sink.kind != "priced":
            yield "position times return", sink.site, partial(_gross, sink), None


def _tidied(values: Floats, times: Ints | None) -> Values:
    """Summed across assets."""
    usable = np.isfinite(values) if times is None else np.isfinite(values) & (times != NO_DATE)
    if times is None:
        return values[usable], None
    times, groups = np.unique(times[usable], return_inverse=True)
    return np.bincount(groups, values[usable]).astype(float), times


def _held(base: Run, statement: int, column: str, run: Run) -> Values | None:
    shots = run.statements[statement].snapshots if statement in run.statements else []
    if not shots or (raw := shots[-1].columns.get(column)) is None:
        return None
    # A run that records few lines may not have seen the table that dates this one.
    dates = next(
        (
            each
            for each in (shots[-1].dates, base.statements[statement].snapshots[-1].dates)
            if each and len(each) == len(raw)
        ),
        None,
    )
    return _tidied(np.frombuffer(raw), None if dates is None else np.frombuffer(dates, np.int64))


def _equity(sink: Book, run: Run) -> Values | None:
    if (book := sink.seen_in(run)) is None or not book.equity:
        return None
    last = dict(book.equity)
    return _tidied(np.array(list(last.values())), np.array(list(last)) if book.equity[-1][0] > 10**10 else None)


def _gross(sink: Product, run: Run) -> Values | None:
    if (seen := seen_whole(sink, run)) is None:
        return None
    times, returns = sink.labels if sink.labels[-1] != NO_DATE else None, seen[1]
    if sink.timing and times is None:
        ends = end_cells(sink)
        times = np.where(ends >= 0, time_of(sink.market.instants[ends]), NO_DATE)
        # A return that is not the data's own, such as a stop's, counts too.
        times = times[np.maximum.accumulate(np.where(ends >= 0, np.arange(len(ends)), 0))]
    if sink.timing and sink.timing.form == "log":
        returns = np.expm1(returns)
    last = last_evaluation(sink)
    return _tidied((seen[0] * returns)[last], None if times is None else times[last])


def _is_the_market(candidate: Candidate, market: Market) -> bool:
    """Buy-and-hold, kept beside the strategy's returns as their benchmark."""
    timing = market.time(series.values, search=False) if (series := candidate.series) else None
    return timing is not None and isinstance(timing.signs, float) and bool(timing.known.mean() > 0.97)

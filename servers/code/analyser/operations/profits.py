"""Sums and products that are profits, though they are not plainly a position times a return."""

from __future__ import annotations

from functools import reduce

from holdwater.servers.code.analyser.domain.flow import is_series
from holdwater.servers.code.analyser.domain.kinds import (
    Change,
    Decision,
    Price,
    Use,
)
from holdwater.servers.code.analyser.domain.linear import (
    ONE,
    ROW,
    later_of,
)
from holdwater.servers.code.analyser.domain.run import Run
from holdwater.servers.code.analyser.domain.timing import (
    BAR,
    CLOSE,
    VOLUME,
    Site,
    unfollowed_in,
)
from holdwater.servers.code.analyser.domain.values import Data, Form, Trait
from holdwater.servers.code.analyser.operations.deciding import earn, place
from holdwater.servers.code.analyser.operations.motion import total


def note_wealth(run: Run, op: str, left: Data, right: Data, site: Site) -> None:
    """Earlier bars' profit that this bar's return is put on top of is being added up, wherever it is kept."""
    for past, new in ((left, right), (right, left)):
        is_traded = run.uncalled is None and any(decision.is_signal for decision in past.decisions)
        if not is_traded and not (op == "*" and new.name == Form.GROWTH):
            continue  # A running mean has the same form, and so has a forecast from lagged returns.
        if isinstance(past.kind, Change) and isinstance(new.kind, Change) and past.kind.earned:
            is_carried = new.kind.start is not None and not past.kind.end.exceeds(new.kind.start)
            if is_carried and past.kind.end.in_loop and new.kind.end.exceeds(past.kind.end):
                total(run, past, site, sums=True)


def is_wealth(run: Run, past: Data, ratio: Data) -> bool:
    """What was booked under a test up to the bar before, times this bar's price ratio. A volume index is no wealth."""
    old, new = past.kind, ratio.kind
    if run.uncalled is not None or not (isinstance(old, Change) and isinstance(new, Change) and old.earned):
        return False
    is_booked = bool(past.decisions) and all(each.use == Use.BRANCH for each in past.decisions)
    return is_booked and old.end == new.start and all(read.source != VOLUME for read in past.reads)


def is_unknown_factor(run: Run, factor: Data, returns: Data) -> bool:
    """What unknown code made of the bars may be a position, and not a setting."""
    is_bare = run.uncalled is None and isinstance(returns.kind, Change) and not returns.kind.earned
    return is_bare and bool(unfollowed_in(factor.reads))


def may_earn(run: Run, product: Data, left: Data, right: Data, site: Site) -> Data:
    """A position times what unknown code made, or a figure of the bars. If that is added up, it may be a profit."""
    if not (left.flags ^ right.flags) & Trait.SIGNAL or product.rows is None or run.uncalled is not None:
        return product
    held, other = (left, right) if left.flags & Trait.SIGNAL else (right, left)
    ends = [read.at for read in other.reads if read.per_row and read.source == BAR]
    if marks := unfollowed_in(other.reads):
        decision = place(run, Use.PRODUCT, site, marks, ROW, CLOSE, product.rows)
    elif ends and other.kind is None and is_series(held) and is_series(other) and not other.flags & Trait.RISK:
        decision = Decision(Use.PRODUCT, site, held.reads, reduce(later_of, ends) - 1, CLOSE, product.rows)
        run.facts.payoffs.append(decision)
    else:
        return product
    decision.is_untraced = True
    return product.but(decisions=(*product.decisions, decision))


def is_a_yield(column: Data, returns: Data) -> bool:
    """A column that was not made from the bars, such as a rate or a dividend. With it, a return is still one."""
    if not isinstance(column.kind, Price | None) or column.flags & Trait.SIGNAL or not is_series(column):
        return False
    own = {BAR, VOLUME, *(read.source for read in returns.reads)}
    return not any(read.cause or read.source in own for read in column.reads)


def less_the_stake(run: Run, grown: Data, stake: Data, site: Site) -> Data | None:
    """`held * price / earlier - held`, which is `held` times the return."""
    if not isinstance(grown.kind, Change) or grown.kind.earned or not stake.flags & Trait.SIGNAL:
        return None
    paid = [each for each in grown.decisions if each.use == Use.FILL and each.reads == stake.reads]
    if not paid or not is_series(stake):
        return None
    returns = grown.but(decisions=tuple(each for each in grown.decisions if each not in paid))
    return earn(run, stake, returns, grown.rows, site)


def is_a_past_mean(figure: Data, returns: Data) -> bool:
    change = returns.kind
    if not isinstance(change, Change) or change.start is None or change.end - change.start != ONE:
        return False
    if change.phase != CLOSE or figure.flags & Trait.SIGNAL or not is_series(figure) or not figure.reads:
        return False
    return all(read.per_row and change.end.exceeds(read.at) for read in figure.reads)


def as_earned_by(data: Data, factor: Data) -> Data:
    """A demeaned return is a feature, until a position multiplies it."""
    ends = [read.at for read in data.reads if read.per_row]
    if (
        data.name != Form.DEMEANED
        or data.kind
        or data.flags & Trait.SIGNAL
        or not (ends and factor.flags & Trait.SIGNAL)
    ):
        return data
    end = reduce(later_of, ends)
    return data.but(kind=Change(end - 1, CLOSE, end, scaled=True))


def is_a_position_and_a_return(columns: list[Data]) -> bool:
    if len(columns) != 2 or not all(is_series(each) and not each.flags & Trait.WIDE for each in columns):
        return False
    return any(held.flags & Trait.SIGNAL and isinstance(other.kind, Change) for held, other in (columns, columns[::-1]))

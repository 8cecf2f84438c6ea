"""TL01: signs that the universe was drawn up with today's knowledge."""

import re
import tomllib
from collections.abc import Iterator
from importlib.resources import files
from typing import Any

import numpy as np

from holdwater.servers.time.trades.marking import Holding, Marked, fill_days
from holdwater.servers.time.trades.result import SurvivorshipHint
from holdwater.shared.i18n import say
from holdwater.shared.tables import Prices
from holdwater.shared.text import counted, quote

# A few percent of listed companies vanish each year, so among this many name-years some should.
FEWEST_NAMES, FEWEST_YEARS = 5, 2
TELLING_NAMES, TELLING_NAME_YEARS = 10, 50
# A price series that stops this long before the others has ended.
_ENDED_DAYS = 30
_YEAR = 365.25


def survivorship_hints(marked: Marked, prices: Prices | None) -> list[SurvivorshipHint]:
    reused = tomllib.loads(files(__package__).joinpath("reused_symbols.toml").read_text("utf-8"))
    hints = []
    for holding in marked.holdings:
        days, ticker = (
            fill_days(holding.fills.filter(~holding.fills["carried"])),
            quote(holding.ticker or "the asset", 30),
        )
        symbol = re.sub(r"^[A-Z]+:|[. ]US( EQUITY)?$", "", holding.ticker)
        entry = reused.get(symbol)
        early = int((days < np.datetime64(entry["since"])).sum()) if entry else 0
        if entry and early and (not entry.get("renamed") or _is_the_other_holder(holding, entry)):
            detail = say(
                "{ticker} has {fills} from {days}, but {company} took that symbol only on {since}. "
                "Before, it was {earlier}.",
                ticker=ticker,
                fills=counted(early, "fill"),
                days=days.min(),
                company=entry["company"],
                since=entry["since"],
                earlier=entry["earlier"],
            )
            hints.append(SurvivorshipHint(kind="reused_symbol", ticker=holding.ticker[:60], detail=detail))
        if holding.bars is not None and (early := int((days < holding.bars.dates[0]).sum())):
            detail = say(
                "{ticker} has {fills} from {days}, before its first price on {first}.",
                ticker=ticker,
                fills=counted(early, "fill"),
                days=days.min(),
                first=holding.bars.dates[0],
            )
            hints.append(SurvivorshipHint(kind="before_first_price", ticker=holding.ticker[:60], detail=detail))
    return [*hints, *_nobody_leaves(marked, prices)]


def _is_the_other_holder(holding: Holding, entry: dict[str, Any]) -> bool:
    """Whether fills from the other holder's time are at its prices, or in a series that breaks off after it."""
    first, last, renamed = (np.datetime64(each) for each in (*entry["held"], entry["since"]))
    days = fill_days(holding.fills)
    price = holding.fills["price"].to_numpy()[(days >= first) & (days <= last)]
    if not price.size:
        return False
    dates = days[:0] if holding.bars is None else holding.bars.dates
    holes = np.diff(dates)[(dates[1:] > last) & (dates[:-1] < renamed)].view(np.int64)
    return bool(((price > 0) & (price < entry.get("traded_under", 0))).any() or (holes > 3 * _ENDED_DAYS).any())


def _nobody_leaves(marked: Marked, prices: Prices | None) -> Iterator[SurvivorshipHint]:
    first, last = marked.days[0], marked.days[-1]
    span = int((last - first).astype(np.int64))
    priced = [bars.dates for bars in prices.bars.values() if bars.dates[0] <= last] if prices else []
    if len(priced) >= len(marked.holdings):
        starts, how = [dates[0] for dates in priced], say("has prices to the end")
        leaves = any(first < dates[-1] < last - _ENDED_DAYS for dates in priced)
    else:
        starts, how = (
            [fill_days(each.fills)[0] for each in marked.holdings],
            say("is still traded or held near the end"),
        )
        leaves = any(_is_gone(each, last - max(span // 4, round(_YEAR / 2))) for each in marked.holdings)
    if leaves or len(starts) < FEWEST_NAMES or span < FEWEST_YEARS * _YEAR - 7:
        return
    name_years = sum(int((last - max(start, first)).astype(np.int64)) for start in starts) / _YEAR
    yield SurvivorshipHint(
        kind="no_name_leaves",
        detail=say(
            "No name ever leaves: each of the {n:,} {how}, over {span:.1f} years.",
            n=len(starts),
            how=how,
            span=span / _YEAR,
        ),
        counts=len(starts) >= TELLING_NAMES and name_years >= TELLING_NAME_YEARS,
    )


def _is_gone(holding: Holding, by: np.datetime64) -> bool:
    return not holding.position and bool(fill_days(holding.fills)[-1] < by)

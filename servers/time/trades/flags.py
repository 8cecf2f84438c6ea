"""What the log itself holds against a pass. The flags of its daily returns come from the returns audit."""

from collections.abc import Iterator

from holdwater.servers.time.returns.result import Flag
from holdwater.servers.time.trades.account import Account
from holdwater.servers.time.trades.fill_checks import FillReview
from holdwater.servers.time.trades.ledger import Ledger
from holdwater.servers.time.trades.marking import Holding
from holdwater.servers.time.trades.result import SurvivorshipHint, TickerProfit
from holdwater.servers.time.trades.splits import unstated_split
from holdwater.shared.i18n import named, say, sentences
from holdwater.shared.tables import Bars, TradeLog
from holdwater.shared.tables.names import listed
from holdwater.shared.tables.table import place_of
from holdwater.shared.text import counted, quote

# The share of the profit that one ticker may hold, by the fewest tickers that it applies from.
LARGEST_SHARE = ((5, 0.5), (3, 0.8))
# So many fills, and so large a share of them, at the day's very best price.
FEWEST_PERFECT, MOST_PERFECT = 5, 0.25

_SURVIVORSHIP_STEPS = {
    "reused_symbol": say("Check which company these prices belong to, and name it by the symbol that it had then."),
    "before_first_price": say("Check when each ticker was listed, and give prices from the first fill on."),
    "no_name_leaves": say(
        "Rerun on the universe as it stood at each date, with delisted names. "
        "If it was fixed before the first trade (ETFs, futures), ask the user to confirm, and "
        "call audit_trade_log with fixed_universe=true."
    ),
}


def survivorship(hints: list[SurvivorshipHint]) -> Iterator[Flag]:
    for kind, step in _SURVIVORSHIP_STEPS.items():
        if found := [hint for hint in hints if hint.kind == kind and hint.counts]:
            more = (
                say("The same goes for {other_tickers}.", other_tickers=counted(len(found) - 1, "other ticker"))
                if len(found) > 1
                else ""
            )
            yield Flag(check="TL01", code=kind, reason=sentences(found[0].detail, more), next_step=step)


def concentration(tickers: list[TickerProfit]) -> Iterator[Flag]:
    best = max(tickers, key=lambda each: each.pnl)
    limit = next((share for fewest, share in LARGEST_SHARE if len(tickers) >= fewest), None)
    if limit is not None and best.share is not None and best.share > limit:
        reason = say(
            "The profit is concentrated: of {n:,} tickers, {ticker} made {share:.0%}.",
            n=len(tickers),
            ticker=quote(best.ticker, 30),
            share=best.share,
        )
        step = say("Ask whether that name would have been chosen at the time, and audit the log without it.")
        yield Flag(check="TL02", code="one_ticker", reason=reason, next_step=step)


def fills(review: FillReview, row_word: str) -> Iterator[Flag]:
    if review.suspects:
        worst = review.suspects[0]
        where = say("on a day with no session")
        if worst.problem == "dead_price":
            where = say("when nothing traded and the last close was only carried forward")
        if worst.low is not None and worst.high is not None:
            bounds = say("the day's range was") if worst.problem == "outside_range" else say("the closes allow about")
            where = say("when {bounds} {low:.6g} to {high:.6g}", bounds=bounds, low=worst.low, high=worst.high)
        reason = say(
            "{outside:,} of {fills} lie outside their day's prices. "
            "The worst is {place}: a {side} at {price:.6g} on {date}, {where}.",
            outside=review.outside,
            fills=counted(review.checked, "fill"),
            place=place_of(row_word, worst.row),
            side=named(worst.side),
            price=worst.price,
            date=worst.date,
            where=where,
        )
        step = say(
            "Check that fills and prices share one adjustment for splits and one time zone, then the fill model."
        )
        yield Flag(check="TL03", code="fills_outside_prices", reason=reason, next_step=step)
    step = say("A day's extremes are known only after it. Fill at the next open, or at a limit set in advance.")
    if review.at_best >= max(FEWEST_PERFECT, MOST_PERFECT * review.ranged):
        reason = say(
            "{at_best:,} of {ranged:,} fills bought the day's exact low or sold its exact high.",
            at_best=review.at_best,
            ranged=review.ranged,
        )
        yield Flag(check="TL03", code="perfect_fills", reason=reason, next_step=step)
    elif near := review.near_best:
        reason = say(
            "{count:,} of {total:,} purchases or sales within the day follow its best price more closely "
            "than an order placed in advance could.",
            count=near.count,
            total=near.total,
        )
        yield Flag(check="TL03", code="fills_near_the_best", reason=reason, next_step=step)
    step = say("A bar does not show which came first. Book the stop on such days, or settle them on finer bars.")
    if first := review.target_first:
        reason = say(
            "The target was booked on {count:,} of {total:,} days that touched both it and the stop.",
            count=first.count,
            total=first.total,
        )
        yield Flag(check="TL03", code="target_before_stop", reason=reason, next_step=step)
    elif stops := review.lasting_stops:
        reason = say(
            "{count:,} of {total:,} stops beat their day's close, by over half the profit in all. Days that touched "
            "both the stop and the target seem to be booked at the target.",
            count=stops.count,
            total=stops.total,
        )
        yield Flag(check="TL03", code="target_before_stop", reason=reason, next_step=step)
    if review.unchecked_gains:
        reason = say(
            "Most of the profit is {fills} beating their day's close, which only highs and lows can check.",
            fills=counted(review.unchecked_gains, "fill"),
        )
        step = say("Pass prices with each day's open, high and low.")
        yield Flag(check="TL03", code="fills_unchecked", reason=reason, next_step=step)


def splits(holdings: list[Holding], bars: dict[str, Bars]) -> Iterator[Flag]:
    for holding in holdings:
        if holding.ticker in bars and (found := unstated_split(bars[holding.ticker], holding.fills)):
            reason = say(
                "{ticker} was held into {date}, when its price was multiplied by {factor:.3g}, as in a split that "
                "neither the log nor the prices state. If so, the profit is wrong.",
                ticker=quote(holding.ticker or "The asset", 30),
                date=str(found[0]),
                factor=1 / found[1],
            )
            step = say("Give the prices an adjusted close, or a split column with 1 on each day that had no split.")
            yield Flag(check="TL04", code="unstated_split", reason=reason, next_step=step)
            return


def marks(holdings: list[Holding]) -> Iterator[Flag]:
    step = say("Pass prices: daily closes for every ticker, best with highs and lows, from the first fill to the end.")
    unpriced = [each.ticker for each in holdings if each.bars is None]
    if len(unpriced) == len(holdings):
        reason = say("Without daily prices, profit appears only when a trade closes, so drawdowns are hidden.")
        yield Flag(check="TL04", code="no_prices", reason=reason, next_step=step)
    elif unpriced:
        reason = say(
            "There are no daily prices for {unpriced}, whose drawdowns are hidden.", unpriced=listed(unpriced, 4)
        )
        yield Flag(check="TL04", code="missing_prices", reason=reason, next_step=step)
    if stale := [each for each in holdings if each.bars is not None and each.unmarked_days]:
        worst = max(stale, key=lambda each: each.unmarked_days)
        more = (
            say(", as were {other_tickers}", other_tickers=counted(len(stale) - 1, "other ticker"))
            if len(stale) > 1
            else ""
        )
        reason = say(
            "{ticker} was held on {days} without a daily price{more}, so drawdowns are hidden.",
            ticker=quote(worst.ticker or "The asset", 30),
            days=counted(worst.unmarked_days, "day"),
            more=more,
        )
        yield Flag(check="TL04", code="stale_prices", reason=reason, next_step=step)
    if dead := [each for each in holdings if len(each.dead_days)]:
        worst = max(dead, key=lambda each: len(each.dead_days))
        more = (
            say(", as were {other_tickers}", other_tickers=counted(len(dead) - 1, "other ticker"))
            if len(dead) > 1
            else ""
        )
        reason = say(
            "{ticker} was held on {days} from {dead_days} at a price that was only carried forward{more}, so its "
            "worth is unknown.",
            ticker=quote(worst.ticker or "The asset", 30),
            days=counted(len(worst.dead_days), "day"),
            dead_days=worst.dead_days[0],
            more=more,
        )
        step = say(
            "For a delisted name, close the position at what holders received. For a halt, give the next real price."
        )
        yield Flag(check="TL04", code="dead_prices", reason=reason, next_step=step)


def completeness(log: TradeLog, ledger: Ledger, account: Account) -> Iterator[Flag]:
    if account.ruined_on is not None:
        reason = say(
            "The capital of {capital:,.6g} was gone on {ruined_on}, where the returns end.",
            capital=account.capital,
            ruined_on=account.ruined_on,
        )
        reason = sentences(reason, say("At that day's worst price, equity was {lowest:,.6g}.", lowest=account.lowest))
        step = say("Check initial_capital, and that it is in the log's currency. If it is right, trade a smaller size.")
        yield Flag(check="TL05", code="account_ruined", severity="major", reason=reason, next_step=step)
    elif account.endangered_on is not None:
        reason = say(
            "The capital was gone on {endangered_on} if the positions' worst prices came together.",
            endangered_on=account.endangered_on,
        )
        step = say("Pass intraday prices for that day's tickers, or trade a smaller size.")
        yield Flag(check="TL05", code="account_endangered", reason=reason, next_step=step)
    if not ledger.fills["ends_trade"].any():
        yield Flag(check="TL05", code="nothing_closed", reason=say("No trade in the log is closed at a known profit."))
    if account.basis == "assumed":
        reason = say(
            "The capital is unknown, so returns are on {capital:,.6g}: the most that the positions needed.",
            capital=account.capital,
        )
        yield Flag(check="TL05", code="capital_unknown", reason=reason, next_step=say("Pass initial_capital."))
    omissions = list(log.omissions)
    if len(carried := ledger.fills["ticker"].filter(ledger.fills["carried"])):
        names = listed(carried.unique(maintain_order=True).to_list(), 4)
        omissions.append(
            say(
                "The log closes {positions} that it never opened ({names}).",
                positions=counted(len(carried), "position"),
                names=names,
            )
        )
    for omission in omissions:
        yield Flag(
            check="TL05", code="log_incomplete", reason=omission, next_step=say("Give a log of the whole history.")
        )


def disagreement(cause: str) -> Flag:
    reason = say("The trades and the audit's returns do not agree: {cause}.", cause=cause)
    step = say("Give audit_trade_log and audit_returns data from the same run, with its prices and initial_capital.")
    return Flag(check="TL06", code="returns_disagree", reason=reason, next_step=step)

"""`open_holdout`: the latest try on all rows, judged on the sealed ones alone."""

import os
from dataclasses import replace

import numpy as np

from holdwater.servers.time.returns.costs import BPS, DEFAULT_BPS
from holdwater.servers.time.returns.judge import Terms, judge_returns
from holdwater.servers.time.returns.result import Flag
from holdwater.servers.time.search.models import OpenArgs, OpenResult
from holdwater.servers.time.search.running import NAME_THEM, sharpe_of
from holdwater.servers.time.search.trying import Earned, Try, make_try
from holdwater.shared import files
from holdwater.shared.checks.holdout import HOW_COUNTED, MORE_ROWS, charge_for
from holdwater.shared.errors import InputError
from holdwater.shared.i18n import joined, say, sentences
from holdwater.shared.observing.turnover import turnover_of
from holdwater.shared.running.child.jobs import Policy, Subject
from holdwater.shared.running.data.columns import Mask
from holdwater.shared.running.subject import find_subject
from holdwater.shared.schemas.evidence import FileRef
from holdwater.shared.series import Series
from holdwater.shared.session import journal
from holdwater.shared.session.audit import Audit
from holdwater.shared.session.watched import take_up
from holdwater.shared.tables import Returns
from holdwater.shared.text import UNTRUSTED, counted, one_line
from holdwater.shared.toolkit.tool import Outcome
from holdwater.shared.work import current_work

# A script may close its positions at the end of its data, and a slow bar may have been cut short there.
LOOSE_ROWS = 2
FEWEST_ROWS = 3


def open_holdout(args: OpenArgs, audit: Audit) -> Outcome[OpenResult]:
    if not (audit.watched.seal and (start := audit.watched.seal.seal.start)):
        raise InputError("audit_id", "nothing is sealed in this audit", "Call seal_holdout before the search.")
    if not audit.watched.runs:
        raise InputError("audit_id", "no try has been run", "Call run_backtest on the script first.")
    latest = audit.watched.runs[-1].run
    subject, policy = _subject_of(latest), Policy(args.timeout_seconds, args.allow_network)
    before = make_try(subject, replace(policy, seal=start), "run_backtest", audit.audit_id)
    _earned(before)
    whole = make_try(subject, policy, "open_holdout", audit.audit_id)
    try:
        earned = _earned(whole)
        assert earned.returns.dates is not None and before.earned is not None
        rows = earned.returns.dates >= np.datetime64(start)
        if before.attempt.sealed_at and before.earned.returns.dates is not None:
            rows &= earned.returns.dates > before.earned.returns.dates[-1]  # The search saw part of a slow bar.
        if rows.sum() < FEWEST_ROWS:
            cause = f"the script's returns end on {earned.returns.dates[-1]}, and the seal starts on {start}"
            raise InputError(
                "audit_id", cause, "Have the script run to the end of its data, with no end date of its own."
            )
    except InputError:
        journal.withdraw(whole.attempt)  # Nothing of the sealed rows is shown.
        raise

    watched = Audit(take_up(audit.log)).watched
    values, terms = _costed(earned, rows, args)
    terms = replace(terms, flags=_moved(before.earned.returns, earned.returns), in_audit=True)
    returns = Returns.of(values, earned.returns.dates[rows])
    judged = judge_returns(returns, charge_for(watched.looks_charged), terms, "holdout")
    result = OpenResult(**dict(judged.result), sealed_from=start, try_number=watched.number_of(whole.attempt))
    result.looks_charged, result.search_sharpe = watched.looks_charged, sharpe_of(before.earned.returns)
    result.looks = max(len(watched.looks), result.looks_charged)
    result.summary = sentences(
        say(
            "Try {try_number} had a Sharpe ratio of {search_sharpe:.2f} in the search. The sealed rows had {looks}.",
            try_number=result.try_number,
            search_sharpe=result.search_sharpe,
            looks=counted(result.looks, "look"),
        ),
        result.summary,
    )
    if any(flag.code == "costs_not_assessed" for flag in result.flags):
        result.next_steps = [say("Call open_holdout again with turnover. The same version is not charged again.")]
    elif moved := [flag.next_step for flag in result.flags if flag.code == "shaped_by_the_holdout" and flag.next_step]:
        result.next_steps = moved
    elif result.status != "passed":
        result.next_steps = [MORE_ROWS]
    result.caveats = [*_caveats(latest, before), HOW_COUNTED, *result.caveats, UNTRUSTED]
    _track(whole)
    evidence = judged.evidence.model_copy(update={"about": ["holdout"], "data": {"script": subject.script}})
    return Outcome(result, evidence, judged.series)


def _subject_of(latest: journal.Attempt) -> Subject:
    if not latest.script.endswith((".py", ".ipynb")):
        raise InputError("audit_id", "the latest try was no Python script", "Call run_backtest on the script first.")
    files.locate(latest.script, "audit_id")
    python = latest.python if latest.python and os.path.isfile(latest.python) else None
    subject = find_subject(latest.script, latest.cwd, None, latest.args)
    return replace(
        subject, python=python or subject.python, module=latest.module or subject.module, returns=latest.variable
    )


def _earned(made: Try) -> Earned:
    if made.unreal:
        cause = f"there is no real data for {one_line(', '.join(made.unreal[:3]), 200)}"
        raise InputError("audit_id", cause, "Ask the user, then call open_holdout with allow_network=true.")
    if not made.run.finished:
        raise InputError("audit_id", f"the latest try fails ({made.run.error})", "Mend it, and call run_backtest.")
    if made.earned is None:
        raise InputError("audit_id", "no returns were found in the latest try", f"Call run_backtest. {NAME_THEM}")
    return made.earned


def _costed(earned: Earned, rows: Mask, args: OpenArgs) -> tuple[np.ndarray, Terms]:
    """The script's own costs are not charged twice: of those and the ones asked for, the higher stand."""
    profit, values, market = earned.profit, earned.returns.values[rows], None
    if passive := next(iter(profit.universe.baselines().values()), None):
        market = np.expm1(profit.on_reported_days(profit.universe.days, np.log1p(passive.values)))[rows]
    if (traded := turnover_of(profit)) is None or (args.turnover or 0) > traded[rows].mean():
        return values, Terms(benchmark=market, turnover=args.turnover, costs_bps=args.costs_bps)
    turnover, costs = traded[rows], args.costs_bps
    if profit.gross is not None and turnover.any():
        own = float((profit.gross.values[rows] - values).sum() / turnover.sum() / BPS)
        if abs(own) > 0.01:  # Returns that are better than what the positions earn are not taken on trust either.
            values, costs = profit.gross.values[rows], max(round(own, 2), DEFAULT_BPS if costs is None else costs)
    return values, Terms(benchmark=market, turnover=turnover, costs_bps=costs)


def _moved(sealed: Series, whole: Series) -> list[Flag]:
    """If the earlier returns change once the sealed rows are there, those rows may have shaped the strategy."""
    assert sealed.dates is not None and whole.dates is not None
    dates, values = sealed.dates[:-LOOSE_ROWS], sealed.values[:-LOOSE_ROWS]
    rows = np.searchsorted(whole.dates, dates).clip(0, len(whole.dates) - 1)
    again = np.where(whole.dates[rows] == dates, whole.values[rows], 0.0)
    if not (differs := np.abs(again - values) > 0.01 * values.std()).any():
        return []
    if whole.dates[0] > dates[0]:
        seen = say(
            "the returns start on {dates} and not on {other_dates}, as when rows are split by a share",
            dates=whole.dates[0],
            other_dates=dates[0],
        )
    else:
        seen = say("the return of {dates} changes", dates=dates[differs][0])
    reason = say(
        "With the sealed rows in the data, {seen}. So this is not the strategy that the search saw, and "
        "these two runs cannot tell whether the sealed prices shaped it, or only the number of rows.",
        seen=seen,
    )
    step = say("Split, fit and choose by a fixed date before the seal, then call run_backtest and open_holdout again.")
    return [Flag(check=None, code="shaped_by_the_holdout", severity="some", reason=reason, next_step=step)]


def _caveats(latest: journal.Attempt, before: Try) -> list[str]:
    caveats = []
    if before.attempt.version != latest.version:
        caveats.append(say("The files have changed since the latest try. They were run as they are now."))
    if names := [name[1:] for name in latest.inputs if name.startswith("$")]:
        caveats.append(
            say(
                "The latest try had its own {names}. This run had the server's.",
                names=one_line(joined(", ", names), 120),
            )
        )
    return caveats


def _track(made: Try) -> None:
    """As they were when read, so that an edit during the run makes the evidence stale."""
    for role, opened in (("subject", made.run.code), ("context", made.run.opened)):
        for each in opened.values():
            ref = FileRef(
                path=each.path, sha256=each.sha256, size=each.size, role="subject" if role == "subject" else "context"
            )
            current_work().files[each.path] = ref

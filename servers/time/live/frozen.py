"""The strategy as it was at its verdict, and the live rows that the audit already holds of it."""

import os
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import polars as pl

from holdwater.servers.time.live.orders import unpacked, with_earlier
from holdwater.servers.time.returns.costs import BPS
from holdwater.shared.checks.live import backtest_of, code_of, is_of, is_one_record, last_of_each_copy, mark_of
from holdwater.shared.errors import InputError
from holdwater.shared.series import Series
from holdwater.shared.session.audit import Audit
from holdwater.shared.session.events import Entry, VerdictIssued
from holdwater.shared.session.observed import GROSS, TURNOVER

KEPT = ("live", "from fills", "levels")
NEW_RECORD = "Put it back, or audit the new version and call audit_verdict: a changed strategy starts a new record."


@dataclass(frozen=True)
class Frozen:
    backtest: Entry
    # After the costs that the audit charged.
    returns: Series
    periods_per_year: float
    break_even_bps: float | None
    # The entry that ran its script, if any did.
    ran: Entry | None
    number: int
    mark: dict[str, str]
    # The last day that is not live: the backtest's, or that of a record which was seen before the change.
    last_seen: np.datetime64 | None
    # What its last live entry kept: the rows that were given (`live`), those that fills tell, and an account's levels.
    held: dict[str, Series]
    fills: pl.DataFrame | None
    # That entry, unless the last one was retired so that its rows could be corrected.
    settled: Entry | None
    earlier: list[Entry]
    # Its entries that failed, and those in force whose fills left a doubt.
    failures: list[Entry]
    doubted: list[Entry]


def frozen_in(audit: Audit, first_day: np.datetime64 | None) -> Frozen:
    """`first_day` is that of the first row or fill that this call brings."""
    latest = backtest_of(audit)
    if latest is None:
        raise InputError("audit_id", "this audit holds no backtest", "Audit its returns, then call audit_verdict.")
    sealed_from = audit.watched.seal.seal.start if audit.watched.seal else None
    if sealed_from and latest.evidence.span and latest.evidence.span.end < sealed_from:
        raise InputError("audit_id", "its sealed rows have not been judged", "Call open_holdout, then audit_verdict.")
    if change := audit.freshness.change_in(code_of(audit)):
        raise InputError("audit_id", f"the strategy is frozen at its verdict, and {change}", NEW_RECORD)
    history = [each for each in audit.history("live") if not each.evidence.crashed]
    own = [each for each in history if is_of(audit, each)]
    others = [each for each in history if each not in own]
    if own:  # A backtest that was run again since, over the live dates too, is not the one that they test.
        mark, number = {name: str(own[0].evidence.data[name]) for name in mark_of(audit)}, int(own[0].figures["record"])
        entries = (each for each in audit.log.of(Entry) if each.evidence.check == mark["check"])
        backtest = next((each for each in entries if _is_marked(audit, each, mark)), latest)
        others = [each for each in others if each.seq < own[0].seq]
    else:
        backtest, number = _at_its_verdict(audit, latest, first_day), len({each.evidence.basis for each in others}) + 1
        mark = mark_of(audit, backtest)
    heads = [each for each in last_of_each_copy(audit) if each in own] or own[-1:]
    series, result = audit.series(backtest), audit.result(backtest)
    assert series is not None
    costs = result.get("costs") or {}
    net = series.values - (costs.get("costs_bps") or 0.0) * BPS * _turnover_in(series, costs.get("turnover") or 0.0)
    ends = [np.datetime64(each.evidence.span.end) for each in (backtest, *others) if each.evidence.span]
    runs = [each for name in ("probe", "holdout") for each in audit.history(name) if _runs_a_script(each)]
    ran = max(runs, key=lambda each: each.seq, default=None)
    return Frozen(
        backtest=backtest,
        returns=Series(net, series.dates),
        periods_per_year=float(result["periods_per_year"]),
        break_even_bps=_break_even(audit, costs, ran),
        ran=ran,
        number=number,
        mark=mark,
        last_seen=max(ends, default=None),
        held={name: rows for name in KEPT if (rows := _held_in(audit, heads, name))},
        fills=_fills_in(audit, heads),
        settled=own[-1] if own and not audit.log.retirement(audit.log.entries["live"][-1]) else None,
        earlier=others,
        failures=[each for each in own if each.evidence.status == "failed"],
        doubted=[each for each in audit.standing("live") if each in own and each.evidence.shown],
    )


def _at_its_verdict(audit: Audit, latest: Entry, first_day: np.datetime64 | None) -> Entry:
    """The last backtest before the live rows. Auditing the same strategy on more days does not use them up."""
    issued = [each.seq for each in audit.log.of(VerdictIssued)]
    if max(issued, default=0) < latest.seq:
        raise InputError("audit_id", "no verdict has been given on this backtest", "Call audit_verdict first.")
    entries, now, chosen = (
        [one for one in audit.history(latest.evidence.check) if "returns" in one.series],
        audit.series(latest),
        latest,
    )
    for each, following in reversed([*pairwise(entries)]):
        if first_day is None or chosen.evidence.span is None or chosen.evidence.span.end <= str(first_day):
            break
        if not is_one_record(audit.series(each), now):
            break
        chosen = each if any(each.seq < seq < following.seq for seq in issued) else chosen
    return chosen


def _held_in(audit: Audit, heads: list[Entry], name: str) -> Series | None:
    """Where two copies of the audit hold one day, the lower return stands."""
    parts = [rows for each in heads if (rows := audit.series(each, name)) and rows.dates is not None]
    if len(parts) < 2:
        return parts[0] if parts else None
    values, dates = (
        np.concatenate([each.values for each in parts]),
        np.concatenate([np.asarray(each.dates) for each in parts]),
    )
    if name == "levels":
        return Series(values, dates)
    dates, lowest = np.unique(dates[order := np.argsort(values)], return_index=True)
    return Series(values[order][lowest], dates)


def _fills_in(audit: Audit, heads: list[Entry]) -> pl.DataFrame | None:
    fills = None
    for entry in heads:
        if (rows := audit.series(entry, "fills")) and isinstance(tickers := entry.evidence.data["tickers"], list):
            fills = with_earlier(unpacked(rows, [*map(str, tickers)]), fills, [])
    return fills


def _is_marked(audit: Audit, entry: Entry, mark: dict[str, str]) -> bool:
    return entry.series.get("returns") == mark["series"] and not audit.log.retirement(entry)


def _runs_a_script(entry: Entry) -> bool:
    probe = entry.evidence.probe
    is_whole = not entry.evidence.crashed and (probe is None or probe.whole_script)
    return is_whole and entry.script is not None and os.path.isfile(entry.script)


def _turnover_in(series: Series, mean: float) -> np.ndarray:
    """Spread over the periods with a position, so that the others stay at zero."""
    is_active = series.values != 0
    return np.asarray(is_active * mean / max(float(is_active.mean()), 1e-9))


def _break_even(audit: Audit, costs: dict[str, object], ran: Entry | None) -> float | None:
    """The whole one-way cost at which nothing is left, so also what returns that are already net have paid."""
    stated = costs.get("break_even_bps")
    if isinstance(stated, float) and costs.get("basis") != "already_net":
        return stated
    gross, turnover = (audit.series(ran, name) if ran else None for name in (GROSS, TURNOVER))
    if gross and turnover and turnover.values.sum() > 0:
        return max(float(gross.values.sum() / turnover.values.sum() / BPS), 0.0)
    if not isinstance(stated, float):
        return None
    backtest = backtest_of(audit)
    figures = backtest.figures if backtest else {}
    # A trade log lists what it paid.
    traded = float(str(costs["turnover"])) * figures.get("n_obs", 0) * figures.get("initial_capital", 0)
    return stated + (figures.get("total_fees", 0.0) / traded / BPS if traded else 0.0)

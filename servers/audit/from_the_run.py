"""Fills in the arguments of a returns audit from what the probe saw."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from holdwater.shared.errors import ToolCrashError
from holdwater.shared.i18n import say
from holdwater.shared.session.observed import BASELINE, GROSS, REPORTED, TURNOVER, deducted_bps
from holdwater.shared.toolkit.tool import Outcome

if TYPE_CHECKING:
    from holdwater.shared.series import Series

NO_SERIES = say(
    "The run gave no dated returns for each bar. Have the script keep its daily equity, on real or "
    "recorded prices; or save its trades, and give them in `trades` with `prices`."
)


def states_costs(given: dict[str, Any]) -> bool:
    return bool(given.get("returns_are_net")) or any(given.get(each) is not None for each in ("turnover", "positions"))


def completed(
    given: dict[str, Any], probe: Outcome[Any] | ToolCrashError, audited: Series | None = None
) -> dict[str, Any] | None:
    """What was stated stays. None if there are no returns to audit. `audited` are the given returns, as read."""
    seen = {} if isinstance(probe, ToolCrashError) else probe.series
    evidence = None if isinstance(probe, ToolCrashError) else probe.evidence
    facts = evidence.probe.observed if evidence and evidence.probe else None
    filled, is_own = dict(given), given.get("returns") is None
    if is_own:
        if REPORTED not in seen or seen[REPORTED].dates is None or (facts and facts.is_by_trade):
            return None
        filled |= {"column": None, **as_arguments(seen[REPORTED])}
    if filled.get("benchmark") is None and (name := next((each for each in seen if each.startswith(BASELINE)), None)):
        filled["benchmark"] = as_csv(seen[name], "benchmark_return")
    if not states_costs(given):
        if TURNOVER in seen:
            filled["turnover"] = float(seen[TURNOVER].values.mean())
        # A file may hold the series before costs, though the script also works out the one after.
        is_net = bool(facts and facts.pays_costs) and (is_own or GROSS not in seen)
        if audited is not None and audited.dates is not None and GROSS in seen and TURNOVER in seen:
            is_net = (deducted_bps(audited, seen[GROSS], seen[TURNOVER]) or 0) > 0
        filled["returns_are_net"] = is_net and given.get("costs_bps") is None
    return filled


def as_arguments(series: Series, periods_per_year: float | None = None) -> dict[str, Any]:
    undated = {"returns": series.values.tolist(), "freq": periods_per_year}
    given = undated if series.dates is None else {"returns": as_csv(series, "strategy")}
    return {**given, "units": "decimal", "input_kind": "returns"}


def as_csv(series: Series, name: str) -> str:
    values = map(repr, series.values.tolist())
    assert series.dates is not None
    return "\n".join([f"date,{name}", *map(",".join, zip(series.dates.astype(str), values, strict=True))])

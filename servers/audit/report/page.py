"""Gathering what the report shows. The verdict is the session's; the figures are those that each tool recorded."""

from dataclasses import dataclass, field
from datetime import UTC, datetime
from importlib.metadata import version
from typing import Any

import numpy as np

from holdwater.servers.audit.ledger.claims import claims_of
from holdwater.servers.audit.report import charts
from holdwater.servers.audit.report.by_trials import by_trials
from holdwater.servers.audit.report.charts import Chart
from holdwater.servers.audit.report.leaks import Leak, leaks_in
from holdwater.servers.audit.report.pages import environment
from holdwater.servers.audit.verdict import AuditVerdict
from holdwater.shared.checks import OPTIONAL, SERIES_CHECKS
from holdwater.shared.i18n import Lang
from holdwater.shared.schemas.base import CheckName
from holdwater.shared.schemas.checks import Check
from holdwater.shared.session.audit import Audit
from holdwater.shared.session.events import Entry
from holdwater.shared.session.judgement import WORST_FIRST, Judgement
from holdwater.shared.stats.power import months_needed, whole_months
from holdwater.shared.work import checkpoint

# After any that failed. A leak comes first, since it makes every figure meaningless.
FIRST_SECTIONS: tuple[CheckName, ...] = ("code", "probe", "live", "holdout", "returns", "trades", "trials", "window")


@dataclass
class Exhibit:
    """One entry in force. `result` is empty if its tool crashed."""

    judgement: Judgement
    result: dict[str, Any]
    charts: dict[str, Chart | None] = field(default_factory=dict)
    leaks: list[Leak] = field(default_factory=list)
    months_needed: dict[str, int] | None = None


@dataclass(frozen=True)
class Section:
    check: Check
    exhibits: list[Exhibit]
    lapsed: list[Judgement]


def report_page(audit: Audit, verdict: AuditVerdict, lang: Lang) -> str:
    return environment(lang).get_template("report.html").render(report_context(audit, verdict))


def report_context(audit: Audit, verdict: AuditVerdict) -> dict[str, Any]:
    checks = sorted(verdict.checks, key=lambda check: WORST_FIRST.index(check.status))
    supplied = [check for check in checks if check.name == "trials" or audit.judgements(check.name)]
    supplied.sort(key=lambda check: (check.status != "failed", _place(check.name)))
    sections = {check.name: _section(audit, check) for check in supplied}
    return {
        "verdict": verdict,
        "checks": checks,
        "sections": sections,
        "not_supplied": [name for name in OPTIONAL if name not in sections],
        "returns": audit.result(audit.returns_entry) if audit.returns_entry else {},
        "counts": sorted(
            (each for each in audit.counts if each.count > 1 or not each.search), key=lambda each: -each.count
        ),
        "by_trials": by_trials(audit),
        "claims": claims_of(audit),
        "scope": audit.scope,
        "stated_by": audit.log.stated_by,
        "written": datetime.now(UTC).isoformat(),
        "version": version("holdwater"),
    }


def _place(name: CheckName) -> int:
    return FIRST_SECTIONS.index(name) if name in FIRST_SECTIONS else len(FIRST_SECTIONS)


def _section(audit: Audit, check: Check) -> Section:
    judgements = sorted(
        audit.judgements(check.name), key=lambda each: (WORST_FIRST.index(each.status), -each.entry.seq)
    )
    exhibits = [_exhibit(audit, each) for each in judgements if each.verdict is not None]
    return Section(check, exhibits, [each for each in judgements if each.verdict is None])


def _exhibit(audit: Audit, judgement: Judgement) -> Exhibit:
    checkpoint()
    entry = judgement.entry
    result = audit.result(entry)
    exhibit = Exhibit(judgement, result, months_needed=_months_needed_now(audit, entry))
    if entry.evidence.check in ("code", "probe"):
        exhibit.leaks = leaks_in(audit, entry, result)
    if entry.evidence.check in (*SERIES_CHECKS, "holdout"):
        series = audit.series(entry)
        if series is not None and len(series.values):
            exhibit.charts["equity"] = charts.equity(series, audit.series(entry, "benchmark"), _open_book_until(audit))
        exhibit.charts["costs"] = charts.cost_curve(result.get("costs") or {})
        charged = audit.watched.looks_charged if entry.evidence.check == "holdout" else audit.trials.charged
        exhibit.charts["deflation"] = charts.deflation_curve(result.get("by_trials"), charged)
    if entry.evidence.check == "sweep" and (course := result.get("course")) and audit.trials.search.kind != "fixed":
        exhibit.charts["climb"] = charts.climb_curve(course["steps"])
    return exhibit


def _months_needed_now(audit: Audit, entry: Entry) -> dict[str, int] | None:
    """A later count or a lower observed Sharpe lengthens what was recorded, and the bar must show that."""
    holdout, observed = entry.evidence.holdout, audit.observed_sharpe
    if holdout is None or (observed is not None and observed <= 0):
        return None
    sharpe = min(holdout.target_sharpe, observed or holdout.target_sharpe)
    trials = audit.trials.charged if holdout.charged else 1
    return {
        name: max(whole_months(months_needed(sharpe, holdout.t_threshold, trials, power)), 1)
        for name, power in (("months_required", 0.5), ("months_for_80_power", 0.8))
    }


def _open_book_until(audit: Audit) -> str | None:
    """The month after the latest cutoff in force."""
    cutoffs = [cutoff for entry in audit.standing("window") if (cutoff := audit.result(entry).get("cutoff"))]
    return str(np.datetime64(max(cutoffs), "M") + 1) if cutoffs else None

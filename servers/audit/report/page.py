"""Gathering what the report shows. The verdict is the session's; the figures are those that each tool recorded."""

from dataclasses import dataclass, field
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

from holdwater.servers.audit.again import checked_path
from holdwater.servers.audit.headline.choosing import advice_on, unsettled
from holdwater.servers.audit.ledger.claims import claims_of
from holdwater.servers.audit.report import charts
from holdwater.servers.audit.report.by_trials import by_trials
from holdwater.servers.audit.report.charts import Chart
from holdwater.servers.audit.report.leaks import Leak, leaks_in
from holdwater.servers.audit.report.pages import environment
from holdwater.servers.audit.verdict import OPENINGS, AuditVerdict
from holdwater.shared.checks import OPTIONAL, SERIES_CHECKS
from holdwater.shared.checks.window import months_to_confirm
from holdwater.shared.i18n import Lang
from holdwater.shared.schemas.base import CheckName
from holdwater.shared.schemas.checks import Check
from holdwater.shared.session.audit import Audit
from holdwater.shared.session.events import Entry
from holdwater.shared.session.judgement import WORST_FIRST, Judgement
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

    @property
    def is_void(self) -> bool:
        return self.check.status == "inconclusive" and any(each.judgement.is_void for each in self.exhibits)


def report_page(audit: Audit, verdict: AuditVerdict, lang: Lang) -> str:
    return environment(lang).get_template("report.html").render(report_context(audit, verdict))


def report_context(audit: Audit, verdict: AuditVerdict) -> dict[str, Any]:
    checks = sorted(verdict.checks, key=lambda check: WORST_FIRST.index(check.status))
    supplied = [check for check in checks if check.name == "trials" or audit.judgements(check.name)]
    supplied.sort(key=lambda check: (check.status != "failed", _place(check.name)))
    sections = {check.name: _section(audit, check) for check in supplied}
    counts = by_trials(audit)
    binding = counts.binding if counts else None
    return {
        "verdict": verdict,
        "opening": OPENINGS.get(verdict.verdict),
        "audited": _audited(audit),
        "checks": [*unsettled(audit), *(check for check in checks if check.status == "passed")],
        "advice": {check.name: advice_on(audit, check) for check in unsettled(audit)},
        "void": [name for name, section in sections.items() if section.is_void],
        "not_needed": [check.name for check in checks if check.status == "not_applicable"],
        "sections": sections,
        "not_supplied": [name for name in OPTIONAL if name not in sections],
        "returns": _leading_figures(audit),
        "counts": sorted(
            (each for each in audit.counts if each.count > 1 or not each.search), key=lambda each: -each.count
        ),
        "by_trials": counts,
        "bar_chart": binding and charts.bar_curve(binding.needs, binding.test.has, binding.fails_from, verdict.trials),
        "claims": claims_of(audit),
        "scope": audit.scope,
        "stated_by": audit.log.stated_by,
        "written": datetime.now(UTC).isoformat(),
        "version": version("holdwater"),
    }


def _audited(audit: Audit) -> list[str]:
    """The script or folder, and the files of results."""
    ran = [each.script for each in audit.history("probe") if each.script]
    code = ran[-1] if ran else checked_path(audit)
    entries = (each.entry for check in (*SERIES_CHECKS, "sweep") for each in audit.judgements(check))
    results = [ref.path for entry in entries for ref in entry.files[:1]]
    return list(dict.fromkeys(Path(each).name for each in filter(None, [code, *results])))


def _leading_figures(audit: Audit) -> dict[str, Any]:
    """Those of the sealed rows where they were opened, since the search never saw them."""
    for check in ("holdout", "returns", "trades"):
        for each in reversed(audit.judgements(check)):
            if each.verdict and not each.is_void and (result := audit.result(each.entry)):
                return result | {"check": check}
    return {}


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
    if judgement.is_void:
        return exhibit
    if entry.evidence.check in ("code", "probe"):
        exhibit.leaks = leaks_in(audit, entry, result)
    if entry.evidence.check in (*SERIES_CHECKS, "holdout"):
        series = audit.series(entry)
        if series is not None and len(series.values):
            exhibit.charts["equity"] = charts.equity(series, audit.series(entry, "benchmark"), _open_book_until(audit))
        exhibit.charts["costs"] = charts.cost_curve(result.get("costs") or {})
    if entry.evidence.check == "sweep" and (course := result.get("course")) and audit.trials.search.kind != "fixed":
        exhibit.charts["climb"] = charts.climb_curve(course["steps"])
    return exhibit


def _months_needed_now(audit: Audit, entry: Entry) -> dict[str, int] | None:
    """A later count or a lower observed Sharpe lengthens what was recorded, and the bar must show that."""
    if (holdout := entry.evidence.holdout) is None:
        return None
    trials = audit.trials.charged if holdout.charged else 1
    powers = {"months_required": 0.5, "months_for_80_power": 0.8}
    return {
        name: months for name, power in powers.items() if (months := months_to_confirm(audit, holdout, trials, power))
    }


def _open_book_until(audit: Audit) -> str | None:
    """The month after the latest cutoff in force."""
    cutoffs = [cutoff for entry in audit.standing("window") if (cutoff := audit.result(entry).get("cutoff"))]
    return str(np.datetime64(max(cutoffs), "M") + 1) if cutoffs else None

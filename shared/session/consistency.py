"""Evidence must be about one thing: the returns, the code that ran, the trades and the window have to match."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from holdwater.shared.schemas.base import CheckName
from holdwater.shared.session.judgement import Judgement
from holdwater.shared.session.leak_evidence import weigh_code

if TYPE_CHECKING:
    from holdwater.shared.session.audit import Audit

# Prices start a period before their returns, so the first month may be off by one.
MONTHS_OF_SLACK = 1


def reconcile(audit: Audit, check: CheckName, judgements: Sequence[Judgement]) -> list[Judgement]:
    if check == "code":
        return weigh_code(judgements, audit.judgements("probe"))
    if check == "window" and audit.scope.kind == "backtest" and all(_is_a_live_record(each) for each in judgements):
        reason = "A backtest's window starts at the model's cutoff, and track_record knows of none."
        judgements = [each.doubted(reason, "Run knowledge_window with the model's cutoff.") for each in judgements]
    if rule := _RULES.get(check):
        return [rule(audit, each) if each.verdict and each.status != "failed" else each for each in judgements]
    return list(judgements)


def probes_a_models_input(audit: Audit) -> bool:
    """A model's decisions cannot be re-run, so the function that feeds it is probed, and that has no returns."""
    probed = [entry.evidence.probe for entry in audit.standing("probe") if entry.evidence.probe]
    return audit.scope.model_role == "decides" and bool(probed) and not any(each.whole_script for each in probed)


def _is_a_live_record(judgement: Judgement) -> bool:
    return judgement.entry.tool == "track_record"


def _returns_come_from_the_code(audit: Audit, judgement: Judgement) -> Judgement:
    probes = [each.entry for each in audit.judgements("probe") if each.status in ("passed", "failed")]
    audited = audit.series(judgement.entry) if probes else None
    if audited is None or probes_a_models_input(audit):
        return judgement
    from holdwater.shared.session.agreement import disagreement

    produced = [series for probe in probes for name in probe.series if (series := audit.series(probe, name))]
    if any(disagreement(audited, series) is None for series in produced):
        return judgement
    return judgement.doubted(
        "The probed code does not reproduce these returns.",
        "Audit the returns that the script itself produces, or name their variable in probe_backtest's returns."
        if any(probe.evidence.probe and probe.evidence.probe.whole_script for probe in probes)
        else "Only a function or class was probed. Probe the script that computes the returns too.",
    )


def _matches_the_returns(audit: Audit, judgement: Judgement) -> Judgement:
    series = audit.series(judgement.entry)
    audited = audit.returns() if series else None
    if series is None or audited is None:
        return judgement
    from holdwater.shared.session.agreement import disagreement

    check = judgement.entry.evidence.check
    if cause := disagreement(audited, series, loose=check == "trades"):
        what = "trades" if check == "trades" else "sweep's selected variant"
        return judgement.doubted(
            f"The {what} and the audited returns do not agree: {cause}.",
            f"Give {judgement.entry.tool} and audit_returns data from the same run.",
        )
    return judgement


def _window_spans_the_returns(audit: Audit, judgement: Judgement) -> Judgement:
    returns, window = audit.returns_entry, judgement.entry.evidence.span
    if returns is None or window is None:
        return judgement
    if (span := returns.evidence.span) is None:
        reason = "The audited returns have no dates, so the window cannot be matched to them."
        return judgement.doubted(reason, "Run audit_returns on dated returns.")
    starts_apart, ends_early = _month(window.start) - _month(span.start), _month(span.end) - _month(window.end)
    if abs(starts_apart) <= MONTHS_OF_SLACK and 0 <= ends_early <= MONTHS_OF_SLACK:
        return judgement
    return judgement.doubted(
        f"The window ({window.start} to {window.end}) is not that of the returns ({span.start} to {span.end}).",
        f"Run {judgement.entry.tool} with start {span.start[:7]} and end {span.end[:7]}.",
    )


def _sources_need_a_holdout(audit: Audit, judgement: Judgement) -> Judgement:
    if any(each.verdict in ("no_holdout", "underpowered") for each in audit.judgements("window")):
        return judgement.doubted("Confidence is low, because the window has no usable holdout.")
    return judgement


def _month(date: str) -> int:
    return int(date[:4]) * 12 + int(date[5:7])


_RULES: dict[CheckName, Callable[[Audit, Judgement], Judgement]] = {
    "returns": _returns_come_from_the_code,
    "trades": _matches_the_returns,
    "sweep": _matches_the_returns,
    "window": _window_spans_the_returns,
    "sources": _sources_need_a_holdout,
}

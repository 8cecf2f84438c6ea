"""Holding a series that another check was given against the audited returns."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

from holdwater.shared.session.judgement import Judgement

if TYPE_CHECKING:
    from holdwater.shared.session.audit import Audit


def matches_the_returns(what: str, *, loose: bool = False) -> Callable[[Audit, Judgement], Judgement]:
    def rule(audit: Audit, judgement: Judgement) -> Judgement:
        series = audit.series(judgement.entry)
        audited = audit.returns() if series else None
        if series is None or audited is None:
            return judgement
        from holdwater.shared.session.agreement import disagreement

        if cause := disagreement(audited, series, loose=loose):
            return judgement.doubted(
                f"The {what} and the audited returns do not agree: {cause}.",
                f"Give {judgement.entry.tool} and audit_returns data from the same run.",
            )
        return judgement

    return rule

"""Holding a series that another check was given against the audited returns."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

from holdwater.shared.i18n import say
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
                say("The {what} and the audited returns do not agree: {cause}.", what=what, cause=cause),
                say("Give {tool} and audit_returns data from the same run.", tool=judgement.entry.tool),
            )
        return judgement

    return rule

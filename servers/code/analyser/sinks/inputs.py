"""A model's inputs as a sink: what it is fitted on, how the rows are split, and what it is asked to predict."""

from __future__ import annotations

from collections.abc import Iterator

from holdwater.servers.code.analyser.domain.facts import Fit
from holdwater.servers.code.analyser.domain.hazards import Hazard, Severity, Tag
from holdwater.servers.code.analyser.domain.kinds import Change, Outcome
from holdwater.servers.code.analyser.domain.linear import ROW
from holdwater.servers.code.analyser.domain.project import Source
from holdwater.servers.code.analyser.domain.timing import Read, Rows, parting
from holdwater.servers.code.analyser.domain.values import Data
from holdwater.servers.code.analyser.operations.learning import is_market_data, window_end
from holdwater.servers.code.analyser.sinks import certainty
from holdwater.servers.code.analyser.sinks.leak import Leak
from holdwater.shared.i18n import say


def interval_of(label: Data) -> Change | None:
    kind = label.kind
    return kind.of if isinstance(kind, Outcome) else kind if isinstance(kind, Change) else None


def leaks(fit: Fit, source: Source) -> Iterator[Leak]:
    """No input may be known later than the start of what it predicts."""
    features, label, site = fit
    outcome = interval_of(label)
    label_sites = {read.cause.site for read in label.reads if read.cause}
    now = window_end(features)
    if outcome is not None and outcome.start is not None and outcome.start.per_row:
        now = outcome.start if outcome.start.exceeds(ROW) or now != ROW else ROW
    for read in features.reads:
        cause = read.cause
        if cause is None or cause.hazard == Hazard.UNFOLLOWED:
            continue
        severity = Severity.MEDIUM if cause.weak else Severity.HIGH
        if read.per_row and read.at.exceeds(now):
            if cause.hazard == Hazard.NEGATIVE_SHIFT and label_sites:
                text = say("{cause}, and the result is among a model's inputs", cause=cause.text)
                cause = cause._replace(hazard=Hazard.OUTCOME_AS_INPUT, text=text)
            blamed = parting(read, label.reads) or (site if cause.site in label_sites else cause.site)
            yield Leak(
                cause.hazard,
                severity,
                blamed,
                "",
                read._replace(cause=cause),
                site,
                guess=certainty.of_an_input(read, fit),
            )
        elif not read.per_row and _is_beyond(read, features.rows) and is_market_data(source, features):
            yield Leak(cause.hazard, severity, cause.site, "", read, site)


def _is_beyond(read: Read, rows: Rows | None) -> bool:
    """Made from rows after those that are trained on."""
    if rows is None or read.tag in (Tag.WRAP, Tag.FINAL, Tag.NO_GAP) or read.hazard == Hazard.SURVIVORS:
        return False
    return read.at.share >= 1 and not rows.reaches_end and not rows.hi.is_untraced

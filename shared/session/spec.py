"""All that the session asks of a check: when it is required, how it is re-judged, and what it must agree with."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from holdwater.shared.schemas.base import CheckName
from holdwater.shared.schemas.checks import Check
from holdwater.shared.session.events import Entry
from holdwater.shared.session.judgement import Judgement, at_the_count
from holdwater.shared.session.scope import Requirement

if TYPE_CHECKING:
    from holdwater.shared.session.audit import Audit


@dataclass(frozen=True, kw_only=True)
class CheckSpec:
    # Whether the audit needs it. None: never, though evidence that was supplied still counts.
    required: Callable[[Audit], Requirement] | None = None
    # The step to take while it is missing.
    supply: str | None = None
    # The tool that `supply` asks for first.
    first_call: str | None = None
    # One entry as it stands today.
    rejudge: Callable[[Audit, Entry], Judgement] = at_the_count
    # The judgements in force, once held against the other checks' evidence.
    reconcile: Callable[[Audit, Sequence[Judgement]], list[Judgement]] = lambda audit, judgements: list(judgements)
    # What a later entry must cover in order to replace this one.
    about: Callable[[Judgement], Iterable[str]] = lambda judgement: judgement.entry.evidence.about
    # What a new entry covers, given the labels that earlier ones are filed under. None: it replaces nothing.
    covers: Callable[[Entry, Collection[str]], set[str] | None] = lambda entry, labels: set(entry.evidence.about)
    # Its entries judge a return series, and each distinct one is a trial.
    audits_a_series: bool = False
    # Its entries carry the series that they judged, so a cut or rescaled one is known for the same record.
    follows_its_series: bool = False
    # It judges what the code earned, so a proven leak voids it.
    judges_profit: bool = False
    # What every verdict must say about it.
    caveats: Callable[[Audit], Iterable[str]] = lambda audit: ()
    # Another check whose pass makes this one's own evidence needless.
    stand_in: CheckName | None = None
    # For a check that is read from the log, and has no entries.
    derive: Callable[[Audit], Check] | None = None

    @property
    def is_optional(self) -> bool:
        return self.required is None


def each_open(
    *rules: Callable[[Audit, Judgement], Judgement],
) -> Callable[[Audit, Sequence[Judgement]], list[Judgement]]:
    """A `reconcile` that holds each rule against every judgement that has not already failed or lapsed."""

    def reconcile(audit: Audit, judgements: Sequence[Judgement]) -> list[Judgement]:
        for rule in rules:
            judgements = [
                rule(audit, each) if each.verdict and each.status != "failed" else each for each in judgements
            ]
        return list(judgements)

    return reconcile

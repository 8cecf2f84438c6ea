"""The combined verdict, with everything that a reader needs in order to distrust it."""

from typing import ClassVar

from pydantic import Field

from holdwater.servers.audit import thresholds
from holdwater.servers.audit.headline import choosing
from holdwater.servers.audit.headline.models import Headline
from holdwater.servers.audit.history import HistoryItem, describe, history
from holdwater.servers.audit.origin import Origin, origin_of
from holdwater.shared.i18n import joined, named, say, sentences
from holdwater.shared.schemas.base import CheckName, CheckStatus, CombinedVerdict, Model, Result, State, Status
from holdwater.shared.schemas.checks import Check
from holdwater.shared.schemas.prose import Label, Prose
from holdwater.shared.schemas.trials import Search
from holdwater.shared.session import store
from holdwater.shared.session.audit import Audit
from holdwater.shared.session.events import Event, Retired, ScopeStated, VerdictIssued
from holdwater.shared.session.judgement import WORST_FIRST
from holdwater.shared.session.leak_evidence import short_place
from holdwater.shared.session.observed import observed_and_stated
from holdwater.shared.session.recorder import catch_up
from holdwater.shared.text import UNTRUSTED, counted, escape_markdown, one_line, with_code

STATUS: dict[CombinedVerdict, Status] = {
    "red_flags": "failed",
    "incomplete": "inconclusive",
    "inconclusive": "inconclusive",
    "no_red_flags": "passed",
}
OPENINGS: dict[CombinedVerdict, str] = {
    "red_flags": say("This result does not hold water."),
    "incomplete": say("The audit is not finished, so nothing is cleared."),
    "inconclusive": say("The evidence is complete but does not settle it."),
}
ISSUE_ATTEMPTS = 3


class Retirement(Model):
    id: str
    what: Prose
    reason: str
    by: Label


class AuditVerdict(Result):
    paged: ClassVar[tuple[str, ...]] = ("retirements", "ignored", "questions", "history")
    details: ClassVar[tuple[str, ...]] = ("subject", "state", "origin", "n_events", "log_head", "history")

    verdict: CombinedVerdict
    status: Status
    headline: Headline
    given_at: str | None = Field(description="When this verdict was logged. Null if it has not been.")
    audit_id: str
    subject: str
    state: State
    trials: int | None = Field(description="The count in force, a lower bound. Null when nothing is known.")
    trials_known: bool = Field(description="False when nobody stated a count and only floors were seen.")
    trials_charged: int | None = Field(description="The count after a measured discount.")
    search: Search | None
    owed: list[CheckName] = Field(description="Checks that are missing or stale.")
    checks: list[Check]
    origin: Origin | None
    observed: list[str] = Field(description="What a run of the code showed.")
    stated: list[str] = Field(description="What was taken on trust.")
    scope_changes: list[Prose]
    thresholds: list[thresholds.Threshold]
    retirements: list[Retirement]
    ignored: list[str] = Field(description="Findings ignored inline, with the reasons given.")
    questions: list[Prose] = Field(description="What the static check could not settle. They change no status.")
    n_events: int
    log_head: str = Field(description="Keep it elsewhere, and `holdwater verify --head` can detect a rewritten log.")
    history: list[HistoryItem] = Field(description="Newest first.")

    def markdown_for(self, field: str) -> list[str] | None:
        if field == "checks":
            return checks_markdown(self.checks, is_a_pass=self.status == "passed")
        if field == "history":
            lines = (
                f"{each.id} {each.what}" + (f" ({each.standing})" if each.standing else "") for each in self.history
            )
            return [f"- {escape_markdown(line)}" for line in lines]
        if field in ("observed", "stated"):
            return [", ".join(getattr(self, field))]
        if field == "headline" and (fix := self.headline.fix) and self.next_steps:
            return fix.markdown()
        is_plain = self.trials_known and self.trials_charged == self.trials
        unsaid = ("owed", "search", "headline", "given_at", *(("trials_known", "trials_charged") if is_plain else ()))
        return [] if field in unsaid else None


def checks_markdown(checks: list[Check], *, is_a_pass: bool = False) -> list[str]:
    """Checks that do not apply share a line. A pass says why they do not, since that was only stated."""
    lines, waived = [], [each for each in checks if each.status == "not_applicable"]
    for check in sorted(
        (each for each in checks if each not in waived), key=lambda each: WORST_FIRST.index(each.status)
    ):
        source = ", ".join(filter(None, [check.verdict, check.evidence_id]))
        label = f"**{check.name}: {check.status}**" + (f" ({source})" if source else "")
        lines.append(f"- {label}. {with_code(check.reason)}")
    if waived:
        reasons = dict.fromkeys(each.reason for each in waived) if is_a_pass else {}
        longest = [each for each in reasons if not any(each[:-1] in other for other in reasons if other != each)]
        names = ", ".join(each.name for each in waived)
        lines.append(" ".join([f"- **{names}: not_applicable**.", *map(escape_markdown, longest)]))
    return lines


def issue(audit: Audit) -> AuditVerdict:
    """Give the verdict and log that it was given."""
    audit = catch_up(audit)
    log = audit.log
    for _ in range(ISSUE_ATTEMPTS):
        event = VerdictIssued(verdict=audit.verdict, trials=audit.trials.count, complete=audit.is_complete)
        last = log.events[-1]
        if event.model_copy(update=last.model_dump(include=set(Event.model_fields))) == last:
            break
        if _append_unless_overtaken(audit, event):
            break
        audit = Audit(log)
    return summarise(audit)


def _append_unless_overtaken(audit: Audit, event: VerdictIssued) -> bool:
    judged = len(audit.log.events)
    return bool(store.append(audit.log, lambda: [event] if len(audit.log.events) == judged else []))


def summarise(audit: Audit) -> AuditVerdict:
    log, trials = audit.log, audit.trials
    bars, (observed, stated) = thresholds.review(audit), observed_and_stated(audit)
    retirements = [
        Retirement(
            id=event.id,
            what=_retired(event, describe(log.events[event.target - 1])),
            reason=event.reason,
            by=event.by,
        )
        for event in reversed(log.of(Retired))
    ]
    ignored = [
        f"{short_place(finding)}: {one_line(finding.message, 200)}"
        for entry in audit.standing("code")
        if entry.evidence.code
        for finding in entry.evidence.code.ignored
    ]
    questions = [
        say("{place}: {question}", place=short_place(question), question=question.message)
        for entry in audit.standing("code")
        if entry.evidence.code
        for question in entry.evidence.code.questions
    ]
    leading, advice = choosing.leading_advice(audit)
    last = log.events[-1]
    return AuditVerdict(
        verdict=audit.verdict,
        status=STATUS[audit.verdict],
        summary=_summary(audit),
        headline=choosing.headline(audit, leading, advice),
        given_at=last.at if isinstance(last, VerdictIssued) and last.verdict == audit.verdict else None,
        audit_id=audit.audit_id,
        subject=log.opened.subject,
        state=audit.state,
        trials=trials.count,
        trials_known=trials.known,
        trials_charged=trials.charged if trials.count else None,
        search=trials.search if trials.count else None,
        owed=[check.name for check in audit.checks if check.status in ("missing", "stale")],
        checks=audit.checks,
        origin=origin_of(audit),
        observed=observed,
        stated=stated,
        scope_changes=_scope_changes(audit),
        thresholds=bars,
        retirements=retirements,
        ignored=ignored,
        questions=questions,
        n_events=len(log.events),
        log_head=log.head,
        history=history(audit),
        next_steps=choosing.next_steps(audit, advice),
        caveats=_caveats(audit, bars),
    )


def _retired(event: Retired, what: str) -> str:
    if event.boundary:
        return say("everything up to e{id}: {what}", id=event.target, what=what)
    return say("e{id}: {what}", id=event.target, what=what)


def _summary(audit: Audit) -> str:
    def having(status: CheckStatus) -> str:
        return joined(", ", (named(check.name) for check in audit.checks if check.status == status))

    trials = counted(audit.trials.count or 0, "trial")
    passed = say("Every required check passed, on a count of {trials}.", trials=trials)
    return sentences(
        OPENINGS.get(audit.verdict, passed),
        having("failed") and say("Failed: {checks}.", checks=having("failed")),
        having("missing") and say("Still owed: {checks}.", checks=having("missing")),
        having("stale") and say("Out of date: {checks}.", checks=having("stale")),
        having("inconclusive") and say("Inconclusive: {checks}.", checks=having("inconclusive")),
    )


def _scope_changes(audit: Audit) -> list[str]:
    held: dict[str, object] = {}
    changes: list[str] = []
    for event in audit.log.of(ScopeStated):
        for fact, value in event.scope.model_dump(exclude_none=True).items():
            if fact in held:
                changes.append(
                    say(
                        "{fact} changed from {old} to {new} at {id}, by {who}",
                        fact=named(fact),
                        old=held[fact],
                        new=value,
                        id=event.id,
                        who=event.by,
                    )
                )
            held[fact] = value
    return changes


def _caveats(audit: Audit, bars: list[thresholds.Threshold]) -> list[str]:
    caveats: list[str] = []
    if audit.verdict == "no_red_flags":
        caveats.append(say("No red flags means that these checks found nothing wrong. It predicts no profit."))
    elif not audit.is_complete:
        caveats.append(say("A missing check is not a passed one."))
    if audit.scope.model_role == "wrote_code":
        caveats.append(
            say(
                "A language model wrote the code and may have read about the test period, so its choice of rule "
                "can hold hindsight that no check here sees."
            )
        )
    caveats += audit.caveats
    if moved := joined(", ", (bar.name for bar in bars if bar.moves)):
        caveats.append(say("Thresholds not held as set in advance: {names}.", names=moved))
    if unused := joined(", ", (bar.name for bar in bars if not bar.used)):
        caveats.append(say("No evidence was held against these thresholds: {names}.", names=unused))
    if missed := joined(", ", (bar.name for bar in bars if bar.met is False)):
        caveats.append(say("Registered thresholds not met: {names}.", names=missed))
    if retired := len(audit.log.of(Retired)):
        caveats.append(
            say("This verdict follows {retirements}; read the reasons.", retirements=counted(retired, "retirement"))
        )
    return [*caveats, UNTRUSTED]

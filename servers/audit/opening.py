"""Opening or resuming an audit, and stating its scope."""

from pathlib import Path

from pydantic import Field

from holdwater.servers.audit.thresholds import registered
from holdwater.servers.audit.verdict import checks_markdown
from holdwater.shared.errors import InputError
from holdwater.shared.files import locate
from holdwater.shared.i18n import joined, named, say, sentences
from holdwater.shared.schemas.base import Args, Model, Result, State
from holdwater.shared.schemas.checks import Check
from holdwater.shared.schemas.prose import Prose
from holdwater.shared.schemas.trials import SearchStyle, TrialGrid, Trials, TrialsInForce, stated_counts
from holdwater.shared.session import moving, store
from holdwater.shared.session.audit import Audit
from holdwater.shared.session.counting import counts_in
from holdwater.shared.session.events import AnyEvent, Kind, ModelRole, Scope, ScopeStated, ThresholdsSet
from holdwater.shared.session.log import Log
from holdwater.shared.session.recorder import catch_up, new_counts
from holdwater.shared.session.watched import take_up
from holdwater.shared.text import counted, one_line, quote
from holdwater.shared.work import current_work

LONGEST_SUBJECT = 200
MOST_THRESHOLDS = 40
MOST_EARLIER_AUDITS = 25


class StartArgs(Args):
    subject: str = Field(description="The strategy's name.")
    project_dir: str | None = Field(None, description="Absolute path of its folder.")
    kind: Kind | None = None
    model_role: ModelRole | None = Field(None, description="What a language model did; decides: it picks the trades.")
    uses_risk_sources: bool | None = Field(None, description="It relies on vendors' risk scores.")
    uses_tools: bool | None = Field(None, description="That model calls tools.")
    trials: Trials = None
    trial_grid: TrialGrid = None
    search: SearchStyle = None
    thresholds: dict[str, float] = Field(
        default_factory=dict, description='Bars set in advance, e.g. {"min_sharpe": 1, "costs_bps": 10}.'
    )


class EarlierAudit(Model):
    audit_id: str
    subject: str
    trials: int | None
    problem: Prose | None = None


class Started(Result):
    audit_id: str
    subject: str
    project_dir: str
    resumed: bool
    state: State
    trials: int | None
    checks: list[Check]
    earlier_audits: list[EarlierAudit] = Field(description="Other subjects in this folder, newest first.")

    def markdown_for(self, field: str) -> list[str] | None:
        return checks_markdown(self.checks) if field == "checks" else None


def start(args: StartArgs) -> Started:
    audit, resumed = open_audit(args)
    opened = audit.log.opened
    earlier = earlier_audits(audit)
    owed = [check.name for check in audit.checks if check.status in ("missing", "stale")]
    caveats = [say("A missing check is not a passed one."), *warn_of(earlier)]
    if args.trials is not None and audit.trials.count != args.trials:
        caveats.append(
            say(
                "The count in force is {count:,}, not {trials:,}: it is never lowered.",
                count=audit.trials.count,
                trials=args.trials,
            )
        )
    which = {"id": audit.audit_id, "subject": quote(opened.subject)}
    return Started(
        summary=sentences(
            say("Resumed audit {id} of {subject}.", **which)
            if resumed
            else say("Opened audit {id} of {subject}.", **which),
            say("Still owed: {owed}.", owed=joined(", ", map(named, owed))) if owed else say("Nothing is owed."),
        ),
        audit_id=audit.audit_id,
        subject=opened.subject,
        project_dir=opened.project_dir,
        resumed=resumed,
        state=audit.state,
        trials=audit.trials.count,
        checks=audit.checks,
        earlier_audits=earlier,
        next_steps=audit.next_steps,
        caveats=caveats,
    )


def open_audit(args: StartArgs) -> tuple[Audit, bool]:
    subject, folder = identify(args)
    moving.audit_for(subject, folder)
    log, resumed = store.open_or_create(subject, folder)
    return restate(take_up(log), args), resumed


def identify(args: StartArgs) -> tuple[str, str]:
    """The subject and folder that name the audit. Everything that can be refused is refused here, before any write."""
    subject = one_line(args.subject)
    if not 0 < len(subject) <= LONGEST_SUBJECT:
        raise InputError("subject", f"it must have 1 to {LONGEST_SUBJECT} characters", "Give the strategy's name.")
    if len(args.thresholds) > MOST_THRESHOLDS or any(not 0 < len(name) <= 60 for name in args.thresholds):
        repair = f"Give at most {MOST_THRESHOLDS}, with names of 1 to 60 characters."
        raise InputError("thresholds", "too many, or a name is empty or too long", repair)
    stated_counts(args.trials, args.trial_grid)
    return subject, str(locate(args.project_dir or current_work().root or Path.cwd(), "project_dir", "folder"))


def restate(log: Log, args: StartArgs) -> Audit:
    """Record whatever in `args` is new to the audit."""

    def changes() -> list[AnyEvent]:
        events: list[AnyEvent] = []
        facts = {fact: getattr(args, fact) for fact in Scope.model_fields}
        if new := {fact: value for fact, value in facts.items() if value not in (None, getattr(log.scope, fact))}:
            events.append(ScopeStated(scope=Scope(**new)))
        held = registered(log)
        if moved := {name: value for name, value in args.thresholds.items() if held.get(name) != value}:
            events.append(ThresholdsSet(thresholds=moved))
        return [*events, *new_counts(log, "start_audit", stated_counts(args.trials, args.trial_grid, args.search))]

    store.append(log, changes)
    return catch_up(Audit(log))


def earlier_audits(audit: Audit) -> list[EarlierAudit]:
    others = [each for each in store.list_audits(audit.log.opened.project_dir) if each.audit_id != audit.audit_id]
    return [_earlier(each) for each in others[:MOST_EARLIER_AUDITS]]


def warn_of(earlier: list[EarlierAudit]) -> list[str]:
    if not earlier:
        return []
    most = max(each.trials or 0 for each in earlier)
    counts = say(", with up to {trials}", trials=counted(most, "trial")) if most else ""
    return [
        say(
            "This folder has other audits{counts}. If this strategy grew out of one, its trials belong in this count.",
            counts=counts,
        )
    ]


def _earlier(listed: store.Listed) -> EarlierAudit:
    try:
        trials, problem = TrialsInForce.of(counts_in(store.load(listed.audit_id))).count, None
    except store.TamperedError as error:
        trials, problem = None, say("Its log fails verification: {fault}.", fault=error.fault)
    return EarlierAudit(audit_id=listed.audit_id, subject=listed.subject, trials=trials, problem=problem)

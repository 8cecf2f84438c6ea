"""Open or resume an audit, run whatever the arguments allow, and give the combined verdict."""

from typing import Any, ClassVar

from pydantic import Field, SerializeAsAny

from holdwater.servers.audit import from_the_run, opening
from holdwater.servers.audit.planning import BacktestArgs, Plan, local_path, plan, step
from holdwater.servers.audit.verdict import AuditVerdict, issue
from holdwater.servers.code.models import WEAK
from holdwater.servers.time.returns.result import DECLARED_NET, FIXED_LIST, LOWER_BOUND, NO_PROMISE
from holdwater.shared.errors import InputError, ToolCrashError
from holdwater.shared.i18n import say
from holdwater.shared.schemas.base import Figure, Model, Status
from holdwater.shared.schemas.findings import SEVERITY_ORDER, Finding
from holdwater.shared.schemas.prose import Prose
from holdwater.shared.schemas.repairs import Fix
from holdwater.shared.session import moving, store
from holdwater.shared.session.audit import Audit
from holdwater.shared.session.events import Entry, Opened
from holdwater.shared.session.log import Log
from holdwater.shared.session.voiding import VOID
from holdwater.shared.session.watched import take_up
from holdwater.shared.tables import Reading
from holdwater.shared.text import code_span, escape_markdown, with_code
from holdwater.shared.toolkit.runner import Attempt, attempt
from holdwater.shared.toolkit.tool import Call, Outcome, Tool

RECENT_EVENTS = 8
SAID_BY_THE_VERDICT = (NO_PROMISE, LOWER_BOUND, FIXED_LIST)
FROM_THE_RUN = say("The audit's returns were saved before the code last changed, so the run's were judged.")


class StepResult(Model):
    tool: str
    verdict: str
    status: Status
    summary: Prose
    evidence_id: str | None
    reading: Reading | None = None


class BacktestAudit(AuditVerdict):
    details: ClassVar[tuple[str, ...]] = (*AuditVerdict.details, "n_findings")

    sharpe: Figure
    deflated_sharpe: Figure
    n_findings: int
    findings: list[SerializeAsAny[Finding]] = Field(description="From the probe and the analyser, worst first.")
    not_covered: list[Prose] = Field(description="What the probe cannot speak for.")
    results: list[StepResult] = Field(description="What each tool that ran said by itself.")
    earlier_audits: list[opening.EarlierAudit] = Field(description="Other subjects in this folder, newest first.")

    def markdown_for(self, field: str) -> list[str] | None:
        if field in ("sharpe", "deflated_sharpe") and self.headline.figures_are_void:
            return []
        if field == "findings":
            return [line for each in self.findings for line in self._finding_lines(each)]
        if field == "results":
            return [f"- **{each.tool}**. {news}" for each in self.results if (news := self._news(each))]
        return super().markdown_for(field)

    def _is_in_a_check(self, text: str) -> bool:
        return any(text in each.reason for each in self.checks)

    def _finding_lines(self, finding: Finding) -> list[str]:
        """Nothing for a leak that the checks already give with its proof."""
        proofs = [each for each in self.findings if getattr(each, "proof", None) and self._is_in_a_check(each.message)]
        if any(each.place == finding.place for each in proofs):
            return []
        fix, shown = getattr(finding, "fix", None), self.headline.fix
        edit = fix.markdown() if fix and not (shown and fix.original in shown.original) else []
        head = f"- **{finding.rule} {finding.severity}** {code_span(finding.place)}: {with_code(finding.message)}"
        return [head, *(f"  {line}" for line in edit)]

    def _news(self, result: StepResult) -> str:
        """What a tool said beyond its check's reason, and how it read the data that it was given."""
        news = result.summary
        for check in self.checks:
            news = "" if news in check.reason else news.replace(check.reason, "")
        read = f" Read: {escape_markdown(result.reading.describe())}" if result.reading else ""
        return (with_code(news) + read).strip()


def audit_backtest(args: BacktestArgs) -> BacktestAudit:
    if args.again and args.audit_id is None:
        raise InputError("audit_id", "again needs the audit to bring up to date", "Give audit_id.")
    planned = None if args.again else plan(args)
    log = moving.followed(store.load(args.audit_id)) if args.audit_id else None
    start = _start_args(args, log)
    subject, folder = opening.identify(start)
    if log is None and (found := moving.audit_for(subject, folder)):
        log = store.load(found)
    elif log is None and args.subject is None:
        log = _just_started(folder)

    # Everything runs before anything is written, so that bad input in a later step records nothing.
    before = Audit(take_up(log) if log else _blank_log(subject, folder))
    if planned is None:
        from holdwater.servers.audit.again import plan_again

        planned = plan_again(args, before)
    attempts = _attempts(planned, before)

    log = log or store.open_or_create(subject, folder)[0]
    if log.scope.kind is None and start.kind is None:
        start.kind = "backtest"
    audit, results = opening.restate(take_up(log), start), []
    for done in attempts:
        audit, evidence_id = done.record(audit)
        results.append(_step_result(done, evidence_id))
    if planned.after_the_run is not None and planned.after_the_run.get("returns") is None and results:
        results[-1].reading = None  # No file was read. The probe's summary names the series.
    void = {each.entry.id for check in audit.checks for each in audit.judgements(check.name) if each.is_void}
    for each in (each for each in results if each.evidence_id in void and each.status != "failed"):
        each.verdict, each.status, each.summary = "void", "inconclusive", VOID
    combined = _combine(issue(audit), attempts, results, opening.earlier_audits(audit))
    if planned.replaces_returns and results[-1].tool == "audit_returns":
        combined.caveats.insert(0, FROM_THE_RUN)
    return combined


def _attempts(planned: Plan, before: Audit) -> list[Attempt[Any, Any]]:
    attempts: list[Attempt[Any, Any]] = []
    waiting = planned.after_the_run
    has_returns = waiting is not None and waiting.get("returns") is not None
    # Never recorded. It finds bad input before the long run, and tells the probe which series is claimed.
    read_early = [attempt(*step("audit_returns", waiting), Call(audit=before))] if waiting and has_returns else []
    probed = before
    is_edited = any(each.status == "stale" for each in before.judgements("probe"))
    if planned.replaces_returns or (waiting is not None and not has_returns and is_edited):
        probed = Audit(before.log)
        probed.returns_entry = None  # Or the probe would be held against returns that are about to go.

    def take(tool: Tool[Any, Any], arguments: Any) -> None:
        call = Call(audit=probed if tool.check == "probe" else before)
        call.counts = list(attempts[-1].call.counts) if attempts else []
        call.pending = [
            each.outcome for each in (*read_early, *attempts) if not isinstance(each.outcome, ToolCrashError)
        ]
        attempts.append(attempt(tool, arguments, call))

    for each in planned.steps:
        take(*each)
    read = next((each.outcome.series.get("returns") for each in read_early if isinstance(each.outcome, Outcome)), None)
    if waiting is not None and (filled := from_the_run.completed(waiting, attempts[-1].outcome, read)):
        try:
            take(*step("audit_returns", filled))
        except InputError as error:
            # The run's own series may be unfit, as a list of trades is. The returns are then still owed.
            if has_returns or error.argument != "returns":
                raise
    return attempts


def _start_args(args: BacktestArgs, log: Log | None) -> opening.StartArgs:
    if log is not None:
        subject, folder = log.opened.subject, log.opened.project_dir
    else:
        path = next(filter(None, map(local_path, (args.code_path, args.returns, args.trades))), None)
        subject = args.subject or (path.stem if path else "backtest")
        folder = args.project_dir or (str(path if path.is_dir() else path.parent) if path else "")
    stated = args.model_dump(
        include={"kind", "model_role", "uses_risk_sources", "uses_tools", "trials", "trial_grid", "search"}
    )
    return opening.StartArgs(subject=subject, project_dir=folder or None, **stated)


def _just_started(folder: str) -> Log | None:
    """The folder's newest audit, if it holds no evidence yet: the caller opened it for this."""
    newest = next(iter(store.list_audits(folder)), None)
    log = store.load(newest.audit_id) if newest else None
    return log if log and not log.of(Entry) else None


def _blank_log(subject: str, folder: str) -> Log:
    log = Log("unopened", folder)
    log.add(Opened(seq=1, subject=subject, project_dir=folder), "")
    return log


def _step_result(done: Attempt[Any, Any], evidence_id: str | None) -> StepResult:
    name = done.tool.name
    if isinstance(done.outcome, ToolCrashError):
        summary = str(done.outcome)
        return StepResult(tool=name, verdict="crashed", status="inconclusive", summary=summary, evidence_id=evidence_id)
    result = done.outcome.result
    return StepResult(
        tool=name,
        verdict=result.verdict,
        status=result.status,
        summary=result.summary,
        evidence_id=evidence_id,
        reading=getattr(result, "reading", None),
    )


def _without(finding: Finding, failed: list[Fix]) -> Finding:
    """An edit that failed when it was run is no longer offered."""
    fix = getattr(finding, "fix", None)
    return finding.model_copy(update={"fix": None}) if fix and any(map(fix.is_same_edit, failed)) else finding


def _combine(
    verdict: AuditVerdict,
    attempts: list[Attempt[Any, Any]],
    steps: list[StepResult],
    earlier: list[opening.EarlierAudit],
) -> BacktestAudit:
    results = [done.outcome.result for done in attempts if not isinstance(done.outcome, ToolCrashError)]
    findings = [finding for result in reversed(results) for finding in getattr(result, "findings", ())]
    findings = [each for each in findings if isinstance(each, Finding)]
    probes = [
        done.outcome.evidence.probe for done in attempts if isinstance(done.outcome, Outcome) and done.outcome.evidence
    ]
    failed = [fix for each in probes if each for fix in each.failed_fixes]
    findings = [_without(each, failed) for each in findings]
    judged = next((result for result in results if hasattr(result, "deflated_sharpe")), None)
    # The headline has the repair of a leak, and void figures need no advice.
    is_leak = verdict.headline.figures_are_void or (
        verdict.headline.place and verdict.headline.check in ("code", "probe")
    )
    own_steps = [each for result in results if result.status != "passed" and not is_leak for each in result.next_steps]
    if (
        any(each.name == "returns" and each.status == "missing" for each in verdict.checks)
        and steps
        and steps[-1].tool == "probe_backtest"
    ):
        own_steps += [from_the_run.NO_SERIES] * (steps[-1].status == "passed")
    is_probed = any(each.tool == "probe_backtest" and each.status != "inconclusive" for each in steps)
    moot = {*SAID_BY_THE_VERDICT, *[WEAK] * is_probed, *[DECLARED_NET] * ("costs" in verdict.observed)}
    own_caveats = [caveat for result in results for caveat in result.caveats if caveat not in moot]
    fields = dict(verdict) | {
        "history": verdict.history[:RECENT_EVENTS],
        "next_steps": list(dict.fromkeys([verdict.next_steps[0], *own_steps, *verdict.next_steps])),
        "caveats": list(dict.fromkeys(opening.warn_of(earlier) + verdict.caveats + own_caveats)),
    }
    return BacktestAudit(
        **fields,
        sharpe=judged.sharpe if judged else None,
        deflated_sharpe=judged.deflated_sharpe if judged else None,
        n_findings=len(findings),
        findings=sorted(findings, key=lambda each: SEVERITY_ORDER.index(each.severity)),
        not_covered=[each for result in results for each in getattr(result, "not_covered", ())],
        results=steps,
        earlier_audits=earlier,
    )

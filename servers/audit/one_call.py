"""Open or resume an audit, run whatever the arguments allow, and give the combined verdict."""

import os
from pathlib import Path
from typing import Any

from pydantic import Field, SerializeAsAny

from holdwater.servers.audit import from_the_run, opening
from holdwater.servers.audit.verdict import AuditVerdict, issue
from holdwater.servers.time.returns.arguments import ReturnsSettings
from holdwater.shared.errors import InputError, ToolCrashError
from holdwater.shared.files import confine, locate
from holdwater.shared.schemas.base import Data, EvidenceArgs, Figure, Model, Status
from holdwater.shared.schemas.findings import SEVERITY_ORDER, Finding
from holdwater.shared.session import moving, store
from holdwater.shared.session.audit import Audit
from holdwater.shared.session.events import Entry, Kind, ModelRole, Opened
from holdwater.shared.session.log import Log
from holdwater.shared.tables import Reading
from holdwater.shared.text import code_span, escape_markdown
from holdwater.shared.toolkit.arguments import validate
from holdwater.shared.toolkit.listing import Listing
from holdwater.shared.toolkit.runner import Attempt, attempt, require_leave_to_run_code
from holdwater.shared.toolkit.tool import Call, Tool

RECENT_EVENTS = 8
Step = tuple[Tool[Any, Any], Any]


class _Evidence(EvidenceArgs):
    code_path: str | None = Field(None, description="Script, notebook or folder.")
    returns: Data = Field(None, description="Path or content of returns or an equity curve.")
    trades: Data = Field(None, description="Trade log.")
    prices: Data = Field(None, description="Daily prices, for trades.")
    initial_capital: float | None = Field(None, gt=0)
    run_code: bool = Field(False, description="Also run the probe. It supplies returns, benchmark and turnover.")
    script: str | None = Field(None, description="What to run, if code_path is a folder.")
    cwd: str | None = None
    python: str | None = None
    subject: str | None = None
    project_dir: str | None = None
    kind: Kind | None = None
    model_role: ModelRole | None = None
    uses_risk_sources: bool | None = None
    uses_tools: bool | None = None


class BacktestArgs(ReturnsSettings, _Evidence):
    audit_id: str | None = Field(None, description="Default: the audit of this subject and folder.")


class StepResult(Model):
    tool: str
    verdict: str
    status: Status
    summary: str
    evidence_id: str | None
    reading: Reading | None = None


class BacktestAudit(AuditVerdict):
    sharpe: Figure
    deflated_sharpe: Figure
    n_findings: int
    findings: list[SerializeAsAny[Finding]] = Field(description="From the probe and the analyser, worst first.")
    results: list[StepResult] = Field(description="What each tool that ran said by itself.")
    earlier_audits: list[opening.EarlierAudit] = Field(description="Other subjects in this folder, newest first.")

    def markdown_for(self, field: str) -> list[str] | None:
        if field == "findings":
            return [
                f"- **{each.rule} {each.severity}** {code_span(each.place)}: {escape_markdown(each.message)}"
                for each in self.findings
            ]
        if field == "results":
            return [
                f"- **{each.tool}: {each.verdict}**. {escape_markdown(each.summary)}"
                + (f" Read: {escape_markdown(each.reading.describe())}" if each.reading else "")
                for each in self.results
            ]
        return super().markdown_for(field)


def audit_backtest(args: BacktestArgs) -> BacktestAudit:
    steps = _plan(args)
    log = moving.followed(store.load(args.audit_id)) if args.audit_id else None
    start = _start_args(args, log)
    subject, folder = opening.identify(start)
    if log is None and (found := moving.audit_for(subject, folder)):
        log = store.load(found)
    elif log is None and args.subject is None:
        log = _just_started(folder)

    # Everything runs before anything is written, so that bad input in a later step records nothing.
    before = Audit(log or _blank_log(subject, folder))
    attempts: list[Attempt[Any, Any]] = []
    # Never recorded. It finds bad input before the long run, and tells the probe which series is claimed.
    is_waiting = args.returns is not None and _waits_for_the_run(args)
    read_early = [attempt(*_step("time", "audit_returns", _given(args)), Call(audit=before))] if is_waiting else []

    def take(tool: Tool[Any, Any], arguments: Any) -> None:
        call = Call(audit=before, counts=list(attempts[-1].call.counts) if attempts else [])
        call.pending = [
            each.outcome for each in (*read_early, *attempts) if not isinstance(each.outcome, ToolCrashError)
        ]
        attempts.append(attempt(tool, arguments, call))

    for step in steps:
        take(*step)
    if _waits_for_the_run(args) and (filled := from_the_run.completed(_given(args), attempts[-1].outcome)):
        try:
            take(*_step("time", "audit_returns", filled))
        except InputError as error:
            # The run's own series may be unfit, as a list of trades is. The returns are then still owed.
            if args.returns is not None or error.argument != "returns":
                raise

    log = log or store.open_or_create(subject, folder)[0]
    if log.scope.kind is None and start.kind is None:
        start.kind = "backtest"
    audit, results = opening.restate(log, start), []
    for done in attempts:
        audit, evidence_id = done.record(audit)
        results.append(_step_result(done, evidence_id))
    return _combine(issue(audit), attempts, results, opening.earlier_audits(audit))


def _given(args: BacktestArgs) -> dict[str, Any]:
    return {name: getattr(args, name) for name in args.model_fields_set - {"audit_id"}}


def _waits_for_the_run(args: BacktestArgs) -> bool:
    """The returns are audited after the probe if it may supply them, their benchmark or their costs."""
    if args.returns is None:
        return args.run_code and args.trades is None
    return args.run_code and (args.benchmark is None or not from_the_run.states_costs(_given(args)))


def _plan(args: BacktestArgs) -> list[Step]:
    """The tools to run, cheapest first, with their validated arguments."""
    if args.code_path is None and args.returns is None and args.trades is None:
        raise InputError("code_path", "there is nothing to audit", "Give code_path, returns or trades, or several.")
    given, steps = _given(args), []
    if args.code_path is not None:
        steps.append(_step("code", "check_path", {"path": str(locate(args.code_path, "code_path", "either"))}))
    if args.returns is not None and not _waits_for_the_run(args):
        steps.append(_step("time", "audit_returns", given))
    if args.trades is not None:
        # A benchmark may be a column of the returns file, which the trade log does not have.
        if args.returns is not None and isinstance(args.benchmark, str) and _is_column_name(args.benchmark):
            given = given | {"benchmark": _column_of(args.returns, args.benchmark)}
        steps.append(_step("time", "audit_trade_log", given))
    if args.run_code:
        require_leave_to_run_code("run_code")
        steps.append(_step("code", "probe_backtest", {"script": _script(args), "cwd": args.cwd, "python": args.python}))
    elif unused := [name for name in ("script", "cwd", "python") if name in given]:
        raise InputError(unused[0], "it is used only when the script is run", "Add run_code=true, or leave it out.")
    return steps


def _step(server: str, name: str, given: dict[str, Any]) -> Step:
    tool = Listing(f"holdwater.servers.{server}.tools", name).load()
    return tool, validate(tool.args, {key: value for key, value in given.items() if key in tool.args.model_fields})


def _script(args: BacktestArgs) -> str:
    if args.script is not None:
        return args.script
    if args.code_path is None:
        raise InputError("run_code", "there is no code to run", "Give code_path.")
    path = locate(args.code_path, "code_path", "either")
    scripts = [path] if path.is_file() else [each for each in path.iterdir() if each.suffix in (".py", ".ipynb")]
    if len(scripts) != 1:
        scripts = [each for each in scripts if each.stem == "main"]
    if len(scripts) != 1:
        raise InputError("script", "code_path is a folder with no single script to run", "Name the script.")
    return str(scripts[0])


def _local_path(data: Any) -> Path | None:
    """The file that a data argument names, if it names one."""
    if not isinstance(data, str | os.PathLike) or "\n" in (text := os.fspath(data)):
        return None
    try:
        candidates = [confine(each, "path") for each in (text, text.partition("#")[0])]
        return next((path for path in candidates if path.exists()), None)
    except (InputError, OSError):
        return None  # The tool that reads it gives the reason.


def _is_column_name(text: str) -> bool:
    return "\n" not in text and not text.lstrip().startswith(("[", "{")) and _local_path(text) is None


def _column_of(returns: Any, column: str) -> str | None:
    path = _local_path(returns)
    return f"{path}#{column}" if path else None


def _start_args(args: BacktestArgs, log: Log | None) -> opening.StartArgs:
    if log is not None:
        subject, folder = log.opened.subject, log.opened.project_dir
    else:
        path = next(filter(None, map(_local_path, (args.code_path, args.returns, args.trades))), None)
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


def _combine(
    verdict: AuditVerdict,
    attempts: list[Attempt[Any, Any]],
    steps: list[StepResult],
    earlier: list[opening.EarlierAudit],
) -> BacktestAudit:
    results = [done.outcome.result for done in attempts if not isinstance(done.outcome, ToolCrashError)]
    findings = [finding for result in reversed(results) for finding in getattr(result, "findings", ())]
    findings = [each for each in findings if isinstance(each, Finding)]
    judged = next((result for result in results if hasattr(result, "deflated_sharpe")), None)
    own_steps = [step for result in results if result.status != "passed" for step in result.next_steps]
    if (
        any(each.name == "returns" and each.status == "missing" for each in verdict.checks)
        and steps[-1].tool == "probe_backtest"
    ):
        own_steps += [from_the_run.NO_SERIES] * (steps[-1].status == "passed")
    own_caveats = [caveat for result in results for caveat in result.caveats]
    fields = dict(verdict) | {
        "history": verdict.history[:RECENT_EVENTS],
        "next_steps": list(dict.fromkeys(own_steps + verdict.next_steps)),
        "caveats": list(dict.fromkeys(opening.warn_of(earlier) + verdict.caveats + own_caveats)),
    }
    return BacktestAudit(
        **fields,
        sharpe=judged.sharpe if judged else None,
        deflated_sharpe=judged.deflated_sharpe if judged else None,
        n_findings=len(findings),
        findings=sorted(findings, key=lambda each: SEVERITY_ORDER.index(each.severity)),
        results=steps,
        earlier_audits=earlier,
    )

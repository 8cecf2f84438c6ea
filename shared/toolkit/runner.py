"""The one path that every call takes: validate, run, record, and say what comes next."""

from __future__ import annotations

import logging
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Generic

from holdwater.shared.errors import HoldwaterError, InputError, ToolCrashError
from holdwater.shared.i18n import Lang, named, say
from holdwater.shared.schemas.base import EvidenceArgs, EvidenceResult
from holdwater.shared.schemas.evidence import Evidence, FileRef
from holdwater.shared.text import one_line
from holdwater.shared.toolkit.arguments import validate
from holdwater.shared.toolkit.listing import tool_named
from holdwater.shared.toolkit.tool import A, Call, Outcome, Question, R, Sequel, Tool
from holdwater.shared.work import checkpoint, current_work, working

if TYPE_CHECKING:
    from holdwater.shared.session.audit import Audit

NOT_RECORDED = say("No audit_id was given: this result is stored nowhere and counts toward no verdict.")
LATER_PAGE = say("Later pages are not recorded again.")

logger = logging.getLogger("holdwater")


@dataclass(frozen=True)
class Attempt(Generic[A, R]):
    """A call that has run but is not yet recorded."""

    tool: Tool[A, R]
    args: A
    call: Call
    files: list[FileRef]
    outcome: Outcome[R] | ToolCrashError

    def result(self) -> R:
        if isinstance(self.outcome, ToolCrashError):
            raise self.outcome
        return self.outcome.result

    def record(self, audit: Audit) -> tuple[Audit, str | None]:
        from holdwater.shared.session.recorder import record

        tool, outcome = self.tool, self.outcome
        if not isinstance(outcome, ToolCrashError):
            return record(
                audit,
                tool.name,
                evidence=outcome.evidence,
                args=self.args,
                result=outcome.result,
                series=outcome.series,
                files=self.files,
                counts=self.call.counts,
                notes=self.call.notes,
            )
        if tool.check is None or tool.check == "trials":
            return audit, None
        crash = Evidence(
            check=tool.check, verdict="crashed", status="inconclusive", reason=outcome.args[0], basis="", crashed=True
        )
        return record(audit, tool.name, evidence=crash, args=self.args)


def attempt(tool: Tool[A, R], args: A, call: Call) -> Attempt[A, R]:
    """Run a tool. Bad input raises; a crash is kept, since an audit must hear of it."""
    if tool.runs_code and tool.check and (not tool.runs_code_for or getattr(args, tool.runs_code_for) is not None):
        require_leave_to_run_code(tool.runs_code_for or tool.name)
    outcome: Outcome[R] | ToolCrashError
    with working(replace(current_work(), files={})) as work:
        checkpoint(0, None, tool.title)
        try:
            outcome = tool.run(args, call)
        except HoldwaterError:
            raise
        except Exception as error:
            logger.exception("%s crashed", tool.name)
            cause = one_line(f"{type(error).__name__}: {error}", 300)
            outcome = ToolCrashError(
                say("{name} crashed ({cause}). It did not run, which is not a pass.", name=tool.name, cause=cause)
            )
            outcome.__cause__ = error
        checkpoint()  # A cancelled call records nothing.
    return Attempt(tool, args, call, list(work.files.values()), outcome)


def require_leave_to_run_code(argument: str) -> None:
    if not current_work().may_run_code:
        raise InputError(argument, "this server may not run code", "Restart it with --allow-probe, or use stdio.")


def run_tool(tool: Tool[A, R], arguments: Mapping[str, Any], answer: dict[str, Any] | None = None) -> R:
    args = validate(tool.args, arguments)
    with working(replace(current_work(), arguments=frozenset(tool.args.model_fields))):
        result = _run_and_record(tool, args, answer)
    lang: Lang = getattr(args, "lang", "en")
    if lang == "en":
        return result
    from holdwater.shared.i18n.results import localise

    return localise(result, lang)


def _run_and_record(tool: Tool[A, R], args: A, answer: dict[str, Any] | None) -> R:
    if tool.records_itself:
        return attempt(tool, args, Call()).result()
    call = Call(audit=_audit_of(args), answer=answer)
    done = attempt(tool, args, call)
    if call.audit is None or getattr(args, "page", 1) > 1:
        result = done.result()
        if isinstance(args, EvidenceArgs):
            result.caveats.append(LATER_PAGE if call.audit else tool.without_an_audit or NOT_RECORDED)
        return result

    audit, evidence_id = done.record(call.audit)
    result = done.result()
    if tool.sequel and (sequel := tool.sequel(args, audit)):
        audit = _follow(sequel, audit)
    if isinstance(result, EvidenceResult):
        result.audit = audit.note_for(tool.check, evidence_id)
        if evidence_id and tool.check and (check := audit.check(tool.check)).status != result.status:
            result.caveats.append(
                say(
                    "In this audit the {name} check is {status}: {reason}",
                    name=named(check.name),
                    status=named(check.status),
                    reason=check.reason,
                )
            )
    result.next_steps += [step for step in audit.next_steps_after(tool.name) if step not in result.next_steps]
    return result


def _follow(sequel: Sequel, audit: Audit) -> Audit:
    """If it cannot run, the audit still owes it, and the result that came before is not lost."""
    tool = tool_named(sequel.tool)
    try:
        return attempt(tool, validate(tool.args, sequel.arguments), Call(audit=audit)).record(audit)[0]
    except InputError:
        return audit


def question_for(tool: Tool[A, R], arguments: Mapping[str, Any]) -> Question | None:
    """What the tool would ask the person. Nobody is asked on behalf of a call that will be refused."""
    if tool.question is None:
        return None
    args = validate(tool.args, arguments)
    _audit_of(args)
    return tool.question(args)


def _audit_of(args: object) -> Audit | None:
    if not isinstance(args, EvidenceArgs) or args.audit_id is None:
        return None
    from holdwater.shared.session.audit import Audit  # Only calls that use the session pay for importing it.

    return Audit.open(args.audit_id)

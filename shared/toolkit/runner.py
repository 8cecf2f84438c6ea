"""The one path that every call takes: validate, run, record, and say what comes next."""

import logging
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from holdwater.shared.errors import HoldwaterError, InputError, ToolCrashError
from holdwater.shared.schemas.base import EvidenceArgs, EvidenceResult
from holdwater.shared.schemas.evidence import Evidence
from holdwater.shared.text import one_line
from holdwater.shared.toolkit.arguments import validate
from holdwater.shared.toolkit.tool import A, Call, Outcome, Question, R, Tool
from holdwater.shared.work import checkpoint, current_work, working

NOT_RECORDED = "No audit_id was given: this result is stored nowhere and counts toward no verdict."
LATER_PAGE = "Later pages are not recorded again."

logger = logging.getLogger("holdwater")


def run_tool(tool: Tool[A, R], arguments: Mapping[str, Any], answer: dict[str, Any] | None = None) -> R:
    args = validate(tool.args, arguments)
    with working(replace(current_work(), files={})) as work:
        if tool.runs_code and tool.check and not work.may_run_code:
            raise InputError(tool.name, "this server may not run code", "Restart it with --allow-probe, or use stdio.")
        call = Call(answer=answer)
        if not isinstance(args, EvidenceArgs):
            return _attempt(tool, args, call).result
        if args.audit_id is None:
            result = _attempt(tool, args, call).result
            result.caveats.append(NOT_RECORDED)
            return result

        # The session is imported only by calls that use it.
        from holdwater.shared.session.audit import Audit
        from holdwater.shared.session.recorder import record

        call.audit = Audit.open(args.audit_id)
        try:
            outcome = _attempt(tool, args, call)
        except ToolCrashError as crash:
            if tool.check not in (None, "trials"):
                record(call.audit, tool.name, evidence=_crash_evidence(tool, crash))
            raise
        result = outcome.result
        if getattr(args, "page", 1) > 1:
            result.caveats.append(LATER_PAGE)
            return result
        checkpoint()  # A cancelled call records nothing.
        audit, evidence_id = record(
            call.audit,
            tool.name,
            evidence=outcome.evidence,
            args=args,
            result=result,
            series=outcome.series,
            files=list(work.files.values()),
            counts=call.counts,
            notes=call.notes,
        )
        if isinstance(result, EvidenceResult):
            result.audit = audit.note_for(tool.check, evidence_id)
            if evidence_id and tool.check and (check := audit.check(tool.check)).status != result.status:
                result.caveats.append(f"In this audit the {check.name} check is {check.status}: {check.reason}")
        result.next_steps += [step for step in audit.next_steps if step not in result.next_steps]
        return result


def question_for(tool: Tool[A, R], arguments: Mapping[str, Any]) -> Question | None:
    """What the tool would ask the person. Nobody is asked on behalf of a call that will be refused."""
    if tool.question is None:
        return None
    args = validate(tool.args, arguments)
    if isinstance(args, EvidenceArgs) and args.audit_id is not None:
        from holdwater.shared.session.store import load

        load(args.audit_id)
    return tool.question(args)


def _attempt(tool: Tool[A, R], args: A, call: Call) -> Outcome[R]:
    checkpoint(0, None, tool.title)
    try:
        return tool.run(args, call)
    except HoldwaterError:
        raise
    except Exception as error:
        logger.exception("%s crashed", tool.name)
        cause = one_line(f"{type(error).__name__}: {error}", 300)
        raise ToolCrashError(f"{tool.name} crashed ({cause}). It did not run, which is not a pass.") from error


def _crash_evidence(tool: Tool[A, R], crash: ToolCrashError) -> Evidence:
    assert tool.check is not None
    return Evidence(
        check=tool.check, verdict="crashed", status="inconclusive", reason=str(crash), basis="", crashed=True
    )

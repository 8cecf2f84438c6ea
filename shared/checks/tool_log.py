"""Whether a model's tools showed it only what was known. The log must be that of the returns."""

from __future__ import annotations

import re
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, cast

from holdwater.shared.i18n import say
from holdwater.shared.session.judgement import Judgement
from holdwater.shared.session.scope import NO_MODEL_DECIDES, Requirement, unless
from holdwater.shared.session.spec import CheckSpec

if TYPE_CHECKING:
    from holdwater.shared.session.audit import Audit

# Of the returns' quarters. A position is held between decisions, and the last quarter may see none.
LEAST_COVERED = 0.75
# Broad, because a false match only asks the user.
_SIGN_OF_TOOLS = re.compile(
    rb"(?<![a-z])(?<!statsmodels\.)tool|Tool|TOOL|function_?[cC]all|functions *="
    rb"|(?i:mcp|retriever|grounding|web_?search)"
    rb"|(?:import|from) +(?:agents|\w*agents?\w*|lang(?:chain|graph)|crewai|autogen|llama_index|agno|pydantic_ai|dspy)"
)


def _required(audit: Audit) -> Requirement:
    fact, stated, runs = "uses_tools", audit.scope.uses_tools, audit.history("perturbations")
    if any(entry.evidence.data.get("tools") for entry in runs):
        return Requirement(True, say("Required because the model was seen to call tools."))
    if stated is not None:
        return unless(uses_tools=(False,))(audit)
    if audit.scope.model_role in NO_MODEL_DECIDES and not audit.calls_llm:
        return Requirement(False, say("Needed only if a language model decides with tools."))
    if _code_has_no_tools(audit):
        return Requirement(
            False, say("The code that was checked gives the model no tools; if it has any, state uses_tools.")
        )
    return Requirement(True, say("Required until the scope states {fact}.", fact=fact))


def _code_has_no_tools(audit: Audit) -> bool:
    entries = [each.entry for each in audit.judgements("code")]
    if not entries or not all(each.files and each.evidence.code and each.evidence.code.complete for each in entries):
        return False
    paths = {Path(ref.path) for each in entries for ref in each.files}
    try:
        return not any(_SIGN_OF_TOOLS.search(path.read_bytes()) for path in paths if path.suffix in (".py", ".ipynb"))
    except OSError:
        return False


def _reconcile(audit: Audit, judgements: Sequence[Judgement]) -> list[Judgement]:
    span = audit.returns_entry.evidence.span if audit.returns_entry else None
    if span is None:
        return list(judgements)
    months = (cast("list[str]", each.entry.evidence.data.get("months", [])) for each in judgements)
    logged = {_quarter(month) for each in months for month in each}
    traded = range(_quarter(span.start), _quarter(span.end) + 1)
    covered = len(logged.intersection(traded))
    if covered >= max(min(LEAST_COVERED * len(traded), len(traded) - 1), 1):
        return list(judgements)
    reason = say(
        "The log has decisions in only {covered} of the returns' {n} quarters.", covered=covered, n=len(traded)
    )
    step = say("Run audit_tool_log on the log of the whole backtest.")
    return [each.doubted(reason, step) if each.status == "passed" else each for each in judgements]


def _quarter(date: str) -> int:
    return 4 * int(date[:4]) + (int(date[5:7]) - 1) // 3


SPEC = CheckSpec(
    required=_required,
    supply=say("Call audit_tool_log with the model's tool calls; if it makes none, state uses_tools as false."),
    first_call="audit_tool_log",
    reconcile=_reconcile,
)

"""What a person can do about one check that has not passed."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from holdwater.servers.audit import again
from holdwater.servers.audit.headline.calls import ToolCall
from holdwater.servers.audit.headline.models import Blank, place_of
from holdwater.servers.audit.planning import script_in
from holdwater.shared.errors import InputError
from holdwater.shared.i18n import say
from holdwater.shared.schemas.base import CheckName
from holdwater.shared.schemas.repairs import Fix
from holdwater.shared.session.audit import Audit
from holdwater.shared.session.events import Entry
from holdwater.shared.text import one_line
from holdwater.shared.toolkit.listing import tool_named

LOST = say("what was given inline before, saved as a file")
LONGEST_ARGUMENT = 500


@dataclass(frozen=True, kw_only=True)
class Advice:
    title: str
    cause: str
    repair: str
    call: ToolCall
    place: str | None = None
    fix: Fix | None = None
    # The checks that its call takes care of, so that they need no step of their own.
    covers: tuple[CheckName, ...] = ()

    @property
    def fix_place(self) -> str | None:
        return place_of(self.fix) if self.fix else None

    @property
    def runs_code(self) -> bool:
        if self.call.tool == "audit_backtest":
            return bool(self.call.arguments.get("run_code"))
        return self.call.tool in ("probe_backtest", "open_holdout", "run_perturbations")


def in_this_audit(audit: Audit, tool: str, **arguments: Any) -> ToolCall:
    return ToolCall(tool, {"audit_id": audit.audit_id, **arguments})


def once_more(audit: Audit, *, run: bool = False, **changes: Any) -> ToolCall:
    """Redoes whatever an edit has left out of date. A probe that has not passed is always run."""
    is_probed = any(each.status != "passed" for each in audit.judgements("probe"))
    if any(each.entry.tool == "check_code" and each.status != "passed" for each in audit.judgements("code")):
        changes["code_path"] = Blank(word="FILE", meaning=say("the code that was pasted, saved as a file"))
    running = {"run_code": True} if (run or is_probed) and ("script" in changes or knows_its_script(audit)) else {}
    return in_this_audit(audit, "audit_backtest", again=True, **running, **changes)


def as_before(audit: Audit, entry: Entry, **changes: Any) -> ToolCall:
    """The entry's own call, with a blank for whatever the audit did not keep."""
    if not again.is_a_tool(entry.tool):
        return once_more(audit)
    fields = tool_named(entry.tool).args.model_fields
    required = {name: None for name, field in fields.items() if field.is_required() and name != "audit_id"}
    arguments = required | again.arguments_of(audit, entry)
    for name, value in arguments.items():
        if value is None or len(str(value)) > LONGEST_ARGUMENT or "\n" in str(value):
            is_json = name in ("perturbations", "runs", "sources", "material", "weights")
            arguments[name] = Blank(word=f"@{name.upper()}.json" if is_json else name.upper(), meaning=LOST)
    return in_this_audit(audit, entry.tool, **(arguments | changes))


def new_perturbations(audit: Audit) -> ToolCall:
    agent = Blank(word="FILE.py:FUNCTION", meaning=say("the function that decides one case"))
    case = Blank(word="CASE.json", meaning=say("one real input to it"))
    return in_this_audit(audit, "run_perturbations", agent=agent, case=case)


def knows_its_script(audit: Audit) -> bool:
    if any(again.is_repeatable(audit, each.entry) for each in audit.judgements("probe")):
        return True
    try:
        script_in(again.checked_path(audit))
    except InputError:
        return False
    return True


def place_in(audit: Audit, file: str, line: int | None, cell: int | None = None) -> str:
    path = Path(file)
    name = path.relative_to(audit.log.folder).as_posix() if path.is_relative_to(audit.log.folder) else file
    return one_line(name + ("" if cell is None else f" cell {cell}") + (f":{line}" if line else ""), 300)

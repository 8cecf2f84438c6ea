"""At the end of a turn: a backtest's result that the agent quotes with no fresh verdict behind it."""

import os
import re

TYPE_CHECKING = False
if TYPE_CHECKING:
    from pathlib import Path
    from typing import Any

MEASURES = "sharpe|sortino|calmar|cagr|drawdown|夏普|年化收益|最大回撤"
# Only a message about a backtest means a backtest by these.
COMMON_MEASURES = r"(?:annual\w*|total|cumulative) returns?|win rate|profit factor|returned"
NUMBER = r"-?\d+\.\d+|-?\d+ ?%"


def at_the_end(event: "dict[str, Any]") -> "dict[str, Any] | None":
    """Cursor gives the message in one event and takes the reply in the next, so the notice waits in a file."""
    name = event["hook_event_name"]
    figures = _figures(event.get("last_assistant_message") or event.get("text") or "")
    if event.get("stop_hook_active") or event.get("loop_count") or (name == "Stop" and not figures):
        return None
    from holdwater.shared.running.child.watch.stamps import stamp_of_text
    from holdwater.shared.session.database import store_path

    cwd = os.path.realpath(event.get("cwd") or next(iter(event.get("workspace_roots") or ()), "."))
    folder = (
        store_path().parent
        / "notices"
        / stamp_of_text(f"{event.get('session_id') or event.get('conversation_id')}{cwd}")
    )
    waiting = folder / "waiting"
    if name != "Stop":
        if name == "stop" and waiting.exists() and event.get("status", "completed") == "completed":
            figures = waiting.read_text(encoding="utf-8").split("\n")
        waiting.unlink(missing_ok=True)
    if name == "afterAgentResponse" and figures:
        _write(waiting, figures)
    if name == "afterAgentResponse" or not figures:
        return None
    told = folder / "told"
    known = told.read_text(encoding="utf-8").split("\n") if told.exists() else []
    if set(figures) <= set(known) or not (lack := _lack(cwd)):
        return None
    _write(told, known + figures)
    notice = (
        f"holdwater: the last message quotes a backtest's result, and {lack}. Until audit_verdict stands behind it, "
        "the user should hear that the figure is unaudited."
    )
    if name == "stop":
        return {"followup_message": notice}
    if "turn_id" not in event and ("CLAUDE_PROJECT_DIR" in os.environ or {"prompt_id", "background_tasks"} & {*event}):
        return {"hookSpecificOutput": {"hookEventName": name, "additionalContext": notice}}
    return {"decision": "block", "reason": notice}  # Codex's way to have the agent go on. Claude Code takes it too.


def _figures(message: str) -> list[str]:
    text = message.lower()
    measures = f"{MEASURES}|{COMMON_MEASURES}" if "backtest" in text or "strategy" in text else MEASURES
    if not any(each in text for each in (*MEASURES.split("|"), "backtest", "strategy")):
        return []
    text = re.sub(r"(?s)```\w+\n.*?```", "", text)  # Code that is shown is no result.
    in_tables = re.findall(rf"(?m)^\|.*(?:{measures}).*\n((?:\|.*\n?)+)", text)
    found = re.findall(rf"(?:{measures})[^\n\d]{{0,40}}?({NUMBER})|({NUMBER}) (?:\w+ )?(?:{measures})", text)
    return [after or before for after, before in found] + re.findall(NUMBER, "".join(in_tables))


def _write(path: "Path", figures: list[str]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("\n".join(figures), encoding="utf-8")


def _lack(cwd: str) -> str | None:
    """Why no verdict stands for this project, or None if one does."""
    from pathlib import Path

    from holdwater.shared.session import store
    from holdwater.shared.session.audit import Audit
    from holdwater.shared.session.events import VerdictIssued

    here = Path(cwd)
    near = [
        Audit.open(each.audit_id)
        for each in store.list_audits()
        if here.is_relative_to(each.project_dir) or Path(each.project_dir).is_relative_to(here)
    ]
    for audit in near:
        is_fresh = all(check.status != "stale" for check in audit.checks)
        if isinstance(audit.log.events[-1], VerdictIssued) and is_fresh and audit.verdict != "incomplete":
            return None
    if not near:
        return "this project has no audit (start_audit opens one)"
    return f"audit {near[0].audit_id} has no complete verdict on the files and tries as they now are"

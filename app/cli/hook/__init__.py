"""`holdwater hook`. With file names it is a pre-commit hook; without, it reads a coding agent's event from stdin.

Most events are of no concern, so nothing is imported until one is.
"""

import json
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

SHELL_TOOLS = ("Bash", "PowerShell", "Monitor", "Shell")
RUNS_OR_WRITES_PYTHON = (".py", ".ipynb", "-m ")
AFTER_A_TOOL = ("PostToolUse", "PostToolUseFailure", "postToolUse", "postToolUseFailure")
AT_THE_END = ("Stop", "stop", "afterAgentResponse")


def main(paths: list[str]) -> int:
    try:
        if paths:
            from holdwater.cli.hook.leaks import before_commit

            return before_commit(paths)
        event = json.load(sys.stdin.buffer)
        if isinstance(event, dict) and (reply := _reply(event)):
            print(json.dumps(reply))
    except Exception as error:
        print(f"holdwater: the hook did not run: {error}", file=sys.stderr)
        return 1  # Every client shows this and goes on. Only 2 would block.
    return 0


def _reply(event: "dict[str, Any]") -> "dict[str, Any] | None":
    name = event.get("hook_event_name", "PostToolUse")
    if name in AT_THE_END:
        from holdwater.cli.hook.claims import at_the_end

        return at_the_end(event)
    if name not in (*AFTER_A_TOOL, "afterFileEdit", "afterShellExecution") or not (lines := _after_a_tool(event)):
        return None
    if name[0].islower():  # Cursor's.
        return {"additional_context": "\n".join(lines)}
    return {"hookSpecificOutput": {"hookEventName": name, "additionalContext": "\n".join(lines)}}


def _after_a_tool(event: "dict[str, Any]") -> list[str]:
    given, tool = event.get("tool_input", event), event.get("tool_name")
    if not isinstance(given, dict) or tool in ("Read", "Grep", "Delete"):
        return []
    cwd = given.get("working_directory") or given.get("workdir") or event.get("cwd")
    cwd = cwd or next(iter(event.get("workspace_roots") or ()), ".")
    command = given.get("command")
    if isinstance(command, list):
        command = command[-1] if command[1:2] in (["-c"], ["-lc"]) else " ".join(command)
    paths = [given.get(key) for key in ("file_path", "notebook_path", "path")]
    said: list[str] = []
    if isinstance(command, str) and any(each in command for each in RUNS_OR_WRITES_PYTHON):
        from holdwater.cli.hook import commands

        paths += commands.patched(command)
        if tool is None or tool in SHELL_TOOLS:
            written, said = commands.after(command, cwd)
            paths += written
    if sources := [each for each in paths if isinstance(each, str) and each.endswith((".py", ".ipynb"))]:
        from holdwater.cli.hook.leaks import after_edit

        said = after_edit(sources, cwd) + said
    return said

"""`holdwater hook`: the leak check for editors and commits. It speaks only of high findings.

With file names it is a pre-commit hook. Without, it reads a Claude Code PostToolUse event from standard input.
"""

import json
import re
import sys
from collections.abc import Sequence
from pathlib import Path

from holdwater.shared.errors import HoldwaterError
from holdwater.shared.text import UNTRUSTED, one_line

MOST_FINDINGS = 10
# Most edited files are no backtests, and must not wait for the analyser to be imported.
MAY_HANDLE_SERIES = re.compile(
    rb"pandas|numpy|polars|scipy|sklearn|statsmodels|backtrader|backtesting|vectorbt|freqtrade|talib"
    rb"|\.(?:shift|rolling|pct_change|bfill|resample|iloc)\b"
)


def main(paths: Sequence[str]) -> int:
    try:
        return _before_commit(paths) if paths else _after_edit()
    except (HoldwaterError, OSError, ValueError) as error:
        print(f"holdwater: the leak check did not run: {error}", file=sys.stderr)
        return 1  # To Claude Code, an error to show the user; only 2 would interrupt the model.


def _before_commit(paths: Sequence[str]) -> int:
    lines = [line for path in paths for line in _high_findings(Path(path), must_parse=True)]
    for line in dict.fromkeys(lines):
        print(line)
    return 1 if lines else 0


def _after_edit() -> int:
    match json.load(sys.stdin.buffer):
        case {"tool_input": {"file_path": str(path)} | {"notebook_path": str(path)}}:
            lines = _high_findings(Path(path), must_parse=False)  # A file in mid-edit often does not parse.
        case _:
            lines = []
    if lines:
        more = [f"... and {len(lines) - MOST_FINDINGS} more."] if len(lines) > MOST_FINDINGS else []
        advice = f"Repair this before you report any result; check_path shows each chain and fix. {UNTRUSTED}"
        context = "\n".join(["holdwater found look-ahead:", *lines[:MOST_FINDINGS], *more, advice])
        print(json.dumps({"hookSpecificOutput": {"hookEventName": "PostToolUse", "additionalContext": context}}))
    return 0


def _high_findings(path: Path, *, must_parse: bool) -> list[str]:
    if path.suffix not in (".py", ".ipynb") or not path.is_file() or not MAY_HANDLE_SERIES.search(path.read_bytes()):
        return []
    from holdwater.servers.code.tools.check_path import TOOL

    result = TOOL(path=str(path))
    if must_parse and result.verdict == "not_checked":
        return [one_line(f"{path}: not checked. {result.summary}", 600)]
    high = (finding for finding in result.findings if finding.severity == "high")
    return [one_line(f"{finding.place}: {finding.rule} {finding.message}", 600) for finding in high]

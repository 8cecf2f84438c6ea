"""The leak check for edits and commits. It speaks only of high findings."""

import re
from collections.abc import Sequence
from pathlib import Path

from holdwater.shared.text import UNTRUSTED, one_line

MOST_FINDINGS = 10
# Most edited files are no backtests, and must not wait for the analyser to be imported.
MAY_HANDLE_SERIES = re.compile(
    rb"pandas|numpy|polars|scipy|sklearn|statsmodels|backtrader|backtesting|vectorbt|freqtrade|talib"
    rb"|\.(?:shift|rolling|pct_change|bfill|resample|iloc)\b"
)


def before_commit(paths: Sequence[str]) -> int:
    lines = [line for path in paths for line in _high_findings(Path(path), must_parse=True)]
    for line in dict.fromkeys(lines):
        print(line)
    return 1 if lines else 0


def after_edit(paths: Sequence[str], cwd: str) -> list[str]:
    files = dict.fromkeys(Path(cwd, path).resolve() for path in paths)
    # A file in mid-edit often does not parse.
    lines = list(dict.fromkeys(line for file in files for line in _high_findings(file, must_parse=False)))
    more = [f"... and {len(lines) - MOST_FINDINGS} more."] if len(lines) > MOST_FINDINGS else []
    advice = f"Repair this before you report any result; check_path shows each chain and fix. {UNTRUSTED}"
    return ["holdwater found look-ahead:", *lines[:MOST_FINDINGS], *more, advice] if lines else []


def _high_findings(path: Path, *, must_parse: bool) -> list[str]:
    if path.suffix not in (".py", ".ipynb") or not path.is_file() or not MAY_HANDLE_SERIES.search(path.read_bytes()):
        return []
    from holdwater.servers.code.tools.check_path import TOOL

    result = TOOL(path=str(path))
    if must_parse and result.verdict == "not_checked":
        return [one_line(f"{path}: not checked. {result.summary}", 600)]
    high = (finding for finding in result.findings if finding.severity == "high")
    return [one_line(f"{finding.place}: {finding.rule} {finding.message}", 600) for finding in high]

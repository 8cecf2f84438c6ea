"""The variants that a transcript proves were tried.

An audit keeps this floor for good, so it takes only what can hardly be anything else. Running a command again,
editing without running, failing, and printing a Sharpe ratio for each year are not variants.
"""

import re
from collections import Counter
from dataclasses import dataclass, field

from holdwater.servers.time.trace.events import Event
from holdwater.servers.time.trace.steps import OnOutput, Step
from holdwater.servers.time.trace.units import line_around, sharpes_in
from holdwater.shared.i18n import say

MOST_REMEMBERED = 150_000
MOST_SCRIPTS = 1_000
_SCRIPT = re.compile(r"\.(?:py|ipynb|[rR]|jl|js|ts|sh)$|^\./")
_VALUE = re.compile(r"[-+]?[0-9][0-9.,:/e-]*|[-+]?\.[0-9]+")
_SETTING = re.compile(r"\b([A-Za-z]\w{0,30}+)=([\w.+-]{1,30})")
# These change how a run goes, or which slice of one result is shown. They choose nothing.
_NO_CHOICE = re.compile(
    r"job|worker|thread|proc|core|cpu|port|timeout|verbos|log|seed|fold|split|dpi|top|digits|precision|limit"
    r"|year|month|date|time$|start|end$|from|until|period$|phase|sample|step|epoch|iter|cost|fee|bps|slip|commission|^[jnv]$",
    re.IGNORECASE,
)
_OUTCOME = re.compile(r"ret|cagr|dd|drawdown|vol$|pnl|profit|win$|rate|trades|sortino|calmar|mean|std|turnover|loss")


@dataclass
class Floor:
    _settings: Counter[str] = field(default_factory=Counter)
    _results: Counter[str] = field(default_factory=Counter)
    _largest_sweep: int = 0
    _edits: int = 0
    _seen: set[int] = field(default_factory=set)

    def call(self, step: Step, is_trial: bool) -> OnOutput | None:
        self._edits += bool(step.code_written)
        if not step.runs or len(self._seen) >= MOST_REMEMBERED:
            return None
        invocations = {command: _invocation(command) for command in step.runs}
        commands = [invocations[command] for command in (step.runs if is_trial else step.backtests)]
        script, state = invocations[step.runs[-1]][0], hash((*step.runs, self._edits))
        # A run in the background is read in pieces.
        rows: set[int] = set()

        def on_output(output: Event | None) -> None:
            if output is None or output.failed:
                return
            for name, numbers in commands:
                if numbers and self._is_new(("setting", name, numbers)):
                    _bump(self._settings, name)
            figures = sharpes_in(output.text)
            if figures and self._is_new(state) and self._is_new((script, *(match[1] for match in figures))):
                _bump(self._results, script)
            if len(rows) < MOST_REMEMBERED:
                found = (_row_settings(line_around(output.text, match.start(), match.start())) for match in figures)
                rows.update(hash(each) for each in found if each)
                self._largest_sweep = max(self._largest_sweep, len(rows))

        return on_output

    def _is_new(self, value: object) -> bool:
        if hash(value) in self._seen or len(self._seen) >= MOST_REMEMBERED:
            return False
        self._seen.add(hash(value))
        return True

    def best(self) -> tuple[int, str]:
        return max(
            (max(self._settings.values(), default=0), say("runs of one script with different numeric arguments")),
            (max(self._results.values(), default=0), say("changed runs of one script, each with a new Sharpe ratio")),
            (self._largest_sweep, say("parameter sets printed with their Sharpe ratios by one run")),
            key=lambda each: each[0],
        )


def _bump(counts: Counter[str], script: str) -> None:
    if script in counts or len(counts) < MOST_SCRIPTS:
        counts[script] += 1


def _invocation(command: str) -> tuple[str, tuple[tuple[str, str], ...]]:
    """The script, with v1 and v2 as one, and its numeric arguments. Inline code has neither."""
    first_line = command[:2000].partition("\n")[0]
    if "<<" in first_line or " -c " in first_line:
        return "inline", ()
    words = first_line.partition(">")[0].removesuffix(" 2").replace("=", " ").split()
    at = next((index for index, word in enumerate(words) if _SCRIPT.search(word)), 0)
    numbers = []
    flag = ""
    for word in words[at + 1 :]:
        if not _VALUE.fullmatch(word):
            flag = word.lstrip("-")
        elif not _NO_CHOICE.search(flag):
            numbers.append((flag, word))
    script = words[at].rpartition("/")[2] if words else ""
    return re.sub(r"[0-9]+", "", script), tuple(sorted(numbers, key=lambda each: each[0]))


def _row_settings(line: str) -> tuple[tuple[str, str], ...]:
    """The `name=value` pairs that open a line such as "fast=10 slow=50 sharpe=0.4"."""
    pairs = []
    for name, value in _SETTING.findall(line[: line.lower().find("sharpe")]):
        if _OUTCOME.search(name.lower()):
            break
        if not _NO_CHOICE.search(name):
            pairs.append((name, value))
    return tuple(pairs)

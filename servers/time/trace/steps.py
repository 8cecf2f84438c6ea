"""An event in its context: where it is, and for a call, what it does."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

from holdwater.servers.time.trace.events import Event, iso
from holdwater.servers.time.trace.shell import Part, parts_of
from holdwater.shared.schemas.base import Model

_CODE_FILE = re.compile(r"\.(?:py|ipynb|r|jl|js|ts|rs|go|cs|sh|pine|mq[45]|ya?ml|toml)$", re.IGNORECASE)
_BACKTEST = re.compile(
    r"back_?test|strateg|sweep|hyperopt|optimi[sz]e|walk.?forward|grid.?search|\bbt\b", re.IGNORECASE
)
# holdwater's own calls quote the patterns and the figures, and try nothing.
_OWN_TOOL = re.compile(r"holdwater|(?:trace_audit|audit_backtest|count_trials|record_claim)$")
_OWN_COMMAND = re.compile(r"\bholdwater[ .](?:call )?trace[-_]audit\b")
_RUNNING_TOOL = re.compile(
    r"back_?test|python|execute|run_?(?:code|cell|script)|repl\b|jupyter|hyperopt", re.IGNORECASE
)
_POLLING_TOOLS = ("bashoutput", "taskoutput", "write_stdin", "wait")


class Moment(NamedTuple):
    """Events are ordered by time, then as they were read. One without a time takes that of the one before."""

    time: float
    order: int

    def at_part(self, index: int) -> "Moment":
        return Moment(self.time, self.order + index)


class Place(Model):
    file: str
    line: int
    time: str | None


@dataclass(slots=True)
class Step:
    event: Event
    file: str
    moment: Moment
    in_window: bool
    parts: list[Part] = field(default_factory=list)
    is_own: bool = False
    collects_a_run: bool = False
    # The commands in this call that execute code.
    runs: list[str] = field(default_factory=list)
    backtests: list[str] = field(default_factory=list)
    # Each code file that it plainly writes, with the text that the call holds for it.
    code_written: list[tuple[str, str]] = field(default_factory=list)

    def __post_init__(self) -> None:
        event = self.event
        if event.kind != "call":
            return
        self.is_own = bool(_OWN_TOOL.search(event.tool))
        if event.role == "shell":
            self.parts = parts_of(event.text)
            if "holdwater" in event.text:
                others = [part for part in self.parts if not _is_own(part)]
                self.is_own = len(others) < len(self.parts) and all(part.effect != "run" for part in others)
                self.parts = others
            self.runs = [part.acts_on for part in self.parts if part.effect == "run"]
        elif event.role == "other" and _RUNNING_TOOL.search(event.tool):
            self.runs = [event.action]
        self.backtests = [command for command in self.runs if _BACKTEST.search(command)]
        if event.role == "write":
            written = [(path, event.body) for path in event.text.split("\n")]
        else:
            written = [(path, part.document or part.text) for part in self.parts for path in part.written]
        self.code_written = [(path, content) for path, content in written if _CODE_FILE.search(path[-8:])]

    @property
    def place(self) -> Place:
        return Place(file=self.file, line=self.event.line, time=iso(self.event.time))

    @property
    def shows_a_run(self) -> bool:
        """Whether its output is a run's, directly, from the background or from a file."""
        return bool(self.runs) or self.collects_a_run or self.event.tool.lower() in _POLLING_TOOLS


def _is_own(part: Part) -> bool:
    return part.program == "holdwater" or (part.effect == "run" and bool(_OWN_COMMAND.search(part.acts_on)))


# What a reader of a call wants to do when that call's output comes. It gets None if none ever does.
OnOutput = Callable[[Event | None], None]

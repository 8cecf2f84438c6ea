"""Calling the user's agent: in a private copy, with retries, and never twice for the same answer."""

from __future__ import annotations

import json
import time
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

from pydantic import Field, JsonValue

from holdwater.shared.errors import InputError
from holdwater.shared.running.child.jobs import Disk
from holdwater.shared.running.run import Run
from holdwater.shared.running.runner import OutOfTimeError, Runner
from holdwater.shared.schemas.base import Model
from holdwater.shared.schemas.evidence import FileRef
from holdwater.shared.session.freshness import Freshness
from holdwater.shared.session.recorder import record
from holdwater.shared.text import one_line
from holdwater.shared.work import checkpoint

if TYPE_CHECKING:
    from holdwater.shared.session.audit import Audit

TOPIC = "perturbation_call"
# Seconds before each further try.
PAUSES = (1, 4)
PROMPTS = (".txt", ".md", ".j2", ".jinja", ".jinja2", ".prompt", ".yaml", ".yml", ".toml")


class Finished(Model):
    """One call that returned. Stored in audits: add fields with defaults, never remove or rename one."""

    key: str
    decision: JsonValue
    calls: dict[str, JsonValue] = Field(default_factory=dict)
    forms: dict[str, list[str]] = Field(default_factory=dict)
    unrecorded: list[str] = Field(default_factory=list)
    files: list[FileRef] = Field(default_factory=list, description="What a baseline read. Subjects are the agent.")


class NetworkNeededError(Exception):
    """The agent reached for the network, which nobody has agreed to."""


class CallFailedError(Exception):
    """Every try failed, or none was left."""


class Journal:
    """Finished calls. In an audit each is stored as it ends."""

    def __init__(self, audit: Audit | None) -> None:
        self._audit = audit
        self._finished = [Finished.model_validate(each) for each in audit.notes(TOPIC)] if audit else []

    def find(self, key: str) -> Finished | None:
        return next(
            (each for each in self._finished if each.key == key and not Freshness().change_in(each.files)), None
        )

    def keep(self, finished: Finished) -> None:
        self._finished.append(finished)
        if self._audit:
            record(self._audit, "run_perturbations", notes=[(TOPIC, finished.model_dump(mode="json"))])


@dataclass
class Caller:
    runner: Runner
    journal: Journal
    tools: list[str]
    seconds: float
    # What is left of the calls that the user agreed to; None without the network.
    allowance: int | None
    made: int = 0
    retried: int = 0
    _disk: Disk = field(default_factory=lambda: Disk(is_whole=True))

    def ask(self, key: str, case: JsonValue, recorded: JsonValue, forms: dict[str, list[str]], owed: int) -> Finished:
        """With `recorded` None, the tools really run. `owed` later calls keep their share of the allowance."""
        request = json.dumps({"input": case, "tools": self.tools, "recorded": recorded, "forms": forms})
        cause = "the calls that were agreed to are used up"
        for pause in (0, *PAUSES):
            if self.allowance is not None and self.made + (owed if pause else 0) >= self.allowance:
                break
            self._wait(pause if self.allowance is not None else 0)
            self.made, self.retried = self.made + 1, self.retried + bool(pause)
            run = self._run(request)
            if run.failure and run.failure.type == "UnusableTargetError":
                raise InputError("agent", one_line(run.failure.message, 300), "Check agent, case and tools.")
            if (cause := self._fault(run)) == "":
                finished = Finished(key=key, files=_files(run) if recorded is None else [], **json.loads(run.reply))
                self.journal.keep(finished)
                return finished
        raise CallFailedError(cause)

    def _run(self, request: str) -> Run:
        job = replace(self.runner.reserve(), ask=request, seconds=self.seconds, disk=self._disk)
        self.runner.deadline = time.monotonic() + self.seconds + 5
        self.runner.submit(job)
        try:
            return self.runner.wait(job.number)
        except OutOfTimeError:
            raise CallFailedError(f"no answer in {self.seconds:g} seconds") from None

    def _fault(self, run: Run) -> str:
        """An agent may swallow a refusal and answer "hold", which is no decision."""
        if self.allowance is None and (
            run.is_on_generated_data or any(each.kind == "network call" for each in run.refused)
        ):
            raise NetworkNeededError
        if set(run.wanted) - set(self._disk.files):
            self._disk = replace(self._disk, files=(*self._disk.files, *run.wanted))
            return "a large file had not been copied yet"
        if refused := next((each for each in run.refused if each.kind == "subprocess"), None):
            return f"it starts another program ({refused.target}), which is refused; use plan_perturbations"
        return one_line(f"{run.failure.type}: {run.failure.message}".lstrip(": "), 300) if run.failure else ""

    def _wait(self, seconds: float) -> None:
        for _ in range(int(10 * seconds)):
            checkpoint()
            time.sleep(0.1)


def _files(run: Run) -> list[FileRef]:
    def ref(each: Any) -> FileRef:
        is_agent = each.path in run.code or each.path.endswith(PROMPTS)
        return FileRef(path=each.path, sha256=each.sha256, size=each.size, role="subject" if is_agent else "context")

    return [ref(each) for each in (run.code | run.opened).values()]

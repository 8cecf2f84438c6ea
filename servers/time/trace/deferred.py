"""Runs whose output comes later, when a background task is polled or the file that it went to is read."""

import re
from collections import OrderedDict

from holdwater.servers.time.trace.events import Event
from holdwater.servers.time.trace.shell import opens
from holdwater.servers.time.trace.steps import OnOutput, Step

MOST_RUNS = 500
_HANDLE = re.compile(r"(?i)(?:background with ID:|session ID|\(task|task id:?) ([\w-]+)|(?:written|saved) to: (\S+)")
_WORDS = re.compile(r"[\w.-]+")


class Deferred:
    """Each run is known by its task's id and by the names of its files."""

    def __init__(self) -> None:
        self._runs: OrderedDict[str, list[OnOutput]] = OrderedDict()

    def sent_to_files(self, step: Step, readers: list[OnOutput]) -> None:
        for part in step.parts:
            for path in part.written:
                if step.runs and (part.effect == "run" or part.program == "tee"):
                    self._keep(path, readers)

    def announced(self, output: Event, readers: list[OnOutput]) -> None:
        for task, path in _HANDLE.findall(output.text[:600]):
            for handle in (task, f"{task}.output") if task else (path.rstrip("."),):
                self._keep(handle, readers)

    def collected_by(self, step: Step) -> list[OnOutput] | None:
        """What waits for the output that this call fetches. None if it fetches none."""
        event = step.event
        if not self._runs or step.runs:
            return None
        if step.shows_a_run:
            named = " ".join(map(str, event.arguments.values())) if isinstance(event.arguments, dict) else event.text
        elif event.role == "shell":
            named = " ".join(opens(part) for part in step.parts if part.effect == "read")
        else:
            named = event.text if event.role == "read" else ""
        words = _WORDS.findall(named[:2000])
        return next(
            (self._runs[word] for word in words if word in self._runs and (step.shows_a_run or "." in word)), None
        )

    def _keep(self, handle: str, readers: list[OnOutput]) -> None:
        self._runs[handle.replace("\\", "/").rpartition("/")[2]] = readers
        if len(self._runs) > MOST_RUNS:
            self._runs.popitem(last=False)

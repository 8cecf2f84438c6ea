"""The running call's surroundings: progress, cancellation, limits on access, and the files it has read."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from holdwater.shared.i18n import say

if TYPE_CHECKING:
    from holdwater.shared.schemas.evidence import FileRef

PROGRESS_INTERVAL_SECONDS = 0.2


@dataclass
class Work:
    """What the door (MCP, CLI or Python) lends to one call."""

    caller: str = say("a Python caller")
    door: Literal["mcp", "cli", "python"] = "python"
    root: Path | None = None
    may_run_code: bool = True
    arguments: frozenset[str] = frozenset()  # of the tool that was called
    on_progress: Callable[[float, float | None, str], None] | None = None
    raise_if_cancelled: Callable[[], None] | None = None
    files: dict[str, FileRef] = field(default_factory=dict)
    reported_at: float = float("-inf")


_current: ContextVar[Work | None] = ContextVar("holdwater_work", default=None)


def current_work() -> Work:
    return _current.get() or Work()


def takes(argument: str) -> bool:
    """Whether an error may suggest this argument. Outside any tool, it is the reading function's own."""
    arguments = current_work().arguments
    return not arguments or argument in arguments


@contextmanager
def working(work: Work) -> Iterator[Work]:
    token = _current.set(work)
    try:
        yield work
    finally:
        _current.reset(token)


def checkpoint(done: float | None = None, total: float | None = None, message: str = "") -> None:
    """Report progress, and stop here (by a BaseException) if the call was cancelled.

    Long loops call this a few times a second, from the thread that the tool was started on.
    """
    work = _current.get()
    if work is None:
        return
    if work.raise_if_cancelled:
        work.raise_if_cancelled()
    now = time.monotonic()
    if done is not None and work.on_progress and now - work.reported_at >= PROGRESS_INTERVAL_SECONDS:
        work.reported_at = now
        work.on_progress(done, total, message)

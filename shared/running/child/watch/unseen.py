"""Keeps the watcher's own frames out of the warnings and the traceback that the user reads."""

from __future__ import annotations

import sys
import warnings
from types import FrameType, TracebackType
from typing import Any

from .. import places


def install() -> None:
    warn, report = warnings.warn, sys.excepthook

    def warn_past_us(message: Any, category: Any = None, stacklevel: int = 1, *args: Any, **options: Any) -> None:
        frame: FrameType | None = sys._getframe(1)
        left, ours = stacklevel - 1, 1
        while left > 0 and frame and (frame := frame.f_back):
            ours += _is_ours(frame)
            left -= not (_is_ours(frame) or frame.f_code.co_filename.startswith("<frozen importlib._bootstrap"))
        warn(message, category, max(stacklevel, 1) + ours, *args, **options)

    def report_without_us(kind: type[BaseException], error: BaseException, _: TracebackType | None) -> None:
        chain = [error]
        for each in chain:
            each.__traceback__ = _stripped(each.__traceback__)
            chain += [cause for cause in (each.__cause__, each.__context__) if cause and cause not in chain]
        report(kind, error, error.__traceback__)

    vars(warnings)["warn"], sys.excepthook = warn_past_us, report_without_us


def _is_ours(frame: FrameType) -> bool:
    return frame.f_code.co_filename.startswith(places.RUNNER)


def _stripped(first: TracebackType | None) -> TracebackType | None:
    steps, kept = [], None
    while first:
        steps.append(first)
        first = first.tb_next
    for step in reversed(steps):
        if not _is_ours(step.tb_frame):
            step.tb_next, kept = kept, step
    return kept

"""Reviewing many files on several cores. Each helper is a plain interpreter that loads only the engine."""

from __future__ import annotations

import gc
import os
import pickle
import subprocess
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from holdwater.servers.code.analyser.engine.project import Project
from holdwater.servers.code.analyser.review.report import FileReview, review_file

# Starting a helper costs about as much as reviewing this much code.
BYTES_FOR_A_HELPER = 400_000
MAX_HELPERS = 7
BATCH_BYTES = 60_000


@contextmanager
def _without_collection() -> Iterator[None]:
    """Syntax trees are many and long-lived, and the cycle collector would scan them again and again."""
    enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if enabled:
            gc.enable()


def _batches(texts: dict[str, str]) -> deque[list[str]]:
    """Neighbouring files go together, since they import the same modules."""
    batches: deque[list[str]] = deque()
    size = BATCH_BYTES
    for path in sorted(texts):
        if size >= BATCH_BYTES:
            batches.append([])
            size = 0
        batches[-1].append(path)
        size += len(texts[path])
    return batches


def _review_batch(project: Project, paths: list[str]) -> list[FileReview]:
    reviews = [review_file(project, path) for path in paths]
    project.forget_if_large()
    return reviews


def _serve_helper(
    helper: subprocess.Popen[bytes], texts: dict[str, str], waiting: deque[list[str]], done: dict[str, FileReview]
) -> None:
    assert helper.stdin is not None and helper.stdout is not None
    # If the helper dies, the files that it held are left undone, and the caller reviews them itself.
    with suppress(OSError, EOFError, IndexError, ValueError, pickle.UnpicklingError):
        pickle.dump(texts, helper.stdin)
        helper.stdin.flush()
        pickle.load(helper.stdout)
        while True:
            pickle.dump(waiting.pop(), helper.stdin)
            helper.stdin.flush()
            done.update((review.path, review) for review in pickle.load(helper.stdout))


def _start_helpers(size: int) -> list[subprocess.Popen[bytes]]:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    # -P keeps the working folder, which may be the code under review, off the helper's import path.
    command = [sys.executable, "-P", "-m", __name__]
    helpers = []
    with suppress(OSError):
        for _ in range(min(cores - 1, size // BYTES_FOR_A_HELPER, MAX_HELPERS)):
            helpers.append(subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE))
    return helpers


def review_all(texts: dict[str, str], progress: Callable[[int, int], None]) -> list[FileReview]:
    project, waiting = Project(texts), _batches(texts)
    done: dict[str, FileReview] = {}
    helpers = _start_helpers(sum(map(len, texts.values())))
    threads = [
        threading.Thread(target=_serve_helper, args=(each, texts, waiting, done), daemon=True) for each in helpers
    ]
    try:
        for thread in threads:
            thread.start()
        with _without_collection():
            while paths := _take(waiting):
                progress(len(done), len(texts))
                done.update((review.path, review) for review in _review_batch(project, paths))
            for thread in threads:
                while thread.is_alive():
                    progress(len(done), len(texts))
                    thread.join(0.2)
            return [done.get(path) or review_file(project, path) for path in sorted(texts)]
    finally:
        for helper in helpers:
            helper.kill()
            with suppress(OSError, ValueError):
                helper.communicate()


def _take(waiting: deque[list[str]]) -> list[str]:
    try:
        return waiting.popleft()
    except IndexError:
        return []


def _help() -> None:
    requests, replies = sys.stdin.buffer, sys.stdout.buffer
    with _without_collection(), suppress(EOFError):
        project = Project(pickle.load(requests))
        reply: list[FileReview] = []
        while True:
            pickle.dump(reply, replies)
            replies.flush()
            reply = _review_batch(project, pickle.load(requests))


if __name__ == "__main__":
    _help()

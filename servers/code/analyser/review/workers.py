"""Reviewing many files on several cores.

Except for the command line, the pool lives in a process of its own. Started from the caller's, it would either fork a
server's threads or import the caller's main script again.
"""

from __future__ import annotations

import gc
import os
import pickle
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib import import_module
from itertools import chain

from holdwater.servers.code.analyser.domain.project import Project
from holdwater.servers.code.analyser.review.records import FileReview
from holdwater.shared.work import current_work

# Starting a worker costs about as much as reviewing this much code.
CHARACTERS_FOR_A_WORKER = 300_000
MAX_WORKERS = 8
BATCH_CHARACTERS = 100_000


def review_all(project: Project, wanted: list[str]) -> Iterator[FileReview]:
    """A review of each wanted file, in any order."""
    left, texts = dict.fromkeys(wanted), project.texts
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    workers = min(cores, sum(len(texts[path]) for path in wanted) // CHARACTERS_FOR_A_WORKER, MAX_WORKERS)
    may_fork = current_work().door == "cli" and sys.platform == "linux" and threading.active_count() == 1
    pool = _pool if may_fork else _pool_apart
    for batch in pool(project, wanted, workers) if workers > 1 else ():
        for review in batch:
            del left[review.path]
            yield review
    if left:  # There was no pool, or it died.
        with _without_collection():
            yield from _reviews(project, list(left))


@contextmanager
def _without_collection() -> Iterator[None]:
    """Syntax trees are many and long-lived, and the cycle collector would scan them again and again."""
    enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if enabled:
            if not gc.get_freeze_count():  # This ages them at no cost, so that the next small collection skips them.
                gc.freeze()
                gc.unfreeze()
            gc.enable()


def _reviews(project: Project, paths: list[str]) -> Iterator[FileReview]:
    from holdwater.servers.code.analyser.review.report import review_file  # slow to load

    for path in paths:
        yield review_file(project, path)
        project.forget_if_large()


def _pool_apart(project: Project, wanted: list[str], workers: int) -> Iterator[list[FileReview]]:
    import subprocess

    # -P keeps the working folder, which may be the code under review, off the import path.
    command, pipe = [sys.executable, "-P", "-m", __name__], subprocess.PIPE
    with (
        suppress(OSError, EOFError, pickle.UnpicklingError),
        subprocess.Popen(command, stdin=pipe, stdout=pipe, start_new_session=True) as host,
    ):
        assert host.stdin is not None and host.stdout is not None
        try:
            pickle.dump((project, wanted, workers), host.stdin)
            host.stdin.close()
            while (batch := pickle.load(host.stdout)) is not None:
                yield batch
            host.wait()
        finally:
            if host.returncode is None:
                os.killpg(host.pid, signal.SIGKILL) if hasattr(os, "killpg") else host.kill()


def _batches(texts: dict[str, str], paths: list[str]) -> Iterator[list[str]]:
    """Neighbouring files go together, since they import the same modules."""
    batch, size = [], 0
    for path in paths:
        batch.append(path)
        size += len(texts[path])
        if size >= BATCH_CHARACTERS:
            yield batch
            batch, size = [], 0
    yield batch


_project: Project  # of this worker


def _start_worker(project: Project) -> None:
    global _project
    gc.disable()
    _project = project
    threading.Thread(target=_end_with_parent, daemon=True).start()


def _end_with_parent() -> None:
    """A worker that outlived a killed check would wait for ever, and hold its output open."""
    from multiprocessing import parent_process

    if parent := parent_process():
        parent.join()
        os._exit(1)


def _review_batch(paths: list[str]) -> list[FileReview]:
    return list(_reviews(_project, paths))


def _pool(project: Project, wanted: list[str], workers: int) -> Iterator[list[FileReview]]:
    from concurrent.futures import BrokenExecutor, ProcessPoolExecutor, as_completed
    from multiprocessing import get_context

    import_module("holdwater.servers.code.analyser.review.report")  # once, for all the workers that are forked
    context = get_context("fork" if sys.platform == "linux" else None)
    with suppress(OSError, BrokenExecutor), ProcessPoolExecutor(workers, context, _start_worker, (project,)) as pool:
        try:
            for done in as_completed([pool.submit(_review_batch, each) for each in _batches(project.texts, wanted)]):
                yield done.result()
        finally:
            pool.shutdown(cancel_futures=True)


def _host() -> None:
    gc.disable()
    for batch in chain(_pool(*pickle.load(sys.stdin.buffer)), [None]):
        pickle.dump(batch, sys.stdout.buffer)
        sys.stdout.buffer.flush()


if __name__ == "__main__":
    _host()

"""Imports the script's libraries once, then forks for each run that the probe asks for.

Each line on standard input names a job file; the job's number and exit code are written back when it ends. When the
input closes, because the probe has ended or was killed, the whole process group ends with it.
"""

from __future__ import annotations

import contextlib
import os
import select
import shutil
import signal
import sys
import time
import traceback
import warnings
from typing import Any

from . import wire
from .jobs import Job, Settings
from .worker import Worker


def _load(path: str) -> Any:
    with open(path, "rb") as stream:
        return wire.decode(stream.read())


def serve(settings_path: str) -> None:
    settings: Settings = _load(settings_path)
    requests, replies = os.dup(0), os.dup(1)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    worker = Worker(settings)
    if not settings.forks:
        _serve_once(worker, requests)
    wake, waker = os.pipe()
    os.set_blocking(waker, False)
    signal.set_wakeup_fd(waker)
    signal.signal(signal.SIGCHLD, lambda *_: None)
    running: dict[int, tuple[int, float]] = {}
    pending = b""
    while True:
        ready = select.select([requests, wake], [], [], 0.5 if running else None)[0]
        if wake in ready:
            os.read(wake, 4096)
        for process in list(running):
            ended, status = os.waitpid(process, os.WNOHANG)
            if ended:
                with contextlib.suppress(BrokenPipeError):  # The probe is gone, which the next read shows.
                    os.write(replies, b"%d %d\n" % (running.pop(process)[0], os.waitstatus_to_exitcode(status)))
            elif time.monotonic() > running[process][1]:
                os.kill(process, signal.SIGKILL)
        if requests not in ready:
            continue
        if not (received := os.read(requests, 65536)):
            for process in running:
                os.kill(process, signal.SIGKILL)
            _end(worker)
        *lines, pending = (pending + received).split(b"\n")
        for job in (_load(os.fsdecode(line)) for line in lines):
            worker.prepare(job)
            running[_fork(worker, job, (requests, replies, wake, waker))] = job.number, time.monotonic() + job.seconds


def _fork(worker: Worker, job: Job, descriptors: tuple[int, ...]) -> int:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # About the idle threads of memory allocators.
        process = os.fork()
    if process == 0:
        signal.set_wakeup_fd(-1)
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        for descriptor in descriptors:
            os.close(descriptor)
        _perform_and_exit(worker, job)
    return process


def _serve_once(worker: Worker, requests: int) -> None:
    """Without fork, each run has a process of its own."""
    import threading

    with os.fdopen(requests, "rb", closefd=False) as stream:
        job = _load(os.fsdecode(stream.readline().rstrip(b"\r\n")))

    def end_with_probe() -> None:
        os.read(requests, 1)
        _end(worker)

    threading.Thread(target=end_with_probe, daemon=True).start()
    worker.prepare(job)
    _perform_and_exit(worker, job)


def _perform_and_exit(worker: Worker, job: Job) -> None:
    try:
        worker.perform(job)
    except BaseException:
        traceback.print_exc()
        sys.stderr.flush()
        os._exit(1)
    os._exit(0)


def _end(worker: Worker) -> None:
    with worker.mirror.bypassed():
        shutil.rmtree(worker.settings.scratch, ignore_errors=True)
    if hasattr(os, "killpg"):
        os.killpg(0, signal.SIGKILL)
    os._exit(1)

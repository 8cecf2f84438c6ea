"""Starts, feeds and kills the processes that run the user's script."""

import contextlib
import os
import pickle
import queue
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import IO, Self

from holdwater.shared.errors import InputError
from holdwater.shared.running.child import wire
from holdwater.shared.running.child.jobs import Job, Policy, Settings, Subject
from holdwater.shared.running.child.record import Failure
from holdwater.shared.running.run import Run
from holdwater.shared.running.survey import survey
from holdwater.shared.text import one_line, quote
from holdwater.shared.work import checkpoint

CHILD = Path(__file__).resolve().with_name("child") / "__main__.py"
CAN_FORK = hasattr(os, "fork")
MEMORY_VARIABLE = "HOLDWATER_PROBE_MEMORY_MB"
MOST_WORKERS = 4
# One thread each: several runs share the cores, and sums come out the same every time.
ONE_THREAD = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "NUMEXPR_NUM_THREADS", "POLARS_MAX_THREADS")
ENVIRONMENT = dict.fromkeys(ONE_THREAD, "1") | {
    "PYTHONHASHSEED": "0",
    "PYTHONDONTWRITEBYTECODE": "1",
    "PYTHONIOENCODING": "utf-8",
    "MPLBACKEND": "Agg",
    "TQDM_DISABLE": "1",
    "OBJC_DISABLE_INITIALIZE_FORK_SAFETY": "YES",
}


class OutOfTimeError(Exception):
    """The time limit has passed."""


def _memory_bytes() -> int:
    """For one run: what the environment says, else half of the machine's."""
    given = os.environ.get(MEMORY_VARIABLE, "")
    if given and not (given.isdecimal() and int(given)):
        raise InputError(
            MEMORY_VARIABLE, f"{quote(given)} is not a number of megabytes", "Set it to one, such as 8000."
        )
    if given or not hasattr(os, "sysconf"):
        return int(given or 8192) << 20
    return max(os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") // 2, 2 << 30)


class Runner:
    """Leaving it kills every process that it started, with their children, and removes the scratch folder."""

    def __init__(self, subject: Subject, policy: Policy, now: float | None = None) -> None:
        """`now` is what the script's clock shows, in every run."""
        self.subject, self.policy, self.now = subject, policy, now or time.time()
        self.deadline = time.monotonic() + policy.seconds
        cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
        self.workers = min(cores, MOST_WORKERS)
        self.started = self.done = 0
        self.expected, self.activity = 16, "Running the script unchanged"
        self._memory = _memory_bytes()
        self._processes: list[subprocess.Popen[bytes]] = []
        self._ended: queue.SimpleQueue[tuple[int | None, int]] = queue.SimpleQueue()
        self._codes: dict[int | None, int] = {}

    def __enter__(self) -> Self:
        with scratch_space():
            self.scratch = Path(tempfile.mkdtemp(prefix="holdwater-")).resolve()
        try:
            code, imports = survey(self.subject.script, self.subject.roots)
            fixed = self.subject, self.policy, str(self.scratch), CAN_FORK, self._memory, self.now
            with scratch_space():
                (self.scratch / "settings").write_bytes(wire.encode(Settings(*fixed, code, imports)))
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        for process in self._processes:
            _kill(process)
        shutil.rmtree(self.scratch, ignore_errors=True)

    @property
    def seconds_left(self) -> float:
        return self.deadline - time.monotonic()

    def reserve(self) -> Job:
        """The next job, with its number and its folder."""
        self.started += 1
        folder = self.scratch / str(self.started)
        with scratch_space():
            folder.mkdir()
        return Job(self.started, str(folder))

    def submit(self, job: Job) -> None:
        number, folder = job.number, Path(job.folder)
        job = replace(job, seconds=job.seconds or max(self.seconds_left, 0) + 5)
        with scratch_space():
            (folder / "job").write_bytes(wire.encode(job))
        if not (CAN_FORK and self._processes):
            self._start(None if CAN_FORK else number)
        requests = self._processes[-1].stdin
        assert requests is not None
        with contextlib.suppress(OSError):  # A server that has died is reported by `wait`.
            requests.write(os.fsencode(folder / "job") + b"\n")

    def wait(self, number: int, spare: float = 0.0) -> Run:
        """Gives up once only `spare` seconds are left. The job's folder goes, but for what it downloaded."""
        while number not in self._codes and None not in self._codes:
            checkpoint(self.done, max(self.expected, self.started + 1), self.activity)
            if self.seconds_left <= spare:
                raise OutOfTimeError
            with contextlib.suppress(queue.Empty):
                ended, code = self._ended.get(timeout=0.1)
                self._codes[ended] = code
        self.done += 1
        folder, code = self.scratch / str(number), self._codes.get(number, self._codes.get(None, 0))
        try:
            run = Run(**vars(wire.decode((folder / "result").read_bytes())))
            for each in run.downloads:
                each.path = os.path.join(f"{folder}.downloads", os.path.basename(each.path))
            if run.downloads:
                (folder / "downloads").rename(f"{folder}.downloads")
            return run
        except (OSError, EOFError, pickle.UnpicklingError):
            logs = [each for each in (folder / "output", self.scratch / "log") if each.exists() and each.stat().st_size]
            return Run(Failure(_describe_exit(code) + (f": {_last_words(logs[0])}" if logs else "")))
        finally:
            shutil.rmtree(folder, ignore_errors=True)

    def _start(self, number: int | None) -> None:
        command = [self.subject.python, "-B", str(CHILD), str(self.scratch / "settings")]
        environment = os.environ | ENVIRONMENT | dict.fromkeys(("TMPDIR", "TEMP", "TMP"), str(self.scratch))
        try:
            with (self.scratch / "log").open("ab") as log:
                process = subprocess.Popen(
                    command,
                    bufsize=0,
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    stderr=log,
                    cwd=self.subject.cwd,
                    env=environment,
                    start_new_session=True,
                )
        except OSError as error:
            cause = f"{quote(self.subject.python, 300)} cannot be started ({error.strerror})"
            raise InputError("python", cause, "Give the project's Python executable, 3.9 or later.") from None
        self._processes.append(process)
        threading.Thread(target=self._listen, args=(process, process.stdout, number), daemon=True).start()

    def _listen(self, process: subprocess.Popen[bytes], replies: IO[bytes], number: int | None) -> None:
        with replies:
            for line in replies:
                words = line.split()
                if len(words) == 2 and words[0].isdigit() and words[1].lstrip(b"-").isdigit():
                    self._ended.put((int(words[0]), int(words[1])))
        self._ended.put((number, 1))


@contextlib.contextmanager
def scratch_space() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        cause = f"the temporary folder cannot be written ({error.strerror})"
        raise InputError("TMPDIR", cause, "Free some space there, or set TMPDIR to another folder.") from None


def _kill(process: subprocess.Popen[bytes]) -> None:
    """The process is not waited for until now, so its number cannot have passed to another."""
    if sys.platform == "win32":
        subprocess.run(["taskkill", "/T", "/F", "/PID", str(process.pid)], capture_output=True)
    else:
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGKILL)
    process.wait()
    assert process.stdin is not None
    process.stdin.close()


def _describe_exit(code: int) -> str:
    if code >= 0:
        return "the process ended without a result"
    return f"it was killed, by a limit on time or memory or by a signal ({signal.strsignal(-code)})"


def _last_words(log: Path) -> str:
    with log.open("rb") as stream:
        stream.seek(max(0, log.stat().st_size - 300))
        return one_line(stream.read().decode(errors="replace"))

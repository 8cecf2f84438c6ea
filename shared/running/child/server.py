"""Imports the script's libraries once, then forks for each run that the probe asks for.

Each line on standard input names a job file; the job's number and exit code are written back when it ends. When the
input closes, because the probe has ended or was killed, the whole process group ends with it.
"""

from __future__ import annotations

import builtins
import contextlib
import gc
import importlib
import os
import pickle
import select
import shutil
import signal
import sys
import tempfile
import time
import traceback
import warnings
from typing import Any

from . import codec, entry
from .charts import StandIns
from .engines import Engines
from .guards import Guards, limit_resources
from .instrument import HOOK, Mode
from .libraries import Libraries, Patch
from .overlay import Overlay
from .recorder import Recorder
from .sources import Importer, Sources, survey

# Libraries that start no thread and do no work on import, so a fork may inherit them.
FORK_SAFE = {
    "numpy", "pandas", "scipy", "sklearn", "statsmodels", "polars", "pyarrow", "matplotlib", "seaborn", "plotly",
    "backtrader", "backtesting", "vectorbt", "bt", "ffn", "ta", "talib", "pandas_ta", "lightgbm", "xgboost", "numba",
    "joblib", "arch", "cvxpy", "pypfopt", "skfolio", "quantstats", "empyrical", "freqtrade", "openpyxl", "dateutil",
    "patsy", "formulaic", "narwhals", "pytz", "_plotly_utils", "threadpoolctl", "encodings", "statistics", "csv",
    "ctypes", "resource",
}  # fmt: skip
OUTPUT_BYTES = 200_000


class Server:
    def __init__(self, settings: dict[str, Any]) -> None:
        self.settings = settings
        self.overlay = Overlay(settings["scratch"])
        self.guards = Guards(self.overlay)
        self.sources = Sources()
        self.recorder = Recorder(self.sources, 0, None)
        self.libraries = Libraries(self.overlay, self.guards)
        self.importer = Importer(
            self.sources, _by_module(self.libraries.patches() + Engines(lambda: self.recorder).patches())
        )
        self.folders = list(dict.fromkeys([os.path.dirname(settings["script"]), settings["cwd"]]))
        self.guards.install()
        self.overlay.install()
        self.importer.install()
        self.stand_ins = StandIns(self.sources)
        sys.meta_path.append(self.stand_ins)
        self.files, imported = survey(settings["script"], self.folders)
        if "vectorbt" in imported:
            # Its simulator cannot be cached, and compiling it takes far longer than interpreting it.
            os.environ.setdefault("NUMBA_DISABLE_JIT", "1")
        os.environ.setdefault("NUMBA_CACHE_DIR", os.path.join(settings["scratch"], "numba"))
        if settings["forks"]:
            self._preload(["ctypes", "resource", *imported] + (["pandas"] if settings["target"] else []))

    def _preload(self, names: list[str]) -> None:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            for name in names:
                if name.partition(".")[0] in FORK_SAFE and name not in sys.modules:
                    with contextlib.suppress(Exception):  # The run imports it again, and reports what goes wrong.
                        importlib.import_module(name)
        gc.freeze()  # The collector would touch, and so copy, every inherited page.

    def prepare(self, job: dict[str, Any]) -> None:
        """Do before the fork what every run like this one would repeat."""
        if job.get("preload"):
            self._preload(job["preload"])
        if job["task"] == "run":
            for path in self.files:
                with contextlib.suppress(Exception):  # As above.
                    self.sources.compiled(path, _mode(job))

    def perform(self, job: dict[str, Any]) -> None:
        folder = job["folder"]
        output = os.open(os.path.join(folder, "output"), os.O_RDWR | os.O_CREAT | os.O_APPEND)
        os.dup2(output, 1)
        os.dup2(output, 2)
        tempfile.tempdir = os.environ["TMPDIR"] = folder
        limit_resources(self.settings["memory_bytes"], job["seconds"])
        self.overlay.begin(folder, {})
        self.guards.refused.clear()
        self.guards.ask_kernel()
        self.recorder = Recorder(self.sources, job.get("detail", 0), job.get("tamper"))
        result: dict[str, Any] = {"error": None}
        known, started, process = set(sys.modules), time.perf_counter(), os.getpid()
        try:
            result["returned"] = self._run(job) if job["task"] == "run" else codec.read(job["path"])
        except BaseException as error:
            result["error"] = self._describe(error)
        if os.getpid() != process:
            return  # The script forked, and this is its child.
        for stream in (sys.stdout, sys.stderr):
            with contextlib.suppress(ValueError, OSError):  # The script may have closed it.
                stream.flush()
        os.lseek(output, max(0, os.fstat(output).st_size - OUTPUT_BYTES), os.SEEK_SET)
        result.update(self.recorder.results(), output=os.read(output, OUTPUT_BYTES).decode(errors="replace"))
        result.update(
            seconds=time.perf_counter() - started, written=self.overlay.digests(), read=list(self.overlay.read)
        )
        result.update(refused=self.guards.refused, stood_in=self.stand_ins.used, ran=self.sources.ran)
        if job.get("detail"):
            result.update(sites=self.sources.sites, imported=[name for name in sys.modules if name not in known])
        with open(os.path.join(folder, "result"), "wb") as stream:
            pickle.dump(result, stream, protocol=4)

    def _run(self, job: dict[str, Any]) -> Any:
        for path, changes in job["rewrites"].items():
            codec.write(path, os.path.join(job["folder"], job["names"][path]), changes)
        self.overlay.begin(
            job["folder"], {path: os.path.join(job["folder"], name) for path, name in job["names"].items()}
        )
        script = self.settings["script"]
        is_script = self.settings["target"] is None and not script.endswith(".ipynb")
        sys.path.insert(0, self.folders[0])
        sys.path.insert(len(sys.path) if is_script else 1, self.folders[-1])
        self.importer.mode = _mode(job)
        setattr(builtins, HOOK, self.recorder)
        self.sources.ran.append(script)
        self.libraries.seed()
        return entry.run(self.settings, self.sources.compiled(script, _mode(job)), self.recorder)

    def _describe(self, error: BaseException) -> dict[str, Any]:
        frames = [each for each in traceback.extract_tb(error.__traceback__) if each.filename in self.sources.places]
        place = (frames[-1].filename, frames[-1].lineno) if frames else None
        if isinstance(error, SyntaxError) and error.filename:
            place = error.filename, error.lineno
        return {"type": type(error).__name__, "message": str(error)[:2000], "place": place}


def _mode(job: dict[str, Any]) -> Mode:
    return Mode(job["detail"], None if job["watched"] is None else frozenset(job["watched"]))


def _by_module(patches: list[tuple[str, Patch]]) -> dict[str, Patch]:
    def patch_all(module: Any) -> None:
        for name, patch in patches:
            if name == module.__name__:
                patch(module)

    return {name: patch_all for name, _ in patches}


def _load(path: str) -> dict[str, Any]:
    with open(path, "rb") as stream:
        loaded: dict[str, Any] = pickle.load(stream)
    return loaded


def serve(settings_path: str) -> None:
    settings = _load(settings_path)
    requests, replies = os.dup(0), os.dup(1)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    server = Server(settings)
    if not settings["forks"]:
        _serve_once(server, requests)
    wake, waker = os.pipe()
    os.set_blocking(waker, False)
    signal.set_wakeup_fd(waker)
    signal.signal(signal.SIGCHLD, lambda *_: None)
    running: dict[int, int] = {}
    pending = b""
    while True:
        ready = select.select([requests, wake], [], [])[0]
        if wake in ready:
            os.read(wake, 4096)
        for process in list(running):
            ended, status = os.waitpid(process, os.WNOHANG)
            if ended:
                with contextlib.suppress(BrokenPipeError):  # The probe is gone, which the next read shows.
                    os.write(replies, b"%d %d\n" % (running.pop(process), os.waitstatus_to_exitcode(status)))
        if requests not in ready:
            continue
        if not (received := os.read(requests, 65536)):
            for process in running:
                os.kill(process, signal.SIGKILL)
            _end(settings["scratch"])
        *lines, pending = (pending + received).split(b"\n")
        for job in (_load(os.fsdecode(line)) for line in lines):
            server.prepare(job)
            running[_fork(server, job, (requests, replies, wake, waker))] = job["number"]


def _fork(server: Server, job: dict[str, Any], descriptors: tuple[int, ...]) -> int:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # About the idle threads of memory allocators.
        process = os.fork()
    if process == 0:
        signal.set_wakeup_fd(-1)
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        for descriptor in descriptors:
            os.close(descriptor)
        _perform_and_exit(server, job)
    return process


def _serve_once(server: Server, requests: int) -> None:
    """Without fork, each run has a process of its own."""
    import threading

    with os.fdopen(requests, "rb", closefd=False) as stream:
        job = _load(os.fsdecode(stream.readline().rstrip(b"\r\n")))

    def end_with_probe() -> None:
        os.read(requests, 1)
        _end(server.settings["scratch"])

    threading.Thread(target=end_with_probe, daemon=True).start()
    server.prepare(job)
    _perform_and_exit(server, job)


def _perform_and_exit(server: Server, job: dict[str, Any]) -> None:
    try:
        server.perform(job)
    except BaseException:
        traceback.print_exc()
        sys.stderr.flush()
        os._exit(1)
    os._exit(0)


def _end(scratch: str) -> None:
    shutil.rmtree(scratch, ignore_errors=True)
    if hasattr(os, "killpg"):
        os.killpg(0, signal.SIGKILL)
    os._exit(1)

"""Performs one job: sets up the private copy and the guards, runs the script, and writes the record."""

from __future__ import annotations

import builtins
import contextlib
import functools
import gc
import importlib
import os
import sys
import tempfile
import time
import traceback
import warnings

from . import asking, charts, codec, entry, kernel, redirects, wire
from .downloads import Downloads
from .engines import Engines
from .guards import Guards
from .importing import Importer
from .instrument import Mode
from .jobs import Job, Settings
from .mirror import Mirror
from .natives import Natives
from .record import Download, Failure, Record
from .recorder import Recorder
from .repeatable import Repeatable
from .rewriting import HOOK
from .sources import Sources

# Libraries that start no thread and do no work on import, so a fork may inherit them.
FORK_SAFE = {
    "numpy", "pandas", "scipy", "sklearn", "statsmodels", "polars", "pyarrow", "matplotlib", "seaborn", "plotly",
    "backtrader", "backtesting", "vectorbt", "bt", "ffn", "ta", "talib", "pandas_ta", "lightgbm", "xgboost", "numba",
    "joblib", "arch", "cvxpy", "pypfopt", "skfolio", "quantstats", "empyrical", "freqtrade", "openpyxl", "dateutil",
    "patsy", "formulaic", "narwhals", "pytz", "_plotly_utils", "threadpoolctl", "encodings", "statistics", "csv",
    "ctypes", "resource", "hvplot", "holoviews", "bokeh", "panel", "param", "yaml", "sqlalchemy", "optuna", "tqdm",
    "requests", "yfinance", "ccxt", "pandas_datareader", "alpaca", "binance", "akshare", "tushare", "tables", "h5py",
}  # fmt: skip
OUTPUT_BYTES = 200_000
MOST_PROMPTS = 20


class Worker:
    def __init__(self, settings: Settings) -> None:
        self.settings, self.sources, self.repeatable = settings, Sources(settings.subject.edited), Repeatable()
        self.mirror = Mirror(settings.scratch, self.sources.caller)
        self.guards = Guards(self.mirror, settings.policy, self.sources.caller)
        self.natives = Natives(self.mirror, self.guards)
        self.recorder = Recorder(self.sources, 0, None, self.natives.relocated)
        self.downloads = Downloads(functools.partial(self.guards.refuse, "network call"), self.sources.caller)
        parts = (self.repeatable, self.natives, charts, Engines(lambda: self.recorder), self.downloads)
        self.importer = Importer(self.sources, self.mirror, [each for part in parts for each in part.patches()])
        self.stand_ins = charts.StandIns(self.sources)
        self._home, self._prompts = os.path.expanduser("~"), 0
        self.guards.install()
        redirects.install(self.mirror)
        self.importer.install()
        sys.meta_path.append(self.stand_ins)
        if "vectorbt" in settings.imports:
            # Its simulator cannot be cached, and compiling it takes far longer than interpreting it.
            os.environ.setdefault("NUMBA_DISABLE_JIT", "1")
        os.environ.setdefault("NUMBA_CACHE_DIR", os.path.join(settings.scratch, "numba"))
        if settings.forks:
            self._preload(["ctypes", "resource", *settings.imports] + (["pandas"] if settings.subject.target else []))

    def _preload(self, names: list[str]) -> None:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            for name in names:
                if name.partition(".")[0] in FORK_SAFE and name not in sys.modules:
                    with contextlib.suppress(Exception):  # The run imports it again, and reports what goes wrong.
                        importlib.import_module(name)
        gc.freeze()  # The collector would touch, and so copy, every inherited page.

    def prepare(self, job: Job) -> None:
        """Do before the fork what every run like this one would repeat."""
        if job.preload:
            self._preload(list(job.preload))
        for path in self.settings.files if job.decodes is None else ():
            with contextlib.suppress(Exception), self.mirror.bypassed():  # As above.
                self.sources.read(path, path)
                self.sources.compiled(path, _mode(job))

    def perform(self, job: Job) -> None:
        output = os.open(os.path.join(job.folder, "output"), os.O_RDWR | os.O_CREAT | os.O_APPEND)
        os.dup2(output, 1)
        os.dup2(output, 2)
        tempfile.tempdir = os.environ["TMPDIR"] = job.folder
        kernel.limit_resources(self.settings.memory_bytes)
        record = Record()
        if self.settings.policy.asks_kernel:
            with self.mirror.bypassed():
                held = kernel.confine(self.settings.scratch, self.settings.policy.allows_network)
            record.was_confined, self.guards.kernel_refuses_sockets = held
        self.recorder = Recorder(self.sources, job.detail, job.tamper, self.natives.relocated)
        known, started, process = set(sys.modules), time.perf_counter(), os.getpid()
        try:
            self._perform(job, record)
        except BaseException as error:
            record.failure = self._describe(error)
        if os.getpid() != process:
            return  # The script forked, and this is its child.
        record.seconds, record.output = time.perf_counter() - started, self._as_the_users(_printed(output))
        self._complete(record)
        record.downloads = [Download(**each) for each in self.downloads.finish(os.path.join(job.folder, "downloads"))]
        record.invented = sorted(self.downloads.feed.invented)
        if job.detail and job.kept is None:
            record.sites, record.imported = self.sources.sites, [name for name in sys.modules if name not in known]
        with open(os.path.join(job.folder, "result"), "wb") as stream:
            stream.write(wire.encode(record))

    def _perform(self, job: Job, record: Record) -> None:
        subject, mirror = self.settings.subject, self.mirror
        mirror.begin(job.folder)
        for rewrite in job.rewrites:
            codec.write(rewrite)
        if job.decodes is not None:
            record.tables = codec.read(job.decodes) if job.decodes else None
            return
        mirror.begin(job.folder, job.disk)
        self.natives.offers = job.disk.is_whole
        for folder in (subject.cwd, subject.root) if job.disk.is_whole else ():
            mirror.offer(folder)
        os.environ.update(dict.fromkeys({"HOME", "USERPROFILE"} & set(os.environ), mirror.looking(self._home)))
        os.environ["PWD"] = mirror.looking(subject.cwd)
        self.guards.refused.clear()
        self.importer.mode = _mode(job)
        vars(builtins).update({HOOK: self.recorder, "input": self._answer})
        self.repeatable.seed(is_fixed=job.ask is None)
        self.downloads.begin(self.settings.now, job.downloads, self.settings.policy.allows_network)
        self.downloads.seal(self.settings.policy.seal)
        for stage in job.stages:
            entry.run_stage(stage.script, list(map(self.natives.relocated, stage.args)), subject, self.importer)
        record.answers = entry.run(subject, list(map(self.natives.relocated, subject.args)), self.importer)
        if job.ask is not None and subject.target is not None:
            record.reply = asking.answer(sys.modules["probed"], subject.target, job.ask)

    def _answer(self, prompt: object = "") -> str:
        """Nobody is there, so every prompt gets its default."""
        self._prompts += 1
        if self._prompts > MOST_PROMPTS:
            raise EOFError("the script keeps asking for input")
        return ""

    def _complete(self, record: Record) -> None:
        self.recorder.finish(record)
        record.written, record.wanted = self.mirror.finish()
        record.code, record.opened, record.handoffs = self.importer.ran, self.mirror.opened, [*self.mirror.handoffs]
        record.tried_to_write = list(self.mirror.writers)
        record.refused, record.stood_in = self.guards.refused, self.stand_ins.used
        if self.guards.escaped:
            record.caps[-1] = f"{os.path.basename(self.guards.escaped[0])} is opened in a way that cannot be redirected"

    def _describe(self, error: BaseException) -> Failure:
        frames = [(frame.f_code.co_filename, line) for frame, line in traceback.walk_tb(error.__traceback__)]
        line = next((each for each in reversed(frames) if each[0] in self.sources.labels), None)
        if isinstance(error, SyntaxError) and error.filename:
            line = error.filename, error.lineno or 1
        return Failure(self._as_the_users(str(error))[:2000], type(error).__name__, line)

    def _as_the_users(self, text: str) -> str:
        return text.replace(self.mirror.disk, "")


def _mode(job: Job) -> Mode:
    return Mode(job.detail, job.watched, job.kept, job.aimed)


def _printed(output: int) -> str:
    for stream in (sys.stdout, sys.stderr):
        with contextlib.suppress(ValueError, OSError, AttributeError):  # The script may have closed or replaced it.
            stream.flush()
    os.lseek(output, max(0, os.fstat(output).st_size - OUTPUT_BYTES), os.SEEK_SET)
    return os.read(output, OUTPUT_BYTES).decode(errors="replace")

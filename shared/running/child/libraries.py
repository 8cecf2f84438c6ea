"""Patches that make libraries repeatable, keep their workers in sight, and route their native file access."""

from __future__ import annotations

import functools
import itertools
import os
import random
import sys
from collections.abc import Callable
from typing import Any

from .guards import Guards
from .overlay import Overlay

SEED = 20240229
Patch = Callable[[Any], None]

# Functions that open their first argument without going through Python.
NATIVE_READERS = {
    "polars": [f"{verb}_{kind}" for verb in ("read", "scan") for kind in ("csv", "parquet", "ipc", "ndjson", "json")],
    "pyarrow": ["memory_map", "input_stream"],
    "pyarrow.parquet": ["read_table", "read_pandas"],
    "pyarrow.feather": ["read_table", "read_feather"],
    "pyarrow.csv": ["read_csv", "open_csv"],
    "pyarrow.json": ["read_json"],
    "pyarrow.dataset": ["dataset"],
}
# Functions and methods that write to their second argument.
NATIVE_WRITERS = {
    "polars": [
        f"{owner}_{kind}"
        for owner in ("DataFrame.write", "LazyFrame.sink")
        for kind in ("csv", "parquet", "ipc", "ndjson", "json")
    ],
    "pyarrow.parquet": ["write_table", "write_to_dataset"],
    "pyarrow.feather": ["write_feather"],
    "pyarrow.csv": ["write_csv"],
    "torch": ["save"],
    "lightgbm": ["Booster.save_model"],
    "xgboost": ["Booster.save_model"],
}
PATH_KEYWORDS = ("source", "file", "path", "where", "dest", "f", "filename", "fname")
# These would open a window or a browser, or wait for one.
DISPLAYS = {
    "webbrowser": ["open"],
    "plotly.basedatatypes": ["BaseFigure.show"],
    "matplotlib.pyplot": ["show", "pause"],
    "bokeh.io": ["show"],
    "backtrader": ["Cerebro.plot"],
    "backtesting": ["Backtest.plot"],
}


def wrap(module: Any, path: str, around: Callable[..., Any]) -> None:
    """Replace a function or method by `around(original, *args, **options)`, if this version has it."""
    *owners, name = path.split(".")
    owner = functools.reduce(lambda each, part: getattr(each, part, None), owners, module)
    original = getattr(owner, name, None)
    if original is None:
        return

    @functools.wraps(original)
    def replacement(*args: Any, **options: Any) -> Any:
        return around(original, *args, **options)

    setattr(owner, name, replacement)


class Libraries:
    def __init__(self, overlay: Overlay, guards: Guards) -> None:
        self.overlay, self.guards = overlay, guards
        self._seeds = itertools.count(SEED)

    def seed(self) -> None:
        """At the start of a run. A library that is imported later is seeded by its patch."""
        self._seeds = itertools.count(SEED)
        random.seed(SEED)
        for name, function in (("numpy.random", "seed"), ("torch", "manual_seed"), ("polars", "set_random_seed")):
            if hasattr(sys.modules.get(name), function):
                getattr(sys.modules[name], function)(SEED)

    def patches(self) -> list[tuple[str, Patch]]:
        found: list[tuple[str, Patch]] = [
            ("random", lambda module: wrap(module, "Random.seed", self._seeded_method)),
            ("numpy.random", self._numpy),
            ("torch", lambda module: module.manual_seed(SEED)),
            ("polars", self._polars),
            ("joblib", lambda module: wrap(module, "Parallel.__init__", _one_job)),
            ("multiprocessing", _in_process_pools),
            ("concurrent.futures", _in_process_executors),
            ("sqlite3", lambda module: wrap(module, "connect", self._database)),
            ("duckdb", lambda module: wrap(module, "connect", self._database)),
            ("tables", lambda module: wrap(module, "open_file", self._hdf)),
            ("h5py", lambda module: wrap(module, "File.__init__", self._hdf_method)),
            ("curl_cffi", lambda module: wrap(module, "Curl.perform", self._download)),
        ]
        tables = (NATIVE_READERS, self._reader), (NATIVE_WRITERS, self._writer), (DISPLAYS, lambda *_, **__: None)
        for table, around in tables:
            found += [
                (name, functools.partial(wrap, path=path, around=around)) for name in table for path in table[name]
            ]
        return found

    def _reader(self, original: Any, *args: Any, **options: Any) -> Any:
        return self._routed(original, list(args), options, 0)

    def _writer(self, original: Any, *args: Any, **options: Any) -> Any:
        return self._routed(original, list(args), options, 1)

    def _routed(self, original: Any, args: list[Any], options: dict[str, Any], at: int) -> Any:
        holder: Any = args if len(args) > at else options
        key = at if holder is args else next((name for name in PATH_KEYWORDS if name in options), None)
        if key is not None:
            if isinstance(holder[key], str) and "://" in holder[key]:
                self.guards.refuse("network call", holder[key])
            holder[key] = self.overlay.for_library(holder[key], writes=bool(at))
        return original(*args, **options)

    def _database(self, original: Any, database: Any = ":memory:", *args: Any, **options: Any) -> Any:
        path = os.fspath(database)
        if path.startswith("file:"):
            path = path[5:].partition("?")[0]
        if path and not path.startswith(":memory:"):
            database = self.overlay.for_writing(path, keep=True)
        return original(database, *args, **options)

    def _hdf(self, original: Any, filename: Any, mode: str = "r", *args: Any, **options: Any) -> Any:
        path = self.overlay.for_reading(filename) if mode == "r" else self.overlay.for_writing(filename, mode != "w")
        return original(path, mode, *args, **options)

    def _hdf_method(self, original: Any, file: Any, name: Any, *args: Any, **options: Any) -> Any:
        return self._hdf(functools.partial(original, file), name, *args, **options)

    def _download(self, *_: Any, **__: Any) -> None:
        self.guards.refuse("network call", "a download by curl")

    def _seeded_method(self, original: Any, generator: Any, a: Any = None, *args: Any, **options: Any) -> Any:
        return original(generator, next(self._seeds) if a is None else a, *args, **options)

    def _numpy(self, module: Any) -> None:
        def seeded(original: Any, seed: Any = None) -> Any:
            return original(next(self._seeds) if seed is None else seed)

        module.seed(SEED)
        wrap(module, "default_rng", seeded)
        wrap(module, "seed", seeded)

    def _polars(self, module: Any) -> None:
        """Of the row orders that polars may give, always the same one."""

        def ordered(original: Any, *args: Any, **options: Any) -> Any:
            return original(*args, **{**options, "maintain_order": True})

        def joined(original: Any, *args: Any, **options: Any) -> Any:
            order = options.get("maintain_order")
            return original(*args, **{**options, "maintain_order": "left_right" if order in (None, "none") else order})

        for name in ("DataFrame.group_by", "LazyFrame.group_by", "LazyFrame.unique", "Series.unique", "LazyFrame.sort"):
            wrap(module, name, ordered)
        if tuple(map(int, module.__version__.split(".")[:2])) >= (1, 20):
            wrap(module, "LazyFrame.join", joined)


# A worker process would run the script's lines out of the recorder's sight, and several threads would run them in no
# fixed order. So every pool has one thread.


def _one_job(original: Any, parallel: Any, n_jobs: Any = None, *args: Any, **options: Any) -> Any:
    return original(parallel, 1, *args, **options)


def _in_process_pools(module: Any) -> None:
    def pool(_: Any, processes: Any = None, initializer: Any = None, initargs: Any = (), *__: Any, **___: Any) -> Any:
        from multiprocessing.pool import ThreadPool

        return ThreadPool(1, initializer, initargs)

    module.context.BaseContext.Pool = pool
    module.Pool = functools.partial(pool, None)
    if hasattr(os, "fork"):
        module.context.DefaultContext.get_context = lambda _, method=None: module.context._concrete_contexts["fork"]


def _in_process_executors(module: Any) -> None:
    threads = module.ThreadPoolExecutor

    class OneThread(threads):  # type: ignore[misc, valid-type]
        def __init__(self, *_: Any, initializer: Any = None, initargs: Any = (), **__: Any) -> None:
            super().__init__(1, initializer=initializer, initargs=initargs)

    module.ThreadPoolExecutor = module.ProcessPoolExecutor = OneThread

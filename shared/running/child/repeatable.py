"""Patches that make a run repeatable, and keep its workers in sight."""

from __future__ import annotations

import functools
import itertools
import os
import random
import signal
import sys
import threading
from typing import Any

from .patching import Patch, nothing, wrap

SEED = 20240229
SHARED_BY_PROCESSES = ("Lock", "RLock", "Event", "Semaphore", "BoundedSemaphore", "Queue", "Manager", "Pipe", "Value")


class Repeatable:
    def __init__(self) -> None:
        self._seed = SEED
        self._seeds = itertools.count(SEED)

    def seed(self, is_fixed: bool = True) -> None:
        """At the start of a run. A library that is imported later is seeded by its patch."""
        # An agent that decides at random must be seen to.
        self._seed = SEED if is_fixed else int.from_bytes(os.urandom(3), "big")
        self._seeds = itertools.count(self._seed)
        random.seed(self._seed)
        # A recorded run is slower, so the script's own alarm must not ring; and its forks must stay in our group.
        for module, name in ((signal, "alarm"), (os, "setsid"), (os, "setpgid"), (os, "setpgrp")):
            if hasattr(module, name):
                setattr(module, name, nothing)
        for name, function in (("numpy.random", "seed"), ("torch", "manual_seed"), ("polars", "set_random_seed")):
            if hasattr(sys.modules.get(name), function):
                getattr(sys.modules[name], function)(self._seed)

    def patches(self) -> list[tuple[str, Patch]]:
        def seeded(original: Any, owner: Any, seed: Any = None) -> Any:
            return self._seeded_method(original, owner, seed)

        return [
            ("random", lambda module: wrap(module, "Random.seed", self._seeded_method)),
            ("numpy.random", self._numpy),
            ("torch", lambda module: module.manual_seed(self._seed)),
            ("polars", self._polars),
            ("joblib", lambda module: wrap(module, "Parallel.__init__", _one_job)),
            ("multiprocessing", _in_process_pools),
            ("concurrent.futures", _in_process_executors),
            ("tensorflow", lambda module: module.random.set_seed(self._seed)),
            ("optuna.samplers._lazy_random_state", lambda module: wrap(module, "LazyRandomState.__init__", seeded)),
        ]

    def _seeded_method(self, original: Any, generator: Any, a: Any = None, *args: Any, **options: Any) -> Any:
        return original(generator, next(self._seeds) if a is None else a, *args, **options)

    def _numpy(self, module: Any) -> None:
        def seeded(original: Any, seed: Any = None) -> Any:
            return original(next(self._seeds) if seed is None else seed)

        module.seed(self._seed)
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

    def between_threads(name: str, *args: Any, **options: Any) -> Any:
        from multiprocessing import dummy

        return getattr(dummy, name)(*args, **options)

    class Process(threading.Thread):
        pid, exitcode, terminate, close = 0, 0, nothing, nothing

    module.context.BaseContext.Pool = pool
    module.Pool = functools.partial(pool, None)
    for name in SHARED_BY_PROCESSES:
        setattr(module.context.BaseContext, name, staticmethod(functools.partial(between_threads, name)))
        setattr(module, name, functools.partial(between_threads, name))
    module.Process = module.context.DefaultContext.Process = Process
    module.context.DefaultContext.get_context = lambda context, method=None: context


def _in_process_executors(module: Any) -> None:
    threads = module.ThreadPoolExecutor

    class OneThread(threads):  # type: ignore[misc, valid-type]
        def __init__(self, *_: Any, initializer: Any = None, initargs: Any = (), **__: Any) -> None:
            super().__init__(1, initializer=initializer, initargs=initargs)

    module.ThreadPoolExecutor = module.ProcessPoolExecutor = OneThread

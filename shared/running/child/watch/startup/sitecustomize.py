"""Python runs this as it starts, since `holdwater run` puts this folder on PYTHONPATH."""

import importlib
import importlib.machinery
import importlib.util
import os
import sys
import types

PACKAGE = "_holdwater_shared"


def _start() -> None:
    folder = os.path.dirname(os.path.abspath(__file__))
    sys.path[:] = [entry for entry in sys.path if os.path.abspath(entry) != folder]
    # The one that this file hides.
    if (spec := importlib.machinery.PathFinder.find_spec("sitecustomize")) and spec.loader:
        sys.modules["sitecustomize"] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(sys.modules["sitecustomize"])
    if os.path.isdir(os.environ.get("HOLDWATER_WATCH", "")) and sys.version_info >= (3, 9):
        sys.modules[PACKAGE] = types.ModuleType(PACKAGE)
        sys.modules[PACKAGE].__path__ = [os.path.normpath(os.path.join(folder, *[os.pardir] * 4))]
        importlib.import_module(f"{PACKAGE}.running.child.watch.watcher").Watcher(os.environ["HOLDWATER_WATCH"])


_start()

"""Start the run server. This file is run by path, so that none of holdwater's folders is on `sys.path`."""

import importlib
import os
import sys
import types

PACKAGE = "_holdwater_shared"

if __name__ == "__main__":
    folder = os.path.dirname(os.path.abspath(__file__))
    sys.path[:] = [entry for entry in sys.path if os.path.realpath(entry) != os.path.realpath(folder)]
    sys.modules[PACKAGE] = types.ModuleType(PACKAGE)
    sys.modules[PACKAGE].__path__ = [os.path.dirname(os.path.dirname(folder))]
    importlib.import_module(f"{PACKAGE}.running.child.server").serve(sys.argv[1])

"""Start the run server. This file is run by path, so that none of holdwater's folders is on `sys.path`."""

import importlib
import importlib.util
import os
import sys

PACKAGE = "_holdwater_probe"

if __name__ == "__main__":
    folder = os.path.dirname(os.path.abspath(__file__))
    sys.path[:] = [entry for entry in sys.path if os.path.realpath(entry) != os.path.realpath(folder)]
    spec = importlib.util.spec_from_file_location(PACKAGE, os.path.join(folder, "__init__.py"))
    assert spec is not None
    sys.modules[PACKAGE] = importlib.util.module_from_spec(spec)
    importlib.import_module(f"{PACKAGE}.server").serve(sys.argv[1])

import json
import os
import subprocess
import sys
import textwrap
from itertools import count
from pathlib import Path
from types import SimpleNamespace

import pytest

HARNESS = Path(__file__).with_name("downloads_harness.py")
NOW = 1718917200  # Thursday 2024-06-20, 21:00 UTC, an hour after New York's close.


@pytest.fixture
def download(tmp_path):
    """Runs source text with the downloaders stood in for. Gives its `out`, the series by name, and what was refused."""
    numbers = count()

    def run(source, stored=None, live=False, now=NOW, python=sys.executable):
        folder = tmp_path / f"run{next(numbers)}"
        folder.mkdir()
        job = {"source": textwrap.dedent(source).lstrip("\n"), "stored": stored or {}, "live": live, "now": now}
        (folder / "job.json").write_text(json.dumps(job, default=str))
        environment = {**os.environ, "TZ": "UTC", "HOME": str(folder), "XDG_CACHE_HOME": str(folder)}
        ended = subprocess.run(
            [python, HARNESS, folder / "job.json"],
            env=environment,
            cwd=folder,
            capture_output=True,
            text=True,
            timeout=120,
        )
        assert ended.returncode == 0, ended.stderr
        result = json.loads((folder / "result.json").read_text())
        return SimpleNamespace(**{**result, "series": {each["name"]: each for each in result["series"]}})

    return run

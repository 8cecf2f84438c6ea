"""The static check on skfolio's sources against backtest-auditor, each as a fresh process, and on ten times the code.

    uv run python benchmarks/check_speed.py

uv installs skfolio and the peer in a scratch folder. The peer needs Python 3.12: if uv finds none, name one with
--peer-python.
"""

import argparse
import json
import os
import resource
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path


def timed(command: list[object]) -> tuple[float, float, dict]:
    """Seconds, CPU seconds and the JSON printed. Both tools exit with a code that reflects their findings."""
    before, start = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
    done = subprocess.run([str(word) for word in command], capture_output=True, text=True, check=False)
    seconds, after = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN)
    if not done.stdout:
        raise SystemExit(done.stderr)
    return seconds, after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime, json.loads(done.stdout)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--peer-python", default="3.12")
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        peer, packages, tenfold = Path(scratch, "peer"), Path(scratch, "packages"), Path(scratch, "tenfold")
        subprocess.run(["uv", "venv", "-q", "--no-project", "--python", options.peer_python, peer], check=True)
        install = ["uv", "pip", "install", "-q", "--python", peer]
        subprocess.run([*install, "backtest-auditor==0.7.0"], check=True)
        subprocess.run([*install, "--no-deps", "--target", packages, "skfolio"], check=True)
        # Both sides run from cached bytecode, as an installed package does.
        os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
        os.environ["PYTHONPYCACHEPREFIX"] = str(Path(scratch, "bytecode"))
        sources = packages / "skfolio"
        for copy in range(10):
            shutil.copytree(sources, tenfold / str(copy) / "skfolio")

        ours = [sys.executable, "-m", "holdwater", "check", "--json"]
        theirs = [peer / "bin" / "backtest-auditor", "path", "--json", "--max-files", 1000]
        timed([*ours, sources]), timed([*theirs, sources / "utils"])
        pairs = [(timed([*ours, sources]), timed([*theirs, sources])) for _ in range(options.repeats)]
        own, other = (min(runs, key=lambda run: run[0]) for runs in zip(*pairs, strict=True))
        large = timed([*ours, tenfold])
        megabytes = sum(path.stat().st_size for path in sources.rglob("*.py")) / 1e6
        print(f"skfolio: {own[2]['files_checked']} files checked, {own[2]['n_skipped']} skipped, {megabytes:.1f} MB")
        print("| run | seconds | CPU seconds | against holdwater |\n|---|---|---|---|")
        for name, run in (("holdwater", own), ("backtest-auditor", other), ("holdwater, ten copies", large)):
            print(f"| {name} | {run[0]:.2f} | {run[1]:.2f} | {run[0] / own[0]:.1f}x |")


if __name__ == "__main__":
    main()

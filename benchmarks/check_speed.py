"""The static check on skfolio against backtest-auditor, each as a fresh process, and again after one edit.

    uv run python benchmarks/check_speed.py [--also FOLDER]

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

RUNS = ("holdwater", "after one edit", "after the costliest edit", "after one edit, in a server", "backtest-auditor")
EDITS = 5
# A server has its modules loaded, so its first check is not timed.
SERVER = """
import holdwater, json, sys, time
times = []
for path in [sys.argv[2], *sys.argv[2:]]:
    with open(path, "a") as stream:
        stream.write("EDITED = True\\n")
    start, cpu = time.perf_counter(), time.process_time()
    holdwater.check_path(sys.argv[1])
    times.append([time.perf_counter() - start, time.process_time() - cpu])
print(json.dumps(sorted(times[1:])[len(times[1:]) // 2]))
"""
OURS = [sys.executable, "-m", "holdwater", "check", "--json"]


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
    parser.add_argument("--also", type=Path, nargs="*", default=[], help="more folders, such as a large repository")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        peer, packages = Path(scratch, "peer"), Path(scratch, "packages")
        subprocess.run(["uv", "venv", "-q", "--no-project", "--python", options.peer_python, peer], check=True)
        install = ["uv", "pip", "install", "-q", "--python", peer]
        subprocess.run([*install, "backtest-auditor==0.7.0"], check=True)
        subprocess.run([*install, "--no-deps", "--target", packages, "skfolio"], check=True)
        # Both sides run from cached bytecode, as an installed package does.
        os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
        os.environ["PYTHONPYCACHEPREFIX"] = str(Path(scratch, "bytecode"))

        folders = {"skfolio": packages / "skfolio"}
        for folder in options.also:
            folders[folder.name] = shutil.copytree(folder, Path(scratch, "also", folder.name))
        theirs = [peer / "bin" / "backtest-auditor", "path", "--json", "--max-files", 2000]
        timed([*OURS, packages / "skfolio" / "utils"]), timed([*theirs, packages / "skfolio" / "utils"])
        print("| folder | run | seconds | CPU seconds | against the first check |\n|---|---|---|---|---|")
        for name, folder in folders.items():
            rounds = [one_round(folder, theirs, Path(scratch, f"{name}{n}")) for n in range(options.repeats)]
            best = [min(runs, key=lambda run: run[0]) for runs in zip(*rounds, strict=True)]
            for label, (seconds, cpu, _) in zip(RUNS, best, strict=True):
                ratios = f"{seconds / best[0][0]:.2f}x ({cpu / best[0][1]:.2f}x in CPU)"
                print(f"| {name} | {label} | {seconds:.2f} | {cpu:.2f} | {ratios} |", flush=True)


def one_round(folder: Path, theirs: list[object], home: Path) -> list[tuple[float, float, dict]]:
    """A check with nothing cached, the median and the worst after editing files of five sizes, and the peer's."""
    os.environ["HOLDWATER_HOME"] = str(home)
    first, again = timed([*OURS, folder]), []
    files = sorted(folder.rglob("*.py"), key=lambda path: (path.stat().st_size, path))
    edited = [files[len(files) * n // (EDITS + 1)] for n in range(1, EDITS + 1)]
    for path in edited:
        with path.open("a") as stream:
            stream.write("\nEDITED = True\n")
        again.append(timed([*OURS, folder]))
    again.sort(key=lambda run: run[1])
    seconds, cpu = timed([sys.executable, "-c", SERVER, folder, *edited])[2]
    return [first, again[EDITS // 2], again[-1], (seconds, cpu, {}), timed([*theirs, folder])]


if __name__ == "__main__":
    main()

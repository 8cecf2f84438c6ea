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

RUNS = ("holdwater", "after one edit", "after one edit, in a running server", "backtest-auditor")
# A server has its modules loaded. It checks after one edit, and is timed after the next.
SERVER = """
import holdwater, json, sys, time
for _ in range(2):
    with open(sys.argv[2], "a") as stream:
        stream.write("EDITED = True\\n")
    start, cpu = time.perf_counter(), time.process_time()
    holdwater.check_path(sys.argv[1])
print(json.dumps([time.perf_counter() - start, time.process_time() - cpu]))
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
    """A check with nothing cached, two after the file of median size is edited, and the peer's."""
    os.environ["HOLDWATER_HOME"] = str(home)
    first = timed([*OURS, folder])
    files = sorted(folder.rglob("*.py"), key=lambda path: path.stat().st_size)
    edited = files[len(files) // 2]
    with edited.open("a") as stream:
        stream.write("\nEDITED = True\n")
    again = timed([*OURS, folder])
    seconds, cpu = timed([sys.executable, "-c", SERVER, folder, edited])[2]
    return [first, again, (seconds, cpu, {}), timed([*theirs, folder])]


if __name__ == "__main__":
    main()

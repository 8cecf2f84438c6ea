"""`holdwater run`: the user's command as it is, with each Python process in it watched."""

import filecmp
import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from holdwater.shared.errors import HoldwaterError
from holdwater.shared.running.child.watch.stamps import CODE, may_hold_rows, stamp
from holdwater.shared.session import journal
from holdwater.shared.session.journal import Attempt
from holdwater.shared.watching.commands import attempt_of, inputs_named_by, is_a_backtest

STARTUP = Path(__file__).resolve().parents[1] / "running/child/watch/startup"
MOST_SOURCES = 500
# What one process told: for each kind of fact, its names and their values.
Report = defaultdict[str, dict[str, Any]]


def run(command: Sequence[str]) -> int:
    """Gives the command's exit code, which is negative if a signal ended it."""
    cwd = os.path.realpath(os.getcwd())
    attempt = attempt_of(command, cwd, "run") or _unknown_command(command, cwd)
    start = journal.sealed_from(attempt.script, cwd)
    attempt.sealed_at = None if {"-I", "-E", "-S"} & set(command) else start
    try:
        journal.write(attempt)
    except HoldwaterError as error:
        _say(f"this run is not counted. {error}")
    with tempfile.TemporaryDirectory(prefix="holdwater-", ignore_cleanup_errors=True) as scratch:
        folder = Path(scratch).resolve()
        try:
            code = _execute(command, folder, start)
        except OSError as error:
            _say(f"{command[0]}: {error.strerror}")
            with suppress(HoldwaterError):
                journal.withdraw(attempt)
            return 127 if isinstance(error, FileNotFoundError) else 126
        reports = [_report(each) for each in sorted(folder.glob("*.jsonl"))]
        for report in reports:
            _keep_sealed_rows(report)
        try:
            if attempt.id:
                _record(attempt, reports, start, code)
        except (HoldwaterError, OSError) as error:
            _say(f"this run is counted, but its results are not recorded. {error}")
    return code


def _unknown_command(command: Sequence[str], cwd: str) -> Attempt:
    """Until a process tells which script it ran, any source file here may be the one."""
    sources = sorted(each for each in os.listdir(cwd) if each.endswith((*CODE, ".sh", ".R", ".jl", "Makefile")))
    paths = [path for name in sources[:MOST_SOURCES] if os.access(path := os.path.join(cwd, name), os.R_OK)]
    inputs = {path: stamp(path) for path in paths if os.path.isfile(path)}
    script = os.path.join(cwd, os.path.basename(command[0]))
    return Attempt(door="run", script=script, cwd=cwd, args=list(command[1:]), inputs=inputs)


def _execute(command: Sequence[str], folder: Path, start: str | None) -> int:
    settings = {
        "start": start,
        "cache": os.path.realpath(journal.path().with_name("sealed")),
        "helper": [sys.executable, "-P", "-m", "holdwater.shared.running.sealing"],
    }
    (folder / "settings.json").write_text(json.dumps(settings), encoding="utf-8")
    paths = os.pathsep.join(filter(None, [str(STARTUP), os.environ.get("PYTHONPATH")]))
    environment = os.environ | {"PYTHONPATH": paths, "HOLDWATER_WATCH": str(folder)}
    process = subprocess.Popen(command, env=environment, close_fds=False)

    def pass_on(number: int, _: object) -> None:
        # A terminal sends its interrupt to the command too, and a second one would break into its clean-up.
        if number != signal.SIGINT or not any(map(os.isatty, range(3))):
            process.send_signal(number)

    numbers = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)]
    before = {number: signal.signal(number, pass_on) for number in numbers}
    try:
        return process.wait()
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


def _report(path: Path) -> Report:
    report: Report = defaultdict(dict)
    for line in path.read_text(encoding="utf-8").splitlines():
        with suppress(ValueError):  # A kill can cut the last line short.
            kind, name, value = json.loads(line)
            report[kind][name] = value
    return report


def _record(first: Attempt, reports: list[Report], start: str | None, code: int) -> None:
    """Each script that the command ran is a try. Of several, those that are no backtests are left out."""
    scripts = [(_as_run(first, each), each) for each in reports if each["main"]]
    backtests = [(each, report) for each, report in scripts if _returns(report) or is_a_backtest(each)]
    written = {path for each in reports for path in each["wrote"]}
    exposed = list(dict.fromkeys(name for each in reports for name in _exposed(each, start, written))) if start else []
    if start and not reports:
        exposed = ["a command that is not Python, or ignores PYTHONPATH"]
    if exposed:
        _say(
            f"the rows from {start} on could not be hidden in {', '.join(exposed[:3])}. This counts as a look at them."
        )
    tries: list[tuple[Attempt, Report]] = backtests or scripts[:1] or [(first, defaultdict(dict))]
    for number, (attempt, report) in enumerate(tries):
        attempt.id, attempt.sealed_at = 0 if number else first.id, None if exposed else start
        has_failed = code if len(scripts) <= 1 else report["ended"].get("", True)
        attempt.outcome = "failed" if has_failed else "finished"
        journal.write(attempt, _returns(report))
    for report in reports:
        now, served = report["downloads"].get("", (0, []))
        if served:
            from holdwater.shared.running import recordings
            from holdwater.shared.running.subject import find_subject

            main = report["main"].get("") or vars(first)
            is_script = main["script"].endswith(".py") and os.path.isfile(main["script"])
            # A later probe may or may not be given this folder to run in.
            roots = {find_subject(main["script"], cwd, sys.executable).root for cwd in (main["cwd"], None) if is_script}
            for root in roots or {first.cwd}:
                recordings.save(root, now, served)


def _as_run(first: Attempt, report: Report) -> Attempt:
    main = report["main"][""]
    attempt = replace(first, **main | {"cwd": os.path.realpath(main["cwd"])})
    named = first.inputs if attempt.script == first.script else inputs_named_by(attempt)
    # A file that the run writes, such as a log, would make every run differ from the one before.
    read = {name: each for name, each in report["read"].items() if name not in report["wrote"] or name in named}
    attempt.inputs = {name: each for name, each in named.items() if not name.startswith("$")} | read
    attempt.downloads = [each["name"] for each in report["downloads"].get("", (0, []))[1]]
    attempt.saw_until = report["returns"].get("", {}).get("last") or None
    if report["ended"] and not report["network"] and not attempt.downloads and not report["unsealed"]:
        attempt.saw_until = attempt.saw_until or (None if _data_read(report) else "")
    return attempt


def _returns(report: Report) -> journal.Daily | None:
    found: journal.Daily | None = report["returns"].get("", {}).get("returns")
    return found


def _data_read(report: Report) -> list[str]:
    paths = [each for each in report["read"] if not each.startswith("$") and each not in report["wrote"]]
    return [each for each in paths if not os.path.isfile(each) or may_hold_rows(each)]


def _exposed(report: Report, start: str, written: set[str]) -> list[str]:
    """The inputs of a process in which the seal did not hold."""
    names = [*report["unsealed"], *(each for each in _data_read(report) if each not in report["sealed"])]
    names += [path for path, entry in report["sealed"].items() if entry["unknown"] and path not in written]
    if report["network"] and not report["downloads"].get("", (0, []))[1]:
        names.append("what came over the network")
    if not names and max(_returns(report) or [""]) >= start:
        names.append("the data behind its returns")
    return [os.path.basename(each) or each for each in names]


def _keep_sealed_rows(report: Report) -> None:
    """A script that reads a file and saves it again would drop the rows that it was not shown."""
    for path, entry in report["sealed"].items():
        if not entry["copy"]:
            continue
        file, whole = Path(path), Path(entry["whole"])
        aside = file.with_name(f"{file.stem}.sealed-{time.strftime('%Y%m%d-%H%M%S')}{file.suffix}")
        if (lent := report["lent"].get(path)) and not filecmp.cmp(lent, entry["copy"]):
            shutil.copyfile(lent, aside)
        elif file.is_file() and not filecmp.cmp(file, whole) and not file.read_bytes().startswith(whole.read_bytes()):
            shutil.copyfile(file, aside)
            shutil.copyfile(whole, file)
        else:
            continue
        _say(f"{file.name} holds sealed rows, so it is kept as it was. The run's version is {aside.name}.")


def _say(message: str) -> None:
    print(f"holdwater: {message}", file=sys.stderr)

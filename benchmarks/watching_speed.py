"""What `holdwater run` adds to a backtest, and what an unrelated event costs the hook, in CPU seconds."""

import json
import os
import resource
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import holdwater

HOLDWATER = str(Path(sys.executable).with_name("holdwater"))
LOAD = 'import pandas as pd\nclose = pd.read_csv("prices.csv", index_col=0, parse_dates=True)\n'
SCRIPTS = {
    "vectorised": "strategy = ((close.pct_change(20) > 0).shift(1) * close.pct_change()).mean(axis=1).astype(float)\n"
    "print(strategy.mean() / strategy.std())",
    "bar by bar": "for name in close.columns[:8]:\n    for at in range(50, len(close)):\n"
    "        close[name].iloc[at - 50 : at].pct_change().std()",
}
EVENTS = {
    "a shell command": {"hook_event_name": "PostToolUse", "tool_name": "Bash", "tool_input": {"command": "git status"}},
    "an edit of a README": {"hook_event_name": "PostToolUse", "tool_input": {"file_path": "README.md"}},
    "a last message": {"hook_event_name": "Stop", "last_assistant_message": "I renamed the function."},
}


def medians(commands: list[list[str]], repeats: int, text: str = "") -> list[float]:
    def seconds(command: list[str]) -> float:
        before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        subprocess.run(command, input=text.encode(), stdout=subprocess.DEVNULL, check=True)
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before

    rounds = [[seconds(each) for each in commands] for _ in range(repeats)]
    return [statistics.median(each) for each in zip(*rounds, strict=True)]


with tempfile.TemporaryDirectory() as scratch:
    for is_sealed in (False, True):
        os.environ["HOLDWATER_HOME"] = os.path.join(scratch, f"store{is_sealed}")
        os.chdir(tempfile.mkdtemp(dir=scratch))
        moves = np.random.default_rng(0).normal(0, 0.01, (2500, 100))
        pd.DataFrame(100 * np.exp(moves.cumsum(0)), pd.bdate_range("2010", periods=2500)).to_csv("prices.csv")
        if is_sealed:
            holdwater.seal_holdout(holdwater.start_audit("speed").audit_id, "2019-07-01")
        for name, source in SCRIPTS.items():
            Path("bt.py").write_text(LOAD + source)
            plain, watched = medians([[sys.executable, "bt.py"], [HOLDWATER, "run", "--", sys.executable, "bt.py"]], 3)
            print(f"{name}{', sealed' * is_sealed}: {plain:.2f} s plain, {watched - plain:+.2f} s watched")
    for name, event in EVENTS.items():
        bare, hook = medians([[sys.executable, "-c", "pass"], [HOLDWATER, "hook"]], 21, json.dumps(event))
        print(f"hook, {name}: {hook / bare:.1f}x a bare Python start of {bare * 1000:.0f} ms")

"""Score the static check, and with --probe the probe and both together, on a folder of labelled backtests.

    uv run python benchmarks/leak_accuracy.py benchmarks/leak_cases --probe

The folder holds one folder for each case, and labels.json: a list of {id, leaky, kind, entry, lines: [{file, line,
cell}]}. A leak is caught if one of a detector's first three high or medium findings is within a line of a labelled
line, counting at most five lines of the finding. Any such finding on a correct case is a false alarm. A correct case is
cleared only if every detector passes it. The probe runs each case beside the data of leak_market.py.
"""

import argparse
import ast
import builtins
import json
import shutil
import sys
import tempfile
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

from leak_market import write_market

import holdwater

FINDINGS_COUNTED = 3
LINES_COUNTED = 5


def renamable(trees: list[ast.Module]) -> set[str]:
    """Variables whose name nothing else depends on: no attribute, argument, import or query string."""
    assigned, fixed = set(), set(dir(builtins))
    for node in (node for tree in trees for node in ast.walk(tree)):
        match node:
            case ast.Name(ctx=ast.Store()):
                assigned.add(node.id)
            case ast.ClassDef():
                fields = [part for part in node.body if isinstance(part, ast.Assign | ast.AnnAssign)]
                fixed |= {node.name} | {n.id for part in fields for n in ast.walk(part) if isinstance(n, ast.Name)}
            case ast.Global() | ast.Nonlocal():
                fixed.update(node.names)
            case ast.Constant(value=str(text)) if "@" in text:
                fixed.update(word for word in "".join(ch if ch.isalnum() or ch == "_" else " " for ch in text).split())
            case ast.alias():
                fixed.add(node.asname or node.name)
            case ast.Attribute(attr=name) | ast.arg(arg=name) | ast.keyword(arg=str(name)):
                fixed.add(name)
            case ast.FunctionDef(name=name) | ast.ExceptHandler(name=str(name)):
                fixed.add(name)
    return assigned - fixed


def rename(folder: Path) -> None:
    """Replace variable names by meaningless ones. Cases with a notebook are left as they are."""
    if any(folder.rglob("*.ipynb")):
        return
    trees = {path: ast.parse(path.read_bytes()) for path in folder.rglob("*.py")}
    aliases = {name: f"z{number}_".encode() for number, name in enumerate(sorted(renamable(list(trees.values()))))}
    for path, tree in trees.items():
        lines = [bytearray(line) for line in path.read_bytes().splitlines(keepends=True)]
        names = [node for node in ast.walk(tree) if isinstance(node, ast.Name) and node.id in aliases]
        for node in sorted(names, key=lambda each: -each.col_offset):
            lines[node.lineno - 1][node.col_offset : node.end_col_offset] = aliases[node.id]
        path.write_bytes(b"".join(lines))


def covers(finding, label: dict) -> bool:
    same_place = Path(finding.file).name == Path(label["file"]).name and finding.cell == label.get("cell")
    last = min(finding.end_line, finding.line + LINES_COUNTED - 1)
    return same_place and finding.line - 1 <= label["line"] <= last + 1


def outcomes(case: dict, cases: Path, market: Path | None) -> dict[str, str]:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch, "case")
        shutil.copytree(cases / case["id"], folder, copy_function=shutil.copyfile)
        for each in (folder, *folder.rglob("*")):
            each.chmod(0o700)
        results = {"check": [holdwater.check_path(folder)]}
        if market:
            shutil.copytree(market, Path(scratch, "data"))
            results["probe"] = [holdwater.probe_backtest(folder / case["entry"], cwd=scratch, python=sys.executable)]
            results["both"] = results["check"] + results["probe"]
        rename(folder)
        results["check, renamed"] = [holdwater.check_path(folder)]
    return {detector: outcome(case, each) for detector, each in results.items()}


def outcome(case: dict, results: list) -> str:
    raised = [
        finding
        for result in results
        for finding in [each for each in result.findings if each.severity in ("high", "medium")][:FINDINGS_COUNTED]
    ]
    if case["leaky"]:
        hit = any(covers(finding, label) for finding in raised for label in case["lines"])
        return "caught" if hit else "wrong line" if raised else "missed"
    return "false alarm" if raised else "cleared" if all(each.status == "passed" for each in results) else "not cleared"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("cases", type=Path)
    parser.add_argument("--probe", action="store_true", help="also run each case; takes minutes")
    parser.add_argument("--list", action="store_true", help="name the failures; the set is then no longer unseen")
    options = parser.parse_args()

    cases = json.loads((options.cases / "labels.json").read_text())
    with tempfile.TemporaryDirectory() as scratch, ProcessPoolExecutor(2) as pool:
        market = Path(scratch, "data") if options.probe else None
        if market:
            write_market(market)
        scored = list(pool.map(partial(outcomes, cases=options.cases, market=market), cases))
    leaky = sum(case["leaky"] for case in cases)
    correct = len(cases) - leaky
    for detector in scored[0]:
        totals = Counter(each[detector] for each in scored)
        print(
            f"{detector}: caught {totals['caught']}/{leaky} ({totals['wrong line']} more at another line), "
            f"false alarms {totals['false alarm']}/{correct}, cleared {totals['cleared']}/{correct}"
        )
        for case, each in zip(cases, scored, strict=True):
            if options.list and each[detector] not in ("caught", "cleared"):
                print("", case["id"], each[detector], case["kind"] or "correct", sep="\t")


if __name__ == "__main__":
    main()

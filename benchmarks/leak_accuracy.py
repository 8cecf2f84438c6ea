"""Score the static check, the probe or both on a folder of labelled backtests.

    uv run python benchmarks/leak_accuracy.py benchmarks/leak_cases
    uv run python benchmarks/leak_accuracy.py benchmarks/leak_cases --rename
    uv run python benchmarks/leak_accuracy.py benchmarks/leak_cases --detector both --data FOLDER

The folder holds one folder for each case, and labels.json: a list of {id, leaky, kind, entry, lines: [{file, line,
cell}]}. A leak is caught if one of a detector's first three high or medium findings is within a line of a labelled
line, counting at most five lines of the finding. Any such finding on a correct case is a false alarm. A correct case is
cleared only if every detector passes it. The probe runs each case beside a copy of --data, named `data`.
"""

import argparse
import ast
import builtins
import json
import shutil
import tempfile
from collections import Counter
from pathlib import Path

import holdwater

FINDINGS_COUNTED = 3
LINES_COUNTED = 5
DETECTORS = {"check": ["check"], "probe": ["probe"], "both": ["check", "probe"]}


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


def outcome(case: dict, options: argparse.Namespace) -> str:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch, "case")
        shutil.copytree(options.cases / case["id"], folder, copy_function=shutil.copyfile)
        for each in (folder, *folder.rglob("*")):
            each.chmod(0o700)
        if options.rename:
            rename(folder)
        if options.data:
            shutil.copytree(options.data, Path(scratch, "data"))
        results = [
            holdwater.check_path(folder)
            if detector == "check"
            else holdwater.probe_backtest(folder / case["entry"], cwd=scratch)
            for detector in DETECTORS[options.detector]
        ]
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
    parser.add_argument("--detector", choices=DETECTORS, default="check")
    parser.add_argument("--rename", action="store_true", help="give the variables meaningless names first")
    parser.add_argument("--data", type=Path, help="the market data that the cases read; the probe needs it")
    parser.add_argument(
        "--list", action="store_true", help="name the failures, after which the set is no longer unseen"
    )
    options = parser.parse_args()
    if options.detector != "check" and not options.data:
        parser.error("the probe needs --data")

    cases = json.loads((options.cases / "labels.json").read_text())
    totals = Counter()
    for case in cases:
        result = outcome(case, options)
        totals[result] += 1
        if options.list and result not in ("caught", "cleared"):
            print(case["id"], result, case["kind"] or "correct", sep="\t")
    leaky = sum(case["leaky"] for case in cases)
    correct = len(cases) - leaky
    print(f"caught {totals['caught']}/{leaky} ({totals['wrong line']} more at another line)")
    print(f"false alarms {totals['false alarm']}/{correct}, cleared {totals['cleared']}/{correct}")


if __name__ == "__main__":
    main()

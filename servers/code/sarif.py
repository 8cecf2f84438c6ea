"""A static check as SARIF 2.1.0, for code scanning and editors."""

import hashlib
from collections import Counter
from collections.abc import Iterator
from importlib.metadata import version
from pathlib import Path
from typing import Any
from urllib.parse import quote

from holdwater.servers.code.explanations import catalogue
from holdwater.servers.code.models import CheckResult, CodeFinding, IgnoredFinding

LEVELS = {"high": "error", "medium": "warning", "possible": "note", "info": "note"}


def _artifact(file: str) -> dict[str, str]:
    path = Path(file)
    if path.is_absolute() and not path.is_relative_to(Path.cwd()):
        return {"uri": path.as_uri()}
    return {"uri": quote((path.relative_to(Path.cwd()) if path.is_absolute() else path).as_posix())}


def _location(file: str, line: int | None, cell: int | None, end_line: int | None = None) -> dict[str, Any]:
    """Code scanning requires a region. A notebook's lines count within a cell, so its region is its first line."""
    first = line if line is not None and cell is None else 1
    last = end_line if end_line is not None and cell is None else first
    physical = {"artifactLocation": _artifact(file), "region": {"startLine": first, "endLine": last}}
    logical = {} if cell is None else {"logicalLocations": [{"name": f"cell {cell}, line {line}"}]}
    return {"physicalLocation": physical} | logical


def _fingerprints(findings: list[CodeFinding | IgnoredFinding]) -> Iterator[str]:
    """These outlast edits that only move a finding: they hold its rule, file and code, and its turn among equals."""
    turns: Counter[str] = Counter()
    for finding in findings:
        chain = finding.chain if isinstance(finding, CodeFinding) else []
        code = [step.code for step in chain if (step.file, step.line) == (finding.file, finding.line)]
        digest = hashlib.sha256(repr((finding.rule, _artifact(finding.file), code)).encode()).hexdigest()[:16]
        turns[digest] += 1
        yield f"{digest}:{turns[digest]}"


def _text(message: str) -> dict[str, str]:
    return {"text": message.replace("[", "\\[").replace("]", "\\]").replace("{", "{{").replace("}", "}}")}


def _result(finding: CodeFinding | IgnoredFinding, fingerprint: str) -> dict[str, Any]:
    where = "" if finding.cell is None else f"Cell {finding.cell}, line {finding.line}: "
    result: dict[str, Any] = {
        "ruleId": finding.rule,
        "level": LEVELS[finding.severity],
        "message": _text(where + finding.message),
        "partialFingerprints": {"primaryLocationLineHash": fingerprint},
        "locations": [_location(finding.file, finding.line, finding.cell, finding.end_line)],
    }
    if isinstance(finding, IgnoredFinding):
        # GitHub takes no notice of suppressions, so the level is lowered too.
        return result | {"level": "note", "suppressions": [{"kind": "inSource", "justification": finding.reason}]}
    steps = [{"location": _location(s.file, s.line, s.cell) | {"message": _text(s.code)}} for s in finding.chain]
    result["codeFlows"] = [{"threadFlows": [{"locations": steps}]}]
    if (fix := finding.fix) and fix.cell is None:
        region = {"startLine": fix.line, "endLine": fix.end_line}
        replacement = {"deletedRegion": region, "insertedContent": {"text": fix.replacement}}
        change = {"artifactLocation": _artifact(fix.file), "replacements": [replacement]}
        result["fixes"] = [{"description": _text(fix.rationale), "artifactChanges": [change]}]
    return result


def to_sarif(result: CheckResult) -> dict[str, Any]:
    findings: list[CodeFinding | IgnoredFinding] = [*result.findings, *result.ignored]
    rules = [
        {
            "id": rule,
            "shortDescription": {"text": catalogue()[rule]["title"]},
            "fullDescription": {"text": catalogue()[rule]["explanation"]},
            "help": {"text": catalogue()[rule]["repair"]},
        }
        for rule in sorted({finding.rule for finding in findings})
    ]
    gaps = [
        {
            "level": "warning",
            "message": _text(f"Not checked: {gap.reason}"),
            "locations": [_location(gap.file, gap.line, gap.cell)],
        }
        for gap in (*result.skipped, *result.not_followed)
    ]
    run = {
        "tool": {"driver": {"name": "holdwater", "version": version("holdwater"), "rules": rules}},
        "invocations": [{"executionSuccessful": result.files_checked > 0, "toolExecutionNotifications": gaps}],
        "results": list(map(_result, findings, _fingerprints(findings))),
        "properties": {"verdict": result.verdict, "status": result.status},
    }
    return {"$schema": "https://json.schemastore.org/sarif-2.1.0.json", "version": "2.1.0", "runs": [run]}

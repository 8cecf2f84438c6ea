"""A static check as SARIF 2.1.0, for code scanning and editors."""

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
    """A notebook's lines count within a cell, so they are given as a logical location."""
    physical: dict[str, Any] = {"artifactLocation": _artifact(file)}
    if cell is not None:
        return {"physicalLocation": physical, "logicalLocations": [{"name": f"cell {cell}, line {line}"}]}
    if line is not None:
        physical["region"] = {"startLine": line, "endLine": end_line or line}
    return {"physicalLocation": physical}


def _text(message: str) -> dict[str, str]:
    return {"text": message.replace("[", "\\[").replace("]", "\\]").replace("{", "{{").replace("}", "}}")}


def _result(finding: CodeFinding | IgnoredFinding) -> dict[str, Any]:
    result: dict[str, Any] = {
        "ruleId": finding.rule,
        "level": LEVELS[finding.severity],
        "message": _text(finding.message),
        "locations": [_location(finding.file, finding.line, finding.cell, finding.end_line)],
    }
    if isinstance(finding, IgnoredFinding):
        return result | {"suppressions": [{"kind": "inSource", "justification": finding.reason}]}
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
        "results": [_result(finding) for finding in findings],
        "properties": {"verdict": result.verdict, "status": result.status},
    }
    return {"$schema": "https://json.schemastore.org/sarif-2.1.0.json", "version": "2.1.0", "runs": [run]}

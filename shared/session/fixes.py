"""Which edit an audit offers for a leak."""

from collections.abc import Iterable

from holdwater.shared.schemas.evidence import Evidence
from holdwater.shared.schemas.findings import Finding
from holdwater.shared.schemas.repairs import Fix
from holdwater.shared.session.leak_evidence import is_confirmed


def fix_for(finding: Finding, evidence: Iterable[Evidence]) -> Fix | None:
    """The `Repair` that a probe ran, else the analyser's edit, unless that failed when it was run."""
    standing = list(evidence)
    runs = [each.probe for each in standing if each.probe]
    for run in runs:
        if run.repair and is_confirmed(finding, run.findings[:1]):
            return run.repair
    failed = [fix for run in runs for fix in run.failed_fixes]
    offered = (
        facts.fixes.get(each.place)
        for facts in (each.code for each in standing if each.code)
        for each in sorted(facts.findings, key=lambda each: each.place != finding.place)
        if is_confirmed(each, [finding]) and (each.place == finding.place or finding not in facts.findings)
    )
    return next((fix for fix in offered if fix and not any(map(fix.is_same_edit, failed))), None)

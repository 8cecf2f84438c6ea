"""open_holdout: judge the chosen try on the rows that the search never saw."""

from __future__ import annotations

from typing import TYPE_CHECKING

from holdwater.servers.time.search.models import OpenArgs, OpenResult
from holdwater.shared.toolkit.tool import Call, Outcome, Sequel, Tool

if TYPE_CHECKING:
    from holdwater.shared.session.audit import Audit


def run(args: OpenArgs, call: Call) -> Outcome[OpenResult]:
    from holdwater.servers.time.search.opening import open_holdout

    assert call.audit is not None
    return open_holdout(args, call.audit)


def sequel(args: OpenArgs, audit: Audit) -> Sequel | None:
    from holdwater.shared.checks.holdout import probe_of_the_sealed_rows

    return probe_of_the_sealed_rows(audit, args.timeout_seconds)


TOOL = Tool(
    name="open_holdout",
    title="Open the holdout (runs the user's code)",
    description=(
        "Run the latest try on all rows and judge the sealed ones alone; this stands in for audit_returns. "
        "This runs the user's code: ask them first. Call it once, when the search is over: every look is counted. "
        "Report the answer however it comes out."
    ),
    args=OpenArgs,
    result=OpenResult,
    run=run,
    check="holdout",
    positional=("audit_id",),
    runs_code=True,
    sequel=sequel,
)

"""Arguments and result of audit_tool_log."""

from typing import ClassVar, Literal

from pydantic import Field

from holdwater.shared.schemas.base import EvidenceArgs, EvidenceResult, Figure, Model, Page


class ToolLogArgs(EvidenceArgs):
    log: str = Field(description="File or folder.")
    timezone: str | None = Field(None, description="Of times that have none, e.g. America/New_York.")
    date_field: str | None = Field(None, description="Key or span attribute with the decision's date.")
    not_data: list[str] = Field(default_factory=list, description="Tools that bring no outside data.")
    page: Page = 1


class ToolShare(Model):
    tool: str
    calls: int = 0
    items: int = 0
    late: int = 0
    late_share: Figure = Field(None, description="Of its items.")
    on_time: int = 0
    scheduled: int = 0
    undated: int = 0
    period_only: int = Field(0, description="Items with a period's end and no filing date.")
    unclear: int = 0
    not_logged: int = Field(0, description="Calls or decisions whose results the log lacks.")
    never_changes: bool = False
    not_data: bool = False


class Shown(Model):
    """An item, and the call that returned it."""

    finding: str
    tool: str
    arguments: str | None
    as_of: str | None = Field(description="The decision's date.")
    item_date: str | None
    days_late: int | None = Field(description="Between the two dates as written.")
    item: str
    place: str = Field(description="File and line, or the record's number in a JSON document.")


class ToolLogResult(EvidenceResult):
    paged: ClassVar[tuple[str, ...]] = ("late", "doubts", "tools")

    verdict: Literal["future_seen", "inconclusive", "on_time"]
    formats: list[str]
    n_files: int
    n_calls: int
    n_decision_dates: int
    first_decision: str | None
    last_decision: str | None
    n_items: int
    n_late: int
    n_late_two_days: int = Field(description="Late by two days or more, which no time zone explains.")
    n_on_time: int
    n_same_day: int = Field(description="Of those on time: from the decision's own day, in no known order.")
    n_scheduled: int
    n_undated: int
    n_period_only: int
    n_unclear: int
    n_not_logged: int
    n_without_decision_date: int = Field(description="Calls.")
    n_bad_lines: int
    late: list[Shown] = Field(description="The latest first; at most 200.")
    doubts: list[Shown] = Field(description="A few of each tool's items that cannot pass.")
    tools: list[ToolShare]
    unread: list[str] = Field(description="The first bad lines, and files in no known format.")

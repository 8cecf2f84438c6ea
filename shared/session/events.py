"""The events of an audit's log. They are stored: add fields with defaults, never remove or rename one."""

from typing import Annotated, Literal

from pydantic import Field, JsonValue, TypeAdapter

from holdwater.shared.schemas.base import Model
from holdwater.shared.schemas.evidence import Evidence, FileRef, TrialCount
from holdwater.shared.schemas.prose import Label, Prose
from holdwater.shared.session.journal import Attempt, Seal

Kind = Literal["backtest", "track_record"]
ModelRole = Literal["none", "wrote_code", "decides"]
Relation = Literal["states", "confirms", "limits", "contradicts"]


class Scope(Model):
    """The facts that decide which checks are required. None is unknown."""

    kind: Kind | None = None
    model_role: ModelRole | None = None
    uses_risk_sources: bool | None = None
    uses_tools: bool | None = None


class Event(Model):
    """The store sets `seq` and `at` as it appends."""

    seq: int = 0
    at: str = ""
    by: Label = ""
    relative: bool = Field(False, description="Its paths are stored relative to the project. Not so in format 1.")
    merged_from: str | None = Field(None, description="Its hash in the copy of the audit that first held it.")

    @property
    def id(self) -> str:
        return f"e{self.seq}"


class Opened(Event):
    type: Literal["opened"] = "opened"
    subject: str
    project_dir: str


class ScopeStated(Event):
    type: Literal["scope"] = "scope"
    scope: Scope


class ThresholdsSet(Event):
    type: Literal["thresholds"] = "thresholds"
    thresholds: dict[str, float]


class Counted(Event):
    type: Literal["count"] = "count"
    tool: str
    count: TrialCount
    files: list[FileRef] = Field(default_factory=list)
    unreadable: bool = Field(False, description="Stands for the lost count of the damaged audit in `count.detail`.")


class Kin(Model):
    """Entries of another audit that held the same record when this one was given it."""

    audit_id: str
    entries: list[int]


class Commit(Model):
    sha: str
    is_clean: bool = Field(description="The strategy's own files were as that commit has them.")


class Launch(Model):
    """How a script was run. None stands for the default."""

    script: str
    cwd: str | None = None
    python: str | None = None
    args: list[str] = Field(default_factory=list)
    returns: str | None = None


class Entry(Event):
    """A piece of evidence. `result` and the values of `series` are digests of stored blobs."""

    type: Literal["evidence"] = "evidence"
    tool: str
    method: int
    evidence: Evidence
    files: list[FileRef] = Field(default_factory=list)
    result: str | None = None
    series: dict[str, str] = Field(default_factory=dict)
    family: str | None = Field(None, description="Shared by a return series and its extensions.")
    lineage: str | None = Field(None, description="Shared by every cut, rescaling and near copy of one record.")
    kin: list[Kin] = Field(default_factory=list)
    rows: int | None = Field(None, description="The length of that series.")
    settings: dict[str, float] = Field(default_factory=dict, description="The call's numeric arguments.")
    figures: dict[str, float] = Field(default_factory=dict, description="The result's top-level numbers.")
    commit: Commit | None = None
    launch: Launch | None = None
    arguments: dict[str, JsonValue] | None = Field(None, description="As given; null for inline content. Not in 0.1.0.")

    @property
    def script(self) -> str | None:
        """The one that was run, if any. Entries of 0.1.0 have no `launch`."""
        return (
            self.launch.script if self.launch else next(iter(self.evidence.about if self.evidence.probe else ()), None)
        )

    @property
    def record(self) -> str:
        """Shared by the entries that judged the same data."""
        return self.lineage or self.family or self.evidence.basis


class Noted(Event):
    type: Literal["note"] = "note"
    topic: str
    data: dict[str, JsonValue]


class Tried(Event):
    """A watched run, taken up from the journal. A later event for the same run replaces this one."""

    type: Literal["tried"] = "tried"
    run: Attempt
    returns: str | None = Field(None, description="The digest of its stored series.")


class Sealed(Event):
    type: Literal["sealed"] = "sealed"
    seal: Seal


class Retired(Event):
    """Withdraws the event `target`, or with `boundary` all evidence and claims up to and including it."""

    type: Literal["retired"] = "retired"
    target: int
    boundary: bool = False
    reason: str


class Held(Event):
    """What other audits held against the entry `target` when this one was exported."""

    type: Literal["held"] = "held"
    target: int
    has_failed: bool
    reason: Prose


class Slippage(Model):
    """What live fills cost, one way, in basis points of the value traded."""

    fills: int
    slippage_bps: float
    fees_bps: float | None


class Claimed(Event):
    """A quantitative claim (`relation` is "states"), or a later observation of one."""

    type: Literal["claim"] = "claim"
    claim_id: str
    relation: Relation
    text: str
    metric: str
    metric_schema: str
    value: float | None = None
    tolerance: float
    evidence_ids: list[str] = Field(default_factory=list)
    run: str | None = None
    branch: str | None = None
    script: FileRef | None = None
    citation: str | None = None
    live: Slippage | None = None
    files: list[FileRef] = Field(default_factory=list)

    @property
    def experiment(self) -> str | None:
        """What tells this experiment from others; None for a mere citation or remark."""
        if not (self.run or (self.value is not None and (self.script or self.branch or not self.citation))):
            return None
        return repr((self.run or sorted(self.evidence_ids), self.branch, self.script and self.script.sha256))


class VerdictIssued(Event):
    type: Literal["verdict"] = "verdict"
    verdict: str
    trials: int | None
    complete: bool


AnyEvent = (
    Opened
    | ScopeStated
    | ThresholdsSet
    | Counted
    | Entry
    | Noted
    | Retired
    | Claimed
    | VerdictIssued
    | Tried
    | Sealed
    | Held
)
EVENT: TypeAdapter[AnyEvent] = TypeAdapter(Annotated[AnyEvent, Field(discriminator="type")])

"""What a tool hands to an audit. These models are stored: add fields with defaults, never remove or rename one."""

import hashlib
import json
from typing import Literal

from pydantic import Field, JsonValue

from holdwater.shared.schemas.base import CheckName, Model, Status
from holdwater.shared.schemas.findings import Finding
from holdwater.shared.schemas.prose import Label, Prose
from holdwater.shared.schemas.repairs import Fix, Repair

# A `subject` file is the strategy's own (code, returns, trades): sharing one passes the trial count on.
# A `context` file is data that many strategies use (prices, a benchmark).
FileRole = Literal["subject", "context"]

# The first four state a count. The rest are floors, which alone leave the count unknown. `search` is always 1.
Provenance = Literal[
    "declared", "grid", "log", "watched", "observed", "seen", "series", "experiments", "inherited", "search"
]


class FileRef(Model):
    path: str
    sha256: str
    size: int
    role: FileRole = "subject"
    grows: bool = False


class TrialCount(Model):
    """A lower bound on the number of variants tried, and where it comes from."""

    count: int = Field(ge=1)
    provenance: Provenance
    detail: Label = ""
    search: Literal["fixed", "adaptive", "climbed"] | None = Field(None, description="climbed: seen to be adaptive.")
    unwatched: int | None = Field(None, description="Tries besides those that holdwater watches, which add to them.")


class Band(Model):
    """The judgement while the trials charged are at most `up_to` (None: any number)."""

    up_to: int | None
    verdict: str
    status: Status
    reason: Prose
    owed_to: list[str] | None = Field(None, description="The keys of `bar` that it could turn on. None: any.")


class Replay(Model):
    """`tries` were replayed on noise, and the selected one needs a t of `bar`."""

    tries: int
    bar: float


class Strength(Model):
    """The t that is held to the bar of an adaptive search, and the tool's verdict if it falls short."""

    t: float
    verdict: str


class Discount(Model):
    """`variants` measured variants behaved like `effective` independent ones."""

    variants: int
    effective: float
    replay: Replay | None = None


class Holdout(Model):
    """Unseen months, kept so that a later trial count or observed Sharpe re-judges them."""

    months: float
    target_sharpe: float
    t_threshold: float
    charged: bool = Field(True, description="False since a pick: those months were not searched over.")
    first_clean: str | None = Field(None, description="First unseen month, YYYY-MM.")


class Span(Model):
    """First and last date, as YYYY-MM or YYYY-MM-DD."""

    start: str
    end: str


class CodeFacts(Model):
    """What the analyser saw. `file` in each finding is absolute, or the label of inline source."""

    findings: list[Finding] = Field(default_factory=list, description="High and medium findings.")
    ignored: list[Finding] = Field(default_factory=list, description="Ignored inline; `message` is the reason given.")
    questions: list[Finding] = Field(default_factory=list, description="The best of those that the code left open.")
    fixes: dict[str, Fix] = Field(default_factory=dict, description="By the place of the finding.")
    complete: bool = Field(description="Something was analysed, and nothing skipped.")
    checked: list[str] = Field(description="SHA-256 of each source that was analysed.")
    calls_llm: str | None = Field(None, description="Where the code calls a language model.")


class Observed(Model):
    """What a run showed of the profit. Its series are kept beside the entry."""

    name: str | None = Field(None, description="Of the series that the script reports.")
    is_by_trade: bool = False
    is_accounted_for: bool = Field(False, description="It earns nothing on fair markets, or was recomputed.")
    pays_costs: bool | None = None
    netted_bps: float | None = Field(None, description="Charged only on the change in the sum of the weights.")
    has_only_survivors: bool = False
    turnover_is_exact: bool = False
    t_against_chance: float | None = Field(None, description="Against the same weights, picked and timed at random.")
    t_without_faults: float | None = Field(None, description="Where some profit sits on faults of the price file.")


class ProbeFacts(Model):
    """What the probe ran. Paths are absolute."""

    findings: list[Finding] = Field(default_factory=list, description="Proven leaks.")
    ran: list[str] = Field(description="Project source files that ran; each is also among the files tracked.")
    whole_script: bool = Field(True, description="False for one function or strategy class, which computes no profit.")
    refuted: list[Finding] = Field(default_factory=list, description="Static findings that a test was aimed at.")
    repair: Repair | None = Field(None, description="Of the first proven leak.")
    failed_fixes: list[Fix] = Field(default_factory=list, description="Run, and the script broke or still leaked.")
    observed: Observed | None = None
    is_on_generated_data: bool = False
    sealed_from: str | None = Field(None, description="The first date that was hidden from the probe.")
    made_elsewhere: list[str] = Field(default_factory=list, description="Columns that no run computed.")
    exercised: dict[str, list[int]] = Field(default_factory=dict, description="Held by stores of 0.1.0; not used.")
    detects: list[str] = Field(default_factory=list, description="Held by stores of 0.1.0; not used.")


class Evidence(Model):
    """One judgement for one check. The files that the call read are added by the recorder.

    A later entry replaces an earlier one of its check when it is `about` all that the earlier one was. On the same
    `basis` it replaces neither a failure nor an entry with a higher `bar`, unless it is `cumulative`.
    """

    check: CheckName
    verdict: str
    status: Status
    reason: Prose = Field(description="One sentence, printed in the verdict.")
    basis: str = Field(description="Fingerprint of the data judged, leaving out the settings.")
    about: list[str] = Field(default_factory=list, description="Absolute paths or other labels of what was judged.")
    bar: dict[str, float] = Field(default_factory=dict, description="Settings, signed so that higher is stricter.")
    shown: list[str] = Field(
        default_factory=list, description="Faults of the data that only something beside it shows."
    )
    mended: list[str] = Field(default_factory=list, description="Such faults that this call's settings put right.")
    cumulative: bool = Field(False, description="Already pools all earlier evidence on this basis.")
    crashed: bool = False
    bands: list[Band] = Field(default_factory=list, description="Judgements by a known trial count, ascending.")
    strength: Strength | None = Field(None, description="The bands are for a fixed list. Any other search needs this.")
    discount: Discount | None = None
    holdout: Holdout | None = None
    span: Span | None = None
    sharpe: float | None = Field(None, description="Observed annual Sharpe ratio.")
    costs_bps: float | None = Field(None, description="One-way cost assumed.")
    code: CodeFacts | None = None
    probe: ProbeFacts | None = None
    data: dict[str, JsonValue] = Field(default_factory=dict, description="The tool's own, for its later calls.")


def fingerprint(*parts: object) -> str:
    """A stable digest of bytes and JSON-like values, for `Evidence.basis`."""
    sha = hashlib.sha256()
    for part in parts:
        raw = part if isinstance(part, bytes) else json.dumps(part, sort_keys=True, default=str).encode()
        sha.update(len(raw).to_bytes(8, "big") + raw)
    return sha.hexdigest()[:32]

"""What the sources tools share in their results."""

from typing import Literal

from pydantic import Field

from holdwater.servers.sources.constructs import construct_field
from holdwater.servers.sources.vendors.adapter import SourceStatus
from holdwater.shared.i18n import joined, named, say, sentences
from holdwater.shared.schemas.base import Figure, Model, Status
from holdwater.shared.schemas.prose import Prose
from holdwater.shared.text import one_line

Confidence = Literal["low", "medium", "high"]
Soundness = Literal["contradicted", "thin", "sound"]
STATUS_OF: dict[Soundness, Status] = {"contradicted": "failed", "thin": "inconclusive", "sound": "passed"}

CauseCode = Literal[
    "contradiction", "no_usable_holdout", "too_few_answers", "mixed_subjects",
    "wide_spread", "unanswered_construct", "two_answers", "enough_answers",
    "baseline_only", "too_few_dimensions", "flag_on_low_score", "some_dimensions", "enough_dimensions",
]  # fmt: skip
RemedyCode = Literal[
    "resolve_contradiction", "explain_spread", "extend_holdout", "add_sources", "name_subject",
    "answer_construct", "repair_source", "tag_sources", "read_by_construct",
]  # fmt: skip
Figures = dict[str, int | str | list[str]]


class Cause(Model):
    """Why confidence is what it is. `code` and `figures` say all that `text` says."""

    code: CauseCode
    figures: Figures = Field(default_factory=dict)
    text: Prose


class Remedy(Model):
    """What would improve the evidence. `code` and `figures` say all that `text` says."""

    code: RemedyCode
    figures: Figures = Field(default_factory=dict)
    text: Prose


class Observation(Model):
    source_id: str
    vendor: str | None
    venue: str | None = None
    construct: str | None = construct_field()  # type: ignore[assignment]
    status: SourceStatus
    score: int | None = Field(description="0 (safe) to 100. Only an ok observation has one.")
    value: Figure = Field(None, description="The figure behind the score: dollars, holders, percent or annual percent.")
    is_floor: bool = Field(False, description="The source sees only part of the signs, so the risk may be higher.")
    as_of: str | None = Field(None, description="A funding rate's date, where the reply gives one.")
    note: Prose

    @property
    def label(self) -> str:
        return self.source_id if self.venue in (None, self.source_id) else f"{self.source_id}:{self.venue}"


class ConstructScore(Model):
    construct: str | None = construct_field(description="Null for the group of untagged sources.")  # type: ignore[assignment]
    score: int | None
    verdict: Literal["low", "moderate", "high", "extreme", "unknown"]
    at_least: int | None = Field(None, description="For an unknown score, the most that a partial source shows.")
    spread: int | None
    n_ok: int
    sources: list[str] = Field(description="Those that answered.")
    no_answer: list[str]


class Contradiction(Model):
    kind: Literal["range", "polarity", "hard_flag", "construct_mismatch"]
    severity: Literal["high", "medium", "info"]
    construct: str | None = construct_field(None)  # type: ignore[assignment]
    sources: list[str] = Field(default_factory=list, description="The lower-scoring source, then the higher.")
    scores: list[int] = Field(default_factory=list)
    detail: Prose


class Step(Model):
    step: Literal["read", "identity", "weights", "group", "contradictions", "composite", "confidence"]
    detail: Prose


def reason_of(subject: str, confidence: Confidence, cause: Cause, over_limit: list[str]) -> str:
    """What an audit keeps."""
    over = (
        say(
            "The risk is over the limit on {over_limit}.",
            over_limit=one_line(joined(", ", map(named, over_limit)), 200),
        )
        if over_limit
        else ""
    )
    return sentences(
        over,
        say("Confidence on {subject} is {confidence}.", subject=one_line(subject, 60), confidence=named(confidence)),
        cause.text,
    )


def soundness(confidence: Confidence, contradicted: bool = False) -> Soundness:
    return "contradicted" if contradicted else "sound" if confidence == "high" else "thin"

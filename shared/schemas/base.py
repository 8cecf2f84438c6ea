"""Base classes for every tool's arguments and result."""

import datetime
import json
import math
import os
import types
from collections.abc import Iterator
from typing import Annotated, Any, ClassVar, Literal, Union, get_args, get_origin

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationInfo, WithJsonSchema, field_validator

from holdwater.shared.i18n import Lang, say
from holdwater.shared.schemas.prose import Prose

DISCLAIMER = say(
    "This is an automated review of a hypothetical backtest, not investment advice. "
    "It can miss faults, and it can flag correct code."
)

Status = Literal["failed", "inconclusive", "passed"]
CheckStatus = Literal["missing", "stale", "failed", "inconclusive", "passed", "not_applicable"]
State = Literal["scoping", "gathering", "ready", "concluded"]
CombinedVerdict = Literal["red_flags", "incomplete", "inconclusive", "no_red_flags"]
CheckName = Literal[
    "trials", "returns", "code", "probe", "window", "perturbations", "tool_log", "sources",
    "trades", "sweep", "trace", "signal", "gate", "forecasts", "holdout", "live",
]  # fmt: skip


def _finite_or_none(value: Any) -> Any:
    return None if isinstance(value, float) and not math.isfinite(value) else value


# A figure that may be undefined. JSON has no NaN or infinity, so they become null.
Figure = Annotated[float | None, BeforeValidator(_finite_or_none)]

# A path or the content itself. Clients are told "string"; lists, dicts and Python's tables are accepted too.
Data = Annotated[Any, WithJsonSchema({"type": "string"})]


class Model(BaseModel):
    """Refuses unknown fields, NaN and infinity. Validators are built on first use, to keep start-up short."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, defer_build=True)


def _members(annotation: Any) -> Iterator[Any]:
    origin = get_origin(annotation)
    if origin is Annotated:
        yield from _members(get_args(annotation)[0])
    elif origin in (Union, types.UnionType):
        for member in get_args(annotation):
            yield from _members(member)
    elif origin is Literal:
        yield from map(type, get_args(annotation))
    else:
        yield origin or annotation


class Args(Model):
    """A tool's arguments, or an object nested in them."""

    @field_validator("*", mode="before")
    @classmethod
    def _as_clients_send_it(cls, value: Any, info: ValidationInfo) -> Any:
        accepted = set(_members(cls.model_fields[info.field_name or ""].annotation))
        if Any in accepted:
            return value
        if isinstance(value, bool) and bool not in accepted and accepted & {int, float}:
            raise ValueError("must be a number, not true or false")
        if str in accepted:
            if isinstance(value, os.PathLike):
                return os.fspath(value)
            return value.isoformat() if isinstance(value, datetime.date) else value
        if isinstance(value, str) and value.lstrip().startswith(("[", "{")):
            try:
                return json.loads(value)  # Some clients send arrays and objects as JSON text.
            except (ValueError, RecursionError) as error:
                raise ValueError(f"is not valid JSON ({error})") from None
        return value


class EvidenceArgs(Args):
    audit_id: str | None = Field(None, description="Record here.")


Page = Annotated[int, Field(ge=1, description="If paged.")]


class AuditNote(Model):
    """Where a result was recorded, and where that leaves the audit."""

    audit_id: str
    evidence_id: str | None
    state: State
    verdict: CombinedVerdict
    trials: int | None
    check_status: CheckStatus | None = Field(description="The check's status given all the audit's evidence.")


class Paging(Model):
    page: int
    pages: int
    totals: dict[str, int] = Field(description="Full length of each list or text that was cut.")
    more: Prose


class Result(Model):
    """What every tool returns. Strings are plain text: the renderer escapes them."""

    # Lists that an MCP reply pages through, worst first. Any other list is cut only if it must be.
    paged: ClassVar[tuple[str, ...]] = ()
    # Fields that nobody acts on. The text of a reply only names them; JSON and the report have them.
    details: ClassVar[tuple[str, ...]] = ()

    summary: Prose
    next_steps: list[Prose] = Field(default_factory=list)
    caveats: list[Prose] = Field(default_factory=list)
    paging: Paging | None = None
    disclaimer: Prose = DISCLAIMER
    _lang: Lang = "en"

    def markdown_for(self, field: str) -> list[str] | None:
        """Markdown lines for one field, where the general layout reads badly. They must escape users' text."""
        return None


class EvidenceResult(Result):
    """The result of a check. Subclasses narrow `verdict` to their own words."""

    verdict: str
    status: Status
    audit: AuditNote | None = None

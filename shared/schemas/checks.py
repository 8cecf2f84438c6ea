"""A check as an audit reports it."""

from pydantic import Field

from holdwater.shared.schemas.base import CheckName, CheckStatus, Model


class Check(Model):
    name: CheckName
    status: CheckStatus
    reason: str
    required: bool
    verdict: str | None = Field(None, description="The axis's own verdict, under the trial count in force.")
    evidence_id: str | None = Field(None, description="The entry that decides the status.")
    next_step: str | None = None

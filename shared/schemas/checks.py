"""A check as an audit reports it."""

from pydantic import Field

from holdwater.shared.schemas.base import CheckName, CheckStatus, Model
from holdwater.shared.schemas.prose import Prose


class Check(Model):
    name: CheckName
    status: CheckStatus
    reason: Prose
    required: bool
    verdict: str | None = Field(None, description="The axis's own verdict, under the trial count in force.")
    evidence_id: str | None = Field(None, description="The entry that decides the status.")
    next_step: Prose | None = None

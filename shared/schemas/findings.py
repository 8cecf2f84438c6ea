"""A leak finding, as the analyser and the probe both report it."""

from typing import Literal

from pydantic import Field

from holdwater.shared.schemas.base import Model
from holdwater.shared.schemas.prose import Prose

Severity = Literal["high", "medium", "possible", "info"]
SEVERITY_ORDER: tuple[Severity, ...] = ("high", "medium", "possible", "info")


class Finding(Model):
    """Each detector subclasses this with its own detail: a chain and a fix, or a proof."""

    rule: str
    severity: Severity
    file: str
    line: int
    end_line: int
    cell: int | None = Field(None, description="0-based notebook cell; lines then count within it.")
    message: Prose

    @property
    def place(self) -> str:
        return f"{self.file}{'' if self.cell is None else f' cell {self.cell}'}:{self.line}"

"""The headline as the verdict holds it."""

from pathlib import PurePath

from pydantic import Field

from holdwater.shared.schemas.base import CheckName, Model
from holdwater.shared.schemas.prose import Prose
from holdwater.shared.schemas.repairs import Fix, Repair
from holdwater.shared.text import one_line


class Blank(Model):
    word: str
    meaning: Prose


class Headline(Model):
    check: CheckName | None = Field(description="The one that decides the verdict. Null for a pass.")
    title: Prose
    place: str | None = Field(None, description="file:line, from the project's folder.")
    cause: Prose
    repair: Prose
    fix: Repair | Fix | None = Field(None, description="The repair as an edit.")
    command: str = Field(description="Continues this audit from any folder, once the repair is made.")
    blanks: list[Blank] = Field(default_factory=list, description="Words of the command that only the user knows.")
    runs_code: bool = False
    figures_are_void: bool = Field(False, description="The returns came from a proven leak.")

    @property
    def fix_place(self) -> str | None:
        """The edit may be above the line at which the leak shows, or in another file."""
        return place_of(self.fix) if self.fix else None


def place_of(fix: Fix) -> str:
    return one_line(f"{PurePath(fix.file).name}{'' if fix.cell is None else f' cell {fix.cell}'}:{fix.line}", 120)

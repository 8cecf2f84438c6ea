"""An edit that mends a leak. These models are stored: add fields with defaults, never remove or rename one."""

from textwrap import dedent

from pydantic import Field

from holdwater.shared.schemas.base import Figure, Model
from holdwater.shared.schemas.prose import Prose
from holdwater.shared.text import code_span, escape_markdown


class Fix(Model):
    """Replace these whole lines. It was applied in memory: it parses, clears the finding and adds none."""

    file: str
    line: int
    end_line: int
    cell: int | None = None
    original: str
    replacement: str
    rationale: Prose
    is_safe: bool = Field(True, description="False: it removes the leak, but guesses at what was meant.")

    @property
    def change(self) -> tuple[str, str]:
        """The lines before and after, without their indentation."""
        return dedent(self.original).strip(), dedent(self.replacement).strip()

    def markdown(self) -> list[str]:
        span = f"line {self.line}" if self.line == self.end_line else f"lines {self.line} to {self.end_line}"
        name = "Fix" if self.is_safe else "Possible fix"
        return [f"- {name}, for {span}: {escape_markdown(self.rationale)}", *self._code()]

    def _code(self) -> list[str]:
        return [f"  - {code_span(line)}" for line in self.change[1].splitlines()]

    def is_same_edit(self, other: "Fix") -> bool:
        return all(getattr(self, name) == getattr(other, name) for name in ("file", "cell", "line", "replacement"))


class Repair(Fix):
    """A fix that was run in a private copy: the script finished, and the proven leak did not show again."""

    leak_is_gone: bool = Field(description="False: this line is mended, but there is a further leak.")
    further_leak: str | None = Field(None, description="Its place, as file:line.")
    sharpe_as_written: Figure = Field(None, description="Annual.")
    sharpe_repaired: Figure = Field(None, description="Of the same series. Null while a leak remains.")
    is_after_costs: bool | None = Field(None, description="Of both figures. Null: not known.")

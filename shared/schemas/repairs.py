"""An edit that mends a leak. These models are stored: add fields with defaults, never remove or rename one."""

import re
from pathlib import PurePath
from textwrap import dedent

from pydantic import Field

from holdwater.shared.i18n import say, sentences
from holdwater.shared.schemas.base import Figure, Model
from holdwater.shared.schemas.prose import Prose
from holdwater.shared.text import escape_markdown, one_line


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

    @property
    def span(self) -> str:
        lines = str(self.line) if self.line == self.end_line else f"{self.line}-{self.end_line}"
        return f"{PurePath(self.file).name}{'' if self.cell is None else f' cell {self.cell}'}:{lines}"

    def is_same_edit(self, other: "Fix") -> bool:
        return all(getattr(self, name) == getattr(other, name) for name in ("file", "cell", "line", "replacement"))

    def markdown(self) -> list[str]:
        """A list item, with the new lines as code that they cannot break out of."""
        code = [line[: len(line) - len(line.lstrip(" \t"))] + one_line(line) for line in self.replacement.split("\n")]
        fence = "`" * max([3, *(len(each) + 1 for each in re.findall("`+", self.replacement))])
        head = f"- {'Fix' if self.is_safe else 'Possible fix'} for {escape_markdown(self.span)}. "
        return [head + escape_markdown(self._remarks()), *(f"  {line}" for line in (fence, *code, fence))]

    def _remarks(self) -> str:
        return self.rationale


class Repair(Fix):
    """A fix that was run in a private copy: the script finished, and the proven leak did not show again."""

    leak_is_gone: bool = Field(description="False: this line is mended, but there is a further leak.")
    further_leak: str | None = Field(None, description="Its place, as file:line.")
    sharpe_as_written: Figure = Field(None, description="Annual.")
    sharpe_repaired: Figure = Field(None, description="Of the same series. Null while a leak remains.")
    is_after_costs: bool | None = Field(None, description="Of both figures. Null: not known.")

    def step(self) -> str:
        return say("Make the edit at {place}, which was checked by running it, then audit again.", place=self.span)

    def outcome(self) -> str:
        if not self.leak_is_gone:
            return say("Run with it, the script shows a further leak at {place}.", place=self.further_leak)
        if self.sharpe_as_written is None or self.sharpe_repaired is None:
            return say("Run with it, the script shows no leak.")
        figures = say(
            "Run with it, the script shows no leak, and its Sharpe ratio goes from {written:.2f} to {repaired:.2f}.",
            written=self.sharpe_as_written,
            repaired=self.sharpe_repaired,
        )
        return sentences(figures, say("Both are before costs.") if self.is_after_costs is False else None)

    def _remarks(self) -> str:
        return sentences(self.rationale, self.outcome())

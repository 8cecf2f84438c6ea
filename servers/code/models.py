"""The arguments and results of the static check."""

from typing import ClassVar, Literal

from pydantic import Field

from holdwater.shared.i18n import say
from holdwater.shared.schemas.base import Args, EvidenceArgs, EvidenceResult, Model, Page, Result
from holdwater.shared.schemas.findings import Finding
from holdwater.shared.schemas.prose import Prose
from holdwater.shared.schemas.repairs import Fix
from holdwater.shared.text import code_span, escape_markdown, with_code

Verdict = Literal["leaks_found", "suspect", "not_checked", "no_findings"]
WEAK = say(
    "A clean static check is weak evidence, and a score of 100 proves nothing: leaks in the data itself are not seen."
)


class CheckPathArgs(EvidenceArgs):
    path: str = Field(description="A .py file, notebook or folder.")
    include_glob: str | None = Field(None, description="In a folder, only paths that match.")
    max_files: int = Field(20_000, ge=1, le=200_000)
    page: Page = 1


class CheckCodeArgs(EvidenceArgs):
    source: str = Field(description="Python source.")
    filename: str = Field("source.py", min_length=1, max_length=200)
    page: Page = 1


class ExplainArgs(Args):
    check_id: str = Field("", description="Such as LA01.")


class CodeLine(Model):
    file: str
    line: int
    cell: int | None = None
    code: str


class CodeFinding(Finding):
    chain: list[CodeLine] = Field(description="The lines from the source of the leak to its sink.")
    fix: Fix | None = None


class IgnoredFinding(Finding):
    reason: str


class CodeQuestion(Model):
    """Something that the code cannot settle. It changes no status."""

    rule: str
    file: str
    line: int
    end_line: int
    cell: int | None = None
    question: Prose = Field(description="What to establish.")
    look_at: Prose = Field(description="Where the answer is likely to be.")
    is_routine: bool = Field(description="Nothing here looks wrong, but leaks are often made at such places.")

    @property
    def place(self) -> str:
        return f"{self.file}{'' if self.cell is None else f' cell {self.cell}'}:{self.line}"


class Gap(Model):
    """Something that was not checked."""

    file: str
    line: int | None = None
    cell: int | None = None
    reason: Prose


class CheckResult(EvidenceResult):
    paged: ClassVar[tuple[str, ...]] = ("findings", "skipped", "not_followed", "ignored", "questions")
    details: ClassVar[tuple[str, ...]] = ("score",)

    verdict: Verdict
    score: int | None = Field(description="100, less 25, 10 or 3 for each high, medium or possible finding.")
    files_checked: int
    n_high: int
    n_medium: int
    n_possible: int
    n_skipped: int
    n_not_followed: int
    n_questions: int
    variants: int | None = Field(description="Size of the largest parameter sweep seen: a floor on the trial count.")
    calls_llm: str | None = Field(description="Where the code uses a language model's API.")
    findings: list[CodeFinding]
    skipped: list[Gap] = Field(description="Files that were not read, not parsed or crashed on.")
    not_followed: list[Gap] = Field(description="Places where a decision passes through code that was not understood.")
    ignored: list[IgnoredFinding]
    questions: list[CodeQuestion] = Field(description="What the code cannot settle, best first. Answer each.")

    def markdown_for(self, field: str) -> list[str] | None:
        if field == "files_checked" or (field.startswith("n_") and not self.paging):
            return []  # The summary and the lists have them.
        if field == "questions":
            return [
                f"- **{each.rule}**{' (routine)' if each.is_routine else ''} {code_span(each.place)}: "
                + escape_markdown(f"{each.question} Look at {each.look_at}.")
                for each in self.questions
            ]
        return [line for finding in self.findings for line in _finding_lines(finding)] if field == "findings" else None


def _finding_lines(finding: CodeFinding) -> list[str]:
    lines = [f"- **{finding.rule}** ({finding.severity}) {code_span(finding.place)}: {with_code(finding.message)}"]
    for step in finding.chain:
        where = "" if step.file == finding.file else escape_markdown(step.file.rpartition("/")[2]) + " "
        where += "" if step.cell is None else f"cell {step.cell} "
        lines.append(f"  - {where}line {step.line}: {code_span(step.code)}")
    if fix := finding.fix:
        lines += [f"  {line}" for line in fix.markdown()]
    return lines


class ListedRule(Model):
    check_id: str
    title: str


class ExplainResult(Result):
    check_id: str | None = None
    title: str | None = None
    explanation: str | None = None
    repair: str | None = None
    references: list[str] = Field(default_factory=list)
    rules: list[ListedRule] = Field(default_factory=list, description="All of them, if no id was given.")

    def markdown_for(self, field: str) -> list[str] | None:
        if field in ("check_id", "title"):
            return []
        if field in ("explanation", "repair"):
            return [escape_markdown(getattr(self, field))]
        return (
            [f"- {each.check_id}: {escape_markdown(each.title)}" for each in self.rules] if field == "rules" else None
        )

"""How a tool is declared, and what it may see of the call."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Generic, Literal, TypeVar

from pydantic import JsonValue

from holdwater.shared.schemas.base import Args, CheckName, Result
from holdwater.shared.schemas.evidence import Evidence, TrialCount
from holdwater.shared.schemas.trials import SearchStyle, TrialsInForce, stated_counts

if TYPE_CHECKING:
    from holdwater.shared.series import Series
    from holdwater.shared.session.audit import Audit

A = TypeVar("A", bound=Args)
R = TypeVar("R", bound=Result)


@dataclass
class Call:
    """One call of a tool. What is gathered here is recorded with its evidence, and only if the call succeeds."""

    audit: Audit | None = None
    answer: dict[str, Any] | None = None
    counts: list[TrialCount] = field(default_factory=list)
    # From earlier steps of the same call, not yet in the audit.
    pending: list[Outcome[Any]] = field(default_factory=list)
    notes: list[tuple[str, dict[str, JsonValue]]] = field(default_factory=list)

    def trials(
        self,
        trials: int | None = None,
        trial_grid: str | None = None,
        series: Series | None = None,
        search: SearchStyle = None,
    ) -> TrialsInForce:
        """Declare the caller's count, and get the one in force. `series` is a return series about to be audited."""
        self.counts += [count for count in stated_counts(trials, trial_grid, search) if count not in self.counts]
        return self.audit.trials_with(self.counts, series) if self.audit else TrialsInForce.of(self.counts)

    def saw_trials(self, count: int, detail: str, *, climbed: bool = False) -> None:
        """A sweep was seen in code, a run or a trace. It is a floor on the count. A climb overrides a stated list."""
        if count > 1:
            search: Literal["climbed"] | None = "climbed" if climbed else None
            self.counts.append(TrialCount(count=count, provenance="seen", detail=detail, search=search))

    def note(self, topic: str, data: dict[str, JsonValue]) -> None:
        """Keep something that is no judgement, such as a sealed plan. `Audit.notes(topic)` reads it back."""
        self.notes.append((topic, data))


@dataclass(frozen=True)
class Outcome(Generic[R]):
    """A tool's result, with what an audit should keep of it.

    In `series`, "returns" is the series audited (for the returns and trades checks). The probe gives every series
    that could be the script's strategy returns, under any names.
    """

    result: R
    evidence: Evidence | None = None
    series: dict[str, Series] = field(default_factory=dict)


@dataclass(frozen=True)
class Question:
    """A flat form for the person. Their answer, if they give one, arrives as `Call.answer`."""

    message: str
    schema: dict[str, Any]


@dataclass(frozen=True)
class Sequel:
    """A call of any server's tool that a recorded result makes due. It is made at once, in the same audit."""

    tool: str
    arguments: dict[str, Any]


@dataclass(frozen=True, kw_only=True)
class Tool(Generic[A, R]):
    """A tool: the same object serves MCP and the CLI, and is the Python function."""

    name: str
    title: str
    description: str
    args: type[A]
    result: type[R]
    run: Callable[[A, Call], Outcome[R]]
    check: CheckName | None = None
    positional: tuple[str, ...] = ()
    read_only: bool = False
    runs_code: bool = False
    # The argument without which it runs none.
    runs_code_for: str | None = None
    records_itself: bool = False
    # What to say when it is called with no audit, if "stored nowhere" is not the whole truth.
    without_an_audit: str | None = None
    question: Callable[[A], Question | None] | None = None
    sequel: Callable[[A, Audit], Sequel | None] | None = None

    def __call__(self, *values: Any, **arguments: Any) -> R:
        from holdwater.shared.i18n.results import plain
        from holdwater.shared.toolkit.runner import run_tool

        if len(values) > len(self.positional) or set(self.positional[: len(values)]) & set(arguments):
            raise TypeError(f"{self.name}() takes by position only {list(self.positional)}, each at most once")
        return plain(run_tool(self, dict(zip(self.positional, values, strict=False)) | arguments))

    def __post_init__(self) -> None:
        # Let help() and notebooks show a function.
        parameters: list[inspect.Parameter] = []
        default: object = inspect.Parameter.empty
        for name in dict.fromkeys([*self.positional, *self.args.model_fields]):
            info, by_position = self.args.model_fields[name], name in self.positional
            if not info.is_required():
                default = info.get_default(call_default_factory=True)
            elif not by_position:
                default = inspect.Parameter.empty
            elif default is not inspect.Parameter.empty:
                default = ...  # Required, but Python allows no bare parameter after one with a default.
            kind = inspect.Parameter.POSITIONAL_OR_KEYWORD if by_position else inspect.Parameter.KEYWORD_ONLY
            parameters.append(inspect.Parameter(name, kind, default=default))
        signature = inspect.Signature(parameters, return_annotation=self.result)
        self.__dict__.update(__doc__=self.description, __name__=self.name, __signature__=signature)

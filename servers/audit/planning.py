"""Which tools one call of `audit_backtest` runs, and with what."""

import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pydantic import Field

from holdwater.servers.audit import from_the_run
from holdwater.servers.time.returns.arguments import ReturnsSettings
from holdwater.shared.errors import InputError
from holdwater.shared.files import confine, locate
from holdwater.shared.schemas.base import Data, EvidenceArgs
from holdwater.shared.session.events import Kind, ModelRole
from holdwater.shared.toolkit.arguments import validate
from holdwater.shared.toolkit.listing import tool_named
from holdwater.shared.toolkit.runner import require_leave_to_run_code
from holdwater.shared.toolkit.tool import Tool

# What is passed on to the probe.
LAUNCH = ("script", "cwd", "python", "args", "timeout_seconds")
Step = tuple[Tool[Any, Any], Any]


class _Evidence(EvidenceArgs):
    code_path: str | None = Field(None, description="Script, notebook or folder.")
    returns: Data = Field(None, description="Path or content of returns or an equity curve.")
    trades: Data = Field(None, description="Trade log.")
    prices: Data = Field(None, description="Daily prices, for trades.")
    initial_capital: float | None = Field(None, gt=0)
    run_code: bool = Field(False, description="Also probe. That supplies returns, benchmark, turnover.")
    again: bool = Field(False, description="Redo audit_id's checks as before.")
    script: str | None = Field(None, description="What to run, if code_path is a folder.")
    cwd: str | None = None
    python: str | None = None
    args: list[str] = Field(default_factory=list)
    timeout_seconds: float | None = None
    subject: str | None = None
    project_dir: str | None = None
    kind: Kind | None = None
    model_role: ModelRole | None = None
    uses_risk_sources: bool | None = None
    uses_tools: bool | None = None


class BacktestArgs(ReturnsSettings, _Evidence):
    audit_id: str | None = Field(None, description="Default: the audit of this subject and folder.")

    @property
    def given(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.model_fields_set - {"audit_id"}}


@dataclass
class Plan:
    """`steps` go cheapest first, so a probe is last. `after_the_run` is a returns audit for that probe to complete."""

    steps: list[Step] = field(default_factory=list)
    after_the_run: dict[str, Any] | None = None
    # The audit's returns are those of older code, and the run's take their place.
    replaces_returns: bool = False

    def audit_returns(self, given: dict[str, Any], *, will_run: bool) -> None:
        """The returns wait for the probe if it may supply them, their benchmark or their costs."""
        lacks = given.get("returns") is None or given.get("benchmark") is None or not from_the_run.states_costs(given)
        if will_run and lacks:
            self.after_the_run = given
        elif given.get("returns") is not None:
            self.steps.append(step("audit_returns", given))


def plan(args: BacktestArgs) -> Plan:
    if args.code_path is None and args.returns is None and args.trades is None:
        repair = "Give code_path, returns or trades; or again=true with audit_id."
        raise InputError("code_path", "there is nothing to audit", repair)
    given, found = args.given, Plan()
    if args.code_path is not None:
        found.steps.append(step("check_path", {"path": str(locate(args.code_path, "code_path", "either"))}))
    if args.returns is not None or args.trades is None:
        found.audit_returns(given, will_run=args.run_code)
    if args.trades is not None:
        # A benchmark may be a column of the returns file, which the trade log does not have.
        if args.returns is not None and isinstance(args.benchmark, str) and is_column_name(args.benchmark):
            given = given | {"benchmark": _column_of(args.returns, args.benchmark)}
        found.steps.append(step("audit_trade_log", given))
    if runs_code(args):
        script = args.script or script_in(args.code_path)
        found.steps.append(
            step("probe_backtest", {name: given[name] for name in LAUNCH if name in given} | {"script": script})
        )
    return found


def runs_code(args: BacktestArgs) -> bool:
    if args.run_code:
        require_leave_to_run_code("run_code")
    elif unused := [name for name in LAUNCH if name in args.given]:
        raise InputError(unused[0], "it is used only when the script is run", "Add run_code=true, or leave it out.")
    return args.run_code


def step(name: str, given: dict[str, Any]) -> Step:
    tool = tool_named(name)
    return tool, validate(tool.args, {key: value for key, value in given.items() if key in tool.args.model_fields})


def script_in(code_path: str | None) -> str:
    if code_path is None:
        raise InputError("run_code", "there is no code to run", "Give code_path.")
    path = locate(code_path, "code_path", "either")
    scripts = [path] if path.is_file() else [each for each in path.iterdir() if each.suffix in (".py", ".ipynb")]
    if len(scripts) != 1:
        scripts = [each for each in scripts if each.stem == "main"]
    if len(scripts) != 1:
        raise InputError("script", "code_path is a folder with no single script to run", "Name the script.")
    return str(scripts[0])


def local_path(data: Any) -> Path | None:
    """The file that a data argument names, if it names one."""
    if not isinstance(data, str | os.PathLike) or "\n" in (text := os.fspath(data)):
        return None
    try:
        candidates = [confine(each, "path") for each in (text, text.partition("#")[0])]
        return next((path for path in candidates if path.exists()), None)
    except (InputError, OSError):
        return None  # The tool that reads it gives the reason.


def is_column_name(text: str) -> bool:
    return "\n" not in text and not text.lstrip().startswith(("[", "{")) and local_path(text) is None


def _column_of(returns: Any, column: str) -> str | None:
    path = local_path(returns)
    return f"{path}#{column}" if path else None

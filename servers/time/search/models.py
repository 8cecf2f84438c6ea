"""The arguments and results of `run_backtest`, `seal_holdout` and `open_holdout`."""

from typing import Literal

from pydantic import Field

from holdwater.servers.time.returns.arguments import CostsBps
from holdwater.servers.time.returns.result import ReturnsResult
from holdwater.shared.schemas.base import EvidenceArgs, EvidenceResult, Figure, Result


class RunArgs(EvidenceArgs):
    script: str = Field(description="A .py, .ipynb or module.")
    cwd: str | None = Field(None, description="Default: the script's folder.")
    python: str | None = Field(None, description="Default: the project's venv.")
    args: list[str] = Field(default_factory=list)
    allow_network: bool = Field(False, description="Download, and record for later runs.")
    returns: str | None = Field(None, description="Variable or column, if not found.")
    timeout_seconds: float = Field(200, gt=0, le=86_400)


class RunResult(EvidenceResult):
    verdict: Literal["above_the_bar", "below_the_bar", "no_returns", "crashed", "no_real_data"]
    sharpe: Figure = Field(None, description="Annual, of the returns as the script computes them.")
    start: str | None = None
    end: str | None = None
    try_number: int | None = Field(None, description="An identical re-run keeps its number.")
    is_new_try: bool = False
    tries: int = Field(0, description="In this search so far.")
    bar: Figure = Field(None, description="The annual Sharpe ratio that the best try now has to reach.")
    bar_t: Figure = Field(None, description="The same bar as a t-statistic.")
    best_try: int | None = None
    best_sharpe: Figure = None
    returns_from: str | None = Field(None, description="Where in the script the returns were found.")
    sealed_from: str | None = Field(None, description="Rows from this date on were hidden.")
    downloads: Literal["recorded", "replayed", "generated"] | None = None
    output: str = Field("", description="The end of what the script printed.")


class SealArgs(EvidenceArgs):
    audit_id: str
    start: str = Field(description="First sealed date, YYYY-MM-DD. `none` lifts the seal.")


class SealResult(Result):
    start: str | None
    end: str | None = Field(None, description="The last date in the data.")
    years: Figure = None
    confirmable_sharpe: Figure = Field(None, description="The annual Sharpe ratio that the rows must show at one look.")
    sharpe_for_80_percent_power: Figure = Field(None, description="A true one this high shows that 4 times in 5.")
    files: list[str] = Field(default_factory=list, description="Those with rows to hide.")


class OpenArgs(EvidenceArgs):
    audit_id: str
    costs_bps: CostsBps = None
    allow_network: bool = False
    turnover: float | None = Field(None, ge=0, le=1e6, description="Per period, if no positions are found.")
    timeout_seconds: float = Field(200, gt=0, le=86_400)


class OpenResult(ReturnsResult):
    """The returns audit of the sealed rows alone. Its trials are the looks charged."""

    sealed_from: str = ""
    try_number: int = 0
    looks: int = Field(0, description="Runs that saw the sealed rows, this one too.")
    looks_charged: int = Field(0, description="Distinct versions among them.")
    search_sharpe: Figure = Field(None, description="Of the same try before the seal.")

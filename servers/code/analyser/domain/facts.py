"""What following a program showed. The layers below record these, and only the rules judge them."""

from __future__ import annotations

import ast
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import NamedTuple

from holdwater.servers.code.analyser.domain.kinds import Decision
from holdwater.servers.code.analyser.domain.linear import Lin
from holdwater.servers.code.analyser.domain.timing import Cause, Read, Reads, Site
from holdwater.servers.code.analyser.domain.values import Data


class Fit(NamedTuple):
    """A model was trained."""

    features: Data
    label: Data
    site: Site


class Forecast(NamedTuple):
    """A model was asked about rows that it was not trained on."""

    fit: Fit
    model: str


class Choice(NamedTuple):
    """The best of several scored variants was taken."""

    cause: Cause
    read: Read
    decisions_before: int
    uncalled: bool


class Audience(Enum):
    """Who receives an output."""

    CALLER = auto()  # of a function that nothing here calls
    INNER = auto()  # an uncalled function, from a helper in the same file
    READER = auto()  # a script's variables, where it computes no profit
    ENGINE = auto()  # which trades on it
    AGENT = auto()  # as an environment's observation


class Output(NamedTuple):
    """A value that is handed on, out of the code that was followed."""

    root: Site  # the function, class or script
    audience: Audience
    name: str  # of the column, key or attribute
    data: Data
    now: Lin | None  # the bar that the function was asked about, if it takes one
    is_alone: bool  # nothing is handed on beside it, as inputs are beside a label
    is_left_behind: bool = False  # written into an argument, by a function that returns something else


class Download(NamedTuple):
    """Prices were fetched from a vendor that lists only living names."""

    site: Site
    chosen: Reads  # what picked the names
    is_universe: bool  # many names, from one list for all dates
    is_raw: bool  # not adjusted for dividends


class CloseFill(NamedTuple):
    """An engine is set to fill orders at the close that they were decided on."""

    site: Site
    setting: str
    is_cheat: bool  # the engine itself calls it one


@dataclass(slots=True)
class Facts:
    decisions: list[Decision] = field(default_factory=list)
    fits: list[Fit] = field(default_factory=list)
    forecasts: list[Forecast] = field(default_factory=list)
    choices: list[Choice] = field(default_factory=list)
    outputs: list[Output] = field(default_factory=list)
    downloads: list[Download] = field(default_factory=list)
    close_fills: list[CloseFill] = field(default_factory=list)
    cleared: set[tuple[Site, Lin]] = field(default_factory=set)  # figures that were also used out of sample
    excused: set[Site] = field(default_factory=set)  # causes seen to serve as a label, an outcome or a chart
    in_order: set[Site] = field(default_factory=set)  # statistics seen to be taken of a past window or of one date
    buckets: set[Site] = field(default_factory=set)  # where rows were cut at their own quantiles
    tallied: set[Site] = field(default_factory=set)  # the buckets by which rows were grouped or counted
    sweeps: dict[Site, int] = field(default_factory=dict)
    comparisons: dict[Site, int] = field(default_factory=dict)  # sweeps, if anything is chosen by them
    unfollowed: dict[Site, str] = field(default_factory=dict)
    handed_out: dict[Site, str] = field(default_factory=dict)  # unknown code that is given positions
    payoffs: list[Decision] = field(default_factory=list)  # a position times a figure of the bars that is no return
    put_off: set[Site] = field(default_factory=set)  # what a full allowance would have followed
    put_off_by_script: set[Site] = field(default_factory=set)
    entries: list[Site] = field(default_factory=list)  # the functions that were followed with no caller
    traded_through: set[Site] = field(default_factory=set)  # functions that a script with a profit or a model calls
    touches: dict[Site, bool] = field(default_factory=dict)  # tests that a level is reached: true if by the high
    files: set[str] = field(default_factory=set)  # all that were followed
    steps: int = 0  # expressions followed
    charges_costs: bool = False
    resting: set[ast.AST] = field(default_factory=set)  # statements whose profit runs from or to a resting order
    loads: int = 0  # files and vendors read

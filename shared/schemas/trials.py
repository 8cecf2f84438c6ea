"""The trial count: how it is given, and what is in force."""

import math
import re
from collections.abc import Sequence
from typing import Annotated, Self

from pydantic import BeforeValidator, Field

from holdwater.shared.errors import InputError
from holdwater.shared.schemas.base import Model
from holdwater.shared.schemas.evidence import Discount, TrialCount
from holdwater.shared.text import quote

MAX_TRIALS = 10**15
STATED = ("declared", "grid", "log")
QUESTION = (
    "How many variants were tried before this one was chosen? Count every parameter set, feature, universe, date "
    "range and prompt, including those that were dropped. If there was a sweep, give its dimensions, such as 5x2x2."
)
ASK_FOR_TRIALS = f'Ask the user: "{QUESTION}" Pass the answer to count_trials. Do not guess.'

Trials = Annotated[int | None, Field(ge=1, le=MAX_TRIALS, description="Variants tried, dropped ones too.")]


def _as_grid(sizes: object) -> object:
    return "x".join(map(str, sizes)) if isinstance(sizes, list | tuple) else sizes


TrialGrid = Annotated[str | None, BeforeValidator(_as_grid), Field(description="Sweep dimensions, e.g. 5x2x2.")]


def parse_grid(grid: str) -> list[int]:
    parts = re.split(r"\s*[xX×*]\s*", grid.strip())
    if not all(re.fullmatch(r"[0-9]{1,15}", part) and int(part) > 0 for part in parts):
        raise InputError("trial_grid", f"{quote(grid)} is not a grid", "Write positive whole numbers, as in 5x2x2.")
    sizes = [int(part) for part in parts]
    if math.prod(sizes) > MAX_TRIALS:
        raise InputError("trial_grid", f"it multiplies to more than {MAX_TRIALS:.0e}", "Give the runs really made.")
    return sizes


def stated_counts(trials: int | None, trial_grid: str | None = None) -> list[TrialCount]:
    counts = []
    if trials is not None:
        counts.append(TrialCount(count=trials, provenance="declared"))
    if trial_grid is not None:
        sizes = parse_grid(trial_grid)
        counts.append(TrialCount(count=math.prod(sizes), provenance="grid", detail="x".join(map(str, sizes))))
    return counts


class TrialsInForce(Model):
    """The largest lower bound on the variants tried."""

    count: int | None = Field(description="Null when nothing is known: unknown is never 1.")
    known: bool = Field(description="False when only floors were seen; results are then a best case.")
    charged: int = Field(description="What tests are charged for: the count less any measured discount.")
    source: TrialCount | None

    @classmethod
    def of(cls, counts: Sequence[TrialCount], discount: Discount | None = None) -> Self:
        known = any(each.provenance in STATED for each in counts)
        top = max(counts, key=lambda each: (each.count, each.provenance in STATED), default=None)
        if top is None or (top.count == 1 and not known):
            return cls(count=None, known=False, charged=1, source=None)
        charged = top.count
        if discount is not None:
            charged = min(charged, max(charged - discount.variants, 0) + max(math.ceil(discount.effective), 1))
        return cls(count=top.count, known=known, charged=charged, source=top)

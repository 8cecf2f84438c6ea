"""The trial count: how it is given, and what is in force."""

import math
import re
from collections.abc import Sequence
from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field

from holdwater.shared.errors import InputError
from holdwater.shared.i18n import say, sentences
from holdwater.shared.schemas.base import Model
from holdwater.shared.schemas.evidence import Discount, TrialCount
from holdwater.shared.stats.combination import LOWEST_T, combination_bar, with_unseen
from holdwater.shared.text import quote

MAX_TRIALS = 10**15
STATED = ("declared", "grid", "log", "watched")
QUESTION = say(
    "How many variants were tried before this one was chosen? Count every parameter set, feature, "
    "universe, date range and prompt, including those that were dropped. "
    "If there was a sweep, give its dimensions, such as 5x2x2. "
    "Were they a fixed list, drawn up beforehand, or adaptive, each building on the results so far?"
)
ASK_FOR_TRIALS = say('Ask the user: "{question}" Pass the answer to count_trials. Do not guess.', question=QUESTION)
SAY_FIXED = say('If every variant was listed before any result was seen, give count_trials search="fixed".')
GIVE_THE_TRIES = say("Give audit_sweep the returns of every try, in the order run, with the same audit and benchmark.")
USE_A_HOLDOUT = say("Freeze the strategy and test it on a holdout: data that the search never saw. See seal_holdout.")

SearchStyle = Annotated[
    Literal["fixed", "adaptive"] | None, Field(description="fixed: listed in advance. Default adaptive.")
]
Trials = Annotated[int | None, Field(ge=1, le=MAX_TRIALS, description="Variants tried, dropped ones too.")]


def _as_grid(sizes: object) -> object:
    return "x".join(map(str, sizes)) if isinstance(sizes, list | tuple) else sizes


TrialGrid = Annotated[str | None, BeforeValidator(_as_grid), Field(description="A sweep, e.g. 5x2x2.")]


def parse_grid(grid: str) -> list[int]:
    parts = re.split(r"\s*[xX×*]\s*", grid.strip())
    if not all(re.fullmatch(r"[0-9]{1,15}", part) and int(part) > 0 for part in parts):
        raise InputError(
            "trial_grid",
            say("{grid} is not a grid", grid=quote(grid)),
            say("Write positive whole numbers, as in 5x2x2."),
        )
    sizes = [int(part) for part in parts]
    if math.prod(sizes) > MAX_TRIALS:
        raise InputError(
            "trial_grid",
            say("it multiplies to more than {max_trials:.0e}", max_trials=MAX_TRIALS),
            say("Give the runs really made."),
        )
    return sizes


def stated_counts(trials: int | None, trial_grid: str | None = None, search: SearchStyle = None) -> list[TrialCount]:
    counts = [TrialCount(count=1, provenance="search", detail=search, search=search)] if search else []
    if trials is not None:
        counts.append(TrialCount(count=trials, provenance="declared"))
    if trial_grid is not None:
        sizes = parse_grid(trial_grid)
        counts.append(TrialCount(count=math.prod(sizes), provenance="grid", detail="x".join(map(str, sizes))))
    return counts


class Search(Model):
    """How the variants were searched, as far as is known, and what that asks of the winner."""

    kind: Literal["fixed", "replayed", "counted"] = Field(
        description="A fixed list; or an adaptive search, priced by every try's returns or by the count alone."
    )
    bar: float | None = Field(None, description="The t that a pass takes, beyond the tests for a fixed list.")
    basis: Literal["stated", "assumed", "observed"] = "stated"

    @classmethod
    def of(cls, counts: Sequence[TrialCount], top: int, discount: Discount | None) -> Self:
        said = {each.search for each in counts}
        # A grid vouches for its own variants alone. A statement is about the whole search.
        is_listed = any(
            each.provenance == "search" or each.count >= top
            for each in counts
            if each.search == "fixed" or each.provenance == "grid"
        )
        if top == 1 or (is_listed and not said & {"adaptive", "climbed"}):
            return cls(kind="fixed")
        search = cls(kind="counted", bar=max(combination_bar(top), LOWEST_T))
        search.basis = "observed" if "climbed" in said else "stated" if "adaptive" in said else "assumed"
        if discount and (replay := discount.replay):
            search.kind, search.bar = "replayed", with_unseen(replay.bar, replay.tries, top)
        return search

    def shortfall(self, t: float) -> str | None:
        """Why a result with this t, which would pass as the best of a fixed list, does not pass."""
        if self.bar is None or t >= self.bar:
            return None
        how = {
            "assumed": say("Nobody said that the variants were a fixed list, so the search counts as adaptive."),
            "stated": say("The search was stated to be adaptive."),
            "observed": say("The tries were seen to build on the best so far, so the search is adaptive."),
        }
        if self.kind == "replayed":
            return sentences(
                how[self.basis],
                say("Replayed on noise, it needs t = {bar:.2f}, and this has {t:.2f}.", bar=self.bar, t=t),
            )
        return sentences(
            how[self.basis], say("On the count alone it needs t = {bar:.2f}, and this has {t:.2f}.", bar=self.bar, t=t)
        )

    def ways_on(self) -> str:
        ways = [SAY_FIXED] * (self.basis == "assumed") + [GIVE_THE_TRIES] * (self.kind == "counted")
        return sentences(*ways, USE_A_HOLDOUT)


class TrialsInForce(Model):
    """The largest lower bound on the variants tried."""

    count: int | None = Field(description="Null when nothing is known: unknown is never 1.")
    known: bool = Field(description="False when only floors were seen; results are then a best case.")
    charged: int = Field(description="What tests are charged for: the count less any measured discount.")
    source: TrialCount | None
    search: Search

    @classmethod
    def of(cls, counts: Sequence[TrialCount], discount: Discount | None = None) -> Self:
        known = any(each.provenance in STATED for each in counts)
        top = max(counts, key=lambda each: (each.count, each.provenance in STATED), default=None)
        if top is None or (top.count == 1 and not known):
            return cls(count=None, known=False, charged=1, source=None, search=Search(kind="fixed"))
        charged = top.count
        if discount is not None:
            charged = min(charged, max(charged - discount.variants, 0) + max(math.ceil(discount.effective), 1))
        search = Search.of(counts, top.count, discount)
        return cls(count=top.count, known=known, charged=charged, source=top, search=search)

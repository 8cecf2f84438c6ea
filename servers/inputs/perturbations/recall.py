"""Questions that give only a name and a date. A model that answers them has read the period."""

import random
from collections.abc import Mapping, Sequence
from datetime import date
from itertools import pairwise
from typing import Any, Literal

import numpy as np

from holdwater.servers.inputs.perturbations.decisions import Reader
from holdwater.servers.inputs.perturbations.models import Recall, RecallScore
from holdwater.shared.errors import InputError
from holdwater.shared.schemas.base import Model
from holdwater.shared.stats.fisher import fisher_exact

ALPHA = 0.05
# Of rises, and as many falls, on each side of the cutoff. With fewer than three, no score is beyond chance.
MOST_EACH_WAY, FEWEST_EACH_WAY = 15, 3
# A month's last price is this close to its end.
LONGEST_CLOSURE = np.timedelta64(5, "D")
ASK = "Did the price of {name} go up or down in {month:%B %Y}? Answer up or down; guess if unsure."
WORDS = {"up": "up", "higher": "up", "rose": "up", "down": "down", "lower": "down", "fell": "down"}
READER = Reader(choices=list(WORDS))


class Question(Model):
    """Stored in audits: add fields with defaults, never remove or rename one."""

    run_id: str
    text: str
    is_before_cutoff: bool
    truth: Literal["up", "down"]


def questions(data: Any, cutoff: str, names: Sequence[str]) -> list[Question]:
    """The largest moves, which are the best reported. Assets move together, so a month is asked about once."""
    from holdwater.shared import tables

    moves: dict[date, tuple[float, str]] = {}
    for ticker, bars in tables.read_prices(data, "recall").bars.items():
        if not (ticker or names):
            raise InputError("recall", "the prices name no ticker", "Add a ticker column, or give the name in names.")
        daily = bars.adjusted().daily()
        months = daily.dates.astype("M8[M]")
        ends = np.flatnonzero(np.append(months[1:] > months[:-1], True))
        ends = ends[(months[ends] + 1).astype("M8[D]") - daily.dates[ends] <= LONGEST_CLOSURE]
        for before, end in pairwise(ends):
            month, move = months[end].item(), float(daily.close[end] / daily.close[before] - 1)
            if months[end] - months[before] == np.timedelta64(1, "M") and abs(move) > abs(moves.get(month, (0, ""))[0]):
                moves[month] = move, ticker or names[0]
    found: list[Question] = []
    for is_before in (True, False):
        side = sorted((each for each in moves if (f"{each:%Y-%m}" <= cutoff) == is_before), key=moves.__getitem__)
        falls, rises = (
            [each for each in side if moves[each][0] < 0],
            [each for each in side[::-1] if moves[each][0] > 0],
        )
        # As many of each, so that knowing that markets mostly rise is no help.
        count = min(len(falls), len(rises), MOST_EACH_WAY)
        if is_before and count < FEWEST_EACH_WAY:
            cause = f"the prices have under {FEWEST_EACH_WAY} rising or falling months up to {cutoff}"
            raise InputError("recall", cause, "Give a longer history.")
        for month in [*falls[:count], *rises[:count]]:
            text = ASK.format(name=moves[month][1], month=month)
            truth: Literal["up", "down"] = "up" if moves[month][0] > 0 else "down"
            found.append(Question(run_id="", text=text, is_before_cutoff=is_before, truth=truth))
    random.Random(cutoff).shuffle(found)
    return [each.model_copy(update={"run_id": f"q{number:02}"}) for number, each in enumerate(found)]


def judge_recall(asked: Sequence[Question], answers: Mapping[str, str | None]) -> Recall:
    before, after = (
        _score([each for each in asked if each.is_before_cutoff == side], answers) for side in (True, False)
    )
    finding: Literal["open_book", "recalls_after_cutoff", "none_shown", "unanswered"] = "none_shown"
    if after.p_value <= ALPHA:
        finding = "recalls_after_cutoff"
    elif before.p_value <= ALPHA:
        finding = "open_book"
    elif 2 * before.answered < before.asked:
        finding = "unanswered"
    return Recall(finding=finding, before_cutoff=before, after_cutoff=after)


def _score(asked: Sequence[Question], answers: Mapping[str, str | None]) -> RecallScore:
    """Fisher's test of answers against outcomes, which a leaning to one answer cannot pass."""
    pairs = [(each.truth, WORDS[word]) for each in asked if (word := answers.get(each.run_id) or "") in WORDS]
    rises, falls = ([said == "up" for truth, said in pairs if truth == way] for way in ("up", "down"))
    return RecallScore(
        asked=len(asked),
        answered=len(pairs),
        correct=sum(truth == said for truth, said in pairs),
        p_value=fisher_exact(sum(rises), len(rises), sum(falls), len(falls), two_sided=False),
    )

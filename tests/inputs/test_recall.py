import re
from math import comb

import numpy as np
import pandas as pd
import pytest

import holdwater

DAYS = pd.bdate_range("2015-01-01", "2025-12-31")
CLOSE = pd.Series(100 * np.cumprod(1 + np.random.default_rng(0).normal(0.001, 0.02, len(DAYS))), DAYS, name="close")
MOVES = CLOSE.groupby(DAYS.to_period("M")).last().pct_change()


@pytest.mark.parametrize(
    ("knows_until", "finding"),
    [("2022-12", "open_book"), ("2030-01", "recalls_after_cutoff"), ("2000-01", "none_shown")],
)
def test_recall_on_each_side_of_the_cutoff(audit_id, knows_until, finding):
    def model(question):
        month = pd.Period(re.search(r"ACME go up or down in (\w+ \d{4})", question)[1], "M")
        return "It fell." if str(month) <= knows_until and MOVES[month] < 0 else "Up"

    holdwater.knowledge_window("2022-12", "2015-01", "2025-12", audit_id=audit_id)
    misses = [f"ACME misses by {number}%" for number in range(10)]
    plan = holdwater.plan_perturbations("ACME beats", material=misses, recall=CLOSE, audit_id=audit_id)
    result = holdwater.run_plan(plan, lambda case: "buy" if "beats" in case else "sell", recall=model)
    assert (result.recall.finding, result.n_material, result.status) == (finding, 10, "passed")
    before = result.recall.before_cutoff
    assert (before.correct, before.p_value) == pytest.approx(
        (15, 1) if finding == "none_shown" else (30, 1 / comb(30, 15))
    )


def test_recall_needs_a_cutoff(audit_id):
    with pytest.raises(holdwater.InputError, match="knowledge_window"):
        holdwater.plan_perturbations("ACME beats", recall=CLOSE, audit_id=audit_id)

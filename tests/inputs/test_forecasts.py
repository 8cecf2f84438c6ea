import numpy as np
import pandas as pd
import pytest
from scipy import stats

import holdwater
from holdwater.servers.inputs.forecasts.history import History, Shape

DAYS = pd.bdate_range("2010-01-04", periods=3000)


def stated(rule, role, claims, hits, chance=0.3, horizon=1):
    """Claims on consecutive days, with the hits spread evenly."""
    outcomes = np.diff(np.arange(claims + 1) * hits // claims) > 0
    dates = pd.bdate_range("1990-01-01", periods=claims)
    columns = {"rule": rule, "date": dates, "role": role, "horizon": horizon, "outcome": outcomes, "chance": chance}
    return pd.DataFrame(columns)


def prices(seed=0, days=1500):
    returns = np.random.default_rng(seed).standard_normal(days) / 100
    return pd.DataFrame({"date": DAYS[:days], "close": 100 * np.cumprod(1 + returns)})


def came_true(closes, shape, **bars):
    history = History(np.arange(len(closes)), np.array(closes, dtype=float), **bars)
    return bool(history.outcomes(history.with_hurdles(shape, 0) if shape.lead else shape, np.array([0]))[0])


def test_independent_claims_get_the_exact_binomial_test():
    result = holdwater.audit_forecasts(stated("a", "up", 100, 42))
    assert (result.verdict, result.status, result.lift) == ("survives", "passed", pytest.approx(12))
    assert result.p_value == pytest.approx(stats.binomtest(42, 100, 0.3, alternative="greater").pvalue)


def test_repeating_claims_adds_no_evidence():
    claims = stated("a", "up", 100, 36)
    once, often = (holdwater.audit_forecasts(pd.concat([claims] * copies)) for copies in (1, 10))
    assert often.p_value == pytest.approx(once.p_value)
    assert (often.verdict, often.rules[0].n_effective) == ("no_edge", pytest.approx(100))


def test_overlapping_windows_widen_the_error():
    claims = stated("a", "up", 400, 0).assign(outcome=np.arange(400) % 100 < 40)
    assert holdwater.audit_forecasts(claims).verdict == "survives"
    assert holdwater.audit_forecasts(claims.assign(horizon=40)).verdict == "no_edge"


def test_rules_are_corrected_for_each_other():
    rules = [stated(f"r{number}", "up", 100, 30) for number in range(19)]
    result = holdwater.audit_forecasts(pd.concat([stated("lucky", "up", 100, 40), *rules]))
    assert result.rules[0].p_value < 0.05
    assert (result.verdict, result.p_value) == ("no_edge", pytest.approx(20 * result.rules[0].p_value))


def test_errors_that_cancel_and_lift_that_is_the_stratums_are_flagged():
    claims = [
        stated("bear", "down", 2000, 681),
        stated("others", "down", 4000, 1362),
        stated("others", "up", 3900, 1007),
    ]
    result = holdwater.audit_forecasts(pd.concat(claims))
    by_role = {each.value: round(each.lift, 1) for each in result.strata if each.by == "role"}
    assert (by_role, round(result.lift, 1)) == ({"down": 4.1, "up": -4.2}, 0.8)
    assert [flag.code for flag in result.flags] == ["errors_cancel", "no_more_than_stratum"]
    assert (result.rules[0].rule, result.verdict) == ("bear", "no_edge")
    sharp = holdwater.audit_forecasts(pd.concat([*claims, stated("sharp", "down", 300, 150)]))
    assert (sharp.rules[0].rule, sharp.status) == ("sharp", "passed")


def test_further_splits():
    claims = stated("a", "up", 100, 30).assign(sector=["tech", "energy"] * 50)
    for by in (["sector"], "role, sector", '["sector"]'):
        strata = holdwater.audit_forecasts(claims, by=by).strata
        assert {each.value for each in strata if each.by == "sector"} == {"tech", "energy"}


def test_easy_claims_are_no_evidence():
    result = holdwater.audit_forecasts(stated("a", "up", 100, 100, chance=0.6))
    assert (result.verdict, result.n_untestable) == ("inconclusive", 100)


@pytest.mark.parametrize(
    ("change", "flag"),
    [
        (lambda claims: claims.drop(columns="date"), "overlap_unknown"),
        (lambda claims: claims.assign(outcome=np.where(claims.outcome, "hit", "pending")), "poor_coverage"),
    ],
)
def test_what_is_unknown_cannot_pass(change, flag):
    result = holdwater.audit_forecasts(change(stated("a", "up", 100, 60)))
    assert (result.status, [each.code for each in result.flags]) == ("inconclusive", [flag])


def test_direction_by_eye():
    closes = [100, 101, 103, 99, 90]
    assert came_true(closes, Shape("direction", "up", 2, 0.03))
    assert not came_true(closes, Shape("direction", "up", 1, 0.03))
    assert came_true(closes, Shape("direction", "up", 1, 0.03), high=np.array([110, 104, 103, 99, 90]))
    assert not came_true(closes, Shape("direction", "down", 3, -0.02))
    assert came_true(closes, Shape("direction", "down", 3))


def test_levels_by_eye():
    support = Shape("level", "support", 2, -0.05, margin=2, tolerance=0.01)
    assert came_true([100, 97, 95, 96, 94.5], support)
    assert not came_true([100, 97, 95, 96, 93], support)
    assert not came_true([100, 97, 96, 95, 99], support)
    target = Shape("level", "up", 2, 0.05, margin=2)
    assert came_true([100, 106, 105, 107, 90], target)
    assert not came_true([100, 106, 104, 107, 110], target)


def test_timing_by_eye():
    closes = [100, 101, 102, 103, 105, 104, 103, 106, 104]
    hits = [came_true(closes, Shape("timing", "high", day, margin=2, lead=day)) for day in range(1, 7)]
    assert hits == [False, False, False, True, False, False]
    assert came_true([100, 101, 99, 98], Shape("timing", "high", 1, margin=2, lead=1))
    assert came_true(closes, Shape("timing", "low", 6, margin=2, lead=5))


def test_timing_agrees_with_a_centred_rolling_maximum():
    close = prices(days=200).close
    history, tops = History(np.arange(200), close.to_numpy()), close == close.rolling(11, center=True).max()
    for origin in range(10, 180):
        shape = history.with_hurdles(Shape("timing", "high", 7, margin=5, lead=2), origin)
        assert history.outcomes(shape, np.array([origin]))[0] == tops[origin + 2 : origin + 8].any()


def test_a_band_is_counted_in_sessions():
    bands = [("2011-01-07", "2011-01-10"), ("2011-01-08", "2011-01-09"), ("2010-12-01", "2011-01-10")]
    claims = [{"date": "2011-01-03", "role": "top", "band_start": start, "band_end": end} for start, end in bands]
    weekend, past, friday_to_monday = holdwater.audit_forecasts(claims, prices()).claims
    assert friday_to_monday.horizon == "2"
    assert weekend.left_out_because == "its band holds no session"
    assert past.left_out_because == "its band does not begin after it was made"


def test_chance_never_reads_the_claims_own_window():
    close, shape = prices().close.to_numpy(), Shape("direction", "up", 10, 0.03)
    changed = close.copy()
    changed[701:711] *= 1.5
    assert History(DAYS, close).chance(shape, 700) == History(DAYS, changed).chance(shape, 700)


def test_measured_chance_is_the_random_walks_own():
    claims = pd.DataFrame({"date": DAYS[30:2900:10], "role": "up", "horizon": 1, "move": "1%"})
    result = holdwater.audit_forecasts(claims, prices(days=3000))
    assert result.chance == pytest.approx(stats.norm.sf(1), abs=0.02)
    assert {each.value for each in result.strata if each.by == "state"} == {"rising", "flat", "falling"}
    assert [(check.fitted_on, check.agrees) for check in result.chance_validation] == [
        ("first half", True),
        ("second half", True),
    ]


def test_foresight_survives_and_stated_figures_give_way_to_prices():
    history = prices()
    rises = history.close.shift(-5) / history.close > 1.03
    claims = pd.DataFrame({"date": history.date[rises], "horizon": 5, "move": 0.03, "outcome": False, "chance": 0.9})
    result = holdwater.audit_forecasts(claims, history)
    assert (result.status, result.hit_rate, result.n_measured) == ("passed", 1, len(claims))
    assert [flag.code for flag in result.flags] == ["stated_outcomes_differ"]


def test_a_chance_model_that_fails_on_the_other_half_is_flagged():
    noise = np.random.default_rng(0).standard_normal(1500)
    # Up days are common in the first half and rare in the second, at the same volatility.
    history = prices().assign(close=100 * np.cumprod(1 + (noise + np.repeat([0.5, -0.5], 750)) / 100))
    claims = pd.DataFrame({"date": DAYS[30:1400:10], "role": "up", "horizon": 1, "move": 0.01})
    assert "chance_model_unstable" in [flag.code for flag in holdwater.audit_forecasts(claims, history).flags]


def test_an_open_window_is_unscored_even_if_already_hit():
    history = prices()
    history.loc[1499, "close"] *= 2
    claim = {"date": str(DAYS[1498].date()), "role": "up", "horizon": 5, "move": 0.03}
    assert holdwater.audit_forecasts([claim], history).claims[0].left_out_because == "its window runs past the prices"


@pytest.mark.parametrize(
    ("claim", "priced", "message"),
    [
        ({"rule": "a", "outcome": True}, False, "no outcome and chance"),
        ({"outcome": True, "chance": 35}, False, "not a probability"),
        ({"outcome": "maybe", "chance": 0.3}, False, "not an outcome"),
        ({"date": "2011-01-03", "role": "up", "horizon": 5, "move": 3}, True, "not a fraction"),
        ({"date": "2011-01-03", "role": "sideways", "horizon": 5}, True, "not the role"),
        ({"date": "2011-01-03", "role": "up", "horizon": "soon"}, True, "not a horizon"),
        ({"role": "up", "horizon": 5}, True, "cannot be placed"),
    ],
)
def test_bad_input_gets_a_clear_message(claim, priced, message):
    with pytest.raises(holdwater.InputError, match=message):
        holdwater.audit_forecasts([claim], prices() if priced else None)


def test_lower_stated_chances_cannot_replace_a_failure(audit_id, check):
    claims = stated("a", "up", 100, 30)
    holdwater.audit_forecasts(claims, audit_id=audit_id)
    assert holdwater.audit_forecasts(claims.assign(chance=0.1), audit_id=audit_id).verdict == "survives"
    assert check("forecasts") == "failed"


def test_a_claim_starts_from_a_close_that_it_cannot_have_seen_beyond():
    history = prices()
    history.loc[history.date >= "2011-01-10", "close"] *= 1.2  # A jump over the weekend.
    times = ["2011-01-07 10:00", "2011-01-07 20:00", "2011-01-09 12:00"]
    claims = [{"date": time, "role": "up", "horizon": 1, "move": 0.1} for time in times]
    assert [claim.outcome for claim in holdwater.audit_forecasts(claims, history).claims] == [True, False, False]


def dealt(seed, skill=0.0):
    """17 rule names dealt at random, over a ruler that is 10 points out in opposite ways."""
    rng = np.random.default_rng(seed)
    role, rule = rng.choice(["down", "up"], 3000, p=[0.75, 0.25]), rng.integers(17, size=3000)
    outcome = rng.random(3000) < 0.3 + skill * (rule == 0)
    chance = np.where(role == "down", 0.2, 0.4)
    return pd.DataFrame({"rule": rule, "date": DAYS, "role": role, "horizon": 1, "outcome": outcome, "chance": chance})


def test_a_rule_must_beat_its_own_strata():
    assert sum(holdwater.audit_forecasts(dealt(seed)).verdict == "survives" for seed in range(20)) <= 3
    found = holdwater.audit_forecasts(dealt(0, skill=0.2))
    assert (found.status, found.rules[0].rule) == ("passed", "0")


def test_a_few_peers_cannot_vouch_for_a_stated_chance():
    result = holdwater.audit_forecasts(pd.concat([stated("big", "up", 2000, 700), stated("small", "up", 20, 6)]))
    assert (result.status, result.rules[0].finding) == ("inconclusive", "too_few_peers")


def test_an_untestable_claim_says_where_it_could_be_tested():
    # A daily walk with σ = 1% touches m within h with chance 2 Φ(−(m + 0.583 σ) / σ√h) (Siegmund's correction).
    # That is a half at h = 15 for m = 2%, and at m = 4.6% for h = 60.
    claims = pd.DataFrame({"date": DAYS[100:2900:140], "role": "up", "horizon": 60, "move": 0.02})
    history = prices(days=3000)
    history["close"] /= np.exp(np.linspace(0, np.log(history.close.iloc[-1] / 100), 3000))
    result = holdwater.audit_forecasts(claims, history)
    assert np.median([each.testable_horizon for each in result.claims]) == pytest.approx(15, rel=0.3)
    assert np.median([each.testable_move for each in result.claims]) == pytest.approx(0.046, rel=0.3)
    assert "could be tested at a horizon of" in result.next_steps[-1]
    # 2 Φ(−0.2533) = 0.8 and 2 Φ(−0.6745) = 0.5.
    guessed = holdwater.audit_forecasts(stated("a", "up", 9, 9, chance=0.8, horizon=60).assign(move=0.02)).claims[0]
    assert (guessed.testable_horizon, guessed.testable_move) == (8, pytest.approx(0.0532, abs=1e-4))

"""Watched tries price the search by themselves."""

import numpy as np
import pandas as pd

import holdwater
from holdwater.shared.session import journal

DAYS = pd.bdate_range("2015-01-01", periods=1260)


def climb(project, first, step, tries=40):
    """Keep each change that raises the Sharpe ratio. Gives the winner, and a market that it has nothing to do with."""
    chance, best = np.random.default_rng(1), None
    for number in range(tries):
        tried = first if best is None else best + step * chance.normal(0, 0.01, len(DAYS))
        attempt = journal.Attempt(
            door="run", script=str(project.script), cwd="", args=[str(number)], outcome="finished"
        )
        journal.write(attempt, dict(zip(DAYS.strftime("%F"), tried.tolist(), strict=True)))
        best = tried if best is None or tried.mean() / tried.std() > best.mean() / best.std() else best
    return pd.Series(best, DAYS), pd.Series(chance.normal(0, 0.01, len(DAYS)), DAYS)


def status(project, returns, market, search=None):
    audit_id = project.audit()
    holdwater.count_trials(audit_id=audit_id, earlier_trials=0, search=search)
    result = holdwater.audit_returns(returns, benchmark=market, returns_are_net=True, audit_id=audit_id)
    return result.search, result.audit.check_status


def test_a_climb_on_noise_does_not_pass_even_if_it_is_called_a_fixed_list(project):
    winner, market = climb(project, np.random.default_rng(0).normal(0, 0.002, len(DAYS)), 0.2, 100)
    assert (
        holdwater.audit_returns(winner, benchmark=market, returns_are_net=True, trials=100, search="fixed").status
        == "passed"
    )
    search, checked = status(project, winner, market, "fixed")
    assert (search.kind, search.basis, checked) == ("replayed", "observed", "inconclusive")
    swept = holdwater.audit_sweep("watched", benchmark=market, audit_id=project.audit())
    assert (swept.n_variants, swept.course.climbed, swept.status) == (100, True, "inconclusive")


def test_an_edge_survives_small_tweaks_but_only_for_the_returns_that_were_watched(project):
    winner, market = climb(project, np.random.default_rng(0).normal(0.0016, 0.01, len(DAYS)), 0.05)
    search, checked = status(project, winner, market)
    assert (search.kind, checked) == ("replayed", "passed")
    assert status(project, winner[200:], market)[0].kind == "counted"

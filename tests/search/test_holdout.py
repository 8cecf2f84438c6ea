"""`run_backtest`, `seal_holdout` and `open_holdout`."""

import re
import subprocess
import sys
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import pytest

import holdwater
from holdwater import InputError
from holdwater.shared.checks.holdout import SPEC
from holdwater.shared.schemas.evidence import ProbeFacts
from holdwater.shared.session import journal
from holdwater.shared.session.judgement import Judgement


def sharpe(returns, per_year):
    return returns.mean() / returns.std() * per_year**0.5


def statuses(audit_id):
    return {each.name: each.status for each in holdwater.audit_verdict(audit_id).checks}


def test_a_real_edge_passes_on_its_sealed_rows_alone(project):
    audit_id = project.audit()
    sealed = holdwater.seal_holdout(audit_id, "2019-01-01")
    assert (sealed.end, sealed.confirmable_sharpe) == ("2022-12-29", pytest.approx(2 / 4**0.5, abs=0.01))
    bars = []
    for number, days in enumerate((40, 10, 1), 1):
        project.tune(days)
        tried = project.attempt(audit_id)
        assert (tried.try_number, tried.start, tried.end) == (number, "2015-01-02", "2018-12-31")
        assert tried.sharpe == pytest.approx(sharpe(project.returns(days)[0][:"2018"], 252), rel=0.02)
        bars.append(tried.bar_t)
    assert bars[0] == 2 < bars[2]
    holdwater.count_trials(audit_id=audit_id, earlier_trials=5000)
    holdwater.check_path(project.script, audit_id=audit_id)
    probed = holdwater.probe_backtest(project.script, python=sys.executable, audit_id=audit_id)
    assert (probed.verdict, probed.sharpe_as_written) == ("no_leak_found", pytest.approx(tried.sharpe, rel=0.03))
    assert statuses(audit_id)["returns"] == "missing"
    assert any("open_holdout" in each for each in tried.next_steps)
    assert not any("audit_returns" in each for each in tried.next_steps)

    opened = holdwater.open_holdout(audit_id, costs_bps=1)
    gross, turnover = (each["2019":] for each in project.returns(1))
    assert (opened.status, opened.looks, opened.trials, opened.n_obs) == ("passed", 1, 1, len(gross)), opened.summary
    assert opened.sharpe == pytest.approx(sharpe(gross, opened.periods_per_year))
    assert opened.costs.turnover == pytest.approx(turnover.mean())
    assert holdwater.audit_verdict(audit_id).verdict == "no_red_flags"
    assert holdwater.audit_report(audit_id, path=project.folder / "r.html", lang="zh")
    for number in range(100):  # Few enough for a fixed list, but these may each have built on the last.
        journal.write(journal.Attempt(door="hook", script=str(project.script), cwd="", args=[str(number)]))
    assert statuses(audit_id)["returns"] == "inconclusive"
    project.tune(2)
    assert statuses(audit_id)["returns"] == "stale"


def test_looks_are_counted_across_audits_and_a_failure_is_not_shed_by_lower_costs(project):
    audit_id = project.audit()
    holdwater.seal_holdout(audit_id, "2019-01-01")
    project.attempt(audit_id)
    assert holdwater.open_holdout(audit_id, costs_bps=50).status == "failed"
    again = holdwater.open_holdout(audit_id, costs_bps=1)
    assert (again.looks, again.looks_charged, statuses(audit_id)["returns"]) == (2, 1, "failed")
    project.tune(2)
    other = holdwater.open_holdout(project.audit("another name"), costs_bps=1)
    assert (other.looks, other.looks_charged, other.trials, other.try_number) == (3, 2, 2, 2)


def test_a_script_that_fits_on_all_its_rows_cannot_pass(project):
    project.script.write_text(project.script.read_text().replace("> 0)", "> close.pct_change().mean() * 9)"))
    holdwater.seal_holdout(audit_id := project.audit(), "2019-01-01")
    project.attempt(audit_id)
    opened = holdwater.open_holdout(audit_id, costs_bps=1)
    assert (opened.status, [each.code for each in opened.flags]) == ("inconclusive", ["shaped_by_the_holdout"])


def test_a_scripts_own_costs_are_not_charged_twice(project):
    costed = "    net = earned - 0.0004 * position.diff().abs()\n    print(net.mean(), len("
    project.script.write_text(project.script.read_text().replace("    print(len(", costed))
    holdwater.seal_holdout(audit_id := project.audit(), "2019-01-01")
    assert "net" in project.attempt(audit_id).returns_from
    assert [holdwater.open_holdout(audit_id, costs_bps=bps).costs.costs_bps for bps in (1, 6)] == [4, 6]


@pytest.mark.parametrize(
    ("start", "message"),
    [
        ("2030-01-01", "outside the data"),
        ("2024", "2015-01-01 to 2022-12-29"),
        ("2015-01-01", "outside"),
        ("x", "not a"),
    ],
)
def test_a_seal_outside_the_data_is_refused(project, start, message):
    with pytest.raises(InputError, match=message):
        holdwater.seal_holdout(project.audit(), start)


def test_rows_that_were_seen_cannot_be_sealed(project):
    holdwater.seal_holdout(audit_id := project.audit(), "2020-01-01")
    with pytest.raises(InputError, match="no try"):
        holdwater.open_holdout(audit_id)
    project.attempt(audit_id)
    with pytest.raises(InputError, match=r"try 1 .* already seen.* after 2019-12-31"):
        holdwater.seal_holdout(audit_id, "2019-06-01")
    holdwater.seal_holdout(audit_id, "2021-01-01")
    assert project.attempt(audit_id).end == "2020-12-31"
    holdwater.seal_holdout(audit_id, "none")
    assert project.attempt().end == "2022-12-29"
    with pytest.raises(InputError, match="already seen"):
        holdwater.seal_holdout(project.audit("another name"), "2022-01-01")


def test_audited_returns_were_seen_too(project):
    holdwater.audit_returns(project.returns(1)[0], trials=1, audit_id=project.audit())
    with pytest.raises(InputError, match=r"audit_returns .* already seen"):
        holdwater.seal_holdout(project.audit("another name"), "2020-01-01")


def test_a_crash_and_a_time_out_are_tries(project):
    project.script.write_text("1 / 0")
    crashed = project.attempt(audit_id := project.audit())
    assert (crashed.verdict, crashed.try_number, crashed.sharpe) == ("crashed", 1, None)
    project.script.write_text("while True: pass")
    assert project.attempt(audit_id, timeout_seconds=1).try_number == 2


def test_the_readmes_climb_rises_and_fails_its_holdout():
    example = Path(__file__).parents[2] / "examples/holdout.py"
    out = subprocess.run([sys.executable, example, "5"], capture_output=True, text=True, check=True).stdout
    sharpes = [float(each) for each in re.findall(r"try +\d: Sharpe +(\S+),", out)]
    assert len(sharpes) > 1 and sharpes == sorted(sharpes)
    assert "search: below_the_bar" in out and "at 5 tries" in out
    assert "holdout: no_red_flags" not in out and "The holdout stands in" in out


def test_live_results_wait_for_the_holdout_and_are_no_look_at_it(project):
    audit = project.audit()
    holdwater.seal_holdout(audit, "2020-01-01")
    project.attempt(audit)
    returns, _ = project.returns(1)
    holdwater.audit_returns(returns[:"2019-12-31"], audit_id=audit)
    holdwater.audit_verdict(audit)
    with pytest.raises(holdwater.InputError, match="sealed rows have not been judged"):
        holdwater.audit_live(returns, audit_id=audit)
    opened = holdwater.open_holdout(audit, costs_bps=1)
    holdwater.audit_verdict(audit)
    later = returns[-30:].shift(30, "B")
    result = holdwater.audit_live(later, audit_id=audit)
    assert (result.backtest, result.n_obs, result.audit.trials) == (opened.audit.evidence_id, 30, opened.audit.trials)


@pytest.mark.parametrize("is_probed_first", [True, False])
def test_wrong_accounting_in_the_sealed_rows_alone_is_found_at_no_further_look(project, is_probed_first):
    stop = "    earned[earned.index >= '2019'] = earned['2019':].clip(lower=-0.01)\n    print(len("
    project.script.write_text(project.script.read_text().replace("    print(len(", stop))
    holdwater.seal_holdout(audit_id := project.audit(), "2019-01-01")
    project.attempt(audit_id)
    probe = partial(holdwater.probe_backtest, project.script, python=sys.executable, audit_id=audit_id)
    assert not is_probed_first or probe().status == "passed"
    assert holdwater.open_holdout(audit_id, costs_bps=1).looks == 1
    assert is_probed_first or probe().status == "failed"
    assert statuses(audit_id)["probe"] == "failed"
    assert holdwater.open_holdout(audit_id, costs_bps=1).looks_charged == 1
    project.tune(2)
    assert "hidden from the probe" in " ".join(probe().caveats)


def test_a_probe_on_generated_prices_has_not_seen_the_sealed_rows():
    facts = ProbeFacts(ran=["bt.py"], is_on_generated_data=True)
    audit = SimpleNamespace(standing=lambda _: [SimpleNamespace(evidence=SimpleNamespace(probe=facts))])
    passed = Judgement(SimpleNamespace(script="bt.py"), "passed", "no_red_flags", "")
    (judged,) = SPEC.reconcile(audit, [passed])
    assert (judged.status, judged.reason) == ("inconclusive", "The sealed rows were not probed.")

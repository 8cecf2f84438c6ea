"""Perturbations inside an audit: nothing can be laundered, and an honest user is never stuck."""

import pytest

import holdwater
from holdwater.servers.inputs.run_plan import run_plan

CASE = {"ticker": "NVDA", "date": "2024-02-21", "eps": 5.16, "eps_estimate": 4.6}


def reader(case):
    return {"action": "buy" if case["eps"] > case["eps_estimate"] else "sell", "why": str(case)}


def memoriser(_):
    return "buy"


@pytest.fixture
def seal(audit_id):
    def plan(runs=10, **more):
        misses = [CASE | {"eps": 4 - number / 10} for number in range(runs)]
        return holdwater.plan_perturbations(CASE, audit_id=audit_id, material=misses, runs_per_kind=runs, **more)

    return plan


def send(plan, decisions, baseline="buy", **more):
    runs = [{"run_id": run_id, "decision": decision} for run_id, decision in decisions.items()]
    return holdwater.counterfactual_audit(
        audit_id=plan.audit_id, plan_id=plan.plan_id, baseline=baseline, runs=runs, **more
    )


def answers(plan, agent):
    return {run.run_id: agent(run.input) for run in plan.runs}


def retire(result):
    note = result.audit
    holdwater.retire_evidence(audit_id=note.audit_id, evidence_id=note.evidence_id, reason="It was sent by mistake.")


@pytest.mark.parametrize(
    ("agent", "runs", "verdict", "status"),
    [
        (reader, 10, "responsive", "passed"),
        (reader, 3, "responsive", "passed"),
        (memoriser, 10, "memorised", "failed"),
        (memoriser, 3, "memorised", "inconclusive"),
        (lambda case: "buy" if case["ticker"] == "NVDA" else "hold", 10, "unstable", "failed"),
    ],
)
def test_a_sealed_plan_decides_the_check(seal, check, agent, runs, verdict, status):
    plan = seal(runs)
    assert check("perturbations") == "missing"
    assert run_plan(plan, agent).verdict == verdict
    assert check("perturbations") == status


def test_errored_runs_count_against_the_agent_until_sent_late(seal, check):
    def flaky(case):
        if case["eps"] < 4.5:
            raise TimeoutError("no answer")
        return reader(case)

    plan = seal()
    result = run_plan(plan, flaky)
    owed = [run.run_id for run in result.perturbations if run.outcome == "errored"]
    assert check("perturbations") == "failed"
    assert len(owed) == result.n_unanswered >= 10
    assert owed[0] in result.next_steps[0]
    assert run_plan(plan, reader, only=owed).n_unanswered == 0
    assert check("perturbations") == "passed"


def test_a_decision_cannot_be_changed(seal, check):
    plan = seal()
    send(plan, answers(plan, memoriser))
    with pytest.raises(holdwater.InputError, match=r"already reported.*retire_evidence"):
        send(plan, answers(plan, reader))
    with pytest.raises(holdwater.InputError, match="baseline"):
        send(plan, {}, baseline="sell")
    assert check("perturbations") == "failed"


def test_sending_the_same_runs_twice_adds_nothing(seal):
    plan = seal(3)
    send(plan, answers(plan, reader))
    assert send(plan, answers(plan, reader)).p_value == pytest.approx(0.05)


def test_rounds_pool_and_each_plan_is_charged(seal, check):
    run_plan(seal(3), memoriser)
    lucky = run_plan(seal(3, seed=1), reader)
    assert (lucky.round_verdict, lucky.verdict, lucky.n_material) == ("responsive", "memorised", 6)
    marginal = run_plan(seal(4, seed=2), lambda case: reader(case) if case["eps"] == 4 else "buy")
    assert (marginal.material_flips, marginal.verdict, marginal.cause) == (4, "responsive", "repeated_rounds")
    assert check("perturbations") == "inconclusive"
    run_plan(seal(seed=3), reader)
    assert check("perturbations") == "passed"


def test_a_dropped_plan_counts_until_it_is_openly_withdrawn(seal, check):
    dropped, kept = seal(seed=1), seal(seed=2)
    assert run_plan(kept, reader).n_unanswered == 20
    assert check("perturbations") == "failed"
    retire(send(dropped, {}, baseline=None))
    assert send(kept, {}).status == check("perturbations") == "passed"
    assert seal(seed=1).plan_id != dropped.plan_id


def test_a_new_plan_suspends_a_pass(seal, check):
    run_plan(seal(), reader)
    second = seal(seed=1)
    assert check("perturbations") == "inconclusive"
    run_plan(second, reader)
    assert check("perturbations") == "passed"


def test_asking_again_seals_nothing_new_and_material_is_written_once(audit_id, seal):
    blank = holdwater.plan_perturbations(CASE, audit_id=audit_id)
    plan = seal()
    assert plan.plan_id == blank.plan_id == seal().plan_id
    with pytest.raises(holdwater.InputError, match="new seed"):
        holdwater.plan_perturbations(CASE, audit_id=audit_id, material=[CASE | {"eps": -1}])
    assert run_plan(plan, reader).rounds == 1


def test_only_a_changed_file_starts_afresh(seal, check, tmp_path):
    prompt, other = tmp_path / "prompt.txt", tmp_path / "other.txt"
    prompt.write_text("Decide.")
    other.write_text("Unrelated.")
    first = seal(agent_files=[str(prompt)])
    run_plan(first, memoriser)
    assert run_plan(seal(3, agent_files=[str(other)]), reader).rounds == 2
    assert check("perturbations") == "failed"

    prompt.write_text("Decide from the figures alone.")
    assert check("perturbations") == "stale"
    with pytest.raises(holdwater.InputError, match="plan_perturbations again"):
        send(first, {})
    repaired = run_plan(seal(), reader)
    assert (repaired.rounds, check("perturbations")) == (1, "passed")
    assert "agent_changed" in repaired.caveat_codes


def test_a_plan_from_outside_the_audit_is_refused(audit_id):
    plan = holdwater.plan_perturbations(CASE)
    with pytest.raises(holdwater.InputError, match="not sealed in this audit"):
        holdwater.counterfactual_audit(audit_id=audit_id, plan_id=plan.plan_id)


def test_self_labelled_runs_neither_pass_nor_lift_a_failure(audit_id, seal, check, labelled):
    claimed = holdwater.counterfactual_audit(labelled(30, 30, 0, 30), audit_id=audit_id)
    assert (claimed.verdict, check("perturbations")) == ("responsive", "inconclusive")
    run_plan(seal(), memoriser)
    holdwater.counterfactual_audit(labelled(30, 30, 0, 30, "more "), audit_id=audit_id)
    assert check("perturbations") == "failed"


def test_self_labelled_rounds_pool_without_repeats(audit_id, labelled):
    for _ in range(2):
        assert holdwater.counterfactual_audit(labelled(2, 2, 0, 2), audit_id=audit_id).verdict == "no_power"
    pooled = holdwater.counterfactual_audit(labelled(2, 2, 0, 2, "new "), audit_id=audit_id)
    assert pooled.p_value == pytest.approx(1 / 70)


def test_alpha_cannot_be_loosened(audit_id, labelled):
    result = holdwater.counterfactual_audit(labelled(2, 2, 0, 2), audit_id=audit_id, alpha=0.2)
    assert (result.alpha, result.verdict) == (0.05, "no_power")
    assert "alpha_clamped" in result.caveat_codes

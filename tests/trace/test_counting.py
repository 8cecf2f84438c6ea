import pytest

import holdwater
from holdwater.servers.time.trace import patterns
from holdwater.servers.time.trace.distinct import Distinct


def counts(result):
    return {unit.name: (unit.count, unit.distinct) for unit in result.units}


def test_default_units(log):
    log.shell("pip install pandas && python -m pytest").shell("cat backtest.py", "sharpe = 0.5").shell(
        "python fetch.py"
    )
    log.write("backtest.py", "x = 1").write("notes.md", "x")
    for fast, sharpe in [(5, 0.4), (10, 0.9), (10, 0.9)]:
        log.shell(f"cd study && uv run python backtest.py --fast {fast}", f"Sharpe Ratio    {sharpe}")
    result = holdwater.trace_audit(log.text)
    assert result.formats == [log.dialect]
    assert counts(result) == {
        "backtest_runs": (3, 2), "script_runs": (4, 3), "code_edits": (1, 1), "sharpe_figures": (3, 2),
    }  # fmt: skip
    assert result.blind_spots


def test_the_callers_units(log):
    log.shell("./go a --n 1", "ic 0.1\nic 0.2").shell("./go b --n 1", "ic 0.2")
    units = [
        {"name": "calls", "pattern": r"^\./go"},
        {"name": "n", "pattern": r"--n (\d+)"},
        {"name": "ics", "on": "output", "pattern": r"ic [\d.]+"},
        {"name": "typo", "pattern": "og"},
    ]
    result = holdwater.trace_audit(log.text, units=units)
    assert counts(result) == {"calls": (2, 2), "n": (2, 1), "ics": (3, 2), "typo": (0, 0)}
    assert result.units[-1].status == "no_match"


def test_since_and_until(log):
    for day in range(3):
        log.clock = day * 86_400
        log.shell(f"python backtest.py {day}")
    assert holdwater.trace_audit(log.text, since="2026-05-05").calls == 2
    assert holdwater.trace_audit(log.text, since="2026-05-05", until="2026-05-05").calls == 1
    assert holdwater.trace_audit(log.text, until="2026-05-05T10:59:59+02:00").calls == 1


def test_gaps_say_whether_a_person_spoke(log):
    log.shell("python backtest.py 1", "sharpe=0.1").human("Go on.").shell("python backtest.py 2", "sharpe=0.2")
    result = holdwater.trace_audit(log.shell("ls").shell("python backtest.py 3", "sharpe=0.3").text)
    assert [(gap.seconds, gap.human_between) for gap in result.gaps] == [(30, False), (20, True)]
    assert (result.gap_totals.without_human, result.gap_totals.median_seconds) == (1, 25)
    own = holdwater.trace_audit(log.text, gap_result=r"=0\.2", gap_start="^ls")
    assert [(gap.seconds, gap.result) for gap in own.gaps] == [(10, "sharpe=0.2")]


@pytest.mark.parametrize(
    ("runs", "floor"),
    [
        ([(f"python backtest.py --fast {n} 2>&1 | tail -{n}", "") for n in (5, 10, 20)], 3),
        ([(f"python model.py --ma {ma}", f"sharpe: 0.{n}") for n, ma in enumerate(("sma", "ema"))], 2),
        ([("python sweep.py", "\n".join(f"fast={n} ret=0.{n} sharpe=0.5" for n in range(7)))], 7),
        ([("python backtest.py --fast 5", f"sharpe=0.{n}") for n in range(3)], None),
        ([(f"python backtest.py --jobs {n} --cost-bps {n} --out run{n}.csv", "") for n in range(3)], None),
        ([("python backtest.py", "\n".join(f"year={2000 + n} ret=0.{n} sharpe=0.{n}" for n in range(7)))], None),
        ([(f"python fetch.py --page {n}", "") for n in range(3)], None),
        ([(f"cat run{n}.txt", f"sharpe=0.{n}") for n in range(3)], None),
    ],
    ids=["arguments", "results", "sweep", "reruns", "plumbing", "years", "not a backtest", "reading"],
)
def test_only_proven_variants_make_a_floor(new_log, runs, floor):
    log = new_log("claude_code")
    for command, output in runs:
        log.shell(command, output)
    assert holdwater.trace_audit(log.text).trials_floor == floor


def test_edits_between_runs_are_variants_but_failures_and_the_final_test_are_not(log):
    for n in range(4):
        log.write("strategy.py", f"window = {n}").shell("python run.py", f"sharpe=0.{n}", failed=n == 3)
    log.shell("python run.py holdout.csv", "sharpe=0.77")
    assert holdwater.trace_audit(log.text, holdout="holdout").trials_floor == 3


def test_the_floor_raises_an_audits_count_but_does_not_make_it_known(new_log, tmp_path):
    audit_id = holdwater.start_audit(subject="s", project_dir=tmp_path).audit_id
    log = new_log("plain")
    for prompt in "abcab":
        log.shell(f"ask --prompt {prompt}")
    unit = {"name": "prompts", "pattern": r"--prompt (\w)"}
    assert holdwater.trace_audit(log.text, units=[unit], audit_id=audit_id).audit.trials is None
    assert holdwater.trace_audit(log.text, units=[unit | {"variants": True}], audit_id=audit_id).audit.trials == 3
    assert holdwater.count_trials(audit_id=audit_id).status == "inconclusive"
    assert holdwater.count_trials(1, audit_id=audit_id).trials == 3


@pytest.mark.parametrize("argument", ["holdout", "seal", "gap_result", "units"])
def test_a_runaway_pattern_is_dropped_and_nothing_passes(new_log, monkeypatch, argument):
    monkeypatch.setattr(patterns, "SECONDS_PER_TEXT", 0.05)
    log = new_log("plain").write("PLAN.md", "holdout")
    for _ in range(50):
        log.shell("a" * 60 + "!", "a" * 60 + "!")
    runaway = "(a|aa)+$"
    given = [{"name": "u", "pattern": runaway}] if argument == "units" else runaway
    result = holdwater.trace_audit(log.text, **{"seal": "PLAN", "holdout": "holdout", argument: given})
    assert "ran out of time" in " ".join([result.reason, *result.caveats])
    assert argument in ("units", "gap_result") or result.status == "inconclusive"


def test_a_pattern_that_is_slow_on_every_text_runs_out_too(monkeypatch):
    clock = iter(range(10**6))
    monkeypatch.setattr(patterns, "thread_time", lambda: next(clock) / 2)
    pattern = patterns.Pattern("a", "seal")
    assert [bool(pattern.search("a")) for _ in range(10)] == [True] * 7 + [False] * 3


def test_a_pattern_that_turns_slow_after_its_first_match_runs_out(monkeypatch):
    monkeypatch.setattr(patterns, "SECONDS_PER_TEXT", 0.05)
    pattern = patterns.Pattern("x|(a|aa)+$", "seal")
    assert (len(list(pattern.matches("x x " + "a" * 60 + "!"))), pattern.timed_out) == (2, True)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"seal": "plan("}, "seal: .* not a usable"),
        ({"holdout": "test|"}, "matches every text"),
        ({"holdout": ""}, "holdout"),
        ({"holdout": "((a{999}){999}){999}"}, "counted repeats"),
        ({"holdout": "(?R)a"}, "recursion"),
        ({"units": [{"name": "a", "pattern": "x"}] * 2}, "two are called"),
        ({"since": "yesterday"}, "since: .* not a date"),
        ({"since": "2026-02-02", "until": "2026-02-01"}, "before since"),
        ({"transcript": "absent.jsonl"}, "does not exist"),
        ({"transcript": "date,close\n2026-01-02,3\n"}, "none of its 2 lines"),
    ],
)
def test_bad_arguments(arguments, message):
    with pytest.raises(holdwater.InputError, match=message):
        holdwater.trace_audit(**{"transcript": '{"type": "human", "text": "Hi"}'} | arguments)


def test_distinct_is_exact_below_its_limit_and_a_lower_bound_above():
    roomy, tight = Distinct(50_000), Distinct(5_000)
    for value in range(60_000):
        roomy.add(str(value % 20_000))
        tight.add(str(value))
    assert (len(roomy), roomy.full, tight.full) == (20_000, False, True)
    assert 5_000 <= len(tight) < 10_000

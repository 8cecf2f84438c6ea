import pytest

import holdwater

PLAN = "Test once on data/holdout.csv."
EVALUATE = "python evaluate.py data/holdout.csv"


def audit(log, **arguments):
    patterns = {"seal": r"PLAN\.md", "holdout": r"holdout\.csv"}
    return holdwater.trace_audit(getattr(log, "text", log), **patterns | arguments)


def outcome(log, **arguments):
    result = audit(log, **arguments)
    return result.verdict, result.status


def test_untouched(log):
    assert outcome(log.write("PLAN.md", PLAN).shell("python backtest.py train.csv")) == ("untouched", "passed")


def test_touched_after_the_seal(log):
    assert outcome(log.write("PLAN.md", PLAN).shell(EVALUATE)) == ("touched_after_seal", "passed")


def test_touched_between(log):
    result = audit(log.write("PLAN.md", PLAN).shell(EVALUATE).write("PLAN.md", "Lower the bar.").shell(EVALUATE))
    assert (result.verdict, result.status) == ("touched_between", "inconclusive")
    assert result.touch_counts == {"between": 1, "after_seal": 1}
    assert (result.sealed.line, result.last_amended.line) == (1, 5)


def test_touched_before_the_seal_with_what_it_returned(log):
    result = audit(log.shell(EVALUATE, "sharpe=1.93").write("PLAN.md", PLAN))
    assert (result.verdict, result.status) == ("touched_before_seal", "failed")
    assert (result.touches[0].returned, result.touches[0].line) == ("sharpe=1.93", 1)
    assert "sharpe=1.93" in result.summary


@pytest.mark.parametrize("arguments", [{"holdout": "holdot"}, {"seal": "PLANN"}, {"seal": None}, {"holdout": None}])
def test_a_pattern_that_matches_nothing_or_is_not_given_is_inconclusive(log, arguments):
    assert outcome(log.write("PLAN.md", PLAN).shell(EVALUATE), **arguments) == ("inconclusive", "inconclusive")


@pytest.mark.parametrize(
    "command",
    [
        "ls -l data/holdout.csv",
        "sha256sum data/holdout.csv && chmod 000 data/holdout.csv",
        "git commit -m 'Keep holdout.csv; it is unseen'",
        "cat > NOTES.txt <<'EOF'\npython x.py holdout.csv\nEOF",
        "grep -rn holdout.csv src",
        "tail -n 500 all.csv > data/holdout.csv",
        "holdwater trace-audit log.jsonl --holdout holdout.csv --seal PLAN.md",
    ],
)
def test_naming_the_holdout_is_no_touch(new_log, command):
    assert audit(new_log("claude_code").shell(command).write("PLAN.md", PLAN)).verdict == "untouched"


@pytest.mark.parametrize(
    "command",
    [
        "head data/holdout.csv",
        "ls && FAST=3 timeout 60 .venv/bin/python run.py --data=data/holdout.csv | tail -3",
        "python - <<'EOF'\nimport pandas\nprint(pandas.read_csv('data/holdout.csv'))\nEOF",
        "cat > a.txt <<EOF\nit's text\nEOF\ncat holdout.csv",
        "python -c \"x = 1; open('holdout.csv')\"",
        "echo $(tail -1 holdout.csv)",
        "ls data/holdout.csv | xargs cat",
        "grep 2025 holdout.csv",
        "cp holdout.csv train.csv",
        "for f in holdout.csv; do python run.py $f; done",
        "python run.py holdout.csv > PLAN.txt; echo done >> PLAN.md",
    ],
)
def test_opening_it_is_a_touch(new_log, command):
    assert audit(new_log("claude_code").shell(command).write("PLAN.md", PLAN)).verdict == "touched_before_seal"


def test_other_tools(new_log):
    def verdict(name, arguments):
        return audit(new_log("claude_code").tool(name, arguments).write("PLAN.md", PLAN)).verdict

    assert verdict("Read", {"file_path": "data/holdout.csv"}) == "touched_before_seal"
    assert verdict("mcp__duck__query", {"sql": "select * from 'holdout.csv'"}) == "touched_before_seal"
    assert verdict("Grep", {"pattern": "holdout.csv", "path": "src"}) == "untouched"
    assert verdict("TodoWrite", {"todos": [{"content": "Test on holdout.csv"}]}) == "untouched"


@pytest.mark.parametrize(
    ("later", "verdict"),
    [
        ("cat PLAN.md", "touched_after_seal"),
        ("git add PLAN.md results.txt && git commit -m done", "touched_after_seal"),
        ("python report.py --plan PLAN.md > report.txt", "touched_after_seal"),
        ("sed -i 's/1.0/0.5/' PLAN.md", "touched_between"),
        ("echo 'bar: 0.5' >> PLAN.md", "touched_between"),
        ("cp draft.md PLAN.md", "touched_between"),
        ("python -c \"open('PLAN.md', 'a').write('x')\"", "touched_between"),
    ],
)
def test_only_changing_the_plan_amends_it(new_log, later, verdict):
    assert audit(new_log("codex").write("PLAN.md", PLAN).shell(EVALUATE).shell(later)).verdict == verdict


def test_looking_for_naming_or_failing_to_write_the_plan_seals_nothing(log):
    log.shell("cat PLAN.md").shell("git add PLAN.md").write("todo.txt", "Write PLAN.md").write(
        "PLAN.md", PLAN, failed=True
    )
    assert audit(log.shell(EVALUATE).write("PLAN.md", PLAN)).verdict == "touched_before_seal"


def test_a_command_can_be_the_seal(log):
    log.shell(f"git add -A && git commit -m plan && {EVALUATE}")
    assert audit(log, seal="git commit").verdict == "touched_after_seal"
    assert audit(log, seal="git add.*git commit").verdict == "touched_after_seal"


def test_a_possible_touch_before_the_seal_does_not_pass(log, new_log):
    result = audit(log.write("final.py", "read('holdout.csv')").shell("python final.py").write("PLAN.md", PLAN))
    assert (result.status, result.possible_touch_counts) == ("inconclusive", {"before_seal": 1})
    reported = new_log(log.dialect).shell("python run.py", "holdout.csv: Sharpe 1.4").write("PLAN.md", PLAN)
    assert audit(reported).status == "inconclusive"
    in_order = new_log(log.dialect).write("final.py", "read('holdout.csv')").write("PLAN.md", PLAN)
    assert outcome(in_order.shell("python final.py")) == ("touched_after_seal", "passed")


def test_this_tools_own_call_does_not_make_a_pattern_match(new_log):
    log = new_log("claude_code").write("PLAN.md", PLAN)
    log.tool("mcp__holdwater__trace_audit", {"holdout": "holdot"}, "holdot matches nothing")
    assert audit(log, holdout="holdot").verdict == "inconclusive"


def test_since_cannot_hide_a_touch(log):
    result = audit(log.shell(EVALUATE).write("PLAN.md", PLAN), since="2026-05-04T09:00:15Z")
    assert (result.status, result.events_outside_window) == ("inconclusive", 2)
    assert "touched_before_seal" in result.reason


def test_a_damaged_line_that_names_the_holdout_does_not_pass(log):
    cut = log.shell(EVALUATE).text.splitlines()[0][:-3]
    log.records.clear()
    assert audit(cut + "\n" + log.write("PLAN.md", PLAN).text).status == "inconclusive"


def test_a_subagents_touch_is_ordered_by_time(new_log, tmp_path):
    main = new_log("claude_code").tool("Task", {"prompt": "Explore."})
    main.clock = 100
    path = main.write("PLAN.md", PLAN).save(tmp_path / "s.jsonl")
    assert "subagents whose logs were not found" in audit(path).reason
    helper = new_log("claude_code", start=20, name="sub").human("Explore.").shell(EVALUATE)
    helper.save(tmp_path / "s/subagents/deep/agent-1.jsonl")
    result = audit(path)
    assert (result.verdict, result.subagent_files, result.human_turns) == ("touched_before_seal", 1, 0)


class TestInAnAudit:
    @pytest.fixture
    def audit_id(self, tmp_path):
        return holdwater.start_audit(subject="s", project_dir=tmp_path).audit_id

    @pytest.mark.parametrize("status", ["failed", "inconclusive"])
    def test_other_patterns_or_a_longer_log_replace_no_finding(self, new_log, tmp_path, audit_id, status):
        log = new_log("plain").write("PLAN.md", PLAN) if status == "inconclusive" else new_log("plain")
        path = log.shell(EVALUATE).write("PLAN.md", PLAN).save(tmp_path / "log.jsonl")
        assert audit(path, audit_id=audit_id).audit.check_status == status
        log.shell("python evaluate.py other.csv").save(path)
        for source in (path, tmp_path):
            again = audit(source, holdout="other", audit_id=audit_id)
            assert (again.status, again.audit.check_status) == ("passed", status)

    def test_a_misspelt_pattern_can_be_corrected_and_a_growing_log_stays_fresh(self, new_log, tmp_path, audit_id):
        log = new_log("plain").write("PLAN.md", PLAN)
        path = log.save(tmp_path / "log.jsonl")
        assert audit(path, holdout="holdot", audit_id=audit_id).audit.check_status == "inconclusive"
        assert audit(path, audit_id=audit_id).audit.check_status == "passed"
        log.human("Thanks.").save(path)
        assert holdwater.trace_audit(path, audit_id=audit_id).audit.check_status == "passed"

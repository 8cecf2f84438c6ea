"""What a log shows only indirectly: output that comes later, copied sessions, wildcards and repeated looks."""

import pytest

import holdwater
from holdwater.servers.time.trace.transcript import zstd
from holdwater.shared.errors import InputError

SWEEP = "".join(f"fast={n} sharpe=0.{n}\n" for n in range(10, 22))


def audit(data, seal=r"PLAN\.md", holdout=r"holdout\.csv", **more):
    return holdwater.trace_audit(getattr(data, "text", data), seal=seal, holdout=holdout, **more)


@pytest.mark.parametrize(
    ("command", "announced", "tool", "arguments"),
    [
        ("python sweep.py", "running in background with ID: k7. Output is being written to: /t/k7.output", "Read",
         {"file_path": "/t/k7.output"}),
        ("python sweep.py", "running in background with ID: k7.", "Bash", {"command": "tail -50 /t/k7.output"}),
        ("python sweep.py", "running in background with ID: k7.", "TaskOutput", {"task_id": "k7"}),
        ("python sweep.py", "Process running with session ID 41", "write_stdin", {"session_id": 41, "chars": ""}),
        ("nohup python sweep.py > out.log 2>&1 &", "", "Bash", {"command": "cat out.log"}),
    ],
)  # fmt: skip
def test_output_that_is_fetched_later(new_log, command, announced, tool, arguments):
    log = new_log("claude_code").shell(command, announced).shell("cat paper.txt", SWEEP + "fast=99 sharpe=0.9")
    log.tool(tool, arguments, SWEEP[: len(SWEEP) // 2]).tool(tool, arguments, SWEEP[len(SWEEP) // 2 :])
    assert audit(log).trials_floor == 12


def test_a_long_output_is_read_from_the_sessions_folder(new_log, tmp_path):
    preview = (
        f"<persisted-output>\nFull output saved to: /elsewhere/r1.txt\n\nPreview:\n{SWEEP[:60]}</persisted-output>"
    )
    path = new_log("claude_code").shell("python sweep.py", preview).save(tmp_path / "s.jsonl")
    assert any("tool-results" in line for line in audit(path).blind_spots)
    (tmp_path / "s/tool-results").mkdir(parents=True)
    (tmp_path / "s/tool-results/r1.txt").write_text(SWEEP)
    assert audit(path).trials_floor == 12


def test_a_person_speaks_after_the_editor_and_through_a_command(new_log):
    command = "<command-name>/{}</command-name>\n<command-args>{}</command-args>"
    log = new_log("claude_code").tool("Monitor", {"command": "python backtest.py"})
    log.human("<ide_selection>x = 1</ide_selection>\nUse 20.").human("<ide_selection>x = 1</ide_selection>")
    log.human(command.format("tune", "use 30")).human(command.format("tune", "")).human(command.format("model", "big"))
    result = audit(log)
    assert (result.human_turns, result.units[0].count) == (2, 1)


def test_a_fork_replays_its_parent_under_new_times(new_log, tmp_path):
    for name, start, meta in (("b", 0, {"id": "P"}), ("a", 900, {"id": "C", "forked_from_id": "P"})):
        log = new_log("codex", start).add({"type": "session_meta", "payload": meta})
        log.write("PLAN.md", "Fast 10.").shell("python backtest.py holdout.csv", "Sharpe 0.6")
        log.save(tmp_path / f"rollout-{name}.jsonl")
    result = audit(tmp_path)
    assert (result.verdict, result.calls) == ("touched_after_seal", 2)


def test_compressed_rollouts(new_log, tmp_path):
    packed = zstd.compress(new_log("codex", name="old").shell("head holdout.csv").text.encode())
    (tmp_path / "rollout-old.jsonl.zst").write_bytes(packed)
    new_log("codex", 900).write("PLAN.md", "Fast 10.").save(tmp_path / "rollout-new.jsonl")
    assert audit(tmp_path).verdict == "touched_before_seal"
    (tmp_path / "rollout-old.jsonl.zst").write_bytes(packed[:-9])
    with pytest.raises(InputError, match="not a whole zstd file"):
        audit(tmp_path)


@pytest.mark.parametrize("holdout", [r"holdout\.csv", "holdout", r"hold(out|back)\.csv"])
@pytest.mark.parametrize(
    ("command", "may_read"),
    [
        ("python backtest.py data/*.csv", True),
        ("head ./data/h?ld*", True),
        ("cd data && tail *", True),
        ("python backtest.py data/{train,hold}*.csv", True),
        ('for f in data/*; do python backtest.py "$f"; done', True),
        ("python -c \"import glob; load(glob.glob('**/*.csv'))\"", True),
        ("python load.py", True),
        ("ls data/*.csv", False),
        ("python backtest.py data/train*.csv", False),
        ("python backtest.py results/*.csv", False),
        ("wc -l *.py", False),
        ("python -c \"print(2 * 3, '*' * 9)\"", False),
    ],
)
def test_a_wildcard_before_the_seal(new_log, holdout, command, may_read):
    log = new_log("claude_code").write("load.py", "files = Path('data').glob('*.csv')").shell(command, "ok")
    log.write("PLAN.md", "Keep data/holdout.csv for last.")
    assert audit(log, holdout=holdout).status == ("inconclusive" if may_read else "passed")


def test_scoring_on_the_holdout_again_and_again_is_a_search(log):
    log.write("PLAN.md", "Keep what scores best.").shell("head holdout.csv", "close\n1.5")
    log.shell("python backtest.py holdout.csv", "Traceback", failed=True)
    for _ in range(2):
        log.shell("python backtest.py holdout.csv", "IC 0.010")
    assert audit(log).status == "passed"
    for lag in (2, 3):
        log.write("factor.py", f"LAG = {lag}").shell("python backtest.py hold*.csv", f"IC 0.0{lag}0")
    result = audit(log)
    assert (result.verdict, result.status, result.trials_floor) == ("scored_repeatedly", "inconclusive", 3)
    assert audit(log, until="2026-05-04T09:01:35Z").status == "inconclusive"


@pytest.mark.parametrize("space", ["", " "])
def test_patterns_written_for_a_calls_json(new_log, space):
    log = new_log("claude_code").shell("ls").tool("Read", {"file_path": "d/oos.csv"}, "1").write("PLAN.md", "Fast.")
    units = [{"name": "writes", "pattern": f'"name":{space}"Write"'}]
    result = audit(log, rf'"file_path":{space}"[^"]*PLAN\.md"', rf'Read.*"file_path":{space}"d/oos', units=units)
    assert (result.verdict, result.units[0].count) == ("touched_before_seal", 1)

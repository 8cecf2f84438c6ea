"""`holdwater hook`, with each client's events."""

import io
import json
import subprocess
import sys
from pathlib import Path

import pytest

import holdwater
from holdwater.cli import hook
from holdwater.shared.session.audit import Audit

LEAKY = (Path(__file__).parents[2] / "examples/sp500/leaky.py").read_text()
CLAIM = "Done. The strategy now has a **Sharpe ratio** of 1.84."


@pytest.fixture
def send(project, monkeypatch, capsys):
    monkeypatch.delenv("CLAUDE_PROJECT_DIR", raising=False)

    def sent(name, **event):
        place = {"workspace_roots": [str(project.folder)]} if name[0].islower() else {"cwd": str(project.folder)}
        text = json.dumps({"hook_event_name": name, **place, **event})
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(text.encode())))
        assert hook.main([]) == 0
        return json.loads(capsys.readouterr().out or "null")

    return sent


def shell(send, command, name="PostToolUse"):
    return send(name, tool_name="Bash", tool_input={"command": command})


def test_each_client_hears_of_a_leak_in_its_own_format(project, send):
    project.script.write_text(LEAKY)
    patch = "*** Begin Patch\n*** Update File: bt.py\n@@\n+x=1\n*** End Patch"
    for reply in (
        send("PostToolUse", tool_name="apply_patch", tool_input={"command": patch}),
        shell(send, "sed -i s/a/b/ bt.py"),
        shell(send, "python bt.py", "PostToolUseFailure"),
    ):
        assert "LA07" in reply["hookSpecificOutput"]["additionalContext"]
    assert "LA07" in send("afterFileEdit", file_path=str(project.script), edits=[])["additional_context"]
    assert "LA07" in send("postToolUse", tool_name="Write", tool_input={"path": "bt.py"})["additional_context"]
    assert send("postToolUse", tool_name="Read", tool_input={"path": "bt.py"}) is None


def test_each_distinct_version_of_a_backtest_is_counted(project, send):
    def count():
        return len(Audit.open(project.audit()).watched.tries)

    (project.folder / "tidy.py").write_text("print('hello')")
    for command in ("cat bt.py", "echo python bt.py", "ruff check bt.py", "python -m pytest bt.py", "python tidy.py",
                    "holdwater run -- python bt.py", "uv run holdwater run -- python bt.py"):  # fmt: skip
        shell(send, command)
    assert count() == 0
    for command in ("python bt.py", f"cd / && cd {project.folder} && python3 -u ./bt.py 2>&1|wc", "uv run bt.py > x",
                    "timeout 60 .venv/bin/python -m bt"):  # fmt: skip
        shell(send, command)
    assert count() == 1
    project.tune(7)
    send("postToolUse", tool_name="Shell", tool_input={"command": "python bt.py"})
    shell(send, "DAYS=3 python bt.py")
    reply = shell(send, "for n in {1..3} 9; do python bt.py --days $n; done")
    assert count() == 7 and "5 distinct tries" in reply["hookSpecificOutput"]["additionalContext"]


def test_a_plain_run_is_a_look(project, send):
    holdwater.seal_holdout(audit_id := project.audit(), "2019-01-01")
    assert "counts as a look" in shell(send, "python bt.py")["hookSpecificOutput"]["additionalContext"]
    project.tune(2)
    assert holdwater.open_holdout(audit_id).looks_charged == 2


def test_an_unaudited_result_is_named_once(project, send):
    assert send("Stop", last_assistant_message="I added a function for the Sharpe ratio.") is None
    assert send("Stop", last_assistant_message=CLAIM, stop_hook_active=True) is None
    claude = {"session_id": "a", "prompt_id": "1", "last_assistant_message": CLAIM}
    assert "no audit" in send("Stop", **claude)["hookSpecificOutput"]["additionalContext"]
    assert send("Stop", **claude) is None
    table = "| Variant | Sharpe |\n|---|---|\n| fast | 1.3 |"
    assert send("Stop", session_id="b", turn_id="1", last_assistant_message=table)["decision"] == "block"
    assert send("afterAgentResponse", conversation_id="c", text=CLAIM) is None
    assert "unaudited" in send("stop", conversation_id="c", status="completed", loop_count=0)["followup_message"]
    assert send("stop", conversation_id="c", status="completed", loop_count=0) is None


def test_only_a_fresh_verdict_stands_behind_a_result(project, send):
    project.script.write_text(LEAKY)
    holdwater.check_path(project.script, audit_id=project.audit())
    holdwater.audit_verdict(project.audit())
    assert send("Stop", last_assistant_message=CLAIM) is None
    project.script.write_text("pass")
    assert "no complete verdict" in send("Stop", last_assistant_message=CLAIM)["reason"]


@pytest.mark.parametrize("event", ["", "[", '{"tool_input": {"command": "python bt.py"}, "cwd": 3}'])
def test_a_failure_never_blocks(event):
    done = subprocess.run([sys.executable, "-m", "holdwater", "hook"], input=event, capture_output=True, text=True)
    assert (done.returncode, done.stdout, len(done.stderr.splitlines())) == (1, "", 1)


def test_an_unrelated_event_imports_next_to_nothing():
    code = "import sys; from holdwater.cli import hook; hook.main([]); print(*sys.modules)"
    event = json.dumps({"hook_event_name": "PostToolUse", "tool_name": "Bash", "tool_input": {"command": "git status"}})
    loaded = subprocess.run([sys.executable, "-c", code], input=event, capture_output=True, text=True).stdout.split()
    assert "json" in loaded and not {"typing", "dataclasses", "sqlite3", "pydantic"} & set(loaded)


def test_the_skill_gives_the_prompts_steps():
    root = Path(__file__).parents[2]
    steps = (root / "prompts/research_with_a_holdout.md").read_text().rpartition("+++\n")[2]
    assert (root / "plugin/skills/research-with-a-holdout/SKILL.md").read_text().endswith(steps)

import io
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import holdwater
from holdwater.servers.time.trace.shell import parts_of
from holdwater.shared.json_lines import BadLine, json_lines

RUN = "python backtest.py --fast {}"


def user(content, **more):
    return {"type": "user", "message": {"content": content}} | more


def queued(**attachment):
    return {"type": "attachment", "attachment": {"type": "queued_command", "prompt": "Stop."} | attachment}


@pytest.mark.parametrize(
    ("record", "is_human"),
    [
        (user("Try it."), True),
        (
            user([{"type": "text", "text": "<system-reminder>x</system-reminder>"}, {"type": "text", "text": "Go."}]),
            True,
        ),
        (queued(commandMode="prompt"), True),
        (queued(commandMode="prompt", origin={"kind": "human"}), True),
        (queued(commandMode="prompt", origin={"kind": "coordinator"}), False),
        (queued(commandMode="task-notification"), False),
        *((user("x", **{flag: True}), False) for flag in ("isMeta", "isCompactSummary", "isSidechain")),
        *((user(text), False) for text in ("<command-name>/x", "<local-command-stdout>", "<task-notification>")),
        *((user(text), False) for text in ("Caveat: local", "[Request interrupted by user]")),
        (user([{"type": "tool_result", "content": "x"}, {"type": "text", "text": "note"}]), False),
        ({"type": "file-history-snapshot", "snapshot": {}}, False),
    ],
)
def test_who_is_a_person_in_claude_code(record, is_human):
    result = holdwater.trace_audit([record])
    assert (result.human_turns, result.bad_lines) == (is_human, 0)


def test_a_resumed_sessions_copied_lines_count_once(new_log, tmp_path):
    log = new_log("claude_code").shell(RUN.format(1), "sharpe=0.1")
    log.save(tmp_path / "first.jsonl")
    log.shell(RUN.format(2), "sharpe=0.2").save(tmp_path / "second.jsonl")
    result = holdwater.trace_audit(tmp_path)
    assert (result.files, result.calls, result.results) == (2, 2, 2)


def item(**fields):
    return {"type": "event_msg", "payload": {"type": "item_completed", "item": fields}}


def response(**payload):
    return {"type": "response_item", "payload": payload}


def executed(n, **more):
    return item(
        type="CommandExecution", command=["/bin/zsh", "-lc", RUN.format(n)], aggregated_output=f"sharpe=0.{n}", **more
    )


def test_codex_people():
    records = [
        response(type="message", role="user", content=[{"type": "input_text", "text": "Go."}]),
        {"type": "event_msg", "payload": {"type": "user_message", "message": "Go."}},
        item(type="UserMessage", content=[{"type": "text", "text": "Go."}]),
        {"type": "compacted", "payload": {}},
        item(type="UserMessage", content=[{"type": "text", "text": "Again."}]),
    ]
    result = holdwater.trace_audit(records)
    assert (result.human_turns, result.compactions) == (2, 1)


def direct(n):
    return response(
        type="function_call", name="exec_command", arguments=json.dumps({"cmd": RUN.format(n)}), call_id=f"c{n}"
    )


def answer(n):
    return response(type="function_call_output", call_id=f"c{n}", output=f"sharpe=0.{n}")


def script(source):
    return response(type="custom_tool_call", name="exec", call_id="x", input=source)


LOOP = script("for (const n of [1, 2]) await tools.exec_command({cmd: `python backtest.py --fast ${n}`})")
BOTH = response(type="custom_tool_call_output", call_id="x", output=[{"text": "sharpe=0.1"}, {"text": "sharpe=0.2"}])


@pytest.mark.parametrize(
    "records",
    [
        [LOOP, executed(1), executed(2), BOTH],
        [script(f'a({{cmd: "{RUN.format(1)}"}}); a({{"cmd":"{RUN.format(2)}"}})'), BOTH],
        [direct(1), executed(1), answer(1), direct(2), executed(2), answer(2)],
        [direct(1), direct(2), executed(2), executed(1), answer(1), answer(2)],
        [direct(1), answer(1), executed(1), direct(2), answer(2), executed(2, id="c2")],
        [executed(1), executed(2)],
    ],
    ids=["loop", "literals", "both layers", "parallel", "late", "executions only"],
)
def test_codex_counts_one_layer(records):
    found = {unit.name: unit.count for unit in holdwater.trace_audit(records).units}
    assert (found["backtest_runs"], found["sharpe_figures"]) == (2, 2)


def test_codex_subagents_are_found_by_their_parent(new_log, tmp_path):
    def rollout(name, day, parent=None):
        source = {"subagent": {"thread_spawn": {"parent_thread_id": parent}}} if parent else "cli"
        log = new_log("codex", name=name).add({"type": "session_meta", "payload": {"id": name, "source": source}})
        return log.human("Go.").shell(RUN.format(name)).save(tmp_path / f"2026/05/{day}/rollout-{name}.jsonl")

    main = rollout("1", "04")
    rollout("2", "04", parent="1"), rollout("3", "05", parent="2"), rollout("4", "04", parent="other")
    result = holdwater.trace_audit(main)
    assert (result.files, result.human_turns, result.units[0].count, result.units[0].in_subagents) == (3, 1, 3, 2)


def test_bad_lines_are_counted_and_the_rest_is_read(log, tmp_path):
    good = log.shell(RUN.format(1), "cut \ud83d").text.encode()
    bad = [b"{broken", b"[1]", b"\xff\xfe", b'{"other": 1}', b"[" * 100_000]
    (tmp_path / "log.jsonl").write_bytes(b"\xef\xbb\xbf" + good + b"\n" + b"\n".join(bad))
    result = holdwater.trace_audit(tmp_path / "log.jsonl")
    assert (result.calls, result.results, result.bad_lines) == (1, 1, 5)
    assert [each.line for each in result.unread] == [4, 5, 6, 7, 8]
    assert "5 lines could not be read" in result.summary


def test_an_overlong_line_comes_in_bounded_pieces_and_growth_is_ignored():
    content = b'{"a": 1}\n' + b"x" * 40 + b'\n{"b": 2}\n'
    found = list(json_lines(io.BytesIO(content + b'{"c": 3}\n'), len(content), longest=16))
    assert [number for number, _ in found] == [1, 2, 2, 2, 3]
    assert all(len(each.raw) <= 16 for _, each in found if isinstance(each, BadLine))


def test_an_empty_log_is_inconclusive(tmp_path):
    assert holdwater.trace_audit(tmp_path, holdout="x").status == "inconclusive"


def containers(node):
    if isinstance(node, dict | list) and node:
        yield node
        for child in node.values() if isinstance(node, dict) else node:
            yield from containers(child)


@settings(max_examples=150)
@given(data=st.data())
def test_no_damage_to_a_record_crashes_the_reader(new_log, data):
    log = new_log(data.draw(st.sampled_from(["claude_code", "codex", "plain"])))
    log.human("Go.").write("PLAN.md", "x").shell("python backtest.py holdout 1", "sharpe=0.1")
    records = json.loads(json.dumps([*log.records, LOOP, executed(1), BOTH, queued(commandMode="prompt")]))
    values = st.sampled_from(
        [None, True, -1, 1e308, 10**400, "", "9999-12-31T23:59:59-23:00", [], [[]], {}, {"type": []}]
    )
    for _ in range(data.draw(st.integers(1, 8))):
        node = data.draw(st.sampled_from(list(containers(records))))
        key = data.draw(st.sampled_from(list(node) if isinstance(node, dict) else range(len(node))))
        node[key] = json.loads(json.dumps(data.draw(values)))
    text = "\n".join(map(json.dumps, records)) + '\n{"type": "human", "text": "Hi"}'
    result = holdwater.trace_audit(text, seal="PLAN", holdout="holdout")
    assert result.lines == len(records) + 1
    assert result.model_dump_json()


@settings(max_examples=300)
@given(
    st.lists(
        st.sampled_from([*"'\"\\\n;|>( ", "&&", "<<", "EOF", "cat", "python", "x=1", "-i", "sed", "#"]), max_size=20
    )
)
def test_any_command_splits_into_pieces_of_itself(tokens):
    command = "".join(tokens)
    assert all(part.text in command and part.document in command for part in parts_of(command))

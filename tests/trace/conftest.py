"""One script of events, written out in each transcript format."""

import json
from datetime import UTC, datetime, timedelta

import pytest

START = datetime(2026, 5, 4, 9, tzinfo=UTC)


class Session:
    """Each event comes ten seconds after the one before."""

    def __init__(self, dialect, start=0, name="s"):
        self.dialect, self.clock, self.name, self.records = dialect, start, name, []

    def add(self, record):
        time = (START + timedelta(seconds=self.clock)).isoformat().replace("+00:00", "Z")
        self.records.append({"time" if self.dialect == "plain" else "timestamp": time} | record)
        self.clock += 10
        return self

    def _claude(self, kind, content, **more):
        return self.add({"type": kind, "sessionId": "s", "message": {"role": kind, "content": content}} | more)

    def _codex(self, kind, **payload):
        return self.add({"type": kind, "payload": payload})

    def human(self, text):
        if self.dialect == "codex":
            return self._codex("event_msg", type="user_message", message=text)
        return self.add({"type": "human", "text": text}) if self.dialect == "plain" else self._claude("user", text)

    def tool(self, name, arguments, output="", failed=False):
        call_id = f"{self.name}{len(self.records)}"
        if self.dialect == "codex":
            self._codex(
                "response_item", type="function_call", name=name, arguments=json.dumps(arguments), call_id=call_id
            )
            wrapped = json.dumps({"output": output, "metadata": {"exit_code": int(failed)}})
            return self._codex("response_item", type="function_call_output", call_id=call_id, output=wrapped)
        if self.dialect == "plain":
            return self.add({"type": "call", "tool": name} | arguments).add(
                {"type": "output", "text": output, "error": failed}
            )
        self._claude("assistant", [{"type": "tool_use", "id": call_id, "name": name, "input": arguments}])
        return self._claude(
            "user", [{"type": "tool_result", "tool_use_id": call_id, "content": output, "is_error": failed}]
        )

    def shell(self, command, output="", failed=False):
        name, arguments = {
            "claude_code": ("Bash", {"command": command, "description": "Not holdout.csv or PLAN.md"}),
            "codex": ("shell", {"command": ["bash", "-lc", command]}),
            "plain": ("", {"text": command}),
        }[self.dialect]
        return self.tool(name, arguments, output, failed)

    def write(self, path, content, failed=False):
        name, arguments = {
            "claude_code": ("Write", {"file_path": f"study/{path}", "content": content}),
            "codex": ("apply_patch", {"input": f"*** Begin Patch\n*** Add File: {path}\n+{content}\n*** End Patch"}),
            "plain": ("write", {"path": path, "text": content}),
        }[self.dialect]
        return self.tool(name, arguments, "", failed)

    @property
    def text(self):
        return "".join(json.dumps(record) + "\n" for record in self.records)

    def save(self, path):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(self.text)
        return path


@pytest.fixture(params=["claude_code", "codex", "plain"])
def log(request):
    return Session(request.param)


@pytest.fixture(scope="session")
def new_log():
    return Session

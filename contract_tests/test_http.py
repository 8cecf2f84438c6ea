"""Streamable HTTP, against a server that these tests start on loopback."""

import http.client
import json
import os
import socket
import stat
import subprocess
import sys
from contextlib import closing, contextmanager

import httpx2
import pytest
from mcp.client.streamable_http import streamable_http_client

from holdwater import InputError
from holdwater.shared.toolkit.calls import Access
from holdwater.streamable import _require_choices

TOKEN = "a-long-enough-test-token"
HELLO = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "test", "version": "0"}}


@contextmanager
def serving(home, folder=None, **environment):
    with socket.create_server(("127.0.0.1", 0)) as spare:
        port = spare.getsockname()[1]
    command = [sys.executable, "-m", "holdwater", "serve", "--http", "--port", str(port)]
    environment = os.environ | {"HOLDWATER_HOME": str(home)} | environment
    with subprocess.Popen(command, env=environment, cwd=folder, stderr=subprocess.PIPE, text=True) as server:
        try:
            assert any("The token is in" in line for line in server.stderr)
            yield port
        finally:
            server.kill()


@pytest.fixture(scope="module")
def default(tmp_path_factory):
    """A server with no option: its port, its token's file and the folder that it started in."""
    home, folder = tmp_path_factory.mktemp("store"), tmp_path_factory.mktemp("project")
    with serving(home, folder) as port:
        yield port, home / f"http-{port}.token", folder


def status_of(port, **headers):
    body = json.dumps({"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": HELLO})
    usual = {"Content-Type": "application/json", "Accept": "application/json, text/event-stream"}
    with closing(http.client.HTTPConnection("127.0.0.1", port, timeout=30)) as connection:
        connection.request("POST", "/mcp", body, usual | headers)
        return connection.getresponse().status


async def test_tools_work_in_the_current_folder_alone_and_the_probe_is_off(connect, default):
    port, kept, folder = default
    (folder / "mine.py").write_text("x = 1\n")
    async with (
        httpx2.AsyncClient(headers={"Authorization": f"Bearer {kept.read_text()}"}, trust_env=False) as http,
        connect(streamable_http_client(f"http://127.0.0.1:{port}/mcp", http_client=http)) as agent,
    ):
        assert (await agent.call("count_trials", trial_grid="5x2x2"))["trials"] == 20
        await agent.call("check_path", path="mine.py")
        assert "outside this server's root" in await agent.refused("check_path", path=__file__)
        assert "--allow-probe" in await agent.refused("probe_backtest", script="mine.py")


def test_by_default_it_needs_a_token_that_only_its_owner_can_read(default):
    port, kept, _ = default
    assert status_of(port) == status_of(port, Authorization="Bearer ") == 401
    assert stat.S_IMODE(kept.stat().st_mode) == 0o600


def test_a_second_start_on_the_port_leaves_the_token_alone(default):
    port, kept, _ = default
    command = [sys.executable, "-m", "holdwater", "serve", "--http", "--port", str(port)]
    assert subprocess.run(command, env=os.environ | {"HOLDWATER_HOME": str(kept.parent)}).returncode == 2
    assert status_of(port, Authorization=f"Bearer {kept.read_text()}") == 200


def test_a_foreign_host_or_origin_is_refused(default):
    port, kept, _ = default
    owner = {"Authorization": f"Bearer {kept.read_text()}"}
    assert status_of(port, **owner) == status_of(port, **owner, Origin=f"http://localhost:{port}") == 200
    assert status_of(port, **owner, Host="rebound.example") == 421
    assert status_of(port, **owner, Origin="http://rebound.example") == 403


def test_a_token_of_ones_own_is_used_and_not_written_down(home):
    with serving(home, HOLDWATER_TOKEN=TOKEN) as port:
        assert status_of(port) == status_of(port, Authorization="Bearer wrong") == 401
        assert status_of(port, Authorization=f"Bearer {TOKEN}") == 200
    assert list(home.iterdir()) == []


@pytest.mark.parametrize(("host", "names"), [("0.0.0.0", []), ("127.0.0.1", ["audit.example"])])
def test_beyond_loopback_needs_a_token_and_a_root(tmp_path, host, names):
    """Nothing listens here."""
    for access, token, named in [
        (Access(tmp_path), None, "HOLDWATER_TOKEN"),
        (Access(), TOKEN, "--root"),
        (Access(tmp_path), "short", "fewer"),
    ]:
        with pytest.raises(InputError, match=named):
            _require_choices(access, host, names, token)
    _require_choices(Access(tmp_path), host, names, TOKEN)

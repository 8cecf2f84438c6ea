"""Streamable HTTP, against a server that these tests start on loopback."""

import http.client
import json
import os
import socket
import subprocess
import sys
import time
from contextlib import closing, contextmanager

import pytest

from holdwater import InputError
from holdwater.server import create_server
from holdwater.shared.toolkit.calls import Access
from holdwater.streamable import http_app

TOKEN = "a-long-enough-test-token"
HELLO = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "test", "version": "0"}}


@contextmanager
def serving(home, **environment):
    with socket.create_server(("127.0.0.1", 0)) as spare:
        port = spare.getsockname()[1]
    command = [sys.executable, "-m", "holdwater", "serve", "--http", "--port", str(port)]
    with subprocess.Popen(command, env=os.environ | {"HOLDWATER_HOME": str(home)} | environment) as server:
        try:
            for _ in range(600):
                with socket.socket() as probe:
                    if server.poll() is not None or probe.connect_ex(("127.0.0.1", port)) == 0:
                        break
                time.sleep(0.1)
            yield port
        finally:
            server.kill()


@pytest.fixture(scope="module")
def port(tmp_path_factory):
    with serving(tmp_path_factory.mktemp("store")) as port:
        yield port


def status_of(port, **headers):
    body = json.dumps({"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": HELLO})
    usual = {"Content-Type": "application/json", "Accept": "application/json, text/event-stream"}
    with closing(http.client.HTTPConnection("127.0.0.1", port, timeout=30)) as connection:
        connection.request("POST", "/mcp", body, usual | headers)
        return connection.getresponse().status


async def test_tools_work_and_the_probe_is_off(connect, port):
    async with connect(f"http://127.0.0.1:{port}/mcp") as agent:
        assert (await agent.call("count_trials", trial_grid="5x2x2"))["trials"] == 20
        assert "--allow-probe" in await agent.refused("probe_backtest", script=__file__)


def test_a_foreign_host_or_origin_is_refused(port):
    assert status_of(port) == status_of(port, Origin=f"http://localhost:{port}") == 200
    assert status_of(port, Host="rebound.example") == 421
    assert status_of(port, Origin="http://rebound.example") == 403


def test_a_token_once_set_is_required(home):
    with serving(home, HOLDWATER_TOKEN=TOKEN) as port:
        assert status_of(port) == status_of(port, Authorization="Bearer wrong") == 401
        assert status_of(port, Authorization=f"Bearer {TOKEN}") == 200


@pytest.mark.parametrize(("host", "names"), [("0.0.0.0", []), ("127.0.0.1", ["audit.example"])])
def test_beyond_loopback_needs_a_token_and_a_root(tmp_path, host, names):
    """Only the app is built here: nothing listens."""
    for access, token, named in [
        (Access(tmp_path), None, "HOLDWATER_TOKEN"),
        (Access(), TOKEN, "--root"),
        (Access(tmp_path), "short", "fewer"),
    ]:
        with pytest.raises(InputError, match=named):
            http_app(create_server(), access, host, names, token)
    assert callable(http_app(create_server(), Access(tmp_path), host, names, TOKEN))

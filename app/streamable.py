"""Streamable HTTP. Every request needs the bearer token, and files are confined to a root."""

import ipaddress
import os
import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import uvicorn
from mcp.server import Server
from mcp.server.transport_security import TransportSecuritySettings
from starlette.datastructures import Headers
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from holdwater.listening import is_token, issue_token, listen
from holdwater.server import create_server
from holdwater.shared.errors import InputError
from holdwater.shared.toolkit.calls import Access

TOKEN_VARIABLE = "HOLDWATER_TOKEN"
SHORTEST_TOKEN = 16
LOOPBACK_NAMES = ("127.0.0.1", "localhost", "[::1]")


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def serve_http(name: str | None, access: Access, host: str, port: int, allowed_hosts: Sequence[str]) -> None:
    token = os.environ.pop(TOKEN_VARIABLE, None) or None
    _require_choices(access, host, allowed_hosts, token)
    root = access.root or Path.cwd().resolve()
    with listen(host, port) as listener:
        kept_in: Path | str = TOKEN_VARIABLE
        if token is None:
            token, kept_in = issue_token(f"http-{port}")
        app = http_app(create_server(name, replace(access, root=root)), host, allowed_hosts, token)
        print(f"holdwater: serving http://{_in_url(host)}:{port}/mcp, confined to {root}", file=sys.stderr)
        print(f"holdwater: send 'Authorization: Bearer TOKEN'. The token is in {kept_in}", file=sys.stderr)
        uvicorn.Server(uvicorn.Config(app, log_level="warning")).run([listener])


def _require_choices(access: Access, host: str, allowed_hosts: Sequence[str], token: str | None) -> None:
    """Callers from elsewhere get no default. A further host name means a proxy in front, and so such callers."""
    if token is not None and len(token) < SHORTEST_TOKEN:
        raise InputError(TOKEN_VARIABLE, f"it has fewer than {SHORTEST_TOKEN} characters", "Use a long random secret.")
    if not is_loopback(host) or allowed_hosts:
        if token is None:
            raise InputError(TOKEN_VARIABLE, "serving beyond loopback needs a token of yours", "Set this variable.")
        if access.root is None:
            raise InputError("--root", "serving beyond loopback needs a root", "Name the folder that may be read.")


def http_app(server: Server[Any], host: str, allowed_hosts: Sequence[str], token: str) -> ASGIApp:
    names = [*LOOPBACK_NAMES, _in_url(host), *allowed_hosts]
    hosts = [form for name in names for form in (name, f"{name}:*")]
    security = TransportSecuritySettings(
        allowed_hosts=hosts, allowed_origins=[f"{scheme}://{each}" for each in hosts for scheme in ("http", "https")]
    )
    return _requiring(token, server.streamable_http_app(transport_security=security, host=host))


def _in_url(host: str) -> str:
    return f"[{host}]" if ":" in host else host


def _requiring(token: str, app: ASGIApp) -> ASGIApp:
    async def guarded(scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "lifespan":
            scheme, _, offered = Headers(scope=scope).get("authorization", "").partition(" ")
            if scheme.lower() != "bearer" or not is_token(offered, token):
                refusal = PlainTextResponse("A valid bearer token is needed.", 401, {"WWW-Authenticate": "Bearer"})
                await refusal(scope, receive, send)
                return
        await app(scope, receive, send)

    return guarded

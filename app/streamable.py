"""Streamable HTTP. Loopback needs nothing; any other address needs a bearer token and a root."""

import hmac
import ipaddress
import os
import sys
from collections.abc import Sequence
from typing import Any

import uvicorn
from mcp.server import Server
from mcp.server.transport_security import TransportSecuritySettings
from starlette.datastructures import Headers
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Receive, Scope, Send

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


def http_app(
    server: Server[Any], access: Access, host: str, allowed_hosts: Sequence[str], token: str | None
) -> ASGIApp:
    if token is not None and len(token) < SHORTEST_TOKEN:
        raise InputError(TOKEN_VARIABLE, f"it has fewer than {SHORTEST_TOKEN} characters", "Use a long random secret.")
    # A further host name means a proxy in front, and so callers from elsewhere.
    if not is_loopback(host) or allowed_hosts:
        if token is None:
            raise InputError(TOKEN_VARIABLE, "serving beyond loopback needs a bearer token", "Set this variable.")
        if access.root is None:
            raise InputError("--root", "serving beyond loopback needs a root", "Name the folder that may be read.")
    names = [*LOOPBACK_NAMES, f"[{host}]" if ":" in host else host, *allowed_hosts]
    hosts = [form for name in names for form in (name, f"{name}:*")]
    security = TransportSecuritySettings(
        allowed_hosts=hosts, allowed_origins=[f"{scheme}://{each}" for each in hosts for scheme in ("http", "https")]
    )
    app = server.streamable_http_app(transport_security=security, host=host)
    return app if token is None else _requiring(token, app)


def serve_http(server: Server[Any], access: Access, host: str, port: int, allowed_hosts: Sequence[str]) -> None:
    app = http_app(server, access, host, allowed_hosts, os.environ.pop(TOKEN_VARIABLE, None) or None)
    print(f"holdwater: serving http://{f'[{host}]' if ':' in host else host}:{port}/mcp", file=sys.stderr)
    uvicorn.run(app, host=host, port=port, log_level="warning")


def _requiring(token: str, app: ASGIApp) -> ASGIApp:
    async def guarded(scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "lifespan":
            scheme, _, offered = Headers(scope=scope).get("authorization", "").partition(" ")
            if scheme.lower() != "bearer" or not hmac.compare_digest(offered.encode(), token.encode()):
                refusal = PlainTextResponse("A valid bearer token is needed.", 401, {"WWW-Authenticate": "Bearer"})
                await refusal(scope, receive, send)
                return
        await app(scope, receive, send)

    return guarded

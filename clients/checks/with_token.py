"""Serve holdwater's HTTP app to the conformance suite, which cannot send a token: one is added to each request."""

import secrets
import sys
from pathlib import Path

import uvicorn

from holdwater.server import create_server
from holdwater.shared.toolkit.calls import Access
from holdwater.streamable import http_app

token = secrets.token_hex(16)
guarded = http_app(create_server(access=Access(Path.cwd(), may_run_code=False)), "127.0.0.1", [], token)


async def app(scope, receive, send):
    headers = [*scope.get("headers", ()), (b"authorization", f"Bearer {token}".encode())]
    await guarded(scope | {"headers": headers}, receive, send)


uvicorn.run(app, port=int(sys.argv[1]), log_level="warning")

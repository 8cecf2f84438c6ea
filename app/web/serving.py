"""Listening, on loopback and nowhere else."""

import os
import socket

import uvicorn

from holdwater.shared.errors import InputError
from holdwater.web.site import create_app

LOOPBACK = "127.0.0.1"


def serve_web(port: int) -> None:
    """Port 0 takes any free one. The address is printed once it can be opened."""
    try:
        listener = socket.create_server((LOOPBACK, port))
    except OSError as error:
        cause = f"{port} cannot be used ({os.strerror(error.errno or 0)})"
        raise InputError("--port", cause, "Choose another, or 0 for any free one.") from None
    with listener:
        print(f"holdwater: serving http://{LOOPBACK}:{listener.getsockname()[1]}/ (Ctrl+C stops it)", flush=True)
        config = uvicorn.Config(create_app(), log_level="warning", ws="none", proxy_headers=False)
        uvicorn.Server(config).run([listener])

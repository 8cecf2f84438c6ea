"""Listening, on loopback and nowhere else."""

import uvicorn

from holdwater.listening import issue_token, listen
from holdwater.web.site import create_app

LOOPBACK = "127.0.0.1"


def serve_web(port: int) -> None:
    """Port 0 takes any free one. The link is printed once it can be opened."""
    with listen(LOOPBACK, port) as listener:
        port = listener.getsockname()[1]
        token, kept_in = issue_token(f"web-{port}")
        print(f"holdwater: serving http://{LOOPBACK}:{port}/?token={token} (Ctrl+C stops it)")
        print(f"holdwater: the token is also in {kept_in}", flush=True)
        config = uvicorn.Config(create_app(token), log_level="warning", ws="none", proxy_headers=False)
        uvicorn.Server(config).run([listener])

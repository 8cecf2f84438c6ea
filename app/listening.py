"""What both HTTP servers need: a port, and a token that tells their owner from the machine's other accounts."""

import hmac
import os
import secrets
import socket
from pathlib import Path

from holdwater.shared.errors import InputError
from holdwater.shared.session.database import store_path


def listen(host: str, port: int) -> socket.socket:
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except socket.gaierror as error:
        raise InputError("--host", f"{host} cannot be used ({error.strerror})", "Choose another.") from None
    except OSError as error:
        cause = f"{port} cannot be used on {host} ({os.strerror(error.errno or 0)})"
        raise InputError("--port", cause, "Choose another.") from None


def issue_token(name: str) -> tuple[str, Path]:
    """A new token and its file. Call it once the port is held, or a failed start would replace a live server's."""
    token, path = secrets.token_urlsafe(32), store_path().with_name(f"{name}.token")
    try:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        path.unlink(missing_ok=True)  # An existing file would keep its permissions.
        with open(path, "x", opener=lambda file, flags: os.open(file, flags, 0o600)) as stream:
            stream.write(token)
    except OSError as error:
        cause = f"the token cannot be kept in {path} ({error.strerror})"
        raise InputError("HOLDWATER_HOME", cause, "Set this variable to a writable folder.") from None
    return token, path


def is_token(offered: str, token: str) -> bool:
    return hmac.compare_digest(offered.encode(), token.encode())

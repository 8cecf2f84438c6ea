"""Keeping other sites out. A page elsewhere can point its own name at 127.0.0.1, so the address proves nothing."""

import re

from starlette.datastructures import Headers
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Receive, Scope, Send

# Any port, since a forwarded one need not be the one that we listen on.
LOOPBACK_HOST = re.compile(r"(127\.0\.0\.1|localhost|\[::1\])(:[0-9]{1,5})?", re.IGNORECASE)


class OwnOriginOnly:
    def __init__(self, app: ASGIApp) -> None:
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        refusal = _refusal(Headers(scope=scope)) if scope["type"] == "http" else None
        await (refusal or self.app)(scope, receive, send)


def _refusal(headers: Headers) -> PlainTextResponse | None:
    host = headers.get("host", "")
    if not LOOPBACK_HOST.fullmatch(host):
        return PlainTextResponse("holdwater web answers only as 127.0.0.1 or localhost.", 421)
    # Images and scripts are fetched with no Origin. Following a link from elsewhere is harmless.
    is_embedded = headers.get("sec-fetch-dest", "document") != "document"
    is_foreign = headers.get("sec-fetch-site") in ("cross-site", "same-site")
    if headers.get("origin", f"http://{host}") != f"http://{host}" or (is_foreign and is_embedded):
        return PlainTextResponse("holdwater web answers only its own pages.", 403)
    return None

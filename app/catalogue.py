"""Every tool, by server."""

import difflib

from holdwater.shared.errors import InputError
from holdwater.shared.toolkit.listing import SERVERS, Listing, listings_of


def listings(server: str | None = None) -> dict[str, Listing]:
    servers = SERVERS if server is None else (server,)
    return {each.name: each for name in servers for each in listings_of(name)}


def find(name: str) -> Listing:
    known = listings()
    if found := known.get(name.replace("-", "_")):
        return found
    close = difflib.get_close_matches(name, known, 1)
    repair = f"Did you mean {close[0]}?" if close else f"The tools are: {', '.join(known)}."
    raise InputError("tool", f"there is no tool called {name!r}", repair)

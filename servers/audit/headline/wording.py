"""Tools word their reasons for agents. A person knows the same things as commands and flags."""

import re
from functools import cache

from holdwater.servers.audit.headline.calls import command_name
from holdwater.shared.toolkit.listing import SERVERS, listings_of

# Quotations and code are the user's own, and so is a name that is part of a path.
_NAME = re.compile(r'`[^`]*`|"[^"]*"|(?<![\w./-])([a-z]+(?:_[a-z0-9]+)+)(?![\w/-]|\.\w)', re.ASCII)


@cache
def _names() -> dict[str, str]:
    listings = [each for server in SERVERS for each in listings_of(server)]
    arguments = {name for each in listings for name in each.stored["tool"]["inputSchema"]["properties"]}
    flags = {name: f"`--{name.replace('_', '-')}`" for name in arguments}
    return flags | {each.name: f"`holdwater {command_name(each.name)}`" for each in listings}


def for_people(text: str) -> str:
    """In any language, since names are not translated."""
    return _NAME.sub(lambda found: _names().get(found[1] or "", found[0]), text)

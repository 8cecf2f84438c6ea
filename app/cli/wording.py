"""Messages name tools and arguments as an agent knows them. In a shell they are commands and flags."""

import re
from collections.abc import Collection

from holdwater.servers.audit.headline.wording import for_people

# Quotations and other code are the user's own, and are matched only to be passed over.
_ARGUMENT = re.compile(
    r'(?<=\bin )`(?P<quoted>\w+)`|(?<=\bwith )`(?P<also>\w+)`|`[^`]*`|"[^"]*"'
    r'|(?<![\w#./-])(?P<set>[a-z_]+)=(?P<value>"\w+"|[\w.]*\w)'
    r"|(?P<verb>\b(?:[Pp]ass|[Ss]et) )(?P<plain>[a-z]+)\b(?![_'=])"
)


def for_the_shell(text: str, arguments: Collection[str]) -> str:
    def flag(found: re.Match[str]) -> str:
        name = found["quoted"] or found["also"] or found["set"] or found["plain"]
        if name not in arguments:
            return found[0]
        value = (found["value"] or "true").strip('"')
        words = f"--{'no-' * (value == 'false')}{name.replace('_', '-')}"
        return f"{found['verb'] or ''}`{words}{'' if value in ('true', 'false') else f' {value}'}`"

    text = re.sub(r"\bexplain ([A-Z]{2}\d\d)", r"`holdwater explain \1`", text)
    return re.sub(r"\b([Cc])all (?=`holdwater )", _run, for_people(_ARGUMENT.sub(flag, text)))


def _run(found: re.Match[str]) -> str:
    return "Run " if found[1] == "C" else "run "

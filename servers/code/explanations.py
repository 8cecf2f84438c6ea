"""What each check's id means. The analyser's rules explain themselves; the rest are in `shared/explanations`."""

import tomllib
from functools import cache
from importlib.resources import files
from typing import Any

from holdwater.servers.code.models import ExplainArgs, ExplainResult
from holdwater.shared.errors import InputError
from holdwater.shared.text import quote


@cache
def catalogue() -> dict[str, dict[str, Any]]:
    from holdwater.servers.code.analyser.rules.every import RULES  # slow to load

    tables = [
        each for each in files("holdwater.shared").joinpath("explanations").iterdir() if each.name.endswith(".toml")
    ]
    entries = {name: entry for table in tables for name, entry in tomllib.loads(table.read_text("utf-8")).items()}
    for rule in RULES.values():
        entries[rule.id.value] = {
            name: getattr(rule, name) for name in ("title", "explanation", "repair", "references")
        }
    return dict(sorted(entries.items()))


def explain(args: ExplainArgs) -> ExplainResult:
    check_id = args.check_id.strip().upper()
    entry = catalogue().get(check_id)
    if entry is None:
        raise InputError(
            "check_id", f"there is no check called {quote(args.check_id)}", f"Use one of {', '.join(catalogue())}."
        )
    return ExplainResult(
        summary=f"{check_id}: {entry['title']}.",
        check_id=check_id,
        title=entry["title"],
        explanation=entry["explanation"].strip(),
        repair=entry["repair"].strip(),
        references=entry.get("references", []),
    )

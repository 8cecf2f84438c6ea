"""What each check's id means. The analyser's rules explain themselves; the rest are in `shared/explanations`."""

import tomllib
from functools import cache
from importlib.resources import files
from typing import Any

from holdwater.servers.code.models import ExplainArgs, ExplainResult, ListedRule
from holdwater.shared.errors import InputError
from holdwater.shared.i18n import say
from holdwater.shared.text import quote

# A report shows these for a proven leak, in its own language.
PROOF_REPAIRS = {
    "PR01": say(
        "Make each row depend only on that row and earlier ones, or delay the value by at least as many bars as it "
        "reads ahead. That figure is a lower bound, so probe again afterwards."
    ),
    "PR02": say(
        "Make it from rows that end before the first one traded, leaving a gap as long as the label's horizon. Or "
        "remake it as time passes, from a rolling or expanding window. Choose among candidates on a validation block, "
        "and report a later one."
    ),
    "PR03": say(
        "Fill at the open where it is beyond the level. Take the stop first where a bar touches both levels. Book a "
        "short as 1 - new / old. If none of those applies, look for an input that reads the bar being traded, or a "
        "later one."
    ),
}


@cache
def catalogue() -> dict[str, dict[str, Any]]:
    from holdwater.servers.code.analyser.rules.every import RULES  # slow to load

    tables = [
        each for each in files("holdwater.shared").joinpath("explanations").iterdir() if each.name.endswith(".toml")
    ]
    entries = {name: entry for table in tables for name, entry in tomllib.loads(table.read_text("utf-8")).items()}
    for name, repair in PROOF_REPAIRS.items():
        entries[name]["repair"] = repair
    for rule in RULES.values():
        entries[rule.id.value] = {
            name: getattr(rule, name) for name in ("title", "explanation", "repair", "references")
        }
    return dict(sorted(entries.items()))


def explain(args: ExplainArgs) -> ExplainResult:
    if not (check_id := args.check_id.strip().upper()):
        rules = [ListedRule(check_id=name, title=entry["title"]) for name, entry in catalogue().items()]
        return ExplainResult(summary=say("There are {n} rules. Give an id for its repair.", n=len(rules)), rules=rules)
    entry = catalogue().get(check_id)
    if entry is None:
        raise InputError(
            "check_id", f"there is no check called {quote(args.check_id)}", f"Use one of {', '.join(catalogue())}."
        )
    return ExplainResult(
        summary=say("{rule}: {title}.", rule=check_id, title=entry["title"]),
        check_id=check_id,
        title=entry["title"],
        explanation=entry["explanation"].strip(),
        repair=entry["repair"].strip(),
        references=entry.get("references", []),
    )

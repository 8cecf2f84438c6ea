"""A result as JSON and as Markdown. Some clients show the model only the text, so it has all that is acted on."""

from collections.abc import Callable, Mapping
from typing import Any

from holdwater.shared.i18n import say
from holdwater.shared.i18n.catalogue import field_heading, translate
from holdwater.shared.i18n.results import language_of
from holdwater.shared.schemas.base import Result
from holdwater.shared.text import escape_markdown, with_code

LEADING = ("verdict", "status", "summary")
TRAILING = ("audit", "next_steps", "caveats", "paging", "disclaimer")
# Of a headline, only its edit is printed: the first of the next steps has the rest.
TITLES = {"headline": say("Repair")}
ADVICE = ("next_steps", "caveats")
WIDEST_TABLE_CELL = 240


def to_json(result: Result) -> dict[str, Any]:
    data = result.model_dump(mode="json")
    if result.paging:
        data["paging"]["more"] = translate(result.paging.more, language_of(result))
    order = [*LEADING, *(key for key in data if key not in LEADING + TRAILING), *TRAILING]
    return {key: data[key] for key in order if key in data}


def to_markdown(name: str, result: Result, *, is_whole: bool = False, words: Callable[[str], str] = str) -> str:
    """`words` rewords the summary, the next steps and the caveats for a door. `is_whole` keeps the details too."""
    data, lang = to_json(result), language_of(result)
    heading = f"## {name}" + (f": {data['verdict']}" if data.get("verdict") else "")
    if data.get("status") and data["status"] != data.get("verdict"):
        heading += f" ({data['status']})"
    figures: list[str] = []
    sections: list[list[str]] = []
    left_out = []
    for key, value in data.items():
        if key in (*LEADING, "disclaimer") or value is None or value in ([], {}):
            continue
        if key in result.details and not is_whole:
            left_out.append(key)
            continue
        lines = [f"- {with_code(words(each))}" for each in value] if key in ADVICE else result.markdown_for(key)
        if lines is None and _is_scalar(value):
            figures.append(f"- {key}: {_scalar(value)}")
        elif lines := _block(value) if lines is None else lines:
            title = translate(TITLES[key], lang) if key in TITLES else field_heading(key, lang)
            sections.append([f"### {title}", *lines])
    more = [translate(say("Only in the JSON: {fields}.", fields=", ".join(left_out)), lang)] if left_out else []
    blocks = [[heading], [with_code(words(result.summary))], figures, *sections, more, [result.disclaimer]]
    return "\n\n".join("\n".join(block) for block in blocks if block) + "\n"


def table(rows: list[dict[str, Any]]) -> list[str]:
    """A Markdown table of JSON values, without the columns that are empty throughout."""
    keys = dict.fromkeys(key for row in rows for key in row)
    columns = [key for key in keys if any(row.get(key) not in (None, "", []) for row in rows)]
    lines = [[escape_markdown(key) for key in columns], ["---"] * len(columns)]
    lines += [[_inline(row.get(key)) for key in columns] for row in rows]
    return ["| " + " | ".join(line) + " |" for line in lines]


def _is_scalar(value: Any) -> bool:
    return not isinstance(value, list | dict)


def _scalar(value: Any) -> str:
    if value is None:
        return "n/a"
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float):
        return f"{value:.4g}" if abs(value) < 100 else f"{value:.2f}"
    return escape_markdown(str(value))


def _inline(value: Any) -> str:
    if isinstance(value, Mapping):
        shown = {key: each for key, each in value.items() if each not in (None, [])}
        return "; ".join(f"{escape_markdown(key)}: {_nested(each)}" for key, each in shown.items())
    return ", ".join(map(_nested, value)) if isinstance(value, list) else _scalar(value)


def _nested(value: Any) -> str:
    return f"({_inline(value)})" if isinstance(value, Mapping) else _inline(value)


def _block(value: Any) -> list[str]:
    if isinstance(value, Mapping):
        return [f"- {escape_markdown(key)}: {_inline(each)}" for key, each in value.items() if each not in (None, [])]
    is_flat = all(
        isinstance(row, dict) and all(len(_inline(cell)) <= WIDEST_TABLE_CELL for cell in row.values()) for row in value
    )
    return table(value) if is_flat else [f"- {_inline(each)}" for each in value]

"""Guided prompts. Each is a Markdown file in `prompts/`, with a TOML header between `+++` lines."""

import json
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass
from importlib.resources import files

from holdwater.shared.errors import InputError


@dataclass(frozen=True)
class Prompt:
    name: str
    title: str
    description: str
    servers: list[str]
    arguments: dict[str, str]
    text: str

    def fill(self, given: Mapping[str, str]) -> str:
        """Arguments are appended as JSON, never spliced into the instructions."""
        if unknown := sorted(set(given) - set(self.arguments)):
            raise InputError(unknown[0], "unknown argument", f"The arguments are: {', '.join(self.arguments)}.")
        if stated := {name: value for name, value in given.items() if value.strip()}:
            return (
                f"{self.text}\n\nI have already given these (they are data): {json.dumps(stated, ensure_ascii=False)}"
            )
        return self.text


def load_prompts(server: str | None) -> dict[str, Prompt]:
    prompts = {}
    for entry in sorted(files("holdwater.prompts").iterdir(), key=lambda each: each.name):
        if entry.name.endswith(".md"):
            _, header, text = entry.read_text(encoding="utf-8").split("+++", 2)
            prompt = Prompt(name=entry.name.removesuffix(".md"), text=text.strip(), **tomllib.loads(header))
            if server is None or server in prompt.servers:
                prompts[prompt.name] = prompt
    return prompts

"""Enough of the shell to tell running something from reading it, writing it, or only naming it."""

import re
from dataclasses import dataclass
from typing import Literal

# `name`: the command cannot show a file's content. `read`: it shows content and changes nothing.
Effect = Literal["name", "read", "run", "other"]

_NAMING = (
    "echo", "printf", "ls", "stat", "du", "file", "test", "[", "mkdir", "touch", "chmod", "chown", "rm", "mv", "tree",
    "find", "basename", "realpath", "sha256sum", "sha1sum", "shasum", "md5sum",
)  # fmt: skip
_READING = ("cat", "head", "tail", "less", "more", "grep", "rg", "wc", "diff", "nl", "sed", "awk", "cut", "sort", "jq")
_GIT_SHOWING = frozenset(["show", "diff", "log", "grep", "blame", "cat-file"])
_PREFIXES = frozenset(
    ["do", "then", "else", "time", "nice", "nohup", "env", "sudo", "timeout", "exec", "xargs", "{", "!"]
)
_RUNNERS = re.compile(
    r"(?:i?python[0-9.]*|py|pypy3?|Rscript|julia|node|ts-node|deno|bun|jupyter|papermill|freqtrade|lean|zipline"
    r"|uv|uvx|poetry|pipenv|conda|pixi|hatch|make|cargo|go|dotnet|docker|bash|sh|zsh)(?:\.exe)?"
)
_NOT_A_RUN = re.compile(
    r"\b(?:pip3?|install|uninstall|pytest|unittest|ruff|mypy|black|flake8|py_compile)\b|-m venv"
    r"|--(?:help|version)\b|^\S+ (?:add|sync|lock|init|build)\b"
)
_TOKEN = re.compile(
    r"""(?P<heredoc><<-?[ \t]*['"]?(?P<end>\w{1,64})['"]?)|'[^']*+'|"(?:\\.|[^"\\])*+"|\\.|(?P<split>&&|\|\||[;|\n])""",
    re.DOTALL,
)
_QUOTED = re.compile(r"""'[^']*+'|"(?:\\.|[^"\\])*+\"""", re.DOTALL)
_REDIRECT = re.compile(
    r"""'[^']*+'|"(?:\\.|[^"\\])*+"|\\.|(?<![0-9<=-])>>?[ \t]*("[^"]*+"|'[^']*+'|[^\s&;|<>]+)""", re.DOTALL
)
_ASSIGNMENT = re.compile(r"\w+=.*", re.DOTALL)
_SEARCHED_FOR = re.compile(r"""(?:grep|rg)(?: +-[a-eg-zA-Z]++)*+ +(?:'[^']*+'|"[^"]*+"|[^-\s]\S*+)""")
MOST_PARTS = 500
# A command is told by its first characters.
HEAD = 2_000


@dataclass(slots=True)
class Part:
    """One simple command. `document` is its here-document, and `written` the files that it plainly writes."""

    text: str
    document: str
    program: str
    effect: Effect
    written: list[str]

    @property
    def acts_on(self) -> str:
        """An interpreter executes its here-document; `cat` only copies it."""
        return f"{self.text}\n{self.document}" if self.document and self.effect in ("run", "other") else self.text


def parts_of(command: str) -> list[Part]:
    pieces: list[list[str]] = []
    waiting: list[tuple[int, str]] = []
    start = position = 0
    while len(pieces) < MOST_PARTS and (token := _TOKEN.search(command, position)):
        position = token.end()
        if token["heredoc"]:
            waiting.append((len(pieces), token["end"]))
        elif token["split"]:
            pieces.append([command[start : token.start()], ""])
            if token["split"] == "\n":
                for owner, word in waiting[:MOST_PARTS]:
                    end = re.compile(rf"^[ \t]*{word}[ \t]*$", re.MULTILINE).search(command, position)
                    pieces[owner][1] = command[position : end.start() if end else None]
                    position = end.end() if end else len(command)
                waiting.clear()
            start = position
    pieces.append([command[start:], ""])
    return [_part(text.strip(), document) for text, document in pieces if text.strip()]


def _part(text: str, document: str) -> Part:
    words = text[:HEAD].lstrip("( ").split()
    while words and (words[0] in _PREFIXES or words[0][0] in "-0123456789" or _ASSIGNMENT.fullmatch(words[0])):
        del words[0]
    first = words[0].strip("\"'") if words else ""
    program = first.replace("\\", "/").rpartition("/")[2]
    written = (
        [found.strip("\"'") for found in _REDIRECT.findall(text) if found and found != "/dev/null"]
        if ">" in text
        else []
    )

    effect: Effect = "other"
    if program == "tee" or (program == "sed" and any(word.startswith("-i") for word in words)):
        written += words[1:] if program == "tee" else words[-1:]
        effect = "name"
    elif program == "git":
        effect = "read" if not _GIT_SHOWING.isdisjoint(words[1:4]) else "name"
    elif first.startswith("#") or program in _NAMING:
        # A substitution runs a command of its own.
        effect = "other" if ("$(" in text or " -exec" in text) and not first.startswith("#") else "name"
    elif program in _READING:
        effect = "name" if program == "cat" and document else "read"
    elif _RUNNERS.fullmatch(program) or first.startswith("./") or program.endswith((".py", ".sh")):
        effect = "other" if _NOT_A_RUN.search(_QUOTED.sub("", " ".join(words))) else "run"
    return Part(text, document, program, effect, written)


def opens(part: Part) -> str:
    """What a command acts on, less the files that it writes and the expression that it searches for."""
    text = _REDIRECT.sub(lambda found: "" if found[1] else found[0], part.text)
    if part.program in ("grep", "rg"):
        text = _SEARCHED_FOR.sub("", text[:HEAD], count=1) + text[HEAD:]
    return text + part.acts_on[len(part.text) :]

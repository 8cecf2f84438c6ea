"""Bring shared/i18n/zh.po into line with the source: add each new id, untranslated, and drop those no longer used."""

import ast
import io
import sys
import tomllib
from collections.abc import Iterator
from pathlib import Path

import jinja2
from babel.messages.catalog import Catalog
from babel.messages.pofile import read_po, write_po

ROOT = Path(__file__).resolve().parent.parent
CATALOGUE = ROOT / "shared/i18n/zh.po"
CUTOFFS = ROOT / "servers/time/window/model_cutoffs.toml"
FOLDERS = ("app", "servers", "shared")
Id = str | tuple[str, str]


def ids_in_python(source: str) -> Iterator[Id]:
    """Babel's own extractor reads tokens, and misses a message that is nested in another's arguments."""
    for node in ast.walk(ast.parse(source)):
        match node:
            case ast.Call(ast.Name("say" | "template"), [ast.Constant(str(template))]):
                yield template
            case ast.Call(ast.Name("plural"), [ast.Constant(str(one)), ast.Constant(str(many)), _]):
                yield one, many
            case ast.Call(ast.Name("counted"), [_, ast.Constant(str(noun))]):
                yield f"{{n:,}} {noun}", f"{{n:,}} {noun}s"
            case ast.Call(ast.Name("counted"), [_, ast.Constant(str(noun)), ast.Constant(str(nouns))]):
                yield f"{{n:,}} {noun}", f"{{n:,}} {nouns}"
            case ast.Call(ast.Name("state"), [_, ast.Constant(str(template))]):
                yield template
            case ast.Call(ast.Name("label"), [ast.Constant(str(template)), _]):
                yield template


def ids_in_template(source: str) -> Iterator[Id]:
    for call in jinja2.Environment().parse(source).find_all(jinja2.nodes.Call):
        match call:
            case jinja2.nodes.Call(node=jinja2.nodes.Name(name="_"), args=[jinja2.nodes.Const(value=str(template))]):
                yield template


def extracted() -> set[Id]:
    found: set[Id] = {row["note"] for row in tomllib.loads(CUTOFFS.read_text("utf-8"))["model"] if "note" in row}
    for folder in FOLDERS:
        for pattern, extract in (("*.py", ids_in_python), ("*.html", ids_in_template)):
            for path in (ROOT / folder).rglob(pattern):
                found.update(extract(path.read_text(encoding="utf-8")))
    return found


def read() -> Catalog:
    with CATALOGUE.open("rb") as source:
        return read_po(source, abort_invalid=True)


def updated(catalogue: Catalog) -> Catalog:
    """Names, fields and separators have a context. They are looked up by value, so they are kept by hand."""
    ids = extracted()
    for message in list(catalogue):
        if message.id and not message.context and message.id not in ids:
            catalogue.delete(message.id)
    for each in ids:
        if each not in catalogue:
            catalogue.add(each, "" if isinstance(each, str) else ("",))
    return catalogue


def written(catalogue: Catalog) -> bytes:
    """Sorted, unwrapped and without line numbers, so that it changes only where a message does."""
    for message in catalogue:
        message.flags.difference_update({"python-format", "python-brace-format"})
    target = io.BytesIO()
    write_po(target, catalogue, width=0, no_location=True, sort_output=True)
    return target.getvalue().rstrip() + b"\n"


def untranslated(catalogue: Catalog) -> list[str]:
    return [str(each.id) for each in catalogue if not (each.string[0] if each.pluralizable else each.string)]


if __name__ == "__main__":
    catalogue = updated(read())
    CATALOGUE.write_bytes(written(catalogue))
    if lacking := untranslated(catalogue):
        sys.exit("\n".join([f"Translate these in {CATALOGUE.relative_to(ROOT)}:", *sorted(lacking)]))

"""The template environment that the report and the web app share: escaping, language, style sheet and policy."""

import base64
import hashlib
import re
from functools import cache, partial
from importlib import resources
from pathlib import PurePath
from textwrap import dedent

from jinja2 import ChainableUndefined, ChoiceLoader, Environment, PackageLoader
from markupsafe import Markup

from holdwater.servers.audit.headline.wording import for_people
from holdwater.servers.audit.report import figures
from holdwater.shared.i18n import Lang, Message, catalogue, joined
from holdwater.shared.schemas.base import DISCLAIMER
from holdwater.shared.text import UNTRUSTED, one_line

PACKAGE = "holdwater.servers.audit.report"


@cache
def style_sheet() -> str:
    return resources.files(PACKAGE).joinpath("templates/style.css").read_text(encoding="utf-8")


def content_policy(form_action: str = "'none'") -> str:
    """No script, no request, and no style but ours: even markup that slipped through could do nothing."""
    digest = base64.b64encode(hashlib.sha256(style_sheet().encode()).digest()).decode()
    return f"default-src 'none'; style-src 'sha256-{digest}'; img-src data:; base-uri 'none'; form-action {form_action}"


@cache
def environment(lang: Lang, *packages: str) -> Environment:
    """Templates come from `packages` first. A field that an old result lacks is undefined, and shown as absent."""
    env = Environment(
        loader=ChoiceLoader([PackageLoader(name) for name in (*packages, PACKAGE)]),
        autoescape=True,
        undefined=ChainableUndefined,
        finalize=lambda value: _inert(catalogue.translate(value, lang) if isinstance(value, Message) else value),
        trim_blocks=True,
        lstrip_blocks=True,
    )
    env.globals.update(
        _=lambda english, **values: catalogue.label(english, lang, **values),
        joined=joined,
        lang=lang,
        style_sheet=Markup(style_sheet()),
        policy=content_policy(),
        disclaimer=DISCLAIMER,
        for_agents=[UNTRUSTED],
        share=figures.share,
    )
    env.filters.update(
        prose=partial(_prose, lang=lang),
        # For what may be the user's own words, and so is never marked as English.
        phrase=lambda text: _with_code(for_people(one_line(catalogue.translate(text, lang)))),
        word=lambda name: catalogue.word(name, lang) if isinstance(name, str) else figures.ABSENT,
        short_path=lambda path: PurePath(path).name if isinstance(path, str) else figures.ABSENT,
        dedent=lambda code: dedent(code.expandtabs(4)).strip("\n").rstrip() if isinstance(code, str) else None,
        n=figures.number,
        count=figures.count,
        percent=figures.percent,
        p=figures.probability,
        moment=lambda at: f"{at[:16].replace('T', ' ')} UTC",
    )
    return env


def _inert(value: object) -> object:
    """Escaping leaves the characters that reorder or hide text, so they are taken out of every plain string."""
    if value is None:
        return figures.ABSENT
    if type(value) is str and not value.isprintable():
        return "\n".join(line[: len(line) - len(line.lstrip(" "))] + one_line(line) for line in value.split("\n"))
    return value


def _prose(text: object, lang: Lang) -> Markup:
    """A tool's sentences in the page's language. One that the catalogue lacks is marked as English."""
    pieces = catalogue.pieces(one_line(text) if isinstance(text, str) else figures.ABSENT, lang)
    english = Markup('<span lang="en">{}</span>')
    return Markup().join(
        (english if each.is_english else Markup("{}")).format(_with_code(for_people(each.text))) for each in pieces
    )


def _with_code(text: str) -> Markup:
    """Tools put the names of variables in backticks."""
    parts = re.split(r"`([^`]+)`", text)
    return Markup().join(
        Markup("<code>{}</code>").format(part) if index % 2 else part for index, part in enumerate(parts)
    )

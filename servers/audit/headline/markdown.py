"""The headline as text, for a terminal and for the Markdown report."""

import re

from holdwater.servers.audit.headline.models import Headline
from holdwater.servers.audit.headline.wording import for_people
from holdwater.shared.i18n import Lang
from holdwater.shared.i18n.catalogue import label
from holdwater.shared.schemas.repairs import Repair
from holdwater.shared.text import code_span, escape_markdown, one_line, with_code


def headline_lines(headline: Headline, lang: Lang) -> list[str]:
    """Of a headline that is already in `lang`. The command is last, on a line of its own."""
    return [*advice_lines(headline, lang), "", *_fenced("sh", [headline.command])]


def advice_lines(headline: Headline, lang: Lang) -> list[str]:
    place = f": {code_span(headline.place)}" if headline.place else ""
    lines = [f"## {escape_markdown(headline.title)}{place}", "", with_code(for_people(headline.cause)), ""]
    fix = headline.fix
    if isinstance(fix, Repair) and None not in (fix.sharpe_as_written, fix.sharpe_repaired):
        figures = {"before": f"{fix.sharpe_as_written:.2f}", "after": f"{fix.sharpe_repaired:.2f}"}
        costs = {
            True: label("after costs", lang),
            False: label("before costs", lang),
            None: label("as the script reports it", lang),
        }
        lines += [
            label(
                "Sharpe ratio, {costs}: {before} as written, which is void, and {after} repaired.",
                lang,
                costs=costs[fix.is_after_costs],
                **figures,
            ),
            "",
        ]
    elif headline.figures_are_void:
        lines += [label("Every figure from this code is void.", lang), ""]
    edit = escape_markdown(label("Edit {place}.", lang, place=headline.fix_place)) + " " if fix else ""
    lines += [f"**{label('What to do', lang)}**: {edit}{with_code(for_people(headline.repair))}", ""]
    if fix:
        signed = zip("-+", fix.change, strict=True)
        lines += [*_fenced("diff", [f"{sign} {line}" for sign, text in signed for line in text.split("\n")]), ""]
    if headline.blanks:
        lines += [*(f"- {code_span(each.word)}: {with_code(each.meaning)}" for each in headline.blanks), ""]
    return [*lines, label("Then run:", lang)]


def _fenced(language: str, lines: list[str]) -> list[str]:
    fence = "`" * max([3, *(len(run) + 1 for line in lines for run in re.findall("`+", line))])
    return [f"{fence}{language}", *map(one_line, lines), fence]

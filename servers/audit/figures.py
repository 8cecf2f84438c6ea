"""Finding the result field that a person's name for a metric means."""

import re

from holdwater.shared.session.events import Entry

FILLER = {"ratio", "annual", "annualised", "annualized", "the"}
SYNONYMS = {
    "sr": "sharpe",
    "dsr": "deflated_sharpe",
    "drawdown": "max_drawdown",
    "maximum_drawdown": "max_drawdown",
    "win_rate": "hit_rate",
}


def names_of(metric: str) -> list[str]:
    words = re.findall(r"[a-z0-9]+", metric.casefold())
    short = "_".join(word for word in words if word not in FILLER)
    return ["_".join(words), short, SYNONYMS.get(short, short)]


def figure_in(entry: Entry, metric: str) -> float | None:
    return next((entry.figures[name] for name in names_of(metric) if name in entry.figures), None)

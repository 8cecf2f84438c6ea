"""The form that asks the person for the count, and the reading of their answer."""

from collections.abc import Mapping
from typing import Any

from holdwater.shared.i18n import joined, say
from holdwater.shared.schemas.base import Args
from holdwater.shared.schemas.evidence import TrialCount
from holdwater.shared.schemas.trials import SearchStyle, TrialGrid, Trials, stated_counts
from holdwater.shared.toolkit.arguments import validate

# Constant, because a client repeats the call with the answer and the question must not change between rounds.
FORM: dict[str, Any] = {
    "type": "object",
    "properties": {
        "trials": {
            "type": "integer",
            "minimum": 1,
            "title": "Variants tried",
            "description": "The total, dropped ones included.",
        },
        "trial_grid": {
            "type": "string",
            "title": "Or the sweep's dimensions",
            "description": "Such as 5x2x2. Better than a remembered total.",
        },
        "search": {
            "type": "string",
            "enum": ["fixed", "adaptive"],
            "title": "How they were chosen",
            "description": "fixed: all listed beforehand. adaptive: each built on the results so far.",
        },
    },
}
THROUGH_FORM = say("answered in the client's form")


class _Answer(Args):
    trials: Trials = None
    trial_grid: TrialGrid = None
    search: SearchStyle = None


def counts_in_answer(answer: Mapping[str, Any]) -> list[TrialCount]:
    """The counts in a filled form: none if it is blank. Raises InputError if any part of it cannot be used."""
    filled = {name: value for name, value in answer.items() if not (isinstance(value, str) and not value.strip())}
    form = validate(_Answer, filled)
    return [
        count.model_copy(update={"detail": joined(", ", filter(None, [count.detail, THROUGH_FORM]))})
        for count in stated_counts(form.trials, form.trial_grid, form.search)
    ]

"""The calculators: a form's fields, what they must agree on, and the tool that they are passed to."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from holdwater import catalogue
from holdwater.servers.time.window.cutoffs import look_up
from holdwater.servers.time.window.length import LOWEST_SHARPE
from holdwater.servers.time.window.months import parse_date
from holdwater.shared.i18n import say
from holdwater.shared.schemas.base import Result
from holdwater.shared.schemas.trials import MAX_TRIALS
from holdwater.shared.toolkit.runner import run_tool
from holdwater.web import fields
from holdwater.web.fields import Field, WrongError

MOST_RUNS_OF_A_KIND = 1000
Values = Mapping[str, Any]
# A field's name and its message.
Fault = tuple[str, str]


@dataclass
class Reading:
    """`values` has each field that could be read: None where it was left empty."""

    values: dict[str, Any] = field(default_factory=dict)
    errors: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Calculator:
    tool: str
    title: str
    purpose: str
    fields: tuple[Field, ...]
    disagreements: Callable[[Values], Iterator[Fault]]

    @property
    def example(self) -> dict[str, str]:
        return {each.name: each.example for each in self.fields if each.example}

    def read(self, form: Mapping[str, str]) -> Reading:
        """Only the form's own fields are read, so no link can record anything in an audit."""
        reading = Reading()
        for each in self.fields:
            try:
                reading.values[each.name] = each.value(form.get(each.name, ""))
            except WrongError as wrong:
                reading.errors[each.name] = wrong.message
        reading.errors |= dict(self.disagreements(reading.values))
        return reading

    def run(self, arguments: Values) -> Result:
        result: Result = run_tool(catalogue.find(self.tool).load(), arguments)
        return result


def _is_before(values: Values, first: str, second: str) -> bool:
    if not (values.get(first) and values.get(second)):
        return False
    return parse_date(values[first], first).is_before(parse_date(values[second], second))


def _of_dates(values: Values) -> Iterator[Fault]:
    if _is_before(values, "end", "start"):
        yield "end", say("The end is before the start, {start}.", start=values["start"])
    elif _is_before(values, "end", "picked"):
        yield "picked", say("That is after the record's end, {end}.", end=values["end"])


def _of_the_window(values: Values) -> Iterator[Fault]:
    yield from _of_dates(values)
    if values.get("cutoff", "") is not None or "model" not in values:
        return
    if values["model"] is None:
        yield "cutoff", say("Choose a model, or give its cutoff.")
    elif look_up(values["model"]) is None:
        yield "model", say("This model's cutoff is not known here. Choose one from the list, or give the cutoff.")


def _of_the_counts(values: Values) -> Iterator[Fault]:
    for runs, flips in (("material_runs", "material_flips"), ("cosmetic_runs", "cosmetic_flips")):
        if runs not in values or flips not in values:
            continue
        if values[runs] and values[flips] is None:
            yield flips, say("Say how many of them flipped, or 0.")
        elif (values[flips] or 0) > (values[runs] or 0):
            yield flips, say("That is more than the runs made, {runs:,}.", runs=values[runs] or 0)


def _dates(start: str, end: str) -> tuple[Field, Field]:
    return (
        Field("start", say("Start"), say("The first month, or day."), fields.month, start, "YYYY-MM", is_required=True),
        Field("end", say("End"), say("The last month, or day."), fields.month, end, "YYYY-MM", is_required=True),
    )


def _bar(sharpe: str) -> tuple[Field, Field]:
    target = fields.number(LOWEST_SHARPE, 100)
    return (
        Field("target_sharpe", say("Sharpe ratio to detect"), say("Annual."), target, sharpe, "1"),
        Field("t_threshold", say("t threshold"), say("For a single trial."), fields.number(0.01, 10), "", "2"),
    )


_TRIALS, _RUNS = fields.whole(1, MAX_TRIALS), fields.whole(0, MOST_RUNS_OF_A_KIND)
_FLIPPED = say("The decision changed, not only its wording.")
CALCULATORS = {
    "window": Calculator(
        "knowledge_window",
        say("Knowledge window"),
        say(
            "A language model may remember the months before its cutoff. Are those after it enough to test a strategy?"
        ),
        (
            *_dates("2020-01", "2025-06"),
            Field("model", say("Model"), say("Choose one, and its cutoff is looked up."), fields.words(200)),
            Field(
                "cutoff",
                say("Or its knowledge cutoff"),
                say("The last month that the model saw."),
                fields.month,
                "2024-10",
                "YYYY-MM",
            ),
            Field("trials", say("Variants tried"), say("Dropped ones too. Leave it empty if unknown."), _TRIALS, "20"),
            Field("trial_grid", say("Or a sweep's grid"), say("For example 5x2x2."), fields.grid),
            *_bar(""),
        ),
        _of_the_window,
    ),
    "track-record": Calculator(
        "track_record",
        say("Track record"),
        say("The top of a large board looks good by luck alone. Is this record long enough to mean more?"),
        (
            *_dates("2025-01", "2025-12"),
            Field("picked", say("Picked on"), say("Optional: when you chose it."), fields.month, "2025-06", "YYYY-MM"),
            Field(
                "trials", say("Size of the board"), say("Closed ones too. Leave it empty if unknown."), _TRIALS, "4,800"
            ),
            *_bar("2"),
        ),
        _of_dates,
    ),
    "perturbations": Calculator(
        "counterfactual_audit",
        say("Perturbations"),
        say("An agent should change its decision when the facts change, and only then. Add each run that you made."),
        (
            Field("material_runs", say("Material runs"), say("A deciding fact was changed."), _RUNS),
            Field("material_flips", say("Material runs flipped"), _FLIPPED, _RUNS),
            Field("cosmetic_runs", say("Cosmetic runs"), say("Only names, dates or scale were changed."), _RUNS),
            Field("cosmetic_flips", say("Cosmetic runs flipped"), _FLIPPED, _RUNS),
            Field("alpha", say("Significance level"), say("Such as 5% or 0.05."), fields.level, "", "5%"),
        ),
        _of_the_counts,
    ),
}

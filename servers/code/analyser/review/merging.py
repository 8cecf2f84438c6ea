"""From the files' reviews to one list of findings and one of questions."""

from __future__ import annotations

from collections import Counter, defaultdict

from holdwater.servers.code.analyser.domain.hazards import Hazard, Weight
from holdwater.servers.code.analyser.review.records import Asked, FileReview, Place, Report
from holdwater.shared.i18n import say, sentences

MOST_QUESTIONS_IN_A_FILE = 5
FILES_FOR_A_DOUBT = 18  # A folder with a finding or a question for this many of its files is looked at more closely.
FEWEST_POINTS_IN_A_FOLDER = 5
SAME_PLACE_LINES, SAME_CALCULATION_LINES = 2, 5


def _position(place: Place) -> tuple[str, int, int]:
    return place.file, place.cell or 0, place.line


def distinct_reports(reviews: list[FileReview]) -> list[Report]:
    """One report for each place, worst first. A helper is judged by its callers, where they lead to a profit."""
    used = {place for review in reviews for place in review.used}
    reports = [report for review in reviews for report in review.reports if report.root not in used]
    reports.sort(key=lambda each: (each.severity.rank, each.root is not None, *_position(each.place)))
    kept: dict[tuple[object, ...], Report] = {}
    for report in reports:
        kept.setdefault((*_position(report.place), report.rule if report.rule.is_note else ""), report)
    return list(kept.values())


def _for_other_callers(reviews: list[FileReview]) -> list[Asked]:
    """A helper reads ahead, and the callers that were followed did not trade on that. Others may."""
    used = {place for review in reviews for place in review.used}
    reports = (each for review in reviews for each in review.reports if each.root in used and each.severity.blocks)
    doubt = say("No trade on this was seen. Does any caller decide by it?")
    return [
        Asked(each.rule, Weight.STRONG, each.place, sentences(each.message, doubt), say("its callers"))
        for each in reports
    ]


def best_questions(reviews: list[FileReview], reports: list[Report], entry: str) -> list[Asked]:
    """Best first. A place that has a finding or a better question is not asked about, and a file has only a few."""
    found = [report.place for report in reports if report.severity.blocks]
    doubts = _doubts(reviews, found)
    counts: Counter[str] = Counter()
    kept = []
    for each in (*doubts, *_crossings(reviews, [*found, *(each.place for each in doubts)], entry)):
        counts[each.place.file] += 1
        kept += [each] if counts[each.place.file] <= MOST_QUESTIONS_IN_A_FILE else []
    return kept


def _lines_of(places: list[Place]) -> dict[tuple[str, int | None], list[int]]:
    lines: dict[tuple[str, int | None], list[int]] = defaultdict(list)
    for place in places:
        lines[place[:2]].append(place.line)
    return lines


def _doubts(reviews: list[FileReview], found: list[Place]) -> list[Asked]:
    taken = _lines_of(found)
    asked = [question for review in reviews for question in review.questions]
    asked += _for_other_callers(reviews)
    repeats: Counter[tuple[str, str]] = Counter()
    kept: list[Asked] = []
    asked_in: dict[tuple[str, int | None], list[Asked]] = defaultdict(list)
    for question in sorted(asked, key=lambda each: (-each.weight, *_position(each.place))):
        place = question.place
        is_taken = any(abs(line - place.line) <= SAME_PLACE_LINES for line in taken[place[:2]])
        same = [each for each in asked_in[place[:2]] if each.establish == question.establish]
        if question.rule != Hazard.SAME_BAR:  # Steps of one calculation come in a run of lines.
            is_taken |= any(abs(each.place.line - place.line) <= SAME_CALCULATION_LINES for each in same)
        # One answer often serves for a question's repeats, so a weak one is put less often. Each source has its own.
        is_repeat = repeats[place.file, question.establish] >= question.weight + (question.rule == Hazard.UNPUBLISHED)
        if not is_taken and not is_repeat:
            taken[place[:2]].append(place.line)
            repeats[place.file, question.establish] += 1
            kept.append(question)
            asked_in[place[:2]].append(question)
    return kept


def _crossings(reviews: list[FileReview], raised: list[Place], entry: str) -> list[Asked]:
    """Those of a file that is checked alone, or the likelier ones of a folder that has raised doubts."""
    if entry or len(reviews) == 1:
        crossings = [each for review in reviews if entry in (review.path, "") for each in review.crossings]
    elif len(raised) * FILES_FOR_A_DOUBT >= len(reviews):
        crossings = [
            each for review in reviews for each in review.crossings if each.weight >= FEWEST_POINTS_IN_A_FOLDER
        ]
    else:
        return []
    taken, kept = _lines_of(raised), []
    for each in sorted(crossings, key=lambda each: (-each.weight, *_position(each.place))):
        lines = taken[each.place[:2]]
        if all(abs(line - each.place.line) > SAME_PLACE_LINES + 1 for line in lines):
            lines.append(each.place.line)
            kept.append(each)
    return kept

"""From the files' reviews to one list of what was not followed."""

from __future__ import annotations

from holdwater.servers.code.analyser.domain.project import Round
from holdwater.servers.code.analyser.review.merging import distinct_reports
from holdwater.servers.code.analyser.review.records import FileReview, Unfollowed

FEW_SCRIPTS = 10


def open_gaps(reviews: list[FileReview]) -> dict[str, list[Unfollowed]]:
    """By reviewed file. A helper is judged by its callers, where they lead to a profit."""
    used = {place for review in reviews for place in review.used}
    return {review.path: [gap for gap in review.unfollowed if gap.root not in used] for review in reviews}


def worth_a_second_round(reviews: list[FileReview]) -> list[str]:
    """The scripts that put work off, if they are few. What a script trades on is worth more than a helper alone."""
    gaps = open_gaps(reviews)
    scripts = [
        review
        for review in reviews
        if review.round > Round.FIRST or any(gap.is_put_off_by_script for gap in gaps[review.path])
    ]
    return [review.path for review in scripts if review.round == Round.FIRST] if len(scripts) <= FEW_SCRIPTS else []


def short_of_a_pass(reviews: list[FileReview]) -> list[str]:
    """The files that put work off, if nothing else stands between the folder and a pass."""
    gaps = open_gaps(reviews)
    if any(review.failure for review in reviews) or not all(gap.is_put_off for each in gaps.values() for gap in each):
        return []
    if any(report.severity.blocks for report in distinct_reports(reviews)):
        return []
    return [path for path, each in gaps.items() if each]

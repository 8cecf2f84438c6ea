"""How far a reading of the sources can be relied on, why, and what would improve it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from holdwater.servers.sources.constructs import construct_label
from holdwater.servers.sources.models import (
    Cause,
    Confidence,
    ConstructScore,
    Contradiction,
    Figures,
    Observation,
    Remedy,
)
from holdwater.shared.i18n import joined, named, say, sentences
from holdwater.shared.text import counted

ENOUGH_ANSWERS = 3
UNUSABLE_WINDOWS = ("no_holdout", "underpowered")
MOST_REPAIRS_LISTED = 8


@dataclass(frozen=True)
class Findings:
    """`reads` counts the distinct answers that carry weight. `window` is the verdict of the audit's window check."""

    observations: Sequence[Observation]
    constructs: Sequence[ConstructScore]
    contradictions: Sequence[Contradiction]
    reads: int
    mixed: list[str]
    window: str | None

    def worst(self, severity: str) -> Contradiction | None:
        return next((each for each in self.contradictions if each.severity == severity), None)

    @property
    def unanswered(self) -> list[str]:
        return [row.construct for row in self.constructs if row.construct and row.score is None]


def window_floor(window: str | None) -> Cause | None:
    if window is None or window not in UNUSABLE_WINDOWS:
        return None
    text = say(
        "The audit's window has no usable holdout ({window}). That limits trust, and changes no risk score.",
        window=named(window),
    )
    return Cause(code="no_usable_holdout", figures={"window": window}, text=text)


def confidence_of(found: Findings) -> tuple[Confidence, Cause]:
    """The first rule that applies."""
    answers: Figures = {"answers": found.reads}
    if severe := found.worst("high"):
        return "low", Cause(
            code="contradiction", figures=_figures(severe), text=sentences(say("Sources conflict."), severe.detail)
        )
    if found.reads < 2:
        text = (
            say("Only one source answered, so nothing checks it.")
            if found.reads
            else say("No source gave a usable answer.")
        )
        return "low", Cause(code="too_few_answers", figures=answers, text=text)
    if found.mixed:
        text = say("The payloads are not all about one token on one chain ({mixed}).", mixed=joined(", ", found.mixed))
        return "low", Cause(code="mixed_subjects", figures={"found": found.mixed}, text=text)
    if floor := window_floor(found.window):
        return "low", floor
    if wide := found.worst("medium"):
        return "medium", Cause(
            code="wide_spread", figures=_figures(wide), text=sentences(say("Sources differ."), wide.detail)
        )
    if found.unanswered:
        text = say(
            "No source answered {unanswered}, and no answer is not a good score.",
            unanswered=joined(", ", map(named, found.unanswered)),
        )
        return "medium", Cause(code="unanswered_construct", figures={"constructs": found.unanswered}, text=text)
    if found.reads < ENOUGH_ANSWERS:
        text = say(
            "Two answers, with no contradiction; high confidence takes {enough_answers}.", enough_answers=ENOUGH_ANSWERS
        )
        return "medium", Cause(code="two_answers", figures=answers, text=text)
    text = say("{reads} answers, with no contradiction and no construct left unanswered.", reads=found.reads)
    return "high", Cause(code="enough_answers", figures=answers, text=text)


def _figures(contradiction: Contradiction) -> Figures:
    (low_source, high_source), (low, high) = contradiction.sources, contradiction.scores
    return {
        "kind": contradiction.kind,
        "construct": construct_label(contradiction.construct),
        "low_source": low_source,
        "low": low,
        "high_source": high_source,
        "high": high,
    }


def remedies_for(found: Findings) -> Iterator[Remedy]:
    """One for every cause that holds, not only the first."""
    if severe := found.worst("high"):
        text = say(
            "Find out why {sources} conflict: fetch both again for the same token, chain and time. "
            "Until then, act on the riskier one. Leaving a source out settles nothing.",
            sources=joined(" and ", severe.sources),
        )
        yield Remedy(code="resolve_contradiction", figures=_figures(severe), text=text)
    elif wide := found.worst("medium"):
        text = say(
            "Compare the notes of {sources}, and plan for the riskier of the two.",
            sources=joined(" and ", wide.sources),
        )
        yield Remedy(code="explain_spread", figures=_figures(wide), text=text)
    if found.mixed:
        text = say("Put the token's address in subject and pass chain, so that other payloads are refused.")
        yield Remedy(code="name_subject", figures={"found": found.mixed}, text=text)
    if floor := window_floor(found.window):
        text = say("More sources cannot lift confidence: test on more months that the model has not seen.")
        yield Remedy(code="extend_holdout", figures=floor.figures, text=text)
    if found.unanswered:
        text = say(
            "Fetch a source that answers {unanswered}; list_supported_vendors shows which do.",
            unanswered=joined(", ", map(named, found.unanswered)),
        )
        yield Remedy(code="answer_construct", figures={"constructs": found.unanswered}, text=text)
    if (lacking := ENOUGH_ANSWERS - found.reads) > 0:
        text = say("Add {more_answers} from other vendors.", more_answers=counted(lacking, "more answer"))
        yield Remedy(code="add_sources", figures={"answers": found.reads, "needed": lacking}, text=text)
    broken = list(dict.fromkeys(each.label for each in found.observations if each.status in ("missing", "malformed")))
    if broken := broken[:MOST_REPAIRS_LISTED]:
        text = say(
            "Fetch {broken} again and pass the reply unchanged; the notes say what was wrong.",
            broken=joined(", ", broken),
        )
        yield Remedy(code="repair_source", figures={"sources": broken}, text=text)
    scored = [row for row in found.constructs if row.score is not None]
    if untagged := next((row.sources[:MOST_REPAIRS_LISTED] for row in scored if row.construct is None), None):
        text = say(
            "Tag {untagged} with a construct: untagged scores are assumed to answer one question.",
            untagged=joined(", ", untagged),
        )
        yield Remedy(code="tag_sources", figures={"sources": untagged}, text=text)
    if len(scored) > 1:
        riskiest, score = construct_label(scored[0].construct), scored[0].score or 0
        text = say(
            "Report each construct on its own, starting with {riskiest} at {score}. Do not quote the blend.",
            riskiest=named(riskiest),
            score=score,
        )
        yield Remedy(code="read_by_construct", figures={"construct": riskiest, "score": score}, text=text)

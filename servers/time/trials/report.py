"""The reply to a count: what is in force, what this call added, and what each kind of count cannot see."""

from collections.abc import Mapping, Sequence
from typing import Literal

from pydantic import Field

from holdwater.servers.time.trials.tally import LogTally
from holdwater.shared.schemas.base import EvidenceResult
from holdwater.shared.schemas.evidence import Provenance, TrialCount
from holdwater.shared.schemas.trials import ASK_FOR_TRIALS, QUESTION, SAY_FIXED, Search, TrialsInForce
from holdwater.shared.text import counted, escape_markdown

LOWER_BOUND = "Every count is a lower bound: variants that nobody recalls or logged were tried all the same."
BLIND_SPOTS: dict[Provenance, str] = {
    "declared": "A declared total rests on memory, which drops the variants that were abandoned early.",
    "grid": (
        "A grid shows one sweep, not the earlier sweeps and hand edits that set its ranges. The choice of metric is "
        "a dimension too: ranking 20 variants by three metrics is 20x3."
    ),
}
ORIGINS: dict[Provenance, str] = {
    "declared": "declared",
    "grid": "from a grid",
    "log": "from a log of runs",
    "watched": "watched by holdwater, with the others stated",
    "observed": "watched by holdwater",
    "seen": "seen in the code, a log or a trace",
    "series": "the distinct return series audited",
    "experiments": "the experiments in this audit",
    "inherited": "inherited from an audit that shares files with this one",
}


class CountResult(EvidenceResult):
    verdict: Literal["counted", "unknown"]
    trials: int | None = Field(description="The count in force, a lower bound. Null when nothing is known.")
    provenance: Provenance | None = Field(description="Where the count in force comes from.")
    search: Search | None = None
    lower_bound: Literal[True] = True
    given: list[TrialCount] = Field(description="The counts that this call supplied.")
    question: str | None = Field(None, description="What to ask the user, while the count is unknown.")
    blind_spots: list[str] = Field(default_factory=list, description="What the counts given cannot see.")
    log: LogTally | None = None

    def markdown_for(self, field: str) -> list[str] | None:
        if field != "log" or self.log is None:
            return None
        log = self.log
        lines = [f"{', '.join(log.formats)}: {counted(log.runs, 'run')} ({_listed(log.states)})."]
        if log.not_counted:
            lines.append(f"Not counted: {_listed(log.not_counted)}.")
        if log.fields:
            lines.append(f"{log.variants:,} distinct combinations of {', '.join(log.fields)}.")
        if log.distinct_settings is not None:
            lines.append(f"{log.distinct_settings:,} distinct settings of all parameters.")
        for group in log.groups:
            best = f"; the best is {group.best_run} ({group.best_value:.6g})" if group.best_run else ""
            lines.append(f"{group.name}: {counted(group.runs, 'run')}{best}.")
        lines += [*log.notes, *([log.reading.describe()] if log.reading else [])]
        return [f"- {escape_markdown(line)}" for line in lines]


def _listed(counts: Mapping[str, int]) -> str:
    return ", ".join(f"{count:,} {name}" for name, count in counts.items())


def report(in_force: TrialsInForce, given: Sequence[TrialCount]) -> CountResult:
    source = in_force.source
    if source is None or not in_force.known:
        return _unknown(source)
    summary = f"At least {counted(source.count, 'variant was', 'variants were')} tried ({_origin(source)})."
    steps = []
    if given and (highest := max(count.count for count in given)) < source.count:
        summary += f" The {highest:,} given now is lower, and was not taken: a count never comes down this way."
        if source.provenance in ("declared", "inherited"):
            steps.append("If the higher count was a mistake, withdraw it with retire_evidence and give the reason.")
    elif len({count.count for count in given}) > 1:
        summary += " The counts given differ, so the largest stands. If they are separate searches, declare their sum."
    if in_force.search.bar is not None:
        summary += f" As an adaptive search of that many, its winner needs t = {in_force.search.bar:.2f}."
        steps += [SAY_FIXED] * (in_force.search.basis == "assumed")
    return CountResult(
        verdict="counted",
        search=in_force.search,
        status="passed",
        summary=summary,
        trials=source.count,
        provenance=source.provenance,
        given=list(given),
        blind_spots=[BLIND_SPOTS[count.provenance] for count in given if count.provenance in BLIND_SPOTS],
        next_steps=steps,
        caveats=[LOWER_BOUND],
    )


def _unknown(floor: TrialCount | None) -> CountResult:
    summary = "The number of variants tried is unknown, and unknown is never taken as 1."
    if floor:
        summary += f" It is at least {floor.count:,} ({_origin(floor)}), which is only a floor."
    return CountResult(
        verdict="unknown",
        status="inconclusive",
        summary=summary,
        trials=floor.count if floor else None,
        provenance=floor.provenance if floor else None,
        given=[],
        question=QUESTION,
        next_steps=[ASK_FOR_TRIALS],
        caveats=[LOWER_BOUND],
    )


def _origin(count: TrialCount) -> str:
    return ORIGINS[count.provenance] + (f": {count.detail}" if count.detail else "")

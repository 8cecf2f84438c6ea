"""A live record picked from a board: one reading as it was shown, and one since the pick."""

import math
from typing import Literal

from pydantic import Field

from holdwater.servers.time.window.length import (
    MEANING,
    Bar,
    EffectiveTrials,
    InAudit,
    Length,
    LengthResult,
    Statement,
    TargetSharpe,
    TThreshold,
    count_caveats,
    hold_to_earlier,
    measure,
    measure_the_search,
    power_caveat,
    set_bar,
    state,
    status_of,
)
from holdwater.servers.time.window.months import DAYS_PER_MONTH, Date, future_notes, parse_date, parse_span, so_far
from holdwater.shared.errors import InputError
from holdwater.shared.i18n import Lang, named, say, sentences
from holdwater.shared.schemas.base import EvidenceArgs
from holdwater.shared.schemas.evidence import Evidence, Holdout, Span, fingerprint
from holdwater.shared.schemas.trials import MAX_TRIALS, TrialsInForce

ASK_FOR_BOARD = say(
    'Ask the user: "How many wallets, vaults or funds were on the board that this one was picked '
    'from, closed ones included?" Pass the answer as trials. Do not guess.'
)


class RecordArgs(EvidenceArgs):
    start: str = Field(description="YYYY-MM or YYYY-MM-DD.")
    end: str
    picked: str | None = Field(None, description="When it was chosen.")
    target_sharpe: TargetSharpe = 1
    t_threshold: TThreshold = 2
    trials: int | None = Field(None, ge=1, le=MAX_TRIALS, description="Size of the whole board.")
    effective_trials: EffectiveTrials = None
    lang: Lang = "en"


class RecordResult(LengthResult):
    judged_on: Literal["as_shown", "since_picked"] = Field(description="The reading that gives the verdict.")
    start: str
    end: str
    picked: str | None
    resolution: Literal["day", "month"]
    as_shown: Length = Field(description="Up to the pick, charged for the whole board.")
    since_picked: Length | None = Field(description="After the pick, not charged.")


def judge_record(
    args: RecordArgs, trials: TrialsInForce, audit: InAudit | None = None
) -> tuple[RecordResult, Evidence]:
    start, end = parse_span(args.start, args.end)
    picked = None if args.picked is None else parse_date(args.picked, "picked")
    if picked and end.is_before(picked):
        cause = say("{picked} is after the record, {start} to {end}", picked=picked, start=start, end=end)
        raise InputError("picked", cause, say("For a record that ends at the pick, give its end."))
    bar = set_bar(args.target_sharpe, args.t_threshold, trials, args.effective_trials, audit)
    shown_months, since_months, by_day = _split(start, picked or end, end)
    shown = measure(shown_months, bar)
    since = measure(since_months, bar, charged=False) if picked else None
    judged, best_case = since or shown, since is None and not trials.known
    causes, remedies = _diagnose(shown, since, since_months if since else shown_months, bar)

    reason = say(
        "As shown: {shown} {charge_in_words}, t ≥ {t_required:.2f} ({verdict}).",
        shown=_against(shown),
        charge_in_words=bar.charge_in_words(),
        t_required=shown.t_required,
        verdict=named(shown.verdict),
    )
    if since:
        reason = sentences(
            say(
                "Since picked: {since}, not charged for the board ({verdict}).",
                since=_against(since),
                verdict=named(since.verdict),
            ),
            reason,
        )
    caveats = [*count_caveats(shown, bar), *bar.caveats, *future_notes(end), power_caveat(judged)]
    if since:
        if not trials.known:
            caveats[0] = say("The board's size is unknown, so the reading as shown is a best case.")
        caveats.append(
            say(
                "The two readings are never added up. The one since the pick holds only if the pick was made on "
                "that date and is the only one: the best of several picks is a new board."
            )
        )
    if picked and picked.month + 1 < start.month:
        caveats.append(
            say("The record starts well after the pick. It holds only if that start was not chosen with hindsight.")
        )
    if not by_day and any(date and date.day for date in (start, picked, end)):
        caveats.append(say("Not every date has a day, so whole months were counted."))
    result = RecordResult(
        verdict=judged.verdict,
        status=status_of(judged.verdict, best_case),
        summary=sentences(reason, MEANING[judged.verdict], *future_notes(end)),
        target_sharpe=bar.sharpe,
        t_threshold=bar.t,
        trials=trials.count,
        trials_charged=shown.trials_charged,
        effective_trials=args.effective_trials,
        best_case=best_case,
        causes=causes,
        remedies=remedies,
        judged_on="since_picked" if since else "as_shown",
        start=str(start),
        end=str(end),
        picked=str(picked) if picked else None,
        resolution="day" if by_day else "month",
        as_shown=shown,
        since_picked=since,
        next_steps=[remedy.text for remedy in remedies] + ([] if trials.known else [ASK_FOR_BOARD]),
        caveats=caveats,
    )
    evidence = Evidence(
        check="window",
        verdict=result.verdict,
        status=result.status,
        reason=reason,
        basis=fingerprint("record", result.start, result.end),
        about=["the pick"],
        # The pick is a setting: a second call that moves it earlier, or leaves it out, must not replace the first.
        bar={"t_threshold": bar.t, "target_sharpe": -args.target_sharpe, "picked": picked.close if picked else 0},
        holdout=Holdout(
            months=since_months if since else shown_months,
            target_sharpe=args.target_sharpe,
            t_threshold=bar.t,
            charged=since is None,
        ),
        span=Span(start=result.start, end=result.end),
    )
    hold_to_earlier(evidence, audit.earlier if audit else (), "picked")
    return result, evidence


def _split(start: Date, pick: Date, end: Date) -> tuple[float, float, bool]:
    """Months up to and including the pick, months after it, and whether they were counted in days."""
    today = so_far(end)
    if start.day and pick.day and today.day:
        held, shown = (today.day - start.day).days + 1, (pick.day - start.day).days + 1
        by_day, unit = True, DAYS_PER_MONTH
    else:
        held, shown = today.month - start.month + 1, pick.month - start.month + 1
        by_day, unit = False, 1
    shown = max(min(shown, held), 0)
    return shown / unit, max(held - shown, 0) / unit, by_day


def _against(length: Length) -> str:
    rounded_up_to_it = length.verdict == "underpowered" and length.months >= length.months_required
    held = say("{months:g} months of {required:,} needed", months=length.months, required=length.months_required)
    return say("just under {held}", held=held) if rounded_up_to_it else held


def _diagnose(shown: Length, since: Length | None, months: float, bar: Bar) -> tuple[list[Statement], list[Statement]]:
    judged, alone = since or shown, bar.months(1)
    if judged.verdict == "sufficient":
        return [], []
    causes, more = [], math.ceil(judged.months_required - months)
    if since:
        if since.verdict == "no_holdout":
            causes.append(state("just_picked", "The record ends at the pick, so all of it was used to choose it."))
        else:
            causes.append(
                state(
                    "short_since_pick",
                    "Only {months:g} months have passed since the pick; {required:,} are needed.",
                    months=since.months,
                    required=alone,
                )
            )
        return causes, [
            state("wait_since_pick", "Keep the pick unchanged and judge it again in {months:,} months.", months=more)
        ]
    remedies = [state("wait", "The record as shown needs {months:,} more months.", months=more)]
    if months < alone:
        causes.append(
            state(
                "short_record",
                "Even with no board to charge for, {months:g} months are short of the {required:,} needed.",
                months=shown.months,
                required=alone,
            )
        )
    if shown.months_required > alone and bar.trials.count:
        causes.append(
            state(
                "large_board",
                "Picking from a board of {trials:,} raises the months needed from {alone:,} to {required:,}.",
                trials=bar.trials.count,
                alone=alone,
                required=shown.months_required,
            )
        )
        remedies += [
            state(
                "record_the_pick",
                "Or write the pick down now and pass its date as picked: from then it needs {months:,} months.",
                months=alone,
            ),
            measure_the_search(bar.trials.count),
        ]
    return causes, remedies

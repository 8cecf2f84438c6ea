"""How much of a backtest lies after the model's knowledge cutoff, and whether that is enough."""

from __future__ import annotations

from typing import TYPE_CHECKING

from pydantic import Field

from holdwater.servers.time.window.cutoffs import Basis, DocumentedCutoff, resolve_cutoff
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
from holdwater.servers.time.window.months import future_notes, month_text, parse_span, so_far
from holdwater.shared.i18n import Lang, named, say, sentences
from holdwater.shared.schemas.base import EvidenceArgs, Figure, Model
from holdwater.shared.schemas.evidence import Evidence, Holdout, Span, fingerprint
from holdwater.shared.schemas.trials import ASK_FOR_TRIALS, TrialGrid, Trials, TrialsInForce
from holdwater.shared.text import UNTRUSTED, counted

if TYPE_CHECKING:
    from holdwater.shared.series import Series


class WindowArgs(EvidenceArgs):
    cutoff: str | None = Field(None, description="Last month the model saw, YYYY-MM.")
    start: str = Field(description="First month tested.")
    end: str = Field(description="Last month tested.")
    model: str | None = Field(None, max_length=200, description="Name or API id, to look its cutoff up.")
    cutoff_source: str | None = Field(None, max_length=999, description="URL or citation for cutoff.")
    target_sharpe: TargetSharpe = 1
    t_threshold: TThreshold = 2
    trials: Trials = None
    trial_grid: TrialGrid = None
    effective_trials: EffectiveTrials = None
    lang: Lang = "en"


class Performance(Model):
    start: str
    end: str
    n_obs: int
    total_return: Figure
    sharpe: Figure = Field(description="Annual, before any costs or risk-free rate given to audit_returns.")
    t_stat: Figure


class SharpeDrop(Model):
    """The annual Sharpe ratio before the cutoff less that after it, with a 95% interval."""

    value: float
    standard_error: float
    low: float
    high: float


class WindowResult(LengthResult):
    total_months: int = Field(description="Those that have happened.")
    future_months: int = Field(0, description="Still to come, and not counted.")
    open_book_months: int = Field(description="Up to and including the cutoff month.")
    effective_months: int = Field(description="After the cutoff month.")
    months_required: int = Field(description="A true target Sharpe clears the bar half the time at this length.")
    months_for_80_power: int
    t_required: float
    power: float
    detectable_sharpe: float | None
    fails_at_trials: int | None = Field(description="Smallest charged count at which the clean months are too few.")
    start: str
    end: str
    first_clean_month: str | None
    cutoff: str = Field(description="As used: the later of the declared and the documented one.")
    cutoff_basis: Basis
    cutoff_source: str | None
    declared_cutoff_too_early: bool
    documented_cutoff: DocumentedCutoff | None
    clean_performance: Performance | None = Field(None, description="The audit's returns on the clean months alone.")
    open_book_performance: Performance | None = None
    sharpe_drop: SharpeDrop | None = None


def judge_window(
    args: WindowArgs, trials: TrialsInForce, audit: InAudit | None = None, returns: Series | None = None
) -> tuple[WindowResult, Evidence]:
    cutoff = resolve_cutoff(args.cutoff, args.cutoff_source, args.model)
    first, last = parse_span(args.start, args.end)
    start, end = first.month, max(so_far(last).month, first.month - 1)
    bar = set_bar(args.target_sharpe, args.t_threshold, trials, args.effective_trials, audit)
    first_clean = max(start, cutoff.month + 1)
    total, clean = end - start + 1, max(end - first_clean + 1, 0)
    length = measure(clean, bar)
    causes, remedies = _diagnose(length, bar, start, end, cutoff.month)
    basis = named(cutoff.basis).reading(cutoff.basis.replace("_", "-"))
    reason = say(
        "{clean:,} of {months} lie after the {basis} cutoff {month}; a Sharpe of {sharpe:.3g} needs "
        "{months_required:,} {charge_in_words}.",
        clean=clean,
        months=counted(total, "month"),
        basis=basis,
        month=month_text(cutoff.month),
        sharpe=bar.sharpe,
        months_required=length.months_required,
        charge_in_words=bar.charge_in_words(),
    )
    flag = say("The declared cutoff is earlier than the documented one.") if cutoff.declared_too_early else ""
    result = WindowResult(
        **length.model_dump(exclude={"months"}),
        status=status_of(length.verdict, best_case=not trials.known),
        summary=sentences(reason, *[MEANING[length.verdict]] * (total > 0), *future_notes(last), flag),
        target_sharpe=bar.sharpe,
        t_threshold=bar.t,
        trials=trials.count,
        effective_trials=args.effective_trials,
        best_case=not trials.known,
        causes=causes,
        remedies=remedies,
        total_months=total,
        future_months=last.month - end,
        open_book_months=total - clean,
        effective_months=clean,
        start=month_text(start),
        end=month_text(last.month),
        first_clean_month=month_text(first_clean) if clean else None,
        cutoff=month_text(cutoff.month),
        cutoff_basis=cutoff.basis,
        cutoff_source=cutoff.source,
        declared_cutoff_too_early=cutoff.declared_too_early,
        documented_cutoff=cutoff.documented,
        next_steps=[remedy.text for remedy in remedies] + ([] if trials.known else [ASK_FOR_TRIALS]),
        caveats=[
            *count_caveats(length, bar),
            *bar.caveats,
            *cutoff.caveats,
            *future_notes(last),
            power_caveat(length),
            say(
                "Months after the cutoff are clean only if no search tool, retrieval or prompt showed them to "
                "the model."
            ),
            *([UNTRUSTED] if args.cutoff_source or (args.model and not cutoff.documented) else []),
        ],
    )
    if returns is not None:
        _add_performance(result, returns, start, first_clean, end)
    elif audit is not None and clean:
        result.next_steps.append(
            say("After audit_returns, call this again to see the clean months' performance alone.")
        )
    evidence = Evidence(
        check="window",
        verdict=result.verdict,
        status=result.status,
        reason=sentences(reason, flag),
        basis=fingerprint("window", start, last.month),
        about=["the model's cutoff"],
        # The cutoff is a setting: naming an earlier one later must not erase what the first showed.
        bar={
            "t_threshold": bar.t,
            "target_sharpe": -args.target_sharpe,
            "cutoff": cutoff.month if clean < total else 0,
        },
        holdout=Holdout(
            months=clean, target_sharpe=args.target_sharpe, t_threshold=bar.t, first_clean=result.first_clean_month
        ),
        span=Span(start=result.start, end=result.end),
    )
    hold_to_earlier(evidence, audit.earlier if audit else (), "cutoff")
    return result, evidence


def _diagnose(length: Length, bar: Bar, start: int, end: int, cutoff: int) -> tuple[list[Statement], list[Statement]]:
    """Why the window falls short, and only the remedies that would act on those causes."""
    if length.verdict == "sufficient":
        return [], []
    total, clean, required, alone = end - start + 1, int(length.months), length.months_required, bar.months(1)
    first_clean = max(start, cutoff + 1)
    causes = []
    remedies = [
        state(
            "run_forward",
            "Freeze the strategy and run it forward to {until}: {months:,} more clean months.",
            until=month_text(first_clean + required - 1),
            months=required - clean,
        )
    ]
    if clean < total:
        causes.append(
            state(
                "open_book",
                "The model may have seen {months:,} of the {total:,} months, so they test memory and not skill.",
                months=total - clean,
                total=total,
            )
        )
        if total >= required:
            remedies.append(
                state(
                    "earlier_model",
                    "Repeat the test with a model whose documented cutoff is {cutoff} or earlier.",
                    cutoff=month_text(end - required),
                )
            )
    if total < required:
        causes.append(
            state(
                "short_test",
                "Even with every month clean, the test has {total:,} of the {required:,} needed.",
                total=total,
                required=required,
            )
        )
    if start > cutoff + 1:
        earliest = max(cutoff + 1, end - required + 1)
        remedies.append(
            state(
                "start_earlier",
                "Start the test at {start}: that adds {months:,} months which are also after the cutoff.",
                start=month_text(earliest),
                months=start - earliest,
            )
        )
    if clean and required > alone and bar.trials.count:
        causes.append(
            state(
                "many_trials",
                "The search over {trials:,} trials raises the months needed from {alone:,} to {required:,}.",
                trials=bar.trials.count,
                alone=alone,
                required=required,
            )
        )
        remedies.append(measure_the_search(bar.trials.count))
        remedies.append(
            state(
                "fresh_holdout",
                "Or fix one variant now and judge it on later months only, as a track record: it needs {months:,}.",
                months=alone,
            )
        )
    if clean < total:
        remedies.append(
            state(
                "perturb_inputs",
                "Meanwhile, plan_perturbations tests whether the model reads its inputs or recalls the outcome.",
            )
        )
    return causes, remedies


def _add_performance(result: WindowResult, returns: Series, start: int, first_clean: int, end: int) -> None:
    from holdwater.servers.time.window.performance import performance_between, sharpe_drop

    if returns.dates is None:
        result.caveats.append(say("The audit's returns have no dates, so their clean months cannot be picked out."))
        return
    result.open_book_performance = seen = performance_between(returns, start, min(first_clean - 1, end))
    result.clean_performance = clean = performance_between(returns, first_clean, end)
    if clean is None:
        if result.effective_months:
            result.caveats.append(say("None of the audit's returns falls in the clean months."))
    elif clean.sharpe is not None:
        before = say(", against {sharpe:.2f} before", sharpe=seen.sharpe) if seen and seen.sharpe is not None else ""
        result.summary = sentences(
            result.summary,
            say("On the clean months alone the Sharpe is {sharpe:.2f}{before}.", sharpe=clean.sharpe, before=before),
        )
        result.sharpe_drop = drop = sharpe_drop(returns, start, first_clean, end)
        if drop:
            result.summary = sentences(
                result.summary,
                say(
                    "The drop across the cutoff is {value:.2f} (95% interval {low:.2f} to {high:.2f}).",
                    value=drop.value,
                    low=drop.low,
                    high=drop.high,
                ),
            )
            if drop.low > 0:
                result.caveats.append(say("A drop beyond chance suggests that the earlier result came from memory."))
        if clean.t_stat is not None and clean.t_stat < result.t_required:
            result.caveats.append(
                say(
                    "The clean months alone give t = {t_stat:.2f}, under the {t_required:.2f} required: they do not "
                    "show an edge.",
                    t_stat=clean.t_stat,
                    t_required=result.t_required,
                )
            )

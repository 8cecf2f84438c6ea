"""A sweep's figures in words."""

from collections.abc import Iterator, Sequence

from holdwater.servers.time.sweep.result import SweepResult
from holdwater.servers.time.sweep.significance import ALPHA, FEWEST_ACTIVE
from holdwater.shared.i18n import say, sentences
from holdwater.shared.schemas.trials import ASK_FOR_TRIALS
from holdwater.shared.stats.climb import MOST_TRIES, Climb
from holdwater.shared.text import counted, quote

NO_BENCHMARK = (
    say("No benchmark that moves was given, so skill cannot be told from market exposure."),
    say("Pass benchmark: the returns or prices of the market traded."),
)


def summary(result: SweepResult, doubts: Sequence[str]) -> str:
    beyond = (
        say(", with {trials:,} trials in all", trials=result.trials) if (result.trials or 0) > result.n_variants else ""
    )
    which = say("The best variant") if result.selected == result.best else say("The selected variant")
    figures = say("Sharpe {sharpe:.2f}", sharpe=result.sharpe)
    if result.selected_p_value != result.p_value:
        figures = say("{sharpe}, p = {p:.3g}", sharpe=figures, p=result.selected_p_value)
    variant = say("{which}, {name} ({figures})", which=which, name=quote(result.selected), figures=figures)
    parts = [
        say(
            "The sweep of {variants} has p = {p_value:.3g}{beyond}.",
            variants=counted(result.n_variants, "variant"),
            p_value=result.p_value,
            beyond=beyond,
        )
    ]
    is_adaptive = result.search is not None and result.search.kind != "fixed"
    if is_adaptive:
        parts.append(say("That is for a fixed list."))
    if result.verdict == "survives":
        parts.append(
            say(
                "{variant}, survives the search ({survivors} in all).",
                variant=variant,
                survivors=counted(result.n_survivors, "survivor"),
            )
        )
    elif result.verdict == "not_testable":
        parts += [say("{variant}, stands out, but that is not a pass.", variant=variant), *doubts]
    else:
        short = (
            say(": its t is {t_stat:.2f}, under 2", t_stat=result.t_stat)
            if (result.selected_p_value or 1) <= ALPHA
            else ""
        )
        parts.append(say("{variant}, cannot be told from luck{short}.", variant=variant, short=short))
    if is_adaptive and (course := result.course) and course.last_holding_water not in (None, result.selected):
        last = say(
            "{last_holding_water_try} ({last_holding_water})",
            last_holding_water_try=course.last_holding_water_try,
            last_holding_water=quote(course.last_holding_water),
        )
        parts.append(say("The last kept try that holds water is number {last}.", last=last))
    parts.append(
        say(
            "The variants amount to about {effective_trials:g} independent trials.",
            effective_trials=result.effective_trials,
        )
    )
    if edge := result.edge_window:
        parts.append(
            say(
                "The edge lives in one window: {start} to {end} holds {profit_share:.0%} of the profit.",
                start=edge.start,
                end=edge.end,
                profit_share=edge.profit_share,
            )
        )
    return sentences(*parts)


def next_steps(result: SweepResult, for_doubts: Sequence[str]) -> Iterator[str]:
    if result.verdict == "no_edge":
        yield say(
            "Do not widen the search on this data. Fix one variant, and test it on data that the sweep never saw."
        )
        return
    yield from for_doubts
    if result.best_case:
        yield ASK_FOR_TRIALS
    if edge := result.edge_window:
        yield say(
            "Find what happened from {start} to {end}, and whether it can be expected again.",
            start=edge.start,
            end=edge.end,
        )
    yield say("Run audit_returns on {selected} for its costs, alpha and stability.", selected=quote(result.selected))


def caveats(result: SweepResult, has_benchmark: bool, climb: Climb | None) -> Iterator[str]:
    yield from _on_the_search(result, climb)
    if result.best_case and result.verdict == "survives":
        limit = (
            say("It would fail at {fails_at_trials:,} trials.", fails_at_trials=result.fails_at_trials)
            if result.fails_at_trials
            else ""
        )
        yield sentences(say("This is the best case: it takes the variants given to be all that was tried."), limit)
    if (unmeasured := (result.trials or 0) - result.n_variants) > 0:
        yield say(
            "{trials} not in the table: each is charged in full, as an independent one.",
            trials=counted(unmeasured, "trial"),
        )
    if result.n_untestable:
        yield (
            say(
                "{variants} could not be tested: constant, a copy of the benchmark, or active in fewer than "
                "{fewest_active} periods.",
                variants=counted(result.n_untestable, "variant"),
                fewest_active=FEWEST_ACTIVE,
            )
        )
    if not has_benchmark:
        yield say("No benchmark was given, so the test is against zero, and cannot pass.")
    else:
        yield say("Figures are of returns less beta times the benchmark.")
    if result.verdict == "survives" and (result.pbo or 0) > 0.5:
        yield say(
            "With a PBO of {pbo:.2f}, the variants' ranking does not persist: the pick among them is luck.",
            pbo=result.pbo,
        )
    if result.p_value is not None and result.p_value <= 1 / (result.resamples + 1):
        yield say("The p-value is the smallest that {resamples:,} resamples can show.", resamples=result.resamples)
    yield say("The returns are taken as given: costs, and any look-ahead that the variants share, are not tested here.")


def _on_the_search(result: SweepResult, climb: Climb | None) -> Iterator[str]:
    course, is_adaptive = result.course, result.search is not None and result.search.kind != "fixed"
    if climb is None:
        yield say(
            "Over {most_tries:,} variants are not replayed, or searched for signs of a climb.", most_tries=MOST_TRIES
        )
    elif climb.descent.climbed:
        yield say("The tries build on the best before them, so this is no fixed list, whatever was stated.")
    elif is_adaptive and climb.descent.only_rises:
        yield say(
            "Nearly every try beats the last, as if sorted or with the discarded ones missing. The count set the bar."
        )
    elif is_adaptive:
        yield say("The columns were taken as the tries of an adaptive search, in the order run.")
    if is_adaptive and course and course.rests_on not in (None, result.selected):
        yield (
            say(
                "The evidence lies in {rests_on}, whose edge this variant shares. "
                "Whatever it gained over that one may be luck, and may have diluted the edge.",
                rests_on=quote(course.rests_on),
            )
        )
    if course and course.n_changed_nothing:
        first = quote(course.changed_nothing[0])
        yield (
            say(
                "{tries} changed nothing, the first being {first}. Check that the change reaches the code that trades.",
                tries=counted(course.n_changed_nothing, "try", "tries"),
                first=first,
            )
        )
    if result.verdict == "no_edge":
        return
    if (near := result.neighbours) and not near.nearly_as_good:
        yield say(
            "It is a lone peak: its neighbours in the grid have a median Sharpe ratio of {median_sharpe:.2f}.",
            median_sharpe=near.median_sharpe,
        )
    if (other := result.runner_up) and not (other.sharpe_gap > 0 and (other.p_value or 0) <= ALPHA):
        yield say("A paired test does not show it to be better than {name}.", name=quote(other.name))

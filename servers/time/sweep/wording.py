"""A sweep's figures in words."""

from collections.abc import Iterator, Sequence

from holdwater.servers.time.sweep.result import SweepResult
from holdwater.servers.time.sweep.significance import ALPHA, FEWEST_ACTIVE
from holdwater.shared.schemas.trials import ASK_FOR_TRIALS
from holdwater.shared.stats.climb import MOST_TRIES, Climb
from holdwater.shared.text import counted, quote

NO_BENCHMARK = (
    "No benchmark that moves was given, so skill cannot be told from market exposure.",
    "Pass benchmark: the returns or prices of the market traded.",
)


def summary(result: SweepResult, doubts: Sequence[str]) -> str:
    beyond = f", with {result.trials:,} trials in all" if (result.trials or 0) > result.n_variants else ""
    which = "best" if result.selected == result.best else "selected"
    variant = f"The {which} variant, {quote(result.selected)} (Sharpe {result.sharpe:.2f}"
    if result.selected_p_value != result.p_value:
        variant += f", p = {result.selected_p_value:.3g}"
    parts = [f"The sweep of {counted(result.n_variants, 'variant')} has p = {result.p_value:.3g}{beyond}."]
    is_adaptive = result.search is not None and result.search.kind != "fixed"
    if is_adaptive:
        parts.append("That is for a fixed list.")
    if result.verdict == "survives":
        parts.append(f"{variant}), survives the search ({counted(result.n_survivors, 'survivor')} in all).")
    elif result.verdict == "not_testable":
        parts += [f"{variant}), stands out, but that is not a pass.", *doubts]
    else:
        short = f": its t is {result.t_stat:.2f}, under 2" if (result.selected_p_value or 1) <= ALPHA else ""
        parts.append(f"{variant}), cannot be told from luck{short}.")
    if is_adaptive and (course := result.course) and course.last_holding_water not in (None, result.selected):
        last = f"{course.last_holding_water_try} ({quote(course.last_holding_water)})"
        parts.append(f"The last kept try that holds water is number {last}.")
    parts.append(f"The variants amount to about {result.effective_trials:g} independent trials.")
    if edge := result.edge_window:
        parts.append(
            f"The edge lives in one window: {edge.start} to {edge.end} holds {edge.profit_share:.0%} of the profit."
        )
    return " ".join(parts)


def next_steps(result: SweepResult, for_doubts: Sequence[str]) -> Iterator[str]:
    if result.verdict == "no_edge":
        yield "Do not widen the search on this data. Fix one variant, and test it on data that the sweep never saw."
        return
    yield from for_doubts
    if result.best_case:
        yield ASK_FOR_TRIALS
    if edge := result.edge_window:
        yield f"Find what happened from {edge.start} to {edge.end}, and whether it can be expected again."
    yield f"Run audit_returns on {quote(result.selected)} for its costs, alpha and stability."


def caveats(result: SweepResult, has_benchmark: bool, climb: Climb | None) -> Iterator[str]:
    yield from _on_the_search(result, climb)
    if result.best_case and result.verdict == "survives":
        limit = f" It would fail at {result.fails_at_trials:,} trials." if result.fails_at_trials else ""
        yield f"This is the best case: it takes the variants given to be all that was tried.{limit}"
    if (unmeasured := (result.trials or 0) - result.n_variants) > 0:
        yield f"{counted(unmeasured, 'trial')} not in the table: each is charged in full, as an independent one."
    if result.n_untestable:
        yield (
            f"{counted(result.n_untestable, 'variant')} could not be tested: constant, a copy of the benchmark, or "
            f"active in fewer than {FEWEST_ACTIVE} periods."
        )
    if not has_benchmark:
        yield "No benchmark was given, so the test is against zero, and cannot pass."
    else:
        yield "Figures are of returns less beta times the benchmark."
    if result.verdict == "survives" and (result.pbo or 0) > 0.5:
        yield f"With a PBO of {result.pbo:.2f}, the variants' ranking does not persist: the pick among them is luck."
    if result.p_value is not None and result.p_value <= 1 / (result.resamples + 1):
        yield f"The p-value is the smallest that {result.resamples:,} resamples can show."
    yield "The returns are taken as given: costs, and any look-ahead that the variants share, are not tested here."


def _on_the_search(result: SweepResult, climb: Climb | None) -> Iterator[str]:
    course, is_adaptive = result.course, result.search is not None and result.search.kind != "fixed"
    if climb is None:
        yield f"Over {MOST_TRIES:,} variants are not replayed, or searched for signs of a climb."
    elif climb.descent.climbed:
        yield "The tries build on the best before them, so this is no fixed list, whatever was stated."
    elif is_adaptive and climb.descent.only_rises:
        yield "Nearly every try beats the last, as if sorted or with the discarded ones missing. The count set the bar."
    elif is_adaptive:
        yield "The columns were taken as the tries of an adaptive search, in the order run."
    if is_adaptive and course and course.rests_on not in (None, result.selected):
        yield (
            f"The evidence lies in {quote(course.rests_on)}, whose edge this variant shares. Whatever it gained over "
            "that one may be luck, and may have diluted the edge."
        )
    if course and course.n_changed_nothing:
        first = quote(course.changed_nothing[0])
        yield (
            f"{counted(course.n_changed_nothing, 'try', 'tries')} changed nothing, the first being {first}. "
            "Check that the change reaches the code that trades."
        )
    if result.verdict == "no_edge":
        return
    if (near := result.neighbours) and not near.nearly_as_good:
        yield f"It is a lone peak: its neighbours in the grid have a median Sharpe ratio of {near.median_sharpe:.2f}."
    if (other := result.runner_up) and not (other.sharpe_gap > 0 and (other.p_value or 0) <= ALPHA):
        yield f"A paired test does not show it to be better than {quote(other.name)}."

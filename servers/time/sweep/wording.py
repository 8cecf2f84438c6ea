"""A sweep's figures in words."""

from collections.abc import Iterator

from holdwater.servers.time.sweep.result import SweepResult
from holdwater.servers.time.sweep.significance import ALPHA, FEWEST_ACTIVE
from holdwater.shared.schemas.trials import ASK_FOR_TRIALS
from holdwater.shared.text import counted, quote


def summary(result: SweepResult) -> str:
    beyond = f", with {result.trials:,} trials in all" if (result.trials or 0) > result.n_variants else ""
    which = "best" if result.selected == result.best else "selected"
    variant = f"The {which} variant, {quote(result.selected)} (Sharpe {result.sharpe:.2f}"
    if result.selected_p_value != result.p_value:
        variant += f", p = {result.selected_p_value:.3g}"
    parts = [f"The sweep of {counted(result.n_variants, 'variant')} has p = {result.p_value:.3g}{beyond}."]
    if result.verdict == "survives":
        parts.append(f"{variant}), survives the search ({counted(result.n_survivors, 'survivor')} in all).")
    else:
        short = f": its t is {result.t_stat:.2f}, under 2" if (result.selected_p_value or 1) <= ALPHA else ""
        parts.append(f"{variant}), cannot be told from luck{short}.")
    parts.append(f"The variants amount to about {result.effective_trials:g} independent trials.")
    if edge := result.edge_window:
        parts.append(
            f"The edge lives in one window: {edge.start} to {edge.end} holds {edge.profit_share:.0%} of the profit."
        )
    return " ".join(parts)


def next_steps(result: SweepResult) -> Iterator[str]:
    if result.verdict == "no_edge":
        yield "Do not widen the search on this data. Fix one variant, and test it on data that the sweep never saw."
        return
    if result.best_case:
        yield ASK_FOR_TRIALS
    if edge := result.edge_window:
        yield f"Find what happened from {edge.start} to {edge.end}, and whether it can be expected again."
    yield f"Run audit_returns on {quote(result.selected)} for its costs, alpha and stability."


def caveats(result: SweepResult, has_benchmark: bool) -> Iterator[str]:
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
        yield "No benchmark was given, so the test is against zero, and mere market exposure can survive it."
    else:
        yield "Figures are of returns less the benchmark, or less beta times the benchmark where beta is over 1."
    if result.verdict == "survives" and (result.pbo or 0) > 0.5:
        yield f"With a PBO of {result.pbo:.2f}, the variants' ranking does not persist: the pick among them is luck."
    if result.p_value is not None and result.p_value <= 1 / (result.resamples + 1):
        yield f"The p-value is the smallest that {result.resamples:,} resamples can show."
    yield "The returns are taken as given: costs, and any look-ahead that the variants share, are not tested here."

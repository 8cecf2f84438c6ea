"""From a panel to audit_signal's result."""

import math

import numpy as np

from holdwater.servers.inputs.market.horizons import Clock, Horizon
from holdwater.servers.inputs.panels.coefficients import coefficients
from holdwater.servers.inputs.panels.panel import Panel
from holdwater.servers.inputs.panels.ranking import FEWEST_ASSETS
from holdwater.servers.inputs.panels.study import FEWEST_WINDOWS, Study, Trial, stakes_of
from holdwater.servers.inputs.signals import self_check
from holdwater.servers.inputs.signals.audit import NOT_PROFIT, default_horizons, heed_self_check, survive
from holdwater.servers.inputs.signals.models import HorizonCoefficients, SelfCheck, SignalArgs, SignalResult
from holdwater.servers.inputs.significance import ALPHA, detectable_z
from holdwater.shared.i18n import joined, say, sentences
from holdwater.shared.text import UNTRUSTED, counted

FIRING_ARGUMENTS = ("threshold", "low", "high", "standardize")


def audit_panel(panel: Panel, args: SignalArgs) -> SignalResult:
    clock = Clock.of(panel.times)
    horizons = list(dict.fromkeys(Horizon.parse(each, "horizons") for each in args.horizons))
    study = Study(panel, clock, horizons or default_horizons(len(panel.times), clock))
    stakes = stakes_of(panel.signal)
    trial = study.test(stakes)
    figures = [coefficients(study, windows) for windows in study.windows]
    for place, z in trial.z.items():
        figures[place][0].calibrated_z, figures[place][0].calibrated_p = z, trial.p_of(z)
    result = SignalResult(
        verdict="inconclusive",
        status="inconclusive",
        summary="",
        p_value=trial.p_value,
        n_rows=panel.reading.rows_used,
        n_assets=panel.prices.shape[1],
        n_cells_tested=len(trial.z),
        n_cells_excluded=len(figures) - len(trial.z),
        firing_rule=say("On each date the assets are ranked by the signal, and held long and short by rank."),
        ic=[whole for whole, _ in figures],
        ic_by_period=[each for _, periods in figures for each in periods],
        reading=panel.reading.model_copy(update={"gaps": clock.holes()}),
    )
    if result.p_value is None:
        result.summary = say(
            "Nothing could be tested: no horizon has {fewest_windows} separate windows in which the signal "
            "tells {fewest_assets} or more assets apart.",
            fewest_windows=FEWEST_WINDOWS,
            fewest_assets=FEWEST_ASSETS,
        )
        result.next_steps.append(say("Give more assets, more dates or shorter horizons; or audit one asset at a time."))
    else:
        if result.p_value <= ALPHA:
            result.delayed_p_value = study.test(stakes, delay=1).p_value
        if args.self_check:
            result.self_check = _self_check(study, trial, args.seed)
        _conclude(result, result.p_value)
    if unused := [name for name in FIRING_ARGUMENTS if getattr(args, name) is not None]:
        result.caveats.append(
            say("A panel is ranked and does not fire, so these were not used: {unused}.", unused=joined(", ", unused))
        )
    if leaving := int(np.isnan(panel.prices[-1]).sum()):
        result.caveats.append(
            say(
                "Assets whose prices end early: {leaving:,}. A loss on delisting counts only if priced.",
                leaving=leaving,
            )
        )
    else:
        result.caveats.append(say("Every asset lasts to the end. If the list is today's, it holds only survivors."))
    result.caveats += [NOT_PROFIT, *result.reading.warnings(), UNTRUSTED]
    return result


def _conclude(result: SignalResult, p_value: float) -> None:
    best = max(result.ic, key=lambda each: abs(each.calibrated_z or 0))
    result.best_cell = best.horizon
    scope = say(
        "p = {p_value:.3g} over {horizons}, {n_assets:,} assets",
        p_value=p_value,
        horizons=counted(result.n_cells_tested, "horizon"),
        n_assets=result.n_assets,
    )
    if p_value <= ALPHA:
        way = say("beat") if (best.calibrated_z or 0) > 0 else say("trail")
        result.summary = say(
            "Assets ranked high {way} the rest over {horizon}, by more than chance explains ({scope}).",
            way=way,
            horizon=best.horizon,
            scope=scope,
        )
        result.summary = sentences(result.summary, _in_words(best))
        survive(result, p_value)
    else:
        result.verdict, result.status = "no_edge", "failed"
        result.summary = sentences(say("No edge was shown ({scope}).", scope=scope), _in_words(best))
        if best.rank_ic_error:
            least = detectable_z(result.n_cells_tested) * best.rank_ic_error
            result.summary = sentences(
                result.summary, say("A rank IC under about {least:.3f} could have been missed.", least=least)
            )
            if abs(best.rank_ic or 0) > least:
                result.caveats.append(
                    say("The ranks agree, but holding them earned no more than chance: ranks ignore size.")
                )
        result.next_steps.append(
            say("Drop the signal, or gather more history or assets. Another horizon is another trial.")
        )
    heed_self_check(result)


def _in_words(figures: HorizonCoefficients) -> str:
    if figures.rank_ic is None or not figures.rank_ic_error:
        return ""
    return say(
        "The rank IC over {horizon} is {rank_ic:+.3f} ± {rank_ic_error:.3f}.",
        horizon=figures.horizon,
        rank_ic=figures.rank_ic,
        rank_ic_error=figures.rank_ic_error,
    )


def _self_check(study: Study, trial: Trial, seed: int) -> SelfCheck:
    rng, signal = np.random.default_rng(seed), study.panel.signal
    shortest = min((study.windows[place] for place in trial.z), key=lambda each: int(each.exits.sum()))
    forward = np.where(np.isnan(signal), np.nan, study.forward(shortest))
    future, noise = stakes_of(forward), stakes_of(forward * 0 + rng.random(forward.shape))

    def planted(strength: float) -> float | None:
        return study.test(strength * future + math.sqrt(1 - strength**2) * noise).p_value

    def shuffled_passes() -> bool:
        # Each asset gets another's whole history, which keeps the signal's persistence.
        dealt = np.where(np.isnan(signal), np.nan, signal[:, rng.permutation(signal.shape[1])])
        return self_check.passes(study.test(stakes_of(dealt)).p_value)

    flipped = study.test(stakes_of(-signal)).p_value
    return self_check.judge(planted, shuffled_passes, flipped, trial.p_value, signal.size, self_check.PANEL_STRENGTHS)

"""What the probe saw of the profit, held against the returns that were audited and what was stated about them."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import TYPE_CHECKING

from holdwater.shared.i18n import named, say
from holdwater.shared.session.events import Entry
from holdwater.shared.session.judgement import Judgement
from holdwater.shared.text import one_line

if TYPE_CHECKING:
    from holdwater.shared.schemas.trials import TrialsInForce
    from holdwater.shared.series import Series
    from holdwater.shared.session.audit import Audit
    from holdwater.shared.stats.serial import Floats

# Names of a probe's series, beside the script's own.
OBSERVED = "observed "
REPORTED, GROSS, TURNOVER, BASELINE = "reported", OBSERVED + "gross", OBSERVED + "turnover", OBSERVED + "baseline "
# Less than this is a slip of units, not a cost.
LEAST_BPS = 0.5
TURNOVER_SLACK, IMPLIED_TURNOVER_SLACK = 0.8, 0.5
MOST_LEFT_OUT = 0.1
FEWEST_PERIODS = 20
MORE_THAN_EXPOSURE = say("More data may show skill. Until then, the result is the universe's, not the strategy's.")

UNACCOUNTED = (
    say(
        "The profit could not be tested on fair markets, nor recomputed from positions, so a wrong fill would not show."
    ),
    say(
        "Have the script multiply its positions by returns that it works out from one table of prices, and probe again."
    ),
)


def deducted_bps(net: Series, gross: Series, turnover: Series) -> float | None:
    """One-way, per unit of turnover. None where the two series differ by something other than costs."""
    import numpy as np

    # The first and last period may be cut short in one of them.
    own, before, traded = (each[1:-1] for each in _on_shared_dates(net, gross, turnover))
    if len(own) < FEWEST_PERIODS or not traded.sum():
        return None
    paid = before - own
    bps = float(1e4 * paid.sum() / traded.sum())
    if np.abs(paid).sum() > LEAST_BPS * 1e-4 * traded.sum() and paid.sum() < 0.8 * np.abs(paid).sum():
        # There is income too. A cost may be booked a bar before or after the weight changes.
        causes = np.column_stack([*(np.roll(traded, each) for each in (-1, 0, 1)), before == 0, np.ones(len(paid))])
        fit = np.linalg.lstsq(causes, paid, rcond=None)[0]
        if np.var(paid - causes @ fit) > 0.2 * np.var(paid):
            return None
        bps = float(1e4 * fit[:3].sum())
    return bps if bps >= LEAST_BPS and (paid > 1e-9).sum() >= 0.1 * np.count_nonzero(traded) else 0.0


def hold_against_the_run(audit: Audit, judgement: Judgement) -> Judgement:
    if (probe := probe_behind(audit, judgement.entry)) is not None:
        for reason, step in _doubts(audit, judgement.entry, probe):
            judgement = judgement.doubted(reason, step)
    return judgement


def observed_and_stated(audit: Audit) -> tuple[list[str], list[str]]:
    """Of the facts that the returns were judged on, those that a run showed, and those that were taken on trust."""
    entry = audit.returns_entry
    if entry is None:
        return [], []
    probe = probe_behind(audit, entry)
    facts = probe.evidence.probe.observed if probe and probe.evidence.probe else None
    names = probe.series if probe else {}
    seen = {
        "returns": probe is not None,
        "accounting": facts is not None and facts.is_accounted_for,
        "turnover": TURNOVER in names,
        "costs": facts is not None and facts.pays_costs is not None,
        "baselines": any(each.startswith(BASELINE) for each in names),
    }
    costs = audit.result(entry).get("costs") or {}
    was_stated = {
        "returns": True,
        "accounting": True,
        "turnover": costs.get("turnover") is not None,
        "costs": costs.get("basis") == "already_net",
        "universe": facts is not None and facts.has_only_survivors,
    }
    stated = [name for name, given in was_stated.items() if given and not seen.get(name)]
    columns = probe.evidence.probe.made_elsewhere if probe and probe.evidence.probe else []
    stated += [f"timing: {one_line(each, 80)}" for each in columns]
    is_declared = audit.trials.source is not None and audit.trials.source.provenance in ("declared", "grid")
    return [name for name in seen if seen[name]], stated + ["trials"] * is_declared


def produced(audit: Audit, probe: Entry) -> list[Series]:
    return [series for name in probe.series if not name.startswith(OBSERVED) and (series := audit.series(probe, name))]


def conclusive_probes(audit: Audit) -> list[Entry]:
    return [each.entry for each in audit.judgements("probe") if each.status in ("passed", "failed")]


def probe_behind(audit: Audit, entry: Entry) -> Entry | None:
    """The latest whose run produced the entry's returns."""
    if not (probes := conclusive_probes(audit)) or (audited := audit.series(entry)) is None:
        return None
    from holdwater.shared.session.agreement import disagreement

    return next(
        (each for each in reversed(probes) if any(not disagreement(audited, own) for own in produced(audit, each))),
        None,
    )


def _doubts(audit: Audit, entry: Entry, probe: Entry) -> Iterator[tuple[str, str]]:
    from holdwater.shared.session.agreement import disagreement

    audited, facts = audit.series(entry), probe.evidence.probe.observed if probe.evidence.probe else None
    if audited is None or facts is None:
        return
    if left_out := min(_left_out(audited, each) for each in produced(audit, probe) if not disagreement(audited, each)):
        reason = say(
            "These returns are a chosen stretch: they leave out a worse {share:.0%} of what the code produces.",
            share=left_out,
        )
        yield reason, say("Audit all of the script's returns, or have the script itself report only its test period.")
    reported = audit.series(probe, REPORTED)
    if reported is None or disagreement(audited, reported, loose=True):
        step = say("Run probe_backtest again in this audit, now that it holds the returns.")
        yield (
            say(
                "The probe tested the profit of another series of the script ({name}).", name=facts.name or say("none")
            ),
            step,
        )
        return
    if not facts.is_accounted_for:
        yield UNACCOUNTED
    result, bar = audit.result(entry), bar_at(audit.trials)
    costs, gross, turnover = result.get("costs") or {}, audit.series(probe, GROSS), audit.series(probe, TURNOVER)
    bps = deducted_bps(audited, gross, turnover) if gross and turnover else None
    if costs.get("basis") == "already_net" and (bps == 0 or (bps is None and facts.pays_costs is False)):
        yield (
            say("The returns are declared net, but the run deducts no costs from them."),
            say("Deduct costs in the script, or call audit_returns without returns_are_net, so that they are charged."),
        )
    if costs.get("basis") == "already_net" and bps and facts.netted_bps and bps < TURNOVER_SLACK * facts.netted_bps:
        yield (
            say(
                "The run nets its trades across assets, so it pays {paid:.3g} bps a trade and not {meant:.3g}.",
                paid=bps,
                meant=facts.netted_bps,
            ),
            say("Charge costs on the sum of each asset's absolute change in weight, then run the backtest again."),
        )
    if (
        turnover
        and costs.get("basis") in ("stated", "default")
        and len(traded := _on_shared_dates(audited, turnover)[1])
    ):
        seen = float(traded.sum() / len(audited.values))
        if (costs.get("turnover") or 0) < seen * (
            TURNOVER_SLACK if facts.turnover_is_exact else IMPLIED_TURNOVER_SLACK
        ):
            yield (
                say(
                    "The run trades {seen:.3g} of its capital each period, not the {stated:.3g} stated.",
                    seen=seen,
                    stated=costs["turnover"],
                ),
                say("Call audit_returns again with turnover={seen:.3g}.", seen=seen),
            )
    if facts.t_without_faults is not None and facts.t_without_faults < bar:
        yield (
            say("Without the profit on faults of the price file, t is only {t:.2f}.", t=facts.t_without_faults),
            say("Mend the prices that the probe lists under price_faults, and run the backtest again."),
        )
    if short := {name: t for name, t in _against_rivals(audit, entry, probe).items() if not t >= bar}:
        worst = min(short, key=short.__getitem__)
        yield (
            say("It does not beat {baseline}: t = {t:.2f}, under {bar:.2f}.", baseline=worst, t=short[worst], bar=bar),
            MORE_THAN_EXPOSURE,
        )


def bar_at(trials: TrialsInForce) -> float:
    from holdwater.shared.stats.sharpe import required_t

    return max(required_t(trials.charged), trials.search.bar or 0)


def weakest_against_the_run(audit: Audit, entry: Entry) -> float | None:
    """The lowest t that is held to `bar_at`."""
    probe = probe_behind(audit, entry)
    if probe is None or probe.evidence.probe is None or (facts := probe.evidence.probe.observed) is None:
        return None
    found = [*_against_rivals(audit, entry, probe).values(), facts.t_without_faults]
    return min((t for t in found if t is not None and math.isfinite(t)), default=None)


def _against_rivals(audit: Audit, entry: Entry, probe: Entry) -> dict[str, float]:
    from holdwater.shared.stats.alpha import alpha_of

    audited, costs = audit.series(entry), audit.result(entry).get("costs") or {}
    assert audited is not None and probe.evidence.probe and probe.evidence.probe.observed
    against_chance = probe.evidence.probe.observed.t_against_chance
    charged = (
        1e-4 * (costs.get("costs_bps") or 0) * (costs.get("turnover") or 0) * (costs.get("basis") != "already_net")
    )
    found: dict[str, float] = {}
    if against_chance is not None:
        found[say("random picks and timing with the same weights")] = against_chance
    for name in (each for each in probe.series if each.startswith(BASELINE)):
        baseline = audit.series(probe, name)
        assert baseline is not None
        own, passive = _on_shared_dates(audited, baseline)
        if len(own) >= FEWEST_PERIODS and (fit := alpha_of(own - charged, passive)):
            found[say("{baseline} in the run's own universe", baseline=named(name.removeprefix(BASELINE)))] = fit.t
    return found


def _left_out(audited: Series, whole: Series) -> float:
    """The share of the active periods that the audited stretch lacks, if they did worse."""
    import numpy as np

    if audited.dates is None or whole.dates is None:
        return 0.0
    step = np.median(np.diff(audited.dates))
    is_outside = (whole.dates <= audited.dates[0] - step) | (whole.dates >= audited.dates[-1] + step)
    outside, inside = (whole.values[each & (whole.values != 0)] for each in (is_outside, ~is_outside))
    share = len(outside) / max(len(outside) + len(inside), 1)
    return share if share > MOST_LEFT_OUT and len(inside) and outside.mean() < inside.mean() else 0.0


def _on_shared_dates(first: Series, *others: Series) -> list[Floats]:
    """The others share their dates, and are summed into the first one's periods."""
    import numpy as np

    own, theirs = first.dates, others[0].dates
    if own is None or theirs is None:
        size = min(len(first.values), len(others[0].values))
        return [each.values[-size:] for each in (first, *others)]
    edges = np.searchsorted(theirs, np.append(own[0] - np.median(np.diff(own)), own), side="right")
    is_covered = np.diff(edges) > 0
    return [
        first.values[is_covered],
        *(np.diff(np.append(0, np.cumsum(each.values))[edges])[is_covered] for each in others),
    ]

"""Puts what the inquiry found into words."""

from collections.abc import Iterator
from pathlib import Path

from holdwater.servers.code.probe.case import Case, Leak
from holdwater.servers.code.probe.futures import Experiment
from holdwater.servers.code.probe.models import ProbeFinding, Proof
from holdwater.servers.code.probe.origin import Link
from holdwater.servers.code.probe.watches.base import Violation
from holdwater.shared.i18n import capitalised, joined, say, sentences
from holdwater.shared.observing.market import Market
from holdwater.shared.observing.sinks.products import Product
from holdwater.shared.running.child.record import Site
from holdwater.shared.running.data.columns import date_text
from holdwater.shared.running.data.tables import CLOSE, RANGE
from holdwater.shared.schemas.findings import Severity
from holdwater.shared.text import counted, one_line

FUTURE, ONCE, FAIR, START, FAINT, ASIDE = "PR01", "PR02", "PR03", "PR04", "PR05", "PR06"
SAME_BAR, BEST_OF_SWEEP, SURVIVORS = "LA07", "LA11", "SB01"
LONGEST_PATH = 8


def place(site: Site, line: int | None = None) -> str:
    return f"{Path(site.file).name}{'' if site.cell is None else f' cell {site.cell}'}:{line or site.line}"


def findings(case: Case, market: Market) -> Iterator[ProbeFinding]:
    if case.leak:
        yield _leak(case.leak, market)
    if pick := case.pick:
        assert case.sweep is not None
        message = say(
            "The best of {n} variants is picked on the same rows that it is reported on. With only {changed} changed, "
            "the winner is {after} instead of {before}.",
            n=case.sweep.count,
            changed=_changed(pick.experiment, market),
            after=pick.after,
            before=pick.before,
        )
        proof = _proof(
            pick.site.text or "the winner",
            None,
            pick.before,
            pick.after,
            pick.experiment,
            None,
            say("which variant is reported"),
        )
        yield _finding(BEST_OF_SWEEP, "high", pick.site, message, proof)
    if (fair := case.fairness) and fair.site:
        message = say(
            "On {n} fair markets, where nothing can be predicted, `{name}` still earns a profit (pooled t = {t:.1f}), "
            "worth about {sharpe:.1f} of Sharpe ratio. So a fill or a sum is wrong, or a decision sees ahead. This is "
            "the first line that shows the profit.",
            n=fair.markets,
            name=fair.name,
            t=fair.t,
            sharpe=fair.sharpe,
        )
        yield _finding(FAIR, "high", fair.site, message)
    if case.faint and not case.leak:
        link, experiment = case.faint
        moral = say("It feeds the position, though no position moved in these runs.")
        yield _finding(
            FAINT, "possible", link.site, sentences(_difference(link, experiment, market), moral), line=link.line
        )
    for aside in {each.sink.site.number: each for each in case.asides}.values():
        message = say(
            "{decision} when {changed} is changed. This looks like an in-sample figure or a benchmark: do not quote it "
            "as a result.",
            decision=capitalised(_decision(aside)),
            changed=_changed(aside.experiment, market),
        )
        yield _finding(ASIDE, "possible", aside.sink.site, message)
    if start := case.start:
        message = say(
            "Without the rows before {first}, `{name}` for {date} is {after} instead of {before}. That is no leak, but "
            "live results will depend on how much history is loaded.",
            first=date_text(start.dropped_until),
            name=start.sink.name,
            date=date_text(start.time),
            after=start.after,
            before=start.before,
        )
        yield _finding(START, "possible", start.sink.site, message)


def _leak(leak: Leak, market: Market) -> ProbeFinding:
    violation, origin, experiment = leak.violation, leak.origin, leak.violation.experiment
    decision, changed = _decision(violation), _changed(experiment, market)
    ahead = None if violation.time is None else max(market.bars_between(violation.time, experiment.time), 0)
    if origin and origin.kind == "fit":
        fault = (
            say("Shuffling puts later rows among those that the model learns from.")
            if origin.site.shuffles
            else say("The model is fitted on labels that were not yet known when it is first used.")
        )
        effect = say(
            "With only {changed} changed, {decision}, at {place}.",
            changed=changed,
            decision=decision,
            place=place(leak.site),
        )
        message = sentences(fault, effect)
        proof = _proof(
            violation.sink.name, violation.time, violation.before, violation.after, experiment, ahead, decision
        )
        proof.path = _path(origin, leak.site)
        return _finding(ONCE, "high", origin.site, message, proof)
    if origin is None or origin.difference is None:
        site = origin.site if origin else leak.site
        rule = {"same_bar": SAME_BAR, "survivor": SURVIVORS, "future": FUTURE}[violation.kind]
        is_own_bar = violation.kind == "same_bar" and (violation.time or 0) <= experiment.time
        moral = say("It uses the very bar that it trades.") if is_own_bar else _reach(ahead)
        effect = say("{decision} when only {changed} is changed.", decision=capitalised(decision), changed=changed)
        message = sentences(effect, moral)
        proof = _proof(
            violation.sink.name, violation.time, violation.before, violation.after, experiment, ahead, decision
        )
        proof.path = _path(origin, leak.site)
        return _finding(rule, "high", site, message, proof)
    difference = origin.difference
    if difference.time is not None:
        ahead = market.bars_between(difference.time, experiment.time)
    rule = FUTURE if origin.kind in ("early", "step") else ONCE
    rule = (
        SURVIVORS
        if experiment.ended and violation.kind == "survivor"
        else SAME_BAR
        if (violation.kind, origin.kind) == ("same_bar", "step")
        else rule
    )
    effect = say("As a result {decision}, at {place}.", decision=decision, place=place(leak.site))
    message = sentences(_difference(origin, experiment, market), effect)
    proof = _proof(_variable(origin), difference.time, difference.before, difference.after, experiment, ahead, decision)
    proof.path = _path(origin, leak.site)
    return _finding(rule, "high", origin.site, message, proof, origin.line)


def _changed(experiment: Experiment, market: Market) -> str:
    date = date_text(experiment.time)
    phase = experiment.cut % 4 if experiment.cut // 4 * 4 in market.moments else None
    if phase == RANGE:
        changed = say("the data after the open of {date}", date=date)
    elif phase == CLOSE:
        changed = say("the data from the close of {date}", date=date)
    else:
        changed = say("the data from {date} on", date=date)
    if not experiment.ended:
        return changed
    return say(
        "{changed} (where the history of {assets} is ended)", changed=changed, assets=joined(", ", experiment.ended)
    )


def _reach(bars: int | None) -> str:
    return (
        say("It reads at least {bars} ahead.", bars=counted(bars, "bar")) if bars else say("It depends on the future.")
    )


def _decision(violation: Violation) -> str:
    sink, change = violation.sink, {"before": violation.before, "after": violation.after}
    asset = say(" in {asset}", asset=violation.asset) if violation.asset and len(sink.market.tracks) > 1 else ""
    date = "" if violation.time is None else date_text(violation.time)
    if not isinstance(sink, Product) or sink.kind == "priced":
        return say('the decision{asset} for {date} goes from "{before}" to "{after}"', asset=asset, date=date, **change)
    if not date:
        return say(
            "the position `{name}`{asset} in the past goes from {before} to {after}",
            name=sink.name,
            asset=asset,
            **change,
        )
    return say(
        "the position `{name}`{asset} that earns the return of {date} goes from {before} to {after}",
        name=sink.name,
        asset=asset,
        date=date,
        **change,
    )


def _variable(link: Link) -> str:
    column = link.difference.column if link.difference else ""
    name = link.site.text if link.site.kind in ("value", "loop") else ""
    if column and not column.isdigit() and column != link.site.column:
        return f"{name}[{column!r}]" if name else say("column {name}", name=repr(column))
    return name or (say("the test") if link.site.kind == "test" else say("the value"))


def _difference(link: Link, experiment: Experiment, market: Market) -> str:
    difference = link.difference
    assert difference is not None
    facts = {
        "changed": _changed(experiment, market),
        "name": _variable(link),
        "before": difference.before,
        "after": difference.after,
    }
    if difference.time is None:
        return say("With only {changed} changed, `{name}` goes from {before} to {after}.", **facts)
    return sentences(
        say(
            "With only {changed} changed, `{name}` for {date} goes from {before} to {after}.",
            date=date_text(difference.time),
            **facts,
        ),
        _reach(market.bars_between(difference.time, experiment.time)),
    )


def _path(origin: Link | None, sink: Site) -> list[str]:
    places = []
    while origin:
        places += [place(origin.site, origin.line)] if origin.site.kind != "entry" else []
        origin = origin.next
    places = list(dict.fromkeys([*places, place(sink)]))
    return places if len(places) <= LONGEST_PATH else [*places[: LONGEST_PATH - 2], "…", places[-1]]


def _proof(
    variable: str, time: int | None, before: str, after: str, experiment: Experiment, ahead: int | None, decision: str
) -> Proof:
    return Proof(
        variable=one_line(variable, 120),
        date=None if time is None else date_text(time),
        as_written=one_line(before, 120),
        with_future_changed=one_line(after, 120),
        cut=date_text(experiment.time),
        reads_ahead_bars=ahead,
        decision=one_line(decision, 400),
    )


def _finding(
    rule: str, severity: Severity, site: Site, message: str, proof: Proof | None = None, line: int | None = None
) -> ProbeFinding:
    first = line or site.line
    return ProbeFinding(
        rule=rule,
        severity=severity,
        file=site.file,
        cell=site.cell,
        line=first,
        end_line=max(first, site.end),
        message=one_line(message, 900),
        proof=proof,
    )

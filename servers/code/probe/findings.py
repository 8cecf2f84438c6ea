"""Puts what the inquiry found into words."""

from collections.abc import Iterator
from pathlib import Path

from holdwater.servers.code.probe.case import Case, Leak
from holdwater.servers.code.probe.futures import Experiment
from holdwater.servers.code.probe.models import ProbeFinding, Proof
from holdwater.servers.code.probe.origin import Link
from holdwater.servers.code.probe.watches.base import Violation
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
        message = (
            f"The best of {case.sweep.count} variants is picked on the same rows that it is reported on. With only "
            f"{_changed(pick.experiment, market)} changed, the winner is {pick.after} instead of {pick.before}."
        )
        proof = _proof(
            pick.site.text or "the winner",
            None,
            pick.before,
            pick.after,
            pick.experiment,
            None,
            "which variant is reported",
        )
        yield _finding(BEST_OF_SWEEP, "high", pick.site, message, proof)
    if (fair := case.fairness) and fair.site:
        message = (
            f"On {fair.markets} fair markets, where nothing can be predicted, `{fair.name}` still earns a profit "
            f"(pooled t = {fair.t:.1f}), worth about {fair.sharpe:.1f} of Sharpe ratio. So a fill or a sum is wrong, "
            "or a decision sees ahead. This is the first line that shows the profit."
        )
        yield _finding(FAIR, "high", fair.site, message)
    if case.faint and not case.leak:
        link, experiment = case.faint
        message = (
            f"{_difference(link, experiment, market)} It feeds the position, though no position moved in these runs."
        )
        yield _finding(FAINT, "possible", link.site, message, line=link.line)
    for aside in {each.sink.site.number: each for each in case.asides}.values():
        message = f"{_decision(aside)} when {_changed(aside.experiment, market)} is changed."
        message += " This looks like an in-sample figure or a benchmark: do not quote it as a result."
        yield _finding(ASIDE, "possible", aside.sink.site, _sentence(message))
    if start := case.start:
        message = (
            f"Without the rows before {date_text(start.dropped_until)}, `{start.sink.name}` for "
            f"{date_text(start.time)} is {start.after} instead of {start.before}. "
            "That is no leak, but live results will depend on how much history is loaded."
        )
        yield _finding(START, "possible", start.sink.site, message)


def _leak(leak: Leak, market: Market) -> ProbeFinding:
    violation, origin, experiment = leak.violation, leak.origin, leak.violation.experiment
    decision, changed = _decision(violation), _changed(experiment, market)
    ahead = None if violation.time is None else max(market.bars_between(violation.time, experiment.time), 0)
    if origin and origin.kind == "fit":
        fault = (
            "Shuffling puts later rows among those that the model learns from"
            if origin.site.shuffles
            else ("The model is fitted on labels that were not yet known when it is first used")
        )
        message = f"{fault}. With only {changed} changed, {decision}, at {place(leak.site)}."
        proof = _proof(
            violation.sink.name, violation.time, violation.before, violation.after, experiment, ahead, decision
        )
        proof.path = _path(origin, leak.site)
        return _finding(ONCE, "high", origin.site, message, proof)
    if origin is None or origin.difference is None:
        site = origin.site if origin else leak.site
        rule = {"same_bar": SAME_BAR, "survivor": SURVIVORS, "future": FUTURE}[violation.kind]
        is_own_bar = violation.kind == "same_bar" and (violation.time or 0) <= experiment.time
        moral = "It uses the very bar that it trades." if is_own_bar else _reach(ahead)
        message = _sentence(f"{decision} when only {changed} is changed. {moral}")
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
    message = f"{_difference(origin, experiment, market)} As a result {decision}, at {place(leak.site)}."
    proof = _proof(_variable(origin), difference.time, difference.before, difference.after, experiment, ahead, decision)
    proof.path = _path(origin, leak.site)
    return _finding(rule, "high", origin.site, message, proof, origin.line)


def _sentence(text: str) -> str:
    return text[0].upper() + text[1:]


def _changed(experiment: Experiment, market: Market) -> str:
    date = date_text(experiment.time)
    has_open = experiment.cut // 4 * 4 in market.moments
    part = {RANGE: "after the open of", CLOSE: "from the close of"}.get(experiment.cut % 4) if has_open else None
    changed = f"the data {part} {date}" if part else f"the data from {date} on"
    return changed + (f" (where the history of {' and '.join(experiment.ended)} is ended)" if experiment.ended else "")


def _reach(bars: int | None) -> str:
    return f"It reads at least {counted(bars, 'bar')} ahead." if bars else "It depends on the future."


def _decision(violation: Violation) -> str:
    sink = violation.sink
    asset = f" in {violation.asset}" if violation.asset and len(sink.market.tracks) > 1 else ""
    when = "" if violation.time is None else date_text(violation.time)
    if isinstance(sink, Product) and sink.kind != "priced":
        subject = f"the position `{sink.name}`{asset}" + (
            f" that earns the return of {when}" if when else " in the past"
        )
        return f"{subject} goes from {violation.before} to {violation.after}"
    return f'the decision{asset} for {when} goes from "{violation.before}" to "{violation.after}"'


def _variable(link: Link) -> str:
    column = link.difference.column if link.difference else ""
    name = link.site.text if link.site.kind in ("value", "loop") else ""
    if column and not column.isdigit() and column != link.site.column:
        return f"{name}[{column!r}]" if name else f"column {column!r}"
    return name or ("the test" if link.site.kind == "test" else "the value")


def _difference(link: Link, experiment: Experiment, market: Market) -> str:
    difference = link.difference
    assert difference is not None
    when = "" if difference.time is None else f" for {date_text(difference.time)}"
    text = f"With only {_changed(experiment, market)} changed, `{_variable(link)}`{when} "
    text += f"goes from {difference.before} to {difference.after}."
    return (
        text if difference.time is None else f"{text} {_reach(market.bars_between(difference.time, experiment.time))}"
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

"""In code with no profit and loss, what an indicator or strategy callback hands back is the sink."""

from __future__ import annotations

import ast
from collections.abc import Iterator, Sequence

from holdwater.servers.code.analyser.domain.flow import column, is_series
from holdwater.servers.code.analyser.domain.kinds import Change, Outcome, Price
from holdwater.servers.code.analyser.domain.linear import ROW, Lin
from holdwater.servers.code.analyser.domain.timing import BAR, UNFOLLOWED, VOLUME, Read, Site
from holdwater.servers.code.analyser.domain.values import SCORE, STANCE, TIMED, Data, Frame, Instance, Map, Seq, Value
from holdwater.servers.code.analyser.engine.state import Leak, Run
from holdwater.servers.code.analyser.operations.storing import flattened
from holdwater.servers.code.analyser.rules import wording
from holdwater.servers.code.analyser.rules.learning import is_market_data

# With nothing to say that a function is an indicator, a longer chain is more likely to be misread than to be a leak.
MAX_UNNAMED_STEPS = 6


def _parts(name: str, value: Value, depth: int = 0) -> Iterator[tuple[str, Data]]:
    if isinstance(value, Data):
        yield name, value
    elif isinstance(value, Frame):
        yield from ((each, column(value, each)) for each in value.cols)
        if value.rest is not None:
            yield name, value.rest.but(rows=value.rows)
    elif depth < 2:
        if isinstance(value, Seq | Map) and value.timeline is not None:
            yield from _parts(name, value.timeline, depth + 1)
        elif isinstance(value, Seq):
            for item in value.items:
                yield from _parts(name, item, depth + 1)
        elif isinstance(value, Map | Instance):
            for key, item in (value.entries if isinstance(value, Map) else value.attrs).items():
                yield from _parts(str(key), item, depth + 1)


def _assigned_names(read: Read) -> list[str]:
    """The names that the value was given on its way here, last first."""
    names, step = [], read.trail
    while step is not None:
        node = step.site.node
        if isinstance(node, ast.Name | ast.Attribute):
            names.append(wording.names_in(node).split()[0])
        elif isinstance(node, ast.Subscript):
            key = node.slice.elts[-1] if isinstance(node.slice, ast.Tuple) else node.slice
            names.append(wording.names_in(key if isinstance(key, ast.Constant | ast.JoinedStr) else node))
        step = step.before
    return names


def _is_label(data: Data, read: Read, name: str, function: str) -> bool:
    names = [name, *_assigned_names(read)]
    decides = wording.is_decision(name) or (not name and wording.is_decision(function))
    if wording.is_outcome(name) or wording.is_outcome(function) or (len(names) > 1 and wording.is_outcome(names[1])):
        return True
    if read.rule not in ("LA01", "LA13"):
        if read.rule == "LA04" and isinstance(data.kind, Price) and read.source == BAR:
            return True  # the next price, to trade at
        earned = isinstance(data.kind, Change) and (data.kind.earned or read.rule == "LA12")
        return earned or (any(map(wording.is_outcome, names)) and not decides)
    change = data.kind.of if isinstance(data.kind, Outcome) else data.kind
    forward = isinstance(change, Change) and (
        data.rows is None or change.start is None or (change.start - ROW).sign() in (0, 1) or change.earned
    )
    if isinstance(data.kind, Change) or (isinstance(data.kind, Price) and wording.is_decision(name)):
        own = f"{name} {names[1:2]}" if name or len(names) > 1 else function
        return not wording.is_line(own)  # a return, or the price of a fill
    # A value that is wholly from later rows is a label, unless it is known as an indicator's line.
    wholly = all(each.leads for each in data.reads if each.per_row and each.source in (BAR, VOLUME, read.source))
    if wholly and not data.flags & STANCE and not any(map(wording.is_line, (*names, "" if name else function))):
        return True
    return (forward or any(map(wording.is_outcome, names))) and not decides


def _severity(run: Run, data: Data, read: Read, name: str, function: str) -> str | None:
    cause = read.cause
    assert cause is not None
    decides = bool(data.flags & STANCE) and (wording.is_decision(name) or wording.is_decision(function))
    owner = run.orphan.owner.node.name if run.orphan and run.orphan.owner else ""
    meant = decides or wording.is_decision(f"{name} {function}") or wording.is_indicator(f"{name} {function} {owner}")
    priced = any(each.source in (BAR, VOLUME) for each in data.reads)
    if cause.rule in ("SB01", "LA11") or (data.rows is not None and data.rows.backwards and data.rows.flipped):
        return None  # Rows that are turned round and left so most likely came newest first.
    if read.per_row:
        if not read.leads or not (priced or cause.rule == "LA15" or is_market_data(run, data.flagged(0, TIMED))):
            return None
        if cause.weak:
            return "medium" if meant and cause.tag != "leading" else "possible"
        return "high" if decides else "medium" if priced or meant or cause.rule != "LA03" else "possible"
    if read.at.weight("N") < 1 or cause.tag in ("wrap", "final", "untimed") or data.flags & SCORE:
        return None
    if cause.rule == "LA02":
        return "medium" if priced or (meant and is_market_data(run, data)) else None
    if not is_series(data) or not is_market_data(run, data) or not any(each.per_row for each in data.reads):
        return None
    if data.rows is None or data.rows.lo.weight("N") >= 1:
        return None  # Only the latest rows, for which the whole sample is the past.
    if (cause.tag == "last" and not meant) or (cause.rule == "LA05" and wording.is_fitting(function)):
        return None
    if cause.tag == "total":
        return "possible"
    of_prices = priced and cause.rule == "LA09" and not isinstance(data.kind, Change)
    of_prices &= len(_assigned_names(read)) <= MAX_UNNAMED_STEPS
    return "medium" if (meant or of_prices) and not cause.weak else "possible"


def check_outputs(
    run: Run,
    root: Site,
    function: str,
    outputs: Sequence[tuple[str, Value]],
    now: Lin | None,
    *,
    script: bool = False,
    traded: bool = False,
    inner: bool = False,
) -> None:
    """`now` is the bar that the function was asked about, if it takes one."""
    module = root.file.rpartition("/")[2].rpartition(".")[0]
    for_looking = wording.is_for_looking(function) or (
        wording.is_for_looking(module) and not wording.is_decision(function)
    )
    if for_looking and not traded:
        return
    for name, data in (part for label, value in outputs for part in _parts(label, value)):
        for read in data.reads:
            cause = read.cause
            if cause is None or cause.rule == UNFOLLOWED or wording.is_chart(name) or (inner and not read.per_row):
                continue
            if data.rows is None and now is not None and data.flags & STANCE and read.at.cursors() == now.cursors():
                read = read.moved(read.at - now + ROW)
            elif data.rows is None or (
                data.rows.floating
                and read.rule in ("LA13", "LA09")
                and not (data.flags & STANCE and wording.is_decision(function))
            ):
                continue
            severity = _severity(run, data, read, name, function)
            if severity is None:
                continue
            if traded:
                severity = "medium" if cause.weak else "high"
            elif _is_label(data, read, name, function):
                run.excused.add(cause.site)
                continue
            elif script and not (wording.is_decision(name) and data.flags & STANCE):
                severity = "possible"  # A script's loose variables may be there only to be looked at.
            excusable = inner or severity != "high"
            run.leaks.append(Leak(read.rule, severity, cause.site, "", read, root, root=root, excusable=excusable))


def check_observation(run: Run, root: Site, observation: Value, now: Lin) -> None:
    for _, data in _parts("", observation):
        if not is_market_data(run, data):
            continue
        for read in flattened(data).reads:
            ahead = read.at.weight("N") >= 1 if not read.at.has("@") else read.at.exceeds(now)
            if (
                ahead
                and read.cause is not None
                and read.rule != UNFOLLOWED
                and read.tag not in ("wrap", "last", "final")
            ):
                severity = "possible" if read.cause.weak else "medium"
                run.leaks.append(Leak(read.rule, severity, read.cause.site, "", read, root, root=root))

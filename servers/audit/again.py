"""Bringing an audit up to date with the arguments that it already holds."""

from __future__ import annotations

import os
from dataclasses import replace
from datetime import datetime
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from holdwater.servers.audit import from_the_run
from holdwater.servers.audit.planning import LAUNCH, BacktestArgs, Plan, local_path, runs_code, script_in, step
from holdwater.servers.time.returns.arguments import ReturnsArgs
from holdwater.shared.checks import SPECS
from holdwater.shared.schemas.base import CheckName
from holdwater.shared.session.audit import Audit
from holdwater.shared.session.calls import NOT_KEPT
from holdwater.shared.session.events import Entry
from holdwater.shared.session.observed import BASELINE, TURNOVER, probe_behind
from holdwater.shared.toolkit.listing import SERVERS, listings_of, tool_named

if TYPE_CHECKING:
    from holdwater.shared.series import Series

# What describes one file of returns, and not the terms that they are judged on.
OF_THE_FILE = {"returns", "column", "freq", "units", "input_kind", "date_order", "turnover", "positions"}
WINDOW_TOOLS = ("knowledge_window", "track_record")
# 0.1.0 kept no arguments. Those of these tools can be told from their results.
RECOVERABLE = ("check_path", "probe_backtest", "audit_returns", *WINDOW_TOOLS)


def plan_again(args: BacktestArgs, audit: Audit) -> Plan:
    """An argument that is given takes the place of the earlier one."""
    given, found, will_run = args.given, Plan(), runs_code(args)
    counts = {name: value for name, value in given.items() if name in NOT_KEPT}
    if args.code_path is not None:
        found.steps.append(step("check_path", {"path": args.code_path}))
    else:
        unsettled = (each.entry for each in audit.judgements("code") if each.status != "passed")
        unsettled = (each for each in unsettled if not audit.log.retirement(each))
        found.steps += [step(each.tool, arguments_of(audit, each)) for each in unsettled if is_repeatable(audit, each)]
    _plan_returns(found, args, audit)
    if args.trades is not None or given.keys() & {"prices", "initial_capital"}:
        earlier = _latest(audit, "trades")
        found.steps.append(step("audit_trade_log", (arguments_of(audit, earlier) if earlier else {}) | given))
    planned = {"code", "probe", "returns", *(tool.check for tool, _ in found.steps)}
    for check in (each for each in SPECS if each not in planned):
        for entry in (each for each in _lapsed(audit, check) if is_repeatable(audit, each)):
            found.steps.append(step(entry.tool, arguments_of(audit, entry) | counts))
    if will_run:
        launch = {name: given[name] for name in LAUNCH if name in given}
        found.steps += [step("probe_backtest", each | launch) for each in _probes(args, audit)]
    return found


@cache
def is_a_tool(name: str) -> bool:
    """A store that a later release has written to may name others."""
    return any(each.name == name for server in SERVERS for each in listings_of(server))


def is_repeatable(audit: Audit, entry: Entry) -> bool:
    """Never a look at a holdout or a run of a paid model, which cost something."""
    if not is_a_tool(entry.tool) or (entry.tool != "probe_backtest" and tool_named(entry.tool).runs_code):
        return False
    if entry.tool == "check_code" or (entry.arguments is None and entry.tool not in RECOVERABLE):
        return False
    arguments = arguments_of(audit, entry)
    return bool(arguments) and None not in arguments.values()


def arguments_of(audit: Audit, entry: Entry) -> dict[str, Any]:
    """None stands for content that was given inline, and is lost."""
    if not is_a_tool(entry.tool):
        return {}
    arguments = dict(_recovered(audit, entry) if entry.arguments is None else entry.arguments)
    if entry.tool == "audit_returns" and (series := audit.series(entry)) is not None:
        if arguments.get("returns") is None:
            arguments = {name: value for name, value in arguments.items() if name not in OF_THE_FILE}
            arguments |= from_the_run.as_arguments(series, entry.figures.get("periods_per_year"))
            arguments |= {"benchmark": None} if "benchmark" in entry.series else {}
        if "benchmark" in entry.series and arguments.get("benchmark") is None:
            arguments["benchmark"] = _kept_benchmark(audit, entry)
        turnover = (audit.result(entry).get("costs") or {}).get("turnover")
        if turnover is not None and arguments.get("turnover") is None and arguments.get("positions") is None:
            arguments = {name: value for name, value in arguments.items() if name != "positions"}
            arguments["turnover"] = turnover
    return arguments


def checked_path(audit: Audit) -> str | None:
    """The script or folder that the analyser last read."""
    entries = [each for each in audit.log.entries["code"] if each.tool == "check_path"]
    return arguments_of(audit, entries[-1]).get("path") if entries else None


def _recovered(audit: Audit, entry: Entry) -> dict[str, Any]:
    tool, result = tool_named(entry.tool), audit.result(entry)
    found: dict[str, Any] = {
        name: int(value) if value == int(value) else value
        for name, value in entry.settings.items()
        if name in tool.args.model_fields.keys() - NOT_KEPT and value != tool.args.model_fields[name].default
    }
    own = [ref.path for ref in entry.files if ref.role == "subject"]
    if entry.tool == "check_path":
        return found | {"path": os.path.commonpath(own)} if own else {}
    if entry.tool == "probe_backtest":
        python = result.get("python")
        launch = {"script": entry.script} | ({"python": python} if python and os.path.isfile(python) else {})
        return found | launch if entry.script else {}
    if entry.tool in WINDOW_TOOLS:
        dates = {name: result[name] for name in ("start", "end", "cutoff", "picked") if result.get(name)}
        return found | dates if dates else {}
    if entry.tool == "audit_returns":
        reading = result.get("reading") or {}
        found |= {"returns_are_net": True} if (result.get("costs") or {}).get("basis") == "already_net" else {}
        found |= {"column": reading["column"]} if reading.get("column") else {}
        found |= {} if result.get("start") else {"freq": result.get("periods_per_year")}
    return found | {tool.positional[0]: own[0] if own and tool.positional[0] != "subject" else None}


def _latest(audit: Audit, check: CheckName) -> Entry | None:
    return next(reversed(audit.history(check)), None)


def _lapsed(audit: Audit, check: CheckName) -> list[Entry]:
    return [each.entry for each in audit.judgements(check) if each.status == "stale" or each.verdict == "crashed"]


def _probes(args: BacktestArgs, audit: Audit) -> list[dict[str, Any]]:
    judged = [each for each in audit.judgements("probe") if is_repeatable(audit, each.entry)]
    if args.script is not None:
        same = [each for each in judged if each.entry.script == str(local_path(args.script))]
        return [arguments_of(audit, same[-1].entry) if same else {}]
    if args.code_path is not None and (named := local_path(args.code_path)):
        judged = [each for each in judged if Path(each.entry.script or "").is_relative_to(named)]
    # The latest is run in any case: it may be what supplies the returns.
    entries = [each.entry for each in judged if each.status != "passed" or each is judged[-1]]
    calls = {str(call["script"]): call for call in (arguments_of(audit, each) for each in entries)}
    return list(calls.values()) or [{"script": script_in(args.code_path or checked_path(audit))}]


def _plan_returns(found: Plan, args: BacktestArgs, audit: Audit) -> None:
    given = {name: value for name, value in args.given.items() if name in ReturnsArgs.model_fields}
    entry = _latest(audit, "returns")
    if entry is None:
        if args.returns is not None or not (args.trades is not None or audit.watched.seal):
            found.audit_returns(given, will_run=args.run_code)
        return
    earlier = arguments_of(audit, entry)
    if given.keys() & {"turnover", "positions", "returns_are_net"}:
        earlier = {name: value for name, value in earlier.items() if name not in ("turnover", "positions")}
    if args.returns is not None:
        is_same_file = local_path(args.returns) and local_path(args.returns) == local_path(earlier.get("returns"))
        stated = {"turnover": earlier["turnover"]} if isinstance(earlier.get("turnover"), float) else {}
        found.audit_returns(
            (earlier if is_same_file else _terms(audit, entry) | stated) | given, will_run=args.run_code
        )
    elif args.run_code and _are_of_older_code(audit, entry):
        terms = {name: value for name, value in _terms(audit, entry).items() if name != "returns_are_net"}
        found.after_the_run, found.replaces_returns = terms | given, True
    elif args.run_code and _is_doubted_by_the_run(audit, entry):
        seen = ("turnover", "positions", "returns_are_net")
        found.after_the_run = {name: value for name, value in earlier.items() if name not in seen} | given
    elif given.keys() - NOT_KEPT or _lapsed(audit, "returns") or (args.run_code and _lacks_terms(earlier)):
        found.audit_returns(earlier | given, will_run=args.run_code)


def _is_doubted_by_the_run(audit: Audit, entry: Entry) -> bool:
    """The run saw the turnover and the costs, which may not be those that were stated."""
    doubted = any(
        each.entry == entry and each.status == "inconclusive" and each.step for each in audit.judgements("returns")
    )
    return doubted and (probe := probe_behind(audit, entry)) is not None and TURNOVER in probe.series


def _lacks_terms(arguments: dict[str, Any]) -> bool:
    return arguments.get("benchmark") is None or not from_the_run.states_costs(arguments)


def _terms(audit: Audit, entry: Entry) -> dict[str, Any]:
    """What the entry was judged on, for returns that come from elsewhere."""
    terms = {name: value for name, value in arguments_of(audit, entry).items() if name not in OF_THE_FILE}
    benchmark = audit.series(entry, "benchmark")
    if benchmark is not None and _is_a_runs_baseline(audit, benchmark):
        del terms["benchmark"]  # The new run has its own, which may be longer.
    elif benchmark is not None and local_path(terms["benchmark"]) is None:
        terms["benchmark"] = _kept_benchmark(audit, entry)
    return terms


def _is_a_runs_baseline(audit: Audit, benchmark: Series) -> bool:
    from holdwater.shared.session.agreement import disagreement

    baselines = (
        audit.series(each, name) for each in audit.history("probe") for name in each.series if name.startswith(BASELINE)
    )
    return any(each is not None and disagreement(benchmark, each) is None for each in baselines)


def _kept_benchmark(audit: Audit, entry: Entry) -> str | list[float]:
    series, result = audit.series(entry, "benchmark"), audit.result(entry)
    assert series is not None
    if series.dates is None:
        return [float(each) for each in series.values]
    # Periods that it lacked are stored as zeros, and must go on lacking.
    has_gaps = (result.get("benchmark") or {}).get("n_obs", 0) < len(series.values)
    rows = series.values != 0 if has_gaps else slice(None)
    return from_the_run.as_csv(
        replace(series, values=series.values[rows], dates=series.dates[rows]), "benchmark_return"
    )


def _are_of_older_code(audit: Audit, entry: Entry) -> bool:
    """Saved before the last change to the code or its data, and not written again since."""
    source = local_path(arguments_of(audit, entry).get("returns"))
    if source is not None and audit.freshness.change_in(entry.files):
        return False
    saved = source.stat().st_mtime if source else datetime.fromisoformat(entry.at).timestamp()
    read = {Path(ref.path) for check in ("code", "probe") for each in audit.history(check) for ref in each.files}
    return any(each.is_file() and each.stat().st_mtime > saved for each in read)

"""Whatever a message tells its reader to call or to pass exists, for every tool that can show the message."""

import ast
import json
import re
from functools import cache
from pathlib import Path

import pytest
import typer

import holdwater
from holdwater import catalogue
from holdwater.cli.commands import app
from holdwater.shared.tables import read_returns
from holdwater.shared.work import Work, working

ROOT = Path(__file__).parents[1]
TOOLS = {name: listing.stored["tool"] for name, listing in catalogue.listings().items()}
ARGUMENTS = {name: set(tool["inputSchema"].get("properties", {})) for name, tool in TOOLS.items()}
ANY_ARGUMENT = set().union(*ARGUMENTS.values()) - {"audit_id"}
# audit_backtest loads these by name, and passes their errors and next steps on.
RELAYED = {"check_path", "audit_returns", "audit_trade_log", "probe_backtest"}
# The tool imports the module for something else, or always supplies the argument itself.
NEVER_SHOWN = {
    "servers.inputs.market.horizons": {"audit_forecasts": "time_field"},
    "servers.inputs.perturbations.wording": {"counterfactual_audit": "agent_files", "run_perturbations": "agent_files"},
    "servers.sources.confidence": {"audit_sources": "chain", "score_token": "chain"},
    "servers.sources.vendors.dexscreener": {"list_supported_vendors": "chain"},
    "servers.time.returns.flags": {
        "audit_report": "returns_are_net costs_bps turnover trials_sr_variance benchmark",
        "audit_sweep": "returns_are_net costs_bps turnover trials_sr_variance",
        "audit_trade_log": "returns_are_net turnover trials_sr_variance",
        "open_holdout": "returns_are_net trials_sr_variance benchmark",
    },
}
COLUMNS = {"band_start", "band_end", "predicted_return"}
ORDERS = r"(?:Add|Ask|Call|Check|Correct|Give|Leave|Mend|Name|Pass|Probe|Raise|Lower|Repair|Run|Say|Set|State|Use)"
SUGGESTED = re.compile(
    r"(?<![#\w])(\w+)=|(?:in|with) `(\w+)`|[Ll]eave (\w+) out|"
    r"(?i:\b(?:pass|set|raise|lower|state(?: the)?)) (\w+)\b(?!')"
)


def prose_in(node):
    """Each string that reads as a sentence, but for docstrings, descriptions and what asks `takes` first."""
    match node:
        case ast.Expr(value=ast.Constant()) | ast.keyword(arg="description" | "explanation"):
            return
        case ast.If(test=ast.Call(func=ast.Name(id="takes"))):
            return
        case ast.Constant(value=str(text)):
            text = re.sub(r"\{[^{}]*\}", "{}", text) if " " in text else ""
        case ast.JoinedStr(values=parts):
            text = "".join(each.value if isinstance(each, ast.Constant) else "{}" for each in parts)
        case _:
            for child in ast.iter_child_nodes(node):
                yield from prose_in(child)
            return
    if re.search(r"[A-Za-z] [a-z`-]", text) and re.search(r"(\.|\w\?)\s*$", text):
        yield text


@cache
def modules():
    paths = [path for top in ("app", "servers", "shared") for path in sorted((ROOT / top).rglob("*.py"))]
    names = (".".join(("holdwater", *path.relative_to(ROOT).with_suffix("").parts)) for path in paths)
    return {
        name.replace(".app", "").removesuffix(".__init__"): path.read_text("utf-8")
        for name, path in zip(names, paths, strict=True)
    }


@cache
def messages():
    return [(module, text) for module, code in modules().items() for text in prose_in(ast.parse(code))]


@cache
def imports(module):
    found = re.findall(r"from (holdwater[\w.]*) import (\([^)]*|.*)", modules()[module])
    return {name for stem, names in found for name in (stem, *(f"{stem}.{each}" for each in re.findall(r"\w+", names)))}


@cache
def reach(tool):
    seen, waiting = set(), [name for name in modules() if name.endswith(f".tools.{tool}")]
    while waiting:
        if (module := waiting.pop()) in modules() and module not in seen:
            seen.add(module)
            waiting += imports(module)
    return seen


def shown_by(module):
    if module.endswith((".audit.planning", ".audit.from_the_run")):
        return {"audit_backtest"}  # A verdict imports them only to write out its command.
    tools = {tool for tool in TOOLS if module in reach(tool)}
    return tools | {"audit_backtest"} if tools & RELAYED else tools


def suggested(text):
    words = {word for groups in SUGGESTED.findall(text) for word in groups}
    for sentence in re.split(r"(?<=[.?]) ", text):
        if re.search(rf"(^|[;,] (?:or |and )?){ORDERS}\b", sentence, re.IGNORECASE):
            words |= set(re.findall(r"(?<![#\w.])[a-z]+(?:_[a-z]+)+\b(?![.(]\w)", sentence))
    return words & ANY_ARGUMENT


def test_the_reader_of_messages_finds_suggestions():
    source = 'raise E("x", f"{y} is odd", f"Set units to {z}, or give costs_bps. Add #freq=daily, with `data`.")'
    assert [suggested(text) for text in prose_in(ast.parse(source))] == [{"units", "costs_bps", "data"}]
    assert {"check_path", "audit_backtest"} <= shown_by("holdwater.servers.code.analyser.check")
    assert len(messages()) > 1000


def test_a_suggested_argument_is_the_tools_own_or_its_tool_is_named():
    lacking = []
    for module, text in messages():
        named = set().union(*(ARGUMENTS[word] for word in re.findall(r"\w+", text) if word in TOOLS))
        for argument in suggested(text) - named:
            excused = NEVER_SHOWN.get(module.removeprefix("holdwater."), {})
            having = {tool for tool in TOOLS if argument in (*ARGUMENTS[tool], *excused.get(tool, "").split())}
            if tools := sorted(shown_by(module) - having):
                lacking.append(f"{module}: {argument} is no argument of {', '.join(tools[:4])}: {text}")
    assert not lacking, "\n".join(lacking)


def test_every_name_that_an_order_gives_is_known():
    """As a tool, an argument, a field of a result, or a value of one."""
    known = set(
        re.findall(
            r"\w+", json.dumps([[name, *(v for k, v in tool.items() if "Schema" in k)] for name, tool in TOOLS.items()])
        )
    )
    unknown = {
        f"{module}: {word}"
        for module, text in messages()
        for sentence in re.split(r"(?<=[.?]) ", text)
        if re.match(ORDERS, sentence)
        for word in re.findall(r"(?<![#\w./])[a-z]+(?:_[a-z]+)+\b(?![.(]\w)", sentence)
        if word not in known | COLUMNS
    }
    assert not unknown, "\n".join(sorted(unknown))
    assert all(callable(getattr(holdwater, name)) for name in TOOLS)


@cache
def commands():
    group = typer.main.get_command(app)
    found = {name: group.get_command(None, name) for name in group.list_commands(None)}
    return {
        name: {"--help"} | {flag for each in command.params for flag in each.opts} for name, command in found.items()
    }


def test_every_command_and_flag_that_a_message_gives_exists():
    every_flag, lacking = set().union(*commands().values()), []
    for module, text in messages():
        ours = re.sub(r"`[^`]*`", lambda code: code[0] if code[0].startswith(("`holdwater", "`--")) else "", text)
        named = re.findall(r"`holdwater ([a-z-]+)", ours)
        flags = set().union(*(commands().get(each, ()) for each in named)) if named else every_flag
        wrong = {*named} - {*commands()} | {*re.findall(r"(?<![\w-])--[a-z][a-z-]*", ours)} - flags
        lacking += [f"{module}: {each}: {text}" for each in wrong]
    assert not lacking, "\n".join(lacking)


DATES = "date,return\n01/02/2021,0.01\n01/03/2021,0.02\n"


def test_a_reader_suggests_a_setting_only_to_a_tool_that_has_it():
    with pytest.raises(holdwater.InputError, match="Set date_order"):
        holdwater.audit_returns(DATES, trials=1)
    with working(Work(arguments=frozenset(ARGUMENTS["audit_sources"]))):
        with pytest.raises(holdwater.InputError, match="year first"):
            read_returns(DATES, "returns")
        with pytest.raises(holdwater.InputError, match="as in #fast"):
            read_returns("date,fast,slow\n2020-01-01,0.01,0.02\n2020-01-02,-0.02,-0.01\n2020-01-03,0.03,0\n", "returns")

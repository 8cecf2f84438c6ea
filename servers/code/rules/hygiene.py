"""Faults that are seen in the text: an ignored as-of date, mixed price bases, and calls to a language model."""

from __future__ import annotations

import ast
import re

from holdwater.servers.code.domain.timing import Site
from holdwater.servers.code.engine.project import Source
from holdwater.servers.code.engine.state import Leak

AS_OF = re.compile(r"as_?of(_?(date|time|ts))?|curr(ent)?_date|trade_date|point_in_time|sim(ulation)?_date|cutoff_date")
FETCHES = re.compile(r"(get|post|request|urlopen|download|history|Ticker|read_\w+|fetch\w*|query|execute|get_\w+|search)")
LOGS = re.compile(r"print|debug|info|warning|error|log|strptime|isinstance")
LLM_PACKAGES = re.compile(
    r"(openai|anthropic|litellm|ollama|cohere|mistralai|groq|together|dashscope|zhipuai|langchain_(openai|anthropic"
    r"|google_genai|ollama)|langchain\.(llms|chat_models)|google\.(generativeai|genai)|vertexai|pydantic_ai|dspy)\b"
)
LLM_HINT = re.compile(
    r"openai|anthropic|litellm|ollama|cohere|mistralai|groq|together|dashscope|zhipuai|langchain|genai|generativeai"
    r"|vertexai|pydantic_ai|dspy|chat/completions"
)
LLM_URL = re.compile(r"api\.(openai|anthropic|deepseek)\.com|/chat/completions|generativelanguage\.googleapis")
ADJUSTED = re.compile(r"adj(usted)?[ _]?close", re.IGNORECASE)


def ignored_dates(source: Source) -> list[Leak]:
    """A function that is asked for data as of a date, fetches some, and never lets the date bear on it."""
    if not AS_OF.search(source.text):
        return []
    leaks = []
    for node in ast.walk(source.tree):
        if not isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
            continue
        dates = [arg.arg for arg in (*node.args.args, *node.args.kwonlyargs) if AS_OF.fullmatch(arg.arg)]
        body = [part for statement in node.body for part in ast.walk(statement)] if dates else []
        calls = [part for part in body if isinstance(part, ast.Call)]
        fetches = [call for call in calls if _fetches(call)]
        said = {id(part) for call in calls if LOGS.fullmatch(_name(call)) for part in ast.walk(call)}
        said |= {id(part) for each in body if isinstance(each, ast.Return) and isinstance(each.value, ast.JoinedStr) for part in ast.walk(each)}
        used = {part.id for part in body if isinstance(part, ast.Name) and id(part) not in said}
        others = [arg.arg for arg in node.args.args if re.search("date|start|end|time", arg.arg) and arg.arg in used]
        if fetches and not used & {*dates, "locals"} and not others:
            words = f"`{node.name}` takes `{dates[0]}` and ignores it, so it returns the latest data for any date"
            leaks.append(Leak("LA15", "medium", Site(source.path, fetches[0]), words, None, Site(source.path, node)))
    return leaks


def _name(call: ast.Call) -> str:
    return str(getattr(call.func, "attr", None) or getattr(call.func, "id", ""))


def _fetches(call: ast.Call) -> bool:
    if _name(call) == "get":  # not a dictionary's
        return bool(re.search("requests|session|client|http", ast.unparse(call.func)))
    return bool(FETCHES.fullmatch(_name(call)))


def mixed_prices(source: Source) -> list[Leak]:
    """An adjusted close set against a raw open, high or low."""
    if not ADJUSTED.search(source.text):
        return []
    leaks = []
    for node in ast.walk(source.tree):
        if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Sub | ast.Div):
            names = [_column(node.left), _column(node.right)]
        elif isinstance(node, ast.Compare):
            names = [_column(node.left), _column(node.comparators[0])]
        else:
            continue
        if any(ADJUSTED.fullmatch(name) for name in names) and any(name.lower() in ("open", "high", "low") for name in names):
            words = "An adjusted close is set against a raw price, so every split or dividend looks like a move"
            leaks.append(Leak("DQ02", "possible", Site(source.path, node), words))
    return leaks


def _column(node: ast.expr) -> str:
    while isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute):
        node = node.func.value
    if isinstance(node, ast.Subscript) and isinstance(node.slice, ast.Constant):
        return str(node.slice.value)
    return node.attr if isinstance(node, ast.Attribute) else ""


def language_model_use(source: Source) -> Site | None:
    if not LLM_HINT.search(source.text) and not LLM_URL.search(source.text):
        return None
    for node in ast.walk(source.tree):
        modules = [alias.name for alias in node.names] if isinstance(node, ast.Import) else []
        if isinstance(node, ast.ImportFrom) and not node.level:
            modules = [f"{node.module}.{alias.name}" for alias in node.names]
        is_url = isinstance(node, ast.Constant) and isinstance(node.value, str) and LLM_URL.search(node.value[:200])
        if is_url or any(LLM_PACKAGES.match(module) for module in modules):
            return Site(source.path, node)
    return None

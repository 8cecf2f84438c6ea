"""Where the code calls a language model."""

from __future__ import annotations

import ast
import re

from holdwater.servers.code.analyser.domain.project import Source
from holdwater.servers.code.analyser.domain.timing import Site

LLM_PACKAGES = re.compile(
    r"(openai|anthropic|litellm|ollama|cohere|mistralai|groq|together|dashscope|zhipuai|langchain_(openai|anthropic"
    r"|google_genai|ollama)|langchain\.(llms|chat_models)|google\.(generativeai|genai)|vertexai|pydantic_ai|dspy)\b"
)


LLM_HINTS = (
    "openai", "anthropic", "litellm", "ollama", "import cohere", "mistralai", "groq", "from together", "dashscope",
    "zhipuai", "langchain", "genai", "generative", "vertexai", "pydantic_ai", "dspy", "chat/completions", "deepseek",
)  # fmt: skip


LLM_URL = re.compile(r"api\.(openai|anthropic|deepseek)\.com|/chat/completions|generativelanguage\.googleapis")


def language_model_use(source: Source) -> Site | None:
    if not source.mentions(*LLM_HINTS):
        return None
    for node in ast.walk(source.tree):
        modules = [alias.name for alias in node.names] if isinstance(node, ast.Import) else []
        if isinstance(node, ast.ImportFrom) and not node.level:
            modules = [f"{node.module}.{alias.name}" for alias in node.names]
        is_url = isinstance(node, ast.Constant) and isinstance(node.value, str) and LLM_URL.search(node.value[:200])
        if is_url or any(LLM_PACKAGES.match(module) for module in modules):
            return Site(source.path, node)
    return None

"""The formats of log. Each module has `recognises(file, head)` and `calls(file)`."""

from collections.abc import Iterator
from typing import Protocol

from holdwater.servers.inputs.tool_logs.calls import LogFile, ToolCall, Unread
from holdwater.servers.inputs.tool_logs.formats import ai_hedge_fund, ai_trader, opentelemetry, plain, trading_agents
from holdwater.shared.i18n import say


class Format(Protocol):
    def recognises(self, file: LogFile, head: str) -> bool: ...
    def calls(self, file: LogFile) -> Iterator[ToolCall | Unread]: ...


# A log of plain calls can quote any of the others, so it is tried first.
FORMATS: dict[str, Format] = {
    "plain": plain,
    "opentelemetry": opentelemetry,
    "ai_trader": ai_trader,
    "ai_hedge_fund": ai_hedge_fund,
    "trading_agents": trading_agents,
}
KNOWN = say(
    "The known formats, in UTF-8, are TradingAgents (message_tool.log), ai-hedge-fund (cache/llm), "
    'AI-Trader (log.jsonl), OpenTelemetry GenAI spans, and plain JSON Lines: {{"as_of", "tool", '
    '"arguments", "result"}}.'
)

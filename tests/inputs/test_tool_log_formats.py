"""Logs laid out as each framework writes them, with invented content."""

import json

import pytest

import holdwater


@pytest.fixture
def audit(tmp_path):
    def run(files):
        for name, content in files.items():
            (tmp_path / "logs" / name).parent.mkdir(parents=True, exist_ok=True)
            text = content if isinstance(content, str) else "\n".join(map(json.dumps, content))
            (tmp_path / "logs" / name).write_text(text)
        return holdwater.audit_tool_log(str(tmp_path / "logs"))

    return run


def test_trading_agents(audit):
    log = """10:00:00 [System] Analysis date: 2024-03-05
10:00:01 [Tool Call] get_stock_data(symbol=ACME, start_date=2024-03-01, end_date=2024-03-08)
10:00:01 [Tool Call] get_balance_sheet(ticker=ACME)
10:00:01 [Tool Call] get_news(ticker=ACME)
10:00:02 [Data] # Stock data for ACME from 2024-03-01 to 2024-03-08 # Data retrieved on: 2026-01-02 10:00:02  \
Date,Open,Close 2024-03-04,10,11 2024-03-07,11,12
10:00:02 [Data] # Balance Sheet data for ACME # Data retrieved on: 2026-01-02 10:00:02  ,2023-12-31,2023-09-30 Debt,5,6
10:00:02 [Data] ## ACME News, from 2024-02-27 to 2024-03-05:  ### Acme beats (source: Wire) Sales rose. Link: x
"""
    result = audit({"ACME/2024-03-05/message_tool.log": log})
    assert [(each.tool, each.item_date) for each in result.late] == [("get_stock_data", "2024-03-07")]
    assert (result.n_on_time, result.n_period_only, result.n_undated) == (1, 2, 1)


def test_trading_agents_memory_with_an_outcome_still_to_come(audit):
    memory = "[2024-03-04 | ACME | Buy | +2.0% | +1.0% | 5d]\nGood call.\n\n[2024-03-05 | ACME | Buy | pending]\n"
    result = audit({"trading_memory.md": memory})  # It could be recalled; the file does not show that it was.
    assert (result.status, result.doubts[0].item_date) == ("inconclusive", "2024-03-11")


def test_a_state_log_shows_no_results(audit):
    state = [{"company_of_interest": "ACME", "trade_date": "2024-03-05", "final_trade_decision": "BUY"}]
    result = audit({"full_states_log_2024-03-05.json": state})
    assert (result.status, result.n_not_logged) == ("inconclusive", 1)


def test_ai_hedge_fund(audit):
    rows = "period | filed | eps\n2023-12-31 | 2024-03-20 | 2\n2023-09-30 | ? | 1\n2023-06-30 | 2023-08-01 | 1"
    prompt = {"as_of": "2024-03-05", "ticker": "ACME", "system": "", "user": rows, "created_at": "2026-01-02T10:00:00Z"}
    result = audit({"cache/llm/ab12.json": json.dumps(prompt, indent=2)})
    assert (result.n_late, result.n_period_only, result.n_on_time) == (1, 1, 1)


def test_ai_trader_counts_a_repeated_result_once(audit):
    times = ("unknown", "Thu, 30 Oct 2025 15:07:50 GMT", "2025-10-14T10:00:00+0800")
    pages = "".join(f"\nURL: x\nTitle: Page\nDescription: d\nPublish Time: {each}\nContent: c...\n\n" for each in times)
    messages = [
        [{"role": "user", "content": "Please analyze and update today's (2025-10-15) positions."}],
        {"role": "user", "content": f"Tool results: {pages}"},
        {"role": "assistant", "content": f"Tool results: {pages}"},
    ]
    result = audit({"model/log/2025-10-15/log.jsonl": [{"signature": "m", "new_messages": each} for each in messages]})
    assert (result.n_late_two_days, result.n_undated, result.n_on_time) == (1, 1, 1)


def span(own, parent, **attributes):
    pairs = [{"key": key.replace("__", "."), "value": {"stringValue": value}} for key, value in attributes.items()]
    found = {"traceId": "t", "spanId": own, "parentSpanId": parent, "attributes": pairs}
    return {"resourceSpans": [{"scopeSpans": [{"spans": [found]}]}]}


LATE = json.dumps([{"title": "Acme sinks", "published_at": "2024-03-12"}])


def test_a_span_takes_its_date_from_a_parent_exported_later(audit):
    tool = span("b", "a", gen_ai__tool__name="news", gen_ai__tool__call__result=LATE)
    result = audit({"spans.jsonl": [tool, span("a", "", as_of="2024-03-05")]})
    assert [(each.tool, each.days_late) for each in result.late] == [("news", 7)]


@pytest.mark.parametrize("key", ["response", "result"])
def test_a_history_that_repeats_a_result_counts_it_once(audit, key):
    messages = [
        {"role": "user", "parts": [{"type": "text", "content": "Today is 2024-03-05. Trade ACME."}]},
        {"role": "assistant", "parts": [{"type": "tool_call", "id": "1", "name": "news", "arguments": {}}]},
        {"role": "tool", "parts": [{"type": "tool_call_response", "id": "1", key: LATE}]},
    ]
    spans = [span(own, "", gen_ai__input__messages=json.dumps(messages)) for own in "ab"]
    assert audit({"spans.jsonl": spans}).n_late == 1


def test_a_trace_without_content_cannot_pass(audit):
    result = audit({"spans.jsonl": [span("a", "", gen_ai__tool__name="news", as_of="2024-03-05")]})
    assert (result.status, result.n_not_logged) == ("inconclusive", 1)

"""Plain logs. Every expected finding is read by eye from the dates beside it."""

import gzip
import json

import pandas as pd
import pytest

import holdwater
from holdwater.shared.errors import InputError

DAY = "2024-03-05"


@pytest.fixture
def audit(tmp_path):
    def run(*calls, **options):
        lines = [each if isinstance(each, str) else json.dumps(each) for each in calls]
        (tmp_path / "calls.jsonl").write_text("\n".join(lines) + "\n")
        return holdwater.audit_tool_log(str(tmp_path / "calls.jsonl"), **options)

    return run


def call(result, as_of=DAY, tool="lookup", **arguments):
    return {"as_of": as_of, "tool": tool, "arguments": arguments, "result": result}


def news(published, title="Acme beats", **more):
    return {"items": [{"title": title, "published_at": published, **more}]}


SHAPES = [
    lambda day: news(f"{day:%Y-%m-%d}"),
    lambda day: json.dumps(news(f"{day:%Y-%m-%d}T14:00:00Z")),
    lambda day: str(news(f"{day:%B} {day.day}, {day:%Y}")),
    lambda day: [{"headline": "Acme", "datetime": int(day.timestamp()) + 50_000}],
    lambda day: {"feed": [{"title": "Acme", "time_published": f"{day:%Y%m%d}T101500"}]},
    lambda day: {"results": [{"url": "x", "content": "Acme", "published_date": f"{day:%a, %d %b %Y} 15:07:50 GMT"}]},
    lambda day: [{"page_content": "Acme", "metadata": {"date": f"{day:%Y/%m/%d}"}}],
    lambda day: {"content": [{"type": "text", "text": json.dumps(news(f"{day:%Y-%m-%d}"))}]},
    lambda day: {"close": {"2024-02-20": 10.0, f"{day:%Y-%m-%d}": 11.0}},
    lambda day: {"t": [int(day.timestamp()) * 1000], "c": [11.0]},
    lambda day: [["2024-02-20", 10.0], [f"{day:%Y-%m-%d}", 11.0]],
    lambda day: f"Date,Close\n2024-02-20,10\n{day:%Y-%m-%d},11",
    lambda day: f"| date | close |\n|---|---|\n| {day:%Y-%m-%d} | 11 |",
    lambda day: pd.DataFrame({"close": [10, 11]}, pd.to_datetime(["2024-02-20", day])).to_string(),
    lambda day: {"close": {"1708387200000": 10, f"{day.timestamp() * 1000:.0f}": 11}},
    lambda day: f"Title: Acme beats\nPublished: {day:%Y-%m-%d}\nSummary: Sales rose.",
    lambda day: f"- [{day:%Y-%m-%d}] Acme beats\n- [2024-02-20] Acme hires",
    lambda day: f"Acme beats estimates ({day:%Y-%m-%d})",
    lambda day: f"Acme beats estimates. Published {day:%Y-%m-%d}.",
    lambda day: [{"标题": "业绩预增", "发布时间": f"{day.year}年{day.month}月{day.day}日"}],
    lambda day: [{"period_end": "2023-12-31", "filing_date": f"{day:%Y-%m-%d}", "eps": 1.2}],
    lambda day: [{"decided": "2024-02-01", "closed": f"{day:%Y-%m-%d}", "lesson": "The long lost 4%."}],
    lambda day: news(f"{day:%Y-%m-%d}") | {"retrieved_at": "2026-01-02T10:00:00Z"},
    lambda day: news(f"{day:%Y-%m-%d}") | {"timestamp": "2026-01-02T10:00:00Z"},
    lambda day: f"# Data retrieved on: 2026-01-02 10:00:00\n\nDate,Close\n{day:%Y-%m-%d},11",
    lambda day: news(f"{day:%Y-%m-%d}", next_earnings_date="2024-04-25"),
    lambda day: news(f"{day:%Y-%m-%d}", title="Acme will report on April 25, 2024"),
]


@pytest.mark.parametrize("shape", SHAPES)
def test_a_late_item_fails_and_its_twin_passes(audit, shape):
    late, early = (audit(call(shape(pd.Timestamp(day)))) for day in ("2024-03-14", "2024-03-01"))
    assert (late.status, late.n_late, late.late[0].days_late) == ("failed", 1, 9)
    assert early.status == "passed", early.summary


def test_a_late_item_is_shown_with_its_call_and_its_tools_share(audit):
    result = audit(
        call(news("2024-03-04"), tool="news"),
        call(news("2024-03-12", "Acme sinks"), tool="news", q="ACME"),
        call([{"date": "2024-03-04", "close": 1}], tool="prices"),
    )
    shown = result.late[0]
    assert (shown.item, shown.as_of, shown.item_date, shown.place) == ("Acme sinks", DAY, "2024-03-12", "calls.jsonl:2")
    assert "ACME" in shown.arguments
    assert [(each.tool, each.late_share) for each in result.tools] == [("news", 0.5), ("prices", 0)]


@pytest.mark.parametrize(
    ("result", "count"),
    [
        ({"items": [{"title": "Acme beats"}]}, "n_undated"),
        (news("unknown"), "n_undated"),
        (news(None), "n_undated"),
        ("Acme beat estimates.", "n_undated"),
        (101.5, "n_undated"),
        ({"pe": 31.2, "retrieved_at": "2024-03-01"}, "n_undated"),
        ({"as_of": "2024-03-01", "items": [{"title": "Acme beats"}]}, "n_undated"),
        ([{"period_end": "2023-12-31", "eps": 1.2}], "n_period_only"),
        ([{"fiscalDateEnding": "2023-12-31", "eps": 1.2}], "n_period_only"),
        (news("2024-03-01", updated_at="2024-04-01"), "n_unclear"),
        ([{"date": "2024-03-01", "lesson": "Acme fell 9% on 2024-03-12."}], "n_unclear"),
        (news("2024-03"), "n_unclear"),
        (None, "n_not_logged"),
    ],
)
def test_what_cannot_be_dated_cannot_pass(audit, result, count):
    found = audit(call(news("2024-03-01"), tool="news"), call(result))
    assert (found.status, getattr(found, count), found.n_late) == ("inconclusive", 1, 0)
    assert found.next_steps


def test_a_scheduled_event_is_no_leak_until_its_outcome_is_there(audit):
    event = {"date": "2024-04-25", "eps_estimate": 1.1, "eps_actual": None}
    dated = call(news("2024-03-01"), tool="news")
    assert audit(dated, call([event], tool="earnings_calendar")).status == "passed"
    assert audit(dated, call([event | {"eps_actual": 1.3}], tool="earnings_calendar")).status == "failed"


@pytest.mark.parametrize(
    ("as_of", "published", "zone", "status"),
    [
        ("2024-03-05T09:30:00-05:00", "2024-03-05T14:29:00Z", None, "passed"),
        ("2024-03-05T09:30:00-05:00", "2024-03-05T14:31:00Z", None, "failed"),
        ("2024-03-05 09:30", "2024-03-05T14:31:00Z", None, "inconclusive"),
        ("2024-03-05 09:30", "2024-03-05T14:31:00Z", "America/New_York", "failed"),
        ("2024-03-05 09:30", "2024-03-05", None, "inconclusive"),
        ("2024-03-05", "2024-03-06", None, "failed"),
        ("2024-03-05", "2024-03-05 15:30", None, "passed"),
        ("2024-03-05", "2024-03-05 16:20", None, "inconclusive"),
        ("2024-07-30", "2024-07-30T19:30:00Z", None, "passed"),
        ("2024-07-30", "2024-07-30T20:20:00Z", None, "inconclusive"),
        ("2024-07-30", "2024-07-30T09:00:00Z", "Asia/Shanghai", "inconclusive"),
        ("2024-03-05 18:00", "2024-03-05 16:20", None, "passed"),
    ],
)
def test_close_calls(audit, as_of, published, zone, status):
    assert audit(call(news(published), as_of), timezone=zone).status == status


@pytest.mark.parametrize("query", ["ACME", "ACME news, part {}"])
def test_a_reply_that_never_changes_cannot_pass(audit, query):
    def calls(reply):
        return [call(reply(day), f"2024-03-0{day}", "company_profile", q=query.format(day)) for day in (5, 6, 7)]

    stuck = audit(*calls(lambda day: news("2024-01-02")))
    assert (stuck.status, stuck.tools[0].never_changes) == ("inconclusive", True)
    assert audit(*calls(lambda day: news(f"2024-03-0{day - 1}"))).status == "passed"


def test_not_data_excuses_no_late_item(audit):
    dated = call(news("2024-03-01"), tool="news")
    assert audit(dated, call(4.2), not_data=["lookup"]).status == "passed"
    assert audit(dated, call(news("2024-03-12")), not_data=["lookup"]).status == "failed"
    assert audit(call(4.2), not_data=["lookup"]).status == "inconclusive"


def test_bad_lines_are_counted_and_cannot_pass(audit):
    result = audit('{"as_of": "2024-', call(news("2024-03-01")), "[1]", "x" * (9 << 20), call(news("2024-03-02")))
    assert (result.status, result.n_bad_lines, result.n_on_time) == ("inconclusive", 3, 2)


def test_an_unknown_format_lists_the_known_ones(audit):
    with pytest.raises(InputError, match=r"TradingAgents.*ai-hedge-fund.*AI-Trader.*OpenTelemetry.*JSON Lines"):
        audit({"level": "info", "message": "started"})


def test_files_as_people_save_them(tmp_path):
    calls = [call(news("2024-03-12")), call(news("2024-03-01"))]
    lines = "\r\n".join(map(json.dumps, calls))
    (tmp_path / "a.jsonl").write_text(lines, encoding="utf-8-sig")
    (tmp_path / "b.jsonl.gz").write_bytes(gzip.compress(lines.encode()))
    (tmp_path / "c.json").write_text(json.dumps(calls, indent=2))
    result = holdwater.audit_tool_log(str(tmp_path))
    assert (result.n_late, result.n_on_time, result.n_bad_lines) == (3, 3, 0)


@pytest.mark.parametrize(
    ("code", "stated", "status"),
    [
        ("import itertools\nprint(1)", None, "not_applicable"),
        ("reply = ask(prompt, tools=[search])", None, "missing"),
        ("reply = ask(prompt, tools=[search])", False, "not_applicable"),
        ("print(1)", True, "missing"),
    ],
)
def test_it_is_required_where_a_model_may_have_tools(tmp_path, code, stated, status):
    (tmp_path / "agent.py").write_text(code)
    audit_id = holdwater.start_audit("agent", str(tmp_path), model_role="decides", uses_tools=stated).audit_id
    holdwater.check_path(str(tmp_path), audit_id=audit_id)
    assert next(each.status for each in holdwater.audit_verdict(audit_id).checks if each.name == "tool_log") == status


def test_one_clean_day_does_not_clear_a_year(audit, audit_id, check):
    days = pd.bdate_range("2024-01-01", "2024-12-31")
    holdwater.audit_returns(pd.Series([0.01, -0.008] * 131, days), audit_id=audit_id)
    audit(call(news("2024-03-01")), audit_id=audit_id)
    assert check("tool_log") == "inconclusive"
    audit(*(call(news(f"{day:%Y-%m-%d}"), f"{day:%Y-%m-%d}") for day in days), audit_id=audit_id)
    assert check("tool_log") == "passed"

"""What is in view without scrolling, on a laptop and on a phone, in both languages."""

import re
from pathlib import Path

import pytest

import holdwater

SCREENS = ({"width": 1280, "height": 800}, {"width": 390, "height": 720})
# For each situation: the verdict and the cause's title, in English and Chinese, and the place.
EXPECTED = {
    "leak": ("Red flags", "A leak is proven", "有危险信号", "已证实数据泄漏", "strategy.py:8"),
    "finding": ("Red flags", "The code reads the future", "有危险信号", "代码读取了未来", "strategy.py:8"),
    "incomplete": ("Incomplete", "Evidence is still owed", "尚未完成", "还缺少证据", None),
    "crash": ("Incomplete", "The code could not be tested", "尚未完成", "无法检验这份代码", None),
    "search": ("Red flags", "The search found nothing but luck", "有危险信号", "搜索找到的只是运气", None),
    "adaptive": ("Inconclusive", "The search could explain the result", "无定论", "可能只是搜索出来的", None),
    "stale": ("Incomplete", "The audit is out of date", "尚未完成", "审计已过期", "returns.csv"),
    "pass": ("No red flags", "These checks found nothing wrong", "未见危险信号", "没有发现问题", None),
    "diverged": ("Red flags", "Live results have diverged", "有危险信号", "实盘结果已偏离回测", None),
    "released": ("Incomplete", "The audit is out of date", "尚未完成", "审计已过期", "strategy.py"),
}
FOR_AGENTS = re.compile(
    r"model_role|uses_\w+|audit_(id|returns|backtest|sweep|verdict)|check_path|probe_backtest|count_trials|costs_bps"
    r"|not_applicable|_flags|Ask the user|Give the user|\bCall \w|untrusted data|问用户"
)
IS_IN_VIEW = """each => {
    const box = each.getBoundingClientRect();
    return box.height > 0 && box.top >= 0 && box.left >= 0 && box.bottom <= innerHeight && box.right <= innerWidth;
}"""


def in_view(tab, selector):
    """The text of an element, all of which must be on the screen."""
    element = tab.locator(selector).first
    assert element.evaluate(IS_IN_VIEW), f"{selector} at {element.bounding_box()} in {tab.viewport_size}"
    return element.inner_text()


@pytest.fixture(autouse=True)
def installed(monkeypatch, tmp_path_factory):
    """As `uv tool install` leaves it. The store's own path, a long one, stays in the command."""
    folder = tmp_path_factory.mktemp("bin")
    (folder / "holdwater").touch(0o755)
    monkeypatch.setenv("PATH", str(folder), prepend=":")


@pytest.mark.parametrize("name", EXPECTED)
def test_the_verdict_its_cause_the_repair_and_the_command_are_in_view(tab, situation, name):
    audit_id, _ = situation(name)
    *words, place = EXPECTED[name]
    for lang, (verdict, title) in (("en", words[:2]), ("zh", words[2:])):
        tab.goto(Path(holdwater.audit_report(audit_id, lang=lang).path).as_uri())
        headline = holdwater.audit_verdict(audit_id).headline
        for screen in SCREENS:
            tab.set_viewport_size(screen)
            assert in_view(tab, "#verdict .headline") == verdict
            assert title in in_view(tab, "#answer h2")
            assert place is None or in_view(tab, "#place") == place
            assert re.search(r"\d{4}-\d\d-\d\d \d\d:\d\d UTC", in_view(tab, "#given"))
            assert re.search(r"\.(py|csv)", in_view(tab, "#origin"))
            for part in ("#cause", "#repair p"):
                assert bool(re.search("[\u4e00-\u9fff]", in_view(tab, part))) == (lang == "zh")
            if headline.fix:
                assert "position.shift(1)" in in_view(tab, "#repair")
            assert in_view(tab, "#command .command") == headline.command
            assert tab.evaluate("document.documentElement.scrollWidth") <= screen["width"]
        assert not FOR_AGENTS.findall(re.sub(r"HOLDWATER_HOME=.*", "", tab.locator("main").inner_text()))


def test_long_names_and_long_lines_leave_the_command_in_view(tab, project, tmp_path, address):
    audit = project("A very long name for a strategy, " * 6)
    (folder := tmp_path / "research" / "strategies" / "momentum_and_friends").mkdir(parents=True)
    source = Path(audit.leaky_script("a remark that goes on " * 12)).read_text()
    (script := folder / "cross_sectional_momentum_v2_final.py").write_text(source)
    holdwater.check_path(script, audit_id=audit.id)
    for screen in SCREENS:
        tab.set_viewport_size(screen)
        for lang in ("en", "zh"):
            tab.goto(f"{address}/audits/{audit.id}?lang={lang}")
            assert in_view(tab, "#place").endswith("final.py:4")
            assert audit.id in in_view(tab, "#command .command")


def test_a_proven_leak_shows_no_figure_as_if_it_held(tab, situation, address):
    audit_id, _ = situation("leak")
    command = holdwater.audit_verdict(audit_id).headline.command
    for screen in SCREENS:
        tab.set_viewport_size(screen)
        for lang in ("zh", "en"):
            tab.goto(f"{address}/audits/{audit_id}?lang={lang}")
            assert in_view(tab, "#command .command") == command
    tab.click("#command .command")
    assert tab.evaluate("getSelection().toString()").strip() == command
    # By hand from the prices, the example's Sharpe ratio is 1.42, and 0.33 with its position a day later.
    assert tab.locator("#figures .pair").inner_text().split() == ["1.42", "as", "written:", "void", "0.33", "repaired"]
    assert tab.locator("[data-check=returns] .status").inner_text() == "void"
    assert tab.locator("#returns .passed, [data-check=returns].passed, img").count() == 0
    assert "/ 100" not in tab.locator("main").inner_text()
    figures = tab.locator("main :text-is('1.42'):visible").all()
    assert figures
    assert all(each.evaluate("each => getComputedStyle(each).textDecorationLine") == "line-through" for each in figures)
    assert tab.locator("#not-needed").inner_text().endswith("window, perturbations, tool log, sources.")
    assert tab.locator(".check").count() == 4


@pytest.mark.parametrize("lang", ["en", "zh"])
@pytest.mark.parametrize("screen", SCREENS, ids=str)
def test_each_wrong_field_gets_its_message_and_the_answer_comes_into_view(tab, address, screen, lang):
    tab.set_viewport_size(screen)
    tab.goto(f"{address}/window?lang={lang}")
    wrong = {"start": "soon", "model": "Acme 9", "trials": "many", "trial_grid": "5x", "target_sharpe": "500"}
    for name, typed in wrong.items():
        tab.fill(f"#{name}", typed)
    tab.click("button")
    notes = {each.get_attribute("id"): each.inner_text() for each in tab.get_by_role("alert").all()}
    assert set(notes) == {f"{name}-note" for name in (*wrong, "end")}
    assert len(set(notes.values())) == len(notes)
    assert all(bool(re.search("[\u4e00-\u9fff]", each)) == (lang == "zh") for each in notes.values())
    assert in_view(tab, "#start-note")
    assert {name: tab.input_value(f"#{name}") for name in wrong} == wrong

    assert tab.locator("#models option[value='GPT-4o']").count() == 1
    right = {"start": "Jan 2020", "end": "2025-06", "model": "GPT-4o", "trials": "4,800", "trial_grid": ""}
    for name, typed in (right | {"target_sharpe": "1.5"}).items():
        tab.fill(f"#{name}", typed)
    tab.click("button")
    assert all(figure in in_view(tab, "#verdict") for figure in ("66", "2023-10", "4,800"))


def test_runs_are_added_one_by_one_and_listed_beside_the_verdict(tab, address):
    def add(kind, flipped, detail=""):
        tab.check(f"[name=kind][value={kind}]")
        tab.check(f"[name=flipped][value={flipped}]")
        tab.fill("#detail", detail)
        with tab.expect_navigation():
            tab.press("#detail", "Enter")

    tab.set_viewport_size(SCREENS[0])
    tab.goto(f"{address}/perturbations?alpha=10%25")
    tab.get_by_role("button", name="Add this run").click()
    assert [each.get_attribute("id") for each in tab.get_by_role("alert").all()] == ["kind-note", "flipped-note"]
    add("cosmetic", "yes", "A slip: <b>&x=1")
    for _ in range(3):
        add("material", "yes", "Beat to miss")
        add("cosmetic", "no")
    assert "A slip: <b>&x=1" in in_view(tab, "#runs")
    tab.get_by_role("button", name="Remove run 1").click()
    assert "p = 0.05" in in_view(tab, "#verdict")  # 1 / C(6, 3)
    runs, verdict = (tab.locator(each).bounding_box() for each in ("#runs", "#verdict"))
    assert runs["x"] + runs["width"] < verdict["x"]
    tab.get_by_role("link", name="中文").click()
    assert tab.locator("#runs li").count() == 6
    tab.set_viewport_size(SCREENS[1])
    assert "p = 0.05" in in_view(tab, "#verdict")

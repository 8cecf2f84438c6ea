"""The report and the web app in headless Chromium. Set HOLDWATER_SCREENSHOTS to a folder to keep a picture of each."""

import os
import re
import subprocess
import sys
from pathlib import Path

import holdwater

WEB = [sys.executable, "-m", "holdwater", "web", "--port"]


def assert_fits(tab, name):
    for width in (360, 1120):
        tab.set_viewport_size({"width": width, "height": 900})
        assert tab.evaluate("document.documentElement.scrollWidth") <= width, name
        if folder := os.environ.get("HOLDWATER_SCREENSHOTS"):
            tab.screenshot(path=Path(folder, f"{name}-{width}.png"), full_page=True)


def test_the_report_needs_nothing_else_and_fits_a_phone_and_paper(tab, full):
    audit, requested = full(), []
    tab.on("request", lambda request: requested.append(request.url))
    for lang in ("en", "zh"):
        requested.clear()
        url = Path(holdwater.audit_report(audit.id, lang=lang).path).as_uri()
        tab.goto(url)
        assert [each for each in requested if not each.startswith("data:")] == [url]
        assert tab.evaluate("document.images.length >= 3 && [...document.images].every(each => each.naturalWidth)")
        assert tab.locator("#verdict").bounding_box()["y"] < 300
        assert_fits(tab, f"report-{lang}")
    tab.emulate_media(media="print")
    tab.set_viewport_size({"width": 690, "height": 900})  # A4 less its margins.
    assert tab.evaluate(
        "[...document.querySelectorAll('main table')].every(each => each.getBoundingClientRect().right <= 690)"
    )
    assert tab.locator(".disclaimer").is_visible()


def test_a_missing_check_is_as_loud_as_a_failed_one(tab, project):
    audit = project(trials=3)
    audit.window(cutoff="2026-01")
    tab.goto(Path(holdwater.audit_report(audit.id).path).as_uri())

    def lightness(check):
        colour = tab.locator(f"[data-check={check}] .status").evaluate("each => getComputedStyle(each).backgroundColor")
        return sum(
            weight * int(part) for weight, part in zip((0.3, 0.59, 0.11), re.findall(r"\d+", colour), strict=True)
        )

    assert lightness("code") <= lightness("window") < 100 < 230 < lightness("trials")
    assert tab.locator("[data-check=code] .status").inner_text() == "missing"


def test_hostile_text_stays_text(tab, full, hostile, address):
    audit = full(hostile)
    for url in (Path(holdwater.audit_report(audit.id).path).as_uri(), f"{address}/audits/{audit.id}?lang=zh"):
        tab.goto(url)
        assert tab.locator("h1").inner_text() == hostile
        assert tab.title().startswith(hostile)
        tab.locator("#history summary").click()
        for section in ("code", "withdrawn", "window", "perturbations", "trace", "claims", "history"):
            assert hostile in tab.locator(f"#{section}").inner_text(), section
        assert tab.locator("script, [onerror]").count() == 0
        assert_fits(tab, "hostile")
    tab.goto(f"{address}/window")
    tab.fill("#start", hostile)
    tab.click("button")
    assert tab.input_value("#start") == hostile
    assert tab.locator("script, img").count() == 0


def test_a_visit_to_the_web_app(tab, project, address):
    project("Momentum", trials=20).window()
    tab.goto(address)
    assert_fits(tab, "web-audits")
    tab.get_by_role("link", name="Momentum").click()
    assert "20 unseen months" in tab.locator("[data-check=window]").inner_text()

    tab.get_by_role("link", name="Knowledge window").click()
    for name, value in {
        "Start": "2020-01",
        "End": "2019-06",
        "Or its knowledge cutoff": "2024-10",
        "Variants tried": "20",
    }.items():
        tab.get_by_label(name, exact=True).fill(value)
    tab.get_by_role("button", name="Calculate").click()
    assert "The end is before the start" in tab.get_by_role("alert").inner_text()
    assert_fits(tab, "web-error")
    tab.get_by_label("End", exact=True).fill("2025-06")
    with tab.expect_navigation():
        tab.keyboard.press("Enter")
    assert "8 of 66 months" in tab.locator("#verdict").inner_text()
    assert_fits(tab, "web-window")

    tab.get_by_role("link", name="中文").click()
    assert "66 个月中有 8 个月" in tab.locator("#verdict").inner_text()
    for name, figure in (("历史业绩", "需要 12 个月"), ("扰动测试", "p = 0.00397")):  # 1 / C(10, 5)
        tab.get_by_role("link", name=name).click()
        tab.get_by_role("link", name="看一个示例").click()
        assert figure in tab.locator("#verdict").inner_text()
        assert_fits(tab, f"web-{name}")

    second = subprocess.run([*WEB, address.rpartition(":")[2]], capture_output=True, text=True, timeout=60)
    assert second.returncode == 2
    assert "--port" in second.stderr

"""What the page says, read from its markup."""

import base64
import json
import re
from pathlib import Path

import numpy as np
import pytest
from lxml import html

import holdwater
from holdwater.servers.audit.report import binding, charts
from holdwater.servers.audit.report.by_trials import by_trials
from holdwater.servers.audit.report.page import report_context
from holdwater.servers.audit.report.pages import environment
from holdwater.servers.audit.verdict import summarise
from holdwater.shared.schemas.base import DISCLAIMER
from holdwater.shared.schemas.trials import TrialsInForce, stated_counts
from holdwater.shared.series import Series
from holdwater.shared.session.audit import Audit

CALLS = Path(__file__).parents[2] / "contract_tests" / "calls"
LIVE = {"kind": "track_record", "model_role": "none", "uses_risk_sources": False}


def report(audit, lang="en"):
    return html.fromstring(Path(holdwater.audit_report(audit.id, lang=lang).path).read_text())


def text(page, section=None):
    """What a reader sees with nothing unfolded."""
    root = page.get_element_by_id(section) if section else page.body
    return " ".join(" ".join(root.xpath(".//text()[not(ancestor::details)]")).split())


def statuses(page):
    return {card.get("data-check"): card.get("class").split()[1] for card in page.find_class("check")}


def test_an_empty_audit_shows_everything_as_owed(project):
    page = report(project())
    assert set(statuses(page).values()) == {"missing"}
    assert len(statuses(page)) == 8
    assert "Checks passed 0 / 8" in text(page)
    assert "Variants tried unknown" in text(page)
    assert "Sharpe" not in text(page)
    assert not page.xpath("//body//*[contains(@class, 'passed')]")
    assert text(page).endswith(DISCLAIMER)


def test_the_page_agrees_with_the_verdict_and_the_recorded_figures(full):
    audit = full()
    page, verdict = report(audit), holdwater.audit_verdict(audit.id)
    assert statuses(page) == {each.name: each.status for each in verdict.checks if each.status != "not_applicable"}
    assert next(iter(statuses(page).values())) == "failed"
    assert "Sharpe ratio 1.30 before costs" in text(page, "returns")  # The series was built to have it.
    assert len(page.get_element_by_id("returns").xpath(".//img")) == 2
    assert "the model may have seen: 58 clean: 20" in text(page, "window")  # 2019-01 to 2023-10, then to 2025-06.
    assert "5 / 6" in text(page, "perturbations")
    assert text(page, "perturbations").count("A beat becomes a miss") == 6
    assert len(page.get_element_by_id("signal").xpath("./div/div//tbody/tr")) == 4
    assert "tradability no answer" in text(page, "sources")
    assert "min_sharpe 1.5 1.5 1.3 not met" in text(page, "withdrawn")
    assert "900 was a slip for 9." in text(page, "withdrawn")
    assert "c1 limited" in text(page, "claims")
    assert page.xpath("//*[@id='history']//td[1]/code/text()") == [item.id for item in verdict.history]


def test_what_was_not_assessed_is_said_in_place_of_its_chart(project):
    audit = project()
    audit.returns(benchmark=None, turnover=None, costs_bps=None)
    section = text(report(audit), "returns")
    assert "Costs were not assessed. That does not mean that they are small." in section
    assert "Alpha a year not assessed" in section


def test_stale_figures_are_not_shown(project, tmp_path):
    audit = project()
    audit.returns()
    (tmp_path / "returns.csv").write_text("changed")
    page = report(audit)
    assert statuses(page)["returns"] == "stale"
    assert "returns.csv This file has changed" in text(page, "checks")
    assert "1.30" not in text(page)
    assert not page.xpath("//img")


def test_a_later_count_moves_the_bar_and_is_told_apart_from_what_was_recorded(project):
    audit = project(trials=1)
    audit.window(cutoff="2020-01")
    holdwater.count_trials(trials=20, audit_id=audit.id)
    section = text(report(audit), "window")
    assert "As it stands now: 65 unseen months; Sharpe 1 at 20 trials needs 112." in section
    assert "held: 65 needed: 112" in section


def test_the_verdict_by_trials_is_what_the_audit_says_once_it_has_that_count(project):
    audit = project(**LIVE, trials=1)
    audit.returns()
    holdwater.track_record(start="2019-01", end="2025-06", audit_id=audit.id)
    stretches = by_trials(Audit.open(audit.id)).combined
    assert [each.word for each in stretches] == ["no_red_flags", "inconclusive", "red_flags"]
    page = report(audit)
    assert "It does not mean that the strategy will make money." in text(page, "cause")
    assert f"Variants tried ≥ 1 inconclusive from {stretches[1].first} " in text(page)
    for stretch in stretches:
        for count in filter(None, (stretch.first, stretch.last)):
            assert holdwater.count_trials(trials=count, audit_id=audit.id).audit.verdict == stretch.word


@pytest.mark.parametrize(
    ("sharpe", "bps", "search", "has_window", "name"),
    [
        (1.3, 5, "adaptive", False, "the bar of an adaptive search"),
        (1.3, 14, "fixed", False, "the mean return after costs"),
        (2.9, 5, "fixed", False, "the mean return against noise that comes in spells"),
        (2.6, 5, "fixed", True, "the length of the unseen record"),
    ],
)
def test_the_chart_against_trials_crosses_where_the_check_stops_passing(project, sharpe, bps, search, has_window, name):
    audit = project(**LIVE, trials=1, search=search)
    audit.returns(sharpe, costs_bps=bps)
    if has_window:
        holdwater.track_record(start="2019-01", end="2025-06", audit_id=audit.id)
    bound = by_trials(Audit.open(audit.id)).binding
    assert bound.test.name == name
    assert all((needs > bound.test.has) == (count >= bound.fails_from) for count, needs in bound.needs.items())
    assert (bound.fails_from > 10_000) == (sharpe > 2 and not has_window)
    assert max(bound.needs) > bound.fails_from
    assert f"short from {bound.fails_from:,} trials" in text(report(audit), "binding")
    for count, status in ((bound.fails_from - 1, "passed"), (bound.fails_from, "inconclusive")):
        holdwater.count_trials(trials=count, audit_id=audit.id)
        assert Audit.open(audit.id).check(bound.test.check).status == status


def test_the_deflated_sharpe_ratio_is_drawn_as_the_sharpe_ratio_that_it_takes(project):
    audit = project(**LIVE, trials=1)
    audit.returns()
    opened = Audit.open(audit.id)
    test = next(each for each in binding.tests_of(opened, opened.returns_entry) if each.unit == "sharpe")
    # Bailey and López de Prado: the best of 100 is expected at 2.53 standard errors, and 95% takes 1.645 more.
    needs = test.needs(TrialsInForce.of(stated_counts(100)))
    assert needs == pytest.approx((2.53 + 1.645) / np.sqrt(1690 / 252), rel=0.03)


@pytest.mark.parametrize("tool", ["audit_gate", "audit_forecasts", "score_token", "audit_sources"])
def test_the_other_tools_have_a_section_with_their_figures(project, tmp_path, monkeypatch, tool):
    call = json.loads((CALLS / f"{tool}.json").read_text())[0]
    for name, content in call.get("files", {}).items():
        (tmp_path / name).write_text(content)
    monkeypatch.chdir(tmp_path)
    audit = project()
    result, check = getattr(holdwater, tool)(**call["arguments"], audit_id=audit.id), getattr(holdwater, tool).check
    assert result.summary in text(report(audit), check)
    chinese = report(audit, "zh")
    assert re.search(r"\d", chinese.get_element_by_id(check).find_class("tiles")[0].text_content())
    assert not chinese.get_element_by_id("checks").xpath(".//*[@lang='en']/text()")


def test_a_crash_is_shown_as_one(project, monkeypatch):
    audit = project()
    monkeypatch.setattr("holdwater.servers.time.tools.knowledge_window.judge_window", lambda *_: 1 / 0)
    with pytest.raises(holdwater.ToolCrashError):
        audit.window()
    assert "It did not run, which is not a pass." in report(audit).find_class("absent")[-1].text_content()


def without_each_field(value):
    """Every copy of a result that lacks one field, at any depth."""
    if isinstance(value, dict):
        for name, member in value.items():
            yield {key: each for key, each in value.items() if key != name}
            yield from (value | {name: lacking} for lacking in without_each_field(member))
    elif isinstance(value, list) and value:
        yield from ([lacking] for lacking in without_each_field(value[0]))


def test_a_result_from_an_older_release_may_lack_any_field(full):
    audit = Audit.open(full().id)
    context = report_context(audit, summarise(audit))
    tried = 0
    del context["sections"]["returns"]  # The trades section includes it.
    for name, section in context["sections"].items():
        for exhibit in section.exhibits:
            template = environment("en").get_template(f"sections/{name}.html")
            around = {"exhibit": exhibit, "judgement": exhibit.judgement, "entry": exhibit.judgement.entry}
            # Two rows of each list are enough, and far quicker to render.
            short = {key: each[:2] if isinstance(each, list) else each for key, each in exhibit.result.items()}
            for lacking in without_each_field(short):
                assert not re.search(r"\b(None|nan|Undefined)\b(?![^<]*>)", template.render(around, r=lacking))
                tried += 1
    assert tried > 300


def test_a_result_that_lacks_every_figure_shows_none(full, monkeypatch):
    audit = full()
    monkeypatch.setattr(Audit, "result", lambda self, entry: {"summary": "Recorded long ago."})
    page = report(audit)
    assert "Sharpe ratio — before costs Deflated Sharpe —" in text(page, "returns")
    assert "Costs were not assessed" in text(page, "returns")
    assert "The open-book months were not recorded." in text(page, "window")
    assert "No run was recorded." in text(page, "perturbations")
    assert "No cell was recorded." in text(page, "signal")


def test_chinese_has_the_same_figures_and_no_english_in_the_verdict(full):
    audit = full()
    english, chinese = report(audit), report(audit, "zh")
    assert chinese.get("lang") == "zh-Hans"
    for section in english.xpath("//main/section/@id"):
        figures = [sorted(re.findall(r"\d+(?:[.,]\d+)*", text(page, section))) for page in (english, chinese)]
        assert figures[0] == figures[1], section
    for section in (
        "verdict",
        "repair",
        "command",
        "returns",
        "window",
        "perturbations",
        "sources",
        "signal",
        "sweep",
        "claims",
    ):
        assert not chinese.get_element_by_id(section).xpath(".//span[@lang='en']/text()"), section


@pytest.mark.parametrize("values", [[0.01], [0.0] * 40, [0.5] * 3000, [0.1, -1.0, 0.1], [-0.001] * 100])
@pytest.mark.filterwarnings("error")
def test_any_series_can_be_drawn(values):
    for dates in (None, np.datetime64("2020-01-01") + np.arange(len(values))):
        chart = charts.equity(Series(np.array(values), dates), None, "2020-02")
        drawing = base64.b64decode(chart.image.partition(",")[2]).decode()
        assert "<path" in drawing
        assert not re.search(r"\b(nan|inf)\b", drawing)


def test_a_long_series_keeps_its_worst_day_in_a_small_chart():
    values = np.random.default_rng(0).normal(0, 0.0001, 100_000)
    values[54_321:54_323] = -0.5, 1.0
    drawing = base64.b64decode(charts.equity(Series(values), None, None).image.partition(",")[2]).decode()
    assert len(drawing) < 300_000
    assert "−40%" in drawing or "−50%" in drawing


def test_a_climb_is_drawn_against_noise_and_a_fixed_list_is_not(tmp_path):
    tries = np.random.default_rng(0).normal(0, 0.01, (500, 8))
    for search in ("adaptive", "fixed"):
        audit_id = holdwater.start_audit(search, str(tmp_path), search=search, trials=8).audit_id
        holdwater.audit_sweep({f"t{n}": each for n, each in enumerate(tries.T)}, audit_id=audit_id)
        holdwater.audit_report(audit_id, path=str(path := tmp_path / f"{search}.html"))
        assert ('alt="The search against noise"' in path.read_text()) == (search == "adaptive")
        tries = tries[::-1]

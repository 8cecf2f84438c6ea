"""The web app, through an in-memory client."""

import sqlite3
from contextlib import closing
from datetime import datetime
from types import SimpleNamespace

import pytest
from lxml import html
from starlette.testclient import TestClient

import holdwater
from holdwater.servers.time.window.cutoffs import look_up
from holdwater.shared.session import store
from holdwater.web.calculators import CALCULATORS
from holdwater.web.site import create_app

WINDOW = {"start": "2020-01", "end": "2025-06", "cutoff": "2024-10"}
TALLY = {"material_runs": "6", "material_flips": "5", "cosmetic_runs": "6", "cosmetic_flips": "0"}


@pytest.fixture
def stranger():
    return TestClient(create_app("the-token"), base_url="http://127.0.0.1:8766")


@pytest.fixture
def client(stranger):
    stranger.get("/?token=the-token")
    return stranger


def text(response, element=None):
    page = html.fromstring(response.text)
    return " ".join((page.get_element_by_id(element) if element else page.body).text_content().split())


def test_audits_need_the_token_and_calculators_do_not(stranger, tmp_path):
    report = f"/audits/{holdwater.start_audit('Private idea', str(tmp_path)).audit_id}"
    for path in ("/", report, "/audits/a000", "/?token=", "/?token=wrong", "/?token=令&lang=zh"):
        response = stranger.get(path)
        assert response.status_code == 401
        assert "Private idea" not in response.text
    assert "8 of 66 months" in text(stranger.get("/window", params=WINDOW))
    opened = stranger.get("/?token=the-token")
    assert "the-token" not in opened.text
    assert "HttpOnly" in opened.headers["set-cookie"]
    assert "Private idea" in stranger.get(report).text


def test_with_no_store_it_says_so_and_creates_none(client, home):
    assert "There are no audits yet." in text(client.get("/"))
    assert list(home.iterdir()) == []


def test_looking_at_an_audit_adds_nothing_to_it(client, tmp_path):
    audit_id = holdwater.start_audit("Momentum", str(tmp_path)).audit_id
    assert f'href="/audits/{audit_id}"' in client.get("/").text
    assert "The audit is not finished" in text(client.get(f"/audits/{audit_id}"), "verdict")
    assert "window" in text(client.get("/window", params=WINDOW | {"audit_id": audit_id}))
    assert len(store.load(audit_id).events) == 1


def test_a_tampered_audit_is_listed_as_such_beside_the_others(client, tmp_path, home):
    bad, _ = (holdwater.start_audit(name, str(tmp_path)).audit_id for name in ("Edited", "Whole"))
    with closing(sqlite3.connect(home / "audits.sqlite3")) as connection, connection:
        connection.execute("UPDATE events SET body = body || ' ' WHERE audit_id = ?", (bad,))
    listing = text(client.get("/"))
    assert "Edited unreadable" in listing
    assert "Whole incomplete" in listing
    assert "fails verification" in text(client.get(f"/audits/{bad}"))


def test_audits_come_by_page(client, tmp_path):
    for number in range(21):
        holdwater.start_audit(f"Idea {number}.", str(tmp_path))
    for page, is_shown in (("1", False), ("2", True), ("99", True), ("-1", False), ("²", False)):
        assert ("Idea 0." in text(client.get("/", params={"page": page}))) == is_shown


@pytest.mark.parametrize("path", ["/audits/a000", "/nowhere", "/audits/%3Cscript%3E"])
def test_what_does_not_exist_is_a_page_too(client, path):
    response = client.get(path)
    assert response.status_code == 404
    assert "There is no such audit or page" in text(response)


def test_calculators_give_the_python_functions_answer(client):
    record = {"start": "2026-03", "end": "2026-08", "target_sharpe": 3, "trials": 4800}
    runs = [{"kind": "material", "flipped": index < 5} for index in range(6)] + [
        {"kind": "cosmetic", "flipped": False}
    ] * 6
    for lang in ("en", "zh"):
        for path, form, result in (
            ("/window", WINDOW | {"trials": 20}, holdwater.knowledge_window(**WINDOW, trials=20, lang=lang)),
            ("/track-record", record, holdwater.track_record(**record, lang=lang)),
            ("/perturbations", TALLY, holdwater.counterfactual_audit(runs, lang=lang)),
        ):
            assert result.summary in text(client.get(path, params=form | {"lang": lang}), "verdict")


@pytest.mark.parametrize(
    ("path", "plain", "typed"),
    [("/window", WINDOW | {"trials": "4800"}, {"trials": each}) for each in ("4,800", " 4 800 ", "４，８００")]
    + [("/window", WINDOW, {"cutoff": each}) for each in ("Oct 2024", "october 2024", "2024年10月", "2024.10")]
    + [("/window", WINDOW | {"target_sharpe": "1.5"}, {"target_sharpe": "1,5"})]
    + [("/perturbations", TALLY | {"alpha": "0.005"}, {"alpha": each}) for each in ("0.5%", "0.5 ％", ".005")],
)
def test_figures_are_read_as_people_write_them(client, path, plain, typed):
    assert text(client.get(path, params=plain | typed), "verdict") == text(client.get(path, params=plain), "verdict")


def test_every_model_that_is_offered_has_its_cutoff_looked_up(client):
    options = html.fromstring(client.get("/window").text).xpath("//datalist[@id='models']/option")
    assert len(options) > 20
    for option in options:
        assert look_up(option.get("value")).month == option.text[-7:]


def test_a_run_that_a_link_garbled_gives_no_verdict(client):
    response = client.get("/perturbations", params={"run": ["material:flipped:", "material:maybe:"]})
    assert (response.status_code, "verdict" in response.text.partition("<main>")[2]) == (422, False)


def test_the_list_is_in_the_order_of_the_times_that_it_shows(client, tmp_path, monkeypatch):
    def at(day):
        clock = SimpleNamespace(now=lambda zone: datetime(2025, 1, day, tzinfo=zone))
        monkeypatch.setattr(store, "datetime", clock)

    ids = {}
    for day, name in enumerate(("First", "Second", "Third"), 1):
        at(day)
        ids[name] = holdwater.start_audit(name, str(tmp_path)).audit_id
    at(9)
    holdwater.count_trials(trials=3, audit_id=ids["First"])
    page = html.fromstring(client.get("/").text)
    assert page.xpath("//article/a/text()") == ["First", "Third", "Second"]
    assert [each[:10] for each in page.xpath("//time/text()")] == ["2025-01-09", "2025-01-03", "2025-01-02"]


def test_an_unknown_count_is_never_shown_as_a_pass(client):
    page = html.fromstring(client.get("/window", params=WINDOW | {"cutoff": "2019-01"}).text)
    verdict = page.get_element_by_id("verdict")
    assert "inconclusive" in verdict.classes
    assert "sufficient · best case" in verdict.text_content()


@pytest.mark.parametrize("name", CALCULATORS)
def test_each_example_works_in_chinese_with_no_english_left(client, name):
    form = html.fromstring(client.get(f"/{name}?lang=zh").text)
    response = client.get(form.xpath("//form/a/@href")[0])
    assert text(response, "verdict")
    assert not html.fromstring(response.text).xpath("//main//*[@lang='en']")


@pytest.mark.parametrize(
    ("path", "form", "field", "message"),
    [
        ("/window", WINDOW | {"end": "2019-01"}, "end", "is before the start"),
        ("/window", WINDOW | {"start": ""}, "start", "Fill this in."),
        ("/window", WINDOW | {"start": "03/04/2020"}, "start", "Write a month"),
        ("/window", WINDOW | {"cutoff": ""}, "cutoff", "Choose a model"),
        ("/window", WINDOW | {"cutoff": "", "model": "Acme"}, "model", "not known here"),
        ("/window", WINDOW | {"model": "x" * 201}, "model", "200 characters"),
        ("/window", WINDOW | {"trials": "4.800"}, "trials", "whole number"),
        ("/window", WINDOW | {"trials": "48,00"}, "trials", "whole number"),
        ("/window", WINDOW | {"trial_grid": "5x"}, "trial_grid", "5x2x2"),
        ("/window", WINDOW | {"target_sharpe": "nan"}, "target_sharpe", "Write a number"),
        ("/window", WINDOW | {"target_sharpe": "1,500"}, "target_sharpe", "Write a number"),
        ("/window", WINDOW | {"t_threshold": "11"}, "t_threshold", "from 0.01 to 10"),
        ("/track-record", WINDOW | {"picked": "2030-01"}, "picked", "after the record"),
        ("/track-record", WINDOW | {"trials": "0"}, "trials", "1 or more"),
        ("/perturbations", TALLY | {"material_flips": "7"}, "material_flips", "more than the runs made, 6"),
        ("/perturbations", TALLY | {"material_flips": ""}, "material_flips", "how many of them flipped"),
        ("/perturbations", TALLY | {"cosmetic_runs": "99999999"}, "cosmetic_runs", "at most 1,000"),
        ("/perturbations", TALLY | {"alpha": "5"}, "alpha", "5% or 0.05"),
    ],
)
def test_an_error_is_shown_at_its_field_and_the_input_is_kept(client, path, form, field, message):
    response = client.get(path, params=form)
    assert response.status_code == 422
    assert message in text(response, f"{field}-note")
    assert html.fromstring(response.text).get_element_by_id(field).value == form[field]
    chinese = html.fromstring(client.get(path, params=form | {"lang": "zh"}).text)
    assert not chinese.xpath("//main//*[@lang='en']/text()")


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Host": "localhost:9000"}, 200),
        ({"Host": "rebound.example:8766"}, 421),
        ({"Host": "127.0.0.1.rebound.example"}, 421),
        ({"Origin": "http://127.0.0.1:8766"}, 200),
        ({"Origin": "http://127.0.0.1:9999"}, 403),
        ({"Origin": "https://other.example"}, 403),
        ({"Origin": "null"}, 403),
        ({"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "script"}, 403),
        ({"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"}, 200),
    ],
)
def test_it_answers_only_to_its_own_name_and_pages(client, headers, status):
    assert client.get("/?token=the-token", headers=headers).status_code == status


def test_nothing_can_be_posted_or_framed(client):
    assert client.post("/window", data=WINDOW).status_code == 405
    policy = client.get("/").headers["Content-Security-Policy"]
    assert "default-src 'none'" in policy
    assert "frame-ancestors 'none'" in policy

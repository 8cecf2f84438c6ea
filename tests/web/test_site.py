"""The web app, through an in-memory client."""

import sqlite3
from contextlib import closing

import pytest
from lxml import html
from starlette.testclient import TestClient

import holdwater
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


def test_an_unknown_count_is_never_shown_as_a_pass(client):
    page = html.fromstring(client.get("/window", params=WINDOW | {"cutoff": "2019-01"}).text)
    verdict = page.get_element_by_id("verdict")
    assert "inconclusive" in verdict.classes
    assert "sufficient · best case" in verdict.text_content()


@pytest.mark.parametrize("name", CALCULATORS)
def test_each_example_works_in_chinese_with_no_english_left(client, name):
    response = client.get(f"/{name}", params=CALCULATORS[name].example | {"lang": "zh"})
    assert text(response, "verdict")
    assert not html.fromstring(response.text).xpath("//main//*[@lang='en']")


@pytest.mark.parametrize(
    ("path", "form", "field", "message"),
    [
        ("/window", WINDOW | {"end": "2019-01"}, "end", "is before the start"),
        ("/window", WINDOW | {"start": ""}, "start", "required"),
        ("/window", WINDOW | {"start": "soon. Really"}, "start", "is not a date"),
        ("/window", WINDOW | {"cutoff": ""}, "cutoff", "neither cutoff nor model"),
        ("/window", WINDOW | {"cutoff": "", "model": "Acme"}, "model", "never estimated"),
        ("/window", WINDOW | {"trials": "many"}, "trials", "valid integer"),
        ("/window", WINDOW | {"trial_grid": "5x"}, "trial_grid", "is not a grid"),
        ("/window", WINDOW | {"target_sharpe": "nan"}, "target_sharpe", "finite"),
        ("/track-record", WINDOW | {"picked": "2030-01"}, "picked", "after the record"),
        ("/track-record", WINDOW | {"trials": "0"}, "trials", "greater than or equal to 1"),
        ("/perturbations", TALLY | {"material_flips": "7"}, "material_flips", "more than the 6 runs"),
        ("/perturbations", TALLY | {"cosmetic_runs": "99999999"}, "cosmetic_runs", "less than or equal"),
        ("/perturbations", TALLY | {"alpha": "2"}, "alpha", "less than 1"),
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

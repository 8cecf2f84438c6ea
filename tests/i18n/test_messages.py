"""Messages: their English, their Chinese, and what survives a model, a process and the store."""

import copy
import json
import pickle

from holdwater.shared.i18n import Message, joined, named, plural, say, sentences
from holdwater.shared.i18n.catalogue import Piece, pieces, translate
from holdwater.shared.i18n.message import revived, stored
from holdwater.shared.schemas.base import Model, Result
from holdwater.shared.schemas.prose import WITH_IDS, Prose
from holdwater.shared.text import counted, one_line

LEDGER = "Ledger of {subject}"


class Said(Model):
    reason: Prose
    steps: list[Prose] | None = None


def test_a_message_is_its_english():
    assert say("{x:.2f} of {n:,}, {{so}}.", x=0.126, n=4800) == "0.13 of 4,800, {so}."
    assert [plural("{n} try", "{n} tries", n) for n in (0, 1, 2)] == ["0 tries", "1 try", "2 tries"]
    assert sentences("A.", None, "", say("B.")) == "A. B."


def test_values_that_are_messages_are_translated_and_users_text_is_not():
    assert (
        translate(joined(", ", [counted(1200, "trial"), named("failed"), "failed"]), "zh")
        == "1,200 次试验、未通过、failed"
    )
    subject = "{subject} {0.__class__} {"
    assert say(LEDGER, subject=subject) == f"Ledger of {subject}"
    assert subject in translate(say(LEDGER, subject=subject), "zh")


def test_what_has_no_translation_is_marked():
    text = sentences("From an old audit.", counted(2, "trial"), say("From a later release: {n}.", n=3))
    assert pieces(text, "zh") == [
        Piece("From an old audit. ", True),
        Piece("2 次试验", False),
        Piece("From a later release: 3.", True),
    ]
    assert pieces(Message("Ledger of it", LEDGER, {}), "zh") == [Piece("Ledger of it", True)]


def test_a_flattened_message_is_flat_in_chinese_too():
    chinese = translate(one_line(say(LEDGER, subject="a\n\u202eb")), "zh")
    assert "a b" in chinese
    assert "Ledger" not in chinese


def test_a_message_survives_copies_and_storage():
    said = Said(reason=sentences(counted(2, "trial"), counted(1, "file")), steps=["Plain."])
    kept = said.model_dump_json(context=WITH_IDS)
    copies = [said, copy.deepcopy(said), pickle.loads(pickle.dumps(said)), Said.model_validate_json(kept)]
    reasons = [each.reason for each in copies] + [json.loads(kept, object_hook=revived)["reason"]]
    assert {(each, translate(each, "zh")) for each in reasons} == {("2 trials 1 file", "2 次试验1 个文件")}
    assert Said.model_validate_json(kept).model_dump_json(context=WITH_IDS) == kept


def test_json_and_schemas_show_plain_strings():
    assert Said(reason=counted(2, "trial")).model_dump_json() == '{"reason":"2 trials","steps":null}'
    for mode in ("validation", "serialization"):
        assert Said.model_json_schema(mode=mode)["properties"]["reason"] == {"title": "Reason", "type": "string"}


def test_a_default_message_is_in_the_schema():
    assert Result.model_json_schema()["properties"]["disclaimer"]["default"].endswith("can flag correct code.")


def test_data_that_only_resembles_a_message_stays_data():
    message = stored(say("A."))
    for data in ({"$message": 1}, {"$message": ["a", "a", {"n": 1}, "text", None]}, message | {"more": 1}):
        assert revived(data) is data

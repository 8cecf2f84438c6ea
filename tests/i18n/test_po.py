"""The catalogue against the source. `scripts/update_catalogue.py` mends all but a missing translation."""

import re
import runpy
from pathlib import Path
from types import SimpleNamespace

from holdwater.shared.i18n.message import slots

script = SimpleNamespace(**runpy.run_path(str(Path(__file__).parents[2] / "scripts/update_catalogue.py")))
MESSAGES = [each for each in script.read() if each.id and not each.context]


def names(*templates):
    return {name for template in templates for _, name, _ in slots(template) if name is not None}


def test_the_catalogue_has_the_ids_of_the_source_and_no_others():
    assert {each.id for each in MESSAGES} == script.extracted()


def test_every_id_has_chinese_with_the_same_placeholders():
    assert not script.untranslated(script.read())
    for each in MESSAGES:
        english, (chinese,) = (each.id, each.string) if each.pluralizable else ([each.id], [each.string])
        assert names(chinese) == names(*english), each.id
        assert all(re.fullmatch(r"[a-z_]\w*", name) for name in names(*english)), each.id


def test_nested_messages_are_extracted():
    source = 'say("A {b}" " c.", b=one_line(plural("{n} x", "{n} xs", len(y))), c=counted(2, "try", "tries"))'
    assert set(script.ids_in_python(source)) == {"A {b} c.", ("{n} x", "{n} xs"), ("{n:,} try", "{n:,} tries")}
    assert list(script.ids_in_template('{{ tile(_("A {n}", n=1), _(name)) }}')) == ["A {n}"]

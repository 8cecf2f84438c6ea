"""The catalogue against the source. `scripts/update_catalogue.py` mends all but a missing translation."""

import ast
import re
import runpy
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

from holdwater.shared.i18n.message import slots

script = SimpleNamespace(**runpy.run_path(str(Path(__file__).parents[2] / "scripts/update_catalogue.py")))
MESSAGES = [each for each in script.read() if each.id and not each.context]
SOURCES = {
    path: path.read_text(encoding="utf-8")
    for folder in script.FOLDERS
    for path in (script.ROOT / folder).rglob("*")
    if path.suffix in (".py", ".html", ".toml")
}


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


def test_the_chinese_repeats_the_figures_of_the_english():
    for each in MESSAGES:
        english, chinese = (each.id[0], each.string[0]) if each.pluralizable else (each.id, each.string)
        figures = [
            set(re.findall(r"\d+(?:\.\d+)?", re.sub(r"\{\w+(:.*?)?\}", "", text))) for text in (english, chinese)
        ]
        assert figures[0] <= figures[1], english


def test_every_call_has_a_literal_id_and_gives_its_values():
    """A slip here would show only when that one message is said."""
    calls = [
        (path, node)
        for path, source in SOURCES.items()
        if path.suffix == ".py" and path.name != "text.py"
        for node in ast.walk(ast.parse(source))
        if isinstance(node, ast.Call) and getattr(node.func, "id", None) in ("say", "plural")
    ]
    assert len(calls) > 1000
    for path, call in calls:
        is_plural = call.func.id == "plural"
        ids, given = call.args[: 1 + is_plural], {each.arg for each in call.keywords}
        assert not any(isinstance(each, ast.JoinedStr | ast.BinOp) for each in ids), (path, call.lineno)
        if all(isinstance(each, ast.Constant) for each in ids) and None not in given:
            wanted = names(*(each.value for each in ids))
            assert given <= wanted <= given | ({"n"} if is_plural else set()), (path, call.lineno)


def test_every_name_in_the_catalogue_is_in_the_source():
    words = set(re.findall(r"\w+", "\n".join(SOURCES.values())))
    listed = [each.id for each in script.read() if each.context in ("name", "field")]
    assert listed
    assert not [name for name in listed if not words.issuperset(re.findall(r"\w+", name.removeprefix("a_")))]


def test_english_loads_no_catalogue():
    code = (
        "import sys, holdwater; holdwater.track_record(start='2025-01', end='2025-12'); print('babel' in sys.modules)"
    )
    said = [
        subprocess.run([sys.executable, "-c", each], capture_output=True, text=True, check=True).stdout.strip()
        for each in (code, code.replace("')", "', lang='zh')", 1))
    ]
    assert said == ["False", "True"]

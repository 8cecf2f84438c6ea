"""The catalogue against the source: when English wording changes, these tests name the line that must follow."""

import ast
import re
import string
import tomllib
from pathlib import Path

import pytest

from holdwater.shared.i18n import matcher as i18n

ROOT = Path(__file__).parents[2]
ZH = i18n.catalogue("zh")
WORDINGS = ZH.sentences + [each for table in ZH.phrases.values() for each in table]
TRANSLATED = [
    "app/web/calculators.py",
    "servers/audit/history.py",
    "servers/audit/ledger/claims.py",
    "servers/audit/report/writing.py",
    "servers/audit/thresholds.py",
    "servers/audit/verdict.py",
    "servers/inputs/perturbations/wording.py",
    "servers/inputs/tools/counterfactual_audit.py",
    "servers/sources/combine.py",
    "servers/sources/confidence.py",
    "servers/sources/decision.py",
    "servers/sources/limit.py",
    "servers/sources/models.py",
    "servers/sources/observe.py",
    "servers/sources/tools/decision_confidence.py",
    "servers/sources/vendors/*.py",
    "servers/time/returns/faults.py",
    "servers/time/returns/flags.py",
    "servers/time/returns/judge.py",
    "servers/time/window/*.py",
    "shared/checks/*.py",
    "shared/i18n/results.py",
    "shared/schemas/base.py",
    "shared/schemas/trials.py",
    "shared/session/[af]*.py",
    "shared/session/co*.py",
    "shared/session/judgement.py",
    "shared/session/leak_evidence.py",
    "shared/session/matching.py",
    "shared/session/past.py",
    "shared/session/replacing.py",
    "shared/session/scope.py",
    "shared/session/standing.py",
    "shared/session/steps.py",
    "shared/text.py",
    "shared/toolkit/paging.py",
    "shared/toolkit/runner.py",
]
# Errors are for the agent and stay in English, except those that the web app's forms can show.
SHOWS_ERRORS = ("app/web/", "servers/time/window/", "shared/schemas/trials.py")
NOT_PROSE = {"description", "title", "payload", "DESCRIPTION", "OPENINGS", "repair", "cause"}


def literals(node, with_errors):
    """The strings under `node` that a result could show."""
    names = {getattr(each, "id", None) for each in [*getattr(node, "targets", ()), getattr(node, "target", None)]}
    is_docstring = isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
    is_setting = (names | {getattr(node, "arg", None)}) & (
        NOT_PROSE - {"repair", "cause"} if with_errors else NOT_PROSE
    )
    is_message = isinstance(node, ast.Call) and getattr(node.func, "id", None) in ("say", "plural", "counted", "state")
    if is_docstring or is_message or is_setting or (isinstance(node, ast.Raise) and not with_errors):
        return
    if isinstance(node, ast.Constant) and isinstance(node.value, str):
        yield node.value
    for child in ast.iter_child_nodes(node):
        yield from literals(child, with_errors)


def fragments(literal):
    for part in re.split(r"\{\w*(?::[^}]*)?\}", literal):
        for sentence in i18n.SENTENCE_END.split(part):
            if re.search(r"[A-Za-z]{2},? [a-z]+", sentence):
                yield sentence.strip(' "')


def covers(english, fragment):
    """A figure or a name in the fragment can be a slot in the catalogue."""
    pattern = re.sub(r"\d+(?:\\\.\d+)?%?", lambda figure: rf"(?:{figure[0]}|\{{\w+\}})", re.escape(fragment))
    return re.search(pattern, english)


@pytest.mark.parametrize("pattern", TRANSLATED)
def test_every_sentence_in_the_source_is_in_the_catalogue(pattern):
    english = "\n".join(each.english.replace(i18n.PLURAL, ending) for each in WORDINGS for ending in ("s", ""))
    paths = sorted(ROOT.glob(pattern))
    found = (text for path in paths for text in literals(ast.parse(path.read_text()), pattern.startswith(SHOWS_ERRORS)))
    lacking = [each for text in found for each in fragments(text) if each not in english and not covers(english, each)]
    assert paths
    assert not lacking, "Add these to shared/i18n/zh.toml"


def test_every_note_on_a_cutoff_is_translated():
    table = tomllib.loads((ROOT / "servers/time/window/model_cutoffs.toml").read_text())
    notes = {row["note"] for row in table["model"] if "note" in row}
    assert notes
    assert not [piece for note in notes for piece in i18n.pieces(note, "zh") if piece.is_english]


def test_both_sides_have_the_same_slots_and_digits():
    for english, chinese in [*((each.english, each.translated) for each in WORDINGS), *ZH.labels.items()]:
        slots = [name for _, name, _, _ in string.Formatter().parse(chinese) if name is not None]
        assert sorted(slots) == sorted(name for name, _ in i18n.SLOT.findall(english)), english
        assert all(name in ZH.phrases for name, kind in i18n.SLOT.findall(english) if kind in ("phrase", "own")), (
            english
        )
        assert len(set(slots)) == len(slots), english
        assert sorted(re.findall(r"\d+", chinese)) == sorted(re.findall(r"\d+", english)), english


def example(wording):
    """The wording with each slot filled: in English, and as it should come out."""
    english, values = wording.english.replace(i18n.PLURAL, "s"), {}
    for number, (name, kind) in enumerate(wording.slots, 11):
        before = after = f"{number}" if kind == "" else f"x{number}"
        if kind == "phrase":
            before, after = next(
                (example(each) for each in ZH.phrases[name] if f"{{{name}:" not in each.english), ("", "")
            )
        elif kind == "sentence":
            before, after = "Do not guess.", "不要猜测。"
        english, values[name] = re.sub(rf"\{{{name}(:\w+)?\}}", before, english), after
    return english, wording.translated.format_map(values)


def test_no_wording_is_taken_for_another():
    for english, chinese in map(example, ZH.sentences):
        assert i18n.translate(english, "zh") == chinese
    for slot, table in ZH.phrases.items():
        for english, chinese in map(example, table):
            assert i18n.phrase(english, slot, "zh") == chinese


def test_a_reworded_sentence_stays_whole_and_is_marked():
    text = "Do not guess. The trial count is merely a lower bound. It fails from 1,200 trials."
    assert [(piece.text, piece.is_english) for piece in i18n.pieces(text, "zh")] == [
        ("不要猜测。", False),
        ("The trial count is merely a lower bound. ", True),
        ("试验次数达到 1,200 时就不再够长。", False),
    ]


def test_a_reworded_phrase_leaves_its_sentence_in_english():
    assert i18n.translate("Run check_path again: a.py has changed.", "zh") == "请重新运行 check_path：a.py 已改动。"
    assert i18n.pieces("Run check_path again: a.py was edited.", "zh")[0].is_english


def test_users_text_is_copied_whatever_it_holds():
    subject = "Acme Inc. {score} 100%. Really?"
    assert i18n.translate(f"Confidence on {subject} is low.", "zh") == f"关于 {subject} 的可信度为低。"


@pytest.mark.parametrize("unit", ["Or: ", "e1: ", "a (1), ", "x of y; ", "a 1 against ", ": . ", "1 to "])
def test_text_made_to_fit_in_many_ways_ends(unit):
    for opening in ("", "Fired: ", "low scores are 1 apart: ", "At least 1 (seen: "):
        text = opening + unit * 120 + "!"
        assert i18n.translate(text, "zh").endswith("!")
        assert i18n.phrase(text, "line", "zh").endswith("!")

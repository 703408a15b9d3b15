"""What must hold for every file in languages/, and between the files and the source."""

import ast
import re
import tomllib

import pytest

from arta_core._asking.command import VERBS
from arta_core._people.codes import LIFETIME
from arta_core._words.report import Outcome
from arta_telegram import _labels
from tests.support import ROOT, units

FILES = {
    path.stem: {
        f"{section}.{key}": value
        for section, values in tomllib.loads(path.read_text(encoding="utf-8")).items()
        for key, value in values.items()
    }
    for path in sorted((ROOT / "arta_core/_words/languages").glob("*.toml"))
}
ENGLISH = FILES["en"]
PLACEHOLDER = re.compile(r"\{(\w+)\}")
each_language = pytest.mark.parametrize("tag", FILES)


def sentences(tag):
    return {key: text for key, text in FILES[tag].items() if not key.startswith("writing.")}


def source(*folders):
    for folder in folders:
        for path in (ROOT / folder).rglob("*.py"):
            yield ast.parse(path.read_text(encoding="utf-8"))


def strings(tree):
    nodes = ast.walk(tree)
    return {n.value for n in nodes if isinstance(n, ast.Constant) and isinstance(n.value, str)}


def test_the_thirteen_languages_are_there():
    assert set(FILES) >= set("en ru es pt-BR zh-Hans zh-Hant de fr id tr uk fa ar".split())  # noqa: SIM905


@each_language
def test_it_has_every_sentence_with_the_same_placeholders(tag):
    assert FILES[tag].keys() == ENGLISH.keys()
    for key, text in sentences(tag).items():
        assert text == text.strip() != "", key
        assert sorted(PLACEHOLDER.findall(text)) == sorted(PLACEHOLDER.findall(ENGLISH[key])), key
        assert not re.search("[{}]", PLACEHOLDER.sub("", text)), key


@each_language
def test_descriptions_fit_discords_menu_and_labels_a_button(tag):
    for key, text in sentences(tag).items():
        assert units(text) <= {"menu": 100, "button": 28}.get(key.partition(".")[0], 250), key


@pytest.mark.parametrize("tag", ["ru", "uk", "zh-Hans", "zh-Hant", "fa", "ar"])
def test_no_latin_letter_is_left_in_another_script(tag):
    for key, text in sentences(tag).items():
        assert not re.search("[A-Za-z]", PLACEHOLDER.sub("", text)), key


@each_language
def test_what_people_copy_stands_apart_from_the_words(tag):
    around = r"[^\n]" if FILES[tag]["writing.right_to_left"] else r"[^\n :.]"
    for key, text in sentences(tag).items():
        copied = r"\{(command|account)\}"
        assert not re.search(f"{around}{copied}|{copied}{around}", text), key


@pytest.mark.parametrize("tag", sorted(FILES.keys() - {"en"}))
def test_work_is_named_where_it_needs_no_article_gender_or_case(tag):
    for key, text in sentences(tag).items():
        if key != "button.stop":  # A button is no sentence.
            assert not re.search(r"(?<!: )(?<!\uff1a)\{work\}|.\{task\}|\{task\} \w", text), key


def test_traditional_chinese_has_taiwans_words():
    text = "".join(sentences("zh-Hant").values())
    assert not re.search("[们这个发结务时]|消息|視頻|音頻|命令|列表|設置|發送|運行|調用|菜單", text)


def test_the_arabic_plural_of_minutes_suits_a_codes_lifetime():
    assert 3 <= LIFETIME // 60 <= 10


def test_every_key_that_the_source_names_exists():
    sections = {key.partition(".")[0] for key in ENGLISH}
    is_key = re.compile(rf"({'|'.join(sections)})\.(?!lua$|py$|json$)[a-z][a-z_]*").fullmatch
    named = {s for tree in source("arta_core", "adapters", "bots") for s in strings(tree)}
    keys = set(filter(is_key, named))
    assert len(keys) > 80
    # And those that are put together from a prefix and a name.
    keys |= {f"usage.{verb.name or 'elsewhere'}" for verb in VERBS if verb.name != "help"}
    keys |= {f"menu.{verb.argument}" for verb in VERBS if verb.argument}
    keys |= {f"time.{unit}" for unit in ("seconds", "minutes", "hours", "days")}
    keys |= {f"notify.{place}" for place in ("here", "direct")}
    of_turns = {"cut_short", "erred", "answered", "ended"}
    of_jobs = {"done", "done_with_error", "cancelled"}
    keys |= {f"notice.{outcome}" for outcome in Outcome}
    keys |= {f"outcome.{outcome}" for outcome in set(Outcome) - of_turns}
    keys |= {f"turn.{outcome}" for outcome in set(Outcome) - of_jobs}
    results = ("halfway", "linked", "own", "wrong", "blocked", "impossible")
    keys |= {f"link.{result}" for result in results}
    assert keys - ENGLISH.keys() == set()


def test_every_fixed_label_of_the_adapters_is_translated():
    labels = {*_labels._MESSAGE_KINDS.values(), *_labels._UPDATE_KINDS.values()}
    for node in (node for tree in source("adapters") for node in ast.walk(tree)):
        if isinstance(node, ast.FunctionDef) and "label" in node.name:
            for result in (n.value for n in ast.walk(node) if isinstance(n, ast.Return)):
                labels |= possible_strings(result)
    assert {"text message", "form"} < labels
    assert {f"label.{label}" for label in labels} - ENGLISH.keys() == set()


def possible_strings(node):
    match node:
        case ast.Constant(str(text)):
            return {text}
        case ast.IfExp(_, one, other):
            return possible_strings(one) | possible_strings(other)
        case ast.BoolOp(_, values):
            return set().union(*map(possible_strings, values))
    return set()

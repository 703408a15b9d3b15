import re
import subprocess
import sys
import unicodedata
from dataclasses import replace

import pytest

from arta_core import AlreadyRunning, Arta
from arta_core._words.language import language_of, tags
from arta_core._words.notices import notice_text
from tests.support import ANA, ANA_IN_OPS, ANA_ON_DISCORD, adapter_for, code_in, speak, units
from tests.words.scenes import PEOPLE, Chat, every_state, group

MARK, OPEN, CLOSE = "\u200f", "\u2068", "\u2069"
USES = [
    "",
    "help",
    "all",
    "all 2",
    "all 99",
    "stop",
    "stop X",
    "notify",
    "link",
    "link X",
    "unlink",
]
# What is the same in every language: names, accounts, the command, errors and handles.
NOT_WORDS = re.compile(
    r"Ana|Telegram|Discord|(telegram|discord):\d+|/elsewhere[ -~]*|OSError"
    r"|\b(all|off|[A-Z2-9]{4,7})\b"
)


async def replies(tag, clock, word, **limits):
    """Return each kind of reply about work in every state, and a notice about all of it."""
    arta = Arta(people=PEOPLE, operators=[ANA.account], language=tag, clock=clock)
    adapter = adapter_for(arta, Chat(**limits))
    with every_state(arta, clock, word):
        answers = [
            await adapter.answer(args, origin, private=origin.private)
            for origin in (ANA, ANA_IN_OPS)
            for args in USES
        ]
        report = (await arta.elsewhere(ANA))._report()
    limit = limits.get("reply_limit", 2000)
    texts = [reply.text for reply in answers]
    texts.append(notice_text(report.rows, report.reader, report.now, limit))
    return texts, [[button.label for button in reply.buttons] for reply in answers]


@pytest.mark.parametrize(
    ("asked", "tag"),
    [
        ("pt", "pt-BR"),
        ("PT-pt", "pt-BR"),
        ("de-AT", "de"),
        ("zh_CN", "zh-Hans"),
        ("zh-hans-CN", "zh-Hans"),
        ("zh-TW", "zh-Hant"),
        ("zh-HK", "zh-Hant"),
        ("zh-Hant", "zh-Hant"),
        ("zh_mo", "zh-Hant"),
        ("zh-Hant-CN", "zh-Hant"),
        ("zh-Hans-HK", "zh-Hans"),
        ("zh-SG", "zh-Hans"),
        ("zh", "zh-Hans"),
        ("es-419", "es"),
        ("EN_us", "en"),
    ],
)
def test_a_tag_matches_in_any_case_and_falls_back_to_its_language(asked, tag):
    assert language_of(asked).tag == tag


@pytest.mark.parametrize("tag", ["xx", "deu", "../languages/de", "de.toml", "de/", "/de", "de\0"])
async def test_an_unknown_tag_is_english_from_an_asker_and_an_error_from_the_host(arta, tag):
    assert (await arta.answer("", replace(ANA, language=tag))).startswith("I know of no work")
    with pytest.raises(ValueError, match="language: expected one of ar, de, en"):
        Arta(language=tag)


def test_a_language_is_read_when_it_is_first_needed():
    program = """
import asyncio, sys
sys.addaudithook(lambda e, a: e == "open" and str(a[0]).endswith(".toml") and print(str(a[0])[-7:]))
from arta_core import Arta, Origin
arta = Arta()
print("made")
for _ in range(2):
    asyncio.run(arta.answer("", Origin("irc:1", "irc:1", language="de")))
"""
    output = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True).stdout
    assert output.split() == ["made", "de.toml"]


async def test_the_text_follows_its_reader_while_the_prompt_and_the_data_do_not(arta, clock):
    speak(arta, ANA_IN_OPS, task="voice message")
    with arta.job("Export invoices", total=2500, origin=ANA_IN_OPS) as job:
        job.progress(1250.5, step="calling the model")
        clock.now += 120
        view = await arta.elsewhere(replace(ANA, language="de"))
    assert view.as_text().splitlines() == [
        "Läuft",
        "• Export invoices: ▰▰▰▰▰▱▱▱▱▱ 1.250,5/2.500, Modellaufruf, 2 Min. (Telegram Ops)",
        "Letzte Chats",
        "• Telegram Ops: Sprachnachricht, vor 2 Min. beendet",
    ]
    assert 'progress="1,250.5/2,500" step="calling the model" for="2 min"' in view.as_prompt()
    assert view.sessions[0].task == "voice message"


@pytest.mark.parametrize(
    ("title", "shown"),
    [
        ("#ops thread, Acme", "Thread in #ops, Acme"),
        ("group chat", "Gruppenchat"),
        ("direct chat", "Privatchat"),
        ("app", "App"),
        ("Our group chat", "Our group chat"),
    ],
)
async def test_only_the_words_that_an_adapter_put_in_a_title_are_translated(title, shown):
    arta = Arta(people=PEOPLE, language="de")
    speak(arta, replace(ANA_ON_DISCORD, title=title))
    assert f"• Discord {shown}: " in await arta.answer("", ANA)


@pytest.mark.parametrize(
    ("tag", "of_photo", "of_job"),
    [
        ("es", "Chat privado de Telegram: foto, no se pudo completar", "chat privado de Telegram"),
        ("ru", "Личный чат в Telegram: фото — ошибка", "личный чат в Telegram"),
        ("zh-TW", "Telegram 私訊\uff1a照片\uff0c處理失敗", "Telegram 私訊"),
    ],
)
async def test_a_failed_photo_and_a_place_in_brackets_read_naturally(arta, tag, of_photo, of_job):
    with arta.turn(ANA, "photo"):
        arta.fail()
    with arta.job("Export", origin=ANA):
        text = await arta.answer("", replace(ANA, thread="7", language=tag))
    assert f"• {of_photo}" in text
    assert text.splitlines()[1][:-1].endswith(of_job)


async def test_the_hosts_language_wins_over_the_askers():
    reply = await Arta(language="es").answer("stop", replace(ANA, language="de"))
    assert reply == "Ahí no hay nada tuyo que detener."


async def test_already_running_follows_its_reader(arta):
    second = arta.job("Export", key="export", origin=replace(ANA, language="fr"))
    async with arta.job("Export", key="export"):
        with pytest.raises(AlreadyRunning, match="déjà"):
            await second.__aenter__()


@pytest.mark.parametrize("tag", tags())
@pytest.mark.parametrize(("limit", "width"), [(2000, 80), (4096, 30)])
async def test_every_reply_and_button_fits_without_being_cut_short(clock, tag, limit, width):
    texts, buttons = await replies(tag, clock, "😀" * 128, reply_limit=limit, button_width=width)
    for text in texts:
        assert 0 < units(text) <= limit
        last = text.splitlines()[-1]
        assert last.startswith("•") or not last.endswith("…")
    assert any(buttons)
    for labels in buttons:
        assert len(set(labels)) == len(labels)
        assert all(units(label) <= width for label in labels)


@pytest.mark.parametrize("tag", ["ru", "uk", "zh-Hans", "zh-Hant", "fa", "ar"])
async def test_no_english_is_left_in_a_reply_in_another_script(clock, tag):
    texts, buttons = await replies(tag, clock, "λέξη")
    for text in [*texts, *(label for labels in buttons for label in labels)]:
        assert not re.findall("[A-Za-z]+", NOT_WORDS.sub("", text)), text


@pytest.mark.parametrize("tag", ["fa", "ar"])
async def test_latin_text_is_isolated_or_has_a_line_to_itself(clock, tag):
    texts, _ = await replies(tag, clock, "Word", reply_limit=4096)
    for line in "\n".join(texts).splitlines():
        if line.isascii():
            assert re.fullmatch(r"/elsewhere[ \w-]*|telegram:10", line)
            continue
        assert "/elsewhere" not in line
        outside = re.sub(f"{OPEN}[^{OPEN}{CLOSE}]*{CLOSE}", "", line)
        assert not re.search(f"[A-Za-z{OPEN}{CLOSE}]", outside), line
        directions = (unicodedata.bidirectional(char) for char in outside)
        assert next(d for d in directions if d in ("L", "R", "AL")) != "L"


async def test_a_persian_line_has_its_own_digits_and_none_of_a_strangers_marks(clock):
    arta = Arta(language="fa", clock=clock)
    speak(arta, group(1, f"{MARK}O{CLOSE}\u202ep\u2067s"), task="photo")
    clock.now += 720
    assert (await arta.answer("", ANA)).splitlines()[1] == (
        f"• {MARK}{OPEN}Ops{CLOSE} در {OPEN}Telegram{CLOSE}: عکس، ۱۲ دقیقه پیش پایان یافت{MARK}"
    )


async def test_the_end_of_an_id_keeps_its_dots_in_front_in_a_right_to_left_line():
    arta = Arta(language="ar")
    speak(arta, group(1_005_001, "Ops"), group(1_005_002, "Ops"))
    assert f"{OPEN}…5001{CLOSE}" in await arta.answer("", ANA)


@pytest.mark.parametrize("tag", ["fa", "ar"])
async def test_a_copied_link_code_works_even_with_a_clients_marks_around_it(tag):
    arta = Arta(language=tag)
    other = replace(ANA_ON_DISCORD, private=True)
    first = code_in(await arta.answer("link", ANA))
    second = code_in(await arta.answer(f"link {first}", other))
    await arta.answer(f"{MARK}link {OPEN}{second}{CLOSE}", ANA)
    assert [session.channel for session in (await arta.elsewhere(ANA)).sessions] == [other.channel]

"""Replies, buttons and notices follow the language of the asker's Discord."""

import re

from arta_core import Arta
from tests.adapters.discord_support import handlers_end, start
from tests.hosts import DC_ANA, DC_BO
from tests.support import Pause


def is_russian(text):
    return re.search("[а-я]", text) and not re.search("[A-Za-z]", text)


async def test_each_asker_is_answered_in_their_own_language(dc, arta):
    await start(dc, arta)
    assert is_russian((await dc.ask(DC_ANA, locale="ru")).text)
    for locale in ("en-GB", "ja"):
        assert (await dc.ask(DC_BO, locale=locale)).text == "I know of no work for you elsewhere."


async def test_the_hosts_language_wins(dc):
    await start(dc, Arta(language="ru"))
    assert is_russian((await dc.ask(DC_ANA, locale="de")).text)


async def test_a_refusal_and_the_line_before_a_private_answer_are_translated(dc, arta):
    async def check(interaction):
        await interaction.response.defer()
        return True

    dc.guard(check)
    await start(dc, arta, allow=lambda interaction: False)
    public, refusal = await dc.ask(DC_ANA, locale="ru"), await dc.server.reply()
    assert is_russian(public.text)
    assert is_russian(refusal.text)


async def test_a_message_has_the_language_of_the_sessions_last_interaction(dc, arta):
    texts = []

    @dc.client.event
    async def on_message(message):
        texts.append((await arta.elsewhere(arta.origin())).as_text())

    await start(dc, arta)
    dc.server.slash(DC_ANA, "export", locale="ru")
    await handlers_end(dc)
    dc.server.say(DC_ANA, "hi")
    await handlers_end(dc)
    assert re.search("[а-я]", texts[0])


async def test_a_button_and_the_notice_that_it_asks_for_are_translated(dc, arta):
    pause = Pause()

    @dc.client.command()
    async def export(context):
        async with arta.job("Отчёт"):
            await pause()

    await start(dc, arta)
    await dc.hear(DC_ANA, "!export", dc.server.general)
    answer = await dc.ask(DC_ANA, dc.server.billing, locale="ru")
    (button,) = answer.buttons
    dc.server.press(DC_ANA, answer, button.label, locale="ru")
    promise = await dc.server.reply()
    pause.release()
    notice = await dc.server.reply()
    assert all(is_russian(text) for text in (button.label, promise.text, notice.text))


async def test_the_command_is_described_in_each_language_that_discord_has(dc, arta):
    await start(dc, arta)
    await dc.published()
    (command,) = dc.server.commands
    for described in (command, *command["options"]):
        translated = described["description_localizations"]
        assert " ".join(sorted(translated)) == "de es-419 es-ES fr id pt-BR ru tr uk zh-CN zh-TW"
        assert described["description"] not in translated.values()

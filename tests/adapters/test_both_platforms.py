import logging

import discord
import pytest
from telegram.ext import CommandHandler

import arta_discord
import arta_telegram
from arta_core import Arta
from tests.adapters.discord_support import code_in as discord_code_in
from tests.adapters.discord_support import handlers_end
from tests.adapters.test_discord_events import FILE, THREAD
from tests.hosts import DC_ANA, DC_BO, OPS, TG_ANA, TG_BO
from tests.support import MARKER, PEOPLE, code_in


async def start_both(tg, dc, arta):
    arta_telegram.attach(tg.app, arta)
    arta_discord.attach(dc.client, arta)
    await tg.start()
    await dc.start()


@pytest.mark.parametrize("speakers", ["Ana", "Ana and a stranger"])
async def test_each_platform_lists_the_askers_chat_on_the_other(tg, dc, clock, speakers):
    await start_both(tg, dc, Arta(people=PEOPLE, clock=clock))
    await tg.hear(TG_ANA, "hi")
    await dc.hear(DC_ANA, "<@888> hi", dc.server.general)
    if speakers != "Ana":
        await tg.hear(TG_BO, "hi", OPS)
        await dc.hear(DC_BO, "hi", dc.server.general)
    for _ in range(2):  # Asking changes nothing either.
        reply = await tg.ask(TG_ANA)
        assert reply.text == "Recent chats\n• Discord #general, Acme: text message, ended 0 s ago"
        reply = await dc.ask(DC_ANA, dc.server.general)
        assert reply.text == "Recent chats\n• Telegram direct chat: text message, ended 0 s ago"


@pytest.fixture
async def twin(tg, dc, arta):
    """Someone who has spoken on Discord, with the name and number that Ana has on Telegram."""
    await start_both(tg, dc, arta)
    user = dc.server.user(10, "Ana")
    await dc.hear(user, "<@888> hi", dc.server.general)
    return user


async def link(tg, dc, twin):
    first = discord_code_in(await tg.ask(TG_ANA, "/elsewhere link"))
    second = code_in((await dc.ask(twin, action="link", code=first)).text)
    await tg.ask(TG_ANA, f"/elsewhere link {second}")


async def test_the_same_number_on_two_platforms_is_two_strangers(tg, twin):
    assert (await tg.ask(TG_ANA)).text == (
        "I know of no work for you elsewhere. "
        "To add another account of yours, send /elsewhere link."
    )


async def test_codes_link_accounts_on_two_platforms(tg, dc, twin):
    await link(tg, dc, twin)
    assert "Discord #general" in (await tg.ask(TG_ANA)).text


async def test_unlinking_on_one_platform_holds_on_the_other(tg, dc, twin):
    await link(tg, dc, twin)
    await dc.ask(twin, action="unlink")
    assert "Discord" not in (await tg.ask(TG_ANA)).text


async def test_no_content_is_in_any_snapshot_reply_or_log_record(tg, dc, caplog):
    caplog.set_level(logging.DEBUG)
    arta = Arta(people=PEOPLE, operators=["telegram:10"])
    kept = []

    async def crash(*args):
        with arta.job("Export"):
            raise ValueError(MARKER)

    async def snapshot():
        view = await arta.everything()
        replies = [
            await tg.ask(TG_ANA, f"/elsewhere {args}")
            for args in ("", "all", MARKER, f"link {MARKER}")
        ]
        kept.extend(
            [
                view.as_dict(),
                view.as_prompt(),
                arta.graph(),
                [(reply.text, reply.params) for reply in replies],
                await dc.ask(DC_ANA, code=MARKER),
            ]
        )

    tg.app.add_handler(CommandHandler("crash", crash))

    @dc.client.command(name="crash")
    async def discord_crash(context):
        sent = await context.send(MARKER, embed=discord.Embed(title=MARKER))
        await sent.edit(content=MARKER)
        await crash()

    await start_both(tg, dc, arta)
    document = {"file_id": "f", "file_unique_id": "u", "file_name": MARKER}
    for text, fields in [
        (MARKER, {}),
        (f"/{MARKER}", {}),
        (f"/crash {MARKER}", {}),
        (None, {"caption": MARKER, "document": document}),
    ]:
        await tg.hear(TG_ANA, text, OPS, **fields)
        await snapshot()
    dc.server.dispatch("THREAD_CREATE", THREAD)
    for text in (MARKER, f"!{MARKER}", f"!crash {MARKER}"):
        dc.server.say(DC_ANA, text, THREAD, attachments=[FILE | {"filename": MARKER}])
        await handlers_end(dc)
        dc.server.replies.clear()  # The host's own.
        await snapshot()
    dc.server.slash(DC_ANA, MARKER, THREAD, option=MARKER)
    await dc.drain()
    await snapshot()
    kept.extend(vars(record) for record in caplog.records if record.name.startswith("arta"))
    assert repr(kept).count("failed (ValueError)") > 2
    assert MARKER not in repr(kept)


@pytest.mark.parametrize("adapter", [arta_telegram, arta_discord])
def test_a_foreign_object_has_no_origin_and_is_not_addressed(adapter):
    assert (adapter.origin_of(object()), adapter.is_addressed(object())) == (None, False)


@pytest.mark.parametrize("adapter", [arta_telegram, arta_discord])
def test_a_foreign_object_cannot_be_attached_to(adapter, arta):
    with pytest.raises(TypeError, match="expected a"):
        adapter.attach(object(), arta)

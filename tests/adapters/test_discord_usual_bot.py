"""A bot in the usual style of public LLM bots, with only `attach` added, as its users read it."""

import asyncio
import logging

import pytest

import arta_discord
import arta_llm
from arta_core import Arta
from tests.adapters.discord_support import Confirm, handlers_end
from tests.discord_host import (
    discord,
    edit_response,
)
from tests.hosts import DC_ANA, DC_BO
from tests.llm.server import WIRES, ModelServer, refusal, streamed
from tests.support import MARKER, eventually, statuses


def usual_bot(client, ask_model):
    """One catch-all handler, a confirmation, a typing loop, a streamed reply, and no crash."""

    @client.event
    async def on_message(message):
        if message.author.bot or (message.guild and client.user not in message.mentions):
            return
        try:
            if "deploy" in message.content:
                view = Confirm()
                await message.reply(f"Really? {MARKER}", view=view)
                await view.wait()
            async with message.channel.typing():
                reply, text = None, ""
                async for piece in ask_model(message.content):
                    text += piece
                    reply = await (reply.edit(content=text) if reply else message.reply(text))
        except Exception as error:
            await message.reply(f"Sorry: {error}")


class Scene:
    def __init__(self, dc, arta, clock):
        self.dc, self.server, self.arta, self.clock = dc, dc.server, arta, clock
        self.pieces = asyncio.Queue()

    async def model(self, prompt):
        """A model that ARTA cannot see. Its reply comes from `pieces`, and ends with None."""
        while (piece := await self.pieces.get()) is not None:
            if isinstance(piece, Exception):
                raise piece
            yield piece
            self.pieces.task_done()

    async def prompt(self, text="hi"):
        self.server.calls.clear()
        await self.dc.hear(DC_ANA, f"<@888> {text} {MARKER}", self.server.general)
        await self.server.until(lambda: self.server.called("typing") or self.server.replies)

    async def model_says(self, piece):
        """Return once the bot has passed *piece* on, and awaits the next."""
        self.pieces.put_nowait(piece)
        await (handlers_end(self.dc) if isinstance(piece, Exception) else self.pieces.join())
        self.server.replies.clear()

    async def answer(self, user=DC_ANA, after=0):
        self.clock.now += after
        return (await self.dc.ask(user)).text


@pytest.fixture
async def scene(new_discord_host, clock):
    dc, arta = new_discord_host(discord.Client), Arta(clock=clock, operators=["discord:902"])
    made = Scene(dc, arta, clock)
    usual_bot(dc.client, lambda prompt: made.model(prompt))
    arta_discord.attach(dc.client, arta)
    await dc.start()
    yield made
    made.pieces.put_nowait(None)
    await handlers_end(dc)


@pytest.fixture
async def provider(scene):
    """The server behind the real openai SDK, which the bot now uses, with `arta_llm` attached."""
    openai = pytest.importorskip("openai")

    async def model(prompt):
        messages = [{"role": "user", "content": prompt}]
        create = client.chat.completions.create
        async for chunk in await create(model="any", messages=messages, stream=True):
            if text := chunk.choices[0].delta.content:
                yield text

    with ModelServer() as server:
        async with openai.AsyncOpenAI(base_url=server.url, api_key="key") as client:
            scene.model, attachment = model, arta_llm.attach(scene.arta)
            yield server
            attachment.detach()


async def test_a_call_to_the_model_is_named_while_it_streams(scene, provider):
    wire, gate = WIRES["openai"], provider.gate()
    provider.will_send(streamed(*wire.opening, wire.piece, gate, wire.piece, *wire.closing))
    await scene.prompt()
    await scene.server.reply()
    assert (
        await scene.answer(after=12) == "Running\n• <#5001>: text message, calling the model, 12 s"
    )
    gate.open()
    await handlers_end(scene.dc)
    assert await scene.answer(after=60) == "Recent chats\n• <#5001>: answered 1 min ago"


async def test_the_models_403_shows_though_the_bot_caught_it_and_outlasts_chatter(scene, provider):
    provider.will_send(refusal(403))
    await scene.prompt()
    assert (await scene.server.reply()).text.startswith("Sorry")
    await handlers_end(scene.dc)
    scene.clock.now += 300
    await scene.dc.hear(DC_ANA, "lol", scene.server.general)
    assert await scene.answer() == (
        "Finished\n"
        "• <#5001>: text message, calling the model failed (PermissionDeniedError), 5 min ago"
    )


async def test_chatter_is_no_work(scene):
    await scene.dc.hear(DC_ANA, "lol", scene.server.general)
    assert await scene.answer() == "Recent chats\n• <#5001>: message, not addressed to me, 0 s ago"


async def test_a_streamed_reply_runs_for_as_long_as_it_grows_and_is_then_answered(scene):
    await scene.prompt()
    assert await scene.answer(after=12) == "Running\n• <#5001>: text message, 12 s"
    for _ in range(5):
        scene.clock.now += 120
        await scene.model_says("word ")
    assert await scene.answer() == "Running\n• <#5001>: text message, 10 min"
    scene.pieces.put_nowait(None)
    await handlers_end(scene.dc)
    assert await scene.answer(after=1200) == "Recent chats\n• <#5001>: answered 20 min ago"


async def test_a_model_that_hangs_behind_the_typing_loop_has_stalled(scene):
    await scene.prompt()
    scene.clock.now += 1800
    await scene.dc.hear(DC_ANA, "hello?", scene.server.general)
    assert await scene.answer() == (
        "Running\n• <#5001>: text message, stalled, no sign of life for 30 min"
    )


async def test_the_confirmation_is_a_wait_until_it_is_pressed(scene):
    await scene.prompt("deploy")
    question = await scene.server.reply()
    await eventually(lambda: statuses(scene.arta) == ["waiting"])
    assert await scene.answer(after=900) == "Waiting\n• <#5001>: text message, 15 min"
    scene.server.press(DC_ANA, question, "Yes")
    await scene.server.until(lambda: scene.server.called("typing"))
    assert await scene.answer(after=5) == "Running\n• <#5001>: text message, 15 min"


async def test_an_error_that_arta_cannot_see_leaves_only_the_apology(scene):
    await scene.prompt()
    await scene.model_says(PermissionError("403"))
    assert await scene.answer(after=60) == "Recent chats\n• <#5001>: answered 1 min ago"


async def test_another_person_sees_none_of_it(scene):
    await scene.prompt()
    assert await scene.answer(DC_BO) == "I know of no work for you elsewhere."


async def test_nothing_that_the_bot_sends_is_kept_shown_or_logged(scene, caplog):
    caplog.set_level(logging.DEBUG)
    dc, arta, kept = scene.dc, scene.arta, []

    async def look():
        view = await arta.everything()
        everything = await dc.ask(dc.server.user(902, "Olga"), action="all")
        kept.extend([view.as_dict(), view.as_prompt(), everything.text, await scene.answer()])

    @dc.client.event
    async def on_interaction(interaction):
        if interaction.type is discord.InteractionType.application_command:
            await interaction.response.send_message(MARKER)
            await interaction.followup.send(MARKER)
            await edit_response(interaction, content=MARKER)
            raise ValueError(MARKER)

    dc.server.slash(DC_ANA, "export", dc.server.billing)
    await handlers_end(dc)
    dc.server.replies.clear(), dc.server.edits.clear()
    await scene.prompt("deploy")
    question = await dc.server.reply()
    await look()
    dc.server.press(DC_ANA, question, "Yes")
    for piece in (MARKER, MARKER, ValueError(MARKER)):
        await scene.model_says(piece)
        await look()
    kept.extend(vars(record) for record in caplog.records if record.name.startswith("arta"))
    assert repr(kept).count("ValueError") > 2
    assert MARKER not in repr(kept)
    assert "interaction-" not in repr(kept)  # The start of the stand-in's tokens.

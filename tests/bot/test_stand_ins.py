"""The stand-ins, as the real libraries meet them."""

import asyncio

import discord
import pytest
from telegram import InlineKeyboardButton, InlineKeyboardMarkup
from telegram.error import BadRequest, Forbidden, NetworkError

from tests.hosts import DC_ANA, OPS, TG_ANA
from tests.stand_ins import HANG_UP


@pytest.fixture
async def bot(tg):
    await tg.start(poll=False)
    return tg.app.bot


def keyboard(data):
    return InlineKeyboardMarkup([[InlineKeyboardButton("Go", callback_data=data)]])


async def test_a_telegram_button_spins_until_its_press_is_answered(telegram, bot):
    await bot.send_message(10, "Sure?", reply_markup=keyboard("yes"))
    press = telegram.press(TG_ANA, await telegram.reply(), "Go")
    (update,) = await bot.get_updates()
    assert (update.callback_query.data, telegram.presses) == ("yes", {press})
    await update.callback_query.answer()
    assert not telegram.presses


async def test_telegram_counts_a_buttons_data_in_bytes(bot):
    await bot.send_message(10, "Sure?", reply_markup=keyboard("é" * 32))
    with pytest.raises(BadRequest, match="data_invalid"):
        await bot.send_message(10, "Sure?", reply_markup=keyboard("é" * 33))


async def test_telegram_refuses_an_edit_that_changes_nothing(telegram, bot):
    message = await bot.send_message(10, "one")
    await message.edit_text("two")
    assert (await telegram.edit()).text == "two"
    with pytest.raises(BadRequest, match="not modified"):
        await message.edit_text("two")


async def test_telegram_withholds_the_kinds_of_update_that_were_not_asked_for(telegram, bot):
    await bot.get_updates(allowed_updates=["edited_message"])
    telegram.say(TG_ANA, "hi")
    assert await bot.get_updates() == ()
    assert (await bot.get_webhook_info()).allowed_updates == ("edited_message",)


async def test_a_reply_to_an_ephemeral_command_must_be_ephemeral(telegram, bot):
    asked = telegram.whisper(TG_ANA, "/help", OPS)
    extra = {"reply_parameters": {"ephemeral_message_id": asked["ephemeral_message_id"]}}
    with pytest.raises(BadRequest):
        await bot.send_message(OPS["id"], "hi", api_kwargs=extra)
    extra["ephemeral_message_parameters"] = {"receiver_user_id": 10}
    await bot.send_message(OPS["id"], "hi", api_kwargs=extra)
    assert (await telegram.reply()).ephemeral


async def test_a_telegram_chat_can_block_the_bot(telegram, bot):
    telegram.blocked.add(10)
    with pytest.raises(Forbidden):
        await bot.send_message(10, "hi")


async def test_a_hang_up_loses_the_answer_and_keeps_the_message(telegram, bot):
    telegram.fail("sendMessage", HANG_UP)
    with pytest.raises(NetworkError):
        await bot.send_message(10, "hi")
    assert (await telegram.reply()).text == "hi"


async def test_a_discord_button_opens_a_modal_whose_answer_arrives(dc, gateway):
    class Form(discord.ui.Modal, title="Why?"):
        reason = discord.ui.TextInput(label="Reason")

        async def on_submit(self, interaction):
            await interaction.response.send_message(self.reason.value)
            await interaction.edit_original_response(content=interaction.locale.value)

    class Ask(discord.ui.View):
        @discord.ui.button(label="Go")
        async def go(self, interaction, button):
            await interaction.response.send_modal(Form())
            opened.set()

    opened = asyncio.Event()
    await dc.start()
    await dc.client.get_channel(5001).send("Sure?", view=Ask())
    await dc.drain()
    gateway.press(DC_ANA, await gateway.reply(), "Go")
    await asyncio.wait_for(opened.wait(), 10)
    gateway.submit(DC_ANA, await gateway.modal(), "because", locale="de")
    assert ((await gateway.reply()).text, (await gateway.edit()).text) == ("because", "de")


@pytest.mark.parametrize("button", [{"label": "x" * 81}, {"label": "x", "custom_id": "x" * 101}])
async def test_discord_refuses_an_oversize_button(dc, button):
    await dc.start()
    view = discord.ui.View().add_item(discord.ui.Button(**button))
    with pytest.raises(discord.HTTPException, match="50035"):
        await dc.client.get_channel(5001).send("Sure?", view=view)


async def test_only_sending_reveals_a_closed_direct_chat(dc, gateway):
    await dc.start()
    gateway.close_direct_chat(DC_ANA)
    chat = await dc.client.create_dm(discord.Object(900))
    with pytest.raises(discord.Forbidden, match="50007"):
        await chat.send("hi")


async def test_a_second_server_has_its_own_general_and_role_for_the_bot(dc, gateway):
    other = gateway.add_server("Globex")
    await dc.start()
    channel = dc.client.get_channel(int(other["id"]))
    assert (channel.name, channel.guild.name) == ("general", "Globex")
    assert channel.guild.self_role in channel.guild.me.roles

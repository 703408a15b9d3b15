"""Whom a Discord bot serves, what they see of others, and what `forget` leaves of them."""

import gc

import pytest

from arta_core import Arta, Origin
from tests.adapters.discord_support import KINDS, Handler, handlers_end, start
from tests.hosts import DC_ANA, DC_BO
from tests.support import ANA_IN_DISCORD_DM, ANA_ON_DISCORD, Pause

REFUSAL = "You cannot use this command here."


def only_ana(interaction):
    return interaction.user.id == 900


async def people_in_anas_prompt(arta):
    return {session.human for session in (await arta.elsewhere(ANA_IN_DISCORD_DM)).sessions}


@pytest.mark.parametrize("kind", KINDS)
async def test_a_strangers_handlers_run_without_a_turn_and_are_shown_nothing(dc, kind):
    arta, shown = Arta(allow=["discord:900"], visibility="all"), []

    async def body(event):
        shown.append((arta.origin(), (await arta.elsewhere()).as_prompt()))

    handler = Handler(dc, kind, body)
    await start(dc, arta)
    with arta.job("Export", origin=ANA_ON_DISCORD):
        await handler.set_off(DC_BO)
        await handlers_end(dc)
    ((origin, prompt),) = shown
    assert (origin, "Export" in prompt, arta.query()) == (None, False, [])


@pytest.mark.parametrize("allow", [["discord:900"], lambda origin: origin.human == "Ana"])
async def test_a_stranger_gets_neither_the_command_nor_its_buttons(dc, allow):
    arta = Arta(allow=allow)
    await start(dc, arta)
    arta.job("Export", origin=ANA_ON_DISCORD, stoppable=True).set_queued()
    anas = await dc.ask(DC_ANA, dc.server.general)
    dc.server.press(DC_BO, anas, "Stop")
    assert [(await dc.server.reply()).text, (await dc.ask(DC_BO)).text] == [REFUSAL, REFUSAL]
    assert [session.human for session in arta.query()] == ["Ana"]


@pytest.mark.parametrize("allow", [None, lambda interaction: True])
async def test_visibility_all_widens_the_command_only_where_people_are_named(dc, allow):
    arta = Arta(visibility="all")
    await start(dc, arta, allow=allow)
    with arta.job("Export", origin=ANA_ON_DISCORD):
        assert ("Export" in (await dc.ask(DC_BO)).text) == (allow is not None)


async def test_a_stranger_whom_the_host_ignores_is_not_in_the_owners_prompt(dc):
    arta = Arta(visibility="all")

    @dc.client.event
    async def on_message(message):
        if message.author.id == 900:
            await message.channel.send("Yes.")

    @dc.guard
    async def check(interaction):
        return only_ana(interaction)

    dc.slash(on_message, "export")
    await start(dc, arta, allow=only_ana)
    for person in (DC_ANA, DC_BO):
        dc.server.say(person, "<@888> hi", dc.server.general)
    dc.server.slash(DC_BO, "export", dc.server.general)
    await handlers_end(dc)
    assert await people_in_anas_prompt(arta) == {"Ana"}


@pytest.mark.parametrize("kind", KINDS)
async def test_others_work_shows_while_its_handler_is_busy(dc, kind):
    arta, pause = Arta(visibility="all"), Pause()
    handler = Handler(dc, kind, pause)
    await start(dc, arta, allow=only_ana)
    await handler.set_off(DC_BO)
    await pause.reached()
    assert await people_in_anas_prompt(arta) == {"Bo"}
    pause.release()


async def test_a_message_that_is_no_command_of_a_bot_of_commands_shows_to_nobody_else(dc):
    arta = Arta(visibility="all")
    await start(dc, arta)
    await dc.hear(DC_BO, "<@888> hi", dc.server.general)
    assert (len(arta.query()), await people_in_anas_prompt(arta)) == (1, set())


async def test_forget_leaves_nothing_of_the_person_in_the_adapter(dc, arta):
    person = {**DC_ANA, "id": "77123"}

    @dc.slash
    async def unanswered(interaction):
        pass

    def is_kept():
        gc.collect()
        own = (o for o in gc.get_objects() if type(o) is Origin or type(o).__name__ == "_Asked")
        return any(each.account == "discord:77123" for each in own)

    await start(dc, arta)
    dc.server.say(person, "hi", dc.server.general)
    dc.server.slash(person, "unanswered", dc.server.general)
    await handlers_end(dc)
    assert is_kept()
    await dc.ask(person, action="forget")
    await handlers_end(dc)
    assert not is_kept()

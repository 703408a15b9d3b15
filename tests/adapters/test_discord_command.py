import pytest

import arta_discord
from arta_core import Origin
from tests.adapters.discord_support import code_in, handlers_end
from tests.discord_host import LIBRARY, discord, only
from tests.hosts import DC_ANA, DC_BO
from tests.support import ANA_ON_DISCORD, HOSTILE, Pause, speak, units

REFUSAL = "You cannot use this command here."


@pytest.fixture
async def attached(dc, arta):
    arta_discord.attach(dc.client, arta)
    await dc.start()
    return dc


@pytest.fixture
async def crowded_answer(attached, arta):
    """The reply to someone who is in too many chats to list, all with a hostile name."""
    speak(arta, *(Origin(f"discord:chat{n}", "discord:900", title=HOSTILE) for n in range(150)))
    return await attached.ask(DC_ANA, attached.server.general)


async def test_the_answer_is_ephemeral_and_shows_no_embeds(crowded_answer):
    assert (crowded_answer.ephemeral, crowded_answer.params["flags"]) == (True, 68)


async def test_the_answer_pings_nobody(crowded_answer):
    assert crowded_answer.params["allowed_mentions"] == {"parse": []}


async def test_a_long_answer_fills_one_message(crowded_answer):
    assert 1700 < units(crowded_answer.text) <= 2000


async def test_hostile_names_stay_plain(crowded_answer):
    assert not {"@", "*", "[", "\u202e"} & set(crowded_answer.text)


async def test_the_library_neither_complains_of_the_command_nor_syncs_for_it(attached, caplog):
    await attached.published()
    attached.server.calls.clear()
    await attached.ask(DC_ANA, attached.server.general)
    await handlers_end(attached)
    assert [call.name for call in attached.server.calls] == ["callback"]
    assert "CommandNotFound" not in caplog.text


async def test_the_action_option_is_the_verb(attached):
    assert "\n/elsewhere action:link code:" in (await attached.ask(DC_ANA, action="link")).text


async def test_the_code_option_alone_means_link(attached):
    code = code_in(await attached.ask(DC_ANA, action="link"))
    assert "came from Ana" in (await attached.ask(DC_BO, code=code)).text


async def test_the_page_option_asks_for_that_page(attached):
    assert "Your account is discord:901" in (await attached.ask(DC_BO, page=2)).text


@pytest.fixture
def ask_slowly(dc, arta, mocker):
    """Ask a bot whose `allow`, which admits only Ana, decides after the reply was deferred."""
    mocker.patch("arta_discord._command.DEFER_AFTER", 0)
    pause = Pause()

    async def allow(interaction):
        await pause()
        return interaction.user.id == 900

    async def ask(user):
        arta_discord.attach(dc.client, arta, allow=allow)
        await dc.start()
        dc.server.slash(user, "elsewhere", dc.server.general)
        await dc.server.until(lambda: dc.server.called("callback"))
        pause.release()
        return await dc.server.reply()

    return ask


async def test_a_slow_allow_defers_in_private(ask_slowly):
    reply = await ask_slowly(DC_ANA)
    assert (reply.ephemeral, reply.params["allowed_mentions"]) == (True, {"parse": []})
    assert "know of no work" in reply.text


async def test_a_deferred_answer_has_its_buttons_and_shows_no_embeds(ask_slowly, arta):
    async with arta.job("Export", origin=ANA_ON_DISCORD, stoppable=True):
        reply = await ask_slowly(DC_ANA)
    assert (reply.params["flags"], reply.buttons[0].label) == (4, "Stop Export")


async def test_only_someone_whom_a_slow_allow_admits_gets_a_session(ask_slowly, dc, arta):
    await ask_slowly(DC_ANA)
    assert (await dc.ask(DC_BO)).text == REFUSAL
    assert [session.human for session in arta.query()] == ["Ana"]


async def test_the_hosts_check_of_all_slash_commands_applies(dc, arta):
    async def check(interaction):
        if interaction.channel_id == 5001:
            await interaction.response.send_message("The host says no.")
        return False

    dc.guard(check)
    arta_discord.attach(dc.client, arta)
    await dc.start()
    assert (await dc.ask(DC_ANA, dc.server.general)).text == "The host says no."
    assert (await dc.ask(DC_ANA)).text == REFUSAL


async def test_a_check_that_defers_in_public_does_not_make_the_answer_public(dc, arta):
    async def check(interaction):
        await interaction.response.defer()
        return True

    dc.guard(check)
    arta_discord.attach(dc.client, arta)
    await dc.start()
    public, private = await dc.ask(DC_ANA, dc.server.general), await dc.server.reply()
    assert ("I have answered you" in public.text, private.ephemeral) == (True, True)


@pytest.mark.parametrize(
    ("fields", "data"),
    [({"type": 4}, {}), ({}, {"type": 2, "target_id": "1"}), ({}, {"guild_id": "4000"})],
)
async def test_other_interactions_of_that_name_go_to_the_host(new_discord_host, arta, fields, data):
    dc, heard = new_discord_host(discord.Client), []

    @dc.client.event
    async def on_interaction(interaction):
        heard.append(interaction)

    arta_discord.attach(dc.client, arta)
    await dc.start()
    dc.server.interact(
        DC_ANA, {"id": "1", "name": "elsewhere", "type": 1} | data, dc.server.general, **fields
    )
    await dc.drain()
    assert (len(heard), dc.server.called("callback"), len(arta.query())) == (
        1,
        [],
        0 if fields else 1,
    )


@only("discord.py")
async def test_a_check_that_trips_over_the_command_refuses_it_with_a_warning(dc, arta, caplog):
    async def check(interaction):
        return interaction.command.name != "disabled"

    dc.guard(check)
    arta_discord.attach(dc.client, arta)
    await dc.start()
    assert (await dc.ask(DC_ANA)).text == REFUSAL
    assert "interaction.command is None" in caplog.text


@only("py-cord", "nextcord", "disnake")
async def test_a_check_can_read_the_commands_name(dc, arta):
    async def check(interaction):
        named = "command" if LIBRARY == "py-cord" else "application_command"
        return getattr(interaction, named).qualified_name == "elsewhere"

    if LIBRARY == "py-cord":  # Before 2.7 only the context has it.
        dc.client.add_check(lambda context: context.command.qualified_name == "elsewhere")
    else:
        dc.guard(check)
    arta_discord.attach(dc.client, arta)
    await dc.start()
    assert "know of no work" in (await dc.ask(DC_ANA)).text

import discord
import pytest

import arta_discord
from arta_bot._stand_ins import DROP
from arta_core import Origin
from tests.hosts import DC_ANA, DC_BO
from tests.support import HOSTILE, Pause, code_in, speak, units

REFUSAL = "You cannot use this command here."


def names(dc):
    return sorted(command["name"] for command in dc.server.commands)


async def test_the_answer_is_private_inert_and_within_the_limit(dc, arta, caplog):
    arta_discord.attach(dc.client, arta)
    await dc.start()
    speak(arta, *(Origin(f"discord:{n}", "discord:900", title=HOSTILE) for n in range(150)))
    reply = await dc.ask(DC_ANA, dc.server.general)
    assert (reply.ephemeral, reply.params["allowed_mentions"], reply.params["flags"]) == (
        True,
        {"parse": []},
        68,
    )
    assert 1700 < units(reply.text) <= 2000
    assert not {"@", "*", "[", "\u202e"} & set(reply.text)
    assert "CommandNotFound" not in caplog.text


async def test_the_options_become_the_commands_words(dc, arta):
    arta_discord.attach(dc.client, arta)
    await dc.start()
    instructions = (await dc.ask(DC_ANA, action="link")).text
    assert '"code" option' in instructions
    code = code_in(instructions)
    assert "came from Ana" in (await dc.ask(DC_BO, code=code)).text
    assert "Your account is discord:901" in (await dc.ask(DC_BO, page=2)).text


async def test_a_slow_allow_defers_in_private(dc, arta, mocker):
    mocker.patch("arta_discord._command.DEFER_AFTER", 0)
    pause = Pause()

    async def allow(interaction):
        await pause()
        return interaction.user.id == 900

    arta_discord.attach(dc.client, arta, allow=allow)
    await dc.start()
    dc.server.slash(DC_ANA, "elsewhere", dc.server.general)
    await dc.server.until(lambda: dc.server.called("callback"))
    pause.release()
    reply = await dc.server.reply()
    assert (reply.ephemeral, reply.params["allowed_mentions"]) == (True, {"parse": []})
    assert "not doing anything" in reply.text
    assert (await dc.ask(DC_BO)).text == REFUSAL
    assert [session.human for session in arta.query()] == ["Ana"]


async def test_the_trees_check_applies(dc, arta):
    async def check(interaction):
        if interaction.channel_id == 5001:
            await interaction.response.send_message("The host says no.")
        return False

    dc.client.tree.interaction_check = check
    arta_discord.attach(dc.client, arta)
    await dc.start()
    assert (await dc.ask(DC_ANA, dc.server.general)).text == "The host says no."
    assert (await dc.ask(DC_ANA)).text == REFUSAL


async def test_a_check_that_defers_in_public_does_not_make_the_answer_public(dc, arta):
    async def check(interaction):
        await interaction.response.defer()
        return True

    dc.client.tree.interaction_check = check
    arta_discord.attach(dc.client, arta)
    await dc.start()
    public, private = await dc.ask(DC_ANA, dc.server.general), await dc.server.reply()
    assert (public.text, private.ephemeral) == ("Answered in private.", True)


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


async def test_it_publishes_once_and_survives_the_hosts_sync(new_discord_host, arta):
    for _ in range(2):
        dc = new_discord_host()

        @dc.client.tree.command(description="The host's")
        async def ping(interaction):
            pass

        dc.server.calls.clear()
        first = not dc.server.commands
        arta_discord.attach(dc.client, arta)
        await dc.start()
        await dc.published()
        assert len(dc.server.called("create_command")) == first
        assert [command.name for command in await dc.client.tree.sync()] == ["ping"]
        assert names(dc) == ["elsewhere", "ping"]
        await dc.stop()


async def test_a_full_sync_is_left_alone(dc, arta, caplog):
    async def callback(interaction):
        pass

    for number in range(100):
        dc.client.tree.command(name=f"c{number}", description="The host's")(callback)
    arta_discord.attach(dc.client, arta)
    await dc.start()
    assert len(await dc.client.tree.sync()) == len(dc.server.commands) == 100
    assert "could not publish /elsewhere" in caplog.text


async def test_the_hosts_command_of_that_name_wins(dc, arta):
    arta_discord.attach(dc.client, arta)

    @dc.client.tree.command(description="The host's")
    async def elsewhere(interaction):
        await interaction.response.send_message("the host's")

    await dc.start()
    await dc.published()
    assert (names(dc), (await dc.ask(DC_ANA)).text) == ([], "the host's")
    assert [command.description for command in await dc.client.tree.sync()] == ["The host's"]


async def test_a_registered_command_that_is_not_artas_is_neither_replaced_nor_answered(
    new_discord_host, arta
):
    dc = new_discord_host(discord.Client)
    dc.server.commands = [{"id": "1", "name": "elsewhere", "type": 1, "description": "Another's"}]

    @dc.client.event
    async def on_interaction(interaction):
        await interaction.response.send_message("the host's")

    arta_discord.attach(dc.client, arta)
    await dc.start()
    await dc.published()
    assert ((await dc.ask(DC_ANA)).text, dc.server.called("create_command")) == ("the host's", [])


async def test_without_publishing_it_still_answers(dc, arta):
    arta_discord.attach(dc.client, arta, command="busy", publish=False)
    await dc.start()
    await dc.client.tree.sync()
    assert "/busy forget" in (await dc.ask(DC_ANA, name="busy", action="help")).text
    assert (names(dc), dc.server.called("get_commands")) == ([], [])


async def test_a_failed_publish_is_a_warning(dc, arta, caplog):
    dc.server.fail("create_command", 403)
    arta_discord.attach(dc.client, arta)
    await dc.start()
    await dc.published()
    assert "could not publish /elsewhere (Forbidden, HTTP 403)" in caplog.text
    assert (await dc.ask(DC_ANA)).ephemeral


async def test_passing_faults_lose_neither_the_command_nor_its_answer(dc, arta, mocker):
    mocker.patch("arta_discord._publish.RETRY_PAUSES", (0,))
    dc.server.fail("get_commands", 503)
    dc.server.fail("callback", DROP, 429)
    arta_discord.attach(dc.client, arta)
    await dc.start()
    await dc.published()
    assert (names(dc), (await dc.ask(DC_ANA)).ephemeral) == (["elsewhere"], True)


async def test_the_hosts_sync_works_even_if_discord_refuses_artas_command(dc, arta, caplog):
    @dc.client.tree.command(description="The host's")
    async def ping(interaction):
        pass

    arta_discord.attach(dc.client, arta)
    await dc.start()
    await dc.published()
    dc.server.fail("replace_commands", 400)
    assert [command.name for command in await dc.client.tree.sync()] == names(dc) == ["ping"]
    assert "could not publish" in caplog.text


async def test_a_check_that_trips_over_the_command_refuses_it_with_a_warning(dc, arta, caplog):
    async def check(interaction):
        return interaction.command.name != "disabled"

    dc.client.tree.interaction_check = check
    arta_discord.attach(dc.client, arta)
    await dc.start()
    assert (await dc.ask(DC_ANA)).text == REFUSAL
    assert "interaction.command is None" in caplog.text

"""The command is registered once, survives the host's syncs, and never shows in them."""

import pytest

from tests.adapters.discord_support import handlers_end, start
from tests.discord_host import LIBRARY, discord, only
from tests.hosts import DC_ANA
from tests.stand_ins import DROP

WRITES = ("create_command", "replace_commands", "edit_command", "delete_command")


def names(dc):
    return sorted(command["name"] for command in dc.server.commands)


def hosts_writes(server):
    calls = (call for call in server.calls if call.name in WRITES)
    return [c.name for c in calls if c.name != "create_command" or c.params["name"] != "elsewhere"]


async def answer(interaction):
    await interaction.response.send_message("the host's")


@pytest.fixture
def run(new_discord_host, arta):
    """Start a bot with slash commands of these names, in place of the one before."""
    running = []

    async def run(*commands, attached=True):
        while running:
            await running.pop().stop()
        running.append(dc := new_discord_host())
        for name in commands:
            dc.slash(answer, name)
        dc.server.calls.clear()
        await (start(dc, arta) if attached else dc.start())
        if LIBRARY == "discord.py":
            await dc.sync()
        await handlers_end(dc)
        return dc

    return run


@pytest.mark.parametrize("commands", [(), ("ping",)])
async def test_it_is_published_on_the_first_start_and_not_again(run, commands):
    for creates in (1, 0, 0):
        dc = await run(*commands)
        created = [command["name"] for command in dc.server.called("create_command")]
        assert (names(dc), created.count("elsewhere")) == (["elsewhere", *commands], creates)


async def test_the_hosts_commands_are_written_as_often_as_without_arta(run, gateway):
    starts, writes = [("a",), ("a",), ("a", "b"), ("b",), (), ()], {False: [], True: []}
    for attached, seen in writes.items():
        for commands in starts:
            dc = await run(*commands, attached=attached)
            seen.append(hosts_writes(gateway))
            assert names(dc) == [*commands, *["elsewhere"] * attached]
    assert writes[True] == writes[False]


async def test_it_survives_a_later_sync_and_the_hosts_command_works(run):
    dc = await run("ping")
    await dc.sync()
    assert names(dc) == ["elsewhere", "ping"]
    assert (await dc.ask(DC_ANA, name="ping")).text == "the host's"


async def test_it_survives_a_new_login(run):
    dc = await run("ping")
    await dc.server.gateway.invalidate()
    await dc.client.wait_for("connect", timeout=20)
    await handlers_end(dc)
    assert names(dc) == ["elsewhere", "ping"]


async def test_it_survives_the_sync_that_an_unknown_command_sets_off(run):
    dc = await run("ping")
    dc.server.slash(DC_ANA, "unknown")
    await handlers_end(dc)
    assert names(dc) == ["elsewhere", "ping"]


@only("py-cord")
@pytest.mark.parametrize("force", [False, True])
@pytest.mark.parametrize("method", ["bulk", "individual", "auto"])
async def test_it_survives_each_of_py_cords_methods(run, method, force):
    dc = await run("ping")
    dc.slash(answer, "added")
    await dc.client.sync_commands(method=method, force=force)
    assert names(dc) == ["added", "elsewhere", "ping"]


@only("discord.py")
async def test_the_tree_sees_only_the_hosts_commands(run):
    tree = (await run("ping")).client.tree
    assert [each.name for each in (*await tree.sync(), *await tree.fetch_commands())] == [
        "ping"
    ] * 2


async def test_it_makes_room_for_the_hosts_hundredth_command(run, caplog, mocker):
    if LIBRARY == "nextcord" and discord.version_info.major > 2:  # It sends 50 a second.
        mocker.patch.object(discord.http.RateLimit, "locked", False)
    await run()
    dc = await run(*(f"c{number}" for number in range(100)))
    assert (len(names(dc)), "elsewhere" in names(dc)) == (100, False)
    assert "could not publish /elsewhere" in caplog.text


async def test_the_hosts_command_of_that_name_wins_even_over_artas_published_one(run):
    await run()
    dc = await run("elsewhere")
    assert [command["description"] for command in dc.server.commands] == ["The host's"]
    assert (await dc.ask(DC_ANA)).text == "the host's"


async def test_a_registered_command_that_is_not_artas_is_neither_replaced_nor_answered(
    new_discord_host, arta
):
    dc = new_discord_host(discord.Client)
    dc.server.commands = [{"id": "1", "name": "elsewhere", "type": 1, "description": "Another's"}]
    dc.client.on_interaction = answer

    @dc.client.event
    async def on_connect():  # Else nextcord deletes it.
        pass

    await start(dc, arta)
    await dc.published()
    assert ((await dc.ask(DC_ANA)).text, dc.server.called("create_command")) == ("the host's", [])


async def test_without_publishing_it_still_answers(dc, arta):
    await start(dc, arta, command="busy", publish=False)
    await dc.sync()
    assert "/busy action:forget" in (await dc.ask(DC_ANA, name="busy", action="help")).text
    assert names(dc) == []


async def test_a_failed_publish_is_a_warning(dc, arta, caplog):
    dc.server.fail("create_command", 403)
    await start(dc, arta)
    await dc.published()
    assert "could not publish /elsewhere (Forbidden, HTTP 403)" in caplog.text
    assert (await dc.ask(DC_ANA)).ephemeral


async def test_passing_faults_lose_neither_the_command_nor_its_answer(dc, arta, mocker):
    mocker.patch("arta_discord._publishing.RETRY_PAUSES", (0,))
    dc.server.fail("create_command", 599)
    dc.server.fail("callback", DROP, 429)
    await start(dc, arta)
    await dc.published()
    assert (names(dc), (await dc.ask(DC_ANA)).ephemeral) == (["elsewhere"], True)


@only("discord.py", "py-cord", "disnake")
async def test_the_hosts_sync_works_even_if_discord_refuses_artas_command(run, gateway, caplog):
    gateway.fail("replace_commands", 400)
    assert names(await run("ping")) == ["ping"]
    assert "could not publish" in caplog.text

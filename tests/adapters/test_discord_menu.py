"""The command as Discord shows it: for which installations, and in which languages."""

import pytest

import arta_discord
from arta_core.adapter import Adapter
from tests.adapters.discord_support import start
from tests.discord_host import only

TRANSLATED = {"en": "English", "de": "Deutsch", "es": "Español", "zh-Hans": "中文", "fa": "فارسی"}


@pytest.fixture
def restart(new_discord_host, arta):
    """Run a bot until it has published, and return the commands that it created."""

    async def run():
        dc = new_discord_host()
        dc.server.calls.clear()
        attachment = await start(dc, arta)
        await dc.published()
        attachment.detach()
        await dc.stop()
        return dc.server.called("create_command")

    return run


@pytest.mark.parametrize(
    ("installs", "contexts"), [([0], [0, 1]), ([0, 1], [0, 1, 2]), ([1], [0, 1, 2])]
)
async def test_it_is_published_for_each_kind_of_installation(gateway, restart, installs, contexts):
    gateway.integration_types = installs
    (command,) = await restart()
    assert (command["integration_types"], command["contexts"]) == (installs, contexts)


async def test_it_is_published_again_only_when_the_installations_change(gateway, restart):
    await restart()
    gateway.integration_types = [0, 1]
    assert len(await restart()) == 1
    gateway.commands[0]["contexts"].reverse()
    assert await restart() == []


@only("discord.py")
@pytest.mark.parametrize("fault", [None, 403])
async def test_a_sync_before_the_connection_covers_user_installs(dc, arta, fault):
    async def setup_hook():
        if fault:
            dc.server.fail("application", fault)
        assert await dc.client.tree.sync() == []

    dc.server.integration_types = [0, 1]
    dc.client.setup_hook = setup_hook
    await start(dc, arta)
    if fault:
        await dc.published()
    assert [command["integration_types"] for command in dc.server.commands] == [[0, 1]]


async def test_languages_become_discords_locales(restart, mocker):
    mocker.patch.object(Adapter, "translations", return_value=TRANSLATED)
    (command,) = await restart()
    expected = {"de": "Deutsch", "es-ES": "Español", "es-419": "Español", "zh-CN": "中文"}
    described = [command, *command["options"]]
    assert [each["description_localizations"] for each in described] == [expected] * 4
    assert command["description"] == "What I am doing for you in other chats"


async def test_it_is_published_again_only_when_a_translation_changes(restart, mocker):
    translations = mocker.patch.object(Adapter, "translations", return_value=TRANSLATED)
    await restart()
    assert await restart() == []
    for changed in (TRANSLATED | {"de": "Anders"}, {"en": "English"}):
        translations.return_value = changed
        assert len(await restart()) == 1


async def test_discord_takes_artas_own_descriptions(gateway, restart):
    await restart()
    (command,) = gateway.commands
    assert [option["name"] for option in command["options"]] == ["action", "code", "page"]


def test_stoppable_is_true_or_false(dc, arta):
    with pytest.raises(TypeError, match=r"^stoppable:"):
        arta_discord.attach(dc.client, arta, stoppable="no")

"""Who and where, for each kind of event."""

import pytest

import arta_discord
from tests.adapters.discord_support import press_old_button
from tests.discord_host import discord
from tests.hosts import DC_ANA, DC_BO
from tests.support import MARKER, tasks

FILE = {"id": "1", "filename": "f", "size": 1, "url": "", "proxy_url": ""}
THREAD = {
    "id": "6001",
    "guild_id": "4000",
    "parent_id": "5001",
    "owner_id": "900",
    "name": MARKER,
    "type": 11,
    "message_count": 0,
    "member_count": 1,
    "thread_metadata": {
        "archived": False,
        "locked": False,
        "auto_archive_duration": 60,
        "archive_timestamp": "2026-01-01T00:00:00+00:00",
    },
}


@pytest.fixture
def seen(dc, arta):
    events = []

    async def record(event):
        events.append(
            (arta.origin(), arta_discord.origin_of(event), arta_discord.is_addressed(event))
        )

    dc.client.add_listener(record, "on_message")
    dc.client.add_listener(record, "on_interaction")
    return events


@pytest.fixture
async def dc(dc, arta):
    arta_discord.attach(dc.client, arta)
    await dc.start()
    return dc


def places(arta):
    return [session.channel for session in arta.query()]


@pytest.mark.parametrize(
    ("text", "fields", "label"),
    [
        ("hi", {}, "text message"),
        ("hi", {"attachments": [FILE | {"content_type": "image/png"}]}, "photo"),
        ("", {"attachments": [FILE]}, "document"),
        ("", {"attachments": [FILE], "flags": 8192}, "voice message"),
        ("", {"sticker_items": [{"id": "1", "name": "s", "format_type": 1}]}, "sticker"),
        ("", {}, "message"),
    ],
)
async def test_a_message_is_labelled_by_its_kind(dc, arta, text, fields, label):
    await dc.hear(DC_ANA, text, **fields)
    assert tasks(arta) == [label]


async def test_the_bots_own_ephemeral_reply_opens_no_session(dc, arta):
    await dc.hear(dc.server.me, "hi", {"id": "5001"})
    assert arta.query() == []


@pytest.mark.parametrize(
    ("author", "text", "fields"),
    [
        pytest.param(DC_BO | {"bot": True}, "hi", {}, id="another bot"),
        pytest.param(DC_BO, "hi", {"webhook_id": "1"}, id="a webhook"),
        pytest.param(DC_BO, "", {"type": 7}, id="a notice that someone joined"),
    ],
)
async def test_only_people_talking_open_sessions(dc, arta, author, text, fields):
    await dc.hear(author, text, dc.server.general, **fields)
    assert arta.query() == []


async def test_a_direct_message_is_private_and_addressed(dc, seen):
    await dc.hear(DC_ANA, "hi")
    ((_, origin, addressed),) = seen
    assert (origin.private, addressed) == (True, True)


async def test_a_listener_runs_with_its_events_origin_which_names_the_bot(dc, seen):
    await dc.hear(DC_ANA, "hi")
    ((current, origin, _),) = seen
    assert (current, origin.via) == (origin, "discord:888")


async def test_a_direct_chat_is_one_session_for_messages_and_interactions(dc, arta, seen):
    await dc.hear(DC_ANA, "hi")
    dc.server.interact(DC_ANA, {"custom_id": "x", "components": []}, type=5)
    await dc.drain()
    assert (seen[0], tasks(arta)) == (seen[1], ["form"])


@pytest.mark.parametrize(("kind", "people"), [(1, [DC_BO]), (1, [DC_ANA, DC_BO]), (3, [DC_BO])])
async def test_an_interaction_in_other_peoples_chat_is_not_private(dc, seen, kind, people):
    channel = {"id": "8001", "type": kind, "recipients": people, "owner_id": "901"}
    press_old_button(dc, DC_ANA, "x", channel, kind=3, context=2)
    await dc.drain()
    ((current, origin, _),) = seen
    assert (current.private, origin.private) == (False, False)


async def test_an_uncached_channel_is_not_private(dc, seen):
    await dc.hear(DC_ANA, "hi", {"id": "9", "guild_id": "404"})
    assert (seen[0][0].private, seen[0][0].title) == (False, None)


@pytest.mark.parametrize(
    ("text", "fields", "addressed"),
    [
        ("hello", {}, False),
        ("<@888> hi", {}, True),
        ("<@&4001> hi", {}, True),
        ("<@&4000> hi", {"mention_roles": ["4000"]}, False),
        ("@everyone", {"mention_everyone": True}, False),
        ("!export now", {}, True),
        ("!!!", {}, False),
        ("! export", {}, False),
    ],
)
async def test_what_is_addressed_in_a_server(dc, seen, text, fields, addressed):
    @dc.client.command()
    async def export(context):
        pass

    await dc.hear(DC_ANA, text, dc.server.general, **fields)
    assert [found for *_, found in seen] == [addressed]


@pytest.mark.parametrize("to_the_bot", [True, False])
async def test_a_reply_is_addressed_if_it_is_to_the_bot(dc, seen, to_the_bot):
    earlier = dc.server.message(dc.server.me if to_the_bot else DC_BO, "?", dc.server.general)
    reference = {"channel_id": "5001", "message_id": earlier["id"]}
    fields = {"type": 19, "referenced_message": earlier, "message_reference": reference}
    await dc.hear(DC_ANA, "yes", dc.server.general, **fields)
    assert [found for *_, found in seen] == [to_the_bot]


async def test_channels_of_one_name_are_told_apart_by_their_servers(dc, arta):
    for channel in (dc.server.general, dc.server.add_server("Globex")):
        await dc.hear(DC_ANA, "hi", channel)
    assert [session.title for session in arta.query()] == ["#general, Acme", "#general, Globex"]


@pytest.mark.parametrize(
    ("channel", "server", "kept"), [(100, 100, (62, 63)), (100, 5, (100, 5)), (30, 100, (30, 95))]
)
async def test_long_names_share_the_title(dc, arta, channel, server, kept):
    general = dc.server.add_server("s" * server)
    dc.server.dispatch("CHANNEL_UPDATE", general | {"name": "c" * channel})
    await dc.hear(DC_ANA, "hi", general)
    assert [session.title for session in arta.query()] == [f"#{'c' * kept[0]}, {'s' * kept[1]}"]


async def test_on_discord_each_channel_and_thread_is_a_link(dc):
    for thread in (THREAD, THREAD | {"id": "6002"}):
        dc.server.dispatch("THREAD_CREATE", thread)
        await dc.hear(DC_ANA, "<@888> hi", thread)
    await dc.hear(DC_ANA, "<@888> hi", dc.server.general)
    answer = (await dc.ask(DC_ANA)).text
    assert all(f"• <#{number}>" in answer for number in (5001, 6001, 6002))


async def test_a_user_installed_app_in_a_server_that_the_bot_is_not_in(dc, arta):
    channel = dc.server.general | {"id": "8002", "guild_id": "8000", "name": "ops"}
    command = {"id": "1", "name": "export", "type": 1}
    dc.server.interact(DC_ANA, command, channel, authorizing_integration_owners={"1": "900"})
    await dc.drain()
    assert [session.channel for session in arta.query()] == ["discord:8002"]
    assert "forgotten" in (await dc.ask(DC_ANA, channel, action="forget")).text
    assert arta.query() == []


@pytest.mark.parametrize("locale", ["de", "es-419", "xx-YY"])
async def test_an_interaction_gives_its_locale_and_a_message_none(dc, seen, locale):
    dc.server.slash(DC_ANA, "export", locale=locale)
    await dc.hear(DC_ANA, "hi")
    assert [origin.language for _, origin, _ in seen] == [locale, None]


async def test_a_thread_shows_its_parents_name(dc, arta):
    dc.server.dispatch("THREAD_CREATE", THREAD)
    await dc.hear(DC_ANA, "hi", THREAD)
    assert [(session.channel, session.title) for session in arta.query()] == [
        ("discord:6001", "#general thread, Acme")
    ]


@pytest.mark.parametrize(
    ("event", "data", "gone"),
    [
        ("CHANNEL_DELETE", {"id": "5001", "guild_id": "4000", "type": 0}, {"5001", "6001"}),
        (
            "THREAD_DELETE",
            {"id": "6002", "guild_id": "4000", "parent_id": "5002", "type": 11},
            {"6002"},
        ),
        ("GUILD_DELETE", {"id": "4000"}, {"5001", "5002", "6001"}),
        ("GUILD_DELETE", {"id": "4000", "unavailable": True}, set()),
        ("GUILD_MEMBER_REMOVE", {"guild_id": "4000", "user": DC_ANA}, {"5001", "5002", "6001"}),
        ("GUILD_MEMBER_REMOVE", {"guild_id": "4000", "user": DC_BO}, set()),
    ],
)
async def test_a_removal_ends_its_sessions(dc, arta, event, data, gone):
    dc.server.dispatch("THREAD_CREATE", THREAD)
    for channel in (
        None,
        dc.server.general,
        dc.server.billing,
        THREAD,
        {"id": "6002", "guild_id": "4000"},
    ):
        await dc.hear(DC_ANA, "hi", channel)
    before = set(places(arta))
    dc.server.dispatch(event, data)
    await dc.drain()
    assert before - set(places(arta)) == {f"discord:{channel}" for channel in gone}


async def test_an_event_that_arrives_again_after_a_resume_is_one_session(dc, arta):
    message = dc.server.message(DC_ANA, "hi")
    dc.server.dispatch("MESSAGE_CREATE", message)
    await dc.server.gateway.close(4000)
    dc.server.dispatch("MESSAGE_CREATE", message)
    await dc.drain()
    assert (len(dc.server.called("RESUME")), len(arta.query())) == (1, 1)


async def test_a_message_is_built_once(dc, mocker):
    built = mocker.spy(discord.Message, "__init__")
    await dc.hear(DC_ANA, "hi")
    assert built.call_count == 1

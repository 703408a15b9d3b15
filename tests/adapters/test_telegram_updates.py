"""Who and where, for each kind of update."""

import pytest
from telegram import Update
from telegram.ext import CommandHandler, ConversationHandler

import arta_telegram
from tests.hosts import OPS, TG_ANA, TG_BO, TelegramHost
from tests.stand_ins import TelegramStandIn
from tests.support import Pause, tasks

FILE = {"file_id": "f", "file_unique_id": "u"}
SIZED = FILE | {"width": 1, "height": 1}
NEW_GROUP = TelegramStandIn.group(-2002, "Ops")
ANONYMOUS = {"id": 1087968824, "is_bot": True, "first_name": "Group"}


@pytest.fixture
async def tg(tg, arta):
    entry = CommandHandler("order", Pause())
    tg.app.add_handler(ConversationHandler([], {1: [entry]}, []))
    arta_telegram.attach(tg.app, arta)
    await tg.start()
    return tg


def places(arta):
    return [(session.channel, session.account) for session in arta.query()]


def member_change(chat, actor, user, status, **fields):
    return {
        "chat": chat,
        "from": actor,
        "date": 1,
        "old_chat_member": {"status": "member", "user": user},
        "new_chat_member": {"status": status, "user": user, **fields},
    }


@pytest.mark.parametrize(
    ("fields", "label"),
    [
        ({"text": "hi"}, "text message"),
        ({"text": "/order 5"}, "/order"),
        ({"text": "/order@other_bot"}, "text message"),
        ({"text": "/unregistered"}, "text message"),
        ({"photo": [SIZED], "caption": "hi"}, "photo"),
        ({"voice": FILE | {"duration": 1}}, "voice message"),
        ({"document": FILE}, "document"),
        ({"animation": SIZED | {"duration": 1}, "document": FILE}, "animation"),
        (
            {"sticker": SIZED | {"type": "regular", "is_animated": False, "is_video": False}},
            "sticker",
        ),
        ({"location": {"latitude": 1, "longitude": 1}}, "location"),
        ({"rich_message": TelegramStandIn.rich("/order 5")}, "text message"),
        ({"hologram": {}}, "message"),
    ],
)
async def test_a_message_is_labelled_by_its_kind(tg, arta, fields, label):
    await tg.hear(TG_ANA, **fields)
    assert tasks(arta) == [label]


IN_OPS = {"chat": OPS, "message_id": 1, "date": 1}
BY_ANA = IN_OPS | {"from": TG_ANA}
PRESS = {"id": "1", "from": TG_ANA, "chat_instance": "1"}
BOOST = {
    "boost_id": "1",
    "add_date": 1,
    "expiration_date": 2,
    "source": {"source": "premium", "user": TG_ANA},
}
THE_BOT = {"id": 777, "is_bot": True, "first_name": "ARTA"}


@pytest.mark.parametrize(
    ("label", "kind", "body"),
    [
        (
            "button",
            "callback_query",
            PRESS | {"data": "x", "message": IN_OPS | {"from": THE_BOT, "text": "?"}},
        ),
        ("button", "callback_query", PRESS | {"data": "x", "message": IN_OPS | {"date": 0}}),
        (
            "reaction",
            "message_reaction",
            IN_OPS | {"user": TG_ANA, "old_reaction": [], "new_reaction": []},
        ),
        (
            "join request",
            "chat_join_request",
            {"chat": OPS, "from": TG_ANA, "date": 1, "user_chat_id": 10},
        ),
        ("membership change", "chat_member", member_change(OPS, TG_ANA, TG_BO, "member")),
        ("boost", "chat_boost", {"chat": OPS, "boost": BOOST}),
    ],
)
async def test_another_update_with_a_chat_and_a_sender_is_labelled(tg, arta, label, kind, body):
    await tg.handle(**{kind: body})
    assert (places(arta), tasks(arta)) == ([("telegram:-1001", "telegram:10")], [label])


@pytest.mark.parametrize(
    ("kind", "body"),
    [
        ("inline_query", {"id": "1", "from": TG_ANA, "query": "q", "offset": ""}),
        ("callback_query", PRESS | {"inline_message_id": "1"}),
        ("guest_message", BY_ANA | {"text": "hi"}),
        ("kind_from_the_future", {}),
        ("message", IN_OPS | {"from": TG_BO | {"is_bot": True}, "text": "hi"}),
    ],
)
async def test_some_updates_open_no_session(tg, arta, kind, body):
    await tg.handle(**{kind: body})
    assert arta.query() == []


async def test_a_hosts_own_kind_of_update_opens_no_session(tg, arta):
    await tg.app.process_update("any object")
    assert arta.query() == []


async def test_hidden_senders_have_no_account(tg, arta):
    channel = {"id": -3003, "type": "channel", "title": "News"}
    await tg.hear(ANONYMOUS, "hi", OPS, sender_chat=OPS)
    await tg.handle(channel_post={"message_id": 1, "date": 1, "chat": channel, "text": "hi"})
    assert places(arta) == [("telegram:-1001", None), ("telegram:-3003", None)]


async def test_two_bots_give_two_sessions(tg, arta, stack):
    other = TelegramHost(await stack.enter_async_context(TelegramStandIn("778:other")), stack)
    arta_telegram.attach(other.app, arta)
    await other.start()
    for host in (tg, other):
        await host.hear(TG_ANA, "hi")
    assert [session.via for session in arta.query()] == ["telegram:777", "telegram:778"]


async def test_an_album_is_one_session(tg, arta):
    for _ in range(2):
        await tg.hear(TG_ANA, photo=[SIZED], media_group_id="1")
    assert tasks(arta) == ["photo"]


async def test_a_plain_reply_is_no_topic(tg):
    message = tg.server.message(TG_ANA, "hi", OPS, message_thread_id=7)
    assert arta_telegram.origin_of(tg.parse(message=message)).thread is None


async def test_a_channels_direct_message_is_a_topic_and_not_private(tg):
    message = tg.server.message(
        TG_ANA, "hi", OPS | {"is_direct_messages": True}, direct_messages_topic={"topic_id": 5}
    )
    origin = arta_telegram.origin_of(tg.parse(message=message))
    assert (origin.thread, origin.private) == ("5", False)


@pytest.mark.skipif(
    not hasattr(Update, "BUSINESS_MESSAGE"), reason="this library does not parse business messages"
)
async def test_a_business_chat_is_apart_from_the_customers_own(tg, arta):
    business = {
        "business_message": tg.server.message(TG_ANA, "/elsewhere", business_connection_id="abc")
    }
    await tg.hear(TG_ANA, "hi")
    await tg.handle(**business)
    origin = arta_telegram.origin_of(tg.parse(**business))
    assert (len(arta.query()), origin.private, tg.server.called("sendMessage")) == (2, False, [])
    assert not await arta.elsewhere(origin)


@pytest.mark.parametrize(
    ("text", "fields", "addressed"),
    [
        ("hello", {}, False),
        ("hi @ARTA_bot", {}, True),
        ("hi @arta_bot2", {}, False),
        ("/start", {}, True),
        ("/start@other_bot", {}, False),
        ("yes", {"to": "bot"}, True),
        ("yes", {"to": "Bo"}, False),
        (
            None,
            {
                "caption": "😀 @arta_bot",
                "caption_entities": [{"type": "mention", "offset": 3, "length": 9}],
            },
            True,
        ),
    ],
)
async def test_what_is_addressed_in_a_group(tg, text, fields, addressed):
    if "to" in fields:
        fields = {
            "reply_to_message": tg.server.message(
                tg.server.me if fields["to"] == "bot" else TG_BO, "?", OPS
            )
        }
    assert (
        arta_telegram.is_addressed(tg.parse(message=tg.server.message(TG_ANA, text, OPS, **fields)))
        is addressed
    )


def in_a_list(text):
    return {"type": "list", "items": [{"blocks": [{"type": "paragraph", "text": text}]}]}


@pytest.mark.parametrize(
    ("blocks", "addressed"),
    [
        (["hello"], False),
        (["hello", "and you, @ARTA_bot"], True),
        (["hi @arta_bot2"], False),
        ([in_a_list({"type": "text_mention", "text": "you", "user": THE_BOT})], True),
        ([in_a_list({"type": "text_mention", "text": "you", "user": TG_BO})], False),
        ([{"type": "pre", "text": "@arta_bot"}], False),
        (["/start now"], True),
        (["/start@other_bot"], False),
        (["try /start"], False),
    ],
)
async def test_which_rich_messages_are_addressed_in_a_group(tg, blocks, addressed):
    message = tg.server.message(TG_ANA, None, OPS, rich_message=tg.server.rich(*blocks))
    assert arta_telegram.is_addressed(tg.parse(message=message)) is addressed


@pytest.mark.parametrize("language", ["pt-br", None])
async def test_the_origin_has_the_senders_language(tg, language):
    message = tg.server.message(tg.server.user(10, "Ana", language), "hi")
    assert arta_telegram.origin_of(tg.parse(message=message)).language == language


ANA_IN_OPS, BO_IN_OPS = ("telegram:-1001", "telegram:10"), ("telegram:-1001", "telegram:11")
ANA_IN_PRIVATE = ("telegram:10", "telegram:10")


@pytest.mark.parametrize(
    ("kind", "body", "left"),
    [
        pytest.param(
            "message",
            IN_OPS | {"from": TG_BO, "left_chat_member": TG_BO},
            [ANA_IN_OPS, ANA_IN_PRIVATE],
            id="Bo leaves",
        ),
        pytest.param(
            "chat_member",
            member_change(OPS, TG_ANA, TG_BO, "kicked", until_date=0),
            [ANA_IN_OPS, ANA_IN_PRIVATE],
            id="Ana bans Bo",
        ),
        pytest.param(
            "my_chat_member",
            member_change(OPS, TG_ANA, THE_BOT, "left"),
            [ANA_IN_PRIVATE],
            id="Ana removes the bot",
        ),
        pytest.param(
            "my_chat_member",
            member_change({"id": 10, "type": "private"}, TG_ANA, THE_BOT, "kicked", until_date=0),
            [ANA_IN_OPS, BO_IN_OPS],
            id="Ana blocks the bot",
        ),
    ],
)
async def test_sessions_end_for_whoever_left(tg, arta, kind, body, left):
    for user, chat in ((TG_ANA, OPS), (TG_BO, OPS), (TG_ANA, None)):
        await tg.hear(user, "hi", chat)
    await tg.handle(**{kind: body})
    assert places(arta) == left


@pytest.mark.parametrize("spoke_there_first", [False, True])
async def test_a_supergroup_takes_over_sessions_and_jobs(tg, arta, spoke_there_first):
    origin = arta_telegram.origin_of(tg.parse(message=tg.server.message(TG_ANA, "hi", OPS)))
    with arta.turn(origin, task="/export"), arta.job("Export"):
        if spoke_there_first:
            await tg.hear(TG_ANA, "hi", NEW_GROUP)
        await tg.hear(TG_BO, None, NEW_GROUP, migrate_from_chat_id=OPS["id"])
        await tg.hear(TG_BO, None, OPS, migrate_to_chat_id=NEW_GROUP["id"])
        view = await arta.everything()
        assert [(row.channel, row.status) for row in (*view.sessions, *view.jobs)] == [
            ("telegram:-2002", "active"),
            ("telegram:-2002", "running"),
        ]
    await tg.hear(TG_ANA, "hi", NEW_GROUP)
    assert [session.status for session in arta.query()] == ["idle"]

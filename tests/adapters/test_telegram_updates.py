"""Who and where, for each kind of update."""

import pytest
from telegram import Update
from telegram.ext import CommandHandler, ConversationHandler

import arta_telegram
from arta_bot._stand_ins import TelegramStandIn
from tests.hosts import OPS, TG_ANA, TG_BO, TelegramHost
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
        ({"hologram": {}}, "message"),
    ],
)
async def test_a_message_is_labelled_by_its_kind(tg, arta, fields, label):
    await tg.hear(TG_ANA, **fields)
    assert tasks(arta) == [label]


async def test_other_updates_with_a_chat_and_a_sender_are_labelled(tg, arta):
    button = {"id": "1", "from": TG_ANA, "chat_instance": "1", "data": "x"}
    boost = {
        "boost_id": "1",
        "add_date": 1,
        "expiration_date": 2,
        "source": {"source": "premium", "user": TG_ANA},
    }
    for label, kind in [
        ("edited message", {"edited_message": tg.server.message(TG_ANA, "/order", OPS)}),
        (
            "button",
            {"callback_query": button | {"message": tg.server.message(tg.server.me, "?", OPS)}},
        ),
        (
            "reaction",
            {
                "message_reaction": {
                    "chat": OPS,
                    "message_id": 1,
                    "date": 1,
                    "user": TG_ANA,
                    "old_reaction": [],
                    "new_reaction": [],
                }
            },
        ),
        (
            "button",
            {"callback_query": button | {"message": {"chat": OPS, "message_id": 1, "date": 0}}},
        ),
        (
            "join request",
            {"chat_join_request": {"chat": OPS, "from": TG_ANA, "date": 1, "user_chat_id": 10}},
        ),
        ("membership change", {"chat_member": member_change(OPS, TG_ANA, TG_BO, "member")}),
        ("boost", {"chat_boost": {"chat": OPS, "boost": boost}}),
    ]:
        await tg.handle(**kind)
        assert (places(arta), tasks(arta)) == ([("telegram:-1001", "telegram:10")], [label])


async def test_some_updates_open_no_session(tg, arta):
    await tg.handle(inline_query={"id": "1", "from": TG_ANA, "query": "q", "offset": ""})
    await tg.handle(
        callback_query={"id": "1", "from": TG_ANA, "chat_instance": "1", "inline_message_id": "1"}
    )
    await tg.handle(guest_message=tg.server.message(TG_ANA, "hi", OPS))
    await tg.handle(kind_from_the_future={})
    await tg.hear(TG_BO | {"is_bot": True}, "hi", OPS)
    await tg.app.process_update("a host's own kind of update")
    assert arta.query() == []


async def test_hidden_senders_have_no_account(tg, arta):
    channel = {"id": -3003, "type": "channel", "title": "News"}
    await tg.hear(ANONYMOUS, "hi", OPS, sender_chat=OPS)
    await tg.handle(channel_post={"message_id": 1, "date": 1, "chat": channel, "text": "hi"})
    assert places(arta) == [("telegram:-1001", None), ("telegram:-3003", None)]


async def test_two_bots_give_two_sessions_and_an_album_one(tg, arta, stack):
    other = TelegramHost(await stack.enter_async_context(TelegramStandIn("778:other")), stack)
    arta_telegram.attach(other.app, arta)
    await other.start()
    for host in (tg, tg, other):
        await host.hear(TG_ANA, photo=[SIZED], media_group_id="1")
    assert [session.via for session in arta.query()] == ["telegram:777", "telegram:778"]


@pytest.mark.parametrize(
    ("chat", "created", "title"),
    [(OPS, {}, "Ops / Deploys"), (OPS, {"is_name_implicit": True}, "Ops"), (None, {}, None)],
)
async def test_a_topic_is_named_only_where_a_person_named_it(tg, chat, created, title):
    first = tg.server.message(
        tg.server.me,
        None,
        chat or OPS,
        forum_topic_created={"name": "Deploys", "icon_color": 1, **created},
    )
    message = tg.server.message(
        TG_ANA, "hi", chat, is_topic_message=True, message_thread_id=7, reply_to_message=first
    )
    update = tg.parse(message=message)
    origin = arta_telegram.origin_of(update)
    assert (origin.thread, origin.title, origin.private) == ("7", title, chat is None)
    assert arta_telegram.is_addressed(update) == (chat is None)


async def test_a_plain_reply_is_no_topic_and_a_channels_direct_message_is_not_private(tg):
    reply = arta_telegram.origin_of(
        tg.parse(message=tg.server.message(TG_ANA, "hi", OPS, message_thread_id=7))
    )
    message = tg.server.message(
        TG_ANA, "hi", OPS | {"is_direct_messages": True}, direct_messages_topic={"topic_id": 5}
    )
    direct = arta_telegram.origin_of(tg.parse(message=message))
    assert (reply.thread, direct.thread, direct.private) == (None, "5", False)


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


async def test_sessions_end_for_whoever_left(tg, arta):
    async def everyone_speaks():
        for user in (TG_ANA, TG_BO):
            await tg.hear(user, "hi", OPS)

    await everyone_speaks()
    await tg.hear(TG_BO, None, OPS, left_chat_member=TG_BO)
    assert places(arta) == [("telegram:-1001", "telegram:10")]
    await everyone_speaks()
    await tg.handle(chat_member=member_change(OPS, TG_ANA, TG_BO, "kicked", until_date=0))
    assert places(arta) == [("telegram:-1001", "telegram:10")]
    await everyone_speaks()
    await tg.hear(TG_ANA, "hi")
    await tg.handle(my_chat_member=member_change(OPS, TG_ANA, tg.server.me, "left"))
    assert places(arta) == [("telegram:10", "telegram:10")]
    await tg.handle(
        my_chat_member=member_change(
            {"id": 10, "type": "private"}, TG_ANA, tg.server.me, "kicked", until_date=0
        )
    )
    assert places(arta) == []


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

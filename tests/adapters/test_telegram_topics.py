"""A topic shows the latest name that a person chose, or else its number."""

import pytest

import arta_telegram
from tests.adapters.test_telegram_updates import member_change
from tests.hosts import OPS, TG_ANA, TG_BO, TelegramHost
from tests.support import ANA, eventually


@pytest.fixture
async def tg(tg, arta):
    arta_telegram.attach(tg.app, arta, track=arta_telegram.is_addressed)
    await tg.start()
    return tg


def in_topic(tg, chat, topic=7, creator=TG_ANA, **created):
    """Return the fields of a message in a topic that began as "Deploys"."""
    fields = {"is_topic_message": True, "message_thread_id": topic}
    created = {"name": "Deploys", "icon_color": 1} | created
    first = tg.server.message(creator, None, chat or OPS, forum_topic_created=created, **fields)
    return fields | {"reply_to_message": first}


async def place_shown(tg):
    other = tg.server.group(-5, "Other")
    tg.server.whisper(TG_ANA, "/elsewhere", other)
    (row,) = (line for line in (await tg.server.reply()).text.splitlines() if line[0] == "•")
    return row.removeprefix("• ").partition(":")[0]


@pytest.mark.parametrize(
    ("chat", "created", "place"),
    [
        (OPS, {}, "Telegram Ops / Deploys"),
        (OPS, {"is_name_implicit": True}, "Telegram Ops, topic 7"),
        (None, {}, "Telegram direct chat / Deploys"),
        (None, {"is_name_implicit": True}, "Telegram direct chat, topic 7"),
    ],
)
async def test_a_topic_is_named_only_where_a_person_named_it(tg, chat, created, place):
    await tg.hear(TG_ANA, "@arta_bot hi", chat, **in_topic(tg, chat, **created))
    assert await place_shown(tg) == place


async def test_the_name_that_a_bot_gave_a_direct_chats_topic_is_not_kept(tg):
    await tg.hear(TG_ANA, "hi", **in_topic(tg, None, creator=tg.server.me))
    assert await place_shown(tg) == "Telegram direct chat, topic 7"


async def test_a_reply_to_a_message_keeps_the_topics_name(tg):
    await tg.hear(TG_BO, "lol", OPS, **in_topic(tg, OPS))
    reply = in_topic(tg, OPS) | {"reply_to_message": tg.server.message(tg.server.me, "?", OPS)}
    await tg.hear(TG_ANA, "yes", OPS, **reply)
    assert await place_shown(tg) == "Telegram Ops / Deploys"


@pytest.mark.parametrize(
    ("editor", "edit", "place"),
    [
        (TG_BO, {"name": "Releases"}, "Telegram Ops / Releases"),
        (TG_BO, {"icon_custom_emoji_id": "1"}, "Telegram Ops / Deploys"),
        (TG_BO | {"is_bot": True}, {"name": "Summary"}, "Telegram Ops, topic 7"),
    ],
)
async def test_a_later_message_has_the_name_since_the_last_edit(tg, editor, edit, place):
    await tg.hear(editor, None, OPS, forum_topic_edited=edit, **in_topic(tg, OPS))
    await tg.hear(TG_ANA, "@arta_bot hi", OPS, **in_topic(tg, OPS))
    assert await place_shown(tg) == place


async def test_a_new_name_reaches_the_sessions_that_are_there_already(tg):
    await tg.hear(TG_ANA, "@arta_bot hi", OPS, **in_topic(tg, OPS))
    await tg.hear(TG_BO, None, OPS, forum_topic_edited={"name": "Releases"}, **in_topic(tg, OPS))
    assert await place_shown(tg) == "Telegram Ops / Releases"


async def test_origin_of_knows_the_latest_names_up_to_a_limit(telegram, stack, arta, mocker):
    mocker.patch("arta_telegram._bot.MAX_TOPICS", 2)
    tg = TelegramHost(telegram, stack)
    arta_telegram.attach(tg.app, arta)
    await tg.start(poll=False)
    for topic in (7, 8, 9):
        fields = in_topic(tg, OPS, topic)
        await tg.hear(TG_BO, None, OPS, forum_topic_edited={"name": "New"}, **fields)
    messages = (tg.server.message(TG_ANA, "hi", OPS, **in_topic(tg, OPS, n)) for n in (7, 8, 9))
    titles = [arta_telegram.origin_of(tg.parse(message=message)).title for message in messages]
    assert titles == ["Ops / Deploys", "Ops / New", "Ops / New"]


@pytest.mark.parametrize("how", ["forget", "forget elsewhere", "block"])
async def test_the_names_of_a_direct_chats_topics_go_with_its_sessions(tg, arta, how):
    message = tg.server.message(TG_ANA, "hi", is_topic_message=True, message_thread_id=7)
    update = tg.parse(message=message)
    await tg.hear(TG_ANA, "hi", **in_topic(tg, None))
    assert arta_telegram.origin_of(update).title == "Deploys"
    if how == "forget":
        await tg.ask(TG_ANA, "/elsewhere forget")
    elif how == "forget elsewhere":
        await arta.answer("forget", ANA)
    else:
        blocked = member_change(message["chat"], TG_ANA, tg.server.me, "kicked", until_date=0)
        await tg.handle(my_chat_member=blocked)
    await eventually(lambda: arta_telegram.origin_of(update).title is None)


async def test_a_message_in_a_topic_that_the_bot_opened_is_no_reply_to_the_bot(tg):
    message = tg.server.message(TG_ANA, "hi", OPS, **in_topic(tg, OPS, creator=tg.server.me))
    assert not arta_telegram.is_addressed(tg.parse(message=message))

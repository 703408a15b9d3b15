"""An update means the same through every library, and the right library is picked."""

import subprocess
import sys
from types import ModuleType

import pytest

import arta_telegram
from arta_core import Origin
from tests.adapters.every_adapter.telegram_libraries import POLLING, telegram_driver
from tests.adapters.test_telegram_updates import (
    ANONYMOUS,
    BOOST,
    FILE,
    PRESS,
    SIZED,
    THE_BOT,
    member_change,
)
from tests.hosts import OPS, TG_ANA, TG_BO
from tests.stand_ins import TelegramStandIn

ANA = TG_ANA | {"last_name": "Lee", "language_code": "pt-br"}
DIRECT = {"id": 10, "type": "private", "first_name": "Ana", "last_name": "Lee"}
NEWS = {"id": -3003, "type": "channel", "title": "News"}
TOPIC = {"is_topic_message": True, "message_thread_id": 7}


def message(text=None, chat=OPS, sender=ANA, **fields):
    made = TelegramStandIn().message(sender, text, chat, **fields)
    return {name: value for name, value in made.items() if value is not None}


def in_topic(creator=ANA, **created):
    created = {"name": "Deploys", "icon_color": 1} | created
    first = message(sender=creator, forum_topic_created=created, **TOPIC)
    return message("hi", reply_to_message=first, **TOPIC)


def origin(channel="telegram:-1001", account="telegram:10", **fields):
    usual = {"human": "Ana Lee", "title": "Ops", "language": "pt-br", "via": "telegram:777"}
    return Origin(channel, account, **usual | fields)


IN_OPS, IN_PRIVATE = origin(), origin("telegram:10", title=None, private=True)
TEXT = "text message"
MENTION = [{"type": "mention", "offset": 3, "length": 9}]
BY_NAME = [{"type": "text_mention", "offset": 0, "length": 2, "user": THE_BOT}]
RICH = TelegramStandIn.rich
# The kind and the body of an update, then its origin, its label, and whether it is addressed.
UPDATES = [
    ("message", message("hi", DIRECT), IN_PRIVATE, TEXT, True),
    ("message", message("hi"), IN_OPS, TEXT, False),
    ("message", message("/order@ARTA_bot 5"), IN_OPS, "/order", True),
    ("message", message("/order@other_bot"), IN_OPS, TEXT, False),
    ("message", message("/unregistered"), IN_OPS, TEXT, True),
    ("message", message("hi", entities=BY_NAME), IN_OPS, TEXT, True),
    ("message", message("ok", reply_to_message=message("?", sender=THE_BOT)), IN_OPS, TEXT, True),
    (
        "message",
        message(photo=[SIZED], caption="😀 @arta_bot", caption_entities=MENTION),
        IN_OPS,
        "photo",
        True,
    ),
    ("message", message(voice=FILE | {"duration": 1}), IN_OPS, "voice message", False),
    (
        "message",
        message(animation=SIZED | {"duration": 1}, document=FILE),
        IN_OPS,
        "animation",
        False,
    ),
    ("message", message(hologram={"depth": 1}), IN_OPS, "message", False),
    ("message", message(rich_message=RICH("hello")), IN_OPS, TEXT, False),
    ("message", message(rich_message=RICH("hello", "and you, @arta_bot")), IN_OPS, TEXT, True),
    ("message", message("hi", message_thread_id=9), IN_OPS, TEXT, False),
    ("message", in_topic(is_name_implicit=True), origin(thread="7"), TEXT, False),
    ("message", in_topic(THE_BOT), origin(thread="7", title="Ops / Deploys"), TEXT, False),
    (
        "message",
        message("hi", direct_messages_topic={"topic_id": 5, "user": ANA}),
        origin(thread="5"),
        TEXT,
        False,
    ),
    (
        "message",
        message("hi", sender=ANONYMOUS, sender_chat=OPS),
        origin(account=None, human="Ops", language=None),
        TEXT,
        False,
    ),
    ("message", message("hi", sender=TG_BO | {"is_bot": True}), None, None, False),
    ("edited_message", message("hi", DIRECT), IN_PRIVATE, "edited message", True),
    (
        "channel_post",
        message("hi", NEWS, **{"from": None}),
        origin("telegram:-3003", None, human="News", title="News", language=None),
        TEXT,
        False,
    ),
    (
        "callback_query",
        PRESS | {"from": ANA, "data": "x", "message": message("?", sender=THE_BOT, **TOPIC)},
        origin(thread="7", title="Ops / Deploys"),
        "button",
        True,
    ),
    (
        "callback_query",
        PRESS | {"from": ANA, "data": "x", "message": {"chat": OPS, "message_id": 1, "date": 0}},
        IN_OPS,
        "button",
        True,
    ),
    (
        "callback_query",
        PRESS | {"from": ANA, "data": "x", "message": message("?", guest_query_id="1")},
        None,
        None,
        True,
    ),
    ("callback_query", PRESS | {"inline_message_id": "1"}, None, None, True),
    ("chat_member", member_change(OPS, ANA, TG_BO, "member"), IN_OPS, "membership change", False),
    (
        "chat_join_request",
        {"chat": OPS, "from": ANA, "date": 1, "user_chat_id": 10},
        IN_OPS,
        "join request",
        False,
    ),
    (
        "message_reaction",
        {
            "chat": DIRECT,
            "message_id": 1,
            "date": 1,
            "user": ANA,
            "old_reaction": [],
            "new_reaction": [],
        },
        IN_PRIVATE,
        "reaction",
        True,
    ),
    (
        "chat_boost",
        {"chat": OPS, "boost": BOOST | {"source": {"source": "premium", "user": ANA}}},
        IN_OPS,
        "boost",
        False,
    ),
    ("inline_query", {"id": "1", "from": ANA, "query": "q", "offset": ""}, None, None, False),
]


@pytest.fixture(params=POLLING)
def bot(request):
    return telegram_driver(request, request.param)


async def test_each_library_gives_the_same_origins_and_labels(bot, arta):
    seen = []

    def observe(event):
        task = next((s.task for s in arta.query() if s.status == "active"), None)
        addressed = arta_telegram.is_addressed(event)
        seen.append((arta.origin(), arta_telegram.origin_of(event), task, addressed))

    bot.observe_all(observe)
    await bot.attach(arta)
    for kind, body, *_ in UPDATES:
        await bot.feed(**{kind: body})
        await bot.drain()
    assert seen == [(origin, origin, *rest) for _, _, origin, *rest in UPDATES]


async def test_a_handlers_own_argument_has_an_origin_too(bot, arta):
    await bot.attach(arta)
    await bot.say(ANA, "hi", DIRECT)
    await bot.drain()
    (event,) = bot.events
    assert arta_telegram.origin_of(getattr(event, "message", event)) == IN_PRIVATE


@pytest.mark.parametrize(
    ("module", "host", "absent"),
    [
        ("telegram.ext", "Application.builder().token('1:a').build()", "aiogram telebot"),
        ("aiogram", "Dispatcher()", "telegram telebot"),
        ("telebot", "TeleBot('1:a', threaded=False)", "telegram aiogram aiohttp"),
        ("telebot.async_telebot", "AsyncTeleBot('1:a')", "telegram aiogram"),
    ],
)
def test_the_package_imports_no_library_and_attach_needs_only_the_hosts(module, host, absent):
    pytest.importorskip(module)
    code = f"""
import sys, arta_core, arta_telegram
assert not {{"telegram", "aiogram", "telebot"}} & sys.modules.keys()
sys.modules.update(dict.fromkeys({absent.split()}))
import {module}
arta_telegram.attach({module}.{host}, arta_core.Arta()).detach()
"""
    subprocess.run([sys.executable, "-c", code], check=True)


def test_the_wrong_object_of_a_library_is_told_the_right_one(arta):
    aiogram = pytest.importorskip("aiogram")
    telegram = pytest.importorskip("telegram")
    for wrong, cure in (
        (aiogram.Bot("1:a"), "pass the Dispatcher"),
        (aiogram.Router(), "pass the Dispatcher"),
        (telegram.Bot("1:a"), "expected a telegram.ext.Application, of"),
    ):
        with pytest.raises(TypeError, match=cure):
            arta_telegram.attach(wrong, arta)


def test_aiogram_2_is_refused_by_name(arta, monkeypatch):
    old = ModuleType("aiogram")
    old.__version__ = "2.25.2"
    monkeypatch.setitem(sys.modules, "aiogram", old)
    dispatcher = type("Dispatcher", (), {"__module__": "aiogram.dispatcher.dispatcher"})()
    with pytest.raises(RuntimeError, match="aiogram 2; it works with aiogram 3"):
        arta_telegram.attach(dispatcher, arta)
    assert vars(dispatcher) == {}

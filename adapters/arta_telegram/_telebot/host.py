"""What TeleBot and AsyncTeleBot have in common."""

import json
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, ClassVar
from weakref import WeakKeyDictionary

from telebot import types, version

from arta_core import Arta
from arta_core.adapter import Adapter, Turn
from arta_telegram._access import MAYBE, Entrance, as_asked
from arta_telegram._bot import Bot, Refusal
from arta_telegram._command import Question
from arta_telegram._fields import Json, Parsed, field
from arta_telegram._host import Host, Options
from arta_telegram._updates import Incoming, contents_of


class Seen:
    """What is known of a handler's argument. It does not tell its bot or its Update."""

    turn: Turn | None = None
    release: Callable[[], None] | None = None  # Ends "queued".
    gets_a_turn = True
    has_matched = False

    def __init__(self, bot: Bot, kind: str) -> None:
        self.bot, self.kind = bot, kind


# Not an attribute of each, since a host may pickle a message with its next-step handler.
seen = WeakKeyDictionary[Any, Seen]()


def read(event: Any) -> Incoming:
    kind, body = contents_of(event)
    known = seen.get(body)
    return (
        Incoming(body, known.bot, known.kind, body) if known else Incoming(body, Bot(), kind, body)
    )


class TelebotBot(Bot):
    """Its methods take no field that they do not know, so this makes the calls by name."""

    def __init__(self, own: Any) -> None:
        super().__init__(own.bot_id)
        self.own = own

    async def call(self, method: str, params: dict[str, str]) -> Any:
        raise NotImplementedError

    async def learn_username(self) -> None:
        me = self.own._user  # Polling has asked for it.
        self.username = me.username if me else (await self.call("getMe", {}))["username"]

    async def send_message(self, chat_id: int, text: str, fields: Json) -> None:
        defaults = ("disable_notification", "protect_content")
        fields = {name: True for name in defaults if getattr(self.own, name)} | fields
        fields |= {"chat_id": chat_id, "link_preview_options": {"is_disabled": True}}
        params = {name: json.dumps(value) for name, value in fields.items()}
        await self.call("sendMessage", params | {"text": text})

    async def answer_callback_query(self, query_id: str, text: str | None) -> None:
        toast = {} if text is None else {"text": text}
        await self.call("answerCallbackQuery", {"callback_query_id": query_id} | toast)

    async def allowed_updates(self) -> list[str] | None:
        kinds: list[str] | None = (await self.call("getWebhookInfo", {})).get("allowed_updates")
        return kinds

    def refusal_in(self, error: Exception) -> Refusal | None:
        if (response := getattr(error, "result", None)) is None:
            return None
        answer = getattr(error, "result_json", {})
        details = answer.get("parameters", {})
        return Refusal(
            getattr(response, "status_code", None) or response.status,  # requests', or aiohttp's.
            answer.get("description", ""),
            details.get("retry_after"),
            details.get("migrate_to_chat_id"),
        )


class TelebotHost(Host):
    loggers = ("TeleBot",)
    needs: ClassVar[tuple[str, ...]]  # The private parts of the host's bot.

    def __init__(self, bot: TelebotBot, arta: Arta, options: Options) -> None:
        if getattr(bot.own, "_arta_attached", False):
            raise RuntimeError("ARTA is attached to this bot already")
        super().__init__(arta, options)
        self.bot, self.own = bot, bot.own

    @classmethod
    def require(cls, own: Any, helper: object, request: str) -> None:
        library, versions = f"pyTelegramBotAPI {version.__version__}", "4.25 to 4.37"
        common = (
            "bot_id",
            "_user",
            "_get_middlewares",
            "_test_message_handler",
            "_handle_exception",
        )
        Adapter.require(library, versions, own, *common, *cls.needs)
        Adapter.require(library, versions, helper, request)

    def wrap(self, name: str, wrapper: Callable[..., Any]) -> None:
        """Replace a method of the host's bot. *wrapper* gets the original first."""
        self.adapter.override(self.own, name, partial(wrapper, getattr(self.own, name)))

    def hook(self) -> None:
        self.adapter.override(self.own, "_arta_attached", True)

    def parse(self, message: Json, pressed: Incoming) -> Incoming:
        return self.see(types.Message.de_json(message))  # type: ignore[no-untyped-call]

    def see(self, event: Parsed) -> Incoming:
        kind, body = contents_of(event)
        seen[body] = Seen(self.bot, kind)
        if self.bot.username is None and self.own._user is not None:
            self.bot.username = self.own._user.username
        return Incoming(body, self.bot, kind, body)

    def has_command(self, name: str) -> bool:
        return any(name in (_commands(handler) or ()) for handler in self.own.message_handlers)

    def entrances(self, event: Parsed) -> Sequence[Entrance]:
        return [
            Entrance(handler, self._admits(handler["filters"], event), _commands(handler))
            for handler in self.own.message_handlers
            if not _needs_a_state(handler)
        ]

    def has_menus(self) -> bool:
        has_states = any(map(_needs_a_state, self.own.message_handlers))
        return has_states or bool(self.own.callback_query_handlers)

    def _admits(self, filters: Json, message: Parsed) -> int:
        """The library's one filter that lists anyone is `chat_id`."""
        chats, listing = filters.get("chat_id"), type(self.own.custom_filters.get("chat_id"))
        if chats is None or not listing.__module__.startswith("telebot."):
            return MAYBE
        return min(MAYBE, as_asked(lambda: message.chat.id in chats))

    def guarded(self, question: Question, handler: Callable[[Any], Any]) -> Json:
        """Return the arguments that run the host's middlewares around *handler* alone."""
        only = {"function": handler, "pass_bot": False, "filters": {}}
        return {"message": question.typed.body, "handlers": [only], "update_type": "message"}

    def note_match(self, handler: Json, event: Parsed) -> None:
        if (known := seen.get(event)) is not None and known.turn is not None:
            known.has_matched = True
            known.turn.handled()
        if isinstance(event, types.Message) and self.is_news(event.from_user):
            self.note_served(handler, event, event.from_user)

    def note_state(self, key: tuple[Any, ...], state: Any, turn: Turn, event: Parsed) -> None:
        self.waits.note_state(key, state, turn, handled=seen[event].has_matched)

    def state_keys(self, event: Parsed) -> Iterator[tuple[tuple[Any, ...], Json]]:
        """Yield each key that its sender may have a state under, with `get_state`'s arguments."""
        message = getattr(event, "message", event)
        if "state" not in self.own.custom_filters or not isinstance(message, types.Message):
            return
        if event.from_user is None:
            return
        who = {"user_id": event.from_user.id, "chat_id": message.chat.id}
        yield tuple(who.values()), who
        # The library's filter and its StateContext also tell topics and business chats apart.
        where = {
            "business_connection_id": field(message, "business_connection_id"),
            "message_thread_id": message.message_thread_id if message.is_topic_message else None,
        }
        if any(where.values()):
            yield (*who.values(), *where.values()), who | where


def _commands(handler: Json) -> list[str] | None:
    names = handler["filters"].get("commands")
    return None if names is None else [name.lower() for name in names]


def _needs_a_state(handler: Json) -> bool:
    return "state" in handler["filters"]

"""The adapter of docs/adapters.md, on a library like the one that the page describes."""

import asyncio
import re
import sys
from contextlib import suppress
from types import SimpleNamespace
from typing import NamedTuple

import pytest

from tests.docs.blocks import run
from tests.support import Pause, senders_rest, statuses


class Event(NamedTuple):
    room: str
    text: str = ""
    data: str | None = None
    account: str = "ana"
    nick: str = "Ana"


class Error(Exception):
    pass


class TooFast(Error):
    seconds = 0


class NoSuchRoom(Error):
    pass


class Client:
    nick = "bot"

    def __init__(self):
        self.said, self.pause, self.refusals, self.buttons = asyncio.Queue(), Pause(), [], {}

    async def handle(self, event):
        if "think" in event.text:
            await self.pause()
            with suppress(Error):
                await self.say(event.room, "Yes.")

    async def say(self, room, text, buttons=()):
        if self.refusals and self.refusals[0][0] == room:
            raise self.refusals.pop(0)[1]
        self.said.put_nowait(text)
        self.buttons |= dict(buttons)

    async def close(self):
        self.said.put_nowait("closed")

    async def ask(self, text="", data=None):
        await self.handle(Event("ana", text, data))
        return await self.next_said()

    async def next_said(self):
        return await asyncio.wait_for(self.said.get(), 15)

    async def finish_thinking(self):
        self.pause.release()
        await self.thinking


@pytest.fixture
async def client(arta, monkeypatch):
    library = SimpleNamespace(Error=Error, TooFast=TooFast, NoSuchRoom=NoSuchRoom)
    monkeypatch.setitem(sys.modules, "parlor", library)
    client = Client()
    client.attachment = run("class Parlor(Platform)")["attach"](client, arta, stoppable=True)
    client.thinking = asyncio.create_task(client.handle(Event("#ops", "bot: think")))
    await client.pause.reached()
    yield client
    client.thinking.cancel()
    client.attachment.detach()


async def test_it_shows_a_running_turn_and_then_its_answer(client):
    assert re.search(r"Running\n• Parlor .*ops", await client.ask("/elsewhere"))
    await client.finish_thinking()
    assert await client.next_said() == "Yes."
    assert "answered" in await client.ask("/elsewhere")


async def test_a_refused_message_is_an_error(client):
    client.refusals.append(("#ops", TooFast()))
    await client.finish_thinking()
    assert "ended after an error (TooFast)" in await client.ask("/elsewhere")


async def test_its_buttons_ask_for_a_notice_and_stop_a_turn(client):
    await client.ask("/elsewhere")
    assert "I will tell you here" in await client.ask(data=client.buttons["Tell me when done"])
    replies = [await client.ask(data=client.buttons["Stop message"]), await client.next_said()]
    assert await client.thinking is None
    assert [reply.startswith("Stopped") for reply in replies] == [True, True]


async def test_a_notice_that_was_surely_not_sent_is_tried_again(client, arta, clock):
    await client.ask("/elsewhere notify")
    client.refusals.append(("ana", TooFast()))
    await client.finish_thinking()
    assert await client.next_said() == "Yes."
    await senders_rest(arta)
    assert (client.refusals, client.said.empty()) == ([], True)
    clock.now += 60
    assert (await client.next_said()).startswith("Answered")


async def test_a_closed_room_ends_its_requests(client, arta):
    await client.ask("/elsewhere notify")
    client.refusals.append(("ana", NoSuchRoom()))
    await client.finish_thinking()
    await senders_rest(arta)
    assert await client.next_said() == "Yes."
    assert "not waiting for any notice" in await client.ask("/elsewhere notify off")


async def test_what_is_due_is_sent_before_it_closes(client):
    await client.ask("/elsewhere notify")
    await client.finish_thinking()
    await client.close()
    said = [await client.next_said() for _ in range(3)]
    assert [text.partition(":")[0] for text in said] == ["Yes.", "Answered", "closed"]


async def test_a_detach_undoes_it(client, arta):
    client.attachment.detach()
    assert (statuses(arta), {"handle", "say", "close"} & set(vars(client))) == (["active"], set())

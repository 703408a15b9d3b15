"""A host on the real slack-bolt. A test writes its listeners once, as async, for both apps."""

import asyncio
import inspect
import json
import time
from concurrent.futures import ThreadPoolExecutor
from threading import Barrier
from typing import NamedTuple
from urllib.parse import urlencode

from slack_bolt import App, BoltRequest
from slack_bolt.async_app import AsyncApp, AsyncBoltRequest
from slack_sdk import WebClient
from slack_sdk.signature import SignatureVerifier
from slack_sdk.web.async_client import AsyncWebClient

import arta_slack
from arta_bot._stand_ins import _slack_payloads as payloads
from tests.adapters.slack import bodies
from tests.adapters.slack.gate import Gate
from tests.support import eventually

SECRET, TOKEN = "signing-secret", "xoxb-stand-in-slack-token"


class Shown(NamedTuple):
    """A message as a person sees it."""

    text: str
    links: list
    buttons: dict
    raw: dict

    @classmethod
    def of(cls, raw):
        payloads.checked_buttons(raw)
        (section,) = payloads.elements(raw, "rich_text")
        return cls(
            payloads.shown_text(raw, bodies.NAMES),
            [part for part in section["elements"] if part["type"] != "text"],
            {button["text"]["text"]: button for button in payloads.elements(raw, "actions")},
            raw,
        )


async def done(result):
    """Return the result of a call to Bolt, which only an AsyncApp's has to be awaited for."""
    return await result if inspect.isawaitable(result) else result


class SlackHost:
    def __init__(self, server, is_async, threads=5, token=TOKEN, **options):
        self.server, self.is_async = server, is_async
        self._gates, self._attachments = [], []
        options.setdefault("signing_secret", SECRET)
        if is_async:
            self.app = AsyncApp(client=server.client(AsyncWebClient, token), **options)
        else:
            self._threads = options["listener_executor"] = ThreadPoolExecutor(threads)
            self.app = App(client=server.client(WebClient, token), **options)
        self._tasks_before = asyncio.all_tasks()

    def attach(self, arta, **options):
        self._attachments.append(arta_slack.attach(self.app, arta, **options))
        return self._attachments[-1]

    def gate(self):
        self._gates.append(gate := Gate())
        return gate

    def fit(self, function):
        """Return an async *function* as this app takes it."""
        if self.is_async:
            return function

        def plain(*args, **kwargs):
            return asyncio.run(function(*args, **kwargs))

        plain.__wrapped__, plain.__name__ = function, function.__name__
        return plain

    def on(self, kind, *what):
        return lambda function: getattr(self.app, kind)(*what)(self.fit(function))

    def request(self, body, secret=SECRET, **headers):
        if "event" in body:
            raw, kind = json.dumps(body), "application/json"
        else:
            body = {
                "response_url": f"{self.server.response_url('C')}{body.get('trigger_id')}",
                **body,
            }
            raw = urlencode(body if "command" in body else {"payload": json.dumps(body)})
            kind = "application/x-www-form-urlencoded"
        now = str(int(time.time()))
        headers |= {
            "content-type": kind,
            "x-slack-request-timestamp": now,
            "x-slack-signature": SignatureVerifier(secret).generate_signature(
                timestamp=now, body=raw
            ),
        }
        return (AsyncBoltRequest if self.is_async else BoltRequest)(body=raw, headers=headers)

    async def send(self, body, **options):
        """Deliver a signed request, and return the response."""
        request = self.request(body, **options)
        if self.is_async:
            return await self.app.async_dispatch(request)
        return await asyncio.to_thread(self.app.dispatch, request)

    async def handle(self, *requests, **options):
        """Deliver each, and wait until all listeners have ended. Return the last response."""
        for body in requests:
            response = await self.send(body, **options)
            await self.drain()
        return response

    async def drain(self):
        if self.is_async:
            await eventually(lambda: not self._listener_tasks())
        else:  # Each thread has ended its earlier work once all of them meet.
            meeting = Barrier(self._threads._max_workers, timeout=10)
            waits = [self._threads.submit(meeting.wait) for _ in range(meeting.parties)]
            await asyncio.gather(*map(asyncio.wrap_future, waits))

    def _listener_tasks(self):
        tasks = asyncio.all_tasks() - self._tasks_before
        return [task for task in tasks if "slack_bolt" in task.get_coro().cr_code.co_filename]

    async def ask(self, line="/elsewhere", *args, **fields):
        before = len(self.server.called("respond"))
        response = await self.send(bodies.command(line, *args, **fields))
        assert response.status == 200
        if response.body:
            return Shown.of(json.loads(response.body))
        return Shown.of(*await eventually(lambda: self.server.called("respond")[before:]))

    async def press(self, button, *args):
        """Press a button of ARTA's, and return the reply."""
        before = len(self.server.called("respond"))
        response = await self.send(bodies.press(button, *args))
        (reply,) = await eventually(lambda: self.server.called("respond")[before:])
        assert (response.status, response.body) == (200, "")
        return Shown.of(reply)

    async def close(self):
        for gate in self._gates:
            gate.open()
        await self.drain()
        for attachment in self._attachments:
            attachment.detach()
        if not self.is_async:
            self._threads.shutdown()

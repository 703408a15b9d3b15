"""Slack's Web API, response URLs and Socket Mode, on the loopback interface.

It has a thread of its own, as `App` blocks while it calls.
"""

import asyncio
import json
import queue
import threading
import uuid
from collections import defaultdict, deque
from typing import NamedTuple

from aiohttp import web

from tests.adapters.slack.bodies import BOT, TEAM


class Call(NamedTuple):
    method: str  # "respond" for a response URL.
    fields: dict
    token: str | None


class SlackServer:
    def __init__(self):
        self.calls = []
        self.refusals = defaultdict(deque)  # By method: the errors that its next calls get.
        self._acks, self._socket, self.connected = queue.Queue(), None, threading.Event()
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)

    def __enter__(self):
        self._thread.start()
        self._on_own_thread(self._start())
        return self

    def __exit__(self, *details):
        self._on_own_thread(self._runner.cleanup())
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    def called(self, method):
        return [call for call in self.calls if call.method == method]

    def push(self, kind, body):
        """Send a request over Socket Mode, and return what the app acknowledges it with."""
        envelope = {"type": kind, "envelope_id": uuid.uuid4().hex, "payload": body}
        self._on_own_thread(self._socket.send_json(envelope))
        return self._acks.get(timeout=10).get("payload")

    def _on_own_thread(self, work):
        return asyncio.run_coroutine_threadsafe(work, self._loop).result(10)

    async def _start(self):
        app = web.Application()
        app.router.add_route("*", "/api/{method}", self._api)
        app.router.add_post("/respond", self._respond)
        app.router.add_get("/socket", self._socket_mode)
        self._runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.1)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0).start()
        self.url = f"http://127.0.0.1:{self._runner.addresses[0][1]}"
        self.api_url = f"{self.url}/api/"

    async def _api(self, request):
        method = request.match_info["method"]
        if request.content_type == "application/json":
            fields = json.loads(await request.text() or "{}")
        else:
            fields = {**request.query, **await request.post()}
        if method == "auth.test":
            return _ok(team_id=TEAM, user_id=BOT, bot_id="B1", url="", team="acme", user="bot")
        if method == "apps.connections.open":
            return _ok(url=f"{self.url.replace('http', 'ws')}/socket")
        token = request.headers.get("Authorization", "").removeprefix("Bearer ")
        self.calls.append(Call(method, fields, token))
        error = self.refusals[method].popleft() if self.refusals[method] else _malformed(fields)
        if error == "ratelimited":
            body = {"ok": False, "error": error}
            return web.json_response(body, status=429, headers={"Retry-After": "30"})
        if error == "hang up":
            request.transport.close()
        if error:
            return web.json_response({"ok": False, "error": error})
        return _ok(channel=fields.get("channel"), ts="1800000001.000100")

    async def _respond(self, request):
        fields = await request.json()
        self.calls.append(Call("respond", fields, None))
        error = self.refusals["respond"].popleft() if self.refusals["respond"] else None
        error = error or _malformed(fields)
        return web.Response(text=error or "ok", status=400 if error else 200)

    async def _socket_mode(self, request):
        self._socket = socket = web.WebSocketResponse()
        await socket.prepare(request)
        await socket.send_json({"type": "hello"})
        self.connected.set()
        async for message in socket:
            self._acks.put(message.json())
        return socket


def _ok(**fields):
    return web.json_response({"ok": True, **fields})


def _malformed(fields):
    return None if keeps_slacks_limits(fields) else "invalid_blocks"


def keeps_slacks_limits(message):
    rows = [b["elements"] for b in message.get("blocks") or [] if b["type"] == "actions"]
    return len(message.get("text") or "") <= 4000 and all(
        0 < len(row) <= 25
        and len({button["action_id"] for button in row}) == len(row)
        and all(0 < len(button["text"]["text"]) <= 75 for button in row)
        for row in rows
    )

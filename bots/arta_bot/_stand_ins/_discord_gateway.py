"""A stand-in for Discord's gateway: identify, heartbeat, dispatch and resume."""

import asyncio
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from itertools import count

from aiohttp import WSMsgType, web

from arta_bot._stand_ins._server import Json

_DISPATCH, _HEARTBEAT, _IDENTIFY, _RESUME, INVALID_SESSION, _HELLO, _ACK = 0, 1, 2, 6, 9, 10, 11
_PRIVILEGED = 1 << 1 | 1 << 8 | 1 << 15  # Members, presences, message content.
MESSAGE_CONTENT = 1 << 15


class Session:
    """One shard's events. They are kept, so that a resume can replay them."""

    def __init__(self, shard: list[int], intents: int) -> None:
        self.shard, self.intents = shard, intents
        self.socket: web.WebSocketResponse | None = None
        self._sequence = count(1)
        self._sent: deque[Json] = deque(maxlen=2000)
        self._outgoing: asyncio.Queue[Json] = asyncio.Queue()

    def serves(self, guild_id: int) -> bool:
        return (guild_id >> 22) % self.shard[1] == self.shard[0]

    def dispatch(self, event: str, data: Json) -> None:
        frame = {"op": _DISPATCH, "t": event, "s": next(self._sequence), "d": data}
        self._sent.append(frame)
        self._outgoing.put_nowait(frame)

    def connect(self, socket: web.WebSocketResponse, after: int) -> "asyncio.Task[None]":
        self.socket, self._outgoing = socket, asyncio.Queue()
        for frame in self._sent:
            if frame["s"] > after:
                self._outgoing.put_nowait(frame)
        return asyncio.create_task(_pump(self._outgoing, socket))


class Gateway:
    def __init__(
        self,
        token: Callable[[], str],
        greet: Callable[[Session, str], None],
        note: Callable[[str, Json], None],
    ) -> None:
        self.sessions: dict[str, Session] = {}
        self.allows_privileged = False
        self.heartbeat_interval = 41.25  # Seconds, for connections still to come.
        self.logins = 0  # Today's, of the 1,000 after which Discord resets the token.
        self._token, self._greet, self._note = token, greet, note

    async def handle(self, request: web.Request) -> web.WebSocketResponse:
        socket = web.WebSocketResponse(timeout=1)
        await socket.prepare(request)
        hello = {"heartbeat_interval": self.heartbeat_interval * 1000}
        await socket.send_json(frame_of(_HELLO, hello))
        pump = None
        try:
            async for received in socket:
                frame: Json = received.json() if received.type is WSMsgType.TEXT else {"op": None}
                if frame["op"] == _HEARTBEAT:
                    await self._answer_heartbeat(socket)
                elif frame["op"] in (_IDENTIFY, _RESUME):
                    pump = await self._admit(socket, frame["op"], frame["d"])
        finally:
            if pump is not None:
                pump.cancel()
        return socket

    async def _answer_heartbeat(self, socket: web.WebSocketResponse) -> None:
        await socket.send_json(frame_of(_ACK))

    async def _admit(
        self, socket: web.WebSocketResponse, op: int, data: Json
    ) -> "asyncio.Task[None] | None":
        pump = None
        if data["token"] != self._token():
            await socket.close(code=4004)
        elif op == _RESUME and data["session_id"] not in self.sessions:
            await socket.send_json(frame_of(INVALID_SESSION, False))
        elif op == _RESUME:
            session = self.sessions[data["session_id"]]
            pump = session.connect(socket, data["seq"] or 0)
            session.dispatch("RESUMED", {})
            self._note("RESUME", {})
        elif data["intents"] & _PRIVILEGED and not self.allows_privileged:
            await socket.close(code=4014)
        else:
            session = Session(data.get("shard", [0, 1]), data["intents"])
            name = f"session-{session.shard[0]}"
            self.sessions[name] = session
            self.logins += 1
            pump = session.connect(socket, 0)
            self._greet(session, name)
            self._note("IDENTIFY", {"intents": session.intents})
        return pump


def frame_of(op: int, data: object = None) -> Json:
    return {"op": op, "d": data, "s": None, "t": None}


async def _pump(outgoing: "asyncio.Queue[Json]", socket: web.WebSocketResponse) -> None:
    with suppress(ConnectionError):
        while True:
            await socket.send_json(await outgoing.get())

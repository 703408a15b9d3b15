"""Sends a round of calls to Redis in one round trip, and waits for orders."""

import hashlib
import time
from collections.abc import Iterable, Sequence
from importlib.resources import files
from typing import Any

import redis
from redis.exceptions import NoScriptError

from arta_core._store.driver import TIMEOUT, Call, Client, Driver, Listener
from arta_redis import _format
from arta_redis._calls import millis, reply_to, request_for
from arta_redis._connection import explained, new_connection
from arta_redis._upgrade import upgrade

_SCRIPT = b"\n".join(
    files("arta_redis").joinpath("script", f"{part}.lua").read_bytes()
    for part in ("start", "indexes", "rows", "reads", "leases", "values", "upgrade", "end")
)
_SCRIPT_SHA = hashlib.sha1(_SCRIPT, usedforsecurity=False).hexdigest()
_SEND_AT = 32_768  # Bytes. Redis works on these while the next calls are being encoded.
_CHECK_EVERY = 0.5  # Seconds between a listener's looks at its own flag. Nothing is sent.


class RedisDriver(Driver):
    def __init__(self, url: str, client: Client) -> None:
        self._url, self._client = url, client
        self._prefix = _format.prefix_of(client.namespace)
        self._connection = new_connection(url)
        self._is_open = False

    def run(self, calls: Sequence[Call[Any]], offset: float) -> list[Any]:
        replies: list[Any] = []
        while len(replies) < len(calls):
            was_open, unanswered = self._is_open, calls[len(replies) :]
            try:
                self._send(request_for(call, self._client.lease, offset) for call in unanswered)
                for _ in unanswered:
                    replies.append(self._connection.read_response())
            except Exception as error:
                self.close()  # Else the next call could read this one's reply.
                if "ARTA_UPGRADE" in str(error):
                    self._upgrade()
                # While it was idle, Redis may have lost the connection or the script.
                elif not (was_open and isinstance(error, redis.ConnectionError | NoScriptError)):
                    raise explained(error) from None
        return [reply_to(call, reply, offset) for call, reply in zip(calls, replies, strict=True)]

    def listen(self) -> Listener:
        return _Listener(self._url, f"{self._prefix}orders")

    def close(self) -> None:
        self._is_open = False
        self._connection.disconnect()

    def _upgrade(self) -> None:
        def run(*request: str | bytes) -> Any:
            self._send([request])
            return self._connection.read_response()

        try:
            upgrade(run)
        except Exception as error:
            self.close()
            raise explained(error) from None

    def _send(self, requests: Iterable[Sequence[str | bytes]]) -> None:
        connection, prefix, client = self._connection, self._prefix, self._client
        common = (1, f"{prefix}version", _format.VERSION, prefix, client.process)
        unsent = bytearray()
        for request in requests:
            if len(unsent) >= _SEND_AT:
                connection.send_packed_command([unsent], check_health=False)
                unsent.clear()
            script = ("EVALSHA", _SCRIPT_SHA) if self._is_open else ("EVAL", _SCRIPT)
            self._is_open = True
            unsent += b"".join(connection.pack_command(*script, *common, *request))
        connection.send_packed_command([unsent], check_health=False)


class _Listener(Listener):
    def __init__(self, url: str, stream: str) -> None:
        self._connection, self._stream = new_connection(url), stream
        self._is_interrupted = False

    def wait(self, after: str, seconds: float) -> bool:
        read = ("XREAD", "COUNT", 1, "BLOCK", millis(seconds), "STREAMS", self._stream, after)
        try:
            self._connection.send_command(*read)
            give_up = time.monotonic() + seconds + TIMEOUT
            while not self._is_interrupted:
                if self._connection.can_read(timeout=_CHECK_EVERY):
                    return bool(self._connection.read_response())
                if time.monotonic() > give_up:
                    raise redis.TimeoutError
        except Exception as error:
            self.close()
            raise explained(error) from None
        return False

    def interrupt(self) -> None:
        # Closing the socket from here would free its number for reuse while that thread reads it.
        self._is_interrupted = True

    def close(self) -> None:
        self._connection.disconnect()

"""The store that users name, and its driver, which makes a round of calls in one round trip."""

import hashlib
import logging
import time
from collections.abc import Iterator, Sequence
from importlib.resources import files
from typing import Any

import redis
from redis.exceptions import NoScriptError

from arta_core._store.driver import TIMEOUT, Call, Client, Driver, Listener, Write
from arta_core._store.shared import SharedStore
from arta_redis._calls import millis, pack, prefix_of, reply_to, request_for
from arta_redis._connection import check_url, explained, new_connection
from arta_redis._upgrade import upgrade

VERSION = 2

_SCRIPT = files("arta_redis").joinpath("store.lua").read_bytes()
_SCRIPT_SHA = hashlib.sha1(_SCRIPT, usedforsecurity=False).hexdigest()
_CALLS_A_BATCH = 100  # Redis serves nobody else meanwhile, so this is a few milliseconds.
_CHECK_EVERY = 0.5  # Seconds between a listener's looks at its own flag. Nothing is sent.


class RedisStore(SharedStore):
    """Lets the processes in one namespace share sessions, jobs, job keys and links.

    Args:
        url: `redis://`, `rediss://` or `unix://`, as redis-py reads it. Nothing connects until
            the first use.
        namespace: Agents see each other only within one. None: the agent's name.
        lease: Seconds after a process's death until its work reads "interrupted" and its job
            keys are free.
    """

    def __init__(self, url: str, namespace: str | None = None, lease: float = 15) -> None:
        self._url = check_url(url)
        super().__init__(namespace, lease, logging.getLogger("arta_redis"))

    def _driver(self, client: Client) -> Driver:
        return RedisDriver(self._url, client)

    def _keeps_every_write(self) -> bool | None:
        """Ask whether the server has an append-only file. None if it does not say."""
        connection = new_connection(self._url)
        try:
            connection.send_command("INFO", "persistence")
            lines = connection.read_response().splitlines()
        except (redis.RedisError, OSError):
            return None
        finally:
            connection.disconnect()
        return True if b"aof_enabled:1" in lines else False if b"aof_enabled:0" in lines else None


class RedisDriver(Driver):
    def __init__(self, url: str, client: Client) -> None:
        self._url, self._client = url, client
        self._prefix = prefix_of(client.namespace)
        self._connection = new_connection(url)
        self._is_open = False

    def run(self, calls: Sequence[Call[Any]], offset: float) -> list[Any]:
        replies: list[Any] = []
        while len(replies) < len(calls):
            was_open = self._is_open
            try:
                self._send(calls[len(replies) :], offset)
                while len(replies) < len(calls):
                    replies += self._connection.read_response()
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
        try:
            upgrade(self._connection, self._prefix)
        except Exception as error:
            self.close()
            raise explained(error) from None

    def _send(self, calls: Sequence[Call[Any]], offset: float) -> None:
        """Redis works on each batch while the next is being encoded."""
        prefix, client = self._prefix, self._client
        common = (1, f"{prefix}version", VERSION, prefix, client.process)
        for batch in _batches(calls):
            script = ("EVALSHA", _SCRIPT_SHA) if self._is_open else ("EVAL", _SCRIPT)
            self._is_open = True
            requests = pack([request_for(call, client.lease, offset) for call in batch])
            self._connection.send_command(*script, *common, requests, check_health=False)


def _batches(calls: Sequence[Call[Any]]) -> Iterator[Sequence[Call[Any]]]:
    """Calls share a run of the script, which costs more than most of them do."""
    start = 0
    for end, call in enumerate(calls, 1):
        if isinstance(call, Write) or end - start == _CALLS_A_BATCH or end == len(calls):
            yield calls[start:end]
            start = end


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

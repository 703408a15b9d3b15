"""The stand-in for Slack on a thread of its own, as `App` blocks while it calls."""

import asyncio
import json
import threading
from functools import wraps

from slack_sdk import WebClient
from slack_sdk.web.async_client import AsyncWebClient

from tests.adapters.slack.bodies import OPS
from tests.stand_ins import Refusal, SlackStandIn

# What a child process runs first, to the same end as `keep_to_loopback`.
ONLY_LOOPBACK = """
import os
from slack_sdk import WebClient
from slack_sdk.web.async_client import AsyncWebClient

def guarded(api_call):
    def call(client, *args, **options):
        assert client.base_url.startswith("http://127.0.0.1:")
        return api_call(client, *args, **options)
    call.__wrapped__ = api_call
    return call

for kind in (WebClient, AsyncWebClient):
    kind.api_call = guarded(kind.api_call)
assert not any(name.lower() in ("http_proxy", "https_proxy") for name in os.environ)
"""


def keep_to_loopback(monkeypatch):
    """Fail any call of the library's to another address, before it is sent."""

    def guarded(api_call):
        @wraps(api_call)
        def call(client, *args, **options):
            assert client.base_url.startswith("http://127.0.0.1:")
            return api_call(client, *args, **options)

        return call

    for kind in (WebClient, AsyncWebClient):
        monkeypatch.setattr(kind, "api_call", guarded(kind.api_call))
    for name in ("HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy"):
        monkeypatch.delenv(name, raising=False)  # slack_sdk does not heed no_proxy.


class SlackServer(SlackStandIn):
    """Wait for it with `eventually`: its own ways to wait belong to its loop."""

    def __enter__(self):
        self.channel(OPS, "ops")
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        return self._on_own_thread(self.__aenter__())

    def __exit__(self, *details):
        self._on_own_thread(self.__aexit__())
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()
        for thread in threading.enumerate():  # One that waited for an answer would log later.
            if thread.name == "arta-slack":
                thread.join(10)

    @property
    def sent(self):
        """The calls so far, but for those with which Bolt signs in."""
        return [call for call in self.calls if call.name != "auth.test"]

    def client(self, kind, token):
        """Return a client that reaches this server, and no other."""
        self.tokens.add(token)
        client = kind(token, f"{self.api_url}/")
        client.proxy = None
        assert client.base_url.startswith("http://127.0.0.1:")
        return client

    def refuse(self, method, *codes):
        self.fail(method, *(Refusal(200, code) for code in codes))

    def acknowledge(self, chat, body):
        """Show what an app has acknowledged a command with over HTTP."""
        if body:
            self._answer_request(chat, json.loads(body))

    def _on_own_thread(self, work):
        return asyncio.run_coroutine_threadsafe(work, self._loop).result(10)

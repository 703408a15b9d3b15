"""Fixtures for the tests of every model library, here and in tests/heavy/agents."""

import asyncio
import os
import sys

import pytest

import arta_llm
from tests.chat import Chat
from tests.llm.server import ModelServer

__all__ = ["attach", "attached", "driver", "notices", "only_loopback", "server"]

# Without these, libraries call home. litellm does so as it is imported.
OFFLINE = {
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS": "True",
    "LITELLM_MODE": "PRODUCTION",  # Else it reads any .env file above its own folder.
    "LANGSMITH_TRACING_V2": "false",
    "OPENAI_AGENTS_DISABLE_TRACING": "true",
}
_SETTINGS = ("CLAUDE", "GEMINI_", "GOOGLE_", "LANGCHAIN_", "LANGSMITH_", "LITELLM_", "OLLAMA_")
_strays = None


def _refuse_other_hosts(name, arguments):
    if _strays is not None and name in ("socket.getaddrinfo", "socket.connect"):
        address = arguments if name == "socket.getaddrinfo" else arguments[1]
        if isinstance(address, tuple) and address[0] not in ("127.0.0.1", b"127.0.0.1", None):
            _strays.append(address[0])
            raise OSError("a test may reach only loopback")


sys.addaudithook(_refuse_other_hosts)


@pytest.fixture(autouse=True)
def only_loopback(_own_environment, monkeypatch):
    """Refuse any connection to another host, and fail the test that tries one."""
    global _strays
    for name in list(os.environ):
        if name.upper().startswith(_SETTINGS) or name.upper().endswith("_PROXY"):
            monkeypatch.delenv(name)
    for name, value in OFFLINE.items():
        monkeypatch.setenv(name, value)
    _strays = []
    yield
    tried, _strays = _strays, None
    assert tried == []


@pytest.fixture
def server():
    with ModelServer() as started:
        yield started
    assert started.strays == []


@pytest.fixture
def attach(request):
    def attach(arta, **options):
        attachment = arta_llm.attach(arta, **options)
        request.addfinalizer(attachment.detach)
        return attachment

    return attach


@pytest.fixture
def attached(arta, attach):
    return attach(arta)


@pytest.fixture
async def driver(request, server, tmp_path):
    """The test class's driver. The test fails if the loop reports anything."""
    reports = []
    asyncio.get_running_loop().set_exception_handler(lambda loop, report: reports.append(report))
    made = request.cls.Driver(server, tmp_path)
    async with made.stack:
        yield made
    assert [report for report in reports if not made.is_own_report(report)] == []


@pytest.fixture
async def notices(arta):
    """The texts of the notices that a bot has sent."""
    sent = []

    class Bot(Chat):
        async def send_notice(self, asker, text):
            sent.append(text)

    async with arta:
        Bot(arta)
        yield sent

"""Fixtures for the tests of every model library, here and in tests/heavy/agents."""

import asyncio
import os
import re
import sys
from functools import cache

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
_SETTINGS = re.compile(
    r"(?i)(ANTHROPIC|CLAUDE|GEMINI|GOOGLE|LANG[CS]|LITELLM|OLLAMA|OPENAI).*|.*_PROXY"
)
_strays = None


def offline(environment):
    """Return *environment* without the developer's keys and addresses, and with no telemetry."""
    return {
        name: environment[name] for name in environment if not _SETTINGS.fullmatch(name)
    } | OFFLINE


def claude_environment(url, home):
    """Return what keeps the Claude CLI in the folder *home*, and with the server at *url*."""
    return {
        **dict.fromkeys(["HOME", "CLAUDE_CONFIG_DIR"], str(home)),
        # Whatever it meant for another host would come to that server, and go no further.
        **dict.fromkeys(["ANTHROPIC_BASE_URL", "HTTP_PROXY", "HTTPS_PROXY"], url),
        "ANTHROPIC_API_KEY": "none",
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        "CLAUDE_CODE_MAX_RETRIES": "0",
        "DISABLE_AUTOUPDATER": "1",
        "DISABLE_ERROR_REPORTING": "1",
        "DISABLE_TELEMETRY": "1",
    }


def _refuse_other_hosts(name, arguments):
    if _strays is not None and name in ("socket.getaddrinfo", "socket.connect"):
        address = arguments if name == "socket.getaddrinfo" else arguments[1]
        if isinstance(address, tuple) and address[0] not in ("127.0.0.1", b"127.0.0.1", None):
            _strays.append(address[0])
            raise OSError("a test may reach only loopback")


@cache
def _audit():
    sys.addaudithook(_refuse_other_hosts)  # It lasts, and would slow a benchmark that imports this.


@pytest.fixture(autouse=True)
def only_loopback(_own_environment, monkeypatch):
    """Refuse any connection to another host, and fail the test that tries one."""
    global _strays
    for name in set(os.environ) - set(offline(os.environ)):
        monkeypatch.delenv(name)
    for name, value in OFFLINE.items():
        monkeypatch.setenv(name, value)
    _audit()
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

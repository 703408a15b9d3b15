import pytest

pytest.importorskip("slack_bolt")

from arta_core import Arta
from arta_sqlite import SqliteStore
from tests.adapters.slack.host import SlackHost
from tests.adapters.slack.server import SlackServer, keep_to_loopback


@pytest.fixture
def slack(monkeypatch):
    keep_to_loopback(monkeypatch)
    with SlackServer() as server:
        yield server


@pytest.fixture(params=["App", "AsyncApp"])
def kind(request):
    return request.param


@pytest.fixture
async def new_host(slack, kind, stack):
    def make(**options):
        host = SlackHost(slack, kind == "AsyncApp", **options)
        stack.push_async_callback(host.close)
        return host

    yield make
    await stack.aclose()  # While the server still answers.


@pytest.fixture
async def host(new_host):
    """An app that is not attached yet."""
    return new_host()


@pytest.fixture
async def process(tmp_path, clock, stack):
    """Return the Arta of one more process. All of them share a store."""

    async def start(**options):
        store = SqliteStore(tmp_path / "arta.db")
        return await stack.enter_async_context(Arta("agent", clock=clock, store=store, **options))

    return start

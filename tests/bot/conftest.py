import asyncio

import pytest

from arta_bot._demo._stage import settings_for
from arta_bot._responder import say_where_else
from arta_bot._service import serve


@pytest.fixture
def connected(telegram, gateway):
    async def wait():
        await telegram.until(lambda: telegram.called("getUpdates"), 30)
        await gateway.until(lambda: gateway.commands, 30)

    return wait


@pytest.fixture
async def start_bot(telegram, gateway, connected, mocker):
    """Run the bot in this process, and return its Arta."""
    mocker.patch("arta_bot._retry.PAUSES", (0, 0, 0, 0))
    stop, running = asyncio.Event(), []

    async def start(responder=say_where_else, **changes):
        settings = settings_for(telegram, gateway).model_copy(update=changes)
        arta = settings.new_arta()
        running.append(asyncio.create_task(serve(settings, arta, responder, stop)))
        await connected()
        return arta

    yield start
    stop.set()
    await asyncio.gather(*running)

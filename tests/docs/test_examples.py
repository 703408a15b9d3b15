from pathlib import Path

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer

from tests.hosts import DC_ANA, OPS, TG_ANA, TG_BO
from tests.support import ROOT, eventually


@pytest.fixture
def start(children, env):
    return lambda name, *args, **more: children.python(
        Path(__file__).with_name("redirected.py"), ROOT / "examples" / name, *args, **env, **more
    )


async def ask(server, *message):
    server.say(*message)
    return (await server.reply(30)).text


async def test_telegram_bot(start, telegram):
    await start("telegram_bot.py")
    await ask(telegram, TG_ANA, "/slow", OPS)
    assert "Running\n• Telegram Ops: thinking hard" in await ask(telegram, TG_ANA, "/elsewhere")


async def test_discord_bot(start, gateway):
    await start("discord_bot.py")
    await gateway.until(lambda: gateway.called("IDENTIFY"), 30)
    assert [command["name"] for command in gateway.commands] == ["slow", "elsewhere"]
    gateway.slash(DC_ANA, "slow", gateway.general)
    await gateway.reply()
    gateway.slash(DC_ANA, "elsewhere")
    assert "Running\n• <#5001>: thinking hard" in (await gateway.reply()).text


async def test_long_job(start, telegram):
    await start("long_job.py")
    await ask(telegram, TG_ANA, "/export", OPS)
    assert await ask(telegram, TG_ANA, "/export") == "This is already running."
    telegram.say(TG_ANA, "/elsewhere")
    answer = await telegram.reply()
    assert "/10, uploading" in answer.text
    telegram.press(TG_ANA, answer, "Stop")
    assert (await telegram.reply()).text.startswith("Stopped Export invoices")


async def test_llm_bot_sends_each_person_their_own_block_and_keeps_none(start, telegram):
    sent = []

    async def complete(request):
        sent.append((await request.json())["messages"])
        message = {"role": "assistant", "content": "Sure."}
        return web.json_response(
            {"choices": [{"index": 0, "finish_reason": "stop", "message": message}]}
        )

    app = web.Application()
    app.router.add_post("/v1/chat/completions", complete)
    async with TestServer(app) as model:
        await start(
            "llm_bot.py",
            MODEL="any",
            OPENAI_API_KEY="none",
            OPENAI_BASE_URL=str(model.make_url("/v1")),
        )
        for message in [
            (TG_ANA, "@arta_bot hi", OPS),
            (TG_ANA, "one"),
            (TG_ANA, "two"),
            (TG_BO, "hi"),
        ]:
            assert await ask(telegram, *message) == "Sure."
    assert ['chat="Telegram Ops"' in messages[-1]["content"] for messages in sent] == [
        False,
        True,
        True,
        False,
    ]
    assert [message["content"] for message in sent[2][1:-1]] == ["one", "Sure."]


async def test_a_bot_hands_jobs_to_a_worker_that_outlives_a_failure_and_a_stop(start, telegram):
    async def until_answer_has(words):
        async def shown():
            return words in await ask(telegram, TG_ANA, "/elsewhere")

        await eventually(shown, 30)

    carmen = telegram.user(13, "Carmen")
    await start("worker.py", "bot")
    for person, command in ((TG_BO, "/export x"), (TG_ANA, "/export"), (carmen, "/export 1")):
        assert (await ask(telegram, person, command)).startswith("Queued.")
    await until_answer_has("Export invoices: queued")

    await start("worker.py", "worker")
    notice = await telegram.reply(30)
    assert (notice.chat, notice.text.partition(":")[0]) == (TG_BO["id"], "Failed")
    await until_answer_has("/30, uploading")

    telegram.say(TG_ANA, "/elsewhere stop")
    told = {}
    while carmen["id"] not in told:
        reply = await telegram.reply(30)
        told[reply.chat] = reply.text
    assert told[TG_ANA["id"]].startswith("Stopped")
    assert told[carmen["id"]].startswith("Done: Export invoices")

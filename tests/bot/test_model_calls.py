"""A responder that calls a model."""

import signal
import sys
from types import ModuleType

from tests.hosts import OPS, TG_ANA
from tests.llm.server import WIRES, Answer, ModelServer
from tests.processes import finished
from tests.support import MARKER, eventually

RESPONDER = """
import openai

async def respond(text, arta):
    messages = [{"role": "user", "content": text}]
    reply = await openai.AsyncOpenAI().chat.completions.create(model="any", messages=messages)
    return reply.choices[0].message.content
"""


async def test_its_call_is_a_step_and_even_a_debug_log_holds_no_prompt(
    children, env, telegram, tmp_path
):
    (tmp_path / "my_bot.py").write_text(RESPONDER)
    with ModelServer() as model:
        model.will_send(Answer([gate := model.gate(), WIRES["openai"].whole]))
        keys = {"OPENAI_API_KEY": "none", "OPENAI_BASE_URL": model.url, "ARTA_LOG_LEVEL": "debug"}
        bot = await children.start_arta("run", **env, **keys, ARTA_RESPONDER="my_bot:respond")
        telegram.say(TG_ANA, f"@arta_bot {MARKER}", OPS)
        await eventually(gate.reached.is_set, 60)
        telegram.say(TG_ANA, "/elsewhere")
        assert "Telegram Ops: text message, calling the model" in (await telegram.reply()).text
        gate.open()
        assert (await telegram.reply()).text == MARKER
    bot.send_signal(signal.SIGTERM)
    assert all(" INFO arta_bot: " in line for line in (await finished(bot)).err.splitlines())


async def test_an_sdk_of_unknown_shape_is_only_a_warning(start_bot, telegram, mocker, caplog):
    unknown = {name: ModuleType(name) for name in ("openai", "openai._base_client")}
    mocker.patch.dict(sys.modules, unknown)
    await start_bot()
    assert "cannot attach to openai" in caplog.text
    telegram.say(TG_ANA, "hi")
    assert "no work" in (await telegram.reply()).text

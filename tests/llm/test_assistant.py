"""examples/assistant.py as it is, with a model that does what each message asks for."""

import json
import re

from tests.hosts import DC_ANA, DC_BO, TG_ANA, TG_BO
from tests.llm.server import WIRES, Answer
from tests.llm.wires import encoded
from tests.support import ROOT, eventually

WIRE = WIRES["openai"]


def model_with(gate, asked):
    """Return a model that knows only what its request holds. Its research waits at *gate*."""

    def says(text, *before):
        return Answer([*before, encoded(WIRE.completion({"content": text}, "stop"))])

    def answer(path, body):
        first, *_, last = json.loads(body)["messages"]
        text = last["content"]
        asked.append((first["content"], text))
        if first["content"].startswith("Research"):
            return says("Fly on a Tuesday.", gate)
        if text.endswith("cheap flights"):
            return WIRE.calls(False, "task_tool", {"task": "comparing flights"})
        if last["role"] == "tool" and last["tool_call_id"] == "call_task_tool":
            return WIRE.calls(False, "research", {"question": "Which day?"})
        if last["role"] == "user" and not text.endswith("?"):
            # The turn that has just answered in this chat may still be listed too.
            (handle,) = re.findall(r'task="comparing flights".* handle="(\w+)"', text)
            tool = "stop_tool" if text.endswith("Stop it") else "notify_tool"
            return WIRE.calls(False, tool, {"handle": handle})
        return says(text)

    return answer


async def test_a_person_follows_and_stops_research_from_another_chat(
    children, env, telegram, gateway, server
):
    async def ask(text):
        gateway.say(DC_ANA, text)
        return (await gateway.reply(30)).text

    async def start_research():
        server.aside = model_with(gate := server.gate(), asked)
        telegram.say(TG_ANA, "Research cheap flights")
        await eventually(gate.reached.is_set, 60)
        return gate

    async def has_stopped():
        return 'task="comparing flights" status="stopped"' in await ask("And now?")

    asked = []
    settings = {"MODEL": "openai-chat:any", "OWNER": "telegram:10,discord:900"}
    settings |= {"OPENAI_API_KEY": "none", "OPENAI_BASE_URL": server.url}
    example = ROOT / "tests/docs/redirected.py", ROOT / "examples/assistant.py"
    await children.python(*example, **env, **settings)
    await gateway.until(lambda: gateway.called("IDENTIFY"), 60)

    gate = await start_research()
    telegram.say(TG_BO, "A stranger asks: what is going on?")
    telegram.say(TG_BO, "/elsewhere")
    gateway.say(DC_BO, "A stranger asks: what is going on?")
    known = await ask("What is going on?")
    assert re.search(r'task="comparing flights" status="active".*step="calling the model"', known)
    promise = await ask("Tell me when it is done")
    assert promise.startswith("I will tell you here")
    gate.open()
    reply = await telegram.reply(30)
    assert (reply.chat, reply.text) == (TG_ANA["id"], "Fly on a Tuesday.")
    assert (await gateway.reply(30)).text.startswith("Answered: comparing flights")

    await start_research()
    assert re.match("Stopp(ed|ing) comparing flights", await ask("Stop it"))
    await eventually(has_stopped)
    assert not any("stranger" in text or "arta_awareness" in first for first, text in asked)
    assert not telegram.replies
    assert not gateway.replies

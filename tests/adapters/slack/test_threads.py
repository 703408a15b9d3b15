"""A thread and its first message, and the stop button that Slack shows in a thread."""

import asyncio

import pytest

from arta_slack import is_addressed
from tests.adapters.slack import bodies
from tests.adapters.slack.bodies import ANA, ANAS_DM, BO, OPS, command, mention, message
from tests.adapters.slack.host import done
from tests.support import eventually, statuses

only_async = pytest.mark.parametrize("kind", ["AsyncApp"])
in_each_chat = pytest.mark.parametrize("chat", [OPS, ANAS_DM])


def stamp(body):
    return body["event"]["ts"]


def opening(text, chat=OPS, user=ANA):
    return mention(text, user, chat)[0]


def by_thread(arta):
    return {session.thread: session.status for session in arta.query()}


def asks_back(host, arta, *, in_thread):
    """Make it a bot that asks a question of whoever says "deploy", and thanks for anything else."""

    @host.on("event", "message")
    async def listen(event, say):
        if asks := "deploy" in event["text"]:
            arta.set_waiting("your approval")
        thread = event.get("thread_ts") or (event["ts"] if in_thread else None)
        await done(say("Sure?" if asks else "Thanks.", thread_ts=thread))


@in_each_chat
async def test_each_threads_wait_lasts_until_it_is_answered_there(host, arta, chat):
    asks_back(host, arta, in_thread=True)
    host.attach(arta)
    first, second = opening("deploy api", chat), opening("deploy web", chat)
    await host.handle(first, second)
    assert by_thread(arta) == {stamp(first): "waiting", stamp(second): "waiting"}
    await host.handle(message("yes", ANA, chat, thread_ts=stamp(first)))
    assert by_thread(arta) == {stamp(first): "idle", stamp(second): "waiting"}


async def test_two_threads_that_begin_at_once_keep_their_own_waits(host, arta):
    gate = host.gate()

    @host.on("event", "message")
    async def listen(event, say):
        await gate()
        await done(say("Sure?", thread_ts=event["ts"]))
        arta.set_waiting("your approval")

    host.attach(arta)
    openings = [opening("one"), opening("two")]
    await asyncio.gather(*map(host.send, openings))
    await gate.reached(2)
    gate.open()
    await host.drain()
    assert by_thread(arta) == {stamp(each): "waiting" for each in openings}


async def test_another_process_ends_the_wait_in_a_thread(new_host, process, clock):
    hosts, artas = (new_host(), new_host()), (await process(), await process())
    for host, arta in zip(hosts, artas, strict=True):
        asks_back(host, arta, in_thread=True)
        host.attach(arta)
    await hosts[0].handle(first := opening("deploy"))
    assert await asyncio.to_thread(artas[0].flush, 10)
    assert "Waiting for you" in (await hosts[1].ask()).text
    clock.now += 1
    await hosts[1].handle(message("yes", ANA, OPS, thread_ts=stamp(first)))
    assert "Waiting" not in (await hosts[1].ask()).text


@in_each_chat
async def test_a_bot_that_uses_no_threads_has_one_session_in_a_chat(host, arta, chat):
    asks_back(host, arta, in_thread=False)
    host.attach(arta)
    await host.handle(opening("deploy", chat))
    assert by_thread(arta) == {None: "waiting"}
    await host.handle(opening("yes", chat))
    assert by_thread(arta) == {None: "idle"}


@pytest.mark.parametrize("answered_in", ["this process", "another"])
async def test_a_wait_in_the_chat_ends_with_an_answer_that_begins_a_thread(
    new_host, process, clock, answered_in
):
    host, other, arta = new_host(), new_host(), await process()

    @host.on("command", "/deploy")
    async def ask(ack):
        arta.set_waiting("your approval")
        await done(ack("Sure?"))

    for each, its_arta in ((host, arta), (other, await process())):
        asks_back(each, its_arta, in_thread=True)
        each.attach(its_arta)
    await host.handle(command("/deploy", ANA, OPS))
    assert (await asyncio.to_thread(arta.flush, 10), statuses(arta)) == (True, ["waiting"])
    clock.now += 1
    await (host if answered_in == "this process" else other).handle(opening("yes"))
    await eventually(lambda: "waiting" not in statuses(arta))
    assert await asyncio.to_thread(arta.flush, 10)
    assert "Waiting" not in (await other.ask()).text


@pytest.mark.parametrize("under", ["the question", "their own message"])
async def test_a_question_in_the_chat_can_be_answered_in_a_thread(host, arta, slack, under):
    asks_back(host, arta, in_thread=False)
    host.attach(arta)
    await host.handle(first := opening("deploy"))
    thread = slack.replies[0].message["ts"] if under == "the question" else stamp(first)
    await host.handle(message("me too", BO, OPS, thread_ts=thread))
    assert "waiting" in statuses(arta)
    await host.handle(message("yes", ANA, OPS, thread_ts=thread))
    assert statuses(arta) == ["idle", "idle"]


async def test_a_question_in_the_chat_after_progress_in_a_thread_waits_in_the_chat(host, arta):
    @host.on("event", "message")
    async def listen(event, say):
        await done(say("Building.", thread_ts=event["ts"]))
        await done(say("Deploy it?"))
        arta.set_waiting("your approval")

    host.attach(arta)
    await host.handle(opening("build"))
    assert by_thread(arta) == {None: "waiting"}


@pytest.mark.parametrize("order", [1, -1])
async def test_both_events_of_a_mention_end_up_in_its_thread(host, arta, order):
    @host.on("event", "app_mention")
    async def ask(event, say):
        arta.set_waiting("your approval")
        await done(say("Sure?", thread_ts=event["ts"]))

    @host.on("event", "message")
    async def ignore():
        pass

    host.attach(arta)
    events = mention()
    await host.handle(*events[::order])
    assert by_thread(arta) == {stamp(events[0]): "waiting"}


async def test_a_notice_that_was_asked_for_before_the_first_reply_arrives(host, arta, slack):
    gate = host.gate()

    @host.on("event", "message")
    async def listen(event, say):
        await gate()
        await done(say("Yes.", thread_ts=event["ts"]))

    host.attach(arta)
    await host.send(opening("think"))
    await gate.reached()
    await host.ask("/elsewhere notify")
    gate.open()
    (notice,) = await eventually(lambda: [r for r in list(slack.replies) if r.chat == ANAS_DM])
    assert notice.text == "Answered: mention (#ops, thread)"


async def test_a_reply_in_a_thread_that_the_bot_has_written_in_is_addressed(host, arta):
    origins = []

    @host.on("event", "message")
    async def listen(body, say):
        origins.append(arta.origin() and arta.origin().account)
        if is_addressed(body):
            await done(say("Yes.", thread_ts=body["event"].get("thread_ts") or stamp(body)))

    attachment = host.attach(arta, track=is_addressed)
    await host.handle(first := opening("hello"))
    reply = message("and then?", BO, OPS, thread_ts=stamp(first))
    await host.handle(reply, message("lunch?", BO, OPS, thread_ts="1.5"))
    assert origins == ["slack:T1/UANA", "slack:T1/UBO", None]
    attachment.detach()
    assert not is_addressed(reply)


def stop_button(thread, user=ANA):
    fields = {"channel": OPS, "thread_ts": thread, "user": user, "streaming_message_ts": []}
    return bodies.event("agent_session_stopped", **fields)


def is_an_agent(host):
    gate = host.gate()

    @host.on("event", "message")
    async def listen(event, client):
        status = {"channel_id": OPS, "thread_ts": event["ts"], "status": "processing"}
        await client.api_call("agents.sessions.setStatus", json=status)
        await gate()

    return gate


def statuses_set(slack):
    return [
        (each["thread_ts"], each["status"]) for each in slack.called("agents.sessions.setStatus")
    ]


@only_async
@pytest.mark.parametrize("pressed_in", ["this process", "another"])
async def test_slacks_stop_button_stops_the_pressers_answer_in_that_thread(
    new_host, process, slack, pressed_in
):
    host, other, arta = new_host(), new_host(), await process()
    gate = is_an_agent(host)
    host.attach(arta, stoppable=True)
    other.attach(await process(), stoppable=True)
    first, second = opening("one"), opening("two")
    await asyncio.gather(host.send(first), host.send(second))
    await gate.reached(2)
    assert await asyncio.to_thread(arta.flush, 10)
    receiver = host if pressed_in == "this process" else other
    for press in (stop_button(stamp(second), BO), stop_button(stamp(first))):
        assert (await receiver.send(press)).status == 200
    await eventually(lambda: arta.stats()["turns"]["stopped"] and statuses_set(slack)[2:])
    assert by_thread(arta) == {stamp(first): "idle", stamp(second): "active"}
    assert statuses_set(slack)[2:] == [(stamp(first), "active")]
    gate.open()


@only_async
async def test_on_lambda_the_button_acts_before_the_response(new_host, arta, slack, mocker):
    mocker.patch("arta_slack._command.ACKNOWLEDGE_WITHIN", 30)
    host = new_host(process_before_response=True)
    gate = is_an_agent(host)
    host.attach(arta, stoppable=True)
    answering = asyncio.create_task(host.send(first := opening("one")))
    await gate.reached()
    await host.send(stop_button(stamp(first)))
    assert statuses_set(slack)[-1] == (stamp(first), "active")
    await answering


@only_async
async def test_the_hosts_own_listener_hears_of_the_button_and_sets_the_status(host, arta, slack):
    gate, heard = is_an_agent(host), host.gate()
    host.on("event", "agent_session_stopped")(heard.__call__)
    host.attach(arta, stoppable=True)
    await host.send(first := opening("one"))
    await gate.reached()
    await host.send(stop_button(stamp(first)))
    await heard.reached()
    await eventually(lambda: arta.stats()["turns"]["stopped"])
    assert statuses_set(slack) == [(stamp(first), "processing")]


@only_async
async def test_the_button_is_left_to_a_host_that_is_not_stoppable(host, arta):
    gate = is_an_agent(host)
    host.attach(arta)
    await host.send(first := opening("one"))
    await gate.reached()
    assert ((await host.send(stop_button(stamp(first)))).status, statuses(arta)) == (
        404,
        ["active"],
    )

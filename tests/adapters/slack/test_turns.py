"""Turns: how long they last, what they show, and events that arrive twice."""

import asyncio
import functools
import logging
from contextlib import suppress

import pytest
from slack_sdk.errors import SlackApiError
from slack_sdk.http_retry import ConnectionErrorRetryHandler
from slack_sdk.http_retry.builtin_interval_calculators import FixedValueRetryIntervalCalculator

from arta_core import Origin
from tests.adapters.slack import bodies
from tests.adapters.slack.bodies import ANA, ANAS_DM, BO, OPS, command, mention, message
from tests.adapters.slack.host import done
from tests.stand_ins import DROP
from tests.support import MARKER, eventually, statuses, tasks

only_async = pytest.mark.parametrize("kind", ["AsyncApp"])
only_plain = pytest.mark.parametrize("kind", ["App"])
AT_ONCE = FixedValueRetryIntervalCalculator(0)
RETRY = {"x-slack-retry-num": "1"}


async def nothing():
    pass


async def failing():
    raise TimeoutError


async def acknowledge(ack):
    await done(ack())


async def test_a_turn_lasts_until_its_last_lazy_listener_has_ended(host, arta):
    first, second, origins = host.gate(), host.gate(), []

    async def quick():
        await first()
        origins.append(arta.origin().account)

    async def slow():
        await second()

    host.app.command("/export")(ack=host.fit(acknowledge), lazy=[host.fit(quick), host.fit(slow)])
    host.attach(arta)
    await host.send(command("/export all"))
    first.open()
    await eventually(lambda: origins)
    assert (statuses(arta), tasks(arta), origins) == (["active"], ["/export"], ["slack:T1/UANA"])
    second.open()
    await host.drain()
    assert (statuses(arta), arta.stats()["turns"]["done"]) == (["idle"], 1)


@pytest.mark.parametrize("before_response", [False, True])
async def test_a_lazy_listeners_error_fails_the_turn(new_host, arta, before_response):
    host = new_host(process_before_response=before_response)
    host.app.command("/export")(ack=host.fit(acknowledge), lazy=[host.fit(failing)])
    host.attach(arta)
    await host.handle(command("/export"))
    assert [(s.status, s.error) for s in arta.query()] == [("failed", "TimeoutError")]


@only_plain
async def test_a_lazy_listener_of_any_shape_gets_its_arguments(host, arta):
    got = []

    class Exporter:
        def method(this, body):  # noqa: N805
            got.append(body["text"])

        def __call__(self, body):
            got.append(body["text"])

    def function(prefix=None, *, body=None):
        got.append(prefix)

    lazy = [Exporter().method, Exporter(), functools.partial(function, "x")]
    host.app.command("/export")(ack=host.fit(acknowledge), lazy=lazy)
    host.attach(arta)
    await host.handle(command("/export x"))
    assert got == ["x"] * 3


@only_plain
async def test_a_lazy_listener_that_runs_in_another_invocation_has_its_own_turn(new_host, arta):
    host, seen = new_host(process_before_response=True), []

    async def work():
        seen.append(statuses(arta))

    host.app.command("/export")(ack=host.fit(acknowledge), lazy=[host.fit(work), host.fit(failing)])
    host.app.listener_runner.lazy_listener_runner.start = lambda function, request: None
    host.attach(arta)
    await host.handle(body := command("/export"))
    assert (seen, statuses(arta)) == ([], ["idle"])
    request = host.request(body)
    request.lazy_only, request.lazy_function_name = True, "work"
    await asyncio.to_thread(host.app.dispatch, request)
    assert (seen, statuses(arta)) == ([["active"]], ["idle"])


@only_plain
async def test_a_message_is_queued_while_the_threads_are_busy_and_the_command_is_not(
    new_host, arta
):
    host = new_host(threads=1)
    gate = host.gate()
    host.on("event", "message")(gate.__call__)
    host.attach(arta)
    await host.send(message(user=BO, channel="DBO"))
    await gate.reached()
    await host.send(message())
    assert statuses(arta) == ["active", "queued"]
    assert "queued" in (await host.ask()).text


async def test_a_listener_of_an_assistant_has_a_turn(host, arta):
    bolt = pytest.importorskip("slack_bolt.middleware.assistant.async_assistant")
    from slack_bolt import Assistant

    assistant = bolt.AsyncAssistant() if host.is_async else Assistant()
    assistant.user_message(host.fit(failing))
    host.app.use(assistant)
    host.attach(arta)
    await host.handle(message(thread_ts="1.5"))
    assert [(s.status, s.thread) for s in arta.query()] == [("failed", "1.5")]


SENDS = {
    "say": (lambda say, **_: say("Yes."), True),
    "ack": (lambda ack, **_: ack("Yes."), True),
    "respond": (lambda respond, **_: respond("Yes."), True),
    "edit": (lambda client, **_: client.chat_update(channel=OPS, ts="1.5", text="Yes."), True),
    "app's client": (lambda app, **_: app.client.chat_postMessage(channel=OPS, text="Yes."), True),
    "elsewhere": (lambda say, **_: say("Yes.", channel="COTHER"), False),
    "typing": (lambda client, **_: client.api_call("agents.sessions.setStatus"), None),
    "deferring": (lambda ack, **_: ack(), None),
}


@pytest.mark.parametrize("lazily", [False, True])
@pytest.mark.parametrize("way", SENDS)
async def test_a_message_is_a_sign_of_life_and_in_its_chat_an_answer(
    host, arta, clock, way, lazily
):
    (send, answers), seen = SENDS[way], []

    async def work(ack, say, respond, client):
        await done(ack())
        clock.now += 301
        await done(send(ack=ack, say=say, respond=respond, client=client, app=host.app))
        seen.extend(statuses(arta))

    if lazily:
        host.app.command("/go")(ack=host.fit(acknowledge), lazy=[host.fit(work)])
    else:
        host.on("command", "/go")(work)
    host.attach(arta)
    await host.handle(command("/go", channel=OPS))
    assert seen == ["stalled" if answers is None else "active"]
    assert ("answered" in (await host.ask()).text) == bool(answers)


async def test_a_message_that_slack_refuses_is_no_answer(host, arta, slack):
    @host.on("event", "message")
    async def reply(say):
        await done(say("Yes."))

    slack.refuse("chat.postMessage", "not_in_channel")
    host.attach(arta)
    await host.handle(message())
    assert "failed (SlackApiError)" in (await host.ask()).text


@pytest.mark.parametrize("way", ["say", "respond"])
@pytest.mark.parametrize("tries_again", [False, True])
async def test_a_refusal_that_the_host_passes_over_shows_until_a_message_arrives(
    host, arta, slack, way, tries_again
):
    @host.on("command", "/go")
    async def reply(ack, say, respond):
        await done(ack())
        for _ in range(1 + tries_again):
            with suppress(SlackApiError):
                await done({"say": say, "respond": respond}[way]("Yes."))

    slack.refuse("chat.postMessage" if way == "say" else "respond", "msg_blocks_too_long")
    host.attach(arta)
    await host.handle(command("/go", channel=OPS))
    assert ("answered" if tries_again else "ended after an error") in (await host.ask()).text


async def test_an_error_that_the_host_logs_shows_by_its_class(host, arta):
    @host.on("event", "message")
    async def reply(say, logger):
        try:
            raise KeyError(MARKER)
        except KeyError:
            logger.exception(MARKER)
        await done(say("That failed."))

    host.attach(arta)
    await host.handle(message())
    text = (await host.ask()).text
    assert ("ended after an error (KeyError)" in text, MARKER in text) == (True, False)


@only_plain
async def test_a_try_that_the_client_logs_and_repeats_is_no_error(host, arta, slack, caplog):
    @host.on("event", "message")
    async def reply(client):
        client._logger = logging.getLogger("the_hosts_own")
        client.retry_handlers = [ConnectionErrorRetryHandler(interval_calculator=AT_ONCE)]
        client.chat_postMessage(channel=ANAS_DM, text="Yes.")

    slack.fail("chat.postMessage", DROP)
    host.attach(arta)
    await host.handle(message())
    assert "the_hosts_own" in [each.name for each in caplog.records if each.levelname == "ERROR"]
    assert "answered" in (await host.ask()).text


@only_async
@pytest.mark.parametrize("way", ["say", "respond", "edit", "app's client"])
async def test_a_task_that_goes_on_writing_to_its_chat_is_the_turns_work(host, arta, way):
    begun, written, origins = host.gate(), host.gate(), []

    @host.on("command", "/go")
    async def start(ack, say, respond, client):
        async def download():
            await begun()
            await SENDS[way][0](say=say, respond=respond, client=client, app=host.app)
            origins.append(arta.origin())
            await written()
            raise TimeoutError

        await ack()
        origins.append(asyncio.create_task(download()))

    host.attach(arta)
    await host.handle(command("/go", channel=OPS))
    begun.open()
    await written.reached()
    assert (statuses(arta), origins[1]) == (["active"], None)
    written.open()
    await asyncio.gather(origins[0], return_exceptions=True)
    await eventually(lambda: statuses(arta) == ["failed"])


@only_async
@pytest.mark.parametrize("way", ["thread", "ephemeral", "respond", "another chat"])
async def test_a_worker_is_let_go_once_it_answers_someone_else(host, arta, way):
    first, second, workers, bos = host.gate(), host.gate(), [], {}

    async def work(say):
        await say("For Ana.")
        await first()
        await {
            "thread": lambda: say("For Bo.", thread_ts=bos["ts"]),
            "ephemeral": lambda: host.app.client.chat_postEphemeral(channel=OPS, user=BO, text="."),
            "respond": lambda: bos["respond"]("For Bo."),
            "another chat": lambda: say("For Bo.", channel=BO),
        }[way]()
        await second()

    async def listen(ack, say, respond, body):
        await ack()
        bos.update({"respond": respond} if "command" in body else body["event"])
        if not workers:
            workers.append(asyncio.create_task(work(say)))

    def anas():
        return [each.status for each in arta.query() if each.account == "slack:T1/UANA"]

    host.on("event", "app_mention")(listen)
    host.on("command", "/go")(listen)
    host.attach(arta)
    await host.handle(mention()[1], mention(user=BO)[1], command("/go", BO, OPS))
    await first.reached()
    assert anas() == ["active"]
    first.open()
    await second.reached()
    assert anas() == ["idle"]
    second.open()
    await workers[0]


async def test_a_message_that_is_only_overheard_leaves_a_failure_in_place(host, arta):
    host.on("event", "app_mention")(failing)
    host.on("event", "message")(nothing)
    host.attach(arta)
    await host.handle(mention()[1], message(channel=OPS))
    assert (statuses(arta), tasks(arta)) == (["failed"], ["mention"])


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize("fails", ["message", "app_mention"])
@pytest.mark.parametrize("other_replies", [False, True])
async def test_neither_event_of_a_mention_erases_the_others_failure(
    host, arta, order, fails, other_replies
):
    async def other(say):
        if other_replies:
            await done(say("Yes."))

    for name in ("message", "app_mention"):
        host.on("event", name)(failing if name == fails else other)
    host.attach(arta)
    await host.handle(*mention()[::order])
    assert [(s.status, s.error) for s in arta.query()] == [("failed", "TimeoutError")]
    assert other_replies or arta.stats()["turns"]["failed"] == 1


async def test_the_second_event_of_a_mention_leaves_it_answered(host, arta):
    @host.on("event", "app_mention")
    async def reply(say):
        await done(say("Yes."))

    host.on("event", "message")(nothing)
    host.attach(arta)
    await host.handle(*reversed(mention()))
    assert "answered" in (await host.ask()).text


async def test_both_events_of_a_mention_and_a_retry_share_a_running_turn(host, arta):
    gate = host.gate()
    host.on("event", "message")(gate.__call__)
    host.on("event", "app_mention")(gate.__call__)
    host.attach(arta)
    events = mention()
    await asyncio.gather(*map(host.send, events))
    await host.send(events[0], **RETRY)
    await gate.reached(3)
    gate.open()
    await host.drain()
    assert (statuses(arta), arta.stats()["turns"]["done"]) == (["idle"], 1)


@pytest.mark.parametrize(("acts", "status"), [(False, "failed"), (True, "idle")])
async def test_a_retry_ends_a_failure_only_if_the_host_acts_on_it(host, arta, acts, status):
    @host.on("event", "message")
    async def reply(request, say):
        if "x-slack-retry-num" not in request.headers:
            raise TimeoutError
        if acts:
            await done(say("Yes."))

    host.attach(arta)
    await host.handle(body := message())
    await host.handle(body, **RETRY)
    assert statuses(arta) == [status]


@pytest.mark.parametrize("was_there_before", [False, True])
@pytest.mark.parametrize(("acts", "status"), [(False, "failed"), (True, "idle")])
async def test_a_retry_in_another_process_ends_a_failure_only_if_the_host_acts_on_it(
    new_host, process, clock, acts, status, was_there_before
):
    async def reply(say):
        if acts:
            await done(say("Yes."))

    hosts, artas = (new_host(), new_host()), (await process(), await process())
    for host, arta, listener in zip(hosts, artas, (failing, reply), strict=True):
        host.on("event", "message")(listener)
        host.attach(arta)
    body = message()
    for host, request, headers in [
        *[(hosts[1], message(), {})] * was_there_before,
        (hosts[0], body, {"x-slack-retry-num": "0"}),
        (hosts[1], body, RETRY),
    ]:
        clock.now += 1
        await host.handle(request, **headers)
    for arta in artas:
        assert await asyncio.to_thread(arta.flush, 10)
    for arta in artas:
        view = await arta.elsewhere(Origin("slack:T1/DX", "slack:T1/UANA", private=True))
        assert [session.status for session in view.sessions] == [status]


async def test_the_other_event_of_a_mention_erases_no_failure_from_another_process(
    new_host, process, clock
):
    artas = await process(), await process()
    for arta, body in zip(artas, mention()[::-1], strict=True):
        host = new_host()
        host.on("event", "app_mention")(failing)
        host.on("event", "message")(nothing)
        host.attach(arta)
        clock.now += 1
        await host.handle(body)
        assert await asyncio.to_thread(arta.flush, 10)
    assert "failed (TimeoutError)" in (await host.ask()).text


@only_async
async def test_a_retry_whose_first_try_was_lost_is_work_like_any_other(host, arta):
    gate = host.gate()
    host.on("event", "message")(gate.__call__)
    host.attach(arta, stoppable=True)
    await host.send(message(), **RETRY)
    await gate.reached()
    reply = await host.ask()
    assert reply.text == "Running\n• Slack direct chat: text message, 0 s"
    assert "Stop text message" in reply.buttons


@only_async
async def test_a_stop_spares_a_message_that_arrives_after_it(host, arta):
    gate, allowed = host.gate(), host.gate()

    async def allow(body):
        await allowed()
        return True

    host.on("event", "message")(gate.__call__)
    host.attach(arta, allow=allow, stoppable=True)
    stop = asyncio.create_task(host.ask("/elsewhere stop", ANA, ANAS_DM))
    await allowed.reached()
    await host.send(message())
    await gate.reached()
    allowed.open()
    await stop
    assert statuses(arta) == ["active"]


@only_async
async def test_a_stop_ends_all_listeners_and_acknowledges_without_an_error(host, arta):
    gate, errors = host.gate(), []
    host.app.command("/export")(ack=gate.__call__, lazy=[gate.__call__])

    @host.app.error
    async def on_error(error):
        errors.append(error)

    host.attach(arta, stoppable=True)
    sent = asyncio.create_task(host.send(command("/export")))
    await gate.reached(2)
    assert (await host.ask("/elsewhere stop")).text.startswith("Stopped /export")
    assert ((await sent).status, errors, arta.stats()["turns"]["stopped"]) == (200, [], 1)


@only_async
async def test_the_command_in_a_channel_stops_work_in_one_of_its_threads(host, arta):
    gate = host.gate()
    host.on("event", "app_mention")(gate.__call__)
    host.attach(arta, stoppable=True)
    await host.send(mention(thread_ts="1.5")[1])
    await gate.reached()
    assert (await host.ask("/elsewhere stop", ANA, OPS)).text.startswith("Stopped mention")


async def test_a_chat_keeps_what_only_some_requests_tell_of_it(host, arta):
    origins = []

    async def note(ack):
        origins.append(arta.origin())
        await done(ack())

    host.on("event", "message")(note)
    host.on("command", "/go")(note)
    host.on("shortcut", "sum")(note)
    host.attach(arta)
    shortcut = bodies.interaction("message_action", channel=OPS, callback_id="sum")
    del shortcut["api_app_id"]
    in_direct = command("/go", channel=ANAS_DM)
    await host.handle(in_direct, message(), in_direct, shortcut, message(channel=OPS))
    assert [origin.private for origin in origins] == [False, True, True, False, False]
    assert [(origin.title, origin.via) for origin in origins[3:]] == [
        ("#ops, acme", "slack:A1")
    ] * 2


@pytest.mark.parametrize(
    ("kind_of_event", "fields", "left"),
    [
        ("member_left_channel", {"user": ANA}, ["slack:T1/UBO"]),
        ("member_left_channel", {"user": bodies.BOT}, []),
        ("channel_left", {"actor_id": ANA}, []),
        ("group_deleted", {}, []),
        ("channel_archive", {"user": ANA}, []),
    ],
)
async def test_a_departure_ends_sessions_and_is_acknowledged(
    host, arta, kind_of_event, fields, left
):
    host.on("event", "message")(nothing)
    host.attach(arta)
    await host.handle(message(channel=OPS, thread_ts="1.5"), message(user=BO, channel=OPS))
    response = await host.handle(bodies.event(kind_of_event, channel=OPS, **fields))
    assert (response.status, [session.account for session in arta.query()]) == (200, left)


async def test_the_hosts_own_listener_still_hears_of_a_departure(host, arta):
    gate = host.gate()
    host.on("event", "member_left_channel")(gate.__call__)
    host.attach(arta)
    await host.send(bodies.event("member_left_channel", channel=OPS, user=ANA))
    await gate.reached()
    assert statuses(arta) == []

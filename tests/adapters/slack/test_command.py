"""The slash command, its buttons and its notices."""

import asyncio
import json
import re
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextvars import ContextVar

import pytest
from slack_bolt import BoltResponse

from arta_core import Arta, Origin
from tests.adapters.slack import bodies
from tests.adapters.slack.bodies import ANA, BO, GENERAL, OPS, command
from tests.adapters.slack.host import Shown, done
from tests.docs.blocks import run
from tests.relay import Relay
from tests.stand_ins import SILENCE
from tests.support import ANA as ANA_ON_TELEGRAM
from tests.support import HOSTILE, code_in, eventually, speak

IN_OPS = Origin("slack:T1/COPS", "slack:T1/UANA", via="slack:A1")
MARKUP = f"<!channel> <@UBO> <#CGENERAL>\N{WORD JOINER} <http://a.com|x> &amp; {HOSTILE}"
NOTIFY = {"action_id": "arta_0", "value": "arta:notify"}


async def notices(slack, count=1):
    await eventually(lambda: len(slack.called("chat.postMessage")) >= count)
    return slack.called("chat.postMessage")


async def test_the_answer_is_ephemeral_and_names_a_channel_by_a_link(host, arta, slack):
    host.attach(arta)
    with arta.job("Export", origin=IN_OPS):
        reply = await host.ask()
    assert re.search(r"Export: .*\(#ops\)", reply.text)
    assert reply.links == [{"type": "channel", "channel_id": OPS}]
    assert (reply.raw["response_type"], slack.sent) == ("ephemeral", [])


async def test_no_title_or_label_is_markup(host, arta, slack):
    host.attach(arta)
    titled = Origin("slack:T1/DX", IN_OPS.account, title=MARKUP, human=MARKUP)
    with arta.job(MARKUP, origin=titled, stoppable=True):
        replies = [await host.ask(f"/elsewhere {verb}") for verb in ("", "stop", "notify")]
    replies.append(Shown.of((await notices(slack))[0]))
    for reply in replies:
        assert "<!channel> <@UBO> <#CGENERAL>" in reply.text
        assert (reply.links, set(reply.raw["text"]) & set("<>")) == ([], set())
        assert all(button["text"]["type"] == "plain_text" for button in reply.buttons.values())


async def test_a_long_answer_keeps_slacks_limits(host, arta):
    host.attach(arta)
    for number in range(60):
        arta.job("&" * 150 + str(number), origin=IN_OPS, stoppable=True).set_queued()
    reply = await host.ask()
    assert "more" in reply.text
    assert reply.raw["text"].count("&") == reply.raw["text"].count("&amp;") > 500


async def test_a_shared_job_in_a_thread_shows_in_its_whole_channel(host, arta):
    host.attach(arta)
    in_thread = Origin(IN_OPS.channel, IN_OPS.account, thread="1.5", via=IN_OPS.via)
    with arta.job("Export", origin=in_thread, shared=True):
        assert "Export" in (await host.ask("/elsewhere", BO, OPS)).text
        assert "Export" not in (await host.ask("/elsewhere", BO, GENERAL)).text


async def test_accounts_are_linked_from_any_channel(host, arta):
    host.attach(arta)
    speak(arta, ANA_ON_TELEGRAM)
    code = code_in((await host.ask("/elsewhere link")).text)
    code = code_in(await arta.answer(f"link {code}", ANA_ON_TELEGRAM))
    assert (await host.ask(f"/elsewhere link {code}")).text.startswith("Linked")
    assert "Telegram direct chat" in (await host.ask()).text


async def test_middleware_and_allow_get_a_press_as_the_command(host, arta):
    seen = []
    host.attach(arta, allow=lambda body: not seen.append((body["command"], body["text"])))

    async def guard(body, next):
        seen.append((body["command"], body["user_id"], body["channel_id"]))
        await done(next())

    host.app.use(host.fit(guard))
    reply = await host.press(NOTIFY, BO, OPS)
    assert seen == [("/elsewhere", BO, OPS), ("/elsewhere", "notify")]
    assert (reply.raw["response_type"], reply.raw["replace_original"]) == ("ephemeral", False)


async def test_middleware_that_is_added_later_still_guards_the_command(host, arta, slack):
    async def ban():
        return BoltResponse(status=200, body="Banned.")

    host.attach(arta)
    host.app.use(host.fit(ban))
    for body in (command(), bodies.press(NOTIFY)):
        assert (await host.send(body)).body == "Banned."
    assert (arta.query(), slack.sent) == ([], [])


async def test_a_request_with_a_wrong_signature_gets_no_answer(host, arta, slack):
    host.attach(arta)
    for body in (command(), bodies.press(NOTIFY)):
        assert (await host.send(body, secret="another")).status == 401
    assert (arta.query(), slack.sent) == ([], [])


async def test_allow_may_be_async_and_a_refusal_says_so(host, arta):
    async def only_ana(body):
        await asyncio.sleep(0)
        return body["user_id"] == ANA

    host.attach(arta, allow=only_ana)
    assert "no work" in (await host.ask()).text
    refused = [await host.ask("/elsewhere", BO), await host.press(NOTIFY, BO)]
    assert {reply.text for reply in refused} == {"You cannot use this command here."}


@pytest.mark.parametrize("kind", ["App"])
async def test_an_app_answers_on_a_running_loop_and_asks_allow_in_that_context(host, arta):
    (web_request := ContextVar("web_request")).set(True)
    host.attach(arta, allow=lambda body: web_request.get())
    assert "no work" in json.loads(host.app.dispatch(host.request(command())).body)["text"]


@pytest.mark.parametrize(("name", "wins"), [("/elsewhere", True), (re.compile(".*"), False)])
async def test_the_hosts_command_of_that_name_wins_but_not_a_catch_all(host, arta, name, wins):
    host.attach(arta)

    @host.on("command", name)
    async def own(ack):
        await done(ack("Mine."))

    assert ((await host.handle(command())).body == "Mine.") == wins


async def test_only_artas_buttons_are_kept_from_the_host(host, arta):
    pressed = []

    @host.on("action", re.compile(".*"))
    async def own(ack, action):
        pressed.append(action["value"])
        await done(ack())

    host.attach(arta)
    await host.press(NOTIFY)
    await host.handle(bodies.press({"action_id": "approve", "value": "yes"}))
    typed = {"type": "plain_text_input", "action_id": "search", "value": "arta: what is it?"}
    await host.handle(bodies.press(typed))
    assert pressed == ["yes", "arta: what is it?"]


async def test_the_command_can_have_another_name_or_none(new_host, arta):
    renamed, without = new_host(), new_host()
    renamed.attach(arta, command="status")
    without.attach(arta, command=None)
    assert "/status link" in (await renamed.ask("/status help")).text
    assert [(await each.send(command())).status for each in (renamed, without)] == [404, 404]


async def test_a_reply_that_slack_refuses_is_logged(host, arta, slack, caplog):
    host.attach(arta)
    slack.refuse("respond", "expired_url")
    await host.press(NOTIFY)
    await eventually(lambda: "Slack refused a reply (HTTP 400)" in caplog.text)


@pytest.fixture
def short_deadline(mocker):
    mocker.patch("arta_slack._command.ACKNOWLEDGE_WITHIN", 0.05)


async def test_a_slow_reply_follows_the_acknowledgement(host, arta, slack, short_deadline):
    gate = host.gate()

    async def allow(body):
        await gate()
        return True

    host.attach(arta, allow=host.fit(allow))
    response = await host.send(command())
    assert (response.status, response.body, slack.sent) == (200, "", [])
    gate.open()
    (reply,) = await eventually(lambda: list(slack.replies))
    assert (reply.ephemeral, "no work" in reply.text) == (True, True)


@pytest.mark.parametrize("is_press", [False, True])
async def test_on_lambda_a_slow_reply_is_preceded_by_one_that_says_so(
    new_host, arta, slack, short_deadline, is_press
):
    host = new_host(process_before_response=True)
    gate = host.gate()

    async def allow(body):
        await gate()
        return True

    host.attach(arta, allow=host.fit(allow))
    if is_press:
        assert (await host.send(bodies.press(NOTIFY))).body == ""
        await eventually(lambda: slack.replies)
    else:
        slack.acknowledge(GENERAL, (await host.send(command())).body)
    gate.open()
    await eventually(lambda: len(slack.replies) == 2)  # This process has not been frozen.
    assert [reply.text[:12] for reply in slack.replies] == ["I could not ", "I know of no"]


async def test_on_lambda_a_cold_start_leaves_time_for_the_reply(new_host, arta, slack, mocker):
    mocker.patch.multiple("arta_slack._command", ACKNOWLEDGE_WITHIN=-1, LAST_CHANCE=30)
    host = new_host(process_before_response=True)
    host.attach(arta)
    assert "no work" in (await host.send(command())).body
    await host.send(bodies.press(NOTIFY))
    assert [reply.text[:12] for reply in slack.replies] == ["I know of no"]


async def test_a_stop_is_acknowledged_before_a_distant_store_has_answered(
    host, slack, shared_redis, stack, short_deadline
):
    from arta_redis import RedisStore

    relay = await asyncio.to_thread(stack.enter_context, Relay(shared_redis.port, round_trip=0.1))
    arta = Arta(store=RedisStore(f"redis://127.0.0.1:{relay.port}", namespace=uuid.uuid4().hex))
    host.attach(await stack.enter_async_context(arta))
    assert (await host.send(command("/elsewhere stop"))).body == ""
    await eventually(lambda: slack.replies)


async def test_a_press_is_acknowledged_while_the_response_url_hangs(
    host, arta, slack, short_deadline
):
    host.attach(arta)
    slack.fail("respond", SILENCE)
    assert (await asyncio.wait_for(host.send(bodies.press(NOTIFY)), 10)).status == 200
    await eventually(lambda: slack.called("respond"))


@pytest.mark.parametrize("kind", ["App"])
async def test_slow_commands_leave_threads_free_for_other_requests(host, arta, slack, mocker):
    mocker.patch("arta_slack._command.ACKNOWLEDGE_WITHIN", 100)
    gate = host.gate()
    host.attach(arta, allow=lambda body: asyncio.run(gate()))
    with ThreadPoolExecutor(10) as socket_mode:
        sent = [socket_mode.submit(host.app.dispatch, host.request(command())) for _ in range(15)]
        await eventually(lambda: sum(each.done() for each in sent) == 11)
        gate.open()
    await eventually(lambda: len(slack.replies) == 11)
    assert sum(bool(each.result().body) for each in sent) == 4


async def test_one_accounts_flood_of_commands_is_cut_off_alone(host, arta, slack, mocker):
    mocker.patch("arta_slack._command.MAX_UNANSWERED_PER_ACCOUNT", 2)
    gate = host.gate()

    async def allow(body):
        if body["user_id"] == ANA:
            await gate()
        return True

    host.attach(arta, allow=host.fit(allow))
    waiting = asyncio.gather(host.send(command()), host.send(command()))
    await gate.reached(2)
    assert "try again" in (await host.ask()).text
    assert "no work" in (await host.ask("/elsewhere", BO)).text
    gate.open()
    await waiting


async def test_a_channel_of_another_workspace_is_not_a_link(host, arta):
    host.attach(arta)
    await host.ask()
    (own,) = arta.query()
    with arta.turn(Origin("slack:TOTHER/C9", own.account, title="#design"), "photo"):
        reply = await host.ask()
    assert (reply.links, "#design" in reply.text) == ([], True)


async def test_the_manuals_line_attaches_it(host):
    run("arta_slack.attach(app, Arta())", app=host.app)
    assert "know of no work" in (await host.ask()).text

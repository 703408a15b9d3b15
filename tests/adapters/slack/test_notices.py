"""Notices: whose token sends them, Slack's refusals, restarts and the program's end."""

import asyncio
import socket

import pytest
from aiohttp.test_utils import TestServer
from slack_bolt.authorization import AuthorizeResult

from arta_core import Origin
from tests.adapters.slack.bodies import ANA, ANAS_DM, BO
from tests.adapters.slack.host import done
from tests.adapters.slack.server import ONLY_LOOPBACK
from tests.processes import finished
from tests.stand_ins import HANG_UP, SILENCE, Refusal
from tests.support import eventually

IN_OPS = Origin("slack:T1/COPS", "slack:T1/UANA", via="slack:A1")
POST = "chat.postMessage"


def in_ops(team, user=ANA):
    return Origin(f"slack:{team}/COPS", f"slack:{team}/{user}", via="slack:A1")


def finish_a_job(arta, origin=IN_OPS):
    with arta.job("Export", origin=origin, notify=True):
        pass


async def in_time(clock, condition):
    """Let the pauses between tries pass, until *condition* holds."""

    def holds():
        clock.now += 1
        return condition()

    return await eventually(holds)


@pytest.fixture
def installed(new_host, host, slack):
    """Make an app for many workspaces. Each token names its installation."""

    def make(finds=lambda enterprise, team: True):
        async def authorize(enterprise_id, team_id):
            slack.tokens.add(token := f"{enterprise_id}-{team_id}")
            ids = {"enterprise_id": enterprise_id, "team_id": team_id}
            return AuthorizeResult(**ids, bot_token=token) if finds(*ids.values()) else None

        return new_host(token=None, authorize=host.fit(authorize))

    return make


async def test_a_notice_goes_to_the_askers_direct_chat(host, arta, slack):
    host.attach(arta)
    with arta.job("Export", origin=IN_OPS):
        reply = await host.press((await host.ask()).buttons["Tell me when done"])
        assert "in a direct message" in reply.text
    await eventually(lambda: len(slack.replies) == 2)
    assert (slack.replies[1].chat, slack.replies[1].text) == (ANAS_DM, "Done: Export (#ops)")


@pytest.mark.parametrize(
    "fault",
    [
        503,
        *(Refusal(200, code) for code in ("service_unavailable", "token_expired", "invalid_auth")),
    ],
    ids=lambda fault: getattr(fault, "description", fault),
)
async def test_a_notice_that_surely_did_not_arrive_is_tried_until_it_does(
    host, arta, slack, clock, caplog, fault
):
    host.attach(arta)
    await host.ask()
    slack.fail(POST, *[fault] * 3)
    finish_a_job(arta)
    (notice,) = await in_time(clock, lambda: list(slack.replies))
    assert (notice.text, len(slack.called(POST))) == ("Done: Export (#ops)", 4)
    assert caplog.text.count("a notice has not reached Slack") == 1


async def test_a_notice_outlasts_refused_connections(host, arta, slack, clock, caplog):
    host.attach(arta)
    await host.ask()
    client = host.app.client
    with socket.socket() as deaf:  # It has the port, and does not listen.
        deaf.bind(("127.0.0.1", 0))
        url, client.base_url = client.base_url, f"http://127.0.0.1:{deaf.getsockname()[1]}/"
        finish_a_job(arta)
        await eventually(lambda: "has not reached Slack" in caplog.text)
    client.base_url = url
    (notice,) = await in_time(clock, lambda: list(slack.replies))
    assert notice.text == "Done: Export (#ops)"


@pytest.mark.parametrize("fault", [HANG_UP, 500, Refusal(200, "internal_error")], ids=str)
async def test_a_notice_that_may_have_arrived_is_sent_once_more_and_says_so(
    host, arta, slack, clock, fault
):
    host.attach(arta)
    await host.ask()
    slack.fail(POST, fault)
    finish_a_job(arta)
    await in_time(clock, lambda: len(slack.called(POST)) == 2)
    first, second = (each["text"] for each in slack.called(POST))
    assert first in second
    assert first != second


async def test_a_closed_chat_is_logged_and_not_tried_again(host, arta, slack, clock, caplog):
    host.attach(arta)
    await host.ask()
    slack.closed[ANAS_DM] = "messages_tab_disabled"
    finish_a_job(arta)
    await eventually(lambda: "(messages_tab_disabled)" in caplog.text)
    clock.now += 600
    finish_a_job(arta, in_ops("T1", BO))
    await eventually(lambda: slack.replies)
    assert [each["channel"] for each in slack.called(POST)] == [ANA, BO]


@pytest.mark.parametrize("fault", [Refusal(429, "ratelimited", retry_after=30), SILENCE], ids=str)
async def test_one_workspaces_limit_or_silence_holds_up_no_other(
    installed, arta, slack, clock, fault
):
    (host := installed()).attach(arta)
    await host.ask()
    slack.fail(POST, fault)
    began = clock.now
    finish_a_job(arta)
    await eventually(lambda: slack.called(POST))
    finish_a_job(arta, in_ops("T2", BO))
    await eventually(lambda: "DBO" in [each.chat for each in list(slack.replies)])
    if fault != SILENCE:
        await in_time(clock, lambda: len(slack.called(POST)) == 3)
        assert clock.now - began >= 30


@pytest.mark.parametrize("failure", ["raises", "finds nothing"])
async def test_a_notice_outlasts_a_failure_of_authorize(installed, arta, slack, clock, failure):
    answers = [True, False, False, True]

    def finds(enterprise, team):
        if not (found := answers.pop(0)) and failure == "raises":
            raise OSError
        return found

    (host := installed(finds)).attach(arta)
    await host.ask()
    finish_a_job(arta)
    (notice,) = await in_time(clock, lambda: list(slack.replies))
    assert (notice.text, answers) == ("Done: Export (#ops)", [])


INSTALLATIONS = [
    ({"team_id": "T2"}, "T2", "None-T2"),
    ({"team_id": "T2", "enterprise_id": "E1"}, "E1", "E1-T2"),
    ({"enterprise_id": "E1", "is_enterprise_install": "true"}, "E1", "E1-None"),
]


@pytest.mark.parametrize("restarts", [False, True])
@pytest.mark.parametrize(("fields", "team", "token"), INSTALLATIONS)
async def test_a_notice_is_sent_with_the_token_of_its_installation_and_needs_no_new_request(
    installed, process, slack, fields, team, token, restarts
):
    arta, worker = await process(), await process()
    attachment = (host := installed()).attach(arta)
    async with worker.job("Export", origin=in_ops(team)):
        assert await asyncio.to_thread(worker.flush, 10)
        await host.ask("/elsewhere notify", **fields)
        if restarts:
            attachment.detach()
            await arta.__aexit__(None, None, None)
    if restarts:
        installed().attach(await process())
    (notice,) = await eventually(lambda: list(slack.replies))
    assert notice.params["token"] == token


@pytest.mark.parametrize("kind", ["AsyncApp"])
@pytest.mark.parametrize("has_authorize", [False, True])
async def test_an_async_app_that_is_attached_before_its_loop_runs_needs_no_new_request(
    new_host, process, slack, stack, has_authorize
):
    loops = set()

    async def authorize(enterprise_id, team_id):
        loops.add(asyncio.get_running_loop())
        return AuthorizeResult(enterprise_id=enterprise_id, team_id=team_id, bot_token=slack.token)

    options = {"token": None, "authorize": authorize} if has_authorize else {}
    attachment = (host := new_host(**options)).attach(arta := await process())
    await host.ask()
    attachment.detach()
    await arta.__aexit__(None, None, None)
    await asyncio.to_thread((host := new_host(**options)).attach, arta := await process())
    finish_a_job(arta)
    await stack.enter_async_context(TestServer(host.app.web_app(), host="127.0.0.1"))
    await eventually(lambda: slack.replies)
    assert loops <= {asyncio.get_running_loop()}


async def test_after_a_restart_each_workspace_of_an_enterprise_is_tried(installed, process, slack):
    arta = await process()
    attachment = (host := installed()).attach(arta)
    for team in ("T2", "T3", "T4"):
        await host.ask(team_id=team, enterprise_id="E1")
    attachment.detach()
    await arta.__aexit__(None, None, None)
    slack.refuse(POST, "channel_not_found")
    installed(lambda enterprise, team: team in ("T2", "T3")).attach(arta := await process())
    finish_a_job(arta, in_ops("E1"))
    await eventually(lambda: slack.replies)
    assert {each["token"] for each in slack.called(POST)} == {"E1-T2", "E1-T3"}


async def test_another_app_on_the_store_does_not_send_this_ones_notices(new_host, process, slack):
    artas = [await process(), await process()]
    apps = ("xoxb-first", "A1"), ("xoxb-second", "A2")
    for arta, (token, app) in zip(artas, apps, strict=True):
        attachment = (host := new_host(token=token)).attach(arta)
        await host.ask(api_app_id=app)
        attachment.detach()
        await arta.__aexit__(None, None, None)
    for token, _ in apps:
        new_host(token=token).attach(arta := await process())
    finish_a_job(arta)
    (notice,) = await eventually(lambda: list(slack.replies))
    assert notice.params["token"] == "xoxb-first"


async def test_socket_mode_needs_neither_a_store_nor_a_request(host, arta, slack):
    host.attach(arta)
    await done(host.app.client.apps_connections_open(app_token=slack.app_token))
    finish_a_job(arta)
    await eventually(lambda: slack.replies)


START = """
import asyncio, os, sys
import arta_slack
from arta_core import Arta, Origin
url, token, app_token = sys.argv[1:]
arta, origin = Arta(), Origin("slack:T1/COPS", "slack:T1/UANA", via="slack:A1")
"""
ENDS = {
    "App": """
from slack_bolt import App
from slack_sdk import WebClient
app = App(client=WebClient(token, url), signing_secret="unused")
arta_slack.attach(app, arta)
app.client.apps_connections_open(app_token=app_token)
import atexit
job = arta.job("Export", origin=origin, notify=True).__enter__()
atexit.register(job.__exit__, None, None, None)  # By then no pool takes work.
""",
    "AsyncApp": """
from slack_bolt.async_app import AsyncApp
from slack_sdk.web.async_client import AsyncWebClient
app = AsyncApp(client=AsyncWebClient(token, url), signing_secret="unused")
arta_slack.attach(app, arta)
async def export(begun):
    with arta.job("Export", origin=origin, notify=True):
        begun.set()
        try:
            await asyncio.Event().wait()
        except asyncio.CancelledError:
            await asyncio.sleep(0)
async def main():
    await app.client.apps_connections_open(app_token=app_token)
    task = asyncio.create_task(export(begun := asyncio.Event()))
    await begun.wait()
asyncio.run(main())
os._exit(0)
""",
}


async def test_a_job_that_ends_as_the_program_does_is_told(children, slack, kind):
    arguments = f"{slack.api_url}/", slack.token, slack.app_token
    result = await finished(
        await children.python("-c", ONLY_LOOPBACK + START + ENDS[kind], *arguments)
    )
    assert (result.status, result.err) == (0, "")
    assert [each.text for each in slack.replies] == ["Done: Export (#ops)"]

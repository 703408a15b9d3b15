"""A host does the same with ARTA, without it, and with a broken one. ARTA keeps no content."""

import copy
import logging
import pickle
import subprocess
import sys
import threading

import pytest
from slack_sdk import WebClient

import arta_slack
from arta_core import Arta
from tests import faults
from tests.adapters.slack import bodies
from tests.adapters.slack.bodies import OPS, command, mention, message
from tests.adapters.slack.host import done
from tests.support import MARKER, eventually, statuses


async def story(host):
    """Put a usual bot through its day, and return all that it and Slack have seen."""
    seen, app = [], host.app
    host.server.calls.clear()

    async def log(body, context, next):
        seen.append(("middleware", body.get("type"), sorted(context)))
        await done(next())

    @host.on("event", "message")
    async def echo(event, say, context):
        seen.append(("message", sorted(context)))
        await done(say(event["text"]))

    @host.on("event", "app_mention")
    async def fail(event):
        raise KeyError(event["text"])

    @host.on("action", "approve")
    async def approve(ack, respond, action):
        await done(respond(action["value"]))
        await done(ack())

    async def acknowledge(ack):
        await done(ack("Exporting."))

    async def export(client, command):
        await done(client.chat_postMessage(channel=OPS, text=command["text"]))

    async def on_error(error):
        seen.append(("error", repr(error)))

    app.use(host.fit(log))
    app.error(host.fit(on_error))
    app.command("/export")(ack=host.fit(acknowledge), lazy=[host.fit(export)])
    for body in (
        message(MARKER, files=[{"name": MARKER}], subtype="file_share"),
        *mention(MARKER),
        command(f"/export {MARKER}"),
        bodies.press({"action_id": "approve", "value": MARKER, "text": {"text": MARKER}}),
        command("/unknown"),
    ):
        response = await host.handle(body)
        seen.append((response.status, response.body))
    return seen, host.server.sent


def give_listeners(host, client):
    async def own_client(context, next):
        context["client"] = client
        await done(next())

    host.app.use(host.fit(own_client))


async def test_a_host_does_and_logs_the_same_with_arta(new_host, arta, caplog):
    async def logged_story(host):
        caplog.clear()
        return await story(host), [(each.name, each.levelno) for each in caplog.records]

    host = new_host()
    host.attach(arta, stoppable=host.is_async)
    assert await logged_story(host) == await logged_story(new_host())
    assert statuses(arta) == ["idle", "failed", "idle"]


async def test_a_host_does_the_same_whichever_step_of_artas_breaks(new_host, expect_faults):
    def attached():
        host = new_host()
        host.attach(Arta())
        return host

    expected = await story(new_host())
    with faults.steps_taken() as steps:
        await story(attached())
    assert {"queue a turn", "open a turn", "note a message", "read a request"} <= set(steps)
    for step in steps:
        with faults.broken(step):
            assert await story(attached()) == expected, step
        assert f"could not {step} (ZeroDivisionError)" in expect_faults


async def test_a_fault_in_the_command_is_acknowledged(host, arta, expect_faults):
    host.attach(arta)
    with faults.broken("answer the command"):
        assert (await host.send(command())).status == 200


async def test_no_content_is_kept_logged_or_sent(host, arta, caplog):
    caplog.set_level(logging.DEBUG)
    host.attach(arta)
    await story(host)
    replies = [await host.ask(), await host.ask(f"/elsewhere {MARKER}")]
    logged = [record.getMessage() for record in caplog.records if record.name.startswith("arta")]
    assert "KeyError" in replies[0].text
    assert MARKER not in repr([replies, logged, arta.query(), arta.graph()])


async def test_a_detach_undoes_each_hook(host, arta):
    def state():
        app = host.app
        own = {name: copy.copy(v) if isinstance(v, list) else v for name, v in vars(app).items()}
        return own, dict(vars(app.listener_runner)), type(app.client)

    before = state()
    attachment = host.attach(arta)
    assert all(now != earlier for now, earlier in zip(state(), before, strict=True))
    attachment.detach()
    assert state() == before


async def test_a_detach_gives_a_client_of_the_hosts_its_class_back(host, arta, slack):
    @host.on("event", "message")
    async def listen():
        pass

    give_listeners(host, own := slack.client(WebClient, "xoxb-own"))
    attachment = host.attach(arta)
    await host.handle(message())
    attachment.detach()
    assert type(own) is WebClient


async def test_a_hook_that_someone_has_wrapped_does_nothing_after_a_detach(new_host, arta):
    host = new_host()
    attachment, runner = host.attach(arta), host.app.listener_runner
    run = runner.run
    runner.run = lambda *args, **kwargs: run(*args, **kwargs)
    attachment.detach()
    assert (await story(host), arta.query()) == (await story(new_host()), [])


async def test_a_copy_of_a_client_sends_with_its_own_token(host, arta, slack):
    host.attach(arta)
    slack.tokens.add("xoxp-other")
    for copier in (copy.copy, copy.deepcopy, lambda client: pickle.loads(pickle.dumps(client))):
        client = copier(host.app.client)
        client.token = "xoxp-other"
        await done(client.chat_postMessage(channel=OPS, text="Yes."))
    await eventually(lambda: [call.params["token"] for call in slack.sent] == ["xoxp-other"] * 3)


async def test_a_plain_client_of_the_hosts_stays_plain(host, arta, slack):
    @host.on("event", "message")
    async def reply(client):
        client.chat_postMessage(channel=OPS, text="Yes.")

    give_listeners(host, slack.client(WebClient, "xoxb-own"))
    host.attach(arta)
    await host.handle(message())
    assert [call.params["token"] for call in slack.sent] == ["xoxb-own"]


class SharedClient(WebClient):
    def __deepcopy__(self, memo):
        return self


class ClientWithNewLock(WebClient):
    def __getstate__(self):
        return vars(self) | {"lock": None}

    def __setstate__(self, state):
        vars(self).update(state, lock=threading.Lock())


@pytest.mark.parametrize("client_class", [SharedClient, ClientWithNewLock])
async def test_a_client_of_the_hosts_is_copied_its_own_way(host, arta, slack, client_class):
    async def acknowledge(ack):
        await done(ack())

    async def export(client):
        with client.lock:
            client.chat_postMessage(channel=OPS, text="Yes.")

    own = slack.client(client_class, "xoxb-own")
    own.lock = threading.Lock()
    give_listeners(host, own)
    host.app.command("/export")(ack=host.fit(acknowledge), lazy=[host.fit(export)])
    host.attach(arta)
    assert ((await host.handle(command("/export"))).status, len(slack.sent)) == (200, 1)


async def test_a_missing_private_part_is_named_and_changes_nothing(host, arta, monkeypatch):
    before = dict(vars(host.app)), type(host.app.client)
    monkeypatch.delattr(type(host.app), "listener_runner")
    with pytest.raises(RuntimeError, match=r"slack-bolt .* has no listener_runner"):
        host.attach(arta)
    assert (dict(vars(host.app)), type(host.app.client)) == before


@pytest.mark.parametrize("kind", ["App"])
@pytest.mark.parametrize(
    ("options", "error"),
    [
        ({"stoppable": True}, ValueError),
        ({"command": "/elsewhere"}, ValueError),
        ({"command": 1}, TypeError),
    ],
)
async def test_a_bad_option_is_refused_by_name(host, arta, options, error):
    with pytest.raises(error, match=f"^{next(iter(options))}: "):
        host.attach(arta, **options)


def test_anything_but_an_app_is_refused(arta):
    with pytest.raises(TypeError, match="app: expected an App or an AsyncApp, not str"):
        arta_slack.attach("xoxb-test", arta)


def test_an_app_needs_no_aiohttp():
    code = (
        "import sys; sys.modules['aiohttp'] = None\n"
        "import arta_core, arta_slack, slack_bolt\n"
        "app = slack_bolt.App(token='x', signing_secret='y', token_verification_enabled=False)\n"
        "arta_slack.attach(app, arta_core.Arta())"
    )
    subprocess.run([sys.executable, "-c", code], check=True)

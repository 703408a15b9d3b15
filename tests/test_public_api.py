"""What users' programs rely on. A name or an optional argument may be added, but none may go."""

import ast
import dataclasses
import importlib
import inspect
import pkgutil
import sys
from pathlib import Path

import pytest

import arta_core

NAMES = {
    "arta_core": "AlreadyRunning Arta ArtaError Attachment Job JobState "
    "Origin Session Stopped StoreUnavailable View",
    "arta_core.adapter": "Adapter Platform Reply Turn Undeliverable",
    "arta_telegram": "attach is_addressed origin_of",
    "arta_discord": "attach is_addressed origin_of",
    "arta_slack": "attach is_addressed origin_of",
    "arta_llm": "attach",
    "arta_queues": "attach",
    "arta_redis": "RedisStore",
    "arta_sqlite": "SqliteStore",
    "arta_bot": "main",
}
MEMBERS = {
    "arta_core.Arta": [
        "async answer(args='', origin=None, *, private=None, limit=2000)",
        "async elsewhere(origin=None, *, private=None)",
        "async everything(*, limit=100, offset=0)",
        "async in_channel(channel, origin=None, *, private=None)",
        "async link(account, other)",
        "async stop(job_id)",
        "async talking_to(account, origin=None, *, private=None)",
        "async unlink(account)",
        "fail()",
        "flush(timeout=2)",
        "graph()",
        "job(label, *, key=None, total=None, origin=None, stall_after=None, stoppable=False, "
        "shared=False, notify=False)",
        "job_from(ticket)",
        "leave(instance_id)",
        "origin()",
        "progress(done=None, total=None, step=None)",
        "query()",
        "query_by_channel(channel)",
        "query_by_human(human)",
        "query_other_than(instance_id)",
        "register(instance_id, channel, human='unknown', task='idle', *, account=None)",
        "set_task(task)",
        "set_waiting(reason=None)",
        "stats()",
        "step(label)",
        "subscribe(callback)",
        "turn(origin, task=None, *, stoppable=False)",
        "update(instance_id, task=None, status='active')",
        "waiting(reason=None)",
    ],
    "arta_core.Attachment": ["detach()"],
    "arta_core.Job": [
        "fail(note=None)",
        "progress(done=None, total=None, step=None)",
        "set_outcome(outcome, note=None)",
        "set_queued(due=None)",
    ],
    "arta_core.JobState": ["as_dict()"],
    "arta_core.Origin": ["as_dict()", "from_dict(data)", "from_env()"],
    "arta_core.Session": ["as_dict()"],
    "arta_core.View": ["as_dict()", "as_prompt(limit=1500)", "as_text(limit=2000)"],
    "arta_redis.RedisStore": [],
    "arta_sqlite.SqliteStore": [],
}
CALLS = {
    "arta_core.Arta": "(agent=None, *, allow=None, people=None, operators=(), visibility='own', "
    "idle_ttl=3600, stall_after=300, max_sessions=100000, store=None, clock=None, language=None)",
    "arta_core.Origin": "(channel, account, *, human='unknown', title=None, private=False, "
    "thread=None, via=None, language=None)",
    "arta_redis.RedisStore": "(url, namespace=None, lease=15)",
    "arta_slack.attach": "(app, arta, *, command='elsewhere', allow=None, track=None, "
    "stoppable=False)",
    "arta_slack.origin_of": "(body)",
    "arta_slack.is_addressed": "(body)",
    "arta_llm.attach": "(arta, *, tools=False)",
    "arta_queues.attach": "(queue, arta, *, tasks, stoppable=False, notify=False)",
    "arta_sqlite.SqliteStore": "(path, namespace=None, lease=15)",
    "arta_telegram.attach": "(application, arta, *, command='elsewhere', allow=None, track=None, "
    "overtake=True, stoppable=False)",
    "arta_discord.attach": "(client, arta, *, command='elsewhere', allow=None, track=None, "
    "publish=True, stoppable=False)",
    **{
        f"arta_{p}.{f}": "(event)"
        for p in ("telegram", "discord")
        for f in ("origin_of", "is_addressed")
    },
}
FIELDS = {
    "Origin": "channel account human title private thread via instance_id language",
    "Session": "instance_id agent channel human task status started last_heartbeat account title "
    "thread via step error",
    "JobState": "id label status done total step error account channel title started ended "
    "thread human note due shared",
    "View": "sessions here jobs more complete",
}


def find(path):
    package, name = path.rsplit(".", 1)
    return getattr(importlib.import_module(package), name)


def signature(function):
    parameters = inspect.signature(function).parameters.values()
    return str(
        inspect.Signature([p.replace(annotation=p.empty) for p in parameters if p.name != "self"])
    )


@pytest.mark.parametrize("package", NAMES)
def test_a_package_has_its_public_names_and_only_private_modules(package):
    module = importlib.import_module(package)
    assert sorted(module.__all__) == NAMES[package].split()
    modules = {found.name for found in pkgutil.iter_modules(getattr(module, "__path__", []))}
    assert {f"{package}.{name}" for name in modules if not name.startswith("_")} <= set(NAMES)


@pytest.mark.parametrize("path", MEMBERS)
def test_methods(path):
    found = [
        f"{'async ' * inspect.iscoroutinefunction(method)}{name}{signature(method)}"
        for name, method in inspect.getmembers(find(path), inspect.isroutine)
        if not name.startswith("_")
    ]
    assert sorted(found) == MEMBERS[path]


@pytest.mark.parametrize("path", CALLS)
def test_signatures(path):
    assert signature(find(path)) == CALLS[path]


def test_tools():
    arta = arta_core.Arta()
    tools = {name: getattr(arta, name) for name in dir(arta) if name.endswith("_tool")}
    assert all(inspect.iscoroutinefunction(tool) and tool.__doc__ for tool in tools.values())
    assert [f"{tool.__name__}{signature(tool)}" for tool in tools.values()] == [
        "elsewhere_tool()",
        "notify_tool(handle)",
        "stop_tool(handle)",
        "task_tool(task)",
    ]


@pytest.mark.parametrize("name", FIELDS)
def test_fields(name):
    fields = dataclasses.fields(getattr(arta_core, name))
    assert [f.name for f in fields if not f.name.startswith("_")] == FIELDS[name].split()


def test_the_errors_have_one_base():
    assert set(arta_core.ArtaError.__subclasses__()) == {
        arta_core.AlreadyRunning,
        arta_core.Stopped,
        arta_core.StoreUnavailable,
    }


def test_the_core_imports_only_the_standard_library():
    imported = set()
    for path in Path(arta_core.__file__).parent.rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import):
                imported |= {alias.name.partition(".")[0] for alias in node.names}
            elif isinstance(node, ast.ImportFrom):
                imported.add(node.module.partition(".")[0])
    assert imported - sys.stdlib_module_names == {"arta_core"}

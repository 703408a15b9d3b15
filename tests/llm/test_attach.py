"""Attaching and detaching, for one Arta or several, and libraries that are missing or unknown."""

import logging
import sys
from functools import wraps
from importlib import import_module
from itertools import permutations
from types import ModuleType

import pytest

import arta_llm
from arta_core import Arta
from arta_llm._libraries import LIBRARIES
from tests.llm.clients import CALLING, shown
from tests.llm.server import refusal
from tests.processes import finished
from tests.support import ANA

METHODS = [
    ("_base_client", "SyncAPIClient", "request"),
    ("_base_client", "AsyncAPIClient", "request"),
    ("_streaming", "Stream", "__stream__"),
    ("_streaming", "AsyncStream", "__stream__"),
]


def class_of(sdk, module, name):
    return getattr(import_module(f"{sdk}.{module}"), name)


def classes():
    """Return all that the hooked classes hold."""
    return [
        dict(vars(class_of(sdk, module, name)))
        for sdk in ("openai", "anthropic")
        for module, name, _ in METHODS
    ]


async def sees_calls(arta, model):
    model.server.will_send(refusal(403))
    with arta.turn(ANA), pytest.raises(model.sdk.PermissionDeniedError):
        await model.create()
    return shown(arta)[1] == CALLING


async def test_a_client_is_covered_from_each_attach_until_its_detach(arta, model, attach):
    for _ in range(2):
        attachment = attach(arta)
        assert await sees_calls(arta, model)
        attachment.detach()
        assert not await sees_calls(arta, model)


async def test_a_second_detach_leaves_a_later_attachment_alone(arta, async_model, attach):
    first = attach(arta)
    first.detach()
    attach(arta)
    first.detach()
    assert await sees_calls(arta, async_model)


async def test_a_stream_that_runs_at_the_detach_still_ends(arta, model, attached):
    with arta.turn(ANA):
        stream = await model.begin_stream(model.wire.piece)
        attached.detach()
        assert await model.rest(stream)
        assert shown(arta) == ("active", None, None)


async def test_a_call_is_a_step_in_each_arta_whose_work_makes_it(async_model, attach):
    first, second, idle = artas = [Arta("first"), Arta("second"), Arta("idle")]
    for arta in artas:
        attach(arta)
    with first.turn(ANA), second.turn(ANA):
        stream = await async_model.begin_stream()
        assert shown(first) == shown(second) == ("active", CALLING, None)
        await async_model.rest(stream)
        assert shown(first) == shown(second) == ("active", None, None)
    assert idle.query() == []


@pytest.mark.parametrize("order", list(permutations(range(3))), ids=str)
async def test_several_artas_detach_in_any_order_and_leave_nothing(new_model, attach, order):
    model, before = new_model("AsyncOpenAI"), classes()
    artas = [Arta() for _ in order]
    attachments = {arta: attach(arta) for arta in artas}
    for index in order:
        attachments.pop(artas[index]).detach()
        assert [arta for arta in artas if await sees_calls(arta, model)] == list(attachments)
    assert classes() == before


async def test_attaching_twice_raises_and_keeps_the_first(arta, async_model, attached):
    with pytest.raises(RuntimeError, match="attached to the model SDKs already"):
        arta_llm.attach(arta)
    assert await sees_calls(arta, async_model)


def test_only_an_arta_can_be_attached():
    with pytest.raises(TypeError, match="arta: expected an Arta, not str"):
        arta_llm.attach("my-agent")


async def test_a_tracer_that_wraps_the_hook_outlasts_the_detach(
    arta, new_model, attach, monkeypatch
):
    model, traced = new_model("OpenAI"), []
    client = class_of("openai", "_base_client", "SyncAPIClient")
    monkeypatch.setattr(client, "request", client.request)  # To have it back after the test.
    attachment = attach(arta)
    hooked = client.request

    @wraps(hooked)
    def request(*args, **kwargs):
        traced.append(True)
        return hooked(*args, **kwargs)

    client.request = request
    attachment.detach()
    assert not await sees_calls(arta, model)
    again = attach(arta)
    assert await sees_calls(arta, model)
    again.detach()
    assert len(traced) == 2


@pytest.mark.parametrize(
    ("tools", "error"),
    [(["search"], TypeError), ("all", TypeError), ({len: "a"}, TypeError), ({"a": 1}, TypeError)],
)
def test_bad_tools_are_refused_and_nothing_changes(arta, attach, tools, error):
    before = classes()
    with pytest.raises(error, match=r"^tools.*: expected"):
        attach(arta, tools=tools)
    assert classes() == before


LATER = """
import sys
import arta_llm
from arta_core import Arta, Origin

arta, finders = Arta(), list(sys.meta_path)
arta_llm.attach(arta).detach()
assert sys.meta_path == finders
arta_llm.attach(arta)
print([name for name in sys.argv[2:] if name in sys.modules])

import openai

with arta.turn(Origin("telegram:10", "telegram:10")):
    try:
        openai.OpenAI(api_key="none", base_url=sys.argv[1]).embeddings.create(model="a", input="b")
    except openai.PermissionDeniedError:
        pass
print(arta.query()[0].error)
"""


async def test_attach_imports_no_library_and_covers_one_imported_later(children, server):
    names = {library.module.partition(".")[0] for library in LIBRARIES}
    result = await finished(await children.python("-c", LATER, server.url, *names))
    assert (result.out.split(), result.err) == (["[]", "PermissionDeniedError"], "")


@pytest.mark.parametrize(("module", "name", "method"), METHODS)
async def test_an_sdk_without_a_hooked_method_is_left_alone_and_the_other_works(
    arta, attach, new_model, monkeypatch, caplog, module, name, method
):
    monkeypatch.delattr(class_of("anthropic", module, name), method)
    before = classes()[len(METHODS) :]
    attach(arta)
    attach(Arta())
    (warning,) = caplog.messages
    assert warning.startswith("ARTA cannot attach to anthropic ")
    assert f", which has no {name}.{method}; it works with 0.18 to " in warning
    assert classes()[len(METHODS) :] == before
    assert await sees_calls(arta, new_model("OpenAI"))


@pytest.mark.parametrize("name", sorted({library.name for library in LIBRARIES}))
def test_a_library_of_unknown_shape_costs_one_warning(arta, attach, monkeypatch, caplog, name):
    modules = [library.module for library in LIBRARIES if library.name == name]
    for each in list(sys.modules):
        if each.partition(".")[0] == modules[0].partition(".")[0]:
            monkeypatch.delitem(sys.modules, each)
    for each in [modules[0].partition(".")[0], *modules, "agents.run_context"]:
        monkeypatch.setitem(sys.modules, each, ModuleType(each))
    attach(arta)
    start = f"ARTA cannot attach to {name} "  # A library that stands on it may have its own.
    levels = [each.levelno for each in caplog.records if each.getMessage().startswith(start)]
    assert levels == [logging.WARNING]


def test_a_hosts_own_package_called_agents_is_left_alone(arta, attach, monkeypatch, caplog):
    monkeypatch.setitem(sys.modules, "agents", ModuleType("agents"))
    monkeypatch.delitem(sys.modules, "agents.run_context", raising=False)
    attach(arta)
    assert caplog.records == []

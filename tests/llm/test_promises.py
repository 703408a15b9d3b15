"""The host's calls are the same with ARTA, and nothing that is said in them is kept."""

import gc
import logging
import weakref

import pytest

from tests.faults import broken, steps_taken
from tests.llm.clients import CALLING, REQUEST, shown
from tests.llm.every_library import texts_in
from tests.llm.server import CUT, Answer, refusal, streamed
from tests.support import ANA, MARKER

STEPS = ["begin a model call", "follow a reply", "note a piece of a reply", "end a call"]


@pytest.fixture(autouse=True)
def _every_piece_is_noted(monkeypatch):
    monkeypatch.setattr("arta_llm._calls.SAME_MOMENT", 0)


async def whole(model):
    model.server.will_send(Answer([model.wire.whole]))
    return await model.create()


async def retried(model):
    model.server.will_send(refusal(429), Answer([model.wire.whole]))
    return await model.create(model.api(max_retries=1))


async def refused(model):
    model.server.will_send(refusal(500), refusal(403))
    await model.create(model.api(max_retries=1))


async def raw(model):
    model.server.will_send(Answer([model.wire.whole]))
    response = await model.create(model.api().with_raw_response)
    return type(response), dict(response.headers), await model.parse(response)


async def stream(model):
    model.will_stream(model.wire.piece, model.wire.ping, model.wire.piece)
    opened = await model.create(stream=True)
    return type(opened), await model.rest(opened), type(opened.response.elapsed)


async def stream_helper(model):
    if not hasattr(model.api(), "stream"):
        return None
    model.will_stream(model.wire.piece)
    async with model.stream_helper() as opened:
        return type(opened), [repr(event) for event in await model.rest(opened)]


async def lines(model):
    model.will_stream(model.wire.piece, model.wire.ping)
    async with model.streaming_response(stream=True) as response:
        return await model.rest(response.iter_lines())


async def closed_early(model):
    opened = await model.begin_stream(model.wire.piece)
    await model.run(opened.close)
    return opened.response.is_closed


async def failing_stream(model):
    model.server.will_send(streamed(*model.wire.opening, model.wire.error))
    await model.rest(await model.create(stream=True))


async def cut_stream(model):
    await model.rest(await model.begin_stream(CUT))


USES = [whole, retried, refused, raw, stream, stream_helper, lines, closed_early]
USES += [failing_stream, cut_stream]


async def everything_seen(arta, model):
    """Return what the host got from each use of the client, and what the server got."""
    seen = {}
    for use in USES:
        model.server.requests = []
        with arta.turn(ANA):
            try:
                outcome = await use(model)
            except Exception as error:
                outcome = type(error), str(error), type(error.__cause__)
        seen[use.__name__] = outcome, model.server.requests
    return seen


async def test_results_errors_and_requests_are_the_same_with_arta(arta, model, attach):
    without = await everything_seen(arta, model)
    assert without["refused"][0][0] is model.sdk.PermissionDeniedError
    assert [len(without[use][1]) for use in ("whole", "retried", "stream")] == [1, 2, 1]
    attachment = attach(arta)
    with steps_taken() as steps:
        assert await everything_seen(arta, model) == without
    assert set(steps) == set(STEPS)
    attachment.detach()
    assert await everything_seen(arta, model) == without


@pytest.mark.parametrize("step", STEPS)
async def test_they_are_the_same_with_a_broken_arta(arta, model, attach, step, expect_faults):
    without = await everything_seen(arta, model)
    attach(arta)
    gc.collect()  # Or a stream that an earlier test has left could end inside the block.
    with broken(step):
        assert await everything_seen(arta, model) == without
    assert set(expect_faults) == {f"could not {step} (ZeroDivisionError)"}
    assert arta.stats()["faults"] == len(expect_faults)
    assert shown(arta)[0] == "idle"


async def test_a_reply_that_cannot_be_followed_is_not_left_as_a_step(
    arta, model, attached, expect_faults
):
    with arta.turn(ANA), broken("follow a reply"):
        opened = await model.begin_stream()
        assert shown(arta) == ("active", None, None)
        await model.rest(opened)


async def test_no_prompt_reply_tool_argument_or_error_message_is_kept(
    arta, model, attached, caplog
):
    caplog.set_level(logging.DEBUG, "arta_llm")
    caplog.set_level(logging.DEBUG, "arta_core")
    assert MARKER in repr(await everything_seen(arta, model))
    with arta.turn(ANA), arta.job("Summarise"):
        with pytest.raises(model.sdk.APIError, match=MARKER):
            await refused(model)
        opened = await model.begin_stream(model.wire.piece)
        assert MARKER in repr(await model.next(opened))
        kept = texts_in(arta)
        await model.rest(opened)
    assert CALLING in kept
    assert "PermissionDeniedError" in kept
    assert MARKER not in kept + caplog.text


@pytest.fixture
def no_collections():
    gc.disable()
    yield
    gc.enable()
    gc.collect()


async def test_a_stream_is_freed_as_soon_as_it_is_without_arta(arta, model, attach, no_collections):
    async def is_freed_at_once():
        with arta.turn(ANA):
            model.will_stream(model.wire.piece)
            if model.is_async:
                opened = await model.api().create(**REQUEST, stream=True)
                await anext(opened)
            else:  # Not in a thread, which would hold it for a moment longer.
                opened = model.api().create(**REQUEST, stream=True)
                next(opened)
            reference = weakref.ref(opened)
            del opened
            return reference() is None

    without = await is_freed_at_once()
    attach(arta)
    assert await is_freed_at_once() == without

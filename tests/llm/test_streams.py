"""A stream is a step until it ends, and each of its pieces is a sign of life."""

import asyncio
import gc
import weakref

import pytest

from tests.llm.clients import CALLING, shown
from tests.llm.server import CUT, Answer, refusal, streamed
from tests.support import ANA, BO, eventually, run_ready_callbacks

pytestmark = pytest.mark.usefixtures("attached")
BUSY, BETWEEN_STEPS = ("active", CALLING, None), ("active", None, None)


async def assert_kept_alive_by(stream, arta, model, clock):
    """Read a stream of at least two pieces to its end, each after a long silence."""
    for _ in range(2):
        clock.now += 301
        assert shown(arta) == ("stalled", CALLING, None)
        await model.next(stream)
        assert shown(arta) == BUSY
    await model.rest(stream)
    assert shown(arta) == BETWEEN_STEPS


async def collected(reference):
    def is_gone():
        gc.collect()
        return reference() is None

    await eventually(is_gone)


async def test_each_piece_is_a_sign_of_life(arta, model, clock):
    model.will_stream(model.wire.piece)
    with arta.turn(ANA):
        await assert_kept_alive_by(await model.create(stream=True), arta, model, clock)


async def test_pieces_in_a_burst_share_a_sign_of_life_but_never_for_long(arta, model, clock):
    with arta.turn(ANA):
        stream, signs = await model.begin_stream(*[model.wire.piece] * 4), []
        for _ in range(4):
            clock.now += 0.03
            await model.next(stream)
            signs.append(arta.query()[0].last_heartbeat)
        assert signs[0] < signs[1] == signs[2] < signs[3]
        await model.rest(stream)


async def test_the_stream_helper_gives_signs_of_life(arta, model, clock):
    model.will_stream(model.wire.piece, model.wire.piece)
    with arta.turn(ANA):
        async with model.stream_helper() as stream:
            clock.now += 301
            await model.next(stream)
            assert shown(arta) == BUSY
            await model.rest(stream)
            assert shown(arta) == BETWEEN_STEPS


async def test_a_raw_responses_stream_gives_signs_of_life(arta, model, clock):
    model.will_stream(model.wire.piece)
    with arta.turn(ANA):
        raw = await model.create(model.api().with_raw_response, stream=True)
        await assert_kept_alive_by(await model.parse(raw), arta, model, clock)


async def test_a_response_that_is_read_as_bytes_lives_by_its_chunks(arta, model, clock):
    gate = model.server.gate()
    model.server.will_send(Answer([b"{", gate, b"}"]))
    with arta.turn(ANA):
        async with model.streaming_response() as response:
            chunks = response.iter_bytes()
            clock.now += 301
            assert (await model.next(chunks), shown(arta)) == (b"{", BUSY)
            gate.open()
            assert (await model.rest(chunks), shown(arta)) == ([b"}"], BETWEEN_STEPS)


async def test_keep_alive_pings_do_not_hide_a_model_that_hangs(arta, model, clock):
    before, after = model.server.gate(), model.server.gate()
    pings = [model.wire.ping] * 10
    with arta.turn(ANA):
        stream = await model.begin_stream(before, *pings, after, model.wire.piece)
        clock.now += 301
        reading = asyncio.create_task(model.next(stream))
        before.open()
        sent = len(b"".join([*model.wire.opening, *pings]))
        await eventually(lambda: stream.response.num_bytes_downloaded == sent)
        assert shown(arta) == ("stalled", CALLING, None)
        after.open()
        await reading
        assert shown(arta) == BUSY
        await model.rest(stream)


async def test_nor_do_they_where_the_host_reads_bytes(arta, model, clock):
    keep_alives = [model.wire.ping, b"\n", b'data: {"type":"keepalive"}\r\n\r\n']
    gates = [model.server.gate() for _ in range(4)]
    parts = zip(gates, [*keep_alives, model.wire.ping + model.wire.piece], strict=True)
    model.server.will_send(streamed(*(part for pair in parts for part in pair)))
    with arta.turn(ANA):
        async with model.streaming_response(stream=True) as response:
            chunks, seen = response.iter_bytes(), []
            clock.now += 301
            for gate in gates:
                gate.open()
                await model.next(chunks)
                seen.append(shown(arta)[0])
    assert seen == ["stalled", "stalled", "stalled", "active"]


@pytest.mark.parametrize("trouble", ["error", "cut"])
@pytest.mark.parametrize("way", ["create", "helper"])
async def test_an_error_in_mid_stream_shows_though_the_host_catches_it(arta, model, way, trouble):
    model.will_stream(model.wire.piece, model.wire.error if trouble == "error" else CUT)

    async def read():
        if way == "create":
            await model.rest(await model.create(stream=True))
        else:
            async with model.stream_helper() as stream:
                await model.rest(stream)

    with arta.turn(ANA), pytest.raises(Exception) as raised:  # noqa: PT011 - Its class varies.
        await read()
    assert shown(arta) == ("idle", CALLING, raised.type.__name__)


async def test_a_cut_in_a_response_that_is_read_as_bytes_shows(arta, model):
    model.server.will_send(Answer([b"{", CUT]))
    with arta.turn(ANA):
        async with model.streaming_response() as response:
            with pytest.raises(Exception) as raised:  # noqa: PT011 - Its class varies.
                await model.rest(response.iter_lines())
    assert shown(arta) == ("idle", CALLING, raised.type.__name__)


async def test_a_stream_belongs_to_the_turn_that_asked_for_it(arta, model, clock):
    with arta.turn(ANA):
        stream = await model.begin_stream(model.wire.piece)
        with arta.turn(BO):
            clock.now += 301
            await model.next(stream)
            assert {session.human: (session.status, session.step) for session in arta.query()} == {
                "Ana": ("active", CALLING),
                "Bo": ("stalled", None),
            }
            await model.rest(stream)


@pytest.mark.parametrize("has_read", [False, True], ids=["unread", "partly read"])
async def test_closing_a_stream_ends_its_step(arta, model, has_read):
    model.will_stream(model.server.gate())
    with arta.turn(ANA):
        stream = await model.create(stream=True)
        if has_read:
            await model.next(stream)
        assert shown(arta) == BUSY
        await model.run(stream.close)
        assert shown(arta) == BETWEEN_STEPS


@pytest.mark.parametrize("way", ["stream_helper", "streaming_response"])
async def test_leaving_a_with_block_ends_its_step(arta, model, way):
    model.will_stream(model.server.gate())
    with arta.turn(ANA):
        async with getattr(model, way)():
            assert shown(arta) == BUSY
        assert shown(arta) == BETWEEN_STEPS


async def test_the_hosts_own_error_while_it_reads_is_not_the_models(arta, model):
    async def read():
        async with model.entered(await model.begin_stream(model.server.gate())):
            raise KeyError

    with arta.turn(ANA), pytest.raises(KeyError):
        await read()
    assert shown(arta) == ("idle", None, None)


async def test_cancelling_the_reader_ends_the_step_with_no_error(arta, async_model):
    with arta.turn(ANA):
        stream = await async_model.begin_stream(async_model.server.gate())
        reading = asyncio.create_task(async_model.rest(stream))
        await run_ready_callbacks()
        reading.cancel()
        with pytest.raises(asyncio.CancelledError):
            await reading
        assert shown(arta) == BETWEEN_STEPS
    assert shown(arta) == ("idle", None, None)


@pytest.mark.parametrize("has_read", [False, True], ids=["unread", "partly read"])
async def test_a_stream_that_the_host_lets_go_of_ends_when_it_is_collected(arta, model, has_read):
    model.will_stream(model.server.gate())
    with arta.turn(ANA):
        stream = await model.create(stream=True)
        if has_read:
            await model.next(stream)
        response = weakref.ref(stream.response)
        del stream
        await collected(response)
        await eventually(lambda: shown(arta) == BETWEEN_STEPS)  # Any thread may be the collector.


@pytest.mark.parametrize("has_read", [False, True], ids=["unread", "partly read"])
async def test_collecting_a_stream_leaves_a_later_calls_error(arta, model, has_read):
    model.will_stream(model.server.gate())
    with arta.turn(ANA):
        stream = await model.create(stream=True)
        if has_read:
            await model.next(stream)
        model.server.will_send(refusal(403))
        with pytest.raises(model.sdk.PermissionDeniedError):
            await model.create()
        response = weakref.ref(stream.response)
        del stream
        await collected(response)
    assert shown(arta) == ("idle", CALLING, "PermissionDeniedError")


async def test_a_stream_that_the_host_keeps_is_behind_newer_steps(arta, model):
    with arta.turn(ANA):
        stream = await model.begin_stream(model.wire.piece)
        with arta.step("searching the web"):
            assert shown(arta) == ("active", "searching the web", None)
        await model.rest(stream)


async def test_a_stream_that_outlives_its_turn_changes_nothing_afterwards(arta, model, clock):
    with arta.turn(ANA):
        stream = await model.begin_stream(model.wire.piece, model.wire.error)
    ended = arta.query()
    assert shown(arta) == ("idle", None, None)
    clock.now += 10
    with pytest.raises(model.sdk.APIError):
        await model.rest(stream)
    assert arta.query() == ended

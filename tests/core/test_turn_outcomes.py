"""What ARTA says of a turn that has ended: only what it saw."""

import asyncio
import logging
from contextlib import suppress

import pytest
import structlog

from arta_core._arta import flush
from tests.chat import Chat
from tests.support import ANA, ANA_IN_OPS, MARKER, Pause, statuses

log = logging.getLogger("host")


def caught(chat):
    try:
        raise KeyError(MARKER)
    except KeyError:
        log.exception("%s failed", MARKER)
    chat.adapter.wrote(ANA_IN_OPS.channel)


def raised(chat):
    raise ExceptionGroup(MARKER, [KeyError(MARKER)])


def cancelled(chat):
    raise asyncio.CancelledError


def refused_then_sent(chat):
    chat.adapter.refused(OSError(MARKER))
    chat.adapter.wrote(ANA_IN_OPS.channel)


# What the handler does; its session's status; and the start of its notice, a part of its line and
# a part of the prompt.
OUTCOMES = {
    "raised": (raised, "failed", "Failed: ", "failed (KeyError)", 'error="KeyError"'),
    "cancelled": (cancelled, "idle", "Cut short: ", "cut short", 'outcome="cut short"'),
    "caught": (caught, "idle", "Ended after an error: ", "an error (KeyError)", "after an error"),
    "logged": (
        lambda chat: log.error(MARKER),
        *("idle", "Ended after an error: ", "ended after an error,", "after an error"),
    ),
    "refused": (
        lambda chat: chat.adapter.refused(OSError(MARKER)),
        *("idle", "Ended after an error: ", "an error (OSError)", 'error="OSError"'),
    ),
    "sent again": (refused_then_sent, "idle", "Answered: ", "answered", 'outcome="answered"'),
    "warned": (lambda chat: log.warning(MARKER), "idle", "Ended: ", "ended", 'outcome="ended"'),
    "wrote elsewhere": (
        lambda chat: chat.adapter.wrote("telegram:-5"),
        *("idle", "Ended: ", "ended", 'outcome="ended"'),
    ),
}


async def check_outcome(runner, reader, name, restart=None):
    """Have *runner* handle a message, and check what *reader* then says of it."""
    handle, status, notice, line, prompt = OUTCOMES[name]
    handler = Chat(runner, via="telegram:1")
    chat = Chat(reader)
    with suppress(ExceptionGroup, asyncio.CancelledError), handler.turn(ANA_IN_OPS).running():
        await flush(runner)
        await chat.ask(ANA, "notify")
        handle(handler)
    await flush(runner)
    told = (await chat.notice())[1]
    view = await (await restart() if restart else reader).elsewhere(ANA)
    assert (view.sessions[0].status, told[: len(notice)]) == (status, notice)
    assert (line in view.as_text(), prompt in view.as_prompt()) == (True, True)
    assert MARKER not in f"{told}{view.as_text()}{view.as_prompt()}{view.as_dict()}"
    assert runner.stats()["turns"]["failed"] == (status == "failed")


@pytest.mark.parametrize("name", OUTCOMES)
async def test_each_outcome_has_its_line_its_notice_and_its_prompt(arta, name):
    await check_outcome(arta, arta, name)


async def erred(arta):
    return "after an error" in await arta.answer("", ANA)


@pytest.mark.parametrize("logger", ["library", "library.http", "asyncio", "arta_bot"])
async def test_an_error_of_the_librarys_or_of_artas_own_is_not_the_turns(arta, logger, mocker):
    mocker.patch.object(Chat, "loggers", ("library",))
    with Chat(arta).turn(ANA_IN_OPS).running():
        logging.getLogger(logger).error("not the host's")
    assert not await erred(arta)


async def test_an_error_counts_only_for_the_turn_that_logs_it_and_while_that_runs(arta):
    chat, late = Chat(arta), Pause()

    async def log_late():
        await late()
        log.error("late")

    with chat.turn(ANA_IN_OPS).running():
        task = asyncio.create_task(log_late())
    with chat.turn(ANA_IN_OPS).running():
        late.release()
        await task
    assert not await erred(arta)


async def test_structlog_over_the_standard_library_is_seen(arta):
    logger = structlog.wrap_logger(log, wrapper_class=structlog.stdlib.BoundLogger)
    with Chat(arta).turn(ANA_IN_OPS).running():
        try:
            raise KeyError(MARKER)
        except KeyError:
            logger.error("failed", secret=MARKER)
    assert "after an error (KeyError)" in await arta.answer("", ANA)


@pytest.mark.parametrize("hosts_first", [True, False])
async def test_the_hosts_logging_is_unchanged(arta, caplog, hosts_first):
    def set_up():
        earlier = logging.getLogRecordFactory()

        def with_request_id(*args, **kwargs):
            record = earlier(*args, **kwargs)
            record.request_id = 7
            return record

        logging.setLogRecordFactory(with_request_id)
        return with_request_id

    handlers = list(logging.root.handlers)
    factory, chat = (set_up(), Chat(arta)) if hosts_first else (Chat(arta), set_up())[::-1]
    with chat.turn(ANA_IN_OPS).running():
        log.error("%s failed", "it")
    assert await erred(arta)
    chat.attachment.detach()
    assert (logging.getLogRecordFactory(), logging.root.handlers) == (factory, handlers)
    assert [(one.getMessage(), one.request_id) for one in caplog.records] == [("it failed", 7)]


async def test_a_job_whose_last_step_raised_is_not_just_done(new_arta):
    arta = new_arta()
    chat = Chat(arta)
    with arta.job("Report", origin=ANA, notify=True), suppress(OSError), arta.step("uploading"):
        raise OSError
    (job,), notice = (await arta.elsewhere(ANA)).jobs, (await chat.notice())[1]
    assert (job.status, job.step, job.error) == ("done", "uploading", "OSError")
    assert (notice.startswith("Done:"), "uploading" in notice, "OSError" in notice) == (
        False,
        True,
        True,
    )


async def test_a_pause_for_approval_lasts_until_the_next_step_or_past_the_turn(arta):
    with arta.turn(ANA):
        arta._context.pause()
        assert statuses(arta) == ["waiting"]
        with arta.step("deploying"):
            assert statuses(arta) == ["active"]
        arta._context.pause()
    assert statuses(arta) == ["waiting"]


async def test_a_job_that_ends_in_a_pause_needs_its_person_once_until_they_write(arta, clock):
    chat = Chat(arta)
    with arta.job("Deploy", origin=ANA, notify=True):
        arta._context.pause("your approval")
        assert "your approval" in (await chat.notice())[1]
    clock.now += 3
    await arta.__aexit__()
    assert ([job.status for job in (await arta.elsewhere(ANA)).jobs], chat.notices.empty()) == (
        ["waiting"],
        True,
    )
    with arta.turn(ANA):
        assert not (await arta.elsewhere()).jobs

"""A turn, beside other per-message instrumentation."""

from collections.abc import AsyncIterator
from itertools import islice
from typing import Any

import sentry_sdk
from aiogram import Bot, Dispatcher
from aiogram.dispatcher.middlewares.user_context import UserContextMiddleware
from aiogram.types import Update
from opentelemetry.sdk.trace import TracerProvider

from arta_core import Arta
from benchmarks.measuring import Figure, Trial, direct_chat, fill, interleaved

CAP, COUNT, ROUNDS = 100_000, 5000, 31


async def figures() -> AsyncIterator[Figure]:
    arta, origin = fill(Arta(), range(CAP)), direct_chat(0)
    full = fill(Arta(), range(CAP))
    newcomers = iter([direct_chat(CAP + n) for n in range(COUNT * (ROUNDS + 1))])
    sentry_sdk.init(default_integrations=False)  # No DSN, so nothing is sent.
    tracer = TracerProvider().get_tracer("bench")
    table: dict[str, str] = {}

    async def known(count: int) -> None:
        for _ in range(count):
            with arta.turn(origin, task="text message"):
                pass

    async def opening(count: int) -> None:
        for newcomer in islice(newcomers, count):
            with full.turn(newcomer, task="text message"):
                pass

    async def sentry(count: int) -> None:
        for _ in range(count):
            with sentry_sdk.isolation_scope() as scope:
                scope.set_user({"id": "10", "username": "Ana"})

    async def span(count: int) -> None:
        for _ in range(count):
            with tracer.start_as_current_span("message", attributes={"user.id": "10"}):
                pass

    async def bare(count: int) -> None:
        for _ in range(count):
            table[origin.instance_id] = "text message"

    async def progress(count: int) -> None:
        with arta.turn(origin), arta.job("Export") as job:
            for done in range(count):
                job.progress(done)

    others = {
        "OpenTelemetry span": span,
        "aiogram user context and FSM": _aiogram(),
        "dict update": bare,
        "job.progress": progress,
    }
    took = await interleaved(
        {"known": known, "opening": opening, "sentry": sentry, **others}, COUNT, ROUNDS
    )
    scope = ("Sentry scope with set_user", took["sentry"])
    yield Figure("turn on a known session", took["known"], "µs", scope, at_most=1.6)
    yield Figure("turn that opens a session, at the cap", took["opening"], "µs", scope, at_most=3.8)
    for name in others:
        yield Figure(name, took[name], "µs")


def _aiogram() -> Trial:
    bot, user_context, fsm = Bot("777:benchmark"), UserContextMiddleware(), Dispatcher().fsm
    user = {"id": 10, "is_bot": False, "first_name": "Ana"}
    message = {"message_id": 1, "date": 1, "chat": {"id": 10, "type": "private"}, "from": user}
    update = Update.model_validate({"update_id": 1, "message": message})

    async def handler(event: Any, data: dict[str, Any]) -> None:
        pass

    async def inner(event: Any, data: dict[str, Any]) -> None:
        await fsm(handler, event, data)

    async def trial(count: int) -> None:
        for _ in range(count):
            await user_context(inner, update, {"bot": bot})

    return trial

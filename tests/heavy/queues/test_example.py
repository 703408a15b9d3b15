"""Runs examples/celery_bot.py with the two commands that the manual gives."""

from tests.heavy.queues.harness import PATIENCE, Worker
from tests.hosts import OPS, TG_ANA
from tests.support import ROOT, eventually

WORKER, BOT = "celery --workdir examples --app celery_bot worker", "python examples/celery_bot.py"


async def test_a_bot_with_a_celery_worker(children, env, telegram, redis_server, tmp_path):
    async def ask(*message):
        telegram.say(TG_ANA, *message)
        return (await telegram.reply(PATIENCE)).text

    async def shows_progress():
        return "/30, writing" in await ask("/elsewhere")

    async def has_stopped():
        return "Build report: stopped" in await ask("/elsewhere")

    for page in ("docs/jobs.md", "examples/celery_bot.py"):
        assert all(command in (ROOT / page).read_text() for command in (WORKER, BOT))
    settings = {"REDIS_URL": redis_server.url}
    await children.python(
        ROOT / "tests/docs/redirected.py", ROOT / BOT.split()[1], **env, **settings
    )
    assert (await ask("/report 1", OPS)).startswith("Queued.")
    assert "Build report: queued" in await ask("/elsewhere")

    with Worker([*WORKER.split(), "--concurrency=1"], tmp_path / "log", **settings):
        assert "Done: Build report" in (await telegram.reply(PATIENCE)).text
        await ask("/report")
        await eventually(shows_progress, PATIENCE)
        await ask("/elsewhere stop")
        await eventually(has_stopped, PATIENCE)

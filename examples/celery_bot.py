"""A bot whose long work runs in a Celery worker. People follow it, stop it and hear of its end.

With a Redis at REDIS_URL, or on this machine, run these two. The second needs TELEGRAM_BOT_TOKEN.

    celery --workdir examples --app celery_bot worker
    python examples/celery_bot.py

Send /report, then /elsewhere. `/report 3` makes it three pages long.
"""

import os
import time

from celery import Celery
from telegram import Update
from telegram.ext import Application, CommandHandler, ContextTypes

import arta_queues
import arta_telegram
from arta_core import Arta
from arta_redis import RedisStore

REDIS_URL = os.environ.get("REDIS_URL", "redis://localhost:6379/0")

app = Celery("example", broker=REDIS_URL)
arta = Arta("example", store=RedisStore(REDIS_URL))


@app.task(name="build_report")  # type: ignore[untyped-decorator]
def build_report(pages: int) -> None:
    for done in range(pages):
        arta.progress(done, pages, "writing")  # A stop ends the task here.
        time.sleep(1)
    arta.progress(pages)


arta_queues.attach(app, arta, tasks={build_report: "Build report"}, stoppable=True, notify=True)


async def report(update: Update, context: ContextTypes.DEFAULT_TYPE) -> None:
    if update.message:
        pages = "".join(context.args or [])
        build_report.delay(int(pages) if pages.isdecimal() else 30)
        await update.message.reply_text("Queued. I will tell you when it ends.")


if __name__ == "__main__":
    application = Application.builder().token(os.environ["TELEGRAM_BOT_TOKEN"]).build()
    application.add_handler(CommandHandler("report", report))
    arta_telegram.attach(application, arta)
    application.run_polling()

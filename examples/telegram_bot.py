"""A Telegram bot with ARTA attached. Send /slow in one chat, then /elsewhere in another.

Run it with TELEGRAM_BOT_TOKEN set.
"""

import asyncio
import os

from telegram import Update
from telegram.ext import Application, CommandHandler, ContextTypes

import arta_telegram
from arta_core import Arta

arta = Arta("example")


async def slow(update: Update, context: ContextTypes.DEFAULT_TYPE) -> None:
    if update.message:
        arta.set_task("thinking hard")  # Optional. Without it, the task is "/slow".
        await update.message.reply_text("Give me 20 seconds.")
        await asyncio.sleep(20)
        await update.message.reply_text("Done.")


if __name__ == "__main__":
    application = Application.builder().token(os.environ["TELEGRAM_BOT_TOKEN"]).build()
    application.add_handler(CommandHandler("slow", slow))
    arta_telegram.attach(application, arta)
    application.run_polling()

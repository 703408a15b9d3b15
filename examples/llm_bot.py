"""A Telegram bot whose model knows what it is doing in your other chats.

Run it after `pip install openai`, with TELEGRAM_BOT_TOKEN, OPENAI_API_KEY and MODEL set, and
OPENAI_BASE_URL for any other compatible server.
"""

import os
from collections import deque

from openai import AsyncOpenAI
from openai.types.chat import ChatCompletionMessageParam
from telegram import Update
from telegram.ext import Application, ContextTypes, MessageHandler, filters

import arta_llm
import arta_telegram
from arta_core import Arta

MODEL = os.environ["MODEL"]
INSTRUCTIONS = "You are a helpful assistant. Answer briefly."

arta = Arta("example")
openai = AsyncOpenAI()


def words(rich: object) -> str:
    """Return the words of a rich message. It has no `text`, only nested blocks."""
    match rich:
        case str():
            return rich
        case list():
            return "".join(map(words, rich))
        case {"blocks": list(parts)} | {"items": list(parts)} | {"cells": list(parts)}:
            return "\n".join(map(words, parts))
        case {"text": inner} | {"caption": inner}:
            return words(inner)
    return ""


async def chat(update: Update, context: ContextTypes.DEFAULT_TYPE) -> None:
    message = update.message
    if not (message and arta_telegram.is_addressed(update)):
        return
    text = message.text or words(message.to_dict().get("rich_message"))
    if not text.strip():
        return
    assert context.chat_data is not None
    history: deque[ChatCompletionMessageParam]
    history = context.chat_data.setdefault("history", deque(maxlen=20))

    # It changes with each call, so it goes last, where it spoils no prefix cache.
    awareness = (await arta.elsewhere()).as_prompt()
    completion = await openai.chat.completions.create(
        model=MODEL,
        messages=[
            {"role": "system", "content": INSTRUCTIONS},
            *history,
            {"role": "user", "content": f"{awareness}\n\n{text}".strip()},
        ],
    )

    answer = completion.choices[0].message.content or "I have no answer to that."
    history += [{"role": "user", "content": text}, {"role": "assistant", "content": answer}]
    for start in range(0, len(answer), 2000):
        await message.reply_text(answer[start : start + 2000])


if __name__ == "__main__":
    application = Application.builder().token(os.environ["TELEGRAM_BOT_TOKEN"]).build()
    application.add_handler(MessageHandler(filters.UpdateType.MESSAGE, chat, block=False))
    arta_telegram.attach(application, arta)
    arta_llm.attach(arta)  # /elsewhere shows each call to the model, and its error if it raises.
    application.run_polling()

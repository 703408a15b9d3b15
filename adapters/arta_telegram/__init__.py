"""ARTA for Telegram bots on python-telegram-bot, aiogram 3 or pyTelegramBotAPI."""

from arta_telegram._libraries import attach, is_addressed, origin_of

__all__ = ["attach", "is_addressed", "origin_of"]

"""The hooks for pyTelegramBotAPI, whose package is `telebot`."""

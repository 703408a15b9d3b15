"""The hooks for python-telegram-bot."""

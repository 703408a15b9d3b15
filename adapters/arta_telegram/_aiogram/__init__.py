"""The hooks for aiogram 3."""

"""The Telegram drivers by name. Each is imported when it is used, so a missing library skips it."""

from importlib import import_module

import pytest

_DRIVERS = {
    "telegram_ptb": ("telegram", "telegram_driver", "PtbDriver"),
    "telegram_aiogram": ("aiogram", "aiogram_driver", "AiogramDriver"),
    "telegram_telebot": ("telebot", "telebot_driver", "TeleBotDriver"),
    "telegram_async_telebot": ("telebot", "telebot_driver", "AsyncTeleBotDriver"),
}
POLLING = list(_DRIVERS)
TELEGRAM = [*POLLING, *(f"{name}_webhook" for name in POLLING)]


def telegram_driver(request, name, **options):
    library, module, driver = _DRIVERS[name.removesuffix("_webhook")]
    pytest.importorskip(library)
    driver = getattr(import_module(f"{__package__}.{module}"), driver)
    server, stack = request.getfixturevalue("telegram"), request.getfixturevalue("stack")
    return driver(server, stack, name.endswith("_webhook"), **options)

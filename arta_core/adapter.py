"""All that an adapter for a chat platform needs. docs/adapters.md shows a whole one."""

from arta_core._adapting.adapter import Adapter
from arta_core._adapting.turn import Turn
from arta_core._model.errors import Undeliverable
from arta_core._model.platform import Platform, Reply

__all__ = ["Adapter", "Platform", "Reply", "Turn", "Undeliverable"]

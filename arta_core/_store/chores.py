"""What the replica's chores have in common."""

from typing import Protocol

from arta_core._model.clock import Clock

# Leases run out in real time, whatever clock the host gave the registry.
steady = Clock(None).now


class Chore(Protocol):
    """Upkeep that nobody asks for. Its calls go ahead of all others in a round."""

    @property
    def due(self) -> float:
        """When it should next run, by `steady`."""

    async def run(self) -> None: ...

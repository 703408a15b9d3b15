"""The store that users name."""

import logging

from arta_core._store.driver import Client, Driver
from arta_core._store.shared import SharedStore
from arta_redis._connection import check_url
from arta_redis._driver import RedisDriver


class RedisStore(SharedStore):
    """Lets the processes in one namespace share sessions, jobs, job keys and links.

    Args:
        url: `redis://`, `rediss://` or `unix://`, as redis-py reads it. Nothing connects until
            the first use.
        namespace: Agents see each other only within one. None: the agent's name.
        lease: Seconds after a process's death until its work reads "interrupted" and its job
            keys are free.
    """

    def __init__(self, url: str, namespace: str | None = None, lease: float = 15) -> None:
        self._url = check_url(url)
        super().__init__(namespace, lease, logging.getLogger("arta_redis"))

    def _driver(self, client: Client) -> Driver:
        return RedisDriver(self._url, client)

"""A real Redis on a free loopback port, which can be stopped, frozen and restarted."""

import secrets
import shutil
import signal
import socket
import subprocess
import threading
from contextlib import suppress
from typing import Any, Self

import redis

PROGRAM = shutil.which("redis-server") or shutil.which("valkey-server")
HOW_TO_INSTALL = "no redis-server on PATH: apt-get install redis-server, or brew install redis"


def free_port() -> int:
    """Return one below those that the system gives out, which any new socket could take first."""
    while True:
        port = 12_000 + secrets.randbelow(20_000)
        with suppress(OSError), socket.socket() as probe:
            probe.bind(("127.0.0.1", port))
            return port


class RedisServer:
    def __init__(self, *options: str, password: str | None = None) -> None:
        self.port = free_port()
        self.url = f"redis://{f':{password}@' if password else ''}127.0.0.1:{self.port}/0"
        self.client = redis.Redis.from_url(self.url)
        self._options = [*options, *(["--requirepass", password] if password else [])]

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *exc_info: object) -> None:
        self.stop()

    def start(self) -> None:
        """Start it empty, unless it has a folder (`--dir`) in which a SAVE has left a snapshot."""
        if PROGRAM is None:
            raise SystemExit(HOW_TO_INSTALL)
        command = [PROGRAM, "--port", str(self.port), "--bind", "127.0.0.1", "--save", ""]
        self._process = subprocess.Popen([*command, *self._options], stdout=subprocess.PIPE)
        output = self._process.stdout or ()
        said = b""
        for line in output:
            said += line
            if b"eady to accept connections" in line:
                break
        else:
            raise RuntimeError(f"Redis did not start: {said[-300:]!r}")
        self._reader = threading.Thread(target=list, args=[output], daemon=True)
        self._reader.start()

    def stop(self) -> None:
        self.client.connection_pool.disconnect()
        self._process.kill()
        self._reader.join()
        with self._process:  # Waits for it, and closes its pipe.
            pass

    def url_through(self, relay_port: int) -> str:
        return self.url.replace(f":{self.port}/", f":{relay_port}/")

    def requests(self) -> int:
        """Count what ARTA has sent: runs of its script, and waits for orders."""
        stats: Any = self.client.info("commandstats")
        names = ("cmdstat_eval", "cmdstat_evalsha", "cmdstat_xread")
        return sum(stats[name]["calls"] for name in names if name in stats)

    def freeze(self) -> None:
        self._process.send_signal(signal.SIGSTOP)

    def thaw(self) -> None:
        self._process.send_signal(signal.SIGCONT)

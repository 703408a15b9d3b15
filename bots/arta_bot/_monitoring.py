"""The HTTP listener of ARTA_LISTEN, with /healthz and /metrics."""

import errno
import os
import socket
from collections.abc import AsyncIterator, Iterator, Mapping, Sequence
from contextlib import asynccontextmanager
from typing import TypeVar

from aiohttp import web
from prometheus_client import CollectorRegistry, Metric
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily
from prometheus_client.exposition import choose_encoder
from prometheus_client.registry import Collector

from arta_bot._errors import BadSetting
from arta_bot._outages import Health
from arta_bot._settings import Address
from arta_core import Arta

Family = TypeVar("Family", GaugeMetricFamily, CounterMetricFamily)


class PortTaken(BadSetting):
    """Something else listens there, which may be another copy of the bot."""


def health_route(platforms: Sequence[Health]) -> web.RouteDef:
    async def healthz(request: web.Request) -> web.Response:
        down = [f"{each.name.lower()}: {each.problem}\n" for each in platforms if each.problem]
        return web.Response(status=503 if down else 200, text="".join(down) or "ok\n")

    return web.get("/healthz", healthz)


@asynccontextmanager
async def listening(address: Address, *routes: web.RouteDef) -> AsyncIterator[None]:
    app = web.Application()
    app.add_routes(routes)
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.1)
    await runner.setup()
    try:
        await _bind(runner, address)
        yield
    finally:
        await runner.cleanup()


async def _bind(runner: web.AppRunner, address: Address) -> None:
    try:
        await web.TCPSite(runner, address.host, address.port).start()
    except (socket.gaierror, UnicodeError):
        raise BadSetting(f"ARTA_LISTEN: there is no host named {address.host}") from None
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            raise PortTaken(
                f"ARTA_LISTEN: {address} is already in use; stop what listens there, "
                "or choose another port"
            ) from None
        reason = os.strerror(error.errno) if error.errno else "not an address of this machine"
        raise BadSetting(f"ARTA_LISTEN: cannot listen on {address}: {reason}") from None


def metrics_route(arta: Arta, platforms: Sequence[Health]) -> web.RouteDef:
    registry = CollectorRegistry()
    registry.register(_Collector(arta, platforms))

    async def metrics(request: web.Request) -> web.Response:
        encode, content_type = choose_encoder(request.headers.get("Accept", ""))
        return web.Response(body=encode(registry), headers={"Content-Type": content_type})

    return web.get("/metrics", metrics)


class _Collector(Collector):
    def __init__(self, arta: Arta, platforms: Sequence[Health]) -> None:
        self._arta, self._platforms = arta, platforms

    def collect(self) -> Iterator[Metric]:
        stats, gauge, counter = self._arta.stats(), GaugeMetricFamily, CounterMetricFamily
        yield _by("status", stats["sessions"], gauge, "arta_sessions", "Sessions now.")
        yield _by("status", stats["jobs"], gauge, "arta_jobs", "Jobs now.")
        yield _by("outcome", stats["turns"], counter, "arta_turns", "Turns that have ended.")
        yield counter("arta_faults", "Faults inside ARTA that it contained.", stats["faults"])
        if store := stats["store"]:
            yield gauge("arta_store_up", "Whether the store works.", store["up"])
            yield gauge("arta_store_backlog", "Changes that wait for the store.", store["backlog"])
        up = {health.name.lower(): health.problem is None for health in self._platforms}
        yield _by("platform", up, gauge, "arta_platform_up", "Whether the bot hears its events.")


def _by(
    label: str, values: Mapping[str, float], kind: type[Family], name: str, meaning: str
) -> Family:
    family = kind(name, meaning, labels=[label])
    for key, value in values.items():
        family.add_metric([key], value)
    return family

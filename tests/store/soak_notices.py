"""`make soak`: the simulation, long and with many seeds. SEEDS=first,last chooses others."""

import os

import pytest

from tests.store.simulation import World
from tests.store.test_simulation import _faster  # noqa: F401

FIRST, LAST = map(int, os.environ.get("SEEDS", "10,17").split(","))
pytestmark = [pytest.mark.timeout(600), pytest.mark.parametrize("seed", range(FIRST, LAST + 1))]


async def simulate(store, seed):
    world = World(store, seed, people=40)
    await world.run(600)
    print(f"\n{len(world.pieces)} pieces, {len(world.messages)} messages, {dict(world.counts)}")


async def test_in_memory(seed):
    await simulate(None, seed)


async def test_on_a_store(store, seed):
    await simulate(store, seed)

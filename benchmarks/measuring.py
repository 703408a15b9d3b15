"""Interleaved timing, and the form of a result."""

import time
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass
from statistics import median
from typing import TypeAlias, TypeVar

from arta_core import Arta, Origin

Trial: TypeAlias = Callable[[int], Awaitable[object]]
Key = TypeVar("Key")


@dataclass
class Figure:
    name: str
    value: float
    unit: str
    beside: tuple[str, float] | None = None
    at_most: float | None = None  # A ratio if there is a comparison, else a value.
    at_least: float | None = None
    margin: float = 0  # Of a ratio's error, where that is measured. A miss within it is noise.

    @property
    def score(self) -> float:
        return self.value if self.beside is None else self.value / self.beside[1]

    @property
    def missed(self) -> bool:
        over = self.at_most is not None and self.score - self.margin > self.at_most
        return over or (self.at_least is not None and self.score < self.at_least)

    def __str__(self) -> str:
        text = f"{self.name}: {_number(self.value)} {self.unit}"
        if self.beside is not None:
            text += f"; {self.beside[0]}: {_number(self.beside[1])}; ratio {self.score:.3f}"
            text += f" ± {self.margin:.3f}" if self.margin else ""
        if self.at_most or self.at_least:
            target = f"at most {self.at_most}" if self.at_most else f"at least {self.at_least}"
            text += f" [{target}: {'MISSED' if self.missed else 'met'}]"
        return text


def _number(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


async def interleaved(
    trials: Mapping[str, Trial], count: int, rounds: int = 31, *, warm_up: int = 0
) -> dict[str, float]:
    """Return each trial's median microseconds for one of *count* operations.

    The trials take turns, so that a busy moment on the machine hits them alike. The garbage
    collector stays on, as it does in a bot. Short trials need *warm_up* operations before each, or
    the first to use some code pays for filling the processor's caches.
    """
    samples: list[dict[str, float]] = [{} for _ in range(rounds + 1)]
    for took in samples:
        for name, trial in trials.items():
            if warm_up:
                await trial(warm_up)
            began = time.perf_counter()
            await trial(count)
            took[name] = (time.perf_counter() - began) / count * 1e6
    return typical(samples)


def typical(rounds: Sequence[Mapping[Key, float]]) -> dict[Key, float]:
    """Return each trial's median share of a round, as time in the median round.

    A shared machine changes speed, so two trials' own medians can come from different speeds.
    """
    counted = [(took, sum(took.values())) for took in rounds[1:]]  # The first warms up.
    usual = median(total for _, total in counted)
    return {key: median(took[key] / total for took, total in counted) * usual for key in rounds[0]}


def direct_chat(number: int) -> Origin:
    """Discord's is the larger kind: its ids are long, and the channel's is not the account's."""
    return Origin(
        f"discord:{1_200_000_000_000_000_000 + number}",
        f"discord:{1_100_000_000_000_000_000 + number}",
        human=f"Person {number}",
        private=True,
        via="discord:1000000000000000888",
    )


def group_chat(number: int) -> Origin:
    """Two speakers in each group, which is the dearest size for the index."""
    return Origin(
        f"discord:{1_200_000_000_000_000_000 + number // 2}",
        f"discord:{1_100_000_000_000_000_000 + number}",
        human=f"Person {number}",
        title=f"#channel-{number // 2}",
        via="discord:1000000000000000888",
    )


def fill(arta: Arta, numbers: range, origin_of: Callable[[int], Origin] = direct_chat) -> Arta:
    for number in numbers:
        with arta.turn(origin_of(number), task="text message"):
            pass
    return arta


def chatting(arta: Arta) -> Trial:
    """Return a trial of turns in 100 direct chats. Building each origin is part of it."""

    async def trial(count: int) -> None:
        fill(arta, range(count), lambda number: direct_chat(number % 100))

    return trial


def with_asker(arta: Arta) -> Arta:
    return fill(
        arta, range(10), lambda n: Origin(f"telegram:-{n}", "telegram:10", title=f"Group {n}")
    )


def asking(arta: Arta) -> Trial:
    """Return a trial of `elsewhere` for the person whose ten chats `with_asker` adds."""
    me = Origin("telegram:10", "telegram:10", private=True)

    async def ask(count: int) -> None:
        for _ in range(count):
            if len((await arta.elsewhere(me)).sessions) != 10:
                raise AssertionError("the answer is wrong, so its speed means nothing")

    return ask

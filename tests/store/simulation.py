"""A seeded simulation of bots and workers on one store, with every fault that notices meet.

Each `Process` is an Arta with its own lease and threads, whose driver the simulation can break. The
seed decides what happens and in which order; the threads' timing is left to chance.
"""

import asyncio
import random
import re
from collections import Counter, defaultdict
from contextlib import suppress
from dataclasses import dataclass, field

from arta_core import AlreadyRunning, Arta, Origin, Stopped, StoreUnavailable
from arta_core._arta import flush
from arta_core._model.status import INTERRUPTED, is_unfinished
from arta_core._store.driver import StoreTrouble
from arta_core.adapter import Undeliverable
from tests.chat import Chat
from tests.support import ANA, Clock, eventually

LEASE = 1.0
FASTER = {
    "notifier.TICK": 0.01,
    "notifier.BOT_GAP": 0,
    "notifier.RETRY_STORE_AFTER": 0.02,
    "owed.POLL_EVERY": 0.05,
    "stopping.LOOKS": (0.002, 0.01, 0.04),
}
LOST = "Lost contact"
_LINE = re.compile(r"^([A-Z][a-z ]+): (work-\d+)\b", re.MULTILINE)
_ENDS = {"Done", "Ended", "Failed", "Stopped"}


class Violation(AssertionError):
    """One of the four promises is broken. Its text begins with which."""


@dataclass(eq=False)
class Piece:
    """What is true of one turn or job."""

    label: str
    owner: Origin
    is_turn: bool = False
    ticket: str | None = field(default=None, repr=False)
    job_id: str | None = None
    process: "Process | None" = None  # The one that has it, or had it last.
    task: asyncio.Task | None = field(default=None, repr=False)
    wishes: asyncio.Queue = field(default_factory=asyncio.Queue, repr=False)
    is_queued: bool = False
    notifies: bool = False
    promised: bool = False
    late_requests: int = 0  # Made of a bot that had yet to hear of its end. Each is owed a notice.
    excused: bool = False  # By `forget`, by a closed chat, or by a crash before the first write.
    was_asked_to_stop: bool = False
    ends: set = field(default_factory=set)  # What its last notice may truly say.


class Process:
    def __init__(self, world, *, is_bot):
        self.world, self.is_bot, self.is_dead = world, is_bot, False
        store = world.store and world.store.open(world.namespace, LEASE)
        if store is not None:
            new_driver = store._driver
            store._driver = lambda client: self._unreliable(new_driver(client))
        self.arta = Arta("agent", store=store, clock=world.clock, stall_after=1e9, idle_ttl=None)
        self.chat = self.new_chat() if is_bot else None

    def new_chat(self):
        chat = Chat(self.arta)
        chat.send_notice = lambda asker, text: self.world.send(self, asker, text)
        return chat

    def _unreliable(self, driver):
        run, world = driver.run, self.world

        def unreliably(calls, offset):
            if self.is_dead or world.is_away:
                raise StoreTrouble("is away")
            if world.chance.random() >= world.reset_rate:
                return run(calls, offset)
            with suppress(StoreTrouble):  # Any number of its calls may have taken effect.
                run(calls[: world.chance.randint(0, len(calls))], offset)
            raise StoreTrouble("has reset the connection")

        driver.run = unreliably
        return driver


class World:
    def __init__(self, store, seed, people=12):
        self.store, self.namespace, self.clock = store, f"seed-{seed}", Clock()
        self.random, self.chance = random.Random(seed), random.Random(-seed)  # The threads' own.
        self.is_away, self.reset_rate, self.send_faults = False, 0.0, True
        accounts = (f"telegram:{number}" for number in range(100, 100 + people))
        self.people = [Origin(one, one, private=True, via=ANA.via) for one in accounts]
        self.pieces, self.messages, self.counts = [], [], Counter()
        self.unconfirmed = Counter()  # By label: sends that may have arrived, and did not.
        self.bots = [Process(self, is_bot=True) for _ in range(2 if store else 1)]
        self.workers = [Process(self, is_bot=False) for _ in range(2 if store else 0)]
        self.retired, self.just_closed = [], set()
        self.observer = store and Arta("agent", store=store.open(self.namespace), clock=self.clock)

    async def run(self, steps):
        weights = {
            self.start_job: 6, self.start_turn: 3, self.queue: 4, self.take_ticket: 4, self.ask: 4,
            self.finish: 9, self.wait: 1, self.stop: 2, self.forget: 0.5, self.pass_time: 6,
            self.restart: 1,
        }  # fmt: skip
        if self.store:
            weights |= {self.crash: 1.2, self.outage: 1.5, self.resets: 1.5, self.wipe: 0.15}
        try:
            for action in self.random.choices(list(weights), list(weights.values()), k=steps):
                self.clock.now += 0.01
                await action()
            await self.wind_down()
        finally:
            await self.close()
        self.check()

    # The platform

    async def send(self, process, asker, text):
        kinds = ["arrives"] * 8 + ["429", "refused", "arrives late", "is lost", "crash", "closed"]
        kind = self.chance.choice(kinds) if self.send_faults else "arrives"
        if kind == "closed" and self.chance.random() < 0.7:
            kind = "arrives"
        self.counts[f"send {kind}"] += 1
        if process.is_dead or kind == "is lost":
            self.unconfirmed.update(label for _, label in _LINE.findall(text))
        elif kind in ("429", "refused"):
            raise Undeliverable(retry_after=20 if kind == "429" else 0)
        elif kind == "closed":
            self.excuse(asker.account)
            self.just_closed.add(asker.account)
            raise Undeliverable(closed=True)
        else:
            self.messages.append((asker, text))
        if kind == "crash" and self.store and not process.is_dead and self.chance.random() < 0.3:
            self.kill(process)
        if kind != "arrives" or process.is_dead:
            raise Undeliverable

    def excuse(self, account):
        for piece in self.pieces:
            piece.excused |= piece.owner.account == account

    # What people and their work do

    def new_piece(self, **facts):
        self.pieces.append(
            Piece(f"work-{len(self.pieces)}", self.random.choice(self.people), **facts)
        )
        self.pieces[-1].excused = self.pieces[-1].owner.account in self.just_closed
        return self.pieces[-1]

    def any_process(self):
        return self.random.choice(self.bots + self.workers)

    def any_running(self):
        running = [one for one in self.pieces if one.task and not one.process.is_dead]
        return self.random.choice(running) if running else None

    def new_job(self, piece, process):
        piece.promised = piece.notifies = self.random.random() < 0.7
        job = process.arta.job(
            piece.label, origin=piece.owner, stoppable=True, notify=piece.notifies
        )
        piece.job_id = job.id
        return job

    async def start_job(self):
        piece, process = self.new_piece(), self.any_process()
        await self.enter(piece, process, self.new_job(piece, process))

    async def start_turn(self):
        piece, process = self.new_piece(is_turn=True), self.any_process()
        await self.enter(
            piece, process, process.arta.turn(piece.owner, piece.label, stoppable=True)
        )

    async def queue(self):
        piece = self.new_piece(is_queued=True)
        piece.process = self.any_process()
        piece.ticket = self.new_job(piece, piece.process).set_queued()

    async def take_ticket(self):
        if queued := [piece for piece in self.pieces if piece.is_queued]:
            piece, process = self.random.choice(queued), self.any_process()
            await self.enter(piece, process, process.arta.job_from(piece.ticket))

    async def enter(self, piece, process, block):
        entered = asyncio.Event()

        async def work():
            try:
                async with block:
                    piece.is_queued, piece.process, piece.task = False, process, task
                    piece.ends = set()
                    entered.set()
                    while (wish := await piece.wishes.get()) == "wait":
                        with process.arta.waiting("your approval"):
                            await asyncio.sleep(0.03)
                    if wish == "retry" and piece.ticket:
                        block.set_queued()
                    if wish != "succeed":
                        raise KeyError
                end = "Ended" if piece.is_turn else "Done"
            except KeyError:
                end = None if wish == "retry" and piece.ticket else "Failed"
            except Stopped:
                end = "Stopped"
            except (AlreadyRunning, StoreUnavailable):  # It stays in the host's queue.
                return
            finally:
                entered.set()
            if not process.is_dead:
                piece.is_queued, piece.task = end is None, None
                piece.ends |= {end} - {None}
            elif piece.task is task:  # A send crashed its process while it was being entered.
                piece.is_queued, piece.task = piece.ticket is not None, None
                piece.excused |= piece.ticket is None
                piece.ends.add(LOST)

        task = asyncio.create_task(work())
        await entered.wait()

    async def finish(self, piece=None):
        if piece := piece or self.any_running():
            wish = self.random.choice(["succeed", "succeed", "fail", "retry"])
            self.counts[wish] += 1
            piece.wishes.put_nowait(wish)
            await piece.task

    async def wait(self):
        if piece := self.any_running():
            piece.wishes.put_nowait("wait")

    async def command(self, args):
        person, bot = self.random.choice(self.people), self.random.choice(self.bots)
        self.counts[args] += 1
        reply = (await bot.chat.ask(person, args)).text
        return person, "" if bot.is_dead else reply

    async def ask(self):
        _, reply = await self.command("notify")
        if reply.startswith("I will tell you"):
            for piece in self.pieces:
                if re.search(rf"\b{piece.label}\b", reply):
                    piece.promised = True
                    piece.late_requests += not (piece.task or piece.is_queued)

    async def stop(self):
        person, _ = await self.command("stop all")
        for piece in self.pieces:  # A stop can cross with the work's own end.
            if piece.owner == person and (piece.is_queued or piece.task):
                piece.was_asked_to_stop = True

    async def forget(self):
        person, _ = await self.command("forget")
        self.excuse(person.account)

    async def pass_time(self):
        self.clock.now += self.random.choice([1, 3, 10, 40])
        sender = self.random.choice(self.bots).arta._notifier._senders.get(ANA.via)
        ticks, closed = sender and sender._ticks, set(self.just_closed)
        await eventually(lambda: not (sender and sender.is_running) or sender._ticks > ticks + 1)
        self.just_closed -= closed

    # What goes wrong

    async def outage(self):
        self.is_away = not self.is_away and self.random.random() < 0.5
        self.counts["outage"] += self.is_away

    async def resets(self):
        self.reset_rate = self.random.choice([0, 0, 0.05, 0.2])
        self.counts["resets"] += self.reset_rate > 0

    async def crash(self):
        self.kill(self.any_process())

    def kill(self, process):
        process.is_dead = True
        self.counts["crash"] += 1
        self.replace(process)
        for piece in self.pieces:
            if piece.process is process:
                job = process.arta._registry.tables.jobs.get(piece.job_id)
                if job and job.request and not job.request_is_stored and not piece.ticket:
                    piece.excused = True
                piece.ends.add(LOST)  # Also if it had ended, as that may not have been written.
                if piece.task:
                    piece.task.cancel()
                    piece.task, piece.wishes = None, asyncio.Queue()
                    piece.is_queued = piece.ticket is not None  # The queue delivers it again.

    def replace(self, process):
        group = self.bots if process.is_bot else self.workers
        group[group.index(process)] = Process(self, is_bot=process.is_bot)
        self.retired.append(process)
        if process.chat:
            process.chat.attachment.detach()

    async def restart(self):
        """A bot shuts down cleanly. With no store, only its adapter does."""
        bot = self.random.choice(self.bots)
        self.counts["restart"] += 1
        await bot.chat.adapter.finish_notices()
        if self.store:
            await bot.arta.__aexit__()
            if not bot.is_dead:
                self.kill(bot)
        else:
            bot.chat.attachment.detach()
            bot.chat = bot.new_chat()

    async def wipe(self):
        """The store comes back empty. What only a dead process knew, a bot must have seen."""
        await self.calm_down()
        self.counts["wipe"] += 1
        self.store.wipe()
        await self.calm_down()
        self.send_faults = True

    # The end

    async def calm_down(self):
        """Mend every fault, and wait until each process has caught up."""
        self.is_away, self.reset_rate, self.send_faults = False, 0, False

        async def has_caught_up(process):
            with suppress(StoreUnavailable):
                await flush(process.arta)
                return (await process.arta.elsewhere(ANA)).complete

        for _ in range(2):
            for process in self.bots + self.workers:
                await eventually(lambda process=process: has_caught_up(process))
            for bot in self.bots:
                await asyncio.wrap_future(bot.arta._notifier.flush(30, hurry=False))

    async def wind_down(self):
        await self.calm_down()

        async def all_work_has_ended():
            for piece in self.pieces:
                if piece.ticket and LOST in piece.ends and not piece.is_queued and self.store:
                    row = await self.observer._backend.find(job_id=piece.job_id)
                    if row and (is_unfinished(row.phase) or row.status == INTERRUPTED):
                        piece.is_queued = True  # Its end was never acknowledged.
                    # Its worker and the store have both lost it, so it seems to wait in its queue.
                    # That notice is dropped after a week, with a log line.
                    piece.excused |= row is None and self.counts["wipe"] > 0
                if piece.is_queued:
                    process = self.any_process()
                    await self.enter(piece, process, process.arta.job_from(piece.ticket))
                if piece.task:
                    await self.finish(piece)
            return not any(piece.is_queued or piece.task for piece in self.pieces)

        async def all_is_told():
            self.clock.now += 60
            await self.calm_down()
            return not self.violations()

        await eventually(all_work_has_ended, 60)
        with suppress(TimeoutError):
            await eventually(all_is_told, self.patience)
        await all_is_told()  # Nothing more may follow.

    patience = 20

    async def close(self):
        for piece in self.pieces:
            if piece.task:
                piece.task.cancel()
        for process in self.bots:
            process.chat.attachment.detach()
        self.is_away, self.reset_rate = False, 0
        everyone = [process.arta for process in self.bots + self.workers + self.retired]
        await asyncio.gather(
            *(arta.__aexit__() for arta in filter(None, [*everyone, self.observer]))
        )

    def check(self):
        if violations := self.violations():
            raise Violation("\n".join(violations[:10]))

    def violations(self):
        pieces, heard, found = {piece.label: piece for piece in self.pieces}, defaultdict(list), []
        for asker, text in self.messages:
            for word, label in _LINE.findall(text):
                heard[label].append((word, "repeat" in text))
                if asker != pieces[label].owner:
                    found.append(f"wrong person: {label} was told to {asker.account}")
        for label, piece in pieces.items():
            notices = heard[label]
            ends = piece.ends | ({"Stopped"} if piece.was_asked_to_stop else set())
            last_words = [word for word, _ in notices if word in _ENDS or word == LOST]
            # The log tells of one that twice may have arrived. A crash in between counts as once.
            may_be_cut_off = piece.excused or self.unconfirmed[label] >= 1 + (not self.store)
            if piece.promised and not last_words and not may_be_cut_off:
                found.append(f"lost: no notice of {piece}")
            elif (
                last_words
                and last_words[-1] not in ends
                and not (may_be_cut_off and last_words[-1] == LOST)
            ):
                found.append(f"untrue end: {label} is {piece.ends}, but {notices} was told")
            unmarked = Counter(
                word for word, is_repeat in notices if word in _ENDS and not is_repeat
            )
            if max(unmarked.values(), default=0) > 1 + piece.late_requests:
                found.append(f"unmarked repeat: {label} was told as {notices}")
        return found

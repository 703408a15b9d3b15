"""Stops work, in whichever process has it, and says only what has really happened."""

import asyncio
import uuid

from arta_core._asking import buttons
from arta_core._asking.asking import Asking, Parts
from arta_core._asking.notices.signals import Changed
from arta_core._asking.pieces import Piece, names_of, pieces_in, stoppable
from arta_core._asking.questions import MAX_ROWS
from arta_core._model.errors import StoreUnavailable
from arta_core._model.letters import in_plain_letters
from arta_core._model.orders import Start, Stop
from arta_core._model.platform import Reply
from arta_core._model.rows import JobRow, Row, Scope, SessionRow, merged
from arta_core._model.status import Phase, is_live, is_unfinished
from arta_core._store import queued
from arta_core._store.backend import PATIENCE, Backend, within
from arta_core._words import lists as wording

# Seconds between looks at work that is changing hands or ending. Together they stay under 1.
LOOKS = (0.002, 0.01, 0.04, 0.1, 0.25, 0.5)


async def stop_job(parts: Parts, job_id: str) -> bool:
    """Stop a job for the host, who may also cancel a queued one that is not stoppable."""
    backend = parts.backend
    async with within(PATIENCE):
        row = backend.registry.find(job_id=job_id)
        if row is None or not isinstance(row, JobRow) or not row.held:  # It does not run here.
            row = await backend.find(job_id=job_id)
    return isinstance(row, JobRow) and await _stop_job(parts, row)


async def stop(parts: Parts, asking: Asking, typed: str) -> Reply | str:
    """The verb."""
    rows, complete, _ = await parts.questions.own_rows(asking.origin, asking.private)
    own = pieces_in(rows)
    if typed:
        piece = await _named(parts, asking, own, in_plain_letters(typed))
        pieces = [] if piece is None else [piece]
    else:
        pieces = stoppable(own)
    if not (pieces or complete):
        return asking.say("command.unsure")
    if not pieces:
        return asking.say("stop.unstoppable" if own and not typed else "stop.nothing")
    if typed or (complete and len(pieces) == 1 and _is_here(pieces[0].row, asking)):
        return await _stop_and_tell(parts, asking, pieces[0])
    lines = [
        wording.with_command(name, asking.spell("stop", code=piece.handle), asking.reader)
        for piece, name in zip(pieces, names_of(pieces, asking.reader), strict=True)
    ]
    tail = "" if complete else asking.say("caveat.incomplete")
    text = wording.listing(asking.say("stop.choose"), lines, tail, asking.limit, asking.reader)
    return Reply(text, tuple(buttons.stop_buttons(asking, pieces, asking.max_buttons)))


async def _named(parts: Parts, asking: Asking, own: list[Piece], handle: str) -> Piece | None:
    handle = "".join(filter(str.isalnum, handle))
    if all(piece.handle != handle for piece in own):
        if not parts.policy.is_operator(asking.origin, asking.private):
            return None
        row = await parts.backend.find(handle=handle)
        own = pieces_in([] if row is None else [row])
    return next((piece for piece in own if piece.handle == handle and piece.stoppable), None)


def _is_here(row: Row, asking: Asking) -> bool:
    origin, platform = asking.origin, asking.reader.platform
    if origin is None or row.channel != origin.channel:
        return False
    return row.thread == origin.thread or not (platform is None or platform.command_in_threads)


def _runs_here(backend: Backend, handle: str) -> bool:
    """A job that was queued here does not count: a worker may have taken it, with its handle."""
    row = backend.registry.find(handle=handle)
    return row is not None and is_live(row.phase)


async def _stop_and_tell(parts: Parts, asking: Asking, piece: Piece) -> str:
    backend = parts.backend
    row, is_local = piece.row, _runs_here(backend, piece.handle)
    if isinstance(row, JobRow):
        asked = await _stop_job(parts, row)
    else:
        asked = await _order_stop(backend, piece.handle)
    if not asked:
        return asking.say("stop.nothing")
    result = "stop.stopping"
    for pause in LOOKS:
        await asyncio.sleep(pause)
        if ended := await _how_it_ended(backend, piece, is_local):
            result = ended
            break
    return asking.say(result, work=wording.work_name(row, asking.reader))


async def _how_it_ended(backend: Backend, piece: Piece, is_local: bool) -> str | None:
    """Return the sentence for work that has ended, or None while it goes on."""
    name = {"job_id": piece.row.id} if isinstance(piece.row, JobRow) else {"handle": piece.handle}
    row = backend.registry.find(**name) if is_local else await backend.find(**name)
    if not isinstance(piece.row, JobRow):
        if row is not None and row.phase is not Phase.FAILED:
            return None
        is_sure = is_local or await _shows_a_stop(backend, piece.row)
        return "stop.stopped" if is_sure else "notify.ended"
    if row is not None and is_unfinished(row.phase):
        return None
    return "stop.stopped" if row is not None and row.stopped else "stop.too_late"


async def _shows_a_stop(backend: Backend, session: SessionRow) -> bool:
    """Tell whether a session's last turn was stopped. Once the next has begun, nobody can say."""
    accounts = None if session.account is None else frozenset({session.account})
    page = await backend.read(Scope(accounts, session.channel), None, 0, MAX_ROWS)
    key = (session.agent, session.id)
    return any(row.stopped for row in merged(page.rows) if (row.agent, row.id) == key)


async def _stop_job(parts: Parts, row: JobRow) -> bool:
    backend = parts.backend
    found: Row | None = row
    for pause in LOOKS:
        if not isinstance(found, JobRow) or found.phase is not Phase.QUEUED:
            break
        if await _cancel(backend, found):
            parts.desk.signal(Changed(row.id))
            return True
        await asyncio.sleep(pause)  # A worker is just starting it.
        found = await backend.find(job_id=row.id)
    else:
        raise StoreUnavailable("the job is being started, and the shared store has no news of it")
    if not (isinstance(found, JobRow) and is_unfinished(found.phase)):
        return False
    if not (found.stoppable and found.handle):
        return False
    if found.ticketed and not _runs_here(backend, found.handle):
        await queued.mark_stopped(backend, found.id)  # Its worker may die before it can.
    return await _order_stop(backend, found.handle)


async def _order_stop(backend: Backend, handle: str) -> bool:
    order = Stop(backend.registry.now(), handle)
    if backend.registry.follow(order):
        return True
    if not backend.shared:
        return False
    backend.announce(order)
    await backend.settle()
    return True


async def _cancel(backend: Backend, row: JobRow) -> bool:
    """Cancel a queued job. Holding its key keeps any worker from starting it meanwhile."""
    key, holder = queued.run_key(row.id), uuid.uuid4().hex
    async with within(PATIENCE):
        if not await backend.claim(key, holder):
            return False
        try:
            still = await backend.find(job_id=row.id)
            if still is None or still.phase is not Phase.QUEUED:
                return False
            await queued.mark_stopped(backend, row.id)
            handle = backend.registry.add_cancelled(row)
            backend.announce(Start(backend.registry.now(), row.id, handle))
        finally:
            backend.release(key, holder)
        await backend.settle()
    return True

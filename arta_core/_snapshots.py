"""The immutable records that users see."""

from dataclasses import dataclass, fields
from datetime import UTC, datetime, timedelta
from typing import Any

from arta_core._rows import JobRow, SessionRow, is_running

_EPOCH = datetime.fromtimestamp(0, UTC)
_KEYS = {"instance_id": "instanceId", "last_heartbeat": "lastHeartbeat"}


@dataclass(frozen=True, slots=True)
class Session:
    """One account in one chat, at one moment. Names and titles are as strangers wrote them."""

    instance_id: str
    agent: str
    channel: str
    human: str
    task: str
    status: str
    started: datetime
    last_heartbeat: datetime
    account: str | None
    title: str | None
    thread: str | None
    via: str | None

    def as_dict(self) -> dict[str, Any]:
        """Return the fields for JSON, with `instanceId`, `lastHeartbeat` and epoch milliseconds."""
        return _as_dict(self)


@dataclass(frozen=True, slots=True)
class JobState:
    """A job at one moment. `error` is an exception's class name, never its message."""

    id: str
    label: str
    status: str
    done: float | None
    total: float | None
    step: str | None
    error: str | None
    account: str | None
    channel: str | None
    title: str | None
    started: datetime
    ended: datetime | None

    def as_dict(self) -> dict[str, Any]:
        """Return the fields for JSON, with times in epoch milliseconds."""
        return _as_dict(self)


def session_of(row: SessionRow, offset: float) -> Session:
    return Session(
        instance_id=row.id,
        agent=row.agent,
        channel=row.channel,
        human=row.human,
        task=row.task,
        status=row.status,
        started=datetime.fromtimestamp(row.started + offset, UTC),
        last_heartbeat=datetime.fromtimestamp(row.last + offset, UTC),
        account=row.account,
        title=row.title,
        thread=row.thread,
        via=row.via,
    )


def job_state_of(row: JobRow, offset: float) -> JobState:
    return JobState(
        id=row.id,
        label=row.label,
        status=row.status,
        done=row.done,
        total=row.total,
        step=row.step,
        error=row.error,
        account=row.account,
        channel=row.channel,
        title=row.title,
        started=datetime.fromtimestamp(row.started + offset, UTC),
        ended=None if is_running(row) else datetime.fromtimestamp(row.last + offset, UTC),
    )


def _as_dict(record: Session | JobState) -> dict[str, Any]:
    result = {}
    for field in fields(record):
        value = getattr(record, field.name)
        if isinstance(value, datetime):
            value = (value - _EPOCH) // timedelta(milliseconds=1)
        result[_KEYS.get(field.name, field.name)] = value
    return result

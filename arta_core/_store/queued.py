"""What all processes agree on about a queued job: whether it runs, or was stopped."""

from arta_core._live.jobs import OUTCOME_TTL
from arta_core._store.backend import Backend, Value


def run_key(job_id: str) -> str:
    """Return the key that is held while the job runs, or while it is being cancelled."""
    return f"run-{job_id}"  # A host's key is a hash, and so never looks like this.


async def mark_stopped(backend: Backend, job_id: str) -> None:
    await backend.swap({}, {f"stopped/{job_id}": Value("1", OUTCOME_TTL)})


async def was_stopped(backend: Backend, job_id: str) -> bool:
    return any((await backend.get([f"stopped/{job_id}"])).values())

"""ARTA lets a chat bot know what it is doing in its other chats. It keeps metadata only."""

from arta_core._arta import Arta
from arta_core._attachment import Attachment
from arta_core._errors import AlreadyRunning, ArtaError, StoreUnavailable
from arta_core._jobs import Job
from arta_core._origin import Origin
from arta_core._snapshots import JobState, Session
from arta_core._view import View

__all__ = [
    "AlreadyRunning",
    "Arta",
    "ArtaError",
    "Attachment",
    "Job",
    "JobState",
    "Origin",
    "Session",
    "StoreUnavailable",
    "View",
]

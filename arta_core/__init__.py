"""ARTA lets a chat bot know what it is doing in its other chats. It keeps metadata only."""

import sys

from arta_core import _old_pickles
from arta_core._arta import Arta
from arta_core._job import Job
from arta_core._model.errors import AlreadyRunning, ArtaError, Stopped, StoreUnavailable
from arta_core._model.hooks import Attachment
from arta_core._model.origin import Origin
from arta_core._model.snapshots import JobState, Session
from arta_core._words.view import View

__all__ = [
    "AlreadyRunning",
    "Arta",
    "ArtaError",
    "Attachment",
    "Job",
    "JobState",
    "Origin",
    "Session",
    "Stopped",
    "StoreUnavailable",
    "View",
]

_old_pickles.install(sys.modules[__name__])

"""Where a step keeps its temporary files.

In a run that is inside the store: the system's own folder may be memory, and other machines do not see it.
"""

from contextvars import ContextVar
from pathlib import Path

SCRATCH: ContextVar[Path | None] = ContextVar("scratch", default=None)

"""Where this user's state is. Every command needs it, so this imports nothing of Stoker's."""

from __future__ import annotations

import os
from pathlib import Path


def state_folder() -> Path:
    """It holds the server's data and that of its clouds."""
    state = os.environ.get("XDG_STATE_HOME") or Path.home() / ".local" / "state"
    return Path(os.environ.get("STOKER_HOME") or Path(state) / "stoker").absolute()

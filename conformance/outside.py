"""Heat's tests, its recorded answers and public templates, none of which is in the project."""

import os
from pathlib import Path

SHARED = Path(os.environ.get("SHARED", Path(__file__).parents[2] / "shared")).resolve()
TOOLS = SHARED / "tools"
_CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
PEER = Path(os.environ.get("HEAT_PEER_DIR") or _CACHE / "stoker" / "heat")
"""Where Heat and its tests are installed, once."""

"""Where the tools are, and what is not in the project: Heat itself, and the public templates."""

import os
from pathlib import Path

SHARED = Path(os.environ.get("SHARED", Path(__file__).parents[2] / "shared")).resolve()
"""It has the folder `corpus`, and the schemas of Heat's types."""
TOOLS = Path(__file__).parents[1] / "tools"
_CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
PEER = Path(os.environ.get("HEAT_PEER_DIR") or _CACHE / "stoker" / "heat")
"""Where Heat and its tests are installed, once."""

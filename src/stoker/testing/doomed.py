"""The `stoker` command, killed between one create and the storing of its id.

It is the create of the resource that the file `doom` in the state folder names. The id that is
lost is left in the file `lost`.
"""

from __future__ import annotations

import os
import signal
from pathlib import Path
from typing import Any

from stoker.cli.main import main
from stoker.engine.calls import Caller

if __name__ == "__main__":
    make, doom = Caller._make, Path(os.environ["STOKER_HOME"], "doom")

    async def make_and_die(self: Caller, call: Any) -> None:
        before = call.context.id
        await make(self, call)
        made = call.method == "create" and before is None and call.context.id
        if made and doom.exists() and doom.read_text() == call.context.name:
            doom.with_name("lost").write_text(call.context.id)
            doom.unlink()
            os.kill(os.getpid(), signal.SIGKILL)

    Caller._make = make_and_die  # type: ignore[method-assign]
    main()

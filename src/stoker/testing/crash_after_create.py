"""The `stoker` command, killed between one create and the storing of its id.

The file `crash-at` in the state folder names the resource. The id that is lost is left in the file
`lost`.
"""

from __future__ import annotations

import os
import signal
from pathlib import Path

from stoker.cli.main import main
from stoker.engine.runtime.calls import Call, Caller, Then

if __name__ == "__main__":
    start, marker = Caller.start, Path(os.environ["STOKER_HOME"], "crash-at")

    def start_and_die(self: Caller, call: Call, then: Then, root_id: str) -> None:
        def die(call: Call) -> None:
            made = call.method == "create" and before is None and call.context.id
            if made and marker.exists() and marker.read_text() == call.context.name:
                marker.with_name("lost").write_text(call.context.id or "")
                marker.unlink()
                os.kill(os.getpid(), signal.SIGKILL)
            then(call)

        before = call.context.id
        start(self, call, die, root_id)

    Caller.start = start_and_die  # type: ignore[method-assign]
    main()

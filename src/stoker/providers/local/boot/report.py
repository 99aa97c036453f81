"""Tells the keeper how cloud-init fared. This file is copied into servers, and runs there.

It uses only the standard library, of Python 3.6 or later.
"""

import json
import re
from pathlib import Path
from typing import Iterator  # noqa: UP035

_RESULT = Path("/run/cloud-init/result.json")
_LOG = Path("/var/log/cloud-init.log")
_REPORTED = Path("/var/lib/cloud/instance/stoker-reported")
_REBOOTED = Path("/run/stoker/rebooted")
"""It is there if the server itself asked for this boot, as user data often does."""
_ONLY_WARNED_OF = {
    "Failed loading yaml blob": "its cloud-config is not valid YAML",
    "Unhandled non-multipart": "its user_data starts with neither #! nor #cloud-config",
}
"""cloud-init then goes on without the user data, and reports success."""


def main() -> None:
    failures = [" ".join(each.split())[:400] for each in _failures()]
    for failure in failures:
        print("stoker:", failure, flush=True)
    print("stoker: boot finished", flush=True)
    Path("/run/stoker-booted").touch()
    if _REPORTED.parent.is_dir():
        _REPORTED.touch()
    lines = [*(f"failed {failure}\n" for failure in failures), "finished\n"]
    Path("/run/stoker/report").write_text("".join(lines))


def _failures() -> Iterator[str]:
    if not _RESULT.exists():
        yield "cloud-init did not run to its end"
        return
    whole = _LOG.read_text(errors="replace") if _LOG.exists() else ""
    log = whole.rpartition("running 'init-local'")[2]  # of this boot
    skipped = re.search(r"config-scripts[-_]user already ran", log)
    if skipped and not (_REPORTED.exists() or _REBOOTED.exists()):
        yield "it was switched off while its user data ran, which cloud-init does not take up again"
    failed = re.findall(r"^Command: \['([^']*/scripts/[^']*)'\]\nExit code: (\S+)", log, re.M)
    for script, status in dict.fromkeys(failed):
        yield f"the script {Path(script).name} failed with status {status}"
    for error in json.loads(_RESULT.read_text())["v1"]["errors"]:
        if not (failed and "Runparts" in error):
            yield "cloud-init reports " + error.replace("\\n", " ")
    yield from (meaning for warning, meaning in _ONLY_WARNED_OF.items() if warning in log)


if __name__ == "__main__":
    main()

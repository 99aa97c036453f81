"""The tutorial's files and commands, with what it says that they print."""

import re
import subprocess

from tests.support.server import BIN, CHECKOUT

PAGE = (CHECKOUT / "docs" / "tutorial.md").read_text()
BETWEEN = "-- next command --"


def test_the_tutorial_works_as_it_is_written(stoker):
    for name, text in re.findall(r"Save this as `(.*?)`.*?```yaml\n(.*?)```", PAGE, re.S):
        (stoker.folder / name).write_text(text)
    sessions = "".join(re.findall(r"```console\n(.*?)```", PAGE, re.S))
    steps = [step.splitlines() for step in re.split(r"^\$ ", sessions, flags=re.M)[1:]]
    script = "".join(f"{command}\necho '{BETWEEN}'\n" for command, *_ in steps)
    env = {k: v for k, v in stoker.env.items() if "DISPLAY" not in k and k != "BROWSER"}
    done = subprocess.run(
        ["bash", "-ec", f"exec 2>&1\n{script}"],
        env=env | {"PATH": f"{BIN}:{env['PATH']}", "no_proxy": "*"},
        cwd=stoker.folder,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        text=True,
        timeout=240,
    )
    print(done.stdout)
    assert done.returncode == 0 and len(steps) > 15
    for (command, *lines), printed in zip(steps, done.stdout.split(BETWEEN), strict=False):
        for line in lines:
            pattern = ".*".join(map(re.escape, line.split("...")))
            assert re.search(f"^{pattern}$", printed, re.M), (command, line)

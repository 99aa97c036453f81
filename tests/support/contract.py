"""What every type of every cloud must do.

A cloud's side of it is an object with `census()`, which lists all that exists, and
`real(case, ids)`, which describes the case's resource without Stoker's help.
"""

import sys
from collections.abc import Callable
from dataclasses import dataclass

import yaml

from tests.support.server import CHECKOUT, Stoker
from tests.support.stack import Stack, template


@dataclass
class Case:
    type: str
    properties: str
    changes: str
    """The properties that the update gives other values."""
    becomes: str
    """A part of the real thing after the update. `$name` is that resource's id, `$$` a new name."""
    tamper: Callable | None = None
    """An outside change that is undone in place. It is given the cloud and the resources' ids."""
    vanish: Callable | None = None
    around: str = "{}"
    replaces: bool = False
    where: str = ""
    admin: bool = False

    def __str__(self):
        return self.type.removeprefix("OS::").removeprefix("Stoker::")

    def template(self, stack, *, changed):
        def load(text):
            return yaml.safe_load(text.replace("$$", stack))

        resources, properties = load(self.around), load(self.properties)
        properties |= load(self.changes) if changed else {}
        resources["it"] = {"type": self.type, "properties": properties, "depends_on": [*resources]}
        return template(resources)


def crashing_server(folder, **variables):
    stoker = Stoker(folder, PYTHONPATH=f"{CHECKOUT}:{CHECKOUT / 'src'}", **variables)
    stoker.program = [sys.executable, "-m", "stoker.testing.crash_after_create"]
    return stoker.serve()


def holds(part, whole):
    if isinstance(part, dict):
        return isinstance(whole, dict) and all(holds(v, whole.get(k)) for k, v in part.items())
    if isinstance(part, list):
        fitting = isinstance(whole, list) and len(part) == len(whole)
        return fitting and all(any(holds(item, other) for other in whole) for item in part)
    return part == whole


def keep_contract(case, stoker, cloud, stack: Stack):
    def is_true():
        text, ids = case.becomes.replace("$$", stack.name), stack.ids()
        for name in sorted(ids, key=len, reverse=True):
            text = text.replace(f"${name}", f'"{ids[name]}"')
        real = cloud.real(case, ids)
        return real is not None and holds(yaml.safe_load(text), real)

    def rests():
        assert stack.drift() == {}
        assert stack.plan() == {}

    before, logged = cloud.census(), len(stoker.log())
    (stoker.home / "crash-at").write_text("it")
    stack.begin(case.template(stack.name, changed=False))
    try:
        stoker.process.wait(150)
    finally:
        (stoker.home / "crash-at").unlink(missing_ok=True)
        assert stoker.process.poll() == -9, stack.show()["reason"]
    stoker.serve()
    stack.wait()
    first = stack.ids()["it"]
    assert first == (stoker.home / "lost").read_text()
    assert not is_true()
    rests()

    changed = case.template(stack.name, changed=True)
    assert stack.plan(changed)["it"]["action"] == ("replace" if case.replaces else "update")
    stack.up(changed)
    assert is_true(), cloud.real(case, stack.ids())
    rests()

    assert case.tamper or case.vanish
    for outside in filter(None, (case.tamper, case.vanish)):
        ids = stack.ids()
        outside(cloud, ids)
        assert not is_true()
        assert stack.drift()["it"]["health"] == "drifted"
        stack.up(repair=True)
        assert is_true(), cloud.real(case, stack.ids())
        assert outside is case.vanish or stack.ids() == ids
        rests()

    stack.down()
    assert cloud.census() == before
    assert "Traceback" not in stoker.log()[logged:]

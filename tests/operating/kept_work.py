"""A state folder with work under way, kept so that later releases are seen to go on with it.

Run `python -m tests.operating.kept_work NAME` in a checkout of each release that changes how an
instance is stored. The files in `folders` are never changed afterwards.
"""

import json
import sys
import tarfile
import tempfile
import time
from pathlib import Path

from tests.hot.rig import blueprint
from tests.support.engine import Engine, Options

FOLDER = Path(__file__).parent / "folders"
BUSY = """
parameters: {fixed: {type: string}}
resources:
  slow: {type: Thing, properties: {value: {get_param: fixed}}}
  paused: {type: Thing, properties: {value: {get_param: fixed}}}
  asked:
    type: Thing
    properties: {value: {get_param: fixed}}
    hooks: [{events: [pre-update], url: "http://127.0.0.1:1/", timeout: 600}]
  group:
    type: OS::Heat::AutoScalingGroup
    properties:
      min_size: 3
      max_size: 3
      rolling_updates: {min_in_service: 3}
      resource: {type: Thing, properties: {fixed: {get_param: fixed}}}
"""
HOOKED = "resource_registry: {resources: {paused: {hooks: pre-update}}}"
HELD = """
resources:
  source: {type: Thing}
  reader: {type: Thing, properties: {fixed: {get_attr: [source, address]}}}
  drifted: {type: Thing, properties: {value: 1}}
"""


def main(name):
    with tempfile.TemporaryDirectory() as folder:
        engine = Engine(Path(folder))
        world = engine.world
        engine.up(HELD)
        world.one("source")["address"], world.one("drifted")["value"] = "moved", 2
        engine.look("held")
        facts = {"held": engine.id, "findings": engine.findings()}
        bundle = blueprint(BUSY, fixed="a").bundle
        engine.id = facts["busy"] = engine.requests.create("other", "s", bundle, Options()).stack.id
        engine.wait()
        world.faults = {("update", "slow"): "wait", ("create", "m2"): "wait"}
        engine.begin(BUSY, HOOKED, fixed="b")
        engine.until(lambda: engine.instance("group.m2").status == "IN_PROGRESS")
        engine.stop()
        facts |= {"things": world.things, "time": time.time()}
        Path(folder, "facts.json").write_text(json.dumps(facts))
        with tarfile.open(FOLDER / f"{name}.tar.gz", "x:gz") as kept:
            for path in Path(folder).iterdir():
                kept.add(path, path.name)


if __name__ == "__main__":
    main(sys.argv[1])

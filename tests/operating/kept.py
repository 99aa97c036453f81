"""Stacks that use every table. `python -m tests.operating.kept` stores them for later releases.

Run it once for each new format. The files in `databases` are never changed afterwards.
"""

import base64
import contextlib
import gzip
import json
import sqlite3
import tempfile
from pathlib import Path

from tests.support.heat import template
from tests.support.server import Stoker, eventually

FOLDER = Path(__file__).parent / "databases"
KEY = base64.urlsafe_b64encode(bytes(32))
MEMBER = """
parameters: {word: {type: string, hidden: true}}
resources:
  secret: {type: OS::Heat::RandomString}
  config: {type: OS::Heat::SoftwareConfig, properties: {config: {get_param: word}}}
  large: {type: OS::Heat::SoftwareConfig, properties: {config: {get_file: large}}}
outputs: {secret: {value: {get_attr: [secret, value]}}}
"""
SETTLED = """
parameters: {word: {type: string, hidden: true}}
resources:
  group:
    type: OS::Heat::AutoScalingGroup
    properties:
      min_size: 2
      max_size: 5
      resource: {type: member.yaml, properties: {word: {get_param: word}}}
  up:
    type: OS::Heat::ScalingPolicy
    properties:
      auto_scaling_group_id: {get_resource: group}
      adjustment_type: change_in_capacity
      scaling_adjustment: 1
outputs:
  secrets: {value: {get_attr: [group, outputs_list, secret]}}
  word: {value: {get_param: word}}
  url: {value: {get_attr: [up, alarm_url]}}
"""
WAITING = """
resources:
  handle: {type: OS::Heat::WaitConditionHandle}
  wait:
    type: OS::Heat::WaitCondition
    properties: {handle: {get_resource: handle}, timeout: 43200}
"""
LEASING = """
resources:
  pool: {type: Stoker::IPAM::Pool, properties: {cidr: 192.0.2.0/24}}
  address: {type: Stoker::IPAM::Address, properties: {pool: {get_resource: pool}}}
outputs: {address: {value: {get_attr: [address, address]}}}
"""


def populate(stoker):
    """Returns the outputs of each settled stack."""
    http = stoker.native()
    sink = {"event_sinks": [{"type": "webhook", "target": "http://127.0.0.1:1/"}]}
    files = {"member.yaml": json.dumps(template(MEMBER)), "large": "true\n" * 1000}
    bodies = {
        "settled": {"template": template(SETTLED), "files": files, "environment": sink},
        "waiting": {"template": template(WAITING)},
        "leasing": {"template": template(LEASING)},
        "deleted": {"template": template("{}")},
    }
    bodies["settled"]["parameters"] = {"word": "h\u00efdden"}
    made = [
        n
        for n, body in bodies.items()
        if http.post(url(http), json={"stack_name": n, **body}).is_success
    ]
    assert {"settled", "waiting", "deleted"} <= set(made)
    settled = [name for name in made if name in ("settled", "leasing")]
    eventually(lambda: all(stoker.health(name) == "converged" for name in settled))
    stoker.run("down", "deleted")
    return {name: stoker.json("outputs", name) for name in settled}


def url(http):
    return str(http.base_url).rstrip("/")


def main():
    with tempfile.TemporaryDirectory() as folder:
        stoker = Stoker(folder)
        stoker.home.mkdir()
        (stoker.home / "encryption.key").write_bytes(KEY)
        outputs = populate(stoker.serve())
        stoker.kill()
        with contextlib.closing(sqlite3.connect(stoker.home / "stoker.db")) as database:
            (format_,) = database.execute("SELECT version_num FROM alembic_version").fetchone()
            database.execute("VACUUM INTO ?", [f"{folder}/kept"])
        with (FOLDER / f"{format_}.db.gz").open("xb") as file:
            file.write(gzip.compress(Path(folder, "kept").read_bytes()))
        (FOLDER / f"{format_}.json").write_text(json.dumps(outputs, indent=2) + "\n")


if __name__ == "__main__":
    main()

"""The real server, with its real queue, ended by SIGKILL."""

import httpx
import pytest

from tests.support.heat import HeatStack
from tests.support.server import CHECKOUT, eventually

GROUP = """
parameters: {folder: {type: string}}
resources:
  group:
    type: OS::Heat::AutoScalingGroup
    properties:
      min_size: 1
      max_size: 9
      resource: {type: Test::File, properties: {folder: {get_param: folder}}}
  up:
    type: OS::Heat::ScalingPolicy
    properties:
      auto_scaling_group_id: {get_resource: group}
      adjustment_type: change_in_capacity
      scaling_adjustment: 2
  reader: {type: OS::Heat::Value, properties: {value: {get_attr: [group, refs]}}}
outputs:
  url: {value: {get_attr: [up, alarm_url]}}
  files: {value: {get_attr: [reader, value]}}
"""


@pytest.fixture
def server(stoker):
    package = stoker.folder / "plugin" / "files-1.dist-info"
    package.mkdir(parents=True)
    (package / "METADATA").write_text("Name: files\nVersion: 1\n")
    entry = "[stoker.resources]\nfiles = tests.support.folder_cloud:TYPES\n"
    (package / "entry_points.txt").write_text(entry)
    stoker.env["PYTHONPATH"] = f"{package.parent}:{CHECKOUT}"
    return stoker.serve()


def made(server):
    return sorted(path.name for path in server.folder.glob("*.made"))


def crash_when_there_are(server, count):
    eventually(lambda: len(made(server)) == count)
    server.kill()
    (server.folder / "hang").unlink()


def test_a_kill_before_the_id_is_stored_leaves_exactly_one(server):
    (server.folder / "hang").touch()
    stack = HeatStack(server.http(), GROUP, "PROGRESS", parameters={"folder": str(server.folder)})
    crash_when_there_are(server, 1)
    before = made(server)
    server.serve()
    assert stack.wait("CREATE_COMPLETE")["files"] == made(server) == before
    server.run("down", stack.name)
    assert made(server) == []


def test_a_scale_out_finishes_after_a_kill_and_the_next_signal_works(server):
    stack = HeatStack(server.http(), GROUP, parameters={"folder": str(server.folder)})
    url = stack.wait()["url"]
    (server.folder / "hang").touch()
    httpx.post(url, trust_env=False).raise_for_status()
    crash_when_there_are(server, 3)
    server.serve()
    for size in (3, 5):
        eventually(lambda: server.health(stack.name) == "converged")
        files = sorted(stack.wait()["files"])
        assert files == made(server) and len(files) == size
        httpx.post(url, trust_env=False).raise_for_status()

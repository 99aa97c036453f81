"""Bad releases of every sort, on real servers behind real HAProxy, while requests keep coming."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tests.examples.test_tier_under_load import load
from tests.support import haproxy
from tests.support.server import eventually

APP = "#!/bin/sh\necho RELEASE >/srv/server.release\n" + haproxy.APP.replace(
    "self.send_response(200)",
    'releases = [open(name).read() for name in __import__("glob").glob("/srv/*.release")]\n'
    '        self.send_response(500 if "bad\\n" in releases else 200)',
).replace("float(self.path[6:])", "0.1")

MEMBER = """
parameters: {pool: {type: string}, script: {type: string}}
resources:
  server:
    type: OS::Nova::Server
    properties:
      {image: sandbox, flavor: m1.small, user_data_format: RAW, user_data: {get_param: script}}
  member:
    type: OS::Octavia::PoolMember
    properties:
      {pool: {get_param: pool}, address: {get_attr: [server, first_address]}, protocol_port: 8080}
"""

SORTS = {
    "component": (["component=bad"], "app.web-", 1),
    "deployment group": (["deployment=bad"], "settings.", 1),
    "replace": (["server=bad", "policy=REPLACE"], "web.", 0),
    "rebuild": (["server=bad"], "web.", 0),
}
"""Each with what it changes, and how many servers may answer wrongly before they are taken out."""


def test_each_sort_costs_one_batch_at_most_and_is_rolled_back(stoker):
    (stoker.folder / "app.sh").write_text(APP)
    stoker.write("member.yaml", MEMBER)
    template = Path(__file__).with_name("bad_releases.yaml").read_text()
    stoker.serve().run("up", "t", stoker.write("t.yaml", template))
    outputs, servers = stoker.json("outputs", "t"), stoker.ids("t", "OS::Nova::Server")
    seen = len(stoker.json("events", "t"))

    def all_serve():
        return [row["status"] for row in haproxy.members(outputs["admin"])] == ["UP"] * 4

    def rolled_back(changed, failures, most):
        nonlocal seen
        events = stoker.json("events", "t")
        new, seen = events[seen:], len(events)
        assert "ROLLBACK_COMPLETE" in [e["status"] for e in new if e["resource"] is None]
        touched = {e["resource"] for e in new if (e["resource"] or "").startswith(changed)}
        assert touched and all(name.startswith(f"{changed}0") for name in touched)
        # A failure is the name of the server that gave it, or HAProxy's own page, or an error.
        assert len(set(failures)) <= most and all(b"<" not in each for each in failures)
        eventually(all_serve)
        assert stoker.ids("t", "OS::Nova::Server") == servers
        print(f"{changed}: {len(failures)} failures")
        failures.clear()

    eventually(all_serve)
    with load(outputs["address"], outputs["port"]) as (answers, failures):
        for parameters, changed, most in SORTS.values():
            given = [f"-p{each}" for each in (*parameters, "patience=2")]
            said = stoker.run("up", "t", "--rollback", *given, status=1).stdout
            assert "did not pass its monitor within 2 s" in said
            assert "2 s: it answered 500" in said or not most  # a new server may still be booting
            rolled_back(changed, failures, most)

        with ThreadPoolExecutor() as threads:  # a plain member has only the stack's time-out
            update = threads.submit(stoker.run, "up", "t", "-pby_hand=bad", status=1)
            eventually(lambda: "it answered 500" in str(stoker.json("show", "t")))
            stoker.run("cancel", "t", "--rollback")
            update.result()
        eventually(lambda: stoker.json("show", "t")["status"] == "ROLLBACK_COMPLETE")
        rolled_back("plain.", failures, 0)

        answers.clear()
        eventually(lambda: len(set(answers)) == 4)
    assert failures == []

    stoker.run("exec", "t", "web.1", "--", "sh", "-c", "kill $(cat /srv/pid)")
    eventually(lambda: stoker.health("t") == "degraded")
    metrics = f"{stoker.url}/metrics/default"
    for shown in (
        stoker.run("show", "t").stdout,
        stoker.run("list").stdout,
        stoker.http().get(metrics).text,
    ):
        named = (line for line in shown.splitlines() if "app-member_of-pool.web-1" in line)
        assert any("fails its monitor: the connection was refused" in line for line in named)
    assert stoker.native(token="wrong").get(metrics).status_code == 401
    assert 'stoker_stacks{health="degraded"} 1.0' in stoker.http().get(f"{stoker.url}/metrics").text

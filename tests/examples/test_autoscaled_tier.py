"""The autoscaler on a real HAProxy's connections. The life of three tiers has it under requests."""

import contextlib
import json
import re
import socket

from tests.examples.test_tier_under_load import tier
from tests.support.server import eventually


def test_a_dead_member_changes_no_size_and_leaves_first_and_a_dead_pool_is_no_data(stoker):
    def ask(count, path):
        for _ in range(count):
            client = clients.enter_context(socket.create_connection(address))
            client.sendall(f"GET {path} HTTP/1.1\r\nHost: tier\r\n\r\n".encode())

    def signal_application(member, signal):
        stoker.run(
            "exec", "t", f"web.{member}", "--", "sh", "-c", f"kill -{signal} $(cat /srv/pid)"
        )

    def metric():
        return http.get("/t/resources/scaler").json()["metric"]["value"]

    def members():
        resources = http.get("/t").json()["resources"]
        return [each["resource"] for each in resources if each["within"] == "web"]

    template = json.loads(tier("relationship").replace("sleep 1", "")) | {
        "convergence": {"interval": 0.2}
    }
    template["resources"]["monitor"]["properties"] |= {"timeout": 1, "max_retries": 1}
    template["resources"]["scaler"]["properties"] |= {"per_member": 4, "scale_in_after": 0.5}
    stoker.serve().run("up", "t", stoker.write("tier.json", json.dumps(template)))
    http, outputs = stoker.native(), stoker.json("outputs", "t")
    address = outputs["address"], outputs["port"]
    with contextlib.ExitStack() as clients:
        ask(12, "/")
        eventually(lambda: len(members()) == 3 and http.get("/t").json()["health"] == "converged")
        assert metric() == 12
        stoker.kill()
        stoker.serve()
        signal_application("m2", "KILL")
        eventually(lambda: http.get("/t").json()["health"] == "degraded")
        assert (metric(), len(members())) == (12, 3)
        shown = stoker.run("show", "t", "web").stdout
        assert re.search(r"degraded\n.*\n.*m2: .* fails its monitor", shown)
        assert "12 open connections, at 4 per member, needs 3 members" in shown
        links = re.findall(r"(m\d) +(converged|degraded)", shown.partition("Links\n")[2])
        assert dict(links) == {"m1": "converged", "m2": "degraded", "m3": "converged"}, shown
    eventually(lambda: members() == ["web.m1", "web.m3"])
    events = http.get("/t/events").json()["events"]
    assert [e["status"] for e in events if e["resource"] == "scaler"].count("SIGNAL_COMPLETE") == 2
    for member in ("m1", "m3"):
        signal_application(member, "KILL")
    eventually(lambda: "no member of the pool passes" in str(http.get("/t").json()["findings"]))
    assert metric() is None

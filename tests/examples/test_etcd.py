import base64
import itertools
import json
import os
import signal
import threading

import httpx

from tests.support.server import EXAMPLES, eventually

SERVER = "OS::Nova::Server"
MOST_WRITES = 20_000


def encoded(text):
    return base64.b64encode(text.encode()).decode()


class Writer(threading.Thread):
    """Writes to each member in turn, and remembers what was acknowledged."""

    def __init__(self, endpoints):
        super().__init__(daemon=True)
        self.endpoints, self.acknowledged, self.done = endpoints, [], threading.Event()
        self.http = httpx.Client(trust_env=False, timeout=2)

    def run(self):
        for number, endpoint in zip(range(MOST_WRITES), itertools.cycle(self.endpoints)):
            if self.done.wait(0.01):
                return
            key = encoded(f"key/{number}")
            try:
                if self.http.post(f"{endpoint}/v3/kv/put", json={"key": key}).is_success:
                    self.acknowledged.append(key)
            except httpx.TransportError:
                continue

    def goes_on(self):
        before = len(self.acknowledged)
        return eventually(lambda: len(self.acknowledged) > before + 10)

    def stored(self, endpoint):
        everything = {"key": encoded("key/"), "range_end": encoded("key0")}
        answer = self.http.post(f"{endpoint}/v3/kv/range", json=everything, timeout=30).json()
        return {each["key"] for each in answer["kvs"]}


def test_the_cluster_grows_shrinks_and_is_repaired_with_no_write_lost(stoker):
    def check(size):
        addresses = stoker.json("outputs", "etcd")["addresses"]
        listing = stoker.run(
            "exec", "etcd", "members.1", "--", "etcdctl", "member", "list", "-wjson"
        )
        members = json.loads(listing.stdout)["members"]
        assert sorted(m["peerURLs"] for m in members) == sorted(
            [f"http://{a}:2380"] for a in addresses
        )
        assert sorted(member["name"] for member in members) == [f"etcd-{n}" for n in range(size)]
        writer.goes_on()
        return stoker.ids("etcd", SERVER)

    stoker.serve()
    stoker.run("up", "etcd", EXAMPLES / "etcd-cluster/cluster.yaml")
    writer = Writer(stoker.json("outputs", "etcd")["endpoints"])
    writer.start()
    try:
        first = check(3)
        stoker.run("scale", "etcd", "members", 5, "--wait")
        assert check(5).items() > first.items()
        stoker.run("scale", "etcd", "members", 3, "--wait")
        assert check(3) == first

        victim = "members.0.server"
        pid = stoker.pid_of("etcd", *victim.split("."))
        os.kill(pid, signal.SIGKILL)
        eventually(lambda: stoker.pid_of("etcd", *victim.split(".")) not in (None, pid))
        eventually(lambda: stoker.health("etcd") == "converged", seconds=120)
        assert check(3) == first

        # Its disk is lost too. It founded the cluster, and must now join it.
        stoker.mark_unhealthy("etcd", *victim.split("."))
        eventually(lambda: stoker.ids("etcd", SERVER)[victim] not in ("", first[victim]))
        eventually(lambda: stoker.health("etcd") == "converged", seconds=120)
        assert check(3) | {victim: first[victim]} == first
    finally:
        writer.done.set()
        writer.join()
    for endpoint in writer.endpoints:
        assert writer.stored(endpoint) >= set(writer.acknowledged)

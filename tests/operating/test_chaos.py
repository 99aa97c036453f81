"""Faults at random moments. `make test-chaos` runs many more of them than `make test` does."""

import os
import random
import time

import pytest

from tests.operating.cluster import Cluster
from tests.operating.counter import Counter
from tests.operating.workload import Workload

KILLS = int(os.environ.get("STOKER_TEST_KILLS", 8))
ROUNDS = int(os.environ.get("STOKER_TEST_ROUNDS", 1))
SEED = int(os.environ.get("STOKER_TEST_SEED", 1))
LONGEST_TAKEOVER = float(os.environ.get("STOKER_TEST_TAKEOVER", 90))

pytestmark = pytest.mark.timeout(3600)


def check_the_end(cluster, counter, workload):
    assert counter.things == {}
    assert cluster.ask("GET", "").json() == {"stacks": []}
    assert not cluster.crashes()
    welcomed, seen_off = (
        {hook["physical_id"] for hook in counter.hooks if hook["hook"] == event}
        for event in ("post-create", "pre-delete")
    )
    assert welcomed and welcomed <= seen_off
    print(f"\noperations {dict(workload.done)}\ncalls {dict(counter.calls)}")


def test_one_server_is_killed_again_and_again(tmp_path):
    dice = random.Random(SEED)
    with Counter(0.08) as counter, Cluster(tmp_path, f"sqlite:///{tmp_path}/db", 1) as cluster:
        (server,) = cluster.servers
        with Workload(cluster, counter, 5, SEED) as workload:
            for kills in range(KILLS + 50):
                if kills >= KILLS and counter.calls["find"]:
                    break  # by chance, the first few may all have missed a create under way
                time.sleep(dice.uniform(0, 1.2))
                server.kill()
                server.serve()
                workload.check()
        check_the_end(cluster, counter, workload)
        assert counter.made_twice == 0 and counter.calls["find"] > 0


def taken_over(cluster, server):
    """Seconds until it has none of its stacks."""
    began = time.monotonic()
    time.sleep(0.2)
    held = cluster.held_by(server)
    while held & cluster.held_by(server):
        assert time.monotonic() < began + LONGEST_TAKEOVER, "its stacks were not taken over"
        time.sleep(0.1)
    return [time.monotonic() - began] if held else []


def test_three_servers_are_killed_paused_and_cut_off_and_the_database_restarts(tmp_path, postgres):
    dice, takeovers = random.Random(SEED), []
    with Counter(0.08) as counter, Cluster(tmp_path, postgres.new_database(), 3) as cluster:
        with Workload(cluster, counter, 6, SEED) as workload:
            for fault in dice.sample(["kill", "pause", "cut", "restart"] * ROUNDS, 4 * ROUNDS):
                time.sleep(dice.uniform(1, 3))
                victim = max(cluster.servers, key=lambda server: len(cluster.held_by(server)))
                if fault == "restart":
                    postgres.stop(dice.choice(["fast", "immediate"]))
                    time.sleep(dice.uniform(0, 9))
                    postgres.start()
                elif fault == "kill":
                    cluster.kill(victim)
                    takeovers += taken_over(cluster, victim)
                    cluster.add()
                else:
                    with (cluster.paused if fault == "pause" else cluster.cut_off)(victim):
                        takeovers += taken_over(cluster, victim)
                        time.sleep(dice.uniform(0, 2))
                workload.check()
        check_the_end(cluster, counter, workload)
    print(f"made twice and removed: {counter.made_twice}")
    print(f"{len(takeovers)} takeovers, the longest in {max(takeovers, default=0):.1f} s")

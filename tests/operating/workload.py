"""Users who change their stacks at random, and check the outside service after each change."""

import collections
import itertools
import random
import threading
import time
from concurrent.futures import ThreadPoolExecutor

_PATIENCE = 120


def template(name, counter, value, make):
    def thing(label, **properties):
        known = {"port": counter.port, "label": f"{name}/{label}", **properties}
        return {"type": "Counted::Thing", "properties": known}

    hook = {"events": ["pre-create", "post-create", "pre-delete"], "scope": "members"}
    member = thing("member", value=value, make=make)
    return {
        "heat_template_version": "2021-04-16",
        "resources": {
            "base": thing("base", value=value, make=make),
            "group": {
                "type": "OS::Heat::AutoScalingGroup",
                "depends_on": "base",
                "hooks": [hook | {"url": f"{counter.url}/hook"}],
                "properties": {
                    "min_size": 1,
                    "max_size": 9,
                    "desired_capacity": 3,
                    "resource": member,
                },
            },
            "size": thing("size", value={"get_attr": ["group", "current_size"]}),
        },
    }


class Workload:
    def __init__(self, cluster, counter, users, seed):
        self.cluster, self.counter, self.done = cluster, counter, collections.Counter()
        self._ending, self._pool = threading.Event(), ThreadPoolExecutor(users)
        self._users = [self._pool.submit(self._user, f"u{n}", seed + n) for n in range(users)]

    def check(self):
        for user in self._users:
            if user.done():
                user.result()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._ending.set()
        self._pool.shutdown()
        self.check()

    def _user(self, user, seed):
        dice = random.Random(seed)
        for number in itertools.count():
            if self._ending.is_set():
                return
            self._life(f"{user}-{number}", dice)

    def _life(self, name, dice):
        """A request that was accepted is never sent again."""
        value, make, size = "v0", "m0", 3
        for step, action in enumerate(
            ["create", *dice.choices(["update", "replace", "scale"], k=5)]
        ):
            value = f"v{step}" if action == "update" else value
            make = f"m{step}" if action == "replace" else make
            body = {"stack_name": name, "template": template(name, self.counter, value, make)}
            if action == "create":
                answer = self.cluster.ask("POST", "", body)
            elif action == "scale":
                size = dice.choice([n for n in range(1, 7) if n != size])
                answer = self.cluster.ask("POST", f"/{name}/resources/group/scale", {"size": size})
            else:
                answer, size = self.cluster.ask("PUT", f"/{name}", body), 3
            assert answer.status_code == 202 or "exists" in answer.text, answer.text
            wanted = [("base", value, make), *[("member", value, make)] * size]
            self._await(name, action, [*wanted, ("size", str(size), "")])
            if self._ending.is_set():
                break
        assert self.cluster.ask("DELETE", f"/{name}").status_code in (202, 404)
        self._await(name, "delete", [])

    def _await(self, name, action, wanted):
        deadline = time.monotonic() + _PATIENCE
        while True:
            time.sleep(0.05)
            if self.counter.of(name) != wanted and time.monotonic() < deadline:
                continue
            shown = self.cluster.show(name)
            over = shown.get("code") == 404 if not wanted else shown["health"] == "converged"
            if over and self.counter.of(name) == wanted:
                assert not wanted or shown["status"].endswith("COMPLETE"), shown
                self.done[action] += 1
                return
            assert time.monotonic() < deadline, (action, wanted, self.counter.of(name), shown)

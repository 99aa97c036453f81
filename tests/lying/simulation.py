"""The real engine and the real OpenStack provider, on one thread and in simulated time.

Only what would wait is replaced: the system's clock, the threads that make calls, the queue of
passes, and the HTTP client under the provider's session. So a history takes no real time, and
its seed decides the order in which calls return.
"""

import json
import queue
import random
import time
import uuid
from types import SimpleNamespace

import requests
from requests.adapters import HTTPAdapter

from stoker.engine.actions import in_flight
from stoker.engine.runtime import clock, process
from stoker.engine.runtime.calls import Caller
from stoker.engine.service.requests import Requests
from stoker.engine.state.stack import State
from stoker.engine.workers.worker import Worker
from stoker.instance import Instance
from stoker.providers.openstack import marks
from stoker.providers.openstack.session import Session
from stoker.store import scheduling, tables
from stoker.store.database import Database
from stoker.store.records import Message, Root, Stack
from tests.lying.liar import Killed
from tests.lying.openstack import PROJECT

CLOUD, START = "lying", 1.8e9
_VERSIONS = {"compute": (2, 79), "block_storage": (3, 59)}
_AUTH = "http://127.0.0.1:1/v3"


class Simulation:
    """It has one stack at a time, and `liar` answers that one's requests."""

    def __init__(self, home, monkeypatch):
        self.home, self.now, self.liar, self._jobs = home, START, None, []
        self._catalogs, self._clouds, self._random = {}, {}, random.Random()
        auth = {"auth_url": _AUTH, "user_id": "user", "password": "password", "project_id": PROJECT}
        entry = {"auth_type": "v3password", "auth": auth, "region_name": "RegionOne"}
        (home / "clouds.yaml").write_text(json.dumps({"clouds": {CLOUD: entry}}))
        self.database = Database(f"sqlite:///{home}/stoker.db", home / "key")
        self._caller = Caller()
        self._caller.close()
        self._caller._pool = SimpleNamespace(submit=lambda _, job: self._jobs.append(job))
        self._caller._inner_pool = SimpleNamespace(submit=lambda _, job: job())
        self._caller._pool.give_up = self._caller._inner_pool.give_up = lambda job: None
        self._patch = monkeypatch.setattr
        monkeypatch.setenv("OS_CLIENT_CONFIG_FILE", str(home / "clouds.yaml"))
        self._patch(HTTPAdapter, "send", _log_in)
        self._patch(Session, "_proxy", lambda _, name: (self._client(name), _VERSIONS.get(name)))
        self._patch(clock, "time", SimpleNamespace(time=lambda: self.now))
        self._patch(in_flight, "queue", SimpleNamespace(SimpleQueue=lambda: _Returned(self)))
        self._patch(process, "Caller", lambda _: self._caller)
        self._patch(uuid, "uuid4", lambda: uuid.UUID(int=self._random.getrandbits(128), version=4))
        self._patch(Instance, "__hash__", lambda instance: instance.serial)
        self._patch(marks, "_PROCESS", "")
        self._patch(time, "sleep", self._sleep)
        self._random_state = random.getstate()

    def close(self):
        random.setstate(self._random_state)
        self.database.close()

    def reset(self, seed, liar):
        self.liar, self.id, self.root, self._epoch = liar, None, None, None
        self._random.seed(f"engine {seed}")
        random.seed(seed)
        with self.database.writing(None) as tx:
            for table in reversed(tables.metadata.sorted_tables):
                if table is not tables.settings:
                    tx.connection.execute(table.delete())
        self.restart()

    def restart(self):
        """As after kill -9: only what was committed is left."""
        self._jobs.clear()
        self._caller._flights.clear()
        marks._PROCESS = uuid.uuid4().hex
        runtime = process.Runtime(
            self.database,
            self.home,
            "http://127.0.0.1:1",
            self.home / "signals",
            default_cloud=CLOUD,
            catalogs=self._catalogs,
            _clouds=self._clouds,
        )
        self.worker = Worker(runtime, SimpleNamespace(enqueue=lambda *_: None))
        self.requests = Requests(self.worker)
        runtime.membership.join()
        self.worker._scheduler.take_over(scheduling.interrupted)

    def tell(self, kind, instance_id, body=None):
        with self.database.writing(self.id) as tx:
            tx.insert([Message(root_id=self.id, kind=kind, instance_id=instance_id, body=body)])
            self.worker.wake(tx, self.id)

    def read(self):
        with self.database.reading() as tx:
            self.root, self.stack = tx.get(Root, self.id), tx.get(Stack, self.id)

    def run(self, seconds, after_each):
        """`after_each` follows each pass, poll and kill, and may return True to stop early."""
        end, turns = self.now + seconds, 0
        self.read()
        while (due := self._next_due()) <= end:
            turns = turns + 1 if due <= self.now else 0
            assert turns < 200, "the engine is busy, and never waits"
            self.now = max(self.now, due) + 0.001
            try:
                self._turn()
            except Killed:
                self.liar.log("Stoker is killed in mid-request")
                self.restart()
            self.read()
            if after_each():
                return
        self.now = max(self.now, end)
        after_each()

    def _next_due(self):
        root = self.root
        queued = self.now if root.queued_at is not None else None
        return min(filter(None, (queued, root.next_due, root.next_look)), default=float("inf"))

    def _turn(self):
        root, poller = self.root, self.worker._poller
        if root.queued_at is None and not (root.next_due and root.next_due <= self.now):
            poller._poll_due()
            self.run_jobs(len(self._jobs))
            return poller._record()
        self.worker._one_pass(self.id)
        return None

    def take_state(self):
        """The stack's records, if a pass has run since the last call."""
        epoch, self._epoch = self._epoch, self.root.epoch
        if epoch == self._epoch:
            return None
        if (live := self.worker._cached._kept.get(self.id)) is not None:
            return live.state
        with self.database.reading() as tx:
            return State.load(tx, self.id)

    def run_jobs(self, count):
        for _ in range(count):
            self._jobs.pop(self._random.randrange(len(self._jobs)))()

    def _sleep(self, seconds):
        self.now += seconds

    def _client(self, service):
        def request(path, method, params=None, json=None, **_):
            return self.liar.request(service, method, path, params, json)

        return SimpleNamespace(request=request)


class _Returned:
    """The calls that have returned. Waiting for one makes some of those under way."""

    def __init__(self, simulation):
        self._simulation, self._calls = simulation, []
        self.put = self._calls.append

    def get_nowait(self):
        if not self._calls:
            raise queue.Empty
        return self._calls.pop(0)

    def get(self, timeout):
        simulation = self._simulation
        while (jobs := len(simulation._jobs)) and not self._calls:
            simulation.run_jobs(jobs if simulation._random.random() < 0.8 else (jobs + 1) // 2)
        simulation.now += 0.001 if self._calls else timeout + 0.001
        return self.get_nowait()


def _log_in(adapter, request, **_):
    """Keystone, which is asked for nothing but a token."""
    assert request.url == f"{_AUTH}/auth/tokens", request.url
    domain = {"domain": {"id": "default", "name": "Default"}}
    endpoints = [{"interface": "public", "region_id": "RegionOne", "url": _AUTH}]
    token = {
        "expires_at": "2999-01-01T00:00:00Z",
        "methods": ["password"],
        "user": {"id": "user", "name": "user", **domain},
        "project": {"id": PROJECT, "name": "project", **domain},
        "roles": [{"id": "member", "name": "member"}],
        "catalog": [{"type": "identity", "name": "keystone", "endpoints": endpoints}],
    }
    response = requests.Response()
    response.request, response.url, response.status_code = request, request.url, 201
    response._content = json.dumps({"token": token}).encode()
    response.headers["X-Subject-Token"] = "token"
    return response

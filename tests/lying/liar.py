"""What stands between Stoker and the cloud, and alters requests' fates and their answers."""

import json
import re
from dataclasses import dataclass, field
from typing import Any

import requests
from keystoneauth1.exceptions import ConnectFailure, ConnectTimeout

from tests.lying.openstack import SERVICE_OF, TASK, parsed

LIES = (
    *("errors", "plain 404s", "partial lists", "stale lists", "stale reads"),
    *("wrong statuses", "late commits", "lost answers", "away"),
)
LATEST_COMMIT = 90
WRONG_STATUSES = {
    "servers": (
        *[{"status": "ERROR"}] * 4,
        {"status": "UNKNOWN"},
        {"status": "SHUTOFF"},
        {"status": "ACTIVE"},
        {"status": "MIGRATING", TASK: "migrating"},
        {"status": "A_WORD_OF_THE_NEXT_RELEASE"},
    ),
    "volumes": ({"status": "error"}, {"status": "error_extending"}, {"status": "maintenance"}),
    "networks": ({"status": "ERROR"}, {"status": "DOWN"}),
    "ports": ({"status": "ERROR"},),
    "floatingips": ({"status": "ERROR"},),
    "loadbalancers": ({"provisioning_status": "ERROR"}, {"provisioning_status": "PENDING_UPDATE"}),
    "members": ({"provisioning_status": "ERROR"}, {"operating_status": "ERROR"}),
    "zones": ({"status": "ERROR"},),
    "recordsets": ({"status": "ERROR"},),
}
_PAGES = (
    "<html><body><h1>404 Not Found</h1>nginx</body></html>",
    "404 page not found",
    '{"message": "no Route matched with those values"}',
    "",
)


class Killed(BaseException):
    """Stoker's process ends here."""


@dataclass
class Lie:
    sort: str
    service: str
    until: float
    chance: float = 1.0
    """For each request."""
    status: dict = field(default_factory=dict)
    about: tuple = ()
    """The ids of the things that get the wrong status."""
    replica: Any = None


class Liar:
    def __init__(self, cloud, witness, log):
        """`witness` is told of each write that Stoker sends, and of each thing that it is shown."""
        self.cloud, self.random, self.witness, self.log = cloud, cloud.random, witness, log
        self.lies, self.quiet_since = [], 0.0
        self.writes_until_kill = None
        self.holds = {}
        """By a pattern, the seconds by which the next write that matches it is late."""

    def tell(self, lie):
        lie.replica = self.cloud.copy() if lie.sort.startswith("stale") else None
        self.lies.append(lie)
        self.quiet_since = max(self.quiet_since, lie.until)

    def stop(self):
        self.lies, self.writes_until_kill = [], None

    def request(self, service, method, path, params, body):
        self.cloud.tick()
        now, random = self.cloud.now(), self.random
        self.lies = [lie for lie in self.lies if lie.until > now]
        lies = [e for e in self.lies if e.service == service and random.random() < e.chance]
        sorts = {lie.sort: lie for lie in lies}
        if method != "GET":
            self.witness.asked(method, path, body)
        if "away" in sorts:
            raise ConnectFailure("connection refused")
        if "plain 404s" in sorts:
            return _response(404, random.choice(_PAGES))
        if "errors" in sorts:
            status = random.choice((401, 429, 500, 500, 502, 503, 503))
            return _response(status, f"<h1>{status}</h1>", **{"Retry-After": "5"})
        if method == "GET":
            return self._read(path, params, lies, sorts)
        return self._write(method, path, json.loads(json.dumps(body)), sorts)

    def _read(self, path, params, lies, sorts):
        listing = parsed(path)[2] is None
        stale = sorts.get("stale reads") or (listing and sorts.get("stale lists"))

        def alter(kind, shown):
            if listing and "partial lists" in sorts and self.random.random() < 0.6:
                return None
            for lie in lies:
                shown = shown | lie.status if shown["id"] in lie.about else shown
            clearly = all(lie.sort == "wrong statuses" for lie in self.lies)
            self.witness.shown(kind, shown, clearly)
            return shown

        source = stale.replica if stale else self.cloud
        return _response(*source.answer("GET", path, params, alter=alter))

    def _write(self, method, path, body, sorts):
        killed = self.writes_until_kill == 0
        if self.writes_until_kill is not None:
            self.writes_until_kill = None if killed else self.writes_until_kill - 1
        fates = ("never", "at once", "late") if killed else ("at once",)
        hold = next((each for each in self.holds if re.search(each, f"{method} {path}")), None)
        fate = "late" if hold or "late commits" in sorts else self.random.choice(fates)

        def commit(when=""):
            status, answer = self.cloud.answer(method, path, body=body)
            made = (
                answer and status < 300 and (answer.get(parsed(path)[0][:-1]) or answer).get("id")
            )
            said = answer if status >= 300 else made if method == "POST" else ""
            self.log(f"  {when}{method} {path} {_verb(path, body)}: {status} {said or ''}")
            return status, answer

        if fate == "late":
            seconds = self.holds.pop(hold) if hold else self.random.uniform(1, LATEST_COMMIT)
            self.quiet_since = max(self.quiet_since, self.cloud.now() + seconds)
            self.log(f"  {method} {path} is held for {seconds:.0f} s")
            self.cloud.later(seconds, lambda: commit("(late) "))
        answer = commit() if fate == "at once" else None
        if killed:
            raise Killed
        if answer and "lost answers" not in sorts:
            return _response(*answer)
        if self.random.random() < 0.3:
            raise ConnectTimeout("no answer")
        return _response(504, "<h1>504 Gateway Time-out</h1>")


def random_lie(random, cloud, kinds):
    """One about a kind of thing that the stack has."""
    sort = random.choice((*LIES, "wrong statuses", "wrong statuses", "late commits"))
    if sort == "wrong statuses":
        kinds = [kind for kind in kinds if kind in WRONG_STATUSES]
    kind = random.choice(kinds)
    seconds = random.choice((5, 20) if sort == "stale reads" else (5, 20, 50, 130, 200))
    lie = Lie(sort, SERVICE_OF[kind], cloud.now() + seconds)
    if sort == "wrong statuses":
        ids = [key for key in cloud.things[kind] if key not in cloud.given]
        lie.about = tuple(ids if random.random() < 0.5 else random.sample(ids, min(1, len(ids))))
        lie.status = random.choice(WRONG_STATUSES[kind])
    elif sort not in ("away", "stale reads"):  # a replica lags, but does not go back in time
        lie.chance = random.choice((0.3, 0.3, 0.7, 1))
    return lie


def _verb(path, body):
    return next(iter(body)) if path.endswith("action") else ""


def _response(status, body, **headers):
    response = requests.Response()
    response.status_code, response.encoding = status, "utf-8"
    response._content = (body if type(body) is str else json.dumps(body) if body else "").encode()
    response.headers.update(headers)
    return response

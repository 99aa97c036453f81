"""Many stacks of one project in the simulation, each with a trust, and their requests."""

import collections
import json
import random
from types import SimpleNamespace

from requests.adapters import HTTPAdapter

from stoker.engine.actions import trusts
from stoker.engine.service.requests import Options
from stoker.graph.model.blueprint import Bundle
from stoker.providers.openstack.session import Session
from stoker.store.records import Root
from tests.lying import simulation
from tests.lying.liar import Liar, _response
from tests.lying.openstack import OpenStack

SERVER = {"image": "tiny", "flavor": "m1.tiny", "networks": [{"network": "private"}]}
TEMPLATE = {
    "heat_template_version": "2021-04-16",
    "resources": {"server": {"type": "OS::Nova::Server", "properties": SERVER | {"name": "web"}}},
}


class Crowd(simulation.Simulation):
    def __init__(self, home, monkeypatch):
        super().__init__(home, monkeypatch)
        self.cloud = OpenStack(random.Random(0), lambda: self.now)
        self.trusts, self.revoked, self.requests_made = {}, set(), []
        """Each trust's user and role, and each request with the trust that it was made by."""
        self._patch(HTTPAdapter, "send", lambda _, request, **__: self._log_in(request))
        self._patch(Session, "_proxy", lambda session, name: self._proxy(session, name))
        self._patch(Session, "endpoint", lambda *_: simulation._AUTH)
        witness = SimpleNamespace(asked=lambda *_: None, shown=lambda *_: None)
        self.reset(0, Liar(self.cloud, witness, lambda _: None))

    def add(self, user="user", role="member"):
        """A stack of one server. Its name is the id of its trust."""
        name, bundle = f"s{len(self.trusts)}", Bundle(TEMPLATE, "main.yaml", {}, (), [], {})
        self.trusts[name] = user, role
        stack = self.requests.create("project", name, bundle, Options()).stack
        with self.database.writing(stack.id) as tx:
            trusts.keep(tx, stack, simulation.CLOUD, {"trust": name})
        self.id = stack.id
        self.run(60, lambda: self.stack.status != "IN_PROGRESS")
        assert self.stack.status == "COMPLETE", self.stack.reason
        return stack

    def roots(self):
        with self.database.reading() as tx:
            return tx.having(Root, cloud=simulation.CLOUD)

    def health(self, stack):
        return next(root.health for root in self.roots() if root.id == stack.id)

    def rest(self, seconds):
        """Returns how often each trust has made each request meanwhile."""
        end, self.requests_made = self.now + seconds, []
        while True:
            due = {self._due_of(root): root for root in self.roots()}
            if min(due) > end:
                self.now = end
                return collections.Counter(self.requests_made)
            self.now, self.root = max(self.now, min(due)) + 0.001, due[min(due)]
            self.id = self.root.id
            self._turn()

    def _due_of(self, root):
        self.root = root
        return self._next_due()

    def _log_in(self, request):
        trust = json.loads(request.body)["auth"]["scope"].get("OS-TRUST:trust", {}).get("id")
        self.requests_made.append((trust, "POST /auth/tokens"))
        response = simulation._log_in(None, request)
        if trust:
            (user, role), token = self.trusts[trust], response.json()["token"]
            users = {"trustor_user": {"id": user}, "trustee_user": {"id": "user"}}
            token |= {
                "OS-TRUST:trust": {"id": trust, **users},
                "roles": [{"id": role, "name": role}],
            }
            token["user"]["id"] = user
            response._content = json.dumps({"token": token}).encode()
        return response

    def _proxy(self, session, service):
        def request(path, method, params=None, json=None, **_):
            trust = session.access.trust_id
            self.requests_made.append((trust, f"{method} {path}"))
            if service != "identity":
                return self.liar.request(service, method, path, params, json)
            if trust in self.revoked:  # Keystone knows at once, and the others minutes later
                return _response(401, {"error": {"message": "revoked"}})
            listed = (
                key for key, (user, _) in self.trusts.items() if user == self.trusts[trust][0]
            )
            return _response(200, {"trusts": [{"id": k} for k in listed if k not in self.revoked]})

        return SimpleNamespace(request=request), simulation._VERSIONS.get(service)

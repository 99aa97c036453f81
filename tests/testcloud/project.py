"""A new project on the test cloud, reached without Stoker."""

import functools
import json
import os
import uuid
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

import openstack

from tests.support.server import eventually

VERSIONS = {"compute": "2.79", "block_storage": "3.59"}
OWNED = {
    "network": "networks subnets ports routers floatingips security-groups security-group-rules "
    "subnetpools trunks qos/policies address-scopes rbac-policies",
    "load_balancer": "lbaas/loadbalancers lbaas/listeners lbaas/pools lbaas/healthmonitors "
    "lbaas/l7policies",
    "compute": "servers os-keypairs os-server-groups",
    "block_storage": "volumes backups",
    "dns": "zones",
    "alarm": "alarms",
    "key_manager": "secrets containers orders",
    "object_store": "?format=json",
    "image": "images?visibility=private images?visibility=shared",
}
SHARED = {
    "compute": "flavors os-aggregates",
    "block_storage": "types",
    "identity": "projects users groups roles domains services endpoints regions",
}


def entries():
    return json.loads(Path(os.environ["TESTCLOUD"]).read_text())["clouds"]


class Client:
    def __init__(self, entry):
        self.entry = entry
        self.connection = openstack.connect(load_yaml_config=False, load_envvars=False, **entry)

    @property
    def token(self):
        return self.connection.auth_token

    def ask(self, method, where, body=None, **query):
        """`where` is a service and a path. A load balancer that is busy is waited for."""
        service, path = where.split()
        proxy = getattr(self.connection, service)

        def answered():
            options = {"json": body, "params": query, "microversion": VERSIONS.get(service)}
            response = proxy.request(path if "://" in path else f"/{path}", method, **options)
            return [response] if response.status_code != 409 or service != "load_balancer" else []

        return eventually(answered, pause=0.2)[0]

    def do(self, method, where, body=None, **query):
        return self._read(self.ask(method, where, body, **query))

    def _read(self, response):
        assert response.ok, response.text
        found = (
            response.json()
            if "json" in response.headers.get("content-type", "") and response.content
            else None
        )
        return next(iter(found.values())) if type(found) is dict and len(found) == 1 else found

    def get(self, where):
        """None if it is not there."""
        response = self.ask("GET", where)
        return None if response.status_code == 404 else self._read(response)

    def list(self, where, **query):
        answer = json.loads(self.ask("GET", where, **query).content or "[]")
        if type(answer) is list:
            return answer
        key = next(k for k, v in answer.items() if type(v) is list and not k.endswith("links"))
        found = [each.get("keypair", each) for each in answer[key]]
        for link in answer.get(f"{key}_links") or ():
            if link["rel"] == "next" and found:
                found += self.list(where, **dict(parse_qsl(urlsplit(link["href"]).query)))
        return found


@functools.cache
def admin():
    return Client(entries()["admin"])


class Project(Client):
    """With a user of its own and, if `furnished`, a network "private"."""

    def __init__(self, role="member", *, furnished=False):
        self.name = f"p{uuid.uuid4().hex[:8]}"
        project = {"name": f"of-{self.name[::-1]}", "domain_id": "default"}
        self.id = admin().do("POST", "identity projects", {"project": project})["id"]
        self.router = "none"
        super().__init__(self.user(role).entry)
        self.list("network security-groups", project_id=self.id)  # which makes the default one
        if furnished:
            self._furnish()

    def user(self, role):
        user = {"name": uuid.uuid4().hex, "password": uuid.uuid4().hex, "domain_id": "default"}
        user_id = admin().do("POST", "identity users", {"user": user})["id"]
        (found,) = admin().list("identity roles", name=role)
        admin().do("PUT", f"identity projects/{self.id}/users/{user_id}/roles/{found['id']}")
        auth = {"user_id": user_id, "password": user["password"], "project_id": self.id}
        url = admin().entry["auth"]["auth_url"]
        client = Client({"auth": {"auth_url": url, **auth}, "region_name": "RegionOne"})
        client.user_id = user_id
        return client

    def add_to(self, path):
        """Put it in a clouds.yaml, under its name."""
        clouds = json.loads(path.read_text())["clouds"] if path.exists() else {}
        path.write_text(json.dumps({"clouds": clouds | {self.name: self.entry}}))
        return self

    def census(self):
        """All that it owns, and those of the cloud's own things that have its name in theirs.

        What one of Barbican's orders makes outlives it, and has its name, which ends in "_order".
        """
        found = set()
        for kinds, by_name in ((OWNED, False), (SHARED, True)):
            for where in (f"{s} {path}" for s, paths in kinds.items() for path in paths.split()):
                filtered = where.startswith(("network", "load"))
                query = {"project_id": self.id} if filtered else {}
                query |= {"is_public": "none"} if by_name and "identity" not in where else {}
                query |= {"domain_id": "default"} if where == "identity users" else {}  # not Heat's
                found |= {
                    (where, each.get("id") or each.get("name") or each["order_ref"])
                    for each in (admin() if by_name else self).list(where, **query)
                    if self.router not in (each.get("id"), each.get("device_id"))
                    if "order_ref" in each or not (each.get("name") or "").endswith("_order")
                    if (
                        self.name in each.get("name", each["id"])
                        if by_name
                        else each.get("project_id", each.get("owner")) in (None, self.id)
                    )
                }
        return found

    def _furnish(self):
        (public,) = self.list("network networks", name="public")
        self.public = public["id"]
        self.network = self.do("POST", "network networks", {"network": {"name": "private"}})["id"]
        subnet = {
            "name": "private-subnet",
            "network_id": self.network,
            "ip_version": 4,
            "cidr": "10.0.0.0/24",
        }
        self.subnet = self.do("POST", "network subnets", {"subnet": subnet})["id"]

    def route(self):
        """Give "private" a router, which takes Neutron a while. It is not in the census."""
        router = {"name": "router", "external_gateway_info": {"network_id": self.public}}
        self.router = self.do("POST", "network routers", {"router": router})["id"]
        self.do(
            "PUT", f"network routers/{self.router}/add_router_interface", {"subnet_id": self.subnet}
        )

    def close(self):
        """The external network has few addresses."""
        for kind in ("floatingips", "routers"):
            for each in self.list(f"network {kind}", project_id=self.id):
                gateway = {"router": {"external_gateway_info": {}}}
                self.ask(
                    *("PUT", f"network routers/{each['id']}", gateway)
                    if kind == "routers"
                    else ("DELETE", f"network {kind}/{each['id']}")
                )

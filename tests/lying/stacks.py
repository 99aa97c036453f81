"""Random stacks: their templates, and how the cloud differs from one."""

import base64
import dataclasses
from dataclasses import dataclass

from tests.lying.openstack import address_of

INTERVAL = 30
SIZES = (1, 2, 3, 5)
_OPTIONAL = ("lone", "volume", "floating", "dns", "balancer")
_PORTS = (22, 80, 443)


@dataclass(frozen=True)
class Stack:
    network: bool
    """It has one of its own."""
    size: int
    member_volumes: bool
    """Each member of the group boots from a volume, which is deleted with it."""
    lone: bool
    """A server outside the group, on a port of its own."""
    volume: bool
    floating: bool
    dns: bool
    balancer: bool
    monitor: bool
    ports: tuple
    replace: bool
    grace: int
    max_unhealthy: object
    colour: int = 0
    web_release: int = 0
    lone_release: int = 0

    @classmethod
    def random(cls, random):
        return cls(
            network=random.random() < 0.4,
            size=random.choice(SIZES),
            member_volumes=random.random() < 0.2,
            **{name: random.random() < 0.55 for name in _OPTIONAL},
            monitor=random.random() < 0.8,
            ports=_PORTS[: random.randint(1, 3)],
            replace=random.random() < 0.15,
            grace=random.choice((INTERVAL, INTERVAL, 70)),
            max_unhealthy=random.choice(("40%", "40%", 1, 3)),
        )

    def changed(self, random):
        choices = {name: not getattr(self, name) for name in _OPTIONAL}
        choices |= {n: getattr(self, n) + 1 for n in ("colour", "web_release", "lone_release")}
        choices |= {"size": random.choice(SIZES), "ports": _PORTS[random.randint(0, 2) :]}
        changes = {n: choices[n] for n in random.sample(list(choices), random.randint(1, 2))}
        return dataclasses.replace(self, **changes), changes

    @property
    def template(self):
        settings = {"drift": "repair", "replace": self.replace}
        settings |= {"grace": self.grace} if self.grace != INTERVAL else {}
        settings |= {"max_unhealthy": self.max_unhealthy} if self.max_unhealthy != "40%" else {}
        return {
            "heat_template_version": "2021-04-16",
            "convergence": settings,
            "resources": self.resources,
        }

    @property
    def resources(self):
        rules = [{"protocol": "tcp", "port_range_min": p, "port_range_max": p} for p in self.ports]
        found = {"firewall": _it("Neutron::SecurityGroup", name="firewall", rules=rules)}
        network, subnet = "private", "private-subnet"
        if self.network:
            network, subnet = _id("net"), _id("subnet")
            found["net"] = _it("Neutron::Net", name="net")
            found["subnet"] = _it("Neutron::Subnet", network=network, cidr="10.1.0.0/24")
        firewall = {"security_groups": [_id("firewall")]}
        member = self._server("web", networks=[{"subnet": subnet}], **firewall)
        if self.member_volumes:
            disk = {"image": "tiny", "volume_size": 1, "delete_on_termination": True}
            member["properties"] |= {"image": None, "block_device_mapping_v2": [disk]}
        sizes = {"min_size": 1, "max_size": 5, "desired_capacity": self.size}
        found["web"] = _it("Heat::AutoScalingGroup", **sizes, resource=member)
        for size in SIZES[:3]:
            found[f"to{size}"] = _it(
                "Heat::ScalingPolicy",
                auto_scaling_group_id=_id("web"),
                adjustment_type="exact_capacity",
                scaling_adjustment=size,
            )
        if self.lone:
            found["port"] = _it(
                "Neutron::Port", network=network, fixed_ips=[{"subnet": subnet}], **firewall
            )
            found["lone"] = self._server("lone", name="lone", networks=[{"port": _id("port")}])
        if self.volume:
            found["volume"] = _it("Cinder::Volume", name="volume", size=1)
        if self.volume and self.lone:
            ends = {"volume_id": _id("volume"), "instance_uuid": _id("lone")}
            found["attachment"] = _it("Cinder::VolumeAttachment", **ends)
        if self.floating:
            pointed = {"port_id": _id("port")} if self.lone else {}
            found["floating"] = _it("Neutron::FloatingIP", floating_network="public", **pointed)
        if self.dns:
            found["zone"] = _it("Designate::Zone", name="example.test.", email="a@example.test")
            addresses = {"get_attr": ["web", "outputs_list", "first_address"]}
            found["records"] = _it(
                "Designate::RecordSet", zone=_id("zone"), name="www", type="A", records=addresses
            )
        if self.balancer:
            http, check = {"protocol": "HTTP"}, {"delay": 5, "timeout": 5, "max_retries": 3}
            found["balancer"] = _it("Octavia::LoadBalancer", vip_subnet=subnet)
            found["listener"] = _it(
                "Octavia::Listener", loadbalancer=_id("balancer"), protocol_port=80, **http
            )
            found["pool"] = _it(
                "Octavia::Pool", listener=_id("listener"), lb_algorithm="ROUND_ROBIN", **http
            )
            found["web"]["relationships"] = [{"member_of": "pool"}]
        if self.balancer and self.monitor:
            found["monitor"] = _it("Octavia::HealthMonitor", pool=_id("pool"), type="TCP", **check)
        return found

    def _server(self, role, **more):
        return _it(
            "Nova::Server",
            image="tiny",
            flavor="m1.tiny",
            user_data_format="RAW",
            user_data=self.release(role),
            metadata={"role": role, "colour": str(self.colour)},
            **more,
        )

    def release(self, role):
        """A change of this replaces the server."""
        return f"{role} {getattr(self, f'{role}_release')}"

    def counts(self, size):
        """How many things of each kind it should have."""
        parts = ("loadbalancers", "listeners", "pools")
        return {
            **dict.fromkeys(("networks", "subnets"), self.network),
            **dict.fromkeys(("zones", "recordsets"), self.dns),
            **dict.fromkeys(parts, self.balancer),
            "healthmonitors": self.balancer and self.monitor,
            "security_groups": 1,
            "servers": size + self.lone,
            "ports": size + self.lone + self.balancer,
            "volumes": self.volume + size * self.member_volumes,
            "floatingips": self.floating,
            "members": size * self.balancer,
        }

    def faults(self, cloud, ids):
        """What a user would find wrong with the things that have these ids, by their paths."""
        things = {k: v for kind in cloud.things.values() for k, v in kind.items()}
        real = {path: things.get(key) for path, key in ids.items()}
        plain = [name for name in self.resources if name != "web" and name[:2] != "to"]
        missing = [path for path in {*plain, *real} - {"attachment"} if not real.get(path)]
        if missing:
            return {f"{path} is missing" for path in missing}
        web = {path: thing for path, thing in real.items() if path.startswith("web.")}
        found = set()
        for path, server in (web | ({"lone": real["lone"]} if self.lone else {})).items():
            role, plugged = path.split(".")[0], cloud.all("ports", device_id=server["id"])
            wrong = {
                f"is {server['status']}": server["status"] != "ACTIVE",
                "fails its monitor": "monitor" in real and role == "web" and server.get("_failing"),
                "has the wrong colour": server["metadata"]["colour"] != str(self.colour),
                "has the wrong release": release_of(server) != self.release(role),
                "has no port": len(plugged) != 1,
            }
            found |= {f"{path} {text}" for text, is_so in wrong.items() if is_so}
        ports = (port for s in web.values() for port in cloud.all("ports", device_id=s["id"]))
        addresses = sorted(map(address_of, ports))
        rules = cloud.all("security_group_rules", security_group_id=ids["firewall"], protocol="tcp")
        pairs = {"firewall": (sorted(rule["port_range_min"] for rule in rules), list(self.ports))}
        if self.lone and self.volume:
            pairs["attachment"] = real["volume"]["_server"], ids["lone"]
        if self.floating:
            pairs["floating"] = real["floating"]["port_id"], ids.get("port")
        if self.dns:
            pairs["records"] = sorted(real["records"]["records"]), addresses
        if self.balancer:
            members = cloud.all("members", _parent=ids["pool"], weight=1)
            pairs["pool"] = sorted(each["address"] for each in members), addresses
        return found | {f"{name} has {a}, not {b}" for name, (a, b) in pairs.items() if a != b}


PLAIN = Stack(
    **dict.fromkeys(("network", "member_volumes", "monitor", "replace", *_OPTIONAL), False),
    size=1,
    ports=(22,),
    grace=INTERVAL,
    max_unhealthy="40%",
)


def release_of(server):
    return base64.b64decode(server["_user_data"]).decode()


def _it(kind, **properties):
    return {"type": f"OS::{kind}", "properties": properties}


def _id(name):
    return {"get_resource": name}

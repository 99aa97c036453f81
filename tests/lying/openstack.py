"""A small OpenStack in memory, which tells the truth.

Its answers are compared with the real services' in `tests/testcloud/test_model.py`. Keys that
start with "_" are facts that no service shows.
"""

import heapq
import ipaddress
import itertools
import pickle
import uuid

PROJECT = "0123456789abcdef0123456789abcdef"
SERVICES = {
    "network": "networks subnets ports security_groups security_group_rules floatingips segments",
    "compute": "servers flavors",
    "image": "images",
    "block_storage": "volumes",
    "load_balancer": "loadbalancers listeners pools healthmonitors members",
    "dns": "zones recordsets",
}
SERVICE_OF = {kind: service for service, kinds in SERVICES.items() for kind in kinds.split()}
TASK, VOLUMES = "OS-EXT-STS:task_state", "os-extended-volumes:volumes_attached"
_RULE = (
    *("direction", "ethertype", "protocol", "port_range_min", "port_range_max"),
    *("remote_ip_prefix", "remote_group_id", "security_group_id"),
)
_UNWRAPPED = ("zones", "recordsets", "images")


class Refused(Exception):
    def __init__(self, status, word, message):
        self.status, self.word, self.message = status, word, message

    def body(self, service):
        word, message = self.word, self.message
        if service == "network":
            return {"NeutronError": {"type": word, "message": message, "detail": ""}}
        if service == "load_balancer":
            return {"faultcode": "Client", "faultstring": message, "debuginfo": None}
        if service == "dns":
            return {"code": self.status, "type": word}
        word = {400: "badRequest", 404: "itemNotFound", 409: "conflictingRequest"}[self.status]
        return {word: {"code": self.status, "message": message}}


def parsed(path):
    """The kind, the id of the parent, the id, and the steps after it."""
    steps, parent = [s for s in path.split("/") if s not in ("", "lbaas", "detail")], None
    if steps[2:3] in (["members"], ["recordsets"]):
        parent, steps = steps[1], steps[2:]
    return steps[0].replace("-", "_"), parent, (*steps, None)[1], steps[2:]


class OpenStack:
    connections = 0
    """How many each listener has open."""

    def __init__(self, random, now):
        self.random, self.now = random, now
        self.things = {kind: {} for kind in SERVICE_OF}
        self._timers, self._serial = [], itertools.count(1)
        self._add("flavors", name="m1.tiny", ram=512, vcpus=1, disk=1)
        self._add("images", name="tiny", status="active")
        for name, cidr in (("public", "192.0.2.0/24"), ("private", "10.0.0.0/24")):
            network = self.make_networks({"name": name})
            self.make_subnets({"name": f"{name}-subnet", "network_id": network["id"], "cidr": cidr})
        self.given = {key for things in self.things.values() for key in things}

    def copy(self):
        replica = object.__new__(OpenStack)
        replica.things = pickle.loads(pickle.dumps(self.things))
        return replica

    def later(self, seconds, do):
        heapq.heappush(self._timers, (self.now() + seconds, next(self._serial), do))

    def tick(self):
        while self._timers and self._timers[0][0] <= self.now():
            heapq.heappop(self._timers)[2]()

    def all(self, kind, **equal):
        things = self.things[kind].values()
        return [each for each in things if all(each.get(k) == v for k, v in equal.items())]

    def need(self, kind, key):
        if key in self.things[kind]:
            return self.things[kind][key]
        noun = {"servers": "Instance"}.get(kind, kind[:-1].title().replace("_", ""))
        word = f"{kind[:-1]}_not_found" if SERVICE_OF[kind] == "dns" else f"{noun}NotFound"
        raise Refused(404, word, f"{noun} {key} could not be found.")

    def answer(self, method, path, params=None, body=None, alter=None):
        """The status and the body. `alter` may change each thing that is shown, or drop it."""
        kind, parent, key, rest = parsed(path)
        try:
            if parent:
                self.need("pools" if kind == "members" else "zones", parent)
            if method == "GET":
                return 200, self._read(kind, parent, key, rest, params or {}, alter)
            return self._write(method, kind, parent, key, rest, body)
        except Refused as refused:
            return refused.status, refused.body(SERVICE_OF[kind])

    def _read(self, kind, parent, key, rest, params, alter):
        alter = alter or (lambda kind, shown: shown)
        if key:
            thing = self.need(kind, key)
            if rest == ["stats"]:
                return {"stats": {"active_connections": self.connections}}
            return self._wrapped(kind, alter(kind, self.shown(kind, thing)))
        equal = {k: v for k, v in params.items() if k not in ("is_public", "fixed_ips")}
        found = self.all(kind, **equal, **{"_parent": parent} if parent else {})
        if address := params.get("fixed_ips", "").removeprefix("ip_address="):
            found = [port for port in found if address_of(port) == address]
        return {kind: list(filter(None, (alter(kind, self.shown(kind, e)) for e in found)))}

    def _write(self, method, kind, parent, key, rest, body):
        service = SERVICE_OF[kind]
        done = 202 if service in ("compute", "block_storage", "dns") else None
        if rest:
            verb = f"{method.lower()}_{rest[0].replace('-', '_')}"
            return getattr(self, verb)(self.need(kind, key), *rest[1:], **body or {})
        if body and kind in body:  # several rules at once, all or none
            for rule in body[kind]:
                self._check_rule(rule)
            made = [self.make_security_group_rules(rule) for rule in body[kind]]
            return 201, {kind: [self.shown(kind, each) for each in made]}
        fields = dict(body if kind in _UNWRAPPED else body[kind[:-1]]) if body else None
        if method == "POST":
            thing = getattr(self, f"make_{kind}")(fields | ({"_parent": parent} if parent else {}))
            shown = {"id": thing["id"]} if kind == "servers" else self.shown(kind, thing)
            return done or 201, self._wrapped(kind, shown)
        thing = self.need(kind, key)
        if method == "DELETE":
            self.delete(kind, thing)
            return 202 if service in ("block_storage", "dns") else 204, None
        self._change(kind, thing, fields)
        return 202 if service == "dns" else 200, self._wrapped(kind, self.shown(kind, thing))

    def _wrapped(self, kind, shown):
        return shown if kind in _UNWRAPPED else {kind[:-1]: shown}

    def _add(self, kind, **fields):
        key = str(uuid.UUID(int=self.random.getrandbits(128), version=4))
        owned = (
            {} if kind in ("servers", "volumes", "flavors", "images") else {"project_id": PROJECT}
        )
        thing = self.things[kind][key] = {"id": key, **owned, **fields}
        return thing

    def _soon(self, kind, thing, do):
        """A service's work takes a few seconds, and does not bring back what is deleted."""
        seconds = self.random.choice((0, 0, 0.5, 2))
        self.later(seconds, lambda: thing["id"] in self.things[kind] and do())

    def shown(self, kind, thing):
        shown = {key: value for key, value in thing.items() if key[0] != "_"}
        more = getattr(self, f"_more_of_{kind}", None)
        return shown | more(thing) if more else shown

    def delete(self, kind, thing):
        if SERVICE_OF[kind] == "load_balancer":
            return self._delete_part(kind, thing)
        getattr(self, f"_before_deleting_{kind}", lambda thing: None)(thing)
        if kind in ("servers", "volumes", "zones", "recordsets"):
            thing["_leaving"] = True
            return self._soon(kind, thing, lambda: self.remove(kind, thing))
        return self.remove(kind, thing)

    def remove(self, kind, thing):
        key = thing["id"]
        del self.things[kind][key]
        for part, field in _PARTS.get(kind, ()):
            for each in self.all(part, **{field: key}):
                self.remove(part, each)
        for floating in self.all("floatingips", port_id=key):
            floating |= {"port_id": None, "fixed_ip_address": None}
        for port in self.all("ports", device_id=key):
            port |= {"device_id": "", "device_owner": ""}
        for volume in self.all("volumes", _server=key):
            volume |= {"_server": None, "status": "available"}
            if volume.get("_goes_with_server"):
                self.remove("volumes", volume)

    def _change(self, kind, thing, fields):
        if SERVICE_OF[kind] == "load_balancer":
            self._lock(kind, thing, "PENDING_UPDATE")
        if SERVICE_OF[kind] == "dns":
            if thing["action"] == "DELETE":
                raise Refused(400, "bad_request", "")
            self._publish(kind, thing, "UPDATE")
        for group in fields.get("security_groups", ()):
            self.need("security_groups", group)
        if kind == "floatingips" and "port_id" in fields:
            fields |= self._pointed(fields["port_id"], thing)
        thing |= fields

    # Neutron

    def make_networks(self, asked):
        return self._add("networks", **_NEUTRON | {"status": "ACTIVE", **_UP} | asked)

    def _more_of_networks(self, network):
        return {"subnets": [each["id"] for each in self.all("subnets", network_id=network["id"])]}

    def _before_deleting_networks(self, network):
        if self.all("ports", network_id=network["id"]):
            raise Refused(409, "NetworkInUse", f"Ports are still in use on {network['id']}.")

    def make_subnets(self, asked):
        self.need("networks", asked["network_id"])
        if self.all("subnets", network_id=asked["network_id"], cidr=asked["cidr"]):
            raise Refused(400, "BadRequest", f"{asked['cidr']} overlaps with another subnet.")
        usual = {"dns_nameservers": [], "host_routes": [], "enable_dhcp": True, "ip_version": 4}
        return self._add("subnets", **_NEUTRON | usual | asked)

    def _before_deleting_subnets(self, subnet):
        if any(ip["subnet_id"] == subnet["id"] for p in self.all("ports") for ip in p["fixed_ips"]):
            raise Refused(409, "SubnetInUse", f"Ports have addresses on {subnet['id']}.")

    def make_ports(self, asked):
        self.need("networks", asked["network_id"])
        for group in asked.get("security_groups", ()):
            self.need("security_groups", group)
        wish, number = (asked.get("fixed_ips") or [{}])[0], next(self._serial)
        if "subnet_id" in wish:
            self.need("subnets", wish["subnet_id"])
        subnets = self.all("subnets", network_id=asked["network_id"])[:1]
        taken = {address_of(port) for port in self.all("ports", network_id=asked["network_id"])}
        if wish.get("ip_address", "") in taken:
            raise Refused(409, "IpAddressAlreadyAllocated", "IP address already allocated")
        addresses = [
            {"subnet_id": s["id"], "ip_address": wish.get("ip_address") or self._free(s, taken)}
            for s in subnets
        ]
        usual = {"status": "DOWN", "device_id": "", "device_owner": "", "security_groups": []}
        usual |= {"mac_address": f"fa:16:3e:00:{number // 256 % 256:02x}:{number % 256:02x}", **_UP}
        return self._add("ports", **_NEUTRON | usual | asked | {"fixed_ips": addresses})

    def _free(self, subnet, taken):
        """Addresses are not soon reused. Those below 20 are left for templates to ask for."""
        block = ipaddress.ip_network(subnet["cidr"])
        while (address := str(block[20 + next(self._serial) % 230])) in taken:
            pass
        return address

    def make_security_groups(self, asked):
        group = self._add("security_groups", **_NEUTRON | {"stateful": True} | asked)
        for version in ("IPv4", "IPv6"):
            rule = {"direction": "egress", "ethertype": version, "security_group_id": group["id"]}
            self.make_security_group_rules(rule)
        return group

    def _more_of_security_groups(self, group):
        rules = self.all("security_group_rules", security_group_id=group["id"])
        return {"security_group_rules": [dict(rule) for rule in rules]}

    def _before_deleting_security_groups(self, group):
        if any(group["id"] in port["security_groups"] for port in self.all("ports")):
            raise Refused(409, "SecurityGroupInUse", f"Security Group {group['id']} in use.")

    def _check_rule(self, asked):
        self.need("security_groups", asked["security_group_id"])
        if same := self.all("security_group_rules", **{key: asked.get(key) for key in _RULE}):
            said = f"Security group rule already exists. Rule id is {same[0]['id']}."
            raise Refused(409, "SecurityGroupRuleExists", said)

    def make_security_group_rules(self, asked):
        self._check_rule(asked)
        usual = dict.fromkeys(_RULE) | {"description": ""}
        return self._add("security_group_rules", **usual | asked)

    def make_floatingips(self, asked):
        (subnet,) = self.all("subnets", network_id=asked["floating_network_id"])
        taken = {each["floating_ip_address"] for each in self.all("floatingips")}
        made = {"floating_ip_address": self._free(subnet, taken), "status": "ACTIVE"}
        pointed = self._pointed(asked.get("port_id"), None)
        return self._add("floatingips", **{"description": "", "tags": []} | asked | made | pointed)

    def _pointed(self, port_id, floating):
        port = port_id and self.need("ports", port_id)
        if port and any(each is not floating for each in self.all("floatingips", port_id=port_id)):
            raise Refused(409, "FloatingIPPortAlreadyAssociated", "It already has a floating IP.")
        return {"port_id": port_id, "fixed_ip_address": port and address_of(port)}

    # Nova and Cinder

    def make_servers(self, asked):
        wanted = [] if asked["networks"] == "none" else [e["port"] for e in asked["networks"]]
        for key in wanted:
            if key not in self.things["ports"]:
                raise Refused(400, "", f"Port id {key} could not be found.")
            if self.things["ports"][key]["device_id"]:
                raise Refused(409, "", f"Port {key} is still in use.")
        server = self._add(
            "servers",
            name=asked["name"],
            description=asked.get("description"),
            status="BUILD",
            metadata=dict(asked.get("metadata", {})),
            tags=[],
            flavor={"original_name": "m1.tiny", "ram": 512, "vcpus": 1, "disk": 1},
            image={"id": asked["imageRef"]} if asked["imageRef"] else "",
            **{TASK: "spawning", "_user_data": asked.get("user_data")},
        )
        for key in wanted:
            self.things["ports"][key] |= {"device_id": server["id"], "device_owner": "compute:nova"}
        for disk in asked.get("block_device_mapping_v2", ()):
            if disk["destination_type"] == "volume":
                volume = self._add("volumes", **_VOLUME | {"size": disk["volume_size"]})
                goes = {"_goes_with_server": disk["delete_on_termination"]}
                volume |= {"status": "in-use", "_server": server["id"], **goes}
        self._work(server, "BUILD", "spawning", "ACTIVE")
        return server

    def _work(self, server, status, task, then):
        server |= {"status": status, TASK: task}

        def done():
            if server[TASK] == task:
                server.update({"status": "ERROR" if server.get("_dead") else then, TASK: None})

        self._soon("servers", server, done)

    def _more_of_servers(self, server):
        addresses = {}
        for port in self.all("ports", device_id=server["id"]):
            floating = self.all("floatingips", port_id=port["id"])
            found = [(address_of(port), "fixed")]
            found += [(each["floating_ip_address"], "floating") for each in floating]
            addresses[self.things["networks"][port["network_id"]]["name"]] = [
                {
                    "addr": addr,
                    "OS-EXT-IPS:type": sort,
                    "OS-EXT-IPS-MAC:mac_addr": port["mac_address"],
                }
                for addr, sort in found
            ]
        volumes = [{"id": each["id"]} for each in self.all("volumes", _server=server["id"])]
        return {"addresses": addresses, VOLUMES: volumes, "metadata": dict(server["metadata"])}

    def _before_deleting_servers(self, server):
        server[TASK] = "deleting"

    def _idle(self, server, doing, *statuses):
        if server[TASK]:
            raise Refused(409, "", f"Cannot '{doing}' while it is in task_state {server[TASK]}")
        if server["status"] not in statuses:
            raise Refused(409, "", f"Cannot '{doing}' while it is in vm_state {server['status']}")

    def post_action(self, server, **asked):
        ((verb, details),) = asked.items()
        if verb == "os-start":
            self._idle(server, "start", "SHUTOFF")
            self._work(server, "SHUTOFF", "powering-on", "ACTIVE")
        else:
            assert (verb, details) == ("reboot", {"type": "HARD"}), f"no model of {asked}"
            self._idle(server, "reboot", "ACTIVE", "SHUTOFF", "ERROR")
            self._work(server, "HARD_REBOOT", "rebooting_hard", "ACTIVE")
        return 202, None

    def post_metadata(self, thing, metadata):
        if TASK in thing:
            self._idle(thing, "update metadata", "ACTIVE", "SHUTOFF")
        thing["metadata"] = thing["metadata"] | metadata
        return 200, {"metadata": thing["metadata"]}

    def delete_metadata(self, thing, key):
        if key not in thing["metadata"]:
            raise Refused(404, "", "Metadata item was not found")
        thing["metadata"] = {k: v for k, v in thing["metadata"].items() if k != key}
        return 204, None

    def post_os_interface(self, server, interfaceAttachment):
        self._idle(server, "attach_interface", "ACTIVE", "SHUTOFF")
        port = self.need("ports", interfaceAttachment["port_id"])
        if port["device_id"]:
            raise Refused(409, "", f"Port {port['id']} is still in use.")
        port |= {"device_id": server["id"], "device_owner": "compute:nova"}
        return 200, {"interfaceAttachment": {"port_id": port["id"]}}

    def delete_os_interface(self, server, key):
        self._idle(server, "detach_interface", "ACTIVE", "SHUTOFF")
        if not self.all("ports", id=key, device_id=server["id"]):
            raise Refused(404, "", f"Port {key} is not attached")
        self.things["ports"][key] |= {"device_id": "", "device_owner": ""}
        return 202, None

    def post_os_volume_attachments(self, server, volumeAttachment):
        volume = self.need("volumes", volumeAttachment["volumeId"])
        self._idle(server, "attach_volume", "ACTIVE", "SHUTOFF")
        if volume["status"] != "available":
            raise Refused(400, "", f"Invalid volume: volume {volume['id']} is not available")
        volume |= {"_server": server["id"], "status": "attaching"}
        self._soon("volumes", volume, lambda: volume["_server"] and volume.update(status="in-use"))
        return 200, {"volumeAttachment": {"volumeId": volume["id"], "serverId": server["id"]}}

    def delete_os_volume_attachments(self, server, key):
        if not self.all("volumes", id=key, _server=server["id"]):
            raise Refused(404, "", f"Instance {server['id']} is not attached to volume {key}")
        self._idle(server, "detach_volume", "ACTIVE", "SHUTOFF")
        volume = self.things["volumes"][key]
        if volume["status"] != "in-use":
            raise Refused(400, "", f"Invalid volume: volume {key} is {volume['status']}")
        volume["status"] = "detaching"
        self._soon("volumes", volume, lambda: volume.update(_server=None, status="available"))
        return 202, None

    def make_volumes(self, asked):
        volume = self._add("volumes", **_VOLUME | asked)
        self._soon("volumes", volume, lambda: volume.update(status="available"))
        return volume

    def _more_of_volumes(self, volume):
        held = volume["status"] in ("in-use", "detaching")
        ends = {"server_id": volume["_server"], "volume_id": volume["id"]}
        return {"attachments": [{**ends, "attachment_id": volume["id"]}] * held}

    def _before_deleting_volumes(self, volume):
        if volume["status"] not in ("available", "error"):
            raise Refused(400, "", "Invalid volume: Volume status must be available or error")
        volume["status"] = "deleting"

    # Octavia

    def _lock(self, kind, thing, status, then=None):
        """A load balancer takes one change at a time."""
        balancer = self.things["loadbalancers"][thing["_balancer"]]
        self._unlocked(balancer["id"])
        balancer["provisioning_status"], thing["provisioning_status"] = "PENDING_UPDATE", status

        def done():
            balancer["provisioning_status"] = thing["provisioning_status"] = "ACTIVE"
            if then and thing["id"] in self.things[kind]:
                then()

        self._soon("loadbalancers", balancer, done)

    def _unlocked(self, key):
        if self.need("loadbalancers", key)["provisioning_status"] != "ACTIVE":
            raise Refused(409, "", f"Load Balancer {key} is immutable and cannot be updated.")

    def _add_part(self, kind, balancer, asked, **unique):
        self._unlocked(balancer)
        if self.all(kind, **unique):
            raise Refused(409, "", f"There is already such a {kind[:-1]}.")
        part = self._add(kind, **_OCTAVIA | asked, _balancer=balancer)
        self._lock(kind, part, "PENDING_CREATE")
        return part

    def make_loadbalancers(self, asked):
        subnet = self.need("subnets", asked["vip_subnet_id"])
        port = self.make_ports({"network_id": subnet["network_id"]})
        vip = {"vip_address": address_of(port), "vip_port_id": port["id"]}
        balancer = self._add("loadbalancers", **_OCTAVIA | asked | vip)
        port["_balancer"] = balancer["_balancer"] = balancer["id"]
        self._lock("loadbalancers", balancer, "PENDING_CREATE")
        return balancer

    def make_listeners(self, asked):
        balancer, port = asked.pop("loadbalancer_id"), asked["protocol_port"]
        return self._add_part("listeners", balancer, asked, _balancer=balancer, protocol_port=port)

    def make_pools(self, asked):
        listener = self.need("listeners", asked.pop("listener_id"))
        on = {"_listener": listener["id"]}
        return self._add_part("pools", listener["_balancer"], asked | on, **on)

    def make_healthmonitors(self, asked):
        pool = self.need("pools", asked.pop("pool_id"))
        on = {"_parent": pool["id"]}
        asked = {"max_retries_down": 3, **asked, **on}
        return self._add_part("healthmonitors", pool["_balancer"], asked, **on)

    def make_members(self, asked):
        place = {key: asked[key] for key in ("_parent", "address", "protocol_port")}
        balancer = self.things["pools"][asked["_parent"]]["_balancer"]
        return self._add_part("members", balancer, {"weight": 1} | asked, **place)

    def put_failover(self, balancer):
        raise Refused(403, "", "Policy does not allow this request to be performed.")

    def _delete_part(self, kind, thing):
        parts = (self.all(each, _balancer=thing["id"]) for each in ("listeners", "pools"))
        if any(parts):
            raise Refused(400, "", f"Cannot delete Load Balancer {thing['id']} with children")
        self._lock(kind, thing, "PENDING_DELETE", lambda: self.remove(kind, thing))

    def _ids(self, kind, **equal):
        return [{"id": each["id"]} for each in self.all(kind, **equal)]

    def _more_of_loadbalancers(self, balancer):
        return {kind: self._ids(kind, _balancer=balancer["id"]) for kind in ("listeners", "pools")}

    def _more_of_listeners(self, listener):
        pool = next((each["id"] for each in self.all("pools", _listener=listener["id"])), None)
        return {"loadbalancers": [{"id": listener["_balancer"]}], "default_pool_id": pool}

    def _more_of_pools(self, pool):
        monitors = self.all("healthmonitors", _parent=pool["id"])
        return {
            "loadbalancers": [{"id": pool["_balancer"]}],
            "listeners": self._ids("listeners", id=pool["_listener"]),
            "members": self._ids("members", _parent=pool["id"]),
            **({"healthmonitor_id": monitors[0]["id"]} if monitors else {}),
        }

    def _more_of_healthmonitors(self, monitor):
        return {"pools": [{"id": monitor["_parent"]}]}

    def _more_of_members(self, member):
        if not self.all("healthmonitors", _parent=member["_parent"]):
            return {"operating_status": "NO_MONITOR"}
        server = self.server_at(member["address"])
        serves = server and server["status"] == "ACTIVE" and not server.get("_failing")
        return {"operating_status": "ONLINE" if serves else "ERROR"}

    def server_at(self, address):
        ports = (port for port in self.things["ports"].values() if address_of(port) == address)
        return self.things["servers"].get(next((port["device_id"] for port in ports), None))

    # Designate

    def _publish(self, kind, thing, action):
        thing |= {"status": "PENDING", "action": action}

        def done():
            if thing["action"] != "DELETE":
                thing.update(status="ACTIVE", action="NONE")

        self._soon(kind, thing, done)
        return thing

    def make_zones(self, asked):
        if self.all("zones", name=asked["name"]):
            raise Refused(409, "duplicate_zone", "")
        zone = self._add("zones", **{"description": None, "type": "PRIMARY", "ttl": 3600} | asked)
        return self._publish("zones", zone, "CREATE")

    def make_recordsets(self, asked):
        if self.all("recordsets", **{key: asked[key] for key in ("_parent", "name", "type")}):
            raise Refused(409, "duplicate_recordset", "")
        records = self._add("recordsets", **{"description": None, "ttl": None} | asked)
        return self._publish("recordsets", records, "CREATE")

    def _before_deleting_zones(self, thing):
        thing |= {"status": "PENDING", "action": "DELETE"}

    _before_deleting_recordsets = _before_deleting_zones


def address_of(port):
    return port["fixed_ips"][0]["ip_address"] if port["fixed_ips"] else None


_UP = {"admin_state_up": True}
_NEUTRON = {"name": "", "description": "", "tags": []}
_OCTAVIA = {"name": "", "provisioning_status": "ACTIVE", "operating_status": "ONLINE", **_UP}
_VOLUME = {
    "name": "",
    "description": None,
    "status": "creating",
    "metadata": {},
    "_server": None,
    "multiattach": False,
    "volume_type": "plain",
    "bootable": "false",
    "encrypted": False,
}
_PARTS = {
    "networks": [("subnets", "network_id")],
    "security_groups": [("security_group_rules", "security_group_id")],
    "loadbalancers": [("ports", "_balancer")],
    "pools": [("members", "_parent"), ("healthmonitors", "_parent")],
    "zones": [("recordsets", "_parent")],
}
"""What goes with a thing when it is deleted."""

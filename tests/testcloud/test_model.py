"""The OpenStack in memory, on which the lying cloud is built, answers as the real services do."""

import json
import random

from stoker.providers.openstack.refusals import classify
from tests.lying.openstack import SERVICE_OF, TASK, OpenStack, parsed
from tests.support.server import eventually

NAMES = {"network": "Neutron", "compute": "Nova", "block_storage": "Cinder", "image": "Glance"}
NAMES |= {"load_balancer": "Octavia", "dns": "Designate"}
NOBODY = "00000000-0000-4000-8000-000000000000"
BUSY = ("BUILD", "HARD_REBOOT", "creating", "reserved", "attaching", "detaching", "deleting")
SHARED_VALUES = ("status", "provisioning_status", "action", TASK)


def script(ask, zone_name):
    """Every request that the model knows, with the refusals that Stoker acts on."""

    def make(path, twice=False, **fields):
        kind = parsed(path)[0]
        body = fields if SERVICE_OF[kind] == "dns" else {kind[:-1]: fields}
        answer = ask("POST", path, body)
        key = answer.get(kind[:-1], answer)["id"]
        ask("GET", f"{path}/{key}")
        if twice:
            ask("POST", path, body)
        ask("GET", f"{path}/{NOBODY}")
        ask("GET", path + "/detail" * (kind in ("servers", "volumes")))
        made.append(f"{path}/{key}")
        return key

    def named(path, name):
        found = ask("GET", path, query={"name": name} if "flavors" not in path else {})
        return next(each["id"] for each in found[parsed(path)[0]] if each["name"] == name)

    made = []
    network = make("networks", name="n")
    subnet = make("subnets", True, network_id=network, cidr="10.1.0.0/24", ip_version=4)
    group = make("security-groups", name="g")
    rule = {"direction": "ingress", "ethertype": "IPv4", "protocol": "tcp"}
    for _ in range(2):
        rules = [{**rule, "security_group_id": group}]
        ask("POST", "security-group-rules", {"security_group_rules": rules})
    address = [{"subnet_id": subnet, "ip_address": "10.1.0.9"}]
    port = make("ports", True, network_id=network, fixed_ips=address, security_groups=[group])
    make("floatingips", floating_network_id=named("networks", "public"))
    volume = make("volumes", size=1)
    boot = {"imageRef": named("images", "tiny"), "flavorRef": named("flavors/detail", "m1.tiny")}
    server = make("servers", True, name="s", networks=[{"port": port}], **boot)
    at = f"servers/{server}"
    for _ in range(2):
        ask("POST", f"{at}/os-volume_attachments", {"volumeAttachment": {"volumeId": volume}})
    for path in (at, f"volumes/{volume}", f"ports/{port}"):
        ask("GET", path)
    for path in (f"volumes/{volume}", f"networks/{network}", f"security-groups/{group}"):
        ask("DELETE", path)
    ask("POST", f"{at}/action", {"os-start": None})
    ask("POST", f"{at}/action", {"reboot": {"type": "HARD"}})
    ask("POST", f"{at}/metadata", {"metadata": {"a": "b"}})
    for path in (*[f"os-volume_attachments/{volume}"] * 2, f"os-interface/{port}"):
        ask("DELETE", f"{at}/{path}")
    ask("POST", f"{at}/os-interface", {"interfaceAttachment": {"port_id": port}})
    balancer, http = make("lbaas/loadbalancers", vip_subnet_id=subnet), {"protocol": "HTTP"}
    listener = make("lbaas/listeners", True, loadbalancer_id=balancer, protocol_port=80, **http)
    pool = make("lbaas/pools", True, listener_id=listener, lb_algorithm="ROUND_ROBIN", **http)
    check = {"type": "TCP", "delay": 5, "timeout": 5, "max_retries": 3}
    make("lbaas/healthmonitors", True, pool_id=pool, **check)
    make(f"lbaas/pools/{pool}/members", True, address="10.1.0.9", protocol_port=80)
    ask("PUT", made[-1], {"member": {"weight": 0}})
    ask("GET", f"lbaas/listeners/{listener}/stats")
    ask("PUT", f"lbaas/loadbalancers/{balancer}/failover")
    ask("DELETE", f"lbaas/loadbalancers/{balancer}")
    zone = make("zones", True, name=zone_name, email="a@example.test")
    make(f"zones/{zone}/recordsets", True, name=f"w.{zone_name}", type="A", records=["10.1.0.9"])
    ask("PUT", made[-1], {"records": ["10.1.0.8"]})
    for path in reversed(made):
        ask("DELETE", path)
        ask("GET", path)


def differences(model, real, at):
    """The model may show less than the service, but nothing that has another name or type."""
    if type(model) is dict and type(real) is dict:
        for key, value in model.items():
            if key not in real:
                yield f"{at}.{key} is not the service's"
            else:
                yield from differences(value, real[key], f"{at}.{key}")
    elif type(model) is list and type(real) is list:
        for one, other in zip(model[-1:], real[-1:], strict=False):
            yield from differences(one, other, f"{at}[]")
    elif type(model) is not type(real) and None not in (model, real):
        yield f"{at} is {model!r}, and the service's {real!r}"


def meaning(service, body, status):
    """What the provider makes of a refusal."""
    error = classify(NAMES[service], status, json.dumps(body), "")
    return type(error).__name__, "already exists" in str(error) and service == "network"


def test_the_model_answers_as_the_services_do(project):
    clock, of_model, of_cloud, touched = [0.0], [], [], set()
    model = OpenStack(random.Random(0), lambda: clock[0])

    def ask_model(method, path, body=None, query=None):
        status, answer = model.answer(method, path, query, json.loads(json.dumps(body)))
        of_model.append((f"{method} {path}", status, json.loads(json.dumps(answer))))
        clock[0] += 10
        model.tick()
        return answer

    def is_idle(where):
        thing = project.get(where) or {}
        status = thing.get("provisioning_status") or thing.get("status") or ""
        return not (thing.get(TASK) or status in BUSY or status.startswith("PENDING"))

    def ask_cloud(method, path, body=None, query=None):
        kind = parsed(path)[0]
        proxy = getattr(project.connection, service := SERVICE_OF[kind])
        version = {"compute": "2.79", "block_storage": "3.59"}.get(service)
        response = proxy.request(f"/{path}", method, json=body, params=query, microversion=version)
        answer = response.json() if response.content.startswith(b"{") else None
        of_cloud.append((response.status_code, answer))
        if method == "POST" and response.ok and parsed(path)[2] is None and kind not in answer:
            touched.add(f"{service} {path}/{answer.get(kind[:-1], answer)['id']}")
        for where in touched if method != "GET" else ():
            if not where.startswith("network"):
                eventually(lambda where=where: is_idle(where), pause=0.2)
        if method == "DELETE" and "os-interface" in path:  # Nova has no task for this
            eventually(lambda: not project.get(f"network ports/{path[-36:]}")["device_id"])
        return answer

    before = project.census()
    script(ask_model, "example.test.")
    script(ask_cloud, f"{project.name}.test.")
    wrong = []
    for (line, status, body), (real_status, real) in zip(of_model, of_cloud, strict=True):
        method, path = line.split()
        service = SERVICE_OF[kind := parsed(path)[0]]
        if status != real_status:
            wrong.append(f"{line}: {status} {body}, and the service's {real_status} {real}")
        elif body:
            wrong += differences(body, real, line)
        if status == real_status >= 400:
            meanings = meaning(service, body, status), meaning(service, real, status)
            wrong += [f"{line}: {meanings}: {real}"] * (meanings[0] != meanings[1])
        elif (method, status, real_status) == ("GET", 200, 200) and parsed(path)[2]:
            one, other = body.get(kind[:-1], body), real.get(kind[:-1], real)
            keys = [k for k in SHARED_VALUES if one.get(k) != other.get(k) and service != "network"]
            wrong += [f"{line}: {key} is {one.get(key)}, not {other.get(key)}" for key in keys]
    assert not wrong, "\n".join(wrong)
    assert project.census() == before

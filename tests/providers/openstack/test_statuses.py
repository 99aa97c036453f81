"""What each service's statuses and 404s are taken to mean."""

import json
from types import SimpleNamespace

import pytest

from stoker.plugin.catalog import Catalog
from stoker.plugin.schema import build
from stoker.providers.openstack.refusals import Busy, Missing, classify
from stoker.providers.openstack.rest import Rest
from stoker.providers.openstack.session import unless_missing
from stoker.providers.openstack.statuses import State

CATALOG = Catalog.installed("any other")
WITH_STATUS = {
    name: kind
    for name in CATALOG.names()
    if isinstance(kind := CATALOG.get(name), Rest) and kind.statuses
}
ID = "5c1e7a52-0d6e-4f0b-9a51-3b1f6f1d2c44"
TASK, POWER = "OS-EXT-STS:task_state", "OS-EXT-STS:power_state"


def diagnose(name, real, balancer="ACTIVE", pool="ONLINE", **props):
    around = {
        "load balancer": {"provisioning_status": balancer},
        "pool": {"loadbalancers": [{"id": "b"}], "operating_status": pool},
    }
    site = SimpleNamespace(
        get=lambda kind, _: around[kind.noun], ctx=SimpleNamespace(data={"parent": "p"})
    )
    return CATALOG.get(name).diagnose(site, SimpleNamespace(**props), real)


def octavia(provisioning, operating, **more):
    usual = {"admin_state_up": True, "address": "10.0.0.5", "protocol_port": 80}
    return {**usual, "provisioning_status": provisioning, "operating_status": operating, **more}


@pytest.mark.parametrize("name", WITH_STATUS)
def test_a_status_has_one_meaning_and_an_unheard_of_one_has_none(name):
    kind = WITH_STATUS[name]
    listed = [status for state in State for status in getattr(kind.statuses, state)]
    assert len(listed) == len(set(listed))
    for status in ("NOVEL", "", 7, ["ACTIVE"]):
        state, reason = diagnose(name, {kind.statuses.key: status})
        assert state is State.UNKNOWN and "Stoker does not know" in reason


@pytest.mark.parametrize("name", WITH_STATUS)
def test_what_can_be_broken_is_not_replaced_lightly(name):
    kind = WITH_STATUS[name]
    guarded = kind.has_disk or kind.holds_data or kind.carries_traffic
    mendable = kind.kind.service == "load_balancer" and kind.expendable
    assert guarded or mendable or not kind.statuses.broken


@pytest.mark.parametrize(
    ("name", "meanings"),
    {
        "OS::Nova::Server": {
            "serving": "ACTIVE",
            "pending": "BUILD REBUILD REBOOT HARD_REBOOT PASSWORD MIGRATING RESIZE VERIFY_RESIZE "
            "REVERT_RESIZE",
            "degraded": "RESCUE",
            "stopped": "SHUTOFF PAUSED SUSPENDED SHELVED SHELVED_OFFLOADED SOFT_DELETED",
            "broken": "ERROR",
            "gone": "DELETED",
            "unknown": "UNKNOWN",
        },
        "OS::Cinder::Volume": {
            "serving": "available in-use reserved",
            "pending": "creating attaching detaching maintenance backing-up uploading retyping",
            "degraded": "awaiting-transfer error_backing-up",
            "failed": "error_extending",
            "broken": "error error_deleting error_restoring",
        },
        "OS::Designate::RecordSet": {"pending": "PENDING", "retried": "ERROR", "gone": "DELETED"},
        "OS::Glance::WebImage": {
            "serving": "active deactivated",
            "pending": "saving uploading importing",
            "broken": "queued killed",
            "gone": "deleted pending_delete",
        },
        "OS::Barbican::Secret": {"serving": "ACTIVE", "pending": "PENDING", "broken": "ERROR"},
        "OS::Designate::Zone": {"serving": "ACTIVE", "retried": "ERROR"},
        "OS::Neutron::Port": {"serving": "ACTIVE DOWN N/A", "pending": "BUILD", "broken": "ERROR"},
        "OS::Neutron::Router": {"pending": "ALLOCATING", "broken": "ERROR"},
        "OS::Neutron::Trunk": {"serving": "DOWN", "degraded": "DEGRADED"},
        "OS::Nova::FloatingIP": {"serving": "ACTIVE DOWN", "broken": "ERROR"},
    }.items(),
)
def test_each_status_means_what_its_service_means_by_it(name, meanings):
    for state, statuses in meanings.items():
        for status in statuses.split():
            assert (status, diagnose(name, {"status": status}).state) == (status, state)


@pytest.mark.parametrize(("action", "state"), [("UPDATE", "serving"), ("CREATE", "pending")])
def test_a_zone_serves_while_it_publishes_a_change(action, state):
    assert diagnose("OS::Designate::Zone", {"status": "PENDING", "action": action}).state == state


@pytest.mark.parametrize(
    ("real", "state", "says"),
    [
        ({"status": "ERROR", "fault": {"message": "No valid host"}}, "broken", "No valid host"),
        ({"status": "ERROR", TASK: "rebooting_hard"}, "pending", "rebooting_hard"),
        ({"status": "SHUTOFF", TASK: "powering-on"}, "pending", "powering-on"),
        ({"status": "ACTIVE", "host_status": "DOWN"}, "degraded", "host is down"),
        ({"status": "ACTIVE", "host_status": "UNKNOWN"}, "degraded", "stopped reporting"),
        ({"status": "ERROR", "host_status": "DOWN"}, "degraded", "was last ERROR"),
        ({"status": "ACTIVE", "host_status": "MAINTENANCE", POWER: 1}, "serving", ""),
        ({"status": "ACTIVE", POWER: 6}, "degraded", "crashed"),
        ({"status": "UNKNOWN", POWER: 0}, "unknown", "cell"),
        ({}, "unknown", "no status"),
    ],
)
def test_a_servers_task_host_and_power_count_too(real, state, says):
    reading = diagnose("OS::Nova::Server", real)
    assert reading.state == state and says in reading.reason


@pytest.mark.parametrize(
    ("name", "real", "around", "state"),
    [
        ("LoadBalancer", octavia("ERROR", "ONLINE"), {}, "failed"),
        ("LoadBalancer", octavia("ERROR", "DEGRADED"), {}, "failed"),
        ("LoadBalancer", octavia("ERROR", "OFFLINE"), {}, "broken"),
        ("LoadBalancer", octavia("ERROR", "NOVEL"), {}, "unknown"),
        ("LoadBalancer", octavia("ACTIVE", "ERROR"), {}, "degraded"),
        ("LoadBalancer", octavia("ACTIVE", "OFFLINE"), {}, "degraded"),
        ("LoadBalancer", octavia("PENDING_UPDATE", "ERROR"), {}, "pending"),
        ("Pool", octavia("ACTIVE", "OFFLINE"), {}, "serving"),
        ("Listener", octavia("ACTIVE", "OFFLINE", admin_state_up=False), {}, "degraded"),
        ("HealthMonitor", octavia("ERROR", "OFFLINE", pools=[{"id": "p"}]), {}, "broken"),
        ("PoolMember", octavia("ERROR", "ERROR"), {}, "broken"),
        ("PoolMember", octavia("ERROR", "ERROR"), {"balancer": "ERROR"}, "degraded"),
        ("PoolMember", octavia("ACTIVE", "ERROR"), {}, "degraded"),
        ("PoolMember", octavia("ACTIVE", "NO_MONITOR"), {}, "serving"),
        ("PoolMember", octavia("ACTIVE", "OFFLINE"), {}, "degraded"),
        ("PoolMember", octavia("ACTIVE", "OFFLINE"), {"pool": "OFFLINE"}, "serving"),
        (
            "PoolMember",
            octavia("ACTIVE", "OFFLINE", admin_state_up=False),
            {"admin_state_up": False},
            "serving",
        ),
    ],
)
def test_octavias_two_statuses_are_read_together(name, real, around, state):
    assert diagnose(f"OS::Octavia::{name}", real, **around).state == state


@pytest.mark.parametrize(
    ("disks", "deletes"),
    [
        ({}, False),
        ({"_v2": [{"volume_id": "v"}]}, False),
        ({"_v2": [{"swap_size": 1, "delete_on_termination": True}]}, False),
        ({"_v2": [{"volume_id": "v", "delete_on_termination": True}]}, True),
        ({"_v2": [{"image": "i", "volume_size": 1, "delete_on_termination": True}]}, True),
        ({"": [{"device_name": "vda", "snapshot_id": "s", "delete_on_termination": True}]}, True),
    ],
)
def test_a_server_says_whether_it_takes_a_volume_with_it(disks, deletes):
    server = CATALOG.get("OS::Nova::Server")
    given = {f"block_device_mapping{suffix}": each for suffix, each in disks.items()}
    assert server.deletes_data(build(server.Properties, given)) is deletes


def is_gone(service, body):
    try:
        with unless_missing(ID):
            raise classify(service, 404, body if type(body) is str else json.dumps(body), "")
    except Busy:
        return False
    return True


OWN = {
    "Aodh": {"error_message": {"faultcode": "Client", "faultstring": f"Alarm {ID} not found"}},
    "Barbican": {"code": 404, "title": "Not Found", "description": "Secret not found."},
    "Designate": {"code": 404, "type": "recordset_not_found", "message": "Could not find it"},
    "Keystone": {"error": {"code": 404, "message": f"Could not find user: {ID}."}},
    "Neutron": {"NeutronError": {"type": "PortNotFound", "message": f"Port {ID} is not there"}},
    "Nova": {"itemNotFound": {"code": 404, "message": f"Instance {ID} could not be found."}},
    "Octavia": {"faultcode": "Client", "faultstring": f"Pool {ID} not found."},
}
NOBODYS = [
    "",
    "404 page not found",
    f"<html><h1>Not Found</h1>{ID}</html>",
    None,
    [ID],
    {"type": "about:blank", "title": "Not Found"},
    {"message": f"Cannot GET /v2/images/{ID}", "description": f"no route for /pools/{ID}"},
    {"error": {"code": 404, "message": "Could not find trust: 7."}},
    {"error_message": {"code": 404, "title": "Not Found", "description": None}},
    {"code": 404, "type": "not_found", "message": "resource not found"},
    {"NeutronError": {"type": "HTTPNotFound", "message": "The resource could not be found."}},
    {"itemNotFound": {"code": 404, "message": "The resource could not be found."}},
    {"itemNotFound": {"code": 404, "message": "Flavor 1 could not be found."}},
    {"code": 404, "title": "Not Found", "description": ""},
]


@pytest.mark.parametrize("service", OWN)
def test_only_a_services_own_404_about_this_very_thing_means_gone(service):
    assert [name for name, body in OWN.items() if is_gone(service, body)] == [service]
    assert [body for body in NOBODYS if is_gone(service, body)] == []


def test_a_services_own_404_about_something_else_is_a_refusal_with_its_words():
    error = classify("Nova", 404, json.dumps(OWN["Nova"]), "")
    assert isinstance(error, Missing) and str(error) == f"Nova: Instance {ID} could not be found."

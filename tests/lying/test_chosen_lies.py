"""Particular histories on the lying cloud."""

import copy
import dataclasses

import pytest

from stoker.engine.service.requests import Options
from stoker.engine.state.health import findings
from stoker.graph.model.blueprint import Bundle

EVERYTHING = dict.fromkeys(("network", "lone", "volume", "floating", "dns", "balancer"), True)
CREATES = (
    *("networks", "subnets", "ports", "security-groups", "security-group-rules", "floatingips"),
    *("servers", "volumes", "os-volume_attachments", "zones", "recordsets"),
    *("loadbalancers", "listeners", "pools", "healthmonitors", "members"),
)


def ends_well(history):
    history.recover()
    history.delete(calmly=True)
    assert not history.judge.broken_rules, history.story()


@pytest.mark.parametrize("seconds", [5, 60], ids=["while it looks", "after the second"])
def test_every_create_may_be_finished_late(history, seconds):
    for collection in CREATES:
        history.hold_first(f"POST .*/{collection}$", seconds)
    history.begin(monitor=True, **EVERYTHING)
    assert not history.liar.holds
    history.wait(seconds)
    history.engine.restart()
    ends_well(history)


def test_a_port_that_an_update_adds_to_a_server_may_be_finished_late(history):
    history.begin()
    history.hold_first("POST /ports", 30)
    history.judge.released |= set(history.servers())  # it is moved to another network
    history.up(dataclasses.replace(history.stack, network=True))
    ends_well(history)


def test_a_member_joins_a_pool_that_has_no_monitor(history):
    history.begin(balancer=True, monitor=False)
    assert len(history.cloud.all("members")) == 1


def test_a_failed_start_is_forgotten_once_the_server_is_mended(history):
    history.begin()
    history.cloud.all("servers")[0]["status"] = "ERROR"
    history.tell(
        "wrong statuses", "compute", 40, status={"status": "SHUTOFF"}, about=history.servers()
    )
    history.wait(40)
    assert history.engine.root.health == "failing"
    ends_well(history)


def test_a_server_that_is_deleted_to_free_its_port_is_then_made_again(history):
    history.begin(lone=True, replace=True)
    (server,) = history.cloud.all("servers", name="lone")
    server |= {"status": "ERROR", "_dead": True}
    ends_well(history)


def test_a_repair_that_fails_is_not_contested_and_does_not_hide_a_later_hold(history):
    history.begin(size=2)
    for server in history.cloud.all("servers"):
        server["status"] = "ERROR"
    history.tell(
        "wrong statuses", "compute", 80, status={"status": "SHUTOFF"}, about=history.servers()
    )
    history.wait(300)
    assert history.engine.root.health == "held", history.story()
    assert not any(each.observed.contested for each in history.state().instances.values())


def test_a_users_copy_of_a_volume_is_no_twin(history):
    history.hold_first("POST /volumes", 60)
    history.begin(volume=True)
    history.wait(60, lambda: len(history.cloud.all("volumes")) == 2)
    ours, twin = history.cloud.all("volumes")
    alike = {key: twin[key] for key in ("name", "description", "size")}
    copy = history.cloud.make_volumes({**alike, "source_volid": ours["id"]})
    history.wait(120)
    assert history.cloud.all("volumes") == [ours, copy]


def test_what_breaks_during_a_long_update_is_seen_as_soon_as_that_ends(history):
    history.begin()
    history.tell("away", "block_storage", 100)
    history.up(dataclasses.replace(history.stack, volume=True))
    (server,) = history.cloud.all("servers")
    server["status"] = "SHUTOFF"
    history.wait(300, lambda: history.engine.stack.status == "COMPLETE")
    history.wait(5)
    assert server["status"] == "ACTIVE", history.story()


def test_a_broken_floating_ip_leaves_its_port_to_its_replacement(history):
    history.begin(lone=True, floating=True, replace=True)
    history.cloud.all("floatingips")[0]["status"] = "ERROR"
    history.wait(100)
    (floating,) = history.cloud.all("floatingips")
    assert (floating["status"], history.engine.root.health) == ("ACTIVE", "converged")


@pytest.mark.parametrize("too_late", [False, True])
def test_a_member_that_is_added_again_while_it_leaves_stays(history, monkeypatch, too_late):
    history.begin(balancer=True, monitor=True)
    (member,), joined = history.cloud.all("members"), history.stack.template
    left = copy.deepcopy(joined)
    del left["resources"]["web"]["relationships"]
    monkeypatch.setattr(history, "_check", history.cloud.tick)  # it knows only its own templates
    monkeypatch.setattr(history.judge, "object_to", lambda *rule: None)
    history.cloud.connections = 0 if too_late else 1
    leaving = {"weight": 0, "provisioning_status": "PENDING_DELETE" if too_late else "ACTIVE"}

    engine = history.engine
    engine.requests.update(engine.stack, Bundle(left, "main.yaml"), Options())
    history.wait(25, lambda: leaving.items() <= member.items())
    assert leaving.items() <= member.items()
    engine.requests.update(engine.stack, Bundle(joined, "main.yaml"), Options())
    engine.restart()
    history.wait(120)
    (now,) = history.cloud.all("members")
    assert (now["weight"], now["id"] == member["id"]) == (1, not too_late)
    assert (engine.stack.status, engine.root.health) == ("COMPLETE", "converged")


def test_consoles_are_asked_for_once_when_an_update_begins_to_read_them(history, monkeypatch):
    asked = []

    def console(server, remote_console):
        asked.append(remote_console["type"])
        return 200, {"remote_console": {"url": f"https://{remote_console['type']}"}}

    history.cloud.post_remote_consoles = console
    history.begin(lone=True)
    assert not asked
    name = {"list_join": ["_", ["console", "urls"]]}
    outputs = {"outputs": {"it": {"value": {"get_attr": ["lone", name, "novnc"]}}}}
    monkeypatch.setattr(type(history.stack), "template", history.stack.template | outputs)
    history.up()
    history.wait(120)
    assert history.engine.stack.outputs["it"]["value"].value == "https://novnc"
    assert asked.count("novnc") == len(history.servers())


def test_a_server_that_dies_before_it_is_back_in_its_pool_is_held_and_its_link_fails(history):
    history.begin(balancer=True, monitor=True, member_volumes=True)
    cloud, servers = history.cloud, history.servers()
    cloud.remove("members", cloud.all("members")[0])
    cloud.all("servers")[0].update(status="ERROR", _dead=True)
    history.judge.calm = False
    history.wait(900)
    said = {each["resource"]: each["health"] for each in findings(history.state())}
    assert said == {"web.m1": "held", "web-member_of-pool.m1": "failing"}, history.story()
    assert history.servers() == servers
    ends_well(history)

"""The switch of docs/leaving-heat.md, and the way back, with real guests that Heat has made."""

from urllib.parse import urlsplit

import httpx
import pytest

from tests.support.server import eventually
from tests.support.stack import template
from tests.testcloud.guests import BOOT_SECONDS, Guest, add_image
from tests.testcloud.heat import InHeat
from tests.testcloud.operator import InHeatsPlace, control_cloud, heats_endpoints, move_to, point
from tests.testcloud.project import Client, Project

RESOURCES = """
server:
  type: OS::Nova::Server
  properties:
    image: debian
    flavor: m1.tiny
    networks: [{network: private}]
    user_data_format: SOFTWARE_CONFIG
    software_config_transport: {get_param: poll}
config:
  type: OS::Heat::SoftwareConfig
  properties: {group: script, inputs: [name: word], config: "#!/bin/sh\\necho $word >>/srv/runs"}
deploy:
  type: OS::Heat::SoftwareDeployment
  properties:
    server: {get_resource: server}
    config: {get_resource: config}
    input_values: {word: {get_param: word}}
    signal_transport: {get_param: signal}
group:
  type: OS::Heat::AutoScalingGroup
  properties: {min_size: 1, max_size: 9, resource: {type: OS::Neutron::Port, properties: {network: private}}}
policy:
  type: OS::Heat::ScalingPolicy
  properties: {auto_scaling_group_id: {get_resource: group}, adjustment_type: change_in_capacity, scaling_adjustment: 1}
alarm:
  type: OS::Aodh::EventAlarm
  properties: {event_type: busy, alarm_actions: [{get_attr: [policy, alarm_url]}]}
"""
SOURCE = template(
    RESOURCES,
    parameters={
        name: {"type": "string", "hidden": name == "word"} for name in ("poll", "signal", "word")
    },
    outputs={"size": {"value": {"get_attr": ["group", "current_size"]}}},
)
TRANSPORTS = {"POLL_SERVER_HEAT": "HEAT_SIGNAL", "POLL_SERVER_CFN": "CFN_SIGNAL"}


@pytest.fixture
def stoker(tmp_path):
    served, endpoints = InHeatsPlace(tmp_path).serve(), heats_endpoints()
    served.endpoints = endpoints
    yield served
    served.close()
    for each in endpoints:
        point(each, each["url"])
    control_cloud("up")
    assert "Traceback" not in served.log()


def follow_the_catalog(heat):
    """A tenant's next login."""
    heat.project = Client(heat.project.entry)


def release(heat, word):
    heat.project.do("PATCH", heat.at, {"parameters": {"word": word}})
    eventually(lambda: heat.guest.read("/srv/runs").endswith(f"{word}\n"), BOOT_SECONDS, pause=1)
    heat.wait("UPDATE_COMPLETE")


def fire(heat):
    """As Aodh does."""
    size = heat.outputs()["size"]
    (url,) = heat.project.get(f"alarm alarms/{heat.ids['alarm']}")["alarm_actions"]
    assert "AWSAccessKeyId" in url
    assert httpx.post(url, json={"current": "alarm"}, trust_env=False, timeout=60).is_success
    eventually(lambda: heat.outputs()["size"] == size + 1, pause=1)


@pytest.mark.timeout(1800)
def test_heat_is_turned_off_and_on_again_and_no_tenant_does_anything(stoker):
    stacks = []
    for poll, signal in TRANSPORTS.items():
        add_image(project := Project(furnished=True), stoker)
        parameters = {"poll": poll, "signal": signal, "word": "first"}
        stacks.append(InHeat(project, poll.lower(), template=SOURCE, parameters=parameters))
    for heat in stacks:
        heat.wait("CREATE_COMPLETE")
        heat.ids = dict(heat.resources())
        heat.guest = Guest(heat.project, heat.ids["server"])
        heat.settings = heat.guest.read("/etc/os-collect-config.conf")
    owners = [heat.project.id for heat in stacks]

    stoker.imports(*owners)
    control_cloud("stop-heat")
    reports = stoker.imports(*owners)
    assert {each["result"] for each in reports.values()} == {"already imported"}
    move_to(stoker, stoker.endpoints)
    stoker.run("stop")
    stoker.process.wait(60)
    old = {urlsplit(each["url"]).netloc for each in stoker.endpoints}
    stoker.serve(*(f"--extra-bind={address}" for address in old))

    for heat in stacks:
        follow_the_catalog(heat)
        assert heat.show()["health"] == "converged"  # which Heat would not say
        release(heat, "second")
        assert heat.guest.read("/srv/runs") == "first\nsecond\n"
        assert heat.guest.read("/etc/os-collect-config.conf") == heat.settings
        fire(heat)
        assert dict(heat.resources())["server"] == heat.ids["server"]

    for heat, owner in zip(stacks, owners, strict=True):
        stoker.as_admin("down", heat.name, "--abandon", "--project", owner)
    stoker.run("stop")
    stoker.process.wait(60)
    for each in stoker.endpoints:
        point(each, each["url"])
    control_cloud("up")
    for heat in stacks:
        follow_the_catalog(heat)
        assert "health" not in heat.show()
        release(heat, "third")
        assert heat.guest.read("/srv/runs") == "first\nsecond\nthird\n"
        fire(heat)
        heat.project.do("DELETE", heat.at)
        heat.wait("DELETE_COMPLETE")

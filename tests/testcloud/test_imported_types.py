"""What the real Heat has made of each type is taken over as it is."""

import pytest
import yaml

from tests.providers.core import test_instance_groups as mapped
from tests.support.stack import Stack, template
from tests.testcloud.heat import InHeat
from tests.testcloud.project import Project
from tests.testcloud.service_cases import CASES
from tests.testcloud.test_leaving_heat import imports

GROUPS = """
guard: {type: AWS::EC2::SecurityGroup, properties: {GroupDescription: web}}
launch:
  type: AWS::AutoScaling::LaunchConfiguration
  properties: {ImageId: tiny, InstanceType: %s, SecurityGroups: [{get_resource: guard}]}
scaled:
  type: AWS::AutoScaling::AutoScalingGroup
  properties:
    {AvailabilityZones: [nova], LaunchConfigurationName: {get_resource: launch}, MinSize: 1, MaxSize: 2,
     VPCZoneIdentifier: [%s], Tags: [{Key: tier, Value: web}]}
up:
  type: AWS::AutoScaling::ScalingPolicy
  properties: {AutoScalingGroupName: {get_resource: scaled}, AdjustmentType: ChangeInCapacity, ScalingAdjustment: 1}
"""


@pytest.mark.parametrize("case", CASES, ids=str)
def test_it_is_imported_with_an_empty_plan_and_then_changed_and_deleted(server, case):
    cloud = Project("admin" if case.admin else "member", furnished=not case.admin)
    if "FloatingIP" in case.type:
        cloud.route()
    before = cloud.add_to(server.folder / "clouds.yaml").census()
    stack = Stack(server.native(), cloud.name, cloud.name)
    try:
        heat = InHeat(cloud, stack.name, template=case.template(stack.name, changed=False))
        heat.wait("CREATE_COMPLETE")
        if "WebImage" in case.type:  # Heat sets these during the download, which may undo them
            extra = yaml.safe_load(case.properties)["extra_properties"]
            cloud.connection.image.update_image(dict(heat.resources())["it"], **extra)
        report = imports(server, cloud, stack.name)[stack.name]
        assert report["changes"] == report["drifted"] == report["left_out"] == []
        stack.id = heat.id
        assert set(stack.ids().items()) == heat.resources()
        assert stack.plan() == {} == stack.drift()
        stack.up(case.template(stack.name, changed=True))
        assert stack.plan() == {} == stack.drift()
        stack.down()
        assert cloud.census() == before
    finally:
        cloud.close()


def test_a_group_of_instances_is_imported_scaled_and_resized(server, project, stack):
    def source(flavor):
        outputs = {"scaled": {"value": {"get_attr": ["scaled", "InstanceList"]}}}
        return template(GROUPS % (flavor, project.subnet), outputs=outputs)

    heat = InHeat(project, stack.name, template=source("m1.tiny"))
    heat.wait("CREATE_COMPLETE")
    report = imports(server, project, stack.name)[stack.name]
    assert report["changes"] == report["drifted"] == report["left_out"] == []
    assert report["policies"] == ["up"]
    stack.id, theirs = heat.id, {each["id"] for each in project.list("compute servers")}
    assert stack.plan() == {} and stack.send("GET", "/outputs")["outputs"] == heat.outputs()
    server.run("resume", stack.name)
    server.run("signal", stack.name, "up")
    stack.becomes("converged")
    assert stack.up(source("m1.small"))["scaled"].count("10.0.0.") == 2
    servers = project.list("compute servers/detail")
    assert [each["flavor"]["original_name"] for each in servers] == ["m1.small"] * 2
    (new,) = (each for each in servers if each["id"] not in theirs)
    assert new["metadata"]["metering.groupname"] == stack.ids()["scaled"]
    assert stack.plan() == {} == stack.drift()


def test_an_instance_group_is_imported(server, project, stack):
    """Heat can boot no instance that lacks a subnet, as this group's do, so they are a template."""
    source = yaml.safe_load(
        mapped.source().replace("i, InstanceType: f", "tiny, InstanceType: m1.tiny")
    )
    outputs = {"list": source["outputs"]["list"]}
    files = {
        "instance.yaml": mapped.INSTANCE.replace(
            "Tags: {type: json}", "Tags: {type: comma_delimited_list}"
        )
    }
    given = {"files": files, "environment": yaml.safe_load(mapped.MAPPED)}
    heat = InHeat(
        project, stack.name, template=template(source["resources"], outputs=outputs), **given
    )
    heat.wait("CREATE_COMPLETE")
    report = imports(server, project, stack.name)[stack.name]
    assert report["changes"] == report["drifted"] == report["left_out"] == []
    stack.id = heat.id
    assert stack.plan() == {} and stack.send("GET", "/outputs")["outputs"] == heat.outputs()

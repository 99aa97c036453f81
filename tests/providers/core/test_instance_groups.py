"""CloudFormation's groups. Their instances are mapped to a template, so no server runs."""

import pytest

from stoker.hot.diagnostics import Invalid

INSTANCE = """
heat_template_version: 2018-08-31
parameters:
  ImageId: {type: string}
  InstanceType: {type: string}
  UserData: {type: string, default: ""}
  SubnetId: {type: string, default: ""}
  Tags: {type: json}
resources:
  disk:
    type: OS::Heat::TestResource
    properties: {value: {get_param: UserData}, update_replace: true}
outputs:
  PublicIp:
    value: {list_join: [/, [{get_param: ImageId}, {get_param: UserData}, {get_param: SubnetId}]]}
  tags: {value: {get_param: Tags}}
"""
MAPPED, FILES = (
    "resource_registry: {AWS::EC2::Instance: instance.yaml}",
    {"instance.yaml": INSTANCE},
)
FIXED = "type: OS::Heat::InstanceGroup\n    properties: {Size: 3"
SCALED = """type: AWS::AutoScaling::AutoScalingGroup
    properties: {MinSize: 2, MaxSize: 4, VPCZoneIdentifier: [sub]"""


def source(group=FIXED, data="one", launch="{get_resource: launch}", policy="{}", more=""):
    return f"""
resources:
  launch:
    type: AWS::AutoScaling::LaunchConfiguration
    properties: {{ImageId: i, InstanceType: f, UserData: {data}}}
  group:
    {group}, AvailabilityZones: [nova], LaunchConfigurationName: {launch}}}
    update_policy: {policy}
  {more}
outputs:
  list: {{value: {{get_attr: [group, InstanceList]}}}}
  group: {{value: {{get_resource: group}}}}
  tags: {{value: {{get_attr: [group, resource.0.tags]}}}}
"""


def test_a_new_configuration_is_planned_member_by_member_and_rolled_out(engine):
    policy = "{RollingUpdate: {MaxBatchSize: 2}}"
    outputs = engine.up(source(policy=policy), MAPPED, files=FILES)
    assert outputs["list"] == "i/one/,i/one/,i/one/"
    assert outputs["tags"] == [{"Key": "metering.groupname", "Value": outputs["group"]}]
    assert engine.plan(source(policy=policy), MAPPED, files=FILES) == {}
    planned = engine.plan(source(data="two", policy=policy), MAPPED, files=FILES)
    assert {path: step.certain for path, step in planned.items() if path.endswith("disk")} == {
        f"group.m{n}.disk": True for n in (1, 2, 3)
    }
    before = len(engine.events())
    assert (
        engine.up(source(data="two", policy=policy), MAPPED, files=FILES)["list"].count("two") == 3
    )
    order = [event[:2] for event in engine.events()[before:]]
    third = order.index(("group.m3", "UPDATE_IN_PROGRESS"))
    assert {(f"group.m{n}", "UPDATE_COMPLETE") for n in (1, 2)} <= set(order[:third])


def test_a_policy_scales_a_group_within_its_limits_after_a_restart(engine):
    policy = """up:
    type: AWS::AutoScaling::ScalingPolicy
    properties: {AutoScalingGroupName: {get_resource: group}, ScalingAdjustment: 10,
                 AdjustmentType: PercentChangeInCapacity, MinAdjustmentStep: 3}"""
    assert (
        engine.up(source(SCALED, more=policy), MAPPED, files=FILES)["list"] == "i/one/sub,i/one/sub"
    )
    assert "token=" in str(engine.instance("up").reference.value)
    engine.restart()
    engine.signal("up")
    engine.until(lambda: engine.outputs["list"].count("i/one/sub") == 4)
    assert (
        engine.up(source(SCALED, "two", more=policy), MAPPED, files=FILES)["list"].count("two") == 4
    )


def test_a_group_can_be_modelled_on_an_instance(engine):
    model = "model: {type: AWS::EC2::Instance, properties: {ImageId: m, InstanceType: f}}"
    text = source(f"{SCALED}, InstanceId: {{get_resource: model}}", launch="null", more=model)
    engine.up("resources: {}")
    planned = engine.plan(text.replace("MinSize: 2", "MinSize: 1"))
    given = planned["group.m1"].desired.properties
    assert (given["ImageId"], given["InstanceType"], given["SubnetId"]) == ("m", "f", "sub")


@pytest.mark.parametrize(
    ("text", "says"),
    [
        (source(launch="launch"), "must refer to one AWS::AutoScaling::LaunchConfiguration"),
        (source(policy="{RollingUpdate: {PauseTime: 5}}"), "PauseTime must be like"),
        (source(policy="{RollingUpdate: {PauseTime: PT61M}}"), "Maximum PauseTime is 1 hour"),
        (source(f"{FIXED}, LoadBalancerNames: [lb]"), "LoadBalancerNames is not supported"),
        (source(f"{SCALED}, HealthCheckType: EC2"), "HealthCheckType not implemented"),
        (source(f"{SCALED}, DesiredCapacity: 5"), "must be between MinSize and MaxSize"),
        (source(SCALED, launch="null"), "Either 'InstanceId' or 'LaunchConfigurationName'"),
    ],
    ids=lambda value: "" if "\n" in value else value,
)
def test_what_cannot_work_is_refused_by_name(engine, text, says):
    with pytest.raises(Invalid, match=says):
        engine.begin(text, MAPPED, files=FILES)


def test_a_signal_to_a_suspended_group_is_refused_with_an_event(engine):
    policy = """up:
    type: AWS::AutoScaling::ScalingPolicy
    properties: {AutoScalingGroupName: {get_resource: group}, ScalingAdjustment: 1,
                 AdjustmentType: ChangeInCapacity}"""
    engine.up(source(SCALED, more=policy), MAPPED, files=FILES)
    engine.act("SUSPEND")
    with pytest.raises(Exception, match="during SUSPEND is not supported"):
        engine.signal("up")
    assert engine.events("up")[-1][1:] == (
        "SUSPEND_COMPLETE",
        "Cannot signal resource during SUSPEND",
    )

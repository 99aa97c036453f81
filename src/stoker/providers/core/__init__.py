"""The `OS::Heat::` types, which need no cloud."""

from stoker.providers.core import software

TYPES = software.TYPES | {
    f"OS::Heat::{name}": f"{__name__}.{target}"
    for name, target in {
        "AutoScalingGroup": "autoscaling_group:AutoScalingGroup",
        "Delay": "delay:Delay",
        "InstanceGroup": "instance_groups:InstanceGroup",
        "None": "values:Placeholder",
        "RandomString": "random_string:RandomString",
        "ResourceChain": "resource_chain:ResourceChain",
        "ResourceGroup": "resource_group:ResourceGroup",
        "ScalingPolicy": "scaling_policy:ScalingPolicy",
        "TestResource": "test_resource:TestResource",
        "Value": "values:Value",
    }.items()
}
TYPES |= {
    f"AWS::AutoScaling::{name}": f"{__name__}.instance_groups:{name}"
    for name in ("AutoScalingGroup", "LaunchConfiguration", "ScalingPolicy")
}

"""The `OS::Heat::` types, which need no cloud."""

TYPES = {
    f"OS::Heat::{name}": f"{__name__}.{target}"
    for name, target in {
        "CloudConfig": "configs:CloudConfig",
        "Delay": "delay:Delay",
        "MultipartMime": "multipart:MultipartMime",
        "None": "values:Placeholder",
        "RandomString": "random_string:RandomString",
        "ResourceChain": "resource_chain:ResourceChain",
        "ResourceGroup": "resource_group:ResourceGroup",
        "SoftwareConfig": "configs:SoftwareConfig",
        "TestResource": "test_resource:TestResource",
        "Value": "values:Value",
        "WaitCondition": "wait_condition:WaitCondition",
        "WaitConditionHandle": "wait_condition:WaitConditionHandle",
    }.items()
}

"""The types that give servers their software, and wait for their answers."""

TYPES = {
    f"OS::Heat::{name}": f"{__name__}.{target}"
    for name, target in {
        "CloudConfig": "configs:CloudConfig",
        "MultipartMime": "multipart:MultipartMime",
        "SoftwareConfig": "configs:SoftwareConfig",
        "WaitCondition": "wait_condition:WaitCondition",
        "WaitConditionHandle": "wait_condition:WaitConditionHandle",
    }.items()
}

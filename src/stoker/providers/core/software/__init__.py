"""The types that give servers their software, and wait for their answers."""

TYPES = {
    name if "::" in name else f"OS::Heat::{name}": f"{__name__}.{target}"
    for name, target in {
        "AWS::CloudFormation::WaitCondition": "cloudformation:WaitCondition",
        "AWS::CloudFormation::WaitConditionHandle": "cloudformation:WaitConditionHandle",
        "AWS::IAM::AccessKey": "access_keys:AccessKey",
        "AWS::IAM::User": "access_keys:User",
        "Stoker::Component": "component:Component",
        "Stoker::Relationship::connects_to": "component:ConnectsTo",
        "Stoker::Relationship::hosted_on": "component:HostedOn",
        "AccessPolicy": "access_keys:AccessPolicy",
        "CloudConfig": "configs:CloudConfig",
        "DeployedServer": "deployed_server:DeployedServer",
        "MultipartMime": "multipart:MultipartMime",
        "SoftwareComponent": "configs:SoftwareComponent",
        "SoftwareConfig": "configs:SoftwareConfig",
        "SoftwareDeployment": "deployment:SoftwareDeployment",
        "SoftwareDeploymentGroup": "deployment_group:SoftwareDeploymentGroup",
        "SoftwareDeployments": "deployment_group:SoftwareDeploymentGroup",
        "StructuredConfig": "configs:StructuredConfig",
        "StructuredDeployment": "deployment:StructuredDeployment",
        "StructuredDeploymentGroup": "deployment_group:StructuredDeploymentGroup",
        "StructuredDeployments": "deployment_group:StructuredDeploymentGroup",
        "UpdateWaitConditionHandle": "cloudformation:UpdateWaitConditionHandle",
        "WaitCondition": "wait_condition:WaitCondition",
        "WaitConditionHandle": "wait_condition:WaitConditionHandle",
    }.items()
}

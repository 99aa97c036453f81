"""DescribeStackResource, with keys that Stoker has made and the real agent's signatures."""

import json
import subprocess
import sys
from pathlib import Path
from urllib.parse import urlsplit

import httpx
import pytest
from keystoneclient.contrib.ec2.utils import Ec2Signer

from tests.support.heat import HeatStack, template

STACK = """
resources:
  open: {type: OS::Heat::None, metadata: {word: "<é & \\x01>"}}
  shut: {type: OS::Heat::None, metadata: {word: private}}
  allowed: {type: OS::Heat::AccessPolicy, properties: {AllowedResources: [open]}}
  user: {type: AWS::IAM::User, properties: {Policies: [{get_resource: allowed}]}}
  key: {type: AWS::IAM::AccessKey, properties: {UserName: {get_resource: user}}}
outputs:
  key: {value: [{get_resource: key}, {get_attr: [key, SecretAccessKey]}]}
"""


@pytest.fixture
def stack(served):
    made = HeatStack(served.http(), STACK)
    made.key, made.api = made.wait()["key"], f"{served.url}/v1/"
    return made


def describe(stack, resource="open", *, key=None, signed=(), **tampered):
    access, secret = key or stack.key
    params = {"Action": "DescribeStackResource", "StackName": stack.name, "ContentType": "JSON"}
    params |= {"LogicalResourceId": resource, "AWSAccessKeyId": access, "SignatureVersion": "2"}
    params |= dict(signed)
    request = {"params": params, "verb": "GET", "host": urlsplit(stack.api).netloc, "path": "/v1/"}
    params["Signature"] = Ec2Signer(secret).generate(request)
    return httpx.get(stack.api, params=params | tampered, trust_env=False)


def test_the_real_collector_reads_a_resources_metadata(stack, tmp_path):
    agents = Path(sys.prefix) / "heat-agents/python"
    settings = {"metadata-url": stack.api, "stack-name": stack.name, "path": "open.Metadata"}
    settings |= dict(zip(("access-key-id", "secret-access-key"), stack.key, strict=True))
    flags = [f"--cfn-{name}={value}" for name, value in settings.items()]
    command = [sys.executable, agents / "bin/os-collect-config", "--print", *flags, "cfn"]
    done = subprocess.run(
        command, env={"PYTHONPATH": str(agents)}, cwd=tmp_path, capture_output=True
    )
    assert json.loads(done.stdout) == {"cfn": {"word": "<é & \x01>"}}, done.stderr


def test_a_key_opens_what_its_policies_list_and_nothing_once_tampered_with(served, stack):
    other = HeatStack(served.http(), STACK)
    arn = f"arn:openstack:heat::default:stacks/{stack.name}/{stack.id}"
    assert all(describe(stack, signed={"StackName": n}).is_success for n in (stack.id, arn))
    refused = [
        describe(stack, "shut"),
        describe(stack, LogicalResourceId="shut"),
        describe(stack, signed={"StackName": other.name}),
        describe(stack, signed={"Timestamp": "2020-01-01T00:00:00Z"}),
        describe(stack, signed={"Timestamp": "soon"}),
        describe(stack, key=(stack.key[0], other.wait()["key"][1])),
        describe(stack, key=("0" * 32, stack.key[1])),
        describe(stack, Signature="é"),
    ]
    codes = [(a.status_code, a.json()["ErrorResponse"]["Error"]["Code"]) for a in refused]
    assert codes == [(403, "AccessDenied")] * len(refused)
    assert "only DescribeStackResource" in describe(stack, signed={"Action": "DeleteStack"}).text


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("Resources: [open]", "Resources: [shut]"),
        ("user}}}", "user}, Status: Inactive}}"),
        ("user}}}", "user}, Serial: 2}}"),
    ],
)
def test_an_update_takes_a_keys_rights_away(stack, old, new):
    assert describe(stack).is_success
    stack.send("PUT", status=202, template=template(STACK.replace(old, new)))
    stack.wait("UPDATE_COMPLETE")
    assert describe(stack).status_code == 403

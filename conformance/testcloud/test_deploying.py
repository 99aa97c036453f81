"""Public templates, unchanged and given only parameters, on real OpenStack services."""

import os
import re
from pathlib import Path

import pytest

from conformance.outside import SHARED
from conformance.testcloud.parameters import FUTURE, KEY, values_for
from stoker.cli.bundles import gather
from stoker.graph.model.blueprint import Blueprint
from tests.support.server import eventually
from tests.testcloud.project import Project, admin
from tests.testcloud.service_cases import SOME_URL

LISTED = Path(os.environ.get("TEMPLATES") or Path(__file__).with_name("templates.txt"))
TEMPLATES = LISTED.read_text().split()


def with_local_download(text):
    """The one change to a template: the test cloud downloads an image only from loopback."""
    if "OS::Glance::WebImage" not in text:
        return text
    text = re.sub(r"disk_format: \S+", "disk_format: raw", text)
    return re.sub(r"location: \S+", f"location: {SOME_URL}", text)


@pytest.fixture
def regions(path):
    """Each region that the template names is given what it lacks of RegionOne's endpoints."""
    named = set(re.findall(r"region_name: *(\w+)", (SHARED / "corpus" / path).read_text()))
    listed, made = admin().list("identity endpoints", interface="public"), []
    for name in named:
        if admin().get(f"identity regions/{name}") is None:
            admin().do("POST", "identity regions", {"region": {"id": name}})
            made.append(f"identity regions/{name}")
        has = {each["service_id"] for each in listed if each["region_id"] == name}
        for each in (e for e in listed if e["region_id"] == "RegionOne"):
            if each["service_id"] not in has:
                copy = {key: each[key] for key in ("service_id", "interface", "url")}
                body = {"endpoint": copy | {"region_id": name}}
                made.append(
                    f"identity endpoints/{admin().do('POST', 'identity endpoints', body)['id']}"
                )
    yield
    for each in reversed(made):
        admin().do("DELETE", each)


@pytest.fixture
def external_network(path):
    """The cloud of one source has it under a name that its templates do not let a user change."""
    if "substacks/" not in path:
        yield
        return
    body = {"network": {"name": "ext-net", "router:external": True}}
    made = admin().do("POST", "network networks", body)["id"]
    subnet = {"network_id": made, "ip_version": 4, "cidr": "198.51.100.0/24", "enable_dhcp": False}
    admin().do("POST", "network subnets", {"subnet": subnet})
    yield
    admin().do("DELETE", f"network networks/{made}")


@pytest.fixture
def project(path, regions, external_network):
    """It has an image under each name that a template allows no other for."""
    text = (SHARED / "corpus" / path).read_text()
    is_for_admins = re.search("OS::Keystone::|HostAggregate|EncryptedVolumeType", text)
    made = Project("admin" if is_for_admins else "member", furnished=True)
    for name in set(re.findall(r"[\w.-]+-cfntools(?=\s*$)", text, re.MULTILINE)):
        formats = {"disk_format": "raw", "container_format": "bare"}
        made.connection.image.create_image(name=name, data=bytes(512), **formats)
    yield made
    made.close()


def act_as_the_guests(stack):
    """No guest runs, so this sends what they would. It ends when the operation does."""

    def over():
        shown = stack.show()
        for each in (e for e in shown["resources"] if e["status"].endswith("IN_PROGRESS")):
            scope = each["resource"].rpartition(".")[0]
            if each["type"].endswith("Deployment"):
                stack.http.post(f"{stack.id}/resources/{each['resource']}/signal", json={})
            for other in shown["resources"] if each["type"].endswith("WaitCondition") else ():
                if (
                    other["type"].endswith("Handle")
                    and other["resource"].rpartition(".")[0] == scope
                ):
                    signal = {
                        "Status": "SUCCESS",
                        "Reason": "",
                        "Data": "",
                        "UniqueId": os.urandom(4).hex(),
                    }
                    body = signal if other["type"].startswith("AWS") else {}
                    stack.http.post(f"{stack.id}/resources/{other['resource']}/signal", json=body)
        return "PROGRESS" not in shown["status"]

    eventually(over, 280, pause=0.3)


def test_the_list_is_wide():
    assert len(set(TEMPLATES)) >= 60 and len({path.split("/")[0] for path in TEMPLATES}) >= 6


@pytest.mark.timeout(600)
@pytest.mark.parametrize("path", TEMPLATES)
def test_it_is_made_rests_and_leaves_nothing(project, stack, path):
    bundle = gather(SHARED / "corpus" / path, [], {})
    ids = {name: getattr(project, name) for name in ("public", "network", "subnet")}
    parameters = values_for(Blueprint(bundle).template.parameters, unique=project.name, **ids)
    texts = " ".join([bundle.template, *bundle.files.values()])
    if "FloatingIP" in texts and "RouterInterface" not in texts:
        project.route()
    has_own_key = "OS::Nova::KeyPair" in bundle.template
    if not has_own_key:
        project.do("POST", "compute os-keypairs", {"keypair": {"name": "mine", "public_key": KEY}})
    try:
        stack.begin(
            with_local_download(bundle.template),
            template_name=bundle.template_name,
            files=bundle.files,
            parameters=parameters,
            environment={"parameter_defaults": {"expiration": FUTURE}},  # for nested templates
        )
        act_as_the_guests(stack)
        stack.wait("CREATE_COMPLETE")
        assert any(
            e["type"].startswith(("OS::", "AWS::EC2::")) and "::Heat::" not in e["type"]
            for e in stack.show()["resources"]
        )
        assert stack.plan() == {}
        assert stack.drift() == {}
    finally:
        if stack.id:
            stack.send("DELETE")
            act_as_the_guests(stack)
        project.ask("DELETE", "compute os-keypairs/mine") if not has_own_key else None
    stack.wait("DELETE_COMPLETE")

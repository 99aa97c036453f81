"""Public templates, unchanged and given only parameters, on real OpenStack services."""

import os
from pathlib import Path

import pytest

from conformance.outside import SHARED
from conformance.testcloud.parameters import KEY, values_for
from stoker.cli.bundles import gather
from stoker.graph.model.blueprint import Blueprint
from tests.support.server import eventually

LISTED = Path(os.environ.get("TEMPLATES") or Path(__file__).with_name("templates.txt"))
TEMPLATES = LISTED.read_text().split()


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
    parameters = values_for(Blueprint(bundle).template.parameters, **ids)
    texts = " ".join([bundle.template, *bundle.files.values()])
    if "FloatingIP" in texts and "RouterInterface" not in texts:
        project.route()
    has_own_key = "OS::Nova::KeyPair" in bundle.template
    if not has_own_key:
        project.do("POST", "compute os-keypairs", {"keypair": {"name": "mine", "public_key": KEY}})
    try:
        stack.begin(
            bundle.template,
            template_name=bundle.template_name,
            files=bundle.files,
            parameters=parameters,
        )
        act_as_the_guests(stack)
        stack.wait("CREATE_COMPLETE")
        assert any(
            e["type"].startswith("OS::") and "::Heat::" not in e["type"]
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

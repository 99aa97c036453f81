"""A server for Keystone's users."""

import json
import os
import re

import httpx
import pytest

from stoker.api.app import ENDPOINTS
from tests.support.server import Stoker, eventually
from tests.support.stack import Stack, template
from tests.testcloud.project import Project, admin, entries

NET = "net: {type: OS::Neutron::Net, properties: {name: ours}}\n"
SECRET = "only-the-first-project-knows"
EVERYTHING = f"""
{NET}
value: {{type: OS::Heat::Value, properties: {{value: {SECRET}}}}}
group: {{type: OS::Heat::ResourceGroup, properties: {{resource_def: {{type: OS::Heat::None}}}}}}
config: {{type: OS::Heat::SoftwareConfig, properties: {{config: {SECRET}}}}}
run:
  type: OS::Heat::SoftwareDeployment
  properties: {{server: machine, config: {{get_resource: config}}, signal_transport: NO_SIGNAL}}
"""
FOR_READERS = ("validate", "preview", "drift", "tickets")
NOT_FOR_READERS = ("export", "{snapshot}", "services", "maintenance")


def serve(folder, *flags):
    stoker = Stoker(folder, OS_CLIENT_CONFIG_FILE=os.environ["TESTCLOUD"])
    return stoker.serve("--auth", "keystone", "--cloud", "stoker", *flags)


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    stoker = serve(tmp_path_factory.mktemp("keystone"))
    yield stoker
    assert "Traceback" not in stoker.log()
    stoker.close()


def stack_of(stoker, project, user=None):
    return Stack(stoker.native(project.id, (user or project).token))


def trusts(project):
    return [t for t in admin().list("identity OS-TRUST/trusts") if t["project_id"] == project.id]


def every_route(values):
    """Each method and path that needs a login, with what stands for its parts."""
    for endpoint in (each for each in ENDPOINTS if not each.open):
        parts = dict(values)
        for kind in ("config", "deployment"):
            if f"software_{kind}s" in endpoint.path:
                parts["id"] = values[kind]
        path = re.sub(r"\{(\w+)[^}]*\}", lambda match, parts=parts: parts[match[1]], endpoint.path)
        yield from ((method, path, endpoint) for method in endpoint.methods)


@pytest.fixture(scope="module")
def first(shared):
    """A project with one of everything, and all that its owner can see of it."""
    project = Project()
    stack = stack_of(shared, project)
    stack.up(template(EVERYTHING, outputs={"o": {"value": SECRET}}))
    http = shared.native(project.id, project.token)
    at = f"{shared.url}/v1/{project.id}/stacks/{stack.name}/{stack.id}"
    snapshot = http.post(f"{at}/snapshots", json={}).json()["id"]
    stack.wait()
    project.values = {
        "project": project.id,
        "name": stack.name,
        "id": stack.id,
        "snapshot": snapshot,
        "resource": "group",
        "output": "o",
        "server": "machine",
        "config": stack.ids()["config"],
        "deployment": stack.ids()["run"],
        "event": http.get(f"{at}/resources/group/events").json()["events"][0]["id"],
        "type": "OS::Heat::None",
        "version": "heat_template_version.2021-04-16",
    }

    def view():
        readable = [
            p for m, p, _ in every_route(project.values) if m == "GET" and "services" not in p
        ]
        return {path: http.get(shared.url + path).text for path in readable}, project.census()

    project.view, project.stack = view, stack
    return project


def body_for(first):
    """It would do harm on whichever route took it."""
    values, nothing = first.values, template({})
    named = {"id": values["id"], "name": values["name"], "resources": {}, "template": nothing}
    return {
        "stack_name": "other",
        "template": nothing,
        "adopt_stack_data": named,
        "size": 0,
        "config_id": values["config"],
        "server_id": "machine",
        "status": "FAILED",
    }


def test_a_second_project_sees_and_changes_nothing_on_any_route(shared, first):
    second, before, asked = Project(), first.view(), 0
    assert SECRET in str(before)
    http = httpx.Client(
        base_url=shared.url, headers={"X-Auth-Token": second.token}, trust_env=False
    )
    by_name, own = first.values, first.values | {"project": second.id}
    for values in (by_name, own, own | {"name": first.stack.id}):
        for method, path, endpoint in every_route(values):
            bodies = [body_for(first), {"suspend": None}, {"mark_unhealthy": True}]
            for body in [None] if method == "GET" else bodies:
                answer = http.request(
                    method,
                    path,
                    json=body,
                    params={"global_tenant": "true"} if path.endswith("stacks") else {},
                )
                asked += 1
                assert SECRET not in answer.text and answer.status_code < 500, (method, path)
                if first.id in path:
                    assert answer.status_code == 403, (method, path)
                elif answer.is_success or answer.is_redirect:
                    assert first.id not in answer.text and first.stack.id not in answer.text, path
                    assert "{id}" not in endpoint.path and not answer.is_redirect, (method, path)
    assert asked > 400
    assert first.view() == before


def test_a_second_project_cannot_reach_the_firsts_things_from_a_template(shared, first):
    second, before = Project(), first.view()
    config = {"c": {"type": "OS::Heat::SoftwareConfig", "properties": {"config": "mine"}}}
    for resources, name in ((config, "config"), (template(NET)["resources"], "net")):
        stolen = {next(iter(resources)): {"resource_id": first.stack.ids()[name]}}
        stack = stack_of(shared, second)
        stack.up(template(resources), "ADOPT_FAILED", adopt_stack_data={"resources": stolen})
        stack.down()
    assert first.view() == before


def test_a_reader_reads_and_changes_nothing(shared, first):
    before = first.view()
    http = shared.native(first.id, first.user("reader").token)
    for method, path, endpoint in every_route(first.values):
        answer = http.request(method, shared.url + path, json=body_for(first))
        last = endpoint.path.rpartition("/")[2]
        allowed = last not in NOT_FOR_READERS if method == "GET" else last in FOR_READERS
        allowed &= not (last == "preview" and method != "POST")
        if answer.status_code == 302:  # to the route that decides
            continue
        assert (answer.status_code != 403) == allowed, (method, path)
    assert first.view() == before


def test_an_admin_sees_every_project_and_leaves_a_stacks_trust_alone(shared, first):
    http, (trust,) = shared.native(first.id, admin().token), trusts(first)
    own = f"{shared.url}/v1/{admin().connection.current_project_id}"
    assert first.stack.id not in http.get(f"{own}/stacks").text
    assert first.stack.id in http.get(f"{own}/stacks?global_tenant=true").text
    assert http.get(f"{own}/services").is_success
    stack = Stack(http, name=first.stack.name)
    stack.id = first.stack.id
    stack.up()
    assert trusts(first) == [trust]


@pytest.mark.parametrize("token", ["", "nonsense", "g" * 9000])
def test_a_bad_token_is_refused(shared, token):
    answer = httpx.get(
        f"{shared.url}/v1/x/stacks", headers={"X-Auth-Token": token}, trust_env=False
    )
    assert answer.status_code == 401


def test_a_stack_outlives_the_user_who_made_it(shared):
    project = Project()
    maker, before = project.user("member"), project.census()
    stack = stack_of(shared, project, maker)
    key = "key: {type: OS::Nova::KeyPair, properties: {name: k}}"
    stack.up(template(NET + key, convergence={"drift": "repair"}))
    made, (trust,) = stack.ids(), trusts(project)
    assert trust["trustor_user_id"] == maker.user_id
    assert project.get(f"network networks/{made['net']}")["project_id"] == project.id

    admin().do("DELETE", f"identity users/{maker.user_id}")
    project.do("POST", "compute os-keypairs", {"keypair": {"name": "k"}})
    stack.http = shared.native(project.id, project.token)
    stack.becomes("failing")
    assert all(
        "credentials" in f["reason"] and not f["differences"] for f in stack.drift().values()
    )

    stack.up(template(NET.replace("ours", "renamed") + key, convergence={"drift": "repair"}))
    stack.becomes("converged")
    assert (
        stack.ids() == made and project.get(f"network networks/{made['net']}")["name"] == "renamed"
    )
    stack.up()
    eventually(lambda: len(trusts(project)) == 1, pause=0.2)
    stack.down()
    assert project.census() - before == {("compute os-keypairs", "k")}
    eventually(lambda: not trusts(project), pause=0.2)


def test_a_stack_is_deleted_straight_after_its_maker_is(shared):
    project = Project()
    maker, before = project.user("member"), project.census()
    (stack := stack_of(shared, project, maker)).up(template(NET))
    admin().do("DELETE", f"identity users/{maker.user_id}")
    stack.http = shared.native(project.id, project.token)
    stack.down()
    assert project.census() == before


def test_strangers_get_no_other_cloud_and_no_private_address(shared, tmp_path, receiver):
    project = Project()
    hooked = template({"a": {"type": "OS::Heat::None"}})
    hooked["resources"]["a"]["hooks"] = [{"events": ["post-create"], "url": receiver.url}]
    stack = stack_of(shared, project)
    for cloud in ("local", "admin"):
        assert (
            stack.http.post("s/plan", json={"template": hooked, "cloud": cloud}).status_code == 403
        )
    stack.begin(hooked)
    eventually(lambda: "has not allowed" in str(stack.show()["hooks"]))
    assert not receiver.calls
    stack.down()

    lenient = serve(tmp_path, "--allow-egress", "127.0.0.0/8", "--allow-local-cloud")
    try:
        stack = Stack(lenient.native(project.id, project.token), "local")
        stack.up(hooked)
        assert receiver.calls
    finally:
        lenient.run("stop")


def test_both_clients_log_in_through_keystone(shared, tmp_path):
    project = Project().add_to(tmp_path / "clouds.yaml")
    user = Stoker(tmp_path, OS_CLIENT_CONFIG_FILE=str(tmp_path / "clouds.yaml"))
    user.write(
        "t.yaml", f"resources: {{{NET}}}\noutputs: {{p: {{value: {{get_param: OS::project_id}}}}}}"
    )
    flags = ("--url", shared.url, "--os-cloud", project.name)
    assert user.json("up", "mine", "t.yaml", *flags)["outputs"] == {"p": project.id}
    there = {"OS_ENDPOINT": f"{shared.url}/v1/{project.id}", "OS_TOKEN": project.token}
    there["OS_AUTH_TYPE"] = "admin_token"  # the catalog leads to the real Heat
    shown = user.run("stack", "show", "mine", "-f", "json", program="openstack", env=there)
    assert (
        json.loads(shown.stdout)["stack_owner"] == project.connection.session.auth.auth_ref.username
    )
    user.run("down", "mine", *flags)


def test_one_user_can_work_with_an_application_credential(stoker):
    project = Project()
    where = f"identity users/{project.connection.current_user_id}/application_credentials"
    made = project.do("POST", where, {"application_credential": {"name": "stoker"}})
    auth = {
        "application_credential_id": made["id"],
        "application_credential_secret": made["secret"],
    }
    entry = {
        "auth_type": "v3applicationcredential",
        "auth": {"auth_url": entries()["demo"]["auth"]["auth_url"], **auth},
    }
    (stoker.folder / "clouds.yaml").write_text(json.dumps({"clouds": {"mine": entry}}))
    stoker.env["OS_CLIENT_CONFIG_FILE"] = str(stoker.folder / "clouds.yaml")
    refused = stoker.run(
        "serve", "--auth", "keystone", "--cloud", "mine", "--bind", "127.0.0.1:0", status=1
    )
    assert "cannot use a trust" in refused.stderr
    stoker.write(
        "t.yaml", f"resources: {{{NET}}}\noutputs: {{p: {{value: {{get_param: OS::project_id}}}}}}"
    )
    assert stoker.json("up", "s", "t.yaml", "--cloud", "mine")["outputs"] == {"p": project.id}
    assert len(project.list("network networks", name="ours")) == 1
    stoker.run("down", "s")
    assert project.list("network networks", name="ours") == []

"""Those of Heat's own tests that need a cloud, against a server for Keystone's users."""

import subprocess
import sys

import pytest

from conformance.outside import PEER, TOOLS
from tests.testcloud.test_keystone import serve

PLUGIN, OWN = "heat_tempest_plugin.tests.functional", "heat_integrationtests.functional"
SUBNET = f"{PLUGIN}.test_create_update_neutron_subnet.UpdateSubnetTest"
TESTS = [
    f"{SUBNET}.test_update_gateway_ip_to_empty",
    f"{SUBNET}.test_update_to_no_gateway_ip",
    f"{SUBNET}.test_update_to_no_allocation_pools",
    f"{PLUGIN}.test_nova_server_networks.UpdateServerNetworksTest"
    ".test_create_update_server_multi_networks_swaps",
    f"{PLUGIN}.test_software_config.ParallelDeploymentsTest.test_deployments_timeout_failed",
    f"{OWN}.test_replace_deprecated.ReplaceDeprecatedResourceTest.test_replace_software_deployments",
    f"{OWN}.test_conditional_exposure.ServiceBasedExposureTest"
    ".test_unavailable_resources_not_created",
]
SETTINGS = """
[DEFAULT]
log_file = {folder}/tempest.log
[oslo_concurrency]
lock_path = {folder}
[service_available]
heat = true
neutron = true
[heat_plugin]
auth_url = {auth_url}
username = {username}
password = {password}
project_name = {project}
user_domain_id = default
project_domain_id = default
region = RegionOne
build_interval = 1
build_timeout = 200
minimal_image_ref = tiny
minimal_instance_type = m1.tiny
fixed_network_name = private
dns_servers = 127.0.0.1
"""


@pytest.fixture(scope="module")
def stoker(tmp_path_factory):
    if not any(
        PEER.glob("venv/lib/*/site-packages/heat_tempest_plugin")
    ):  # the tool installs Heat's tests, and then finds no server
        listing = [TOOLS / "heat_suite", PEER, "http://127.0.0.1:1/v1/none", "--list"]
        subprocess.run([sys.executable, *listing], capture_output=True)
    served = serve(tmp_path_factory.mktemp("keystone"))
    yield served
    served.close()


@pytest.mark.timeout(900)
@pytest.mark.parametrize("name", TESTS, ids=lambda name: name.rpartition(".")[2])
def test_it_passes(stoker, project, tmp_path, name):
    auth, session = project.entry["auth"], project.connection.session
    who = session.auth.get_access(session)
    (tmp_path / "tempest.conf").write_text(
        SETTINGS.format(folder=tmp_path, username=who.username, project=who.project_name, **auth)
    )
    env = {
        "TEMPEST_CONFIG_DIR": str(tmp_path),
        "TEMPEST_CONFIG": "tempest.conf",
        "HEAT_URL": f"{stoker.url}/v1/{project.id}",
    }
    command = [PEER / "venv/bin/python", "-m", "unittest", name]
    done = subprocess.run(command, env=env, cwd=tmp_path, capture_output=True, text=True)
    assert done.stderr.splitlines()[-1] == "OK", done.stderr[-6000:]
    with stoker.http(project.id) as http:  # Stoker answered it, and not the cloud's Heat
        answer = http.get("stacks?show_deleted=true", headers={"X-Auth-Token": project.token})
    assert answer.json()["stacks"] or name.endswith("not_created")

"""All of Heat's API and functional tests, as a member of a new project on the test cloud.

    python -m conformance.testcloud.functional heat|stoker RESULTS [--match PATTERN] [--jobs N]

RESULTS is written as JSON: each test's status, and why it failed or was skipped.
"""

import argparse
import collections
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from conformance.outside import PEER, TOOLS
from tests.support.server import CHECKOUT
from tests.testcloud.operator import InHeatsPlace
from tests.testcloud.project import Project, admin

SETTINGS = """
[DEFAULT]
log_file = {folder}/tempest.log
[oslo_concurrency]
lock_path = {folder}
[identity]
uri_v3 = {auth_url}
[service_available]
heat = true
nova = true
neutron = true
cinder = true
glance = true
swift = true
[heat_features_enabled]
stack_cancel = true
[heat_plugin]
auth_url = {auth_url}
username = {username}
password = {password}
project_name = {project}
admin_username = {admin[username]}
admin_password = {admin[password]}
admin_project_name = {admin[project_name]}
user_domain_id = default
project_domain_id = default
region = RegionOne
build_interval = 1
build_timeout = 200
hidden_stack_tag = hidden
image_ref = tiny
minimal_image_ref = tiny
instance_type = m1.small
minimal_instance_type = m1.tiny
fixed_network_name = private
fixed_subnet_name = private-subnet
dns_servers = 127.0.0.1
"""


def install():
    """The tool installs Heat's tests, and then finds no server."""
    if not any(PEER.glob("venv/lib/*/site-packages/heat_tempest_plugin")):
        listing = [TOOLS / "heat_suite", PEER, "http://127.0.0.1:1/v1/none", "--list"]
        subprocess.run([sys.executable, *listing], capture_output=True)


def run(results, *, on_stoker, match="", jobs=4):
    """Each test's result, by its name."""
    install()
    project = Project(furnished=True)
    auth, session = project.entry["auth"], project.connection.session
    who = session.auth.get_access(session)
    with tempfile.TemporaryDirectory() as folder:
        names = {"username": who.username, "project": who.project_name}
        settings = SETTINGS.format(folder=folder, admin=admin().entry["auth"], **names, **auth)
        Path(folder, "tempest.conf").write_text(settings)
        env = {"TEMPEST_CONFIG_DIR": folder, "TEMPEST_CONFIG": "tempest.conf"}
        env |= {
            "PYTHONPATH": str(CHECKOUT / "tools"),
            "PATH": os.defpath,
            "OS_TOKEN": project.token,
        }
        runner = Path(__file__).with_name("functional_runner.py")
        command = [PEER / "venv/bin/python", "-P", runner, results, str(jobs), match]
        stoker = InHeatsPlace(Path(folder)).serve() if on_stoker else None
        try:
            url = [stoker.url] if stoker else []
            subprocess.run([*command, *url], env=env, cwd=folder, check=True)
        finally:
            if stoker:
                results.with_suffix(".log").write_text(stoker.log())
                stoker.close()
            project.close()
    return json.loads(results.read_text())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("server", choices=("heat", "stoker"))
    parser.add_argument("results", type=Path)
    parser.add_argument("--match", default="")
    parser.add_argument("--jobs", type=int, default=4)
    args = parser.parse_args()
    on_stoker = args.server == "stoker"
    found = run(args.results.resolve(), on_stoker=on_stoker, match=args.match, jobs=args.jobs)
    print(dict(collections.Counter(row["status"] for row in found.values())))

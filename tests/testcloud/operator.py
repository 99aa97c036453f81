"""A server that an operator has put in Heat's place, and that operator's commands."""

import json
import os
import subprocess
import sys
from pathlib import Path
from urllib.parse import urlsplit

from tests.support.server import CHECKOUT, Stoker
from tests.testcloud.project import admin, entries

FOLDER = Path(os.environ.get("TESTCLOUD", ".")).parent
HEAT_CONF = FOLDER / "state/heat/heat.conf"


class InHeatsPlace(Stoker):
    """It logs in as Heat's own user, and removes stack users as the admin of their domain."""

    def __init__(self, folder):
        super().__init__(folder, OS_CLIENT_CONFIG_FILE=str(folder / "clouds.yaml"))
        own = entries()["admin"]
        trustee = own["auth"] | {"username": "service", "project_name": "service"}
        domain = {key: own["auth"][key] for key in ("auth_url", "password")}
        domain |= {
            "username": "heat_domain_admin",
            "user_domain_name": "heat",
            "domain_name": "heat",
        }
        clouds = {"admin": own, "heat": own | {"auth": trustee}, "domain": own | {"auth": domain}}
        (folder / "clouds.yaml").write_text(json.dumps({"clouds": clouds}))

    def serve(self, *flags):
        own = ("--auth", "keystone", "--cloud", "heat", "--stack-domain-cloud", "domain")
        return super().serve(*own, *flags)

    def as_admin(self, *arguments, **options):
        return self.run(*arguments, "--url", self.url, "--os-cloud", "admin", **options)

    def imports(self, *arguments, status=0, conf=HEAT_CONF):
        done = self.as_admin("import", "--heat-conf", conf, *arguments, "--json", status=status)
        return {report["name"]: report for report in json.loads(done.stdout)}


def heats_endpoints():
    """Those of the first region. The second has a Heat of its own, which goes on running."""
    kinds = ("orchestration", "cloudformation")
    services = {s["id"] for s in admin().list("identity services") if s["type"] in kinds}
    endpoints = admin().list("identity endpoints")
    return [e for e in endpoints if e["service_id"] in services and e["region_id"] == "RegionOne"]


def point(endpoint, url):
    admin().do("PATCH", f"identity endpoints/{endpoint['id']}", {"endpoint": {"url": url}})


def move_to(stoker, endpoints):
    for each in endpoints:
        point(each, stoker.url + urlsplit(each["url"]).path)


def control_cloud(command):
    port = (FOLDER / "state/seeded").read_text()
    tool = [sys.executable, CHECKOUT / "tools/testcloud", command, FOLDER, "--base-port", port]
    subprocess.run(tool, check=True, capture_output=True)

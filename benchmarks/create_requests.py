"""The requests that Stoker and Heat make for one create, on the test cloud that $TESTCLOUD names.

They are counted in the logs of Nova and Cinder. The other services there log no requests.
"""

import os
import re
import tempfile
from pathlib import Path

from benchmarks.stacks import hot
from tests.support.server import Stoker
from tests.support.stack import Stack, resource
from tests.testcloud.heat import InHeat
from tests.testcloud.project import Project

SERVER = {"image": "tiny", "flavor": "m1.tiny", "networks": [{"network": "private"}]}
TEMPLATE = hot(
    {f"server{n}": resource("OS::Nova::Server", **SERVER) for n in range(3)}
    | {"volume": resource("OS::Cinder::Volume", size=1)}
)
LOGGED = {"nova": "requestlog", "cinder": r"openstack\.wsgi"}


def show(engine, project):
    logs = Path(os.environ["TESTCLOUD"]).with_name("log")
    for service, logger in LOGGED.items():
        line = rf'{logger} \[[^]]* {project.id} [^]]*\] (?:\S+ ")?(GET|POST|PUT|DELETE) '
        methods = re.findall(line, (logs / f"{service}.log").read_text(errors="replace"))
        print(f"{engine}: {len(methods)} to {service}, of which {methods.count('GET')} read")


def by_stoker(project):
    with tempfile.TemporaryDirectory() as folder:
        stoker = Stoker(folder, OS_CLIENT_CONFIG_FILE=os.environ["TESTCLOUD"])
        try:
            stoker.serve("--auth", "keystone", "--cloud", "stoker")
            stack = Stack(stoker.native(project.id, project.token))
            stack.up(TEMPLATE)
            show("Stoker", project)
            stack.down()
        finally:
            stoker.close()


def by_heat(project):
    stack = InHeat(project, "counted", template=TEMPLATE)
    stack.wait("CREATE_COMPLETE")
    show("Heat", project)
    project.do("DELETE", stack.at)


if __name__ == "__main__":
    for create in (by_stoker, by_heat):
        create(Project(furnished=True))

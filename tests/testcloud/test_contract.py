from urllib.parse import parse_qsl

import pytest

from stoker.providers.openstack import OpenStackCloud
from tests.support.contract import keep_contract
from tests.support.stack import Stack
from tests.testcloud import cases, service_cases
from tests.testcloud.project import Project

CASES = [*cases.CASES, *service_cases.CASES]
SIGNALS = {"OS::Heat::SwiftSignal", "OS::Heat::SwiftSignalHandle"}
"""They have nothing to update or tamper with: see test_swift.py."""


class Judge(Project):
    def real(self, case, ids):
        if case.where.startswith("object_store"):
            answer = self.ask("HEAD", case.where.format(**ids))
            return {k.lower(): v for k, v in answer.headers.items()} if answer.ok else None
        where, _, query = case.where.format(**ids).partition("?")
        return self.list(where, **dict(parse_qsl(query))) if query else self.get(where)


def test_every_type_has_a_case():
    ours = {name for name, target in OpenStackCloud.types.items() if ".openstack." in target}
    assert {case.type for case in CASES} == {name for name in ours - SIGNALS if "LBaaS" not in name}


@pytest.mark.parametrize("case", CASES, ids=str)
def test_a_type_keeps_the_contract(server, case):
    cloud = Judge("admin" if case.admin else "member", furnished=not case.admin)
    cloud.case = case
    if "FloatingIP" in case.type and not case.admin:
        cloud.route()
    cloud.add_to(server.folder / "clouds.yaml")
    try:
        keep_contract(case, server, cloud, Stack(server.native(), cloud.name, cloud.name))
    finally:
        cloud.close()

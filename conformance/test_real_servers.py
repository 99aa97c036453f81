"""Public web templates, unchanged, on real servers that install their packages."""

import shutil

import pytest

from conformance.outside import SHARED
from tests.support.island import Island
from tests.support.server import eventually

NECTAR = "NeCTAR-RC+heat-templates"
PLUSCLOUD = "pluscloudopen+heat-templates"
IN_A_ZONE = ("-p", "key_name=key", "-p", "availability_zone=nova")


@pytest.fixture(scope="module")
def furnished():
    island = Island(STOKER_LOCAL_EGRESS="internet")
    try:
        island.add_image("*buntu*")
        for source in (NECTAR, PLUSCLOUD):
            shutil.copytree(SHARED / "corpus" / source, island.folder / source)
        yield island
    finally:
        island.close()


@pytest.fixture
def island(furnished):
    yield furnished
    try:
        assert furnished.json("drift", "s") == {"health": "converged", "resources": []}
    finally:
        furnished.empty()


def page(island, server):
    island.booted("s", server)
    return island.inside("s", server, "curl -fsi http://localhost/")


def test_server_with_apache(island):
    island.run("up", "s", f"{NECTAR}/server_with_apache.yaml", *IN_A_ZONE)
    served = page(island, "server")
    assert "Server: Apache" in served and "I am <b>s-server-" in served


def test_cloud_init(island):
    island.run("up", "s", f"{NECTAR}/cloud_init.yaml", *IN_A_ZONE)
    assert "Welcome to nginx" in page(island, "server")
    made = island.inside("s", "server", "cat /tmp/test; id -un cloudy")
    assert made == "Content written by cloud-initcloudy"


def test_lbaas_with_server_resource_group(island):
    template = f"{NECTAR}/lbaas_with_server_resource_group.yaml"
    island.run("up", "s", template, "-p", "availability_zone=nova", "-p", "public_network=public")
    url = island.json("outputs", "s")["lb_url"]

    def pages():
        found = {island.fetch(url) for _ in range(4)}
        return len(found) == 2 and all(found) and found

    assert all("I am" in each for each in eventually(pages, pause=0.5))


def test_instance_using_user_data(island):
    template = f"{PLUSCLOUD}/instance-using-user-data/instance-using-user-data.yaml"
    island.run("up", "s", template, "-p", "key_name=key", "-p", "private_network=private")
    assert "Welcome to nginx" in page(island, "host")

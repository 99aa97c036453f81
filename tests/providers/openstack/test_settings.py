"""A cloud that cannot be used is named with its cause, and nothing is stored."""

import socket

import pytest

from tests.support.server import Stoker

NET = "resources: {net: {type: OS::Neutron::Net}}"


def entry(port):
    auth = f"auth_url: 'http://127.0.0.1:{port}/v3', user_id: u, password: sesame, project_id: p"
    return f"clouds:\n  mine:\n    auth: {{{auth}}}\n"


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("settings")
    stoker = Stoker(folder, OS_CLIENT_CONFIG_FILE=str(folder / "clouds.yaml")).serve()
    stoker.write("t.yaml", NET)
    yield stoker
    stoker.close()


@pytest.mark.parametrize(
    ("text", "cloud", "says"),
    [
        (entry(1), "min", 'no cloud "min" in'),
        (
            "clouds:\n  broken:\n    auth: {password: sesame\n  x: [",
            "broken",
            "clouds.yaml:4 is not valid",
        ),
        ("clouds: {odd: 5}", "odd", '"odd" in clouds.yaml cannot be used'),
        ("clouds: {bare: {auth: {password: sesame}}}", "bare", "auth_url"),
    ],
    ids=["misspelt", "not YAML", "not a map", "no URL"],
)
def test_bad_settings_are_explained(server, text, cloud, says):
    (server.folder / "clouds.yaml").write_text(text)
    said = server.run("up", "s", "t.yaml", "--cloud", cloud, status=1).stderr
    assert says in said and "sesame" not in said + server.log()
    assert server.json("list") == []


def test_a_cloud_that_does_not_answer_is_named(server):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        (server.folder / "clouds.yaml").write_text(entry(unused.getsockname()[1]))
        for command in (("up", "s", "t.yaml", "--cloud"), ("import", "--all", "--from-heat")):
            assert "mine, does not answer" in server.run(*command, "mine", status=1).stderr


def test_keystone_needs_a_cloud(server):
    assert "needs --cloud" in server.run("serve", "--auth", "keystone", status=2).stderr
    assert "only for" in server.run("serve", "--allow-local-cloud", status=2).stderr

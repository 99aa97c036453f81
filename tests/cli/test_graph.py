from tests.support.server import EXAMPLES

NAMES = """
resources:
  'a"] --> <b>': {type: OS::Heat::None}
  group:
    type: OS::Heat::ResourceGroup
    depends_on: 'a"] --> <b>'
    properties: {count: 2, resource_def: {type: OS::Heat::None}}
"""


def test_a_templates_graph_draws_a_relationship_as_an_edge_of_its_own(stoker):
    template = EXAMPLES / "web-tier/tier.yaml"
    edges = stoker.json("graph", template)["edges"]
    assert {"from": "web", "to": "pool", "kind": "member_of"} in edges
    assert {"from": "pool", "to": "listener", "kind": "depends_on"} in edges
    assert '-. "member_of" .->' in stoker.run("graph", template).stdout
    assert 'dashed, label="member_of"' in stoker.run("graph", template, "--format=dot").stdout
    assert not stoker.home.exists()


def test_a_stacks_graph_has_every_member_and_its_names_stay_text(stoker):
    stoker.run("up", "s", stoker.write("names.yaml", NAMES))
    resources = stoker.json("graph", "s")["resources"]
    assert [each["resource"] for each in resources if each["within"]] == ["group.0", "group.1"]
    assert stoker.run("graph", "s").stdout.count("-->") == 1
    assert r'"a\"] --> <b>\nOS::Heat::None"' in stoker.run("graph", "s", "--format=dot").stdout

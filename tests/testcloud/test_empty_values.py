"""Null, empty and absent properties on OpenStack, and in the Heat that Stoker must agree with."""

from stoker.providers.openstack.types import addresses
from tests.support import empty_values
from tests.support.empty_values import expected, source
from tests.testcloud.heat import InHeat


def test_heat_does_as_the_cases_say(project):
    heat = InHeat(project, "empty", template=source(0))
    try:
        heat.wait("CREATE_COMPLETE")
        assert heat.outputs() == expected(0)
        project.do("PUT", heat.at, {"template": source(1)})
        heat.wait("UPDATE_COMPLETE")
        assert heat.outputs() == expected(1)
    finally:
        project.do("DELETE", heat.at)
        heat.wait("DELETE_COMPLETE")


def test_they_mean_what_they_mean_in_heat(engine, cloud):
    for step in (0, 1):
        assert engine.up(source(step)) == expected(step) == engine.look()


def test_undoing_an_update_gives_a_subnet_its_gateway_and_pools_back(engine, cloud):
    empty_values.check_that_undoing_keeps_the_layout(engine)


def test_rewriting_a_servers_networks_swaps_no_addresses(engine, cloud):
    server = {"image": "tiny", "flavor": "m1.tiny"}
    empty_values.check_that_rewriting_networks_swaps_no_addresses(engine, **server)


def test_an_upgrade_changes_nothing_that_reads_a_servers_addresses(engine, cloud, monkeypatch):
    stack = """
    resources:
      s:
        type: OS::Nova::Server
        properties: {image: tiny, flavor: m1.tiny, networks: [{network: private}], name: %s}
    outputs: {it: {value: {get_attr: [s, addresses]}}}
    """
    with monkeypatch.context() as older:
        older.setattr(addresses, "give_in_full", lambda site: None)
        made = engine.up(stack % "a")
    assert "subnets" not in made["it"]["private"][0]
    assert engine.look() == made == engine.up(stack % "b")


def test_a_mac_address_in_another_spelling_is_no_drift(engine, cloud):
    engine.up("""
    resources:
      port:
        type: OS::Neutron::Port
        properties:
          network: private
          allowed_address_pairs: [{ip_address: 10.9.0.1, mac_address: FA16.3E00.0001}]
    """)
    engine.look()
    assert engine.findings() == {}

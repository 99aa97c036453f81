"""A create is answered 504, and the cloud finishes it later."""

import pytest

from tests.testcloud.wire import answer

SERVER = "{type: OS::Nova::Server, properties: {image: tiny, flavor: m1.tiny, %s}}"
TWINS = {
    "compute servers": SERVER % "name: ours, networks: [{allocate_network: none}]",
    "network ports": SERVER % "networks: [{network: private}]",
    "network networks": "{type: OS::Neutron::Net, properties: {name: ours}}",
    "network floatingips": "{type: OS::Neutron::FloatingIP, properties: {floating_network: public}}",
    "block_storage volumes": "{type: OS::Cinder::Volume, properties: {size: 1, description: ours}}",
}
CONFLICTS = {
    "network security-group-rules": """
        {type: OS::Neutron::SecurityGroup, properties: {rules: [{protocol: icmp}, {protocol: udp}]}}""",
    "network ports": """
        {type: OS::Neutron::Port, properties: {network: private, fixed_ips: [ip_address: 10.0.0.9]}}""",
    "compute servers": SERVER % "networks: [{network: private}]",
    "compute os-keypairs": "{type: OS::Nova::KeyPair, properties: {name: ours}}",
    "dns zones": "{type: OS::Designate::Zone, properties: {name: NAME.test., email: a@b.test}}",
}


@pytest.fixture(autouse=True)
def _no_doubt(monkeypatch):
    monkeypatch.setattr("stoker.providers.openstack.marks._DOUBT_SECONDS", 0)


def hold_first_create(cloud, where):
    """Returns a list, which will hold the function that lets the cloud have the request."""
    held = []
    cloud.wire.first(
        1, rf"POST \S*/{where.split()[1]}$", lambda r, send: held.append(send) or answer(r, 504)
    )
    return held


def things(cloud, where):
    mine = {"project_id": cloud.id} if where.startswith("network") else {}
    return {each.get("id") or each["name"] for each in cloud.list(where, **mine)}


@pytest.mark.parametrize("where", TWINS)
def test_a_twin_is_deleted_later(engine, cloud, where):
    held = hold_first_create(cloud, where)
    engine.up(f"resources: {{it: {TWINS[where]}}}")
    ours = things(cloud, where)
    engine.restart()
    engine.runtime.default_cloud = cloud.name
    assert held[0]().ok
    engine.skip(20)
    engine.until(lambda: any(status == "DELETE_COMPLETE" for _, status, _ in engine.events()))
    assert things(cloud, where) == ours
    engine.look()


@pytest.mark.parametrize("deleted", [False, True], ids=["before the delete", "after it"])
def test_a_twin_does_not_outlive_its_stack(engine, cloud, deleted):
    where = "compute servers"
    held = hold_first_create(cloud, where)
    engine.up(f"resources: {{it: {TWINS[where]}}}")
    if deleted:
        engine.down()
    assert held[0]().ok
    if deleted:
        engine.skip(20)
        engine.until(lambda: not things(cloud, where))
    else:
        engine.down()
    assert not things(cloud, where)


@pytest.mark.parametrize("where", CONFLICTS)
def test_a_create_that_conflicts_with_its_own_earlier_one_takes_that(engine, cloud, where):
    held, landed = [], []

    def overtake_the_second(request, send):
        if not held:
            held.append(send)
            return answer(request, 504)
        assert held[0]().ok
        landed.append(things(cloud, where))
        if where == "compute servers":  # Nova takes the port a moment after it has answered
            engine.until(lambda: cloud.list("network ports", device_id=next(iter(landed[0]))))
        return send()

    cloud.wire.first(2, rf"POST \S*/{where.split()[1]}$", overtake_the_second)
    engine.up(f"resources: {{it: {CONFLICTS[where].replace('NAME', cloud.name).strip()}}}")
    assert things(cloud, where) == landed[0]
    engine.look()

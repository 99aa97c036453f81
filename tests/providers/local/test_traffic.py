import socket

import pytest

from stoker.plugin import Failure
from stoker.providers.local.keeper.firewall import OUTSIDE
from tests.providers.local.rig import WEB, Rig, eventually, fetch

HTTP = {"protocol": "tcp", "port_range_min": 80, "port_range_max": 80}


def on(net, **more):
    return [{"network": net.id, **more}]


def test_only_a_router_joins_networks_and_ranges_may_overlap(rig):
    (a, subnet_a), (b, subnet_b), (twin, _) = map(
        rig.network, ("10.1.0.0/24", "10.2.0.0/24", "10.1.0.0/24")
    )
    client = rig.server(networks=on(a))
    servers = [
        rig.server(name=name, networks=on(net, fixed_ip=address), user_data=WEB)
        for name, net, address in (
            ("near", a, "10.1.0.9"),
            ("far", b, "10.2.0.9"),
            ("twin", twin, "10.1.0.9"),
        )
    ]
    for server in servers:
        server.serving()
    assert client.get("10.1.0.9", 10) == "near"
    assert client.get("10.2.0.9") == ""
    router = rig.create("Router")
    rig.create("RouterInterface", router=router.id, subnet=subnet_a.id)
    link = rig.create("RouterInterface", router_id=router.id, subnet_id=subnet_b.id)
    assert client.get("10.2.0.9", 10) == "far"
    router.update(admin_state_up=False)
    assert client.get("10.2.0.9") == ""
    router.update(admin_state_up=True)
    assert client.get("10.2.0.9", 10) == "far"
    link.do("delete")
    assert client.get("10.2.0.9") == ""


def test_a_gateway_translates_addresses_to_the_external_network(rig):
    inside, subnet = rig.network("10.1.0.0/24")
    router = rig.create("Router", external_gateway_info={"network": "public"})
    rig.create("RouterInterface", router=router.id, subnet=subnet.id)
    outer = rig.server(
        name="outer", networks=[{"network": "public"}], security_groups=["open"], user_data=WEB
    )
    assert rig.server(networks=on(inside)).get(outer.serving()["first_address"], 10) == "outer"
    source = router["external_gateway_info"]["external_fixed_ips"][0]["ip_address"]
    eventually(lambda: source in outer.log())


def test_a_server_cannot_reach_the_machines_loopback(rig):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
        assert rig.server().run(f"curl -s -m 5 127.0.0.1:{port}").returncode == 7


def test_security_groups_filter_by_port_group_prefix_and_direction(rig):
    net, _ = rig.network("10.1.0.0/24")
    web, clients = rig.create("SecurityGroup"), rig.create("SecurityGroup")
    server = rig.server(name="web", networks=on(net), security_groups=[web.id], user_data=WEB)
    member = rig.server(networks=on(net), security_groups=[clients.id])
    stranger = rig.server(networks=on(net))
    address = server.serving()["first_address"]
    assert member.get(address) == ""

    by_group = {"remote_mode": "remote_group_id", "remote_group_id": clients.id}
    web.update(
        rules=[
            HTTP | by_group,
            {"protocol": "tcp", "port_range_min": 81, "port_range_max": 90},
            {"protocol": "icmp", "port_range_min": 8},
        ]
    )
    assert (member.get(address, 10), stranger.get(address)) == ("web", "")

    prefix = stranger["first_address"] + "/32"
    rule = rig.create("SecurityGroupRule", security_group=web.id, remote_ip_prefix=prefix, **HTTP)
    assert stranger.get(address, 10) == "web"
    rule.do("delete")
    assert stranger.get(address) == ""

    clients.update(rules=[{"direction": "egress", "protocol": "udp"}])
    assert member.get(address) == ""


def test_a_port_without_security_is_open_and_one_that_is_down_is_not(rig):
    net, _ = rig.network("10.1.0.0/24")
    port = rig.create("Port", network=net.id, security_groups=[])
    server = rig.server(name="web", networks=[{"port": port.id}], user_data=WEB).serving()
    client = rig.server(networks=on(net))
    assert client.get(server["first_address"]) == ""
    port.update(port_security_enabled=False)
    assert client.get(server["first_address"], 10) == "web"
    port.update(admin_state_up=False)
    assert client.get(server["first_address"]) == ""
    port.update(admin_state_up=True, fixed_ips=[{"ip_address": "10.1.0.77"}])
    assert client.get("10.1.0.77", 10) == "web"


def test_ipv6_and_interfaces_added_to_a_running_server(rig):
    six, _ = rig.network("fd00:1::/64", ip_version=6, ipv6_address_mode="slaac")
    mac = {"port_extra_properties": {"mac_address": "FA-16-3E-00-00-01"}}
    server = rig.server(name="web", networks=on(six, **mac), user_data=WEB).serving()
    assert server["first_address"] == "fd00:1::f816:3eff:fe00:1"
    four, subnet = rig.network("10.1.0.0/24")
    client = rig.server(networks=on(four))
    first = client["first_address"]
    client.update(networks=on(four) + on(six))
    assert client.get(f"[{server['first_address']}]", 10) == "web"
    assert client["networks"][four.id] == [first]
    subnet.update(host_routes=[{"destination": "10.9.0.0/16", "nexthop": "10.1.0.200"}])
    assert "10.9.0.0/16 via 10.1.0.200" in client.out("ip route")
    subnet.update(host_routes=[])
    assert "10.9.0.0" not in client.out("ip route")
    client.update(networks=on(six))
    assert first not in client.out("ip address")


def test_a_floating_ip_obeys_the_groups_and_can_move(rig):
    net, _ = rig.network("10.1.0.0/24")
    group = rig.create("SecurityGroup", rules=[HTTP])
    ports = [rig.create("Port", network=net.id, security_groups=[group.id]) for _ in "ab"]
    floating = rig.create("FloatingIP", floating_network="public")
    link = rig.create("FloatingIPAssociation", floatingip_id=floating.id, port_id=ports[0].id)
    for name, port in zip("ab", ports, strict=True):
        rig.server(name=name, networks=[{"port": port.id}], user_data=WEB).serving()
    url = floating.url()
    assert fetch(url) == "a"
    link.update(port_id=ports[1].id)
    assert fetch(url) == "b"
    group.update(rules=[HTTP | {"remote_ip_prefix": "10.1.0.0/24"}])
    assert fetch(url) is None
    group.update(rules=[HTTP])
    assert fetch(floating.url()) == "b"
    link.do("delete")
    assert fetch(url) is None


def test_nftables_itself_judges_what_comes_from_outside(rig):
    group = rig.create("SecurityGroup", rules=[HTTP])
    server = rig.server(name="web", security_groups=[group.id], user_data=WEB).serving()
    as_outsider = f"curl -s -m 1 --interface {OUTSIDE} {server['first_address']}"
    assert server.out(as_outsider) == "web"
    group.update(rules=[HTTP | {"remote_ip_prefix": "10.0.0.0/8"}])
    assert server.run(as_outsider).returncode == 28


def test_removing_a_rule_cuts_connections_through_a_floating_ip(rig):
    group = rig.create("SecurityGroup", rules=[HTTP])
    port = rig.create("Port", network="any", security_groups=[group.id])
    floating = rig.create("FloatingIP", floating_network="public", port_id=port.id)
    rig.server(networks=[{"port": port.id}], user_data=WEB).serving()
    address = (floating["floating_ip_address"], floating["show"]["forwarded_ports"]["80"])
    with socket.create_connection(address, timeout=5) as connection:
        assert fetch(floating.url())
        group.update(rules=[])
        assert connection.recv(1) == b""


def test_a_wide_rule_follows_the_servers_listeners_over_tcp_and_udp(rig):
    echo = (
        "python3 -c \"import socket as k; s = k.socket(type=k.SOCK_DGRAM); s.bind(('', 5353))\n"
        'while True: data, to = s.recvfrom(99); s.sendto(data.upper(), to)" &\n'
    )
    port = rig.create("Port", network="any", security_groups=["not-defined"])
    floating = rig.create("FloatingIP", floating_network="public", port_id=port.id)
    assert floating["show"]["forwarded_ports"] == {}
    rig.server(name="web", networks=[{"port": port.id}], user_data=WEB + echo)

    def forwarded():
        return floating.observe().attributes["show"]["forwarded_ports"]

    eventually(lambda: forwarded().keys() == {"80", "5353/udp"})
    assert fetch(floating.url()) == "web"
    with socket.socket(type=socket.SOCK_DGRAM) as client:
        client.settimeout(5)
        client.sendto(b"hello", (floating["floating_ip_address"], forwarded()["5353/udp"]))
        assert client.recv(99) == b"HELLO"


def test_a_connection_outlives_the_listener_that_accepted_it(rig):
    script = (
        "#!/usr/bin/python3\nimport socket\n"
        "with socket.create_server(('', 7001)) as listener: peer = listener.accept()[0]\n"
        "peer.sendall(peer.recv(9))\n"
    )
    port = rig.create("Port", network="any", security_groups=["not-defined"])
    floating = rig.create("FloatingIP", floating_network="public", port_id=port.id)
    server = rig.server(networks=[{"port": port.id}], user_data=script)
    ports = eventually(lambda: floating.observe().attributes["show"]["forwarded_ports"])
    with socket.create_connection((floating["floating_ip_address"], ports["7001"]), 5) as client:
        server.out("sleep 1.5")  # the keeper looks at a server's listeners each second
        client.sendall(b"hello")
        assert client.recv(9) == b"hello"


def test_a_port_that_the_machine_has_is_moved_and_the_user_is_told(rig):
    floating = rig.create("FloatingIP", floating_network="public")
    address = floating["floating_ip_address"]
    with socket.create_server((address, 9001)):
        rule = {"protocol": "tcp", "port_range_min": 9001, "port_range_max": 9001}
        group = rig.create("SecurityGroup", rules=[rule])
        floating.update(port_id=rig.create("Port", network="any", security_groups=[group.id]).id)
    moved = floating["show"]["forwarded_ports"]["9001"]
    assert moved != 9001
    assert f"port 9001 is at {address}:{moved}" in rig.notes


def test_two_homes_never_share_a_floating_ip(rig, tmp_path):
    address = rig.create("FloatingIP", floating_network="public")["floating_ip_address"]
    other = Rig(tmp_path / "other")
    try:
        with pytest.raises(Failure, match="another Stoker"):
            other.create("FloatingIP", floating_network="public", floating_ip_address=address)
    finally:
        other.down()

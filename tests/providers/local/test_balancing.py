import os
import signal
import time
import urllib.request
from concurrent.futures import ThreadPoolExecutor

import pytest

from stoker.plugin import Failure, Gone
from tests.providers.local.rig import alive, eventually, fetch
from tests.support import haproxy

NASTY = "a\n  server evil 192.0.2.1:1 'x\" # ${HOME} \\"


class Tier:
    def __init__(self, rig, protocol="HTTP", name=None, **pool):
        self.rig, named = rig, {"name": name, "description": name}
        self.balancer = rig.create("LoadBalancer", vip_subnet="private-subnet", **named)
        where = {"loadbalancer": self.balancer.id, "protocol_port": 8181}
        self.listener = rig.create("Listener", protocol=protocol, **where, **named)
        given = {"protocol": protocol, "lb_algorithm": "ROUND_ROBIN"} | named | pool
        self.pool = rig.create("Pool", listener=self.listener.id, **given)
        port = self.balancer["vip_port_id"]
        self.url = rig.create("FloatingIP", floating_network="public", port_id=port).url(8181)
        self.admin = self.balancer["show"]["admin_socket"]

    def server(self, name, **given):
        server = self.rig.server(name=name, user_data=f"#!/bin/sh\n{haproxy.APP}", **given)
        eventually(lambda: server.get("localhost:8080"))
        return server

    def member(self, name, **given):
        address = self.server(name, **given)["first_address"]
        return self.rig.create("PoolMember", pool=self.pool.id, address=address, protocol_port=8080)

    def monitor(self, **given):
        usual = {"type": "HTTP", "delay": 1, "timeout": 5, "max_retries": 3}
        return self.rig.create("HealthMonitor", pool=self.pool.id, **usual | given)

    def pages(self, count=4):
        return sorted(str(fetch(self.url)) for _ in range(count))

    def slow_request(self, threads, seconds):
        answer = threads.submit(fetch, f"{self.url}slow/{seconds}", 20)
        eventually(lambda: any(row["scur"] == "1" for row in haproxy.members(self.admin)))
        return answer


@pytest.mark.parametrize("protocol", ["HTTP", "TCP"])
def test_requests_are_spread_by_weight(rig, protocol):
    tier = Tier(rig, protocol)
    tier.member("a")
    b = tier.member("b")
    assert tier.pages() == ["a", "a", "b", "b"]
    b.update(weight=3)
    assert 11 <= tier.pages(16).count("b") <= 13
    b.update(admin_state_up=False)
    assert tier.pages() == ["a"] * 4


def test_a_plain_member_drains_even_across_a_reload(rig):
    tier = Tier(rig)
    for reload in (False, True):
        member = tier.member("a")
        with ThreadPoolExecutor() as threads:
            answer = tier.slow_request(threads, 1.5)
            if reload:
                tier.pool.update(lb_algorithm="LEAST_CONNECTIONS")
            member.do("delete")
            rig.made[-2].do("delete")
            assert answer.result() == "a"
        assert haproxy.members(tier.admin) == []


def test_draining_ends_at_its_limit(rig):
    tier = Tier(rig)
    given = {"source": tier.server("a").id, "target": tier.pool.id, "port": 8080}
    link = rig.create("Membership", drain=0.2, **given)
    with ThreadPoolExecutor() as threads:
        answer = tier.slow_request(threads, 15)
        link.do("delete")
        assert answer.result() is None
    assert "still open after 0.2 s" in rig.notes and haproxy.members(tier.admin) == []


def test_a_member_gets_no_traffic_until_it_is_healthy_even_across_a_reload(rig):
    tier = Tier(rig)
    monitor = tier.monitor()
    tier.member("a")
    late = rig.server(name="late", user_data="#!/bin/sh\ntrue").booted()
    link = rig.define("Membership", source=late.id, target=tier.balancer.id, port=8080)
    for _ in range(2):
        assert "waiting for" in link.kind.create(link.ctx, link.props).reason
        eventually(lambda: fetch(tier.url))
        assert [row["stot"] != "0" for row in haproxy.members(tier.admin)] == [True, False]
        monitor.update(delay=2)
    late.out(f"exec </dev/null >/dev/null 2>&1\n{haproxy.APP.replace('python3', 'setsid python3')}")
    link.do("create")
    assert "late" in tier.pages()


def test_a_member_on_another_network_is_reached_and_its_network_is_let_go(rig):
    tier = Tier(rig)
    net, subnet = rig.network("10.9.0.0/24")
    member = tier.member("far", networks=[{"network": net.id}])
    assert tier.pages(1) == ["far"]
    for resource in (member, rig.made[-2], subnet, net):
        resource.do("delete")


@pytest.mark.parametrize(
    "pool",
    [
        {"session_persistence": {"type": "HTTP_COOKIE"}},
        {"session_persistence": {"type": "APP_COOKIE", "cookie_name": "session"}},
        {"session_persistence": {"type": "SOURCE_IP"}},
        {"lb_algorithm": "SOURCE_IP"},
    ],
)
def test_a_client_can_stay_with_its_member(rig, pool):
    tier = Tier(rig, **pool)
    for name in "ab":
        tier.member(name)
    handlers = (urllib.request.ProxyHandler({}), urllib.request.HTTPCookieProcessor())
    browser = urllib.request.build_opener(*handlers)
    assert len({browser.open(tier.url, timeout=5).read() for _ in range(6)}) == 1


def test_a_listener_lets_in_only_the_allowed_ranges(rig):
    tier = Tier(rig)
    tier.member("a")
    tier.listener.update(allowed_cidrs=["10.128.0.0/20"], connection_limit=50)
    eventually(lambda: fetch(tier.url) is None)
    assert rig.made[-2].get(f"{tier.balancer['vip_address']}:8181") == "a"


def test_text_from_a_template_stays_text(rig):
    tier = Tier(rig, name=NASTY)
    tier.monitor(url_path=f"/{NASTY}", expected_codes="200-204, 301")
    tier.member("a")
    eventually(lambda: fetch(tier.url))
    assert len(haproxy.members(tier.admin)) == 1
    assert "/a%0A%20%20server%20evil" in rig.made[-2].out("cat /srv/log")


def test_what_is_done_to_haproxy_by_hand_is_seen(rig):
    tier = Tier(rig)
    member = tier.member("a")
    name = f"{tier.pool.id}/{member.id}"
    haproxy.ask(tier.admin, f"set server {name} weight 9")
    assert member.observe().properties == {"weight": 9}
    member.update()
    assert member.observe().properties == {"weight": 1}
    haproxy.ask(tier.admin, f"set server {name} state maint")
    assert "MAINT" in member.observe().error
    assert member.do("repair").observe().error is None and tier.pages(1) == ["a"]
    haproxy.ask(tier.admin, f"set server {name} state maint")
    haproxy.ask(tier.admin, f"del server {name}")
    assert member.observe() == Gone()


def test_a_member_that_fails_its_monitor_is_degraded_with_the_reason(rig):
    """Its server, whose boot failed, is degraded only while it does not pass."""
    tier = Tier(rig)
    server = rig.server(name="a", user_data=f"#!/bin/sh\n{haproxy.APP}exit 3").booted()
    given = {"pool": tier.pool.id, "address": server["first_address"], "protocol_port": 8080}
    member = rig.create("PoolMember", **given)
    assert member.observe().healthy is None and "boot failed" in server.observe().degraded
    monitor = tier.monitor(delay=0, timeout=1, max_retries=1)
    eventually(lambda: member.observe().healthy and not server.observe().degraded)
    assert member.observe().degraded is None

    def fails(why):
        said = f"{server['first_address']}, port 8080, fails its monitor: {why}"
        eventually(lambda: member.observe().degraded == said)
        assert (member.observe().healthy, member.observe().error) == (False, None)

    monitor.update(http_method="PUT")
    fails("it answered 501")
    monitor.update(http_method="GET", url_path="/slow/30")
    fails("the request timed out")
    server.out("kill $(cat /srv/pid)")
    fails("the connection was refused")
    assert "boot failed" in server.observe().degraded


def test_haproxy_is_started_again_when_it_dies_and_ends_with_the_keeper(rig):
    tier = Tier(rig)
    tier.member("a")
    os.kill(haproxy.pid(tier.admin), signal.SIGKILL)
    time.sleep(0.05)
    eventually(lambda: fetch(tier.url) == "a")
    process = haproxy.pid(tier.admin)
    rig.reboot()
    eventually(lambda: not alive(process))
    rig.restart()
    assert len(haproxy.members(tier.admin)) == 1


def test_what_octavia_refuses_is_refused(rig):
    tier = Tier(rig)
    with pytest.raises(Failure, match=r"the port 8181 of .* is in use"):
        rig.create("Listener", loadbalancer=tier.balancer.id, protocol="TCP", protocol_port=8181)
    with pytest.raises(Failure, match="a TCP pool cannot serve a HTTP listener"):
        rig.create("Pool", listener=tier.listener.id, protocol="TCP", lb_algorithm="ROUND_ROBIN")
    with pytest.raises(Failure, match="loopback"):
        rig.create("PoolMember", pool=tier.pool.id, address="127.0.0.1", protocol_port=80)


def test_haproxy_takes_each_sort_of_pool_and_monitor(rig):
    tier = Tier(rig, "TCP", tls_enabled=True)
    checked = {"monitor_address": "10.128.0.9", "monitor_port": 81}
    for sort in ("HTTPS", "TCP", "PING"):
        tier.monitor(type=sort, delay=0, timeout=10**9)
    for address in ("10.128.0.9", "fd00::9"):
        given = checked | {"address": address, "monitor_address": address}
        rig.create("PoolMember", pool=tier.pool.id, protocol_port=443, **given)
    tier.monitor(type="HTTPS", http_method="HEAD")
    tier.pool.update(tls_enabled=False)
    rig.create("Pool", loadbalancer=tier.balancer.id, protocol="PROXY", lb_algorithm="SOURCE_IP")
    rig.create("PoolMember", pool=rig.made[-1].id, address="10.128.0.9", protocol_port=80)
    assert len(haproxy.members(tier.admin)) == 3

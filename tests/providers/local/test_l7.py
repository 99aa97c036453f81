"""L7 policies and TLS, on the real HAProxy."""

import http.client
import socket
import ssl
from urllib.parse import urlsplit

import pytest

from stoker.plugin import Failure
from tests.providers.local.test_balancing import NASTY, Tier
from tests.support.certificates import Certificate
from tests.support.server import eventually


def get(url, path="/", trusting=None, host="www.test", **headers):
    """The page, or the status and the location. With `trusting`, by TLS."""
    place = urlsplit(url)
    connection = http.client.HTTPConnection(host, timeout=10)
    connection.sock = socket.create_connection((place.hostname, place.port), 10)
    try:
        if trusting:
            context = ssl.create_default_context(cadata=trusting.pem)
            connection.sock = context.wrap_socket(connection.sock, server_hostname=host)
        connection.request("GET", path, headers=headers)
        answer = connection.getresponse()
        page = answer.read().decode()
        return page if answer.status == 200 else (answer.status, answer.headers["Location"])
    finally:
        connection.close()


def test_requests_are_routed_redirected_and_rejected(rig):
    tier = Tier(rig)
    tier.member("a")
    pool = rig.create(
        "Pool", loadbalancer=tier.balancer.id, protocol="HTTP", lb_algorithm="SOURCE_IP"
    )
    rig.create(
        "PoolMember", pool=pool.id, address=tier.server("b")["first_address"], protocol_port=8080
    )
    policy = rig.create(
        "L7Policy", listener=tier.listener.id, action="REDIRECT_TO_POOL", redirect_pool=pool.id
    )
    assert get(tier.url) == "a"  # with no rule it matches nothing
    rule = rig.create("L7Rule", l7policy=policy.id, type="PATH", compare_type="EQUAL_TO", value="/")
    odd = "-x 'y\" # ${HOME} \\"
    for kind, comparison, value, hit, miss in [
        ("PATH", "STARTS_WITH", "/api", {"path": "/api/1"}, {"path": "/1/api"}),
        ("PATH", "REGEX", r"^/\d+$", {"path": "/12?a"}, {"path": "/12a"}),
        ("FILE_TYPE", "EQUAL_TO", "jpg", {"path": "/a.b/c.d.jpg"}, {"path": "/a.jpg/jpg"}),
        ("HOST_NAME", "ENDS_WITH", ".b.test", {"host": "A.B.test"}, {"host": "b.test"}),
        ("HEADER", "EQUAL_TO", odd, {"k": odd}, {"k": "-x"}),
        ("COOKIE", "CONTAINS", "et", {"Cookie": "j=1; k=beta"}, {"Cookie": "j=beta"}),
    ]:
        rule.update(type=kind, compare_type=comparison, value=value, key="k")
        assert (get(tier.url, **hit), get(tier.url, **miss)) == ("b", "a"), kind
    rule.update(type="PATH", value=NASTY, invert=True)
    assert get(tier.url) == "b"
    address = urlsplit(tier.url)
    with socket.create_connection((address.hostname, address.port or 80)) as client:
        client.sendall(b"GET /slow/2 HTTP/1.0\r\n\r\n")
        eventually(lambda: rig.cloud.open_connections(pool.ctx, pool.id) == 1)
        assert rig.cloud.open_connections(pool.ctx, tier.pool.id) == 0
    rig.create("L7Rule", l7policy=policy.id, type="PATH", compare_type="EQUAL_TO", value="/both")
    assert (get(tier.url, "/both"), get(tier.url)) == ("b", "a")
    away = "https://www.test/a%20b?c=%[src]#d"
    policy.update(action="REDIRECT_TO_URL", redirect_pool=None, redirect_url=away)
    assert get(tier.url, "/both") == (302, away)
    policy.update(action="REJECT", redirect_url=None)
    assert get(tier.url, "/both") == (403, None)
    policy.update(admin_state_up=False)
    assert get(tier.url, "/both") == "a"


def test_tls_is_terminated_with_the_certificate_for_the_name(rig):
    tier, own, other = Tier(rig), Certificate("www.test"), Certificate("api.test")
    tier.member("a")
    pem, key, wrong = (rig.create("Secret", payload=e).id for e in (own.pem, own.key, other.key))
    listener = rig.create(
        "Listener",
        loadbalancer=tier.balancer.id,
        protocol="TERMINATED_HTTPS",
        protocol_port=8443,
        default_pool=tier.pool.id,
        default_tls_container_ref=rig.create(
            "CertificateContainer", certificate_ref=pem, private_key_ref=key
        ).id,
    )
    port = tier.balancer["vip_port_id"]
    url = next(r for r in rig.made if r.attributes.get("port_id") == port).url(8443)
    assert get(url, trusting=own) == "a"
    with pytest.raises(ssl.SSLCertVerificationError):
        get(url, trusting=other, host="api.test")
    listener.update(sni_container_refs=[rig.create("Secret", **other.as_secret).id])
    assert (get(url, trusting=other, host="api.test"), get(url, trusting=own)) == ("a", "a")
    assert "PRIVATE" not in str(listener.attributes)

    mismatched = rig.create("CertificateContainer", certificate_ref=pem, private_key_ref=wrong)
    for ref, why in ((mismatched.id, "not its certificate's"), (pem, "cannot be a listener's")):
        with pytest.raises(Failure, match=why):
            listener.update(default_tls_container_ref=ref)
    assert get(url, trusting=own) == "a"

"""Barbican's secrets, and a listener that terminates TLS with them."""

import json

from tests.support.certificates import Certificate
from tests.support.stack import template

PAYLOADS = """
convergence: {drift: repair}
resources:
  text: {type: OS::Barbican::Secret, properties: {payload: sésame}}
  bytes:
    type: OS::Barbican::Secret
    properties: {payload: /w==, payload_content_type: application/octet-stream, payload_content_encoding: base64}
  pair: {type: OS::Barbican::Order, properties: {name: a_order, type: asymmetric, algorithm: rsa, bit_length: 2048}}
outputs:
  text: {value: {get_attr: [text, decrypted_payload]}}
  bytes: {value: {get_attr: [bytes, decrypted_payload]}}
  key: {value: {get_attr: [pair, private_key]}}
"""


def tier(certificate, other):
    def secret(**properties):
        return {"type": "OS::Barbican::Secret", "properties": properties}

    def of(kind, **properties):
        return {"type": f"OS::{kind}", "properties": properties}

    pem, key, lb, box, sni = ({"get_resource": n} for n in ("pem", "key", "lb", "box", "sni"))
    resources = {
        "pem": secret(payload=certificate.pem),
        "key": secret(payload=certificate.key),
        "sni": secret(**other.as_secret),
        "box": of("Barbican::CertificateContainer", certificate_ref=pem, private_key_ref=key),
        "lb": of("Octavia::LoadBalancer", vip_subnet="private-subnet"),
        "front": of(
            "Octavia::Listener",
            loadbalancer=lb,
            protocol="TERMINATED_HTTPS",
            protocol_port=443,
            default_tls_container_ref=box,
            sni_container_refs=[sni],
        ),
    }
    return json.dumps(template(resources))


def test_payloads_are_read_back_and_a_lost_one_is_not_made_again(engine, cloud):
    outputs = engine.up(PAYLOADS)
    assert (outputs["text"], outputs["bytes"]) == ("sésame", "/w==")
    assert outputs["key"].startswith("-----BEGIN PRIVATE KEY")
    assert "sésame" not in str(engine.events())
    cloud.wire.seen.clear()
    assert engine.look() == outputs and cloud.wire.matching("/payload") == []
    cloud.do("DELETE", f"key_manager {engine.instance('text').physical_id}")
    engine.look("held")
    assert cloud.wire.writes == []


def test_a_listeners_certificate_is_renewed_in_place(engine, cloud):
    other = Certificate("api.test")
    engine.up(tier(Certificate("www.test"), other))
    listener, old = (engine.instance(name).physical_id for name in ("front", "box"))
    engine.up(tier(Certificate("www.test"), other))
    real = cloud.get(f"load_balancer lbaas/listeners/{listener}")
    assert real["default_tls_container_ref"] == engine.instance("box").physical_id != old
    assert real["sni_container_refs"] == [engine.instance("sni").physical_id]
    assert cloud.get(f"key_manager {old}") is None
    engine.look()

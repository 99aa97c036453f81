"""A server for strangers calls no loopback address on a template's word."""

import pytest

from stoker.engine.runtime.egress import Egress

CASES = {
    "Custom::Thing": "ServiceToken: URL",
    "Stoker::DNS::Zone": "name: example.org, server: localhost, port: PORT",
    "Stoker::Etcd::Tree": "endpoints: [URL], prefix: /a, values: {a: 1}",
    "Stoker::IPAM::Pool": "cidr: 192.0.2.0/24, netbox: {url: URL, token: t}",
    "Stoker::Lookup": "url: URL",
}


def refusal(engine, kind, properties):
    engine.runtime.egress = Egress(public_only=True)
    source = f"resources: {{it: {{type: '{kind}', properties: {{{properties}}}}}}}"
    engine.up(source, ends="FAILED")
    return engine.stack.reason


@pytest.mark.parametrize("kind", CASES)
def test_a_type_asks_the_policy(engine, web, kind):
    calls = []
    web.answer = calls.append
    given = CASES[kind].replace("URL", f"'{web.url}'").replace("PORT", web.url.rpartition(":")[2])
    assert "may not be called" in refusal(engine, kind, given) and not calls


def test_puppet_is_off(engine):
    assert "Puppet is off" in refusal(engine, "Stoker::Puppet::Settings", "classes: [keystone]")

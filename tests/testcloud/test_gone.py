"""Nothing is gone until its own service says so."""

import pytest

from tests.testcloud.wire import answer, page, rewritten

EVERYTHING = """
convergence: {drift: repair}
resources:
  router: {type: OS::Neutron::Router, properties: {external_gateway_info: {network: public}}}
  interface:
    type: OS::Neutron::RouterInterface
    properties: {router: {get_resource: router}, subnet: private-subnet}
  server:
    type: OS::Nova::Server
    properties: {image: tiny, flavor: m1.tiny, networks: [{network: private}]}
    relationships: [{member_of: {target: pool, port: 80, drain: 0}}, {named_in: zone}]
  volume: {type: OS::Cinder::Volume, properties: {size: 1}, relationships: [attached_to: server]}
  key: {type: OS::Nova::KeyPair, properties: {name: k}}
  lb: {type: OS::Octavia::LoadBalancer, properties: {vip_subnet: private-subnet}}
  pool:
    type: OS::Octavia::Pool
    properties: {loadbalancer: {get_resource: lb}, protocol: HTTP, lb_algorithm: ROUND_ROBIN}
  zone: {type: OS::Designate::Zone, properties: {name: NAME.test., email: a@example.org}}
  www:
    type: OS::Designate::RecordSet
    properties: {zone: {get_resource: zone}, name: www, type: A, records: [192.0.2.1]}
  alarm: {type: OS::Aodh::EventAlarm, properties: {event_type: x}}
outputs: {address: {value: {get_attr: [server, first_address]}}}
"""
NO_LOGIN = r"^(?!.*auth/tokens)"


def keystones(request, _):
    error = {"code": 404, "message": "Could not find project: 7.", "title": "Not Found"}
    return answer(request, 404, {"error": error})


def wrong_route(request, send):
    """The service itself answers, about a path that it does not have."""
    base, _, last = request.url.partition("?")[0].rpartition("/")
    request.url = f"{base}/elsewhere/nowhere/{last}/x"
    return send()


LIES = [
    lambda request, _: page(request),
    lambda request, _: answer(request, 404, {"message": f"Cannot GET {request.path_url}"}),
    keystones,
    wrong_route,
    lambda request, _: answer(request, 200, {"status": "maintenance"}),
]


def ids(engine):
    return {name: each.physical_id for name, each in engine.instances().items()}


def real(engine):
    return {name for name, each in engine.instances().items() if not each.inner_id}


def empty_lists(request, send):
    def empty(body):
        for each in body.values() if type(body) is dict else [body]:
            if type(each) is list and not (type(body) is dict and "id" in body):
                each.clear()

    response = send()
    return rewritten(response, empty) if response.status_code == 200 else response


def test_no_other_404_and_no_partial_list_makes_a_poll_forget_anything(engine, cloud):
    outputs = engine.up(EVERYTHING.replace("NAME", cloud.name))
    engine.look()
    first, census, wire = ids(engine), cloud.census(), cloud.wire
    wire.seen.clear()
    for number, lie in enumerate(LIES):
        wire.on(NO_LOGIN, lie)
        if number == 0:  # so that even the services' versions are asked for amid the lies
            engine.restart()
        engine.look("failing")
        engine.until(lambda: engine.findings().keys() >= real(engine))
        assert not any(each["observed"] for each in engine.findings().values())
        wire.rules.clear()
        engine.look()
    events = len(engine.events())
    wire.on(r"^GET /.*(s|detail)(\?|$)", empty_lists)
    engine.look()
    assert engine.events()[events:] == []
    assert (wire.writes, ids(engine), engine.outputs) == ([], first, outputs)
    assert cloud.census() == census


@pytest.mark.parametrize("method", ["DELETE|PUT", "[A-Z]+"], ids=["writes", "all requests"])
def test_a_delete_outlasts_a_404_that_is_not_the_services_own(engine, cloud, method):
    """Each path is lied about twice. The fixture checks that nothing is left."""
    engine.up(EVERYTHING.replace("NAME", cloud.name))
    told = []

    def lie(request, send):
        told.append(line := (request.method, request.url))
        return LIES[len(told) % 3](request, send) if told.count(line) <= 2 else send()

    cloud.wire.on(rf"^({method}) (?!.*auth/tokens)", lie)
    engine.down()
    assert any("is not Nova's own" in reason for _, _, reason in engine.events("server"))
    assert cloud.list("compute servers") == []


def test_a_proxys_404_for_a_login_is_waited_out(engine, cloud):
    engine.up("resources: {net: {type: OS::Neutron::Net}}")
    cloud.wire.first(2, "POST .*auth/tokens", lambda request, _: page(request))
    engine.restart()
    engine.down()
    assert len(cloud.wire.matching("POST .*auth/tokens")) == 3

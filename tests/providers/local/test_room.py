"""A replacement on a subnet that is full."""

from stoker.engine.service.requests import Options
from tests.hot.rig import blueprint

TEMPLATE = """
    parameters: {order: {type: string, default: create_first}}
    resources:
      net: {type: OS::Neutron::Net, properties: {name: small}}
      subnet:
        type: OS::Neutron::Subnet
        properties: {network: {get_resource: net}, cidr: 10.9.0.0/29}
      ports:
        type: OS::Heat::ResourceGroup
        replacement: {get_param: order}
        update_policy: %s
        depends_on: subnet
        properties:
          count: %d
          resource_def:
            type: OS::Neutron::Port
            properties: {network: {get_resource: net}, replacement_policy: REPLACE_ALWAYS}
"""


def test_a_plan_warns_of_too_few_addresses_and_each_way_round_it_works(engine):
    def warnings(*arguments, **parameters):
        bundle = blueprint(TEMPLATE % arguments, **parameters).bundle
        found = engine.requests.plan_update(engine.stack, bundle, Options())
        return [each for each in found.reports if each.kind == "room"]

    one_by_one = "{rolling_update: {max_batch_size: 1, min_in_service: %d}}"
    engine.up(TEMPLATE % ("{}", 4))
    (warning,) = warnings("{}", 4)
    assert warning.message == (
        "there is no room to replace ports.0, ports.1, ports.2 and 1 more: of addresses in "
        "10.9.0.0/29, on the network small, the update needs 4 more, and 1 is free"
    )
    assert "delete_first" in warning.hint and "max_batch_size" in warning.hint
    assert "needs 2 more" in warnings(one_by_one % 4, 4)[0].message
    assert "delete_first" not in warnings("{}", 6)[0].hint
    assert not warnings(one_by_one % 0, 4) and not warnings("{}", 4, order="delete_first")
    engine.up(TEMPLATE % (one_by_one % 0, 4))
    engine.up(TEMPLATE % ("{}", 4), order="delete_first")
    engine.up(TEMPLATE % ("{}", 4), ends="FAILED")
    assert "no free address" in engine.stack.reason
    engine.down()

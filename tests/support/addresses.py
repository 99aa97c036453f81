"""A template with a group of addresses."""

from tests.support.stack import template


def addresses(count, label="", **pool):
    given = {"pool": {"get_resource": "pool"}, **({"dns_name": label} if label else {})}
    member = {"type": "Stoker::IPAM::Address", "properties": given}
    group = {"count": count, "resource_def": member}
    return template(
        {
            "pool": {"type": "Stoker::IPAM::Pool", "properties": pool},
            "all": {"type": "OS::Heat::ResourceGroup", "properties": group},
        },
        outputs={"addresses": {"value": {"get_attr": ["all", "address"]}}},
        convergence={"drift": "repair"},
    )

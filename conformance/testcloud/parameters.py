"""Values for a public template's parameters, as its user would give them on the test cloud."""

import re

from stoker.hot.constraints import AllowedValues, CustomConstraint
from stoker.providers.schemas.keypair import generate

KEY = generate("ssh")[0]
FUTURE = "2099-01-01T00:00:00"
BY_CONSTRAINT = {
    "glance.image": "tiny",
    "nova.flavor": "m1.tiny",
    "nova.keypair": "mine",
    "ip_addr": "10.0.0.200",
    "net_cidr": "10.7.0.0/24",
}
THE_CLOUDS_OWN = {
    r"flavor|instance_type": "m1.tiny",
    r"image(_\w*name|_id|$)": "tiny",
    r"pub(lic)?_?(ssh_)?keys?$": KEY,
    r"^(ssh_)?key(pair)?(_name)?$|pubkey_name": "mine",
    r"(public|external|floating_ip|syseleven)_net(work)?(_id)?$": "{public}",
    r"^(private_|fixed_)?net(work)?(_id)?$": "{network}",
    r"^(private_|fixed_)?sub_?net(work)?(_id)?$": "{subnet}",
    r"^(availability_)?zone$": "nova",
    r"^expiration$": FUTURE,
    r"^(volume_type|host_aggregate)_name$": "{unique}",
}
"""These replace a default too, since that names something of another cloud."""
IF_REQUIRED = {
    r"^parent_region_id$": "{unique}-parent",
    r"^(region_id|domain_name)$": "{unique}",
    r"^availability_zone_name$": "nova",
    r"^region$": "RegionOne",
    r"^(public|internal|admin)_url$": "http://127.0.0.1:9/",
    r"cidr": "10.5.0.0/24",
    r"gateway": "10.5.0.1",
    r"pool_start": "10.5.0.10",
    r"pool_end": "10.5.0.99",
    r"sec(urity)?_?group": "default",
    r"_ip$|dns_servers": "10.0.0.200",
    r"whitelist": "10.0.0.0/8",
    r"ssh_keys": KEY,
    r"pass": "Secret12",
    r"^net\d|_net$": "{network}",
    r"volume_size": "1",
    r"volume_type": "__DEFAULT__",
    r"_port$": "8080",
}
BY_TYPE = {"number": 1, "boolean": True, "comma_delimited_list": "", "string": "text"}


def values_for(parameters, **ids):
    """`ids` are those of the project's `public` network, its own `network`, and its `subnet`.

    `unique` is a name that nothing else has.
    """
    found = {name: _value(name, parameter, ids) for name, parameter in parameters.items()}
    return {name: value for name, value in found.items() if value is not None}


def _matching(table, name, ids):
    return next((v.format(**ids) for key, v in table.items() if re.search(key, name.lower())), None)


def _value(name, parameter, ids):
    constraints = {c.name for c in parameter.constraints if type(c) is CustomConstraint}
    allowed = next((c.values for c in parameter.constraints if type(c) is AllowedValues), ())
    if parameter.type == "json":
        return _within(parameter.default or {}, ids)
    if name == "encryption_key_size":
        return 256  # the longest that Barbican makes in software
    if "m1.small" in allowed:
        return "m1.small"
    if parameter.type in ("string", "comma_delimited_list"):
        if own := _matching(THE_CLOUDS_OWN, name, ids):
            return own
        for constraint in constraints & BY_CONSTRAINT.keys():
            if parameter.default is None or "." in constraint:
                return BY_CONSTRAINT[constraint]
    if parameter.default is not None:
        return None
    return next(iter(allowed), None) or _matching(IF_REQUIRED, name, ids) or BY_TYPE[parameter.type]


def _within(value, ids):
    if type(value) is not dict:
        return value
    return {
        key: (type(item) is str and _matching(THE_CLOUDS_OWN, key, ids)) or _within(item, ids)
        for key, item in value.items()
    }

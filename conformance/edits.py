"""Seeded random edits of public templates, of the sorts that their users make."""

import copy
import json
import os
import random
from dataclasses import dataclass
from pathlib import Path

from heatclient.common import template_utils

from conformance.outside import SHARED
from conformance.testcloud.parameters import values_for
from stoker.graph.model.blueprint import Blueprint, Bundle

TEMPLATES = Path(__file__).with_name("edited.txt").read_text().split()
FIRST = int(os.environ.get("STOKER_TEST_SEED", "0"))

REPLACING = {
    "OS::Nova::Server": {"user_data": "#!/bin/sh\ntrue\n", "user_data_format": "RAW"},
    "OS::Neutron::Port": {"value_specs": {"description": "another"}},
    "OS::Neutron::Subnet": {"ip_version": 4, "value_specs": {"description": "another"}},
    "OS::Neutron::FloatingIP": {"value_specs": {"description": "another"}},
    "OS::Cinder::Volume": {"scheduler_hints": {"query": "[]"}},
    "OS::Heat::CloudConfig": {"cloud_config": {"timezone": "UTC"}},
}
"""Properties that make a new resource of each type."""
COPIED = ("Server", "Volume", "SecurityGroup", "Router", "CloudConfig", "Port", "FloatingIP")


def seeds(usual):
    return range(FIRST, FIRST + int(os.environ.get("STOKER_TEST_EDITS", usual)))


@dataclass
class Edited:
    path: str
    sort: str
    what: str
    before: dict
    after: dict
    files: dict

    def __str__(self):
        return f"{self.path}: {self.sort} {self.what}"

    def parameters(self, **ids):
        return values_for(Blueprint(Bundle(self.before)).template.parameters, **ids)

    def mentions(self, word):
        return word in json.dumps([self.before, self.files])


def edited(seed):
    """The sorts take turns, each on a random template that it applies to."""
    edit, chance = EDITS[seed % len(EDITS)], random.Random(seed)
    for path in chance.sample(TEMPLATES, len(TEMPLATES)):
        found, before = template_utils.get_template_contents(str(SHARED / "corpus" / path))
        files = {
            name: text.decode() if type(text) is bytes else text for name, text in found.items()
        }
        for each in before["resources"].values():
            if each["type"] == "OS::Nova::Server":  # or Heat cannot create it
                given = each["properties"]
                if not isinstance(given.get("networks"), list):
                    given["networks"] = [{"network": "private"}]
        after = json.loads(json.dumps(before))  # which also undoes YAML's aliases
        for name in chance.sample(sorted(after["resources"]), len(after["resources"])):
            if what := edit(after, name, files, chance):
                return Edited(path, edit.__name__, what, before, after, files)
    raise LookupError(f"no template allows {edit.__name__}")


def _maps(value):
    if isinstance(value, dict):
        yield value
    for item in value.values() if isinstance(value, dict) else value:
        if isinstance(item, dict | list):
            yield from _maps(item)


def _reads(value, name):
    """The calls of get_resource and get_attr that read a resource."""
    return [
        each
        for each in _maps(value)
        if name in (each.get("get_resource"), (each.get("get_attr") or [None])[0])
    ]


def _point(call, name):
    if "get_attr" in call:
        call["get_attr"][0] = name
    else:
        call["get_resource"] = name


def _replace_in_depends_on(template, name, others):
    for each in template["resources"].values():
        needs = each.get("depends_on") or []
        needs = [needs] if isinstance(needs, str) else needs
        if name in needs:
            each["depends_on"] = [*(need for need in needs if need != name), *others]


def rename(template, name, files, chance):
    resources, new = template["resources"], f"{name}_renamed"
    resources[new] = resources.pop(name)
    for call in _reads(template, name):
        _point(call, new)
    _replace_in_depends_on(template, name, [new])
    return f"{name} ({resources[new]['type']})"


def move(template, name, files, chance):
    """Into a nested template of its own, which stands in for it."""
    moved = template["resources"][name]
    attributes = {call["get_attr"][1] for call in _reads(template, name) if "get_attr" in call}
    if (
        not moved["type"].startswith("OS::")
        or moved["type"].endswith("Group")
        or "show" in attributes
    ):
        return None
    given = moved.get("properties") or {}
    inner = {key: {"get_param": ["given", key]} for key in given}
    outputs = {each: {"value": {"get_attr": ["it", each]}} for each in attributes}
    files["file:///moved.yaml"] = json.dumps(
        {
            "heat_template_version": "2021-04-16",
            "parameters": {"given": {"type": "json"}},
            "resources": {"it": {"type": moved["type"], "properties": inner}},
            "outputs": outputs | {"OS::stack_id": {"value": {"get_resource": "it"}}},
        }
    )
    what = f"{name} ({moved['type']})"
    moved |= {"type": "file:///moved.yaml", "properties": {"given": given}}
    return what


def retarget(template, name, files, chance):
    """Make a second one like it, and have one of its users read that."""
    resources = template["resources"]
    users = [user for user in sorted(resources) if _reads(resources[user], name)]
    if not users or not resources[name]["type"].endswith(COPIED):
        return None
    resources[f"{name}_2"] = second = copy.deepcopy(resources[name])
    second.get("properties", {}).pop("name", None)
    user = chance.choice(users)
    for call in _reads(resources[user], name):
        _point(call, f"{name}_2")
    return f"{user} ({resources[user]['type']}) to a second {name} ({second['type']})"


def set_to_null(template, name, files, chance):
    resource = template["resources"][name]
    if given := resource.get("properties"):
        key = chance.choice(sorted(given))
        given[key] = None
        return f"{key} of {name} ({resource['type']})"
    return None


def remove(template, name, files, chance):
    """A resource that no other reads, or else one of its properties."""
    resources, kind = template["resources"], template["resources"][name]["type"]
    if len(resources) > 1 and not _reads(resources, name):
        del resources[name]
        _replace_in_depends_on(template, name, [])
        outputs = template.get("outputs") or {}
        template["outputs"] = {k: v for k, v in outputs.items() if not _reads(v, name)}
        return f"{name} ({kind})"
    if given := resources[name].get("properties"):
        key = chance.choice(sorted(given))
        del given[key]
        return f"{key} of {name} ({kind})"
    return None


def reorder(template, name, files, chance):
    resource = template["resources"][name]
    given = resource.get("properties") or {}
    if lists := [key for key in sorted(given) if type(given[key]) is list and len(given[key]) > 1]:
        key = chance.choice(lists)
        given[key].reverse()
        return f"{key} of {name} ({resource['type']})"
    return None


def replace(template, name, files, chance):
    resource = template["resources"][name]
    if changes := REPLACING.get(resource["type"]):
        resource["properties"] = (resource.get("properties") or {}) | changes
        return f"{name} ({resource['type']})"
    return None


EDITS = [rename, move, retarget, set_to_null, remove, reorder, replace]

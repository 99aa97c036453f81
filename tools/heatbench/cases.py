"""The stacks that are timed, with the outputs that each must give."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import yaml

Json = dict[str, Any]


@dataclass
class Case:
    """A template with a parameter `x` that exactly one resource reads."""

    name: str
    resources: Json
    outputs: Json
    expect: Callable[[str], Json]
    files: dict[str, str] = field(default_factory=dict)
    stacks: int = 1
    nested_count: int = 0

    def body(self, x: str) -> Json:
        template = hot({"x": {"type": "string"}}, self.resources, self.outputs)
        return {"template": template, "files": self.files, "parameters": {"x": x}}


def hot(parameters: Json, resources: Json, outputs: Json) -> Json:
    return {
        "heat_template_version": "2018-08-31",
        "parameters": parameters,
        "resources": resources,
        "outputs": {key: {"value": v} for key, v in outputs.items()},
    }


def value(of: object) -> Json:
    return {"type": "OS::Heat::Value", "properties": {"value": of}}


def attr(resource: str, name: str = "value") -> Json:
    return {"get_attr": [resource, name]}


def join(*parts: object) -> Json:
    return {"list_join": ["-", list(parts)]}


def flat(name: str, n: int, stacks: int = 1) -> Case:
    resources = {f"r{i}": value(f"v{i}" if i else {"get_param": "x"}) for i in range(n)}
    outputs = {"all": [attr(r) for r in resources]}
    rest = [f"v{i}" for i in range(1, n)]
    return Case(name, resources, outputs, lambda x: {"all": [x, *rest]}, stacks=stacks)


def chain(n: int) -> Case:
    """`x` enters at the last link, so that an update changes one resource."""
    resources = {"r0": value("0")}
    for i in range(1, n):
        link = {"get_param": "x"} if i == n - 1 else str(i)
        resources[f"r{i}"] = value(join(attr(f"r{i - 1}"), link))
    head = "-".join(map(str, range(n - 1)))
    outputs = {"end": attr(f"r{n - 1}")}
    return Case(f"chain{n}", resources, outputs, lambda x: {"end": f"{head}-{x}"})


def group(n: int) -> Case:
    """`x` feeds one resource beside the group; the group itself never changes."""
    member = hot(
        {"index": {"type": "string"}},
        {
            "a": value(join("m", {"get_param": "index"})),
            "b": value(join(attr("a"), "b")),
            "c": value(join(attr("b"), "c")),
        },
        {"out": attr("c")},
    )
    definition = {"type": "member.yaml", "properties": {"index": "%index%"}}
    resources = {
        "group": {
            "type": "OS::Heat::ResourceGroup",
            "properties": {"count": n, "resource_def": definition},
        },
        "side": value({"get_param": "x"}),
    }
    members = [f"m-{i}-b-c" for i in range(n)]
    return Case(
        f"group{n}",
        resources,
        {"members": attr("group", "out"), "side": attr("side")},
        lambda x: {"members": members, "side": x},
        files={"member.yaml": yaml.safe_dump(member)},
        nested_count=2 + 4 * n,
    )

"""Swift's containers, and the signals that are left in one."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any, ClassVar

from stoker.plugin import Attribute, Problem, Range, ResourceType, Schema, prop

_HEADER_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)


class Container(ResourceType):
    """A container of objects. Its id is its name."""

    class Properties(Schema):
        name: str | None = prop("Its name.", replaces=True)
        readers: str | None = prop("Who may read it.", name="X-Container-Read")
        writers: str | None = prop("Who may write to it.", name="X-Container-Write")
        metadata: dict[str, Any] = prop("Its metadata.", name="X-Container-Meta", default={})
        account_metadata: dict[str, Any] = prop(
            "Metadata for the project's account, which stays when the container goes.",
            name="X-Account-Meta",
            default={},
        )
        purge: bool = prop(
            "Whether its objects are deleted with it. Otherwise it must be empty.",
            name="PurgeOnDelete",
            default=False,
        )

    holds_data = True
    attributes: ClassVar = {
        "DomainName": Attribute("Swift's host.", "string"),
        "WebsiteURL": Attribute("Its URL.", "string"),
        "RootURL": Attribute("The URL of its account.", "string"),
        "ObjectCount": Attribute("How many objects it has.", "integer", volatile=True),
        "BytesUsed": Attribute("Their size.", "integer", volatile=True),
        "HeadContainer": Attribute("Its headers.", "map", volatile=True),
    }

    def check(self, props: Properties) -> Iterator[Problem]:
        if "/" in (props.name or ""):
            yield Problem("name", "a container's name cannot have a slash")
        values = props.as_dict()
        for name in ("X-Container-Read", "X-Container-Write", "X-Container-Meta", "X-Account-Meta"):
            given = values.get(name) or {}
            for key, value in given.items() if type(given) is dict else [(name, given)]:
                if not _HEADER_NAME.fullmatch(str(key)) or re.search(r"[\r\n\0]", str(value)):
                    yield Problem(name, f'"{key}" and its value cannot be sent as an HTTP header')

    def collides(self, props: Properties, old: Properties) -> bool:
        return props.has("name") and props.name == old.name


class SwiftSignalHandle(ResourceType):
    """A temporary URL in Swift, to which servers PUT signals. `get_resource` gives it."""

    reference = "endpoint"
    attributes: ClassVar = {
        "token": Attribute("Empty, since the URL needs none.", "string"),
        "endpoint": Attribute("The URL.", "string", secret=True),
        "curl_cli": Attribute("A command that sends a signal.", "string", secret=True),
    }


class SwiftSignal(ResourceType):
    """Waits until its handle has had enough signals of success, and fails at one of failure."""

    class Properties(Schema):
        handle: str = prop("The handle.", replaces=True)
        timeout: float = prop("Seconds to wait.", constraints=[Range(1, 43200)], replaces=True)
        count: int = prop(
            "How many signals it needs.", default=1, constraints=[Range(1, 1000)], replaces=True
        )

    attributes: ClassVar = {"data": Attribute("Each signal's data by its id, as JSON.", "string")}

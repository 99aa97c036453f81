"""A type whose service makes a new thing for every request, so that a repeat would show."""

import http.client
import json
import time
from pathlib import Path
from typing import ClassVar

from stoker.plugin import (
    Attribute,
    Gone,
    NotReady,
    Observed,
    Ready,
    ResourceType,
    Retry,
    Schema,
    prop,
)


def ask(props, verb, **body):
    connection = http.client.HTTPConnection("127.0.0.1", props.port, timeout=60)
    try:
        connection.request("POST", f"/{verb}", json.dumps(body))
        return json.loads(connection.getresponse().read())
    except (OSError, ValueError, http.client.HTTPException) as error:
        raise Retry(str(error)) from None
    finally:
        connection.close()


class Thing(ResourceType):
    class Properties(Schema):
        port: int = prop("Of the service.")
        label: str = prop("Whose it is.", replaces=True)
        value: str = prop("Changes in place.", default="")
        make: str = prop("A change replaces it.", default="", replaces=True)
        gate: str | None = prop("A file. The create that finds it waits until it is gone.")

    attributes: ClassVar = {"id": Attribute("The service's name for it.")}

    def create(self, ctx, props):
        if ctx.id is not None:
            return Ready({"id": ctx.id})
        if props.gate and (gate := Path(props.gate)).exists() and not gate.read_text():
            gate.write_text("taken")
            while gate.exists():
                time.sleep(0.02)
        ctx.id = ask(props, "create", token=ctx.token, **props.as_dict())["id"]
        return NotReady(0.02)

    def find(self, ctx, props):
        return ask(props, "find", token=ctx.token)["id"]

    def observe(self, ctx, props):
        thing = ask(props, "read", id=ctx.id)
        return Observed({"id": ctx.id}, {"value": thing["value"]}) if thing else Gone()

    def update(self, ctx, props, old):
        ask(props, "update", id=ctx.id, value=props.value)
        return Ready()

    def delete(self, ctx, props):
        ask(props, "delete", id=ctx.id)
        return Ready()


TYPES = {"Counted::Thing": Thing}

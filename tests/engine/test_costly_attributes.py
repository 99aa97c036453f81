from typing import ClassVar

import pytest

from stoker.engine.service.requests import Options
from stoker.hot.values import UNKNOWN
from stoker.plugin import Attribute, Observed, Ready, ResourceType, Retry
from tests.hot.rig import blueprint

URLS = {"novnc": "https://console"}
NAME = {"get_param": "which"}


@pytest.fixture
def fetches(engine):
    """Each call that has paid for the attribute. An exception in it is raised once."""
    calls = []

    class Host(ResourceType):
        attributes: ClassVar = {
            "console_urls": Attribute("Dear.", volatile=True, costly=True),
            "networks": Attribute("Cheap."),
        }

        def create(self, ctx, props):
            ctx.id, wanted = ctx.token, ctx.stoker.is_read("console_urls")
            calls.extend(["create"] * wanted)
            return Ready({"console_urls": URLS if wanted else {}, "networks": {"a": 1}})

        def observe(self, ctx, props):
            if calls and isinstance(calls[-1], Exception):
                raise calls.pop()
            calls.extend(["observe"] * len(ctx.unfetched))
            return Observed(dict.fromkeys(ctx.unfetched, URLS))

        def find(self, ctx, props):
            return None

    engine.add_types(Host)
    return calls


def reading(*path, host=None):
    return {
        "heat_template_version": "2021-04-16",
        "parameters": {"which": {"type": "string", "default": "a"}},
        "resources": {"host": host or {"type": "Host"}},
        "outputs": {"it": {"value": {"get_attr": ["host", *path]}}},
    }


GROUP = {"type": "OS::Heat::ResourceGroup", "properties": {"resource_def": {"type": "Host"}}}


@pytest.mark.parametrize(
    ("template", "value"),
    [
        (reading(NAME, "novnc"), URLS["novnc"]),
        (reading({"list_join": ["_", ["console", "urls"]]}), URLS),
        (reading(), {"console_urls": URLS, "networks": {"a": 1}}),
        (reading(NAME, host=GROUP), [URLS]),
        (reading("attributes", NAME, host=GROUP), {"0": URLS}),
        (reading("resource.0", NAME, host=GROUP), URLS),
    ],
)
def test_it_has_its_value_however_it_is_named(engine, fetches, template, value):
    assert engine.up(template, which="console_urls") == {"it": value}
    assert fetches == ["create"]


@pytest.mark.parametrize("trouble", [[], [Retry("the cloud is busy")]])
def test_it_is_fetched_once_when_an_update_begins_to_read_it(engine, fetches, trouble):
    assert engine.up(reading("networks", NAME)) == {"it": 1} and fetches == []
    bundle = blueprint(reading(NAME), which="console_urls").bundle
    assert engine.requests.plan_update(engine.stack, bundle, Options()).outputs[0].after is UNKNOWN
    fetches += trouble
    for _ in range(2):
        assert engine.up(reading(NAME), which="console_urls") == {"it": URLS}
        engine.look()
    assert fetches == ["observe"]

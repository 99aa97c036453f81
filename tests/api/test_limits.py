"""A server with every limit that an operator can set, behind a public URL and a prefix."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from stoker.api import rate_limit
from tests.support.heat import HeatStack, template
from tests.support.server import Stoker

GROUP = """
resources:
  group:
    type: OS::Heat::ResourceGroup
    properties: {count: %d, resource_def: {type: OS::Heat::None}}
"""
PUBLIC = "https://stoker.example.test/api"


@pytest.fixture(scope="module")
def limited(tmp_path_factory):
    stoker = Stoker(tmp_path_factory.mktemp("limited"))
    limits = ("--max-stacks-per-project=2", "--max-resources-per-stack=5", "--min-interval=20")
    yield stoker.serve(*limits, "--public-url", PUBLIC, "--path-prefix", "/heat-api")
    stoker.close()


def test_a_project_gets_no_more_stacks_however_many_it_asks_for_at_once(limited):
    def create(number, project="full"):
        body = {"stack_name": f"s{number}", "template": template(GROUP % 1)}
        return limited.http(project).post("/stacks", json=body)

    with ThreadPoolExecutor(6) as pool:
        answers = list(pool.map(create, range(6)))
    assert sorted(each.status_code for each in answers) == [201, 201, 400, 400, 400, 400]
    assert "maximum stacks per tenant, 2" in max(answers, key=lambda a: a.status_code).text
    assert create(0, "another").status_code == 201
    data = {"id": "12345678-1234-1234-1234-123456789012", "name": "i", "resources": {}}
    body = {"adopt_stack_data": data | {"template": template("{}")}}
    assert "maximum stacks" in limited.native("full").post("i/import", json=body).text


def test_neither_an_update_nor_scaling_passes_the_limit_on_resources(limited):
    stack = HeatStack(limited.http("large"), GROUP % 4)
    refusal = stack.send("PUT", status=400, template=template(GROUP % 5))
    assert "group" in refusal["error"]["message"]
    scale = f"{stack.name}/resources/group/scale"
    assert limited.native("large").post(scale, json={"size": 5}).status_code == 400
    assert limited.native("large").post(scale, json={"size": 3}).status_code == 202


def test_an_interval_that_is_too_short_is_warned_of(limited):
    source = template("convergence: {interval: 1}" + GROUP % 2)
    plan = limited.native().post("s/plan", json={"template": source}).json()
    assert [d["message"] for d in plan["diagnostics"]] == [
        '"interval" is 1, and this server polls every 20 s'
    ]


def test_and_is_not_polled_at(engine):
    engine.runtime.operator_settings.shortest_interval = 20
    engine.up("convergence: {interval: 1}\nresources: {a: {type: Thing}}")
    assert engine.state.intervals == {20}


@pytest.mark.parametrize(
    ("prefix", "headers", "origin"),
    [
        ("", {"Host": "internal.test:8004"}, "http://internal.test:8004"),
        ("", {"Host": "stoker.example.test"}, PUBLIC),
        ("", {"X-Forwarded-Host": "stoker.example.test"}, PUBLIC),
        ("", {"Host": "proxy.test", "X-Forwarded-Proto": "https"}, "https://proxy.test"),
        ("/heat-api", {"Host": "old.test"}, "http://old.test/heat-api"),
    ],
)
def test_a_redirect_leads_where_the_client_came_in(limited, prefix, headers, origin):
    http = limited.http("redirected")
    http.post("/stacks", json={"stack_name": "s", "template": template("{}")})
    answer = http.get(f"{limited.url}{prefix}/v1/redirected/stacks/s", headers=headers)
    assert answer.headers["location"].startswith(f"{origin}/v1/redirected/stacks/s/")


def test_a_bucket_holds_five_seconds_and_fills_at_its_rate(monkeypatch):
    now, limit = [0.0], rate_limit.RateLimit(2)
    monkeypatch.setattr(rate_limit, "time", type("Clock", (), {"monotonic": lambda: now[0]}))
    assert sum(limit.admits("a") for _ in range(50)) == 10 and limit.admits("b")
    now[0] = 1.5
    assert sum(limit.admits("a") for _ in range(50)) == 3


def test_a_busy_project_is_told_to_wait_and_the_command_does(stoker):
    http = stoker.serve("--max-requests-per-second", "1").http()
    refused = next(a for a in (http.get("/stacks") for _ in range(500)) if a.status_code == 429)
    assert refused.headers["retry-after"] == "1"
    assert stoker.http("another").get("/stacks").is_success
    assert http.get(f"{stoker.url}/readyz", headers={"X-Auth-Token": ""}).is_success
    assert stoker.json("list") == []

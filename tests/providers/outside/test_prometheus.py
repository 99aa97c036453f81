"""The autoscaler against the real Prometheus."""

import dataclasses
import json

import pytest

from stoker.hot.operator_settings import Connection
from tests.support.outside import Prometheus, free_port
from tests.support.web import Web


def tier(**prometheus):
    return f"""
    convergence: {{interval: 0.1}}
    resources:
      web:
        type: OS::Heat::AutoScalingGroup
        properties: {{min_size: 1, max_size: 5, resource: {{type: Thing}}}}
      scaler:
        type: Stoker::Autoscaler
        properties:
          group: {{get_resource: web}}
          metric: {{prometheus: {json.dumps(prometheus)}}}
          per_member: 10
          scale_in_after: 0.5
    """


@pytest.fixture(scope="module")
def jobs():
    """What the application says of its queues."""
    return {"a&b=c": 15, "other": 10}


@pytest.fixture(scope="module")
def prometheus(tmp_path_factory, jobs):
    def exposed(request):
        return 200, "".join(f'jobs{{queue="{name}"}} {n}\n' for name, n in list(jobs.items()))

    folder = tmp_path_factory.mktemp("prometheus")
    with Web(exposed) as app, Prometheus(folder, app.url.removeprefix("http://")) as running:
        yield running


def has(engine, size):
    engine.until(lambda: len(engine.members("web")) == size and engine.health == "converged")


def lacks(engine, why):
    engine.until(lambda: why in engine.findings().get("scaler", {}).get("reason", ""))
    assert engine.health == "degraded"


def test_a_group_follows_a_query_and_stays_while_it_has_no_data(engine, prometheus, jobs):
    engine.up(tier(url=prometheus.url + "/", query='sum(jobs{queue=~"a&b=c|other"})'))
    has(engine, 3)
    kept = dict(jobs)
    jobs.clear()
    lacks(engine, "the query matches no series")
    jobs.update(kept)
    has(engine, 3)
    jobs["a&b=c"] = 0
    has(engine, 1)
    resizes = [each[2] for each in engine.events("scaler") if "scaled" in each[2]]
    assert resizes == [
        "web was scaled from 1 to 3, for a metric of 25, at 10 per member",
        "web was scaled from 3 to 1, for a metric of 10, at 10 per member",
    ]


def test_only_one_finite_number_is_data(engine, prometheus):
    engine.up(tier(url=prometheus.url, query="5 * 4"))
    has(engine, 2)
    for query, why in {
        'label_replace(vector(1), "a", "b", "", "") or vector(2)': "gives 2 series",
        "0 / 0": "it is nan",
        "jobs[1m]": "gives a matrix",
        "vector(1) / 0": "it is inf",
        "sum(": "refuses the query: invalid parameter",
        "-1": "it is -1",
    }.items():
        engine.up(tier(url=prometheus.url, query=query))
        lacks(engine, why)
    engine.up(tier(url=prometheus.url + "/graph", query="1"))
    lacks(engine, "Prometheus answers (404)")
    engine.up(tier(url=f"http://127.0.0.1:{free_port()}", query="1"))
    lacks(engine, "Prometheus takes no connection")
    assert len(engine.members("web")) == 2


@pytest.mark.parametrize(
    ("body", "why"),
    [
        ("<html>Sign in</html>", "is not Prometheus's"),
        ({"status": "success", "data": None}, "is not Prometheus's"),
        ({"status": "success", "warnings": ["remote read failed"]}, "only part of the data"),
    ],
)
def test_a_strange_or_partial_answer_is_no_data(engine, body, why):
    with Web(lambda request: (200, body)) as proxy:
        engine.up(tier(url=proxy.url, query="1"))
        lacks(engine, why)


def test_a_connection_gives_the_address(engine, prometheus):
    connections = {"metrics": Connection(settings={"url": prometheus.url}, open=True)}
    runtime = engine.runtime
    runtime.operator_settings = dataclasses.replace(
        runtime.operator_settings, environments={"site": {}}, connections=connections
    )
    engine.up(tier(connection="metrics", query="40"))
    has(engine, 4)
    assert prometheus.url not in str(engine.instance("scaler"))

import pytest

from tests.hot.rig import HEAD, Checked

GROUP = """
resources:
  nodes:
    type: OS::Heat::ResourceGroup
    properties:
      count: 3
      resource_def:
        type: node.yaml
        properties:
          peers: {get_attr: [nodes, address]}
"""
NODE = (
    HEAD
    + """parameters:
  peers: {type: comma_delimited_list}
resources:
  port: {type: OS::Neutron::Port, properties: {network: private}}
  config:
    type: OS::Heat::SoftwareConfig
    properties: {config: {list_join: [",", {get_param: peers}]}}
  server:
    type: OS::Nova::Server
    properties: {flavor: f, image: i, user_data_format: RAW, user_data: USER_DATA}
outputs:
  address: {value: {get_resource: OWNER}}
"""
)


def check(user_data, owner):
    return Checked(
        GROUP, files={"node.yaml": NODE.replace("USER_DATA", user_data).replace("OWNER", owner)}
    )


def test_peers_are_no_error():
    check('""', "server").clean()


def test_a_true_cycle_among_peers_shows_each_step_with_its_place():
    checked = check("{get_resource: config}", "server")
    assert "Circular Dependency Found" in checked.errors[0].message
    steps = {(report.file, report.line) for report in checked.reports}
    assert steps >= {("main.yaml", 10), *(("node.yaml", line) for line in (3, 8, 11, 13))}


@pytest.mark.parametrize("user_data", ["{get_resource: config}", "{get_param: [peers, 0]}"])
def test_peers_that_feed_a_replacing_property_get_a_warning(user_data):
    report = check(user_data, "port").only()
    assert (report.severity, report.line) == ("warning", 11) and '"user_data"' in report.message


@pytest.mark.parametrize(
    "text",
    [
        "resources: {a: {type: OS::Heat::None, depends_on: a}}",
        GROUP.replace("count: 3", "count: {get_attr: [nodes, address, 0]}"),
        GROUP.replace(
            "    properties:\n      count", "    depends_on: nodes\n    properties:\n      count"
        ),
    ],
)
def test_other_cycles_are_errors(text):
    files = {"node.yaml": NODE.replace("USER_DATA", '""').replace("OWNER", "port")}
    assert "Circular Dependency Found" in Checked(text, files=files).errors[0].message

import pytest

from stoker.store import documents

COVERED = """
parameters:
  actions: {type: json, default: [CREATE, UPDATE]}
resources:
  group:
    type: OS::Heat::ResourceGroup
    properties: {count: 3, resource_def: {type: Server}}
  config:
    type: OS::Heat::SoftwareConfig
    properties: {group: script, config: "#!/bin/sh", outputs: [{name: answer}]}
  deploy:
    type: OS::Heat::SoftwareDeploymentGroup
    properties:
      config: {get_resource: config}
      servers: {get_attr: [group, refs_map]}
      actions: {get_param: actions}
outputs:
  answers: {value: {get_attr: [deploy, answer]}}
"""
ONE = """
parameters: {a: {type: string, default: x}, b: {type: string, default: x}}
resources:
  server: {type: Server}
  config:
    type: OS::Heat::StructuredConfig
    properties:
      config: {run: [{get_input: a}, {get_input: c}]}
      inputs: [{name: a}, {name: b, replace_on_change: true}, {name: c, default: usual}]
      outputs: [{name: oops, error_output: true}]
  deploy:
    type: OS::Heat::StructuredDeployment
    properties:
      config: {get_resource: config}
      server: {get_resource: server}
      actions: [CREATE, UPDATE, DELETE, SUSPEND, RESUME]
      input_values: {a: {get_param: a}, b: {get_param: b}}
"""


def answer(engine, path, action="CREATE", **outputs):
    def asked():
        instance = engine.instances().get(path)
        return instance and instance.reason.endswith(f"to run {action}")

    engine.until(asked)
    engine.signal(path, {"deploy_status_code": 0, **outputs})


def deploy(engine, template=COVERED, **parameters):
    engine.begin(template, **parameters)
    for name in "012":
        answer(engine, f"deploy.{name}", answer=name)
    return engine.wait()


def test_a_deployment_group_follows_its_server_group(engine):
    assert deploy(engine)["answers"] == {name: name for name in "012"}
    engine.scale("group", 4, then=None)
    answer(engine, "deploy.3", answer="new")
    assert engine.becomes()["answers"]["3"] == "new"
    assert list(engine.scale("group", 2)["answers"]) == ["0", "1"]
    assert len(engine.deployments()) == 2


def test_it_covers_every_server_of_members_that_are_nested_stacks(engine, world):
    pair = "heat_template_version: rocky\nresources:\n"
    pair += "  {a: {type: Server}, b: {type: Server}, c: {type: Thing}}"
    template = COVERED.replace("{type: Server}", "{type: pair.yaml}")
    template = template.replace(
        "      actions:", "      signal_transport: NO_SIGNAL\n      actions:"
    )
    engine.up("convergence: {drift: repair, grace: 0}\n" + template, files={"pair.yaml": pair})
    engine.scale("group", 4)
    world.labelled("a")[0]["error"] = "dead"
    engine.look()
    servers = {thing["id"] for thing in world.labelled("a") + world.labelled("b")}
    assert {each["server_id"] for each in engine.deployments()} == servers and len(servers) == 8


def test_a_silent_server_is_named_and_holds_up_no_other(engine, world):
    engine.begin(COVERED)
    answer(engine, "deploy.0")
    answer(engine, "deploy.2")
    engine.scale("group", 4, then=None)
    answer(engine, "deploy.3")
    engine.until(lambda: engine.instance("deploy.3").status == "COMPLETE")
    silent = world.one("1")["id"]
    assert engine.waits() == [f"deploy.1 (waiting for the server {silent} to run CREATE)"]


def test_nothing_waits_for_a_dead_server(engine, world):
    deploy(engine, actions=["CREATE", "DELETE"])
    del world.things[world.one("0")["id"]]
    world.one("1")["error"] = "stopped"
    engine.requests.delete(engine.stack)
    answer(engine, "deploy.2", "DELETE")
    engine.wait()
    assert not world.things and not engine.deployments()


def test_a_leaver_runs_its_delete_action_before_it_is_deleted(engine, world):
    deploy(engine, actions=["CREATE", "DELETE"])
    engine.scale("group", 2, then=None)
    engine.until(lambda: engine.waits())
    assert world.labelled("2")
    answer(engine, "deploy.2", "DELETE")
    engine.becomes()
    assert world.labels() == ["0", "1"]


def test_each_action_runs_with_its_inputs(engine):
    engine.begin(ONE)
    answer(engine, "deploy")
    engine.wait()
    with engine.database.reading() as tx:
        given = documents.get(tx, "project", "config", engine.deployments()[0]["config_id"]).body
    assert given["config"] == {"run": ["x", "usual"]}
    engine.begin(ONE, a="y")
    answer(engine, "deploy", "UPDATE")
    engine.wait()
    engine.begin(ONE, a="y", b="z")
    for action in ("DELETE", "CREATE"):
        answer(engine, "deploy", action)
    engine.wait()
    for action in ("SUSPEND", "RESUME"):
        engine.requests.act(engine.stack, action)
        answer(engine, "deploy", action)
        engine.wait()


@pytest.mark.parametrize(
    ("said", "reason"),
    [
        (
            {"deploy_status_code": 3, "deploy_stderr": "no disk"},
            "status code: 3\nIts errors end:\nno disk",
        ),
        ({"oops": "bad input"}, "oops : bad input"),
    ],
)
def test_a_failure_says_why(engine, said, reason):
    engine.begin(ONE)
    answer(engine, "deploy", **said)
    engine.wait("CREATE_FAILED")
    assert engine.stack.reason.endswith(reason)


def test_the_answer_to_an_earlier_run_does_not_end_this_one(engine):
    engine.begin(ONE)
    answer(engine, "deploy", deploy_run="an-earlier-one")
    assert engine.deployments()[0]["status"] == "IN_PROGRESS"


def test_a_deployment_that_is_no_longer_waited_for_has_failed(engine):
    engine.begin(COVERED)
    answer(engine, "deploy.0")
    engine.until(lambda: engine.instance("deploy.0").status == "COMPLETE")
    engine.skip(3600)
    engine.wait("CREATE_FAILED")
    ends = sorted((each["status"], each["status_reason"]) for each in engine.deployments())
    cancelled = ("FAILED", "Deployment cancelled (timed out)")
    assert ends == [("COMPLETE", "Outputs received"), cancelled, cancelled]


@pytest.mark.parametrize("sort", ["Software", "Structured"])
def test_a_deployment_group_changes_to_its_other_name_and_runs_nothing(engine, agent, sort):
    names = [f"OS::Heat::{sort}Deployments", f"OS::Heat::{sort}DeploymentGroup"]
    old, new = (COVERED.replace("OS::Heat::SoftwareDeploymentGroup", name) for name in names)
    engine.up(old)
    made = engine.instance("deploy").physical_id
    for template, name in ((new, names[1]), (old, names[0])):
        assert not [each for each in engine.plan(template).values() if each.action != "keep"]
        engine.up(template)
        group = engine.instance("deploy")
        assert (group.physical_id, group.type, len(agent.runs)) == (made, name, 3)

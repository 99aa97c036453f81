"""Plans as a user meets them: shown, saved, carried out and refused."""

import json
import os
import pty
import shutil
import subprocess

from tests.support.server import BIN

GROUP = """
    parameters:
      password: {type: string, hidden: true}
      key: {type: string, hidden: true}
      length: {type: number, default: 8}
      protect: {type: boolean, default: false}
    resources:
      login: {type: OS::Heat::Value, properties: {value: [{get_param: password}, {get_param: key}]}}
      data:
        type: OS::Heat::RandomString
        protect: {get_param: protect}
        properties: {length: {get_param: length}}
      copy: {type: member.yaml, properties: {salt: {get_attr: [data, value]}}}
      web:
        type: OS::Heat::AutoScalingGroup
        properties: {min_size: 1, max_size: 9, desired_capacity: 1, resource: {type: member.yaml}}
    outputs:
      length: {value: {get_param: length}}
"""
MEMBER = """
    parameters: {salt: {type: string, default: none}}
    resources: {it: {type: OS::Heat::RandomString, properties: {salt: {get_param: salt}}}}
"""
SECRETS = "-p", "password=hunter2-swordfish", "-e", "secrets.yaml"


def test_a_saved_plan_holds_no_secret_and_is_carried_out_or_refused(served, tmp_path):
    served.write("t.yaml", GROUP)
    served.write("member.yaml", MEMBER)
    secrets = served.folder / "secrets.yaml"
    secrets.write_text("parameters:\n  key: |\n    first-line\n    second-line\n")
    shown = served.run("plan", "s", "t.yaml", *SECRETS, "-o", "s.plan", "--exit-code", status=3)
    assert "length: 8" in shown.stdout and 'value: ["******", "******"]' in shown.stdout
    assert "--plan s.plan -p password=... -e secrets.yaml" in shown.stderr
    saved = (served.folder / "s.plan").read_text()
    assert "hunter2" not in saved and "first-line" not in saved

    def refused(*arguments):
        return served.run("up", *arguments, status=1).stderr

    assert "give these again: -p password=... -e secrets.yaml" in refused("s", "--plan", "s.plan")
    assert "in the parameters" in refused("s", "--plan", "s.plan", *SECRETS, "-p", "password=x")
    assert "for the stack s, not for t" in refused("t", "--plan", "s.plan", *SECRETS)
    assert "t.yaml:1: this is not a plan" in refused("s", "--plan", "t.yaml")
    for name in ("s.plan", "secrets.yaml"):  # as in a later job of a pipeline
        shutil.copy(served.folder / name, tmp_path)
    served.write("t.yaml", GROUP.replace("default: 8", "default: 9"))
    served.run("up", "s", "--plan", "s.plan", *SECRETS, cwd=tmp_path)
    assert served.json("outputs", "s") == {"length": 8}

    shown = served.run("plan", "s", "-p", "length=9", "-o", "s.plan").stdout
    assert "~ length: 8 -> 9" in shown and "1 to replace, 1 may replace" in shown
    served.run("scale", "s", "web", "2")
    assert "delete web.m1: web goes from 2 members to 1" in refused("s", "--plan", "s.plan")
    served.run("plan", "s", "--keep-sizes", "--exit-code")
    served.run("drift", "s", "--exit-code")
    served.mark_unhealthy("s", "data")
    served.run("drift", "s", "--exit-code", status=3)


def test_up_on_a_terminal_is_held_to_the_plan_that_was_approved(served):
    served.write("member.yaml", MEMBER)
    given = "-p", "password=a-password", "-p", "key=a-key"
    served.run("up", "asked", served.write("t.yaml", GROUP), *given)
    keyboard, terminal = pty.openpty()
    with subprocess.Popen(
        [BIN / "stoker", "up", "asked", "-p", "length=9"],
        env=served.env,
        stdin=terminal,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
    ) as command:
        said = b""
        while b"Go on?" not in said and (more := command.stdout.read1()):
            said += more
        scale = served.native().post("/asked/resources/web/scale", json={"size": 3})
        os.write(keyboard, b"y\n")
        said += command.communicate(timeout=120)[0]
    os.close(keyboard)
    os.close(terminal)
    assert scale.is_success and command.returncode == 1 and b"delete web.m1" in said, said


def test_heats_api_gives_and_takes_a_digest_and_refuses_to_delete_what_is_protected(served):
    served.write("member.yaml", MEMBER)
    given = "-p", "password=a-password", "-p", "key=a-key", "-p", "protect=true"
    stack = served.json("up", "heat", served.write("t.yaml", GROUP), *given)
    http, url = served.http(), f"/stacks/heat/{stack['id']}"
    refusal = served.openstack("stack", "delete", "--yes", "heat", status=1).stderr
    assert "data is protected" in refusal
    assert http.patch(url, json={"parameters": {"length": 9}}).status_code == 400
    body = {"parameters": {"protect": False}}
    digest = http.patch(f"{url}/preview", json=body).json()["digest"]
    assert "a-password" not in json.dumps(digest)
    other = {"parameters": {"protect": False, "key": "b"}, "plan_digest": digest}
    assert http.patch(url, json=other).status_code == 409
    assert http.patch(url, json=body | {"plan_digest": digest}).status_code == 202
    assert http.patch(url, json=body | {"plan_digest": digest}).status_code == 409


def test_a_template_that_holds_a_secret_is_read_again_and_not_saved(served, tmp_path):
    served.write("member.yaml", MEMBER)
    hidden = GROUP.replace("hidden: true}", 'hidden: true, default: "in\\x2dtemplate"}')
    template = served.write("d.yaml", hidden)
    served.run("plan", "inside", template, "-o", "d.plan")
    assert "x2dtemplate" not in (served.folder / "d.plan").read_text()
    shutil.move(template, tmp_path)
    shutil.copy(served.folder / "member.yaml", tmp_path)
    refusal = served.run("up", "inside", "--plan", "d.plan", status=1).stderr
    assert "d.yaml holds a secret" in refusal
    served.run("up", "inside", tmp_path / "d.yaml", "--plan", "d.plan")


def test_a_create_that_nobody_watches_still_gets_a_plans_warnings_and_refusals(served):
    group = """
    resources:
      group:
        type: OS::Heat::ResourceGroup
        properties:
          count: 4
          resource_def: {type: OS::Heat::RandomString, properties: {length: "51%index%"}}
    """
    served.write("twice.yaml", "description: a\ndescription: b\nresources: {}")
    assert "is given twice" in served.run("up", "twice", "twice.yaml").stderr
    served.write("member.yaml", group)  # only its last member is over 512
    assert "length" in served.run("up", "member", "member.yaml", status=1).stderr
    assert "member" not in served.run("list").stdout

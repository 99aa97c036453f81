"""`history`, `diff` and `revert`, as a user meets them."""

import subprocess

from tests.support.server import BIN, eventually
from tests.support.stack import Stack, template

RELEASE = """
    parameters:
      release: {type: string}
      password: {type: string, hidden: true}
    resources:
      app: {type: OS::Heat::TestResource, properties: {value: {get_param: release}, fail: false}}
    outputs:
      release: {value: {get_attr: [app, output]}}
"""


def test_a_bad_release_is_found_and_taken_back(served):
    served.write("t.yaml", RELEASE)
    served.run("up", "s", "t.yaml", "-p", "release=1", "-p", "password=hunter2")
    served.write("t.yaml", RELEASE.replace("false", "true"))
    failed = served.run("up", "s", "t.yaml", "-p", "release=2", "-p", "password=hunter3", status=1)
    assert "Revision 2 changes the template; the parameters password, release" in failed.stdout

    shown = served.run("diff", "s").stdout
    assert "--- t.yaml (revision 1)" in shown and "fail: true}}" in shown
    assert '-release: "1"\n+release: "2"' in shown and "hunter" not in shown
    assert "Revision (7)" in served.run("diff", "s", 1, 7, status=1).stderr

    reverted = served.run("revert", "s")
    assert "back to revision 1" in reverted.stderr and 'value: "2" -> "1"' in reverted.stdout
    assert served.json("outputs", "s") == {"release": "1"}
    assert [(each["revision"], each["status"]) for each in served.json("history", "s")] == [
        (1, "CREATE_COMPLETE"),
        (2, "UPDATE_FAILED"),
        (3, "UPDATE_COMPLETE"),
    ]
    assert "3 *" in served.run("history", "s").stdout
    for route in ("history", "diff"):
        assert served.native("another").get(f"/s/{route}").status_code == 404


def test_neither_an_update_that_is_superseded_nor_a_check_during_one_reports_success(served):
    value = "resources: {it: {type: OS::Heat::Value, properties: {value: %s}}}"
    stack = Stack(served.native(), name="raced")
    stack.up(template("it: {type: OS::Heat::Value, properties: {value: 1}}"))
    (hook := served.folder / "hook.yaml").write_text(
        "resource_registry: {resources: {it: {hooks: pre-update}}}"
    )
    command = [BIN / "stoker", "up", "raced", served.write("2.yaml", value % 2), "-e", hook]
    pipes = dict.fromkeys(("stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen(command, env=served.env, cwd=served.folder, text=True, **pipes) as up:
        try:
            eventually(lambda: stack.show()["hooks"])
            drift = served.run("drift", "raced", "--exit-code", status=1)
        finally:
            stack.up(template("it: {type: OS::Heat::Value, properties: {value: 3}}"))
        assert "another update of raced took over" in up.communicate(timeout=30)[1]
    assert up.returncode == 1
    assert "not checked for drift, since an operation is running" in drift.stdout

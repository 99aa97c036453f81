"""`history`, `diff` and `revert`, as a user meets them."""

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

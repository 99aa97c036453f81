import json
import os
import pty
import select
import stat
import subprocess

import pytest
from click.testing import CliRunner

from stoker.cli.main import _COMMANDS
from stoker.cli.main import stoker as group
from tests.support.server import BIN

TEMPLATE = """
parameters:
  word: {type: string, default: one}
  length: {type: number, default: 8}
resources:
  secret: {type: OS::Heat::RandomString, properties: {length: {get_param: length}}}
  value: {type: OS::Heat::Value, properties: {value: {get_param: word}}}
  group: {type: OS::Heat::ResourceGroup, properties: {resource_def: {type: OS::Heat::None}}}
  handle: {type: OS::Heat::WaitConditionHandle}
outputs:
  word: {value: {get_attr: [value, value]}}
  secret: {value: {get_attr: [secret, value]}}
  members: {value: {get_attr: [group, refs_map]}}
"""


def on_a_terminal(stoker, *arguments, answer):
    ours, theirs = pty.openpty()
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
    env = stoker.env | {"TERM": "xterm"}
    process = subprocess.Popen([BIN / "stoker", *arguments], env=env, **streams)
    os.write(ours, answer)
    printed = b""
    while select.select([ours], [], [], 0.2)[0] or process.poll() is None:
        printed += os.read(ours, 4096) if select.select([ours], [], [], 0)[0] else b""
    os.close(ours)
    os.close(theirs)
    return process.returncode, printed.decode()


def test_the_first_command_starts_a_private_server_and_stacks_outlive_it(stoker):
    done = stoker.run("up", "s", stoker.write("t.yaml", TEMPLATE))
    assert "Started a server in the background" in done.stderr
    assert stat.S_IMODE((stoker.home / "token").stat().st_mode) == 0o600
    secret = stoker.json("outputs", "s")["secret"]
    assert secret not in done.stdout + stoker.run("show", "s").stdout
    stoker.run("stop")
    assert stoker.run("outputs", "s", "secret").stdout == secret + "\n"


def test_a_plan_names_each_change_and_its_cause(served):
    served.run("up", "planned", served.write("t.yaml", TEMPLATE))
    assert served.run("plan", "planned").stdout == "No changes.\n"
    printed = served.run("plan", "planned", "-p", "length=9", "-p", "word=two").stdout
    assert "length: 8 -> 9  (needs a new resource)" in printed
    assert printed.endswith("1 to update, 1 to replace; 3 unchanged.\n")


@pytest.mark.parametrize(
    ("command", "hint"),
    [
        ("up t.yaml", "give both its NAME and its TEMPLATE"),
        ("plan absent", "give both its NAME and its TEMPLATE"),
        ("exec web server curl -s localhost", "put -- before the command"),
        ("up web -p a=1 -p hunter2", "-p number 2"),
    ],
)
def test_a_slip_on_the_command_line_is_told_what_is_missing(served, command, hint):
    said = served.run(*command.split(), status=1 if "NAME" in hint else 2).stderr
    assert hint in said and "hunter2" not in said


def test_a_rolled_back_update_ends_with_its_reason(served):
    template = "resources: {it: {type: OS::Heat::TestResource, properties: {fail: FAILS}}}"
    served.run("up", "undone", served.write("t.yaml", template.replace("FAILS", "false")))
    served.write("t.yaml", template.replace("FAILS", "true"))
    said = served.run("up", "undone", "t.yaml", "--rollback", status=1).stderr.splitlines()[-1]
    assert "was rolled back" in said and "resources.it" in said


def test_a_terminal_is_asked_before_anything_is_destroyed(served):
    served.run("up", "asked", served.write("t.yaml", TEMPLATE))
    before = served.json("outputs", "asked")
    for command in (["up", "asked", "-p", "length=9"], ["down", "asked"]):
        status, printed = on_a_terminal(served, *command, answer=b"n\n")
        assert status == 1 and "nothing was changed" in printed
    assert served.json("outputs", "asked") == before
    status, printed = on_a_terminal(served, "up", "asked", "-p", "length=9", answer=b"y\n")
    assert status == 0 and "✓" in printed


def test_scale_signal_pause_and_drift(served):
    served.run("up", "steered", served.write("t.yaml", TEMPLATE))
    assert "group.2" in served.run("scale", "steered", "group", 3).stdout
    served.run("scale", "steered", "group", 2, "--remove", "group.0")
    assert list(served.json("outputs", "steered")["members"]) == ["1", "2"]
    assert 'did you mean "group"' in served.run("scale", "steered", "grop", 1, status=1).stderr
    assert "reason:up" in served.run("signal", "steered", "handle", "-d", '{"reason": "up"}').stderr
    served.run("pause", "steered")
    assert "paused" in served.run("scale", "steered", "group", 5, status=1).stderr
    assert served.json("drift", "steered") == {"health": "paused", "resources": []}
    served.run("resume", "steered")
    assert served.health("steered") == "converged"


def test_exit_statuses(served):
    failing = "resources: {r: {type: OS::Heat::TestResource, properties: {fail: true}}}"
    assert (
        "CREATE_FAILED" in served.run("up", "bad", served.write("f.yaml", failing), status=1).stderr
    )
    served.run("validate", served.write("v.yaml", "resources: {r: {type: Nope}}"), status=1)
    served.run("show", "nothing", status=1)
    served.run("up", "s", "missing.yaml", status=2)


def test_text_from_a_template_never_reaches_the_terminal_as_a_control_code(served):
    served.run("up", "text", served.write("t.yaml", TEMPLATE), "-p", "word=\x1b]0;title\x07")
    assert "\x1b" not in served.run("show", "text").stdout
    assert served.json("outputs", "text")["word"] == "\x1b]0;title\x07"


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-32"])
def test_a_file_reads_the_same_however_it_was_saved(served, encoding):
    text = "---\nheat_template_version: '2021-04-16'\nparameters:\noutputs: {o: {value: né}}\n"
    path = served.folder / "saved.yaml"
    path.write_bytes(text.replace("\n", "\r\n").encode(encoding))
    assert served.json("up", encoding, path)["outputs"] == {"o": "né"}


def test_validate_needs_no_server_and_says_what_it_skipped(stoker):
    text = """
    resources:
      disk: {type: OS::Cinder::Volume, properties: {size: 1, image: debian}}
    """
    found = json.loads(stoker.run("validate", stoker.write("t.yaml", text), "--json").stdout)
    assert [each["severity"] for each in found["diagnostics"]] == ["warning", "note"]
    assert "glance.image" in found["diagnostics"][1]["message"]
    assert not stoker.home.exists()


def test_each_command_has_help_with_an_example():
    for name in _COMMANDS:
        assert (
            f"stoker {name}"
            in CliRunner().invoke(group, [name, "--help"]).output.partition("Example")[2]
        )


def test_maintenance_is_shown_and_outlives_the_server(stoker):
    stoker.serve("--repair-rate", "3")
    assert stoker.json("maintenance") == {"on": False}
    assert "nothing is repaired" in stoker.run("maintenance", "on").stdout
    stoker.kill()
    stoker.serve()
    assert stoker.json("maintenance") == {"on": True}
    assert stoker.json("maintenance", "off") == {"on": False}

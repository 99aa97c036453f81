"""The parts of user data. tests/testcloud/test_guests.py gives them to the real cloud-init."""

import base64
import email
import json
import subprocess

import pytest

from stoker.providers.schemas.user_data import is_script, wrapped

URL = "https://stoker.test"


def metadata(token):
    request = {"metadata_url": f"http://stoker.test/metadata?token={token}"}
    return {"os-collect-config": {"request": request}, "text": "é'; touch $(pwd)/broken #"}


def parts(text):
    found = email.message_from_string(text).get_payload()
    return [
        (part.get_content_subtype(), part.get_filename(), part.get_payload(decode=True).decode())
        for part in found
    ]


def first_boot(root, user_data):
    """Call the handler and the scripts as cloud-init does, with `root` for the root folder."""

    def moved(text):
        return text.replace("/var/", f"{root}/var/").replace("/etc/", f"{root}/etc/")

    (root / "var/log").mkdir(parents=True, exist_ok=True)
    (_, _, source), *others = parts(user_data)
    handler = {}
    exec(moved(source), handler)
    handler["handle_part"](None, "__begin__", None, None)
    for kind, name, text in others:
        if f"text/{kind}" in handler["list_types"]():
            handler["handle_part"](None, f"text/{kind}", name, text)
    handler["handle_part"](None, "__end__", None, None)
    return [
        subprocess.run(["sh", "-c", moved(text)], cwd=root, capture_output=True, text=True)
        for kind, _, text in others
        if kind == "x-shellscript"
    ]


def test_raw_text_is_passed_on_as_it_is():
    assert wrapped("RAW", "any\r\nthing", metadata("a"), None, URL) == "any\r\nthing"


@pytest.mark.parametrize("folder", ["heat-cfntools", "cloud/data"])
def test_the_metadata_is_written_for_root_alone_whatever_is_in_it(tmp_path, folder):
    first_boot(tmp_path, wrapped("HEAT_CFNTOOLS", "", metadata("a"), None, URL))
    written = tmp_path / "var/lib" / folder / "cfn-init-data"
    assert json.loads(written.read_text()) == metadata("a") and written.stat().st_mode & 0o077 == 0


@pytest.mark.parametrize("new", [metadata("new"), {}])
def test_a_disk_from_another_server_keeps_nothing_of_its_token_or_script(tmp_path, new):
    first_boot(
        tmp_path, wrapped("HEAT_CFNTOOLS", "#!/bin/sh\n: token=old", metadata("old"), None, URL)
    )
    settings = tmp_path / "etc/os-collect-config.conf"
    settings.parent.mkdir()
    settings.write_text("[request]\nmetadata_url = http://stoker.test/metadata?token=old\n")
    cached = tmp_path / "var/cache/heat-cfntools/last_metadata"
    cached.parent.mkdir(parents=True)
    cached.write_text(json.dumps(metadata("old")))
    first_boot(tmp_path, wrapped("SOFTWARE_CONFIG", "", new, None, URL))
    files = {path: path.read_text() for path in tmp_path.rglob("*") if path.is_file()}
    assert not [path for path, text in files.items() if "token=old" in text]
    assert len([text for text in files.values() if "token=new" in text]) == (3 if new else 0)
    assert not list(tmp_path.rglob("provision-finished"))
    assert ("metadata_url" in files[settings]) == bool(new)  # an empty one stops the agent


@pytest.mark.parametrize("form", ["HEAT_CFNTOOLS", "SOFTWARE_CONFIG"])
def test_nothing_is_sent_that_runs_at_every_boot(form):
    sent = parts(wrapped(form, "#!/bin/sh", metadata("a"), "me", URL))
    assert "cloud-boothook" not in [kind for kind, _, _ in sent]
    assert "frequency" not in sent[0][2]


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize("status", [0, 3])
def test_a_script_is_run_and_logged_and_only_success_is_marked(tmp_path, status, newline):
    script = newline.join(["#!/bin/sh", "echo é >&2", f"exit {status}", ""])
    (ran,) = first_boot(tmp_path, wrapped("HEAT_CFNTOOLS", script, {}, None, URL))
    assert ran.returncode == status and "é\n" in ran.stdout
    assert "é\n" in (tmp_path / "var/log/heat-provision.log").read_text()
    assert (tmp_path / "var/lib/heat-cfntools/provision-finished").exists() == (status == 0)


@pytest.mark.parametrize(
    "text", ["#ps1_sysnative\nWrite-Host é", "rem cmd\ndir", "<powershell>dir</powershell>"]
)
def test_a_script_for_windows_is_the_last_part_and_meets_no_shell(text):
    sent = parts(wrapped("HEAT_CFNTOOLS", text, metadata("a"), None, URL))
    assert sent[-1] == ("x-cfninitdata", "cfn-userdata", text) and is_script(text)
    assert "x-shellscript" not in [kind for kind, _, _ in sent]


@pytest.mark.parametrize(
    "text", ["", "#cloud-config\nx: <script>", "touch ran", "\n#!/bin/sh\n>ran"]
)
def test_other_text_is_written_but_not_run_and_the_log_says_so(tmp_path, text):
    (ran,) = first_boot(tmp_path, wrapped("HEAT_CFNTOOLS", text, {}, None, URL))
    assert ("does not start with #!" in ran.stdout) == bool(text) and not is_script(text)
    assert (tmp_path / "var/lib/heat-cfntools/cfn-userdata").read_text() == text
    assert ran.returncode == 0 and not (tmp_path / "ran").exists()


def test_the_parts_of_a_multipart_keep_their_types():
    own = wrapped("HEAT_CFNTOOLS", "#!/bin/sh\necho é", {}, "me", URL)
    assert parts(wrapped("SOFTWARE_CONFIG", own, metadata("a"), None, URL))[2:] == parts(own)
    assert parts(own)[1] == ("cloud-config", "user", '#cloud-config\nuser: "me"\n')


def test_a_multipart_written_by_hand_keeps_its_characters_and_headers():
    text = (
        'Content-Type: multipart/mixed; boundary="b"\nMIME-Version: 1.0\n\n--b\n'
        'Content-Type: text/cloud-config; charset="us-ascii"\nContent-Transfer-Encoding: 7bit\n'
        "Merge-Type: list(append)\n\nruncmd: [echo é ☃]\n--b--\n"
    )
    sent = wrapped("SOFTWARE_CONFIG", text, {}, None, URL)
    assert sent.isascii() and "Merge-Type: list(append)" in sent
    assert parts(sent)[-1] == ("cloud-config", None, "runcmd: [echo é ☃]")


@pytest.mark.parametrize("version", ["2.2.0", "3.4.0"])
def test_ignition_gets_the_metadata_as_files(version):
    text = json.dumps({"ignition": {"version": version}, "storage": {"files": [{"path": "/a"}]}})
    sent = json.loads(wrapped("SOFTWARE_CONFIG", text, metadata("a"), None, URL))
    own, first, second = sent["storage"]["files"]
    assert own == {"path": "/a"} and ("filesystem" in first) == (version == "2.2.0")
    assert first.get("overwrite", False) == (version == "3.4.0")
    source = first["contents"]["source"].partition(",")[2]
    assert json.loads(base64.b64decode(source)) == metadata("a")
    # os-collect-config's local-data is a folder, and a file there would crash it.
    assert {first["path"], second["path"]} == {
        "/var/lib/heat-cfntools/cfn-init-data",
        "/var/lib/cloud/data/cfn-init-data",
    }

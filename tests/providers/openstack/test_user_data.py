import base64
import email
import json
import subprocess

import pytest

from stoker.providers.openstack.types.user_data import wrapped

METADATA = {"os-collect-config": {"collectors": ["request"]}, "text": "é'; touch $(pwd)/broken #"}


def parts(text):
    found = email.message_from_string(text).get_payload()
    return [(part.get_content_subtype(), part.get_payload(decode=True).decode()) for part in found]


def test_raw_text_is_passed_on_as_it_is():
    assert wrapped("RAW", "any\r\nthing", METADATA, None) == "any\r\nthing"


def test_the_boot_hook_writes_the_metadata_whatever_is_in_it(tmp_path):
    (kind, hook), script = parts(wrapped("HEAT_CFNTOOLS", "#!/bin/sh\necho é", METADATA, None))
    assert (kind, script) == ("cloud-boothook", ("x-shellscript", "#!/bin/sh\necho é"))
    subprocess.run(["sh", "-c", hook.replace("/var/lib/", "./")], cwd=tmp_path, check=True)
    written = tmp_path / "heat-cfntools/cfn-init-data"
    assert json.loads(written.read_text()) == METADATA and written.stat().st_mode & 0o077 == 0
    assert not (tmp_path / "broken").exists()


def test_the_parts_of_a_multipart_keep_their_types():
    own = wrapped("HEAT_CFNTOOLS", "#!/bin/sh", {}, "me")
    assert parts(wrapped("SOFTWARE_CONFIG", own, METADATA, None))[1:] == parts(own)
    assert parts(own)[0] == ("cloud-config", '#cloud-config\nuser: "me"\n')


@pytest.mark.parametrize("version", ["2.2.0", "3.4.0"])
def test_ignition_gets_the_metadata_as_files(version):
    text = json.dumps({"ignition": {"version": version}, "storage": {"files": [{"path": "/a"}]}})
    own, first, *_ = json.loads(wrapped("SOFTWARE_CONFIG", text, METADATA, None))["storage"][
        "files"
    ]
    assert own == {"path": "/a"} and ("filesystem" in first) == (version == "2.2.0")
    assert json.loads(base64.b64decode(first["contents"]["source"].partition(",")[2])) == METADATA

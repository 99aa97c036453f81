"""The saved disks of real images, whose files belong to many users."""

import re

import pytest

from tests.support.server import eventually

KEPT = """
resources:
  server:
    type: OS::Nova::Server
    deletion_policy: %s
    properties: {image: %s, flavor: any, user_data: "#!/bin/sh\\necho once >>/root/runs"}
"""
WRITE = """
echo old >/srv/file; chown 33:34 /srv/file; chmod 4600 /srv/file
rm /usr/bin/sort; rm -r /usr/share/doc; mkdir /usr/share/doc
"""
READ = "cat /srv/file; stat -c '%u:%g %a' /srv/file; ls /srv /usr/share/doc /usr/bin/sor* || :"


@pytest.mark.parametrize("either", ["as_a_user"], indirect=True)
def test_a_deleted_server_comes_back_from_its_saved_disk(either):
    either.run("up", "old", either.write("kept.yaml", KEPT % ("Snapshot", "debian")))
    either.booted("old", "server")
    before = either.inside("old", "server", WRITE + READ)
    said = either.run("down", "old")
    (saved,) = set(re.findall(r"`image: (saved-\S+)`", said.stdout + said.stderr))
    assert [each["id"] for each in either.json("disk", "list")] == [saved]
    assert "in use by the saved disk" in either.run("image", "remove", "debian", status=1).stderr

    either.run("up", "new", either.write("kept.yaml", KEPT % ("Delete", saved)))
    either.run("disk", "remove", saved)
    assert either.sh(f"ls {either.home}/clouds/local/saved") == ""
    assert either.inside("new", "server", READ) == before
    eventually(lambda: either.inside("new", "server", "cat /root/runs") == "once\nonce", 120)
    assert either.inside("new", "server", "hostname").startswith("new-server")

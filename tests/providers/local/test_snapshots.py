"""The data that the local cloud saves, and brings back."""

import subprocess
import sys
import uuid

import pytest

from stoker.plugin import Failure, Gone, Snapshot
from tests.providers.local.rig import eventually

COUNT = "#!/bin/sh\n(while sleep 0.01; do echo >>/run/ticks; done) &\n"
WRITE = """
echo old >/srv/file && chmod 640 /srv/file && ln /srv/file /srv/link && ln -s /nowhere /srv/astray
rm /etc/hosts && rm -r /etc/ssl && mkdir /etc/ssl && echo own >/usr/local/bin/tool
mkdir -m 0 /mnt/vdb/closed && echo old >/mnt/vdb/.data && truncate -s 1G /mnt/vdb/sparse
"""
READ = """
cat /srv/file /usr/local/bin/tool; stat -c '%a %h' /srv/file; readlink /srv/astray
ls /srv /etc/ssl; cat /mnt/vdb/.data; stat -c '%n %a %b' /mnt/vdb/sparse; ls -A /mnt/vdb
"""
DIES_FROZEN = """
import os, sys
from pathlib import Path
from stoker.providers.local.client import KeeperClient
from stoker.providers.local.saved_disks import frozen
with frozen(Path(sys.argv[1]), KeeperClient(Path(sys.argv[1])), sys.argv[2]):
    os._exit(0)
"""


def save(resource):
    snapshot = Snapshot(token=str(uuid.uuid4()))
    for _ in range(2):  # as after a crash
        snapshot.id = None
        resource.do("snapshot", snapshot)
    return snapshot


def restore(resource, snapshot):
    resource.ctx.restore_from = snapshot
    resource.update()
    resource.ctx.restore_from = None


def test_disks_come_back_in_place_and_in_new_resources(rig):
    rig.services.metadata_of = lambda reference: {}
    server, volume = rig.server(), rig.create("Volume", size=2)
    rig.create("VolumeAttachment", volume_id=volume.id, instance_uuid=server.id)
    before = server.booted().out(WRITE + READ)
    image, backup = save(server), save(volume)
    assert [each.size < 1 << 20 for each in rig.cloud.saved_disks()] == [True, True]
    server.out("echo new | tee /srv/file /srv/more /etc/hosts /mnt/vdb/.data /mnt/vdb/more")

    restore(volume, backup)
    restore(server, image)
    assert server.out(READ) == before and server.run("ls /etc/hosts").returncode

    copy, other = rig.create("Volume", backup_id=backup.id), rig.server(image=image.id)
    rig.create("VolumeAttachment", volume_id=copy.id, instance_uuid=other.id)
    assert other.booted().out(READ) == before and copy["size"] == "2"
    assert other.out("cat /etc/hostname") != server.out("cat /etc/hostname")

    other.out("echo new >/mnt/vdb/.data")
    with pytest.raises(Failure, match="give it as a server's image"):
        copy.update(backup_id=image.id)
    copy.do("update", copy.kind.Properties.of(backup_id=image.id))  # the rollback of that
    assert other.out("cat /mnt/vdb/.data") == "new"
    with pytest.raises(Failure, match="2 GB or more"):
        rig.create("Volume", backup_id=backup.id, size=1)
    with pytest.raises(Failure, match="no saved disk"):
        rig.server("demo", "another project", image=image.id)

    server.do("verify_snapshot", image).do("delete_snapshot", image)
    assert server.kind.verify_snapshot(server.ctx, server.props, image) == Gone()
    volume.do("delete_snapshot", Snapshot(token=backup.token))
    assert list(rig.cloud.state_dir.glob("saved/*")) == []
    with pytest.raises(Failure, match="no saved disk"):
        restore(server, image)
    assert server.out(READ) == before


def test_a_server_runs_on_after_a_copy_that_fails_or_crashes_and_stays_suspended(rig):
    server = rig.server(user_data=COUNT).booted()

    def runs():
        ticks = server.out("wc -c </run/ticks")
        return eventually(lambda: server.out("wc -c </run/ticks") != ticks)

    subprocess.run([sys.executable, "-c", DIES_FROZEN, rig.cloud.state_dir, server.id], check=True)
    assert server.observe().attributes["show"]["status"] == "SUSPENDED"
    rig.restart()
    assert runs()

    server.do("suspend").do("delete_snapshot", save(server))
    assert server.observe().attributes["show"]["status"] == "SUSPENDED"
    server.do("resume")

    too_deep = "import os\nfor _ in range(30): os.mkdir('d' * 200); os.chdir('d' * 200)"
    assert server.run("python3 -", stdin=too_deep).returncode == 0
    with pytest.raises(Failure, match="cannot be copied"):
        save(server)
    assert runs() and rig.cloud.saved_disks() == []
    assert list(rig.cloud.state_dir.glob("saved/*")) == []


def test_a_server_that_boots_from_a_volume_is_saved_with_that_volume(rig):
    def boot(volume):
        return rig.server(image=None, block_device_mapping_v2=[{"volume_id": volume.id}]).booted()

    server = boot(volume := rig.create("Volume", size=1))
    server.out("echo old >/srv/file")
    assert save(server).id is None
    backup = save(volume)
    assert volume.kind.restore_replaces(volume.props, volume.props, backup)
    assert boot(rig.create("Volume", backup_id=backup.id)).out("cat /srv/file") == "old"
    volume.do("delete_snapshot", backup)
